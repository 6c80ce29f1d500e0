//! Decides which line of a saved text each old line became. A property of several lines is merged through this, so it
//! is part of the format, up to the thousands of lines from which `diff::hunks` takes a short cut.

use std::collections::HashSet;
use std::ops::Range;

use crate::note::history::change::List;
use crate::text::diff::{self, Hunk};
use crate::text::frontmatter;
use crate::text::likeness::{Bag, SAME_LINE_IN_WEAVE};
use crate::text::markdown::{Fences, fence, says_something};

/// How many lines ahead a changed line is looked for.
const LOOKAHEAD: usize = 24;
/// For each old row, the new one that it stays or turns into. The pairs never cross.
pub fn successors(list: List, old: &[&str], new: &[&str]) -> Vec<Option<usize>> {
    let mut successors = vec![None; old.len()];
    if old.is_empty() {
        return successors;
    }
    let in_code = in_code(old);
    let hunks = match list {
        List::Lines => whole_blocks(diff::hunks(old, new), old, &in_code),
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
            // Prose that takes the place of a code block is no edit of its lines.
            let mut from = editable(old, &hunk.old, &added);
            let is_outside = !in_code[hunk.old.start] && !in_code[hunk.old.end];
            if is_outside && !new[hunk.new.clone()].iter().any(|line| fence(line).is_some()) {
                from.retain(|&at| !in_code[at]);
            }
            pairs.extend(pair_edits((old, &from), (new, &editable(new, &hunk.new, &removed))));
        }
    }
    pairs.into_iter().for_each(|(from, to)| successors[from] = Some(to));
    successors
}

/// Whether a code block is open above each line, and at the end.
fn in_code(lines: &[&str]) -> Vec<bool> {
    let mut fences = Fences::default();
    let after = lines.iter().map(|line| {
        fences.advance(line);
        fences.is_open()
    });
    [false].into_iter().chain(after).collect()
}

/// A deleted block may diff as its contents and the next block's opening. This slides it back to its own fences.
fn whole_blocks(mut hunks: Vec<Hunk>, old: &[&str], in_code: &[bool]) -> Vec<Hunk> {
    let mut floor = 0;
    for Hunk { old: gone, new } in &mut hunks {
        let fits = |by: &usize| old[gone.start - by] == old[gone.end - by];
        let mut slides =
            (1..=gone.start - floor).take_while(|by| new.start == new.end && in_code[gone.start] && fits(by));
        let by = slides.find(|by| !in_code[gone.start - by]).unwrap_or(0);
        (*gone, *new) = (gone.start - by..gone.end - by, new.start - by..new.end - by);
        floor = gone.end;
    }
    hunks
}

/// Pairs the lines of one hunk that resemble each other, then equally many leftovers by position.
fn pair_edits((old, from): (&[&str], &[usize]), (new, to): (&[&str], &[usize])) -> Vec<(usize, usize)> {
    let [old_bags, new_bags] =
        [(old, from), (new, to)].map(|(lines, at)| at.iter().map(|&at| Bag::of(lines[at])).collect::<Vec<_>>());
    let score = |one: usize, other: usize| {
        let grew = new[to[other]].starts_with(old[from[one]]);
        old_bags[one].likeness(&new_bags[other]).max(if grew { SAME_LINE_IN_WEAVE } else { 0 })
    };
    let (mut anchors, mut next) = (Vec::new(), 0);
    for one in 0..from.len() {
        // Of equally good matches the nearest wins.
        let candidates = (next..to.len().min(next + LOOKAHEAD)).rev().map(|other| (other, score(one, other)));
        let Some((other, best)) =
            candidates.max_by_key(|(_, score)| *score).filter(|(_, score)| *score >= SAME_LINE_IN_WEAVE)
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
