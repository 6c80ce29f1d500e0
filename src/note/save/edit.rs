//! Turns a saved text into the operations that make the weave show exactly that text.

use std::borrow::Cow;
use std::collections::HashMap;

use crate::note::history::change::{Actor, List, Op, OpId, Register, Target};
use crate::note::history::weave::successors::successors;
use crate::note::history::weave::view::Row;
use crate::note::history::weave::{LineIx, ValueIx, Weave};
use crate::note::{Meta, NotePath, State};
use crate::text::Text;

/// What one change does. Whatever is `None` stays as it is.
#[derive(Clone, Default)]
pub struct Edit<'a> {
    pub text: Option<&'a str>,
    pub path: Option<&'a NotePath>,
    pub state: Option<State>,
    pub meta: Meta,
}

impl<'a> Edit<'a> {
    /// Gives the note this text, and brings it back if it was deleted.
    pub fn of_text(text: &'a str) -> Self {
        Self { text: Some(text), ..Self::of_state(State::Text) }
    }

    pub fn of_state(state: State) -> Self {
        Self { state: Some(state), ..Self::default() }
    }
}

struct Ops<'a> {
    weave: &'a Weave,
    ops: Vec<Op>,
    first: OpId,
}

pub fn ops_for(weave: &Weave, edit: &Edit, actor: Actor, counter: u64) -> Vec<Op> {
    let mut ops = Ops { weave, ops: Vec::new(), first: OpId { counter, actor } };
    if let Some(path) = edit.path {
        ops.set(Register::Path, path.as_str());
    }
    if let Some(state) = edit.state {
        ops.set(Register::State, &state.to_string());
    }
    if let Some(text) = edit.text.map(Text::parse) {
        let flag = |on: bool| if on { "yes" } else { "" };
        let style = text.style;
        for (register, value) in [
            (Register::Bom, flag(style.bom)),
            (Register::Crlf, flag(style.crlf)),
            (Register::Unended, flag(style.unended)),
            (Register::Fences, &text.fences),
        ] {
            if weave.setting(register) != value {
                ops.set(register, value);
            }
        }
        ops.rewrite(List::Properties, &text.properties);
        ops.rewrite(List::Lines, &text.lines);
    }
    ops.ops
}

impl Ops<'_> {
    fn set(&mut self, register: Register, value: &str) {
        let replaces = self.weave.register(register).iter().map(|&value| self.weave.values[value].op).collect();
        self.ops.push(Op { target: Target::Register(register), value: Some(value.into()), replaces });
    }

    fn rewrite(&mut self, list: List, new: &[Cow<str>]) {
        let rows = self.weave.rows(list);
        let old: Vec<&str> = rows.iter().map(|row| &*row.text).collect();
        let new: Vec<&str> = new.iter().map(AsRef::as_ref).collect();
        let successors = successors(list, &old, &new);
        let mut sources: Vec<Option<LineIx>> = vec![None; new.len()];
        // A frame's fences show only for the sake of what it holds. A save that touches it decides on them.
        let mut fences = HashMap::new();
        for frame in if list == List::Lines { self.weave.frames() } else { Vec::new() } {
            let block = self.weave.frame_rows(frame, &rows);
            let stands = |at: usize| {
                let expected = successors[block.start].map(|first| first + at - block.start);
                successors[at].is_some_and(|to| Some(to) == expected && new[to] == old[at])
            };
            if !block.clone().all(stands) {
                fences.extend(frame.fences.map(|value| (self.weave.values[value].line, value)));
            }
        }
        let mut start = 0;
        for group in rows.chunk_by(|one: &Row, other: &Row| one.line == other.line) {
            let (line, own) = (group[0].line, &successors[start..start + group.len()]);
            start += group.len();
            let stands = |(offset, row): (usize, &Row)| {
                own[offset].is_some_and(|at| Some(at) == own[0].map(|first| first + offset) && new[at] == row.text)
            };
            if !fences.contains_key(&line) && group.iter().enumerate().all(stands) {
                own.iter().flatten().for_each(|&at| sources[at] = Some(line));
                continue;
            }
            // The first row that is left keeps the line, and any other becomes a line of its own.
            let heir = own.iter().flatten().next().copied();
            heir.into_iter().for_each(|at| sources[at] = Some(line));
            let values = self.weave.lines[line].live.iter().chain(fences.get(&line));
            self.replace(list, values.copied(), heir.map(|at| new[at]));
        }
        let mut parent = None;
        for (text, source) in new.iter().zip(sources) {
            parent = match source {
                Some(line) => self.weave.slots[self.weave.lines[line].slot].element,
                None => {
                    let id = OpId { counter: self.first.counter + self.ops.len() as u64, ..self.first };
                    self.ops.push(Op {
                        target: Target::After(list, parent),
                        value: Some((*text).into()),
                        replaces: Vec::new(),
                    });
                    Some(id)
                }
            };
        }
    }

    /// Replaces every value behind a line, on each of its elements.
    fn replace(&mut self, list: List, values: impl Iterator<Item = ValueIx>, mut text: Option<&str>) {
        let start = self.ops.len();
        for value in values.map(|value| &self.weave.values[value]) {
            let target = Target::Element(list, value.element);
            match self.ops[start..].iter_mut().find(|op| op.target == target) {
                Some(op) => op.replaces.push(value.op),
                None => self.ops.push(Op { target, value: text.take().map(Into::into), replaces: vec![value.op] }),
            }
        }
    }
}
