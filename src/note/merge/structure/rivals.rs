//! A passage that both sides changed in ways that do not merge shows whole in both versions, not cut up by lines.

use std::ops::Range;

use super::blocks::Places;
use super::passage::Passage;
use super::trace::Trace;
use super::{IsTorn, Merge};
use crate::note::change::List;
use crate::note::diff::Hunk;
use crate::note::doubt::{DisputeKind, Doubt};
use crate::note::line_end::{split_end, without_marks};
use crate::note::merge::markdown::{is_list_item, is_table_row};
use crate::note::merge::successors::successors;
use crate::note::merge::words::{Bag, one_sided};

/// A longer passage reads worse twice than its few lines in conflict do.
const MAX_LINES: usize = 24;

impl Merge {
    pub(super) fn set_rivals_apart(&mut self, base: &Passage, traces: &[Trace; 2]) {
        let mut merged = Vec::new();
        for places in contested_passages(base, traces) {
            let versions = self.block_lines(&places);
            let is_prose = [base, &traces[0].side, &traces[1].side].iter().zip(&places).all(|(passage, lines)| {
                lines.len() <= MAX_LINES
                    && lines.clone().all(|line| !passage.is_code[line] && !is_table_row(passage.line(line)))
            });
            let [was, one, other] = versions.map(|lines| without_marks(&lines.join("\n")));
            if is_prose && (self.by_line)(&was, &one, &other).is_none() {
                merged.push((places.clone(), self.both_versions(&places)));
            }
        }
        self.replace_blocks(&merged);
    }

    /// Each passage reaches from a torn line to where all three texts agree again.
    pub(super) fn set_apart(&mut self, is_torn: IsTorn) {
        let (bodies, mut merged) = (self.bodies(), Vec::new());
        let (passages, lines) =
            (bodies.map(Passage::new), bodies.map(|body| Vec::from_iter(body.iter().map(String::as_str))));
        let [ours, theirs] = [1, 2].map(|side| successors(List::Lines, &lines[0], &lines[side]));
        // An item that was edited in its place merges by itself.
        let is_shared = |places: &[usize; 3]| {
            let [was, one, other] = [0, 1, 2].map(|version| lines[version][places[version]]);
            let is_edit = |line: &str| {
                is_list_item(line) && !is_torn(split_end(line).0) && Bag::of(was).survives_in(&Bag::of(line))
            };
            (was == one && was == other) || [was, one, other].into_iter().all(is_edit)
        };
        // A line that is whole sentences, or none, or code, in all three.
        let is_between = |lines: &[usize; 3]| {
            passages.iter().zip(lines).all(|(passage, &line)| {
                let tokens = passage.tokens_of(line..line + 1);
                let is_whole = passage.starts_sentence(tokens.start) && passage.starts_sentence(tokens.end);
                passage.is_code[line] == passages[0].is_code[lines[0]] && (is_whole || passage.is_code[line])
            })
        };
        let shared = (0..bodies[0].len()).filter_map(|line| Some([line, ours[line]?, theirs[line]?])).filter(is_shared);
        let (ends, mut start) = (Vec::from_iter(shared.filter(is_between).chain([bodies.map(<[_]>::len)])), [0; 3]);
        for end in ends {
            let places = [0, 1, 2].map(|version| start[version]..end[version]);
            let [was, one, other] = self.block_lines(&places);
            if [was, one, other].into_iter().flatten().any(|line| is_torn(split_end(line).0)) {
                let lines = one_sided(was, one, other).map(<[_]>::to_vec);
                merged.push((places.clone(), lines.unwrap_or_else(|| self.both_versions(&places))));
            }
            start = end.map(|line| line + 1);
        }
        self.replace_blocks(&merged);
    }

    fn both_versions(&mut self, places: &Places) -> Vec<String> {
        let [_, one, other] = self.block_lines(places);
        let both = [one, other].concat();
        let [shown, one, other] = [&both, one, other].map(|lines| without_marks(&lines.join("\n")));
        self.doubts.push(Doubt::new(DisputeKind::Line, &shown, [(0, one), (1, other)]));
        both
    }
}

/// Lines of the ancestor, and the edits that overlap in them, each with its side.
type Cluster<'a> = (Range<usize>, Vec<(usize, &'a Hunk)>);

/// Where edits of the two sides overlap, and one of them moved words between lines.
fn contested_passages(base: &Passage, traces: &[Trace; 2]) -> Vec<Places> {
    let edits = traces.each_ref().map(|trace| trace.edits(base));
    let mut all: Vec<(usize, &Hunk)> =
        (0..2).flat_map(|side| edits[side].iter().map(move |edit| (side, edit))).collect();
    all.retain(|(_, edit)| !edit.old.is_empty());
    all.sort_by_key(|(_, edit)| edit.old.start);
    let mut clusters: Vec<Cluster> = Vec::new();
    for (side, edit) in all {
        match clusters.last_mut().filter(|(lines, _)| edit.old.start < lines.end) {
            Some((lines, edits)) => {
                lines.end = lines.end.max(edit.old.end);
                edits.push((side, edit));
            }
            None => clusters.push((edit.old.clone(), vec![(side, edit)])),
        }
    }
    let places = |(lines, edits): Cluster| {
        let does_more_than_pad =
            |side: usize| edits.iter().any(|(by, edit)| *by == side && !traces[side].only_pads(base, edit));
        (0..2).all(does_more_than_pad).then_some(())?;
        let reflows = edits.iter().any(|(side, edit)| traces[*side].reflows(base, edit));
        (reflows && edits.iter().all(|(_, edit)| !edit.new.is_empty())).then_some(())?;
        let [one, other] = [0, 1].map(|side| {
            let mut own = edits.iter().filter(|(by, _)| *by == side).map(|(_, edit)| edit);
            let first = own.next()?;
            let last = own.next_back().unwrap_or(first);
            let place =
                first.new.start.checked_sub(first.old.start - lines.start)?..last.new.end + lines.end - last.old.end;
            // Around its edits the side must have the ancestor's lines, with none added among them.
            let side = &traces[side].side;
            let before = (lines.start..first.old.start).zip(place.start..);
            let mut around = before.chain((last.old.end..lines.end).zip(last.new.end..));
            (place.end <= side.line_count() && around.all(|(old, new)| base.line(old) == side.line(new)))
                .then_some(place)
        });
        Some([lines, one?, other?])
    };
    clusters.into_iter().filter_map(places).collect()
}
