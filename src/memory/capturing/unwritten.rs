//! Takes finished turns from a session's state to its note: at once if it can, else later, and never twice.

use std::time::Duration;

use anyhow::Result;
use jiff::Timestamp;

use super::writing::{self, SessionOrigin};
use super::{following, state};
use crate::deadline::TooSlow;
use crate::home::Home;
use crate::memory::credit::UncreditedWrite;
use crate::memory::past_sessions::naming::rename_for_subject;
use crate::memory::repositories::CloneState;
use crate::memory::{Memory, distilling};
use crate::note::NotePath;
use crate::store::Catalog;

const RETRY_AFTER: Duration = Duration::from_millis(200);

/// Writes what any session has left unwritten, and returns once that is done. It waits for a busy replica.
pub fn write_waiting_turns(home: &Home) -> Result<()> {
    let mut outcome = Ok(());
    for id in sessions_with_turns_due(home) {
        let agent = state::with_session(home, &id, |state| Ok(state.agent.clone()))?;
        let memory = Memory::open(home)?.writing_for(Some((&id, agent)));
        outcome = outcome.and(patiently(|| write_turns(&memory, &id)).map(drop));
    }
    outcome
}

/// Tries again for as long as the replica is busy.
pub fn patiently<T>(mut work: impl FnMut() -> Result<T>) -> Result<T> {
    loop {
        match work() {
            Err(error) if error.is::<TooSlow>() => std::thread::sleep(RETRY_AFTER),
            done => return done,
        }
    }
}

/// Whether [`write_waiting_turns`] has work. Cheap enough for a hook.
pub fn turns_are_waiting(home: &Home) -> bool {
    !sessions_with_turns_due(home).is_empty()
}

fn sessions_with_turns_due(home: &Home) -> Vec<String> {
    let is_due = |id: &String| {
        let due = state::with_session(home, id, |state| {
            if state.gives_up_at().is_some_and(|time| time < Timestamp::now()) {
                state.turns.abandon();
            }
            Ok(state.has_work())
        });
        due.unwrap_or(false)
    };
    state::unfinished_sessions_due(home).into_iter().filter(is_due).collect()
}

/// Returns the note, if anything was written. After an error the rest is still waiting.
///
/// The state is not held while a note is written, so the session's next prompt never waits for the replica.
pub fn write_turns(memory: &Memory, id: &str) -> Result<Option<NotePath>> {
    let writing = state::open_writing_lock(&memory.home, id)?;
    writing.lock()?;
    let mut written = None;
    loop {
        let state = state::with_session(&memory.home, id, |state| Ok(state.clone()))?;
        if let Some(write) = state.uncredited {
            memory.credit(write)?;
            state::with_session(&memory.home, id, |state| Ok(state.uncredited.take()))?;
        }
        let entries = &state.turns.ready;
        let Some(last) = entries.last() else { return Ok(written) };
        let (place, catalog) = (following::place_of(memory, id, &state.cwd)?, Catalog::open(&memory.home)?);
        let origin = SessionOrigin {
            session: id,
            agent: &state.agent,
            device: catalog.device(),
            cwd: &state.cwd,
            project: place.project.as_ref(),
            project_note: place.note.as_ref(),
            clone: CloneState::at(&state.cwd),
            is_past: false,
        };
        // A hook leaves at its deadline, also while a slow disk flushes the note. The next round then finds the turn
        // written, and only this tells it whose write that was.
        let keep_for_credit = |write: &UncreditedWrite| {
            state::with_session(&memory.home, id, |state| Ok(state.uncredited.replace(write.clone()))).map(drop)
        };
        let note = writing::find_note(memory, id, origin.device, state.note)?;
        let added = writing::add_entries(memory, &origin, note, entries, keep_for_credit)?;
        let uncredited = added.write.filter(|write| memory.credit(write.clone()).is_err());
        let may_rename = uncredited.is_none() && !distilling::has_distilled(memory, origin.device, id);
        let path = if may_rename { rename_for_subject(memory, &added.path, &added.before) } else { added.path };
        let has_more = state::with_session(&memory.home, id, |state| {
            state.turns.ready.retain(|entry| entry.time > last.time);
            (state.note, state.uncredited) = (Some(path.clone()), uncredited);
            Ok(!state.turns.ready.is_empty())
        })?;
        written = Some(path);
        if !has_more {
            return Ok(written);
        }
    }
}
