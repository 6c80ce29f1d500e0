//! Lists the places in the vault where two devices disagreed. `deciding` ends them.

mod deciding;
mod placing;

use std::collections::BTreeSet;

use anyhow::Result;

pub use self::deciding::{Decision, resolve};
pub use self::placing::{Surroundings, WholeFile, surroundings};
use super::core::Core;
use crate::conflict::ConflictKind;
use crate::note::NoteId;
use crate::report::ListedConflict;
use crate::store::StoredConflict;

/// A conflict with the notes that it is about. Two notes that want one name are both in it, the one that has the name first.
pub struct OpenConflict {
    pub notes: Vec<NoteId>,
    pub listed: ListedConflict,
}

pub fn list(core: &Core) -> Result<Vec<OpenConflict>> {
    let in_notes = core.store.conflicts(core.roster())?.into_iter();
    let in_notes = in_notes.map(|(id, listed)| OpenConflict { notes: vec![id], listed });
    let of_names = core.index.displaced_notes().filter_map(|id| name_conflict(core, id));
    let waiting = core.store.withheld()?.into_iter();
    let waiting = waiting.map(|it| OpenConflict { notes: Vec::new(), listed: it.listed(core.roster()) });
    Ok(in_notes.chain(of_names).chain(waiting).collect())
}

/// Of a note that shows under a suffix. The plain name is another note's, or a folder's.
fn name_conflict(core: &Core, id: NoteId) -> Option<OpenConflict> {
    let index = &core.index;
    let path = &index.note(id)?.path;
    let holder = index.claimants(path).into_iter().find(|other| !index.displaced.contains(other));
    let notes = Vec::from_iter(holder.into_iter().chain([id]));
    let version = |id: &NoteId| {
        let note = index.note(*id)?;
        Some((note.device, note.claimed, index.shown_path(*id)?.to_string()))
    };
    let conflict = StoredConflict {
        id: format!("{id:.8}"),
        kind: ConflictKind::Name,
        versions: notes.iter().filter_map(version).collect(),
        copies: BTreeSet::new(),
        destinations: Vec::new(),
    };
    Some(OpenConflict { notes, listed: conflict.report(path.as_str(), core.roster()) })
}
