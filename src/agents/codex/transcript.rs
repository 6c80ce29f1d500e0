//! Reads the rows of a Codex rollout. What the user typed is in its events, since the model's input holds much else.

use std::collections::HashMap;
use std::path::PathBuf;

use anyhow::Result;
use serde_json::Value;

use super::wire::{plan_apart, prompt_of};
use crate::agents::event::{patch, tools, typed};
use crate::config_file::items;
use crate::memory::{Prompt, Row, RowReader, Step, TurnStart};

/// Marks a row that `brain continue` has written, from a turn that is captured already.
pub const RETOLD: &str = "retold";

/// They lie in folders by date. Old ones may be compressed.
pub fn files() -> Result<Vec<PathBuf>> {
    let home = super::wiring::folder()?;
    let mut walk = ignore::WalkBuilder::new(home.join("sessions"));
    let entries = walk.add(home.join("archived_sessions")).standard_filters(false).build().flatten();
    let is_rollout = |name: &str| name.starts_with("rollout-") && name.trim_end_matches(".zst").ends_with(".jsonl");
    Ok(entries.filter(|entry| entry.file_name().to_str().is_some_and(is_rollout)).map(|it| it.into_path()).collect())
}

#[derive(Default)]
pub struct Reader {
    /// A sub-agent's rollout looks like any other, but for its first row.
    is_sub_agents: bool,
    cwd: PathBuf,
    /// The running turn's id, and how many of its rows had steps. Older rollouts have no turns.
    turn: Option<(String, usize)>,
    has_prompt: bool,
    rolled_back: usize,
    /// The questions of the forms that are open, by call.
    forms: HashMap<String, Value>,
}

impl RowReader for Reader {
    fn read(&mut self, row: &Value) -> Row {
        let payload = &row["payload"];
        let text = |value: &Value| value.as_str().map(str::to_owned);
        let mut read = Row { time: row["timestamp"].as_str().and_then(|time| time.parse().ok()), ..Row::default() };
        match row["type"].as_str().unwrap_or_default() {
            _ if self.is_sub_agents || row[RETOLD] == true => return read,
            "session_meta" => {
                self.is_sub_agents = payload["source"].is_object() && !payload["source"]["subagent"].is_null();
                (read.session, read.cwd) = (text(&payload["id"]), text(&payload["cwd"]).map(PathBuf::from));
                (read.branch, read.remote) = (text(&payload["git"]["branch"]), text(&payload["git"]["repository_url"]));
                read.steps.extend((payload["source"] == "exec").then_some(Step::Unattended));
            }
            "turn_context" => read.cwd = text(&payload["cwd"]).map(PathBuf::from),
            "event_msg" => read.steps = self.event(payload),
            "response_item" => read.steps = self.item(payload),
            _ => {}
        }
        self.cwd = read.cwd.clone().unwrap_or(std::mem::take(&mut self.cwd));
        if let Some((turn, rows)) = self.turn.as_mut().filter(|_| !read.steps.is_empty()) {
            *rows += 1;
            read.id = Some(format!("{turn} {rows}"));
        }
        read
    }
}

impl Reader {
    fn event(&mut self, event: &Value) -> Vec<Step> {
        let item = &event["item"];
        match (event["type"].as_str().unwrap_or_default(), item["type"].as_str().unwrap_or_default()) {
            ("task_started", _) => {
                (self.turn, self.has_prompt) = (event["turn_id"].as_str().map(|id| (id.to_owned(), 0)), false);
            }
            ("task_complete", _) => self.has_prompt = false,
            ("turn_aborted", _) => {
                self.has_prompt = false;
                return vec![Step::Called];
            }
            ("thread_rolled_back", _) => self.rolled_back += event["num_turns"].as_u64().unwrap_or(0) as usize,
            ("user_message", _) => return self.message(event["message"].as_str().unwrap_or_default()),
            ("item_completed", "UserMessage") => return self.message(&text_of(&item["content"])),
            ("item_completed", "FileChange") if item["status"] == "completed" => {
                let files = item["changes"].as_object().into_iter().flatten();
                return files.map(|(file, _)| Step::Edited(self.cwd.join(file))).collect();
            }
            _ => {}
        }
        Vec::new()
    }

    fn message(&mut self, text: &str) -> Vec<Step> {
        let steers = std::mem::replace(&mut self.has_prompt, true) && self.turn.is_some();
        match prompt_of(text) {
            Prompt::Typed(typed) if steers => vec![Step::Interjected(typed)],
            _ if steers => Vec::new(),
            prompt => {
                let rewinds = std::mem::take(&mut self.rolled_back);
                vec![Step::Started(TurnStart { prompt, follows: Vec::new(), rewinds })]
            }
        }
    }

    fn item(&mut self, item: &Value) -> Vec<Step> {
        let parsed =
            |field: &str| serde_json::from_str(item[field].as_str().unwrap_or_default()).unwrap_or(Value::Null);
        let (kind, call) = (item["type"].as_str().unwrap_or_default(), item["call_id"].to_string());
        if kind == "message" && item["role"] == "assistant" {
            return said(&text_of(&item["content"]));
        }
        if let Some(questions) = self.forms.remove(&call) {
            let output = parsed("output");
            let answer_to = |_, asked: &Value| &output["answers"][asked["id"].as_str().unwrap_or_default()]["answers"];
            return tools::form(&questions, answer_to);
        }
        if !kind.ends_with("_call") {
            return Vec::new();
        }
        let mut steps = vec![Step::Called];
        match item["name"].as_str().unwrap_or_default() {
            "update_plan" => steps.extend(tools::task_list(&parsed("arguments")["plan"], "step")),
            "request_user_input" => drop(self.forms.insert(call, parsed("arguments")["questions"].take())),
            "apply_patch" => {
                let files = patch::files(item["input"].as_str().unwrap_or_default(), &self.cwd);
                steps.extend(files.into_iter().map(Step::Edited));
            }
            _ => {}
        }
        steps
    }
}

fn said(message: &str) -> Vec<Step> {
    let (rest, plan) = plan_apart(&typed::without_injected(message));
    plan.into_iter().chain([Step::Said(rest)]).collect()
}

fn text_of(content: &Value) -> String {
    Vec::from_iter(items(content).filter_map(|block| block["text"].as_str())).join("\n")
}
