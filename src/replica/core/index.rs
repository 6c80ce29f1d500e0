//! Every note's summary and every file's record, in memory, so that no common step costs more in a larger vault.

use std::collections::{BTreeMap, BTreeSet, HashSet};
use std::mem::take;
use std::ops::Bound;

use xxhash_rust::xxh3::{xxh3_64, xxh3_128};

use crate::note::{NoteId, NotePath, SHARED_ROOT, State};
use crate::store::{AtRest, Record, Summary};
use crate::vault::Stat;
use crate::{parallel, platform};

/// Notes are compared in ranges, by the first byte of their ids.
pub const BUCKETS: usize = 256;
const WORTH_THREADS: usize = 2000;

#[derive(Default)]
pub struct Index {
    notes: BTreeMap<NoteId, Box<Summary>>,
    records: BTreeMap<NoteId, Box<Record>>,
    /// The live notes that want each path.
    claims: BTreeSet<(NotePath, NoteId)>,
    /// The notes created at a path that have left it, by rename or deletion.
    departed: BTreeSet<(NotePath, NoteId)>,
    files: BTreeMap<NotePath, NoteId>,
    digests: Vec<u128>,
    /// The [`files_digest`] of the records.
    files_digest: u128,
    /// Notes whose files are not what they should be, or whose dates do not prove that they are.
    unproven: BTreeSet<NoteId>,
    /// Notes whose file may not be what it should.
    pub due: BTreeSet<NoteId>,
    pub reconsider: Reconsider,
    /// Notes that show under a suffix.
    pub displaced: BTreeSet<NoteId>,
    /// Records whose notes were found damaged and set aside.
    pub orphans: BTreeSet<NoteId>,
}

/// Which of the notes whose files could not be written are worth another try.
#[derive(Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord)]
pub enum Reconsider {
    #[default]
    Nothing,
    /// A file has left its path, and may have stood in another's way.
    Obstructed,
    /// The filter may have changed as well.
    FilteredToo,
}

impl Drop for Index {
    /// Freeing a large index takes milliseconds, for which a command that is done need not wait.
    fn drop(&mut self) {
        let parts = (take(&mut self.notes), take(&mut self.records), take(&mut self.claims), take(&mut self.files));
        if platform::is_short_run() {
            std::mem::forget(parts);
        } else if parts.0.len() > WORTH_THREADS {
            std::thread::Builder::new().spawn(move || drop(parts)).ok();
        }
    }
}

impl Index {
    pub fn new(notes: Vec<(NoteId, Summary)>, records: Vec<(NoteId, Record)>) -> Self {
        let (mut index, is_large) = (Self::default(), notes.len() > WORTH_THREADS);
        index.digests = vec![0; BUCKETS];
        index.notes = notes.into_iter().map(|(id, note)| (id, Box::new(note))).collect();
        let Self { notes, digests, claims, departed, .. } = &mut index;
        let mut of_notes = || {
            for (id, note) in notes.iter() {
                digests[usize::from(id.0[0])] ^= note.version.digest(*id);
            }
            *claims = notes.iter().filter_map(|(id, note)| claim(*id, note)).collect();
            *departed = notes.iter().filter_map(|(id, note)| departure(*id, note)).collect();
        };
        let share_path = |(id, mut record): (NoteId, Record)| {
            if let Some(note) = notes.get(&id).filter(|note| note.path == record.path) {
                record.path = note.path.clone();
            }
            (id, Box::new(record))
        };
        let of_files = || {
            let records: BTreeMap<_, _> = records.into_iter().map(share_path).collect();
            (records.iter().map(|(id, record)| (record.path.clone(), *id)).collect(), records)
        };
        (index.files, index.records) = if is_large {
            parallel::beside(of_files, of_notes)
        } else {
            of_notes();
            of_files()
        };
        index.displaced = index.contested().into_iter().filter(|id| index.loses_its_name(*id)).collect();
        index.orphans = index.records.keys().copied().filter(|id| !index.notes.contains_key(id)).collect();
        index.due = index.notes().filter(|(id, note)| !index.shows(*id, note)).map(|(id, _)| id).collect();
        let doubted = index.records.iter().filter(|(_, record)| !record.is_proven_by_dates()).map(|(id, _)| id);
        index.unproven = index.due.iter().chain(doubted).copied().collect();
        let of_records = index.records.values().map(|record| file_digest(&record.path, record.stat));
        index.files_digest = of_records.fold(0, u128::wrapping_add);
        index
    }

    /// `None` unless a listing alone can show that there is nothing to do.
    pub(super) fn at_rest(&self) -> Option<AtRest> {
        (self.unproven.is_empty() && self.displaced.is_empty() && self.orphans.is_empty()).then(|| AtRest {
            versions_digest: self.versions_digest(),
            files_digest: self.files_digest,
            file_count: self.file_count(),
        })
    }

    /// The notes whose path another note or a folder wants too, found in one pass.
    fn contested(&self) -> Vec<NoteId> {
        let claims = Vec::from_iter(&self.claims);
        let neighbours = claims.chunk_by(|one, other| one.0.folder() == other.0.folder());
        let folders: HashSet<&str> = neighbours.flat_map(|claims| claims[0].0.folders()).collect();
        let rivals = claims.chunk_by(|one, other| one.0 == other.0);
        let rivals = rivals.filter(|rivals| rivals.len() > 1 || folders.contains(rivals[0].0.as_str()));
        rivals.flatten().map(|(_, id)| *id).collect()
    }

    pub fn note(&self, id: NoteId) -> Option<&Summary> {
        self.notes.get(&id).map(AsRef::as_ref)
    }

    pub fn state(&self, id: NoteId) -> Option<State> {
        self.note(id).map(|note| note.state)
    }

    /// The note itself, or the one that it has been merged into, by however many steps.
    pub fn final_home(&self, id: NoteId) -> NoteId {
        if let Some(State::Merged(into)) = self.state(id) { self.final_home(into) } else { id }
    }

    /// 0 for a note that was never purged, or is not here.
    pub fn epoch(&self, id: NoteId) -> u64 {
        self.note(id).map_or(0, |note| note.version.epoch)
    }

    pub fn notes(&self) -> impl Iterator<Item = (NoteId, &Summary)> {
        self.notes.iter().map(|(id, note)| (*id, &**note))
    }

    pub fn bucket(&self, bucket: u8) -> impl Iterator<Item = (NoteId, &Summary)> {
        let bound = |rest: u8| NoteId(std::array::from_fn(|at| if at == 0 { bucket } else { rest }));
        self.notes.range(bound(0)..=bound(u8::MAX)).map(|(id, note)| (*id, &**note))
    }

    pub fn digests(&self) -> &[u128] {
        &self.digests
    }

    pub(super) fn versions_digest(&self) -> u128 {
        self.digests.iter().fold(0, |all, bucket| all ^ bucket)
    }

    pub fn record(&self, id: NoteId) -> Option<&Record> {
        self.records.get(&id).map(AsRef::as_ref)
    }

    pub fn record_at(&self, path: &NotePath) -> Option<&Record> {
        self.record(self.file_at(path.as_str())?)
    }

    /// Of the vault.
    pub(super) fn file_count(&self) -> usize {
        self.records.len() - self.files_within(Some(SHARED_ROOT)).len()
    }

    pub fn live_count(&self) -> usize {
        self.claims.len()
    }

    /// The note whose file was last seen at `path`.
    pub fn file_at(&self, path: &str) -> Option<NoteId> {
        self.files.get(path).copied()
    }

    /// The notes whose files were last seen at or below `place`; with `None`, anywhere.
    pub fn files_within(&self, place: Option<&str>) -> Vec<NoteId> {
        let Some(place) = place else { return self.files.values().copied().collect() };
        let (below, past) = (format!("{place}/"), format!("{place}0"));
        let below = self.files.range::<str, _>((Bound::Included(&*below), Bound::Excluded(&*past)));
        self.file_at(place).into_iter().chain(below.map(|(_, id)| *id)).collect()
    }

    /// Whether a file stands at this path, below it, or in the place of a folder above it.
    pub fn is_occupied(&self, path: &NotePath) -> bool {
        path.folders().any(|folder| self.file_at(folder).is_some())
            || !self.files_within(Some(path.as_str())).is_empty()
    }

    /// The live notes that want this path.
    pub fn claimants(&self, path: &NotePath) -> Vec<NoteId> {
        at_path(&self.claims, path)
    }

    /// The live notes below a folder, whether or not they have files.
    pub fn claims_below<'a>(&'a self, folder: &'a str) -> impl Iterator<Item = (&'a NotePath, NoteId)> {
        // No name sorts before one control character.
        let first = NotePath::join(folder, "\u{1}").into_iter();
        let claims = first.flat_map(|first| self.claims.range((first, NoteId::default())..));
        claims.take_while(move |(path, _)| path.is_within(folder)).map(|(path, id)| (path, *id))
    }

    pub fn departed_from(&self, path: &NotePath) -> Vec<NoteId> {
        at_path(&self.departed, path)
    }

    fn is_folder(&self, path: &NotePath) -> bool {
        self.claims_below(path.as_str()).next().is_some()
    }

    /// Where a live note shows: at its path, or under a suffix if an earlier note or a folder has that.
    pub fn shown_path(&self, id: NoteId) -> Option<NotePath> {
        self.path_of(id, self.note(id)?)
    }

    fn path_of(&self, id: NoteId, note: &Summary) -> Option<NotePath> {
        let path = || if self.displaced.contains(&id) { suffixed(id, &note.path) } else { note.path.clone() };
        note.state.is_alive().then(path)
    }

    fn loses_its_name(&self, id: NoteId) -> bool {
        let Some(note) = self.note(id).filter(|note| note.state.is_alive()) else { return false };
        let first = self.claimants(&note.path).into_iter().min_by_key(|other| (self.notes[other].claimed, *other));
        first != Some(id) || self.is_folder(&note.path)
    }

    pub fn is_current(&self, id: NoteId) -> bool {
        self.note(id).is_none_or(|note| self.shows(id, note))
    }

    fn shows(&self, id: NoteId, note: &Summary) -> bool {
        self.record(id).map_or(!note.state.is_alive(), |record| {
            record.heads == note.version.heads
                && !record.caveats.behind
                && self.path_of(id, note).as_ref() == Some(&record.path)
        })
    }

    pub(super) fn set_note(&mut self, id: NoteId, note: Option<Summary>) {
        let mut affected = vec![id];
        if let Some(old) = self.notes.remove(&id) {
            self.digests[usize::from(id.0[0])] ^= old.version.digest(id);
            claim(id, &old).map(|claim| self.claims.remove(&claim));
            departure(id, &old).map(|departure| self.departed.remove(&departure));
            affected.extend(self.rivals_for(&old.path));
        }
        if let Some(new) = note {
            self.digests[usize::from(id.0[0])] ^= new.version.digest(id);
            self.claims.extend(claim(id, &new));
            self.departed.extend(departure(id, &new));
            affected.extend(self.rivals_for(&new.path));
            self.notes.insert(id, Box::new(new));
        }
        self.check_orphan(id);
        for id in affected {
            if self.loses_its_name(id) {
                self.displaced.insert(id)
            } else {
                self.displaced.remove(&id)
            };
            self.due.insert(id);
            self.check_proof(id);
        }
    }

    /// Whoever wants this path, or the name of a folder above it. They may have to move when a note comes or goes there.
    fn rivals_for(&self, path: &NotePath) -> Vec<NoteId> {
        let folders = path.folders().filter_map(|folder| NotePath::new(folder).ok());
        folders.chain([path.clone()]).flat_map(|path| self.claimants(&path)).collect()
    }

    pub(super) fn set_record(&mut self, id: NoteId, record: Option<Record>) {
        if self.record(id).is_some_and(|old| record.as_ref().is_none_or(|new| new.path != old.path)) {
            self.reconsider = self.reconsider.max(Reconsider::Obstructed);
        }
        if let Some(old) = self.records.remove(&id) {
            self.files_digest = self.files_digest.wrapping_sub(file_digest(&old.path, old.stat));
            if self.file_at(old.path.as_str()) == Some(id) {
                self.files.remove(&old.path);
            }
        }
        if let Some(record) = record {
            self.files_digest = self.files_digest.wrapping_add(file_digest(&record.path, record.stat));
            self.files.insert(record.path.clone(), id);
            self.records.insert(id, Box::new(record));
        }
        self.check_orphan(id);
        self.due.insert(id);
        self.check_proof(id);
    }

    fn check_proof(&mut self, id: NoteId) {
        if self.is_current(id) && self.record(id).is_none_or(Record::is_proven_by_dates) {
            self.unproven.remove(&id)
        } else {
            self.unproven.insert(id)
        };
    }

    fn check_orphan(&mut self, id: NoteId) {
        let is_orphan = self.records.contains_key(&id) && !self.notes.contains_key(&id);
        if is_orphan {
            self.orphans.insert(id)
        } else {
            self.orphans.remove(&id)
        };
    }
}

/// The same for the same files in any order.
pub(super) fn files_digest(files: &[(NotePath, Stat)]) -> u128 {
    files.iter().map(|(path, stat)| file_digest(path, *stat)).fold(0, u128::wrapping_add)
}

fn file_digest(path: &NotePath, stat: Stat) -> u128 {
    let parts = [xxh3_64(path.as_str().as_bytes()), stat.size, stat.modified.cast_unsigned(), stat.stamp];
    xxh3_128(parts.map(u64::to_le_bytes).as_flattened())
}

/// Every device derives the same name.
pub fn suffixed(id: NoteId, path: &NotePath) -> NotePath {
    path.with_suffix(&format!("{id:.6}"))
}

fn claim(id: NoteId, note: &Summary) -> Option<(NotePath, NoteId)> {
    note.state.is_alive().then(|| (note.path.clone(), id))
}

fn departure(id: NoteId, note: &Summary) -> Option<(NotePath, NoteId)> {
    note.born.clone().or_else(|| (!note.state.is_alive()).then(|| note.path.clone())).map(|born| (born, id))
}

fn at_path(set: &BTreeSet<(NotePath, NoteId)>, path: &NotePath) -> Vec<NoteId> {
    set.range((path.clone(), NoteId::default())..).take_while(|(other, _)| other == path).map(|(_, id)| *id).collect()
}
