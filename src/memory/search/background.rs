//! Leaves to a process in the background what a search cannot wait for.

use std::time::Instant;

use anyhow::Result;

use super::index::{self, Snapshot};
use super::meaning;
use super::terms::Term;
use crate::memory::Memory;
use crate::platform;

impl Memory {
    /// What the index cannot catch up with by the deadline is left to the background.
    pub(in crate::memory) fn hurried_snapshot(&self, terms: &[Term], deadline: Instant) -> Result<Snapshot> {
        let snapshot = index::snapshot(self, terms, Some(deadline))?;
        self.keep_up_with(&snapshot);
        Ok(snapshot)
    }

    /// Starts the background work if the index or the vectors lack some of these notes.
    pub(in crate::memory) fn keep_up_with(&self, snapshot: &Snapshot) {
        if !snapshot.complete || meaning::is_due(&self.home, &snapshot.notes) {
            self.catch_up_in_background();
        }
    }

    /// Starts a process that calls `catch_up`.
    pub fn catch_up_in_background(&self) {
        if std::env::var_os("BRAIN_AUTOSTART").is_none_or(|allowed| allowed != "0") {
            let mut environment = platform::scrubbed_environment();
            environment.insert("BRAIN_HOME".into(), self.home.dir().into());
            // If it cannot start, each prompt does a little more of the index's work.
            let _ = platform::own_program()
                .and_then(|brain| platform::spawn_detached_with(&brain, &["reindex", "--background"], environment));
        }
    }
}
