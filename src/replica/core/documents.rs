//! Loads documents and stores them again. One that is damaged is set aside and never stops the rest.

use std::collections::BTreeMap;
use std::rc::Rc;

use anyhow::{Context, Result};

use super::Core;
use super::cache::ReadyToWrite;
use super::prepared::{Fresh, Prepared};
use crate::note::{BlobRef, Change, ChangeId, Document, Edit, Hash, Meta, NoteId, State};
use crate::pulse;
use crate::store::SavedNote;

const DAMAGED: &str = "this note's history is damaged; run `brain doctor`";

impl Core {
    pub fn saved_bytes(&self, id: NoteId) -> Result<Vec<u8>> {
        match self.unsaved.batch.notes.get(&id) {
            Some(Some(note)) => Ok(note.bytes.clone()),
            _ => self.store.document(id),
        }
    }

    /// `None` if there is no such note, or if it has just been found damaged.
    pub fn document(&mut self, id: NoteId) -> Result<Option<Rc<Document>>> {
        pulse::beat();
        let Some(note) = self.index.note(id) else { return Ok(None) };
        if let Some(document) = self.cache.document(id) {
            return Ok(Some(document));
        }
        let bytes = self.saved_bytes(id)?;
        let Some(document) = Document::load(&bytes).ok().filter(|it| *it.heads() == note.version.heads) else {
            // A peer now finds it missing here, and sends it again.
            tracing::warn!("the stored history of {} is damaged", note.path);
            self.index.set_note(id, None);
            self.unsaved.batch.notes.insert(id, None);
            return Ok(None);
        };
        let document = Rc::new(document);
        self.cache.put_document(id, document.clone(), bytes.len());
        Ok(Some(document))
    }

    /// For commands that name one note.
    pub fn sound_document(&mut self, id: NoteId) -> Result<Rc<Document>> {
        self.document(id)?.context(DAMAGED)
    }

    /// `None` also if no two of its changes were ever concurrent.
    pub fn merged_document(&mut self, id: NoteId) -> Result<Option<Rc<Document>>> {
        if self.unsaved.never_merged.contains(&id) {
            return Ok(None);
        }
        Ok(self.document(id)?.filter(|document| document.has_merged()))
    }

    /// Takes a document out to change it. What is not stored again is simply loaded anew.
    pub fn take_document(&mut self, id: NoteId) -> Result<Option<Document>> {
        let document = self.document(id)?;
        self.cache.forget_document(id);
        Ok(document.map(Rc::unwrap_or_clone))
    }

    pub fn take_ready_to_write(&mut self, id: NoteId) -> Option<ReadyToWrite> {
        self.cache.take_ready_to_write(id)
    }

    /// The text that a file had when it was last seen. `None` if it was not prose.
    pub fn recorded_text(&mut self, id: NoteId) -> Result<Option<String>> {
        let (Some(document), Some(record)) = (self.document(id)?, self.index.record(id)) else { return Ok(None) };
        if record.caveats.text.is_some() {
            return Ok(record.caveats.text.clone());
        }
        let version = document.at(&record.heads);
        let was_prose = version.identity().is_ok_and(|identity| !matches!(identity.state, State::Blob(_)));
        Ok(was_prose.then(|| version.text()))
    }

    /// Whether it was this device that gave the note its present path.
    pub fn was_placed_here(&mut self, id: NoteId) -> Result<bool> {
        let Some(document) = self.document(id)? else { return Ok(false) };
        let placing = document.changes().iter().rfind(|change| change.path().is_some());
        Ok(placing.is_some_and(|change| change.meta.device == self.ledger.device.tag()))
    }

    pub fn store_document(&mut self, id: NoteId, document: Document) -> Result<()> {
        self.store_prepared(id, Prepared::new(id, self.index.epoch(id), document)?);
        Ok(())
    }

    pub fn store_prepared(&mut self, id: NoteId, Prepared { document, saved }: Prepared) {
        self.unsaved.never_merged.remove(&id);
        self.cache.take_ready_to_write(id);
        self.cache.put_document(id, Rc::new(document), saved.bytes.len());
        self.store_saved(id, saved);
    }

    pub fn store_fresh(&mut self, id: NoteId, Fresh { saved, merged, ready_to_write }: Fresh) {
        match merged {
            Some(document) => self.cache.put_document(id, Rc::new(document), saved.bytes.len()),
            None => _ = self.unsaved.never_merged.insert(id),
        }
        if let Some(ready) = ready_to_write {
            self.cache.put_ready_to_write(id, ready);
        }
        self.store_saved(id, saved);
    }

    fn store_saved(&mut self, id: NoteId, mut saved: SavedNote) {
        pulse::beat();
        self.ledger.sequence += 1;
        saved.summary.sequence = self.ledger.sequence;
        self.unsaved.versions_before.entry(id).or_insert_with(|| self.index.note(id).map(|note| note.version.clone()));
        self.index.set_note(id, Some(saved.summary.clone()));
        self.unsaved.batch.notes.insert(id, Some(saved));
        self.note_wanted_blob(id);
    }

    /// Adds a change of brain's own to a note's newest version.
    pub fn amend(&mut self, id: NoteId, edit: Edit) -> Result<ChangeId> {
        let mut document = self.take_document(id)?.context(DAMAGED)?;
        let change = document.edit(self.author(), Edit { meta: Meta { brain: true, ..edit.meta }, ..edit })?;
        self.store_document(id, document).map(|()| change)
    }

    /// Adds a change that every device derives alike, in the name of `cause`. Tells whether it is new here.
    pub fn derive(&mut self, id: NoteId, parents: &[ChangeId], cause: &Change, edit: Edit) -> Result<bool> {
        let Some(mut document) = self.take_document(id)? else { return Ok(false) };
        let is_new = document.derive(parents, cause, edit)?;
        if is_new {
            self.store_document(id, document)?;
        }
        Ok(is_new)
    }

    /// Derives a change on the saves that the note shows. Its heads would not do: they may differ between devices by a credit.
    pub fn derive_from_view(&mut self, id: NoteId, cause: &Change, edit: Edit) -> Result<()> {
        let saves = Vec::from_iter(self.sound_document(id)?.last_saves().iter().map(|save| save.id));
        self.derive(id, &saves, cause, edit).map(drop)
    }

    /// The blobs that live notes need and that are not here.
    pub fn wanted_blobs(&self) -> &BTreeMap<NoteId, BlobRef> {
        &self.wanted_blobs
    }

    /// Looks again whether the note lacks its blob.
    pub fn note_wanted_blob(&mut self, id: NoteId) {
        match self.index.state(id) {
            Some(State::Blob(blob)) if !self.blobs.has(blob.hash) => self.wanted_blobs.insert(id, blob),
            _ => self.wanted_blobs.remove(&id),
        };
    }

    pub fn blob_has_arrived(&mut self, hash: Hash) {
        self.wanted_blobs.retain(|_, wanted| wanted.hash != hash);
    }
}
