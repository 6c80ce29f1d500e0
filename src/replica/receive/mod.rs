//! Stores what a peer has sent. The files follow in batches, since writing each by itself would flush the disk each time.

use std::collections::HashSet;
use std::mem::take;

use anyhow::Result;

use super::adopt::adopt_file;
use super::core::{Core, Fresh, Prepared, WORTH_THREADS};
use super::purge::{PeerPurges, replace_history};
use super::read::Reader;
use super::reconcile::{Reconciler, merge_canvases};
use super::snapshots;
use super::timers::Timer;
use crate::note::{BlobRef, ChangeId, Damaged, Document, Millis, NoteId, Version, WORK_ROOT};
use crate::parallel;

/// After this long with nothing more, a transfer is taken to be cut, and what it has brought is written.
const NEXT_PART_WITHIN: Millis = 1000;
const BLOBS_PER_BATCH: usize = 64;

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

/// [`Timer::Arrivals`] runs while something has been stored whose file is not written.
#[derive(Default)]
pub struct Receiver {
    unwritten_blobs: usize,
}

impl Receiver {
    /// Each update comes with its note, if [`parse_whole`] could make one.
    pub fn store<'a>(
        &mut self,
        core: &mut Core,
        reader: &mut Reader,
        reconciler: &mut Reconciler,
        updates: impl Iterator<Item = (&'a Update, Option<Fresh>)>,
    ) -> Result<Vec<Arrival>> {
        let (mut arrivals, mut stored) = (Vec::new(), Vec::new());
        for (update, parsed) in updates {
            let arrival = match parsed.filter(|_| is_unknown(core, update.id)) {
                Some(fresh) => {
                    core.store_fresh(update.id, fresh);
                    Arrival::Stored
                }
                None => add_to_known(core, reader, reconciler, update)?,
            };
            stored.extend(matches!(arrival, Arrival::Stored).then_some(update.id));
            arrivals.push(arrival);
        }
        reconciler.reconcile(core, stored)?;
        core.timers.set(Timer::Arrivals, core.now() + NEXT_PART_WITHIN);
        Ok(arrivals)
    }

    /// Tells whether this piece completed the blob.
    pub fn store_piece(&mut self, core: &mut Core, blob: BlobRef, offset: u64, piece: &[u8]) -> Result<bool> {
        let is_whole = core.blobs.has(blob.hash) || core.blobs.append(blob, offset, piece)?;
        if is_whole {
            core.blob_has_arrived(blob.hash);
            self.unwritten_blobs += 1;
            core.timers.set(Timer::Arrivals, core.now() + NEXT_PART_WITHIN);
        }
        Ok(is_whole)
    }

    pub fn has_full_batch(&self, core: &Core) -> bool {
        self.unwritten_blobs > BLOBS_PER_BATCH || core.wanted_blobs().is_empty()
    }

    /// Comes before files are written. A canvas can merge only once the bytes of its versions are here.
    pub fn finish_arrivals(&mut self, core: &mut Core) -> Result<()> {
        core.timers.stop(Timer::Arrivals);
        if take(&mut self.unwritten_blobs) > 0 { merge_canvases(core) } else { Ok(()) }
    }
}

/// Whether `version` adds nothing to what is here.
pub fn holds(core: &mut Core, id: NoteId, version: &Version) -> Result<bool> {
    let Some(own) = core.index.note(id).map(|note| &note.version) else { return Ok(false) };
    if own.epoch != version.epoch || own == version {
        return Ok(own.epoch >= version.epoch);
    }
    Ok(core.document(id)?.is_some_and(|document| document.has_all(&version.heads)))
}

fn is_unknown(core: &Core, id: NoteId) -> bool {
    core.index.note(id).is_none() && core.index.record(id).is_none()
}

/// The updates in their order, with `None` in the place of those whose note is known here.
pub fn of_unknown_notes<'a>(core: &Core, updates: &'a [Update]) -> Vec<Option<&'a Update>> {
    updates.iter().map(|update| is_unknown(core, update.id).then_some(update)).collect()
}

/// The note of each update that holds a whole history. This needs no replica, and is most of the work of a first copy.
pub fn parse_whole(updates: &[Option<&Update>]) -> Vec<Option<Fresh>> {
    parallel::map(updates, WORTH_THREADS, |update| extend(Document::new(), (*update)?).ok().map(Fresh::arrived))
}

fn add_to_known(core: &mut Core, reader: &mut Reader, reconciler: &mut Reconciler, update: &Update) -> Result<Arrival> {
    let id = update.id;
    if holds(core, id, &update.version)? {
        return Ok(Arrival::Known);
    }
    let is_same_epoch = core.index.epoch(id) == update.version.epoch;
    // A higher epoch does not build on the history here. It takes its place.
    let (own, erased) = match core.take_document(id)? {
        document if is_same_epoch => (document, None),
        document => (None, document),
    };
    let known_moves = own.as_ref().map(|own| HashSet::<ChangeId>::from_iter(folder_moves(own).map(|(by, _)| by)));
    let prepared = match extend(own.unwrap_or_else(Document::new), update) {
        Ok(prepared) => prepared,
        Err(arrival) => return Ok(arrival),
    };
    if let Some(known) = known_moves {
        for (_, folders) in folder_moves(&prepared.document).filter(|(by, _)| !known.contains(by)) {
            reconciler.folder_has_moved(folders.clone());
        }
    }
    if core.index.note(id).is_some_and(|note| note.path.root() == WORK_ROOT) {
        return snapshots::replace(core, id, prepared).map(|()| Arrival::Stored);
    }
    if let Some(erased) = erased {
        PeerPurges::learn(core, &erased, &prepared.document);
        replace_history(core, id, &erased, prepared)?;
        return Ok(Arrival::Stored);
    }
    // A note that was damaged here may come back without the version that its file shows.
    let lacks_files_version = core.index.record(id).is_some_and(|record| !prepared.document.has_all(&record.heads));
    core.store_prepared(id, prepared);
    if lacks_files_version {
        adopt_file(core, reader, id)?;
    }
    Ok(Arrival::Stored)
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

/// The changes that were a part of a folder's rename, each with that folder: from, to.
fn folder_moves(document: &Document) -> impl Iterator<Item = (ChangeId, &(String, String))> {
    document.changes().iter().filter_map(|change| Some((change.id, change.meta.naming.folder.as_ref()?)))
}
