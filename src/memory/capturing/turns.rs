//! Joins a session's prompts, edits and answers into turns. It reads no file and no clock.

use std::path::PathBuf;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::writing::TurnEntry;
use crate::memory::instructions;
use crate::memory::quoting::frame;
use crate::memory::searching::query::Query;
use crate::memory::state::digest;
use crate::secrets::Removed;

/// In characters. Past these the middle is left out: it is pasted logs and code, not what was meant or concluded.
const LONGEST_PROMPT: usize = 6_000;
const LONGEST_ANSWER: usize = 20_000;
/// In characters. A shorter answer to "thanks" or "ok" is a courtesy.
const SHORTEST_NEWS: usize = 40;

/// Who made a prompt.
#[derive(Clone, Debug, PartialEq)]
pub enum Prompt {
    /// What a person wrote of it.
    Typed(String),
    /// The agent is told that work which it left running has ended. Its answer is the result that the user waits for.
    TaskEnded,
    /// Any other program. The answer is not kept.
    Automatic,
}

#[derive(Clone, Debug)]
pub struct ModelAnswer {
    pub text: String,
    /// The agent has left work running in the background.
    pub tasks_running: bool,
}

/// Call `ask`, `touch` and `answer` as things happen, and `abandon` when no answer will come. Entries gather in `ready`.
#[derive(Clone, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Turns {
    /// Oldest first.
    prompts: Vec<Waiting>,
    touched: Vec<PathBuf>,
    last: Option<LastAnswer>,
    expected: Expected,
    tasks_running: bool,
    /// The latest entry's turn is the one that started those tasks.
    last_started_tasks: bool,
    latest_time: Timestamp,
    pub(super) removed: Removed,
    /// Oldest first. Whoever has written one takes it out.
    pub ready: Vec<TurnEntry>,
}

/// A redacted prompt that has no answer yet.
#[derive(Clone, Serialize, Deserialize)]
struct Waiting {
    id: Option<String>,
    text: String,
    time: Timestamp,
}

#[derive(Clone, PartialEq, Serialize, Deserialize)]
struct LastAnswer {
    turn: Option<String>,
    digest: [u8; 8],
}

/// What an answer that has no waiting prompt would be.
#[derive(Clone, Copy, Default, PartialEq, Serialize, Deserialize)]
enum Expected {
    #[default]
    Nothing,
    /// Another Stop hook may send the model back to work, and a prompt may have been given up too early.
    MoreOfTheTurn,
    TaskResult,
}

impl Turns {
    pub fn ask(&mut self, turn: Option<&str>, prompt: &Prompt, time: Timestamp) {
        self.expected = if *prompt == Prompt::TaskEnded { Expected::TaskResult } else { Expected::Nothing };
        let Prompt::Typed(typed) = prompt else { return };
        let text = frame::without_middle(&self.removed.redact(typed), LONGEST_PROMPT);
        // Sent again after an interruption, or reported by two hooks.
        self.prompts.retain(|earlier| earlier.text != text);
        self.prompts.push(Waiting { id: turn.map(str::to_owned), text, time });
    }

    /// For a text that is not kept here, as when a fork repeats its parent. Later turns may repeat a secret that it labels.
    pub fn overhear(&mut self, text: &str) {
        self.removed.redact(text);
    }

    pub fn touch(&mut self, file: PathBuf) {
        if !self.touched.contains(&file) {
            self.touched.push(file);
        }
    }

    pub fn answer(&mut self, turn: Option<&str>, answer: &ModelAnswer, time: Timestamp) {
        let answered = frame::without_middle(self.removed.redact(&answer.text).trim(), LONGEST_ANSWER);
        let this = LastAnswer { turn: turn.map(str::to_owned), digest: digest(answered.as_bytes()) };
        let is_own = |prompt: &Waiting| prompt.id == this.turn || prompt.id.is_none() || this.turn.is_none();
        let interrupted = self.prompts.iter().position(is_own).unwrap_or(self.prompts.len());
        self.give_up(interrupted);
        let own = self.prompts.iter().rposition(is_own).map_or(0, |last| last + 1);
        let asked: Vec<String> = self.prompts.drain(..own).map(|prompt| prompt.text).collect();
        let files = std::mem::take(&mut self.touched);

        let same_turn = self.last.as_ref().is_some_and(|last| last.turn == this.turn);
        let is_news = !answered.is_empty() && self.last.as_ref() != Some(&this);
        let (keep, continues) = match self.expected {
            _ if !asked.is_empty() => {
                let has_subject = asked.iter().any(|prompt| says_something(prompt));
                let keep = has_subject || !files.is_empty() || answered.chars().count() > SHORTEST_NEWS;
                (keep, false)
            }
            Expected::MoreOfTheTurn if same_turn => (is_news, true),
            Expected::MoreOfTheTurn if self.tasks_running => (is_news, self.last_started_tasks),
            Expected::TaskResult => (is_news, self.last_started_tasks),
            Expected::MoreOfTheTurn | Expected::Nothing => (false, false),
        };
        if keep {
            if !continues {
                self.last_started_tasks = answer.tasks_running && !self.tasks_running;
            }
            self.push(TurnEntry { time, asked, answered, files, continues });
            (self.last, self.expected) = (Some(this), Expected::MoreOfTheTurn);
        } else if answer.tasks_running && !asked.is_empty() {
            self.expected = Expected::TaskResult;
        }
        self.tasks_running = answer.tasks_running;
    }

    /// The turn has failed, or the session has ended.
    pub fn abandon(&mut self) {
        self.give_up(self.prompts.len());
    }

    /// Makes entries of the oldest prompts, which were never answered.
    fn give_up(&mut self, count: usize) {
        let given_up: Vec<Waiting> = self.prompts.drain(..count).collect();
        for turn in given_up.chunk_by(|one, next| one.id == next.id) {
            let asked: Vec<String> = turn.iter().map(|prompt| prompt.text.clone()).collect();
            if asked.iter().any(|prompt| says_something(prompt)) {
                let files = if self.prompts.is_empty() { std::mem::take(&mut self.touched) } else { Vec::new() };
                self.push(TurnEntry { time: turn[0].time, asked, answered: String::new(), files, continues: false });
                self.last = Some(LastAnswer { turn: turn[0].id.clone(), digest: [0; 8] });
                self.last_started_tasks = false;
                if self.expected == Expected::Nothing {
                    self.expected = Expected::MoreOfTheTurn;
                }
            }
        }
    }

    fn push(&mut self, entry: TurnEntry) {
        let millis = entry.time.as_millisecond().max(self.latest_time.as_millisecond() + 1);
        self.latest_time = crate::report::timestamp(millis);
        self.ready.push(TurnEntry { time: self.latest_time, ..entry });
    }

    /// When the newest prompt that still has no answer was typed.
    pub fn waiting_since(&self) -> Option<Timestamp> {
        self.prompts.last().map(|prompt| prompt.time)
    }
}

fn says_something(prompt: &str) -> bool {
    Query::new(prompt).has_subject() || !instructions::in_prompt(prompt).is_empty()
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Plays `turn:event` steps. `?text` is typed, `!` a task's end, `~` a program's prompt, and `&` marks running tasks.
    fn entries(steps: &[&str]) -> Vec<String> {
        let (mut turns, time) = (Turns::default(), Timestamp::now());
        for (turn, step) in steps.iter().map(|step| step.split_once(':').unwrap()) {
            let turn = Some(turn).filter(|turn| !turn.is_empty());
            match (step, step.strip_prefix('?')) {
                (_, Some(typed)) => turns.ask(turn, &Prompt::Typed(typed.into()), time),
                ("!", _) => turns.ask(turn, &Prompt::TaskEnded, time),
                ("~", _) => turns.ask(turn, &Prompt::Automatic, time),
                ("abandon", _) => turns.abandon(),
                _ => turns.answer(
                    turn,
                    &ModelAnswer { text: step.replace('&', ""), tasks_running: step.contains('&') },
                    time,
                ),
            }
        }
        assert!(turns.ready.is_sorted_by(|one, next| one.time < next.time));
        let show = |entry: &TurnEntry| {
            format!("{}{}={}", if entry.continues { "+" } else { "" }, entry.asked.join(","), entry.answered)
        };
        turns.ready.iter().map(show).collect()
    }

    #[test]
    fn every_typed_prompt_is_kept_once() {
        assert_eq!(entries(&["1:?tea", "1:?milk", "1:~", "1:A", "1:A"]), ["tea,milk=A"]);
        assert_eq!(entries(&[":?tea", ":?milk", ":A"]), ["tea,milk=A"]);
        assert_eq!(entries(&["1:?tea", "2:?milk", "2:B"]), ["tea=", "milk=B"]);
        assert_eq!(entries(&["1:?tea", "2:?tea", "2:B"]), ["tea=B"]);
        assert_eq!(entries(&["1:?tea", "2:?milk", "1:A", "2:B"]), ["tea=A", "milk=B"]);
        assert_eq!(entries(&["1:?tea", "1:abandon", "1:abandon", "1:A"]), ["tea=", "+=A"]);
        assert_eq!(entries(&["1:?ok", "1:abandon"]), [""; 0]);
    }

    #[test]
    fn the_result_of_a_task_joins_the_turn_that_started_it() {
        assert_eq!(entries(&["1:?tea", "1:A&", "2:!", "2:B&", "3:!", "3:C"]), ["tea=A", "+=B", "+=C"]);
        assert_eq!(entries(&["1:?tea", "1:A&", "2:B"]), ["tea=A", "+=B"]);
        assert_eq!(entries(&["1:?tea", "1:A&", "2:?milk", "2:B&", "3:!", "3:C"]), ["tea=A", "milk=B", "=C"]);
        assert_eq!(entries(&["1:?ok", "1:A&", "2:B"]), ["=B"]);
        assert_eq!(entries(&["1:?tea", "1:A&", "2:~", "2:B&"]), ["tea=A"]);
    }
}
