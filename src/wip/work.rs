//! How a clone differs from its remotes: its commit, and each file that is staged, changed or new.

use std::collections::BTreeMap;
use std::fs;

use anyhow::{Result, bail, ensure};
use serde::{Deserialize, Serialize};

use super::entry::{Entry, SUBMODULE_MODE, raw_differences};
use super::guard::{self, Left, Outgoing};
use super::repository::{Repository, fed};
use crate::git::Git;
use crate::note::Hash;

/// `None` where the file is absent.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Uncommitted {
    pub staged: Option<Entry>,
    pub working: Option<Entry>,
    #[serde(skip)]
    committed: Option<Entry>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Work {
    pub branch: Option<String>,
    pub head: String,
    pub changes: BTreeMap<String, Uncommitted>,
}

/// What `git status` says. No file has been read for it.
pub struct Status {
    work: Work,
    /// Those of the changes whose file differs from the index.
    unread: Vec<String>,
    left: Vec<Left>,
    /// It stays the same for as long as the work does.
    pub stamp: Hash,
}

impl Status {
    /// The error is a sentence's second half, and says why there is no work to describe.
    pub fn of(repository: &Repository) -> Result<Self> {
        if let Some(operation) = repository.operation_under_way() {
            bail!("{operation} is under way");
        }
        let arguments = [
            "status",
            "--porcelain=v2",
            "-z",
            "--branch",
            "--no-ahead-behind",
            "--untracked-files=all",
            "--no-renames",
        ];
        let output = repository.aside().args(arguments).bytes()?;
        let mut status = Self { work: Work::default(), unread: Vec::new(), left: Vec::new(), stamp: Hash::default() };
        output.split(|byte| *byte == 0).try_for_each(|record| status.read(record))?;
        ensure!(!status.work.head.is_empty(), "its branch has no commit yet");
        let stat = |path: &String| {
            fs::symlink_metadata(repository.top.join(path)).ok().map(|it| (it.len(), it.modified().ok()))
        };
        let stats = format!("{:?}", Vec::from_iter(status.unread.iter().map(stat)));
        Ok(Self { stamp: Hash::of(&[&output, stats.as_bytes()].concat()), ..status })
    }

    fn read(&mut self, record: &[u8]) -> Result<()> {
        let text = String::from_utf8_lossy(record);
        let (path, is_submodule, is_unread, change) = match Vec::from_iter(text.splitn(9, ' '))[..] {
            ["#", "branch.oid", head] if head != "(initial)" => {
                self.work.head = head.into();
                return Ok(());
            }
            ["#", "branch.head", branch] if branch != "(detached)" => {
                self.work.branch = Some(branch.into());
                return Ok(());
            }
            ["u", ..] => bail!("git has conflicts open"),
            // A folder is listed only if it is a repository of its own.
            ["?", ..] => (&text[2..], text.ends_with('/'), true, None),
            ["1", states, kind, head_mode, index_mode, _, head_object, index_object, path] => {
                let staged = Entry::new(index_mode, index_object).filter(|_| !states.ends_with('A'));
                let change =
                    Uncommitted { working: staged.clone(), staged, committed: Entry::new(head_mode, head_object) };
                (path, kind.starts_with('S'), !states.ends_with('.'), Some(change))
            }
            _ => return Ok(()),
        };
        if str::from_utf8(record).is_err() {
            self.left.push(Left::new(path, "its name is not UTF-8"));
        } else if is_submodule {
            self.left.push(Left::new(path, "it is a submodule, or a repository of its own"));
        } else {
            // A file that has left the index and is still there is listed twice.
            let known = self.work.changes.entry(path.into()).or_default();
            change.into_iter().for_each(|change| *known = change);
            self.unread.extend(is_unread.then(|| path.to_owned()));
        }
        Ok(())
    }

    /// Reads the changed files. The work lacks those that may not travel.
    pub fn into_work(self, repository: &Repository) -> Result<(Work, Vec<Left>)> {
        let Self { mut work, mut unread, mut left, .. } = self;
        left.extend(guard::unread_files(&repository.top, &unread));
        left.iter().for_each(|file| drop(work.changes.remove(&file.path)));
        unread.retain(|path| work.changes.contains_key(path));

        // With the staged entries in it, git treats modes, links and line ends as it would in the clone's own index.
        let index = repository.new_index();
        let git = || repository.aside().env("GIT_INDEX_FILE", &index);
        if !unread.is_empty() {
            work.set_entries(git(), |change| &change.staged)?;
            fed(git().args(["update-index", "--add", "--remove", "--replace", "-z", "--stdin"]), &unread, "\0")?;
            let listing = git().args(["ls-files", "--stage", "-z"]).text()?;
            let mut read = BTreeMap::from_iter(listing.split('\0').filter_map(|record| {
                let (fields, path) = record.split_once('\t')?;
                let mut fields = fields.split(' ');
                Some((path, Entry::new(fields.next()?, fields.next()?)?))
            }));
            for path in &unread {
                work.changes.entry(path.clone()).or_default().working = read.remove(path.as_str());
            }
        }
        // Git lists a file whose line ends alone have changed.
        work.changes.retain(|_, change| change.staged != change.committed || change.working != change.committed);
        left.extend(work.leave_behind(repository)?);
        Ok((work, left))
    }
}

impl Work {
    pub fn clean(branch: Option<String>, head: String) -> Self {
        Self { branch, head, changes: BTreeMap::new() }
    }

    /// The same for the same commit and files, on whichever branch.
    pub fn fingerprint(&self) -> Hash {
        Hash::of(&serde_json::to_vec(&(&self.head, &self.changes)).unwrap_or_default())
    }

    fn leave_behind(&mut self, repository: &Repository) -> Result<Vec<Left>> {
        let versions = self.changes.iter().flat_map(|(path, change)| {
            let new = [&change.staged, &change.working]
                .into_iter()
                .flatten()
                .filter(|new| Some(*new) != change.committed.as_ref());
            new.map(|new| Outgoing { path: path.clone(), old: change.committed.clone(), new: new.clone() })
        });
        let left = guard::versions(repository, versions.collect())?;
        left.iter().for_each(|file| drop(self.changes.remove(&file.path)));
        Ok(left)
    }

    /// Turns the commits since `base` into staged changes, and leaves behind the files that may not travel.
    pub fn flatten(&mut self, repository: &Repository, base: &str) -> Result<Vec<Left>> {
        let differences = repository.git().args(["diff-tree", "-r", "-z", "--no-renames", base, &self.head]).bytes()?;
        for (path, old, new) in raw_differences(&differences)? {
            let unchanged_since = Uncommitted { staged: new.clone(), working: new, committed: None };
            self.changes.entry(path).or_insert(unchanged_since).committed = old;
        }
        self.head = base.to_owned();
        self.leave_behind(repository)
    }

    /// Puts one side of each change into the index that `git` has.
    pub fn set_entries(&self, git: Git, side: fn(&Uncommitted) -> &Option<Entry>) -> Result<()> {
        let record = |(path, change): (&String, &Uncommitted)| match side(change) {
            Some(Entry { mode, object }) => format!("{mode} {object}\t{path}"),
            None => format!("0 {}\t{path}", "0".repeat(self.head.len())),
        };
        fed(git.args(["update-index", "-z", "--index-info"]), self.changes.iter().map(record), "\0").map(drop)
    }

    /// All the objects that the changes name.
    pub fn objects(&self) -> impl Iterator<Item = &str> {
        let entries = self.changes.values().flat_map(|change| [&change.staged, &change.working]).flatten();
        entries.filter(|entry| entry.mode != SUBMODULE_MODE).map(|entry| entry.object.as_str())
    }

    /// The commits and files that a clone lacks which has `bases`.
    pub fn pack(&self, repository: &Repository, bases: &[String]) -> Result<Vec<u8>> {
        let wanted = [self.head.as_str()].into_iter().chain(self.objects()).map(str::to_owned);
        let revisions = wanted.chain(bases.iter().map(|base| format!("^{base}")));
        fed(repository.aside().args(["pack-objects", "--revs", "--stdout", "--quiet"]), revisions, "\n")
    }
}
