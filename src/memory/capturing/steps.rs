//! What can happen in a turn, in terms that hold for any agent. Hooks report some of it, and a transcript has the rest.

use std::path::PathBuf;

/// Who made a prompt.
#[derive(Clone, Debug, PartialEq)]
pub enum Prompt {
    /// What a person wrote of it, or a script in a person's place.
    Typed(String),
    /// The user has approved the model's plan, and the agent starts on it with an empty context.
    Plan { plan: String, remark: String },
    /// The model had set it for later.
    Scheduled(String),
    /// The agent is told that work which it left running has ended. Its answer is the result that the user waits for.
    TaskEnded,
    /// Any other program. The answer is not kept.
    Automatic,
}

#[derive(Clone, Debug)]
pub struct ModelAnswer {
    pub text: String,
    /// The agent has left work running in the background.
    pub tasks_running: bool,
}

/// A prompt as a transcript has it.
#[derive(Clone, Debug, PartialEq)]
pub struct TurnStart {
    pub prompt: Prompt,
    /// Names for the point of the conversation that it follows. A later prompt at the same point has rewound this one.
    pub follows: Vec<String>,
    /// How many turns were rewound just before it, where a transcript says so by number.
    pub rewinds: usize,
}

#[derive(Clone, Debug, PartialEq)]
pub enum Step {
    Started(TurnStart),
    /// Nobody sits at this session: a script or a front end has started it.
    Unattended,
    /// The prompts that the model has set for later.
    Scheduled(Vec<String>),

    /// The user has typed this during the turn: in passing, or as the reason for refusing a tool.
    Interjected(String),
    /// The user's answer to a question of a form.
    Chose {
        question: String,
        answer: String,
    },

    Said(String),
    /// The model calls a tool, so what it has just said was not its answer.
    Called,
    /// That call leaves work running in the background.
    LeftRunning,
    Edited(PathBuf),
    /// The model has answered, and a program sends it back to work.
    SentBack,

    /// It replaces any earlier plan of the turn.
    Planned(String),
    PlanRefused,
    /// All the entries of the agent's task list that are still open.
    TasksListed(Vec<String>),
    TaskOpened {
        id: String,
        text: String,
    },
    TaskClosed {
        id: String,
    },
}

impl Step {
    pub fn started(prompt: Prompt) -> Self {
        Self::Started(TurnStart { prompt, follows: Vec::new(), rewinds: 0 })
    }

    /// What a person or the model wrote in it, which may label a secret.
    pub fn words(&self) -> &str {
        match self {
            Self::Started(TurnStart { prompt: Prompt::Typed(text) | Prompt::Plan { plan: text, .. }, .. })
            | Self::Interjected(text)
            | Self::Chose { answer: text, .. }
            | Self::Said(text)
            | Self::Planned(text) => text,
            _ => "",
        }
    }
}
