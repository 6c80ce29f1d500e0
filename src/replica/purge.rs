//! Erases a note's history. Automerge cannot forget, so the note starts over in a higher epoch.

use std::collections::{BTreeSet, HashSet};

use anyhow::{Context, Result, ensure};

use super::Replica;
use super::documents::Prepared;
use crate::note::{
    Change, DisputeKind, Document, Edit, Meta, NoteId, NotePath, Notice, Purge, State, diff, merge_texts,
};
use crate::report::ConflictKind;

impl Replica {
    /// Erases the history of every note that is or ended at `path`, and returns how many versions that was.
    pub fn purge(&mut self, path: &NotePath) -> Result<usize> {
        self.step(|replica| {
            let ended_here = replica.index.notes().filter(|(_, note)| note.path == *path).map(|(id, _)| id);
            let mut notes: BTreeSet<NoteId> = ended_here.chain(replica.index.file_at(path.as_str())).collect();
            ensure!(!notes.is_empty(), "brain knows no file {path}; paths are relative to the vault");
            // A note is only ever merged into a lower id, so one pass finds chains too.
            for (id, note) in replica.index.notes() {
                if matches!(note.state, State::Merged(into) if notes.contains(&into)) {
                    notes.insert(id);
                }
            }
            let erased = notes.into_iter().map(|id| replica.erase(id)).sum();
            replica.write_out().and(erased)
        })
    }

    pub(super) fn erase(&mut self, id: NoteId) -> Result<usize> {
        let old = self.sound_document(id)?;
        let note = self.index.note(id).context("the note is gone")?.clone();
        let earlier =
            old.changes().iter().filter_map(|change| change.meta.purge.as_ref()).flat_map(|purge| purge.erased.clone());
        let erased = earlier.chain(old.changes().iter().map(|change| change.id.short())).collect();
        let text = (note.state == State::Text).then(|| old.text());
        let meta = Meta { brain: true, purge: Some(Purge { erased }), ..Meta::default() };
        let (mut new, author) = (Document::new(), self.author());
        new.edit(
            author,
            Edit { text: text.as_deref(), path: Some(&note.path), state: Some(note.state), meta, settles: None },
        )?;
        // Of two purges at once, the random half picks the one that stands.
        let epoch = ((note.version.epoch >> 32) + 1) << 32 | author.actor & u64::from(u32::MAX);
        self.replace_history(id, &old, Prepared::new(id, epoch, new)?)?;
        Ok(old.changes().len())
    }

    /// Puts a higher epoch in place of `old`, and keeps the edits that the purging device had not seen.
    pub(super) fn replace_history(&mut self, id: NoteId, old: &Document, new: Prepared) -> Result<()> {
        let heads = new.document.heads().clone();
        self.store_prepared(id, new);
        let target = match self.index.note(id).map(|note| note.state) {
            Some(State::Merged(into)) if self.index.note(into).is_some() => into,
            _ => id,
        };
        self.reapply_unsent(&old.subset(|change| !matches!(change.state(), Some(State::Merged(_)))), target)?;
        self.edit_record(id, |record| {
            let version = old.at(&record.heads);
            let was_text = version.identity().is_ok_and(|identity| identity.state == State::Text);
            record.rare.text = record.rare.text.take().or(was_text.then(|| version.text()));
            (record.heads, record.rare.behind, record.rare.replaced) = (heads, true, Vec::new());
            record.rare.erased = true;
        });
        self.ledger.purges += 1;
        self.commit()?;
        for change in old.changes() {
            if let Some(State::Blob(blob)) = change.state()
                && self.store.notes_mentioning(&blob.hash.to_string())?.is_empty()
            {
                self.blobs.remove(blob.hash)?;
            }
        }
        Ok(())
    }

    /// Applies to `target`, as a diff, whatever `old` holds beyond the history that was erased.
    pub(super) fn reapply_unsent(&mut self, old: &Document, target: NoteId) -> Result<()> {
        let Some(mut document) = self.take_document(target)? else { return Ok(()) };
        let purges = document.changes().iter().filter_map(|change| change.meta.purge.as_ref());
        let erased: HashSet<&String> = purges.flat_map(|purge| &purge.erased).collect();
        let is_known = |change: &Change| {
            let repeats =
                change.meta.purge.as_ref().is_some_and(|other| other.erased.iter().all(|id| erased.contains(id)));
            repeats || erased.contains(&change.id.short()) || document.has(change.id)
        };
        let base = old.subset(is_known);
        let (Ok(mine), theirs, was) = (old.identity(), document.identity()?, base.identity().ok()) else {
            return Ok(());
        };
        if base.heads() == old.heads() {
            return Ok(());
        }
        let (own_text, their_text) = (old.text(), document.text());
        let base_text = if was.is_some() { base.text() } else { diff::common_text(&own_text, &their_text) };
        let (was_state, moved) = (was.as_ref().map(|was| was.state), was.is_some_and(|was| was.path != mine.path));
        let mut edit = Edit { path: moved.then_some(&mine.path), ..Edit::default() };
        let mut parents = document.heads().clone();
        // A deleted note has no lines left to apply a diff to.
        let merged =
            merge_texts(if theirs.state == State::Text { &base_text } else { &their_text }, &their_text, &own_text);
        // A property's second value is in no text, so the diff alone would decide its conflict unseen.
        let disputes = old.disputes();
        let hidden: Vec<_> = disputes.iter().filter(|it| it.kind == DisputeKind::Property).map(|it| (it, 1)).collect();
        let second = (!hidden.is_empty())
            .then(|| merge_texts(&base_text, &old.text_choosing(&hidden), &their_text).favouring_first)
            .filter(|second| *second != merged.text);
        match mine.state {
            State::Text if own_text != base_text || was_state != Some(State::Text) || second.is_some() => {
                (edit.text, edit.state) = (Some(merged.text.as_str()), Some(State::Text));
                // Our side of it as it reads without what was erased.
                let own = || merge_texts(&base_text, &own_text, &their_text).favouring_first;
                // The notice sets this text beside theirs, so it must hold the value that theirs does not.
                let is_theirs = |second: &String| {
                    diff::differing_lines(second, &merged.text)[0].iter().all(|line| their_text.contains(line))
                };
                let listed = second.map(|second| if is_theirs(&second) { own() } else { second });
                let listed = listed.or_else(|| merged.disputed.then(own));
                edit.meta.notice = listed.map(|text| Notice { kind: ConflictKind::Join, text });
            }
            State::Gone
                if was_state == Some(theirs.state) && (theirs.state != State::Text || base_text == their_text) =>
            {
                edit.state = Some(State::Gone);
            }
            State::Blob(_) if was_state != Some(mine.state) => edit.state = Some(mine.state),
            _ => {}
        }
        // Where both replaced a file's bytes the two must stand side by side, so that both are kept.
        let involves_blob = matches!(mine.state, State::Blob(_)) || matches!(theirs.state, State::Blob(_));
        if involves_blob && edit.state.is_some() && was_state != Some(theirs.state) {
            parents.clear();
        }
        if edit.state.is_some() || moved {
            document.commit(&parents, self.author(), edit)?;
            self.store_document(target, document)?;
        }
        Ok(())
    }
}
