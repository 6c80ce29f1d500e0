//! What happens in a session, in terms that hold for any agent.

use std::path::PathBuf;

use anyhow::Result;
use serde_json::Value;

use crate::home::Home;
use crate::memory::{Answer, Prompt};
use crate::node::AgentWrite;

/// What the hooks must know of an agent.
pub struct Agent {
    /// As captured notes and `brain sessions` give it.
    pub name: &'static str,
    pub parse: fn(Value) -> Result<Event>,
    /// What to print. `None` if there is nothing to say.
    pub render: fn(&EventKind, &Reply) -> Option<String>,
    /// The most context that it takes from one hook, in UTF-16 units.
    pub context_cap: usize,
    /// Holds the session's id in the commands that the agent runs.
    pub session_variable: &'static str,
    /// Holds the folder that the session started in, for its hooks and MCP servers.
    pub folder_variable: &'static str,
    /// The homes that set-up has wired it to, the first one first.
    pub wired_homes: fn() -> Vec<Home>,
    /// The other variables that mark a process as a part of a session.
    pub other_session_variables: &'static [&'static str],
}

#[derive(Clone)]
pub struct Event {
    pub session: String,
    /// The sub-agent that the event comes from, if it does from one. It has a context of its own.
    pub sub_agent: Option<String>,
    pub cwd: PathBuf,
    pub kind: EventKind,
}

#[derive(Clone)]
pub enum EventKind {
    SessionStart {
        compacted: bool,
    },
    Prompt {
        turn: Option<String>,
        prompt: Prompt,
    },
    /// `text` is what the model was given, which may be a part of the file.
    Read {
        file: PathBuf,
        text: String,
        whole: bool,
    },
    WillWrite {
        file: PathBuf,
        write: AgentWrite,
    },
    /// `original` is the file just before the write, if the agent tells.
    Wrote {
        file: PathBuf,
        write: AgentWrite,
        original: Option<String>,
    },
    /// The MCP tool `remember` or `forget` is about to be called.
    WillRemember {
        fact: String,
    },
    TurnEnded {
        turn: Option<String>,
        answer: Answer,
    },
    TurnFailed,
    SessionEnd,
    /// Nothing that brain acts on.
    Other,
}

/// The model sees only `context`, and the user only `messages`.
#[derive(Default)]
pub struct Reply {
    pub context: String,
    pub messages: Vec<String>,
}
