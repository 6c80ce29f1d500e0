//! Keeps a block id at the end of its block, where one side gave the id and the other made the block longer.
//!
//! Obsidian reads an id nowhere else, and one in the midst of a table cuts that in two.

use std::cell::LazyCell;
use std::ops::Range;

use foldhash::HashSet;

use super::body::{Body, Kind, Line};
use super::three::{Side, Three};
use crate::conflict::Conflict;
use crate::text::line_end::split_end;
use crate::text::offset;

/// `None` if each id is where a side has it.
pub fn put_last(bodies: &Three<Body>, merged: &Body, conflicts: &[Conflict<Side>]) -> Option<String> {
    let midway_in_a_side = LazyCell::new(|| {
        HashSet::from_iter(Side::BOTH.into_iter().flat_map(|side| ids_midway(&bodies[side]).map(|(_, id)| id)))
    });
    let listed = LazyCell::new(|| HashSet::from_iter(merged.lines_in(conflicts).concat()));
    let (mut text, mut done) = (String::new(), 0);
    for (line, id) in ids_midway(merged).filter(|(_, id)| !midway_in_a_side.contains(id)) {
        let last = (line + 1..merged.lines.len()).take_while(|&next| goes_on(merged, line, next)).last()?;
        let is_settled = |it: usize| !listed.contains(&it) && (it == line || merged.lines[it].block_id().is_none());
        let (Range { start, end: after_id }, end) = (with_its_gap(merged, line, id), visible_end(&merged.lines[last]));
        if start >= done && (line..=last).all(is_settled) {
            text.extend([&merged.text[done..start], &merged.text[after_id..end], &merged.text[start..after_id]]);
            done = end;
        }
    }
    (done > 0).then(|| text + &merged.text[done..])
}

/// The bytes of a line's id, and of the space or the line breaks before it.
fn with_its_gap(body: &Body, line: usize, id: &str) -> Range<usize> {
    let own = &body.lines[line];
    let start = match own.kind {
        Kind::Tag => visible_end(&body.lines[line - 1]),
        _ => body.text[..offset(body.text, id)].trim_end_matches(' ').len(),
    };
    start..visible_end(own)
}

/// Before the mark of an odd line end, which must stay last in its line.
fn visible_end(line: &Line) -> usize {
    line.start + split_end(line.text).0.len()
}

/// The ids whose block goes on below them, each with its line.
fn ids_midway<'b, 'a>(body: &'b Body<'a>) -> impl Iterator<Item = (usize, &'a str)> + 'b {
    let ids = (1..body.lines.len()).filter_map(|next| Some((next - 1, body.lines[next - 1].block_id()?)));
    ids.filter(|&(line, _)| goes_on(body, line, line + 1))
}

/// Whether `next` is a part of the block that the id in `line` names, given that the lines between them are.
fn goes_on(body: &Body, line: usize, next: usize) -> bool {
    let (own, below) = (&body.lines[line], &body.lines[next]);
    if own.kind != Kind::Tag {
        return body.is_wrapped(next);
    }
    let Some(above) = body.lines[..line].last() else { return false };
    // Right below an item an id names that item. After a blank line it names the list.
    let names_item = own.is_tight && above.kind == Kind::Item;
    below.is_tight && below.kind == above.kind && below.marker.quotes() == above.marker.quotes() && !names_item
}

#[cfg(test)]
mod tests {
    use crate::merge::examples::{lists, merges};

    #[test]
    fn an_id_goes_to_the_end_of_a_block_that_has_grown() {
        for [block, id, more] in [
            ["The ferry leaves at nine.", " ^k3x9", "\nDogs travel free."],
            ["- The ferry leaves", " ^k3x9", "\n  at nine\n  or so"],
            ["The ferry leaves at nine.", "\n^k3x9", "\nDogs travel free."],
            ["| Host | Role |\n|---|---|\n| oak | mail |", "\n^k3x9", "\n| elm | news |"],
            ["| Host | Role |\n|---|---|\n| oak | mail |", "\n\n^k3x9", "\n| elm | news |"],
            ["> The ferry leaves at nine.", "\n\n^k3x9", "\n> Dogs travel free."],
            ["1. tea\n2. jam", "\n\n^k3x9", "\n3. egg"],
        ] {
            let [base, named, grown, both] =
                ["", id, more, &format!("{more}{id}")].map(|end| format!("Top\n\n{block}{end}\n\nEnd\n"));
            merges([&base, &named, &grown], &both);
            merges([&base, &grown, &named], &both);
        }
    }

    #[test]
    fn an_id_below_a_block_goes_wherever_that_does() {
        for block in ["> Dogs travel free.\n", "```py\nif dog:\n    fare = 0\n```\n", "$$\nfare = 0\n$$\n"] {
            let (named, rest) =
                (format!("{block}\n^k3x9\n"), "One day.\n\nTwo nights.\n\nSix weeks.\n\nTen years.\n\nEnd.\n");
            let [base, with_id] = [block, &named].map(|block| format!("Top\n\n{block}\n{rest}"));
            let [moved, both] = [block, &named].map(|block| format!("Top\n\n{rest}\n{block}"));
            merges([&base, &with_id, &moved], &both);
            let deleted = format!("Top\n\n{rest}");
            lists([&base, &with_id, &deleted], &with_id, &[&with_id, &deleted]);
        }
    }

    #[test]
    fn the_id_of_an_item_stays_there_and_so_does_one_that_its_author_put_midway() {
        for [item, id, more] in
            [["- tea", " ^k3x9", "\n- jam"], ["- tea", "\n^k3x9", "\n- jam"], ["Tea", " ^k3x9\nEgg", "\nJam"]]
        {
            let [base, named, grown, both] = ["", id, more, &format!("{id}{more}")].map(|end| format!("{item}{end}\n"));
            merges([&base, &named, &grown], &both);
        }
    }
}
