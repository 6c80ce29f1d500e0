//! Takes in very many files a few at a time, so that memory follows a batch and not the vault.
//!
//! A first scan finds every file new, and a linter saves every note. Only what may be a rename or a loss has to be held,
//! to be judged together.

use std::collections::{BTreeMap, BTreeSet, HashSet};
use std::mem::take;

use anyhow::Result;

use super::Scan;
use crate::note::{Hash, NoteId, NotePath};
use crate::replica::core::Core;
use crate::replica::read::{FolderChanges, Found};
use crate::text::likeness::{Bag, SAME_NOTE};
use crate::vault::Stat;

/// Up to this many touched files are judged together.
const MANY: usize = 256;
/// A batch of saves is smaller than one of new files, so that its documents all stay in the cache.
const SAVES_PER_BATCH: usize = 64;
const NEW_FILES_PER_BATCH: usize = 256;
/// After more harmful saves than this it is no linter, and all the rest waits for the brake's verdict.
const MOST_HARMED: usize = 20;

pub struct Batches {
    moves: SignsOfMoves,
    /// The saves that wait for their batch to fill.
    filling: Vec<(NoteId, Found)>,
    /// The saves that the search for renames or the brake may object to.
    held: Vec<(NoteId, Found)>,
    harmed: usize,
}

/// What is needed to tell that a changed file is no link in a chain of renames.
struct SignsOfMoves {
    recorded_contents: HashSet<Hash>,
    recorded_files: HashSet<u64>,
    /// The ids of files that stand at another path than their records say.
    arrived_files: HashSet<u64>,
}

impl Batches {
    /// `files` may differ from their records or have none, and `records` may differ from their files.
    pub fn for_many(core: &Core, files: &BTreeMap<NotePath, Stat>, records: &BTreeSet<NoteId>) -> Option<Self> {
        if files.len() <= MANY {
            return None;
        }
        let records = || records.iter().filter_map(|id| core.index.record(*id));
        let is_in_place = |path, stat| core.index.record_at(path).is_some_and(|old| old.stat.is_same_file(stat));
        let arrived = files.iter().filter(|(path, stat)| !is_in_place(path, **stat));
        let moves = SignsOfMoves {
            recorded_contents: records().map(|record| record.hash).collect(),
            recorded_files: records().filter_map(|record| record.stat.file_id()).collect(),
            arrived_files: arrived.filter_map(|(_, stat)| stat.file_id()).collect(),
        };
        Some(Self { moves, filling: Vec::new(), held: Vec::new(), harmed: 0 })
    }

    pub fn add_save(&mut self, scan: &mut Scan, id: NoteId, found: Found) -> Result<()> {
        if self.filling.len() == SAVES_PER_BATCH {
            self.take_in_harmless_saves(scan)?;
        }
        self.filling.push((id, found));
        Ok(())
    }

    /// Takes in the `fresh` files too, unless a file has gone or changed that one of them may come from. Returns the
    /// saves that were not taken in.
    pub fn finish(
        mut self,
        scan: &mut Scan,
        fresh: &mut Vec<(NotePath, Stat)>,
        absent: &[NoteId],
    ) -> Result<Vec<(NoteId, Found)>> {
        self.held.append(&mut self.filling);
        if self.held.is_empty() && absent.is_empty() {
            for batch in take(fresh).chunks(NEW_FILES_PER_BATCH) {
                let created =
                    batch.iter().filter_map(|(path, stat)| scan.reader.read(scan.core, path, *stat)).collect();
                take_in_batch(scan, FolderChanges { created, ..FolderChanges::default() })?;
            }
        }
        Ok(self.held)
    }

    fn take_in_harmless_saves(&mut self, scan: &mut Scan) -> Result<()> {
        if self.harmed > MOST_HARMED || scan.core.ledger.brake.braked.is_some() {
            self.held.append(&mut self.filling);
            return Ok(());
        }
        let mut saved = Vec::new();
        for (id, found) in take(&mut self.filling) {
            let has_stayed = self.moves.has_stayed(scan.core, id, &found)?;
            if has_stayed { &mut saved } else { &mut self.held }.push((id, found));
        }
        let spoilt = scan.brake.spoilt(scan.core, &saved)?;
        self.harmed += spoilt.len();
        self.held.extend(saved.extract_if(.., |(id, _)| self.harmed > MOST_HARMED || spoilt.contains_key(id)));
        take_in_batch(scan, FolderChanges { saved, ..FolderChanges::default() })
    }
}

fn take_in_batch(scan: &mut Scan, changes: FolderChanges) -> Result<()> {
    let changes = scan.without_unsettled(changes);
    scan.apply(changes)?;
    scan.core.commit()
}

impl SignsOfMoves {
    /// Whether the changed file is surely the note that was at its path.
    fn has_stayed(&self, core: &mut Core, id: NoteId, found: &Found) -> Result<bool> {
        let Some(old) = core.index.record(id).map(|record| record.stat) else { return Ok(false) };
        if old.is_same_file(found.stat) {
            return Ok(true);
        }
        let may_have_moved = old.file_id().is_some_and(|file| self.arrived_files.contains(&file))
            || found.stat.file_id().is_some_and(|file| self.recorded_files.contains(&file))
            || self.recorded_contents.contains(&found.hash);
        let Some(after) = found.text().filter(|_| !may_have_moved) else { return Ok(false) };
        Ok(core
            .recorded_text(id)?
            .is_some_and(|before| Bag::of_note(&before).likeness(&Bag::of_note(after)) >= SAME_NOTE))
    }
}
