//! The JSON that Claude Code sends to a hook and reads back. Unknown fields and events are accepted.

use std::io::BufRead;
use std::path::PathBuf;

use anyhow::{Context, Result};
use serde::Deserialize;
use serde_json::{Value, json};

use crate::link::AgentWrite;

/// The most that the client takes from one hook, in UTF-16 units.
pub const CAP: usize = 10_000;
const LARGEST_INPUT: u64 = 256 << 20;

#[derive(Clone, Copy, Debug, PartialEq, Deserialize)]
pub enum Event {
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

#[derive(Clone, Deserialize)]
pub struct Input {
    #[serde(rename = "hook_event_name")]
    pub event: Event,
    #[serde(default)]
    pub session_id: String,
    #[serde(default)]
    pub cwd: PathBuf,
    pub source: Option<String>,
    pub prompt_id: Option<String>,
    pub prompt: Option<String>,
    pub last_assistant_message: Option<String>,
    tool_name: Option<String>,
    #[serde(default)]
    tool_input: Value,
    #[serde(default)]
    tool_response: Value,
}

impl Input {
    /// Reads one object, and does not wait for the stream to end.
    pub fn read(mut stream: impl BufRead) -> Result<Self> {
        // PowerShell puts a BOM before what it pipes.
        if stream.fill_buf()?.starts_with("\u{feff}".as_bytes()) {
            stream.consume(3);
        }
        Self::deserialize(&mut serde_json::Deserializer::from_reader(stream.take(LARGEST_INPUT)))
            .context("stdin is not a Claude Code hook event")
    }

    /// The file that the tool works on.
    pub fn file(&self) -> Option<PathBuf> {
        Some(self.cwd.join(self.tool_input["file_path"].as_str()?))
    }

    /// The fact that a call of the MCP tool `remember` is about to write.
    pub fn fact_to_remember(&self) -> Option<&str> {
        let is_remember = self.event == Event::PreToolUse && self.tool_name.as_deref()?.ends_with("__remember");
        self.tool_input["text"].as_str().filter(|_| is_remember)
    }

    /// What a Read gave the model, and whether that was the whole file.
    pub fn text_read(&self) -> Option<(String, bool)> {
        let file = &self.tool_response["file"];
        let text = file["content"].as_str().filter(|_| self.tool_name.as_deref() == Some("Read"))?;
        let number = |field: &str| file[field].as_u64();
        Some((text.to_owned(), number("startLine") <= Some(1) && number("numLines") >= number("totalLines")))
    }

    /// What an Edit or Write changes. The response wins: the user may have amended the call before allowing it.
    pub fn write(&self) -> Option<AgentWrite> {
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

/// The model sees only `context`, and the user only `messages`.
#[derive(Default)]
pub struct Output {
    pub context: String,
    pub messages: Vec<String>,
}

impl Output {
    /// `None` if there is nothing to say.
    pub fn render(&self, event: Event) -> Option<String> {
        let mut output = serde_json::Map::new();
        if !self.context.is_empty() {
            let specific =
                json!({"hookEventName": format!("{event:?}"), "additionalContext": clip(&self.context, CAP)});
            output.insert("hookSpecificOutput".into(), specific);
        }
        if !self.messages.is_empty() {
            output.insert("systemMessage".into(), clip(&self.messages.join("\n"), CAP).into());
        }
        (!output.is_empty()).then(|| Value::Object(output).to_string())
    }
}

/// The longest start of a text that has at most `limit` UTF-16 units.
pub fn clip(text: &str, limit: usize) -> &str {
    let mut used = 0;
    let past = text.char_indices().find(|(_, letter)| {
        used += letter.len_utf16();
        used > limit
    });
    past.map_or(text, |(at, _)| &text[..at])
}

#[cfg(test)]
mod tests {
    use super::*;

    fn after_read(response: Value) -> Option<(String, bool)> {
        let event = json!({"hook_event_name": "PostToolUse", "tool_name": "Read", "tool_response": response});
        Input::read(event.to_string().as_bytes()).unwrap().text_read()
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
    fn a_bom_and_an_unknown_event_are_accepted() {
        let input =
            Input::read("\u{feff}{\"hook_event_name\": \"Later\", \"new\": [1], \"prompt\": null}\r\n".as_bytes());
        assert_eq!(input.unwrap().event, Event::Other);
    }

    #[test]
    fn the_cap_counts_as_the_client_does() {
        assert_eq!(clip("я😀я", 2), "я");
        assert_eq!(clip("я😀я", 3), "я😀");
        assert_eq!(clip("я😀я", 4), "я😀я");
    }
}
