//! Who changed what, old versions, and bringing them back as new changes.

mod blame;
mod log;
mod moments;
mod restore;
mod undo;

use std::cmp::Reverse;
use std::collections::{BTreeSet, HashMap};

use anyhow::{Result, bail, ensure};
use serde::{Deserialize, Serialize};

pub use self::moments::Moment;
use self::moments::version_at;
pub use self::undo::Undone;
use super::core::Core;
use crate::note::{BlobRef, Document, NoteId, NotePath, State, Version, WORK_ROOT};
use crate::paths::did_you_mean;
use crate::report::timestamp;

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Past {
    Text(String),
    Blob(BlobRef),
}

/// Finds notes by the paths that they have or had. It has no state of its own.
pub struct History<'a> {
    core: &'a mut Core,
}

impl<'a> History<'a> {
    pub(super) fn of(core: &'a mut Core) -> Self {
        Self { core }
    }

    /// The notes that are or were at `path`, the present one first.
    pub(super) fn notes_at(&mut self, path: &NotePath) -> Result<Vec<NoteId>> {
        let mut ended: Vec<_> = self
            .core
            .index
            .notes()
            .filter(|(_, note)| note.path == *path && !matches!(note.state, State::Merged(_)))
            .collect();
        ended.sort_by_key(|(_, note)| Reverse((note.state.is_alive(), note.time)));
        let mut notes: Vec<NoteId> =
            self.core.index.file_at(path.as_str()).into_iter().chain(ended.iter().map(|(id, _)| *id)).collect();
        notes.dedup();
        if notes.is_empty() && self.notes_below(Some(path)).is_empty() {
            notes.extend(self.former_paths()?.remove(path).unwrap_or_default());
        }
        Ok(notes)
    }

    /// Every path that a renamed or deleted note ever had.
    pub(super) fn former_paths(&mut self) -> Result<HashMap<NotePath, BTreeSet<NoteId>>> {
        let departed = self.core.index.notes().filter(|(_, note)| note.born.is_some() || note.state == State::Gone);
        let mut paths = HashMap::<NotePath, BTreeSet<NoteId>>::new();
        for id in Vec::from_iter(departed.map(|(id, _)| id)) {
            let Some(document) = self.core.document(id)? else { continue };
            for (path, _) in document.changes().iter().filter_map(|change| change.path()) {
                paths.entry(path).or_default().insert(id);
            }
        }
        Ok(paths)
    }

    pub fn versions_at(&mut self, path: &NotePath) -> Result<Vec<Version>> {
        Ok(self.notes_at(path)?.into_iter().filter_map(|id| Some(self.core.index.note(id)?.version.clone())).collect())
    }

    fn notes_below(&self, folder: Option<&NotePath>) -> Vec<NoteId> {
        let is_below = |path: &NotePath| folder.is_none_or(|folder| path != folder && path.is_within(folder.as_str()));
        let notes = self
            .core
            .index
            .notes()
            .filter(|(_, note)| !matches!(note.state, State::Merged(_)) && note.path.root() != WORK_ROOT);
        notes
            .filter(|(_, note)| is_below(&note.path) || note.born.as_ref().is_some_and(is_below))
            .map(|(id, _)| id)
            .collect()
    }

    fn find_version(&mut self, path: &NotePath, moment: &Moment) -> Result<(NoteId, Document)> {
        let notes = self.notes_at(path)?;
        ensure!(!notes.is_empty(), self.unknown(path));
        for id in notes {
            let document = self.core.sound_document(id)?;
            if let Some(version) = version_at(&document, moment, self.core.now())
                .filter(|version| version.identity().is_ok_and(|it| it.state.is_alive()))
            {
                return Ok((id, version.into_owned()));
            }
        }
        match moment {
            Moment::Change(id) | Moment::Before(id) => bail!("{path} has no version {id}; `brain log` lists them"),
            Moment::Time(time) => bail!("{path} did not exist at {}; `brain log` lists its versions", timestamp(*time)),
            Moment::Previous | Moment::Now => bail!("{path} has no earlier version"),
        }
    }

    pub fn show(&mut self, path: &NotePath, moment: &Moment) -> Result<Past> {
        let version = match self.find_version(path, moment) {
            // Before its only version a note was nothing.
            Err(_) if matches!(moment, Moment::Previous) => {
                return self.find_version(path, &Moment::Now).map(|_| Past::Text(String::new()));
            }
            Err(_) if matches!(moment, Moment::Before(_)) => return Ok(Past::Text(String::new())),
            found => found?.1,
        };
        let State::Blob(blob) = version.identity()?.state else { return Ok(Past::Text(version.text())) };
        ensure!(self.core.blobs.has(blob.hash), never_fetched(path));
        Ok(Past::Blob(blob))
    }

    /// The error for a path that no note ever had.
    pub(super) fn unknown(&self, path: &NotePath) -> String {
        let known = self.core.index.notes().map(|(_, note)| note.path.as_str());
        format!("no file or folder {path} is known in the vault{}", did_you_mean(path.as_str(), known))
    }
}

fn never_fetched(path: &NotePath) -> String {
    format!("that version of {path} never reached this device; run this on the device that `brain log` names")
}
