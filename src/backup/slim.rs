//! Copies unpushed commits without some of their files. Authors, times and messages stay, and no branch moves.

use std::collections::{BTreeSet, HashMap, HashSet};

use anyhow::{Context, Result};

use super::repository::{Repository, update_index};
use crate::git::TreeEntry;

pub struct Slimmed {
    pub head: String,
    /// Where the files stood that were left out.
    pub paths: BTreeSet<Vec<u8>>,
    /// The commits that were replaced, each by its copy, or by its parent's if nothing else was in it.
    pub replaced: HashMap<String, String>,
}

/// The size of each file over `limit` that a push of `head` would send, by its id.
pub fn large_blobs(
    repository: &Repository,
    head: &str,
    pushed: Option<&str>,
    limit: u64,
) -> Result<HashMap<String, u64>> {
    let list = repository.git().args(["rev-list", "--objects", "--no-object-names", head, "--not"]);
    let objects = list.args(pushed).args(["--"]).bytes()?;
    let measure = repository.git().args(["cat-file", "--batch-check=%(objecttype) %(objectname) %(objectsize)"]);
    let sizes = String::from_utf8(measure.feed(|input| Ok(input.write_all(&objects)?))?)?;
    let blobs = sizes.lines().filter_map(|line| line.strip_prefix("blob ")?.split_once(' '));
    Ok(blobs.filter_map(|(id, size)| Some((id.to_owned(), size.parse().ok().filter(|size| *size > limit)?))).collect())
}

/// Where a commit has one of `blobs`, its copy keeps what stood there before.
pub fn without_blobs(
    repository: &Repository,
    head: &str,
    pushed: Option<&str>,
    blobs: &HashSet<&str>,
) -> Result<Slimmed> {
    let list = repository.git().args(["rev-list", "--reverse", "--topo-order", "--parents", head, "--not"]);
    let mut slimmed = Slimmed { head: head.to_owned(), paths: BTreeSet::new(), replaced: HashMap::new() };
    for line in list.args(pushed).args(["--"]).text()?.lines() {
        let mut ids = line.split(' ');
        let commit = ids.next().context("git listed no commit")?;
        let has_new_parent = ids.clone().any(|parent| slimmed.replaced.contains_key(parent));
        let mut parents: Vec<&str> = ids.map(|id| slimmed.replaced.get(id).map_or(id, String::as_str)).collect();
        parents.dedup();
        let mut large = repository.tree(Some(commit))?;
        large.retain(|_, entry| blobs.contains(entry.id.as_str()));
        if large.is_empty() && !has_new_parent {
            continue;
        }
        let before = repository.tree(parents.first().copied())?;
        let tree = tree_with(repository, commit, large.keys().map(|path| (&path[..], before.get(path))).collect())?;
        let copy = match parents[..] {
            [only] if repository.commit_at(&format!("{only}^{{tree}}"))?.as_ref() == Some(&tree) => only.to_owned(),
            _ => copy_commit(repository, commit, &tree, &parents)?,
        };
        slimmed.paths.extend(large.into_keys());
        // Parents come first, so `head` is the last.
        slimmed.head = copy.clone();
        slimmed.replaced.insert(commit.to_owned(), copy);
    }
    Ok(slimmed)
}

fn tree_with(repository: &Repository, commit: &str, files: Vec<(&[u8], Option<&TreeEntry>)>) -> Result<String> {
    let scratch = tempfile::tempdir()?;
    let git =
        || repository.git().env("GIT_INDEX_FILE", scratch.path().join("index")).config("core.splitIndex", "false");
    git().args(["read-tree", commit]).run()?;
    update_index(git(), files, commit)?;
    git().args(["write-tree"]).text()
}

fn copy_commit(repository: &Repository, commit: &str, tree: &str, parents: &[&str]) -> Result<String> {
    let old = repository.git().args(["cat-file", "commit", commit]).bytes()?;
    let end_of_headers = old.windows(2).position(|pair| pair == b"\n\n").map_or(old.len(), |at| at + 1);
    let (headers, message) = old.split_at(end_of_headers);
    // A signature would not fit the copy.
    let is_kept =
        |line: &&[u8]| ["author ", "committer ", "encoding "].iter().any(|key| line.starts_with(key.as_bytes()));
    let id = repository.git().args(["hash-object", "-t", "commit", "-w", "--stdin"]).feed(|input| {
        writeln!(input, "tree {tree}")?;
        parents.iter().try_for_each(|parent| writeln!(input, "parent {parent}"))?;
        headers.split_inclusive(|byte| *byte == b'\n').filter(is_kept).try_for_each(|line| input.write_all(line))?;
        Ok(input.write_all(message)?)
    })?;
    Ok(String::from_utf8(id)?.trim().to_owned())
}
