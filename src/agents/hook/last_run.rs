//! When an agent's hooks last ran. A client that has stopped running them says nothing, so `brain doctor` shows this.

use std::fs;
use std::path::PathBuf;

use anyhow::Result;
use jiff::Timestamp;

use crate::agents::Agent;
use crate::home::Home;

fn file(home: &Home, agent: &Agent) -> PathBuf {
    home.file(&format!("{}-hooks-ran", agent.name))
}

/// The file's date is the record. Call it when a session starts.
pub fn note(home: &Home, agent: &Agent) -> Result<()> {
    Ok(fs::write(file(home, agent), "\n")?)
}

pub fn time(home: &Home, agent: &Agent) -> Option<Timestamp> {
    fs::metadata(file(home, agent)).ok()?.modified().ok()?.try_into().ok()
}
