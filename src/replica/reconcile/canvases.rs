//! Merges a canvas that was saved on two devices. Its versions travel whole, so this waits until their bytes are here.

use anyhow::Result;

use super::losing_blobs::remove_untouched_copy;
use crate::conflict::ConflictKind;
use crate::merge::{Three, canvas};
use crate::note::{Edit, Format, NoteId};
use crate::replica::core::{Core, is_canvas};
use crate::replica::merging::listing::copy_id;

/// For when bytes have arrived.
pub fn merge_canvases(core: &mut Core) -> Result<()> {
    let mut conflicts = core.store.conflicts(core.roster())?;
    conflicts.retain(|(_, conflict)| conflict.kind == ConflictKind::File);
    conflicts.into_iter().try_for_each(|(id, _)| merge_canvas(core, id))
}

pub fn merge_canvas(core: &mut Core, id: NoteId) -> Result<()> {
    while core.index.note(id).is_some_and(|note| is_canvas(&note.path)) && merge_two_versions(core, id)? {}
    Ok(())
}

fn merge_two_versions(core: &mut Core, id: NoteId) -> Result<bool> {
    let Some(document) = core.merged_document(id)? else { return Ok(false) };
    let identity = document.identity()?;
    for (rival, state) in &identity.rivals {
        let mut versions = [(rival, *state), (&identity.holder, identity.state)];
        versions.sort_by_key(|(change, _)| (change.time, change.id));
        let parents = versions.map(|(change, _)| change.id);
        // What the first release left side by side stays so.
        let is_new = versions.iter().any(|(change, _)| change.meta.format > Format::FIRST);
        let merged = || {
            let ancestor = document.at(&document.last_shared(&parents[..1], &parents[1..])).identity();
            let base = ancestor.map_or(Some(String::new()), |it| core.canvas_text(it.state));
            canvas::merge(Three::new(&base?, &core.canvas_text(versions[0].1)?, &core.canvas_text(versions[1].1)?))
        };
        let Some(merged) = is_new.then(merged).flatten() else { continue };
        // A full disk leaves both versions, as if they did not merge.
        let Some(merged) = core.store_canvas(&merged) else { return Ok(false) };
        let is_derived = core.derive(id, &parents, versions[1].0, Edit::of_state(merged))?;
        versions.into_iter().try_for_each(|(change, state)| remove_untouched_copy(core, copy_id(change), &[state]))?;
        return Ok(is_derived);
    }
    Ok(false)
}
