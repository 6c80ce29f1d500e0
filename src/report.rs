//! What commands report. The JSON form of each type is promised: add fields, never rename them.

use std::path::PathBuf;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use crate::conflict::ConflictKind;
use crate::note::NotePath;
use crate::platform::local_zone;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum SyncState {
    /// A peer confirmed that it stored all we have, and we hold all it has.
    Synced,
    /// No peer, but a mailbox was exchanged.
    Mailed,
    /// Neither. Edits are saved.
    Offline,
    /// The brake is on.
    Held,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct SyncReport {
    pub state: SyncState,
    pub sent: usize,
    pub received: usize,
    /// The peers that confirmed in this round.
    pub reached: Vec<String>,
    /// Why a peer that was not reached may be on all the same.
    pub relay: Option<String>,
    /// How things stand after the round.
    #[serde(flatten)]
    pub status: Status,
}

impl SyncReport {
    /// Whether it has reached a peer or a mailbox, and met no trouble.
    pub fn is_clean(&self) -> bool {
        let Status { problems, mailboxes, peers, .. } = &self.status;
        let has_mail_trouble =
            |it: &MailboxStatus| it.error.is_some() || it.incomplete.is_some() || it.copy_problem().is_some();
        matches!(self.state, SyncState::Synced | SyncState::Mailed)
            && problems.is_empty()
            && !mailboxes.iter().any(has_mail_trouble)
            && !peers.iter().any(|peer| peer.held)
    }
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Status {
    pub device: String,
    pub vault: PathBuf,
    pub daemon: bool,
    pub files: usize,
    /// Files that wait to be taken in or written.
    pub pending: usize,
    pub conflicts: usize,
    /// Why the brake is on, if it is.
    pub held: Option<String>,
    pub peers: Vec<PeerStatus>,
    pub mailboxes: Vec<MailboxStatus>,
    /// `None` if the vault has no recovery key.
    pub recovery: Option<RecoveryStatus>,
    pub skipped: Vec<Skipped>,
    /// Trouble that the user must mend, a sentence each. A peer that is merely off is not here.
    pub problems: Vec<String>,
}

impl Status {
    /// Goes before the brake's two answers, neither of which suits a vault that was only moved.
    pub fn advice_if_moved(&self) -> &'static str {
        if self.vault.exists() { "" } else { "If you moved the folder, `brain init` on its new place is enough. " }
    }
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct PeerStatus {
    pub name: String,
    pub connected: bool,
    /// It is connected, and its brake is on.
    pub held: bool,
    /// When both devices last confirmed over a direct link that they held the same.
    pub last_synced: Option<Timestamp>,
    /// When the newest mail that we have from this peer was written.
    pub last_mail: Option<Timestamp>,
    /// Whether we hold changes that this peer has not confirmed.
    pub waiting: bool,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct MailboxStatus {
    pub place: String,
    pub last_exchanged: Option<Timestamp>,
    pub error: Option<String>,
    /// Whose mail is not all in, because some of it is damaged or has not reached the mailbox.
    pub incomplete: Option<String>,
    /// When the recovery copy there last held all that this device did, and why it may not now.
    pub copied: Option<Timestamp>,
    pub copy_error: Option<String>,
    /// The peers that have left no mail there.
    pub no_mail_from: Vec<String>,
    /// The devices whose parts of the recovery copy there may hold what this device lacks.
    pub unread_parts: Vec<String>,
}

impl MailboxStatus {
    pub fn copy_problem(&self) -> Option<String> {
        let cause = self.copy_error.as_ref().filter(|_| self.error.is_none())?.trim_end_matches('.');
        Some(format!("The recovery copy in {} is not current: {cause}.", self.place))
    }

    pub fn unread_problem(&self) -> Option<String> {
        let (place, names) = (&self.place, self.unread_parts.join(" and "));
        (!names.is_empty()).then(|| {
            format!("The recovery copy in {place} may hold notes from {names} that are not here. Once it has all downloaded, run `brain recover` again.")
        })
    }

    pub fn absence(&self) -> Option<String> {
        let (place, names) = (&self.place, self.no_mail_from.join(" or "));
        (!names.is_empty()).then(|| {
            format!(
                "No mail from {names} has ever reached {place}. `brain mailbox list` there must show the same place."
            )
        })
    }
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct RecoveryStatus {
    /// When the key in force was made, and on which device.
    pub created: Timestamp,
    pub created_on: String,
    /// When the freshest copy last held all that this device did, and whether it still does.
    pub copied: Option<Timestamp>,
    pub current: bool,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Skipped {
    pub path: String,
    pub reason: String,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct ListedConflict {
    pub id: String,
    pub path: String,
    pub kind: ConflictKind,
    pub versions: Vec<ConflictVersion>,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct ConflictVersion {
    pub device: String,
    pub time: Timestamp,
    pub text: String,
    /// The note that choosing this version takes the edit to.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub carries_to: Option<String>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct LogEntry {
    pub id: String,
    pub path: String,
    pub time: Timestamp,
    pub device: String,
    pub by: WrittenBy,
    pub session: Option<String>,
    pub agent: Option<String>,
    pub action: Action,
    /// Where the note is now, if that is another path.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub moved_to: Option<String>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum WrittenBy {
    Agent,
    Editor,
    Brain,
}

impl WrittenBy {
    pub fn of(is_credited: bool, is_brains: bool) -> Self {
        match (is_credited, is_brains) {
            (true, _) => Self::Agent,
            (_, true) => Self::Brain,
            _ => Self::Editor,
        }
    }
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct BlamedLine {
    /// Counted from 1.
    pub line: usize,
    pub text: String,
    /// The latest first. Several if edits merged in it, and none if only a merge made it.
    pub writers: Vec<Authorship>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Authorship {
    /// The version, as in `brain log`.
    pub id: String,
    pub time: Timestamp,
    pub device: String,
    pub by: WrittenBy,
    pub session: Option<String>,
    pub agent: Option<String>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Action {
    Created,
    Edited,
    Renamed,
    Deleted,
    /// Edits that were made at once on several devices came together.
    Merged,
    /// `brain resume --restore` refused this content of the file. It was never the note's text.
    Declined,
}

/// What happened to a file that counts towards the brake.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Harm {
    #[default]
    Vanished,
    Emptied,
    Overwritten,
    WentBack,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct HarmedFile {
    pub path: String,
    pub harm: Harm,
    /// It was taken in before the brake came on.
    pub sent: bool,
}

/// A file's latest change.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct FileEntry {
    pub path: String,
    pub device: String,
    pub time: Timestamp,
    pub deleted: bool,
}

/// A time as people and models read it: absolute, to the second, in this machine's zone.
pub fn local_time(time: Timestamp) -> String {
    let zoned = time.to_zoned_datetime(local_zone());
    zoned.strftime("%Y-%m-%d %H:%M:%S %:z").to_string()
}

/// What became of the files that a joining device already had.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Adopted {
    pub only_here: Vec<NotePath>,
    pub merged: Vec<NotePath>,
    /// Older versions, old names and deleted notes, which gave way.
    pub outdated: Vec<NotePath>,
}

pub fn timestamp(millis: i64) -> Timestamp {
    Timestamp::from_millisecond(millis).unwrap_or_default()
}

pub fn counted(number: usize, noun: &str) -> String {
    format!("{number} {noun}{}", if number == 1 { "" } else { "s" })
}
