//! The coding agents that brain serves: hooks, set-up and the MCP server. Each agent's own files and wire format are
//! known only in its folder.

pub mod claude;
pub mod hook;
pub mod mcp;
mod routing;
pub mod scope;
pub mod setup;

use std::path::Path;

use crate::other_sync::{self, OtherSync};
use hook::Agent;

pub const AGENTS: [&Agent; 1] = [&claude::AGENT];

/// The session whose agent has run this command, if one has.
pub fn calling_session() -> Option<String> {
    AGENTS.iter().find_map(|agent| std::env::var(agent.session_variable).ok())
}

/// Whatever else syncs the vault, the agents' own hooks included.
pub fn find_other_sync(vault: &Path) -> Vec<OtherSync> {
    [claude::git_hooks(vault), other_sync::find(vault)].concat()
}
