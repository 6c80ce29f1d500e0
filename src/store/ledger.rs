//! What this device remembers that belongs to no one note.

use std::collections::{BTreeMap, BTreeSet};

use serde::{Deserialize, Serialize};

use crate::note::{DeviceId, Heads, Millis, Needle, NoteId, VaultId};
use crate::report::Harm;

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Ledger {
    pub vault: VaultId,
    pub device: DeviceId,
    /// Counts stored changes, local and received.
    pub sequence: u64,
    /// Counts changes to the folder, in step with its marker.
    pub generation: u64,
    /// When this device got its first peer. 0 if that is not known.
    pub paired: Millis,
    pub joining: Option<Joining>,
    #[serde(flatten)]
    pub brake: BrakeLog,
    pub contacts: BTreeMap<DeviceId, Contact>,
    pub mailboxes: BTreeMap<String, MailboxRecord>,
    /// Counts the histories erased here, so that copies of note text elsewhere can be dropped.
    pub purges: u64,
    /// How many of them are known to have left the store's files.
    pub scrubbed: u64,
    /// The texts that peers have purged, until they have been removed here too.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub texts_to_purge: Vec<Needle>,
    /// False until the modes of all files have been read once.
    pub reads_modes: bool,
    /// False until the merges that an older release left in the store have records.
    pub records_merges: bool,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct BrakeLog {
    /// Recent losses that were taken in, which count towards the brake.
    pub losses: Vec<Loss>,
    /// When the brake came on.
    pub braked: Option<Millis>,
}

/// How the last visit to a mailbox went. 0.1 stored the first two fields as an array, so they keep their order.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct MailboxRecord {
    /// The last visit without an error.
    pub exchanged: Option<Millis>,
    pub error: Option<String>,
    pub incomplete: Option<String>,
    /// For how many removed devices the mail there has been taken back.
    pub removals_heeded: usize,
    pub copy: Option<CopyRecord>,
    pub copy_error: Option<String>,
    /// The peers that had left no mail there.
    pub absent: Vec<DeviceId>,
    /// What `recover` found there.
    pub parts: Vec<PartRecord>,
    /// The devices whose parts there may hold what this device lacks.
    pub unread_parts: BTreeSet<DeviceId>,
}

/// One device's part of a recovery copy, as `recover` found it.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct PartRecord {
    pub key: DeviceId,
    pub writer: DeviceId,
    pub time: Millis,
    /// The digest of the files that were in sight. 0 if none were.
    pub listing: u64,
    pub outcome: PartRead,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum PartRead {
    /// Some of it was missing or damaged.
    Short,
    /// Nothing is known to be missing, but more may be on its way.
    InSight,
    /// The files were those that its head goes with, and all that they hold is in the replica.
    Exactly,
}

/// When the recovery copy in a mailbox last held all that this device did.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct CopyRecord {
    pub key: DeviceId,
    pub time: Millis,
    pub sequence: u64,
}

/// The folder holds files whose notes this store lacks. Nothing is taken in or written until a peer has sent them.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Joining {
    /// An older copy, and the last git commit that it shares with the inviter's.
    Copy { commit: Option<String> },
    /// The store was restored from a backup or rebuilt.
    Rewound,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Loss {
    pub time: Millis,
    pub note: NoteId,
    /// The version before the loss.
    pub heads: Heads,
    #[serde(default)]
    pub harm: Harm,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Contact {
    pub last_synced: Option<Millis>,
    pub last_mail: Option<Millis>,
    /// The peer has confirmed every change up to this sequence number, at this time on its own clock.
    pub confirmed: u64,
    pub confirmed_at: Millis,
    /// Why it refused us, or we it.
    pub problem: Option<String>,
    /// The address that the user named when pairing, which the peer may not know as its own.
    pub address: Option<String>,
    /// The newest protocol that it has used, on a link or in mail.
    pub protocol: Option<u32>,
    /// How long this device's last dial to it took.
    pub dial_took: Millis,
}

impl Contact {
    pub fn was_heard(&self) -> bool {
        self.last_synced.or(self.last_mail).is_some()
    }

    pub fn heard_speak(&mut self, protocol: u32) {
        if self.protocol < Some(protocol) {
            // What was wrong before it was upgraded may be so no longer.
            (self.protocol, self.problem) = (Some(protocol), None);
        }
    }
}
