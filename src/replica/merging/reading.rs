//! A version of a note, as merges take it and give it.

use std::collections::HashSet;

use super::line_keys::{key, words};
use crate::conflict::Conflict;
use crate::merge::{Side, Sides};
use crate::note::{ChangeId, Hash, conflict_id};
use crate::text::plain_lines;

pub struct NoteReading {
    pub text: String,
    pub conflicts: Vec<Conflict<ChangeId>>,
}

impl NoteReading {
    pub fn ids(&self) -> HashSet<Hash> {
        self.conflicts.iter().map(conflict_id).collect()
    }

    /// Whether each word of the sides is here or listed, unless one of the `older` texts had it and it may have been deleted.
    pub fn holds_words_of(&self, sides: &Sides<Self>, older: [&str; 2]) -> bool {
        let listed = self.conflicts.iter().flat_map(|conflict| &conflict.versions).map(|answer| answer.text.as_str());
        let all = words(older.into_iter().chain([self.text.as_str()]).chain(listed));
        Side::BOTH.iter().all(|&side| words(plain_lines(&sides[side].text).map(key)).has_only_words_of(&all))
    }
}
