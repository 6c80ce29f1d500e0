//! Joins a session's prompts, steps and answers into turns. It reads no file and no clock.

use std::mem::take;
use std::path::PathBuf;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::branches::Branches;
use super::detail::{Detail, TaskList};
use super::steps::{ModelAnswer, Prompt, Step, TurnStart};
use super::writing::TurnEntry;
use crate::memory::instructions;
use crate::memory::language::typed::{is_bare_command, is_courtesy};
use crate::memory::quoting::frame;
use crate::memory::searching::query::Query;
use crate::memory::session_notes::Speaker;
use crate::memory::state::digest;
use crate::report::timestamp;
use crate::secrets::Removed;

/// In characters. Past these the middle is left out: it is pasted logs and code, not what was meant or concluded.
const LONGEST_PROMPT: usize = 6_000;
const LONGEST_ANSWER: usize = 20_000;
const LONGEST_TASK: usize = 300;
const MOST_TASKS: usize = 50;
/// In characters. A shorter answer to "thanks" is a courtesy.
const SHORTEST_NEWS: usize = 40;

/// Call `ask`, `hear` and `answer` as things happen, and `abandon` when no answer will come. Entries gather in `ready`.
#[derive(Clone, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Turns {
    /// Oldest first.
    prompts: Vec<Waiting>,
    /// Of the newest prompt's turn.
    detail: Detail,
    touched: Vec<PathBuf>,
    tasks: TaskList,
    last: Option<LastAnswer>,
    expected: Expected,
    tasks_running: bool,
    /// The latest entry's turn is the one that started those tasks.
    last_started_tasks: bool,
    latest_time: Timestamp,
    /// A hook has reported a prompt that the transcript has not shown yet.
    awaits_start: bool,
    branches: Branches,
    /// The turns from this time on were rewound, and the next entry takes them out of the note.
    rewound_since: Option<Timestamp>,
    /// Digests of the prompts that the model has set for later.
    scheduled: Vec<[u8; 8]>,
    is_unattended: bool,
    /// How often somebody has typed or chosen. Front ends drive the SDK for a person, and a script prompts once.
    times_addressed: usize,
    pub(super) removed: Removed,
    /// Oldest first. Whoever has written one takes it out.
    pub ready: Vec<TurnEntry>,
}

/// A redacted prompt that has no answer yet.
#[derive(Clone, Default, Serialize, Deserialize)]
#[serde(default)]
struct Waiting {
    id: Option<String>,
    text: String,
    time: Timestamp,
    is_scheduled: bool,
    /// What its turn held when another began.
    detail: Detail,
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
    /// Whether a prompt is one that the model has set for itself. A hook is told nothing else of it.
    pub fn is_scheduled(&self, typed: &str) -> bool {
        self.scheduled.contains(&digest(typed.trim().as_bytes()))
    }

    pub fn ask(&mut self, turn: Option<&str>, prompt: &Prompt, time: Timestamp) {
        self.awaits_start = true;
        self.expected = if *prompt == Prompt::TaskEnded { Expected::TaskResult } else { Expected::Nothing };
        let (Prompt::Typed(text) | Prompt::Scheduled(text) | Prompt::Plan { remark: text, .. }) = prompt else {
            return;
        };
        let id = turn.map(str::to_owned);
        if let Some(earlier) = self.prompts.last_mut().filter(|earlier| earlier.id != id) {
            earlier.detail = take(&mut earlier.detail).followed_by(take(&mut self.detail));
        }
        let is_scheduled = matches!(prompt, Prompt::Scheduled(_)) || self.is_scheduled(text);
        let text = self.kept(text, LONGEST_PROMPT);
        // Sent again after an interruption, or reported by two hooks.
        match self.prompts.iter().position(|earlier| earlier.text == text) {
            Some(same) => self.detail = self.prompts.remove(same).detail.followed_by(take(&mut self.detail)),
            None => self.times_addressed += usize::from(!is_scheduled),
        }
        self.prompts.push(Waiting { id, text, time, is_scheduled, detail: Detail::default() });
        if let Prompt::Plan { plan, .. } = prompt {
            self.hear(Step::Planned(plan.clone()), time);
        }
    }

    pub fn hear(&mut self, step: Step, time: Timestamp) {
        match step {
            Step::Started(start) => self.start(&start, time),
            Step::Unattended => self.is_unattended = true,
            Step::Scheduled(all) => self.scheduled = all.iter().map(|it| digest(it.trim().as_bytes())).collect(),
            Step::Interjected(text) => self.interject(&text, time),
            Step::Chose { question, answer } => {
                // Together, since the question may be what labels a secret in the answer.
                self.removed.redact(&format!("{} {answer}", question.replace(['?', '？'], ":")));
                let chosen = (self.kept(&question, LONGEST_PROMPT), self.kept(&answer, LONGEST_PROMPT));
                self.detail.chosen.push(chosen);
                self.times_addressed += 1;
            }
            Step::Said(text) => {
                let said = self.kept(&text, LONGEST_ANSWER);
                self.detail.say(&said);
            }
            Step::Called => self.detail.call(),
            Step::SentBack => drop(self.detail.take_closing()),
            Step::LeftRunning => {}
            Step::Edited(file) => self.touched.extend((!self.touched.contains(&file)).then_some(file)),
            Step::Planned(plan) => self.detail.plan = self.kept(&plan, LONGEST_ANSWER),
            Step::PlanRefused => self.detail.plan.clear(),
            Step::TasksListed(open) => {
                self.tasks.open.clear();
                open.iter().for_each(|text| self.open_task(String::new(), text));
            }
            Step::TaskOpened { id, text } => self.open_task(id, &text),
            Step::TaskClosed { id } => self.tasks.open.retain(|(open, _)| *open != id),
        }
    }

    fn kept(&mut self, text: &str, longest: usize) -> String {
        frame::without_middle(self.removed.redact(text).trim(), longest)
    }

    fn open_task(&mut self, id: String, text: &str) {
        let text = frame::abridged(&self.removed.redact(text), LONGEST_TASK);
        self.tasks.open.retain(|(open, _)| open.is_empty() || *open != id);
        self.tasks.open.extend((self.tasks.open.len() < MOST_TASKS).then_some((id, text)));
    }

    /// The transcript shows a prompt. It stands in for a hook that did not run, or could not store it.
    fn start(&mut self, start: &TurnStart, time: Timestamp) {
        if !self.awaits_start && self.prompts.is_empty() {
            self.ask(None, &start.prompt, time);
        }
        let is_kept = !matches!(start.prompt, Prompt::Automatic | Prompt::TaskEnded);
        let own = self.prompts.last_mut().filter(|_| take(&mut self.awaits_start) && is_kept);
        let typed_at = own.as_ref().map_or(time, |own| own.time);
        own.into_iter().for_each(|own| own.is_scheduled |= matches!(start.prompt, Prompt::Scheduled(_)));
        self.awaits_start = false;
        self.detail.forget_speech();
        if let Some(since) = self.branches.add(start, self.after_latest(typed_at)) {
            self.ready.retain(|entry| entry.time < since);
            self.prompts.retain(|prompt| prompt.time >= typed_at || timestamp(prompt.time.as_millisecond()) < since);
            self.rewound_since = Some(self.rewound_since.map_or(since, |earlier| earlier.min(since)));
        }
    }

    /// It joins the running turn. A hook may have reported it already.
    fn interject(&mut self, text: &str, time: Timestamp) {
        let text = self.kept(text, LONGEST_PROMPT);
        if self.prompts.iter().all(|prompt| prompt.text != text) {
            let id = self.prompts.last().and_then(|prompt| prompt.id.clone());
            self.prompts.push(Waiting { id, text, time, ..Waiting::default() });
            self.times_addressed += 1;
        }
    }

    pub fn answer(&mut self, turn: Option<&str>, answer: &ModelAnswer, time: Timestamp) {
        let reported = self.kept(&answer.text, LONGEST_ANSWER);
        let this = LastAnswer { turn: turn.map(str::to_owned), digest: digest(reported.as_bytes()) };
        let is_own = |prompt: &Waiting| prompt.id == this.turn || prompt.id.is_none() || this.turn.is_none();
        let interrupted = self.prompts.iter().position(is_own).unwrap_or(self.prompts.len());
        self.give_up(interrupted);
        let own = self.prompts.iter().rposition(is_own).map_or(0, |last| last + 1);
        let own: Vec<Waiting> = self.prompts.drain(..own).collect();
        let entry = self.entry_of(&own, &reported, time, true);

        let same_turn = self.last.as_ref().is_some_and(|last| last.turn == this.turn);
        let is_news = !entry.answered.is_empty() && self.last.as_ref() != Some(&this);
        let (keep, continues) = match self.expected {
            // A tick that finds what the last one found would fill the note.
            _ if entry.speaker == Speaker::Schedule => {
                (self.last.as_ref().is_none_or(|it| it.digest != this.digest), false)
            }
            _ if !own.is_empty() => {
                // "Go on" says nothing, and its answer may say all, in a few words.
                let is_report =
                    || !entry.asked.iter().all(|it| is_courtesy(it)) && Query::new(&entry.answered).has_subject();
                let is_more_than_courtesy =
                    !entry.files.is_empty() || entry.answered.chars().count() > SHORTEST_NEWS || is_report();
                (
                    entry.has_substance() || is_more_than_courtesy || entry.asked.iter().any(|it| is_bare_command(it)),
                    false,
                )
            }
            Expected::MoreOfTheTurn if same_turn => (is_news, true),
            Expected::MoreOfTheTurn if self.tasks_running => (is_news, self.last_started_tasks),
            Expected::TaskResult => (is_news, self.last_started_tasks),
            Expected::MoreOfTheTurn | Expected::Nothing => (false, false),
        };
        if keep || entry.has_decision() {
            if !continues {
                self.last_started_tasks = answer.tasks_running && !self.tasks_running;
            }
            self.push(TurnEntry { continues, ..entry });
            (self.last, self.expected) = (Some(this), Expected::MoreOfTheTurn);
        } else if answer.tasks_running && !own.is_empty() {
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
        let mut turns = given_up.chunk_by(|one, next| one.id == next.id).peekable();
        while let Some(turn) = turns.next() {
            let is_newest = self.prompts.is_empty() && turns.peek().is_none();
            let entry = self.entry_of(turn, "", turn[0].time, is_newest);
            if entry.speaker != Speaker::Schedule && (entry.has_substance() || !entry.answered.is_empty()) {
                self.push(entry);
                self.last = Some(LastAnswer { turn: turn[0].id.clone(), digest: [0; 8] });
                self.last_started_tasks = false;
                if self.expected == Expected::Nothing {
                    self.expected = Expected::MoreOfTheTurn;
                }
            }
        }
    }

    /// The turn that `is_running` takes what has been heard and touched since the last one.
    fn entry_of(&mut self, prompts: &[Waiting], reported: &str, time: Timestamp, is_running: bool) -> TurnEntry {
        let (latest, files) =
            if is_running { (take(&mut self.detail), take(&mut self.touched)) } else { Default::default() };
        let details = prompts.iter().map(|prompt| prompt.detail.clone()).chain([latest]);
        let detail = details.reduce(Detail::followed_by).unwrap_or_default();
        // If the user has typed into a tick's turn, the turn is theirs, and the tick's words are not.
        let is_scheduled = !prompts.is_empty() && prompts.iter().all(|prompt| prompt.is_scheduled);
        let said = prompts.iter().filter(|prompt| prompt.is_scheduled == is_scheduled && !prompt.text.is_empty());
        let speaker = match is_scheduled {
            true => Speaker::Schedule,
            false if self.is_unattended && self.times_addressed <= 1 => Speaker::Script,
            false => Speaker::Person,
        };
        TurnEntry {
            time,
            speaker,
            asked: said.map(|prompt| prompt.text.clone()).collect(),
            answered: frame::without_middle(&detail.answer(reported), LONGEST_ANSWER),
            chosen: detail.chosen,
            plan: detail.plan,
            files,
            ..TurnEntry::default()
        }
    }

    fn push(&mut self, entry: TurnEntry) {
        self.latest_time = self.after_latest(entry.time);
        let (open_tasks, rewound_since) = (self.tasks.take_if_changed(), self.rewound_since.take());
        self.ready.push(TurnEntry { time: self.latest_time, open_tasks, rewound_since, ..entry });
    }

    fn after_latest(&self, time: Timestamp) -> Timestamp {
        timestamp(time.as_millisecond().max(self.latest_time.as_millisecond() + 1))
    }

    /// When the newest prompt that still has no answer was typed.
    pub fn waiting_since(&self) -> Option<Timestamp> {
        self.prompts.last().map(|prompt| prompt.time)
    }
}

impl TurnEntry {
    fn has_decision(&self) -> bool {
        !self.chosen.is_empty() || !self.plan.is_empty()
    }

    /// Whether it is worth keeping whatever the answer was.
    fn has_substance(&self) -> bool {
        let says_something = |prompt: &String| {
            !is_bare_command(prompt)
                && (Query::new(prompt).has_subject() || !instructions::in_prompt(prompt).is_empty())
        };
        self.has_decision() || self.asked.iter().any(says_something)
    }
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
        assert_eq!(entries(&["1:?go on", "1:Refunds work.", "2:?thanks", "2:Happy brewing!"]), ["go on=Refunds work."]);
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
