//! What becomes, in a merge, of the conflicts that its ancestor and its sides had already.
//!
//! One whose lines the merge leaves alone stays as it is. Where the other side has changed its place too, a text that
//! shows two versions would mislead the merge and its check. So each version is merged by itself, and whatever the
//! results differ in becomes one conflict.

use std::collections::HashSet;

use super::line_keys::{key, words};
use crate::conflict::{Answer, Conflict, ConflictKind, Finder, Transition, side_by_side};
use crate::merge::{self, Merged, Side, Sides};
use crate::note::{ChangeId, Hash, conflict_id};
use crate::text::markdown::is_blank;
use crate::text::plain_lines;

/// A version of a note.
pub struct NoteReading {
    pub text: String,
    pub conflicts: Vec<Conflict<ChangeId>>,
}

impl NoteReading {
    fn ids(&self) -> HashSet<Hash> {
        self.conflicts.iter().map(conflict_id).collect()
    }

    /// Whether each word of the sides is here or listed, unless one of the `older` texts had it and it may have been deleted.
    fn holds_words_of(&self, sides: &Sides<Self>, older: [&str; 2]) -> bool {
        let listed = self.conflicts.iter().flat_map(|conflict| &conflict.versions).map(|answer| answer.text.as_str());
        let all = words(older.into_iter().chain([self.text.as_str()]).chain(listed));
        Side::BOTH.iter().all(|&side| words(plain_lines(&sides[side].text).map(key)).has_only_words_of(&all))
    }
}

/// Names the save that made one version of a new conflict.
pub type Author<'a> = &'a dyn Fn(&Conflict<Side>, &Answer<Side>) -> ChangeId;

type Older<'a> = Sides<Vec<&'a Conflict<ChangeId>>>;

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
    let are_rivals = |conflict: &&Conflict<_>| {
        let choices = Side::BOTH.map(|side| transitions[side].choice(conflict));
        matches!(choices, [Some(one), Some(other)] if one != other)
    };
    let rivals = closed.into_iter().filter(are_rivals);
    let undone = Vec::from_iter(rivals.map(|it| (it, Answer::new(it.versions[0].by, &it.was))));
    Finder::new(&ancestor).choosing(undone.iter().map(|(conflict, was)| (*conflict, was)))
}

/// The merge of two sides, with its own conflicts and the older ones that neither side has answered.
pub fn merge_sides(ancestor: &str, base: &NoteReading, sides: &Sides<NoteReading>, author: Author) -> NoteReading {
    let open = unanswered(base, sides);
    let merged = merge::merge(Sides::new(|side| sides[side].text.as_str()).with_base(ancestor));
    let (as_shown, conflicts) =
        (merged.text.clone(), merged.conflicts.into_iter().map(|it| it.credited(author)).collect());
    let (mut merged, mut reopened, in_base) =
        (NoteReading { text: merged.text, conflicts }, Older::default(), base.ids());
    // Merging the versions of one conflict may change the lines of the next, as when a table is padded anew.
    loop {
        let (disturbed, count) = (disturbed(&open, sides, &merged), reopened.earlier.len() + reopened.later.len());
        for side in Side::BOTH {
            // One that the ancestor shows too misleads nobody.
            let is_reopened = |it: &&Conflict<_>| {
                reopened[side].contains(it) || (disturbed[side].contains(it) && !in_base.contains(&conflict_id(it)))
            };
            reopened[side] = open[side].iter().copied().filter(is_reopened).collect();
        }
        if reopened.earlier.len() + reopened.later.len() == count {
            break;
        }
        merged = merge_each_version(ancestor, sides, &reopened, author, None);
        // Conflicts that overlap cannot be decided one by one, and a version may then be in no reading.
        if !merged.holds_words_of(sides, [ancestor, &base.text]) {
            merged = merge_each_version(ancestor, sides, &reopened, author, Some(&as_shown));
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
    conflicts.extend(new);
    let mut ids = HashSet::new();
    for conflict in &mut conflicts {
        while !ids.insert(conflict_id(conflict)) {
            conflict.serial += 1;
        }
    }
    NoteReading { text, conflicts }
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

/// Those of which the merge has changed a line, or into which it has put one, and those that share a line with another.
fn disturbed<'a>(open: &Older<'a>, sides: &Sides<NoteReading>, merged: &NoteReading) -> Older<'a> {
    if open.earlier.is_empty() && open.later.is_empty() {
        return Older::default();
    }
    let transitions = Sides::new(|side| Transition::between(&sides[side].text, &merged.text));
    let finder = &transitions.earlier.to;
    let filled_rows = |conflict: &Conflict<ChangeId>| {
        Vec::from_iter(finder.find(conflict).into_iter().flatten().filter(|&row| !is_blank(finder.line(row))))
    };
    let rows_now = |side: Side, conflict| transitions[side].untouched(conflict).map(|followed| filled_rows(&followed));
    Sides::new(|side| {
        let of_other_side = open[side.other()].iter().filter_map(|it| rows_now(side.other(), *it));
        let disputed: HashSet<usize> =
            merged.conflicts.iter().map(filled_rows).chain(of_other_side).flatten().collect();
        let is_disturbed = |conflict: &&'a Conflict<ChangeId>| {
            rows_now(side, conflict).is_none_or(|rows| rows.iter().any(|row| disputed.contains(row)))
                || transitions[side].has_parted(conflict)
                || transitions[side].has_grown_a_row(conflict)
        };
        open[side].iter().copied().filter(is_disturbed).collect()
    })
}

/// The side's text with each conflict decided for its first version, then for its second, and so on.
fn decided_each_way<'a>(text: &str, conflicts: &[&'a Conflict<ChangeId>]) -> Vec<(String, Vec<&'a Answer<ChangeId>>)> {
    let (finder, own) =
        (Finder::new(text), |it: &'a Conflict<ChangeId>| it.versions.iter().filter(|it| it.carries_to.is_none()));
    let ways = conflicts.iter().map(|it| own(it).count()).max().unwrap_or(1);
    let decided = |way: usize| {
        let choices = Vec::from_iter(conflicts.iter().filter_map(|&it| Some((it, own(it).take(way + 1).last()?))));
        (finder.choosing(choices.iter().copied()), choices.into_iter().map(|(_, answer)| answer).collect())
    };
    (0..ways).map(decided).collect()
}

/// `further` is one more reading of the note, to be set beside those that the versions give.
fn merge_each_version(
    ancestor: &str,
    sides: &Sides<NoteReading>,
    older: &Older,
    author: Author,
    further: Option<&str>,
) -> NoteReading {
    let ways = Sides::new(|side| decided_each_way(&sides[side].text, &older[side]));
    // Every pair, since a version that both sides list is undone by a merge with any other.
    let pairs = ways.earlier.iter().flat_map(|earlier| ways.later.iter().map(move |later| Sides { earlier, later }));
    let merges = Vec::from_iter(
        pairs.map(|pair| (pair, merge::merge(Sides::new(|side| pair[side].0.as_str()).with_base(ancestor)))),
    );
    // A conflict that comes up whichever version is merged is one of its own.
    let is_apart = |conflict: &Conflict<Side>| {
        merges.iter().all(|(_, merged)| merged.conflicts.iter().any(|other| other.versions == conflict.versions))
    };
    // An edit that merges with one version, and not with a deletion, is no version of its own beside that merge.
    let is_clean = |merged: &Merged| merged.conflicts.iter().all(is_apart);
    let merges_cleanly = |side: Side, text: &str| merges.iter().any(|(pair, it)| pair[side].0 == text && is_clean(it));
    let readings = merges.iter().flat_map(|(pair, merged)| {
        let is_deletion =
            !is_clean(merged) && merged.conflicts.iter().all(|it| is_apart(it) || it.kind == ConflictKind::Deleted);
        let sides = Side::BOTH.into_iter().filter(move |&side| !(is_deletion && merges_cleanly(side, &pair[side].0)));
        sides.map(|side| (merged.favouring(side, |it| !is_apart(it)), side, &pair[side].1))
    });
    let further = further.map(|text| (text.to_owned(), Side::Earlier, &ways.earlier[0].1));
    let readings = Vec::from_iter(readings.chain(further));

    let reopened = [&older.earlier[..], &older.later].concat();
    let (text, differences) = side_by_side(&Vec::from_iter(readings.iter().map(|(text, ..)| text.as_str())), &reopened);
    let credit = |conflict: &Conflict<usize>, answer: &Answer<usize>| {
        // The version of an older conflict that it is, or else the side that wrote it.
        let all = readings.iter().flat_map(|(_, _, chosen)| chosen.iter());
        let (_, side, chosen) = &readings[answer.by];
        let older = all.clone().find(|it| it.text == answer.text).or(chosen.first());
        let as_new = Conflict { was: conflict.was.clone(), ..Conflict::new(conflict.kind, "", []) };
        older.map_or_else(|| author(&as_new, &Answer::new(*side, &answer.text)), |older| older.by)
    };
    let first = &merges[0].1;
    let transition = Transition::between(&first.text, &text);
    let apart = first.conflicts.iter().filter(|it| is_apart(it)).filter_map(|it| transition.untouched(it));
    let conflicts =
        differences.into_iter().map(|it| it.credited(credit)).chain(apart.map(|it| it.credited(author))).collect();
    NoteReading { text, conflicts }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_version_that_the_ancestor_has_and_both_sides_list_stays() {
        let save = ChangeId([0; 32]);
        let disputed = |hours: [&str; 2]| {
            let versions = hours.map(|hour| (save, hour.to_owned()));
            let conflicts = vec![Conflict::new(ConflictKind::Line, &hours.join("\n"), versions)];
            NoteReading { text: format!("Opens at\n{}\n", hours.join("\n")), conflicts }
        };
        let sides = Sides { earlier: disputed(["ten", "six"]), later: disputed(["six", "noon"]) };
        let older = Sides::new(|side| Vec::from_iter(&sides[side].conflicts));
        let merged = merge_each_version("Opens at\nsix\n", &sides, &older, &|_, _| save, None);
        assert_eq!(merged.text, "Opens at\nten\nnoon\nsix\n");
    }
}
