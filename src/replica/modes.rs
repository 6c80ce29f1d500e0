//! Carries a file's mode between the disk and its note.

use anyhow::Result;

use super::Replica;
use crate::note::{Edit, Meta, Mode, NoteId, NotePath};
use crate::vault::Stat;

/// How a file whose mode is looked at relates to its record.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Sighting {
    /// Its note has just been made from it.
    Created,
    /// The recorded file itself, which had the note's mode when it was last seen.
    Same,
    /// A save by rename, a checkout or a copy from elsewhere. Its mode may be nobody's choice.
    Other,
}

impl Replica {
    pub(super) fn sighting(&self, id: NoteId, stat: Stat) -> Sighting {
        let is_same = |known: Stat| known.modified != 0 && known.file_id() == stat.file_id();
        let record = self.index.record(id).filter(|record| !record.caveats.behind);
        if record.is_some_and(|record| is_same(record.stat)) { Sighting::Same } else { Sighting::Other }
    }

    /// Commits a chmod of the note's file, which is at `path` now, as a change of its own.
    pub(super) fn take_in_mode(&mut self, id: NoteId, path: &NotePath, sighting: Sighting) -> Result<()> {
        let Ok(Some(found)) = self.disk.mode(path) else { return Ok(()) };
        if sighting == Sighting::Created && found.mode.additions().is_unset() {
            return Ok(());
        }
        let (Some(document), Some(record)) = (self.document(id)?, self.index.record(id)) else { return Ok(()) };
        let (heads, known) = (record.heads.clone(), document.mode_at(&record.heads));
        let mut mode = found.mode.since(known);
        // Where every new file is private, those that brain wrote are too.
        if found.is_private_by_default && sighting != Sighting::Created && known.private.is_none() {
            mode.private = None;
        }
        if sighting == Sighting::Other {
            let kept = Mode { private: known.private, executable: None }.additions();
            if mode.private == Some(false) {
                self.disk.set_mode(path, kept).unwrap_or_else(|error| tracing::warn!("{path} is not private: {error}"));
                mode.private = None;
            }
            if record.caveats.behind {
                mode = mode.additions();
            }
        }
        drop(document);
        let Some(mut document) = (!mode.is_unset()).then(|| self.take_document(id)).transpose()?.flatten() else {
            return Ok(());
        };
        let edit = Edit { meta: Meta { mode, ..Meta::default() }, ..Edit::default() };
        let change = document.commit(&heads, self.author(), edit)?;
        self.store_document(id, document)?;
        self.edit_record(id, |record| record.heads = vec![change]);
        Ok(())
    }

    /// Once for each store: the files that it knew before it read modes, or that it adopted, may have one.
    pub(super) fn take_in_first_modes(&mut self) -> Result<()> {
        if std::mem::replace(&mut self.ledger.reads_modes, true) {
            return Ok(());
        }
        for id in self.index.files_within(None) {
            let Some(path) = self.index.record(id).map(|record| record.path.clone()) else { continue };
            if self.disk.mode(&path).is_ok_and(|found| found.is_some_and(|found| !found.mode.additions().is_unset())) {
                self.take_in_mode(id, &path, Sighting::Other)?;
                self.cache.trim();
            }
        }
        Ok(())
    }

    /// What a write must make of the file's mode. Privacy or a bit is taken away only when that has just arrived, so a
    /// chmod here that is not taken in yet is not undone.
    pub(super) fn mode_to_write(&mut self, id: NoteId) -> Result<Mode> {
        if let Some(mode) = self.cache.modes.get(&id) {
            return Ok(*mode);
        }
        let Some(document) = self.document(id)? else { return Ok(Mode::default()) };
        let mode = document.mode();
        Ok(self
            .index
            .record(id)
            .map_or(mode, |record| mode.additions().then(mode.since(document.mode_at(&record.heads)))))
    }
}
