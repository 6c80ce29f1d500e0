//! The one writer: takes in saves, merges what arrives, and writes files.
//!
//! It keeps three versions of each file apart: on disk now, last seen on disk (a [`Record`]), and in the document.
//! Disk, clock and chance are handed in, so the simulator runs this very code.

mod adopt;
mod agent;
mod agent_write;
mod blame;
mod brake;
mod credit;
mod documents;
mod git_merges;
mod harm;
mod history;
mod index;
mod marker;
mod mass_edit;
mod merging;
mod modes;
mod purge;
mod purge_text;
mod receive;
mod reconcile;
mod renames;
mod restore;
mod resume;
mod save;
mod scan;
mod scrub;
mod stale;
mod status;
mod strays;
mod take_in;
mod undo;
mod unseen;
mod unsent;
mod views;
mod write_out;

use std::collections::{BTreeMap, BTreeSet};

use anyhow::Result;

pub use adopt::Adopted;
pub use agent::AgentEvent;
pub use agent_write::{AgentWrite, PatchHunk};
pub use history::{Moment, Past};
pub use index::BUCKETS;
pub use merging::conflicts::Decision;
#[cfg(test)]
pub use merging::record_merge;
pub use purge_text::TextPurged;
pub use receive::{Arrival, Update};
pub use resume::{Held, Resume, Resumed};
pub use undo::Undone;

use self::brake::Brake;
use self::documents::Cache;
use self::index::Index;
use self::purge_text::PeerPurges;
use self::views::AgentViews;
use crate::note::{Author, BlobRef, DeviceId, Hash, Millis, NoteId, NotePath, Version};
use crate::store::{Batch, Blobs, Contact, Ledger, Record, Roster, SHRUNK_SIZES, Store};
use crate::vault::Disk;

/// From this many new notes on, their documents are made on every core.
const WORTH_THREADS: usize = 32;

pub trait World {
    fn now(&self) -> Millis;
    fn random(&mut self) -> [u8; 16];
}

/// Where a scan looks.
#[derive(Clone, Copy)]
pub enum Scope<'a> {
    Everything,
    /// These files and folders, and whatever was left waiting.
    Paths(&'a [NotePath]),
}

/// A note that has changed here, and the version it had before.
pub type News = (NoteId, Option<Version>);

pub struct Replica {
    disk: Box<dyn Disk>,
    world: Box<dyn World>,
    store: Store,
    blobs: Blobs,
    ledger: Ledger,
    roster: Roster,
    index: Index,
    cache: Cache,
    brake: Brake,
    views: AgentViews,
    peer_purges: PeerPurges,
    /// What memory holds and the store does not yet.
    unsaved: Batch,
    saved_ledger: Ledger,
    /// Whether the unsaved records describe a change to the folder, which the marker must count.
    folder_changed: bool,
    unsaved_news: BTreeMap<NoteId, Option<Version>>,
    news: Vec<News>,
    /// Memory is ahead of the store, because a step failed halfway.
    stale: bool,
    transient: Transient,
}

/// What a scan would find out again.
#[derive(Default)]
struct Transient {
    scanned: bool,
    recovered: bool,
    /// Files that could not be taken in yet, and when to look again.
    waiting: BTreeSet<NotePath>,
    settles_at: Option<Millis>,
    /// The files last seen missing, and since when no more have gone.
    missing: (BTreeSet<NoteId>, Millis),
    unread: BTreeMap<String, String>,
    /// Files whose reading failed, which every scan tries again, and whether the cause may pass by itself.
    retry: BTreeMap<NotePath, bool>,
    marked: git_merges::Marked,
    unwritten: BTreeMap<NoteId, write_out::Obstacle>,
    writes_at: Option<Millis>,
    typing_ends: Option<Millis>,
    failed_writes: u32,
    /// When to try again to get erased text out of the store's files.
    scrubs_at: Option<Millis>,
    wanted_blobs: BTreeMap<NoteId, BlobRef>,
    /// Notes have been stored, and their files wait for the next part of the transfer.
    part_unwritten: bool,
    /// How many blobs have arrived since files were last written.
    fetched: usize,
    /// Folders that a peer has just renamed: from, to.
    moved_folders: BTreeSet<(String, String)>,
    /// A file that is known not to be half saved.
    complete: Option<NotePath>,
    joined: Option<Adopted>,
    gitignores: BTreeSet<NotePath>,
    /// The contents that a file had, each with the one that followed it.
    superseded: Vec<(Hash, Hash)>,
    late_merges: merging::LateMerges,
}

impl Replica {
    pub fn open(disk: Box<dyn Disk>, world: Box<dyn World>, store: Store, blobs: Blobs) -> Result<Self> {
        let mut replica = Self {
            disk,
            world,
            views: AgentViews::new(store.clone()),
            store,
            blobs,
            ledger: Ledger::default(),
            roster: Roster::default(),
            index: Index::default(),
            cache: Cache::default(),
            brake: Brake::default(),
            peer_purges: PeerPurges::default(),
            unsaved: Batch::default(),
            saved_ledger: Ledger::default(),
            folder_changed: false,
            unsaved_news: BTreeMap::new(),
            news: Vec::new(),
            stale: true,
            transient: Transient::default(),
        };
        replica.reload()?;
        if !replica.ledger.records_merges {
            replica.step(Self::record_older_merges)?;
        }
        Ok(replica)
    }

    fn reload(&mut self) -> Result<()> {
        (self.ledger, self.roster) = (self.store.ledger()?, self.store.roster()?);
        let (summaries, records) = self.store.summaries_and_records()?;
        self.index = Index::new(summaries, records);
        (self.cache, self.unsaved, self.transient) = Default::default();
        (self.saved_ledger, self.folder_changed, self.stale) = (self.ledger.clone(), false, false);
        self.brake = Brake::new(self.ledger.brake.clone());
        self.views.reload()?;
        self.unsaved_news.clear();
        self.index.due.clone().into_iter().for_each(|id| self.note_wanted_blob(id));
        Ok(())
    }

    /// Runs a step and stores its result. If it fails, memory goes back to what the store holds.
    fn step<T>(&mut self, step: impl FnOnce(&mut Self) -> Result<T>) -> Result<T> {
        if self.stale {
            self.reload()?;
        }
        let outcome = step(self).and_then(|value| self.commit().map(|()| value));
        if outcome.is_err() {
            self.stale = true;
            self.reload().unwrap_or_else(|error| tracing::warn!("cannot read the store again: {error:#}"));
        }
        outcome
    }

    fn commit(&mut self) -> Result<()> {
        let counts = std::mem::take(&mut self.folder_changed);
        if counts {
            self.mark(self.ledger.generation + 1)?;
            self.ledger.generation += 2;
        }
        let mut batch = std::mem::take(&mut self.unsaved);
        self.ledger.brake.clone_from(self.brake.log());
        let purged = self.ledger.purges != self.saved_ledger.purges;
        batch.purged = purged;
        batch.ledger = (self.ledger != self.saved_ledger).then(|| self.ledger.clone());
        let durable = counts || !batch.notes.is_empty() || batch.intents.is_some() || batch.roster.is_some();
        if durable || batch.ledger.is_some() || !batch.records.is_empty() {
            self.store.commit(&batch, durable).map_err(|error| error.context("cannot write brain's store"))?;
            self.news.extend(std::mem::take(&mut self.unsaved_news));
        }
        self.saved_ledger = batch.ledger.unwrap_or_else(|| std::mem::take(&mut self.saved_ledger));
        if purged {
            self.views.reload()?;
        }
        self.scrub_if_due()?;
        for (old, new) in std::mem::take(&mut self.transient.superseded) {
            self.blobs.shrink(old, new).unwrap_or_else(|error| tracing::warn!("an old version stays whole: {error}"));
        }
        if counts { self.mark(self.ledger.generation) } else { Ok(()) }
    }

    /// Takes in what was saved within `scope`, then writes whatever is due.
    pub fn refresh(&mut self, scope: Scope) -> Result<()> {
        self.step(|replica| {
            replica.take_in(scope)?;
            replica.settle_claims()?;
            replica.write_out()
        })
    }

    /// When [`Self::refresh`] has more to do by itself: a file that was settling, or a write that was put off.
    pub fn next_refresh(&self) -> Option<Millis> {
        self.transient.settles_at.into_iter().chain(self.transient.writes_at).chain(self.transient.scrubs_at).min()
    }

    /// When files that may be half saved can be trusted. Commands wait for this before they report.
    pub fn settles_at(&self) -> Option<Millis> {
        self.transient.settles_at
    }

    /// When the files that were left alone, because someone had just saved them, can be written.
    pub fn typing_ends(&self) -> Option<Millis> {
        self.transient.typing_ends
    }

    pub fn take_news(&mut self) -> Vec<News> {
        std::mem::take(&mut self.news)
    }

    /// The `.gitignore` files that scans have passed since this was last called.
    pub fn take_gitignores(&mut self) -> BTreeSet<NotePath> {
        std::mem::take(&mut self.transient.gitignores)
    }

    pub fn now(&self) -> Millis {
        self.world.now()
    }

    pub fn ledger(&self) -> &Ledger {
        &self.ledger
    }

    pub fn roster(&self) -> &Roster {
        &self.roster
    }

    pub fn blobs(&self) -> &Blobs {
        &self.blobs
    }

    pub fn peers(&self) -> Vec<DeviceId> {
        self.roster.active().map(|(id, _)| id).filter(|id| *id != self.ledger.device).collect()
    }

    pub fn edit_roster(&mut self, edit: impl FnOnce(&mut Roster)) -> Result<()> {
        self.step(|replica| {
            let before = replica.roster.clone();
            let was_alone = replica.peers().is_empty();
            edit(&mut replica.roster);
            if was_alone && !replica.peers().is_empty() {
                replica.ledger.paired = replica.now();
            }
            replica.unsaved.roster = (replica.roster != before).then(|| replica.roster.clone());
            Ok(())
        })
    }

    pub fn edit_ledger(&mut self, edit: impl FnOnce(&mut Ledger)) -> Result<()> {
        self.step(|replica| {
            edit(&mut replica.ledger);
            Ok(())
        })
    }

    pub fn edit_contact(&mut self, peer: DeviceId, edit: impl FnOnce(&mut Contact)) -> Result<()> {
        self.edit_ledger(|ledger| edit(ledger.contacts.entry(peer).or_default()))
    }

    fn author(&mut self) -> Author {
        let random = self.world.random();
        let actor = u64::from_le_bytes(std::array::from_fn(|at| random[at])).max(1);
        Author { device: self.ledger.device.tag(), time: self.now(), actor }
    }

    fn set_record(&mut self, id: NoteId, record: Option<Record>) {
        let content = |record: &Record| (record.path.clone(), record.hash);
        self.folder_changed |= self.index.record(id).map(content) != record.as_ref().map(content);
        let is_erased = |record: Option<&Record>| record.is_some_and(|record| record.caveats.erased);
        self.ledger.purges += u64::from(is_erased(self.index.record(id)) && !is_erased(record.as_ref()));
        // A file that leaves may have stood in another's way.
        if self.index.record(id).is_some_and(|old| record.as_ref().is_none_or(|new| new.path != old.path)) {
            let blocked = self
                .transient
                .unwritten
                .iter()
                .filter(|(_, obstacle)| matches!(obstacle, write_out::Obstacle::Lasting(_)));
            self.index.due.extend(blocked.map(|(id, _)| *id));
        }
        let is_large = |record: &&Record| SHRUNK_SIZES.contains(&record.stat.size);
        let versions = self.index.record(id).filter(is_large).zip(record.as_ref().filter(is_large));
        self.transient
            .superseded
            .extend(versions.map(|(old, new)| (old.hash, new.hash)).filter(|(old, new)| old != new));
        self.unsaved.records.insert(id, record.clone());
        self.index.set_record(id, record);
    }

    fn edit_record(&mut self, id: NoteId, edit: impl FnOnce(&mut Record)) {
        if let Some(mut record) = self.index.record(id).cloned() {
            edit(&mut record);
            self.set_record(id, Some(record));
        }
    }
}
