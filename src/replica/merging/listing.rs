//! The open conflicts of one document, whatever their cause.

use std::collections::{BTreeSet, HashSet};

use super::notices::open_notices;
use crate::conflict::{Answer, Conflict, ConflictKind};
use crate::merge::canvas;
use crate::note::{Change, ChangeId, Document, Hash, Identity, NoteId, State};
use crate::store::StoredConflict;
use crate::text::{diff, plain_lines};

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
