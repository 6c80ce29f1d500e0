//! Removes and moves files, so that every path is free for the note that should have it.

use anyhow::Result;

use super::Writer;
use super::intents::Operation;
use crate::note::{NoteId, NotePath};
use crate::replica::core::{Core, Index};
use crate::replica::read::Reader;
use crate::store::Intent;

impl Writer {
    /// In rounds, since one file may have to leave before another can take its place.
    pub(super) fn clear_paths(&mut self, core: &mut Core, reader: &mut Reader, due: &[NoteId]) -> Result<()> {
        let must_leave = |id: &NoteId| {
            core.index.record(*id).is_some_and(|record| core.index.shown_path(*id).as_ref() != Some(&record.path))
        };
        let mut leaving = Vec::from_iter(due.iter().copied().filter(must_leave));
        while !leaving.is_empty() {
            let is_blocked = |id: &NoteId| core.index.shown_path(*id).is_some_and(|to| core.index.is_occupied(&to));
            let (mut blocked, free): (Vec<NoteId>, Vec<NoteId>) = leaving.into_iter().partition(is_blocked);
            let intent = |id: NoteId| core.index.shown_path(id).map_or(Intent::Remove, |to| Intent::Move { to });
            let mut intents = Vec::from_iter(free.into_iter().map(|id| (id, intent(id))));
            if intents.is_empty() {
                // In a ring of renames one file has to go, and is written anew from its document.
                let can_go =
                    |id: &NoteId| !core.wanted_blobs().contains_key(id) && blocks_any(&core.index, *id, &blocked);
                let Some(at) = blocked.iter().position(can_go) else { break };
                intents.push((blocked.remove(at), Intent::Remove));
            }
            let mut operations = Vec::new();
            for (id, intent) in intents {
                let expected = self.undisturbed(core, reader, id);
                operations.extend(expected.map(|_| Operation { id, intent, expected }));
            }
            self.carry_out(core, reader, operations)?;
            leaving = blocked;
        }
        Ok(())
    }
}

/// Whether the note's file stands where one of the others must go.
fn blocks_any(index: &Index, id: NoteId, others: &[NoteId]) -> bool {
    let overlaps = |own: &NotePath, target: &NotePath| own.is_within(target.as_str()) || target.is_within(own.as_str());
    let mut targets = others.iter().filter_map(|other| index.shown_path(*other));
    index.record(id).is_some_and(|record| targets.any(|target| overlaps(&record.path, &target)))
}
