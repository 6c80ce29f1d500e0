//! The JSON that Codex sends to a hook. Unknown fields and events are accepted.

use std::path::PathBuf;

use anyhow::{Context, Result};
use serde_json::Value;

use crate::agents::event::output::EventNames;
use crate::agents::event::{EventKind, HookEvent, patch, typed};
use crate::loose_json::as_text;
use crate::memory::quoting::frame;

pub const NAMES: EventNames =
    EventNames { prompt: "UserPromptSubmit", before_tool: "PreToolUse", after_tool: "PostToolUse" };
const ADDED_BY_MACHINE: [&str; 7] = [
    frame::TAG,
    "environment_context",
    "user_instructions",
    "user_shell_command",
    "turn_aborted",
    "subagent_notification",
    "hook_prompt",
];

pub fn parse(input: Value) -> Result<HookEvent> {
    let text = |field: &str| as_text(&input[field]);
    let (cwd, turn, sub_agent) = (PathBuf::from(text("cwd").unwrap_or_default()), text("turn_id"), text("agent_id"));
    let tool = |is_done: bool| {
        let (name, arguments) = (text("tool_name")?, &input["tool_input"]);
        if name != "apply_patch" {
            return EventKind::memory_tool(&name, arguments).filter(|_| !is_done);
        }
        // A patch that goes through the shell may run in another folder.
        let folder = [&arguments["workspace_cwd"], &input["workspace_cwd"]].into_iter().find_map(Value::as_str);
        Some(patch::event(arguments["command"].as_str()?, &cwd.join(folder.unwrap_or_default()), is_done))
    };
    let kind = match text("hook_event_name").context("stdin is not a Codex hook event")?.as_str() {
        "PreToolUse" => tool(false).unwrap_or(EventKind::Other),
        "PostToolUse" => tool(true).unwrap_or(EventKind::Other),
        _ if sub_agent.is_some() => EventKind::Other,
        "SessionStart" => EventKind::SessionStart { compacted: input["source"] == "compact" },
        "UserPromptSubmit" => {
            EventKind::Prompt { turn, prompt: typed::prompt(&text("prompt").unwrap_or_default(), &ADDED_BY_MACHINE) }
        }
        "Stop" => {
            let answer = typed::answer(&text("last_assistant_message").unwrap_or_default(), &[frame::TAG]);
            EventKind::TurnEnded { turn, answer }
        }
        "SessionEnd" => EventKind::SessionEnd,
        _ => EventKind::Other,
    };
    Ok(HookEvent { session: text("session_id").unwrap_or_default(), sub_agent, cwd, kind })
}
