//! Has `memory` exchange an agent's built-in memory with the vault, for the projects that are this vault's to keep.

use std::path::Path;

use anyhow::Result;

use super::agent::Agent;
use super::scope::{self, Wired};
use crate::home::Home;
use crate::memory::{Memory, MemorySettings, built_in};

fn is_on(home: &Home) -> bool {
    home.settings::<MemorySettings>().is_ok_and(|settings| settings.auto_memory.is_some())
}

/// For a session that started in `start`. Returns what the user must be told.
pub fn exchange(home: &Home, agent: &Agent, start: &Path, afresh: bool) -> Result<Vec<String>> {
    let Some(own) = agent.built_in_memory.as_ref().filter(|_| is_on(home) && start.has_root()) else {
        return Ok(Vec::new());
    };
    let Some(folder) = (own.folder_of)(start)? else { return Ok(Vec::new()) };
    built_in::exchange(&Memory::open(home)?.denying(&super::caller::denials(&[start])), start, &folder, afresh)
}

/// For set-up: every project that the agent has a memory of.
pub fn exchange_all(home: &Home, agent: &Agent, wired: &Wired) -> Result<Vec<String>> {
    let Some(own) = agent.built_in_memory.as_ref().filter(|_| is_on(home)) else { return Ok(Vec::new()) };
    if (own.folder_of)(home.dir())?.is_none() {
        let title = agent.title;
        return Ok(vec![format!(
            "{title}'s settings name one folder for the memory of all projects, so brain cannot keep them apart. \
             Take `autoMemoryDirectory` out to have them sync"
        )]);
    }
    let mut notices = Vec::new();
    for project in (own.projects)()? {
        let has_memory = project.is_dir() && (own.folder_of)(&project)?.is_some_and(|folder| folder.is_dir());
        if has_memory && scope::scope(home, wired, &project, &project)?.kept {
            notices.extend(exchange(home, agent, &project, true)?);
        }
    }
    Ok(notices)
}
