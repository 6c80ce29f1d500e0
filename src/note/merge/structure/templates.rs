//! Both sides added the same template, and one has filled it in: a blank line of it gives way to its filled twin.

use super::{Merge, Replacement, line_hunks};
use crate::note::line_end::split_end;
use crate::note::merge::markdown::{code_lines, heading_level, indent, is_label, is_list_item, split_marker};

/// How many lines of one side's own may stand between two twins.
const MAX_SKIPPED: usize = 6;

/// Whether `filled` is `blank` with a value after its label, a tick in its box, or words after its bullet.
fn fills(filled: &str, blank: &str) -> bool {
    let [(marker, said), (blank_marker, label)] =
        [filled, blank].map(|line| split_marker(split_end(line).0.trim_end()));
    let is_same_marker = marker.trim_end() == blank_marker.trim_end();
    let is_ticked =
        blank_marker.contains("[ ]") && marker.replace(['x', 'X'], " ").trim_end() == blank_marker.trim_end();
    let awaits_value =
        label.trim_end_matches('*').ends_with([':', '：']) || (label.is_empty() && is_list_item(blank.trim_end()));
    let has_value = awaits_value && said.len() > label.len() && said.starts_with(label);
    (has_value && (is_same_marker || is_ticked)) || (is_ticked && !is_same_marker && said == label)
}

/// What a line of a template keeps when it is filled in.
fn stem(line: &str) -> &str {
    split_marker(split_end(line).0).1.split([':', '：']).next().unwrap_or_default().trim()
}

impl Merge {
    pub(super) fn fill_templates(&mut self) {
        let [base, one, other] = self.bodies();
        let sides = [one, other];
        // A line that was there before has an ancestor, which tells who changed it.
        let is_added = sides.map(|side| {
            let (mut is_added, is_code) = (vec![false; side.len()], code_lines(side));
            for hunk in line_hunks(base, side).into_iter().filter(|hunk| hunk.old.len() <= MAX_SKIPPED) {
                let is_new =
                    |at: usize| !is_code[at] && base[hunk.old.clone()].iter().all(|it| stem(it) != stem(&side[at]));
                hunk.new.clone().for_each(|at| is_added[at] = is_new(at));
            }
            is_added
        });
        let mut filled = [Vec::new(), Vec::new()];
        for hunk in line_hunks(one, other) {
            let (mut next, ends) = ([hunk.old.start, hunk.new.start], [hunk.old.end, hunk.new.end]);
            // What titles the lines below it makes them another side's own.
            let reach = |side: usize, from: usize| {
                let lines = sides[side];
                let titles = move |at: usize| {
                    heading_level(&lines[at]).is_some()
                        || is_label(&lines[at])
                        || indent(&lines[at]) < indent(&lines[at + 1])
                        || (!is_list_item(&lines[at]) && is_list_item(&lines[at + 1]))
                };
                (from..ends[side]).take(MAX_SKIPPED + 1).take_while(move |&at| at == from || !titles(at - 1))
            };
            let blank_side = |at: [usize; 2]| {
                (0..2).find(|&it| {
                    is_added[0][at[0]] && is_added[1][at[1]] && fills(&sides[1 - it][at[1 - it]], &sides[it][at[it]])
                })
            };
            while let Some((at, blank)) = reach(0, next[0])
                .flat_map(|ours| reach(1, next[1]).map(move |theirs| [ours, theirs]))
                .find_map(|at| Some((at, blank_side(at)?)))
            {
                filled[blank].push(Replacement {
                    range: at[blank]..at[blank] + 1,
                    lines: vec![sides[1 - blank][at[1 - blank]].clone()],
                });
                next = at.map(|at| at + 1);
            }
        }
        for (side, filled) in filled.into_iter().enumerate().filter(|(_, filled)| !filled.is_empty()) {
            self.replace(side + 1, filled);
        }
    }
}
