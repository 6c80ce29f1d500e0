//! A text, stored as its difference from one that is already known.

use serde::{Deserialize, Serialize};

use crate::text::diff;

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Patch(Vec<Splice>);

/// Puts `text` in place of the lines from `start` to before `end`.
#[derive(Clone, Debug, Serialize, Deserialize)]
struct Splice {
    start: usize,
    end: usize,
    text: String,
}

fn lines(text: &str) -> Vec<&str> {
    text.split_inclusive('\n').collect()
}

impl Patch {
    pub fn between(known: &str, other: &str) -> Self {
        let other = lines(other);
        let splice =
            |hunk: diff::Hunk| Splice { start: hunk.old.start, end: hunk.old.end, text: other[hunk.new].concat() };
        Self(diff::hunks(&lines(known), &other).into_iter().map(splice).collect())
    }

    /// The lines that it puts in.
    pub fn lines(&self) -> impl Iterator<Item = &str> {
        self.0.iter().flat_map(|splice| crate::text::plain_lines(&splice.text))
    }

    /// `None` if it was not made from `known`.
    pub fn applied_to(&self, known: &str) -> Option<String> {
        let (known, mut text, mut next) = (lines(known), String::new(), 0);
        for splice in &self.0 {
            text.extend(known.get(next..splice.start)?.iter().copied().chain([splice.text.as_str()]));
            next = splice.end;
        }
        Some(text + &known.get(next..)?.concat())
    }
}
