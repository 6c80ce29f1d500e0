//! Turns a weave into the file's text. It writes no change: a stored repair would race with the user.

use std::borrow::Cow;
use std::collections::{BTreeSet, HashMap, HashSet};
use std::sync::Arc;

use super::markdown::{fence, says_something};
use super::property::Merging;
use super::weave::{LineIx, SlotIx, ValueIx, Weave};
use super::{property, words};
use crate::note::change::{Change, List, Register, Rules};
use crate::note::doubt::{DisputeKind, Doubt};
use crate::note::line_end::without_marks;
use crate::note::text::{Style, Text};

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

#[derive(Clone)]
pub struct Dispute {
    pub kind: DisputeKind,
    pub versions: Vec<(Arc<Change>, String)>,
    pub(in crate::note) place: Place,
}

#[derive(Clone)]
pub enum Place {
    Line(LineIx),
    Text(Doubt),
}

impl Dispute {
    pub(in crate::note) fn line(&self) -> Option<LineIx> {
        if let Place::Line(line) = self.place { Some(line) } else { None }
    }
}

impl Weave {
    pub fn text(&self) -> String {
        self.text_of(self.rows(List::Properties), self.rows(List::Lines))
    }

    pub fn text_of(&self, properties: Vec<Row>, lines: Vec<Row>) -> String {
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
                Merging { by_line: self.merge_lines, rules: Rules::LINES },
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

    pub fn disputes(&self) -> Vec<Dispute> {
        let (mut disputes, frames) = (Vec::new(), self.frames());
        for (list, kind) in [(List::Properties, DisputeKind::Property), (List::Lines, DisputeKind::Line)] {
            for line in self.shown_lines(list) {
                let stranded_by = (list == List::Lines).then(|| self.stranded_by(line, &frames)).flatten();
                if self.lines[line].history.len() == 1 && stranded_by.is_none() {
                    continue;
                }
                let variants = self.variants(list, line);
                let version = |variant: &Variant| {
                    let newest =
                        variant.values.iter().map(|&value| self.change_of(value)).max_by_key(|c| (c.time, c.id));
                    Some((newest?.clone(), without_marks(&variant.text)))
                };
                let mut versions: Vec<_> = variants.iter().filter_map(version).collect();
                if versions.len() > 1 {
                    disputes.push(Dispute { kind, versions, place: Place::Line(line) });
                } else if let Some(deletion) = self.overruled_deletion(line) {
                    versions.push((deletion, String::new()));
                    disputes.push(Dispute { kind: DisputeKind::Deleted, versions, place: Place::Line(line) });
                } else if let Some(turn) = stranded_by {
                    versions.push((self.played[turn].change.clone(), String::new()));
                    disputes.push(Dispute { kind: DisputeKind::Stranded, versions, place: Place::Line(line) });
                }
            }
        }
        disputes
    }

    /// The text with each of these disputes decided for one of its versions.
    pub fn text_choosing(&self, choices: &[(&Dispute, usize)]) -> String {
        let choices: HashMap<_, _> =
            choices.iter().filter_map(|(dispute, keep)| Some((dispute.line()?, (dispute.kind, *keep)))).collect();
        let [properties, lines] = [List::Properties, List::Lines].map(|list| {
            let mut rows = self.rows(list);
            rows.dedup_by(|one, other| one.line == other.line && choices.contains_key(&one.line));
            rows.retain_mut(|Row { line, text }| match choices.get(line) {
                None => true,
                Some((DisputeKind::Deleted | DisputeKind::Stranded, keep)) => *keep == 0,
                Some((_, keep)) => {
                    self.variants(list, *line).into_iter().nth(*keep).map(|kept| *text = kept.text).is_some()
                }
            });
            for frame in self.frames() {
                let block = self.frame_rows(frame, &rows);
                rows.drain(if block.len() == 2 { block } else { 0..0 });
            }
            rows
        });
        self.text_of(properties, lines)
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
