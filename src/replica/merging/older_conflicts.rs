//! What becomes, in a merge, of the conflicts that its ancestor and its sides had already.
//!
//! One whose lines the merge leaves alone stays as it is. Where the other side has changed its place too, a text that
//! shows two versions would mislead the merge and its check. Such a conflict is reopened: see `each_version`.

use std::cell::LazyCell;
use std::collections::{HashMap, HashSet};

use super::each_version::{Author, EachVersion, Older};
use super::line_keys::keys;
use super::reading::NoteReading;
use crate::conflict::{Answer, Conflict, ConflictKind, Finder, Transition, with_hidden_words_tagged};
use crate::merge::{self, Side, Sides};
use crate::note::{ChangeId, Hash, conflict_id};
use crate::text::markdown::says_something;

/// The ancestor's text, with each place that the sides have decided in two ways as it read before its conflict.
///
/// From a text that shows both versions, each side's choice deletes the other's, and a merge would delete both.
pub fn before_rival_answers(ancestor: String, base: &NoteReading, sides: &Sides<NoteReading>) -> String {
    let open = Sides::new(|side| sides[side].ids());
    let is_closed =
        |conflict: &&Conflict<_>| Side::BOTH.iter().all(|&side| !open[side].contains(&conflict_id(conflict)));
    let closed = Vec::from_iter(base.conflicts.iter().filter(is_closed));
    if closed.is_empty() {
        return ancestor;
    }
    let transitions = Sides::new(|side| Transition::between(&base.text, &sides[side].text));
    let rivals = closed.into_iter().filter(|it| transitions.earlier.chooses_against(&transitions.later, it));
    let undone = Vec::from_iter(rivals.map(|it| (it, Answer::new(it.versions[0].by, &it.was))));
    Finder::new(&ancestor).choosing(undone.iter().map(|(conflict, was)| (*conflict, was)))
}

/// The merge of two sides, with its own conflicts and the older ones that neither side has answered.
pub fn merge_sides(ancestor: &str, base: &NoteReading, sides: &Sides<NoteReading>, author: Author) -> NoteReading {
    let open = unanswered(base, sides);
    let merged = merge::merge(Sides::new(|side| sides[side].text.as_str()).with_base(ancestor));
    let (as_shown, conflicts) =
        (merged.text.clone(), merged.conflicts.into_iter().map(|it| it.credited(author)).collect());
    let (mut merged, mut reopened) = (NoteReading { text: merged.text, conflicts }, Older::default());
    // One that the ancestor shows too misleads nobody. It also shows one that both sides have saved alike.
    let (in_base, in_ancestor) = (base.ids(), LazyCell::new(|| Finder::new(ancestor)));
    let may_mislead = |it: &Conflict<ChangeId>| {
        !in_base.contains(&conflict_id(it)) && (it.kind != ConflictKind::Line || in_ancestor.find(it).is_none())
    };
    // Merging the versions of one conflict may change the lines of the next, as when a table is padded anew.
    loop {
        let (disturbed, count) = (disturbed(&open, sides, &merged), reopened.earlier.len() + reopened.later.len());
        for side in Side::BOTH {
            let is_reopened =
                |it: &&Conflict<_>| reopened[side].contains(it) || (disturbed[side].contains(it) && may_mislead(it));
            reopened[side] = open[side].iter().copied().filter(is_reopened).collect();
        }
        if reopened.earlier.len() + reopened.later.len() == count {
            break;
        }
        let each_version = EachVersion::merge(ancestor, sides, &reopened);
        merged = each_version.side_by_side(author, None);
        // Conflicts that overlap cannot be decided one by one, and a version may then be in no reading.
        if !merged.holds_words_of(sides, [ancestor, &base.text]) {
            merged = each_version.side_by_side(author, Some(&as_shown));
        }
    }
    let NoteReading { text, conflicts: new } = merged;
    let mut conflicts = Vec::new();
    for side in Side::BOTH.into_iter().filter(|&side| !open[side].is_empty()) {
        let transition = Transition::between(&sides[side].text, &text);
        conflicts.extend(
            open[side].iter().filter(|it| !reopened[side].contains(it)).filter_map(|it| transition.untouched(it)),
        );
    }
    let mut conflicts = [one_for_each_place(&text, conflicts), new].concat();
    let mut ids = HashSet::new();
    for conflict in &mut conflicts {
        while !ids.insert(conflict_id(conflict)) {
            conflict.serial += 1;
        }
    }
    // Each version was merged by itself, and none of those merges saw what the others show.
    let texts = [ancestor, &sides.earlier.text, &sides.later.text];
    NoteReading { text: with_hidden_words_tagged(text, &mut conflicts, texts), conflicts }
}

/// Both sides may list one place of the ancestor, each with its own saves as the authors. That is one conflict with the
/// versions of both.
fn one_for_each_place(text: &str, conflicts: Vec<Conflict<ChangeId>>) -> Vec<Conflict<ChangeId>> {
    let finder = LazyCell::new(|| Finder::new(text));
    let (mut joined, mut places) = (Vec::<Conflict<ChangeId>>::new(), HashMap::new());
    for conflict in conflicts {
        let rows = finder.filled_rows(&conflict);
        let first = if rows.is_empty() { joined.len() } else { *places.entry(rows).or_insert(joined.len()) };
        let Some(Conflict { versions, .. }) = joined.get_mut(first) else {
            joined.push(conflict);
            continue;
        };
        for answer in conflict.versions {
            let is_new = versions.iter().all(|known| known.listed_text() != answer.listed_text());
            versions.extend(is_new.then_some(answer));
        }
    }
    joined
}

/// One that both sides have counts as the earlier side's.
fn unanswered<'a>(base: &NoteReading, sides: &'a Sides<NoteReading>) -> Older<'a> {
    let (in_base, in_side, mut seen) = (base.ids(), Sides::new(|side| sides[side].ids()), HashSet::new());
    Sides::new(|side| {
        let is_answered = |id: Hash| in_base.contains(&id) && !in_side[side.other()].contains(&id);
        sides[side]
            .conflicts
            .iter()
            .filter(|it| !is_answered(conflict_id(it)) && seen.insert(conflict_id(it)))
            .collect()
    })
}

/// Those of which the merge has changed a line, or into which it has put one, and those that share a line with another:
/// one that both show, or one of the ancestor that both are about.
fn disturbed<'a>(open: &Older<'a>, sides: &Sides<NoteReading>, merged: &NoteReading) -> Older<'a> {
    if open.earlier.is_empty() && open.later.is_empty() {
        return Older::default();
    }
    let transitions = Sides::new(|side| Transition::between(&sides[side].text, &merged.text));
    let finder = &transitions.earlier.to;
    let filled_rows = |conflict: &Conflict<ChangeId>| finder.filled_rows(conflict);
    let disputed_anew = HashSet::<String>::from_iter(merged.conflicts.iter().flat_map(|conflict| keys(&conflict.was)));
    let rows_now = |side: Side, conflict| transitions[side].untouched(conflict).map(|followed| filled_rows(&followed));
    Sides::new(|side| {
        let of_other_side = open[side.other()].iter().filter_map(|it| rows_now(side.other(), *it));
        let disputed: HashSet<usize> =
            merged.conflicts.iter().map(filled_rows).chain(of_other_side).flatten().collect();
        let is_disturbed = |conflict: &&'a Conflict<ChangeId>| {
            rows_now(side, conflict).is_none_or(|rows| rows.iter().any(|row| disputed.contains(row)))
                || keys(&conflict.was).iter().any(|line| says_something(line) && disputed_anew.contains(line))
                || transitions[side].has_parted(conflict)
                || transitions[side].has_grown_a_row(conflict)
                || transitions[side].has_got_a_child(conflict)
        };
        open[side].iter().copied().filter(is_disturbed).collect()
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn two_conflicts_in_the_same_lines_become_one_with_all_their_versions() {
        let listed = |save: u8, list: &str| {
            let versions = [list, "Tea and jam."].map(|text| (ChangeId([save; 32]), text.to_owned()));
            Conflict::new(ConflictKind::Line, &format!("{list}\n\nTea and jam."), versions)
        };
        let both = vec![listed(1, "- tea\n- jam"), listed(2, "- jam\n- tea")];
        let [one] = &one_for_each_place("- tea\n- jam\n\nTea and jam.\n", both)[..] else { panic!() };
        assert_eq!(
            Vec::from_iter(one.versions.iter().map(|it| &it.text)),
            ["- tea\n- jam", "Tea and jam.", "- jam\n- tea"]
        );
    }
}
