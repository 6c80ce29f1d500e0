//! The coding agents that brain serves: hooks, set-up and the MCP server. Each agent's own files and wire format are
//! known only in its folder.

mod agent;
mod built_in;
pub mod caller;
mod claude;
mod codex;
pub mod continuing;
mod event;
mod gemini;
pub mod hook;
pub mod importing;
pub mod mcp;
mod opencode;
mod routing;
pub mod scope;
pub mod setup;

use std::path::Path;

pub use self::agent::Agent;
use crate::other_sync::{self, OtherSync};

/// A hook that names no agent is the first one's.
pub const AGENTS: [&Agent; 4] = [&claude::AGENT, &codex::AGENT, &gemini::AGENT, &opencode::AGENT];

pub fn named(name: &str) -> Option<&'static Agent> {
    AGENTS.into_iter().find(|agent| agent.name == name)
}

/// Whatever else syncs the vault, the agents' own hooks included.
pub fn find_other_sync(vault: &Path) -> Vec<OtherSync> {
    [claude::git_hooks(vault), other_sync::find(vault)].concat()
}

/// Read from the agents' own settings, so that every vault's hooks see the same.
fn wired(agent: &Agent) -> scope::Wired {
    let (own, mut others) = ((agent.wired_homes)(), Vec::new());
    for home in AGENTS.iter().filter(|other| other.name != agent.name).flat_map(|other| (other.wired_homes)()) {
        if !own.iter().chain(&others).any(|known| scope::is_same(known, &home)) {
            others.push(home);
        }
    }
    scope::Wired { own, others }
}
