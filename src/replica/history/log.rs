//! The changes of a file, a folder, the vault or a session.

use std::cmp::Reverse;
use std::collections::HashMap;

use anyhow::{Result, ensure};

use super::History;
use super::moments::action;
use crate::note::{ChangeId, Document, Millis, NoteId, NotePath, State};
use crate::replica::core::session_mention;
use crate::report::{LogEntry, WrittenBy, timestamp};
use crate::store::Roster;

/// Where a note stands after one of its changes.
#[derive(Clone, Default, PartialEq, Eq, PartialOrd, Ord)]
struct After {
    /// A time that never runs backwards along the note's history, whatever the devices' clocks say. The log is sorted by it.
    order: Millis,
    path: String,
}

impl History<'_> {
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
        let mut notes = self.core.store.notes_mentioning(&session_mention(session))?;
        notes.retain(|id| self.core.index.note(*id).is_some_and(|note| !matches!(note.state, State::Merged(_))));
        let mut entries = self.log_of(notes, usize::MAX)?;
        entries.retain(|entry| entry.session.as_deref() == Some(session));
        Ok(entries)
    }

    /// Loads the most recently changed notes first, and stops at one that can add nothing within `limit`.
    fn log_of(&mut self, notes: Vec<NoteId>, limit: usize) -> Result<Vec<LogEntry>> {
        let mut notes = Vec::from_iter(notes.into_iter().filter_map(|id| Some((self.core.index.note(id)?.time, id))));
        notes.sort_by_key(|note| Reverse(*note));
        notes.dedup();
        let mut entries: Vec<(Millis, LogEntry)> = Vec::new();
        for (latest, id) in notes {
            if entries.len() >= limit && entries.last().is_none_or(|(oldest, _)| *oldest >= latest) {
                break;
            }
            let Some(document) = self.core.document(id)? else { continue };
            let present = self.core.index.note(id).map(|note| note.path.as_str()).unwrap_or_default();
            entries.extend(entries_of(&document, present, self.core.roster()));
            entries.sort_by_key(|(order, _)| Reverse(*order));
            entries.truncate(limit);
        }
        Ok(entries.into_iter().map(|(_, entry)| entry).collect())
    }
}

/// A note's versions, newest first, each with the time that it is sorted by.
fn entries_of(document: &Document, present_path: &str, roster: &Roster) -> Vec<(Millis, LogEntry)> {
    let credits = document.changes().iter().filter_map(|change| change.meta.agent.credit.as_ref());
    let credits = HashMap::<ChangeId, _>::from_iter(credits.map(|credit| (credit.change, credit)));
    let (mut after, mut entries) = (HashMap::<ChangeId, After>::new(), Vec::new());
    for change in document.changes() {
        let before = change.parents.iter().filter_map(|parent| after.get(parent)).max().cloned().unwrap_or_default();
        let order = change.time.max(before.order);
        let path = change.path().map_or(before.path, |(path, _)| path.into());
        after.insert(change.id, After { order, path: path.clone() });

        let is_outranked = change.meta.merging.record.is_some()
            && document.record_of(&change.parents).is_some_and(|it| it.id != change.id);
        let Some(action) = action(change).filter(|_| !is_outranked) else { continue };
        let (session, agent) = credits.get(&change.id).map(|it| (it.session.clone(), it.agent.clone())).unzip();
        let by = WrittenBy::of(session.is_some(), change.meta.brain);
        let (id, time, device) = (change.id.short(), timestamp(change.time), roster.name(change.meta.device));
        let moved_to = (path != present_path).then(|| present_path.to_owned());
        entries.push((order, LogEntry { id, path, time, device, by, session, agent, action, moved_to }));
    }
    entries.reverse();
    entries
}
