//! Which earlier session each new one goes on from. `brain continue` notes that here, and the hooks find it.

use std::path::{Path, PathBuf};

use anyhow::Result;
use jiff::{SignedDuration, Timestamp};
use serde::{Deserialize, Serialize};

use crate::home::Home;
use crate::memory::session_notes::Continued;
use crate::memory::state;
use crate::paths::real_path;
use crate::state_file;

/// A session's note keeps its link from its first turn on.
const MOST_LINKS: usize = 100;
/// A session that starts later than this was not started for that.
const BRIEFING_WAITS: SignedDuration = SignedDuration::from_hours(1);

#[derive(Default, Serialize, Deserialize)]
#[serde(default)]
struct Links {
    by_session: Vec<(String, Continued)>,
    awaited: Option<Awaited>,
}

/// A session that has no id yet.
#[derive(Serialize, Deserialize)]
struct Awaited {
    agent: String,
    folder: PathBuf,
    since: Timestamp,
    from: Continued,
}

impl Links {
    fn add(&mut self, session: &str, from: Continued) {
        self.by_session.retain(|(known, _)| known != session);
        self.by_session.push((session.to_owned(), from));
        self.by_session.drain(..self.by_session.len().saturating_sub(MOST_LINKS));
    }
}

fn file(home: &Home) -> PathBuf {
    state::dir(home).join("continued.json")
}

fn change<R>(home: &Home, change: impl FnOnce(&mut Links) -> R) -> Result<R> {
    state_file::update(&file(home), |links| Ok(change(links)))
}

pub fn add(home: &Home, session: &str, from: Continued) -> Result<()> {
    change(home, |links| links.add(session, from))
}

pub fn of_session(home: &Home, session: &str) -> Option<Continued> {
    let links: Links = state_file::read_if_sound(&file(home))?;
    links.by_session.into_iter().find(|(known, _)| known == session).map(|(_, from)| from)
}

/// The agent's next session in that folder is to be briefed with the conversation.
pub fn await_session(home: &Home, agent: &str, folder: &Path, from: Continued) -> Result<()> {
    let awaited = Awaited { agent: agent.to_owned(), folder: real_path(folder)?, since: Timestamp::now(), from };
    change(home, |links| links.awaited = Some(awaited))
}

/// For a session that starts. If it is the awaited one, it is linked from now on.
pub fn take_awaited(home: &Home, session: &str, agent: &str, cwd: &Path) -> Result<Option<Continued>> {
    if !file(home).exists() {
        return Ok(None);
    }
    let is_it = |awaited: &mut Awaited| {
        let is_fresh = Timestamp::now().duration_since(awaited.since) < BRIEFING_WAITS;
        is_fresh && awaited.agent == agent && real_path(cwd).is_ok_and(|cwd| cwd == awaited.folder)
    };
    change(home, |links| {
        let from = links.awaited.take_if(is_it)?.from;
        links.add(session, from.clone());
        Some(from)
    })
}
