//! Tells the other devices this one's choices about the vault, and keeps a copy of theirs.

use std::path::Path;

use anyhow::Result;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

use crate::choices::{self, Choice, Chosen, Exclusions, PLACES};
use crate::home::{Home, Settings};
use crate::paths::with_home;
use crate::replica::Replica;
use crate::{git, state_file};

/// Read loosely, since a fault in some other key must not keep an exclusion from the other devices.
#[derive(Default, Serialize, Deserialize)]
#[serde(transparent)]
struct MemoryTable(Map<String, Value>);

impl Settings for MemoryTable {
    const SECTION: &'static str = "memory";
}

/// Each choice is a name and a value.
pub fn choose(replica: &mut Replica, choices: Vec<(String, String)>) -> Result<()> {
    let now = replica.now();
    replica.edit_roster(|roster| {
        for (name, value) in choices {
            let known = roster.choices.entry(name).or_default();
            if known.value != value {
                *known = Choice { stamp: now.max(known.stamp + 1), value };
            }
        }
    })
}

/// Tells what has changed in `config.toml`.
pub fn follow_settings(replica: &mut Replica, home: &Home, vault: &Path) -> Result<()> {
    let own = replica.ledger().device;
    // No later edit could lift the exclusions of a device that has gone, so they become this one's.
    let orphaned = Vec::from_iter(replica.roster().exclusions.clone().into_iter().filter(|(device, exclusions)| {
        *device != own && replica.roster().removed.contains(device) && !is_empty(exclusions)
    }));
    for (_, exclusions) in &orphaned {
        home.add_to_list::<MemoryTable>("no_capture", &exclusions.no_capture)?;
        home.add_to_list::<MemoryTable>("no_recall", &exclusions.no_recall)?;
    }

    let table = Value::Object(home.settings::<MemoryTable>()?.0);
    let told = replica.roster().exclusions.get(&own).cloned().unwrap_or_default();
    let exclusions = Exclusions { stamp: told.stamp, ..exclusions_in(&table, vault, &told) };
    if exclusions != told || !orphaned.is_empty() {
        let stamp = replica.now().max(told.stamp + 1);
        replica.edit_roster(|roster| {
            roster.exclusions.insert(own, Exclusions { stamp, ..exclusions });
            let emptied = |old: Exclusions| Exclusions { stamp: old.stamp + 1, ..Exclusions::default() };
            roster.exclusions.extend(orphaned.into_iter().map(|(device, old)| (device, emptied(old))));
        })?;
    }
    state_file::update(&Chosen::file(home), |chosen: &mut Chosen| {
        let places = PLACES.map(|key| (key.to_owned(), choices::place_in(&table, key)));
        let is_changed = |(key, place): &(String, String)| *place != chosen.told.get(key).cloned().unwrap_or_default();
        let changed = Vec::from_iter(places.into_iter().filter(is_changed));
        if !changed.is_empty() {
            choose(replica, changed.clone())?;
            chosen.told.extend(changed);
        }
        copy_from_roster(replica, chosen);
        Ok(())
    })
}

pub fn follow_roster(replica: &Replica, home: &Home) -> Result<()> {
    state_file::update(&Chosen::file(home), |chosen: &mut Chosen| {
        copy_from_roster(replica, chosen);
        Ok(())
    })
}

fn copy_from_roster(replica: &Replica, chosen: &mut Chosen) {
    let roster = replica.roster();
    let others = roster.exclusions.iter().filter(|(device, it)| **device != replica.ledger().device && !is_empty(it));
    chosen.exclusions = others.map(|(device, it)| (roster.name(device.tag()), it.clone())).collect();
    chosen.values = roster.choices.iter().map(|(name, choice)| (name.clone(), choice.value.clone())).collect();
}

fn is_empty(exclusions: &Exclusions) -> bool {
    exclusions.no_capture.is_empty() && exclusions.no_recall.is_empty()
}

/// In forms that mean something on a computer with other paths. A list that cannot be read stays as it was `told`.
fn exclusions_in(table: &Value, vault: &Path, told: &Exclusions) -> Exclusions {
    let list = |key: &str| table.get(key).map_or(Some(Vec::new()), |list| Vec::<String>::deserialize(list).ok());
    let with_names = |entry: String| {
        let folder = with_home(entry.trim());
        let folder = Some(Path::new(&folder)).filter(|folder| folder.has_root() && entry.trim() != "~");
        let name = folder.and_then(Path::file_name).map(|name| name.to_string_lossy().into_owned());
        [entry].into_iter().chain(name).chain(folder.into_iter().flat_map(git::repository_names)).collect::<Vec<_>>()
    };
    let from_top = |entry: String| match Path::new(&with_home(entry.trim())).strip_prefix(vault) {
        Ok(inside) => format!("/{}", inside.display()),
        Err(_) => entry,
    };
    let mut no_capture =
        list("no_capture").map_or(told.no_capture.clone(), |it| it.into_iter().flat_map(with_names).collect());
    no_capture.dedup();
    let no_recall = list("no_recall").map_or(told.no_recall.clone(), |it| it.into_iter().map(from_top).collect());
    Exclusions { stamp: 0, no_capture, no_recall }
}
