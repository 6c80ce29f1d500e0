//! The JSON that `plugin.js` sends to a hook and reads back.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use serde_json::{Value, json};

use crate::agents::event::{EventKind, HookEvent, Reply, patch, tools, typed};
use crate::config_file::items;
use crate::loose_json::as_text;
use crate::memory::Step;
use crate::node::AgentWrite;

/// Version 1 puts a sentence that ends so before the user's reason for a refusal. Version 2 gives the reason alone.
const BEFORE_REASON: &str = "with the following feedback: ";
const REFUSAL: &str = "The user ";

pub fn parse(input: Value) -> Result<HookEvent> {
    let text = |field: &str| as_text(&input[field]);
    let (cwd, turn, said) =
        (PathBuf::from(text("cwd").unwrap_or_default()), text("turn"), text("text").unwrap_or_default());
    let kind = match text("event").context("stdin is not an event of brain's OpenCode plugin")?.as_str() {
        "start" => EventKind::SessionStart { compacted: input["compacted"] == true },
        "prompt" => EventKind::Prompt { turn, prompt: typed::prompt(&said) },
        "before_tool" => tool(&input, &cwd, false).unwrap_or(EventKind::Other),
        "after_tool" => tool(&input, &cwd, true).unwrap_or(EventKind::Other),
        "answer" => EventKind::TurnEnded { turn, answer: typed::answer(&said) },
        "failure" => EventKind::TurnFailed,
        "end" => EventKind::SessionEnd,
        _ => EventKind::Other,
    };
    let unattended = (input["unattended"] == true).then_some(Step::Unattended);
    let steps = unattended.into_iter().chain(items(&input["steps"]).flat_map(steps_of)).collect();
    let (session, sub_agent) = (text("session").unwrap_or_default(), text("subAgent"));
    Ok(HookEvent { session, sub_agent, cwd, kind, steps, transcript: None })
}

/// The plugin follows the turn, and tells of its texts and calls when it ends. `error` is there only for a refusal.
fn steps_of(step: &Value) -> Vec<Step> {
    if let Some(said) = step["said"].as_str() {
        return vec![Step::Said(typed::without_injected(said))];
    }
    let outcome = match (step["error"].as_str(), step["tool"].as_str().unwrap_or_default()) {
        (Some(error), _) => {
            let alone = Some(error).filter(|error| !error.starts_with(REFUSAL));
            let reason = error.split_once(BEFORE_REASON).map(|(_, reason)| reason).or(alone);
            Vec::from_iter(reason.map(|reason| Step::Interjected(reason.to_owned())))
        }
        (None, "todowrite") => Vec::from_iter(tools::task_list(&step["args"]["todos"], "content")),
        (None, "question") => tools::form(&step["args"]["questions"], |place, _| &step["answers"][place]),
        _ => Vec::new(),
    };
    [Step::Called].into_iter().chain(outcome).collect()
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
