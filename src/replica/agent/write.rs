//! A write that an agent reports, and how to recognise it in a save. Pure.

use serde::{Deserialize, Serialize};

use crate::merge::{Three, merge};
use crate::note::{Hash, Millis, NotePath};
use crate::text::{joined, plain_lines, plain_text};

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum AgentWrite {
    Whole { content: String },
    Edit { old: String, new: String, all: bool },
    Patch { hunks: Vec<PatchHunk> },
    Delete,
}

/// Lines to replace, at their first place after the hunk before. With no `old`, the new ones go to the end.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct PatchHunk {
    /// A line that stands somewhere above them.
    pub after: Option<String>,
    pub old: Vec<String>,
    pub new: Vec<String>,
    pub is_at_end: bool,
}

/// A session's word that it has written to a file. It becomes a credit once that save is a change.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Claim {
    pub session: String,
    pub agent: String,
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

pub fn hash_as_read(text: &str) -> Hash {
    Hash::of(plain_text(text).as_bytes())
}

fn replaced(text: &str, old: &str, new: &str, all: bool) -> String {
    plain_text(&plain_text(text).replacen(&old.replace("\r\n", "\n"), new, if all { usize::MAX } else { 1 }))
}

/// An exact match goes before one that differs in its outer spaces.
fn find_lines(lines: &[&str], wanted: &[String], from: usize) -> Option<usize> {
    let last = lines.len().checked_sub(wanted.len())?;
    let forms: [fn(&str) -> &str; 3] = [|line| line, str::trim_end, str::trim];
    forms.into_iter().find_map(|plain| {
        (from..=last).find(|&at| lines[at..].iter().zip(wanted).all(|(line, wanted)| plain(line) == plain(wanted)))
    })
}

fn patched(text: &str, hunks: &[PatchHunk]) -> Option<String> {
    let (lines, mut result, mut appended) = (Vec::from_iter(plain_lines(text)), Vec::new(), Vec::new());
    let (mut copied, mut from) = (0, 0);
    for PatchHunk { after, old, new, is_at_end } in hunks {
        if let Some(anchor) = after {
            from = find_lines(&lines, std::slice::from_ref(anchor), from)? + 1;
        }
        if old.is_empty() {
            appended.extend(new.iter().map(String::as_str));
            continue;
        }
        let at =
            find_lines(&lines, old, if *is_at_end { from.max(lines.len().saturating_sub(old.len())) } else { from })?;
        result.extend(lines[copied..at].iter().copied().chain(new.iter().map(String::as_str)));
        (copied, from) = (at + old.len(), at + old.len());
    }
    Some(joined(result.iter().chain(&lines[copied..]).chain(&appended)))
}

impl AgentWrite {
    /// The content, if the write replaces the whole file.
    pub fn whole(&self) -> Option<&str> {
        if let Self::Whole { content } = self { Some(content) } else { None }
    }

    pub fn applied_to(&self, text: &str) -> String {
        match self {
            Self::Whole { content } => plain_text(content),
            Self::Edit { old, new, all } => replaced(text, old, new, *all),
            Self::Patch { hunks } => patched(text, hunks).unwrap_or_else(|| plain_text(text)),
            Self::Delete => String::new(),
        }
    }
}

impl Claim {
    /// The write, if it came in with the save that turned `parent` into `saved`. Both are [`plain_text`].
    pub fn find_in(&self, parent: &str, saved: &str) -> Option<Written> {
        let before = match (&self.original, &self.write) {
            (Some(original), _) => plain_text(original),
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
            let merged = merge(Three::new(&self.before, text, &self.after));
            !merged.is_disputed() && merged.text == text
        }
    }
}
