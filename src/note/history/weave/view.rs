//! Turns a weave into the file's text. Where saves are concurrent, a record corrects that text.

use std::borrow::Cow;
use std::collections::{BTreeSet, HashMap, HashSet};
use std::sync::Arc;

use super::{LineIx, SlotIx, ValueIx, Weave};
use crate::conflict::{Conflict, ConflictKind, Finder};
use crate::note::ChangeId;
use crate::note::history::change::{Change, List, Register};
use crate::text::line_end::without_marks;
use crate::text::markdown::{fence, says_something};
use crate::text::property::PropertyMerge;
use crate::text::{Style, Text};
use crate::text::{property, stamps, words};

/// One way that a line reads, and the values that merged into it.
pub struct Variant<'a> {
    pub text: Cow<'a, str>,
    pub values: Vec<ValueIx>,
}

/// A line or property as the file shows it. A line in conflict has several rows.
pub struct Row<'a> {
    pub line: LineIx,
    pub text: Cow<'a, str>,
}

/// What becomes of a line that was added to a block which another device deleted.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum NewLines {
    Listed,
    Passed,
}

impl Weave {
    pub fn text(&self) -> String {
        self.text_of(self.rows(List::Properties), self.rows(List::Lines))
    }

    fn text_of(&self, properties: Vec<Row>, lines: Vec<Row>) -> String {
        let [properties, lines] = [properties, lines].map(|rows| rows.into_iter().map(|row| row.text).collect());
        Text { style: self.style(), fences: self.setting(Register::Fences).to_owned(), properties, lines }.render()
    }

    pub fn style(&self) -> Style {
        let is_on = |register| !self.setting(register).is_empty();
        Style { bom: is_on(Register::Bom), crlf: is_on(Register::Crlf), unended: is_on(Register::Unended) }
    }

    /// The newest value of a register; empty if it has none.
    pub fn setting(&self, register: Register) -> &str {
        self.register(register).last().map_or("", |&value| &self.values[value].text)
    }

    pub fn rows(&self, list: List) -> Vec<Row<'_>> {
        let mut rows = Vec::new();
        let frames = if list == List::Lines { self.frames() } else { Vec::new() };
        let fences: HashMap<SlotIx, ValueIx> = (frames.into_iter().flat_map(|frame| frame.fences))
            .map(|value| (self.lines[self.values[value].line].slot, value))
            .collect();
        for slot in self.walk(list as SlotIx, true) {
            let plain =
                |value: ValueIx| Row { line: self.slots[slot].line, text: Cow::Borrowed(&self.values[value].text) };
            let Some(line) = self.shown(slot) else {
                rows.extend(fences.get(&slot).copied().map(plain));
                continue;
            };
            if let [only] = self.lines[line].live[..] {
                rows.push(plain(only));
                continue;
            }
            let mut variants = self.variants(list, line);
            // A key may stand only once, and a second fence would turn the rest of the note inside out.
            let stands_once = list == List::Properties || variants.iter().all(|variant| fence(&variant.text).is_some());
            variants.truncate(if stands_once { 1 } else { usize::MAX });
            rows.extend(variants.into_iter().map(|variant| Row { line, text: variant.text }));
        }
        rows
    }

    /// A line's values, merged as far as they go. Lines read oldest first; of a property the newest shows.
    pub fn variants(&self, list: List, line: LineIx) -> Vec<Variant<'_>> {
        let mut variants = self.merge_values(list, &self.live_by_age(line));
        if list == List::Properties {
            variants.reverse();
        }
        variants
    }

    fn merge_values(&self, list: List, values: &[ValueIx]) -> Vec<Variant<'_>> {
        let mut variants: Vec<Variant> = Vec::new();
        for &value in values {
            let mut joining = Variant { text: Cow::Borrowed(&self.values[value].text), values: vec![value] };
            let mut place = variants.len();
            // An equal variant comes first, and a merge may bring two that stood apart together.
            while let Some((at, text)) = (variants.iter().position(|variant| variant.text == joining.text))
                .map(|at| (at, joining.text.clone()))
                .or_else(|| {
                    variants.iter().enumerate().find_map(|(at, v)| Some((at, self.merge(list, v, &joining)?.into())))
                })
            {
                let joined = variants.remove(at);
                joining = Variant { text, values: [joined.values, joining.values].concat() };
                place = place.min(at);
            }
            variants.insert(place.min(variants.len()), joining);
        }
        variants
    }

    fn merge(&self, list: List, one: &Variant, other: &Variant) -> Option<String> {
        let merge = |base: Option<&str>| match list {
            List::Lines => words::merge(base?, &one.text, &other.text),
            List::Properties => property::merge(
                base,
                &one.text,
                &other.text,
                PropertyMerge {
                    by_line: self.merge_lines,
                    items: |lists, _| Some(property::merge_as_sets(lists)),
                    moment: stamps::moment,
                },
            ),
        };
        let [ours, theirs] = [one, other].map(|variant| self.ancestry(&variant.values));
        let shared: BTreeSet<ValueIx> = ours.intersection(&theirs).copied().collect();
        let older: HashSet<ValueIx> =
            shared.iter().flat_map(|&value| self.values[value].parents.iter().copied()).collect();
        let newest: Vec<ValueIx> = shared.iter().copied().filter(|value| !older.contains(value)).collect();
        let bases = if newest.len() <= 4 { self.merge_values(list, &newest) } else { return None };
        let by_ancestor = || match &bases[..] {
            [] => merge(None),
            [base] => merge(Some(&base.text)),
            _ => None,
        };
        // Where both sides passed through one text, that is where they parted.
        let their_texts: HashSet<&str> = theirs.difference(&shared).map(|&value| &*self.values[value].text).collect();
        let parting = ours
            .difference(&shared)
            .map(|&value| &*self.values[value].text)
            .filter(|text| their_texts.contains(text))
            .last();
        let is_back_at_base = bases.iter().any(|base| base.text == one.text || base.text == other.text);
        parting.filter(|_| !is_back_at_base).map_or_else(by_ancestor, |parting| merge(Some(parting)))
    }

    /// The values and all that they descend from.
    pub fn ancestry(&self, values: &[ValueIx]) -> BTreeSet<ValueIx> {
        let (mut found, mut open) = (BTreeSet::new(), values.to_vec());
        while let Some(value) = open.pop() {
            if found.insert(value) {
                open.extend(&self.values[value].parents);
            }
        }
        found
    }

    /// The lines whose values did not merge, or that were deleted unseen.
    pub fn conflicts(&self, new_lines: NewLines) -> Vec<Conflict<ChangeId>> {
        let (mut found, frames) = (Vec::new(), self.frames());
        for (list, kind) in [(List::Properties, ConflictKind::Property), (List::Lines, ConflictKind::Line)] {
            for line in self.shown_lines(list) {
                let may_strand = list == List::Lines && new_lines == NewLines::Listed;
                let stranded_by = may_strand.then(|| self.stranded_by(line, &frames)).flatten();
                if self.lines[line].history.len() == 1 && stranded_by.is_none() {
                    continue;
                }
                let version = |variant: &Variant| {
                    let newest =
                        variant.values.iter().map(|&value| self.change_of(value)).max_by_key(|c| (c.time, c.id));
                    Some((newest?.id, without_marks(&variant.text)))
                };
                let mut versions: Vec<_> = self.variants(list, line).iter().filter_map(version).collect();
                let deletion =
                    || self.overruled_deletion(line).or_else(|| Some(self.played[stranded_by?].change.clone()));
                if versions.len() > 1 {
                    found.push((line, Conflict::new(kind, "", versions)));
                } else if let Some(deletion) = deletion() {
                    versions.push((deletion.id, String::new()));
                    found.push((line, Conflict::new(ConflictKind::Deleted, "", versions)));
                }
            }
        }
        if found.is_empty() { Vec::new() } else { self.anchored(found) }
    }

    fn anchored(&self, conflicts: Vec<(LineIx, Conflict<ChangeId>)>) -> Vec<Conflict<ChangeId>> {
        let [properties, lines] = [List::Properties, List::Lines].map(|list| self.rows(list));
        let fence_rows = usize::from(!properties.is_empty() || !self.setting(Register::Fences).is_empty());
        let (mut rows_of, mut next) = (HashMap::<LineIx, Vec<usize>>::new(), 0);
        for rows in [&properties, &lines] {
            next += fence_rows;
            for row in rows {
                let count = row.text.split('\n').count();
                rows_of.entry(row.line).or_default().extend(next..next + count);
                next += count;
            }
        }
        let text = self.text_of(properties, lines);
        let finder = Finder::new(&text);
        let anchored = |(line, mut conflict)| {
            finder.anchor(&mut conflict, rows_of.get(&line).map_or(&[], Vec::as_slice));
            conflict
        };
        conflicts.into_iter().map(anchored).collect()
    }

    /// The change that deleted this line while another edited it.
    fn overruled_deletion(&self, line: LineIx) -> Option<Arc<Change>> {
        let (history, live) = (&self.lines[line].history, &self.lines[line].live);
        let unseen = |turn| !live.iter().any(|&value| self.knows(self.values[value].turn, turn));
        let mut ends =
            history.iter().flat_map(|&value| self.values[value].ended_by.iter().map(move |&turn| (value, turn)));
        let (_, turn) = ends.find(|&(value, turn)| {
            unseen(turn)
                && says_something(&self.values[value].text)
                && !history.iter().any(|&other| self.values[other].turn == turn)
                && !self.ancestry(live).is_disjoint(&self.ancestry(&[value]))
        })?;
        Some(self.played[turn].change.clone())
    }
}
