//! Takes an edit along to the note that another device moved its text to. A view sees one document, so this is stored:
//! as one change in each note, which every device derives alike.

use std::collections::{BTreeSet, HashSet};

use anyhow::Result;

use super::Replica;
use crate::note::carry::{self, Addition, Departure};
use crate::note::{Edit, Millis, NoteId, State};
use crate::report::{Conflict, ConflictKind};

/// With more notes than this changed since the move, where the text went is unknown, and the edit stays listed.
const MAX_SEARCHED: usize = 2000;

fn may_have_left(conflict: &Conflict) -> bool {
    matches!(conflict.kind, ConflictKind::Line | ConflictKind::Deleted)
        && carry::may_have_left(&Vec::from_iter(conflict.versions.iter().map(|version| &*version.text)))
}

impl Replica {
    /// Looks at the conflicts that are new in this step, and at those whose other note may just have arrived.
    pub(super) fn follow_moved_text(&mut self) -> Result<()> {
        if self.unsaved.notes.is_empty() {
            return Ok(());
        }
        let mut known = self.store.conflicts(&self.roster)?;
        known.retain(|(_, conflict)| may_have_left(conflict));
        let (mut sources, ids) = (BTreeSet::new(), HashSet::<&str>::from_iter(known.iter().map(|(_, it)| &*it.id)));
        for (id, note) in self.unsaved.notes.iter().filter_map(|(id, note)| Some((id, note.as_ref()?))) {
            let mut new = note.conflicts.iter().filter(|conflict| !ids.contains(&*conflict.id));
            sources.extend(new.any(|conflict| may_have_left(&conflict.clone().report("", &self.roster))).then_some(id));
        }
        let times = if known.is_empty() { BTreeSet::new() } else { self.times_of_new_changes()? };
        let has_news = |time: Millis| times.range(carry::around(time)).next().is_some();
        let awaiting =
            known.iter().filter(|(_, it)| it.versions.iter().any(|version| has_news(version.time.as_millisecond())));
        sources.extend(awaiting.map(|(id, _)| *id));

        let mut departures = Vec::new();
        for id in sources {
            let found = self.document(id)?.map(|document| document.departures()).unwrap_or_default();
            departures.extend(found.into_iter().map(|departure| (id, departure)));
        }
        self.carry_edits(&departures)
    }

    fn times_of_new_changes(&mut self) -> Result<BTreeSet<Millis>> {
        let mut times = BTreeSet::new();
        for (id, before) in self.unsaved_news.clone() {
            // A note that is new here is not loaded for this: its first and its latest change must do.
            let Some(before) = before else {
                times.extend(self.index.note(id).into_iter().flat_map(|note| [note.claimed, note.time]));
                continue;
            };
            let Some(document) = self.document(id)? else { continue };
            times.extend(document.changes_since(&before.heads).iter().map(|change| change.time));
        }
        Ok(times)
    }

    fn carry_edits(&mut self, departures: &[(NoteId, Departure)]) -> Result<()> {
        let Some(since) = departures.iter().map(|(_, it)| *carry::around(it.removal.time).start()).min() else {
            return Ok(());
        };
        let recent = self.index.notes().filter(|(_, note)| note.state == State::Text && note.time >= since);
        let recent: Vec<NoteId> = recent.map(|(id, _)| id).take(MAX_SEARCHED + 1).collect();
        let mut found = Vec::from_iter(departures.iter().map(|_| Vec::new()));
        for &target in recent.iter().filter(|_| recent.len() <= MAX_SEARCHED) {
            let Some(document) = self.document(target)? else { continue };
            // Many removals are of one moment, and have one addition beside them.
            let mut additions: Vec<Addition> = Vec::new();
            for ((_, departure), found) in departures.iter().zip(&mut found).filter(|((id, _), _)| *id != target) {
                let Some(changes) = document.saves_beside(departure) else { continue };
                let at = additions.iter().position(|it| it.changes == changes).unwrap_or(additions.len());
                if at == additions.len() {
                    additions.push(document.addition(changes));
                }
                found.extend(departure.carry_to(&additions[at]).map(|carried| (target, carried)));
            }
        }
        for ((source, departure), found) in departures.iter().zip(found) {
            let [(target, carried)] = &found[..] else { continue };
            let edit = |text| Edit { text: Some(text), state: Some(State::Text), ..Edit::default() };
            self.derive(*target, &[carried.addition], &departure.edit, edit(&carried.target))?;
            self.derive(*source, &[departure.edit.id, departure.removal.id], &departure.edit, edit(&carried.source))?;
        }
        Ok(())
    }
}
