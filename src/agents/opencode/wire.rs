//! The JSON that `plugin.js` sends to a hook and reads back.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use serde_json::{Value, json};

use crate::agents::event::{EventKind, HookEvent, Reply, patch, typed};
use crate::loose_json::as_text;
use crate::memory::quoting::frame;
use crate::node::AgentWrite;

const ADDED_BY_MACHINE: [&str; 2] = [frame::TAG, "system-reminder"];

pub fn parse(input: Value) -> Result<HookEvent> {
    let text = |field: &str| as_text(&input[field]);
    let (cwd, turn, said) =
        (PathBuf::from(text("cwd").unwrap_or_default()), text("turn"), text("text").unwrap_or_default());
    let kind = match text("event").context("stdin is not an event of brain's OpenCode plugin")?.as_str() {
        "start" => EventKind::SessionStart { compacted: input["compacted"] == true },
        "prompt" => EventKind::Prompt { turn, prompt: typed::prompt(&said, &ADDED_BY_MACHINE) },
        "before_tool" => tool(&input, &cwd, false).unwrap_or(EventKind::Other),
        "after_tool" => tool(&input, &cwd, true).unwrap_or(EventKind::Other),
        "answer" => EventKind::TurnEnded { turn, answer: typed::answer(&said, &ADDED_BY_MACHINE) },
        "failure" => EventKind::TurnFailed,
        "end" => EventKind::SessionEnd,
        _ => EventKind::Other,
    };
    Ok(HookEvent { session: text("session").unwrap_or_default(), sub_agent: text("subAgent"), cwd, kind })
}

pub fn render(_: &EventKind, reply: &Reply) -> Option<String> {
    Some(json!({"context": reply.context, "messages": reply.messages}).to_string())
}

fn tool(input: &Value, cwd: &Path, is_done: bool) -> Option<EventKind> {
    let (name, arguments) = (input["tool"].as_str()?, &input["args"]);
    let text = |field: &str| arguments[field].as_str().map(str::to_owned);
    let file = || Some(cwd.join(text("filePath")?));
    let write = match name {
        "apply_patch" => return Some(patch::event(&text("patchText")?, cwd, is_done)),
        "read" => {
            return Some(EventKind::Read { file: file()?, text: unnumbered(input["output"].as_str()?), whole: false });
        }
        "write" => AgentWrite::Whole { content: text("content")? },
        "edit" => {
            AgentWrite::Edit { old: text("oldString")?, new: text("newString")?, all: arguments["replaceAll"] == true }
        }
        _ => return EventKind::memory_tool(name, arguments).filter(|_| !is_done),
    };
    Some(EventKind::write(is_done, file()?, write, None))
}

/// A file is shown to the model with `12: ` before each line.
fn unnumbered(output: &str) -> String {
    let lines =
        output.lines().filter_map(|line| line.split_once(':').filter(|(number, _)| number.parse::<usize>().is_ok()));
    lines.flat_map(|(_, line)| [line.strip_prefix(' ').unwrap_or(line), "\n"]).collect()
}
