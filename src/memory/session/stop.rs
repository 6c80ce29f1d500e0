//! What happens while a turn runs, and when it ends.

use std::path::Path;

use anyhow::Result;
use jiff::Timestamp;

use super::Session;
use super::turns::Answer;
use crate::deadline::TooSlow;
use crate::home::Home;
use crate::memory::Memory;

pub fn on_file_touched(home: &Home, session: &Session, file: &Path) -> Result<()> {
    Memory::open(home)?.follow(session, |turns| turns.touch(session.cwd.join(file))).map(drop)
}

/// Captures the turn, and returns the receipt to show the user. With no answer, the turn failed or the session ended.
pub fn on_stop(home: &Home, session: &Session, turn: Option<&str>, answer: Option<&Answer>) -> Result<Option<String>> {
    let memory = Memory::open(home)?.writing_for(Some(session.id));
    let followed = memory.follow(session, |turns| match answer {
        Some(answer) => turns.answer(turn, answer, Timestamp::now()),
        None => turns.abandon(),
    });
    let receipt = match followed.map(|is_captured| is_captured.then(|| memory.write_turns(session.id))) {
        Ok(None | Some(Ok(None))) => None,
        Ok(Some(Ok(Some(note)))) => Some(format!("saved this turn to {note}")),
        Ok(Some(Err(error))) if error.is::<TooSlow>() => {
            Some("kept this turn, to save it when brain is less busy".into())
        }
        Ok(Some(Err(error))) => return Ok(Some(format!("brain: kept this turn, but cannot save it yet: {error:#}"))),
        Err(error) => return Ok(Some(format!("brain: this turn was not saved: {error:#}"))),
    };
    Ok(receipt.filter(|_| memory.settings.receipt).map(|receipt| format!("brain: {receipt}")))
}
