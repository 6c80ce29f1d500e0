//! The commits of an export, and what their messages tell the next device that exports.
//!
//! A message lists each file as `TIME VERSION PATH`, and ends with the time of the export. Other devices read
//! these lines for good, to tell a version that they have superseded from one that has not reached them.

use std::collections::{BTreeMap, HashMap};

use anyhow::{Context, Result};
use jiff::Timestamp;

use super::import::{self, Commit, EMAIL};
use super::repository::{ATTRIBUTES_FILE, Repository, attributes, differences};
use crate::git::TreeEntry;

const EXPORTED_AT: &str = "Exported-At: ";

pub struct TreeEdit {
    pub git_path: Vec<u8>,
    /// `None` deletes.
    pub entry: Option<TreeEntry>,
    pub device: String,
    pub time: Timestamp,
}

/// A commit that has both histories behind it. Nothing is rewritten, so no push needs force.
pub fn merge_histories(
    repository: &Repository,
    ours: Option<&str>,
    theirs: Option<&str>,
    device: &str,
) -> Result<Option<String>> {
    let (Some(ours), Some(theirs)) = (ours, theirs) else { return Ok(ours.or(theirs).map(str::to_owned)) };
    let ancestor = repository.git().args(["merge-base", ours, theirs]).optional()?;
    match ancestor.as_deref() {
        Some(ancestor) if ancestor == theirs => return Ok(Some(ours.into())),
        Some(ancestor) if ancestor == ours => return Ok(Some(theirs.into())),
        _ => {}
    }
    // Where both changed a file, theirs stands. If it is a note, the commits that follow have the last word.
    let (old, new) = (repository.tree(ancestor.as_deref())?, repository.tree(Some(theirs))?);
    let merge = Commit {
        author: (device, Timestamp::now()),
        exporter: device,
        message: "Join the remote's history\n".into(),
        merges: Some(theirs),
        files: differences(&old, &new),
    };
    import::commits(repository, Some(ours), &[merge]).map(Some)
}

/// Makes one commit for each device that changed something. Returns the last, and how many there are.
pub fn record(
    repository: &Repository,
    base: Option<String>,
    changes: &[TreeEdit],
    exporter: &str,
    now: Timestamp,
) -> Result<(Option<String>, usize)> {
    let mut batches = BTreeMap::<&str, Vec<&TreeEdit>>::new();
    for change in changes {
        batches.entry(&change.device).or_default().push(change);
    }
    let mut commits: Vec<_> = batches
        .into_iter()
        .map(|(device, batch)| Commit {
            author: (device, batch.iter().map(|change| change.time).max().unwrap_or(now)),
            exporter,
            message: message(&batch, now),
            merges: None,
            files: batch.iter().map(|change| (change.git_path.as_slice(), change.entry.as_ref())).collect(),
        })
        .collect();
    commits.sort_by_key(|commit| commit.author.1);
    let Some(first) = commits.first_mut() else { return Ok((base, 0)) };
    let verbatim =
        (base.is_none() && repository.lacks_attributes()).then(|| store_attributes(repository)).transpose()?;
    first.files.extend(verbatim.as_ref().map(|entry| (ATTRIBUTES_FILE.as_bytes(), Some(entry))));
    Ok((Some(import::commits(repository, base.as_deref(), &commits)?), commits.len()))
}

fn store_attributes(repository: &Repository) -> Result<TreeEntry> {
    let text = attributes();
    let size = text.len() as u64;
    let id = import::blobs(repository, |blobs| Ok(blobs.write(size, &mut text.as_bytes())??))?.pop();
    Ok(TreeEntry::file(id.context("git stored no file")?, size))
}

fn message(batch: &[&TreeEdit], now: Timestamp) -> String {
    let deleted = batch.iter().filter(|change| change.entry.is_none()).count();
    let subject = match (batch, deleted) {
        ([only], 0) => format!("Update {}", label(&only.git_path)),
        ([only], _) => format!("Delete {}", label(&only.git_path)),
        (_, 0) => format!("Update {} files", batch.len()),
        _ if deleted == batch.len() => format!("Delete {deleted} files"),
        _ => format!("Update {} and delete {deleted} of the files", batch.len() - deleted),
    };
    let line = |change: &&TreeEdit| {
        format!("{:.3} {} {}\n", change.time, version(change.entry.as_ref()), label(&change.git_path))
    };
    format!("{subject}\n\n{}\n{EXPORTED_AT}{now:.3}\n", batch.iter().map(line).collect::<String>())
}

fn version(entry: Option<&TreeEntry>) -> &str {
    entry.map_or("deleted", |entry| &entry.id[..12])
}

fn label(git_path: &[u8]) -> String {
    String::from_utf8_lossy(git_path).replace(char::is_control, "\u{fffd}")
}

/// One version of one file, as an export recorded it.
pub struct ExportedVersion {
    version: String,
    pub changed: Timestamp,
    pub exporter: String,
    pub exported: Timestamp,
}

/// What all exports so far have recorded, newest first for each file.
#[derive(Default)]
pub struct Records(HashMap<String, Vec<ExportedVersion>>);

impl Records {
    /// Only the records of `exporters` are read.
    pub fn read(repository: &Repository, commit: &str, exporters: &[String]) -> Result<Self> {
        let filters = exporters.iter().map(|name| format!("--committer={} <{EMAIL}>", import::signed_name(name)));
        let log = repository.git().args(["rev-list", "--date-order", "--encoding=UTF-8", "--format=%cn%n%b%x00"]);
        Ok(Self::parse(&log.args(["--fixed-strings"]).args(filters).args([commit, "--"]).text()?))
    }

    fn parse(log: &str) -> Self {
        let mut records = Self::default();
        for commit in log.split('\0') {
            let mut lines = commit.trim_start().lines().skip(1);
            let exporter = lines.next().unwrap_or_default();
            let exported = commit.lines().rev().find_map(|line| line.strip_prefix(EXPORTED_AT)?.parse().ok());
            let parsed = lines.filter_map(|line| {
                let (changed, rest) = line.split_once(' ')?;
                let (version, label) = rest.split_once(' ')?;
                let (version, exporter) = (version.to_owned(), exporter.to_owned());
                Some((
                    label,
                    ExportedVersion { version, changed: changed.parse().ok()?, exporter, exported: exported? },
                ))
            });
            for (label, record) in parsed {
                records.0.entry(label.trim_end().to_owned()).or_default().push(record);
            }
        }
        records
    }

    /// Each time that this version of a file, or its deletion, was exported.
    pub fn of(&self, git_path: &[u8], entry: Option<&TreeEntry>) -> impl Iterator<Item = &ExportedVersion> {
        let records = self.0.get(label(git_path).trim_end()).into_iter().flatten();
        records.filter(move |record| record.version == version(entry))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_message_reads_back_and_a_name_cannot_forge_a_line() {
        let (time, now) = ("2026-03-01T10:00:00.25Z".parse().unwrap(), "2026-03-02T00:00:00Z".parse().unwrap());
        let entry = TreeEntry::file("0123456789abcdef".into(), 1);
        let change =
            |git_path: &str, entry| TreeEdit { git_path: git_path.into(), entry, device: "laptop".into(), time };
        let forger = "a\n2030-01-01T00:00:00Z deleted Мой план.md";
        let (edit, deletion) = (change("Мой план.md", Some(entry.clone())), change(forger, None));

        let text = message(&[&edit, &deletion], now);
        assert!(text.contains("\n2026-03-01T10:00:00.250Z 0123456789ab Мой план.md\n"), "{text}");
        let records = Records::parse(&format!("commit 1\ndesktop\n{}\0\n", text.split_once("\n\n").unwrap().1));
        let record = records.of(&edit.git_path, Some(&entry)).next().unwrap();
        assert_eq!((record.changed, record.exporter.as_str(), record.exported), (time, "desktop", now));
        assert_eq!((records.of(&edit.git_path, None).count(), records.of(&deletion.git_path, None).count()), (0, 1));
    }
}
