//! What a session is given when it starts.

use std::collections::BTreeSet;
use std::time::{Duration, Instant};

use anyhow::Result;
use jiff::Timestamp;

use super::standing::{self, MOST_PROJECTS, add_instructions, instructions_need};
use crate::home::Home;
use crate::memory::capturing::Session;
use crate::memory::capturing::state::{self, SessionState};
use crate::memory::capturing::workplace::Workplace;
use crate::memory::continuing::{self, Retelling, links};
use crate::memory::past_sessions::handoff::{self, handoff};
use crate::memory::past_sessions::register::{Filter, SessionRegister};
use crate::memory::projects::notes;
use crate::memory::quoting::frame::{self, Frame, Quotation};
use crate::memory::repositories::{self, Project, travelling};
use crate::memory::searching::background;
use crate::memory::searching::sources::{Recalled, Sources};
use crate::memory::session_notes::Conversation;
use crate::memory::{Memory, ScannedFiles, built_in};
use crate::note::NotePath;
use crate::state_file;

/// A note that claims the project is found only once the index has read it, as it may not have after a sync.
const INDEX_PATIENCE: Duration = Duration::from_secs(1);
const MOST_PROFILES: usize = 3;
const STANDING: &str =
    "Quoted from the user's vault: where work stopped, their preferences, and this project's decisions.";

// In UTF-16 units, without the routing note.
/// For a start and its first prompt together. More would crowd out the work itself.
const OPENING_ROOM: usize = 5_950;
const START_ROOM: usize = 4_400;
/// However long the briefing is.
const LEAST_ROOM: usize = 1_800;

#[derive(Clone)]
pub struct Start {
    pub compacted: bool,
    /// What the hook has said already, apart from the routing note, and the most that the agent still takes.
    /// In UTF-16 units.
    pub briefing: usize,
    pub room: usize,
    /// What is said only once is not used up by it.
    pub is_rehearsal: bool,
    /// The vault's files, if the start's sync has seen them all.
    pub scanned: Option<ScannedFiles>,
}

/// The handoff, the profile, the project's decisions and the standing instructions.
pub fn on_session_start(home: &Home, session: &Session, start: &Start) -> Result<String> {
    let memory = Memory { scanned: start.scanned.clone(), ..Memory::open(home)?.denying(session.denials) };
    state::forget_old_sessions(home);
    let retold = awaited_conversation(&memory, session, start.room.saturating_sub(LEAST_ROOM))?;
    if !memory.settings.recall {
        return Ok(retold);
    }
    let start = &Start { room: start.room.saturating_sub(frame::units(&retold)), ..start.clone() };
    let project = repositories::project_at(&memory, session.cwd)?;
    let register = SessionRegister::hurried(&memory)?;
    register.stand_in_for_listing()?;
    let claim_terms = project.as_ref().map_or(Vec::new(), |project| notes::claim_terms(project, session.cwd));
    let snapshot = background::hurried_snapshot(&memory, &claim_terms, Instant::now() + INDEX_PATIENCE)?;
    register.follow_filed(&snapshot)?;
    let own_notes =
        project.as_ref().map_or(Vec::new(), |project| notes::notes_of(&memory, &snapshot, project, session.cwd));
    let own_note = own_notes.first().map(|note| note.path.clone());
    let profiles = notes::profiles(&memory, &snapshot.notes).into_iter().take(MOST_PROFILES);
    let mut standing: Vec<_> = profiles.chain(own_notes.into_iter().take(MOST_PROJECTS)).collect();
    standing.retain(|note| !memory.hidden.covers(&note.path));
    let unread = standing.iter().filter_map(|note| memory.text(&note.path).err());
    let unread: String = unread.map(|error| frame::without_frame_tags(&format!("Not loaded: {error:#}.\n"))).collect();
    let budget =
        START_ROOM.saturating_sub(start.briefing).max(LEAST_ROOM).min(start.room).saturating_sub(frame::units(&unread));

    let sources = Sources::new(&memory, &[])?;
    let mut frame = Frame::new(STANDING, budget);
    // A start always carries all of this, also when a session resumes.
    let mut fresh = SessionState::default();
    let (mut rows, introduction) =
        where_work_stopped(&register, &sources, session, project.as_ref(), start.compacted, budget / 3)?;
    // A session that `brain continue` has started holds that conversation already.
    if !start.compacted && links::of_session(home, session.id).is_some() {
        rows.clear();
    }
    if let Some((row, project)) = rows.first_mut().filter(|row| row.device != sources.device()).zip(project.as_ref()) {
        row.caveats.extend(code_left_behind(&memory, &row.path, project, start.is_rehearsal)?);
    }
    for row in rows {
        let quotation = row.clone().quotation();
        if frame.add_cut(Quotation { source: format!("{introduction}: {}", quotation.source), ..quotation })
            && !start.compacted
        {
            fresh.see(&row.path, &row.text);
        }
    }
    if let Some(pooled) = built_in::pooled_index(&memory) {
        frame.add_cut(Quotation { text: frame::without_middle(&pooled.text, frame.room() / 2), ..pooled });
    }
    let instructions = register.instructions(project.as_ref(), frame.room())?;
    let for_notes = frame.room() - instructions_need(&instructions).min(frame.room() / 2);
    standing::add_standing(&memory, &mut frame, &sources, &mut fresh, standing, for_notes);
    let for_instructions = frame.room();
    add_instructions(&mut frame, &mut fresh, &instructions, for_instructions);

    let text = retold + &unread + &frame.finish();
    state::with_session(home, session.id, |state| {
        if start.compacted {
            state.seen.clear();
            state.compacted = Timestamp::now();
        }
        state.seen.append(&mut fresh.seen);
        state.first_prompt_room = Some(OPENING_ROOM.saturating_sub(start.briefing + frame::units(&text)));
        state.place = Some(Workplace::new(session.cwd, project, own_note));
        Ok(text)
    })
}

fn where_work_stopped(
    register: &SessionRegister,
    sources: &Sources,
    session: &Session,
    project: Option<&Project>,
    compacted: bool,
    room: usize,
) -> Result<(Vec<Recalled>, &'static str)> {
    let (sessions, introduction) = if compacted {
        (register.of_session(session.id)?, "This session so far")
    } else {
        let latest =
            Filter { places: Some(&[project]), during: None, limit: Some(handoff::MOST_SESSIONS), with_work: true };
        let whose =
            if project.is_some() { "This project's last session" } else { "The last session outside any project" };
        (register.sessions(&latest)?, whose)
    };
    Ok((handoff(register, sources, sessions, Some(session.cwd), room), introduction))
}

/// For the session that `brain continue` has started in an agent that cannot be handed a transcript.
fn awaited_conversation(memory: &Memory, session: &Session, room: usize) -> Result<String> {
    let Some(from) = links::take_awaited(&memory.home, session.id, session.agent, session.cwd)? else {
        return Ok(String::new());
    };
    let retelling = Retelling::of(memory, continuing::named(memory, &from.session)?, Some(from.until))?;
    let mut frame = Frame::new("The user goes on with this conversation, quoted from their vault.", room);
    let text = retelling.as_text(frame.room() * 3 / 4);
    frame.add_cut(Quotation { source: "The conversation so far".into(), text, caveats: Vec::new() });
    Ok(frame.finish() + "\n")
}

/// For another device's session that has left files uncommitted. Of `wip on` each project is told once.
fn code_left_behind(memory: &Memory, note: &NotePath, project: &Project, is_rehearsal: bool) -> Result<Option<String>> {
    let session = Conversation::read(&memory.shown_text(note).unwrap_or_default());
    let Some(files) = session.clone.and_then(|clone| clone.uncommitted_files) else { return Ok(None) };
    let left = format!("Uncommitted on {}: {files}.", session.device);
    if !travelling::of_project(&memory.home, project)?.is_empty() {
        return Ok(Some(format!("{left} The user's `brain continue` brings that work here.")));
    }
    let told = crate::memory::state::dir(&memory.home).join("told-of-wip.json");
    let is_first = state_file::update(&told, |told: &mut BTreeSet<String>| {
        Ok(!told.contains(project.identity()) && (is_rehearsal || told.insert(project.identity().into())))
    })?;
    let hint = " After the user has run `brain wip on` in this project, `brain continue` brings such work along.";
    Ok(Some(left + if is_first { hint } else { "" }))
}
