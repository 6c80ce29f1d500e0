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
    let tallies = LazyCell::new(|| Tallies::of(readings));
    let mut faults = Vec::new();
    for side in Side::BOTH {
        for entry in changed_entries(&readings.inputs[side]) {
            if tallies.strands_a_line(side, entry.clone()) {
                let mut fault = Fault::default();
                fault[side].extend(entry);
                faults.push(fault);
            }
        }
    }
    faults
}

/// How often the texts have each line and word.
struct Tallies<'t, 'a> {
    bodies: Three<&'t Body<'a>>,
    lines: Three<HashMap<u64, usize>>,
    lines_in_merge: HashMap<u64, usize>,
    /// The keys of the merge's lines that no conflict shows.
    unlisted: HashSet<u64>,
    /// In the changed lines only.
    words: HashMap<u64, Count>,
}

impl<'t, 'a> Tallies<'t, 'a> {
    fn of(readings: &Readings<'t, 'a>) -> Self {
        let (bodies, merged) = (readings.inputs.as_ref().map(|reading| reading.body), readings.merged.body);
        let unlisted = merged.lines.iter().zip(&readings.is_listed).filter(|(_, is_listed)| !**is_listed);
        Self {
            bodies,
            lines: bodies.map(Body::line_counts),
            lines_in_merge: merged.line_counts(),
            unlisted: unlisted.map(|(line, _)| line.key).collect(),
            words: count_inputs(readings, |_, unit| unit.is_word.then_some(unit.key)),
        }
    }

    /// Whether the merge has a line that `side` wrote in this entry, and not the entry, which the other side deleted.
    fn strands_a_line(&self, side: Side, entry: Range<usize>) -> bool {
        let (lines, in_side) = (&self.bodies[side].lines, &self.lines[side]);
        let (old, new): (Vec<usize>, Vec<usize>) =
            entry.partition(|&at| in_side.get(&lines[at].key) <= self.lines.base.get(&lines[at].key));
        let is_missing = |&at: &usize| self.lines_in_merge.get(&lines[at].key) < in_side.get(&lines[at].key);
        let is_deleted = old.first().is_some_and(is_missing)
            && self.are_deleted(side, &old)
            && !new.iter().any(|&at| self.is_edit_of_a_kept_line(side, at));
        if !is_deleted {
            return false;
        }
        let is_in_merge = |at: usize| self.lines_in_merge.contains_key(&lines[at].key);
        // An item says something by itself. A conflict that shows only one line of a card does not say whose it is.
        let is_nameless = !is_in_merge(old[0]) && old.iter().all(is_missing);
        new.iter().any(|&at| {
            let is_listed_alone = is_nameless && lines[at].kind != Kind::Item && is_in_merge(at);
            let is_written = self.counts_of_words(side, at).any(|count| count[side] > count.base);
            is_written && (self.unlisted.contains(&lines[at].key) || is_listed_alone)
        })
    }

    /// For each word of a side's line.
    fn counts_of_words(&self, side: Side, line: usize) -> impl Iterator<Item = Three<i32>> {
        let tokens = &self.bodies[side].tokens[self.bodies[side].lines[line].tokens.clone()];
        let words = tokens.iter().filter(|token| token.is_word);
        words.map(|word| self.words.get(&word.key).map_or(Three::default(), |count| count.inputs))
    }

    /// By the other side, which may have written some of the common words again elsewhere.
    fn are_deleted(&self, side: Side, lines: &[usize]) -> bool {
        let counts = lines.iter().flat_map(|&line| self.counts_of_words(side, line));
        let (gone, kept): (Vec<_>, Vec<_>) = counts.partition(|count| count[side.other()] < count.base);
        gone.len() > 3 * kept.len()
    }

    fn is_edit_of_a_kept_line(&self, side: Side, line: usize) -> bool {
        let is_kept = |count: &Three<i32>| count[side] <= count.base && count[side.other()] >= count.base;
        let (kept, others): (Vec<_>, Vec<_>) = self.counts_of_words(side, line).partition(is_kept);
        !kept.is_empty() && kept.len() >= others.len()
    }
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
    fn an_entry_is_not_deleted_while_its_edited_line_is_kept() {
        let note = |hour: &str, rest: &str| format!("- call Ann\n\nOpens at {hour}.\n{rest}");
        let rest = "Tom has both keys, and his brother will lock up for us tonight.\n";
        merges([&note("nine", rest), &note("nine", ""), &note("ten", rest)], &note("ten", ""));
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
