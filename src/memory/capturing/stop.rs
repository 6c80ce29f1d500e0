//! What happens while a turn runs, and when it ends.

use anyhow::Result;
use jiff::Timestamp;

use super::steps::ModelAnswer;
use super::{Session, following, unwritten};
use crate::deadline::TooSlow;
use crate::home::Home;
use crate::memory::quoting::frame;
use crate::memory::session_notes::Speaker;
use crate::memory::{Memory, instructions};
use crate::note::NotePath;

/// In bytes. Saving a note takes time in proportion to its length, so a turn for a longer one waits safely in the session's
/// state, and the job that the hook leaves behind writes it.
const LARGEST_WRITTEN_AT_ONCE: u64 = 128 << 10;

/// Captures the turn, and returns the receipt to show the user. With no answer, the turn failed or the session ended.
pub fn on_stop(
    home: &Home,
    session: &Session,
    turn: Option<&str>,
    answer: Option<&ModelAnswer>,
) -> Result<Option<String>> {
    let memory = Memory::open(home)?.writing_for(Some((session.id, session.agent))).reporting_later();
    let followed = following::follow(home, session, |state| {
        following::read_on(session, state);
        following::hear_all(session.steps.to_vec(), state);
        let known = state.turns.ready.len();
        match answer {
            Some(answer) => state.turns.answer(turn, answer, Timestamp::now()),
            None => state.turns.abandon(),
        }
        let typed = state.turns.ready[known..].iter().filter(|entry| entry.speaker == Speaker::Person);
        let noticed = Vec::from_iter(typed.flat_map(|entry| &entry.asked).flat_map(|it| instructions::in_prompt(it)));
        (noticed, state.note.clone().filter(|_| !state.turns.ready.is_empty()))
    });
    let (noticed, note) = match followed {
        Ok(Some(followed)) => followed,
        Ok(None) => return Ok(None),
        Err(error) => return Ok(Some(format!("brain: this turn was not saved: {error:#}"))),
    };
    let size =
        |note: &NotePath| memory.folder.open_file(note).and_then(|file| file.metadata()).map_or(0, |it| it.len());
    let long_note = note.filter(|note| answer.is_some() && size(note) > LARGEST_WRITTEN_AT_ONCE);
    let written = if long_note.is_some() { Ok(None) } else { unwritten::write_turns(&memory, session.id) };
    let mut receipt = match (written, long_note) {
        (_, Some(note)) => format!("brain: kept this turn, and is adding it to {note}"),
        (Ok(None), _) if noticed.is_empty() => return Ok(None),
        (Ok(None), _) => "brain: saved this turn".to_owned(),
        (Ok(Some(note)), _) => format!("brain: saved this turn to {note}"),
        (Err(error), _) if error.is::<TooSlow>() => "brain: kept this turn, to save it when brain is less busy".into(),
        (Err(error), _) => return Ok(Some(format!("brain: kept this turn, but cannot save it yet: {error:#}"))),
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
