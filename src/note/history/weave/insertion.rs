//! Puts a change's new lines into the weave: as moves, as twins of concurrent lines, or as lines of their own.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;

use super::align::{Alignment, Setting, align};
use super::{Line, LineIx, ReplayTurn, Slot, SlotIx, Value, ValueIx, Weave};
use crate::note::Damaged;
use crate::note::history::change::{List, OpId, Target};
use crate::text::frontmatter;
use crate::text::markdown::{self, Fences, says_something};

/// How many lines that the other side deleted may part two insertions that still count as being in one gap.
const MAX_CROSSED: usize = 8;

/// One inserted line.
struct Item {
    at: usize,
    text: Arc<str>,
    /// The values that the same change deleted elsewhere, if this is their line moving.
    moves: Vec<ValueIx>,
}

fn content(line: &str) -> &str {
    markdown::split_marker(line).1
}

impl Weave {
    /// `deleted` are the values that the change left nothing in place of.
    pub(in crate::note) fn place(&mut self, turn: ReplayTurn, deleted: &[ValueIx]) -> Result<(), Damaged> {
        let change = self.played[turn].change.clone();
        let concurrent = !self.knows_all(turn);
        if concurrent {
            for (op, wrote) in change.ops.iter().zip(self.played[turn].wrote.clone()) {
                if let (Target::Element(List::Lines, _), Some(value)) = (op.target, wrote) {
                    self.join_neighbouring_twin(value);
                }
            }
        }
        let mut moves = self.moves(turn, deleted);
        let mut at = 0;
        while let Some(op) = change.ops.get(at) {
            let Target::After(list, parent) = op.target else {
                at += 1;
                continue;
            };
            let mut run = Vec::new();
            while let Some(op) = change.ops.get(at)
                && let Some(text) = &op.value
                && (run.is_empty() || op.target == Target::After(list, Some(self.op_id(turn, at - 1))))
            {
                let moves = if list == List::Lines && !moves.is_empty() { moves.remove(content(text)) } else { None };
                run.push(Item { at, text: text.clone(), moves: moves.unwrap_or_default() });
                at += 1;
            }
            let slot = self.redirected(
                parent.map_or(Ok(list as SlotIx), |op| self.value_of(op, turn).map(|v| self.values[v].slot))?,
            );
            match list {
                List::Properties => self.place_properties(turn, slot, run, deleted),
                List::Lines => self.place_lines(turn, slot, &run, concurrent),
            }
        }
        Ok(())
    }

    /// What the change deletes from one line and inserts once, perhaps with another bullet or tick.
    fn moves(&self, turn: ReplayTurn, deleted: &[ValueIx]) -> HashMap<String, Vec<ValueIx>> {
        let (mut inserted, mut from_body) = (HashMap::<&str, usize>::new(), HashSet::new());
        for op in self.played[turn].change.ops.iter().filter(|_| !deleted.is_empty()) {
            match (op.target, &op.value) {
                (Target::After(List::Lines, _), Some(text)) => *inserted.entry(content(text)).or_default() += 1,
                (Target::Element(List::Lines, element), None) => from_body.extend([element]),
                _ => {}
            }
        }
        let (mut moves, mut moving) = (HashMap::<String, Vec<ValueIx>>::new(), HashMap::<LineIx, &str>::new());
        for &index in deleted {
            let Value { text, line, element, .. } = &self.values[index];
            let candidate = inserted.get(content(text)) == Some(&1) && from_body.contains(element);
            if candidate && says_something(text) && *moving.entry(*line).or_insert(content(text)) == content(text) {
                moves.entry(content(text).to_owned()).or_default().push(index);
            }
        }
        moves.retain(|_, values| values.iter().all(|&value| self.values[value].line == self.values[values[0]].line));
        moves
    }

    /// A key has one line for good, wherever and however often it is added.
    fn place_properties(&mut self, turn: ReplayTurn, mut slot: SlotIx, run: Vec<Item>, deleted: &[ValueIx]) {
        for mut item in run {
            let key = frontmatter::key(&item.text).to_owned();
            let known = self.property_lines.get(&key).copied();
            item.moves = deleted.iter().copied().filter(|&value| Some(self.values[value].line) == known).collect();
            slot = self.insert(turn, slot, &item, known);
            self.property_lines.insert(key, self.slots[slot].line);
        }
    }

    fn place_lines(&mut self, turn: ReplayTurn, parent: SlotIx, run: &[Item], concurrent: bool) {
        let mut gap = if concurrent { self.gap(turn, parent, false) } else { Vec::new() };
        gap.reverse();
        let behind = gap.len();
        if concurrent {
            gap.extend(self.gap(turn, parent, true));
        }
        let steps = self.arrange(turn, parent, &gap, behind, run);
        // Lines above the parent count only if the run shares one of them.
        let shares_above =
            steps.iter().any(|step| matches!(step, Alignment::Same { standing, .. } if *standing < behind));
        let (mut slot, gap, steps) = match behind {
            0 => (parent, &gap[..], steps),
            _ if shares_above => (self.slots[gap[0]].previous, &gap[..], steps),
            _ => (parent, &gap[behind..], self.arrange(turn, parent, &gap[behind..], 0, run)),
        };
        let mut in_section = false;
        for step in steps {
            let (item, twin) = match step {
                Alignment::Standing(standing) => {
                    slot = gap[standing];
                    continue;
                }
                Alignment::Same { standing, new } => (&run[new], Some(gap[standing])),
                Alignment::New(new) => (&run[new], None),
            };
            let moving = item.moves.first().map(|&value| self.values[value].line);
            if let Some(twin) = twin.filter(|&twin| moving.is_none_or(|line| line == self.slots[twin].line)) {
                slot = twin;
                self.add_value(turn, slot, item);
                continue;
            }
            let left = moving.map(|line| self.lines[line].slot);
            slot = self.insert(turn, twin.unwrap_or(slot), item, moving);
            in_section |= left.is_some() && markdown::heading_level(&item.text).is_some();
            if let Some(left) = left.filter(|_| in_section) {
                slot = self.carry(turn, left, slot, gap);
            }
        }
    }

    /// The lines on one side of `parent` that the author of `turn` did not see there.
    fn gap(&self, turn: ReplayTurn, parent: SlotIx, forward: bool) -> Vec<SlotIx> {
        let own = (!forward && self.slots[parent].element.is_some()).then_some(parent);
        let (mut gap, mut crossed) = (Vec::new(), 0);
        for slot in own.into_iter().chain(self.walk(parent, forward)) {
            let seen = self.was_in_file(turn, slot);
            match self.shown(slot) {
                Some(_) if seen => break,
                Some(_) => gap.push(slot),
                None if seen && crossed == MAX_CROSSED => break,
                None => crossed += usize::from(seen),
            }
        }
        gap
    }

    /// Whether the slot's line stood there in the file that the author of `turn` saved.
    pub(in crate::note) fn was_in_file(&self, turn: ReplayTurn, slot: SlotIx) -> bool {
        self.lines[self.slots[slot].line].history.iter().rev().map(|&value| &self.values[value]).any(|value| {
            self.knows(turn, value.turn)
                && !value.ended_by.iter().any(|&ended| self.knows(turn, ended))
                && (value.slot == slot || self.redirected(value.slot) == slot)
        })
    }

    fn redirected(&self, slot: SlotIx) -> SlotIx {
        std::iter::successors(Some(slot), |&slot| self.slots[slot].redirect).last().unwrap_or(slot)
    }

    fn arrange(&self, turn: ReplayTurn, parent: SlotIx, gap: &[SlotIx], behind: usize, run: &[Item]) -> Vec<Alignment> {
        let Some(&first) = gap.first() else { return (0..run.len()).map(Alignment::New).collect() };
        let new: Vec<&str> = run.iter().map(|item| &*item.text).collect();
        let offered: HashSet<&str> = new.iter().copied().collect();
        // A line that its author has since edited is still the twin of what it was.
        let reading = |&slot: &SlotIx| {
            let Line { history, live, .. } = &self.lines[self.slots[slot].line];
            let mut unseen = history.iter().rev().map(|&v| &self.values[v]).filter(|v| !self.knows(turn, v.turn));
            &*unseen.find(|value| offered.contains(&*value.text)).unwrap_or(&self.values[live[0]]).text
        };
        let standing: Vec<&str> = gap.iter().map(reading).collect();
        let upwards = || {
            let lines = [parent].into_iter().chain(self.walk(parent, false)).filter_map(|slot| self.shown(slot));
            lines.skip(behind).map(|line| &*self.values[self.lines[line].live[0]].text)
        };
        let is_in_code = || {
            let mut fences = Fences::default();
            Vec::from_iter(upwards()).into_iter().rev().for_each(|line| fences.advance(line));
            fences.is_open()
        };
        let theirs = self.values[self.lines[self.slots[first].line].live[0]].turn;
        let parent_history = &self.lines[self.slots[parent].line].history;
        let placed_by = |slot: SlotIx| {
            let mut history = self.lines[self.slots[slot].line].history.iter().map(|&value| &self.values[value]);
            history.find(|value| self.redirected(value.slot) == slot).map(|value| value.turn)
        };
        let setting = Setting {
            saw: &|line, above| placed_by(gap[line]).is_some_and(|author| self.was_in_file(author, gap[above])),
            above: upwards().next(),
            is_in_code: &is_in_code,
            new_is_later: self.time(turn) > self.time(theirs),
            continues: !parent_history.is_empty()
                && !parent_history.iter().any(|&value| self.knows(theirs, self.values[value].turn)),
        };
        align(&standing, &new, setting)
    }

    /// Adds a slot after `previous`, for a new line or for one that moves there.
    fn insert(&mut self, turn: ReplayTurn, previous: SlotIx, item: &Item, line: Option<LineIx>) -> SlotIx {
        let line = line.unwrap_or_else(|| {
            self.lines.push(Line::default());
            self.lines.len() - 1
        });
        let slot = self.link(previous, line, Some(self.op_id(turn, item.at)));
        self.add_value(turn, slot, item);
        slot
    }

    fn link(&mut self, previous: SlotIx, line: LineIx, element: Option<OpId>) -> SlotIx {
        let (slot, next) = (self.slots.len(), self.slots[previous].next);
        self.slots.push(Slot { line, element, previous, next, redirect: None });
        self.slots[previous].next = slot;
        self.slots[next].previous = slot;
        self.lines[line].slot = slot;
        slot
    }

    fn add_value(&mut self, turn: ReplayTurn, slot: SlotIx, item: &Item) {
        let (op, line) = (self.op_id(turn, item.at), self.slots[slot].line);
        let (text, parents) = (item.text.clone(), item.moves.clone());
        self.write(item.at, Value { text, turn, line, parents, ended_by: Vec::new(), op, element: op, slot });
    }

    /// A section moved: what others added after one of its lines goes with it. Returns the last slot filled.
    fn carry(&mut self, turn: ReplayTurn, left: SlotIx, mut arrived: SlotIx, gap: &[SlotIx]) -> SlotIx {
        self.slots[left].redirect = Some(arrived);
        let seen = |&value: &ValueIx| self.knows(turn, self.values[value].turn);
        let unseen = |slot: &SlotIx| !self.lines[self.slots[*slot].line].history.iter().any(seen);
        let followers: Vec<SlotIx> = self.walk(left, true).take_while(unseen).collect();
        for follower in followers {
            if let Some(line) = self.shown(follower).filter(|_| !gap.contains(&follower)) {
                arrived = self.link(arrived, line, self.slots[follower].element);
                self.slots[follower].redirect = Some(arrived);
            }
        }
        arrived
    }

    /// A line was edited into what another device wrote beside it, so the two are one line.
    fn join_neighbouring_twin(&mut self, edited: ValueIx) {
        let Value { turn, line, ref text, .. } = self.values[edited];
        if self.lines[line].live.len() > 1 || !says_something(text) {
            return;
        }
        let slot = self.lines[line].slot;
        let texts = |slot: SlotIx| self.lines[self.slots[slot].line].live.iter().map(|&value| &self.values[value].text);
        let same_block = |&slot: &SlotIx| {
            texts(slot).all(|other| {
                other == text || markdown::heading_level(other).or(markdown::fence(other).map(str::len)).is_none()
            })
        };
        let sides = [self.gap(turn, slot, true), self.gap(turn, self.slots[slot].previous, false)];
        let mut neighbours = sides.into_iter().flat_map(|side| side.into_iter().take_while(same_block));
        let Some(twin) = neighbours.find(|&slot| texts(slot).any(|other| other == text)) else { return };
        let (into, absorbed) = (self.slots[twin].line, std::mem::take(&mut self.lines[line]));
        for &value in &absorbed.history {
            self.values[value].line = into;
        }
        self.lines[into].history.extend(absorbed.history);
        self.lines[into].live.extend(absorbed.live);
        self.slots[slot].redirect = Some(twin);
    }
}
