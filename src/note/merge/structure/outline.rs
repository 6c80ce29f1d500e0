//! A new child, block id or flashcard schedule stays with the line that it belongs to.

use std::ops::Range;

use super::{Merge, Replacement, SEAM, line_hunks};
use crate::note::change::List;
use crate::note::merge::markdown::{code_lines, indent, is_blank, is_list_item, says_something, split_marker};
use crate::note::merge::order::Pairing;
use crate::note::merge::successors::successors;
use crate::note::merge::words::Bag;

/// A line that says something about the line above it.
fn is_tag(line: &str) -> bool {
    let line = line.trim();
    line.starts_with("<!--SR:") || line.strip_prefix('^').is_some_and(|id| !id.is_empty() && !id.contains(' '))
}

fn margin(line: &str) -> &str {
    &line[..indent(line)]
}

/// Among the list items that have no partner yet, the pairs that are alike, and like no other.
fn moved_and_reworded(
    [base, lines]: [&[String]; 2],
    heirs: &[Option<usize>],
    origins: &[Option<usize>],
) -> Vec<(usize, usize)> {
    const ALIKE: usize = 70;
    const MAX_PAIRS: usize = 40_000;
    let [old, new] = [(base, heirs), (lines, origins)].map(|(lines, partners)| {
        Vec::from_iter((0..lines.len()).filter(|&at| partners[at].is_none() && is_list_item(&lines[at])))
    });
    if !(1..=MAX_PAIRS).contains(&(old.len() * new.len())) {
        return Vec::new();
    }
    let [old, new] = [(base, old), (lines, new)]
        .map(|(lines, items)| Vec::from_iter(items.into_iter().map(|at| (at, Bag::of(split_marker(&lines[at]).1)))));
    let pairs = old.iter().flat_map(|one| new.iter().map(move |other| (one, other)));
    let pairs = Vec::from_iter(
        pairs.filter(|(one, other)| one.1.likeness(&other.1) >= ALIKE).map(|(one, other)| (one.0, other.0)),
    );
    let is_alone = |pair: &(usize, usize)| pairs.iter().all(|it| it == pair || (it.0 != pair.0 && it.1 != pair.1));
    pairs.iter().copied().filter(is_alone).collect()
}

/// One side's lines, each with the line of the ancestor that it is.
struct Outline<'a> {
    lines: &'a [String],
    origins: Vec<Option<usize>>,
    /// For each line of the ancestor: where it is here, and whether it has stayed in its place.
    heirs: Vec<Option<usize>>,
    stayed: Vec<bool>,
}

impl<'a> Outline<'a> {
    fn new(base: &[String], lines: &'a [String]) -> Self {
        let own = |all: &[String]| all.iter().position(|line| line == SEAM).unwrap_or(all.len());
        let [old, new] =
            [&base[..own(base)], &lines[..own(lines)]].map(|it| Vec::from_iter(it.iter().map(String::as_str)));
        let (in_order, mut pairing) = (successors(List::Lines, &old, &new), Pairing::new(base.len(), lines.len()));
        // A line that says nothing is like no other.
        let says = |line: &str, side: bool| (split_marker(line).1.to_owned(), side && !says_something(line));
        pairing.by_key(|at| says(&base[at], false), |at| says(&lines[at], true), true);
        let mut heirs = vec![None; base.len()];
        pairing.origins.iter().enumerate().for_each(|(at, it)| it.iter().for_each(|&origin| heirs[origin] = Some(at)));
        let mut origins = pairing.origins;
        let in_place =
            Vec::from_iter(in_order.iter().enumerate().filter_map(|(origin, heir)| Some((origin, (*heir)?))));
        let pair = |pairs: Vec<(usize, usize)>, heirs: &mut [Option<usize>], origins: &mut [Option<usize>]| {
            for (origin, heir) in pairs {
                if heirs[origin].is_none() && origins[heir].is_none() {
                    (heirs[origin], origins[heir]) = (Some(heir), Some(origin));
                }
            }
        };
        // A line that only stands where another stood is that one unless the other is found elsewhere.
        let (alike, unlike) = in_place.into_iter().partition(|&(origin, heir)| {
            base[origin] == lines[heir] || Bag::of(&base[origin]).survives_in(&Bag::of(&lines[heir]))
        });
        pair(alike, &mut heirs, &mut origins);
        pair(moved_and_reworded([base, lines], &heirs, &origins), &mut heirs, &mut origins);
        pair(unlike, &mut heirs, &mut origins);
        let stayed =
            (0..base.len()).map(|at| in_order.get(at).is_some_and(|it| it.is_some() && *it == heirs[at])).collect();
        Self { lines, origins, heirs, stayed }
    }

    /// Where the lines that belong to this one end.
    fn end_of(&self, line: usize) -> usize {
        let belongs = |it: &&String| !is_blank(it) && (is_tag(it) || indent(it) > indent(&self.lines[line]));
        line + 1 + self.lines[line + 1..].iter().take_while(belongs).count()
    }

    /// Each run of new lines that belongs to an old line, with that line.
    fn additions(&self) -> Vec<(usize, Range<usize>)> {
        let (is_code, mut above, mut found) =
            (code_lines(self.lines), Vec::<usize>::new(), Vec::<(usize, Range<usize>)>::new());
        for (at, line) in self.lines.iter().enumerate().filter(|(_, line)| !is_blank(line)) {
            above.retain(|&it| indent(&self.lines[it]) < indent(line));
            let parent = match is_tag(line) {
                true => at.checked_sub(1).filter(|&it| !is_blank(&self.lines[it])),
                false => above.last().copied().filter(|&it| is_list_item(&self.lines[it])),
            };
            above.push(at);
            let is_found = found.last().is_some_and(|(_, run)| run.contains(&at));
            let Some(parent) = parent.filter(|&it| self.origins[it].is_some() && !is_found && !is_code[at]) else {
                continue;
            };
            let is_own = |&it: &usize| {
                self.origins[it].is_none() && (it == at || !is_tag(line)) && indent(&self.lines[it]) >= indent(line)
            };
            let is_under =
                |it: &usize| self.lines.get(*it).is_some_and(|next| !is_blank(next) && indent(next) > indent(line));
            let end = (at..self.lines.len())
                .take_while(|it| !is_blank(&self.lines[*it]) && is_own(it))
                .last()
                .map_or(at, |it| it + 1);
            // Old lines that now stand under the new ones were given a parent, which is another matter.
            if end > at && !is_under(&end) && !is_blank(&self.lines[at - 1]) && !is_code[at..end].contains(&true) {
                found.push((parent, at..end));
            }
        }
        found
    }
}

impl Merge {
    pub(super) fn keep_with_parents(&mut self, editor: usize) {
        let (base, edited) = (&self.base.lines, &self.sides[editor].lines);
        let mut added = line_hunks(base, edited).into_iter().flat_map(|hunk| &edited[hunk.new]);
        if !added.any(|line| indent(line) > 0 || is_tag(line)) {
            return;
        }
        let [ours, theirs] = [editor, 1 - editor].map(|side| Outline::new(base, &self.sides[side].lines));
        let (mut taken, mut given) = (Vec::new(), Vec::new());
        for (parent, run) in ours.additions() {
            if let Some(replacement) = hand_over(base, &ours, &theirs, parent, run.clone()) {
                given.push(replacement);
                taken.push(Replacement { range: run, lines: Vec::new() });
            }
        }
        if !taken.is_empty() {
            self.replace(1 + editor, taken);
            self.replace(2 - editor, given);
        }
    }
}

/// Where `run` goes in the other side, unless the lines would put it there by themselves.
fn hand_over(
    base: &[String],
    ours: &Outline,
    theirs: &Outline,
    parent: usize,
    run: Range<usize>,
) -> Option<Replacement> {
    let (origin, previous) = (ours.origins[parent]?, ours.origins[run.start - 1]);
    let (heir, first) = (theirs.heirs[origin]?, &ours.lines[run.start]);
    let family = heir..theirs.end_of(heir);
    let is_as_it_was = |line: usize| {
        theirs.stayed[line] && theirs.heirs[line].is_some_and(|it| margin(&theirs.lines[it]) == margin(&base[line]))
    };
    let previous_heir = previous.and_then(|line| theirs.heirs[line]).filter(|it| family.contains(it));
    // A child follows the sibling that it was written after, with all that is under that.
    let sibling =
        (parent + 1..run.start).rfind(|&it| indent(&ours.lines[it]) <= indent(first) && !is_tag(&ours.lines[it]));
    let sibling_heir = sibling.and_then(|it| theirs.heirs[ours.origins[it]?]).filter(|it| family.contains(it));
    let at = match (sibling, sibling_heir) {
        _ if is_tag(first) => heir + 1,
        (_, Some(sibling)) => theirs.end_of(sibling),
        (Some(_), None) => family.end,
        (None, None) => heir + 1 + theirs.lines[heir + 1..family.end].iter().take_while(|line| is_tag(line)).count(),
    };
    // What the other side put in the same gap must not come between the two.
    let is_foreign =
        |line: usize| theirs.origins.get(line).is_some_and(|it| it.is_none_or(|origin| !theirs.stayed[origin]));
    let is_parted = is_foreign(at) && (at == family.end || (is_tag(first) && !is_tag(&theirs.lines[at])));
    // Of two items that changed places, the weave may take either for the one that moved.
    let mut neighbours =
        [previous, origin.checked_sub(1), ours.origins.get(run.end).copied().flatten()].into_iter().flatten();
    let has_moved = !is_as_it_was(origin) || neighbours.any(|line| theirs.heirs[line].is_some() && !is_as_it_was(line));
    if !(has_moved || (is_parted && previous_heir.is_some())) {
        return None;
    }
    let (was, is) = match sibling.zip(sibling_heir).filter(|(it, _)| margin(&ours.lines[*it]) == margin(first)) {
        Some((own, heir)) => (own, heir),
        None => (parent, heir),
    };
    // If this side has indented it, that is the indent which the merge will have.
    let old = margin(&ours.lines[was]);
    let new =
        if ours.origins[was].is_some_and(|it| margin(&base[it]) == old) { margin(&theirs.lines[is]) } else { old };
    let shifted = |line: &String| line.strip_prefix(old).map_or(line.clone(), |rest| [new, rest].concat());
    let mut lines: Vec<String> = ours.lines[run].iter().map(shifted).collect();
    // Both may have added the same.
    let twins: Vec<&String> = family.filter(|&it| theirs.origins[it].is_none()).map(|it| &theirs.lines[it]).collect();
    if lines.iter().all(|line| twins.contains(&line)) || lines.iter().all(|line| indent(line) == indent(&lines[0])) {
        lines.retain(|line| !twins.contains(&line));
    }
    Some(Replacement { range: at..at, lines })
}
