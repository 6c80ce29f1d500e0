//! What follows from one note's change for others. Any device may take these steps, twice or late, with the same result.

mod canvases;
mod embeds;
mod losing_blobs;
mod moved_text;
mod moved_twice;
mod namesakes;

use std::collections::BTreeSet;
use std::mem::take;

use anyhow::Result;

pub use self::canvases::merge_canvases;
pub use self::losing_blobs::remove_untouched_copy;
use self::moved_twice::LateMerges;
use super::core::Core;
use crate::note::{Edit, NoteId, NotePath, State};

#[derive(Default)]
pub struct Reconciler {
    /// Folders that a peer has just renamed: from, to.
    moved_folders: BTreeSet<(String, String)>,
    late_merges: LateMerges,
}

impl Reconciler {
    pub fn folder_has_moved(&mut self, from_and_to: (String, String)) {
        self.moved_folders.insert(from_and_to);
    }

    /// Runs in the step that changed these notes. Whatever it changes in turn is reconciled too.
    pub fn reconcile(&mut self, core: &mut Core, mut changed: Vec<NoteId>) -> Result<()> {
        for (from, to) in take(&mut self.moved_folders) {
            changed.extend(follow_folder(core, &from, &to)?);
        }
        let mut reconciled = Vec::new();
        while let Some(id) = changed.pop() {
            reconciled.push(id);
            match core.index.state(id) {
                Some(State::Merged(into)) => changed.extend(namesakes::forward(core, id, into)?),
                Some(State::Text | State::Blob(_)) => {
                    changed.extend(losing_blobs::keep_as_copies(core, id)?);
                    canvases::merge_canvas(core, id)?;
                    changed.extend(namesakes::merge_namesakes(core, id)?);
                }
                Some(State::Gone) | None => {}
            }
        }
        embeds::follow_suffixes(core, &reconciled)?;
        self.late_merges.list_text_moved_twice(core, &reconciled)?;
        moved_text::follow_moved_text(core)
    }

    /// For when no more halves of a move can be on their way.
    pub fn forget_late_merges(&mut self) {
        self.late_merges = LateMerges::default();
    }
}

/// A peer renamed a folder: the notes that were put in it here meanwhile go along. Returns those.
fn follow_folder(core: &mut Core, from: &str, to: &str) -> Result<Vec<NoteId>> {
    let mut moved = Vec::new();
    for id in core.index.files_within(Some(from)) {
        let Some(note) = core.index.note(id).filter(|note| note.state.is_alive() && note.path.is_within(from)) else {
            continue;
        };
        let Ok(path) = NotePath::new(&format!("{to}{}", &note.path.as_str()[from.len()..])) else { continue };
        if core.was_placed_here(id)? && core.index.claimants(&path).is_empty() {
            core.amend(id, Edit { path: Some(&path), ..Edit::default() })?;
            moved.push(id);
        }
    }
    Ok(moved)
}
