//! What an export changes in the backup, and what it leaves because another device may know better.

use std::collections::{HashMap, HashSet};

use anyhow::Result;
use jiff::Timestamp;

use super::commits::{ExportedVersion, Records, TreeEdit};
use super::import::signed_name;
use super::repository::Repository;
use super::vault_files::VaultFiles;
use crate::git::{Tree, TreeEntry};
use crate::note::NotePath;
use crate::report::{FileEntry, PeerStatus, Skipped};
use crate::store::Catalog;
use crate::vault::Folder;

pub struct Comparison<'a> {
    pub repository: &'a Repository,
    pub folder: &'a Folder,
    pub catalog: &'a Catalog,
    pub peers: &'a [PeerStatus],
}

impl Comparison<'_> {
    /// The changes that `tree`, the files of `base`, needs; and the differences that stay.
    pub fn changes(
        &self,
        vault_files: &VaultFiles,
        base: Option<&str>,
        tree: &Tree,
    ) -> Result<(Vec<TreeEdit>, Vec<Skipped>)> {
        let (written, absent) = (self.written(vault_files, tree), self.absent(vault_files, tree));
        if written.is_empty() && absent.is_empty() {
            return Ok(Default::default());
        }
        let records = self.records(base)?;
        let (mut changes, mut skipped) = (Vec::new(), Vec::new());
        let mut skip = |path: &NotePath, reason: String| skipped.push(Skipped { path: path.to_string(), reason });

        let mut candidates = Vec::new();
        let mut arrivals = HashMap::new();
        for (path, git_path, entry) in written {
            let mut above =
                path.folders().chain([path.as_str()]).filter_map(|at| tree.get(&self.repository.git_path_of(at)));
            if above.any(|entry| !entry.is_file()) {
                skip(path, "the repository has a submodule or a link in its place".into());
                continue;
            }
            let (device, time) = self.credit(self.catalog.file(path.as_str())?.filter(|latest| !latest.deleted));
            arrivals.insert(entry.id.clone(), (device.clone(), time));
            candidates.push((path.clone(), TreeEdit { git_path, entry: Some(entry), device, time }));
        }
        for (path, git_path, entry) in absent {
            let latest = self.catalog.file(path.as_str())?;
            let record = records.of(git_path, Some(entry)).next();
            let moved = arrivals.get(&entry.id);
            // Before we have synced after the export, only the same bytes under a new name show that we had the file.
            let had = |record: &ExportedVersion| {
                self.has_heard(record, record.exported) || (moved.is_some() && self.has_heard(record, record.changed))
            };
            let (device, time) = match latest {
                Some(latest) if latest.deleted => (latest.device, latest.time),
                // Received, and not written yet.
                Some(_) if !vault_files.files.contains_key(&path) => continue,
                // Renamed. The catalog knows a note only by its new name.
                _ if vault_files.ever_held(&path) || record.is_some_and(had) => {
                    moved.cloned().unwrap_or_else(|| self.credit(None))
                }
                _ => {
                    let stranger = || "it is in the backup, but has never been in this vault".to_owned();
                    skip(&path, record.and_then(|record| self.exporting_peer(record)).map_or_else(stranger, ahead));
                    continue;
                }
            };
            candidates.push((path, TreeEdit { git_path: git_path.to_vec(), entry: None, device, time }));
        }
        for (path, change) in candidates {
            match self.peer_ahead(&records, &change, tree) {
                Some(peer) => skip(&path, ahead(peer)),
                None => changes.push(change),
            }
        }
        drop_deletions_of_new_folders(&mut changes);
        Ok((changes, skipped))
    }

    /// The vault's files that the tree lacks or has otherwise.
    fn written<'h>(&self, vault_files: &'h VaultFiles, tree: &Tree) -> Vec<(&'h NotePath, Vec<u8>, TreeEntry)> {
        let differing = vault_files.files.iter().filter_map(|(path, entry)| {
            let git_path = self.repository.git_path_of(path.as_str());
            let entry = match tree.get(&git_path) {
                Some(old) if old.id == entry.id => return None,
                Some(old) => TreeEntry { mode: old.mode.clone(), ..entry.clone() },
                None => entry.clone(),
            };
            Some((path, git_path, entry))
        });
        differing.collect()
    }

    /// The tree's files that would sync, and that the vault is known not to have under that spelling.
    fn absent<'t>(&self, vault_files: &VaultFiles, tree: &'t Tree) -> Vec<(NotePath, &'t [u8], &'t TreeEntry)> {
        let files = tree.iter().filter(|(_, entry)| entry.is_file());
        let notes = files
            .filter_map(|(git_path, entry)| Some((self.repository.note_at(git_path)?, git_path.as_slice(), entry)));
        let absent = notes.filter(|(path, git_path, _)| {
            let is_present =
                vault_files.files.contains_key(path) && self.repository.git_path_of(path.as_str()) == *git_path;
            !is_present && self.folder.admits(path) && !vault_files.must_leave(path)
        });
        absent.collect()
    }

    fn records(&self, base: Option<&str>) -> Result<Records> {
        let Some(base) = base.filter(|_| !self.peers.is_empty()) else { return Ok(Records::default()) };
        let devices = self.peers.iter().map(|peer| peer.name.clone()).chain([self.catalog.device().to_owned()]);
        Records::read(self.repository, base, &devices.collect::<Vec<_>>())
    }

    /// A save that has not been taken in yet is this device's, and new.
    fn credit(&self, latest: Option<FileEntry>) -> (String, Timestamp) {
        latest.map_or_else(|| (self.catalog.device().into(), Timestamp::now()), |latest| (latest.device, latest.time))
    }

    /// The peer whose version `change` would replace with an older one. Were it made, the two would take turns.
    fn peer_ahead(&self, records: &Records, change: &TreeEdit, tree: &Tree) -> Option<&PeerStatus> {
        let theirs = records.of(&change.git_path, tree.get(&change.git_path)).next()?;
        // A merge keeps the time of its later side, so at equal times the text that is new to the backup is the merge.
        let is_new = || records.of(&change.git_path, change.entry.as_ref()).all(|ours| ours.changed != change.time);
        let is_later = change.time > theirs.changed || (change.time == theirs.changed && is_new());
        self.exporting_peer(theirs).filter(|_| !is_later && !self.has_heard(theirs, theirs.exported))
    }

    fn exporting_peer(&self, record: &ExportedVersion) -> Option<&PeerStatus> {
        self.peers.iter().find(|peer| signed_name(&peer.name) == record.exporter)
    }

    /// Whether we hold all that the peer who exported held at that time.
    fn has_heard(&self, record: &ExportedVersion, since: Timestamp) -> bool {
        self.exporting_peer(record).is_some_and(|peer| peer.last_synced.max(peer.last_mail) > Some(since))
    }
}

fn ahead(peer: &PeerStatus) -> String {
    format!("{} exported a later change, which has not reached this device", peer.name)
}

/// A folder replaces a file of its name by itself, and deleting that name in a later commit would take the folder.
fn drop_deletions_of_new_folders(changes: &mut Vec<TreeEdit>) {
    let mut folders = HashSet::new();
    for change in changes.iter().filter(|change| change.entry.is_some()) {
        let slashes = change.git_path.iter().enumerate().filter(|(_, byte)| **byte == b'/');
        folders.extend(slashes.map(|(at, _)| change.git_path[..at].to_vec()));
    }
    changes.retain(|change| change.entry.is_some() || !folders.contains(&change.git_path));
}
