//! Who changed what, and old versions.

use std::borrow::Cow;
use std::cmp::Reverse;
use std::collections::HashMap;

use anyhow::{Result, bail, ensure};
use serde::{Deserialize, Serialize};

use super::Replica;
use super::documents::session_mention;
use super::merging::record_merge;
use crate::note::{
    Author, BlobRef, Change, ChangeId, Credit, Declined, Document, Edit, Millis, NoteId, NotePath, State,
};
use crate::paths::did_you_mean;
use crate::report::{Action, LogEntry, Writer, timestamp};

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Moment {
    /// The start of a change's id.
    Change(String),
    Time(Millis),
    /// Just before the change whose id starts so. Before a merge, that is what its sides had in common.
    Before(String),
    /// Just before the latest edit.
    Previous,
    Now,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Past {
    Text(String),
    Blob(BlobRef),
}

fn action(change: &Change) -> Option<Action> {
    match (change.path(), change.state()) {
        _ if change.meta.record.is_some() => Some(Action::Merged),
        _ if change.meta.declined.is_some() => Some(Action::Declined),
        (_, Some(State::Merged(_))) | (None, None) => None,
        (_, Some(State::Gone)) => Some(Action::Deleted),
        (Some((_, had_path)), _) => Some(if had_path { Action::Renamed } else { Action::Created }),
        (None, Some(_)) => Some(Action::Edited),
    }
}

fn sessions(document: &Document) -> HashMap<ChangeId, &Credit> {
    document
        .changes()
        .iter()
        .filter_map(|change| change.meta.credit.as_ref())
        .map(|credit| (credit.change, credit))
        .collect()
}

/// The newest version in which the note existed.
fn last_alive(document: &Document) -> Option<Cow<'_, Document>> {
    let mut version = Cow::Borrowed(document);
    while !version.identity().ok()?.state.is_alive() {
        version = Cow::Owned(document.at(&version.identity().ok()?.holder.parents).into_owned());
    }
    Some(version)
}

pub fn find_change<'a>(document: &'a Document, prefix: &str) -> Option<&'a Change> {
    document
        .changes()
        .iter()
        .map(AsRef::as_ref)
        .find(|change| change.id.to_string().starts_with(&prefix.to_lowercase()))
}

/// The note just after a change, or as it would be with the content that the change declined.
fn version_of<'a>(document: &'a Document, change: &Change) -> Option<Cow<'a, Document>> {
    let mut version = document.at(&[change.id]);
    let edit = match &change.meta.declined {
        None => return Some(version),
        Some(Declined::Text(text)) => Edit { text: Some(text), state: Some(State::Text), ..Edit::default() },
        Some(Declined::Blob(blob)) => Edit { state: Some(State::Blob(*blob)), ..Edit::default() },
    };
    version.to_mut().edit(Author { device: change.meta.device, time: change.time, actor: !change.actor }, edit).ok()?;
    Some(version)
}

/// Saves that never met on any device have no record, and are merged for this look alone.
fn merged(mut version: Cow<Document>) -> Cow<Document> {
    if version.unmerged_saves().is_some() {
        record_merge(version.to_mut()).unwrap_or_else(|error| tracing::warn!("{error}"));
    }
    version
}

pub fn version_at<'a>(document: &'a Document, moment: &Moment, now: Millis) -> Option<Cow<'a, Document>> {
    let version = match moment {
        Moment::Change(prefix) => version_of(document, find_change(document, prefix)?)?,
        Moment::Before(prefix) => match find_change(document, prefix)? {
            Change { meta, parents, .. } if meta.record.is_some() => {
                let shared =
                    parents.iter().fold(parents.clone(), |shared, save| document.last_shared(&shared, &[*save]));
                merged(document.at(&shared))
            }
            change => merged(document.at(&change.parents)),
        },
        Moment::Time(time) => return Some(merged(Cow::Owned(document.as_of(*time, now)))),
        Moment::Previous => {
            let edits = document
                .changes()
                .iter()
                .filter(|change| matches!(action(change), Some(Action::Created | Action::Edited)));
            let dates = document.dates(now);
            document.at(&edits.max_by_key(|change| dates[&change.id])?.parents)
        }
        Moment::Now => Cow::Borrowed(document),
    };
    // The version that a deletion names is the one that it deleted.
    last_alive(&version).map(|alive| Cow::Owned(alive.into_owned()))
}

impl Replica {
    /// The notes that are or were at `path`, the present one first.
    pub(super) fn notes_at(&mut self, path: &NotePath) -> Result<Vec<NoteId>> {
        let mut ended: Vec<_> = self
            .index
            .notes()
            .filter(|(_, note)| note.path == *path && !matches!(note.state, State::Merged(_)))
            .collect();
        ended.sort_by_key(|(_, note)| Reverse((note.state.is_alive(), note.time)));
        let mut notes: Vec<NoteId> =
            self.index.file_at(path.as_str()).into_iter().chain(ended.iter().map(|(id, _)| *id)).collect();
        notes.dedup();
        if notes.is_empty() && self.notes_below(Some(path)).is_empty() {
            notes.extend(self.former_paths()?.remove(path).unwrap_or_default());
        }
        Ok(notes)
    }

    pub fn versions_at(&mut self, path: &NotePath) -> Result<Vec<crate::note::Version>> {
        Ok(self.notes_at(path)?.into_iter().filter_map(|id| Some(self.index.note(id)?.version.clone())).collect())
    }

    pub(super) fn notes_below(&self, folder: Option<&NotePath>) -> Vec<NoteId> {
        let is_below = |path: &NotePath| folder.is_none_or(|folder| path != folder && path.is_within(folder.as_str()));
        let notes = self.index.notes().filter(|(_, note)| !matches!(note.state, State::Merged(_)));
        notes
            .filter(|(_, note)| is_below(&note.path) || note.born.as_ref().is_some_and(is_below))
            .map(|(id, _)| id)
            .collect()
    }

    /// The changes of a file, a folder or the whole vault, newest first.
    pub fn log(&mut self, place: Option<&NotePath>, limit: usize) -> Result<Vec<LogEntry>> {
        let mut notes = self.notes_below(place);
        if let Some(path) = place {
            notes.extend(self.notes_at(path)?);
            ensure!(!notes.is_empty(), self.unknown(path));
        }
        self.log_of(notes, limit)
    }

    /// The changes that are credited to a session, newest first.
    pub fn session_log(&mut self, session: &str) -> Result<Vec<LogEntry>> {
        let mut notes = self.store.notes_mentioning(&session_mention(session))?;
        notes.retain(|id| self.index.note(*id).is_some_and(|note| !matches!(note.state, State::Merged(_))));
        let mut entries = self.log_of(notes, usize::MAX)?;
        entries.retain(|entry| entry.session.as_deref() == Some(session));
        Ok(entries)
    }

    fn log_of(&mut self, notes: Vec<NoteId>, limit: usize) -> Result<Vec<LogEntry>> {
        let mut notes: Vec<(Millis, NoteId)> =
            notes.into_iter().filter_map(|id| Some((self.index.note(id)?.time, id))).collect();
        notes.sort_by_key(|note| Reverse(*note));
        notes.dedup();
        // Sorted by a time that never runs backwards along a note's history, whatever the devices' clocks say.
        let mut entries: Vec<(Millis, LogEntry)> = Vec::new();
        for (latest, id) in notes {
            if entries.len() >= limit && entries.last().is_none_or(|(oldest, _)| *oldest >= latest) {
                break;
            }
            let Some(document) = self.document(id)? else { continue };
            let (sessions, mut after) = (sessions(&document), HashMap::<ChangeId, (Millis, String)>::new());
            let start = entries.len();
            for change in document.changes() {
                let (earlier, path) =
                    change.parents.iter().filter_map(|parent| after.get(parent)).max().cloned().unwrap_or_default();
                let (order, path) = (change.time.max(earlier), change.path().map_or(path, |(path, _)| path.into()));
                after.insert(change.id, (order, path.clone()));
                let (session, agent) =
                    sessions.get(&change.id).map(|it| (it.session.clone(), it.agent.clone())).unzip();
                let by = Writer::of(session.is_some(), change.meta.brain);
                let (id, time, device) =
                    (change.id.short(), timestamp(change.time), self.roster.name(change.meta.device));
                let is_outranked = change.meta.record.is_some()
                    && document.record_of(&change.parents).is_some_and(|it| it.id != change.id);
                entries.extend(
                    action(change)
                        .filter(|_| !is_outranked)
                        .map(|action| (order, LogEntry { id, path, time, device, by, session, agent, action })),
                );
            }
            entries[start..].reverse();
            entries.sort_by_key(|(order, _)| Reverse(*order));
            entries.truncate(limit);
            self.cache.trim();
        }
        Ok(entries.into_iter().map(|(_, entry)| entry).collect())
    }

    pub(super) fn find_version(&mut self, path: &NotePath, moment: &Moment) -> Result<(NoteId, Document)> {
        let notes = self.notes_at(path)?;
        ensure!(!notes.is_empty(), self.unknown(path));
        for id in notes {
            let document = self.sound_document(id)?;
            if let Some(version) = version_at(&document, moment, self.now())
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
        ensure!(self.blobs.has(blob.hash), never_fetched(path));
        Ok(Past::Blob(blob))
    }

    pub(super) fn unknown(&self, path: &NotePath) -> String {
        let known = self.index.notes().map(|(_, note)| note.path.as_str());
        format!("no file or folder {path} is known in the vault{}", did_you_mean(path.as_str(), known))
    }
}

pub fn never_fetched(path: &NotePath) -> String {
    format!("that version of {path} never reached this device; run this on the device that `brain log` names")
}
