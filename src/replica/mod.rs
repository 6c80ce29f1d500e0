//! The one writer: takes in saves, merges what arrives, and writes files.
//!
//! [`Replica`] owns one part for each job and calls them in order. A part owns its state, is handed the others that it
//! needs, and knows nothing of the replica. From the bottom up:
//!
//! | Folder | Type | Job |
//! |---|---|---|
//! | `merging` | | Merges the concurrent saves of one document, and lists its conflicts. |
//! | `core` | `Core` | The notes and the records of their files, and the commit that stores them. |
//! | `read` | `Reader` | Reads files, and knows which cannot be read or trusted yet. |
//! | `agent` | `AgentViews` | What each session has seen, and which saves were its writes. |
//! | `history` | `History` | Log, blame, old versions, restore and undo. |
//! | `purge` | `PeerPurges` | Erases histories, and texts from every note. |
//! | `snapshots` | | Replaces and erases the snapshots of unpushed work. |
//! | `withheld` | | Keeps on this device what only a copy from before a purge holds. |
//! | `reconcile` | `Reconciler` | What follows from one note's change for others. |
//! | `conflicts` | | Lists the vault's conflicts, and decides them. |
//! | `brake` | `Brake` | Holds a mass loss until the user answers. |
//! | `scan` | `Scan` | Turns saves, renames and deletions into changes. |
//! | `adopt` | `Adoption` | Matches a folder that the store does not describe with the notes. |
//! | `write` | `Writer` | Makes the folder show the notes. |
//! | `receive` | `Receiver` | Stores what a peer has sent. |
//!
//! Disk, clock and chance are handed in, so the simulator runs this very code.

mod adopt;
mod agent;
mod brake;
mod commands;
mod conflicts;
mod core;
mod events;
mod history;
mod hooks;
mod merging;
mod purge;
mod read;
mod receive;
mod reconcile;
mod scan;
mod snapshots;
mod status;
mod syncing;
mod timers;
mod upgrade;
mod withheld;
mod write;

use std::io::ErrorKind;
use std::panic::{AssertUnwindSafe, catch_unwind, resume_unwind};

use anyhow::Result;

pub use self::agent::{AgentWrite, PatchHunk};
use self::brake::Brake;
pub use self::brake::Held;
pub use self::brake::answer::{Resume, Resumed};
pub use self::conflicts::{Decision, Surroundings, WholeFile};
use self::core::Core;
pub use self::core::{BUCKETS, World};
pub use self::events::{Event, News};
pub use self::history::{Moment, Past, Undone};
pub use self::hooks::AgentEvent;
#[cfg(test)]
pub use self::merging::record_merge;
use self::purge::PeerPurges;
pub use self::purge::TextPurged;
use self::read::Reader;
use self::receive::Receiver;
pub use self::receive::{Arrival, Update};
use self::reconcile::Reconciler;
pub use self::scan::Scope;
use self::scan::{Missing, Scan};
pub use self::timers::{Timer, Timers};
use self::write::Writer;
use crate::note::{DeviceId, Millis};
use crate::store::{Blobs, Contact, Joining, Ledger, Roster, Store};
use crate::vault::{Denied, Disk};

/// One device's notes and files. It has no thread, socket or clock of its own, so whoever holds it drives it:
///
/// 1. Tell it what has happened, with any method that takes `&mut self`. Each is one or more steps, and a step is stored
///    or rolled back.
///    - The folder may have changed: [`Self::refresh`].
///    - A peer has sent something: the methods in `syncing`.
///    - The user asks for something: those in `commands`. A hook reports: [`Self::agent`].
/// 2. Call [`Self::poll`] until it gives `None`, and act on each event.
/// 3. Call [`Self::refresh`] again when [`Timers::next`] comes.
///
/// Nothing else has to follow any call. The methods in `status` only look.
pub struct Replica {
    core: Core,
    reader: Reader,
    missing: Missing,
    brake: Brake,
    writer: Writer,
    receiver: Receiver,
    reconciler: Reconciler,
    peer_purges: PeerPurges,
    /// A step has failed, and the store could not be read to roll it back.
    must_roll_back: bool,
}

impl Replica {
    pub fn open(disk: Box<dyn Disk>, world: Box<dyn World>, store: Store, blobs: Blobs) -> Result<Self> {
        let mut replica = Self {
            core: Core::new(disk, world, store, blobs),
            reader: Reader::default(),
            missing: Missing::default(),
            brake: Brake::default(),
            writer: Writer::default(),
            receiver: Receiver::default(),
            reconciler: Reconciler::default(),
            peer_purges: PeerPurges::default(),
            must_roll_back: true,
        };
        replica.roll_back()?;
        if !replica.core.ledger.records_merges {
            replica.step(|replica| upgrade::record_older_merges(&mut replica.core))?;
        }
        Ok(replica)
    }

    /// Takes in what was saved within `scope`, then does whatever is due.
    pub fn refresh(&mut self, scope: Scope) -> Result<()> {
        self.scan_and_write(scope)?;
        if self.core.timers.get(Timer::PeerPurge).is_some_and(|due| due <= self.now()) {
            self.follow_peer_purges();
        }
        Ok(())
    }

    /// The next thing that has happened. An event counts as handled once this is called again.
    pub fn poll(&mut self) -> Option<Event> {
        self.core.next_event().or_else(|| {
            self.peer_purges.are_any_followed().then_some(())?;
            let forgotten = self.step(|replica| {
                replica.peer_purges.forget_followed(&mut replica.core);
                Ok(())
            });
            forgotten.unwrap_or_else(|error| tracing::warn!("{error:#}"));
            self.core.next_event()
        })
    }

    /// A replica that was left at rest reads its notes and records at their first use. This does it now, so that a damaged
    /// store gives an error and not a panic.
    pub fn read_index(&self) -> Result<()> {
        self.core.index.read().map(drop)
    }

    pub fn timers(&self) -> &Timers {
        &self.core.timers
    }

    pub fn now(&self) -> Millis {
        self.core.now()
    }

    pub fn ledger(&self) -> &Ledger {
        &self.core.ledger
    }

    pub fn roster(&self) -> &Roster {
        self.core.roster()
    }

    pub fn peers(&self) -> Vec<DeviceId> {
        self.core.peers()
    }

    pub fn edit_roster(&mut self, edit: impl FnOnce(&mut Roster)) -> Result<()> {
        self.step_without_index(|replica| {
            replica.core.edit_roster(edit);
            Ok(())
        })
    }

    pub fn edit_ledger(&mut self, edit: impl FnOnce(&mut Ledger)) -> Result<()> {
        self.step_without_index(|replica| {
            edit(&mut replica.core.ledger);
            Ok(())
        })
    }

    pub fn edit_contact(&mut self, peer: DeviceId, edit: impl FnOnce(&mut Contact)) -> Result<()> {
        self.edit_ledger(|ledger| edit(ledger.contacts.entry(peer).or_default()))
    }

    /// Claims the folder for this store.
    pub fn claim_folder(&mut self) -> Result<()> {
        self.core.claim_folder()
    }

    /// Runs a step and stores its result. After an error or a panic, memory goes back to what the store holds.
    fn step<T>(&mut self, step: impl FnOnce(&mut Self) -> Result<T>) -> Result<T> {
        self.step_without_index(|replica| replica.read_index().and_then(|()| step(replica)))
    }

    /// The same for the steps of a round, which may have no need of the index.
    fn step_without_index<T>(&mut self, step: impl FnOnce(&mut Self) -> Result<T>) -> Result<T> {
        if self.must_roll_back {
            self.roll_back()?;
        }
        let outcome =
            catch_unwind(AssertUnwindSafe(|| step(self).and_then(|value| self.core.commit().map(|()| value))));
        if !matches!(outcome, Ok(Ok(_))) {
            self.must_roll_back = true;
            self.roll_back().unwrap_or_else(|error| tracing::warn!("cannot read the store again: {error:#}"));
        }
        self.core.end_step();
        outcome.unwrap_or_else(|panic| resume_unwind(panic))
    }

    /// What the parts know and the store does not, the next scan finds out again.
    fn roll_back(&mut self) -> Result<()> {
        (self.reader, self.missing, self.brake, self.writer) = Default::default();
        (self.receiver, self.reconciler) = Default::default();
        self.core.reload()?;
        self.peer_purges.resume(&mut self.core);
        self.must_roll_back = false;
        Ok(())
    }

    fn scan_and_write(&mut self, scope: Scope) -> Result<()> {
        self.step_without_index(|replica| {
            replica.receiver.finish_arrivals(&mut replica.core)?;
            replica.take_in(scope)?;
            let is_complete = replica.is_complete();
            agent::settle_claims(&mut replica.core, &replica.reader, is_complete)?;
            replica.write_out()
        })
    }

    fn take_in(&mut self, scope: Scope) -> Result<()> {
        self.core.timers.stop(Timer::Settle);
        if self.folder_is_ready()? { self.scan(scope).take_in() } else { Ok(()) }
    }

    fn scan<'a>(&'a mut self, scope: Scope<'a>) -> Scan<'a> {
        let Self { core, reader, brake, reconciler, missing, .. } = self;
        Scan { scope, core, reader, brake, reconciler, missing, whole_listing: None }
    }

    fn write_out(&mut self) -> Result<()> {
        if self.core.index.is_unread() {
            return Ok(());
        }
        let due = self.writer.take_due(&mut self.core);
        if !due.is_empty() && self.folder_is_ready()? && !self.brake.is_on() {
            self.writer.write(&mut self.core, &mut self.reader, &due)?;
        }
        self.writer.plan_retries(&mut self.core, &self.reader, due);
        Ok(())
    }

    /// Whether files may be taken in and written now. It makes the records describe the folder first, if it can.
    fn folder_is_ready(&mut self) -> Result<bool> {
        let is_denied = || self.core.disk.marker().is_err_and(|error| error.kind() == ErrorKind::PermissionDenied);
        let marker = match self.core.marker() {
            Ok(marker) => marker,
            Err(_) if is_denied() => return Err(Denied.into()),
            Err(reason) => {
                self.brake.hold_for_folder(reason);
                self.reader.has_scanned = false;
                return Ok(false);
            }
        };
        if self.core.ledger.joining.is_none() && self.core.store_was_restored(marker) {
            self.core.ledger.joining = Some(Joining::Rewound);
        }
        if self.core.ledger.joining.is_some() {
            self.brake.release();
            let notes_may_come = !self.peers().is_empty() || self.roster().recovery_key().is_some();
            if notes_may_come {
                return Ok(false);
            }
            self.finish_joining()?;
        } else if self.core.folder_was_replaced(marker) {
            tracing::warn!("the vault's folder was restored or replaced; newer versions of its files are brought back");
            self.adopt_folder(&Joining::Rewound)?;
        } else {
            self.writer.tidy_up(&mut self.core)?;
        }
        Ok(true)
    }

    fn finish_joining(&mut self) -> Result<()> {
        self.core.ledger.joining.take().map_or(Ok(()), |joining| self.adopt_folder(&joining))
    }

    fn adopt_folder(&mut self, joining: &Joining) -> Result<()> {
        adopt::adopt_folder(&mut self.core, &mut self.reader, joining)?;
        self.writer.start_afresh(&mut self.core)
    }
}
