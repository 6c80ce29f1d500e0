//! What peers see of a replica: its versions, the changes they lack, and a way to hand it theirs.

use anyhow::Result;

use super::documents::{Fresh, Prepared};
use super::{Replica, Scope, WORTH_THREADS};
use crate::note::{BlobRef, ChangeId, Damaged, Document, NoteId, Version};
use crate::parallel;
use crate::store::Summary;

/// Changes that lead to a version of a note.
#[derive(Clone, Debug)]
pub struct Update {
    pub id: NoteId,
    pub version: Version,
    pub changes: Vec<u8>,
}

#[derive(Clone, Copy, Debug)]
pub enum Arrival {
    Stored,
    /// Nothing in it was new, or it is from before a purge.
    Known,
    /// It builds on changes that are not here, so none of it was stored.
    Lacking,
    Refused(Damaged),
}

impl Replica {
    /// Equal on two devices exactly when they hold the same versions.
    pub fn digest(&self) -> u128 {
        self.index.digests().iter().fold(0, |all, bucket| all ^ bucket)
    }

    pub fn bucket_digests(&self) -> &[u128] {
        self.index.digests()
    }

    pub fn bucket(&self, bucket: u8) -> impl Iterator<Item = (NoteId, &Summary)> {
        self.index.bucket(bucket)
    }

    pub fn notes(&self) -> impl Iterator<Item = (NoteId, &Summary)> {
        self.index.notes()
    }

    pub fn note(&self, id: NoteId) -> Option<&Summary> {
        self.index.note(id)
    }

    /// Whether `version` adds nothing to what is here.
    pub fn holds(&mut self, id: NoteId, version: &Version) -> Result<bool> {
        let Some(own) = self.index.note(id).map(|note| &note.version) else { return Ok(false) };
        if own.epoch != version.epoch || own == version {
            return Ok(own.epoch >= version.epoch);
        }
        Ok(self.document(id)?.is_some_and(|document| document.has_all(&version.heads)))
    }

    /// Enough of a note's history for a peer to tell what is missing here.
    pub fn landmarks(&mut self, id: NoteId) -> Result<Version> {
        let heads = self.document(id)?.map(|document| document.landmarks()).unwrap_or_default();
        Ok(Version { epoch: self.index.note(id).map_or(0, |note| note.version.epoch), heads })
    }

    /// What someone who holds the changes in `known` lacks.
    pub fn update_for(&mut self, id: NoteId, known: Option<&Version>) -> Result<Option<Update>> {
        let Some(version) = self.index.note(id).map(|note| note.version.clone()) else { return Ok(None) };
        let known: &[ChangeId] = known.filter(|known| known.epoch == version.epoch).map_or(&[], |known| &known.heads);
        let changes = match known {
            [] => Some(self.saved_bytes(id)?),
            known => self.document(id)?.map(|document| document.save_since(known)),
        };
        self.cache.trim();
        Ok(changes.map(|changes| Update { id, version, changes }))
    }

    /// A peer refused this note, so it may be damaged here.
    pub fn verify_note(&mut self, id: NoteId) -> Result<()> {
        self.step(|replica| replica.document(id).map(drop))
    }

    /// Stores updates durably, then writes the files. Heads with missing dependencies are never stored.
    pub fn receive(&mut self, updates: &[Update]) -> Result<Vec<Arrival>> {
        let arrivals = self.receive_part(updates)?;
        self.write_parts();
        Ok(arrivals)
    }

    /// Stores one part of a long transfer. Its files are written while the next is parsed, or by [`Self::write_parts`].
    pub fn receive_part(&mut self, updates: &[Update]) -> Result<Vec<Arrival>> {
        let is_new = |replica: &Self, id| replica.index.note(id).is_none() && replica.index.record(id).is_none();
        let unknown: Vec<_> = updates.iter().map(|update| is_new(self, update.id).then_some(update)).collect();
        let parse = || {
            let fresh = |update| Some(Fresh::new(extend(Document::new(), update).ok()?, true));
            parallel::map(&unknown, WORTH_THREADS, |update| update.and_then(fresh))
        };
        let whole =
            if self.transient.part_unwritten { parallel::beside(parse, || self.write_parts()) } else { parse() };
        let arrivals = self.step(|replica| {
            let mut arrivals = Vec::new();
            for (update, whole) in updates.iter().zip(whole) {
                arrivals.push(match whole.filter(|_| is_new(replica, update.id)) {
                    Some(fresh) => {
                        replica.store_fresh(update.id, fresh);
                        Arrival::Stored
                    }
                    None => replica.receive_one(update)?,
                });
            }
            let stored = updates.iter().zip(&arrivals).filter(|(_, arrival)| matches!(arrival, Arrival::Stored));
            replica.reconcile(stored.map(|(update, _)| update.id).collect())?;
            Ok(arrivals)
        })?;
        self.transient.part_unwritten = true;
        Ok(arrivals)
    }

    pub fn write_parts(&mut self) {
        if std::mem::take(&mut self.transient.part_unwritten) {
            self.write_arrivals();
        }
    }

    /// What arrived is safe in the store whether or not it can be written now.
    fn write_arrivals(&mut self) {
        let written = if self.transient.scanned { self.step(Self::write_out) } else { self.refresh(Scope::Everything) };
        written.unwrap_or_else(|error| tracing::warn!("{error:#}"));
    }

    fn receive_one(&mut self, update: &Update) -> Result<Arrival> {
        let id = update.id;
        if self.holds(id, &update.version)? {
            return Ok(Arrival::Known);
        }
        let same_epoch = self.index.note(id).is_some_and(|note| note.version.epoch == update.version.epoch);
        let (own, erased) = if same_epoch { (self.take_document(id)?, None) } else { (None, self.take_document(id)?) };
        let old_moves: Option<Vec<ChangeId>> =
            own.as_ref().map(|own| folder_moves(own).map(|(change, _)| change).collect());
        let prepared = match extend(own.unwrap_or_else(Document::new), update) {
            Ok(prepared) => prepared,
            Err(arrival) => return Ok(arrival),
        };
        let is_news = |change: &ChangeId| old_moves.as_ref().is_some_and(|old| !old.contains(change));
        let moves = folder_moves(&prepared.document).filter(|(change, _)| is_news(change));
        self.transient.moved_folders.extend(moves.map(|(_, folders)| folders.clone()));
        if let Some(erased) = erased {
            self.peer_purges.learn(&erased, &prepared.document);
            self.replace_history(id, &erased, prepared)?;
        } else {
            let is_foreign = self.index.record(id).is_some_and(|record| !prepared.document.has_all(&record.heads));
            self.store_prepared(id, prepared);
            if is_foreign {
                self.adopt_file(id)?;
            }
        }
        Ok(Arrival::Stored)
    }

    /// The blobs that live notes need and that are not here.
    pub fn wanted_blobs(&self) -> impl Iterator<Item = BlobRef> {
        self.transient.wanted_blobs.values().copied()
    }

    /// Tells whether this piece completed the blob.
    pub fn receive_blob(&mut self, blob: BlobRef, offset: u64, piece: &[u8]) -> Result<bool> {
        let whole = self.blobs.has(blob.hash) || self.blobs.append(blob, offset, piece)?;
        if whole {
            self.transient.wanted_blobs.retain(|_, wanted| wanted.hash != blob.hash);
            self.transient.fetched += 1;
        }
        Ok(whole)
    }

    /// Writes the files whose blobs have arrived, once there are more than `batch` of them.
    pub fn write_fetched(&mut self, batch: usize) {
        if self.transient.fetched > batch {
            self.transient.fetched = 0;
            self.step(Self::merge_canvases).unwrap_or_else(|error| tracing::warn!("{error:#}"));
            self.write_arrivals();
        }
    }
}

fn extend(mut document: Document, update: &Update) -> Result<Prepared, Arrival> {
    let changes = Document::decode(&update.changes).map_err(Arrival::Refused)?;
    if !document.can_add(&changes) {
        return Err(Arrival::Lacking);
    }
    document.add(changes).map_err(Arrival::Refused)?;
    if !document.has_all(&update.version.heads) {
        return Err(Arrival::Lacking);
    }
    Prepared::new(update.id, update.version.epoch, document).map_err(Arrival::Refused)
}

fn folder_moves(document: &Document) -> impl Iterator<Item = (ChangeId, &(String, String))> {
    document.changes().iter().filter_map(|change| Some((change.id, change.meta.folder.as_ref()?)))
}
