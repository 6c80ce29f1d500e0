//! What the user has chosen for the vault, on whichever device.
//!
//! Choices travel in the roster. The owner of the replica keeps a copy in a small file, which is all that a hook reads.

use std::collections::BTreeMap;
use std::path::PathBuf;

use anyhow::{Context, Result};
use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::home::{Home, Settings};
use crate::state_file;

/// The keys of `[memory]` whose latest change holds on every device.
pub const PLACES: [&str; 4] = ["profile", "routing_note", "projects_folder", "folder"];
/// Where memory keeps its own files, unless `[memory]` names another folder.
pub const MEMORY_FOLDER: &str = "Memory";

/// Of two for one name the greater wins, so `stamp` comes first. An empty value takes the choice back.
#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Choice {
    pub stamp: i64,
    pub value: String,
}

/// One device's. All devices' hold together, so that none can lift another's.
#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(default)]
pub struct Exclusions {
    pub stamp: i64,
    pub no_capture: Vec<String>,
    pub no_recall: Vec<String>,
}

#[derive(Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Chosen {
    pub values: BTreeMap<String, String>,
    /// Those of the other devices, by their names.
    pub exclusions: Vec<(String, Exclusions)>,
    /// This device's own settings of [`PLACES`], as they were when they were last told to the others.
    pub told: BTreeMap<String, String>,
}

impl Chosen {
    pub fn file(home: &Home) -> PathBuf {
        home.file("choices.json")
    }

    /// A file that cannot be read may hold any exclusion, so that is an error.
    pub fn read(home: &Home) -> Result<Self> {
        let read = state_file::read(&Self::file(home));
        Ok(read.context("cannot read the other devices' choices; `brain status` mends that")?.unwrap_or_default())
    }

    pub fn answer(&self, question: Question) -> Option<bool> {
        self.values.get(question.name()).map(|answer| answer == "yes")
    }
}

/// What is asked once for a vault.
#[derive(Clone, Copy, PartialEq)]
pub enum Question {
    Recall,
    Capture,
    Share,
    AutoMemory,
    Import,
    Mailbox,
    RecoveryKey,
    Export,
    Model,
}

impl Question {
    fn name(self) -> &'static str {
        match self {
            Self::Recall => "wants recall",
            Self::Capture => "wants capture",
            Self::Share => "wants sharing",
            Self::AutoMemory => "wants built-in memory",
            Self::Import => "wants past sessions",
            Self::Mailbox => "wants a mailbox",
            Self::RecoveryKey => "wants a recovery key",
            Self::Export => "wants the export",
            Self::Model => "wants the model",
        }
    }

    /// As a choice's name and value.
    pub fn answered(self, is_wanted: bool) -> (String, String) {
        (self.name().to_owned(), if is_wanted { "yes" } else { "no" }.to_owned())
    }
}

/// The name of the choice that lets a project's unpushed work travel.
pub fn wip_of(project_key: &str) -> String {
    format!("wip {project_key}")
}

/// One of [`PLACES`] in a `[memory]` table. It is empty if it has its default.
pub fn place_in(table: &Value, key: &str) -> String {
    table[key].as_str().filter(|place| (key, *place) != ("folder", MEMORY_FOLDER)).unwrap_or_default().to_owned()
}

/// This device's `[memory]`, with what the others have chosen. It must not be saved.
pub fn in_force<T: Settings>(home: &Home) -> Result<T> {
    let (mut table, chosen) = (serde_json::to_value(home.settings::<T>()?)?, Chosen::read(home)?);
    for key in PLACES {
        let is_changed_here = place_in(&table, key) != chosen.told.get(key).cloned().unwrap_or_default();
        match (chosen.values.get(key).filter(|_| !is_changed_here), table.as_object_mut()) {
            (Some(place), Some(table)) if place.is_empty() => drop(table.remove(key)),
            (Some(place), Some(table)) => drop(table.insert(key.into(), place.as_str().into())),
            _ => {}
        }
    }
    for (_, Exclusions { no_capture, no_recall, .. }) in chosen.exclusions {
        for (key, entries) in [("no_capture", no_capture), ("no_recall", no_recall)] {
            if let Some(own) = table.get_mut(key).and_then(Value::as_array_mut) {
                own.extend(entries.into_iter().map(Value::from));
            }
        }
    }
    Ok(serde_json::from_value(table)?)
}
