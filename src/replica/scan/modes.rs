//! Takes in a file's mode: whether it is private, and whether it is a program.

use anyhow::Result;

use crate::note::{Edit, Meta, Mode, NoteId, NotePath};
use crate::replica::core::Core;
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

impl Sighting {
    pub fn of(core: &Core, id: NoteId, stat: Stat) -> Self {
        let is_same = |known: Stat| known.modified != 0 && known.file_id() == stat.file_id();
        let record = core.index.record(id).filter(|record| !record.caveats.behind);
        if record.is_some_and(|record| is_same(record.stat)) { Self::Same } else { Self::Other }
    }
}

/// Commits a chmod of the note's file, which is at `path` now, as a change of its own.
pub(super) fn take_in_mode(core: &mut Core, id: NoteId, path: &NotePath, sighting: Sighting) -> Result<()> {
    let Ok(Some(found)) = core.disk.mode(path) else { return Ok(()) };
    if sighting == Sighting::Created && found.mode.additions().is_unset() {
        return Ok(());
    }
    let (Some(document), Some(record)) = (core.document(id)?, core.index.record(id)) else { return Ok(()) };
    let (heads, known) = (record.heads.clone(), document.mode_at(&record.heads));
    let mut mode = found.mode.since(known);
    // Where every new file is private, those that brain wrote are too.
    if found.is_private_by_default && sighting != Sighting::Created && known.private.is_none() {
        mode.private = None;
    }
    if sighting == Sighting::Other {
        let kept = Mode { private: known.private, executable: None }.additions();
        if mode.private == Some(false) {
            core.disk.set_mode(path, kept).unwrap_or_else(|error| tracing::warn!("{path} is not private: {error}"));
            mode.private = None;
        }
        if record.caveats.behind {
            mode = mode.additions();
        }
    }
    drop(document);
    if mode.is_unset() {
        return Ok(());
    }
    let Some(mut document) = core.take_document(id)? else { return Ok(()) };
    let edit = Edit { meta: Meta::with(|meta| meta.outside_text.mode = mode), ..Edit::default() };
    let change = document.commit(&heads, core.author(), edit)?;
    core.store_document(id, document)?;
    core.edit_record(id, |record| record.heads = vec![change]);
    Ok(())
}

/// Once for each store: the files that it knew before it read modes, or that it adopted, may have one.
pub(super) fn take_in_first_modes(core: &mut Core) -> Result<()> {
    if std::mem::replace(&mut core.ledger.reads_modes, true) {
        return Ok(());
    }
    for id in core.index.files_within(None) {
        let Some(path) = core.index.record(id).map(|record| record.path.clone()) else { continue };
        if core.disk.mode(&path).is_ok_and(|found| found.is_some_and(|found| !found.mode.additions().is_unset())) {
            take_in_mode(core, id, &path, Sighting::Other)?;
        }
    }
    Ok(())
}
