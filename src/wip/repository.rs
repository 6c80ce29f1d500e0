//! Git in one of the user's clones. No hook runs, and what is only looked at stays untouched.

use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use tempfile::TempDir;

use crate::git::Git;
use crate::home::Home;
use crate::memory::repository_root;
use crate::paths::real_path;

const CONFIG: [(&str, &str); 5] = [
    ("core.hooksPath", "/dev/null"),
    ("core.safecrlf", "false"),
    ("core.splitIndex", "false"),
    ("submodule.recurse", "false"),
    ("gc.auto", "0"),
];

pub struct Repository {
    pub top: PathBuf,
    git_dir: PathBuf,
    /// Takes the objects and the indexes that are made on the way. It is in brain's home, since they may hold a credential.
    scratch: TempDir,
}

impl Repository {
    pub fn top_of(cwd: &Path) -> Result<PathBuf> {
        real_path(repository_root(cwd).with_context(|| format!("{} is not in a git clone", cwd.display()))?)
    }

    pub fn at(home: &Home, cwd: &Path) -> Result<Self> {
        let top = Self::top_of(cwd)?;
        let places = Git::at(&top).args(["rev-parse", "--git-dir", "--git-path", "objects"]).text()?;
        let (git_dir, objects) = places.split_once('\n').context("git does not say where its files are")?;
        fs::create_dir_all(home.cache_dir())?;
        let scratch = TempDir::with_prefix_in("wip-", home.cache_dir())?;
        fs::create_dir_all(scratch.path().join("objects/info"))?;
        fs::write(scratch.path().join("objects/info/alternates"), format!("{}\n", top.join(objects).display()))?;
        Ok(Self { git_dir: top.join(git_dir), top, scratch })
    }

    /// For what may change the clone.
    pub fn git(&self) -> Git {
        let git = Git::at(&self.top).env("GIT_OPTIONAL_LOCKS", "0").env("GIT_NO_LAZY_FETCH", "1");
        CONFIG.into_iter().fold(git, |git, (key, value)| git.config(key, value))
    }

    /// It reads all of the clone's objects, and writes new ones aside.
    pub fn aside(&self) -> Git {
        let git = self.git().config("lfs.storage", &self.scratch.path().join("lfs").to_string_lossy());
        git.env("GIT_OBJECT_DIRECTORY", self.scratch.path().join("objects"))
    }

    /// For `GIT_INDEX_FILE`. It starts empty.
    pub fn new_index(&self) -> PathBuf {
        self.scratch.path().join(format!("index-{:x}", u64::from_le_bytes(crate::random::bytes())))
    }

    pub fn copy_of_index(&self) -> Result<PathBuf> {
        let copy = self.new_index();
        if self.git_dir.join("index").exists() {
            fs::copy(self.git_dir.join("index"), &copy)?;
        }
        Ok(copy)
    }

    /// What git has stopped in the middle of, if anything.
    pub fn operation_under_way(&self) -> Option<&'static str> {
        let marks = [
            ("rebase-merge", "a rebase"),
            ("rebase-apply", "a rebase"),
            ("MERGE_HEAD", "a merge"),
            ("CHERRY_PICK_HEAD", "a cherry-pick"),
            ("REVERT_HEAD", "a revert"),
            ("BISECT_LOG", "a bisect"),
        ];
        marks.into_iter().find(|(mark, _)| self.git_dir.join(mark).exists()).map(|(_, operation)| operation)
    }

    /// `None` if the clone has no such commit.
    pub fn commit(&self, name: &str) -> Result<Option<String>> {
        self.git().args(["rev-parse", "--quiet", "--verify", &format!("{name}^{{commit}}")]).optional()
    }

    pub fn is_ancestor(&self, earlier: &str, later: &str) -> Result<bool> {
        Ok(self.git().args(["merge-base", "--is-ancestor", earlier, later]).optional()?.is_some())
    }
}

/// Runs git with these records as its input, each followed by `end`.
pub fn fed(git: Git, records: impl IntoIterator<Item = impl AsRef<str>>, end: &str) -> Result<Vec<u8>> {
    git.feed(|input| Ok(records.into_iter().try_for_each(|record| write!(input, "{}{end}", record.as_ref()))?))
}
