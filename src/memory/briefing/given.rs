//! What each session on this device was given, for the user to look at. It quotes notes, so it lies with the caches,
//! which a purge empties.

use std::fs::{self, File};
use std::io::Write;
use std::path::PathBuf;

use anyhow::Result;
use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use crate::home::Home;
use crate::memory::state::given_dir;

/// Later prompts of a session that has been given this much are not recorded.
const MOST_BYTES: u64 = 1 << 20;

#[derive(Serialize, Deserialize)]
pub struct Given {
    pub time: Timestamp,
    /// Else it went with a prompt.
    pub at_start: bool,
    pub text: String,
}

fn path(home: &Home, session: &str) -> PathBuf {
    given_dir(home).join(format!("{:.32}.jsonl", blake3::hash(session.as_bytes()).to_hex().as_str()))
}

pub fn record(home: &Home, session: &str, at_start: bool, text: &str) -> Result<()> {
    if text.is_empty() || !home.dir().is_dir() {
        return Ok(());
    }
    fs::create_dir_all(given_dir(home))?;
    let mut file = File::options().append(true).create(true).open(path(home, session))?;
    if file.metadata()?.len() < MOST_BYTES {
        let given = Given { time: Timestamp::now(), at_start, text: text.to_owned() };
        file.write_all(format!("{}\n", serde_json::to_string(&given)?).as_bytes())?;
    }
    Ok(())
}

/// Oldest first.
pub fn to(home: &Home, session: &str) -> Vec<Given> {
    let lines = fs::read(path(home, session)).unwrap_or_default();
    lines.split(|byte| *byte == b'\n').filter_map(|line| serde_json::from_slice(line).ok()).collect()
}
