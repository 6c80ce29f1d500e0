//! Finds the tables or fenced blocks that both sides changed, and replaces them.

use std::collections::HashSet;
use std::ops::Range;

use super::{Merge, Replacement, line_hunks};
use crate::note::merge::words::Bag;

/// The likeness from which a changed block is an old one: in that one's place, and anywhere.
const ALIKE_IN_PLACE: usize = 15;
const ALIKE: usize = 70;
/// Past this many pairs, blocks are compared only in place.
const MAX_PAIRS: usize = 10_000;

/// A block's lines in the ancestor and in the two sides.
pub type Places = [Range<usize>; 3];

impl Merge {
    pub(super) fn blocks_changed_twice(&self, find: fn(&[String]) -> Vec<Range<usize>>) -> Vec<Places> {
        let blocks = find(&self.base.lines);
        if blocks.is_empty() {
            return Vec::new();
        }
        let [ours, theirs] =
            self.sides.each_ref().map(|side| heirs(&self.base.lines, &blocks, &side.lines, find(&side.lines)));
        let places =
            blocks.into_iter().zip(ours).zip(theirs).filter_map(|((base, one), other)| Some([base, one?, other?]));
        places
            .filter(|[_, one, other]| self.sides[0].lines[one.clone()] != self.sides[1].lines[other.clone()])
            .collect()
    }

    pub(super) fn block_lines(&self, places: &Places) -> [&[String]; 3] {
        [0, 1, 2].map(|version| &self.bodies()[version][places[version].clone()])
    }

    pub(super) fn replace_blocks(&mut self, merged: &[(Places, Vec<String>)]) {
        for version in (0..3).filter(|_| !merged.is_empty()) {
            let replacements =
                merged.iter().map(|(it, lines)| Replacement { range: it[version].clone(), lines: lines.clone() });
            self.replace(version, replacements.collect());
        }
        self.changed |= !merged.is_empty();
    }
}

/// For each old block that the side changed, the block that it became.
fn heirs(
    old: &[String],
    blocks: &[Range<usize>],
    new: &[String],
    found: Vec<Range<usize>>,
) -> Vec<Option<Range<usize>>> {
    let changed = |lines: &[String], blocks: &[Range<usize>], others: HashSet<&[String]>| -> Vec<(usize, Bag)> {
        let blocks = blocks.iter().map(|block| &lines[block.clone()]).enumerate();
        blocks
            .filter(|(_, lines)| !others.contains(lines))
            .map(|(at, lines)| (at, Bag::of(&lines.join("\n"))))
            .collect()
    };
    let gone = changed(old, blocks, found.iter().map(|block| &new[block.clone()]).collect());
    let come = changed(new, &found, blocks.iter().map(|block| &old[block.clone()]).collect());
    let hunks = line_hunks(old, new);
    // Where a line stands now. One that changed stands for all that took its place.
    let place = |line: usize| match hunks[..hunks.partition_point(|hunk| hunk.old.start <= line)].last() {
        Some(hunk) if line < hunk.old.end => hunk.new.clone(),
        Some(hunk) => line - hunk.old.end + hunk.new.end..line - hunk.old.end + hunk.new.end + 1,
        None => line..line + 1,
    };
    let mut pairs = Vec::new();
    for (from, bag) in &gone {
        let (start, end) = (place(blocks[*from].start).start, place(blocks[*from].end - 1).end);
        for (to, other) in &come {
            let is_in_place = found[*to].start < end && start < found[*to].end;
            let likeness = if is_in_place || gone.len() * come.len() <= MAX_PAIRS { bag.likeness(other) } else { 0 };
            if likeness >= if is_in_place { ALIKE_IN_PLACE } else { ALIKE } {
                pairs.push((likeness + if is_in_place { ALIKE_IN_PLACE } else { 0 }, *from, *to));
            }
        }
    }
    pairs.sort_unstable();
    let (mut heirs, mut found) = (vec![None; blocks.len()], Vec::from_iter(found.into_iter().map(Some)));
    for (_, from, to) in pairs.into_iter().rev() {
        if heirs[from].is_none() {
            heirs[from] = found[to].take();
        }
    }
    heirs
}
