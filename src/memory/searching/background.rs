//! Leaves to a process in the background what a search cannot wait for.

use std::time::Instant;

use anyhow::Result;

use super::index::{self, IndexSnapshot};
use super::meaning;
use crate::memory::Memory;
use crate::memory::language::terms::Term;
use crate::platform;

/// What the index cannot catch up with by the deadline is left to the background.
pub fn hurried_snapshot(memory: &Memory, terms: &[Term], deadline: Instant) -> Result<IndexSnapshot> {
    let snapshot = index::snapshot(memory, terms, Some(deadline))?;
    keep_up_with(memory, &snapshot);
    Ok(snapshot)
}

/// Starts the background work if the index or the vectors lack some of these notes.
pub fn keep_up_with(memory: &Memory, snapshot: &IndexSnapshot) {
    if !snapshot.complete || meaning::is_due(&memory.home, &snapshot.notes) {
        catch_up_in_background(memory);
    }
}

/// Starts a process that calls `catch_up`.
pub fn catch_up_in_background(memory: &Memory) {
    if std::env::var_os("BRAIN_AUTOSTART").is_none_or(|allowed| allowed != "0") {
        let mut environment = platform::scrubbed_environment();
        environment.insert("BRAIN_HOME".into(), memory.home.dir().into());
        // If it cannot start, each prompt does a little more of the index's work.
        let _ = platform::own_program()
            .and_then(|brain| platform::spawn_detached_with(&brain, &["reindex", "--background"], environment));
    }
}
