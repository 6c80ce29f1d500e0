//! Where the last session stopped.

use std::path::Path;

use super::note::{Speaker, Turn};
use super::register::{Listed, SessionRegister};
use crate::memory::language::phrases::{plain, without};
use crate::memory::quoting::frame;
use crate::memory::quoting::sources::{Recalled, Sources};

/// How far back to look for a session that did something.
pub const MOST_SESSIONS: usize = 5;
const COURTESIES: &str =
    "hi|hello|hey|thanks|thank you|bye|good morning|good night|привет|спасибо|пока|доброе утро|你好|谢谢|再见|,";

/// The last request and answer of the first of these sessions that has any, in about `room` characters.
///
/// `cwd` is a clone of their project, to compare with the one that the session left.
pub fn handoff(
    register: &SessionRegister,
    sources: &Sources,
    sessions: Vec<Listed>,
    cwd: Option<&Path>,
    room: usize,
) -> Vec<Recalled> {
    let mut rows = Vec::new();
    for (path, session) in register.read(sessions) {
        let turns: Vec<&Turn> =
            session.remembered().filter(|turn| turn.speaker == Speaker::Person && !is_courtesy(turn)).collect();
        let Some(last) = turns.last() else { continue };
        // A request that was interrupted says what was wanted, but not how far the work had come.
        let answered = turns.iter().rfind(|turn| !turn.answered.is_empty());
        let interrupted = Some(last).filter(|last| last.answered.is_empty() && rows.is_empty());
        let excerpts =
            answered.map(|turn| turn.excerpt(room)).into_iter().chain(interrupted.map(|turn| turn.excerpt(room / 2)));
        let tasks = turns.iter().rev().find_map(|turn| turn.open_tasks.as_ref()).filter(|tasks| !tasks.is_empty());
        let tasks = tasks.map(|tasks| format!("Open tasks:\n{}", frame::without_middle(tasks, room / 2)));
        let text = excerpts.chain(tasks).collect::<Vec<_>>().join("\n");
        if !text.is_empty() {
            let mut row = sources.attribute_turns(&path, &session.device, text);
            row.agent = Some(session.agent.clone());
            let clone = session.clone.as_ref().filter(|_| rows.is_empty());
            row.caveats.extend(clone.map(|clone| clone.compared(&session.device, cwd)));
            rows.push(row);
        }
        if answered.is_some() {
            break;
        }
    }
    rows
}

fn is_courtesy(turn: &Turn) -> bool {
    !turn.has_files
        && !turn.asked.is_empty()
        && turn.asked.iter().all(|asked| without(&plain(asked), COURTESIES).is_empty())
}
