//! What this device remembers of each clone whose work travels.

use std::collections::BTreeMap;
use std::path::PathBuf;

use anyhow::Result;
use serde::{Deserialize, Serialize};

use super::work::Work;
use crate::home::Home;
use crate::note::Hash;
use crate::state_file;

/// By the top of the clone.
pub type Records = BTreeMap<PathBuf, CloneRecord>;

#[derive(Clone, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct CloneRecord {
    /// Of the clone when its snapshot was last taken.
    pub stamp: Hash,
    /// The last work that was brought here.
    pub delivery: Option<Delivery>,
}

#[derive(Clone, Serialize, Deserialize)]
pub struct Delivery {
    /// The fingerprints that the work had on other devices, its own the last.
    pub lineage: Vec<Hash>,
    /// The clone just afterwards. Line ends may make its fingerprint another.
    pub after: Work,
    /// The clone just before. `None` for a worktree that was made for the work.
    pub before: Option<Work>,
}

impl Delivery {
    /// False if the user has turned to another branch since, or thrown the changes away.
    pub fn goes_on_in(&self, now: &Work) -> bool {
        let is_discarded = now.head == self.after.head && now.changes.is_empty() && !self.after.changes.is_empty();
        now.branch == self.after.branch && !is_discarded
    }
}

/// One process at a time takes or brings work.
pub fn change<R>(home: &Home, change: impl FnOnce(&mut Records) -> Result<R>) -> Result<R> {
    state_file::update(&home.file("wip.json"), |records: &mut Records| {
        records.retain(|top, _| top.join(".git").exists());
        change(records)
    })
}
