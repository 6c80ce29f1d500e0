//! Which change wrote each line of a note.

use std::collections::{HashMap, HashSet, VecDeque};

use super::history::change::{Change, List};
use super::history::weave::{ReplayTurn, ValueIx, Weave};
use super::{ChangeId, Document};
use crate::text::likeness::{Bag, PART_OF_MERGED_LINE};
use crate::text::line_end::without_marks;
use crate::text::plain_lines;

/// A merged line is compared with this many of each side's latest lines.
const MAX_COMPARED: usize = 2000;

struct Blamer<'a> {
    weave: &'a Weave,
    /// For each line, the values that hold it, oldest first.
    holders: HashMap<String, Vec<ValueIx>>,
    /// For each save that holds a merge in its operations, that merge's saves and the lines that came from it.
    merges: HashMap<ReplayTurn, (&'a [ChangeId], HashSet<&'a str>)>,
}

/// Each line with its writers, of which there are several if edits merged in it.
pub fn blame(document: &Document) -> Vec<(String, Vec<&Change>)> {
    let (blame, weave) = (Blamer::new(document), document.weave());
    let mut woven = HashMap::<String, VecDeque<Vec<ValueIx>>>::new();
    for list in [List::Properties, List::Lines] {
        for row in weave.rows(list) {
            let variant = weave.variants(list, row.line).into_iter().find(|variant| variant.text == row.text);
            let values = variant.map(|variant| variant.values).unwrap_or_default();
            for line in without_marks(&row.text).split('\n') {
                woven.entry(line.to_owned()).or_default().push_back(values.clone());
            }
        }
    }
    let merged = document.shown_record().map_or(&[][..], |record| &record.parents);
    let mut writers = |line: &str| {
        let mut turns = match woven.get_mut(line).and_then(VecDeque::pop_front) {
            Some(values) => values.into_iter().flat_map(|value| blame.writers_of(value, line)).collect(),
            None => blame.writers_in_merge(merged, line),
        };
        turns.sort_by_key(|&turn| std::cmp::Reverse((weave.time(turn), turn)));
        turns.dedup();
        turns.into_iter().map(|turn| &*weave.played[turn].change).collect()
    };
    plain_lines(&document.text()).map(|line| (line.to_owned(), writers(line))).collect()
}

/// The record that a save was made on, past any renames and credits between the two.
fn record_under<'a>(document: &'a Document, save: &Change) -> Option<&'a Change> {
    let (mut open, mut saves) = (save.parents.clone(), Vec::new());
    while let Some(parent) = open.pop().and_then(|id| document.change(id)) {
        if parent.meta.merging.record.is_some() {
            return Some(parent);
        }
        if parent.is_save() { saves.push(parent.id) } else { open.extend(&parent.parents) }
    }
    document.record_of(&saves).map(AsRef::as_ref)
}

impl<'a> Blamer<'a> {
    fn new(document: &'a Document) -> Self {
        let (weave, mut holders) = (document.weave(), HashMap::<_, Vec<_>>::new());
        for (at, value) in weave.values.iter().enumerate().filter(|_| document.has_merged()) {
            without_marks(&value.text)
                .split('\n')
                .for_each(|line| holders.entry(line.to_owned()).or_default().push(at));
        }
        let on_merges = weave.played.iter().enumerate().filter(|(_, played)| played.change.meta.merging.on_merge);
        let merges = on_merges.filter_map(|(turn, played)| {
            let record = record_under(document, &played.change)?;
            Some((turn, (&record.parents[..], record.meta.merging.record.as_ref()?.patch.lines().collect())))
        });
        Self { weave, holders, merges: merges.collect() }
    }

    /// A value that kept the line, as when it moved or its property grew, did not write it. Nor did one that took it from a merge.
    fn writers_of(&self, mut value: ValueIx, line: &str) -> Vec<ReplayTurn> {
        let values = &self.weave.values;
        let holds = |value: &&ValueIx| without_marks(&values[**value].text).split('\n').any(|own| own == line);
        while let Some(&parent) = values[value].parents.iter().find(holds) {
            value = parent;
        }
        let merge = self.merges.get(&values[value].turn).filter(|(_, lines)| lines.contains(line));
        let earlier = merge.map(|(saves, _)| self.writers_in_merge(saves, line)).filter(|turns| !turns.is_empty());
        earlier.unwrap_or_else(|| vec![values[value].turn])
    }

    /// Whoever had written the line before these saves merged, or else each side's writer of the line most like it.
    fn writers_in_merge(&self, saves: &[ChangeId], line: &str) -> Vec<ReplayTurn> {
        let (weave, words) = (self.weave, Bag::of(line));
        let saves = Vec::from_iter(saves.iter().filter_map(|save| weave.turn_of(*save)));
        let is_known = |value: &&ValueIx| saves.iter().any(|&save| weave.knows(save, weave.values[**value].turn));
        if let Some(&value) = self.holders.get(line).and_then(|values| values.iter().rfind(is_known)) {
            return self.writers_of(value, line);
        }
        let nearest = |&save: &ReplayTurn| {
            let is_own =
                |turn: ReplayTurn| weave.knows(save, turn) && !saves.iter().all(|&other| weave.knows(other, turn));
            let own = weave.values.iter().rev().filter(|value| is_own(value.turn)).take(MAX_COMPARED);
            let (likeness, turn) = own.map(|value| (words.likeness(&Bag::of(&value.text)), value.turn)).max()?;
            (likeness >= PART_OF_MERGED_LINE).then_some(turn)
        };
        saves.iter().filter_map(nearest).collect()
    }
}
