//! Compares the folder with the records, and reads what differs.

use std::collections::{BTreeMap, BTreeSet, HashSet};

use anyhow::{Context, Result};

use super::Scan;
use super::batches::Batches;
use super::modes::{self, Sighting};
use crate::note::{NoteId, NotePath};
use crate::parallel;
use crate::replica::core::{Core, Index, Reconsider};
use crate::replica::events::Event;
use crate::replica::read::Found;
use crate::store::{BrakeLog, Record};
use crate::vault::{Listing, Stat};

/// From this many files on, they are compared with their records on every core.
const WORTH_THREADS: usize = 2000;

#[derive(Default)]
pub struct Survey {
    /// Files that hold other bytes than their records say.
    pub changed: Vec<(NoteId, Found)>,
    /// Files with no record, not read yet.
    pub fresh: Vec<(NotePath, Stat)>,
    pub absent: Vec<NoteId>,
    /// Files that could not be read, any of which may be an absent one under a new name.
    pub unreadable: Vec<(NotePath, Stat)>,
}

/// What the listings show, with the files that their dates prove untouched left out.
#[derive(Default)]
struct Suspects {
    files: BTreeMap<NotePath, Stat>,
    /// The records that may differ from their files.
    records: BTreeSet<NoteId>,
    /// Files and folders that could not be listed. What is within them is neither present nor absent.
    unknown: HashSet<String>,
}

impl Scan<'_> {
    /// Of very many files, those that are surely harmless are taken in on the way, and are not in the survey.
    pub(super) fn survey(&mut self) -> Result<Survey> {
        let Suspects { files, mut records, unknown } = self.list_suspects()?;
        let mut batches = Batches::for_many(self.core, &files, &records);
        let mut survey = Survey::default();
        for (path, stat) in files {
            let Some(id) = self.core.index.file_at(path.as_str()).filter(|id| self.core.index.record(*id).is_some())
            else {
                survey.fresh.push((path, stat));
                continue;
            };
            records.remove(&id);
            let Some(found) = self.reader.read(self.core, &path, stat) else {
                survey.unreadable.push((path, stat));
                continue;
            };
            if self.core.index.record(id).is_some_and(|record| record.hash == found.hash) {
                self.note_same_bytes(id, &found)?;
            } else if let Some(batches) = &mut batches {
                batches.add_save(self, id, found)?;
            } else {
                survey.changed.push((id, found));
            }
        }
        for id in records {
            survey.absent.extend(self.is_deleted(id, &unknown).then_some(id));
        }
        if let Some(batches) = batches {
            survey.changed = batches.finish(self, &mut survey.fresh, &survey.absent)?;
        }
        Ok(survey)
    }

    /// Whether the store was left at rest and no file has been touched since. The index stays unread then.
    pub(super) fn finds_all_as_left(&mut self) -> Result<bool> {
        let Core { index, ledger, .. } = &*self.core;
        let is_brake_idle = !self.brake.is_on() && ledger.brake == BrakeLog::default();
        if !index.is_unread() || !is_brake_idle || !ledger.reads_modes {
            return Ok(false);
        }
        self.core.disk.reload_filter()?;
        let mut listing = self.list(None)?;
        let is_as_left = self.core.index.take_if_as_left(&mut listing.files);
        // Any other scan goes on with all of this listing, whatever its scope.
        (self.reader.has_scanned, self.whole_listing) = (is_as_left, Some(listing));
        Ok(is_as_left)
    }

    /// Also reports what the listing has passed over.
    fn list(&mut self, place: Option<&NotePath>) -> Result<Listing> {
        let mut listing = self.core.disk.list(place).context("cannot list the vault's folder")?;
        self.reader.forget_skipped_within(place.map(NotePath::as_str));
        for skipped in &listing.skipped {
            self.reader.skip(skipped.path.clone(), skipped.reason.clone());
        }
        if !listing.gitignores.is_empty() {
            self.core.tell(Event::GitignoresSeen(std::mem::take(&mut listing.gitignores)));
        }
        Ok(listing)
    }

    fn list_suspects(&mut self) -> Result<Suspects> {
        let mut hinted = self.reader.take_left_over();
        // A listing must be judged by the filter that it was made with.
        let filter_changed = self.whole_listing.is_none() && self.core.disk.reload_filter()?;
        let places = match self.scope.paths().filter(|_| self.reader.has_scanned && !filter_changed) {
            Some(paths) => {
                hinted.extend(paths.iter().cloned());
                Vec::from_iter(hinted.iter().map(Some))
            }
            None => {
                // A filter may have lifted.
                self.core.index.reconsider = Reconsider::FilteredToo;
                vec![None]
            }
        };
        let mut suspects = Suspects::default();
        for place in places {
            let listing = self.whole_listing.take().map_or_else(|| self.list(place), Ok)?;
            let place = place.map(NotePath::as_str);
            suspects.unknown.extend(listing.skipped.into_iter().map(|skipped| skipped.path));
            let index = self.core.index.read()?;
            let untouched = parallel::map(&listing.files, WORTH_THREADS, |(path, stat)| {
                untouched_note(index, path, *stat).filter(|_| !hinted.contains(path))
            });
            let touched = listing.files.into_iter().zip(&untouched).filter(|(_, id)| id.is_none());
            suspects.files.extend(touched.map(|(file, _)| file));
            let untouched = foldhash::HashSet::from_iter(untouched.into_iter().flatten());
            suspects.records.extend(index.files_within(place).into_iter().filter(|id| !untouched.contains(id)));
        }
        self.reader.has_scanned = true;
        Ok(suspects)
    }

    /// The file holds the recorded bytes, though its dates or its mode may be new.
    fn note_same_bytes(&mut self, id: NoteId, found: &Found) -> Result<()> {
        let Some(record) = self.core.index.record(id) else { return Ok(()) };
        let (stat, trusted) = (found.stat, found.stat.is_settled_at(found.read_at));
        if (record.stat, record.trusted, record.caveats.unwatched) == (stat, trusted, false) {
            return Ok(());
        }
        if record.stat != stat {
            let sighting = Sighting::of(self.core, id, stat);
            modes::take_in_mode(self.core, id, &found.path, sighting)?;
        }
        self.core
            .edit_record(id, |record| (record.stat, record.trusted, record.caveats.unwatched) = (stat, trusted, false));
        Ok(())
    }

    /// For a record whose file no listing has named.
    fn is_deleted(&mut self, id: NoteId, unknown: &HashSet<String>) -> bool {
        let Some(Record { path, caveats, .. }) = self.core.index.record(id) else { return false };
        if !self.core.disk.admits(path) {
            if !path.is_in_vault() {
                // What the folder holds when it is shared again is joined with the others' files, and replaces none.
                self.core.set_record(id, None);
            } else if !caveats.unwatched {
                self.core.edit_record(id, |record| record.caveats.unwatched = true);
            }
            return false;
        }
        if unknown.contains(path.as_str()) || path.folders().any(|folder| unknown.contains(folder)) {
            return false;
        }
        // A file that went while the filter left it out was removed from this device only.
        let is_deleted = !caveats.unwatched && self.core.index.note(id).is_some();
        if !is_deleted {
            self.core.set_record(id, None);
        }
        is_deleted
    }
}

/// The note of a file whose dates prove that it holds what its record says.
fn untouched_note(index: &Index, path: &NotePath, stat: Stat) -> Option<NoteId> {
    let id = index.file_at(path.as_str())?;
    let record = index.record(id)?;
    (record.stat == stat && record.is_proven_by_dates()).then_some(id)
}
