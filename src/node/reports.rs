//! Agents' writes on their way to the replica. A hook cannot wait for one that is busy, so it leaves its report in a
//! file first, and whoever owns the replica next reads it.

use std::fs;
use std::path::PathBuf;

use anyhow::{Context, Result};
use serde::{Deserialize, Serialize};

use super::Node;
use crate::home::Home;
use crate::note::{Millis, NotePath};
use crate::replica::AgentEvent;
use crate::{random, state_file};

pub const REPORTS: &str = "reports";

#[derive(Serialize, Deserialize)]
struct WaitingReport {
    time: Millis,
    event: AgentEvent,
}

/// Returns the report's file name. Names sort by time.
pub fn leave(home: &Home, event: AgentEvent) -> Result<String> {
    let (folder, now) = (home.file(REPORTS), jiff::Timestamp::now());
    let name = format!("{:020}-{:08x}.json", now.as_microsecond(), u32::from_le_bytes(random::bytes()));
    let (path, bytes) = (folder.join(&name), serde_json::to_vec(&WaitingReport { time: now.as_millisecond(), event })?);
    // Not flushed: that would slow every write of the agent's, to save one credit in a power cut.
    let unfinished = path.with_extension("part");
    let left = fs::create_dir_all(&folder)
        .and_then(|()| fs::write(&unfinished, bytes))
        .and_then(|()| fs::rename(&unfinished, &path));
    left.map(|()| name).with_context(|| format!("cannot write in {}", folder.display()))
}

pub fn is_waiting_for(home: &Home, note: &NotePath) -> bool {
    let mut reports = waiting(home).into_iter().filter_map(|path| state_file::read_if_sound::<WaitingReport>(&path));
    reports.any(|report| matches!(report.event, AgentEvent::Wrote { path, .. } if path == *note))
}

/// Oldest first.
fn waiting(home: &Home) -> Vec<PathBuf> {
    let entries = fs::read_dir(home.file(REPORTS)).into_iter().flatten().flatten();
    let mut paths: Vec<PathBuf> = entries.map(|entry| entry.path()).collect();
    paths.retain(|path| path.extension().is_some_and(|extension| extension == "json"));
    paths.sort();
    paths
}

impl Node {
    /// Hands the replica every report that waits. Returns the note for the model, if the report `own` has one.
    pub(super) fn read_reports(&self, own: Option<&str>) -> Result<Option<String>> {
        let mut own_remark = None;
        for path in waiting(&self.home) {
            if let Some(WaitingReport { time, event }) = state_file::read_if_sound(&path) {
                let remark = self.change(|replica| replica.agent(event, time))?;
                own_remark = own_remark.or(remark.filter(|_| own.is_some_and(|own| path.ends_with(own))));
            }
            fs::remove_file(&path).with_context(|| format!("cannot remove {}", path.display()))?;
        }
        Ok(own_remark)
    }
}
