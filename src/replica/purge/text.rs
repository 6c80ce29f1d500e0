//! Removes one text from every note, and erases every history that holds it.
//!
//! Each purge says where it stood in the erased history, so a peer that still has
//! that history reads it from there, and removes it from the notes that only it holds.

use std::collections::{BTreeSet, HashSet};
use std::io::read_to_string;

use anyhow::Result;
use serde::{Deserialize, Serialize};

use super::erase::{erase_removing, remove_unused_blobs, with_merged_twins};
use super::undecided;
use crate::note::{BlobRef, Edit, Hash, Needle, NoteId, NotePath, State, WORK_ROOT};
use crate::replica::core::Core;
use crate::replica::read::{MAX_NOTE_BYTES, Reader};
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

impl TextPurged {
    /// In order, and with the text taken out of the paths that are named.
    pub(in crate::replica) fn without(mut self, needle: &Needle) -> Self {
        for file in self.left.iter_mut().chain(&mut self.unsearched) {
            file.path = needle.removed_from(&file.path);
        }
        self.notes.sort_by(|one, other| one.path.cmp(&other.path));
        self
    }
}

/// Also returns the notes whose histories were erased.
pub fn purge_text(core: &mut Core, needle: &Needle, dry_run: bool) -> Result<(TextPurged, Vec<NoteId>)> {
    let blobs = core.blobs.holding(needle)?;
    let (mut purged, mut erased) = (TextPurged::default(), Vec::new());
    for id in notes_holding(core, needle, &blobs)? {
        erased.extend(purge_text_in(core, id, needle, &blobs, dry_run, &mut purged)?.then_some(id));
    }
    if !dry_run {
        // Also when no note held it, an agent may have read it.
        core.ledger.purges += 1;
        core.commit()?;
        remove_unused_blobs(core, blobs)?;
    }
    Ok((purged, erased))
}

fn notes_holding(core: &mut Core, needle: &Needle, blobs: &HashSet<Hash>) -> Result<BTreeSet<NoteId>> {
    let mut notes = BTreeSet::new();
    for hash in blobs {
        notes.extend(core.store.notes_mentioning(&hash.to_string())?);
    }
    for id in core.index.notes().map(|(id, _)| id).collect::<Vec<_>>() {
        notes.extend(core.document(id)?.is_some_and(|document| needle.is_in_history(&document)).then_some(id));
    }
    notes.retain(|id| core.index.note(*id).is_some_and(|note| note.path.root() != WORK_ROOT));
    Ok(with_merged_twins(core, notes))
}

/// Tells whether the note's history was erased.
fn purge_text_in(
    core: &mut Core,
    id: NoteId,
    needle: &Needle,
    blobs: &HashSet<Hash>,
    dry_run: bool,
    purged: &mut TextPurged,
) -> Result<bool> {
    let (Some(document), Some(note)) = (core.document(id)?, core.index.note(id).cloned()) else { return Ok(false) };
    let path = needle.removed_from_path(&note.path);
    let mut edit = Edit { path: (path != note.path).then_some(&path), ..Edit::default() };
    let text = (note.state == State::Text).then(|| document.text()).filter(|text| needle.is_in(text));
    let text = text.map(|text| needle.removed_from(&text));
    (edit.text, edit.state) = (text.as_deref(), text.as_ref().map(|_| State::Text));
    if let State::Blob(blob) = note.state
        && blobs.contains(&blob.hash)
    {
        edit.state = blob_without(core, blob, needle, dry_run)?.map(State::Blob);
        if edit.state.is_none() {
            let reason = "it is no UTF-8 text of up to 8 MiB, so brain cannot edit it; delete it and run this again";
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
        core.amend(id, edit)?;
    }
    core.write_without_waiting(id);
    let still_open = undecided::of(&document, note.state).into_iter().map(|it| undecided::without(needle, it));
    erase_removing(core, id, needle.locate(&document), still_open.collect()).map(|_| true)
}

/// A canvas or a script is text too. `None` for other bytes, which cutting would damage.
fn blob_without(core: &mut Core, blob: BlobRef, needle: &Needle, dry_run: bool) -> Result<Option<BlobRef>> {
    let file = core.blobs.open(blob.hash)?;
    let text = (blob.size <= MAX_NOTE_BYTES).then(|| read_to_string(file).ok()).flatten();
    let Some(text) = text.filter(|text| !text.contains('\0')).map(|text| needle.removed_from(&text)) else {
        return Ok(None);
    };
    let blob = BlobRef { hash: Hash::of(text.as_bytes()), size: text.len() as u64 };
    Ok((dry_run || core.blobs.import(blob.hash, &mut text.as_bytes())?).then_some(blob))
}

/// The files whose content is in no note here.
pub fn unsearched(core: &Core, reader: &Reader) -> Vec<Skipped> {
    let skipped = |path: &NotePath, reason: &str| Skipped { path: path.to_string(), reason: reason.into() };
    let waiting = reader.waiting().iter().map(|path| skipped(path, "it is being saved"));
    let absent = core.wanted_blobs().keys().filter_map(|id| core.index.note(*id));
    let absent = absent.map(|note| skipped(&note.path, "its content has not reached this device"));
    reader.skipped().chain(waiting).chain(absent).collect()
}
