//! What peers see of a replica: its versions, the changes they lack, and a way to hand it theirs.

use anyhow::Result;

use super::purge::PeerPurges;
use super::receive::{self, Arrival, Update};
use super::{Replica, Scope, Timer};
use crate::note::{BlobRef, ChangeId, DeviceId, Needle, NoteId, NotePath, Version};
use crate::parallel;
use crate::store::{Blobs, Summary};

impl Replica {
    /// Equal on two devices exactly when they hold the same versions.
    pub fn digest(&self) -> u128 {
        self.core.index.digest()
    }

    pub fn bucket_digests(&self) -> &[u128] {
        self.core.index.digests()
    }

    pub fn bucket(&self, bucket: u8) -> impl Iterator<Item = (NoteId, &Summary)> {
        self.core.index.bucket(bucket)
    }

    pub fn notes(&self) -> impl Iterator<Item = (NoteId, &Summary)> {
        self.core.index.notes()
    }

    pub fn live_paths(&self) -> Vec<&NotePath> {
        self.core.index.live_paths()
    }

    pub fn note(&self, id: NoteId) -> Option<&Summary> {
        self.core.index.note(id)
    }

    pub fn blobs(&self) -> &Blobs {
        &self.core.blobs
    }

    /// The blobs that live notes need and that are not here.
    pub fn wanted_blobs(&self) -> impl Iterator<Item = BlobRef> {
        self.core.wanted_blobs().values().copied()
    }

    /// Whether `version` adds nothing to what is here.
    pub fn holds(&mut self, id: NoteId, version: &Version) -> Result<bool> {
        receive::holds(&mut self.core, id, version)
    }

    /// Enough of a note's history for a peer to tell what is missing here.
    pub fn landmarks(&mut self, id: NoteId) -> Result<Version> {
        let heads = self.core.document(id)?.map(|document| document.landmarks()).unwrap_or_default();
        Ok(Version { epoch: self.core.index.epoch(id), heads })
    }

    /// What someone who holds the changes in `known` lacks.
    pub fn update_for(&mut self, id: NoteId, known: Option<&Version>) -> Result<Option<Update>> {
        let Some(version) = self.note(id).map(|note| note.version.clone()) else { return Ok(None) };
        let known: &[ChangeId] = known.filter(|known| known.epoch == version.epoch).map_or(&[], |known| &known.heads);
        let changes = match known {
            [] => Some(self.core.saved_bytes(id)?),
            known => self.core.document(id)?.map(|document| document.save_since(known)),
        };
        Ok(changes.map(|changes| Update { id, version, changes }))
    }

    /// A peer refused this note, so it may be damaged here.
    pub fn verify_note(&mut self, id: NoteId) -> Result<()> {
        self.step(|replica| replica.core.document(id).map(drop))
    }

    /// Stores updates durably, then writes the files. Heads with missing dependencies are never stored.
    pub fn receive(&mut self, updates: &[Update]) -> Result<Vec<Arrival>> {
        let arrivals = self.receive_part(updates)?;
        self.write_arrivals();
        Ok(arrivals)
    }

    /// Stores one part of a long transfer. Its files are written while the next is parsed, or else at [`Timer::Arrivals`].
    pub fn receive_part(&mut self, updates: &[Update]) -> Result<Vec<Arrival>> {
        let unknown = receive::of_unknown_notes(&self.core, updates);
        let parse = || receive::parse_whole(&unknown);
        let parsed = match self.timers().is_running(Timer::Arrivals) {
            true => parallel::beside(parse, || self.write_arrivals()),
            false => parse(),
        };
        self.step(|Self { core, reader, receiver, reconciler, .. }| {
            receiver.store(core, reader, reconciler, updates.iter().zip(parsed))
        })
    }

    /// Tells whether this piece completed the blob.
    pub fn receive_blob(&mut self, blob: BlobRef, offset: u64, piece: &[u8]) -> Result<bool> {
        let is_whole = self.receiver.store_piece(&mut self.core, blob, offset, piece)?;
        // Small files are written in batches. None waits behind a large one.
        if !is_whole || self.receiver.has_full_batch(&self.core) {
            self.write_arrivals();
        }
        Ok(is_whole)
    }

    /// All that a peer has sent so far is in. That spares what waits for the end of a transfer its timer.
    pub fn transfer_ended(&mut self) {
        self.write_arrivals();
        if !self.peer_purges.has_failed {
            self.follow_peer_purges();
        }
    }

    /// Takes the texts that peers have purged out of the roster. `open` gets each order's id and sealed bytes.
    pub fn take_purge_orders(&mut self, open: impl Fn(DeviceId, &[u8]) -> Option<Needle>) -> Result<()> {
        let own = self.ledger().device;
        let orders = self.roster().purge_orders.iter().filter(|(_, it)| it.device == own && !it.sealed.is_empty());
        for (id, needle) in Vec::from_iter(orders.map(|(id, order)| (*id, open(*id, &order.sealed)))) {
            self.step(|Self { core, .. }| {
                needle.into_iter().for_each(|needle| PeerPurges::add(core, needle));
                core.edit_roster(|roster| _ = roster.purge_orders.entry(id).and_modify(|order| order.sealed.clear()));
                Ok(())
            })?;
        }
        Ok(())
    }

    /// This device holds all that a peer does, so files that waited for their notes need wait no longer.
    pub fn caught_up(&mut self) -> Result<()> {
        self.transfer_ended();
        self.reconciler.forget_late_merges();
        if self.core.ledger.joining.is_none() && !self.core.index.has_orphans() {
            return Ok(());
        }
        self.step(|replica| {
            replica.core.drop_orphans();
            if replica.core.marker().is_ok() { replica.finish_joining() } else { Ok(()) }
        })?;
        self.refresh(Scope::Everything)
    }

    /// Writes what has come so far, as when a transfer is cut. It is safe in the store whether or not that works.
    pub fn write_arrivals(&mut self) {
        if !self.timers().is_running(Timer::Arrivals) {
            return;
        }
        let written = match self.reader.has_scanned {
            true => self.step(|it| it.receiver.finish_arrivals(&mut it.core).and_then(|()| it.write_out())),
            false => self.scan_and_write(Scope::Everything),
        };
        written.unwrap_or_else(|error| tracing::warn!("{error:#}"));
    }

    /// A failure here must not stop the sync. The text stays in the ledger then, and is tried again.
    pub(super) fn follow_peer_purges(&mut self) {
        for needle in self.peer_purges.unfollowed(&self.core) {
            match self.scan_and_write(Scope::Everything).and_then(|()| self.purge_text(&needle, false)) {
                Ok(purged) => {
                    for file in purged.left {
                        tracing::warn!("a text that a peer has purged is still in {}: {}", file.path, file.reason);
                    }
                    self.peer_purges.mark_followed(&mut self.core, needle);
                }
                Err(error) => tracing::warn!("cannot remove a text that a peer has purged: {error:#}"),
            }
        }
        self.peer_purges.plan_retry(&mut self.core);
        // The step that failed took with it what the last scan had found.
        if self.peer_purges.has_failed {
            self.scan_and_write(Scope::Everything).unwrap_or_else(|error| tracing::warn!("{error:#}"));
        }
    }
}
