//! Finds the notes of adopted files that are no version of the note at their path.

use std::collections::{BTreeSet, HashMap};
use std::rc::Rc;

use anyhow::Result;

use super::Adoption;
use crate::note::{Boilerplate, Document, Edit, Gist, Hash, Millis, NoteId, NotePath, State, ancestor_of};
use crate::replica::history::History;
use crate::replica::read::Found;
use crate::replica::scan::renames::{self, Before};
use crate::replica::withheld;
use crate::text::likeness::SAME_NOTE;
use crate::vault::Stat;

impl Adoption<'_> {
    /// Each is an old name of another note, an edited version, or a new file.
    pub(super) fn adopt_strays(&mut self, strays: Vec<Found>) -> Result<()> {
        let edited = self.adopt_versions_elsewhere(strays)?;
        let mut unknown = Vec::new();
        for (found, candidates) in edited {
            let at_path = self.homeless.get(&found.path).copied().filter(|id| self.core.index.record(*id).is_none());
            let (mut likeliest, purged) = (None, self.purged_without_file(&candidates));
            if self.is_restored && !candidates.is_empty() {
                likeliest = self.likeliest_origin(candidates.into_iter().chain(at_path), &found)?;
            }
            match (likeliest, purged, at_path) {
                (None, Some(id), _) => self.withhold(id, &found)?,
                (Some(id), _, _) | (None, None, Some(id)) => self.adopt_edited(id, &found)?,
                (None, None, None) => unknown.push(found),
            }
        }
        let renamed = if self.is_restored { self.renamed_to(&unknown)? } else { HashMap::new() };
        let last_purge = if self.is_restored && !unknown.is_empty() { self.last_purge()? } else { None };
        for (at, found) in unknown.into_iter().enumerate() {
            match renamed.get(&at) {
                Some(&id) => {
                    self.keep_unsent_name(id, &found)?;
                    self.adopt_edited(id, &found)?;
                }
                // A purge also erases a note's former names, so this may be such a note.
                None if Some(found.stat.modified_millis()) < last_purge => {
                    withheld::withhold_whole(self.core, self.reader, &found)?
                }
                None => self.report.only_here.push(found.path),
            }
        }
        Ok(())
    }

    /// One of these notes that was deleted, and whose history is erased.
    fn purged_without_file(&self, notes: &BTreeSet<NoteId>) -> Option<NoteId> {
        let index = &self.core.index;
        notes
            .iter()
            .copied()
            .find(|&id| index.state(id) == Some(State::Gone) && index.epoch(id) > 0 && index.record(id).is_none())
    }

    /// Of the purged notes that no file has been matched with.
    fn last_purge(&mut self) -> Result<Option<Millis>> {
        let (index, mut last) = (&self.core.index, None);
        let notes = index
            .notes()
            .filter(|(id, note)| note.version.epoch > 0 && note.path.is_in_vault() && index.record(*id).is_none());
        for id in Vec::from_iter(notes.map(|(id, _)| id)) {
            last = last.max(self.core.document(id)?.and_then(|document| withheld::purged_at(&document)));
        }
        Ok(last)
    }

    /// The file is this note's, at a path that the note never had. In a folder that descends from the notes, that is a
    /// rename which no peer had seen when the store was lost. A purged note's old name may be what was purged.
    fn keep_unsent_name(&mut self, id: NoteId, found: &Found) -> Result<()> {
        if self.is_restored && self.core.index.epoch(id) == 0 {
            self.core.amend(id, Edit { path: Some(&found.path), ..Edit::default() })?;
        }
        Ok(())
    }

    /// Adopts each file that is some version of a note which shows at another path now. Returns the others, each with the
    /// notes that it was compared to.
    fn adopt_versions_elsewhere(&mut self, strays: Vec<Found>) -> Result<Vec<(Found, BTreeSet<NoteId>)>> {
        let (by_content, former) = (self.homeless_by_content()?, History::of(self.core).former_paths()?);
        let mut edited = Vec::new();
        for found in strays {
            let mut candidates = former.get(&found.path).cloned().unwrap_or_default();
            candidates.extend(self.named_by_suffix(&found.path));
            candidates.extend(self.displaced_from(&found.path));
            let is_in_its_root =
                |id: NoteId| self.core.index.note(id).is_some_and(|it| it.path.root() == found.path.root());
            let by_content_alone = by_content
                .get(&found.hash)
                .filter(|id| found.stat.size > 0 && !candidates.contains(id) && is_in_its_root(**id));
            candidates.extend(by_content_alone);
            let mut known = None;
            for &id in &candidates {
                if self.core.index.record(id).is_none() && self.is_version_of(id, &found)? {
                    known = Some(id);
                }
            }
            match known {
                Some(id) => {
                    if by_content_alone == Some(&id) {
                        self.keep_unsent_name(id, &found)?;
                    }
                    self.adopt_version(id, &found)?;
                }
                None => edited.push((found, candidates)),
            }
        }
        Ok(edited)
    }

    /// For each of these files, the note without a file that it was made from by a rename and an edit.
    fn renamed_to(&mut self, files: &[Found]) -> Result<HashMap<usize, NoteId>> {
        let (mut ids, mut before) = (Vec::new(), Vec::new());
        let has_prose = files.iter().any(|found| found.text().is_some());
        for (path, id) in self.homeless.clone().into_iter().filter(|_| has_prose) {
            let Some(text) = self.text_without_file(id)?.map(|document| document.text()) else { continue };
            let hash = Hash::of(text.as_bytes());
            before.push(Before { path, hash, stat: Stat::default(), text: Some(text), successor: None });
            ids.push(id);
        }
        let renamed = renames::follow_in_vault(self.core, &before, files)?;
        Ok(renamed.into_iter().zip(ids).filter_map(|(at, id)| Some((at?, id))).collect())
    }

    /// The document of a live text note that no file has been matched with yet.
    fn text_without_file(&mut self, id: NoteId) -> Result<Option<Rc<Document>>> {
        let is_free =
            self.core.index.record(id).is_none() && self.core.index.note(id).is_some_and(|it| it.state == State::Text);
        Ok(self.core.document(id)?.filter(|_| is_free))
    }

    /// The notes that want this path, and have had to give it up to another.
    fn displaced_from(&self, path: &NotePath) -> Vec<NoteId> {
        let index = &self.core.index;
        index.claimants(path).into_iter().filter(|id| index.shown_path(*id).as_ref() != Some(path)).collect()
    }

    /// The notes that may once have shown at `path` because another had their name.
    fn named_by_suffix(&self, path: &NotePath) -> Vec<NoteId> {
        let Some((_, suffix)) = path.name().rsplit_once(" (") else { return Vec::new() };
        let Some(bucket) = suffix.get(..2).and_then(|digits| u8::from_str_radix(digits, 16).ok()) else {
            return Vec::new();
        };
        self.core.index.bucket(bucket).map(|(id, _)| id).filter(|id| suffix.starts_with(&format!("{id:.6})"))).collect()
    }

    /// The live note that the file reads most like an edit of. Of equals, the last.
    fn likeliest_origin(&mut self, notes: impl Iterator<Item = NoteId>, found: &Found) -> Result<Option<NoteId>> {
        let Some(text) = found.text() else { return Ok(None) };
        let gist = |text: &str| Gist::of(text, &Boilerplate::default());
        let mut origins = Vec::new();
        for id in notes {
            let Some(document) = self.text_without_file(id)? else { continue };
            let likeness = gist(&ancestor_of(&document, text)).likeness(&gist(text), SAME_NOTE);
            origins.extend(likeness.map(|likeness| (id, likeness)));
        }
        Ok(origins.into_iter().max_by_key(|(_, likeness)| *likeness).map(|(id, _)| id))
    }

    fn homeless_by_content(&mut self) -> Result<HashMap<Hash, NoteId>> {
        let mut hashes = HashMap::new();
        for &id in self.homeless.values() {
            let hash = match self.core.index.state(id) {
                Some(State::Blob(blob)) => Some(blob.hash),
                _ => self.core.document(id)?.map(|document| Hash::of(document.text().as_bytes())),
            };
            hashes.extend(hash.map(|hash| (hash, id)));
        }
        Ok(hashes)
    }
}
