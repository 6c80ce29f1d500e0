//! A section that one side moved is moved in the ancestor and in the other side too, with all that is in it there.

use std::ops::Range;

use super::{Merge, Replacement};
use crate::note::merge::markdown::{code_lines, heading_level, is_blank};
use crate::note::merge::order::{Pairing, line_up};
use crate::note::merge::words::Bag;

/// From this likeness on, a section with a new heading is the one that stood in its place.
const ALIKE: usize = 60;

impl Merge {
    pub(super) fn share_section_order(&mut self) {
        let bodies = self.bodies();
        let sections = bodies.map(sections);
        let lines = |version: usize, at: usize| &bodies[version][sections[version][at].clone()];
        let mut has_moved = false;
        let names = [1, 2].map(|side| {
            let mut pairing = Pairing::new(sections[0].len(), sections[side].len());
            pairing.by_key(|at| &lines(0, at)[0], |at| &lines(side, at)[0], true);
            let said = |version, at| Vec::from_iter(lines(version, at).iter().filter(|line| !is_blank(line)));
            pairing.by_key(|at| said(0, at), |at| said(side, at), false);
            let words = |version, at| Bag::of(&lines(version, at).join("\n"));
            pairing.in_place(|old, new| words(0, old).likeness(&words(side, new)) >= ALIKE);
            // Next to a section that moved, nothing tells a place.
            pairing.by_key(|at| words(0, at), |at| words(side, at), true);
            has_moved |= !pairing.origins.iter().flatten().is_sorted();
            pairing.names(|at| &lines(side, at)[0])
        });
        if !has_moved {
            return;
        }
        let order = line_up(sections[0].len(), names).items;
        for (version, sections) in sections.iter().enumerate().filter(|(_, sections)| !sections.is_empty()) {
            let mut is_ordered = vec![false; sections.len()];
            order.iter().filter_map(|places| places[version]).for_each(|at| is_ordered[at] = true);
            // A section that neither side kept stays behind the one before it.
            let with_followers = |at: Option<usize>| {
                let followers = (at.map_or(0, |at| at + 1)..sections.len()).take_while(|&next| !is_ordered[next]);
                at.into_iter().chain(followers)
            };
            let ordered = order.iter().filter_map(|places| places[version]).map(Some);
            let order: Vec<usize> = [None].into_iter().chain(ordered).flat_map(with_followers).collect();
            let lines = rearranged(self.bodies()[version], sections, &order);
            self.replace(
                version,
                vec![Replacement { range: sections[0].start..sections[sections.len() - 1].end, lines }],
            );
        }
    }
}

/// Each from its heading to the next of any level.
fn sections(lines: &[String]) -> Vec<Range<usize>> {
    let is_code = code_lines(lines);
    let starts = (0..lines.len()).filter(|&at| !is_code[at] && heading_level(&lines[at]).is_some());
    starts.clone().zip(starts.skip(1).chain([lines.len()])).map(|(start, end)| start..end).collect()
}

/// The section that was last and the one that now is trade the blank lines after them.
fn rearranged(lines: &[String], sections: &[Range<usize>], order: &[usize]) -> Vec<String> {
    let parts = |at: usize| {
        let section = &lines[sections[at].clone()];
        section.split_at(section.iter().rposition(|line| !is_blank(line)).map_or(0, |last| last + 1))
    };
    let (was_last, is_last) = (sections.len() - 1, order[order.len() - 1]);
    let ending =
        |at: usize| [(was_last, is_last), (is_last, was_last)].iter().find(|it| it.0 == at).map_or(at, |it| it.1);
    order.iter().flat_map(|&at| [parts(at).0, parts(ending(at)).1]).flatten().cloned().collect()
}
