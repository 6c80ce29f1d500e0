//! Brings old versions back, as new changes.

use anyhow::{Context, Result, ensure};

use super::Replica;
use super::history::{Moment, find_change, never_fetched, version_at};
use super::index::suffixed;
use super::scan::ZEROED;
use crate::note::{Document, Edit, Millis, NoteId, NotePath, State};

/// Deletions this close together are one accident.
const ONE_ACCIDENT: Millis = 60_000;

impl Replica {
    /// Brings back a version of a file, or of all files in a folder. With no moment: what was last deleted there.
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
        // A file that a crash zeroed was never taken in, so its note is the version to bring back.
        if self.transient.unread.get(path.as_str()).is_some_and(|reason| reason.contains(ZEROED))
            && let Some(stat) = self.disk.stat(path)?
        {
            self.set_record(id, None);
            self.commit()?;
            self.disk.remove(path, stat)?;
            self.transient.unread.remove(path.as_str());
            return self.bring_back(id, &version, false).map(|_| vec![id]);
        }
        let exists = self.index.note(id).is_some_and(|note| note.state.is_alive());
        ensure!(moment.is_some() || !exists, "{path} is not deleted; choose a version from `brain log` with --at");
        Ok(self.bring_back(id, &version, false)?.then_some(id).into_iter().collect())
    }

    fn restore_folder(&mut self, folder: Option<&NotePath>, moment: Option<&Moment>) -> Result<Vec<NoteId>> {
        let notes = self.notes_below(folder);
        ensure!(folder.is_none() || !notes.is_empty(), folder.map(|folder| self.unknown(folder)).unwrap_or_default());
        let deleted_at =
            |id: &NoteId| self.index.note(*id).filter(|note| note.state == State::Gone).map(|note| note.time);
        let (notes, moment) = match moment {
            Some(Moment::Change(prefix)) => {
                let mut time = None;
                for &id in &notes {
                    time = time.or(self.document(id)?.and_then(|document| Some(find_change(&document, prefix)?.time)));
                    self.cache.trim();
                }
                (
                    notes,
                    Moment::Time(
                        time.with_context(|| format!("no file there has a version {prefix}; `brain log` lists them"))?,
                    ),
                )
            }
            Some(moment) => (notes, moment.clone()),
            None => {
                let last = notes
                    .iter()
                    .filter_map(deleted_at)
                    .max()
                    .context("nothing there is deleted; choose a time with --at")?;
                (
                    notes
                        .iter()
                        .copied()
                        .filter(|id| deleted_at(id).is_some_and(|time| last - time < ONE_ACCIDENT))
                        .collect(),
                    Moment::Now,
                )
            }
        };
        let mut restored = Vec::new();
        for id in notes {
            let Some(document) = self.document(id)? else { continue };
            let is_inside = |path: &NotePath| folder.is_none_or(|folder| path.is_within(folder.as_str()));
            let is_here = self.index.note(id).is_some_and(|note| is_inside(&note.path));
            // A folder that was renamed since keeps its present name.
            if let Some(version) = version_at(&document, &moment)
                && let Ok(then) = version.identity()
                && then.state.is_alive()
                && (is_here || is_inside(&then.path))
                && self.bring_back(id, &version, is_inside(&then.path))?
            {
                restored.push(id);
            }
            self.cache.trim();
        }
        Ok(restored)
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
