//! Takes back one agent session's writes.

use std::collections::{HashMap, HashSet};

use anyhow::{Result, bail};
use serde::{Deserialize, Serialize};

use super::History;
use crate::merge::{Three, merge};
use crate::note::{Change, ChangeId, Document, Edit, Meta, NoteId, NotePath, Share, State};
use crate::replica::agent::{AgentViews, Written};
use crate::replica::core::session_mention;
use crate::report::Skipped;
use crate::text::{diff, plain_text};
use crate::vault::is_session_name;

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Undone {
    pub reverted: Vec<NotePath>,
    /// What happens to each of `reverted`.
    pub changes: Vec<Reversal>,
    /// Files in which someone has since changed what the session wrote. Their version stays.
    pub kept: Vec<NotePath>,
    /// Files that the session wrote to, and that are not reverted on disk.
    pub skipped: Vec<Skipped>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Reversal {
    pub path: NotePath,
    /// The session made the file, and nobody else has added to it.
    pub deleted: bool,
    pub removed: Vec<String>,
    pub restored: Vec<String>,
}

/// Writes of one session with no other edit between them. They are reverted as one, so a note that a session wrote
/// to in every turn costs one merge.
struct Run<'a> {
    first: &'a Change,
    last: &'a Change,
    /// The session's part of the run's only change, if that holds more than its write.
    share: Option<&'a Share>,
    /// What the undoing change lists as reverted: a whole change, or the credit for a share.
    marks: Vec<ChangeId>,
}

/// The session's writes that have not been undone, oldest first.
fn runs<'a>(document: &'a Document, session: &str) -> Vec<Run<'a>> {
    let reverted: HashSet<&ChangeId> =
        document.changes().iter().flat_map(|change| &change.meta.agent.reverts).collect();
    let (mut whole, mut shares) = (HashSet::new(), HashMap::<ChangeId, Vec<_>>::new());
    for change in document.changes() {
        let Some(credit) = change.meta.agent.credit.as_ref().filter(|credit| credit.session == session) else {
            continue;
        };
        match &credit.share {
            None => whole.extend((!reverted.contains(&credit.change)).then_some(credit.change)),
            Some(_) if reverted.contains(&change.id) => {}
            Some(share) => shares.entry(credit.change).or_default().push((change.id, share)),
        }
    }
    let mut runs: Vec<Run> = Vec::new();
    // The changes at which the note reads as after one of the newest run's writes, each with that write's number.
    let mut in_run: HashMap<ChangeId, usize> = HashMap::new();
    for change in document.changes().iter().map(AsRef::as_ref) {
        let parents: Option<Vec<usize>> = change.parents.iter().map(|parent| in_run.get(parent).copied()).collect();
        let follows = parents.and_then(|numbers| numbers.into_iter().max());
        if whole.contains(&change.id) {
            match runs.last_mut().filter(|run| follows == Some(run.marks.len())) {
                Some(run) => {
                    run.last = change;
                    run.marks.push(change.id);
                    in_run.insert(change.id, run.marks.len());
                }
                None => {
                    runs.push(Run { first: change, last: change, share: None, marks: vec![change.id] });
                    in_run = [(change.id, 1)].into();
                }
            }
        } else if let Some(shares) = shares.remove(&change.id) {
            let run = |(credit, share)| Run { first: change, last: change, share: Some(share), marks: vec![credit] };
            runs.extend(shares.into_iter().map(run));
            in_run.clear();
        } else if change.state().is_none() {
            in_run.extend(follows.map(|number| (change.id, number)));
        }
    }
    runs
}

/// A note without a session's writes.
struct Reverted {
    text: String,
    state: State,
    /// Someone has changed a part of what the session wrote.
    disputed: bool,
}

impl Reverted {
    fn revert(&mut self, document: &Document, run: &Run) {
        let before = document.at(&run.first.parents);
        let was = before.identity().map_or(State::Gone, |identity| identity.state);
        if self.state == State::Text && run.last.state() == Some(State::Text) {
            let after = document.at(&[run.last.id]).text();
            let written = match run.share {
                None => Some(Written { before: before.text(), after }),
                Some(share) => {
                    let [before, after] =
                        [&share.before, &share.after].map(|patch| patch.applied_to(&plain_text(&after)));
                    before.zip(after).map(|(before, after)| Written { before, after })
                }
            };
            let Some(written) = written else { return self.disputed = true };
            let merged = merge(Three::new(&written.after, &self.text, &written.before));
            (self.text, self.disputed) = (merged.favouring_earlier(), self.disputed || merged.is_disputed());
            self.state = if was != State::Text && self.text.trim().is_empty() { was } else { State::Text };
        } else if run.last.state() == Some(self.state) {
            (self.text, self.state) = (before.text(), was);
        } else {
            self.disputed = true;
        }
    }
}

/// Whether all that is left of a session's own note is what `forget` has changed in it: properties, headings and struck
/// quotations. Those mean nothing without the rest.
fn is_only_remains(text: &str) -> bool {
    let is_of_forget = |line: &str| [">", "#", "---", "subject: "].iter().any(|start| line.starts_with(start));
    let has_struck = text.lines().any(|line| line.starts_with("> ~~"));
    has_struck && text.lines().all(|line| line.trim().is_empty() || is_of_forget(line))
}

impl History<'_> {
    /// Also returns the notes that have changed.
    pub(in crate::replica) fn undo(&mut self, session: &str, dry_run: bool) -> Result<(Undone, Vec<NoteId>)> {
        let session = self.full_session_id(session)?;
        let mut notes = self.core.store.notes_mentioning(&session_mention(&session))?;
        notes.sort_by_key(|id| self.core.index.note(*id).map(|note| note.path.clone()));
        let (mut undone, mut changed) = (Undone::default(), Vec::new());
        for id in notes {
            changed.extend(self.undo_in(id, &session, dry_run, &mut undone)?.then_some(id));
        }
        let waiting = AgentViews::of(self.core).claims()?.into_iter().filter(|claim| claim.session == session);
        let reason = "that write has not been taken in yet; see `brain status`, and run this again";
        undone.skipped.extend(waiting.map(|claim| Skipped { path: claim.path.to_string(), reason: reason.into() }));
        Ok((undone, changed))
    }

    fn full_session_id(&self, start: &str) -> Result<String> {
        let mentions = self.core.store.mentions_starting(&session_mention(start))?;
        let sessions: Vec<&str> = mentions.iter().map(|mention| &mention[session_mention("").len()..]).collect();
        match sessions[..] {
            _ if sessions.contains(&start) => Ok(start.to_owned()),
            [only] if !start.is_empty() => Ok(only.to_owned()),
            [] | [_] => bail!("no write is credited to session {start:?}; `brain log` shows the sessions"),
            _ => bail!("the ids of {} sessions start with {start:?}; give more of it", sessions.len()),
        }
    }

    /// Tells whether the note was changed.
    fn undo_in(&mut self, id: NoteId, session: &str, dry_run: bool, undone: &mut Undone) -> Result<bool> {
        // A merged note's changes are also in the note that it became a part of.
        let Some(note) = self.core.index.note(id).filter(|note| !matches!(note.state, State::Merged(_))).cloned()
        else {
            return Ok(false);
        };
        let path = self.core.index.shown_path(id).unwrap_or(note.path);
        let mut skip = |reason: &str| undone.skipped.push(Skipped { path: path.to_string(), reason: reason.into() });
        let Some(document) = self.core.document(id)? else {
            skip("its history is damaged; run `brain doctor`");
            return Ok(false);
        };
        if document.purge().is_some_and(|(_, purge)| purge.sessions.contains(session)) {
            skip("a purge has erased what the session had written by then from its history");
        }
        let runs = runs(&document, session);
        if runs.is_empty() {
            return Ok(false);
        }
        if !note.state.is_alive() && runs.last().is_some_and(|run| run.last.state() != Some(State::Gone)) {
            skip("it has been deleted since");
            return Ok(false);
        }
        let current = document.text();
        let mut reverted = Reverted { text: current.clone(), state: note.state, disputed: false };
        runs.iter().rev().for_each(|run| reverted.revert(&document, run));
        if runs[0].first.path().is_some() && is_session_name(path.as_str()) && is_only_remains(&reverted.text) {
            reverted = Reverted { text: String::new(), state: State::Gone, disputed: false };
        }
        let Reverted { text, state, disputed } = reverted;
        let differs = state != note.state || text != current;
        if !differs && !disputed {
            skip("nothing of what the session wrote is left in it");
        }
        undone.kept.extend(disputed.then(|| path.clone()));
        if differs {
            let [removed, restored] =
                diff::differing_lines(&current, &text).map(|lines| lines.into_iter().map(str::to_owned).collect());
            undone.changes.push(Reversal { path: path.clone(), deleted: !state.is_alive(), removed, restored });
            undone.reverted.push(path);
        }
        if differs && !dry_run {
            let meta = Meta::with(|meta| meta.agent.reverts = runs.into_iter().flat_map(|run| run.marks).collect());
            let text = (state == State::Text).then_some(&*text);
            self.core.amend(id, Edit { text, state: Some(state), meta, ..Edit::default() })?;
            self.core.write_without_waiting(id);
        }
        Ok(differs && !dry_run)
    }
}
