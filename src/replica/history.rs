//! The way back: who changed what, old versions, and bringing them back as new changes.

use std::borrow::Cow;
use std::cmp::Reverse;
use std::collections::HashMap;

use anyhow::{Context, Result, bail, ensure};
use serde::{Deserialize, Serialize};

use super::Replica;
use super::documents::session_mention;
use crate::note::{BlobRef, Change, ChangeId, Document, Edit, Millis, NoteId, NotePath, State, merge_texts};
use crate::report::{Action, LogEntry, Writer, timestamp};

/// Deletions this close together are one accident.
const ONE_ACCIDENT: Millis = 60_000;

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Moment {
    /// The start of a change's id.
    Change(String),
    Time(Millis),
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

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Undone {
    pub reverted: Vec<NotePath>,
    /// Files in which someone has since changed what the session wrote. Their version stays.
    pub kept: Vec<NotePath>,
}

fn action(change: &Change) -> Option<Action> {
    match (change.path(), change.state()) {
        (_, Some(State::Merged(_))) | (None, None) => None,
        (_, Some(State::Gone)) => Some(Action::Deleted),
        (Some((_, had_path)), _) => Some(if had_path { Action::Renamed } else { Action::Created }),
        (None, Some(_)) => Some(Action::Edited),
    }
}

fn sessions(document: &Document) -> HashMap<ChangeId, &String> {
    document
        .changes()
        .iter()
        .filter_map(|change| change.meta.credit.as_ref())
        .map(|credit| (credit.change, &credit.session))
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

fn find_change<'a>(document: &'a Document, prefix: &str) -> Option<&'a Change> {
    document
        .changes()
        .iter()
        .map(AsRef::as_ref)
        .find(|change| change.id.to_string().starts_with(&prefix.to_lowercase()))
}

fn version_at<'a>(document: &'a Document, moment: &Moment) -> Option<Cow<'a, Document>> {
    let version = match moment {
        Moment::Change(prefix) => document.at(&[find_change(document, prefix)?.id]),
        Moment::Time(time) => return Some(Cow::Owned(document.as_of(*time))),
        Moment::Previous => {
            let edits = document
                .changes()
                .iter()
                .filter(|change| matches!(action(change), Some(Action::Created | Action::Edited)));
            document.at(&edits.max_by_key(|change| change.time)?.parents)
        }
        Moment::Now => Cow::Borrowed(document),
    };
    // The version that a deletion names is the one that it deleted.
    last_alive(&version).map(|alive| Cow::Owned(alive.into_owned()))
}

impl Replica {
    /// The notes that are or were at `path`, the present one first.
    fn notes_at(&mut self, path: &NotePath) -> Result<Vec<NoteId>> {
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

    fn notes_below(&self, folder: Option<&NotePath>) -> Vec<NoteId> {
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
            ensure!(!notes.is_empty(), unknown(path));
        }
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
                let session = sessions.get(&change.id).map(|session| (*session).clone());
                let by = if session.is_some() {
                    Writer::Agent
                } else if change.meta.brain {
                    Writer::Brain
                } else {
                    Writer::Editor
                };
                let (id, time, device) =
                    (change.id.short(), timestamp(change.time), self.roster.name(change.meta.device));
                entries.extend(
                    action(change).map(|action| (order, LogEntry { id, path, time, device, by, session, action })),
                );
            }
            entries[start..].reverse();
            entries.sort_by_key(|(order, _)| Reverse(*order));
            entries.truncate(limit);
            self.cache.trim();
        }
        Ok(entries.into_iter().map(|(_, entry)| entry).collect())
    }

    fn find_version(&mut self, path: &NotePath, moment: &Moment) -> Result<(NoteId, Document)> {
        let notes = self.notes_at(path)?;
        ensure!(!notes.is_empty(), unknown(path));
        for id in notes {
            let document = self.sound_document(id)?;
            if let Some(version) =
                version_at(&document, moment).filter(|version| version.identity().is_ok_and(|it| it.state.is_alive()))
            {
                return Ok((id, version.into_owned()));
            }
        }
        match moment {
            Moment::Change(id) => bail!("{path} has no version {id}; `brain log` lists them"),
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
            found => found?.1,
        };
        let State::Blob(blob) = version.identity()?.state else { return Ok(Past::Text(version.text())) };
        ensure!(self.blobs.has(blob.hash), never_fetched(path));
        Ok(Past::Blob(blob))
    }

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
        if self.transient.unread.get(path.as_str()).is_some_and(|reason| reason.contains(super::scan::ZEROED))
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
        ensure!(folder.is_none() || !notes.is_empty(), folder.map(unknown).unwrap_or_default());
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
            path = super::index::suffixed(id, &path);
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

    /// Reverts what one agent session wrote, and keeps everyone else's edits.
    pub fn undo(&mut self, session: &str) -> Result<Undone> {
        self.step(|replica| {
            let notes = replica.store.notes_mentioning(&session_mention(session))?;
            ensure!(!notes.is_empty(), "no write is credited to session {session:?}; `brain log` shows the sessions");
            let mut undone = Undone::default();
            for id in notes {
                replica.undo_in(id, session, &mut undone)?;
            }
            replica.write_out().map(|()| undone)
        })
    }

    fn undo_in(&mut self, id: NoteId, session: &str, undone: &mut Undone) -> Result<()> {
        let Some(note) = self.index.note(id).filter(|note| note.state.is_alive()).cloned() else { return Ok(()) };
        let document = self.sound_document(id)?;
        let sessions = sessions(&document);
        let reverted: Vec<&ChangeId> = document.changes().iter().flat_map(|change| &change.meta.reverts).collect();
        let is_own = |change: &Change| {
            sessions.get(&change.id).is_some_and(|by| *by == session) && !reverted.contains(&&change.id)
        };
        let own: Vec<_> = document.changes().iter().rev().filter(|change| is_own(change)).collect();
        let (mut text, mut state, mut disputed) = (document.text(), note.state, false);
        for change in &own {
            let (before, after) = (document.at(&change.parents), document.at(&[change.id]));
            let was = before.identity().map_or(State::Gone, |identity| identity.state);
            if state == State::Text && change.state() == Some(State::Text) {
                let merged = merge_texts(&after.text(), &text, &before.text());
                (text, disputed) = (merged.favouring_first, disputed || merged.disputed);
                state = if was != State::Text && text.trim().is_empty() { was } else { State::Text };
            } else if change.state() == Some(state) {
                state = was;
            } else {
                disputed = true;
            }
        }
        if state != note.state || text != document.text() {
            let meta =
                crate::note::Meta { reverts: own.iter().map(|change| change.id).collect(), ..Default::default() };
            self.amend(
                id,
                Edit { text: (state == State::Text).then_some(&text), state: Some(state), meta, ..Edit::default() },
            )?;
            self.edit_record(id, |record| record.saved = 0);
            undone.reverted.push(note.path.clone());
        }
        undone.kept.extend(disputed.then_some(note.path));
        Ok(())
    }
}

fn unknown(path: &NotePath) -> String {
    format!("brain knows no file or folder {path}; paths are relative to the vault")
}

fn never_fetched(path: &NotePath) -> String {
    format!("that version of {path} never reached this device; run this on the device that `brain log` names")
}
