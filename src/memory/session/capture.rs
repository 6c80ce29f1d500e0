//! Follows a session's prompts and answers, until they are entries that wait to be written.

use std::path::Path;

use anyhow::Result;
use jiff::Timestamp;

use super::place::Place;
use super::turns::{Prompt, Turns};
use super::{Session, state};
use crate::memory::Memory;

impl Memory {
    /// The text without the values that were redacted from the session that this memory writes for.
    pub fn without_removed(&self, text: &str) -> Result<String> {
        let Some(session) = &self.author else { return Ok(text.to_owned()) };
        state::with_session(&self.home, session, |state| Ok(state.turns.removed.redact(text)))
    }

    /// Keeps the prompt until its answer comes.
    pub(super) fn await_answer(&self, session: &Session, turn: Option<&str>, prompt: &Prompt) -> Result<()> {
        self.follow(session, |turns| turns.ask(turn, prompt, Timestamp::now())).map(drop)
    }

    /// None if this session is not captured.
    pub(super) fn follow<T>(&self, session: &Session, event: impl FnOnce(&mut Turns) -> T) -> Result<Option<T>> {
        if !session.captured {
            return Ok(None);
        }
        state::with_session(&self.home, session.id, |state| {
            session.cwd.clone_into(&mut state.cwd);
            session.agent.clone_into(&mut state.agent);
            Ok(Some(event(&mut state.turns)))
        })
    }

    /// What the session's start worked out, unless the agent has left that project.
    pub(super) fn place_of(&self, session: &str, cwd: &Path) -> Result<Place> {
        let known = state::with_session(&self.home, session, |state| Ok(state.place.clone()))?;
        if let Some(place) = known.filter(|place| place.holds(cwd)) {
            return Ok(place);
        }
        let place = self.place_at(cwd)?;
        state::with_session(&self.home, session, |state| Ok(state.place.insert(place).clone()))
    }
}
