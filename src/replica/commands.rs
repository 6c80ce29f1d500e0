//! What the user can ask of the replica. A part does the work, and the files are written in the same step.

use anyhow::Result;

use super::brake::answer::{self, Resume, Resumed};
use super::conflicts::{self, Decision};
use super::history::{History, Moment, Undone};
use super::purge::{self, TextPurged};
use super::{Replica, Scope, Timer, snapshots, withheld};
use crate::note::{BlobRef, Needle, NotePath};
use crate::report::ListedConflict;
use crate::store::{Joining, Withheld};

impl Replica {
    /// For looking at the past. It changes nothing.
    pub fn history(&mut self) -> History<'_> {
        History::of(&mut self.core)
    }

    /// Returns the conflict as it was listed.
    pub fn surroundings(&mut self, conflicts: &[String]) -> Result<Vec<conflicts::Surroundings>> {
        conflicts::surroundings(&mut self.core, conflicts)
    }

    pub fn resolve(&mut self, conflict: &str, decision: &Decision) -> Result<ListedConflict> {
        self.step(|replica| {
            let resolved = conflicts::resolve(&mut replica.core, conflict, decision)?;
            replica.write_out()?;
            Ok(resolved)
        })
    }

    /// Brings back a version of a file, or of all files in a folder. With no moment: what a crash zeroed there,
    /// or else what was last deleted.
    pub fn restore(&mut self, place: Option<&NotePath>, moment: Option<&Moment>) -> Result<Vec<NotePath>> {
        self.step(|replica| {
            let restored = History::of(&mut replica.core).restore(&mut replica.reader, place, moment)?;
            replica.write_out()?;
            Ok(restored.into_iter().filter_map(|id| replica.core.index.shown_path(id)).collect())
        })
    }

    /// Reverts what one agent session wrote, and keeps everyone else's edits. A unique start of its id will do.
    pub fn undo(&mut self, session: &str, dry_run: bool) -> Result<Undone> {
        self.step(|replica| {
            let (mut undone, changed) = replica.history().undo(session, dry_run)?;
            replica.write_out()?;
            undone.skipped.extend(replica.writer.not_yet_written(&replica.core, &changed));
            undone.skipped.dedup();
            Ok(undone)
        })
    }

    /// Erases the history of every note that is or ended at `path`, and returns how many versions that was.
    pub fn purge(&mut self, path: &NotePath) -> Result<usize> {
        self.step(|replica| {
            let versions = purge::erase_at(&mut replica.core, path)?;
            replica.write_out()?;
            Ok(versions)
        })
    }

    /// Removes one text from every note, and erases every history that holds it.
    pub fn purge_text(&mut self, needle: &Needle, dry_run: bool) -> Result<TextPurged> {
        self.step(|replica| {
            let (mut purged, erased) = purge::purge_text(&mut replica.core, needle, dry_run)?;
            if !dry_run {
                withheld::erase_text(&replica.core, needle)?;
                replica.core.ledger.purges += 1;
                replica.write_out()?;
                purged.left.extend(replica.writer.not_yet_written(&replica.core, &erased));
            }
            purged.unsearched = purge::unsearched(&replica.core, &replica.reader);
            Ok(purged.without(needle))
        })
    }

    /// Tries now to get erased text out of the store's files, and tells whether none is left.
    pub fn scrub(&mut self) -> Result<bool> {
        self.core.timers.stop(Timer::Scrub);
        self.step(|_| Ok(()))?;
        Ok(self.core.is_scrubbed())
    }

    /// The user's answer to the brake. Whichever it is, every text stays in some note's history.
    pub fn resume(&mut self, answer: Resume) -> Result<Resumed> {
        self.refresh(Scope::Everything)?;
        let held = self.held_losses()?;
        self.step(|replica| {
            let shown = replica.brake.held_files().cloned();
            replica.brake.release();
            replica.core.claim_folder()?;
            let mut changes = replica.scan(Scope::Everything).find_changes()?;
            // What git has excused was not shown, and is no part of the answer.
            changes.spoilt.retain(|id, _| shown.as_ref().is_none_or(|shown| shown.contains_key(id)));

            let mut declined = Vec::new();
            match answer {
                Resume::Delete => replica.scan(Scope::Everything).apply(changes)?,
                Resume::Restore if held.folder_missing => replica.adopt_folder(&Joining::Rewound)?,
                Resume::Restore => declined = answer::decline(&mut replica.core, &mut replica.reader, changes)?,
            }
            let spread = replica.brake.reset(&mut replica.core);
            if answer == Resume::Restore {
                spread.iter().try_for_each(|loss| answer::undo_loss(&mut replica.core, loss))?;
            }
            replica.take_in(Scope::Everything)?;
            replica.write_out()?;
            Ok(Resumed { files: held.harmed.len(), declined, held: replica.held().map(str::to_owned) })
        })
    }

    /// Reads every document and current blob. Returns what was damaged and is now set aside.
    pub fn verify(&mut self) -> Result<Vec<String>> {
        let damaged = self.step(|replica| replica.core.verify())?;
        self.refresh(Scope::Everything)?;
        Ok(damaged)
    }

    /// With no `blob` it is erased.
    pub fn put_snapshot(&mut self, path: &NotePath, blob: Option<BlobRef>) -> Result<()> {
        self.step(|replica| snapshots::put(&mut replica.core, path, blob))
    }

    pub fn erase_outdated_snapshots(&mut self) -> Result<()> {
        snapshots::outdated(&self.core).iter().try_for_each(|path| self.put_snapshot(path, None))
    }

    /// Takes over what the store that this one replaces had withheld.
    pub fn withhold_again(&mut self, withheld: &[Withheld]) -> Result<()> {
        self.core.store.save_withheld(withheld)
    }
}
