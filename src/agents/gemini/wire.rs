//! The JSON that Gemini CLI sends to a hook. Unknown fields and events are accepted. No turn has an id.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use serde_json::Value;

use crate::agents::event::output::EventNames;
use crate::agents::event::{EventKind, HookEvent, typed};
use crate::loose_json::as_text;
use crate::memory::{Prompt, Step};
use crate::node::AgentWrite;

pub const NAMES: EventNames =
    EventNames { prompt: "BeforeAgent", before_tool: "BeforeTool", after_tool: "AfterTool", reload_skills: None };
/// Without a terminal the first prompt begins with the briefing, in this tag.
const BRIEFING: &str = "<hook_context>";
/// What follows it is the content of the files that the prompt named with `@`.
const ATTACHMENTS: &str = "\n--- Content from referenced files ---";
const NO_ANSWER: &str = "[no response text]";

pub fn prompt_of(text: &str) -> Prompt {
    typed::prompt(text.split(ATTACHMENTS).next().unwrap_or_default())
}

pub fn parse(input: Value) -> Result<HookEvent> {
    let text = |field: &str| as_text(&input[field]).unwrap_or_default();
    let cwd = PathBuf::from(text("cwd"));
    let kind = match as_text(&input["hook_event_name"]).context("stdin is not a Gemini CLI hook event")?.as_str() {
        "SessionStart" => EventKind::SessionStart { compacted: false },
        "BeforeAgent" => EventKind::Prompt { turn: None, prompt: prompt_of(&text("prompt")) },
        "BeforeTool" => tool(&input, &cwd, false).unwrap_or(EventKind::Other),
        "AfterTool" if input["tool_response"]["error"].is_null() => {
            tool(&input, &cwd, true).unwrap_or(EventKind::Other)
        }
        "AfterAgent" => {
            let said = Some(text("prompt_response")).filter(|said| said != NO_ANSWER).unwrap_or_default();
            EventKind::TurnEnded { turn: None, answer: typed::answer(&said) }
        }
        "SessionEnd" => EventKind::SessionEnd,
        _ => EventKind::Other,
    };
    let (kind, step) = match kind {
        EventKind::Wrote { file, .. } if is_plan_file(&file) => {
            (EventKind::WrotePlan, std::fs::read_to_string(file).ok().map(Step::Planned))
        }
        kind => (kind, text("prompt").starts_with(BRIEFING).then_some(Step::Unattended)),
    };
    let transcript = as_text(&input["transcript_path"]).map(PathBuf::from);
    Ok(HookEvent { session: text("session_id"), sub_agent: None, cwd, kind, steps: Vec::from_iter(step), transcript })
}

/// In plan mode the model writes to a folder of that name, among the client's own files.
fn is_plan_file(file: &Path) -> bool {
    file.parent().is_some_and(|folder| folder.ends_with("plans") && folder.iter().any(|name| name == ".gemini"))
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
