//! What the hooks of one session remember between calls.

use std::collections::BTreeSet;
use std::fs;
use std::path::PathBuf;
use std::time::Duration;

use anyhow::Result;
use serde::{Deserialize, Serialize};

use crate::home::Home;
use crate::memory::state::{digest, dir};
use crate::note::NotePath;
use crate::state_file;

/// Agents forget a session after as long.
const SESSION_LIFE: Duration = Duration::from_secs(30 * 24 * 3600);

#[derive(Default, Serialize, Deserialize)]
#[serde(default)]
pub struct SessionState {
    /// Digests of the lines that the model has in its context.
    pub seen: BTreeSet<u64>,
    /// Redacted prompts that wait for their answers, oldest first.
    pub prompts: Vec<Prompt>,
    pub touched: Vec<PathBuf>,
    pub note: Option<NotePath>,
    /// The last captured turn: its prompt's id and its answer's digest.
    pub answered: Option<(Option<String>, u64)>,
}

#[derive(Clone, Serialize, Deserialize)]
pub struct Prompt {
    pub id: Option<String>,
    pub text: String,
}

impl SessionState {
    pub fn has_seen(&self, path: &NotePath, text: &str) -> bool {
        line_digests(path, text).all(|line| self.seen.contains(&line))
    }

    pub fn see(&mut self, path: &NotePath, text: &str) {
        self.seen.extend(line_digests(path, text));
    }
}

fn line_digests(path: &NotePath, text: &str) -> impl Iterator<Item = u64> {
    let lines = text.lines().map(str::trim).filter(|line| !line.is_empty());
    lines.map(move |line| u64::from_le_bytes(digest(format!("{path}\n{line}").as_bytes())))
}

pub fn with_session<R>(home: &Home, id: &str, change: impl FnOnce(&mut SessionState) -> Result<R>) -> Result<R> {
    state_file::update(
        &dir(home).join(format!("sessions/{}.json", &blake3::hash(id.as_bytes()).to_hex()[..32])),
        change,
    )
}

pub fn forget_old_sessions(home: &Home) {
    for entry in fs::read_dir(dir(home).join("sessions")).into_iter().flatten().flatten() {
        let age = entry.metadata().and_then(|file| file.modified()).ok().and_then(|time| time.elapsed().ok());
        if age.is_some_and(|age| age > SESSION_LIFE) {
            // One that cannot be removed is tried again at the next start.
            let _ = fs::remove_file(entry.path());
        }
    }
}
