//! Turns a survey into saves, creations and deletions, by matching the files before with the files after.

use std::collections::BTreeSet;

use anyhow::Result;

use super::Scan;
use super::renames::{self, Before};
use super::survey::Survey;
use crate::note::{NoteId, NotePath};
use crate::replica::core::Index;
use crate::replica::read::{FolderChanges, Found};
use crate::vault::Stat;

impl Scan<'_> {
    pub fn find_changes(&mut self) -> Result<FolderChanges> {
        let Survey { mut changed, fresh, mut absent, mut unreadable } = self.survey()?;
        let mut created = Vec::new();
        for (path, stat) in fresh {
            match self.reader.read(self.core, &path, stat) {
                Some(found) => created.push(found),
                None => unreadable.push((path, stat)),
            }
        }

        let index = &self.core.index;
        let present = changed.iter().map(|(_, found)| found).chain(&created);
        let unsure = tangled_with(index, &unreadable, present, &absent);
        let is_sure = |id: &NoteId| index.record(*id).is_some_and(|record| !unsure.contains(&record.path));
        changed.retain(|(id, _)| is_sure(id));
        absent.retain(is_sure);
        created.retain(|found| !unsure.contains(&found.path));
        self.reader.leave_for_next_scan(unsure);

        let mut changes = self.match_files(changed, created, absent)?;
        changes.spoilt = self.brake.spoilt(self.core, &changes.saved)?;
        Ok(changes)
    }

    fn match_files(
        &mut self,
        changed: Vec<(NoteId, Found)>,
        created: Vec<Found>,
        absent: Vec<NoteId>,
    ) -> Result<FolderChanges> {
        // One file that changed in place, and nothing else, can only be itself. Files that only went were deleted.
        let is_plain = created.is_empty() && (changed.is_empty() || (changed.len() == 1 && absent.is_empty()));
        if is_plain || (changed.is_empty() && absent.is_empty()) {
            return Ok(FolderChanges { saved: changed, created, deleted: absent, ..FolderChanges::default() });
        }
        // The files that changed in place come first in both lists.
        let in_place = changed.len();
        let (mut owners, mut after): (Vec<NoteId>, Vec<Found>) = changed.into_iter().unzip();
        owners.extend(absent);
        after.extend(created);
        let mut before = Vec::new();
        for (at, &id) in owners.iter().enumerate() {
            let text = self.core.recorded_text(id)?;
            let record = self.core.index.record(id).expect("a scan finds only recorded files changed or absent");
            let successor = (at < in_place).then_some(at);
            before.push(Before { path: record.path.clone(), hash: record.hash, stat: record.stat, text, successor });
        }
        let successors = renames::follow_in_vault(self.core, &before, &after)?;

        let mut unmatched = Vec::from_iter(after.into_iter().map(Some));
        let mut changes = FolderChanges::default();
        for (id, successor) in owners.into_iter().zip(successors) {
            match successor.and_then(|at| unmatched[at].take()) {
                Some(found) => changes.saved.push((id, found)),
                None => changes.deleted.push(id),
            }
        }
        changes.created = unmatched.into_iter().flatten().collect();
        Ok(changes)
    }
}

/// A path at which something has changed, with the file that is there now and the one that was.
struct Site<'a> {
    path: &'a NotePath,
    files: [Option<Stat>; 2],
}

/// The paths that may be links in one chain of renames with a file that cannot be read. They all wait for it.
fn tangled_with<'a>(
    index: &'a Index,
    unreadable: &'a [(NotePath, Stat)],
    present: impl Iterator<Item = &'a Found>,
    absent: &[NoteId],
) -> BTreeSet<NotePath> {
    let mut tangled = BTreeSet::new();
    if unreadable.is_empty() {
        return tangled;
    }
    let site = |path, now| Site { path, files: [now, index.record_at(path).map(|record| record.stat)] };
    let mut sites = Vec::from_iter(present.map(|found| site(&found.path, Some(found.stat))));
    sites.extend(absent.iter().filter_map(|id| Some(site(&index.record(*id)?.path, None))));

    let mut to_follow =
        Vec::from_iter(unreadable.iter().flat_map(|(path, stat)| site(path, Some(*stat)).files).flatten());
    while let Some(file) = to_follow.pop() {
        let is_it = |other: &Stat| {
            other.is_same_file(file)
                || (file.file_id().is_none() && (other.size, other.modified) == (file.size, file.modified))
        };
        for Site { path, files } in sites.extract_if(.., |site| site.files.iter().flatten().any(is_it)) {
            tangled.insert(path.clone());
            to_follow.extend(files.into_iter().flatten());
        }
    }
    tangled
}
