//! Leaves for one peer whatever it has not confirmed.

use std::collections::BTreeMap;

use anyhow::Result;

use super::collect::Mail;
use super::sealed::{Direction, Opened, Route};
use super::{buckets_of, shard_digests};
use crate::note::{BlobRef, Hash, NoteId, State, Version};
use crate::replica::Replica;
use crate::sync::wire::{self, BlobRange, Cover, NoteVersion, PROTOCOL, Packed, Parcel, Shard, letter::Body};

/// Well under what git hosts allow in one file.
const PARCEL_BYTES: u64 = 4 << 20;

/// A note that the peer lacks, and the version that it is known to hold.
type Backlog = BTreeMap<NoteId, Option<Version>>;

/// Returns how many notes were posted, and the names of all files that this peer still needs.
pub fn post(replica: &mut Replica, mut mail: Mail) -> Result<(usize, Vec<String>)> {
    let backlog = backlog(replica, &mut mail)?;
    let Mail { route, cover: theirs, mut unreadable, .. } = mail;
    let (name, theirs) = (route.cover_name(Direction::Out), theirs.unwrap_or_default());
    let old =
        if let Opened::Letter(Body::Cover(old)) = route.open(Direction::Out, &name) { old } else { Cover::default() };
    let is_sound = |name: &String| route.exists(name) && !theirs.unreadable.contains(name);

    let mut shards = Vec::new();
    for (shard, digest) in shard_digests(replica).into_iter().enumerate() {
        shards.push(match old.shards.get(shard).filter(|old| old.digest == digest && is_sound(&old.name)) {
            Some(unchanged) => unchanged.clone(),
            None => {
                let notes = buckets_of(shard).flat_map(|bucket| replica.bucket(bucket));
                let versions = notes.map(|(id, note)| NoteVersion::new(id, &note.version)).collect();
                Shard {
                    name: route.send(Body::Shard(wire::Versions { buckets: buckets_of(shard).collect(), versions }))?,
                    digest,
                }
            }
        });
    }
    // After a purge no parcel may keep what was erased.
    let purges = replica.ledger().purges;
    let (pieces, notes) =
        old.parcels.iter().filter(|parcel| is_sound(&parcel.name)).cloned().partition(|parcel| parcel.piece.is_some());
    let mut parcels = pack_pieces(replica, &route, blobs_due(replica, &backlog, &theirs), pieces)?;
    let (posted, notes) = pack_notes(replica, &route, backlog, if old.purges == purges { notes } else { Vec::new() })?;
    parcels.extend(notes);

    let wanted = replica.wanted_blobs().map(|BlobRef { hash, size }| {
        let offset = replica.blobs().received(hash).min(size);
        BlobRange { hash: hash.into(), offset, length: size - offset }
    });
    unreadable.sort();
    unreadable.dedup();
    // While the two differ each cover is answered, so a device that was restored from a backup says so.
    let differs = shards.iter().map(|shard| &shard.digest).ne(theirs.shards.iter().map(|shard| &shard.digest));
    let mut cover = Cover {
        oldest_protocol: PROTOCOL,
        written: old.written,
        answers: if differs { theirs.written } else { old.answers },
        roster: Some(replica.roster().into()),
        shards,
        wanted: wanted.collect(),
        parcels,
        unreadable,
        purges,
    };
    let names = cover.shards.iter().map(|shard| &shard.name).chain(cover.parcels.iter().map(|parcel| &parcel.name));
    let names = names.chain([&name]).cloned().collect();
    if cover != old || theirs.unreadable.contains(&name) {
        cover.written = replica.now().max(old.written + 1);
        route.write(&name, Body::Cover(cover))?;
    }
    Ok((posted, names))
}

fn backlog(replica: &mut Replica, mail: &mut Mail) -> Result<Backlog> {
    let contact = replica.ledger().contacts.get(&mail.route.peer).cloned().unwrap_or_default();
    // A manifest from before the last direct sync understates what the peer holds.
    let written = mail.cover.as_ref().map(|cover| cover.written).filter(|written| *written >= contact.confirmed_at);
    let (mut backlog, mut confirmed) = (Backlog::new(), replica.ledger().sequence);
    for shard in mail.differing_shards(replica) {
        let mut manifest = mail.manifest(shard)?;
        let trusted = manifest.is_some() && written.is_some();
        for (id, note) in buckets_of(shard).flat_map(|bucket| replica.bucket(bucket)) {
            let theirs = manifest.as_mut().and_then(|manifest| manifest.remove(&id));
            let is_held =
                theirs.as_ref().is_some_and(|theirs| *theirs == note.version || theirs.epoch > note.version.epoch);
            if !is_held && (trusted || note.sequence > contact.confirmed) {
                confirmed = confirmed.min(note.sequence.saturating_sub(1));
                backlog.insert(id, theirs);
            }
        }
    }
    if let Some(written) = written {
        let lacks_blobs = mail.cover.as_ref().is_some_and(|cover| !cover.wanted.is_empty());
        let confirmed = confirmed.min(replica.ledger().sequence.saturating_sub(lacks_blobs.into()));
        replica.edit_contact(mail.route.peer, |contact| {
            (contact.confirmed, contact.confirmed_at) = (confirmed, written)
        })?;
    }
    Ok(backlog)
}

/// Keeps the parcels that are still mostly of use, and packs the rest anew.
fn pack_notes(
    replica: &mut Replica,
    route: &Route,
    mut backlog: Backlog,
    old: Vec<Parcel>,
) -> Result<(usize, Vec<Parcel>)> {
    let describe = |replica: &Replica, id: NoteId, base: &Option<Version>| Packed {
        id: id.into(),
        version: replica.note(id).map_or(0, |note| note.version.digest(id) as u64),
        base: base.as_ref().map_or(0, |base| base.digest(id) as u64),
    };
    let mut parcels = Vec::new();
    for parcel in old {
        let is_current = |packed: &Packed| {
            let id = NoteId::try_from(&packed.id[..]).ok()?;
            (describe(replica, id, backlog.get(&id)?) == *packed).then_some(id)
        };
        let current: Vec<NoteId> = parcel.notes.iter().filter_map(is_current).collect();
        if current.len() * 2 > parcel.notes.len() {
            current.iter().for_each(|id| drop(backlog.remove(id)));
            parcels.push(parcel);
        }
    }
    let (posted, mut notes, mut updates, mut bytes) = (backlog.len(), Vec::new(), Vec::new(), 0);
    for (at, (id, base)) in backlog.iter().enumerate() {
        if let Some(update) = replica.update_for(*id, base.as_ref())? {
            bytes += update.changes.len() as u64;
            notes.push(describe(replica, *id, base));
            updates.push(update.into());
        }
        if bytes >= PARCEL_BYTES || at + 1 == posted {
            let name = route.send(Body::Notes(wire::Notes { updates: std::mem::take(&mut updates) }))?;
            parcels.push(Parcel { name, notes: std::mem::take(&mut notes), piece: None });
            bytes = 0;
        }
    }
    Ok((posted, parcels))
}

/// The blobs that the peer wants or is about to, each with the range that it lacks.
fn blobs_due(replica: &Replica, backlog: &Backlog, theirs: &Cover) -> BTreeMap<Hash, (u64, u64)> {
    let states = backlog.keys().filter_map(|id| replica.note(*id)).map(|note| note.state);
    let coming =
        states.filter_map(|state| if let State::Blob(blob) = state { Some((blob.hash, (0, blob.size))) } else { None });
    let wanted = theirs.wanted.iter().filter_map(|range| {
        Some((range.hash[..].try_into().ok()?, (range.offset, range.offset.checked_add(range.length)?)))
    });
    coming.chain(wanted).filter(|(hash, _)| replica.blobs().has(*hash)).collect()
}

fn pack_pieces(
    replica: &Replica,
    route: &Route,
    due: BTreeMap<Hash, (u64, u64)>,
    old: Vec<Parcel>,
) -> Result<Vec<Parcel>> {
    let mut old: BTreeMap<_, _> = old
        .into_iter()
        .filter_map(|parcel| Some((parcel.piece.clone().map(|at| (at.hash, at.offset))?, parcel)))
        .collect();
    let mut parcels = Vec::new();
    for (hash, (from, size)) in due {
        let last = size.min(crate::vault::MAX_FILE_BYTES).saturating_sub(1) / PARCEL_BYTES;
        for offset in ((from / PARCEL_BYTES).min(last)..=last).map(|number| number * PARCEL_BYTES) {
            parcels.push(match old.remove(&(hash.into(), offset)) {
                Some(parcel) => parcel,
                None => {
                    let bytes = replica.blobs().read(hash, offset, PARCEL_BYTES)?;
                    let piece = Some(BlobRange { hash: hash.into(), offset, length: bytes.len() as u64 });
                    Parcel { name: route.send(Body::Piece(bytes))?, notes: Vec::new(), piece }
                }
            });
        }
    }
    Ok(parcels)
}
