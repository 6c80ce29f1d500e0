//! Tells the user once of each skill, command or sub-agent that another computer has added or changed.

use std::collections::{BTreeMap, BTreeSet};

use anyhow::Result;
use serde::{Deserialize, Serialize};

use crate::home::Home;
use crate::memory::quoting::frame::quoted_name;
use crate::state_file;
use crate::store::Catalog;
use crate::vault::SharedFolder;

/// How far the user has been told of one shared folder, in the catalog's cursors.
#[derive(Default, Serialize, Deserialize)]
#[serde(default)]
struct Told {
    up_to: u64,
    /// Those after a change that is yet to reach the disk.
    beyond: BTreeSet<u64>,
}

pub fn take_untold(home: &Home) -> Result<Vec<String>> {
    let folders = SharedFolder::all(home)?;
    if folders.is_empty() {
        return Ok(Vec::new());
    }
    let catalog = Catalog::open(home)?;
    let now = catalog.cursor()?;
    state_file::update(&home.file("shared-told.json"), |all: &mut BTreeMap<String, Told>| {
        let mut lines = Vec::new();
        for shared in folders {
            let (root, told) = (shared.root(), all.entry(shared.name.clone()).or_default());
            // A rebuilt store counts afresh.
            let changed = catalog.changed_below(&root, told.up_to.min(now))?;
            let (written, unwritten): (Vec<_>, Vec<_>) = changed.into_iter().partition(|(_, is_written)| *is_written);
            let mut by_device = BTreeMap::<String, BTreeSet<String>>::new();
            for (note, _) in written.iter().filter(|(note, _)| told.beyond.insert(note.sequence)) {
                let entry = note.path.shared_entry().get(root.len() + 1..).filter(|entry| entry.contains('/'));
                if let Some(entry) = entry.filter(|_| note.device != catalog.own_tag()) {
                    by_device.entry(catalog.name_of(note.device)).or_default().insert(quoted_name(entry));
                }
            }
            let waiting = unwritten.iter().map(|(note, _)| note.sequence - 1).min();
            let newest = written.iter().map(|(note, _)| note.sequence).max();
            told.up_to = waiting.or(newest).unwrap_or(told.up_to.min(now));
            told.beyond.retain(|sequence| *sequence > told.up_to);
            lines.extend(by_device.into_iter().map(|(device, entries)| {
                format!(
                    "brain: new or changed in {}, from {device}: {}",
                    shared.folder.display(),
                    Vec::from_iter(entries).join(", ")
                )
            }));
        }
        Ok(lines)
    })
}
