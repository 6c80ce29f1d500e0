//! Takes back one agent session's writes.

use anyhow::{Result, ensure};
use serde::{Deserialize, Serialize};

use super::Replica;
use super::documents::session_mention;
use super::history::sessions;
use crate::note::{Change, ChangeId, Edit, Meta, NoteId, NotePath, State, merge_texts};

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Undone {
    pub reverted: Vec<NotePath>,
    /// Files in which someone has since changed what the session wrote. Their version stays.
    pub kept: Vec<NotePath>,
}

impl Replica {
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
            let meta = Meta { reverts: own.iter().map(|change| change.id).collect(), ..Default::default() };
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
