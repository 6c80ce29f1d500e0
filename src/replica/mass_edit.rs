//! Takes in a linter's pass over the vault a few notes at a time, so that memory does not grow with the vault.

use std::collections::HashSet;

use anyhow::Result;

use super::Replica;
use super::renames::ALIKE;
use super::scan::Found;
use super::take_in::Plan;
use crate::note::{Hash, NoteId, NotePath};
use crate::text::words::Bag;
use crate::vault::Stat;

/// Up to this many touched files are judged together.
const MANY: usize = 256;
/// After more harmful saves than this it is no linter, and all the rest waits for the brake's verdict.
const MOST_HARMED: usize = 20;

/// What is needed to tell that a changed file is no link in a chain of renames.
pub struct MassEdit {
    recorded_contents: HashSet<Hash>,
    recorded_files: HashSet<u64>,
    /// The ids of files that stand at another path than their records say.
    arrived_files: HashSet<u64>,
    harmed: usize,
}

impl Replica {
    /// `files` differ from their records or have none, and `suspects` are the records that may differ from their files.
    pub(super) fn mass_edit<'a>(
        &self,
        files: impl ExactSizeIterator<Item = (&'a NotePath, &'a Stat)>,
        suspects: impl Iterator<Item = NoteId>,
    ) -> Option<MassEdit> {
        if files.len() <= MANY || self.brake.log().braked.is_some() {
            return None;
        }
        let records = Vec::from_iter(suspects.filter_map(|id| self.index.record(id)));
        let recorded = |path: &NotePath| self.index.record(self.index.file_at(path.as_str())?);
        let arrived = files.filter(|(path, stat)| !recorded(path).is_some_and(|old| old.stat.is_same_file(**stat)));
        Some(MassEdit {
            recorded_contents: records.iter().map(|record| record.hash).collect(),
            recorded_files: records.iter().filter_map(|record| record.stat.file_id()).collect(),
            arrived_files: arrived.filter_map(|(_, stat)| stat.file_id()).collect(),
            harmed: 0,
        })
    }

    /// Takes in the saves that neither the search for renames nor the brake could object to, and returns the others.
    pub(super) fn take_in_harmless(
        &mut self,
        mass: &mut MassEdit,
        saves: Vec<(NoteId, Found)>,
    ) -> Result<Vec<(NoteId, Found)>> {
        if mass.harmed > MOST_HARMED {
            return Ok(saves);
        }
        let (mut saved, mut left) = (Vec::new(), Vec::new());
        for (id, found) in saves {
            if self.is_itself(mass, id, &found)? { &mut saved } else { &mut left }.push((id, found));
        }
        let spoilt = self.spoilt(&saved)?;
        mass.harmed += spoilt.len();
        left.extend(saved.extract_if(.., |(id, _)| mass.harmed > MOST_HARMED || spoilt.contains_key(id)));
        let plan = self.without_unsettled(Plan { saved, ..Plan::default() });
        self.apply(plan)?;
        self.commit()?;
        self.cache.trim();
        Ok(left)
    }

    fn is_itself(&mut self, mass: &MassEdit, id: NoteId, found: &Found) -> Result<bool> {
        let Some(old) = self.index.record(id).map(|record| record.stat) else { return Ok(false) };
        if old.is_same_file(found.stat) {
            return Ok(true);
        }
        let has_moved = old.file_id().is_some_and(|file| mass.arrived_files.contains(&file))
            || found.stat.file_id().is_some_and(|file| mass.recorded_files.contains(&file))
            || mass.recorded_contents.contains(&found.hash);
        let (false, Some(after)) = (has_moved, found.text()) else { return Ok(false) };
        Ok(self.recorded_text(id)?.is_some_and(|before| Bag::of_note(&before).likeness(&Bag::of_note(after)) >= ALIKE))
    }
}
