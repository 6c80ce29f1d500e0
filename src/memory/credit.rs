//! Credits to a session what brain writes for it, so that `brain log` names it and `brain undo` takes it back.

use std::time::Duration;

use anyhow::Result;

use super::{Memory, state};
use crate::deadline::within;
use crate::home::Home;
use crate::node::{AgentEvent, AgentWrite, Client};
use crate::note::NotePath;
use crate::state_file;

/// For each of the two reports. A replica that is busy costs the credit, never the write.
const PATIENCE: Duration = Duration::from_secs(1);
const MOST_WAITING_CALLS: usize = 16;

/// The digest of each fact that is about to be remembered, with its session. Oldest first.
type Calls = Vec<([u8; 16], String)>;

/// An MCP server outlives `/clear`, so only the hook before a call knows which session makes it.
pub fn on_remember_called(home: &Home, session: &str, fact: &str) -> Result<()> {
    with_calls(home, |calls| {
        calls.push((state::digest(fact.as_bytes()), session.to_owned()));
        calls.drain(..calls.len().saturating_sub(MOST_WAITING_CALLS));
    })
}

fn with_calls<R>(home: &Home, change: impl FnOnce(&mut Calls) -> R) -> Result<R> {
    state_file::update(&state::dir(home).join("remembering.json"), |calls| Ok(change(calls)))
}

impl Memory {
    pub fn writing_for(self, session: Option<&str>) -> Self {
        Self { author: session.filter(|id| !id.is_empty()).map(str::to_owned), ..self }
    }

    /// The session that [`on_remember_called`] last heard this fact from. It is given out once.
    pub fn take_caller(&self, fact: &str) -> Result<Option<String>> {
        let digest = state::digest(fact.as_bytes());
        with_calls(&self.home, |calls| Some(calls.extract_if(.., |(called, _)| *called == digest).last()?.1))
    }

    /// Reports the write before and after, as the hooks do for the agent's Edit.
    pub(super) fn edit_as(
        &self,
        session: &str,
        path: &NotePath,
        mut change: impl FnMut(Option<&str>) -> Result<String>,
    ) -> Result<()> {
        let mut announced = None;
        self.folder.edit(path, |old| {
            let new = change(old)?;
            let write = AgentWrite::Edit { old: plain(old.unwrap_or_default()), new: plain(&new), all: false };
            let event = AgentEvent::WillWrite { session: session.into(), path: path.clone(), write: write.clone() };
            // Unannounced, the credit would also cover what the user has saved but brain has not taken in.
            announced = (old != Some(&new) && self.report(event)).then_some(write);
            Ok(new)
        })?;
        if let Some(write) = announced {
            self.report(AgentEvent::Wrote { session: session.into(), path: path.clone(), write });
        }
        Ok(())
    }

    /// Whether the replica took note in time.
    fn report(&self, event: AgentEvent) -> bool {
        let home = self.home.clone();
        within(PATIENCE, move || Client::connect(&home)?.agent(event)).is_ok()
    }
}

/// An Edit quotes a note without its BOM.
fn plain(text: &str) -> String {
    text.trim_start_matches('\u{feff}').to_owned()
}
