//! Reads the rows of Claude Code's transcript. Each block of a message is a row, and the rows form a tree.

use std::collections::{HashMap, VecDeque};
use std::fs;
use std::path::PathBuf;

use anyhow::Result;
use serde_json::Value;

use super::files::ClaudeFiles;
use super::machine_text::{is_plan_file, is_unattended, prompt_of};
use super::resuming::is_retold;
use crate::agents::event::{tools, typed};
use crate::config_file::items;
use crate::loose_json::as_text;
use crate::memory::{Prompt, Row, RowReader, Step, TurnStart};

/// A refusal is a tool's error that begins with one of these.
const REFUSALS: [&str; 2] = ["The user doesn't want to", "Permission for this tool use was denied"];
/// What follows it in a refusal is the user's reason.
const REASON: &str = "he user said:";
/// Bookkeeping rows between two messages are few.
const LONGEST_CHAIN: usize = 8;

/// Sub-agents' files lie deeper, and are left out.
pub fn files() -> Result<Vec<PathBuf>> {
    let inside = |folder: PathBuf| fs::read_dir(folder).into_iter().flatten().flatten().map(|entry| entry.path());
    let files = inside(ClaudeFiles::locate()?.dir.join("projects")).flat_map(inside);
    Ok(files.filter(|file| file.extension().is_some_and(|end| end == "jsonl") && file.is_file()).collect())
}

#[derive(Default)]
pub struct Reader {
    /// The parents of the rows that are no part of what was said.
    bookkeeping: HashMap<String, String>,
    /// A prompt that counts only if the model answers it. The client answers some slash commands by itself.
    unconfirmed: Option<TurnStart>,
    /// What each call that still runs comes to if it succeeds, and if it is refused.
    calls: HashMap<String, [Option<Step>; 2]>,
    /// What was sent while the model worked. Older clients keep it nowhere else.
    queue: VecDeque<String>,
}

impl RowReader for Reader {
    fn read(&mut self, row: &Value) -> Row {
        if row["isSidechain"] == true || is_retold(row) {
            return Row::default();
        }
        let text = |field: &str| row[field].as_str().map(str::to_owned);
        let (mut steps, is_speech) = match row["type"].as_str().unwrap_or_default() {
            "assistant" => (self.reply(row), true),
            "user" => self.message(row),
            "queue-operation" => (self.queued(row), false),
            "attachment" if row["attachment"]["type"] == "queued_command" => {
                (Vec::from_iter(interjection(&text_of(&row["attachment"]["prompt"]))), false)
            }
            _ => (Vec::new(), false),
        };
        if let (false, Some(id), Some(parent)) = (is_speech, text("uuid"), text("parentUuid")) {
            self.bookkeeping.insert(id, parent);
        }
        if row["entrypoint"].as_str().is_some_and(is_unattended) && matches!(steps.first(), Some(Step::Started(_))) {
            steps.insert(1, Step::Unattended);
        }
        Row {
            id: text("uuid").or_else(|| Some(format!("{} {}", row["operation"].as_str()?, row["timestamp"]))),
            time: row["timestamp"].as_str().and_then(|time| time.parse().ok()),
            cwd: text("cwd").map(PathBuf::from),
            branch: text("gitBranch").filter(|branch| !["", "HEAD"].contains(&branch.as_str())),
            steps,
            ..Row::default()
        }
    }
}

impl Reader {
    /// A row in the user's role, and whether it is a part of what was said.
    fn message(&mut self, row: &Value) -> (Vec<Step>, bool) {
        let content = &row["message"]["content"];
        let text = text_of(content);
        if items(content).any(|block| block["type"] == "tool_result") {
            return (items(content).flat_map(|block| self.result(block, &row["toolUseResult"])).collect(), true);
        }
        if row["isCompactSummary"] == true {
            return (Vec::new(), true);
        }
        if !row["wakeupSource"].is_null() {
            return (vec![Step::started(Prompt::Scheduled(text))], true);
        }
        if row["isMeta"] == true {
            return (Vec::from_iter(text.starts_with("Stop hook feedback").then_some(Step::SentBack)), false);
        }
        if text.starts_with("[Request interrupted") {
            // What the model was saying is not its answer.
            return (vec![Step::Called], true);
        }
        let command = slash_command(&text);
        let start = self.start(prompt_of(command.as_ref().unwrap_or(&text)), row);
        self.unconfirmed = command.map(|_| start.clone());
        if self.unconfirmed.is_some() || text.starts_with("<local-command") {
            return (Vec::new(), false);
        }
        (vec![Step::Started(start)], true)
    }

    fn start(&self, prompt: Prompt, row: &Value) -> TurnStart {
        let parent = row["parentUuid"].as_str().map(str::to_owned);
        let chain = std::iter::successors(parent, |id| self.bookkeeping.get(id).cloned());
        TurnStart { prompt, follows: chain.take(LONGEST_CHAIN).collect(), rewinds: 0 }
    }

    fn reply(&mut self, row: &Value) -> Vec<Step> {
        if row["isApiErrorMessage"] == true || row["message"]["model"] == "<synthetic>" {
            return Vec::new();
        }
        let content = &row["message"]["content"];
        let said = Some(typed::without_injected(&text_of(content))).filter(|said| !said.trim().is_empty());
        let mut steps =
            Vec::from_iter(self.unconfirmed.take().map(Step::Started).into_iter().chain(said.map(Step::Said)));
        for call in items(content).filter(|block| block["type"] == "tool_use") {
            steps.push(Step::Called);
            steps.extend((call["input"]["run_in_background"] == true).then_some(Step::LeftRunning));
            let cwd = PathBuf::from(row["cwd"].as_str().unwrap_or_default());
            self.calls.insert(call["id"].to_string(), outcomes(call, cwd));
        }
        steps
    }

    /// `details` are what the client has kept beside the text that the model was given.
    fn result(&mut self, block: &Value, details: &Value) -> Vec<Step> {
        let [if_done, if_refused] = self.calls.remove(&block["tool_use_id"].to_string()).unwrap_or_default();
        if block["is_error"] == true {
            let error = text_of(&block["content"]);
            if !REFUSALS.iter().any(|opening| error.starts_with(opening)) {
                return Vec::new();
            }
            let reason = error.split_once(REASON).and_then(|(_, reason)| interjection(reason));
            return if_refused.into_iter().chain(reason).collect();
        }
        // The user may have edited the plan before approving it.
        let approved = details["plan"].as_str().map(|plan| Step::Planned(plan.to_owned()));
        let created = as_text(&details["task"]["id"]).zip(as_text(&details["task"]["subject"]));
        let created = created.filter(|_| details["task"]["status"].is_null());
        let mut steps = Vec::from_iter(approved.or(if_done));
        steps.extend(created.map(|(id, text)| Step::TaskOpened { id, text }));
        for (question, answer) in details["answers"].as_object().into_iter().flatten() {
            let notes = details["annotations"][question]["notes"].as_str();
            let answer = Vec::from_iter(as_text(answer).into_iter().chain(notes.map(str::to_owned))).join("\n");
            steps.push(Step::Chose { question: question.clone(), answer });
        }
        steps
    }

    /// What the user has typed leaves the queue as a prompt of its own, or into the running turn, or back to the editor.
    fn queued(&mut self, row: &Value) -> Vec<Step> {
        match row["operation"].as_str().unwrap_or_default() {
            "enqueue" => {
                let text = text_of(&row["content"]);
                // Notices of background tasks wait there too, some as JSON.
                self.queue.extend((!text.starts_with("{\"") && interjection(&text).is_some()).then_some(text));
            }
            // Its own row follows, unless a compaction comes between.
            "dequeue" => self.unconfirmed = self.queue.pop_front().map(|text| self.start(prompt_of(&text), row)),
            "remove" => return Vec::from_iter(self.queue.pop_front().as_deref().and_then(interjection)),
            _ => self.queue.clear(),
        }
        Vec::new()
    }
}

fn outcomes(call: &Value, cwd: PathBuf) -> [Option<Step>; 2] {
    let input = &call["input"];
    let text = |field: &str| input[field].as_str().map(str::to_owned);
    let file = text("file_path").map(|file| cwd.join(file));
    let if_done = match call["name"].as_str().unwrap_or_default() {
        "ExitPlanMode" => return [text("plan").map(Step::Planned), Some(Step::PlanRefused)],
        "Edit" | "Write" if file.as_deref().is_some_and(is_plan_file) => text("content").map(Step::Planned),
        "Edit" | "Write" | "MultiEdit" => file.map(Step::Edited),
        "TodoWrite" => tools::task_list(&input["todos"], "content"),
        "TaskUpdate" if tools::is_closed(&input["status"]) => {
            as_text(&input["taskId"]).map(|id| Step::TaskClosed { id })
        }
        _ => None,
    };
    [if_done, None]
}

fn interjection(text: &str) -> Option<Step> {
    if let Prompt::Typed(typed) = prompt_of(text) { Some(Step::Interjected(typed)) } else { None }
}

/// Content is a string, or a list of blocks.
fn text_of(content: &Value) -> String {
    let blocks = items(content).filter(|block| block["type"] == "text").filter_map(|block| block["text"].as_str());
    content.as_str().into_iter().chain(blocks).collect::<Vec<_>>().join("\n")
}

/// As it was typed.
fn slash_command(text: &str) -> Option<String> {
    let element = |name: &str| Some(text.split_once(&format!("<{name}>"))?.1.split_once(&format!("</{name}>"))?.0);
    let name = element("command-name").filter(|_| text.trim_start().starts_with("<command-"))?;
    Some(format!("{name} {}", element("command-args").unwrap_or_default()))
}
