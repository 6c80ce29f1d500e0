//! Finds what has been damaged in the store.

use anyhow::Result;

use super::Core;
use crate::note::{BlobRef, NoteId, NotePath, State};

impl Core {
    /// Reads every document and current blob. Says what was damaged, and is now set aside or mended.
    pub fn verify(&mut self) -> Result<Vec<String>> {
        let mut damaged = Vec::new();
        for (id, note) in Vec::from_iter(self.index.notes().map(|(id, note)| (id, note.clone()))) {
            if self.document(id)?.is_none() {
                damaged.push(format!("the history of {} was damaged", note.path));
            } else if let State::Blob(blob) = note.state
                && !self.wanted_blobs.contains_key(&id)
                && !self.blobs.is_sound(blob)
            {
                damaged.push(format!("the stored copy of {} was damaged", note.path));
                self.replace_blob(id, &note.path, blob)?;
            }
        }
        Ok(damaged)
    }

    /// From the file if that is sound, and else from a peer.
    fn replace_blob(&mut self, id: NoteId, path: &NotePath, blob: BlobRef) -> Result<()> {
        self.blobs.remove(&[blob.hash].into())?;
        let imported = self.disk.open(path).and_then(|mut file| self.blobs.import(blob.hash, &mut file));
        if !imported.unwrap_or(false) {
            self.note_wanted_blob(id);
        }
        Ok(())
    }
}
