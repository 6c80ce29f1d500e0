//! Going on with a captured session, on another computer or in another agent.

pub mod links;
mod retelling;

use std::path::Path;

use anyhow::{Result, bail};
use jiff::{SignedDuration, Timestamp};

pub use self::retelling::{Message, Retelling};
use crate::memory::Memory;
use crate::memory::past_sessions::handoff;
use crate::memory::past_sessions::register::{self, Filter, Listed, SessionRegister};
use crate::memory::repositories::{self, Project};
use crate::memory::session_notes::Conversation;
use crate::store::Catalog;

/// A session that ended this long before the newest is not offered beside it.
const OPEN_FOR: SignedDuration = SignedDuration::from_hours(24);
const MOST_OFFERED: usize = 9;

pub struct Earlier {
    pub listed: Listed,
    pub conversation: Conversation,
}

impl Earlier {
    fn read(memory: &Memory, listed: Listed) -> Option<Self> {
        Some(Self { conversation: register::conversation(memory, &listed)?, listed })
    }

    /// The top of the clone that it ran in, as its device spells that.
    pub fn folder(&self) -> Option<&str> {
        self.conversation.worktree.as_deref().or(self.project()?.folder.as_deref())
    }

    pub fn project(&self) -> Option<&Project> {
        self.conversation.project.as_ref()
    }

    /// How its device left the clone, and how the one at `cwd` differs.
    pub fn clone_compared(&self, cwd: &Path) -> Option<String> {
        Some(self.conversation.clone.as_ref()?.compared(&self.listed.device, Some(cwd)))
    }

    fn last_turn(&self) -> Timestamp {
        self.conversation.turns.iter().map(|turn| turn.time).max().unwrap_or_default()
    }

    /// Whether it is the continuation of all that `other` has said.
    fn takes_over(&self, other: &Self) -> bool {
        self.conversation
            .continues
            .as_ref()
            .is_some_and(|from| from.session == other.listed.id && from.until >= other.last_turn())
    }
}

/// The recent sessions of the project at `cwd` that no other has taken over. The handoff's is the first.
pub fn open_sessions(memory: &Memory, cwd: &Path) -> Result<Vec<Earlier>> {
    let project = repositories::project_at(memory, cwd)?;
    let filter = Filter {
        places: Some(&[project.as_ref()]),
        during: None,
        limit: Some(handoff::MOST_SESSIONS),
        with_work: true,
    };
    let mut sessions = SessionRegister::thorough(memory)?.sessions(&filter)?;
    let Some(newest) = sessions.first().map(|session| session.ended) else { return Ok(Vec::new()) };
    handoff::put_own_first(&mut sessions, cwd, Catalog::open(&memory.home)?.device());
    let recent =
        sessions.into_iter().enumerate().filter(|(at, it)| *at == 0 || newest.duration_since(it.ended) < OPEN_FOR);
    let read = Vec::from_iter(recent.filter_map(|(_, listed)| Earlier::read(memory, listed)).take(MOST_OFFERED));
    let is_open = Vec::from_iter(read.iter().map(|session| !read.iter().any(|other| other.takes_over(session))));
    Ok(read.into_iter().zip(is_open).filter_map(|(session, is_open)| is_open.then_some(session)).collect())
}

/// `id` is a session's id, or its start.
pub fn named(memory: &Memory, id: &str) -> Result<Earlier> {
    let mut found = register::sessions(memory, None, Some(id))?;
    if found.iter().any(|listed| listed.id == id) {
        found.retain(|listed| listed.id == id);
    }
    if let Some(other) = found.iter().find(|other| other.id != found[0].id) {
        bail!("{id:?} is the start of both {} and {}; give more of it", found[0].id, other.id);
    }
    match found.into_iter().next().and_then(|listed| Earlier::read(memory, listed)) {
        Some(earlier) => Ok(earlier),
        None => bail!("no session's id starts with {id:?}; `brain sessions` lists them"),
    }
}
