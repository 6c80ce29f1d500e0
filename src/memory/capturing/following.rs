//! Follows a session's prompts and answers, until they are entries that wait to be written.

use std::path::Path;

use anyhow::Result;
use jiff::Timestamp;

use super::state::SessionState;
use super::steps::{Prompt, Step};
use super::workplace::{self, Workplace};
use super::{Session, state};
use crate::home::Home;
use crate::memory::Memory;

/// The text without the values that were redacted from the session that this memory writes for.
pub fn without_removed(memory: &Memory, text: &str) -> Result<String> {
    let Some(session) = &memory.author else { return Ok(text.to_owned()) };
    state::with_session(&memory.home, session, |state| Ok(state.turns.removed.redact(text)))
}

/// Keeps the prompt until its answer comes. Returns whether the model had set it for itself.
pub fn await_answer(home: &Home, session: &Session, turn: Option<&str>, prompt: &Prompt) -> Result<bool> {
    let is_scheduled = follow(home, session, |state| {
        if let Some((file, reader)) = session.transcript {
            hear_all(state.bookmark.open_at_end(file, reader), state);
        }
        // No hook tells that a turn was interrupted, and what it held is not this one's.
        if state.turns.waiting_since().is_some() {
            read_on(session, state);
        }
        hear_all(session.steps.to_vec(), state);
        state.turns.ask(turn, prompt, Timestamp::now());
        matches!(prompt, Prompt::Typed(typed) if state.turns.is_scheduled(typed))
    })?;
    Ok(is_scheduled == Some(true))
}

/// For a hook in the middle of a turn.
pub fn hear(home: &Home, session: &Session, steps: Vec<Step>) -> Result<()> {
    follow(home, session, |state| hear_all(steps, state)).map(drop)
}

pub(super) fn hear_all(steps: Vec<Step>, state: &mut SessionState) {
    steps.into_iter().for_each(|step| state.turns.hear(step, Timestamp::now()));
}

pub(super) fn read_on(session: &Session, state: &mut SessionState) {
    if let Some((file, reader)) = session.transcript {
        hear_all(state.bookmark.read_on(file, reader), state);
    }
}

/// None if this session is not captured.
pub(super) fn follow<T>(
    home: &Home,
    session: &Session,
    event: impl FnOnce(&mut SessionState) -> T,
) -> Result<Option<T>> {
    if !session.captured {
        return Ok(None);
    }
    state::with_session(home, session.id, |state| {
        session.cwd.clone_into(&mut state.cwd);
        session.agent.clone_into(&mut state.agent);
        Ok(Some(event(state)))
    })
}

/// What the session's start worked out, unless the agent has left that project.
pub fn place_of(memory: &Memory, session: &str, cwd: &Path) -> Result<Workplace> {
    let known = state::with_session(&memory.home, session, |state| Ok(state.place.clone()))?;
    if let Some(place) = known.filter(|place| place.holds(cwd)) {
        return Ok(place);
    }
    let place = workplace::place_at(memory, cwd)?;
    state::with_session(&memory.home, session, |state| Ok(state.place.insert(place).clone()))
}
