//! Which files stay on their computer: credentials, what is too large, and what git itself does not hold.

use std::collections::{HashMap, HashSet};
use std::fs;
use std::path::Path;

use anyhow::{Context, Result};
use serde::{Deserialize, Serialize};

use super::entry::{Entry, SUBMODULE_MODE};
use super::repository::{Repository, fed};
use crate::secrets;

const LARGEST_FILE: u64 = 5_000_000;
const LARGEST_SNAPSHOT: u64 = 25_000_000;
const LFS_POINTER: &[u8] = b"version https://git-lfs";

/// A file that stays behind.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Left {
    pub path: String,
    pub reason: String,
}

impl Left {
    pub fn new(path: &str, reason: &str) -> Self {
        Self { path: path.into(), reason: reason.into() }
    }
}

/// A version of a file that is to travel, and the one that it was made from.
pub struct Outgoing {
    pub path: String,
    pub old: Option<Entry>,
    pub new: Entry,
}

/// Those that are not even to be read.
pub fn unread_files(top: &Path, paths: &[String]) -> Vec<Left> {
    let present = paths.iter().filter_map(|path| Some((path.as_str(), fs::symlink_metadata(top.join(path)).ok()?)));
    by_name_and_size(present.filter(|(_, file)| !file.is_dir()).map(|(path, file)| (path, file.len())).collect())
}

/// Of too much, the largest files stay.
fn by_name_and_size(mut files: Vec<(&str, u64)>) -> Vec<Left> {
    files.sort_by_key(|(_, size)| *size);
    let mut total = 0;
    let left = files.into_iter().filter_map(|(path, size)| {
        let reason = match () {
            () if secrets::is_credential_file(path) => "its name is that of a credential".into(),
            () if size > LARGEST_FILE => format!("it is over {} MB", LARGEST_FILE / 1_000_000),
            () if total + size > LARGEST_SNAPSHOT => {
                format!("all together would be over {} MB", LARGEST_SNAPSHOT / 1_000_000)
            }
            () => {
                total += size;
                return None;
            }
        };
        Some(Left { path: path.into(), reason })
    });
    left.collect()
}

/// Each file once, if any of its versions may not travel.
pub fn versions(repository: &Repository, mut versions: Vec<Outgoing>) -> Result<Vec<Left>> {
    let mut seen = HashSet::new();
    versions.retain(|it| it.new.mode != SUBMODULE_MODE && seen.insert((it.path.clone(), it.new.object.clone())));
    if versions.is_empty() {
        return Ok(Vec::new());
    }
    let objects =
        |version: &Outgoing| Vec::from_iter([&version.new].into_iter().chain(&version.old).map(|it| it.object.clone()));
    let sizes = sizes(repository, versions.iter().flat_map(objects))?;
    let size = |object: &String| sizes.get(object).copied().unwrap_or(u64::MAX);
    let mut left = by_name_and_size(versions.iter().map(|it| (it.path.as_str(), size(&it.new.object))).collect());

    let refused = HashSet::<String>::from_iter(left.iter().map(|file| file.path.clone()));
    versions.retain(|version| !refused.contains(&version.path));
    let wanted = HashSet::<String>::from_iter(versions.iter().flat_map(objects).filter(|it| size(it) <= LARGEST_FILE));
    let output = fed(repository.aside().args(["cat-file", "--batch"]), &wanted, "\n")?;
    let contents = batch(&output).context("git's answer is cut short")?;
    for Outgoing { path, old, new } in &versions {
        let content = |entry: &Entry| contents.get(entry.object.as_str()).copied().unwrap_or_default();
        left.extend(
            objection(content(new), old.as_ref().map(content).unwrap_or_default()).map(|it| Left::new(path, &it)),
        );
    }
    left.sort_by(|one, other| one.path.cmp(&other.path));
    left.dedup_by(|one, other| one.path == other.path);
    Ok(left)
}

/// A credential that the older version has too is in the repository already, and mostly a test's.
fn objection(new: &[u8], old: &[u8]) -> Option<String> {
    if new.starts_with(LFS_POINTER) {
        return Some("Git LFS keeps its content".into());
    }
    let lines = |bytes| Vec::from_iter(<[u8]>::split(bytes, |byte| *byte == b'\n').map(<[u8]>::trim_ascii));
    let (new_lines, known) = (lines(new), HashSet::<&[u8]>::from_iter(lines(old)));
    let is_new = |line: usize| new_lines.get(line - 1).is_none_or(|line| !known.contains(line));
    let found = secrets::find_in_file(new);
    // A key block is found by its first line, which a new key shares with the one that it replaces.
    let is_new_block =
        |line: usize| new_lines.get(line - 1).is_some_and(|it| it.ends_with(b"-----")) && is_new(line + 1);
    let found = found.into_iter().find(|found| is_new(found.line) || is_new_block(found.line))?;
    Some(format!("line {} looks like a credential ({})", found.line, found.kind))
}

fn sizes(repository: &Repository, objects: impl Iterator<Item = String>) -> Result<HashMap<String, u64>> {
    let output =
        fed(repository.aside().args(["cat-file", "--batch-check=%(objectname) %(objectsize)"]), objects, "\n")?;
    let size =
        |line: &str| line.split_once(' ').and_then(|(object, size)| Some((object.to_owned(), size.parse().ok()?)));
    Ok(String::from_utf8_lossy(&output).lines().filter_map(size).collect())
}

/// The contents in the output of `cat-file --batch`, by their objects.
fn batch(mut output: &[u8]) -> Option<HashMap<&str, &[u8]>> {
    let mut contents = HashMap::new();
    while let Some(end) = output.iter().position(|byte| *byte == b'\n') {
        let mut fields = str::from_utf8(&output[..end]).ok()?.split(' ');
        let (object, size) = (fields.next()?, fields.next_back()?.parse().ok()?);
        let (content, rest) = output[end + 1..].split_at_checked(size)?;
        contents.insert(object, content);
        output = rest.get(1..)?;
    }
    Some(contents)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_new_credential_keeps_a_file_back() {
        let old = b"url = 'postgres://shop:walrus9911@db/shop'\n";
        assert_eq!(objection(&[old, b"port = 1\n".as_slice()].concat(), old), None);
        assert!(
            objection(old, b"url = ''\n").is_some_and(|reason| reason.contains("line 1") && !reason.contains("walrus"))
        );
    }

    #[test]
    fn of_too_much_the_largest_files_stay() {
        let files = vec![
            ("f", 4_900_000),
            ("huge", 6_000_000),
            ("a", 4_500_000),
            ("b", 4_500_000),
            ("c", 4_500_000),
            ("d", 4_500_000),
            ("e", 4_500_000),
            ("till.py", 9),
        ];
        assert_eq!(Vec::from_iter(by_name_and_size(files).into_iter().map(|file| file.path)), ["f", "huge"]);
    }
}
