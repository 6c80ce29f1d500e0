//! The rows of the store.

use std::collections::BTreeSet;

use anyhow::{Context, Result};
use rusqlite::Row;
use serde::{Deserialize, Serialize};

use crate::conflict::ConflictKind;
use crate::note::{ChangeId, DeviceTag, Hash, Heads, Millis, NoteId, NotePath, State, Version};
use crate::report::{ConflictVersion, ListedConflict, timestamp};
use crate::vault::Stat;

use super::Roster;

/// What is known of a note without loading its document.
#[derive(Clone, Debug)]
pub struct Summary {
    pub version: Version,
    pub sequence: u64,
    pub path: NotePath,
    pub claimed: Millis,
    /// The path it was created at, if it was ever renamed.
    pub born: Option<NotePath>,
    pub state: State,
    /// Who changed it last, and when.
    pub device: DeviceTag,
    pub time: Millis,
}

/// A file as it was last seen on disk.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Record {
    pub path: NotePath,
    /// The version that the next save of this file is an edit of.
    pub heads: Heads,
    pub hash: Hash,
    pub stat: Stat,
    /// False while the file is so recent that another save could leave `stat` the same.
    pub trusted: bool,
    /// When a person last saved it here.
    pub saved: Millis,
    #[serde(rename = "rare")]
    pub caveats: Caveats,
}

impl Record {
    /// Whether someone has saved the file since brain wrote it.
    pub fn was_saved(&self) -> bool {
        self.saved != 0
    }

    /// Whether a file that still has `stat` need not be read.
    pub fn is_proven_by_dates(&self) -> bool {
        self.trusted && !self.caveats.unwatched
    }
}

/// All that a round needs to know of a store in which every note has its file, if neither folder nor peer has changed.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct AtRest {
    pub versions_digest: u128,
    /// Of every record's path and stat.
    pub files_digest: u128,
    /// Of the vault.
    pub file_count: usize,
}

/// How a file departs from the plain case, in which it holds just what its record's heads show and always has.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Caveats {
    /// The file's text, where a merge made it or where it is not what `heads` show.
    pub text: Option<String>,
    /// The file is not what `heads` show, and must be written.
    pub behind: bool,
    /// `text` is from before a purge, so the store must be scrubbed again once it is dropped.
    pub erased: bool,
    /// A filter has hidden the file since, so its absence is no deletion.
    pub unwatched: bool,
    /// What the file held before our recent writes, oldest first.
    pub replaced: Vec<Replaced>,
}

/// A version that a write of ours replaced. Release 0.1 stored the first three fields as an array, which reads too.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Replaced {
    pub at: Millis,
    pub heads: Heads,
    /// The file's text. Without it, that was what `heads` show.
    pub text: Option<String>,
    /// The versions between this one and the next are forgotten.
    #[serde(default)]
    pub gap_follows: bool,
}

/// A change to the folder that is about to be made.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Intent {
    Write { temporary: String, record: Record },
    Move { to: NotePath },
    Remove,
}

/// What an agent's session has seen of a file, and the write that it has announced.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct AgentView {
    pub seen: Option<String>,
    pub announced: Option<Announced>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Announced {
    pub time: Millis,
    /// The hash of the lines of a whole-file write.
    pub whole: Option<Hash>,
    /// The hash of the file's lines after any other write.
    #[serde(default)]
    pub edited: Option<Hash>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct StoredConflict {
    pub id: String,
    pub kind: ConflictKind,
    pub versions: Vec<(DeviceTag, Millis, String)>,
    /// The notes that hold the other versions of a file. Deleting them resolves the conflict.
    pub copies: BTreeSet<NoteId>,
    /// The notes that its last versions take an edit to, one each.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub destinations: Vec<String>,
}

impl StoredConflict {
    pub fn report(self, path: &str, roster: &Roster) -> ListedConflict {
        let staying = std::iter::repeat_n(None, self.versions.len().saturating_sub(self.destinations.len()));
        let destinations = staying.chain(self.destinations.into_iter().map(Some));
        let version = |((device, time, text), carries_to)| ConflictVersion {
            device: roster.name(device),
            time: timestamp(time),
            text,
            carries_to,
        };
        ListedConflict {
            id: self.id,
            path: path.to_owned(),
            kind: self.kind,
            versions: self.versions.into_iter().zip(destinations).map(version).collect(),
        }
    }
}

pub fn encode_heads(heads: &[ChangeId]) -> Vec<u8> {
    heads.iter().flat_map(|head| head.0).collect()
}

fn bytes<'a>(row: &'a Row, column: usize) -> Result<&'a [u8]> {
    Ok(row.get_ref(column)?.as_blob()?)
}

fn heads(row: &Row, column: usize) -> Result<Heads> {
    bytes(row, column)?.chunks(32).map(ChangeId::try_from).collect()
}

fn unsigned(row: &Row, column: usize) -> Result<u64> {
    Ok(row.get::<_, i64>(column)?.cast_unsigned())
}

fn path(row: &Row, column: usize) -> Result<Option<NotePath>> {
    Ok(row.get_ref(column)?.as_str_or_null()?.map(NotePath::new).transpose()?)
}

pub fn note_id(row: &Row) -> Result<NoteId> {
    bytes(row, 0)?.try_into()
}

pub fn summary(row: &Row) -> Result<Summary> {
    Ok(Summary {
        version: Version { epoch: unsigned(row, 1)?, heads: heads(row, 2)? },
        sequence: unsigned(row, 3)?,
        path: path(row, 4)?.context("a note has no path")?,
        claimed: row.get(5)?,
        born: path(row, 6)?,
        state: State::parse(row.get_ref(7)?.as_str()?).context("a note has an unknown state")?,
        device: bytes(row, 8)?.try_into()?,
        time: row.get(9)?,
    })
}

/// From the three columns that start at `first`.
pub fn stat(row: &Row, first: usize) -> Result<Stat> {
    Ok(Stat { size: unsigned(row, first)?, modified: row.get(first + 1)?, stamp: unsigned(row, first + 2)? })
}

pub fn record(row: &Row) -> Result<Record> {
    Ok(Record {
        path: path(row, 1)?.context("a file has no path")?,
        heads: heads(row, 2)?,
        hash: bytes(row, 3)?.try_into()?,
        stat: stat(row, 4)?,
        trusted: row.get(7)?,
        saved: row.get(8)?,
        caveats: row.get_ref(9)?.as_str_or_null()?.map(serde_json::from_str).transpose()?.unwrap_or_default(),
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_replaced_version_reads_as_release_0_1_stored_it() {
        let caveats: Caveats = serde_json::from_str(r#"{"replaced": [[7, [], "Old."]]}"#).unwrap();
        let expected = Replaced { at: 7, heads: Vec::new(), text: Some("Old.".into()), gap_follows: false };
        assert_eq!(caveats.replaced, [expected]);
    }
}
