//! How a replica stands, and whether its store is sound.

use std::path::PathBuf;

use anyhow::Result;

use super::scan::MAX_NOTE_BYTES;
use super::write_out::Obstacle;
use super::{Replica, Scope};
use crate::note::{DeviceId, NoteId, State, may_be_prose};
use crate::platform;
use crate::report::{PeerStatus, Skipped, Status, timestamp};

impl Replica {
    pub fn held(&self) -> Option<&str> {
        self.brake.reason()
    }

    /// Whether the store holds all that the folder does.
    pub fn is_complete(&self) -> bool {
        self.held().is_none() && self.is_scanned()
    }

    /// Whether a scan of the whole folder would find nothing that the watcher does not tell.
    pub fn is_scanned(&self) -> bool {
        self.ledger.joining.is_none() && self.transient.scanned
    }

    pub fn live_count(&self) -> usize {
        self.index.live_count()
    }

    /// Files that wait to be taken in or written.
    pub fn pending(&self) -> usize {
        let waits =
            |id: &&NoteId| !matches!(self.transient.unwritten.get(id), Some(Obstacle::Filtered | Obstacle::Lasting(_)));
        let unwritten = self.index.due.iter().filter(waits).filter(|id| !self.index.is_current(**id));
        let is_waiting =
            |id: &NoteId| self.index.record(*id).is_some_and(|record| self.transient.waiting.contains(&record.path));
        unwritten.filter(|id| !is_waiting(id)).count() + self.transient.waiting.len()
    }

    pub fn status(&self, vault: PathBuf, is_connected: impl Fn(DeviceId) -> bool) -> Result<Status> {
        let (mut peers, mut problems) = (Vec::new(), Vec::new());
        for id in self.peers() {
            let contact = self.ledger.contacts.get(&id).cloned().unwrap_or_default();
            let name = self.roster.name(id.tag());
            problems.extend(contact.problem.map(|problem| format!("No sync with {name}: {problem}.")));
            let (last_synced, last_mail) = (contact.last_synced.map(timestamp), contact.last_mail.map(timestamp));
            peers.push(PeerStatus {
                name,
                connected: is_connected(id),
                last_synced,
                last_mail,
                waiting: contact.confirmed < self.ledger.sequence,
            });
        }
        peers.sort_by(|one, other| one.name.cmp(&other.name));
        if self.roster.removed.contains(&self.ledger.device) {
            problems.push("This device was removed from the vault.".into());
        }
        if self.ledger.joining.is_some() {
            let source = if peers.is_empty() {
                "the recovery copy; reach the mailbox"
            } else {
                "a peer's notes; turn a peer on"
            };
            problems.push(format!("The files here wait to be matched with {source} and run `brain sync --once`."));
        }
        problems.extend(self.git_problem());
        if !self.is_scrubbed() {
            problems.push("Purged text stays in brain's store until another program stops reading that.".into());
        }
        Ok(Status {
            device: self.roster.name(self.ledger.device.tag()),
            vault,
            daemon: false,
            files: self.index.file_count(),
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

    /// Those of these notes whose files still hold an earlier version.
    pub(super) fn not_yet_written(&self, notes: &[NoteId]) -> Vec<Skipped> {
        let describe = |id: &NoteId| {
            let record = self.index.record(*id).filter(|_| !self.index.is_current(*id))?;
            let reason = match self.transient.unwritten.get(id) {
                Some(Obstacle::Lasting(reason) | Obstacle::Passing(reason)) => reason,
                Some(Obstacle::Filtered) => "this device ignores that file",
                None => "it was saved just now, and is written in a moment",
            };
            Some(Skipped { path: record.path.to_string(), reason: reason.to_owned() })
        };
        notes.iter().filter_map(describe).collect()
    }

    fn skipped(&self) -> Vec<Skipped> {
        let unread =
            self.transient.unread.iter().map(|(path, reason)| Skipped { path: path.clone(), reason: reason.clone() });
        let unwritten = self.transient.unwritten.iter().filter_map(|(id, obstacle)| {
            let (Obstacle::Lasting(reason) | Obstacle::Passing(reason)) = obstacle else { return None };
            Some(Skipped { path: self.index.note(*id)?.path.to_string(), reason: reason.clone() })
        });
        let mut skipped: Vec<Skipped> = unread.chain(unwritten).collect();
        skipped.sort_by(|one, other| one.path.cmp(&other.path));
        skipped.dedup_by(|one, other| one.path == other.path);
        skipped
    }

    /// Files that sync here but could not be written on Windows or a disk that folds case, or that do not merge.
    pub fn unportable(&self) -> Vec<Skipped> {
        let (mut found, mut folded) = (Vec::new(), std::collections::HashMap::new());
        for (_, note) in self.index.notes().filter(|(_, note)| note.state.is_alive()) {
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

    /// Reads every document and current blob. Returns what was damaged and is now set aside, and SQLite's own faults.
    pub fn verify(&mut self) -> Result<(Vec<String>, Vec<String>)> {
        let (mut faults, broken) = (Vec::new(), self.store.faults()?);
        self.step(|replica| {
            for (id, note) in replica.index.notes().map(|(id, note)| (id, note.clone())).collect::<Vec<_>>() {
                if replica.document(id)?.is_none() {
                    faults.push(format!("the history of {} was damaged", note.path));
                } else if let State::Blob(blob) = note.state
                    && !replica.transient.wanted_blobs.contains_key(&id)
                    && !replica.blobs.is_sound(blob)
                {
                    faults.push(format!("the stored copy of {} was damaged", note.path));
                    replica.blobs.remove(&[blob.hash].into())?;
                    let from_file =
                        replica.disk.open(&note.path).and_then(|mut file| replica.blobs.import(blob.hash, &mut file));
                    if !from_file.unwrap_or(false) {
                        replica.note_wanted_blob(id);
                    }
                }
                replica.cache.trim();
            }
            Ok(())
        })?;
        self.refresh(Scope::Everything).map(|()| (faults, broken))
    }
}
