//! Two notes that were created at one path become one, unless they only share that name.

use std::collections::HashSet;
use std::sync::LazyLock;

use anyhow::Result;
use regex::Regex;

use crate::note::{Document, Edit, NoteId, NotePath, State};
use crate::replica::Replica;
use crate::text::same_lines;

/// What Obsidian calls a new note, canvas or base in English, Russian and Chinese.
static DEFAULT_NAME: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(r"(?i)^(untitled|без названия|без имени|未命名|无标题)( ?\d+)?\.\w+$").expect("it is valid")
});

/// The properties in which clippers say where a text comes from.
const SOURCE_KEYS: [&str; 6] = ["source", "url", "источник", "ссылка", "来源", "链接"];

impl Replica {
    /// The one with the lower id takes in the other. Returns the notes that were marked as merged.
    pub(in crate::replica) fn merge_namesakes(&mut self, id: NoteId) -> Result<Vec<NoteId>> {
        let Some(path) = self.index.note(id).map(|note| note.path.clone()) else { return Ok(Vec::new()) };
        let mut rivals = self.index.claimants(&path);
        rivals.retain(|id| self.index.note(*id).is_some_and(|note| note.born.is_none() && note.version.epoch == 0));
        let mut merged = Vec::new();
        for (at, &higher) in rivals.iter().enumerate().skip(1) {
            for &lower in &rivals[..at] {
                if !merged.contains(&lower) && self.are_one_note(&path, lower, higher)? {
                    self.amend(higher, Edit { state: Some(State::Merged(lower)), ..Edit::default() })?;
                    merged.push(higher);
                    break;
                }
            }
        }
        Ok(merged)
    }

    fn are_one_note(&mut self, path: &NotePath, one_id: NoteId, other_id: NoteId) -> Result<bool> {
        let (Some(one), Some(other)) = (self.document(one_id)?, self.document(other_id)?) else { return Ok(false) };
        let is_successor = follows(&one, other_id) || follows(&other, one_id);
        let is_chance = DEFAULT_NAME.is_match(path.name()) && !hold_the_same(&one, &other);
        Ok(!is_successor && !is_chance && !have_two_sources(&one, &other))
    }
}

/// Whether a note was created by someone who had seen `earlier` leave the path.
fn follows(document: &Document, earlier: NoteId) -> bool {
    document.changes().iter().any(|change| change.meta.follows.contains(&earlier))
}

/// Two empty notes do not: each is about to be typed in.
fn hold_the_same(one: &Document, other: &Document) -> bool {
    match [one, other].map(|document| document.identity().map(|identity| identity.state)) {
        [Ok(State::Text), Ok(State::Text)] => !one.text().trim().is_empty() && same_lines(&one.text(), &other.text()),
        [Ok(State::Blob(one)), Ok(State::Blob(other))] => one == other && one.size > "{}".len() as u64,
        _ => false,
    }
}

/// By all that they ever named, so that tidying up a clipping's properties does not merge it after all.
fn have_two_sources(one: &Document, other: &Document) -> bool {
    let [one, other] = [one, other].map(|document| {
        let properties = document.changes().iter().flat_map(|change| change.properties());
        let fields = properties.filter_map(|property| property.split_once(':'));
        let sources =
            fields.filter(|(key, _)| SOURCE_KEYS.contains(&&*key.trim_matches(['"', '\'', ' ']).to_lowercase()));
        let values = sources.map(|(_, value)| value.trim_matches(|c: char| !c.is_alphanumeric()));
        HashSet::<&str>::from_iter(values.filter(|value| !value.is_empty()))
    });
    !one.is_empty() && !other.is_empty() && one.is_disjoint(&other)
}
