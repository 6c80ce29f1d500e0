//! The session that has run this command, if one has: which vault it belongs to, and what it may not read.

use std::env;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};

use super::scope::{self, is_same};
use super::{AGENTS, Agent, claude};
use crate::home::Home;
use crate::memory::Denial;

pub struct Caller {
    agent: &'static Agent,
    session: Option<String>,
}

impl Caller {
    /// One agent may run inside another, so one that names its session goes before one that only leaves a mark.
    pub fn find() -> Option<Self> {
        let with_session =
            |agent: &'static Agent| Some(Self { agent, session: Some(env::var(agent.session_variable?).ok()?) });
        let is_marked = |agent: &&Agent| agent.other_session_variables.iter().any(|mark| env::var_os(mark).is_some());
        let marked = || AGENTS.into_iter().find(is_marked).map(|agent| Self { agent, session: None });
        AGENTS.into_iter().find_map(with_session).or_else(marked)
    }

    /// The session's id, and its agent's name.
    pub fn author(self) -> Option<(String, &'static str)> {
        Some((self.session?, self.agent.name))
    }

    /// The hooks have noted where the session started. It may have changed directory since.
    fn start(&self, homes: &[Home]) -> PathBuf {
        let noted = self.session.as_ref().and_then(|id| homes.iter().find_map(|home| scope::known_start(home, id)));
        let named = || self.agent.folder_variable.and_then(env::var_os).filter(|it| !it.is_empty()).map(PathBuf::from);
        noted.or_else(named).unwrap_or_else(working_folder)
    }

    pub fn denials(&self, home: &Home) -> Vec<Denial> {
        denials(&[&self.start(std::slice::from_ref(home)), &working_folder()])
    }
}

fn working_folder() -> PathBuf {
    env::current_dir().unwrap_or_default()
}

/// What no model is given, whichever agent runs it, in a session that works in these folders.
pub fn denials(folders: &[&Path]) -> Vec<Denial> {
    claude::denials(folders)
}

/// The home of the vault that the caller's session belongs to, or with no caller a session in this folder would.
///
/// `located` is what the environment names. The first vault's home is mostly just inherited, so only another is a choice.
pub fn home_for(located: Home, caller: Option<&Caller>) -> Result<Home> {
    let wired = super::wired(caller.map_or(AGENTS[0], |caller| caller.agent));
    let homes = [&wired.own[..], &wired.others].concat();
    let is_first = homes.first().is_some_and(|first| is_same(first, &located));
    let is_chosen = Home::is_named() && !is_first;
    if homes.is_empty() || is_chosen || homes.len() == 1 && is_first && caller.is_none() {
        return Ok(located);
    }
    let start = caller.map_or_else(working_folder, |caller| caller.start(&homes));
    match (scope::owner_of(&wired, &homes[0], &start)?, caller) {
        (None, None) => Ok(located),
        (owner, _) => owner.context("this session belongs to no vault; `brain setup --for DIR` gives it one"),
    }
}
