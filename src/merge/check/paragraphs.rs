//! A line that one side added to a paragraph does not outlive that paragraph among others like it.
//!
//! `555 123` was typed below `Ida Lee`. With her entry deleted, it would read as a part of Tom's. But lines that are the
//! only ones of their kind are a list without bullets, and one that is added to an inbox stays when that is cleared.

use std::cell::LazyCell;
use std::ops::Range;

use foldhash::{HashMap, HashSet};

use super::Fault;
use super::reading::{Reading, Readings};
use super::tally::{Count, count_inputs};
use crate::merge::body::{Body, Kind};
use crate::merge::three::{Side, Three};
use crate::text::markdown::is_label;

pub fn faults(readings: &Readings) -> Vec<Fault> {
    let (bodies, merged) = (readings.inputs.as_ref().map(|reading| reading.body), readings.merged.body);
    let (lines, in_merge) = (LazyCell::new(|| bodies.map(Body::line_counts)), LazyCell::new(|| merged.line_counts()));
    let words = LazyCell::new(|| count_inputs(readings, |_, unit| unit.is_word.then_some(unit.key)));
    let unlisted = LazyCell::new(|| {
        HashSet::from_iter((0..merged.lines.len()).filter(|&at| !readings.is_listed[at]).map(|at| merged.lines[at].key))
    });
    let mut faults = Vec::new();
    for side in Side::BOTH {
        let (body, key) = (bodies[side], |line: usize| bodies[side].lines[line].key);
        for entry in changed_entries(&readings.inputs[side]) {
            let (old, new): (Vec<usize>, Vec<usize>) =
                entry.partition(|&at| lines[side].get(&key(at)) <= lines.base.get(&key(at)));
            let is_missing = |&at: &usize| in_merge.get(&key(at)) < lines[side].get(&key(at));
            if !old.first().is_some_and(is_missing) {
                continue;
            }
            // An item says something by itself. A conflict that shows only one line of a card does not say whose it is.
            let is_nameless = !in_merge.contains_key(&key(old[0])) && old.iter().all(is_missing);
            let is_stranded = |&at: &usize| {
                let is_listed_alone =
                    is_nameless && body.lines[at].kind != Kind::Item && in_merge.contains_key(&key(at));
                let is_written = counts_of(body, &[at], &words).any(|count| count[side] > count.base);
                is_written && (unlisted.contains(&key(at)) || is_listed_alone)
            };
            if is_deleted_by(side.other(), counts_of(body, &old, &words)) && new.iter().any(is_stranded) {
                let mut fault = Fault::default();
                fault[side] = [old, new].concat();
                faults.push(fault);
            }
        }
    }
    faults
}

/// For each word of these lines, how often the changed lines of the three texts have it.
fn counts_of(body: &Body, lines: &[usize], words: &HashMap<u64, Count>) -> impl Iterator<Item = Three<i32>> {
    let tokens = lines.iter().flat_map(|&line| &body.tokens[body.lines[line].tokens.clone()]);
    tokens.filter(|token| token.is_word).map(|word| words.get(&word.key).map_or(Three::default(), |it| it.inputs))
}

/// A side may have written some of the common words again elsewhere.
fn is_deleted_by(side: Side, counts: impl Iterator<Item = Three<i32>>) -> bool {
    let (gone, kept): (Vec<_>, Vec<_>) = counts.partition(|count| count[side] < count.base);
    gone.len() > 3 * kept.len()
}

/// The entries of several lines in which something has changed, and beside which stands one that could be mistaken for
/// theirs. One finished sentence or a label could not. An entry is a paragraph, with any list right below it.
fn changed_entries(Reading { body, is_changed, .. }: &Reading) -> Vec<Range<usize>> {
    let goes_on = |&above: &usize, &line: &usize| match body.lines[line].kind {
        Kind::Item => matches!(body.lines[above].kind, Kind::Plain | Kind::Item),
        Kind::Tag => body.lines[line].is_tight,
        _ => body.is_wrapped(line),
    };
    let lines = Vec::from_iter(0..body.lines.len());
    let blocks = Vec::from_iter(lines.chunk_by(goes_on).map(|lines| lines[0]..lines[0] + lines.len()));
    let is_entry = |block: &Range<usize>| {
        let first = &body.lines[block.start];
        let is_open = !first.ends_sentence() && !is_label(first.text);
        matches!(first.kind, Kind::Plain | Kind::Item) && !first.is_code && (block.len() > 1 || is_open)
    };
    let is_wanted = |&(at, block): &(usize, &Range<usize>)| {
        let is_among_entries = [at.wrapping_sub(1), at + 1].iter().any(|it| blocks.get(*it).is_some_and(is_entry));
        let starts_with_prose = body.lines[block.start].kind == Kind::Plain;
        block.len() > 1 && starts_with_prose && is_among_entries && is_changed[block.clone()].contains(&true)
    };
    blocks.iter().enumerate().filter(is_wanted).map(|(_, block)| block.clone()).collect()
}

#[cfg(test)]
mod tests {
    use crate::merge::examples::{lists, merged, merges};

    #[test]
    fn a_line_that_was_added_to_a_deleted_entry_does_not_pass_to_its_neighbour() {
        for [kept, deleted, added] in [
            ["Tom Kim\nOslo road\n", "Ida Lee\nRiga street\n", "555 123\n"],
            ["Name: Tom\nCity: Riga\n", "Name: Ida\nCity: Riga\n", "Phone: 555\n"],
            ["2026-03-01\nбегал в парке\n", "2026-03-02\nплавал\n", "читал книгу\n"],
            ["We buy these often.\n\n- green tea\n", "Never get them again.\n\n- plum jam\n", "- rye bread\n"],
            ["王伟\n", "李娜\n", "电话 555\n"],
        ] {
            for form in ["# Notes\n\n{entry}\n{kept}", "# Notes\n\n{kept}\n{entry}"] {
                let note = |entry: &str| form.replace("{entry}", entry).replace("{kept}", kept);
                let (grown, without) = (note(&[deleted, added].concat()), format!("# Notes\n\n{kept}"));
                lists([&note(deleted), &without, &grown], &grown, &[&grown, &without]);
            }
        }
    }

    #[test]
    fn a_field_that_was_filled_in_on_a_deleted_card_is_listed_with_that_card() {
        let (kept, card) = ("Name: Tom\nPhone:\n", |phone: &str| format!("Name: Ida\nPhone:{phone}\n"));
        let [base, filled] = ["", " 555"].map(|phone| format!("{kept}\n{}", card(phone)));
        lists([&base, kept, &filled], &filled, &[&filled, kept]);
    }

    #[test]
    fn an_edited_item_of_a_deleted_entry_is_listed_by_itself() {
        let note = |entry: &str| format!("We buy these often.\n\n- green tea\n{entry}");
        let [base, edited] =
            ["plum", "sour plum"].map(|it| note(&format!("\nNever get them again.\n\n- {it} jam\n- rye\n")));
        let versions = merged([&base, &note(""), &edited]).conflicts.remove(0).versions;
        assert_eq!(Vec::from_iter(versions.iter().map(|it| &it.text)), ["- sour plum jam", ""]);
    }

    #[test]
    fn a_line_that_was_added_to_an_inbox_stands_alone_when_that_is_cleared() {
        for top in ["# Inbox\n", "# Inbox\n\nPut things here.\n", "Things to sort:\n"] {
            let note = |lines: &str| format!("{top}\n{lines}");
            merges(
                [&note("buy milk\ncall Ann\n"), top, &note("buy milk\ncall Ann\nmend gate\n")],
                &note("mend gate\n"),
            );
        }
    }
}
