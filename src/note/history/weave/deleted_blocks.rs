//! What is left of a block that one device deleted while another wrote in it.

use std::collections::HashSet;
use std::ops::Range;

use super::view::Row;
use super::{Line, LineIx, ReplayTurn, SlotIx, Value, ValueIx, Weave};
use crate::note::history::change::{List, Target};
use crate::text::markdown::{self, Fences, fence, is_blank, says_something};

/// The two fences of a deleted code block that still holds someone's line. They show for as long as it does.
#[derive(Clone, Copy)]
pub struct FenceFrame {
    pub fences: [ValueIx; 2],
}

impl Weave {
    pub fn frames(&self) -> Vec<FenceFrame> {
        let (mut frames, mut enclosed) = (Vec::new(), HashSet::new());
        for slot in self.walk(List::Lines as SlotIx, true).take_while(|_| self.has_branched()) {
            let Some((opener, deletion)) =
                self.deleted_fence(slot).filter(|&(_, turn)| !enclosed.contains(&(slot, turn)))
            else {
                continue;
            };
            let Some((closer, slots)) = self.deleted_block(slot, opener, deletion) else { continue };
            enclosed.extend(slots.iter().map(|&slot| (slot, deletion)));
            let is_written_in = slots.iter().filter_map(|&slot| self.shown(slot)).any(|line| {
                let mut live = self.lines[line].live.iter().map(|&value| &self.values[value]);
                live.any(|value| !self.knows(value.turn, deletion) && !is_blank(&value.text))
            });
            let is_decided = |&value: &ValueIx| {
                self.values[value].ended_by.iter().any(|&turn| turn != deletion && self.knows(turn, deletion))
            };
            let histories = [opener, closer].map(|value| &self.lines[self.values[value].line].history);
            if is_written_in && !histories.into_iter().flatten().any(is_decided) {
                frames.push(FenceFrame { fences: [opener, closer] });
            }
        }
        frames
    }

    fn frame_lines(&self, frame: FenceFrame) -> [LineIx; 2] {
        frame.fences.map(|value| self.values[value].line)
    }

    /// Where a frame's rows are, its fences included.
    pub fn frame_rows(&self, frame: FenceFrame, rows: &[Row]) -> Range<usize> {
        let [opener, closer] = self.frame_lines(frame).map(|line| rows.iter().position(|row| row.line == line));
        opener.zip(closer).map_or(0..0, |(opener, closer)| opener..closer + 1)
    }

    fn deleted_fence(&self, slot: SlotIx) -> Option<(ValueIx, ReplayTurn)> {
        let line = self.slots[slot].line;
        let is_fence = self.lines[line].history.first().is_some_and(|&value| fence(&self.values[value].text).is_some());
        (is_fence && self.lines[line].slot == slot).then(|| self.deletion(line))?
    }

    /// The first change that left nothing in place of this line, and the value that it ended.
    fn deletion(&self, line: LineIx) -> Option<(ValueIx, ReplayTurn)> {
        let history = &self.lines[line].history;
        let ends = history.iter().flat_map(|&value| self.values[value].ended_by.iter().map(move |&turn| (value, turn)));
        let rewrites: HashSet<ReplayTurn> = history.iter().map(|&value| self.values[value].turn).collect();
        ends.filter(|(_, turn)| !rewrites.contains(turn)).min_by_key(|&(_, turn)| turn)
    }

    /// The closing fence and every slot of the block, if `deletion` took all of it and not just its fences.
    fn deleted_block(&self, start: SlotIx, opener: ValueIx, deletion: ReplayTurn) -> Option<(ValueIx, Vec<SlotIx>)> {
        let (mut fences, mut slots) = (Fences::default(), vec![start]);
        fences.advance(&self.values[opener].text);
        for slot in self.walk(start, true).take_while(|&slot| !self.kept_words(deletion, slot)) {
            slots.push(slot);
            if let Some((value, _)) = self.deleted_fence(slot).filter(|&(_, turn)| turn == deletion) {
                fences.advance(&self.values[value].text);
                if !fences.is_open() {
                    return Some((value, slots));
                }
            }
        }
        None
    }

    /// A diff may keep any one of several blank lines, so they tell nothing.
    fn kept_words(&self, turn: ReplayTurn, slot: SlotIx) -> bool {
        self.was_in_file(turn, slot) && !is_blank(self.first_text(slot))
    }

    fn first_text(&self, slot: SlotIx) -> &str {
        self.lines[self.slots[slot].line].history.first().map_or("", |&value| &self.values[value].text)
    }

    /// The change that deleted the section, bullet, table or code block that this line was added to meanwhile.
    /// The line now stands under something else, where it may mean something else.
    pub fn stranded_by(&self, line: LineIx, frames: &[FenceFrame]) -> Option<ReplayTurn> {
        let Line { history, live, slot } = &self.lines[line];
        let first = history.first().map(|&value| &self.values[value]);
        let first = first.filter(|first| first.slot == *slot && says_something(&first.text))?;
        let (author, text, parent) = (first.turn, &*first.text, self.added_after(first)?);
        let seen = [parent].into_iter().chain(self.walk(parent, false)).filter(|&slot| self.kept_words(author, slot));
        let mut above = seen.map_while(|slot| {
            let line = self.slots[slot].line;
            let (value, turn) = self.lines[line].live.is_empty().then(|| self.deletion(line)).flatten()?;
            let is_unseen = !self.knows(turn, author) && !live.iter().any(|&it| self.knows(self.values[it].turn, turn));
            is_unseen.then_some((slot, &*self.values[value].text, turn))
        });
        let opens_frame =
            |slot: SlotIx| frames.iter().any(|&frame| self.frame_lines(frame)[0] == self.slots[slot].line);
        let first_fence = above.clone().find(|(_, line, _)| fence(line).is_some());
        let (head, head_text, turn) = first_fence
            .filter(|(slot, ..)| opens_frame(*slot))
            .or_else(|| above.find(|(_, head, _)| holds(head, text)))?;
        // What was deleted and written anew in the same place was renamed.
        let replacement = self.walk(head, false).find_map(|slot| self.shown(slot));
        let is_renamed = replacement.is_some_and(|line| self.values[self.lines[line].history[0]].turn == turn);
        // If what follows in the block is still there, only its head was deleted.
        let next =
            self.walk(*slot, true).find(|&slot| self.kept_words(author, slot) && !self.was_added_with(first, slot));
        let goes_on = next.is_some_and(|next| self.shown(next).is_some() && holds(head_text, self.first_text(next)));
        (!is_renamed && !goes_on).then_some(turn)
    }

    fn was_added_with(&self, value: &Value, slot: SlotIx) -> bool {
        self.lines[self.slots[slot].line].history.first().is_some_and(|&first| self.values[first].turn == value.turn)
    }

    fn added_after(&self, value: &Value) -> Option<SlotIx> {
        let change = &self.played[value.turn].change;
        let Target::After(_, parent) = change.ops[(value.op.counter - change.first_counter) as usize].target else {
            return None;
        };
        Some(self.values[self.value_of(parent?, value.turn).ok()?].slot)
    }
}

/// Whether `line` belongs to `head`, with nothing of its own rank between them.
fn holds(head: &str, line: &str) -> bool {
    match markdown::heading_level(head) {
        Some(level) => markdown::heading_level(line).is_none_or(|own| own > level),
        None if markdown::is_table_row(head) => markdown::is_table_row(line) && !says_something(head),
        None => markdown::is_list_item(head) && markdown::indent(head) < markdown::indent(line),
    }
}
