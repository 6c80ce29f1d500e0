//! What a session is given when it starts.

use anyhow::Result;

use super::Session;
use super::standing::MOST_PROJECTS;
use super::state::{self, SessionState};
use crate::home::Home;
use crate::memory::frame::{self, Frame};
use crate::memory::search::index;
use crate::memory::search::terms::Analyzer;
use crate::memory::sources::Sources;
use crate::memory::{Memory, project};

const MOST_PROFILES: usize = 3;
const STANDING: &str = "Quoted from the user's vault: their recorded preferences, and this project's decisions.";

/// The profile and the current project's decisions, within `budget` UTF-16 units.
pub fn on_session_start(home: &Home, session: &Session, compacted: bool, budget: usize) -> Result<String> {
    let memory = Memory::open(home)?;
    state::forget_old_sessions(home);
    if !memory.settings.recall {
        return Ok(String::new());
    }
    let notes = memory.hurried_snapshot(&[], index::brief_deadline())?.notes;
    let mut analyzer = Analyzer::default();
    let mut by_folder =
        project::folder_names(session.cwd).into_iter().map(|name| project::notes_named(&mut analyzer, &notes, &name));
    let projects = by_folder.find(|notes| !notes.is_empty()).unwrap_or_default();
    let profiles = project::profiles(&memory, &notes).into_iter().take(MOST_PROFILES);
    let standing: Vec<_> = profiles.chain(projects.into_iter().take(MOST_PROJECTS)).collect();
    let unread = standing.iter().filter_map(|note| memory.text(&note.path).err());
    let unread: String = unread.map(|error| frame::without_frame_tags(&format!("Not loaded: {error:#}.\n"))).collect();
    let budget = budget.saturating_sub(frame::units(&unread));
    let sources = Sources::new(&memory, &[])?;
    state::with_session(home, session.id, |state| {
        if compacted {
            state.seen.clear();
        }
        // A start always carries them, also when a session resumes.
        let mut fresh = SessionState::default();
        let mut frame = Frame::new(STANDING, budget);
        memory.add_standing(&mut frame, &sources, &mut fresh, standing, budget);
        state.seen.append(&mut fresh.seen);
        Ok(unread + &frame.finish())
    })
}
