//! Hands one side's edits over to the other where that side has rewrapped, split, joined, restyled or moved their words.

use std::collections::BTreeMap;
use std::ops::Range;

use super::passage::{Gap, Passage, plain_marker};
use super::splice::{Splice, Transfer};
use super::trace::Trace;
use super::{MAX_CONTESTED, Merge, Replacement, line_hunks};
use crate::note::diff::Hunk;

impl Merge {
    /// Returns the ancestor, and where its words stand in each side afterwards, unless no edits meet.
    pub(super) fn follow_words(&mut self) -> Option<(Passage, [Trace; 2])> {
        self.edits_meet().then_some(())?;
        let base = Passage::new(&self.base.lines);
        let trace = |merge: &Self| merge.sides.each_ref().map(|side| Trace::new(&base, &merge.base.lines, &side.lines));
        let mut traces = trace(self);
        // Edits of words go first, so that a side which only reshaped keeps its shape exactly.
        for (editor, with_shape) in [(1, false), (0, false), (1, true), (0, true)] {
            let (edited, reshaped) = (&traces[editor], &traces[1 - editor]);
            let transfer = Transfer { base: &base, edited, reshaped, with_shape };
            let (mut splices, mut undone) = (Splices::default(), Vec::new());
            for edit in edited.edits(&base) {
                let edit = widened(&transfer, edit);
                let is_free = undone.last().is_none_or(|last: &Replacement| last.range.end <= edit.new.start);
                if is_free
                    && needs_following(&transfer, &edit)
                    && transfer.splices(&edit).is_some_and(|it| splices.add(it))
                {
                    undone.push(Replacement { range: edit.new, lines: self.base.lines[edit.old].to_vec() });
                }
            }
            if !undone.is_empty() {
                let lines = splices.applied_to(&reshaped.side.text).split_terminator('\n').map(str::to_owned).collect();
                self.replace(2 - editor, vec![Replacement { range: 0..reshaped.side.line_count(), lines }]);
                self.replace(1 + editor, undone);
                self.edits_meet().then_some(())?;
                traces = trace(self);
            }
        }
        Some((base, traces))
    }

    /// Whether both sides changed one line, or one added a line among those that the other changed.
    fn edits_meet(&self) -> bool {
        let [one, other] = self.sides.each_ref().map(|side| line_hunks(&self.base.lines, &side.lines));
        let overlaps = one.iter().flat_map(|Hunk { old, .. }| {
            let met = other[other.partition_point(|it| it.old.end <= old.start)..].iter();
            met.take_while(|it| it.old.start < old.end).map(|it| it.old.start.max(old.start)..it.old.end.min(old.end))
        });
        let bytes = overlaps.map(|lines| self.base.lines[lines].iter().map(String::len).sum::<usize>());
        bytes.reduce(|all, more| all + more).is_some_and(|bytes| bytes <= MAX_CONTESTED)
    }
}

/// Lines that were added in the middle of a paragraph are an edit of the line above, and a break in it one of both its neighbours.
fn widened(Transfer { base, edited, reshaped, .. }: &Transfer, edit: Hunk) -> Hunk {
    let Hunk { old, new } = &edit;
    let within = |passage: &Passage, lines: &Range<usize>| {
        let tokens = passage.tokens_of(lines.clone());
        (tokens.start..=tokens.end).all(|token| passage.gap(token) == Gap::Soft)
    };
    let is_inside = old.is_empty() && within(base, old);
    if !is_inside
        || edited.is_changed[old.start - 1]
        || !reshaped.is_changed[old.start - 1]
        || !reshaped.is_changed[old.start]
    {
        return edit;
    }
    let is_break = edited.side.tokens_of(new.clone()).is_empty() && !edited.is_changed[old.start];
    let below = usize::from(is_break);
    if is_break || within(&edited.side, new) {
        Hunk { old: old.start - 1..old.end + below, new: new.start - 1..new.end + below }
    } else {
        edit
    }
}

/// False where the lines merge rightly by themselves, or are no prose.
fn needs_following(Transfer { base, edited, reshaped, .. }: &Transfer, edit: &Hunk) -> bool {
    let Hunk { old, new } = edit;
    let is_code = base.is_code[old.clone()].contains(&true) || edited.side.is_code[new.clone()].contains(&true);
    let tokens = base.tokens_of(old.clone());
    if !old.clone().any(|line| reshaped.is_changed[line]) || tokens.is_empty() {
        return false;
    }
    let heir = |line: usize| reshaped.heir(base, line);
    let has_left = |heir: usize| reshaped.seam.is_some_and(|seam| heir > seam);
    let is_as_it_was =
        |line: usize| heir(line).is_some_and(|heir| !has_left(heir) && reshaped.side.line(heir) == base.line(line));
    let mut lines = old.clone().filter(|&line| !base.tokens_of(line..line + 1).is_empty());
    if new.is_empty() {
        // The weave follows a line that moves, and lists one that was moved and deleted.
        let is_move = tokens.clone().any(|token| edited.to[token].is_some());
        return !is_code && !lines.all(|line| is_as_it_was(line) || (is_move && heir(line).is_some()));
    }
    // Where both sides kept the lines whole, several in one edit have only changed their order.
    if old.len() > 1 && !edited.reflows(base, edit) && lines.all(|line| heir(line).is_some_and(|it| !has_left(it))) {
        return false;
    }
    let Some(heir) = heir(old.start).filter(|_| (old.len(), new.len()) == (1, 1)) else { return !is_code };
    let stretch = reshaped.stretches.partition_point(|stretch| stretch.old.end <= old.start);
    let is_in_place = reshaped.stretches.get(stretch).is_some_and(|stretch| stretch.new.contains(&heir))
        && plain_marker(reshaped.side.line(heir)) == plain_marker(base.line(old.start));
    let is_reworded = tokens.clone().any(|token| base.tokens[token].is_word && reshaped.to[token].is_none())
        || reshaped
            .side
            .tokens_of(heir..heir + 1)
            .any(|it| reshaped.side.tokens[it].is_word && reshaped.from[it].is_none());
    let is_same = reshaped.side.line(heir) == edited.side.line(new.start);
    has_left(heir) || !(is_code || is_same || is_as_it_was(old.start) || (is_in_place && is_reworded))
}

/// Changes to one text that do not overlap, by where they start and end.
#[derive(Default)]
struct Splices(BTreeMap<(usize, usize), String>);

impl Splices {
    /// Adds all of them or none.
    fn add(&mut self, splices: Vec<Splice>) -> bool {
        let mut added = Vec::new();
        for Splice { bytes, text } in splices {
            let key = (bytes.start, bytes.end);
            let overlaps = self.0.range(..key).next_back().is_some_and(|(before, _)| before.1 > key.0)
                || self.0.range(key..).next().is_some_and(|(after, _)| after.0 < key.1 || *after == key);
            if overlaps {
                added.iter().for_each(|key| drop(self.0.remove(key)));
                return false;
            }
            self.0.insert(key, text);
            added.push(key);
        }
        true
    }

    fn applied_to(&self, old: &str) -> String {
        let (mut new, mut done) = (String::new(), 0);
        for ((start, end), text) in &self.0 {
            new.extend([&old[done..*start], text]);
            done = *end;
        }
        new + &old[done..]
    }
}
