//! What happens in a session, in terms that hold for any agent. The files here help an agent's folder to read and write it.

pub mod input;
pub mod output;
pub mod patch;
pub mod retold;
pub mod tools;
pub mod typed;

use std::path::PathBuf;

use crate::memory::{ModelAnswer, Prompt, Step};
use crate::node::AgentWrite;

#[derive(Clone)]
pub struct HookEvent {
    pub session: String,
    /// The sub-agent that the event comes from, if it does from one. It has a context of its own.
    pub sub_agent: Option<String>,
    pub cwd: PathBuf,
    pub kind: EventKind,
    /// What else it tells of the turn.
    pub steps: Vec<Step>,
    pub transcript: Option<PathBuf>,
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
    /// A file is about to be read, or a folder searched.
    WillRead {
        place: PathBuf,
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
    /// One patch changes several files. Each of these is a `WillWrite`, or each a `Wrote`.
    Several(Vec<EventKind>),
    /// The MCP tool `remember` or `forget` is about to be called.
    WillRemember {
        fact: String,
    },
    /// The model has written its plan to a file. The event's steps hold it.
    WrotePlan,
    TurnEnded {
        turn: Option<String>,
        answer: ModelAnswer,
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
    /// The tool that is about to run needs no leave from the user.
    pub allows: bool,
    /// Skills may have arrived since the agent looked for them.
    pub has_new_skills: bool,
}

impl EventKind {
    pub fn write(is_done: bool, file: PathBuf, write: AgentWrite, original: Option<String>) -> Self {
        if is_done { Self::Wrote { file, write, original } } else { Self::WillWrite { file, write } }
    }

    /// If the tool is one of brain's that write. Each agent puts another prefix before their names.
    pub fn memory_tool(name: &str, arguments: &serde_json::Value) -> Option<Self> {
        let fact = arguments["text"].as_str().filter(|_| name.ends_with("_remember") || name.ends_with("_forget"))?;
        Some(Self::WillRemember { fact: fact.to_owned() })
    }
}
