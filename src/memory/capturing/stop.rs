//! What happens while a turn runs, and when it ends.

use std::path::Path;

use anyhow::Result;
use jiff::Timestamp;

use super::turns::ModelAnswer;
use super::{Session, following, unwritten};
use crate::deadline::TooSlow;
use crate::home::Home;
use crate::memory::quoting::frame;
use crate::memory::{Memory, instructions};

pub fn on_file_touched(home: &Home, session: &Session, file: &Path) -> Result<()> {
    following::follow(&Memory::open(home)?, session, |turns| turns.touch(session.cwd.join(file))).map(drop)
}

/// Captures the turn, and returns the receipt to show the user. With no answer, the turn failed or the session ended.
pub fn on_stop(
    home: &Home,
    session: &Session,
    turn: Option<&str>,
    answer: Option<&ModelAnswer>,
) -> Result<Option<String>> {
    let memory = Memory::open(home)?.writing_for(Some((session.id, session.agent))).reporting_later();
    let followed = following::follow(&memory, session, |turns| {
        let known = turns.ready.len();
        match answer {
            Some(answer) => turns.answer(turn, answer, Timestamp::now()),
            None => turns.abandon(),
        }
        let prompts = turns.ready[known..].iter().flat_map(|entry| &entry.asked);
        prompts.flat_map(|prompt| instructions::in_prompt(prompt)).collect::<Vec<_>>()
    });
    let noticed = match followed {
        Ok(Some(noticed)) => noticed,
        Ok(None) => return Ok(None),
        Err(error) => return Ok(Some(format!("brain: this turn was not saved: {error:#}"))),
    };
    let mut receipt = match unwritten::write_turns(&memory, session.id) {
        Ok(None) if noticed.is_empty() => return Ok(None),
        Ok(None) => "brain: saved this turn".to_owned(),
        Ok(Some(note)) => format!("brain: saved this turn to {note}"),
        Err(error) if error.is::<TooSlow>() => "brain: kept this turn, to save it when brain is less busy".into(),
        Err(error) => return Ok(Some(format!("brain: kept this turn, but cannot save it yet: {error:#}"))),
    };
    for instruction in noticed {
        let project =
            following::place_of(&memory, session.id, session.cwd)?.project.filter(|_| !instruction.everywhere);
        receipt += &format!(
            "\nbrain: noticed a standing instruction for {}: \"{}\". `brain forget` takes it back.",
            project.map_or("every project".into(), |project| project.name),
            frame::abridged(&instruction.sentence, 100)
        );
    }
    Ok(memory.settings.receipt.then_some(receipt))
}
