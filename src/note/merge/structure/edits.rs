//! Cuts what one side changed into edits that share no words, so that each is followed or not by itself.

use std::ops::Range;

use super::passage::{Passage, plain_marker};
use super::trace::Trace;
use crate::note::change::List;
use crate::note::diff::Hunk;
use crate::note::merge::markdown::{is_blank, is_list_item};
use crate::note::merge::successors::successors;

impl Trace {
    /// Each is lines of the ancestor and the lines that they became.
    pub fn edits(&self, base: &Passage) -> Vec<Hunk> {
        self.stretches.iter().flat_map(|stretch| cut(base, self, stretch)).collect()
    }

    /// The one line that a line of the ancestor became, if it took in no other's words.
    pub fn heir(&self, base: &Passage, line: usize) -> Option<usize> {
        let own = base.tokens_of(line..line + 1);
        let all = self.side.tokens_beside(own.clone().find_map(|token| self.to[token])?);
        let is_alone = own.clone().filter_map(|token| self.to[token]).all(|place| all.contains(&place))
            && all.clone().filter_map(|place| self.from[place]).all(|token| own.contains(&token));
        is_alone.then(|| self.side.tokens[all.start].line)
    }

    /// Whether an edit changed nothing but spaces, bullet style and numbers.
    pub fn only_pads(&self, base: &Passage, Hunk { old, new }: &Hunk) -> bool {
        let said = |passage: &Passage, line: usize| {
            let tokens = passage.tokens_of(line..line + 1).map(|token| passage.said(token).to_owned());
            (plain_marker(passage.line(line)), Vec::from_iter(tokens))
        };
        old.clone().map(|line| said(base, line)).eq(new.clone().map(|line| said(&self.side, line)))
    }

    /// Whether an edit split or joined lines.
    pub fn reflows(&self, base: &Passage, edit: &Hunk) -> bool {
        let is_found = |line: usize| base.tokens_of(line..line + 1).any(|token| self.to[token].is_some());
        edit.old.clone().any(|line| is_found(line) && self.heir(base, line).is_none())
    }
}

fn cut(base: &Passage, edited: &Trace, stretch: &Hunk) -> Vec<Hunk> {
    let mut linked: Vec<Hunk> = Vec::new();
    for line in stretch.old.clone() {
        let places = base.tokens_of(line..line + 1).filter_map(|token| edited.to[token]);
        let places = places.map(|place| edited.side.tokens[place].line).filter(|it| stretch.new.contains(it));
        let Some((first, last)) = places.clone().min().zip(places.max()) else { continue };
        let mut edit = Hunk { old: line..line + 1, new: first..last + 1 };
        while let Some(Hunk { old, new }) = linked.pop_if(|previous| previous.new.end > edit.new.start) {
            edit = Hunk { old: old.start..edit.old.end, new: new.start.min(edit.new.start)..new.end.max(edit.new.end) };
        }
        linked.push(edit);
    }
    let end = Hunk { old: stretch.old.end..stretch.old.end, new: stretch.new.end..stretch.new.end };
    let (mut edits, mut done) = (Vec::new(), (stretch.old.start, stretch.new.start));
    for edit in linked.into_iter().chain([end]) {
        let Hunk { old, new } = trimmed(base, &edited.side, done.0..edit.old.start, done.1..edit.new.start);
        if old.len() == new.len() {
            edits.extend(old.zip(new).map(|(old, new)| Hunk { old: old..old + 1, new: new..new + 1 }));
        } else {
            edits.extend(by_item(base, &edited.side, Hunk { old, new }));
        }
        done = (edit.old.end, edit.new.end);
        edits.push(edit);
    }
    edits.retain(|edit| {
        base.text[base.bytes_of(edit.old.clone())] != edited.side.text[edited.side.bytes_of(edit.new.clone())]
    });
    // A sentence that is deleted from a wrapped paragraph is one edit, though it takes a whole line and a part of another.
    edits.dedup_by(|next, last| {
        let is_one = (last.old.end, last.new.end) == (next.old.start, next.new.start)
            && last.new.is_empty() != next.new.is_empty()
            && !base.starts_sentence(base.tokens_of(next.old.clone()).start);
        if is_one {
            (last.old.end, last.new.end) = (next.old.end, next.new.end);
        }
        is_one
    });
    edits
}

/// In a list, an item whose words were not found again may still be known by its likeness.
fn by_item(base: &Passage, side: &Passage, edit: Hunk) -> Vec<Hunk> {
    let [old, new] =
        [(base, &edit.old), (side, &edit.new)].map(|(it, lines)| Vec::from_iter(lines.clone().map(|at| it.line(at))));
    if !old.iter().chain(&new).all(|line| is_list_item(line)) {
        return vec![edit];
    }
    let pairs = successors(List::Lines, &old, &new).into_iter().zip(edit.old.start..);
    let (mut edits, mut done) = (Vec::new(), (edit.old.start, edit.new.start));
    for (old, new) in pairs.filter_map(|(new, old)| Some((old, edit.new.start + new?))) {
        edits.extend([Hunk { old: done.0..old, new: done.1..new }, Hunk { old: old..old + 1, new: new..new + 1 }]);
        done = (old + 1, new + 1);
    }
    edits.push(Hunk { old: done.0..edit.old.end, new: done.1..edit.new.end });
    edits
}

/// Without the blank lines around it, unless it deletes or adds them with whole lines.
fn trimmed(base: &Passage, side: &Passage, old: Range<usize>, new: Range<usize>) -> Hunk {
    let margins = |passage: &Passage, lines: &Range<usize>| {
        let is_margin = |line: &usize| is_blank(passage.line(*line));
        (lines.clone().take_while(is_margin).count(), lines.clone().rev().take_while(is_margin).count())
    };
    let (ours, theirs) = (margins(base, &old), margins(side, &new));
    if ours.0 < old.len() && theirs.0 < new.len() {
        return Hunk { old: old.start + ours.0..old.end - ours.1, new: new.start + theirs.0..new.end - theirs.1 };
    }
    let top = ours.0.min(theirs.0);
    let bottom = ours.1.min(theirs.1).min(old.len().min(new.len()) - top);
    Hunk { old: old.start + top..old.end - bottom, new: new.start + top..new.end - bottom }
}
