//! Turns a saved text into the operations that make the view show exactly that text.

use std::borrow::Cow;
use std::collections::{HashMap, HashSet};
use std::ops::Range;

use super::change::{Actor, List, Op, OpId, Register, Target};
use super::markdown::{fence, says_something};
use super::text::Text;
use super::view::{Dispute, Row};
use super::weave::{LineIx, ValueIx, Weave};
use super::words::Bag;
use super::{Meta, NotePath, State, diff, frontmatter};

/// How many lines ahead a changed line is looked for.
const LOOKAHEAD: usize = 24;
/// The likeness from which a changed line is an edit of the old one.
const RESEMBLES: usize = 40;

/// What one change does. Whatever is `None` stays as it is.
#[derive(Default)]
pub struct Edit<'a> {
    pub text: Option<&'a str>,
    pub path: Option<&'a NotePath>,
    pub state: Option<State>,
    /// Rewrites this line even if it reads the same, which ends its dispute.
    pub settles: Option<&'a Dispute>,
    pub meta: Meta,
}

struct Ops<'a> {
    weave: &'a Weave,
    ops: Vec<Op>,
    first: OpId,
}

impl Weave {
    pub fn ops_for(&self, edit: &Edit, actor: Actor, counter: u64) -> Vec<Op> {
        let mut ops = Ops { weave: self, ops: Vec::new(), first: OpId { counter, actor } };
        if let Some(path) = edit.path {
            ops.set(Register::Path, path.as_str());
        }
        if let Some(state) = edit.state {
            ops.set(Register::State, &state.to_string());
        }
        if let Some(text) = edit.text.map(Text::parse) {
            let flag = |on: bool| if on { "yes" } else { "" };
            let style = text.style;
            for (register, value) in [
                (Register::Bom, flag(style.bom)),
                (Register::Crlf, flag(style.crlf)),
                (Register::Unended, flag(style.unended)),
                (Register::Fences, &text.fences),
            ] {
                if self.setting(register) != value {
                    ops.set(register, value);
                }
            }
            let forced = edit.settles.map(|dispute| dispute.line);
            ops.rewrite(List::Properties, &text.properties, forced);
            ops.rewrite(List::Lines, &text.lines, forced);
        }
        ops.ops
    }
}

impl Ops<'_> {
    fn set(&mut self, register: Register, value: &str) {
        let replaces = self.weave.register(register).iter().map(|&value| self.weave.values[value].op).collect();
        self.ops.push(Op { target: Target::Register(register), value: Some(value.into()), replaces });
    }

    fn rewrite(&mut self, list: List, new: &[Cow<str>], forced: Option<LineIx>) {
        let rows = self.weave.rows(list);
        let old: Vec<&str> = rows.iter().map(|row| &*row.text).collect();
        let new: Vec<&str> = new.iter().map(AsRef::as_ref).collect();
        let successors = successors(list, &old, &new);
        let mut sources: Vec<Option<LineIx>> = vec![None; new.len()];
        // A frame's fences show only for the sake of what it holds. A save that touches it decides on them.
        let mut fences = HashMap::new();
        for frame in if list == List::Lines { self.weave.frames() } else { Vec::new() } {
            let block = self.weave.frame_rows(frame, &rows);
            let stands = |at: usize| {
                let expected = successors[block.start].map(|first| first + at - block.start);
                forced != Some(rows[at].line)
                    && successors[at].is_some_and(|to| Some(to) == expected && new[to] == old[at])
            };
            if !block.clone().all(stands) {
                fences.extend(frame.fences.map(|value| (self.weave.values[value].line, value)));
            }
        }
        let mut start = 0;
        for group in rows.chunk_by(|one: &Row, other: &Row| one.line == other.line) {
            let (line, own) = (group[0].line, &successors[start..start + group.len()]);
            start += group.len();
            let stands = |(offset, row): (usize, &Row)| {
                own[offset].is_some_and(|at| Some(at) == own[0].map(|first| first + offset) && new[at] == row.text)
            };
            if forced != Some(line) && !fences.contains_key(&line) && group.iter().enumerate().all(stands) {
                own.iter().flatten().for_each(|&at| sources[at] = Some(line));
                continue;
            }
            // The first row that is left keeps the line, and any other becomes a line of its own.
            let heir = own.iter().flatten().next().copied();
            heir.into_iter().for_each(|at| sources[at] = Some(line));
            let values = self.weave.lines[line].live.iter().chain(fences.get(&line));
            self.replace(list, values.copied(), heir.map(|at| new[at]));
        }
        let mut parent = None;
        for (text, source) in new.iter().zip(sources) {
            parent = match source {
                Some(line) => self.weave.slots[self.weave.lines[line].slot].element,
                None => {
                    let id = OpId { counter: self.first.counter + self.ops.len() as u64, ..self.first };
                    self.ops.push(Op {
                        target: Target::After(list, parent),
                        value: Some((*text).into()),
                        replaces: Vec::new(),
                    });
                    Some(id)
                }
            };
        }
    }

    /// Replaces every value behind a line, on each of its elements.
    fn replace(&mut self, list: List, values: impl Iterator<Item = ValueIx>, mut text: Option<&str>) {
        let start = self.ops.len();
        for value in values.map(|value| &self.weave.values[value]) {
            let target = Target::Element(list, value.element);
            match self.ops[start..].iter_mut().find(|op| op.target == target) {
                Some(op) => op.replaces.push(value.op),
                None => self.ops.push(Op { target, value: text.take().map(Into::into), replaces: vec![value.op] }),
            }
        }
    }
}

/// For each old row, the new one that it stays or turns into. The pairs never cross.
fn successors(list: List, old: &[&str], new: &[&str]) -> Vec<Option<usize>> {
    let mut successors = vec![None; old.len()];
    if old.is_empty() {
        return successors;
    }
    let hunks = match list {
        List::Lines => diff::hunks(old, new),
        List::Properties => {
            let [old, new] = [old, new].map(|side| side.iter().map(|text| frontmatter::key(text)).collect::<Vec<_>>());
            diff::hunks(&old, &new)
        }
    };
    let mut pairs = diff::kept(&hunks, old.len());
    if list == List::Lines {
        let removed: HashSet<&str> = hunks.iter().flat_map(|hunk| &old[hunk.old.clone()]).copied().collect();
        let added: HashSet<&str> = hunks.iter().flat_map(|hunk| &new[hunk.new.clone()]).copied().collect();
        // A line that is both removed and added has moved, and the weave follows it.
        let editable = |lines: &[&str], range: &Range<usize>, elsewhere: &HashSet<&str>| -> Vec<usize> {
            range.clone().filter(|&at| says_something(lines[at]) && !elsewhere.contains(lines[at])).collect()
        };
        for hunk in hunks.iter().filter(|hunk| !hunk.old.is_empty() && !hunk.new.is_empty()) {
            if let ([was], [is]) = (&old[hunk.old.clone()], &new[hunk.new.clone()])
                && fence(was).and(fence(is)).is_some()
            {
                pairs.push((hunk.old.start, hunk.new.start));
            }
            pairs.extend(pair_edits(
                (old, &editable(old, &hunk.old, &added)),
                (new, &editable(new, &hunk.new, &removed)),
            ));
        }
    }
    pairs.into_iter().for_each(|(from, to)| successors[from] = Some(to));
    successors
}

/// Pairs the lines of one hunk that resemble each other, then equally many leftovers by position.
fn pair_edits((old, from): (&[&str], &[usize]), (new, to): (&[&str], &[usize])) -> Vec<(usize, usize)> {
    let [old_bags, new_bags] =
        [(old, from), (new, to)].map(|(lines, at)| at.iter().map(|&at| Bag::of(lines[at])).collect::<Vec<_>>());
    let score = |one: usize, other: usize| {
        let grew = new[to[other]].starts_with(old[from[one]]);
        old_bags[one].likeness(&new_bags[other]).max(if grew { RESEMBLES } else { 0 })
    };
    let (mut anchors, mut next) = (Vec::new(), 0);
    for one in 0..from.len() {
        // Of equally good matches the nearest wins.
        let candidates = (next..to.len().min(next + LOOKAHEAD)).rev().map(|other| (other, score(one, other)));
        let Some((other, best)) = candidates.max_by_key(|(_, score)| *score).filter(|(_, score)| *score >= RESEMBLES)
        else {
            continue;
        };
        let rivals = one + 1..from.len().min(one + LOOKAHEAD);
        if !rivals.into_iter().any(|rival| score(rival, other) > best) {
            anchors.push((one, other));
            next = other + 1;
        }
    }
    let (mut pairs, mut start) = (Vec::new(), (0, 0));
    for anchor in anchors.into_iter().map(Some).chain([None]) {
        let end = anchor.unwrap_or((from.len(), to.len()));
        if end.0 - start.0 == end.1 - start.1 {
            pairs.extend((start.0..end.0).zip(start.1..end.1));
        }
        pairs.extend(anchor);
        start = (end.0 + 1, end.1 + 1);
    }
    pairs.into_iter().map(|(one, other)| (from[one], to[other])).collect()
}
