//! A passage that both sides changed in ways that do not merge shows whole in both versions, not cut up by lines.

use std::ops::Range;

use super::Merge;
use super::blocks::Places;
use super::passage::Passage;
use super::trace::Trace;
use crate::note::diff::Hunk;
use crate::note::doubt::{DisputeKind, Doubt};
use crate::note::line_end::without_marks;
use crate::note::merge::markdown::is_table_row;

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
                let both = [versions[1], versions[2]].concat();
                self.doubts.push(Doubt::new(DisputeKind::Line, &format!("{one}\n{other}"), [(0, one), (1, other)]));
                merged.push((places, both));
            }
        }
        self.replace_blocks(&merged);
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
