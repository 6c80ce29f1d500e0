//! Brings the folder in line with the documents. Each change to it is announced in the store before it is made.

mod intents;
mod moving;
mod staging;

use std::collections::BTreeMap;
use std::io;
use std::mem::take;

use anyhow::Result;

use super::core::{Core, Reconsider};
use super::read::{Outlook, Reader};
use super::timers::Timer;
use crate::note::{Millis, NoteId, NotePath};
use crate::report::Skipped;
use crate::store::Record;
use crate::vault::{Raced, Stat};

/// Obsidian saves every two seconds while someone types.
const TYPING_LASTS: Millis = 4000;
/// How many files are announced, and flushed, together.
const BATCH: usize = 512;
/// The pause after a failure that may pass. It doubles with each failure in a row, up to about a minute.
const FIRST_RETRY_AFTER: Millis = 250;
const MAX_DOUBLINGS: u32 = 8;

/// One pass is [`Self::take_due`], then [`Self::write`] if the folder may be written, then [`Self::plan_retries`].
#[derive(Default)]
pub struct Writer {
    obstacles: BTreeMap<NoteId, Obstacle>,
    failed_passes: u32,
    /// No intent or temporary file is left from a crash or a failed write.
    is_tidy: bool,
}

/// Why a file is not written.
enum Obstacle {
    /// The user's filter leaves it out.
    Filtered,
    /// With the reason: a lock or a full disk, which may pass, or a name that this system cannot hold.
    Failed(Outlook, String),
}

impl Obstacle {
    fn may_pass(&self) -> bool {
        matches!(self, Self::Failed(Outlook::MayPass, _))
    }
}

impl Writer {
    /// The notes whose files are not what they should be.
    pub fn take_due(&mut self, core: &mut Core) -> Vec<NoteId> {
        core.timers.stop(Timer::Write);
        core.timers.stop(Timer::Typing);
        let mut due = take(&mut core.index.due);
        match take(&mut core.index.reconsider) {
            Reconsider::Nothing => {}
            Reconsider::Obstructed => {
                due.extend(
                    self.obstacles.iter().filter(|(_, it)| matches!(it, Obstacle::Failed(..))).map(|(id, _)| id),
                );
            }
            Reconsider::FilteredToo => due.extend(self.obstacles.keys()),
        }
        for id in &due {
            self.obstacles.remove(id);
        }
        due.into_iter().filter(|id| !core.index.is_current(*id)).collect()
    }

    pub fn write(&mut self, core: &mut Core, reader: &mut Reader, due: &[NoteId]) -> Result<()> {
        if core.disk.reload_filter()? {
            reader.has_scanned = false;
        }
        let mut due = due.to_vec();
        due.retain(|&id| obstacle_to(core, id).map(|obstacle| self.obstacles.insert(id, obstacle)).is_none());
        self.clear_paths(core, reader, &due)?;
        for batch in due.chunks(BATCH) {
            let mut operations = Vec::new();
            for &id in batch {
                operations.extend(self.stage(core, reader, id)?);
            }
            self.carry_out(core, reader, operations)?;
        }
        Ok(())
    }

    /// Leaves due whatever a later pass may get further with, and sets the timer for that.
    pub fn plan_retries(&mut self, core: &mut Core, reader: &Reader, due: Vec<NoteId>) {
        let open = take(&mut core.index.due).into_iter().chain(due);
        core.index.due = open.filter(|id| !core.index.is_current(*id) && !self.is_given_up(*id)).collect();
        if self.obstacles.values().any(Obstacle::may_pass) || reader.any_failure_may_pass() {
            let pause = FIRST_RETRY_AFTER << self.failed_passes.min(MAX_DOUBLINGS);
            core.timers.set_no_later_than(Timer::Write, core.now() + pause);
            self.failed_passes += 1;
        } else {
            self.failed_passes = 0;
        }
    }

    /// Whether the file waits for the user or for a change of the filter, and not for brain.
    pub fn is_given_up(&self, id: NoteId) -> bool {
        self.obstacles.get(&id).is_some_and(|obstacle| !obstacle.may_pass())
    }

    pub fn skipped(&self, core: &Core) -> impl Iterator<Item = Skipped> {
        self.obstacles.iter().filter_map(|(id, obstacle)| {
            let Obstacle::Failed(_, reason) = obstacle else { return None };
            Some(Skipped { path: core.index.note(*id)?.path.to_string(), reason: reason.clone() })
        })
    }

    /// Those of these notes whose files still hold an earlier version.
    pub fn not_yet_written(&self, core: &Core, notes: &[NoteId]) -> Vec<Skipped> {
        let describe = |id: &NoteId| {
            let record = core.index.record(*id).filter(|_| !core.index.is_current(*id))?;
            let reason = match self.obstacles.get(id) {
                Some(Obstacle::Failed(_, reason)) => reason,
                Some(Obstacle::Filtered) => "this device ignores that file",
                None => "it was saved just now, and is written in a moment",
            };
            Some(Skipped { path: record.path.to_string(), reason: reason.to_owned() })
        };
        notes.iter().filter_map(describe).collect()
    }

    /// The file's state, if it still holds what its record says and nobody is typing in it.
    fn undisturbed(&mut self, core: &mut Core, reader: &mut Reader, id: NoteId) -> Option<Stat> {
        let Record { path, hash, stat: known, trusted, saved, .. } = core.index.record(id)?.clone();
        let typing_ends = saved + TYPING_LASTS;
        if (saved..typing_ends).contains(&core.now()) {
            core.timers.set_no_later_than(Timer::Write, typing_ends);
            core.timers.set_no_sooner_than(Timer::Typing, typing_ends);
            return None;
        }
        let stat = core.disk.stat(&path).map_err(|error| self.note_failure(core, reader, id, &path, &error)).ok()?;
        if let Some(stat) = stat
            && ((stat == known && trusted) || reader.read(core, &path, stat).is_some_and(|found| found.hash == hash))
        {
            return Some(stat);
        }
        match reader.why_unread(&path) {
            Some(reason) => {
                let failure = reader.failure(&path).unwrap_or(Outlook::NeedsUser);
                self.obstacles.insert(id, Obstacle::Failed(failure, reason.clone()));
            }
            // It was saved or deleted, and that is taken in first.
            None => reader.wait_for(core, &path, core.now()),
        }
        None
    }

    fn note_failure(&mut self, core: &mut Core, reader: &mut Reader, id: NoteId, path: &NotePath, error: &io::Error) {
        if Raced::caused(error) && reader.why_unread(path).is_none() {
            reader.wait_for(core, path, core.now());
        } else {
            self.obstacles.insert(id, Obstacle::Failed(Outlook::of(error), format!("it cannot be written: {error}")));
        }
    }
}

/// What can be told from the note's path alone.
fn obstacle_to(core: &Core, id: NoteId) -> Option<Obstacle> {
    let (target, current) = (core.index.shown_path(id), core.index.record(id).map(|record| &record.path));
    let lasting = |reason| Obstacle::Failed(Outlook::NeedsUser, reason);
    match (&target, current) {
        (_, Some(current)) if !core.disk.admits(current) => Some(Obstacle::Filtered),
        (Some(target), None) if !core.disk.admits(target) => Some(Obstacle::Filtered),
        (Some(target), Some(current)) if !core.disk.admits(target) => {
            Some(lasting(format!("this device ignores that path, so it stays at {current}")))
        }
        _ => target.and_then(|target| core.disk.objection(&target)).map(lasting),
    }
}
