//! Small records that memory keeps on this device alone.

use std::collections::BTreeSet;
use std::fs::{self, File};
use std::io::{Read, Seek, Write};
use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::{Context, Result};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use crate::home::Home;
use crate::note::NotePath;

/// Claude Code forgets a session after as long.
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

pub fn digest<const BYTES: usize>(bytes: &[u8]) -> [u8; BYTES] {
    let hash = blake3::hash(bytes);
    std::array::from_fn(|at| hash.as_bytes()[at])
}

pub fn dir(home: &Home) -> PathBuf {
    home.file("memory")
}

pub fn with_session<R>(home: &Home, id: &str, change: impl FnOnce(&mut SessionState) -> Result<R>) -> Result<R> {
    update(&dir(home).join(format!("sessions/{}.json", &blake3::hash(id.as_bytes()).to_hex()[..32])), change)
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

/// Reads, changes and writes a JSON record under its lock, since hooks run side by side. A damaged one starts afresh.
pub fn update<T, R>(path: &Path, change: impl FnOnce(&mut T) -> Result<R>) -> Result<R>
where
    T: Default + Serialize + DeserializeOwned,
{
    let mut file = open(path)?;
    file.lock()?;
    let mut before = Vec::new();
    file.read_to_end(&mut before)?;
    let mut record = serde_json::from_slice(&before).unwrap_or_default();
    let outcome = change(&mut record)?;
    let after = serde_json::to_vec(&record)?;
    if after != before {
        file.rewind()?;
        file.write_all(&after).with_context(|| format!("cannot write {}", path.display()))?;
        file.set_len(after.len() as u64)?;
    }
    Ok(outcome)
}

pub fn open_lock(home: &Home, name: &str) -> Result<File> {
    open(&dir(home).join(format!("{name}.lock")))
}

fn open(path: &Path) -> Result<File> {
    let made = path.parent().map_or(Ok(()), fs::create_dir_all);
    let opened = made.and_then(|()| File::options().read(true).write(true).create(true).truncate(false).open(path));
    opened.with_context(|| format!("cannot open {}", path.display()))
}
