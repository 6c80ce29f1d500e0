//! Turns a clone that holds one work into one that holds another. Git refuses where that would cost a file.

use std::collections::HashSet;
use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Result, bail, ensure};

use super::entry::{Entry, raw_differences};
use super::repository::Repository;
use super::work::{Uncommitted, Work};
use crate::git::Git;

/// Its reflog keeps each work that was replaced, in the form of a stash.
pub const REPLACED: &str = "refs/brain/replaced";

pub struct Checkout<'a> {
    repository: &'a Repository,
    now: &'a Work,
    wanted: &'a Work,
    /// The working files of the two, as trees.
    trees: [String; 2],
    /// The files that will be written or removed.
    pub paths: Vec<String>,
}

pub fn import(repository: &Repository, pack: &[u8]) -> Result<()> {
    repository.git().args(["unpack-objects", "-q"]).feed(|input| Ok(input.write_all(pack)?)).map(drop)
}

impl<'a> Checkout<'a> {
    /// Tries it on a copy of the index. An error says why it cannot be done here, and nothing has changed then.
    pub fn plan(repository: &'a Repository, now: &'a Work, wanted: &'a Work) -> Result<Self> {
        import(repository, &now.pack(repository, std::slice::from_ref(&now.head))?)?;
        let trees = [tree(repository, now, |it| &it.working)?, tree(repository, wanted, |it| &it.working)?];
        let differences = repository.git().args(["diff-tree", "-r", "-z", "--no-renames"]).args(&trees).bytes()?;
        let differences = raw_differences(&differences)?;
        // Git would overwrite an ignored file without a word.
        let leaving = HashSet::<PathBuf>::from_iter(
            differences.iter().filter(|(.., new)| new.is_none()).map(|(path, ..)| path.into()),
        );
        for (path, ..) in differences.iter().filter(|(_, old, _)| old.is_none()) {
            ensure!(
                !is_in_the_way(&repository.top, Path::new(path), &leaving),
                "{path} would replace a file that git does not track"
            );
        }
        let checkout =
            Self { repository, now, wanted, trees, paths: differences.into_iter().map(|(path, ..)| path).collect() };
        let index = repository.copy_of_index()?;
        checkout.switch_files(|| repository.git().env("GIT_INDEX_FILE", &index), &["--dry-run"])?;
        Ok(checkout)
    }

    fn switch_files(&self, git: impl Fn() -> Git, options: &[&str]) -> Result<()> {
        self.now.set_entries(git(), |change| &change.working)?;
        git().args(["update-index", "-q", "--ignore-submodules", "--refresh"]).optional()?;
        git().args(["read-tree", "-m", "-u"]).args(options).args(&self.trees).run()
    }

    pub fn carry_out(&self) -> Result<()> {
        let git = || self.repository.git().config("user.name", "brain").config("user.email", "brain@localhost");
        let commit = |tree: &str, parents: &[&str]| {
            let parents = parents.iter().flat_map(|parent| ["-p", parent]);
            git().args(["commit-tree", "--no-gpg-sign", "-m", "Before brain continue", tree]).args(parents).text()
        };
        let staged = commit(&tree(self.repository, self.now, |change| &change.staged)?, &[&self.now.head])?;
        let replaced = commit(&self.trees[0], &[&self.now.head, &staged])?;
        git().args(["update-ref", "--create-reflog", "-m", "brain continue", REPLACED, &replaced]).run()?;

        if let Err(error) = self.switch_files(git, &[]) {
            self.now.set_entries(git(), |change| &change.staged)?;
            bail!("{error:#}. Some files may have been replaced; {REPLACED} holds them as they were");
        }
        self.wanted.set_entries(git(), |change| &change.staged)?;
        let update = || git().args(["update-ref", "-m", "brain continue"]);
        match &self.wanted.branch {
            Some(branch) => {
                update().args([&format!("refs/heads/{branch}"), &self.wanted.head]).run()?;
                git().args(["symbolic-ref", "-m", "brain continue", "HEAD", &format!("refs/heads/{branch}")]).run()
            }
            None => update().args(["--no-deref", "HEAD", &self.wanted.head]).run(),
        }
    }
}

fn tree(repository: &Repository, work: &Work, side: fn(&Uncommitted) -> &Option<Entry>) -> Result<String> {
    if work.changes.is_empty() {
        return Ok(format!("{}^{{tree}}", work.head));
    }
    let index = repository.new_index();
    let git = || repository.git().env("GIT_INDEX_FILE", &index);
    git().args(["read-tree", &work.head]).run()?;
    work.set_entries(git(), side)?;
    git().args(["write-tree"]).text()
}

/// Whether a file that stays lies at `path`, below it, or where one of its folders is to be.
fn is_in_the_way(top: &Path, path: &Path, leaving: &HashSet<PathBuf>) -> bool {
    let is_file = |place: &Path| fs::symlink_metadata(top.join(place)).is_ok_and(|found| !found.is_dir());
    let below = ignore::WalkBuilder::new(top.join(path)).standard_filters(false).build().flatten();
    let below = Vec::from_iter(below.filter_map(|entry| Some(entry.path().strip_prefix(top).ok()?.to_owned())));
    path.ancestors().chain(below.iter().map(PathBuf::as_path)).any(|place| is_file(place) && !leaving.contains(place))
}
