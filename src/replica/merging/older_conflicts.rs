//! What becomes, in a merge, of the conflicts that its ancestor and its sides had already.

use std::collections::{HashMap, HashSet};

use crate::conflict::{Answer, Conflict, ConflictKind, Finder, Passage};
use crate::merge::{Side, Sides};
use crate::note::{ChangeId, Hash};
use crate::text::markdown::{is_blank, without_number};

/// A version of a note.
pub struct Reading {
    pub text: String,
    pub conflicts: Vec<Conflict<ChangeId>>,
}

impl Reading {
    fn ids(&self) -> HashSet<Hash> {
        self.conflicts.iter().map(Conflict::id).collect()
    }
}

/// The ancestor's text, with each place that the sides have decided in two ways as it read before its conflict.
///
/// From a text that shows both versions, each side's choice deletes the other's, and a merge would delete both.
pub fn before_rival_answers(base: &Reading, sides: &Sides<Reading>) -> String {
    let open = Sides::new(|side| sides[side].ids());
    let is_closed = |conflict: &&Conflict<_>| Side::BOTH.iter().all(|&side| !open[side].contains(&conflict.id()));
    let closed = Vec::from_iter(base.conflicts.iter().filter(is_closed));
    if closed.is_empty() {
        return base.text.clone();
    }
    let passages = Sides::new(|side| Passage::between(&base.text, &sides[side].text));
    let are_rivals = |conflict: &&Conflict<_>| {
        let choices = Side::BOTH.map(|side| passages[side].choice(conflict));
        matches!(choices, [Some(one), Some(other)] if one != other)
    };
    let undone =
        Vec::from_iter(closed.into_iter().filter(are_rivals).map(|it| (it, Answer::new(it.versions[0].by, &it.was))));
    Finder::new(&base.text).choosing(undone.iter().map(|(conflict, was)| (*conflict, was)))
}

/// The `new` conflicts of a merge that gave `text`, with the older ones that no side has answered.
pub fn joined(
    base: &Reading,
    sides: &Sides<Reading>,
    text: &str,
    new: Vec<Conflict<Side>>,
    author: impl Fn(&Conflict<Side>, &Answer<Side>) -> ChangeId,
) -> Vec<Conflict<ChangeId>> {
    let (in_base, in_side) = (base.ids(), Sides::new(|side| sides[side].ids()));
    let credited = |conflict: Conflict<Side>| {
        (Vec::from_iter(conflict.versions.iter().map(|answer| answer.by)), conflict.credited(&author))
    };
    let mut new = Vec::from_iter(new.into_iter().map(credited));
    let (mut older, mut seen) = (Vec::new(), HashSet::new());
    for side in Side::BOTH.into_iter().filter(|&side| !sides[side].conflicts.is_empty()) {
        let passage = Passage::between(&sides[side].text, text);
        // The new conflicts that dispute each line of this side.
        let mut disputing = HashMap::<String, Vec<usize>>::new();
        for (at, (by, conflict)) in new.iter().enumerate() {
            let own =
                conflict.versions.iter().zip(by).filter(|(_, by)| **by == side).flat_map(|(it, _)| it.text.lines());
            own.filter(|line| !is_blank(line))
                .for_each(|line| disputing.entry(without_number(line)).or_default().push(at));
        }
        let is_answered = |id: Hash| in_base.contains(&id) && !in_side[side.other()].contains(&id);
        for conflict in sides[side].conflicts.iter().filter(|it| !is_answered(it.id()) && seen.insert(it.id())) {
            let Some(followed) = passage.edited(conflict) else { continue };
            let rows = passage.to.find(&followed).unwrap_or_default();
            let mut candidates =
                conflict.shown.iter().filter_map(|line| disputing.get(&without_number(line))).flatten();
            // Equal lines may be disputed in two places. A value that no longer shows has no rows to go by.
            let is_here = |at: &&usize| {
                rows.is_empty()
                    || passage.to.find(&new[**at].1).is_some_and(|own| own.iter().any(|row| rows.contains(row)))
            };
            match candidates.find(is_here).map(|&at| &mut new[at]) {
                Some((sides, new)) if can_nest(conflict, new) => nest(conflict, side, sides, new, &rows, &passage.to),
                _ => older.push(followed),
            }
        }
    }
    let mut all = Vec::from_iter(older.into_iter().chain(new.into_iter().map(|(_, conflict)| conflict)));
    let mut ids = HashSet::new();
    for conflict in &mut all {
        while !ids.insert(conflict.id()) {
            conflict.serial += 1;
        }
    }
    all
}

/// Where versions differ in their place or their meaning, they are no texts that could stand for each other.
fn can_nest(older: &Conflict<ChangeId>, new: &Conflict<ChangeId>) -> bool {
    ![older.kind, new.kind].contains(&ConflictKind::Meaning)
}

/// Makes one conflict of two over the same lines: `side`'s version in `new` becomes one for each version of `older`.
///
/// `sides` tells whose each version of `new` is, and `rows` are where `older` stands in the merged text.
fn nest(
    older: &Conflict<ChangeId>,
    side: Side,
    sides: &mut Vec<Side>,
    new: &mut Conflict<ChangeId>,
    rows: &[usize],
    merged: &Finder,
) {
    let mut all_rows = [merged.find(new).unwrap_or_default(), rows.to_vec()].concat();
    all_rows.sort_unstable();
    all_rows.dedup();
    // What `older` shows beside `new`'s lines is part of the place now, so the other side's version replaces it too.
    let mut versions = Vec::<(Side, Answer<ChangeId>)>::new();
    for (&by, answer) in sides.iter().zip(&new.versions) {
        let expanded = if by == side { with_each_version(&answer.text, older) } else { vec![answer.clone()] };
        for answer in expanded {
            if !versions.iter().any(|(_, other)| other.text == answer.text) {
                versions.push((by, answer));
            }
        }
    }
    (*sides, new.versions) = versions.into_iter().unzip();
    if new.kind == ConflictKind::Deleted || older.kind.withholds() && !new.kind.withholds() {
        new.kind = older.kind;
    }
    merged.anchor(new, &all_rows);
}

/// `passage` holds some or all of a conflict's lines. This is how it reads with each version in their place.
fn with_each_version(passage: &str, conflict: &Conflict<ChangeId>) -> Vec<Answer<ChangeId>> {
    let is_disputed = |line: &str| {
        !is_blank(line) && conflict.shown.iter().any(|shown| without_number(shown) == without_number(line))
    };
    let lines = Vec::from_iter(passage.lines());
    let start = lines.iter().position(|line| is_disputed(line)).unwrap_or(lines.len());
    let end = lines.iter().rposition(|line| is_disputed(line)).map_or(start, |last| last + 1);
    let between =
        Vec::from_iter(lines[start..end].iter().copied().filter(|line| !is_blank(line) && !is_disputed(line)));
    let with = |answer: &Answer<ChangeId>| {
        let all = lines[..start].iter().copied().chain(answer.text.lines());
        Answer::new(answer.by, [&Vec::from_iter(all)[..], &between, &lines[end..]].concat().join("\n"))
    };
    conflict.versions.iter().filter(|answer| answer.carries_to.is_none()).map(with).collect()
}
