//! Finds the conflicts that one step gives reason to look at: those that are new in it, those whose other note may just
//! have arrived, and those whose other note no longer has a conflict in the way.

use std::collections::{BTreeSet, HashSet};

use anyhow::Result;

use super::{around, may_have_left};
use crate::note::{Millis, NoteId};
use crate::replica::core::Core;
use crate::report::{ConflictVersion, ListedConflict};

/// The other half of a move is looked for in notes that arrive with edits from up to this long after the conflict.
const AWAITED_FOR: Millis = 24 * 3600 * 1000;

pub struct Candidates {
    /// The notes that list those conflicts.
    pub sources: BTreeSet<NoteId>,
    /// The paths that an edit is offered to, and which brain itself has just changed, as it does to end a conflict.
    pub freed: HashSet<String>,
}

impl Candidates {
    pub fn of_step(core: &mut Core) -> Result<Self> {
        let changed = core.unsaved_notes();
        let disputed = changed.clone().filter(|(_, note)| note.conflicts.iter().any(|it| may_have_left(it.kind)));
        let mut sources = BTreeSet::from_iter(disputed.map(|(id, _)| id));
        // The other half of a move that was made here was in the store before any conflict could be.
        let arrived = changed.filter(|(_, note)| note.summary.device != core.ledger.device.tag());
        let latest = arrived.map(|(_, note)| note.summary.time).max();
        // Spares the usual save a reading of all conflicts.
        let had_conflicts = |(id, _)| core.store.stored_conflicts(id).map_or(true, |stored| !stored.is_empty());
        let is_news = latest.is_some() || core.unsaved_notes().any(had_conflicts);
        let mut known = if is_news { core.store.conflicts(core.roster())? } else { Vec::new() };
        known.retain(|(_, conflict)| may_have_left(conflict.kind));

        let freed = freed_destinations(core, &known)?;
        let is_due = |conflict: &ListedConflict| {
            latest.is_some_and(|latest| may_await(conflict, latest))
                || destinations(conflict).any(|it| freed.contains(it))
        };
        sources.extend(known.iter().filter(|(_, conflict)| is_due(conflict)).map(|(id, _)| *id));
        Ok(Self { sources, freed })
    }
}

fn destinations(conflict: &ListedConflict) -> impl Iterator<Item = &str> {
    conflict.versions.iter().filter_map(|version| version.carries_to.as_deref())
}

/// Whether a save of this time may be the other half of a move that nothing has been found for yet.
fn may_await(conflict: &ListedConflict, saved: Millis) -> bool {
    let is_before = |version: &ConflictVersion| *around(version.time.as_millisecond()).start() <= saved;
    let is_recent = |version: &ConflictVersion| saved - version.time.as_millisecond() < AWAITED_FOR;
    let versions = &conflict.versions;
    versions.len() == 2 && versions.iter().any(is_before) && versions.iter().any(is_recent)
}

fn freed_destinations(core: &mut Core, known: &[(NoteId, ListedConflict)]) -> Result<HashSet<String>> {
    let unsaved =
        core.unsaved_notes().flat_map(|(_, note)| &note.conflicts).flat_map(|conflict| &conflict.destinations);
    let stored = known.iter().flat_map(|(_, conflict)| destinations(conflict));
    let offered = HashSet::<&str>::from_iter(unsaved.map(String::as_str).chain(stored));
    let changed = core.unsaved_notes().filter(|(_, note)| offered.contains(note.summary.path.as_str()));
    let mut freed = HashSet::new();
    for (id, path) in Vec::from_iter(changed.map(|(id, note)| (id, note.summary.path.to_string()))) {
        let Some(document) = core.document(id)? else { continue };
        if document.last_saves().iter().any(|save| save.meta.brain) {
            freed.insert(path);
        }
    }
    Ok(freed)
}
