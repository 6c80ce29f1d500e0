//! Finds the change that holds an agent's write, and records in the note whose it is.

use std::collections::HashSet;

use anyhow::Result;

use super::Replica;
use super::agent_write::{AgentWrite, Claim, Written};
use crate::note::{Change, Credit, Edit, Meta, Millis, NoteId, NotePath, Patch, Share, State};
use crate::text::plain_text;

/// How long before its report a write may have been taken in. Hooks start slowly on a busy machine.
const REPORTED_WITHIN: Millis = 120_000;

impl Replica {
    /// Credits a write now, or else once its file has been taken in. Tells whether unseen text was kept beside it.
    pub(super) fn claim(&mut self, claim: Claim) -> Result<bool> {
        if self.must_wait(&claim) {
            let claims = self.views.claims().iter().cloned().chain([claim]).collect();
            return self.views.set_claims(claims).map(|()| false);
        }
        let rescued = self.credit(&claim)?;
        self.write_out().map(|()| rescued)
    }

    /// Credits the writes that waited, as far as their files have been taken in.
    pub(super) fn settle_claims(&mut self) -> Result<()> {
        if self.views.claims().iter().all(|claim| self.must_wait(claim)) {
            return Ok(());
        }
        let (waiting, due): (Vec<_>, Vec<_>) =
            self.views.claims().iter().cloned().partition(|claim| self.must_wait(claim));
        due.iter().try_for_each(|claim| self.credit(claim).map(drop))?;
        self.commit()?;
        self.views.set_claims(waiting)
    }

    fn must_wait(&self, Claim { path, .. }: &Claim) -> bool {
        !self.is_complete() || self.transient.waiting.contains(path) || self.transient.retry.contains_key(path)
    }

    fn last_deleted_at(&self, path: &NotePath) -> Option<NoteId> {
        let gone = self.index.notes().filter(|(_, note)| note.path == *path && note.state == State::Gone);
        gone.max_by_key(|(_, note)| note.time).map(|(id, _)| id)
    }

    fn credit(&mut self, claim: &Claim) -> Result<bool> {
        let deletes = matches!(claim.write, AgentWrite::Delete);
        let id = if deletes { self.last_deleted_at(&claim.path) } else { self.index.file_at(claim.path.as_str()) };
        let Some(id) = id else { return Ok(false) };
        let Some(document) = self.document(id)? else { return Ok(false) };
        let credits = document.changes().iter().filter_map(|change| change.meta.credit.as_ref());
        let taken: HashSet<_> = credits.filter(|credit| credit.share.is_none()).map(|credit| credit.change).collect();
        let may_hold_it = |change: &&Change| {
            change.meta.device == self.ledger.device.tag()
                && !change.meta.brain
                && change.state().is_some_and(|state| state.is_alive() != deletes)
                && change.time >= claim.time - REPORTED_WITHIN
                && !taken.contains(&change.id)
        };
        let mut saves: Vec<&Change> = document.changes().iter().rev().map(AsRef::as_ref).filter(may_hold_it).collect();
        saves.sort_by_key(|change| change.time.abs_diff(claim.time));
        for change in saves {
            let share = if let Some(State::Blob(_) | State::Gone) = change.state() {
                // Its bytes are not compared: the save nearest in time is the write.
                None
            } else {
                let [parent, text] =
                    [&change.parents[..], &[change.id]].map(|heads| plain_text(&document.at(heads).text()));
                let saved = change.meta.notice.as_ref().map_or_else(|| text.clone(), |notice| plain_text(&notice.text));
                let Some(Written { before, after }) = claim.find_in(&parent, &saved) else { continue };
                (before != parent || after != saved)
                    .then(|| Share { before: Patch::between(&text, &before), after: Patch::between(&text, &after) })
            };
            let credit =
                Some(Credit { session: claim.session.clone(), agent: claim.agent.clone(), change: change.id, share });
            self.amend(id, Edit { meta: Meta { credit, ..Meta::default() }, ..Edit::default() })?;
            // An agent is no typist, so nothing need wait for it.
            self.edit_record(id, |record| record.saved = 0);
            return Ok(change.meta.notice.is_some());
        }
        Ok(false)
    }
}
