//! Finds what became of each line and word of the ancestor in one side's text. What is not certain stays untraced.
//!
//! Equal lines are paired first (`lines`), then the words of the lines that are left (`sentences`). A table's header then
//! follows its rows (`headers`), and a template's line its owner (`forms`). From all that follow the [`Group`]s: which lines
//! turned into which (`groups`).

mod forms;
mod groups;
mod headers;
mod lines;
mod sentences;

use std::ops::Range;

use super::body::Body;
use super::pairing::Pairing;
use super::three::{Side, Sides, Three, spread};
use crate::text::diff::Hunk;

/// Lines of the ancestor, and the lines of a side that hold their words, in the same order.
#[derive(Clone, Debug)]
pub struct Group {
    pub old: Range<usize>,
    pub new: Range<usize>,
    /// The new lines only stand where the old ones stood, and say something else.
    pub is_rewritten: bool,
    /// It is among the groups that kept their order.
    pub has_stayed: bool,
}

impl Group {
    /// Whether lines were split, joined or rewrapped.
    pub fn is_reflowed(&self) -> bool {
        self.old.len() != 1 || self.new.len() != 1
    }
}

pub struct Trace {
    /// Only within groups.
    pub tokens: Pairing,
    /// In the ancestor's order.
    pub groups: Vec<Group>,
    /// The groups of one line that became one line.
    pub lines: Pairing,
    /// For each line of the ancestor, whether its group has stayed.
    pub has_stayed: Vec<bool>,
    /// The tokens of each sentence, or part of one, that left its group word for word. To the groups it was deleted and
    /// written anew.
    pub moved_words: Vec<Hunk>,
}

impl Trace {
    pub fn new(old: &Body, new: &Body) -> Self {
        let (mut equal_lines, changed) = lines::pair_equal(old, new);
        let mut tokens = Pairing::new(old.tokens.len(), new.tokens.len());
        for (line, edit) in lines::take_back_doubtful_moves(&mut equal_lines, old, new, &changed) {
            lines::pair_words_of([old, new], [line, edit], &mut tokens);
        }
        for (line, heir) in equal_lines.heirs.iter().enumerate().filter_map(|(line, heir)| Some((line, (*heir)?))) {
            tokens.pair_all(old.lines[line].tokens.clone(), new.lines[heir].tokens.clone());
        }
        sentences::pair_words(old, new, &changed, &mut tokens);
        headers::follow_rows(old, new, &mut equal_lines, &mut tokens);
        let replaced = forms::follow_owners(old, new, &mut equal_lines, &mut tokens);
        groups::of(old, new, &equal_lines, tokens, &replaced)
    }

    /// The groups that have any of these old lines.
    pub fn groups_in(&self, lines: Range<usize>) -> &[Group] {
        let first = self.groups.partition_point(|group| group.old.end <= lines.start);
        &self.groups[first..self.groups.partition_point(|group| group.old.start < lines.end).max(first)]
    }

    pub fn group_of(&self, line: usize) -> Option<&Group> {
        self.groups_in(line..line + 1).first()
    }

    /// What turns these old tokens into these new ones.
    pub fn edits(&self, within: Hunk) -> Vec<Hunk> {
        let (mut edits, mut next) = (Vec::new(), (within.old.start, within.new.start));
        let kept = within.old.clone().filter_map(|old| Some((old, self.tokens.heirs[old]?)));
        for (old, new) in kept.filter(|(_, new)| within.new.contains(new)).chain([(within.old.end, within.new.end)]) {
            if new >= next.1 {
                edits.extend((next != (old, new)).then_some(Hunk { old: next.0..old, new: next.1..new }));
                next = (old + 1, new + 1);
            }
        }
        edits
    }
}

/// The three bodies of a merge, with the ancestor traced into both sides.
pub struct Versions<'a> {
    pub bodies: Three<Body<'a>>,
    pub traces: Sides<Trace>,
}

impl<'a> Versions<'a> {
    pub fn new(texts: Three<&'a str>) -> Self {
        let [base, earlier, later] = spread(texts.into_array(), texts.later.len(), |text| Body::parse(text));
        let bodies = Three { base, earlier, later };
        let [earlier, later] = spread(Side::BOTH, texts.later.len(), |&side| Trace::new(&bodies.base, &bodies[side]));
        Self { bodies, traces: Sides { earlier, later } }
    }
}
