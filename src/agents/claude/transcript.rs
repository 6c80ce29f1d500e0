//! Reads the transcript that Claude Code keeps of a session. The format is private, so any row may be unknown.

use std::collections::HashSet;
use std::io::{self, BufRead};
use std::path::{Path, PathBuf};

use jiff::Timestamp;
use serde::Deserialize;
use serde_json::Value;

use super::machine_text::{prompt_of, said_by_model};
use crate::agents::event::input;
use crate::config_file::items;
use crate::memory::{ModelAnswer, PastSession, Prompt, Turns};

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Row {
    #[serde(rename = "type")]
    kind: String,
    uuid: Option<String>,
    timestamp: Option<Timestamp>,
    cwd: Option<PathBuf>,
    git_branch: Option<String>,
    is_sidechain: bool,
    is_meta: bool,
    is_compact_summary: bool,
    is_api_error_message: bool,
    message: Value,
    attachment: Value,
}

pub struct Transcript {
    pub session: PastSession,
    /// Some of its turns ran in a folder that is not captured.
    pub has_excluded: bool,
    pub unreadable_rows: usize,
}

/// The turn that is being read.
#[derive(Default)]
struct OpenTurn {
    number: usize,
    /// The text of the model's latest message, unless it went on to call a tool.
    answer: String,
    message: Option<String>,
    time: Timestamp,
    started_task: bool,
    /// A slash command, which is a prompt only if the model answers it.
    command: Option<Prompt>,
}

/// `seen` holds the rows of the transcripts read before, which a fork repeats. `is_captured` is given the folder that the
/// session started in, and that of a row.
pub fn read(
    id: &str,
    mut file: impl BufRead,
    seen: &mut HashSet<String>,
    mut is_captured: impl FnMut(&Path, &Path) -> bool,
) -> io::Result<Transcript> {
    let session =
        PastSession { id: id.into(), agent: super::NAME, cwd: PathBuf::new(), branch: None, turns: Turns::default() };
    let mut read = Transcript { session, has_excluded: false, unreadable_rows: 0 };
    let (mut turn, mut line) = (OpenTurn::default(), Vec::new());
    while file.read_until(b'\n', &mut line)? > 0 {
        let bytes = std::mem::take(&mut line);
        let bytes = bytes.trim_ascii();
        let mended = || Row::deserialize(input::read(bytes).ok()?).ok();
        let Some(row) = serde_json::from_slice::<Row>(bytes).ok().or_else(mended) else {
            read.unreadable_rows += usize::from(!bytes.is_empty());
            continue;
        };
        let is_speech = ["user", "assistant"].contains(&&*row.kind) || row.attachment["type"] == "queued_command";
        if !is_speech || row.is_sidechain || row.is_compact_summary {
            continue;
        }
        let (Some(time), Some(cwd)) = (row.timestamp, &row.cwd) else {
            read.unreadable_rows += 1;
            continue;
        };
        if read.session.cwd.as_os_str().is_empty() {
            read.session.cwd.clone_from(cwd);
        }
        if row.uuid.clone().is_some_and(|uuid| !seen.insert(uuid)) {
            read.session.turns.overhear(&text_of(&row.message["content"]));
            continue;
        }
        if is_captured(&read.session.cwd, cwd) {
            read.session.branch = row.git_branch.clone().filter(|branch| !["", "HEAD"].contains(&branch.as_str()));
            turn.take(&row, time, &mut read.session.turns);
        } else {
            read.has_excluded = true;
            read.session.turns.overhear(&text_of(&row.message["content"]));
            turn.end(&mut read.session.turns);
        }
    }
    turn.end(&mut read.session.turns);
    Ok(read)
}

impl OpenTurn {
    fn take(&mut self, row: &Row, time: Timestamp, turns: &mut Turns) {
        let content = &row.message["content"];
        match row.kind.as_str() {
            "assistant" if row.is_api_error_message || row.message["model"] == "<synthetic>" => {}
            "assistant" => self.take_reply(row, time, turns),
            // What a Stop hook says ends an answer but not its turn.
            "user" if row.is_meta => self.give_answer(turns),
            "user" if items(content).any(|block| block["type"] == "tool_result") => {}
            "user" => {
                let text = text_of(content);
                if text.starts_with("[Request interrupted") {
                    self.answer.clear();
                }
                self.end(turns);
                match slash_command(&text) {
                    Some(command) => (self.command, self.time) = (Some(prompt_of(&command)), time),
                    None => turns.ask(Some(&self.number.to_string()), &prompt_of(&text), time),
                }
            }
            _ => turns.ask(Some(&self.number.to_string()), &prompt_of(&text_of(&row.attachment["prompt"])), time),
        }
    }

    /// Each block of a reply is a row of its own.
    fn take_reply(&mut self, row: &Row, time: Timestamp, turns: &mut Turns) {
        if let Some(command) = self.command.take() {
            turns.ask(Some(&self.number.to_string()), &command, self.time);
        }
        let (content, message) = (&row.message["content"], row.message["id"].as_str().map(str::to_owned));
        if message.is_none() || message != self.message {
            self.answer.clear();
        }
        self.answer = format!("{}\n\n{}", self.answer, text_of(content)).trim().to_owned();
        (self.message, self.time) = (message, time);
        for call in items(content).filter(|block| block["type"] == "tool_use") {
            self.answer.clear();
            self.started_task |= call["input"]["run_in_background"] == true;
            let file =
                call["input"]["file_path"].as_str().filter(|_| call["name"] == "Edit" || call["name"] == "Write");
            file.into_iter().for_each(|file| turns.touch(row.cwd.clone().unwrap_or_default().join(file)));
        }
    }

    fn give_answer(&mut self, turns: &mut Turns) {
        let text = said_by_model(&std::mem::take(&mut self.answer));
        if !text.is_empty() {
            turns.answer(
                Some(&self.number.to_string()),
                &ModelAnswer { text, tasks_running: self.started_task },
                self.time,
            );
        }
    }

    fn end(&mut self, turns: &mut Turns) {
        self.give_answer(turns);
        *self = Self { number: self.number + 1, ..Self::default() };
    }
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
