//! Finds the tables and the fenced or armoured blocks that both sides changed.

use std::ops::Range;

use super::body::Body;
use super::three::{Side, Sides, Three};
use super::trace::{Group, Versions};

/// The lines of each such block in the three versions. `lines_of` gives the block that a line opens, if it opens one.
pub fn changed_twice(
    versions: &Versions,
    lines_of: impl Fn(&Body, usize) -> Option<Range<usize>>,
) -> Vec<Three<Range<usize>>> {
    let bodies = &versions.bodies;
    let old_blocks = (0..bodies.base.lines.len()).filter_map(|line| lines_of(&bodies.base, line));
    let with_heirs = |old: Range<usize>| {
        let [earlier, later] = Side::BOTH.map(|side| heir(versions, side, old.clone(), &lines_of));
        Some(Sides { earlier: earlier?, later: later? }.with_base(old))
    };
    let is_changed_twice = |lines: &Three<Range<usize>>| {
        bodies.as_ref().zip(lines.clone()).map(|(body, lines)| body.text_of(lines)).one_sided().is_none()
    };
    old_blocks.filter_map(with_heirs).filter(is_changed_twice).collect()
}

/// The one block of a side that has what is left of an old one, and no line of another. If rows went from one table to
/// another, the lines are merged by themselves, and edits follow them.
fn heir(
    Versions { bodies, traces }: &Versions,
    side: Side,
    old: Range<usize>,
    lines_of: &impl Fn(&Body, usize) -> Option<Range<usize>>,
) -> Option<Range<usize>> {
    let (body, groups) = (&bodies[side], traces[side].groups_in(old.clone()));
    // Every delimiter row looks like every other, and so does a lone bracket.
    let has_words = |body: &Body, line: usize| body.count_words(body.lines[line].tokens.clone()) > 0;
    let is_telling = |group: &&Group| {
        group
            .old
            .clone()
            .any(|line| has_words(&bodies.base, line) && bodies.base.lines[line].kind.enclosure().is_none())
    };
    let (telling, others): (Vec<_>, Vec<_>) = groups.iter().partition(is_telling);
    let first = telling.first().or(others.first())?.new.start;
    let block = [first].into_iter().chain(body.ancestors(first)).find_map(|line| lines_of(body, line))?;
    let is_whole = telling.iter().all(|group| block.contains(&group.new.start));
    let is_foreign = |line: usize| {
        has_words(body, line)
            && body.lines[line].kind.enclosure().is_none()
            && traces[side].lines.origins[line].is_some_and(|origin| !old.contains(&origin))
    };
    (is_whole && !block.clone().any(is_foreign)).then_some(block)
}
