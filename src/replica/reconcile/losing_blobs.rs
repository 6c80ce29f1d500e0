//! When a file that does not merge was replaced on two devices, the bytes that do not show become a note of their own.

use anyhow::Result;

use crate::note::{Author, Document, Edit, Hash, Meta, NoteId, State};
use crate::replica::core::{Core, Prepared};
use crate::replica::merging::listing::copy_id;

/// Every device makes the very same changes. Returns the copies that are new here.
pub fn keep_as_copies(core: &mut Core, id: NoteId) -> Result<Vec<NoteId>> {
    let Some(document) = core.merged_document(id)? else { return Ok(Vec::new()) };
    let (identity, mut copies) = (document.identity()?, Vec::new());
    for (loser, state) in &identity.rivals {
        let (State::Blob(blob), copy) = (state, copy_id(loser)) else { continue };
        if core.index.note(copy).is_some() {
            continue;
        }
        let original = document.at(&[loser.id]).identity().map_or(identity.path.clone(), |then| then.path);
        let path = original.with_suffix(&format!("{:.6}", blob.hash));
        let actor = u64::from_le_bytes(Hash::of(&[&copy.0, path.as_str().as_bytes()].concat()).start()).max(1);
        let author = Author { device: loser.meta.device, time: loser.time, actor };
        // An older release may have derived this change too, and one actor must never make two.
        let meta = Meta::with(|meta| {
            meta.brain = true;
            meta.format = loser.meta.format;
            meta.outside_text.mode = document.mode_at(&[loser.id]);
        });
        let mut kept = Document::new();
        kept.edit(author, Edit { path: Some(&path), meta, ..Edit::of_state(*state) })?;
        core.store_prepared(copy, Prepared::new(copy, 0, kept)?);
        copies.push(copy);
    }
    Ok(copies)
}

/// Deletes a copy that is needed no more, if it still has one of these states. One that the user has changed is theirs.
pub fn remove_untouched_copy(core: &mut Core, copy: NoteId, states: &[State]) -> Result<()> {
    if core.index.note(copy).is_some_and(|note| note.born.is_none() && states.contains(&note.state)) {
        core.amend(copy, Edit::of_state(State::Gone))?;
    }
    Ok(())
}
