//! What the user's own git has been doing in a folder. Nothing here changes it.

use std::fs::{self, File};
use std::io::{Read, Seek, SeekFrom};
use std::path::{Path, PathBuf};
use std::time::Duration;

use jiff::Timestamp;

use super::run::Git;

/// The end of the reflog that is read, in bytes: some hundreds of entries.
const REFLOG_TAIL: u64 = 64 * 1024;
/// A scan waits for these questions, and a hook for the scan.
const PATIENCE: Duration = Duration::from_secs(5);

pub struct WorkTree {
    folder: PathBuf,
    git_dir: PathBuf,
    /// False if the folder is only a part of the repository's tree.
    is_top: bool,
}

impl WorkTree {
    /// `None` if the folder is in no repository. It runs no program, as every `status` asks.
    pub fn around(folder: &Path) -> Option<Self> {
        let top = folder.ancestors().find(|above| above.join(".git").exists())?;
        let pointer = fs::read_to_string(top.join(".git")).unwrap_or_default();
        let git_dir = top.join(pointer.strip_prefix("gitdir:").map_or(".git", str::trim));
        Some(Self { folder: folder.to_owned(), git_dir, is_top: top == folder })
    }

    /// A repository further up may ignore the folder, as one of dotfiles in the user's home does.
    pub fn tracks_folder(&self) -> bool {
        self.is_top || self.lists(&["ls-files"])
    }

    /// Whether a merge or a rebase has stopped halfway.
    pub fn is_merging(&self) -> bool {
        ["MERGE_HEAD", "rebase-merge", "rebase-apply"].iter().any(|name| self.git_dir.join(name).exists())
    }

    /// When a pull, a merge or a rebase last moved `HEAD`.
    pub fn last_merge(&self) -> Option<Timestamp> {
        let mut file = File::open(self.git_dir.join("logs/HEAD")).ok()?;
        let (metadata, mut tail) = (file.metadata().ok()?, Vec::new());
        file.seek(SeekFrom::Start(metadata.len().saturating_sub(REFLOG_TAIL))).ok()?;
        file.read_to_end(&mut tail).ok()?;
        let second: i64 = String::from_utf8_lossy(&tail).lines().rev().find_map(|entry| {
            let (stamp, action) = entry.split_once('\t')?;
            let merges = ["pull", "merge", "rebase", "commit (merge)"].iter().any(|verb| action.starts_with(verb));
            stamp.rsplit(' ').nth(1).filter(|_| merges)?.parse().ok()
        })?;
        // An entry has whole seconds. The file's own date says how far into that second it can have been.
        let written = Timestamp::try_from(metadata.modified().ok()?).ok()?;
        Some(Timestamp::from_second(second + 1).ok()?.min(written))
    }

    /// Whether git waits for the user to resolve a conflict in this file.
    pub fn is_unmerged(&self, path: &str) -> bool {
        self.lists(&["ls-files", "--unmerged", "--", path])
    }

    /// Whether the file has this line as it was last added or committed.
    pub fn has_staged(&self, path: &str, line: &str) -> bool {
        self.lists(&["grep", "--cached", "--files-with-matches", "--fixed-strings", "-e", line, "--", path])
    }

    pub fn has_commit(&self, hash: &str) -> bool {
        let is_hash = hash.len() >= 7 && hash.chars().all(|c| c.is_ascii_hexdigit());
        is_hash && self.lists(&["rev-parse", "--verify", "--quiet", &format!("{hash}^{{commit}}")])
    }

    fn lists(&self, args: &[&str]) -> bool {
        let git = Git::at(&self.folder).deadline(PATIENCE).args(["--literal-pathspecs"]);
        git.args(args).bytes().is_ok_and(|output| !output.is_empty())
    }
}
