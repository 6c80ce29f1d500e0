//! Removes one text from every note, and erases every history that holds it.
//!
//! The text itself is sent nowhere. Each purge says where it stood in the erased history, so a peer that still has
//! that history reads it from there, and removes it from the notes that only it holds.

use std::collections::{BTreeSet, HashSet};
use std::io::read_to_string;

use anyhow::Result;
use serde::{Deserialize, Serialize};

use super::scan::MAX_NOTE_BYTES;
use super::{Replica, Scope};
use crate::note::{BlobRef, Document, Edit, Hash, Needle, NoteId, NotePath, State};
use crate::report::Skipped;

/// No path in it holds the text.
#[derive(Debug, Default, Serialize, Deserialize)]
pub struct TextPurged {
    pub notes: Vec<PurgedNote>,
    /// Files that still hold the text.
    pub left: Vec<Skipped>,
    /// Files that could not be searched.
    pub unsearched: Vec<Skipped>,
}

#[derive(Debug, Serialize, Deserialize)]
pub struct PurgedNote {
    pub path: NotePath,
    pub versions: usize,
    /// The text was in the present file or its name, and not only in its history.
    pub edited: bool,
}

/// The texts that peers have purged: learned from an arrival, then followed here, then handed to the node.
#[derive(Default)]
pub struct PeerPurges {
    learned: Vec<Needle>,
    followed: Vec<Needle>,
}

impl PeerPurges {
    /// `new` is the higher epoch that replaces `old`.
    pub fn learn(&mut self, old: &Document, new: &Document) {
        let places = new.purge().into_iter().flat_map(|(_, purge)| &purge.texts);
        for needle in places.filter_map(|spots| old.needle_at(spots)) {
            if !self.learned.contains(&needle) {
                self.learned.push(needle);
            }
        }
    }
}

impl Replica {
    pub fn purge_text(&mut self, needle: &Needle, dry_run: bool) -> Result<TextPurged> {
        self.step(|replica| {
            let blobs = replica.blobs.holding(needle)?;
            let (mut purged, mut erased) = (TextPurged::default(), Vec::new());
            for id in replica.notes_holding(needle, &blobs)? {
                erased.extend(replica.purge_text_in(id, needle, &blobs, dry_run, &mut purged)?.then_some(id));
                replica.cache.trim();
            }
            if !dry_run {
                // Also when no note held it, an agent may have read it.
                replica.ledger.purges += 1;
                replica.commit()?;
                replica.remove_unused_blobs(blobs)?;
                replica.write_out()?;
                purged.left.extend(replica.not_yet_written(&erased));
            }
            purged.unsearched = replica.unsearched();
            for file in purged.left.iter_mut().chain(&mut purged.unsearched) {
                file.path = needle.removed_from(&file.path);
            }
            purged.notes.sort_by(|one, other| one.path.cmp(&other.path));
            Ok(purged)
        })
    }

    /// Call it once all that a peer sent is in, or notes whose purge is on its way would be purged twice.
    pub fn follow_purges(&mut self) {
        while let Some(needle) = self.peer_purges.learned.pop() {
            // A failure here must not stop the sync.
            match self.refresh(Scope::Everything).and_then(|()| self.purge_text(&needle, false)) {
                Ok(purged) => purged.left.iter().for_each(|file| {
                    tracing::warn!("a text that a peer has purged is still in {}: {}", file.path, file.reason);
                }),
                Err(error) => tracing::warn!("cannot remove a text that a peer has purged: {error:#}"),
            }
            self.peer_purges.followed.push(needle);
        }
    }

    /// The texts that were removed here on a peer's word, and may still be in state that is not the replica's.
    pub fn take_followed_purges(&mut self) -> Vec<Needle> {
        std::mem::take(&mut self.peer_purges.followed)
    }

    fn notes_holding(&mut self, needle: &Needle, blobs: &HashSet<Hash>) -> Result<BTreeSet<NoteId>> {
        let mut notes = BTreeSet::new();
        for hash in blobs {
            notes.extend(self.store.notes_mentioning(&hash.to_string())?);
        }
        for id in self.index.notes().map(|(id, _)| id).collect::<Vec<_>>() {
            notes.extend(self.document(id)?.is_some_and(|document| document.holds(needle)).then_some(id));
            self.cache.trim();
        }
        Ok(self.with_merged_twins(notes))
    }

    /// Tells whether the note's history was erased.
    fn purge_text_in(
        &mut self,
        id: NoteId,
        needle: &Needle,
        blobs: &HashSet<Hash>,
        dry_run: bool,
        purged: &mut TextPurged,
    ) -> Result<bool> {
        let (Some(document), Some(note)) = (self.document(id)?, self.index.note(id).cloned()) else { return Ok(false) };
        let path = needle.removed_from_path(&note.path);
        let mut edit = Edit { path: (path != note.path).then_some(&path), ..Edit::default() };
        let text = (note.state == State::Text).then(|| document.text()).filter(|text| needle.is_in(text));
        let text = text.map(|text| needle.removed_from(&text));
        (edit.text, edit.state) = (text.as_deref(), text.as_ref().map(|_| State::Text));
        if let State::Blob(blob) = note.state
            && blobs.contains(&blob.hash)
        {
            edit.state = self.blob_without(blob, needle, dry_run)?.map(State::Blob);
            if edit.state.is_none() {
                let reason =
                    "it is no UTF-8 text of up to 8 MiB, so brain cannot edit it; delete it and run this again";
                purged.left.push(Skipped { path: path.to_string(), reason: reason.into() });
                if edit.path.is_none() && document.changes().len() == 1 {
                    return Ok(false);
                }
            }
        }
        let edited = edit.state.is_some() || edit.path.is_some();
        if !matches!(note.state, State::Merged(_)) {
            let (versions, edited) = (document.changes().len(), edited && note.state.is_alive());
            purged.notes.push(PurgedNote { path: path.clone(), versions, edited });
        }
        if dry_run {
            return Ok(false);
        }
        if edited {
            self.amend(id, edit)?;
        }
        self.edit_record(id, |record| record.saved = 0);
        self.erase_removing(id, document.locate(needle)).map(|_| true)
    }

    /// A canvas or a script is text too. `None` for other bytes, which cutting would damage.
    fn blob_without(&mut self, blob: BlobRef, needle: &Needle, dry_run: bool) -> Result<Option<BlobRef>> {
        let file = self.blobs.open(blob.hash)?;
        let text = (blob.size <= MAX_NOTE_BYTES).then(|| read_to_string(file).ok()).flatten();
        let Some(text) = text.filter(|text| !text.contains('\0')).map(|text| needle.removed_from(&text)) else {
            return Ok(None);
        };
        let blob = BlobRef { hash: Hash::of(text.as_bytes()), size: text.len() as u64 };
        Ok((dry_run || self.blobs.import(blob.hash, &mut text.as_bytes())?).then_some(blob))
    }

    fn unsearched(&self) -> Vec<Skipped> {
        let unread = self.transient.unread.iter().map(|(path, reason)| (path.clone(), reason.as_str()));
        let waiting = self.transient.waiting.iter().map(|path| (path.to_string(), "it is being saved"));
        let absent = self.transient.wanted_blobs.keys().filter_map(|id| self.index.note(*id));
        let absent = absent.map(|note| (note.path.to_string(), "its content has not reached this device"));
        unread.chain(waiting).chain(absent).map(|(path, reason)| Skipped { path, reason: reason.into() }).collect()
    }
}
