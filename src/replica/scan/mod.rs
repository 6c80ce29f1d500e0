//! Finds what was saved in the folder, and turns it into changes once it can be trusted.
//!
//! `survey` compares the folder with the records, `matching` and `renames` tell which file became which, the brake has
//! its say, `settling` leaves out what may be half done, and `save` commits the rest.

mod batches;
mod matching;
mod modes;
pub mod renames;
mod save;
mod settling;
mod stale;
mod stale_canvas;
mod survey;
mod unseen;

use anyhow::Result;

use self::modes::Sighting;
pub use self::save::{take_in_creations, take_in_save};
pub use self::settling::Missing;
pub use self::unseen::replaced_after;
use super::brake::Brake;
use super::core::Core;
use super::read::{FolderChanges, Found, Reader};
use super::reconcile::Reconciler;
use super::timers::Timer;
use super::withheld;
use crate::note::{NoteId, NotePath};
use crate::vault::Listing;

/// Where a scan looks. Whatever an earlier one left waiting is looked at too.
#[derive(Clone, Copy)]
pub enum Scope<'a> {
    Everything,
    /// These files and folders.
    Paths(&'a [NotePath]),
    /// One file that an agent has written. Its writes are atomic, so even a much shorter file is complete.
    WrittenWhole(&'a NotePath),
}

impl<'a> Scope<'a> {
    fn paths(self) -> Option<&'a [NotePath]> {
        match self {
            Self::Everything => None,
            Self::Paths(paths) => Some(paths),
            Self::WrittenWhole(path) => Some(std::slice::from_ref(path)),
        }
    }
}

/// One scan, with the parts of the replica that it works on. The folder must be the one that the store describes.
pub struct Scan<'a> {
    pub scope: Scope<'a>,
    pub core: &'a mut Core,
    pub reader: &'a mut Reader,
    pub brake: &'a mut Brake,
    pub reconciler: &'a mut Reconciler,
    pub missing: &'a mut Missing,
    /// One that this scan has made already.
    pub whole_listing: Option<Listing>,
}

impl Scan<'_> {
    pub fn take_in(&mut self) -> Result<()> {
        if self.finds_all_as_left()? {
            return Ok(());
        }
        self.core.index.read()?;
        // With no peer to send a damaged note again, its file starts a new one.
        if self.core.index.has_orphans() && self.core.peers().is_empty() {
            self.core.drop_orphans();
            self.reader.has_scanned = false;
        }
        if let Some(paths) = self.scope.paths().filter(|_| self.reader.has_scanned)
            && !self.brake.may_lift(self.core, paths)?
        {
            return Ok(());
        }
        // Only a scan of everything can tell that the brake is no longer needed.
        if self.brake.is_on() {
            self.reader.has_scanned = false;
        }
        modes::take_in_first_modes(self.core)?;
        let mut changes = self.find_changes()?;
        if self.brake.must_hold(self.core, &mut changes)? {
            // A hint comes while the program that caused it is still at work, so one more scan must follow.
            self.reader.has_scanned = self.scope.paths().is_none_or(<[NotePath]>::is_empty);
            self.core.timers.stop(Timer::Settle);
            return Ok(());
        }
        let changes = self.without_unsettled(changes);
        self.apply(changes)
    }

    pub fn apply(&mut self, mut changes: FolderChanges) -> Result<()> {
        changes.saved.retain(|(_, found)| self.reader.keep_bytes(self.core, found));
        for found in std::mem::take(&mut changes.created) {
            if withheld::is_purged_note_again(self.core, &found)? {
                withheld::withhold_whole(self.core, self.reader, &found)?;
            } else if self.reader.keep_bytes(self.core, &found) {
                changes.created.push(found);
            }
        }
        self.brake.count_losses(self.core, &changes);

        let FolderChanges { saved, created, deleted, .. } = changes;
        let folders = Vec::from_iter(saved.iter().map(|(id, found)| self.renamed_folder(*id, found)));
        let mut touched = Vec::new();
        for id in deleted {
            save::take_in_deletion(self.core, id)?;
            touched.push(id);
        }
        for ((id, found), folder) in saved.iter().zip(folders) {
            let sighting = Sighting::of(self.core, *id, found.stat);
            modes::take_in_mode(self.core, *id, &found.path, sighting)?;
            take_in_save(self.core, self.reader, *id, found, folder)?;
            touched.push(*id);
        }
        for (id, found) in take_in_creations(self.core, &created)?.into_iter().zip(&created) {
            modes::take_in_mode(self.core, id, &found.path, Sighting::Created)?;
            touched.push(id);
        }
        self.reconciler.reconcile(self.core, touched)
    }

    /// The folder whose rename moved this file, as from and to: the old one is gone and the new one is new.
    fn renamed_folder(&self, id: NoteId, found: &Found) -> Option<(String, String)> {
        let Core { index, disk, .. } = &*self.core;
        let from = &index.record(id).filter(|record| record.path != found.path)?.path;
        let is_rename =
            |(old, new): &(String, String)| !disk.has_folder(old) && index.files_within(Some(new)).is_empty();
        renames::moved_folder(from, &found.path).into_iter().find(is_rename)
    }
}
