//! Turns a backlog into parcels. Small things go first, and a large one that does not fit keeps nothing else back.

use std::collections::{BTreeMap, HashMap};
use std::ops::Range;

use anyhow::Result;

use super::host::{Carrier, Host};
use crate::note::{Hash, NoteId, State, Version};
use crate::replica::Replica;
use crate::sync::wire::{self, BlobRange, PART_BYTES, Packed, Parcel, Part, letter::Body};
use crate::vault::MAX_FILE_BYTES;

const PARCEL_BYTES: u64 = PART_BYTES as u64;
/// From this size on a note has a parcel of its own, so that small notes do not wait for it on a slow line.
const LARGE_BYTES: usize = 256 << 10;

/// Each note that the peer lacks, and the version that it is known to hold.
pub type Backlog = BTreeMap<NoteId, Option<Version>>;

#[derive(Default)]
pub struct Shipment {
    pub parcels: Vec<Parcel>,
    /// How many notes were packed anew.
    pub notes: usize,
    /// Why the first large note or attachment that is not among the parcels was left out.
    pub left_out: Option<anyhow::Error>,
}

pub struct Packer<'c, H> {
    carrier: &'c Carrier<'c, H>,
    /// What is in the mailbox already, and sound.
    old: Vec<Parcel>,
    /// The files that hold parts of long histories, by hash. A history that has grown starts as it did.
    old_parts: HashMap<Vec<u8>, String>,
    shipment: Shipment,
}

/// One note's changes, and how the cover lists them.
struct Item {
    packed: Packed,
    update: wire::Update,
}

impl<'c, H: Host> Packer<'c, H> {
    pub fn new<'p>(
        carrier: &'c Carrier<'c, H>,
        old: impl Iterator<Item = &'p Parcel> + Clone,
        is_sound: impl Fn(&String) -> bool,
    ) -> Self {
        let parts = old.clone().flat_map(|parcel| &parcel.leading).filter(|part| is_sound(&part.name));
        Self {
            carrier,
            old_parts: parts.map(|part| (part.hash.clone(), part.name.clone())).collect(),
            old: old.filter(|parcel| parcel.files().all(&is_sound)).cloned().collect(),
            shipment: Shipment::default(),
        }
    }

    /// `wanted` is what the peer has asked for of blobs.
    pub async fn pack(mut self, mut backlog: Backlog, wanted: &[BlobRange]) -> Result<Shipment> {
        let host = self.carrier.host;
        let blobs = host.replica(|replica| blobs_due(replica, &backlog, wanted));
        host.replica(|replica| self.keep_useful(replica, &mut backlog));
        let mut large = Backlog::new();
        while !backlog.is_empty() {
            let items = host.replica(|replica| take_small(replica, &mut backlog, &mut large))?;
            self.send_notes(items, Vec::new()).await?;
        }
        for (id, base) in large {
            if let Err(error) = self.send_large(id, base.as_ref()).await {
                self.leave_out(id, error);
            }
        }
        let mut old_pieces = HashMap::new();
        for parcel in std::mem::take(&mut self.old) {
            old_pieces.extend(parcel.piece.clone().map(|at| ((at.hash, at.offset), parcel)));
        }
        for (hash, range) in blobs {
            if let Err(error) = self.send_blob(hash, range, &mut old_pieces).await {
                self.shipment.left_out.get_or_insert(error.context("cannot leave an attachment there"));
            }
        }
        Ok(self.shipment)
    }

    /// Keeps the parcels of notes that are still mostly of use, and takes their notes off the backlog.
    fn keep_useful(&mut self, replica: &Replica, backlog: &mut Backlog) {
        for parcel in &self.old {
            let is_current = |packed: &Packed| {
                let id = NoteId::try_from(&packed.id[..]).ok()?;
                (describe(replica, id, backlog.get(&id)?.as_ref()) == *packed).then_some(id)
            };
            let current: Vec<NoteId> = parcel.notes.iter().filter_map(is_current).collect();
            if current.len() * 2 > parcel.notes.len() {
                current.iter().for_each(|id| drop(backlog.remove(id)));
                self.shipment.parcels.push(parcel.clone());
            }
        }
    }

    async fn send_notes(&mut self, items: Vec<Item>, leading: Vec<Part>) -> Result<()> {
        if items.is_empty() {
            return Ok(());
        }
        let (notes, updates): (Vec<_>, _) = items.into_iter().map(|item| (item.packed, item.update)).unzip();
        let name = self.carrier.send(Body::Notes(wire::Notes { updates })).await?;
        self.shipment.notes += notes.len();
        self.shipment.parcels.push(Parcel { name, notes, piece: None, leading });
        Ok(())
    }

    async fn send_large(&mut self, id: NoteId, base: Option<&Version>) -> Result<()> {
        let Some(mut item) = self.carrier.host.replica(|replica| item(replica, id, base))? else { return Ok(()) };
        let mut leading = Vec::new();
        for bytes in item.update.take_leading() {
            let hash: Vec<u8> = Hash::of(&bytes).into();
            let name = match self.old_parts.get(&hash) {
                Some(name) => name.clone(),
                None => self.carrier.send(Body::Piece(bytes)).await?,
            };
            leading.push(Part { name, hash });
        }
        self.send_notes(vec![item], leading).await
    }

    fn leave_out(&mut self, id: NoteId, error: anyhow::Error) {
        let path = self.carrier.host.replica(|replica| replica.note(id).map(|note| note.path.to_string()));
        self.shipment.left_out.get_or_insert(error.context(format!("cannot leave {} there", path.unwrap_or_default())));
    }

    /// The pieces that were written before an error stay, so a small mailbox passes a large file in several rounds.
    async fn send_blob(
        &mut self,
        hash: Hash,
        range: Range<u64>,
        old: &mut HashMap<(Vec<u8>, u64), Parcel>,
    ) -> Result<()> {
        let blobs = self.carrier.host.replica(|replica| replica.blobs().clone());
        let last = range.end.min(MAX_FILE_BYTES).saturating_sub(1) / PARCEL_BYTES;
        for offset in ((range.start / PARCEL_BYTES).min(last)..=last).map(|number| number * PARCEL_BYTES) {
            let parcel = match old.remove(&(hash.into(), offset)) {
                Some(parcel) => parcel,
                None => {
                    let bytes = blobs.read(hash, offset, PARCEL_BYTES)?;
                    let piece = Some(BlobRange { hash: hash.into(), offset, length: bytes.len() as u64 });
                    Parcel { name: self.carrier.send(Body::Piece(bytes)).await?, piece, ..Parcel::default() }
                }
            };
            self.shipment.parcels.push(parcel);
        }
        Ok(())
    }
}

fn describe(replica: &Replica, id: NoteId, base: Option<&Version>) -> Packed {
    Packed {
        id: id.into(),
        version: replica.note(id).map_or(0, |note| note.version.digest(id) as u64),
        base: base.map_or(0, |base| base.digest(id) as u64),
    }
}

fn item(replica: &mut Replica, id: NoteId, base: Option<&Version>) -> Result<Option<Item>> {
    Ok(replica.update_for(id, base)?.map(|update| Item { packed: describe(replica, id, base), update: update.into() }))
}

/// Takes a parcel's worth of notes off the backlog. Large ones that it meets go to `large`.
fn take_small(replica: &mut Replica, backlog: &mut Backlog, large: &mut Backlog) -> Result<Vec<Item>> {
    let (mut items, mut bytes) = (Vec::new(), 0);
    while bytes < PART_BYTES
        && let Some((id, base)) = backlog.pop_first()
    {
        match item(replica, id, base.as_ref())? {
            Some(item) if item.update.changes.len() < LARGE_BYTES => {
                bytes += item.update.changes.len();
                items.push(item);
            }
            Some(_) => drop(large.insert(id, base)),
            None => {}
        }
    }
    Ok(items)
}

/// The blobs that the peer wants or is about to, each with the range that it lacks. The smallest come first.
fn blobs_due(replica: &Replica, backlog: &Backlog, wanted: &[BlobRange]) -> Vec<(Hash, Range<u64>)> {
    let states = backlog.keys().filter_map(|id| replica.note(*id)).map(|note| note.state);
    let coming =
        states.filter_map(|state| if let State::Blob(blob) = state { Some((blob.hash, 0..blob.size)) } else { None });
    let wanted = wanted.iter().filter_map(|range| {
        Some((range.hash[..].try_into().ok()?, range.offset..range.offset.checked_add(range.length)?))
    });
    let due: BTreeMap<Hash, _> = coming.chain(wanted).filter(|(hash, _)| replica.blobs().has(*hash)).collect();
    let mut due = Vec::from_iter(due);
    due.sort_by_key(|(_, range)| range.end);
    due
}
