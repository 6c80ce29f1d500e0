//! Reads what one peer has left for this device. A letter that cannot be had keeps no other from being read.

use std::collections::{BTreeMap, HashMap};
use std::sync::Arc;

use anyhow::{Context, Result, ensure};

use super::host::{Carrier, Host};
use super::sealed::{Direction, Opened, SealedFolder};
use super::{SHARDS, shard_digests};
use crate::note::{DeviceId, NoteId, Version};
use crate::replica::{Arrival, Replica};
use crate::store::{Contact, Roster};
use crate::sync::wire::{Cover, NoteVersion, PROTOCOL, Parcel, letter::Body};

/// The versions that a peer holds in one shard.
pub type Manifest = HashMap<NoteId, Version>;

/// One peer's mail. Call [`Self::open`], then [`Self::collect`].
pub struct Mail<'h, H> {
    pub carrier: Carrier<'h, H>,
    pub cover: Option<Cover>,
    /// The list of devices as the cover has it.
    pub roster: Roster,
    /// The shards that were looked for. `None` for one that could not be had.
    pub manifests: BTreeMap<usize, Option<Manifest>>,
    /// The letters that the peer must write again.
    pub damaged: Vec<String>,
    pub received: Vec<NoteId>,
    /// The first thing that went wrong, in either direction.
    pub error: Option<anyhow::Error>,
    is_whole: bool,
    /// Nothing is taken from it, so it may be that of a removed device.
    is_only_compared: bool,
}

impl<'h, H: Host> Mail<'h, H> {
    /// Reads the cover, and changes nothing.
    pub async fn open(host: &'h H, folder: &SealedFolder, peer: DeviceId) -> Result<Self> {
        Self::newest(host, folder, peer, false).await
    }

    /// For [`Self::is_all_here`] alone.
    pub async fn to_compare(host: &'h H, folder: &SealedFolder, peer: DeviceId) -> Result<Self> {
        Self::newest(host, folder, peer, true).await
    }

    /// Where a folder has twins, the peer may have left older mail in another.
    async fn newest(host: &'h H, folder: &SealedFolder, peer: DeviceId, is_only_compared: bool) -> Result<Self> {
        let mut found = Vec::new();
        for dir in folder.dirs.iter().rev() {
            let carrier = Carrier { host, route: Arc::new(folder.route(peer, dir)?) };
            found.push(Self::read_cover(carrier, is_only_compared).await);
        }
        let recency = |mail: &Self| (mail.cover.as_ref().map(|cover| cover.written), !mail.is_absent());
        found.into_iter().max_by_key(recency).context("the mailbox has no folder")
    }

    async fn read_cover(carrier: Carrier<'h, H>, is_only_compared: bool) -> Self {
        let name = carrier.route.cover_name(Direction::In);
        let (cover, roster, manifests, damaged, received, error) = Default::default();
        let mut mail =
            Self { carrier, cover, roster, manifests, damaged, received, error, is_whole: true, is_only_compared };
        if let Some(Body::Cover(cover)) = mail.letter(&name).await {
            mail.accept(cover).unwrap_or_else(|error| mail.cannot_read(error));
        }
        mail.is_whole = mail.damaged.is_empty();
        mail
    }

    /// Whether the peer has left no cover here at all.
    pub fn is_absent(&self) -> bool {
        self.cover.is_none() && self.error.is_none() && self.damaged.is_empty()
    }

    fn accept(&mut self, cover: Cover) -> Result<()> {
        self.roster = cover.roster.clone().unwrap_or_default().read()?;
        let own_name = || self.carrier.host.replica(|replica| replica.roster().name(replica.ledger().device.tag()));
        ensure!(cover.oldest_protocol <= PROTOCOL, "a newer brain wrote it; upgrade brain on {}", own_name());
        self.cover = Some(cover);
        Ok(())
    }

    /// An error is the replica's own. What is wrong with the mail is noted in `self`.
    pub async fn collect(&mut self) -> Result<()> {
        let Some(cover) = self.cover.clone() else { return Ok(()) };
        let (host, peer) = (self.carrier.host, self.carrier.peer());
        self.note_protocol(cover.oldest_protocol)?;
        // Notes first, since they say which blobs are wanted.
        for parcel in cover.parcels.iter().filter(|parcel| parcel.piece.is_none()) {
            self.is_whole &= self.unpack_notes(parcel, &cover).await?;
        }
        for parcel in &cover.parcels {
            self.is_whole &= self.unpack_piece(parcel).await;
        }
        let is_joining = host.replica(|replica| replica.ledger().joining.is_some());
        if (is_joining || !self.is_whole) && self.is_all_here().await? {
            // What the missing letters held has come another way.
            self.is_whole |= host.replica(|replica| replica.wanted_blobs().next().is_none());
            if is_joining {
                host.replica(Replica::caught_up)?;
            }
        }
        host.replica(if self.is_whole { Replica::transfer_ended } else { Replica::write_arrivals });
        let written = self.is_whole.then_some(cover.written);
        host.replica(|replica| replica.edit_contact(peer, |contact| contact.last_mail = contact.last_mail.max(written)))
    }

    fn note_protocol(&self, protocol: u32) -> Result<()> {
        let name = self.carrier.peer_name();
        let note = |contact: &mut Contact| {
            contact.heard_speak(protocol);
            if contact.protocol < Some(PROTOCOL) {
                contact.problem =
                    Some(format!("its older release cannot read this device's mail; upgrade brain on {name}"));
            }
        };
        self.carrier.host.replica(|replica| replica.edit_contact(self.carrier.peer(), note))
    }

    /// Why some of the peer's mail is not in, if no error tells that.
    pub fn shortfall(&self) -> Option<String> {
        (!self.is_whole && self.error.is_none()).then(|| {
            let name = self.carrier.peer_name();
            let fault = if self.damaged.is_empty() { "missing or still on its way" } else { "damaged" };
            format!("some mail from {name} is {fault}, and may not be in until {name} has synced again")
        })
    }

    pub fn fail(&mut self, error: anyhow::Error) {
        self.error.get_or_insert(error);
    }

    fn cannot_read(&mut self, cause: anyhow::Error) {
        self.fail(cause.context(format!("cannot read the mail from {}", self.carrier.peer_name())));
    }

    async fn letter(&mut self, name: &str) -> Option<Body> {
        match self.carrier.open(Direction::In, name).await {
            // The peer may have been removed while its letter was read.
            Ok(Opened::Letter(body)) => return (self.is_only_compared || self.carrier.is_admitted()).then_some(*body),
            Ok(Opened::Damaged) => self.damaged.push(name.to_owned()),
            Ok(Opened::Absent) => {}
            Err(error) => self.cannot_read(error.into()),
        }
        None
    }

    /// Tells whether all that the parcel holds is now here.
    async fn unpack_notes(&mut self, parcel: &Parcel, cover: &Cover) -> Result<bool> {
        if self.carrier.host.replica(|replica| self.has_unpacked(replica, parcel, cover)) {
            return Ok(true);
        }
        // Each is opened, so that the peer hears of all that are damaged at once.
        let (mut leading, mut has_all) = (Vec::new(), true);
        for part in &parcel.leading {
            match self.letter(&part.name).await {
                Some(Body::Piece(bytes)) => leading.extend(bytes),
                _ => has_all = false,
            }
        }
        let Some(Body::Notes(notes)) = self.letter(&parcel.name).await.filter(|_| has_all) else { return Ok(false) };
        let Ok(updates) = notes.after(leading).read().map_err(|error| self.cannot_read(error)) else {
            return Ok(false);
        };
        let arrivals = self.carrier.host.replica(|replica| replica.receive(&updates))?;
        let stored = updates.iter().zip(&arrivals).filter(|(_, arrival)| matches!(arrival, Arrival::Stored));
        self.received.extend(stored.map(|(update, _)| update.id));
        Ok(arrivals.iter().all(|arrival| matches!(arrival, Arrival::Stored | Arrival::Known)))
    }

    fn has_unpacked(&self, replica: &Replica, parcel: &Parcel, cover: &Cover) -> bool {
        // Once the note is edited here its version tells nothing, and a long history is too costly to read each time.
        let last_mail = replica.ledger().contacts.get(&self.carrier.peer()).and_then(|contact| contact.last_mail);
        let was_read = !parcel.leading.is_empty() && last_mail == Some(cover.written);
        parcel.notes.iter().all(|packed| {
            let Ok(id) = NoteId::try_from(&packed.id[..]) else { return false };
            replica.note(id).is_some_and(|note| was_read || note.version.digest(id) as u64 == packed.version)
        })
    }

    async fn unpack_piece(&mut self, parcel: &Parcel) -> bool {
        let (host, Some(range)) = (self.carrier.host, &parcel.piece) else { return true };
        let wanted = host.replica(|replica| replica.wanted_blobs().find(|blob| range.hash == blob.hash.0));
        let Some(blob) = wanted else { return true };
        let received = host.replica(|replica| replica.blobs().received(blob.hash));
        let end = range.offset.saturating_add(range.length);
        if received < range.offset || (received >= end && end < blob.size) {
            return received >= end;
        }
        let Some(Body::Piece(bytes)) = self.letter(&parcel.name).await else { return false };
        let stored = host.replica(|replica| replica.receive_blob(blob, range.offset, &bytes));
        stored.map_err(|error| self.fail(error.context("cannot store an attachment"))).is_ok()
    }

    /// The shards in which the peer may hold something else than this device does.
    pub fn differing_shards(&self, replica: &Replica) -> Vec<usize> {
        let (own, theirs) = (shard_digests(replica), self.cover.as_ref().map_or(&[][..], |cover| &cover.shards));
        (0..SHARDS).filter(|&shard| theirs.get(shard).is_none_or(|listed| listed.digest != own[shard])).collect()
    }

    /// When this returns, each of the differing shards has been looked for, also those that came to differ meanwhile.
    pub async fn read_manifests(&mut self) {
        loop {
            let differing = self.carrier.host.replica(|replica| self.differing_shards(replica));
            let Some(shard) = differing.into_iter().find(|shard| !self.manifests.contains_key(shard)) else { return };
            let manifest = self.manifest(shard).await;
            self.manifests.insert(shard, manifest);
        }
    }

    async fn manifest(&mut self, shard: usize) -> Option<Manifest> {
        let name = self.cover.as_ref()?.shards.get(shard)?.name.clone();
        self.manifest_in(&name).await
    }

    pub async fn manifest_in(&mut self, name: &str) -> Option<Manifest> {
        let Body::Shard(listed) = self.letter(name).await? else { return None };
        let manifest = listed.versions.iter().map(NoteVersion::read).collect::<Result<_>>();
        manifest.map_err(|error| self.cannot_read(error)).ok()
    }

    /// Whether this device holds every version in the manifest.
    pub async fn is_all_here(&mut self) -> Result<bool> {
        self.read_manifests().await;
        self.carrier.host.replica(|replica| {
            for shard in self.differing_shards(replica) {
                let Some(Some(versions)) = self.manifests.get(&shard) else { return Ok(false) };
                for (id, version) in versions {
                    if !replica.holds(*id, version)? {
                        return Ok(false);
                    }
                }
            }
            Ok(true)
        })
    }
}
