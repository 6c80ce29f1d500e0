//! A document's changes, replayed in an order that every device agrees on.
//!
//! Automerge's own reading gives each element its values but not who knew what. The weave keeps that: a line holds
//! every value it ever had, with their ancestry, and one line may stand for several elements. A save comes after all
//! that its author saw, so it is replayed last and can never disturb how those changes read.

mod align;
mod deleted_blocks;
pub mod identity;
mod insertion;
pub mod successors;
pub mod view;

use std::collections::HashMap;
use std::sync::Arc;

use crate::note::Damaged;
use crate::note::history::change::{Actor, Change, List, OpId, REGISTERS, Register, Target};
use crate::note::{ChangeId, Millis};
use crate::text::property::MergeLines;

/// A change's position in the replay.
pub type ReplayTurn = usize;
pub type LineIx = usize;
pub type SlotIx = usize;
pub type ValueIx = usize;

#[derive(Clone)]
pub struct Value {
    pub text: Arc<str>,
    pub turn: ReplayTurn,
    pub line: LineIx,
    pub parents: Vec<ValueIx>,
    pub ended_by: Vec<ReplayTurn>,
    /// The operation that wrote it, the element it is on, and where that element was placed.
    pub op: OpId,
    pub element: OpId,
    pub slot: SlotIx,
}

#[derive(Clone, Default)]
pub struct Line {
    pub history: Vec<ValueIx>,
    pub live: Vec<ValueIx>,
    pub slot: SlotIx,
}

/// A place in a list. It shows its line until the line moves or joins a twin.
#[derive(Clone)]
pub struct Slot {
    pub line: LineIx,
    pub element: Option<OpId>,
    pub previous: SlotIx,
    pub next: SlotIx,
    /// Where lines that are added after this place go instead.
    pub redirect: Option<SlotIx>,
}

#[derive(Clone)]
pub struct Played {
    pub change: Arc<Change>,
    /// Changes form chains, and a clock counts how much of each chain a change has seen.
    pub chain: usize,
    pub clock: Vec<usize>,
    /// The value that each operation wrote.
    pub wrote: Vec<Option<ValueIx>>,
}

#[derive(Clone)]
pub struct Weave {
    pub played: Vec<Played>,
    pub values: Vec<Value>,
    pub lines: Vec<Line>,
    pub slots: Vec<Slot>,
    pub property_lines: HashMap<String, LineIx>,
    pub merge_lines: MergeLines,
    turn_of_change: HashMap<ChangeId, ReplayTurn>,
    turn_of_actor: HashMap<Actor, ReplayTurn>,
    /// The saves that each record stands for.
    recorded: HashMap<ChangeId, Vec<ReplayTurn>>,
    chain_lengths: Vec<usize>,
}

/// Stands in for the line of a list's top slot.
const NO_LINE: LineIx = REGISTERS.len();

impl Weave {
    /// `changes` must have each parent before its children.
    pub fn replay<'a>(
        changes: impl IntoIterator<Item = &'a Arc<Change>>,
        merge_lines: MergeLines,
    ) -> Result<Self, Damaged> {
        // Each list is a ring around its top slot. Slot 0 belongs to the registers.
        let top = |at| Slot { line: NO_LINE, element: None, previous: at, next: at, redirect: None };
        let mut weave = Self {
            played: Vec::new(),
            values: Vec::new(),
            lines: vec![Line::default(); NO_LINE + 1],
            slots: (0..=List::Lines as usize).map(top).collect(),
            property_lines: HashMap::new(),
            merge_lines,
            turn_of_change: HashMap::new(),
            turn_of_actor: HashMap::new(),
            recorded: HashMap::new(),
            chain_lengths: Vec::new(),
        };
        changes.into_iter().try_for_each(|change| weave.play(change))?;
        Ok(weave)
    }

    pub fn play(&mut self, change: &Arc<Change>) -> Result<(), Damaged> {
        // Which records a device holds must not change how the saves read.
        if change.meta.merging.record.is_some() {
            self.recorded.insert(change.id, self.turns_of_parents(change)?);
            return Ok(());
        }
        let turn = self.begin(change)?;
        let mut emptied = Vec::new();
        for (at, op) in change.ops.iter().enumerate() {
            let (line, element, slot) = match op.target {
                Target::Register(register) => (register as LineIx, self.op_id(turn, at), 0),
                Target::Element(_, element) => {
                    let value = &self.values[self.value_of(element, turn)?];
                    (value.line, element, value.slot)
                }
                Target::After(..) | Target::Other => continue,
            };
            let mut parents = Vec::new();
            for &replaced in &op.replaces {
                let value = self.value_of(replaced, turn)?;
                self.values[value].ended_by.push(turn);
                self.lines[self.values[value].line].live.retain(|&live| live != value);
                parents.push(value);
            }
            match &op.value {
                Some(text) => {
                    let op = self.op_id(turn, at);
                    let value =
                        Value { text: text.clone(), turn, line, parents, ended_by: Vec::new(), op, element, slot };
                    self.write(at, value);
                }
                None => emptied.extend(parents),
            }
        }
        // A save puts on one element of a line and deletes its twins: the new value descends from them all.
        emptied.retain(|&ended| match self.lines[self.values[ended].line].live.last() {
            Some(&newest) if self.values[newest].turn == turn => {
                self.values[newest].parents.push(ended);
                false
            }
            _ => true,
        });
        self.place(turn, &emptied)
    }

    fn turns_of_parents(&self, change: &Change) -> Result<Vec<ReplayTurn>, Damaged> {
        let mut turns = Vec::new();
        for parent in &change.parents {
            let own = self.turn_of_change.get(parent).map(std::slice::from_ref);
            turns.extend(own.or_else(|| Some(self.recorded.get(parent)?)).ok_or(Damaged("a change lacks its parent"))?);
        }
        Ok(turns)
    }

    fn begin(&mut self, change: &Arc<Change>) -> Result<ReplayTurn, Damaged> {
        let turn = self.played.len();
        let mut clock = vec![0; self.chain_lengths.len()];
        for parent in self.turns_of_parents(change)? {
            for (seen, by_parent) in clock.iter_mut().zip(&self.played[parent].clock) {
                *seen = (*seen).max(*by_parent);
            }
        }
        let chain =
            clock.iter().zip(&self.chain_lengths).position(|(seen, length)| seen == length).unwrap_or_else(|| {
                clock.push(0);
                self.chain_lengths.push(0);
                clock.len() - 1
            });
        clock[chain] += 1;
        self.chain_lengths[chain] += 1;
        if self.turn_of_actor.insert(change.actor, turn).is_some() {
            return Err(Damaged("two changes have one actor"));
        }
        self.turn_of_change.insert(change.id, turn);
        self.played.push(Played { change: change.clone(), chain, clock, wrote: vec![None; change.ops.len()] });
        Ok(turn)
    }

    /// Records what the operation at `at` of the current change wrote.
    pub fn write(&mut self, at: usize, value: Value) {
        let index = self.values.len();
        self.played[value.turn].wrote[at] = Some(index);
        self.lines[value.line].history.push(index);
        self.lines[value.line].live.push(index);
        self.values.push(value);
    }

    pub fn op_id(&self, turn: ReplayTurn, at: usize) -> OpId {
        let change = &self.played[turn].change;
        OpId { counter: change.first_counter + at as u64, actor: change.actor }
    }

    /// What an operation wrote. The change at `turn` may only name what it has seen.
    pub fn value_of(&self, op: OpId, turn: ReplayTurn) -> Result<ValueIx, Damaged> {
        let found = || {
            let played = &self.played[*self.turn_of_actor.get(&op.actor).filter(|&&by| self.knows(turn, by))?];
            *played.wrote.get(usize::try_from(op.counter.checked_sub(played.change.first_counter)?).ok()?)?
        };
        found().ok_or(Damaged("an operation names one that it cannot have seen"))
    }

    pub fn turn_of(&self, change: ChangeId) -> Option<ReplayTurn> {
        self.turn_of_change.get(&change).copied()
    }

    /// Whether `earlier` is `turn` itself or an ancestor of it.
    pub fn knows(&self, turn: ReplayTurn, earlier: ReplayTurn) -> bool {
        let earlier = &self.played[earlier];
        self.played[turn].clock.get(earlier.chain).is_some_and(|seen| *seen >= earlier.clock[earlier.chain])
    }

    /// Whether the change being replayed has seen every other.
    pub fn knows_all(&self, turn: ReplayTurn) -> bool {
        self.played[turn].clock == self.chain_lengths
    }

    /// Whether any two changes were concurrent.
    pub fn has_branched(&self) -> bool {
        self.chain_lengths.len() > 1
    }

    /// The saves that no other has seen, the earliest first.
    pub fn last_saves(&self) -> Vec<ReplayTurn> {
        let mut last: Vec<ReplayTurn> = Vec::new();
        for turn in (0..self.played.len()).rev() {
            if !last.iter().any(|&later| self.knows(later, turn)) && self.played[turn].change.is_save() {
                last.push(turn);
            }
        }
        last.sort_by_key(|&turn| (self.time(turn), self.played[turn].change.id));
        last
    }

    pub fn time(&self, turn: ReplayTurn) -> Millis {
        self.played[turn].change.time
    }

    pub fn change_of(&self, value: ValueIx) -> &Arc<Change> {
        &self.played[self.values[value].turn].change
    }

    /// The live values of a register, oldest first.
    pub fn register(&self, register: Register) -> Vec<ValueIx> {
        self.live_by_age(register as LineIx)
    }

    pub fn live_by_age(&self, line: LineIx) -> Vec<ValueIx> {
        let mut live = self.lines[line].live.clone();
        live.sort_by_key(|&value| (self.change_of(value).time, self.change_of(value).id));
        live
    }

    /// The line that a slot shows, if it has a live one.
    pub fn shown(&self, slot: SlotIx) -> Option<LineIx> {
        let line = self.slots[slot].line;
        (self.lines[line].slot == slot && !self.lines[line].live.is_empty()).then_some(line)
    }

    /// The slots on one side of `slot`, nearest first, as far as the end of the list.
    pub fn walk(&self, slot: SlotIx, forward: bool) -> impl Iterator<Item = SlotIx> + Clone {
        let step = move |&slot: &SlotIx| {
            let Slot { next, previous, .. } = self.slots[slot];
            Some(if forward { next } else { previous }).filter(|&slot| self.slots[slot].element.is_some())
        };
        let at_top = !forward && self.slots[slot].element.is_none();
        std::iter::successors(step(&slot).filter(|_| !at_top), step)
    }

    pub fn shown_lines(&self, list: List) -> impl Iterator<Item = LineIx> {
        self.walk(list as SlotIx, true).filter_map(|slot| self.shown(slot))
    }

    pub fn next_counter(&self) -> u64 {
        self.played.iter().map(|played| played.change.first_counter + played.wrote.len() as u64).max().unwrap_or(1)
    }
}
