//! What neither side moved is a frame, across all sections. It keeps its order and the marks around it, and what a side
//! put into a gap of it stays in that gap.

use std::cell::LazyCell;

use foldhash::{HashMap, HashSet};

use super::Fault;
use super::reading::{Reading, Readings};
use crate::merge::body::{Body, Kind, only_places};
use crate::merge::data::json_blocks;
use crate::merge::three::{Side, Sides, Three};

/// A line or a phrase that each of the three texts has once, or that one side alone has once.
struct Mark {
    tokens: Three<Option<usize>>,
    /// `None` unless the merge has it once, and either outside its conflicts or in a line that had others under it.
    merged: Option<usize>,
    /// Whether a side has moved it, or another past it. Which of the two it was cannot be told.
    is_crossed: Sides<bool>,
}

impl Mark {
    fn is_old(&self) -> bool {
        self.tokens.transpose().is_some()
    }

    fn is_in_frame(&self) -> bool {
        self.is_old() && !self.is_crossed.earlier && !self.is_crossed.later
    }
}

pub fn faults(readings: &Readings) -> Vec<Fault> {
    let marks = marks(readings);
    let lines = |marks: &[&Mark]| {
        let mut fault = Fault::default();
        for mark in marks {
            for ((lines, reading), token) in fault.as_mut().zip(readings.inputs.as_ref()).zip(mark.tokens).into_array()
            {
                lines.extend(token.map(|token| reading.body.tokens[token].line));
            }
        }
        fault
    };
    let swapped = Side::BOTH.into_iter().flat_map(|side| swapped(&marks, side, readings));
    let swallowed = enclosed_unlike_both_sides(&marks, readings).into_iter().map(|mark| lines(&[mark]));
    swapped.map(|pair| lines(&pair)).chain(swallowed).collect()
}

fn marks(Readings { inputs, merged, is_listed, .. }: &Readings) -> Vec<Mark> {
    let bodies = inputs.as_ref().map(|reading| reading.body);
    let (inputs, in_merge) = (inputs.as_ref().map(candidates), candidates(merged));
    let as_mark = |key: &u64| {
        let places = inputs.as_ref().map(|candidates| candidates.get(key).copied());
        let ([Some(Some(_)), Some(Some(_)), Some(Some(_))] | [None, Some(Some(_)), None] | [None, None, Some(Some(_))]) =
            places.into_array()
        else {
            return None;
        };
        let tokens = places.map(Option::flatten);
        // A heading or a bullet that is listed against its deletion is of no use below the lines that it had.
        let is_parent =
            |side: Side| tokens[side].is_some_and(|it| bodies[side].is_parent(bodies[side].tokens[it].line));
        let counts =
            |token: &usize| !is_listed[merged.body.tokens[*token].line] || Side::BOTH.into_iter().any(is_parent);
        Some(Mark { tokens, merged: in_merge.get(key).copied().flatten().filter(counts), is_crossed: Sides::default() })
    };
    let only_in_later = inputs.later.keys().filter(|key| !inputs.earlier.contains_key(key));
    let mut marks = Vec::from_iter(inputs.earlier.keys().chain(only_in_later).filter_map(as_mark));
    marks.sort_unstable_by_key(|it| (it.tokens.into_array(), it.merged));
    let first_old = marks.partition_point(|mark| !mark.is_old());
    Side::BOTH.into_iter().for_each(|side| note_crossings(&mut marks[first_old..], side));
    marks
}

/// `old` are in the ancestor's order.
fn note_crossings(old: &mut [Mark], side: Side) {
    let mut furthest = None;
    for mark in old.iter_mut() {
        mark.is_crossed[side] |= mark.tokens[side] < furthest;
        furthest = furthest.max(mark.tokens[side]);
    }
    let mut nearest = furthest;
    for mark in old.iter_mut().rev() {
        mark.is_crossed[side] |= mark.tokens[side] > nearest;
        nearest = nearest.min(mark.tokens[side]);
    }
}

/// A program does not care in which order the keys of its data come.
fn candidates(reading: &Reading) -> HashMap<u64, Option<usize>> {
    let mut is_json = vec![false; reading.body.lines.len()];
    json_blocks(reading.body).into_iter().for_each(|(lines, _)| is_json[lines].fill(true));
    only_places(reading.lines_and_pairs().filter(|(_, token)| !is_json[reading.body.tokens[*token].line]))
}

/// The marks that follow each other in two lines of a side, and stand the other way round in the merge.
fn swapped<'m>(marks: &'m [Mark], side: Side, readings: &Readings) -> Vec<[&'m Mark; 2]> {
    let (body, merged) = (readings.inputs[side].body, readings.merged.body);
    let mut own = Vec::from_iter(marks.iter().filter(|mark| mark.tokens[side].is_some()));
    own.sort_unstable_by_key(|mark| (mark.tokens[side], mark.merged));
    // Where the other side has moved something, all that stands beside it may have gone along.
    let is_steady = |run: &&[&Mark]| run.iter().all(|mark| !mark.is_crossed[side.other()]);
    let runs = own.chunk_by(|one, next| one.is_in_frame() == next.is_in_frame());
    let with_line = |mark: &'m Mark| Some((mark, merged.tokens[mark.merged?].line));
    let steady = Vec::from_iter(runs.filter(is_steady).flatten().filter_map(|mark| with_line(mark)));
    let old = marks.iter().filter(|mark| mark.is_old()).filter_map(with_line);
    let old_lines = LazyCell::new(|| HashSet::from_iter(old.map(|(_, line)| line)));
    // Two parts of one line may each seem to have gone to another of two like lines.
    let own_line = |mark: &Mark| mark.tokens[side].map(|token| body.tokens[token].line);
    let swapped = steady.array_windows().filter(|&&[(one, line), (next, next_line)]| {
        let is_excused = || !readings.is_listed[line] && has_kept_its_parent(merged, &old_lines, next_line, line);
        line > next_line && own_line(one) != own_line(next) && !is_excused()
    });
    swapped.map(|pair| pair.map(|(mark, _)| mark)).collect()
}

/// Whether a line is ahead of an item of its list because it belongs to an old item above both. One side has indented it,
/// or has outdented the item that it passed.
fn has_kept_its_parent(body: &Body, old_lines: &HashSet<usize>, line: usize, passed: usize) -> bool {
    let is_item = |line: &usize| body.lines[*line].kind == Kind::Item;
    let root = |line: usize| body.ancestors(line).find(|it| !is_item(it));
    let above_passed = Vec::from_iter(body.ancestors(passed).chain([passed]));
    let is_old_parent = |parent: usize| old_lines.contains(&parent) && !above_passed.contains(&parent);
    let is_in_one_list = above_passed.iter().any(is_item) && root(line) == root(passed);
    is_in_one_list && body.ancestors(line).take_while(is_item).any(is_old_parent)
}

/// What both sides have outside all fences and hiding marks and the merge has inside, or the other way round.
fn enclosed_unlike_both_sides<'m>(marks: &'m [Mark], Readings { inputs, merged, .. }: &Readings) -> Vec<&'m Mark> {
    let enclosures = |reading: &Reading, token: usize| {
        let line = reading.body.tokens[token].line;
        [
            reading.surroundings[line].is_enclosed,
            reading.body.lines[line].is_code,
            reading.is_private[token],
            reading.is_comment[token],
        ]
    };
    let differs = |mark: &&Mark| {
        let Some((tokens, token)) = mark.tokens.transpose().zip(mark.merged) else { return false };
        let [earlier, later] = Side::BOTH.map(|side| enclosures(&inputs[side], tokens[side]));
        let is = enclosures(merged, token);
        (0..is.len()).any(|kind| earlier[kind] == later[kind] && is[kind] != earlier[kind])
    };
    marks.iter().filter(differs).collect()
}

#[cfg(test)]
mod tests {
    use crate::merge::check::tests::passes;
    use crate::merge::examples::lists;

    #[test]
    fn a_new_line_does_not_pass_old_ones_that_got_a_parent() {
        let texts = ["- aa bb\n", "- aa bb\n- new one\n", "- Shop\n\t- aa bb\n"];
        assert!(passes(texts, "- Shop\n\t- aa bb\n- new one\n") && !passes(texts, "- new one\n- Shop\n\t- aa bb\n"));
    }

    #[test]
    fn a_new_heading_does_not_pass_the_paragraph_that_it_was_put_above() {
        let texts = ["aa bb\n", "## New one\naa bb\n", "> [!note]\n> aa bb\n"];
        assert!(
            passes(texts, "## New one\n> [!note]\n> aa bb\n") && !passes(texts, "> [!note]\n> aa bb\n\n## New one\n")
        );
    }

    #[test]
    fn a_paragraph_does_not_pass_a_line_that_became_a_heading() {
        let texts = ["aa bb\n\n%%\ncc dd\n%%\n", "## aa bb\n\n%%\ncc dd\n%%\n", "aa bb\n\ncc dd\n"];
        assert!(passes(texts, "## aa bb\n\ncc dd\n") && !passes(texts, "cc dd\n\n## aa bb\n"));
    }

    #[test]
    fn a_heading_that_one_side_renamed_and_the_other_took_away_stays_above_its_lines() {
        for top in ["Top\n\n", "# Top\n\n", "# Top\n\n## First\n\nOne is long.\n\n"] {
            let [base, renamed, removed] = ["## Old name\n\n", "## Old name too\n\n", ""]
                .map(|heading| format!("{top}{heading}Two is short.\n\n- mop\n\n## End\n"));
            lists([&base, &renamed, &removed], &renamed, &[&renamed, &removed]);
            lists([&base, &removed, &renamed], &renamed, &[&renamed, &removed]);
        }
    }

    #[test]
    fn a_bullet_that_one_side_renamed_and_the_other_took_away_stays_above_its_children() {
        let [base, renamed, removed] = ["- Trip plan\n", "- Trip plan for May\n", ""]
            .map(|bullet| format!("- Home jobs\n{bullet}\t- tent pegs\n\t- gas stove\n- End\n"));
        lists([&base, &renamed, &removed], &renamed, &[&renamed, &removed]);
    }

    #[test]
    fn an_item_that_was_indented_keeps_its_parent_ahead_of_a_new_one() {
        let texts = ["- aa bb\n- cc dd\n", "- aa bb\n- new one\n- cc dd\n", "- aa bb\n\t- cc dd\n"];
        assert!(passes(texts, "- aa bb\n\t- cc dd\n- new one\n"));
    }

    #[test]
    fn a_line_that_neither_side_enclosed_stays_outside() {
        for (open, close) in [("%%", "%%"), ("```", "```"), ("<details>", "</details>")] {
            let texts = ["aa bb\ncc dd\n", "aa bb\n- cc dd\n", &format!("{open}\naa bb\n{close}\ncc dd\n")];
            assert!(passes(texts, &format!("{open}\naa bb\n{close}\n- cc dd\n")), "{open}");
            assert!(!passes(texts, &format!("{open}\naa bb\n- cc dd\n{close}\n")), "{open}");
        }
    }
}
