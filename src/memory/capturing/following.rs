//! Follows a session's prompts and answers, until they are entries that wait to be written.

use std::path::Path;

use anyhow::Result;
use jiff::Timestamp;

use super::turns::{Prompt, Turns};
use super::workplace::{self, Workplace};
use super::{Session, state};
use crate::memory::Memory;

/// The text without the values that were redacted from the session that this memory writes for.
pub fn without_removed(memory: &Memory, text: &str) -> Result<String> {
    let Some(session) = &memory.author else { return Ok(text.to_owned()) };
    state::with_session(&memory.home, session, |state| Ok(state.turns.removed.redact(text)))
}

/// Keeps the prompt until its answer comes.
pub fn await_answer(memory: &Memory, session: &Session, turn: Option<&str>, prompt: &Prompt) -> Result<()> {
    follow(memory, session, |turns| turns.ask(turn, prompt, Timestamp::now())).map(drop)
}

/// None if this session is not captured.
pub fn follow<T>(memory: &Memory, session: &Session, event: impl FnOnce(&mut Turns) -> T) -> Result<Option<T>> {
    if !session.captured {
        return Ok(None);
    }
    state::with_session(&memory.home, session.id, |state| {
        session.cwd.clone_into(&mut state.cwd);
        session.agent.clone_into(&mut state.agent);
        Ok(Some(event(&mut state.turns)))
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
