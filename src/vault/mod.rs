//! The user's folder, and the agents' folders that are shared. No other module touches their files.

mod filter;
mod folder;
mod gitignore;
mod listing;
mod modes;
mod replacing;
mod roots;
mod shared;
mod watch;
mod writing;

use std::io::{self, Read};
use std::path::PathBuf;

use serde::{Deserialize, Serialize};

pub use folder::Folder;
pub use gitignore::{
    GITIGNORE, built_in_memory_folder, is_built_in_memory, is_session_name, is_summary, without_own_rules,
};
#[cfg(test)]
pub use roots::Mount;
pub use roots::Roots;
pub use shared::{SharedFolder, mounts_of};
pub use watch::{Hint, Watch};

use crate::note::{DeviceTag, Hash, Millis, Mode, NotePath, VaultId};
use crate::report::Skipped;
use crate::{git, home};

/// brain's own folder inside the vault: the marker, and files on their way in.
const OWN_FOLDER: &str = ".brain";
pub const MAX_FILE_BYTES: u64 = 16 << 30;

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct VaultSettings {
    pub path: Option<PathBuf>,
    /// Obsidian's configuration folder, such as `.obsidian`. Naming it syncs the settings on the allow-list.
    pub obsidian_settings: Option<String>,
}

impl home::Settings for VaultSettings {
    const SECTION: &'static str = "vault";
}

/// The one key of `[memory]` that the vault needs, to keep captured conversations out of git.
#[derive(Default, Serialize, Deserialize)]
struct MemoryFolder {
    folder: Option<String>,
}

impl home::Settings for MemoryFolder {
    const SECTION: &'static str = "memory";
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Stat {
    pub size: u64,
    /// Nanoseconds since 1970.
    pub modified: i64,
    pub stamp: u64,
}

impl Stat {
    pub fn modified_millis(self) -> i64 {
        self.modified / 1_000_000
    }

    /// Whether a later save is sure to change this date, so that the file need not be read again while it stands.
    pub fn is_settled_at(self, now: Millis) -> bool {
        /// FAT counts in steps of two seconds.
        const COARSE_STEP: u64 = 2500;
        /// A disk that gives parts of a millisecond takes them from a clock that ticks every 16 ms or sooner.
        const FINE_STEP: u64 = 200;
        let step = if self.modified % 1_000_000 == 0 { COARSE_STEP } else { FINE_STEP };
        now.abs_diff(self.modified_millis()) > step
    }

    /// What follows a file through renames, where the disk offers that. Two files may share one by chance.
    pub fn file_id(self) -> Option<u64> {
        Some(self.stamp >> 32).filter(|id| *id != 0)
    }

    pub fn is_same_file(self, other: Self) -> bool {
        self.file_id().is_some() && self.file_id() == other.file_id()
    }
}

#[derive(Debug, Default)]
pub struct Listing {
    pub files: Vec<(NotePath, Stat)>,
    /// Files and whole folders of which nothing is known. They never count as deleted.
    pub skipped: Vec<Skipped>,
    /// The `.gitignore` files that were passed on the way. They do not sync.
    pub gitignores: Vec<NotePath>,
}

#[derive(Clone, Copy, Debug)]
pub struct FoundMode {
    pub mode: Mode,
    /// Any new file would be private here.
    pub is_private_by_default: bool,
}

/// Tells an emptied vault from an unmounted disk, and a restored folder from a current one.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Marker {
    pub vault: VaultId,
    pub device: DeviceTag,
    pub generation: u64,
}

/// The error of a write that found something other than what it expected there.
#[derive(Debug, thiserror::Error)]
#[error("it was saved while brain was writing it")]
pub struct Raced;

impl Raced {
    pub fn error() -> io::Error {
        io::Error::other(Self)
    }

    pub fn caused(error: &io::Error) -> bool {
        error.get_ref().is_some_and(|cause| cause.is::<Self>())
    }
}

/// The error of a file that can be read and must not be sent, with the reason.
#[derive(Debug, thiserror::Error)]
#[error("{0}, so it stays on this computer")]
pub struct HeldBack(String);

/// The system keeps this process out of the vault. That says nothing of the files, and another process may get in.
#[derive(Debug, thiserror::Error)]
#[error("the system denies brain the vault's folder, and no file was touched; {}", crate::platform::access_advice())]
pub struct Denied;

/// What the replica needs of a folder. The simulator hands in one that lives in memory and fails on demand.
pub trait Disk {
    fn marker(&self) -> io::Result<Option<Marker>>;
    fn set_marker(&mut self, marker: Marker) -> io::Result<()>;
    /// Reads `.brainignore` again, and tells whether it changed.
    fn reload_filter(&mut self) -> anyhow::Result<bool>;
    fn admits(&self, path: &NotePath) -> bool;
    /// Why this system cannot hold a path, if it cannot.
    fn objection(&self, path: &NotePath) -> Option<String>;
    /// The file at `place` or all below it; with `None`, the whole vault.
    fn list(&self, place: Option<&NotePath>) -> io::Result<Listing>;
    /// `None` only if the file is known to be absent.
    fn stat(&self, path: &NotePath) -> io::Result<Option<Stat>>;
    fn open(&self, path: &NotePath) -> io::Result<Box<dyn Read>>;
    fn has_folder(&self, folder: &str) -> bool;
    /// `None` on a disk that keeps no modes. The two that set one do nothing there.
    fn mode(&self, _path: &NotePath) -> io::Result<Option<FoundMode>> {
        Ok(None)
    }
    fn set_mode(&mut self, _path: &NotePath, _mode: Mode) -> io::Result<()> {
        Ok(())
    }
    /// Gives a temporary file the permissions of the file that it will replace, or of a new one, with `mode` on top.
    fn set_staged_mode(&mut self, _name: &str, _replaced: Option<&NotePath>, _mode: Mode) -> io::Result<()> {
        Ok(())
    }
    /// Writes a temporary file for `path` that only its owner may read, dated now unless `modified` says otherwise.
    fn stage(
        &mut self,
        name: &str,
        path: &NotePath,
        content: &mut dyn Read,
        modified: Option<Millis>,
    ) -> io::Result<Stat>;
    fn flush_staged(&mut self, names: &[&str]) -> io::Result<()>;
    fn staged(&self) -> io::Result<Vec<String>>;
    fn discard(&mut self, name: &str) -> io::Result<()>;
    /// Renames a temporary file into place, if `expected` is still what is there.
    fn install(&mut self, name: &str, path: &NotePath, expected: Option<Stat>) -> io::Result<Stat>;
    /// After a crash, whether that was done for a temporary file with the bytes `ours`. `known` is what it was to replace.
    fn was_installed(&mut self, name: &str, path: &NotePath, ours: Hash, known: Option<Hash>) -> io::Result<bool>;
    fn remove(&mut self, path: &NotePath, expected: Stat) -> io::Result<()>;
    /// Never replaces a file.
    fn rename(&mut self, from: &NotePath, to: &NotePath) -> io::Result<()>;
    /// Makes the installs, removals and renames so far durable.
    fn flush(&mut self) -> io::Result<()>;
    /// The files of a git commit, if the folder is a clone that has it.
    fn committed(&self, commit: &str) -> Option<git::CommitFiles>;
    /// Git's latest move, if the folder is a clone and that was not back to an earlier commit.
    fn forward_checkout(&self) -> Option<git::Checkout> {
        None
    }
    /// The user's git repository, if the folder is in one.
    fn work_tree(&self) -> Option<git::WorkTree> {
        None
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_date_in_whole_milliseconds_may_be_a_coarse_disks_and_settles_later() {
        let saved_at = |modified| Stat { modified, ..Stat::default() };
        let (fine, coarse) = (saved_at(10_000_000_123), saved_at(10_000_000_000));
        let settled = |stat: Stat| [10_100, 10_300, 12_400, 12_600].map(|now| stat.is_settled_at(now));
        assert_eq!(settled(fine), [false, true, true, true]);
        assert_eq!(settled(coarse), [false, false, false, true]);
    }
}
