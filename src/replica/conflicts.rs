//! Lists the places where two devices disagreed, and decides them.

use std::collections::{BTreeSet, HashSet};
use std::sync::Arc;

use anyhow::{Context, Result, ensure};
use serde::{Deserialize, Serialize};

use super::Replica;
use super::index::suffixed;
use crate::note::{
    Change, ChangeId, Dispute, DisputeKind, Document, Edit, Hash, Identity, Meta, NoteId, State, diff, merge_texts,
    plain_lines,
};
use crate::report::{Conflict, ConflictKind};
use crate::store::StoredConflict;

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Decision {
    /// The place stays as it reads.
    Accept,
    /// The version of this number, from 1.
    Keep(usize),
    /// Other lines, in place of all versions.
    Write(String),
}

/// What deciding a conflict has to change.
enum Cause {
    Dispute(Dispute),
    /// The states that compete, the one that shows first.
    States(Vec<State>),
    /// The change that merged two texts, and those texts.
    Notice(ChangeId, [String; 2]),
}

/// The note that holds the losing bytes of a file that was replaced on two devices.
pub fn copy_id(loser: &Change) -> NoteId {
    NoteId(Hash::of(&loser.id.0).start())
}

/// Each with the text before it and the text that it merged.
pub fn open_notices(document: &Document) -> Vec<(&Arc<Change>, [String; 2])> {
    let settled: HashSet<&ChangeId> = document.changes().iter().flat_map(|change| &change.meta.settles).collect();
    let open = document.changes().iter().filter(|change| !settled.contains(&change.id));
    open.filter_map(|change| Some((change, change.meta.notice.as_ref()?.text.clone())))
        .map(|(change, text)| (change, [document.at(&change.parents).text(), text]))
        .collect()
}

/// The notices whose place a save has edited.
pub fn notices_answered(document: &Document, before: &str, saved: &str) -> Vec<ChangeId> {
    let notices = open_notices(document);
    let [removed, _] = if notices.is_empty() { Default::default() } else { diff::differing_lines(before, saved) };
    let touched = |[one, other]: &[String; 2]| {
        diff::differing_lines(one, other).concat().iter().any(|line| !line.trim().is_empty() && removed.contains(line))
    };
    notices.iter().filter(|(_, texts)| touched(texts)).map(|(change, _)| change.id).collect()
}

fn find(id: NoteId, document: &Document, identity: &Identity) -> Vec<(StoredConflict, Cause)> {
    let mut found = Vec::new();
    let mut add = |kind, versions: Vec<(&Change, String)>, copies, cause| {
        let mut hasher = blake3::Hasher::new();
        hasher.update(&id.0).update(&[kind as u8]);
        for (change, text) in &versions {
            hasher.update(&change.id.0).update(text.as_bytes());
        }
        let versions = versions.into_iter().map(|(change, text)| (change.meta.device, change.time, text)).collect();
        found.push((
            StoredConflict { id: format!("{:.8}", Hash::from(hasher.finalize())), kind, versions, copies },
            cause,
        ));
    };
    let describe = |state: State| match state {
        State::Blob(blob) => format!("{} bytes, {:.6}", blob.size, blob.hash),
        State::Text => plain_lines(&document.text()).take(20).collect::<Vec<_>>().join("\n"),
        State::Gone | State::Merged(_) => String::new(),
    };
    for kind in [ConflictKind::File, ConflictKind::Deleted] {
        let is_kind = |state: State| if kind == ConflictKind::File { state.is_alive() } else { state == State::Gone };
        let mut rivals: Vec<(&Change, State)> =
            identity.rivals.iter().filter(|(_, state)| is_kind(*state)).map(|(c, s)| (&**c, *s)).collect();
        let copies: BTreeSet<NoteId> =
            rivals.iter().filter(|(_, state)| state.is_alive()).map(|(loser, _)| copy_id(loser)).collect();
        if !rivals.is_empty() {
            rivals.insert(0, (&identity.holder, identity.state));
            let versions = rivals.iter().map(|(change, state)| (*change, describe(*state))).collect();
            add(kind, versions, copies, Cause::States(rivals.iter().map(|(_, state)| *state).collect()));
        }
    }
    if identity.state != State::Text {
        return found;
    }
    for dispute in document.disputes() {
        let kind = match dispute.kind {
            DisputeKind::Line => ConflictKind::Line,
            DisputeKind::Property => ConflictKind::Property,
            DisputeKind::Deleted | DisputeKind::Stranded => ConflictKind::Deleted,
            DisputeKind::Block => ConflictKind::Block,
            DisputeKind::Meaning => ConflictKind::Meaning,
        };
        let versions = dispute.versions.iter().map(|(change, text)| (&**change, text.clone())).collect();
        add(kind, versions, BTreeSet::new(), Cause::Dispute(dispute.clone()));
    }
    for (change, texts) in open_notices(document) {
        let earlier = document.at(&change.parents).identity().map_or(change.clone(), |identity| identity.holder);
        let [before, own] = diff::differing_lines(&texts[0], &texts[1]).map(|lines| lines.join("\n"));
        let kind = change.meta.notice.as_ref().map_or(ConflictKind::Join, |notice| notice.kind);
        add(kind, vec![(&earlier, before), (change, own)], BTreeSet::new(), Cause::Notice(change.id, texts));
    }
    found
}

pub fn stored(id: NoteId, document: &Document, identity: &Identity) -> Vec<StoredConflict> {
    find(id, document, identity).into_iter().map(|(conflict, _)| conflict).collect()
}

impl Replica {
    pub fn conflicts(&self) -> Result<Vec<Conflict>> {
        let in_notes = self.store.conflicts(&self.roster)?.into_iter().map(|(_, conflict)| conflict);
        Ok(in_notes.chain(self.name_conflicts().into_iter().map(|(_, conflict)| conflict)).collect())
    }

    /// Notes that show under a suffix, each with the note that has the plain name, if a note has it.
    fn name_conflicts(&self) -> Vec<(Vec<NoteId>, Conflict)> {
        let mut conflicts = Vec::new();
        for &id in &self.index.displaced {
            let Some(path) = self.index.note(id).map(|note| &note.path) else { continue };
            let holder = self.index.claimants(path).into_iter().find(|other| !self.index.displaced.contains(other));
            let notes: Vec<NoteId> = holder.into_iter().chain([id]).collect();
            let version = |id: &NoteId| {
                let note = self.index.note(*id)?;
                Some((note.device, note.claimed, self.index.shown_path(*id)?.to_string()))
            };
            let versions = notes.iter().filter_map(version).collect();
            let conflict =
                StoredConflict { id: format!("{id:.8}"), kind: ConflictKind::Name, versions, copies: BTreeSet::new() };
            conflicts.push((notes, conflict.report(path.as_str(), &self.roster)));
        }
        conflicts
    }

    pub fn resolve(&mut self, conflict: &str, decision: &Decision) -> Result<Conflict> {
        let keep = if let Decision::Keep(number) = decision { Some(*number) } else { None };
        let own = if let Decision::Write(text) = decision { Some(text.as_str()) } else { None };
        self.step(|replica| {
            let in_notes =
                replica.store.conflicts(&replica.roster)?.into_iter().map(|(id, conflict)| (vec![id], conflict));
            let found =
                in_notes.chain(replica.name_conflicts()).find(|(_, open)| open.id.eq_ignore_ascii_case(conflict));
            let (notes, open) = found
                .with_context(|| format!("there is no open conflict {conflict:?}; `brain conflicts` lists them"))?;
            let count = open.versions.len();
            ensure!(keep.is_none_or(|keep| (1..=count).contains(&keep)), "--keep takes a version from 1 to {count}");
            let keep = keep.map(|keep| keep - 1);
            if let Some(own) = own {
                replica.write_over(notes[0], &open.id, own)?;
            } else if open.kind == ConflictKind::Name {
                let loser = if keep == Some(1) { notes[0] } else { notes[notes.len() - 1] };
                let path = suffixed(loser, &replica.index.note(loser).context("the note is gone")?.path);
                replica.amend(loser, Edit { path: Some(&path), ..Edit::default() })?;
            } else {
                replica.decide(notes[0], &open.id, keep)?;
            }
            notes.into_iter().for_each(|id| replica.edit_record(id, |record| record.saved = 0));
            replica.write_out().map(|()| open)
        })
    }

    fn write_over(&mut self, id: NoteId, conflict: &str, own: &str) -> Result<()> {
        let document = self.sound_document(id)?;
        let found = find(id, &document, &document.identity()?).into_iter().find(|(open, _)| open.id == conflict);
        let elsewhere = "this conflict is not in one place of the text; keep a version, or edit the note";
        let Some((_, Cause::Dispute(dispute))) = found else { anyhow::bail!(elsewhere) };
        let [chosen, otherwise] =
            [0, dispute.versions.len() - 1].map(|keep| document.text_choosing(&[(&dispute, keep)]));
        let text = crate::note::reworded_choice(&chosen, &otherwise, &dispute.versions[0].1, own).context(elsewhere)?;
        let edit = Edit { text: Some(&text), state: Some(State::Text), settles: Some(&dispute), ..Edit::default() };
        self.amend(id, edit).map(drop)
    }

    fn decide(&mut self, id: NoteId, conflict: &str, keep: Option<usize>) -> Result<()> {
        let document = self.sound_document(id)?;
        let found = find(id, &document, &document.identity()?).into_iter().find(|(open, _)| open.id == conflict);
        let (open, cause) = found.context("the conflict has changed; run `brain conflicts` again")?;
        let rewrite = Edit { state: Some(State::Text), ..Edit::default() };
        match cause {
            Cause::Dispute(dispute) => {
                let text = keep.map_or_else(|| document.text(), |keep| document.text_choosing(&[(&dispute, keep)]));
                self.amend(id, Edit { text: Some(&text), settles: Some(&dispute), ..rewrite })?;
            }
            Cause::States(states) => {
                self.amend(id, Edit { state: Some(states[keep.unwrap_or(0)]), ..Edit::default() })?;
                for copy in open.copies.into_iter().filter(|_| keep.is_some()) {
                    // A copy that the user has changed since is theirs.
                    if self.index.note(copy).is_some_and(|note| note.born.is_none() && states.contains(&note.state)) {
                        self.amend(copy, Edit { state: Some(State::Gone), ..Edit::default() })?;
                    }
                }
            }
            Cause::Notice(change, texts) => {
                let current = document.text();
                let text = keep
                    .map(|keep| merge_texts(&document.at(&[change]).text(), &current, &texts[keep]).favouring_first);
                let meta = Meta { settles: vec![change], ..Meta::default() };
                self.amend(id, Edit { text: text.as_deref(), meta, ..rewrite })?;
            }
        }
        Ok(())
    }
}
