//! A file as it is on disk now, and what a scan makes of several.

use std::collections::BTreeMap;

use crate::note::{BlobRef, Document, Hash, Heads, Millis, NoteId, NotePath, State, once_held};
use crate::report::Harm;
use crate::store::{Caveats, Record};
use crate::text::same_lines;
use crate::vault::Stat;

pub enum Content {
    Text(String),
    Blob(BlobRef),
}

pub struct Found {
    pub path: NotePath,
    pub stat: Stat,
    pub hash: Hash,
    pub content: Content,
    pub read_at: Millis,
}

impl Found {
    pub fn text(&self) -> Option<&str> {
        if let Content::Text(text) = &self.content { Some(text) } else { None }
    }

    pub fn state(&self) -> State {
        if let Content::Blob(blob) = self.content { State::Blob(blob) } else { State::Text }
    }

    /// Says that the file shows the version at `heads`.
    pub fn record(&self, heads: Heads, caveats: Caveats) -> Record {
        let (trusted, saved) = (self.stat.is_settled_at(self.read_at), self.stat.modified_millis().min(self.read_at));
        Record { path: self.path.clone(), heads, hash: self.hash, stat: self.stat, trusted, saved, caveats }
    }

    /// Says that the file holds nothing worth keeping, and is to be replaced by the version at `heads` at once.
    pub fn record_as_outdated(&self, heads: Heads) -> Record {
        let caveats = Caveats { text: self.text().map(str::to_owned), behind: true, ..Caveats::default() };
        Record { saved: 0, ..self.record(heads, caveats) }
    }

    /// Whether the file holds what a version does, whatever its line ends. `state` is that version's.
    pub fn holds(&self, state: State, version: &Document) -> bool {
        state == self.state() && self.text().is_none_or(|text| same_lines(text, &version.text()))
    }

    /// Whether the note ever held what this file does.
    pub fn was_once_in(&self, document: &Document) -> bool {
        match self.text() {
            Some(text) => once_held(document, text),
            None => document.changes().iter().any(|change| change.state() == Some(self.state())),
        }
    }
}

/// What has happened to the files that a scan found changed. A renamed file counts as saved.
#[derive(Default)]
pub struct FolderChanges {
    pub saved: Vec<(NoteId, Found)>,
    pub created: Vec<Found>,
    pub deleted: Vec<NoteId>,
    /// The saves that count towards the brake.
    pub spoilt: BTreeMap<NoteId, Harm>,
}
