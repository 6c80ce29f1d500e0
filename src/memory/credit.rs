//! Credits to a session what brain writes for it, so that `brain log` names it and `brain undo` takes it back.

use std::time::Duration;

use anyhow::Result;
use serde::{Deserialize, Serialize};

use super::markdown::line_ends::keeping_returns;
use super::{Memory, state};
use crate::deadline::{TooSlow, within};
use crate::home::Home;
use crate::node::{self, AgentEvent, AgentWrite, Client, requests};
use crate::note::NotePath;
use crate::state_file;

/// For each of the two reports.
const PATIENCE: Duration = Duration::from_secs(2);
const MOST_WAITING_CALLS: usize = 16;

/// The digest of each fact that is about to be remembered, with its session and agent. Oldest first.
type Calls = Vec<([u8; 16], (String, String))>;

/// A write that the replica is yet to credit. Reporting one that never reached the disk does no harm.
#[derive(Clone, Serialize, Deserialize)]
pub struct UncreditedWrite {
    path: NotePath,
    write: AgentWrite,
}

#[derive(Clone, Copy, PartialEq)]
enum WhenBusy {
    Write,
    Fail,
}

/// An MCP server outlives `/clear`, so only the hook before a call knows which session makes it.
pub fn on_remember_called(home: &Home, session: &str, agent: &str, fact: &str) -> Result<()> {
    with_calls(home, |calls| {
        calls.push((state::digest(fact.as_bytes()), (session.to_owned(), agent.to_owned())));
        calls.drain(..calls.len().saturating_sub(MOST_WAITING_CALLS));
    })
}

fn with_calls<R>(home: &Home, change: impl FnOnce(&mut Calls) -> R) -> Result<R> {
    state_file::update(&state::dir(home).join("remembering.json"), |calls| Ok(change(calls)))
}

impl Memory {
    /// `author` is a session's id and its agent's name.
    pub fn writing_for(self, author: Option<(impl Into<String>, impl Into<String>)>) -> Self {
        let (author, agent) = author.map(|(id, agent)| (id.into(), agent.into())).unzip();
        Self { author: author.filter(|id| !id.is_empty()), agent: agent.unwrap_or_default(), ..self }
    }

    /// For a hook that is followed by a sync: in a large vault with no daemon, that sync takes in what the hook wrote.
    pub(super) fn reporting_later(self) -> Self {
        Self { reports_later: true, ..self }
    }

    /// The session that [`on_remember_called`] last heard this fact from. It is given out once.
    pub fn take_caller(&self, fact: &str) -> Result<Option<(String, String)>> {
        let digest = state::digest(fact.as_bytes());
        with_calls(&self.home, |calls| Some(calls.extract_if(.., |(called, _)| *called == digest).last()?.1))
    }

    /// Changes a note now. A replica that is busy finds the report later.
    pub(super) fn edit(&self, path: &NotePath, change: impl FnMut(Option<&str>) -> Result<String>) -> Result<()> {
        if let Some(write) = self.announce_and_edit(path, WhenBusy::Write, |_| Ok(()), change)? {
            self.credit(write).ok();
        }
        Ok(())
    }

    /// For a write that can wait: it fails with [`TooSlow`] while the replica is busy. [`Self::credit`] must follow.
    ///
    /// `about_to_write` is the caller's chance to keep the write, for the case that the process ends before its credit.
    pub(super) fn edit_announced(
        &self,
        path: &NotePath,
        about_to_write: impl Fn(&UncreditedWrite) -> Result<()>,
        change: impl FnMut(Option<&str>) -> Result<String>,
    ) -> Result<Option<UncreditedWrite>> {
        self.announce_and_edit(path, WhenBusy::Fail, about_to_write, change)
    }

    /// Fails only with [`TooSlow`], and can then be tried again.
    pub(super) fn credit(&self, UncreditedWrite { path, write }: UncreditedWrite) -> Result<()> {
        let is_for_later = self.may_report_later(&path);
        let original = if let AgentWrite::Edit { old, .. } = &write { Some(old.clone()) } else { None };
        let agent = self.agent.clone();
        let event = |session| AgentEvent::Wrote { session, agent, sub_agent: None, path, write, original };
        match &self.author {
            Some(session) if is_for_later => node::leave_report(&self.home, event(session.clone())).map(drop),
            _ => self.report(event).map(drop),
        }
    }

    /// A report holds the note as it was, so the replica can read it later and still tell the write from a person's save.
    /// It could not tell two writes apart, so only one report for a note is left to wait.
    fn may_report_later(&self, path: &NotePath) -> bool {
        self.reports_later && node::is_slow_to_ask(&self.home) && !node::is_report_waiting_for(&self.home, path)
    }

    /// Has the replica scan the folder, so that it takes a moved file for the same note before that changes again.
    pub(super) fn let_replica_look(&self) {
        let home = self.home.clone();
        within(PATIENCE, move || Client::connect(&home)?.ask(requests::GetStatus)).ok();
    }

    /// Returns the write, if the replica is to be told that it was done.
    fn announce_and_edit(
        &self,
        path: &NotePath,
        when_busy: WhenBusy,
        about_to_write: impl Fn(&UncreditedWrite) -> Result<()>,
        mut change: impl FnMut(Option<&str>) -> Result<String>,
    ) -> Result<Option<UncreditedWrite>> {
        // An edit starts over if the file changes under it, so only the last try counts.
        let mut last_try = None;
        self.edit_in_turn(path, |old| {
            let new = keeping_returns(old, &mut change)?;
            let write = AgentWrite::Edit { old: plain(old.unwrap_or_default()), new: plain(&new), all: false };
            let is_announced = old != Some(&new) && self.announce(path, &write, when_busy)?;
            last_try = is_announced.then(|| UncreditedWrite { path: path.clone(), write });
            last_try.iter().try_for_each(&about_to_write)?;
            Ok(new)
        })?;
        Ok(last_try)
    }

    /// Has the replica take in what the user has saved, so that it is a version of its own. Tells whether a report must follow.
    fn announce(&self, path: &NotePath, write: &AgentWrite, when_busy: WhenBusy) -> Result<bool> {
        if self.may_report_later(path) {
            return Ok(true);
        }
        let event =
            |session| AgentEvent::WillWrite { session, sub_agent: None, path: path.clone(), write: write.clone() };
        match self.report(event) {
            Ok(took_note) => Ok(took_note),
            Err(busy) if when_busy == WhenBusy::Fail => Err(busy),
            // A slow replica reads the report when it is free.
            Err(_) => Ok(true),
        }
    }

    /// Whether the replica took note. Waiting would not mend one that refuses, so only a slow one is an error.
    fn report(&self, event: impl FnOnce(String) -> AgentEvent) -> Result<bool> {
        let Some(event) = self.author.clone().map(event) else { return Ok(false) };
        let home = self.home.clone();
        match within(PATIENCE, move || Client::connect(&home)?.tell_agent_event(event)) {
            Err(error) if error.is::<TooSlow>() => Err(error),
            answer => Ok(answer.is_ok()),
        }
    }
}

/// An Edit quotes a note without its BOM.
fn plain(text: &str) -> String {
    text.trim_start_matches('\u{feff}').to_owned()
}
