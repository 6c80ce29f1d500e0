//! The protobuf messages, and their conversion to types that are valid once made.

use anyhow::{Context, Result, ensure};

pub use self::generated::*;
use crate::note::{DeviceId, NoteId, Version};
use crate::{choices, replica, store};

mod generated {
    include!(concat!(env!("OUT_DIR"), "/brain.rs"));
}

/// Raised with the merge rules: digests cover only heads, so two releases could agree on them over different files.
pub const PROTOCOL: u32 = 3;
/// The oldest release that a hello asks to answer. It is then refused by name, which it could not do for itself.
pub const OLDEST_GREETED: u32 = 1;
pub const MAX_FRAME_BYTES: usize = 64 << 20;
/// A longer history travels in parts of this size, which is well under what git hosts allow in one file.
pub const PART_BYTES: usize = 4 << 20;

/// The length that a frame's four header bytes give.
pub fn frame_length(header: [u8; 4], limit: usize) -> Result<usize> {
    let length = u32::from_be_bytes(header) as usize;
    ensure!(length <= limit, "it sent a frame of {length} bytes, and the limit is {limit}");
    Ok(length)
}

pub fn framed(message: &impl prost::Message) -> Vec<u8> {
    let mut bytes = Vec::with_capacity(message.encoded_len() + 4);
    bytes.extend(u32::try_from(message.encoded_len()).unwrap_or(u32::MAX).to_be_bytes());
    message.encode_raw(&mut bytes);
    bytes
}

pub fn decode<M: prost::Message + Default>(bytes: &[u8]) -> Result<M> {
    M::decode(bytes).context("it sent a malformed frame")
}

pub fn digest(bytes: &[u8]) -> Result<u128> {
    Ok(u128::from_le_bytes(bytes.try_into().context("it sent a malformed digest")?))
}

impl NoteVersion {
    pub fn new(id: NoteId, version: &Version) -> Self {
        Self { id: id.into(), epoch: version.epoch, heads: version.heads.iter().map(|&head| head.into()).collect() }
    }

    pub fn read(&self) -> Result<(NoteId, Version)> {
        let mut heads = self.heads.iter().map(|head| head[..].try_into()).collect::<Result<Vec<_>>>()?;
        heads.sort_unstable();
        Ok((self.id[..].try_into()?, Version { epoch: self.epoch, heads }))
    }
}

impl From<replica::Update> for Update {
    fn from(update: replica::Update) -> Self {
        Self { version: Some(NoteVersion::new(update.id, &update.version)), changes: update.changes }
    }
}

impl Update {
    /// Cuts the changes into parts, keeps the last, and returns those before it.
    pub fn take_leading(&mut self) -> Vec<Vec<u8>> {
        let last = self.changes.split_off(self.changes.len().saturating_sub(1) / PART_BYTES * PART_BYTES);
        std::mem::replace(&mut self.changes, last).chunks(PART_BYTES).map(Vec::from).collect()
    }
}

impl Parcel {
    /// The names of the letters that it is made of.
    pub fn files(&self) -> impl Iterator<Item = &String> {
        self.leading.iter().map(|part| &part.name).chain([&self.name])
    }
}

impl Notes {
    /// Puts back what [`Update::take_leading`] took from the first update.
    pub fn after(mut self, mut leading: Vec<u8>) -> Self {
        if let Some(first) = self.updates.first_mut().filter(|_| !leading.is_empty()) {
            leading.append(&mut first.changes);
            first.changes = leading;
        }
        self
    }

    pub fn read(self) -> Result<Vec<replica::Update>> {
        let read = |update: Update| {
            let (id, version) = update.version.context("it sent a note with no version")?.read()?;
            Ok(replica::Update { id, version, changes: update.changes })
        };
        self.updates.into_iter().map(read).collect()
    }
}

impl From<&store::Roster> for Roster {
    fn from(roster: &store::Roster) -> Self {
        let members = roster.members.clone().into_iter().map(|(key, member)| {
            let store::Member { stamp, name, addresses, relay } = member;
            Member { key: key.into(), stamp, name, addresses, relay }
        });
        let mailboxes = roster.mailboxes.iter().map(|(url, mailbox)| SharedMailbox {
            url: url.clone(),
            stamp: mailbox.stamp,
            in_use: mailbox.in_use,
        });
        let choices =
            roster.choices.clone().into_iter().map(|(name, it)| Choice { name, stamp: it.stamp, value: it.value });
        let exclusions = roster.exclusions.clone().into_iter().map(|(device, exclusions)| {
            let choices::Exclusions { stamp, no_capture, no_recall } = exclusions;
            Exclusions { device: device.into(), stamp, no_capture, no_recall }
        });
        let ignore_rules = roster.ignore_rules.iter().map(|(device, rules)| IgnoreRules {
            device: (*device).into(),
            stamp: rules.stamp,
            files: rules.files.clone().into_iter().map(|(folder, text)| Gitignore { folder, text }).collect(),
        });
        let recovery_keys = roster.recovery_keys.iter().map(|(key, made)| RecoveryKey {
            key: (*key).into(),
            stamp: made.stamp,
            made_on: made.made_on.into(),
        });
        let departures = roster.departures.iter().map(|(device, departure)| Departure {
            device: (*device).into(),
            time: departure.time,
            is_awaited: departure.is_awaited,
        });
        let purge_orders = roster.purge_orders.iter().map(|(id, order)| PurgeOrder {
            id: (*id).into(),
            device: order.device.into(),
            sealed: order.sealed.clone(),
        });
        Self {
            departures: departures.collect(),
            purge_orders: purge_orders.collect(),
            members: members.collect(),
            choices: choices.collect(),
            exclusions: exclusions.collect(),
            removed: roster.removed.iter().map(|&key| key.into()).collect(),
            mailboxes: mailboxes.collect(),
            ignore_rules: ignore_rules.collect(),
            recovery_keys: recovery_keys.collect(),
        }
    }
}

impl Roster {
    pub fn read(self) -> Result<store::Roster> {
        let mut roster = store::Roster::default();
        for Member { key, stamp, name, addresses, relay } in self.members {
            store::check_device_name(&name)?;
            roster.members.insert(key[..].try_into()?, store::Member { stamp, name, addresses, relay });
        }
        roster.removed = self.removed.iter().map(|key| DeviceId::try_from(&key[..])).collect::<Result<_>>()?;
        let mailboxes = self.mailboxes.into_iter();
        roster.mailboxes = mailboxes
            .map(|SharedMailbox { url, stamp, in_use }| (url, store::SharedMailbox { stamp, in_use }))
            .collect();
        roster.choices = self
            .choices
            .into_iter()
            .map(|Choice { name, stamp, value }| (name, choices::Choice { stamp, value }))
            .collect();
        for Exclusions { device, stamp, no_capture, no_recall } in self.exclusions {
            roster.exclusions.insert(device[..].try_into()?, choices::Exclusions { stamp, no_capture, no_recall });
        }
        for IgnoreRules { device, stamp, files } in self.ignore_rules {
            let files = files.into_iter().map(|Gitignore { folder, text }| (folder, text)).collect();
            roster.ignore_rules.insert(device[..].try_into()?, store::IgnoreRules { stamp, files });
        }
        for RecoveryKey { key, stamp, made_on } in self.recovery_keys {
            let made = store::RecoveryKey { stamp, made_on: made_on[..].try_into()? };
            roster.recovery_keys.insert(key[..].try_into()?, made);
        }
        for Departure { device, time, is_awaited } in self.departures {
            roster.departures.insert(device[..].try_into()?, store::Departure { time, is_awaited });
        }
        for PurgeOrder { id, device, sealed } in self.purge_orders {
            roster
                .purge_orders
                .insert(id[..].try_into()?, store::PurgeOrder { device: device[..].try_into()?, sealed });
        }
        Ok(roster)
    }
}
