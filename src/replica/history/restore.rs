//! Brings old versions back, as new changes.

use std::collections::BTreeSet;

use anyhow::{Context, Result, bail, ensure};

use super::moments::{Moment, find_change, version_at};
use super::{History, never_fetched};
use crate::note::{Document, Edit, Hash, Millis, NoteId, NotePath, State, dates};
use crate::replica::core::suffixed;
use crate::replica::read::Reader;
use crate::store::Record;

/// Deletions this close together are one accident.
const ONE_ACCIDENT: Millis = 60_000;

impl History<'_> {
    /// Returns the notes that have changed. With no `place` it is the whole vault.
    pub(in crate::replica) fn restore(
        &mut self,
        reader: &mut Reader,
        place: Option<&NotePath>,
        moment: Option<&Moment>,
    ) -> Result<Vec<NoteId>> {
        match place {
            Some(path) if !self.notes_at(path)?.is_empty() => self.restore_file(reader, path, moment),
            _ => self.restore_folder(reader, place, moment),
        }
    }

    fn restore_file(&mut self, reader: &mut Reader, path: &NotePath, moment: Option<&Moment>) -> Result<Vec<NoteId>> {
        let (id, version) = self.find_version(path, moment.unwrap_or(&Moment::Now))?;
        let was_zeroed = self.rewrite_if_zeroed(reader, id)?;
        let exists = self.core.index.note(id).is_some_and(|note| note.state.is_alive());
        ensure!(
            moment.is_some() || !exists || was_zeroed,
            "{path} is not deleted; choose a version from `brain log` with --at"
        );
        Ok((self.bring_back(id, &version, false)? || was_zeroed).then_some(id).into_iter().collect())
    }

    /// A file that a crash filled with zero bytes was never taken in, so it only has to be written again.
    fn rewrite_if_zeroed(&mut self, reader: &mut Reader, id: NoteId) -> Result<bool> {
        let Some(mut record) = self.core.index.record(id).cloned() else { return Ok(false) };
        let Some(stat) = reader.take_if_zeroed(self.core, &record.path)? else { return Ok(false) };
        record.caveats.behind = true;
        let hash = Hash::of(&vec![0; stat.size as usize]);
        self.core.set_record(id, Some(Record { hash, stat, trusted: true, saved: 0, ..record }));
        Ok(true)
    }

    /// When the version with this id was made, in whichever of the notes has it.
    fn date_of(&mut self, notes: &[NoteId], prefix: &str) -> Result<Millis> {
        for &id in notes {
            if let Some(document) = self.core.document(id)?
                && let Some(change) = find_change(&document, prefix)
            {
                return Ok(dates(&document, self.core.now())[&change.id]);
            }
        }
        bail!("no file there has a version {prefix}; `brain log` lists them")
    }

    fn last_deleted(&mut self, mut notes: Vec<NoteId>) -> Result<Vec<NoteId>> {
        notes.retain(|id| self.core.index.note(*id).is_some_and(|note| note.state == State::Gone));
        let mut deletions = Vec::new();
        for id in notes {
            // A note's summary has the latest time of any change, and that may be from a clock that was ahead.
            let identity = self.core.document(id)?.and_then(|document| document.identity().ok());
            deletions.extend(identity.map(|identity| (identity.holder.time, id)));
        }
        let (last, _) = *deletions.iter().max().context("nothing there is deleted; choose a time with --at")?;
        Ok(deletions.into_iter().filter(|(time, _)| last - time < ONE_ACCIDENT).map(|(_, id)| id).collect())
    }

    fn restore_folder(
        &mut self,
        reader: &mut Reader,
        folder: Option<&NotePath>,
        moment: Option<&Moment>,
    ) -> Result<Vec<NoteId>> {
        let notes = self.notes_below(folder);
        ensure!(folder.is_none() || !notes.is_empty(), folder.map(|folder| self.unknown(folder)).unwrap_or_default());
        let mut restored = BTreeSet::new();
        for &id in &notes {
            restored.extend(self.rewrite_if_zeroed(reader, id)?.then_some(id));
        }
        let (moment, notes) = match moment {
            Some(Moment::Change(prefix)) => (Moment::Time(self.date_of(&notes, prefix)?), notes),
            Some(moment) => (moment.clone(), notes),
            // The crash is the accident, and what was deleted before it was meant to go.
            None if !restored.is_empty() => (Moment::Now, Vec::new()),
            None => (Moment::Now, self.last_deleted(notes)?),
        };
        for id in notes {
            let Some(document) = self.core.document(id)? else { continue };
            let is_inside = |path: &NotePath| folder.is_none_or(|folder| path.is_within(folder.as_str()));
            let is_here = self.core.index.note(id).is_some_and(|note| is_inside(&note.path));
            // A folder that was renamed since keeps its present name.
            if let Some(version) = version_at(&document, &moment, self.core.now())
                && let Ok(then) = version.identity()
                && then.state.is_alive()
                && (is_here || is_inside(&then.path))
                && self.bring_back(id, &version, is_inside(&then.path))?
            {
                restored.insert(id);
            }
        }
        Ok(restored.into_iter().collect())
    }

    /// Makes a past version the newest, as a new change, and tells whether it differed.
    pub(in crate::replica) fn bring_back(&mut self, id: NoteId, version: &Document, with_path: bool) -> Result<bool> {
        let (then, current) = (version.identity()?, self.core.sound_document(id)?);
        let now = current.identity()?;
        if let State::Blob(blob) = then.state {
            ensure!(self.core.blobs.has(blob.hash), never_fetched(&then.path));
        }
        let text = (then.state == State::Text).then(|| version.text());
        let mut path = if with_path { then.path.clone() } else { now.path.clone() };
        // The note that has the name now keeps it.
        if !now.state.is_alive() && !self.core.index.claimants(&path).is_empty() {
            path = suffixed(id, &path);
        }
        let path = (path != now.path).then_some(&path);
        let differs =
            then.state != now.state || path.is_some() || text.as_ref().is_some_and(|text| *text != current.text());
        if differs {
            self.core.amend(id, Edit { text: text.as_deref(), path, state: Some(then.state), ..Edit::default() })?;
            self.core.write_without_waiting(id);
        }
        Ok(differs)
    }
}
