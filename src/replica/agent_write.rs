//! A write that an agent reports, and how to recognise it in a save. Pure.

use serde::{Deserialize, Serialize};

use crate::note::{Hash, Millis, NotePath, merge_texts, plain_lines};

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum AgentWrite {
    Whole { content: String },
    Edit { old: String, new: String, all: bool },
}

/// A session's word that it has written to a file. It becomes a credit once that save is a change.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Claim {
    pub session: String,
    pub path: NotePath,
    pub time: Millis,
    pub write: AgentWrite,
    /// The file just before the write, if the agent told.
    pub original: Option<String>,
}

/// A file's lines just before and just after a write.
pub struct Written {
    pub before: String,
    pub after: String,
}

/// An agent reads a file without its BOM, and with LF for CRLF.
pub fn as_read(text: &str) -> String {
    plain_lines(text).flat_map(|line| [line, "\n"]).collect()
}

pub fn hash_as_read(text: &str) -> Hash {
    Hash::of(as_read(text).as_bytes())
}

fn replaced(text: &str, old: &str, new: &str, all: bool) -> String {
    as_read(&as_read(text).replacen(&old.replace("\r\n", "\n"), new, if all { usize::MAX } else { 1 }))
}

impl AgentWrite {
    /// The content, if the write replaces the whole file.
    pub fn whole(&self) -> Option<&str> {
        if let Self::Whole { content } = self { Some(content) } else { None }
    }

    pub fn applied_to(&self, text: &str) -> String {
        match self {
            Self::Whole { content } => as_read(content),
            Self::Edit { old, new, all } => replaced(text, old, new, *all),
        }
    }
}

impl Claim {
    /// The write, if it came in with the save that turned `parent` into `saved`. Both are [`as_read`].
    pub fn find_in(&self, parent: &str, saved: &str) -> Option<Written> {
        let before = match (&self.original, &self.write) {
            (Some(original), _) => as_read(original),
            // What the agent replaced was itself typed since `parent`.
            (None, AgentWrite::Edit { old, new, all })
                if !new.is_empty() && self.write.applied_to(parent) == parent =>
            {
                replaced(saved, new, old, *all)
            }
            (None, _) => parent.to_owned(),
        };
        let written = Written { after: self.write.applied_to(&before), before };
        (written.is_in(saved) && !written.is_in(parent)).then_some(written)
    }
}

impl Written {
    /// Whether making this write in `text` would change nothing.
    fn is_in(&self, text: &str) -> bool {
        let is_quoted = text.contains(&self.after) && !self.before.contains(&self.after);
        is_quoted || {
            let merged = merge_texts(&self.before, text, &self.after);
            !merged.disputed && merged.text == text
        }
    }
}
