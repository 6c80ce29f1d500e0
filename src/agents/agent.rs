//! One row of the table of agents: all that the rest of brain knows of one.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use serde_json::Value;

use super::event::{EventKind, HookEvent, Reply};
use super::setup::wiring::Wiring;
use crate::home::Home;
use crate::memory::NewReader;
use crate::memory::continuing::Message;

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

    /// What `--share` carries to the user's other computers.
    pub portable: &'static [Portable],
    pub built_in_memory: Option<BuiltInMemory>,

    /// What starts it at a terminal.
    pub program: &'static str,
    /// `None` if it cannot be handed a conversation, and is briefed with it.
    pub resuming: Option<Resuming>,
    /// Where a project's settings may name commands that it runs as it starts.
    pub project_settings: &'static [&'static str],
}

/// A folder with files that mean the same on any computer. Settings, keys, hooks and plugins are never among them.
pub struct Portable {
    /// As in `.shared/NAME`. That of the agent's own folder is the agent's.
    pub name: &'static str,
    pub folder: fn() -> Result<PathBuf>,
    pub entries: &'static [&'static str],
}

/// Several agents read skills from this one place.
pub const COMMON_SKILLS: Portable = Portable {
    name: "agents",
    folder: || Ok(std::env::home_dir().context("this account has no home folder")?.join(".agents")),
    entries: &["skills"],
};

pub struct BuiltInMemory {
    /// For a session that starts in a folder. `None` if the user has given all projects one.
    pub folder_of: fn(&Path) -> Result<Option<PathBuf>>,
    /// The folders that it has run in.
    pub projects: fn() -> Result<Vec<PathBuf>>,
    /// Moves a set-up of release 0.2 over, and tells whether there was one.
    pub leave_pool: fn(&Home) -> Result<bool>,
}

/// Each takes a session's id, and the folder that it is to run in.
pub struct Resuming {
    /// What goes between the program and the id.
    pub argument: &'static str,
    pub is_kept: fn(&str, &Path) -> Result<bool>,
    /// Writes a new transcript, whose rows the agent's reader passes over.
    pub write: fn(&str, &Path, &[Message]) -> Result<()>,
}
