//! The JSON that Gemini CLI sends to a hook. Unknown fields and events are accepted. No turn has an id.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use serde_json::Value;

use crate::agents::event::output::EventNames;
use crate::agents::event::{EventKind, HookEvent, typed};
use crate::loose_json::as_text;
use crate::memory::quoting::frame;
use crate::node::AgentWrite;

pub const NAMES: EventNames = EventNames { prompt: "BeforeAgent", before_tool: "BeforeTool", after_tool: "AfterTool" };
/// Without a terminal the first prompt begins with the briefing, in the first of these.
const ADDED_BY_MACHINE: [&str; 3] = ["hook_context", "session_context", frame::TAG];
/// What follows it is the content of the files that the prompt named with `@`.
const ATTACHMENTS: &str = "\n--- Content from referenced files ---";
const NO_ANSWER: &str = "[no response text]";

pub fn parse(input: Value) -> Result<HookEvent> {
    let text = |field: &str| as_text(&input[field]).unwrap_or_default();
    let cwd = PathBuf::from(text("cwd"));
    let kind = match as_text(&input["hook_event_name"]).context("stdin is not a Gemini CLI hook event")?.as_str() {
        "SessionStart" => EventKind::SessionStart { compacted: false },
        "BeforeAgent" => {
            let prompt = text("prompt");
            let own = prompt.split(ATTACHMENTS).next().unwrap_or_default();
            EventKind::Prompt { turn: None, prompt: typed::prompt(own, &ADDED_BY_MACHINE) }
        }
        "BeforeTool" => tool(&input, &cwd, false).unwrap_or(EventKind::Other),
        "AfterTool" if input["tool_response"]["error"].is_null() => {
            tool(&input, &cwd, true).unwrap_or(EventKind::Other)
        }
        "AfterAgent" => {
            let said = Some(text("prompt_response")).filter(|said| said != NO_ANSWER).unwrap_or_default();
            EventKind::TurnEnded { turn: None, answer: typed::answer(&said, &ADDED_BY_MACHINE) }
        }
        "SessionEnd" => EventKind::SessionEnd,
        _ => EventKind::Other,
    };
    Ok(HookEvent { session: text("session_id"), sub_agent: None, cwd, kind })
}

fn tool(input: &Value, cwd: &Path, is_done: bool) -> Option<EventKind> {
    let (name, arguments, response) = (input["tool_name"].as_str()?, &input["tool_input"], &input["tool_response"]);
    let Some(file) = arguments["file_path"].as_str().map(|path| cwd.join(path)) else {
        return EventKind::memory_tool(name, arguments).filter(|_| !is_done);
    };
    let text = |value: &Value| value.as_str().map(str::to_owned);
    // The response wins: Gemini corrects an edit that does not quite match, and the user may amend it.
    let [original, result] = ["originalContent", "newContent"].map(|field| text(&response["returnDisplay"][field]));
    let write = match (name, &original, result) {
        ("read_file", ..) => {
            return Some(EventKind::Read { file, text: as_text(&response["llmContent"])?, whole: false });
        }
        ("write_file", _, result) => AgentWrite::Whole { content: result.or(text(&arguments["content"]))? },
        ("replace", Some(old), Some(new)) => AgentWrite::Edit { old: old.clone(), new, all: false },
        ("replace", ..) => AgentWrite::Edit {
            old: text(&arguments["old_string"])?,
            new: text(&arguments["new_string"])?,
            all: arguments["allow_multiple"] == true,
        },
        _ => return None,
    };
    Some(EventKind::write(is_done, file, write, original))
}
