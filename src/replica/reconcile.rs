//! What follows from one note for others. Any device may take these steps, twice or late, with the same result.

use anyhow::Result;

use super::Replica;
use super::documents::Prepared;
use super::merging::conflicts::copy_id;
use crate::note::{Author, Change, ChangeId, Document, Edit, Hash, Meta, NoteId, NotePath, State};

impl Replica {
    pub(super) fn reconcile(&mut self, mut changed: Vec<NoteId>) -> Result<()> {
        changed.extend(self.follow_folders()?);
        let mut reconciled = Vec::new();
        while let Some(id) = changed.pop() {
            reconciled.push(id);
            match self.index.note(id).map(|note| note.state) {
                Some(State::Merged(into)) => changed.extend(self.forward(id, into)?),
                Some(State::Text | State::Blob(_)) => {
                    changed.extend(self.keep_losing_blobs(id)?);
                    self.merge_canvas(id)?;
                    changed.extend(self.merge_namesakes(id)?);
                }
                Some(State::Gone) | None => {}
            }
        }
        self.follow_suffixes(&reconciled)?;
        self.list_text_moved_twice(&reconciled)?;
        self.follow_moved_text()
    }

    /// Adds a change that every device derives alike, in the name of `cause`. Tells whether it is new here.
    pub(super) fn derive(&mut self, id: NoteId, parents: &[ChangeId], cause: &Change, edit: Edit) -> Result<bool> {
        let Some(mut document) = self.take_document(id)? else { return Ok(false) };
        let is_new = document.derive(parents, cause, edit)?;
        if is_new {
            self.store_document(id, document)?;
        }
        Ok(is_new)
    }

    /// Passes a merged note's changes on, late ones too. Returns the notes that changed.
    fn forward(&mut self, id: NoteId, into: NoteId) -> Result<Vec<NoteId>> {
        let Some(document) = self.document(id)? else { return Ok(Vec::new()) };
        if self.epoch(id) > 0 {
            return Ok(Vec::new());
        }
        let own = document.unmerged();
        // Two devices may each have merged it into another note.
        let marks = document
            .changes()
            .iter()
            .filter_map(|change| if let Some(State::Merged(other)) = change.state() { Some(other) } else { None });
        let mut changed = Vec::new();
        for target in marks.filter(|other| *other < id).collect::<std::collections::BTreeSet<_>>() {
            if self.epoch(target) > 0 {
                self.reapply_unsent(&own, target)?;
                self.erase(id)?;
                return Ok(vec![target]);
            }
            let mut whole = self.take_document(target)?.unwrap_or_else(Document::new);
            if whole.add(own.changes().to_vec())? {
                self.store_document(target, whole)?;
                changed.push(target);
            }
        }
        // The file stays where it is, and an editor that has it open never sees it go.
        if let Some(record) = self.index.record(id).cloned()
            && self.index.record(into).is_none()
            && own.has_all(&record.heads)
        {
            self.set_record(id, None);
            self.set_record(into, Some(record));
            changed.push(into);
        }
        Ok(changed)
    }

    pub(super) fn epoch(&self, id: NoteId) -> u64 {
        self.index.note(id).map_or(0, |note| note.version.epoch)
    }

    /// Gives each losing version of a file a note of its own. Every device makes the very same change.
    fn keep_losing_blobs(&mut self, id: NoteId) -> Result<Vec<NoteId>> {
        if self.cache.plain.contains_key(&id) {
            return Ok(Vec::new());
        }
        let Some(document) = self.document(id)?.filter(|document| document.has_merged()) else { return Ok(Vec::new()) };
        let (identity, mut copies) = (document.identity()?, Vec::new());
        for (loser, state) in &identity.rivals {
            let (State::Blob(blob), copy) = (state, copy_id(loser)) else { continue };
            if self.index.note(copy).is_some() {
                continue;
            }
            let original = document.at(&[loser.id]).identity().map_or(identity.path.clone(), |then| then.path);
            let path = original.with_suffix(&format!("{:.6}", blob.hash));
            let actor = u64::from_le_bytes(Hash::of(&[&copy.0, path.as_str().as_bytes()].concat()).start()).max(1);
            let author = Author { device: loser.meta.device, time: loser.time, actor };
            // An older release may have derived this change too, and one actor must never make two.
            let meta =
                Meta { brain: true, format: loser.meta.format, mode: document.mode_at(&[loser.id]), ..Meta::default() };
            let mut kept = Document::new();
            kept.edit(author, Edit { path: Some(&path), state: Some(*state), meta, ..Edit::default() })?;
            self.store_prepared(copy, Prepared::new(copy, 0, kept)?);
            copies.push(copy);
        }
        Ok(copies)
    }

    /// A peer renamed a folder: the notes that were put in it here meanwhile go along.
    fn follow_folders(&mut self) -> Result<Vec<NoteId>> {
        let mut moved = Vec::new();
        for (from, to) in std::mem::take(&mut self.transient.moved_folders) {
            for id in self.index.files_within(Some(&from)) {
                let Some(note) = self.index.note(id).filter(|note| note.state.is_alive() && note.path.is_within(&from))
                else {
                    continue;
                };
                let Ok(path) = NotePath::new(&format!("{to}{}", &note.path.as_str()[from.len()..])) else { continue };
                let Some(document) = self.document(id)? else { continue };
                let placed_by =
                    document.changes().iter().rfind(|change| change.path().is_some()).map(|change| change.meta.device);
                if placed_by == Some(self.ledger.device.tag()) && self.index.claimants(&path).is_empty() {
                    self.amend(id, Edit { path: Some(&path), ..Edit::default() })?;
                    moved.push(id);
                }
            }
        }
        Ok(moved)
    }
}
