//! What brain records in a change beside its operations.

use std::collections::BTreeSet;

use serde::{Deserialize, Serialize};

use super::patch::Patch;
use crate::conflict::{Conflict, ConflictKind};
use crate::note::{BlobRef, ChangeId, DeviceTag, Hash, Mode, NoteId};

/// The version of the format that a change was made in.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Format(u32);

impl Format {
    /// A change that names no format has this one.
    pub const FIRST: Self = Self(1);
    /// Merges have records, and saves list every open conflict.
    pub const RECORDED: Self = Self(3);

    fn unnamed() -> Self {
        Self::FIRST
    }

    fn is_unnamed(&self) -> bool {
        *self == Self::unnamed()
    }
}

/// The format of a change that is made now.
impl Default for Format {
    fn default() -> Self {
        Self::RECORDED
    }
}

/// A change's message, as JSON. Fields that are unknown or unreadable are ignored.
///
/// The groups are only for the reader: the JSON is flat. Two devices derive some changes alike, so the order of the fields
/// is part of the format.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Meta {
    #[serde(rename = "d")]
    pub device: DeviceTag,
    #[serde(rename = "r", default = "Format::unnamed", skip_serializing_if = "Format::is_unnamed")]
    pub format: Format,
    /// Made by brain, and not by a save.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub brain: bool,
    #[serde(flatten)]
    pub naming: Naming,
    #[serde(flatten)]
    pub agent: AgentWork,
    #[serde(flatten)]
    pub notices: Notices,
    #[serde(flatten)]
    pub outside_text: OutsideText,
    #[serde(flatten)]
    pub merging: Merging,
}

/// How the note came by its path.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Naming {
    /// Notes once created at this path that its creator knew: this one follows them and is no twin of theirs.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub follows: Vec<NoteId>,
    /// The whole folder that this rename was a part of: from, to.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub folder: Option<(String, String)>,
}

/// Whose session an earlier change was, and what has been undone.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct AgentWork {
    #[serde(skip_serializing_if = "Option::is_none")]
    pub credit: Option<Credit>,
    /// Earlier changes that this one undoes, so that none is undone twice.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub reverts: Vec<ChangeId>,
}

/// Conflicts of two whole texts, which no lines of the note stand for.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Notices {
    #[serde(skip_serializing_if = "Option::is_none")]
    pub notice: Option<Notice>,
    /// Earlier changes whose notices this one answers.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub settles: Vec<ChangeId>,
}

/// What a change does that no operation can say.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct OutsideText {
    #[serde(skip_serializing_if = "Option::is_none")]
    pub purge: Option<Purge>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub declined: Option<Declined>,
    /// What this change makes of the file's mode.
    #[serde(skip_serializing_if = "Mode::is_unset")]
    pub mode: Mode,
}

/// How a change stands to merges, and to conflicts in lines.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Merging {
    /// Its lines come from a text whose author had not seen this change's parents.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub grafts: bool,
    /// This save is the first after a merge. Its operations hold the merge too, and it lists all open conflicts.
    #[serde(alias = "pins", skip_serializing_if = "std::ops::Not::not")]
    pub on_merge: bool,
    /// The open conflicts that this save lists, or whose place it changes.
    #[serde(alias = "doubts", skip_serializing_if = "Vec::is_empty")]
    pub conflicts: Vec<Conflict<ChangeId>>,
    /// The ids of the conflicts that it ends.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub closes: Vec<Hash>,
    /// It makes links follow a file that got a suffix. An equal link that another device wrote leads to another file.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub relinks: bool,
    #[serde(rename = "merge", skip_serializing_if = "Option::is_none")]
    pub record: Option<Box<MergeRecord>>,
}

impl Meta {
    /// A message that says only what `fill` sets.
    pub fn with(fill: impl FnOnce(&mut Self)) -> Self {
        let mut meta = Self::default();
        fill(&mut meta);
        meta
    }

    pub fn read(message: &str) -> Self {
        let readable_fields = || {
            let fields: serde_json::Map<_, _> = serde_json::from_str(message).ok()?;
            let is_readable = |field: &(String, serde_json::Value)| {
                serde_json::from_value::<Self>([field.clone()].into_iter().collect()).is_ok()
            };
            serde_json::from_value(fields.into_iter().filter(is_readable).collect()).ok()
        };
        let meta = serde_json::from_str(message).ok().or_else(readable_fields);
        meta.unwrap_or_else(|| Self { format: Format::unnamed(), ..Self::default() })
    }
}

/// What a change with no operations says of its parents, which are exactly the saves that were merged.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct MergeRecord {
    /// The merger's version.
    pub version: u32,
    /// The start of the hash of the weave's text, from which the patch was made.
    pub woven: String,
    pub patch: Patch,
    /// All that are open, the sides' earlier ones too.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub conflicts: Vec<Conflict<ChangeId>>,
}

/// Opens an epoch. A device finds its unsent edits by what is not listed here.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Purge {
    pub erased: Vec<String>,
    /// For each line of the text that stays, which of `erased` wrote it. A merged line has no writer.
    pub(in crate::note) writers: Vec<Option<usize>>,
    /// The sessions whose writes were erased, and can no longer be undone.
    #[serde(default, skip_serializing_if = "BTreeSet::is_empty")]
    pub sessions: BTreeSet<String>,
    /// For each text that was purged from all notes, where its lines stood in the erased history.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub texts: Vec<Vec<Spot>>,
}

/// A range of bytes in what one operation of a change wrote.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Spot {
    pub(in crate::note) change: ChangeId,
    pub(in crate::note) op: usize,
    pub(in crate::note) start: usize,
    pub(in crate::note) end: usize,
}

/// What a file held when the user had the brake put the note back over it.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Declined {
    Text(String),
    Blob(BlobRef),
}

/// Says that an agent's session made an earlier change.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Credit {
    pub session: String,
    #[serde(default = "agent_of_release_0_1")]
    pub agent: String,
    pub change: ChangeId,
    /// Given if the change holds more than this one write: a person's save, or another write.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub share: Option<Share>,
}

/// It served only this one, and so stored no name.
pub fn agent_of_release_0_1() -> String {
    "claude".into()
}

/// The file's lines just before and after an agent's write, each as a patch of those that the change shows.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Share {
    pub before: Patch,
    pub after: Patch,
}

/// A conflict that the document cannot show: this change merged `text` with the version before it.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Notice {
    pub kind: ConflictKind,
    pub text: String,
    /// What stands against `text`, if that is not the version before: the save with what had arrived put back in.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub other: Option<String>,
}

impl Notice {
    pub fn new(kind: ConflictKind, text: String) -> Self {
        Self { kind, text, other: None }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_message_is_flat_and_is_written_as_it_was_read() {
        let (id, hash) = ("07".repeat(16), "09".repeat(32));
        let message = format!(
            r#"{{"d":"0102030405060708","r":3,"brain":true,"follows":["{id}"],"folder":["A","B"],"notice":{{"kind":"join","text":"x"}},"settles":["{hash}"],"mode":{{"private":true}},"grafts":true,"on_merge":true,"closes":["{hash}"]}}"#
        );
        assert_eq!(serde_json::to_string(&Meta::read(&message)).unwrap(), message);
    }

    #[test]
    fn a_field_of_an_older_name_counts_and_an_unreadable_one_costs_no_other() {
        assert!(Meta::read(r#"{"pins":true,"follows":7,"later":[]}"#).merging.on_merge);
    }
}
