//! What every part of the replica works on: the notes, the records of their files, and the transaction that stores both.

mod cache;
mod canvas_texts;
mod documents;
mod index;
mod lazy_index;
mod marker;
mod prepared;
mod scrub;
mod verify;

use std::collections::{BTreeMap, HashSet, VecDeque};
use std::mem::take;

use anyhow::{Context, Result};

use self::cache::Cache;
pub use self::canvas_texts::is_canvas;
pub use self::index::{BUCKETS, Index, Reconsider, suffixed};
use self::lazy_index::LazyIndex;
pub use self::prepared::{Fresh, Prepared, WORTH_THREADS, session_mention};
use super::events::Event;
use super::timers::{Timer, Timers};
use crate::note::{Author, BlobRef, DeviceId, Hash, Millis, NoteId, Version};
use crate::pulse;
use crate::store::{Batch, Blobs, Intent, Ledger, Record, Roster, SHRUNK_SIZES, SavedNote, Store};
use crate::vault::Disk;

/// The clock and the dice.
pub trait World {
    fn now(&self) -> Millis;
    fn random(&mut self) -> [u8; 16];
}

/// A mirror of the store in memory. Parts change the mirror, and [`Core::commit`] stores all that they have changed.
pub struct Core {
    pub disk: Box<dyn Disk>,
    pub world: Box<dyn World>,
    pub store: Store,
    pub blobs: Blobs,
    pub ledger: Ledger,
    pub index: LazyIndex,
    pub timers: Timers,
    roster: Roster,
    cache: Cache,
    /// The blobs that live notes need and that are not here.
    wanted_blobs: BTreeMap<NoteId, BlobRef>,
    unsaved: Unsaved,
    saved_ledger: Ledger,
    events: VecDeque<Event>,
}

/// What memory holds and the store does not yet, and what is to follow once it does.
#[derive(Default)]
struct Unsaved {
    batch: Batch,
    /// Whether the records describe a change to the folder, which the marker must count.
    changes_folder: bool,
    /// The changed notes, each with the version that the store has.
    versions_before: BTreeMap<NoteId, Option<Version>>,
    /// New notes in which nothing has merged. Knowing that spares a first copy the loading of each.
    never_merged: HashSet<NoteId>,
    /// The contents that a large file had, each with the one that followed it. The older is stored as their difference.
    superseded: Vec<(Hash, Hash)>,
    events: Vec<Event>,
}

impl Core {
    /// It holds nothing until it is [reloaded](Self::reload).
    pub fn new(disk: Box<dyn Disk>, world: Box<dyn World>, store: Store, blobs: Blobs) -> Self {
        Self {
            disk,
            world,
            index: LazyIndex::empty(store.clone()),
            store,
            blobs,
            ledger: Ledger::default(),
            timers: Timers::default(),
            roster: Roster::default(),
            cache: Cache::default(),
            wanted_blobs: BTreeMap::new(),
            unsaved: Unsaved::default(),
            saved_ledger: Ledger::default(),
            events: VecDeque::new(),
        }
    }

    /// Forgets whatever the store does not hold. Events of earlier commits are still told.
    pub fn reload(&mut self) -> Result<()> {
        (self.ledger, self.roster) = (self.store.ledger()?, self.store.roster()?);
        self.index = LazyIndex::open(self.store.clone())?;
        self.saved_ledger = self.ledger.clone();
        (self.cache, self.unsaved, self.timers, self.wanted_blobs) = Default::default();
        for id in Vec::from_iter(self.index.due_notes()) {
            self.note_wanted_blob(id);
        }
        Ok(())
    }

    /// Stores all changes in one transaction. If they change the folder, the marker counts before and after it.
    pub fn commit(&mut self) -> Result<()> {
        pulse::beat();
        let Unsaved { mut batch, changes_folder, versions_before, superseded, events, .. } = take(&mut self.unsaved);
        if changes_folder {
            self.pass_number_of_failed_commit()?;
            self.mark(self.ledger.generation + 1)?;
            self.ledger.generation += 2;
        }
        batch.purged = self.ledger.purges != self.saved_ledger.purges;
        batch.ledger = (self.ledger != self.saved_ledger).then(|| self.ledger.clone());
        batch.at_rest = self.index.take_new_rest();
        let is_durable = changes_folder || !batch.notes.is_empty() || batch.intents.is_some() || batch.roster.is_some();
        if is_durable || batch.ledger.is_some() || batch.at_rest.is_some() || !batch.records.is_empty() {
            self.store.commit(&batch, is_durable).context("cannot write brain's store")?;
        }
        if let Some(ledger) = batch.ledger {
            self.saved_ledger = ledger;
        }

        if !versions_before.is_empty() {
            self.events.push_back(Event::NotesChanged(versions_before.into_iter().collect()));
        }
        self.events.extend(batch.roster.map(|_| Event::RosterChanged));
        self.events.extend(batch.purged.then_some(Event::HistoryErased));
        self.events.extend(events);

        self.scrub_if_due()?;
        for (old, new) in superseded {
            pulse::beat();
            self.blobs.shrink(old, new).unwrap_or_else(|error| tracing::warn!("an old version stays whole: {error}"));
        }
        if changes_folder { self.mark(self.ledger.generation) } else { Ok(()) }
    }

    /// Between steps only the notes that are being worked on stay loaded, and those whose files the next step writes.
    pub fn end_step(&mut self) {
        if !self.timers.is_running(Timer::Arrivals) {
            self.cache.keep_only_latest();
        }
    }

    /// The event is told after the next commit, and never if the step fails before that.
    pub fn tell(&mut self, event: Event) {
        self.unsaved.events.push(event);
    }

    /// For an event whose cause is in the store already.
    pub fn tell_now(&mut self, event: Event) {
        self.events.push_back(event);
    }

    pub fn next_event(&mut self) -> Option<Event> {
        self.events.pop_front()
    }

    pub fn now(&self) -> Millis {
        self.world.now()
    }

    /// For one new change of this device's.
    pub fn author(&mut self) -> Author {
        let random = self.world.random();
        let actor = u64::from_le_bytes(std::array::from_fn(|at| random[at])).max(1);
        Author { device: self.ledger.device.tag(), time: self.now(), actor }
    }

    pub fn roster(&self) -> &Roster {
        &self.roster
    }

    pub fn peers(&self) -> Vec<DeviceId> {
        self.roster.active().map(|(id, _)| id).filter(|id| *id != self.ledger.device).collect()
    }

    pub fn edit_roster(&mut self, edit: impl FnOnce(&mut Roster)) {
        let (before, was_alone) = (self.roster.clone(), self.peers().is_empty());
        edit(&mut self.roster);
        if was_alone && !self.peers().is_empty() {
            self.ledger.paired = self.now();
        }
        if self.roster != before {
            self.unsaved.batch.roster = Some(self.roster.clone());
        }
    }

    /// Replaces all intents.
    pub fn set_intents(&mut self, intents: Vec<(NoteId, Intent)>) {
        self.unsaved.batch.intents = Some(intents);
    }

    /// The notes that have changed since the last commit.
    pub fn unsaved_notes(&self) -> impl Iterator<Item = (NoteId, &SavedNote)> + Clone {
        self.unsaved.batch.notes.iter().filter_map(|(id, note)| Some((*id, note.as_ref()?)))
    }

    /// `None` says that the note has no file here.
    pub fn set_record(&mut self, id: NoteId, record: Option<Record>) {
        let (old, new) = (self.index.record(id), record.as_ref());
        let content = |record: &Record| (record.path.clone(), record.hash);
        self.unsaved.changes_folder |= old.map(content) != new.map(content);

        let quotes_erased_text = |record: Option<&Record>| record.is_some_and(|record| record.caveats.erased);
        if quotes_erased_text(old) && !quotes_erased_text(new) {
            self.ledger.purges += 1;
        }
        if let (Some(old), Some(new)) = (old, new)
            && [old, new].iter().all(|record| SHRUNK_SIZES.contains(&record.stat.size))
            && old.hash != new.hash
        {
            self.unsaved.superseded.push((old.hash, new.hash));
        }
        self.unsaved.batch.records.insert(id, record.clone());
        self.index.set_record(id, record);
    }

    pub fn edit_record(&mut self, id: NoteId, edit: impl FnOnce(&mut Record)) {
        if let Some(mut record) = self.index.record(id).cloned() {
            edit(&mut record);
            self.set_record(id, Some(record));
        }
    }

    /// A file that was just saved is left alone for a moment, in case someone is typing. This lifts that, for a change
    /// that the user has asked for or a save that was an agent's.
    pub fn write_without_waiting(&mut self, id: NoteId) {
        self.edit_record(id, |record| record.saved = 0);
    }

    /// Drops the records of notes that were found damaged, so that their files start new notes.
    pub fn drop_orphans(&mut self) {
        for id in self.index.orphans.clone() {
            self.set_record(id, None);
        }
    }
}
