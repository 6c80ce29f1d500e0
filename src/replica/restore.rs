//! Brings old versions back, as new changes.

use std::collections::BTreeSet;

use anyhow::{Context, Result, bail, ensure};

use super::Replica;
use super::history::{Moment, find_change, never_fetched, version_at};
use super::index::suffixed;
use super::scan::ZEROED;
use crate::note::{Document, Edit, Hash, Millis, NoteId, NotePath, State};
use crate::store::Record;

/// Deletions this close together are one accident.
const ONE_ACCIDENT: Millis = 60_000;

impl Replica {
    /// Brings back a version of a file, or of all files in a folder. With no moment: what a crash zeroed there,
    /// or else what was last deleted.
    pub fn restore(&mut self, place: Option<&NotePath>, moment: Option<&Moment>) -> Result<Vec<NotePath>> {
        self.step(|replica| {
            let restored = match place {
                Some(path) if !replica.notes_at(path)?.is_empty() => replica.restore_file(path, moment)?,
                _ => replica.restore_folder(place, moment)?,
            };
            replica.write_out()?;
            Ok(restored.into_iter().filter_map(|id| replica.index.shown_path(id)).collect())
        })
    }

    fn restore_file(&mut self, path: &NotePath, moment: Option<&Moment>) -> Result<Vec<NoteId>> {
        let (id, version) = self.find_version(path, moment.unwrap_or(&Moment::Now))?;
        let was_zeroed = self.rewrite_if_zeroed(id)?;
        let exists = self.index.note(id).is_some_and(|note| note.state.is_alive());
        ensure!(
            moment.is_some() || !exists || was_zeroed,
            "{path} is not deleted; choose a version from `brain log` with --at"
        );
        Ok((self.bring_back(id, &version, false)? || was_zeroed).then_some(id).into_iter().collect())
    }

    /// A file that a crash filled with zero bytes was never taken in, so it only has to be written again.
    fn rewrite_if_zeroed(&mut self, id: NoteId) -> Result<bool> {
        let Some(record) = self.index.record(id).cloned() else { return Ok(false) };
        let is_zeroed =
            |replica: &Self| replica.transient.unread.get(record.path.as_str()).is_some_and(|why| why.contains(ZEROED));
        let Some(stat) = is_zeroed(self).then(|| self.disk.stat(&record.path)).transpose()?.flatten() else {
            return Ok(false);
        };
        // It is read again, since it may have been saved after the scan.
        self.transient.unread.remove(record.path.as_str());
        if self.read(&record.path, stat).is_some() || !is_zeroed(self) {
            return Ok(false);
        }
        self.transient.unread.remove(record.path.as_str());
        self.transient.retry.remove(&record.path);
        let hash = Hash::of(&vec![0; stat.size as usize]);
        self.set_record(id, Some(Record { hash, stat, trusted: true, saved: 0, ..record }));
        self.edit_record(id, |record| record.caveats.behind = true);
        Ok(true)
    }

    /// When the version with this id was made, in whichever of the notes has it.
    fn date_of(&mut self, notes: &[NoteId], prefix: &str) -> Result<Millis> {
        for &id in notes {
            if let Some(document) = self.document(id)?
                && let Some(change) = find_change(&document, prefix)
            {
                return Ok(document.dates(self.now())[&change.id]);
            }
            self.cache.trim();
        }
        bail!("no file there has a version {prefix}; `brain log` lists them")
    }

    fn last_deleted(&mut self, mut notes: Vec<NoteId>) -> Result<Vec<NoteId>> {
        notes.retain(|id| self.index.note(*id).is_some_and(|note| note.state == State::Gone));
        let mut deletions = Vec::new();
        for id in notes {
            // A note's summary has the latest time of any change, and that may be from a clock that was ahead.
            let identity = self.document(id)?.and_then(|document| document.identity().ok());
            deletions.extend(identity.map(|identity| (identity.holder.time, id)));
            self.cache.trim();
        }
        let (last, _) = *deletions.iter().max().context("nothing there is deleted; choose a time with --at")?;
        Ok(deletions.into_iter().filter(|(time, _)| last - time < ONE_ACCIDENT).map(|(_, id)| id).collect())
    }

    fn restore_folder(&mut self, folder: Option<&NotePath>, moment: Option<&Moment>) -> Result<Vec<NoteId>> {
        let notes = self.notes_below(folder);
        ensure!(folder.is_none() || !notes.is_empty(), folder.map(|folder| self.unknown(folder)).unwrap_or_default());
        let mut restored = BTreeSet::new();
        for &id in &notes {
            restored.extend(self.rewrite_if_zeroed(id)?.then_some(id));
        }
        let (moment, notes) = match moment {
            Some(Moment::Change(prefix)) => (Moment::Time(self.date_of(&notes, prefix)?), notes),
            Some(moment) => (moment.clone(), notes),
            // The crash is the accident, and what was deleted before it was meant to go.
            None if !restored.is_empty() => (Moment::Now, Vec::new()),
            None => (Moment::Now, self.last_deleted(notes)?),
        };
        for id in notes {
            let Some(document) = self.document(id)? else { continue };
            let is_inside = |path: &NotePath| folder.is_none_or(|folder| path.is_within(folder.as_str()));
            let is_here = self.index.note(id).is_some_and(|note| is_inside(&note.path));
            // A folder that was renamed since keeps its present name.
            if let Some(version) = version_at(&document, &moment, self.now())
                && let Ok(then) = version.identity()
                && then.state.is_alive()
                && (is_here || is_inside(&then.path))
                && self.bring_back(id, &version, is_inside(&then.path))?
            {
                restored.insert(id);
            }
            self.cache.trim();
        }
        Ok(restored.into_iter().collect())
    }

    /// Makes a past version the newest, as a new change, and tells whether it differed.
    pub(super) fn bring_back(&mut self, id: NoteId, version: &Document, with_path: bool) -> Result<bool> {
        let (then, current) = (version.identity()?, self.sound_document(id)?);
        let now = current.identity()?;
        if let State::Blob(blob) = then.state {
            ensure!(self.blobs.has(blob.hash), never_fetched(&then.path));
        }
        let text = (then.state == State::Text).then(|| version.text());
        let mut path = if with_path { then.path.clone() } else { now.path.clone() };
        // The note that has the name now keeps it.
        if !now.state.is_alive() && !self.index.claimants(&path).is_empty() {
            path = suffixed(id, &path);
        }
        let path = (path != now.path).then_some(&path);
        let differs =
            then.state != now.state || path.is_some() || text.as_ref().is_some_and(|text| *text != current.text());
        if differs {
            self.amend(id, Edit { text: text.as_deref(), path, state: Some(then.state), ..Edit::default() })?;
            self.edit_record(id, |record| record.saved = 0);
        }
        Ok(differs)
    }
}
