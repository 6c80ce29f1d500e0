//! Handles one event of Claude Code. Every wait has a deadline, and no failure reaches the prompt.

use std::io::{self, BufReader};
use std::time::Duration;

use anyhow::Result;

use crate::deadline::within;
use crate::home::Home;
use crate::link::{self, AgentEvent, Client, Patience};
use crate::memory::{self, Session};
use crate::service;
use crate::vault::Folder;

mod background;
mod briefing;
mod freshness;
mod state;
mod trouble;
mod wire;

pub use background::{Job, run_job};
use wire::{Event, Input, Output};

const INPUT_DEADLINE: Duration = Duration::from_secs(2);
const MAILBOX_PATIENCE: Duration = Duration::from_secs(8);
const SYNC_DEADLINE: Duration = Duration::from_secs(10);
const STEP_DEADLINE: Duration = Duration::from_secs(3);
const GLANCE_DEADLINE: Duration = Duration::from_millis(200);
/// For a disk that does not answer at all.
const LAST_DEADLINE: Duration = Duration::from_secs(20);
/// The client's own time-out, which must never be the one that strikes: it drops what was printed.
pub const CLIENT_TIMEOUT_SECONDS: u64 = 30;

/// Reads the event on stdin, and returns what to print.
pub fn respond(home: &Home) -> Option<String> {
    let input = logged(within(INPUT_DEADLINE, || Input::read(BufReader::new(io::stdin()))))?;
    if std::env::var_os(memory::NESTED).is_some() {
        return None;
    }
    let (event, call) = (input.event, Call { home: home.clone(), input });
    logged(within(LAST_DEADLINE, move || call.handle()))?.render(event)
}

#[derive(Clone)]
struct Call {
    home: Home,
    input: Input,
}

impl Call {
    fn handle(&self) -> Result<Output> {
        match self.input.event {
            Event::SessionStart => Ok(self.session_start()),
            Event::UserPromptSubmit => Ok(self.prompt()),
            Event::PreToolUse | Event::PostToolUse => {
                let context = self.step(STEP_DEADLINE, Self::tool_use)?.unwrap_or_default();
                Ok(Output { context, messages: Vec::new() })
            }
            Event::Stop => Ok(self.stop()),
            Event::StopFailure | Event::SessionEnd => {
                self.hand_over(self.input.event == Event::SessionEnd);
                Ok(Output::default())
            }
            Event::Other => Ok(Output::default()),
        }
    }

    fn session_start(&self) -> Output {
        let folder = match Folder::open(&self.home) {
            Ok(folder) => folder,
            Err(error) => {
                let context = briefing::unavailable(&error);
                return Output { context, messages: vec![format!("brain: {error:#}")] };
            }
        };
        let patience = Patience { mailbox: MAILBOX_PATIENCE, ..Patience::default() };
        let round = self.step(SYNC_DEADLINE, move |call| Client::connect(&call.home)?.sync_once(patience));
        logged(trouble::record(&self.home, &round));
        match &round {
            Ok(round) => logged(service::start_if_needed(&self.home, &round.status)),
            Err(_) => logged(background::start(&self.home, Job::Push)),
        };

        let compacted = self.input.source.as_deref() == Some("compact");
        let mut context = briefing::compose(&self.home, &folder, &round, compacted);
        let budget = wire::CAP.saturating_sub(memory::frame::units(&context) + 1);
        let recall = move |call: &Self| memory::on_session_start(&call.home, &call.session(), compacted, budget);
        match self.step(STEP_DEADLINE, recall) {
            Ok(remembered) if remembered.is_empty() => {}
            Ok(remembered) => context = format!("{context}\n{remembered}"),
            Err(error) => context += &format!("\nThe user's profile could not be loaded: {error:#}\n"),
        }
        self.start_chores(false);
        Output { context, messages: self.news() }
    }

    fn prompt(&self) -> Output {
        let recalled = self.step(STEP_DEADLINE, |call| {
            let prompt = call.input.prompt.as_deref().unwrap_or_default();
            memory::on_prompt(&call.home, &call.session(), call.input.prompt_id.as_deref(), prompt)
        });
        Output { context: logged(recalled).unwrap_or_default(), messages: self.news() }
    }

    /// Returns a note for the model if its write would have dropped text that it never saw.
    fn tool_use(&self) -> Result<Option<String>> {
        if let Some(fact) = self.input.fact_to_remember() {
            return memory::on_remember_called(&self.home, &self.input.session_id, fact).map(|()| None);
        }
        let Some(file) = self.input.file() else { return Ok(None) };
        let (write, done) = (self.input.write(), self.input.event == Event::PostToolUse);
        if done && write.is_some() {
            logged(memory::on_file_touched(&self.home, &self.session(), &file));
        }
        let Some(path) = Folder::open(&self.home)?.locate(&file) else { return Ok(None) };
        let session = self.input.session_id.clone();
        let event = match (write, self.input.text_read()) {
            (Some(write), _) if done => AgentEvent::Wrote { session, path, write },
            (Some(write), _) => AgentEvent::WillWrite { session, path, write },
            (None, Some((text, whole))) => AgentEvent::Read { session, path, text, whole },
            (None, None) => return Ok(None),
        };
        Client::connect(&self.home)?.agent(event)
    }

    /// Gives the model nothing: context from this event would prolong the turn.
    fn stop(&self) -> Output {
        let receipt = self.step(STEP_DEADLINE, |call| {
            let answer = call.input.last_assistant_message.as_deref().unwrap_or_default();
            memory::on_stop(&call.home, &call.session(), call.input.prompt_id.as_deref(), answer)
        });
        // If this is too slow, the push finds the same trouble and the next prompt shows it.
        if let Ok(status) = self.step(GLANCE_DEADLINE, |call| Client::connect(&call.home)?.status()) {
            logged(trouble::record_glance(&self.home, &status));
        }
        self.hand_over(false);
        let mut messages = Vec::from_iter(logged(receipt).flatten());
        messages.extend(self.news());
        Output { context: String::new(), messages }
    }

    fn hand_over(&self, session_ended: bool) {
        if !self.step(GLANCE_DEADLINE, |call| Ok(link::nudge_daemon(&call.home))).unwrap_or(false) {
            logged(background::start(&self.home, Job::Push));
        }
        self.start_chores(session_ended);
    }

    fn start_chores(&self, session_ended: bool) {
        if memory::chores_due(&self.home, session_ended) {
            logged(background::start(&self.home, Job::Chores));
        }
    }

    /// What the user has not been told yet.
    fn news(&self) -> Vec<String> {
        let mut news = logged(trouble::take_untold(&self.home)).unwrap_or_default();
        news.extend(memory::take_notice(&self.home));
        news
    }

    fn session(&self) -> Session<'_> {
        Session { id: &self.input.session_id, cwd: &self.input.cwd }
    }

    fn step<T: Send + 'static>(
        &self,
        deadline: Duration,
        work: impl FnOnce(&Self) -> Result<T> + Send + 'static,
    ) -> Result<T> {
        let call = self.clone();
        within(deadline, move || work(&call))
    }
}

/// The client keeps a hook's stderr in its debug log.
fn logged<T>(result: Result<T>) -> Option<T> {
    use std::io::Write;
    result.inspect_err(|error| drop(writeln!(io::stderr(), "brain hook: {error:#}"))).ok()
}
