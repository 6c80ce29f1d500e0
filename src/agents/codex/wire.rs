//! The JSON that Codex sends to a hook. Unknown fields and events are accepted.

use std::path::PathBuf;

use anyhow::{Context, Result};
use serde_json::Value;

use crate::agents::event::output::EventNames;
use crate::agents::event::{EventKind, HookEvent, patch, typed};
use crate::loose_json::as_text;
use crate::memory::{Prompt, Step};

pub const NAMES: EventNames = EventNames {
    prompt: "UserPromptSubmit",
    before_tool: "PreToolUse",
    after_tool: "PostToolUse",
    reload_skills: None,
};
/// With the editor's context on, its tabs and selection come first, and the user's words after this.
const AFTER_EDITOR_CONTEXT: &str = "## My request for Codex:";

const PLAN_TAGS: [&str; 2] = ["<proposed_plan>", "</proposed_plan>"];

pub fn prompt_of(text: &str) -> Prompt {
    let request = text
        .split_once(AFTER_EDITOR_CONTEXT)
        .filter(|(context, _)| context.trim_start().starts_with("# ") || context.is_empty());
    typed::prompt(request.map_or(text, |(_, request)| request))
}

/// A message of the model, and the plan in it, if it has one.
pub fn plan_apart(message: &str) -> (String, Option<Step>) {
    let parts =
        message.split_once(PLAN_TAGS[0]).and_then(|(before, rest)| Some((before, rest.split_once(PLAN_TAGS[1])?)));
    match parts {
        Some((before, (plan, after))) => (format!("{before}{after}"), Some(Step::Planned(plan.to_owned()))),
        None => (message.to_owned(), None),
    }
}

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
    let (answer, plan) = plan_apart(&text("last_assistant_message").unwrap_or_default());
    let kind = match text("hook_event_name").context("stdin is not a Codex hook event")?.as_str() {
        "PreToolUse" => tool(false).unwrap_or(EventKind::Other),
        "PostToolUse" => tool(true).unwrap_or(EventKind::Other),
        _ if sub_agent.is_some() => EventKind::Other,
        "SessionStart" => EventKind::SessionStart { compacted: input["source"] == "compact" },
        "UserPromptSubmit" => EventKind::Prompt { turn, prompt: prompt_of(&text("prompt").unwrap_or_default()) },
        "Stop" => EventKind::TurnEnded { turn, answer: typed::answer(&answer) },
        "SessionEnd" => EventKind::SessionEnd,
        _ => EventKind::Other,
    };
    Ok(HookEvent {
        session: text("session_id").unwrap_or_default(),
        sub_agent,
        cwd,
        kind,
        steps: Vec::from_iter(plan),
        transcript: text("transcript_path").map(PathBuf::from),
    })
}
