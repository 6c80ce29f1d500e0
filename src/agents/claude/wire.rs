//! The JSON that Claude Code sends to a hook and reads back. Unknown fields and events are accepted.

use std::path::PathBuf;

use anyhow::{Context, Result};
use serde::Deserialize;
use serde_json::Value;

use super::machine_text::{is_plan_file, is_unattended, prompt_of};
use crate::agents::event::output::EventNames;
use crate::agents::event::{EventKind, HookEvent, typed};
use crate::config_file::items;
use crate::loose_json::as_text;
use crate::memory::{ModelAnswer, Step};
use crate::node::AgentWrite;

pub const NAMES: EventNames = EventNames {
    prompt: "UserPromptSubmit",
    before_tool: "PreToolUse",
    after_tool: "PostToolUse",
    reload_skills: Some("reloadSkills"),
};

#[derive(Deserialize)]
enum EventName {
    SessionStart,
    UserPromptSubmit,
    PreToolUse,
    PostToolUse,
    Stop,
    StopFailure,
    SessionEnd,
    #[serde(other)]
    Other,
}

#[derive(Deserialize)]
struct Input {
    #[serde(rename = "hook_event_name")]
    event: EventName,
    #[serde(default)]
    session_id: String,
    agent_id: Option<String>,
    #[serde(default)]
    cwd: PathBuf,
    source: Option<String>,
    prompt_id: Option<String>,
    prompt: Option<String>,
    last_assistant_message: Option<String>,
    #[serde(default)]
    background_tasks: Value,
    #[serde(default)]
    session_crons: Value,
    transcript_path: Option<PathBuf>,
    cursor_version: Option<Value>,
    tool_name: Option<String>,
    #[serde(default)]
    tool_input: Value,
    #[serde(default)]
    tool_response: Value,
}

/// The fields of [`Input`] that are strings. One of another type is read as text if it can be, and else left out.
const TEXT_FIELDS: [&str; 9] = [
    "transcript_path",
    "session_id",
    "agent_id",
    "cwd",
    "source",
    "prompt_id",
    "prompt",
    "last_assistant_message",
    "tool_name",
];

pub fn parse(mut input: Value) -> Result<HookEvent> {
    if let Some(fields) = input.as_object_mut() {
        for name in TEXT_FIELDS {
            let text = fields.shift_remove(name).as_ref().and_then(as_text);
            fields.extend(text.map(|text| (name.to_owned(), text.into())));
        }
    }
    let input = Input::deserialize(input).context("stdin is not a Claude Code hook event")?;
    let (turn, steps) = (input.prompt_id.clone(), input.steps());
    let kind = match input.event {
        // Cursor runs these hooks too, with other tools and another meaning of a session.
        _ if input.cursor_version.is_some() => EventKind::Other,
        EventName::SessionStart => EventKind::SessionStart { compacted: input.source.as_deref() == Some("compact") },
        EventName::UserPromptSubmit => {
            EventKind::Prompt { turn, prompt: prompt_of(input.prompt.as_deref().unwrap_or_default()) }
        }
        EventName::PreToolUse => input.before_tool().unwrap_or(EventKind::Other),
        EventName::PostToolUse if !steps.is_empty() => EventKind::WrotePlan,
        EventName::PostToolUse => input.after_tool().unwrap_or(EventKind::Other),
        EventName::Stop => EventKind::TurnEnded {
            turn,
            answer: ModelAnswer {
                text: typed::without_injected(input.last_assistant_message.as_deref().unwrap_or_default()),
                tasks_running: input.background_tasks.as_array().is_some_and(|tasks| !tasks.is_empty()),
            },
        },
        EventName::StopFailure => EventKind::TurnFailed,
        EventName::SessionEnd => EventKind::SessionEnd,
        EventName::Other => EventKind::Other,
    };
    Ok(HookEvent {
        session: input.session_id,
        sub_agent: input.agent_id,
        cwd: input.cwd,
        kind,
        steps,
        transcript: input.transcript_path,
    })
}

impl Input {
    fn steps(&self) -> Vec<Step> {
        let variable = |name| std::env::var(name).unwrap_or_default();
        Vec::from_iter(match self.event {
            EventName::UserPromptSubmit => {
                let is_attended = variable("CLAUDE_CODE_SESSION_ATTENDED");
                (is_attended == "0" || is_unattended(&variable("CLAUDE_CODE_ENTRYPOINT")) && is_attended != "1")
                    .then_some(Step::Unattended)
            }
            EventName::PostToolUse => self.plan_written().map(Step::Planned),
            EventName::Stop if self.session_crons.is_array() => {
                let prompts = items(&self.session_crons).filter_map(|cron| as_text(&cron["prompt"]));
                Some(Step::Scheduled(prompts.collect()))
            }
            _ => None,
        })
    }

    fn plan_written(&self) -> Option<String> {
        let file = self.file().filter(|file| is_plan_file(file) && self.agent_id.is_none())?;
        match self.write()? {
            AgentWrite::Whole { content } => Some(content),
            _ => std::fs::read_to_string(file).ok(),
        }
    }

    fn before_tool(&self) -> Option<EventKind> {
        let write = || Some(EventKind::WillWrite { file: self.file()?, write: self.write()? });
        EventKind::memory_tool(self.tool_name.as_ref()?, &self.tool_input).or_else(write).or_else(|| self.reading())
    }

    fn reading(&self) -> Option<EventKind> {
        let (input, tool) = (&self.tool_input, self.tool_name.as_deref()?);
        let folder = self.cwd.join(input["path"].as_str().unwrap_or_default());
        let place = match tool {
            "Read" => self.file()?,
            "Grep" => folder,
            // A pattern may lead out of the folder.
            "Glob" => {
                folder.join(input["pattern"].as_str().filter(|it| !it.contains("..") && !it.starts_with(['{', '~']))?)
            }
            _ => return None,
        };
        Some(EventKind::WillRead { place })
    }

    fn after_tool(&self) -> Option<EventKind> {
        let file = self.file()?;
        match self.write() {
            Some(write) => {
                let original = self.tool_response["originalFile"].as_str().map(str::to_owned);
                Some(EventKind::Wrote { file, write, original })
            }
            None => self.text_read().map(|(text, whole)| EventKind::Read { file, text, whole }),
        }
    }

    fn file(&self) -> Option<PathBuf> {
        Some(self.cwd.join(self.tool_input["file_path"].as_str()?))
    }

    /// What a Read gave the model, and whether that was the whole file.
    fn text_read(&self) -> Option<(String, bool)> {
        let file = &self.tool_response["file"];
        let text = file["content"].as_str().filter(|_| self.tool_name.as_deref() == Some("Read"))?;
        let number = |field: &str| file[field].as_u64();
        Some((text.to_owned(), number("startLine") <= Some(1) && number("numLines") >= number("totalLines")))
    }

    /// What an Edit or Write changes. The response wins: the user may have amended the call before allowing it.
    fn write(&self) -> Option<AgentWrite> {
        let text = |done: &str, asked: &str| {
            self.tool_response[done].as_str().or(self.tool_input[asked].as_str()).map(str::to_owned)
        };
        match self.tool_name.as_deref()? {
            "Write" => Some(AgentWrite::Whole { content: text("content", "content")? }),
            "Edit" => Some(AgentWrite::Edit {
                old: text("oldString", "old_string")?,
                new: text("newString", "new_string")?,
                all: self.tool_input["replace_all"] == true,
            }),
            _ => None,
        }
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn after_read(response: Value) -> Option<(String, bool)> {
        let event = json!({"hook_event_name": "PostToolUse", "tool_name": "Read", "tool_input": {"file_path": "a.md"}, "tool_response": response});
        match parse(event).unwrap().kind {
            EventKind::Read { text, whole, .. } => Some((text, whole)),
            _ => None,
        }
    }

    #[test]
    fn a_range_is_not_the_whole_note() {
        let file =
            |start, lines| json!({"file": {"content": "a", "startLine": start, "numLines": lines, "totalLines": 4}});
        assert_eq!(after_read(file(1, 4)), Some(("a".into(), true)));
        assert_eq!(after_read(file(1, 2)), Some(("a".into(), false)));
        assert_eq!(after_read(file(3, 2)), Some(("a".into(), false)));
        assert_eq!(after_read(json!({"type": "file_unchanged"})), None);
    }

    #[test]
    fn a_field_of_another_type_costs_at_most_itself() {
        let prompt = json!([{"type": "text", "text": "Fix it"}, {"type": "image"}]);
        let event = json!({"hook_event_name": "UserPromptSubmit", "session_id": 7, "cwd": null, "source": {}, "prompt": prompt});
        let event = parse(event).unwrap();
        assert_eq!(event.session, "7");
        assert!(
            matches!(event.kind, EventKind::Prompt { prompt: crate::memory::Prompt::Typed(typed), .. } if typed == "Fix it")
        );
    }

    #[test]
    fn an_unknown_event_is_accepted() {
        let event = parse(json!({"hook_event_name": "Later", "new": [1], "prompt": null}));
        assert!(matches!(event.unwrap().kind, EventKind::Other));
    }
}
