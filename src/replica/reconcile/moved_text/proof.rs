//! Tells whether text that left one note and stands in another has been moved there, and is not there by chance.

use std::cell::OnceCell;
use std::collections::{BTreeSet, HashSet};
use std::io::read_to_string;

use super::Departure;
use crate::conflict::Conflict;
use crate::merge::carry::{self, Wording};
use crate::note::{Document, Millis, NoteId, NotePath, State};
use crate::replica::core::Core;
use crate::text::{Text, diff, joined, plain_lines};

/// Fewer words than this stand in two notes by chance.
const TELLING_WORDS: usize = 12;

/// A captured conversation quotes text, and is no new home for it.
pub fn is_conversation(text: &str) -> bool {
    Text::parse(text)
        .properties
        .iter()
        .any(|property| property.starts_with("type:") && property.contains("captured-session"))
}

/// Whether a dozen words went along with the edited ones, to one place, and either a link to that place
/// stands where they were, or they stand in no other note or template.
pub(super) fn cannot_be_chance(
    core: &Core,
    departure: &Departure,
    source: &Document,
    target: &str,
    vault: &VaultWording,
) -> bool {
    let (Conflict { was, .. }, target) = (&departure.conflict, Wording::of(target));
    let [target_id] = departure.arrivals[..] else { return false };
    if target.count_of(&departure.wording) != 1 || !carry::is_plain_edit(was, &departure.edit().text) {
        return false;
    }
    let [before, after] =
        [&departure.removal.parents[..], &[departure.removal.id]].map(|heads| source.at(heads).text());
    let RemovedLines { removed, in_their_place } = RemovedLines::around(was, &before, &after);
    let as_edited = source.at(&[departure.edit().by]).text();
    let kept = HashSet::<&str>::from_iter(plain_lines(&as_edited));
    if carry::rewrites_any(was, &departure.edit().text, removed.iter().copied().filter(|it| !kept.contains(it))) {
        return false;
    }
    let mut moved = Vec::from_iter(removed.into_iter().map(Wording::of));
    moved.retain(|line| target.count_of(line) > 0);
    let is_telling = |lines: &[Wording]| lines.iter().map(Wording::word_count).sum::<usize>() >= TELLING_WORDS;
    let is_linked = |path: NotePath| in_their_place.iter().any(|line| carry::links_to(line, path.name()));
    if core.index.shown_path(target_id).is_some_and(is_linked) {
        return is_telling(&moved);
    }
    is_telling(&moved) && {
        let others = vault.files.get_or_init(|| wording_of_files(core)).iter().chain(&vault.removed);
        let others = Vec::from_iter(others.filter(|(id, _)| ![departure.source, target_id].contains(id)));
        let is_own = |line: &Wording| others.iter().all(|(_, other)| other.count_of(line) == 0);
        moved.retain(is_own);
        is_telling(&moved) && is_own(&departure.wording)
    }
}

/// What the notes of the vault say, or said until just now.
#[derive(Default)]
pub struct VaultWording {
    /// Read when it is first needed.
    files: OnceCell<Vec<(NoteId, Wording)>>,
    /// A template's line that was cleared out of every note at once stood in them all the same.
    removed: Vec<(NoteId, Wording)>,
}

impl VaultWording {
    pub fn add_removed_lines(&mut self, id: NoteId, document: &Document, since: Millis) {
        let recent = document.changes().iter().filter(|change| change.time >= since && change.is_save());
        self.removed.push((id, Wording::of(&joined(recent.flat_map(|save| document.lines_ended_by(save))))));
    }
}

/// From the files, which is far quicker than loading every history.
fn wording_of_files(core: &Core) -> Vec<(NoteId, Wording)> {
    let notes = core.index.notes().filter(|(_, note)| note.state == State::Text);
    let read = |id: NoteId| read_to_string(core.disk.open(&core.index.record(id)?.path).ok()?).ok();
    let texts = notes.filter_map(|(id, _)| Some((id, read(id).filter(|text| !is_conversation(text))?)));
    texts.map(|(id, text)| (id, Wording::of(&text))).collect()
}

/// What one save did at the place of an edit.
struct RemovedLines<'a> {
    /// The edited lines, and those that were removed in one piece with them.
    removed: BTreeSet<&'a str>,
    in_their_place: Vec<&'a str>,
}

impl<'a> RemovedLines<'a> {
    fn around(was: &'a str, before: &'a str, after: &'a str) -> Self {
        let [own, old, new] =
            [was, before, after].map(|text| Vec::from_iter(plain_lines(text).filter(|line| !line.trim().is_empty())));
        let own = BTreeSet::from_iter(own);
        let mut pieces = diff::hunks(&old, &new);
        pieces.retain(|hunk| old[hunk.old.clone()].iter().any(|line| own.contains(line)));
        Self {
            removed: pieces.iter().flat_map(|hunk| &old[hunk.old.clone()]).copied().chain(own).collect(),
            in_their_place: pieces.iter().flat_map(|hunk| &new[hunk.new.clone()]).copied().collect(),
        }
    }
}
