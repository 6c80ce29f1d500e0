//! Makes one edit again in a text that was reshaped, or declines where that would be a guess.

use std::ops::Range;

use super::passage::{Gap, Passage, plain_marker};
use super::trace::Trace;
use crate::note::diff::{self, Hunk};
use crate::note::line_end::split_end;
use crate::note::merge::markdown::{heading_level, indent, is_blank, is_table_row, split_marker};
use crate::note::merge::words::{self, Bag};

/// Puts `text` in the place of some bytes of the reshaped side.
pub struct Splice {
    pub bytes: Range<usize>,
    pub text: String,
}

pub struct Transfer<'a> {
    pub base: &'a Passage,
    pub edited: &'a Trace,
    pub reshaped: &'a Trace,
    /// Whether an edit may also change line breaks and list marks, or delete whole lines.
    pub with_shape: bool,
}

impl Transfer<'_> {
    /// `edit` names lines of the ancestor and of the edited side.
    pub fn splices(&self, edit: &Hunk) -> Option<Vec<Splice>> {
        let (base, edited) = (self.base, &self.edited.side);
        let unit = Hunk { old: base.tokens_of(edit.old.clone()), new: edited.tokens_of(edit.new.clone()) };
        let [was, is] =
            [(base, &edit.old), (edited, &edit.new)].map(|(it, lines)| &it.text[it.bytes_of(lines.clone())]);
        // What is deleted or written anew takes with it whatever the other side did there, so that must be only shape.
        if !Bag::of(was).survives_in(&Bag::of(is)) && !self.is_only_reshaped(unit.old.clone()) {
            return None;
        }
        if unit.new.is_empty() {
            return self.delete(unit.old, None).filter(|_| self.with_shape && edit.new.is_empty());
        }
        let (hunks, mut splices) = (self.word_hunks(&unit), Vec::new());
        // The gaps that the edit keeps between two tokens, each as the token that follows it.
        let mut gaps = Vec::new();
        let mut done = (unit.old.start, unit.new.start);
        let end = Hunk { old: unit.old.end..unit.old.end, new: unit.new.end..unit.new.end };
        for hunk in hunks.iter().chain([&end]) {
            gaps.extend((done.0 + 1..hunk.old.start).zip(done.1 + 1..));
            done = (hunk.old.end, hunk.new.end);
            if hunk == &end || self.is_made_already(hunk, &unit) {
                continue;
            }
            match (hunk.old.len(), hunk.new.len()) {
                (0, _) => splices.push(self.insert(hunk, &unit)?),
                (_, 0) => {
                    let is_inner = hunk.old.start > unit.old.start && hunk.old.end < unit.old.end;
                    splices.extend(self.delete(hunk.old.clone(), is_inner.then_some(hunk.new.start))?);
                }
                (old, new) => {
                    splices.extend(self.replace(hunk)?);
                    gaps.extend((hunk.old.start > unit.old.start).then_some((hunk.old.start, hunk.new.start)));
                    gaps.extend((hunk.old.start + 1..hunk.old.end).zip(hunk.new.start + 1..).filter(|_| old == new));
                    gaps.extend((hunk.old.end < unit.old.end).then_some((hunk.old.end, hunk.new.end)));
                }
            }
        }
        gaps.retain(|&(old, new)| base.gap_text(old) != edited.gap_text(new));
        let [old_marker, new_marker] =
            [(base, edit.old.start), (edited, edit.new.start)].map(|(it, line)| it.line(line));
        let changes_marker = plain_marker(old_marker) != plain_marker(new_marker);
        let changes_shape = changes_marker || !gaps.is_empty();
        // An edit that only pads or restyles is left to its lines.
        if (changes_shape && !self.with_shape) || (hunks.is_empty() && !changes_shape) {
            return None;
        }
        let is_rewrapped = unit.old.clone().skip(1).any(|token| {
            let has_break = |passage: &Passage, token| passage.gap_text(token).contains('\n');
            let place = self.reshaped.to[token].filter(|&place| self.reshaped.side.gap(place) == Gap::Soft);
            place.is_some_and(|place| has_break(base, token) != has_break(&self.reshaped.side, place))
        });
        for (old, new) in gaps {
            splices.extend(self.change_gap(old, new, is_rewrapped)?);
        }
        if changes_marker {
            splices.push(self.change_marker(unit.old.start, old_marker, new_marker)?);
        }
        splices.iter().all(|splice| self.fits(splice, edit)).then_some(splices)
    }

    /// A sentence that starts as its neighbour does may diff as the end of one and the start of the other.
    fn word_hunks(&self, unit: &Hunk) -> Vec<Hunk> {
        let passages = [(self.base, &unit.old), (&self.edited.side, &unit.new)];
        let [old, new] =
            passages.map(|(passage, tokens)| Vec::from_iter(tokens.clone().map(|token| passage.said(token))));
        let (mut hunks, mut floor) = (diff::hunks(&old, &new), 0);
        for hunk in &mut hunks {
            let (side, said, run) = if hunk.new.is_empty() { (0, &old, &hunk.old) } else { (1, &new, &hunk.new) };
            let room = if hunk.old.is_empty() || hunk.new.is_empty() { hunk.old.start - floor } else { 0 };
            let mut slides = (0..=room).take_while(|&by| by == 0 || said[run.start - by] == said[run.end - by]);
            let (passage, tokens) = passages[side];
            let by = slides.find(|by| passage.starts_sentence(tokens.start + run.start - by)).unwrap_or(0);
            floor = hunk.old.end - by + 1;
            let placed = |run: &Range<usize>, start: usize| start + run.start - by..start + run.end - by;
            *hunk = Hunk { old: placed(&hunk.old, unit.old.start), new: placed(&hunk.new, unit.new.start) };
        }
        hunks
    }

    /// Whether the other side has made this very change too.
    fn is_made_already(&self, Hunk { old, new }: &Hunk, unit: &Hunk) -> bool {
        let Trace { side, to, from, .. } = self.reshaped;
        let after_left = (old.start > unit.old.start).then(|| to[old.start - 1].map(|place| place + 1));
        let before_right = (old.end < unit.old.end).then(|| to[old.end].and_then(|place| place.checked_sub(new.len())));
        let start = match (after_left, before_right) {
            (Some(left), Some(right)) => left.filter(|_| left == right),
            (left, right) => left.or(right).flatten(),
        };
        let is_new = |(place, token): (usize, usize)| {
            from.get(place) == Some(&None) && side.said(place) == self.edited.side.said(token)
        };
        start.is_some_and(|start| {
            let is_bounded = |place: usize| from.get(place) != Some(&None);
            (start..).zip(new.clone()).all(is_new) && is_bounded(start.wrapping_sub(1)) && is_bounded(start + new.len())
        }) && old.clone().all(|token| to[token].is_none())
    }

    /// Whether these tokens all stand in the other side with their ticks, and with nothing new among or under them.
    fn is_only_reshaped(&self, tokens: Range<usize>) -> bool {
        let Trace { side, to, from, .. } = self.reshaped;
        let is_ticked =
            |line: &str| split_marker(line).0.split_once('[').is_some_and(|(_, tick)| !tick.starts_with(' '));
        let is_new =
            |line: usize| line < side.line_count() && side.tokens_of(line..line + 1).any(|it| from[it].is_none());
        let mut last_line = None;
        tokens.into_iter().all(|token| {
            let Some(line) = to[token].map(|place| side.tokens[place].line) else { return false };
            let (was, is) = (self.base.line(self.base.tokens[token].line), side.line(line));
            last_line.replace(line) == Some(line)
                || !(is_new(line)
                    || is_ticked(was) != is_ticked(is)
                    || heading_level(is).is_some()
                    || (is_new(line + 1) && indent(side.line(line + 1)) > indent(is)))
        })
    }

    /// Where a token stands, if the other side left it, its phrase and the words that touch that as they were.
    fn place(&self, token: usize) -> Option<usize> {
        let (Trace { side, to, from, .. }, base) = (self.reshaped, self.base);
        let (place, phrase) = (to[token]?, base.phrase(token));
        let mut words = phrase.filter(|&it| it == token || base.tokens[it].is_word);
        let first = words.next()?;
        let whole = first..words.next_back().unwrap_or(first) + 1;
        let start = place.checked_sub(token - first)?;
        let is_whole = whole.clone().zip(start..).all(|(token, place)| to[token] == Some(place));
        // Emphasis and punctuation leave a word what it was. Brackets and slashes make it a link or a path.
        let is_plain =
            |it: usize| from[it].is_some() || !(side.tokens[it].is_word || "[]`/\\#@$<>".contains(side.said(it)));
        let is_touched = |passage: &Passage, partners: &[Option<usize>], tokens: Range<usize>| {
            let is_odd = |beside: usize, gap: usize| {
                partners.get(beside) == Some(&None) && passage.tokens[beside].is_word && passage.gap(gap) == Gap::Soft
            };
            (is_odd(tokens.start.wrapping_sub(1), tokens.start) && !passage.starts_sentence(tokens.start))
                || (is_odd(tokens.end, tokens.end) && !passage.starts_sentence(tokens.end))
        };
        let is_sound = is_whole
            && side.phrase(place).all(is_plain)
            && !is_touched(base, to, whole.clone())
            && !is_touched(side, from, start..start + whole.len());
        is_sound.then_some(place)
    }

    fn places(&self, tokens: Range<usize>) -> Option<Vec<usize>> {
        // Within a phrase one check holds for all its tokens.
        let is_inner =
            |token: usize| token > tokens.start && token + 1 < tokens.end && self.base.phrase(token).start < token;
        tokens.clone().map(|token| if is_inner(token) { self.reshaped.to[token] } else { self.place(token) }).collect()
    }

    fn typed(&self, tokens: Range<usize>) -> &str {
        &self.edited.side.text[self.edited.side.span(tokens)]
    }

    fn replace(&self, Hunk { old, new }: &Hunk) -> Option<Vec<Splice>> {
        let (side, places) = (&self.reshaped.side, self.places(old.clone())?);
        let splice = |places: Range<usize>, typed: Range<usize>| Splice {
            bytes: side.span(places),
            text: self.typed(typed).into(),
        };
        let is_unbroken = places.iter().zip(places[0]..).zip(old.clone()).skip(1).all(|((&place, expected), token)| {
            place == expected && (side.gap(place) == Gap::Soft || side.gap(place) == self.base.gap(token))
        });
        // Word for word, a line break among them stays where it is.
        is_unbroken.then(|| match old.len() == new.len() {
            true => places
                .iter()
                .zip(new.clone())
                .map(|(&place, token)| splice(place..place + 1, token..token + 1))
                .collect(),
            false => vec![splice(places[0]..places[0] + places.len(), new.clone())],
        })
    }

    /// New words go with the neighbour whose sentence they are in.
    fn insert(&self, Hunk { old, new }: &Hunk, unit: &Hunk) -> Option<Splice> {
        let (Trace { side, to, from, .. }, edited, at) = (self.reshaped, &self.edited.side, old.start);
        let (has_left, has_right) = (at > unit.old.start, at < unit.old.end);
        let are_together = has_left && has_right && to[at - 1].is_some() && to[at - 1].map(|it| it + 1) == to[at];
        let is_unbroken = are_together && to[at].is_some_and(|place| side.gap(place) == Gap::Soft);
        let kept_gap = |token: usize| (edited.gap(token), edited.gap_text(token).is_empty());
        let old_gap = (self.base.gap(at), self.base.gap_text(at).is_empty());
        let goes_left =
            match (has_left && !edited.starts_sentence(new.start), has_right && !edited.starts_sentence(new.end)) {
                _ if !(has_left && has_right) => has_left,
                (true, true) if is_unbroken => kept_gap(new.end) == old_gap || kept_gap(new.start) != old_gap,
                // The other side parted the sentence here. Punctuation tells which part they are in.
                (true, true) if are_together && !self.base.tokens[at - 1].is_word => false,
                (true, true) => return None,
                (false, false) if old_gap.0 != Gap::Soft => kept_gap(new.end) == old_gap,
                (false, false) => are_together.then_some(true)?,
                (left, _) => left,
            };
        let place = self.place(if goes_left { at - 1 } else { at })?;
        // What the other side wrote in the same gap has no order with it.
        let (beside, gap) = if goes_left { (place + 1, place + 1) } else { (place.wrapping_sub(1), place) };
        if from.get(beside) == Some(&None) && side.tokens[beside].is_word && side.gap(gap) == Gap::Soft {
            return None;
        }
        let (before, typed, after) = (edited.gap_text(new.start), self.typed(new.clone()), edited.gap_text(new.end));
        let span = &side.tokens[place].span;
        let changes_gap = has_left && has_right && kept_gap(if goes_left { new.end } else { new.start }) != old_gap;
        let other_gap = edited.gap(if goes_left { new.end } else { new.start });
        if changes_gap && is_unbroken && old_gap.0 == Gap::Soft && !side.gap_text(gap).contains('\n') {
            return Some(Splice { bytes: side.gap_span(gap), text: [before, typed, after].concat() });
        }
        (!changes_gap || other_gap == old_gap.0).then(|| match goes_left {
            true => Splice { bytes: span.end..span.end, text: [before, typed].concat() },
            false => Splice { bytes: span.start..span.start, text: [typed, after].concat() },
        })
    }

    /// `closing` is the token of the edited side before which the deletion closed, if that is within the edit.
    fn delete(&self, tokens: Range<usize>, closing: Option<usize>) -> Option<Vec<Splice>> {
        let (base, side) = (self.base, &self.reshaped.side);
        let mut places = self.places(tokens.clone())?;
        let is_unbroken = places.windows(2).all(|pair| pair[0] + 1 == pair[1] && side.gap(pair[1]) == Gap::Soft);
        let is_whole = base.starts_sentence(tokens.start) && base.starts_sentence(tokens.end);
        let closed = closing.map(|token| self.edited.side.gap(token));
        let keeps_a_gap =
            closed.as_ref().is_none_or(|gap| [tokens.start, tokens.end].iter().any(|&it| base.gap(it) == *gap));
        (keeps_a_gap && (is_unbroken || is_whole)).then_some(())?;
        let closed_text = closing.map(|token| self.edited.side.gap_text(token));
        places.sort_unstable();
        let (mut splices, mut emptied) = (Vec::new(), Vec::new());
        for run in places.chunk_by(|&one, &next| one + 1 == next && side.tokens[one].line == side.tokens[next].line) {
            let (run, all) = (run[0]..run[0] + run.len(), side.tokens_beside(run[0]));
            let (span, before, after) = (side.span(run.clone()), side.gap_span(run.start), side.gap_span(run.end));
            let is_cell = |token: usize| side.gap_text(token).contains('|');
            if run == all && (closing.is_none() || !is_cell(run.start)) {
                emptied.push(side.tokens[run.start].line);
                continue;
            }
            let bytes = match (run.start == all.start || is_cell(run.start), run.end == all.end || is_cell(run.end)) {
                _ if run.clone().skip(1).any(is_cell) => return None,
                (true, true) => span,
                // Punctuation is not left alone at the start of a wrapped line.
                (true, false)
                    if after.is_empty() && !side.tokens[run.end].is_word && !side.starts_sentence(run.start) =>
                {
                    before.start..span.end
                }
                (true, false) => span.start..after.end,
                (false, true) => before.start..span.end,
                (false, false) if closed_text == Some(side.gap_text(run.start)) => span.start..after.end,
                (false, false) if closed_text != Some("") && after.is_empty() => span.start..after.end,
                (false, false) => before.start..span.end,
            };
            splices.push(Splice { bytes, text: String::new() });
        }
        let is_gap = |line: usize| line >= side.line_count() || is_blank(side.line(line));
        let is_removable = |line: usize| line < side.line_count() && is_gap(line) && Some(line) != self.reshaped.seam;
        for lines in emptied.chunk_by(|&one, &next| (one + 1..next).all(is_removable)) {
            let mut lines = lines[0]..lines[lines.len() - 1] + 1;
            // A paragraph takes one of its blank lines with it.
            let above = lines.start.wrapping_sub(1);
            if is_gap(above) && is_removable(lines.end) {
                lines.end += 1;
            } else if is_removable(above) && is_gap(lines.end) {
                lines.start = above;
            }
            splices.push(Splice { bytes: side.bytes_of(lines), text: String::new() });
        }
        Some(splices)
    }

    /// The gap before the token `old` became that before `new`. Where both sides wrapped anew, the other's lines stay.
    fn change_gap(&self, old: usize, new: usize, is_rewrapped: bool) -> Option<Option<Splice>> {
        let (Trace { side, to, .. }, edited) = (self.reshaped, &self.edited.side);
        let (was, is) = (self.base.gap(old), edited.gap(new));
        let place = to[old].filter(|&place| to[old - 1].is_some_and(|previous| previous + 1 == place));
        let splice = |place| Some(Splice { bytes: side.gap_span(place), text: edited.gap_text(new).into() });
        if was == is {
            let is_untouched = |&place: &usize| side.gap_text(place) == self.base.gap_text(old);
            return Some(place.filter(is_untouched).filter(|_| !is_rewrapped || was != Gap::Soft).and_then(splice));
        }
        let place = place?;
        if side.gap(place) == is { Some(None) } else { (side.gap(place) == was).then(|| splice(place)) }
    }

    fn change_marker(&self, token: usize, was: &str, is: &str) -> Option<Splice> {
        let side = &self.reshaped.side;
        let place = self.reshaped.to[token].filter(|&place| side.tokens_beside(place).start == place)?;
        let line = side.tokens[place].line;
        let markers = [was, side.line(line), is].map(|line| split_marker(split_end(line).0).0);
        let start = side.bytes_of(line..line).start;
        Some(Splice {
            bytes: start..start + markers[1].len(),
            text: words::merge_markers(markers[0], markers[1], markers[2])?,
        })
    }

    /// A line break would end a table or a quote, and prose that became code is not the same text.
    fn fits(&self, splice: &Splice, edit: &Hunk) -> bool {
        let side = &self.reshaped.side;
        let token = side.tokens.partition_point(|token| token.span.end < splice.bytes.start).min(side.tokens.len() - 1);
        let lines = [side.line(side.tokens[token].line), self.base.line(edit.old.start)];
        let [is, was] =
            lines.map(|line| (split_marker(line).0.matches('>').count(), is_table_row(split_marker(line).1)));
        (!splice.text.contains('\n') || is == was)
            && (!splice.text.contains('|') || is.1 == was.1)
            && side.is_code[side.tokens[token].line] == self.base.is_code[edit.old.start]
    }
}
