//! The open conflicts of one document, whatever their cause.

use std::cell::LazyCell;
use std::collections::{BTreeSet, HashSet};
use std::sync::Arc;

use crate::conflict::{Answer, Conflict, ConflictKind};
use crate::merge::canvas;
use crate::note::{Change, ChangeId, Document, Hash, Identity, NoteId, Notice, State};
use crate::store::StoredConflict;
use crate::text::likeness::Bag;
use crate::text::markdown::says_something;
use crate::text::{diff, plain_lines};

/// A notice with more pairs of lines than this is not searched at each save, and stays until the user resolves it.
const MAX_PAIRS: usize = 10_000;

/// What deciding a conflict has to change.
pub enum Cause {
    /// Lines of the text.
    Lines,
    /// The states that compete, the one that shows first.
    States(Vec<State>),
    /// The change that merged two texts, and those texts.
    Notice(ChangeId, [String; 2]),
}

/// The note that holds the losing bytes of a file that was replaced on two devices.
pub fn copy_id(loser: &Change) -> NoteId {
    NoteId(Hash::of(&loser.id.0).start())
}

/// Each with the two texts to choose from: mostly the one before it, and the one that it merged.
pub fn open_notices<'d>(document: &'d Document) -> Vec<(&'d Arc<Change>, [String; 2])> {
    let settled: HashSet<&ChangeId> =
        document.changes().iter().flat_map(|change| &change.meta.notices.settles).collect();
    let open = document.changes().iter().filter(|change| !settled.contains(&change.id));
    let with_texts = |change: &'d Arc<Change>| {
        let Notice { text, other, .. } = change.meta.notices.notice.clone()?;
        Some((change, [other.unwrap_or_else(|| document.at(&change.parents).text()), text]))
    };
    open.filter_map(with_texts).collect()
}

/// The notices whose place a save has edited. `result` is the note after the save: while that still shows some line in
/// both its forms, an edit of another of the notice's lines is no answer.
pub fn notices_answered(document: &Document, before: &str, saved: &str, result: &str) -> Vec<ChangeId> {
    answered_with_texts(document, before, saved, result).into_iter().map(|(change, _)| change).collect()
}

fn answered_with_texts(document: &Document, before: &str, saved: &str, result: &str) -> Vec<(ChangeId, [String; 2])> {
    let notices = open_notices(document);
    let [removed, _] = if notices.is_empty() { Default::default() } else { diff::differing_lines(before, saved) };
    let touched = |[one, other]: &[String; 2]| {
        diff::differing_lines(one, other).concat().iter().any(|line| !line.trim().is_empty() && removed.contains(line))
    };
    // Lines that a save has dropped are nowhere else, so only their return answers for them.
    let is_answered = |change: &Change, texts: &[String; 2]| match &change.meta.notices.notice {
        Some(Notice { kind: ConflictKind::Dropped, .. }) => has_dropped_lines_again(texts, result),
        _ => touched(texts) && !shows_a_line_both_ways(texts, result),
    };
    let answered = notices.into_iter().filter(|(change, texts)| is_answered(change, texts));
    answered.map(|(change, texts)| (change.id, texts)).collect()
}

/// The same for a save from an old buffer, or in a file that is behind. Its author may have seen nothing of a notice, so
/// one ends only if it has no word beyond `before`. The author saw that, or the save's own notice holds it.
pub fn notices_superseded(document: &Document, before: &str, saved: &str, result: &str) -> Vec<ChangeId> {
    let held = LazyCell::new(|| Bag::of(before));
    let is_held = |texts: &[String; 2]| texts.iter().all(|text| Bag::of(text).missing_from(&held) == 0);
    let answered = answered_with_texts(document, before, saved, result).into_iter();
    answered.filter(|(_, texts)| is_held(texts)).map(|(change, _)| change).collect()
}

fn has_dropped_lines_again([with_arrival, saved]: &[String; 2], note: &str) -> bool {
    let ([dropped, _], standing) =
        (diff::differing_lines(with_arrival, saved), HashSet::<&str>::from_iter(plain_lines(note)));
    dropped.iter().any(|line| says_something(line)) && dropped.iter().all(|line| standing.contains(line))
}

fn shows_a_line_both_ways([one, other]: &[String; 2], note: &str) -> bool {
    let standing = HashSet::<&str>::from_iter(plain_lines(note).filter(|line| says_something(line)));
    let [one, other] = diff::differing_lines(one, other)
        .map(|own| Vec::from_iter(own.into_iter().filter(|line| standing.contains(line)).map(Bag::of)));
    let are_forms_of_one = |line: &Bag, another: &Bag| line.survives_in(another) || another.survives_in(line);
    one.len() * other.len() > MAX_PAIRS || one.iter().any(|line| other.iter().any(|it| are_forms_of_one(line, it)))
}

/// What `brain conflicts` calls a conflict. It follows from the versions, so one that has changed is not found.
pub fn listed_id(note: NoteId, conflict: &Conflict<ChangeId>) -> String {
    let mut hasher = blake3::Hasher::new();
    hasher.update(&note.0).update(&[conflict.kind as u8]);
    for answer in &conflict.versions {
        hasher.update(&answer.by.0).update(answer.listed_text().as_bytes());
    }
    if conflict.serial > 0 {
        hasher.update(&(conflict.serial as u64).to_le_bytes());
    }
    format!("{:.8}", Hash::from(hasher.finalize()))
}

pub fn find(document: &Document, identity: &Identity) -> Vec<(Conflict<ChangeId>, Cause)> {
    let mut found = Vec::from_iter(
        [ConflictKind::File, ConflictKind::Deleted].into_iter().filter_map(|kind| of_states(kind, document, identity)),
    );
    let is_text = identity.state == State::Text;
    if !identity.state.is_alive() {
        return found;
    }
    if is_text {
        found.extend(document.conflicts().into_iter().map(|conflict| (conflict, Cause::Lines)));
    }
    // A notice is of a canvas if its change holds a blob. One of the other kind is from before the file changed its kind.
    for (change, texts) in open_notices(document).into_iter().filter(|(it, _)| it.blob().is_none() == is_text) {
        let earlier = document.at(&change.parents).identity().map_or(change.id, |identity| identity.holder.id);
        let [before, own] = match is_text {
            true => contested_lines(&texts, &document.at(&[change.id]).text()),
            false => canvas::differing_cards(&texts[0], &texts[1]),
        };
        let kind = change.meta.notices.notice.as_ref().map_or(ConflictKind::Join, |notice| notice.kind);
        found.push((Conflict::new(kind, "", [(earlier, before), (change.id, own)]), Cause::Notice(change.id, texts)));
    }
    found
}

/// The lines that only one of two texts has, and those that their merge has doubled by showing a passage in both versions.
fn contested_lines(texts: &[String; 2], merged: &str) -> [String; 2] {
    let [beyond_one, beyond_other] = texts.each_ref().map(|text| {
        let [_, only_merged] = diff::differing_lines(text, merged);
        HashSet::<&str>::from_iter(only_merged.into_iter().filter(|line| !line.trim().is_empty()))
    });
    let lines = texts.each_ref().map(|text| Vec::from_iter(plain_lines(text)));
    let mut differs = lines.each_ref().map(|lines| vec![false; lines.len()]);
    for hunk in diff::hunks(&lines[0], &lines[1]) {
        differs[0][hunk.old].fill(true);
        differs[1][hunk.new].fill(true);
    }
    let is_doubled = |line: &str| beyond_one.contains(line) && beyond_other.contains(line);
    [0, 1].map(|side| {
        let contested = lines[side].iter().zip(&differs[side]).filter(|(line, differs)| **differs || is_doubled(line));
        Vec::from_iter(contested.map(|(line, _)| *line)).join("\n")
    })
}

/// A whole file against other bytes for it, or against its deletion.
fn of_states(kind: ConflictKind, document: &Document, identity: &Identity) -> Option<(Conflict<ChangeId>, Cause)> {
    let is_kind = |state: State| if kind == ConflictKind::File { state.is_alive() } else { state == State::Gone };
    let rivals = identity.rivals.iter().filter(|(_, state)| is_kind(*state)).map(|(change, state)| (change.id, *state));
    let all = Vec::from_iter([(identity.holder.id, identity.state)].into_iter().chain(rivals));
    let describe = |&(change, state): &(ChangeId, State)| match state {
        State::Blob(blob) => (change, format!("{} bytes, {:.6}", blob.size, blob.hash)),
        State::Text => (change, plain_lines(&document.text()).take(20).collect::<Vec<_>>().join("\n")),
        State::Gone | State::Merged(_) => (change, String::new()),
    };
    let states = || Cause::States(all.iter().map(|(_, state)| *state).collect());
    (all.len() > 1).then(|| (Conflict::new(kind, "", all.iter().map(describe)), states()))
}

/// The notes that hold the bytes which do not show.
pub fn copies(conflict: &Conflict<ChangeId>, document: &Document) -> BTreeSet<NoteId> {
    let losers = conflict.versions.iter().skip(1).filter(|_| conflict.kind == ConflictKind::File);
    losers.filter_map(|answer| Some(copy_id(document.change(answer.by)?))).collect()
}

pub fn stored(id: NoteId, document: &Document, identity: &Identity) -> Vec<StoredConflict> {
    let version = |answer: &Answer<ChangeId>| {
        let change = document.change(answer.by)?;
        Some((change.meta.device, change.time, answer.listed_text()))
    };
    let stored = |(conflict, _): (Conflict<ChangeId>, Cause)| {
        Some(StoredConflict {
            id: listed_id(id, &conflict),
            kind: conflict.kind,
            versions: conflict.versions.iter().map(version).collect::<Option<_>>()?,
            copies: copies(&conflict, document),
            destinations: conflict.versions.into_iter().filter_map(|answer| answer.carries_to).collect(),
        })
    };
    find(document, identity).into_iter().filter_map(stored).collect()
}

#[cfg(test)]
mod tests {
    use super::contested_lines;

    #[test]
    fn a_notice_lists_a_common_line_only_if_its_merge_shows_that_twice() {
        let texts = ["# Shop\n- milk\n- bread\n", "# Shop\n- tea\n- bread\n"].map(str::to_owned);
        assert_eq!(contested_lines(&texts, "# Shop\n- milk\n- tea\n- bread\n"), ["- milk", "- tea"]);
        let doubled = "# Shop\n- milk\n- bread\n\n- tea\n- bread\n";
        assert_eq!(contested_lines(&texts, doubled), ["- milk\n- bread", "- tea\n- bread"]);
    }
}
