//! Writes out merged words, with the spaces, line breaks and marks between them merged in their turn.

use std::ops::Range;

use super::Excerpt;
use super::edits::WordEdit;
use crate::merge::body::{GapKind, LineMarker};
use crate::merge::three::{Side, Sides, Three};

#[derive(Clone, Copy)]
struct Gap<'a> {
    text: &'a str,
    kind: GapKind,
    /// The marks of the line that it starts, if it starts one.
    marker: Option<LineMarker<'a>>,
    /// The line of the next token has a bullet, an indent or quote marks.
    is_in_marked_line: bool,
}

impl<'a> Excerpt<'_, 'a> {
    /// The gap before a token, or before the excerpt's end.
    fn gap(&self, token: usize) -> Gap<'a> {
        let start = if token > self.tokens.start { self.body.tokens[token - 1].bytes.end } else { self.bytes.start };
        let end = if token < self.tokens.end { self.body.tokens[token].bytes.start } else { self.bytes.end };
        let text = &self.body.text[start..end];
        let line = (token < self.tokens.end).then(|| &self.body.lines[self.body.tokens[token].line]);
        let marker = line.filter(|line| line.start >= start).map(|line| line.marker);
        Gap {
            text,
            kind: self.body.gap_kind(token),
            marker,
            is_in_marked_line: line.is_some_and(|line| line.marker.len() > 0),
        }
    }
}

impl Gap<'_> {
    fn tick(self) -> Option<char> {
        self.marker.and_then(LineMarker::tick)
    }
}

/// What a side did to the shape of the text, apart from what the other side did alike.
#[derive(Default)]
struct Reshaping {
    rewraps: bool,
    /// It split or joined lines, in any way.
    rebreaks: bool,
    /// It changed a line's bullet, indent or quote marks.
    remarks: bool,
}

struct WordWriter<'w, 'e, 'a> {
    excerpts: &'w Three<Excerpt<'e, 'a>>,
    /// The next token of each version.
    at: Three<usize>,
    text: String,
    /// The gap before the next token, where an edit has decided it.
    decided_gap: Option<String>,
    /// Both sides wrapped the text anew. Both sets of line breaks would leave it ragged, so the earlier side's stay.
    both_rewrap: bool,
    reshaping: Sides<Reshaping>,
}

pub fn write(excerpts: &Three<Excerpt>, edits: &[WordEdit]) -> Option<String> {
    let written = |both_rewrap: bool| {
        let at = excerpts.as_ref().map(|excerpt| excerpt.tokens.start);
        let mut writer = WordWriter {
            excerpts,
            at,
            text: String::new(),
            decided_gap: None,
            both_rewrap,
            reshaping: Sides::default(),
        };
        writer.write_all(edits).map(|()| (writer.text, writer.reshaping))
    };
    let (text, reshaping) = written(false)?;
    // The lines that one side made would lack the marks that the other gave.
    if Side::BOTH.into_iter().any(|side| reshaping[side].remarks && reshaping[side.other()].rebreaks) {
        return None;
    }
    if reshaping.earlier.rewraps && reshaping.later.rewraps { Some(written(true)?.0) } else { Some(text) }
}

impl<'a> WordWriter<'_, '_, 'a> {
    fn write_all(&mut self, edits: &[WordEdit]) -> Option<()> {
        for edit in edits {
            self.keep_until(edit.start)?;
            match (edit.lengths.base, edit.lengths[edit.by]) {
                (0, _) => self.insert(edit)?,
                (_, 0) => self.delete(edit)?,
                _ => self.replace(edit)?,
            }
            self.at = self.at.zip(edit.lengths).map(|(at, length)| at + length);
        }
        self.keep_until(self.excerpts.base.tokens.end)?;
        self.write_gap()
    }

    fn gaps_at(&self, at: Three<usize>) -> Three<Gap<'a>> {
        self.excerpts.as_ref().zip(at).map(|(excerpt, token)| excerpt.gap(token))
    }

    fn gaps_after(&self, edit: &WordEdit) -> Three<Gap<'a>> {
        self.gaps_at(self.at.zip(edit.lengths).map(|(at, length)| at + length))
    }

    fn keep_until(&mut self, end: usize) -> Option<()> {
        while self.at.base < end {
            self.write_gap()?;
            self.text.push_str(self.excerpts.base.body.said(self.at.base));
            self.at = self.at.map(|at| at + 1);
        }
        (self.at.base == end).then_some(())
    }

    fn write_gap(&mut self) -> Option<()> {
        let gap = self.take_gap(self.gaps_at(self.at))?;
        self.text.push_str(&gap);
        Some(())
    }

    fn take_gap(&mut self, gaps: Three<Gap>) -> Option<String> {
        self.decided_gap.take().or_else(|| self.merge_gaps(gaps))
    }

    fn merge_gaps(&mut self, mut gaps: Three<Gap>) -> Option<String> {
        if gaps.earlier.text == gaps.later.text {
            return Some(gaps.earlier.text.to_owned());
        }
        Side::BOTH.into_iter().for_each(|side| self.reshaping[side].note(gaps.base, gaps[side]));
        let is_rewrapped = |gap: Gap| gaps.base.kind.is_soft() && gap.kind.is_soft() && gap.kind != gaps.base.kind;
        // A line that one side breaks off would lack the marks that the other has given its words.
        let is_marked_by = |side: Side| gaps[side].is_in_marked_line && !gaps.base.is_in_marked_line;
        let gives_way = Sides::new(|side| {
            (self.both_rewrap && side == Side::Later)
                || (is_marked_by(side.other()) && gaps[side].kind == GapKind::Wrap)
        });
        let undone = Side::BOTH.map(|side| (gives_way[side] && is_rewrapped(gaps[side])).then_some(side));
        undone.into_iter().flatten().for_each(|side| gaps[side] = gaps.base);
        if let Some(text) = gaps.map(|gap| gap.text).one_sided() {
            return Some(text.to_owned());
        }
        if let Some(markers) = gaps.map(|gap| gap.marker).transpose() {
            let breaks =
                gaps.zip(markers).map(|(gap, marker)| gap.text.get(..gap.text.len().checked_sub(marker.len())?));
            let LineMarker { margin, bullet, checkbox } = LineMarker::merge(markers)?;
            return Some([breaks.transpose()?.one_sided()?, margin, bullet, checkbox].concat());
        }
        // A new paragraph or item outweighs a rewrap, and padding is anybody's.
        let stronger = if gaps.later.kind > gaps.earlier.kind { gaps.later } else { gaps.earlier };
        let only_pads = gaps.into_array().iter().all(|gap| !gap.text.contains('\n'));
        let one_is_soft = gaps.base.kind.is_soft() && gaps.earlier.kind.min(gaps.later.kind).is_soft();
        (only_pads || one_is_soft).then(|| stronger.text.to_owned())
    }

    /// The tokens that an edit writes.
    fn typed(&self, edit: &WordEdit) -> Range<usize> {
        self.at[edit.by]..self.at[edit.by] + edit.lengths[edit.by]
    }

    fn write_typed(&mut self, edit: &WordEdit) {
        let body = self.excerpts[edit.by].body;
        let typed = &body.text[body.span(self.typed(edit))];
        self.reshaping[edit.by].rebreaks |= typed.contains('\n') && !edit.is_shared;
        self.text.push_str(typed);
    }

    /// The gaps among the tokens that an edit removes, as the ancestor and the other side have them.
    fn inner_gaps(&self, edit: &WordEdit) -> Vec<(Gap<'a>, Gap<'a>)> {
        let other = edit.by.other();
        let both = |step: usize| {
            (self.excerpts.base.gap(self.at.base + step), self.excerpts[other].gap(self.at[other] + step))
        };
        (1..edit.lengths.base).filter(|_| !edit.is_shared).map(both).collect()
    }

    fn replace(&mut self, edit: &WordEdit) -> Option<()> {
        self.write_gap()?;
        if edit.lengths.into_array().iter().all(|length| *length == edit.lengths.base) {
            // Word for word, a line break among them stays where it is.
            for step in 0..edit.lengths.base {
                if step > 0 {
                    let gap = self.merge_gaps(self.gaps_at(self.at.map(|at| at + step)))?;
                    self.text.push_str(&gap);
                }
                self.text.push_str(self.excerpts[edit.by].body.said(self.at[edit.by] + step));
            }
            return Some(());
        }
        self.write_typed(edit);
        let only_rewrapped = |(was, is): &(Gap, Gap)| was.text == is.text || (was.kind.is_soft() && is.kind.is_soft());
        self.inner_gaps(edit).iter().all(only_rewrapped).then_some(())
    }

    /// Where the other side broke the line in the same gap, the new words go with the neighbour whose sentence they are in.
    fn insert(&mut self, edit: &WordEdit) -> Option<()> {
        let (excerpt, typed) = (&self.excerpts[edit.by], self.typed(edit));
        let (before, after) = (excerpt.gap(typed.start), excerpt.gap(typed.end));
        let starts_sentence = |token: usize| excerpt.body.starts_sentence(token);
        let goes_with_next = typed.start == excerpt.tokens.start
            || (typed.end < excerpt.tokens.end
                && (before.kind > after.kind
                    || (starts_sentence(typed.start) && !starts_sentence(typed.end))
                    || (after.text.is_empty() && !before.text.is_empty())));
        let gaps = self.gaps_at(self.at);
        let has_own_gap = if goes_with_next { after } else { before };
        self.reshaping[edit.by].rebreaks |= has_own_gap.marker.is_some() && !edit.is_shared;
        // In the middle of a sentence that the other side has split there, the words may belong to either part.
        let is_split = gaps.base.kind.is_soft() && !gaps[edit.by.other()].kind.is_soft() && !edit.is_shared;
        let is_inside = !starts_sentence(typed.start) && !starts_sentence(typed.end);
        if is_split && is_inside && excerpt.body.tokens[typed.start - 1].is_word && before.text == after.text {
            return None;
        }
        if goes_with_next || edit.is_shared || self.decided_gap.is_some() {
            self.write_gap()?;
        } else {
            self.text.push_str(before.text);
        }
        self.write_typed(edit);
        self.decided_gap = (goes_with_next && !edit.is_shared).then(|| after.text.to_owned());
        Some(())
    }

    /// The gaps on both hands of the deleted words close into one.
    fn delete(&mut self, edit: &WordEdit) -> Option<()> {
        let other = edit.by.other();
        let (left, right) = (self.gaps_at(self.at), self.gaps_after(edit));
        let closed = left[edit.by];
        let mut swallowed = self.inner_gaps(edit);
        swallowed.push((left.base, left[other]));
        // A tick is an edit, and no matter of shape.
        if !edit.is_shared && swallowed.iter().any(|(was, is)| was.tick() != is.tick()) {
            return None;
        }
        let is_as_it_was = left[other].text == left.base.text && right[other].text == right.base.text;
        let [is_first, is_last] =
            [self.text.is_empty(), self.at.base + edit.lengths.base == self.excerpts.base.tokens.end];
        let ends_at_mark = !is_last && !self.excerpts.base.body.tokens[self.at.base + edit.lengths.base].is_word;
        let gap = if edit.is_shared || (is_as_it_was && self.decided_gap.is_none()) {
            // Closing the line break before a deleted word is no rewrap, which the other side's could outweigh.
            let gap = self.take_gap(left)?;
            if ends_at_mark && closed.text.is_empty() && !edit.is_shared { String::new() } else { gap }
        } else if is_last {
            self.merge_gaps(right)?
        } else if right[other].marker.is_some_and(|it| it.number().is_some() && left[other].marker.is_some()) {
            // The list would be left with a hole in its numbers.
            return None;
        } else if closed.text.is_empty() && !is_first && right[other].kind.is_soft() && right.base.text.is_empty() {
            // A full stop is not left alone at the start of a wrapped line.
            left[other].kind.is_soft().then(String::new)?
        } else {
            let stronger = if !is_first && right[other].kind > left[other].kind { right } else { left };
            let is_parted = |gaps: &Three<Gap>| gaps[other].text.contains("\n\n");
            let mut kept = if !is_first && is_parted(&right) && !is_parted(&left) { right } else { stronger };
            // The gap that the deletion left is one of the two old ones, and no change of shape.
            if [left.base.text, right.base.text].contains(&closed.text) {
                kept[edit.by] = kept.base;
            }
            let merged = self.merge_gaps(kept)?;
            self.decided_gap.take().filter(|gap| is_first || gap.contains('\n')).unwrap_or(merged)
        };
        self.decided_gap = Some(gap);
        Some(())
    }
}

impl Reshaping {
    fn note(&mut self, was: Gap, is: Gap) {
        let marks = |gap: Gap| gap.marker.map(|marker| [marker.margin, marker.bullet].concat());
        self.rewraps |= was.kind.is_soft() && is.kind.is_soft() && was.kind != is.kind;
        self.rebreaks |= was.marker.is_some() != is.marker.is_some();
        self.remarks |= marks(was).zip(marks(is)).is_some_and(|(was, is)| was != is);
    }
}
