//! Leaves for later whatever may be a save or a move in progress.

use std::collections::{BTreeSet, HashSet};

use super::{Scan, Scope};
use crate::note::{Millis, NoteId, NotePath};
use crate::replica::read::{FolderChanges, Found};

/// How long an empty or much shorter file may be a save in progress.
const SAVE_TAKES: Millis = 600;
/// How long a missing file may be half of a rename, or the start of a mass deletion.
const MOVE_TAKES: Millis = 400;

/// The files that the last scan found missing. This is all that one scan hands on to the next.
#[derive(Default)]
pub struct Missing {
    notes: BTreeSet<NoteId>,
    /// When the last of them was first seen missing.
    since: Millis,
}

impl Missing {
    /// Until when more files may go, or these turn up under other names.
    fn unsettled_until(&mut self, deleted: &[NoteId], now: Millis) -> Option<Millis> {
        if deleted.iter().any(|id| !self.notes.contains(id)) {
            self.since = now;
        }
        self.notes = deleted.iter().copied().collect();
        Some(self.since + MOVE_TAKES).filter(|until| !deleted.is_empty() && *until > now)
    }
}

impl Scan<'_> {
    pub(super) fn without_unsettled(&mut self, mut changes: FolderChanges) -> FolderChanges {
        let (index, now) = (&self.core.index, self.core.now());
        let saved = changes.saved.iter().map(|(id, found)| (found, index.record(*id).map_or(0, |old| old.stat.size)));
        let with_size_before = saved.chain(changes.created.iter().map(|found| (found, 0)));
        let mut unsettled: Vec<(NotePath, Millis)> = with_size_before
            .filter_map(|(found, size)| Some((found.path.clone(), self.half_saved_until(found, size, now)?)))
            .collect();

        // Renames hang together, so they all wait if any part of the picture may still change.
        let is_renamed = |(id, found): &&(NoteId, Found)| index.record(*id).is_some_and(|old| old.path != found.path);
        let renamed = Vec::from_iter(changes.saved.iter().filter(is_renamed));
        let mut moves_end = self.missing.unsettled_until(&changes.deleted, now);
        if !changes.deleted.is_empty() || !renamed.is_empty() {
            moves_end = moves_end.max(unsettled.iter().map(|(_, until)| *until).max());
        }
        if let Some(until) = moves_end {
            let leaving = changes.deleted.drain(..).chain(renamed.iter().map(|(id, _)| *id));
            unsettled.extend(leaving.filter_map(|id| Some((index.record(id)?.path.clone(), until))));
            let arriving = renamed.iter().map(|(_, found)| found).chain(&changes.created);
            unsettled.extend(arriving.map(|found| (found.path.clone(), until)));
        }

        let paths = HashSet::<&NotePath>::from_iter(unsettled.iter().map(|(path, _)| path));
        changes.saved.retain(|(_, found)| !paths.contains(&found.path));
        changes.created.retain(|found| !paths.contains(&found.path));
        for (path, until) in &unsettled {
            self.reader.wait_for(self.core, path, *until);
        }
        changes
    }

    /// An editor that saves in place first empties the file. So one that has just lost half its size may still grow.
    fn half_saved_until(&self, found: &Found, size_before: u64, now: Millis) -> Option<Millis> {
        let has_shrunk = found.stat.size * 2 < size_before.max(1);
        let is_known_whole = matches!(self.scope, Scope::WrittenWhole(path) if *path == found.path);
        let until = found.stat.modified_millis() + SAVE_TAKES;
        (has_shrunk && !is_known_whole && (now + 1..=now + SAVE_TAKES).contains(&until)).then_some(until)
    }
}
