//! How a replica stands, and whether its store is sound.

use std::path::PathBuf;

use anyhow::Result;

use super::read::{MAX_NOTE_BYTES, git_problem};
use super::{Held, Replica, conflicts};
use crate::note::{DeviceId, NoteId, State, may_be_prose};
use crate::platform;
use crate::report::{ListedConflict, PeerStatus, Skipped, Status, timestamp};

impl Replica {
    /// Why the brake is on, if it is.
    pub fn held(&self) -> Option<&str> {
        self.brake.reason()
    }

    /// Whether the store holds all that the folder does.
    pub fn is_complete(&self) -> bool {
        self.held().is_none() && self.is_scanned()
    }

    /// Whether a scan of the whole folder would find nothing that the watcher does not tell.
    pub fn is_scanned(&self) -> bool {
        self.core.ledger.joining.is_none() && self.reader.has_scanned
    }

    pub fn live_count(&self) -> usize {
        self.core.index.live_count()
    }

    /// Files that wait to be taken in or written.
    pub fn pending(&self) -> usize {
        let (index, waiting) = (&self.core.index, self.reader.waiting());
        let is_unwritten = |id: &NoteId| !index.is_current(*id) && !self.writer.is_given_up(*id);
        let is_waiting = |id: &NoteId| index.record(*id).is_some_and(|record| waiting.contains(&record.path));
        index.due_notes().filter(|id| is_unwritten(id) && !is_waiting(id)).count() + waiting.len()
    }

    /// Fails if the brake is not on.
    pub fn held_losses(&self) -> Result<Held> {
        self.brake.held(&self.core)
    }

    /// Whether the brake waits for a folder that has come back since. No watcher tells of that.
    pub fn folder_is_back(&self) -> bool {
        self.brake.waits_for_folder() && self.core.marker().is_ok()
    }

    pub fn conflicts(&self) -> Result<Vec<ListedConflict>> {
        Ok(conflicts::list(&self.core)?.into_iter().map(|open| open.listed).collect())
    }

    /// What SQLite finds wrong with its own file.
    pub fn store_faults(&self) -> Result<Vec<String>> {
        self.core.store.faults()
    }

    pub fn status(&self, vault: PathBuf, is_connected: impl Fn(DeviceId) -> bool) -> Result<Status> {
        let (mut peers, mut problems) = (Vec::new(), Vec::new());
        for id in self.peers() {
            let contact = self.core.ledger.contacts.get(&id).cloned().unwrap_or_default();
            let name = self.roster().name(id.tag());
            problems.extend(contact.problem.map(|problem| format!("No sync with {name}: {problem}.")));
            let (last_synced, last_mail) = (contact.last_synced.map(timestamp), contact.last_mail.map(timestamp));
            peers.push(PeerStatus {
                name,
                connected: is_connected(id),
                held: false,
                last_synced,
                last_mail,
                waiting: contact.confirmed < self.core.ledger.sequence,
            });
        }
        peers.sort_by(|one, other| one.name.cmp(&other.name));
        if self.roster().removed.contains(&self.core.ledger.device) {
            problems.push("This device was removed from the vault.".into());
        }
        if self.core.ledger.joining.is_some() {
            let source = if peers.is_empty() {
                "the recovery copy; reach the mailbox"
            } else {
                "a peer's notes; turn a peer on"
            };
            problems.push(format!("The files here wait to be matched with {source} and run `brain sync --once`."));
        }
        problems.extend(git_problem(&self.core));
        if self.peer_purges.has_failed {
            problems
                .push("A text that another device has purged could not be removed here; run `brain doctor`.".into());
        }
        if !self.core.is_scrubbed() {
            problems.push("Purged text stays in brain's store until another program stops reading that.".into());
        }
        Ok(Status {
            device: self.roster().name(self.core.ledger.device.tag()),
            vault,
            daemon: false,
            files: self.core.index.vault_file_count(),
            pending: self.pending(),
            conflicts: self.conflicts()?.len(),
            held: self.held().map(str::to_owned),
            peers,
            mailboxes: Vec::new(),
            recovery: None,
            skipped: self.skipped(),
            problems,
        })
    }

    fn skipped(&self) -> Vec<Skipped> {
        let mut skipped = Vec::from_iter(self.reader.skipped().chain(self.writer.skipped(&self.core)));
        skipped.sort_by(|one, other| one.path.cmp(&other.path));
        skipped.dedup_by(|one, other| one.path == other.path);
        skipped
    }

    /// Files that sync here but could not be written on Windows or a disk that folds case, or that do not merge.
    pub fn unportable(&self) -> Vec<Skipped> {
        let (mut found, mut folded) = (Vec::new(), std::collections::HashMap::new());
        for (_, note) in self.core.index.notes().filter(|(_, note)| note.state.is_alive()) {
            let twin =
                folded.insert(note.path.as_str().to_lowercase(), &note.path).filter(|other| **other != note.path);
            let opaque = match note.state {
                State::Blob(_) if !may_be_prose(&note.path) => None,
                State::Blob(blob) if blob.size > MAX_NOTE_BYTES => Some("it is over 8 MiB"),
                State::Blob(_) => Some("it is not UTF-8 text, or is a drawing"),
                _ => None,
            };
            let reason = (note.path.as_str().split('/').find_map(platform::windows_objection))
                .or(twin.map(|twin| format!("it differs from {twin} only in letter case")))
                .or(opaque.map(|cause| format!("{cause}, so it travels whole and does not merge")));
            found.extend(reason.map(|reason| Skipped { path: note.path.to_string(), reason }));
        }
        found.sort_by(|one, other| one.path.cmp(&other.path));
        found
    }
}
