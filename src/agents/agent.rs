//! One row of the table of agents: all that the rest of brain knows of one.

use std::path::PathBuf;

use anyhow::Result;
use serde_json::Value;

use super::event::{EventKind, HookEvent, Reply};
use super::setup::wiring::Wiring;
use crate::home::Home;
use crate::memory::NewReader;

pub struct Agent {
    /// As commands, captured notes and `brain log` give it.
    pub name: &'static str,
    /// As people know it.
    pub title: &'static str,

    pub parse: fn(Value) -> Result<HookEvent>,
    /// What to print. `None` if there is nothing to say.
    pub render: fn(&EventKind, &Reply) -> Option<String>,
    /// Holds the session's id in the commands that the agent runs.
    pub session_variable: Option<&'static str>,
    /// Holds the folder that the session started in, for its hooks and MCP servers.
    pub folder_variable: Option<&'static str>,
    /// The other variables that mark a process as a part of a session.
    pub other_session_variables: &'static [&'static str],

    /// For the file that a hook's event names as the session's transcript.
    pub transcript_reader: Option<NewReader>,
    /// The transcripts of past sessions, if `brain import` can read them.
    pub kept_transcripts: Option<fn() -> Result<Vec<PathBuf>>>,

    /// The folder of its configuration.
    pub folder: fn() -> Result<PathBuf>,
    /// The homes that set-up has wired it to, the first one first.
    pub wired_homes: fn() -> Vec<Home>,
    /// Whether this home's hook lets its own sessions into the vault, in place of a rule that would let in all.
    pub grants_by_hook: fn(&Home) -> bool,
    /// Adds brain's entries where they are missing or outdated.
    pub wire: fn(&mut Wiring) -> Result<()>,
    pub unwire: fn(&mut Wiring) -> Result<()>,
}
