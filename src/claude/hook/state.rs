//! What the hooks remember between calls. Losing it repeats a message, and nothing worse.

use std::fs;

use anyhow::Result;
use serde::{Deserialize, Serialize};

use super::trouble::Trouble;
use crate::home::Home;
use crate::platform;

#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct State {
    /// The catalog's cursor when the latest session started.
    pub cursor: Option<u64>,
    /// The same for the one before, so that a compacted session hears of its changes again.
    pub earlier_cursor: Option<u64>,
    pub troubles: Vec<Trouble>,
}

/// Reads, changes and writes the state while no other hook does.
pub fn update<T>(home: &Home, change: impl FnOnce(&mut State) -> T) -> Result<T> {
    let lock = home.lock_file("hooks.lock")?;
    lock.lock()?;
    let path = home.file("hooks.json");
    let before: State = fs::read(&path).ok().and_then(|bytes| serde_json::from_slice(&bytes).ok()).unwrap_or_default();
    let mut state = before.clone();
    let result = change(&mut state);
    if state != before {
        platform::replace_file(&path, &serde_json::to_vec(&state)?)?;
    }
    Ok(result)
}
