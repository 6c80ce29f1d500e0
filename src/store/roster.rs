//! The vault's devices. Every device holds the list, and any two lists merge.

use std::collections::{BTreeMap, BTreeSet};

use serde::{Deserialize, Serialize};

use crate::choices::{Choice, Exclusions};
use crate::note::{DeviceId, DeviceTag, Hash, Millis};

/// Of two entries for one device the greater wins, so `stamp` comes first.
#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Member {
    pub stamp: Millis,
    pub name: String,
    pub addresses: Vec<String>,
    pub relay: Option<String>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct SharedMailbox {
    pub stamp: Millis,
    pub in_use: bool,
}

/// One device's `.gitignore` files, which every device's export goes by. The greater wins, as for a member.
#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct IgnoreRules {
    pub stamp: Millis,
    /// The text by its folder. `None` for a file that could not be read.
    pub files: BTreeMap<String, Option<String>>,
}

/// The latest is in force.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct RecoveryKey {
    pub stamp: Millis,
    pub made_on: DeviceId,
}

/// How a device was removed, which tells `recover` what to make of its part of the recovery copy.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Departure {
    /// A part that was written by then is read. 0 for a device that may have been in other hands.
    pub time: Millis,
    /// Its part is known to hold what no device has read yet.
    pub is_awaited: bool,
}

/// A purged text on its way to one device, which alone can open it.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct PurgeOrder {
    pub device: DeviceId,
    /// Empty once that device has taken it.
    pub sealed: Vec<u8>,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Roster {
    /// Removed devices stay, so that history can name them.
    pub members: BTreeMap<DeviceId, Member>,
    /// Only grows.
    pub removed: BTreeSet<DeviceId>,
    /// Git mailboxes by URL. A folder has another path on each device, so it is not shared.
    pub mailboxes: BTreeMap<String, SharedMailbox>,
    /// Those of a device that has gone stay.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub ignore_rules: BTreeMap<DeviceId, IgnoreRules>,
    /// By their public halves. Those that were replaced stay, so that their copies can be found and removed.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub recovery_keys: BTreeMap<DeviceId, RecoveryKey>,
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub departures: BTreeMap<DeviceId, Departure>,
    /// By the public half of the key that each was sealed with.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub purge_orders: BTreeMap<DeviceId, PurgeOrder>,
    /// By name.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub choices: BTreeMap<String, Choice>,
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub exclusions: BTreeMap<DeviceId, Exclusions>,
}

impl Roster {
    pub fn merge(&mut self, other: Self) {
        fn keep_greater<K: Ord, V: Ord + Clone>(ours: &mut BTreeMap<K, V>, theirs: BTreeMap<K, V>) {
            for (key, value) in theirs {
                ours.entry(key).and_modify(|held| *held = held.clone().max(value.clone())).or_insert(value);
            }
        }
        keep_greater(&mut self.members, other.members);
        keep_greater(&mut self.mailboxes, other.mailboxes);
        keep_greater(&mut self.ignore_rules, other.ignore_rules);
        keep_greater(&mut self.recovery_keys, other.recovery_keys);
        keep_greater(&mut self.choices, other.choices);
        keep_greater(&mut self.exclusions, other.exclusions);
        self.removed.extend(other.removed);
        other.departures.into_iter().for_each(|(device, departure)| self.note_departure(device, departure));
        for (id, order) in other.purge_orders {
            if order.sealed.is_empty() || !self.purge_orders.contains_key(&id) {
                self.purge_orders.insert(id, order);
            }
        }
        self.drop_orders_of_removed();
    }

    pub fn remove(&mut self, device: DeviceId, departure: Departure) {
        self.removed.insert(device);
        self.note_departure(device, departure);
        self.drop_orders_of_removed();
    }

    /// The more careful time stands, and a part that has been read once stays so.
    fn note_departure(&mut self, device: DeviceId, new: Departure) {
        let known = self.departures.entry(device).or_insert(new);
        (known.time, known.is_awaited) = (known.time.min(new.time), known.is_awaited && new.is_awaited);
    }

    /// A removed device takes none, and its key may be in other hands.
    fn drop_orders_of_removed(&mut self) {
        let orphaned = self.purge_orders.values_mut().filter(|order| self.removed.contains(&order.device));
        orphaned.for_each(|order| order.sealed.clear());
    }

    /// Whether the device was removed, and nothing that it wrote is to be read.
    pub fn is_distrusted(&self, device: DeviceId) -> bool {
        self.removed.contains(&device) && self.departures.get(&device).is_none_or(|departure| departure.time == 0)
    }

    pub fn admits(&self, device: DeviceId) -> bool {
        self.members.contains_key(&device) && !self.removed.contains(&device)
    }

    /// The public half of the recovery key in force.
    pub fn recovery_key(&self) -> Option<DeviceId> {
        self.recovery_keys.iter().max_by_key(|(key, made)| (made.stamp, **key)).map(|(key, _)| *key)
    }

    /// Lets in a device that the recovery key vouches for. Its own entry, with its name, replaces this one.
    pub fn enrol(&mut self, device: DeviceId) {
        self.members.entry(device).or_insert(Member { name: format!("{device:.8}"), ..Member::default() });
    }

    pub fn active(&self) -> impl Iterator<Item = (DeviceId, &Member)> {
        self.members.iter().filter(|(id, _)| !self.removed.contains(id)).map(|(id, member)| (*id, member))
    }

    pub fn name(&self, tag: DeviceTag) -> String {
        let member = self.members.iter().find(|(id, _)| id.tag() == tag);
        member.map_or_else(|| format!("{tag:.8}"), |(_, member)| member.name.clone())
    }

    /// `wanted`, or `wanted-2` and so on if another device has it.
    pub fn free_name(&self, wanted: &str, device: DeviceId) -> String {
        let is_taken = |name: &str| {
            self.active().any(|(id, member)| id != device && member.name.to_lowercase() == name.to_lowercase())
        };
        let numbered = (2..).map(|number| format!("{wanted}-{number}"));
        [wanted.to_owned()].into_iter().chain(numbered).find(|name| !is_taken(name)).unwrap_or_default()
    }

    pub fn digest(&self) -> u64 {
        u64::from_le_bytes(Hash::of(&serde_json::to_vec(self).unwrap_or_default()).start())
    }
}

/// Names appear in hook output, commit authors and file names, so they are short and plain.
pub fn check_device_name(name: &str) -> anyhow::Result<()> {
    let is_plain = |c: char| !c.is_control() && !"<>/\\\"".contains(c);
    let is_fit = (1..=64).contains(&name.chars().count()) && name.trim() == name && name.chars().all(is_plain);
    anyhow::ensure!(
        is_fit,
        "{name:?} cannot name a device: use 1 to 64 characters, without < > / \\ \" or outer spaces"
    );
    Ok(())
}
