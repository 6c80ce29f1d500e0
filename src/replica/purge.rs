//! Erases a note's history. Automerge cannot forget, so the note starts over in a higher epoch.

use std::collections::{BTreeSet, HashSet};

use anyhow::{Context, Result, ensure};

use super::Replica;
use super::documents::Prepared;
use crate::note::{Document, Edit, Hash, Meta, Mode, NoteId, NotePath, Spot, State};

/// The chmods in `old` that the device which purged it had not seen.
fn unsent_mode(old: &Document, new: &Document) -> Mode {
    let is_erased = |id: String| new.purge().is_some_and(|(_, purge)| purge.erased.contains(&id));
    let unsent = old.changes().iter().filter(|change| !change.meta.mode.is_unset() && !is_erased(change.id.short()));
    unsent.fold(Mode::default(), |mode, chmod| mode.then(chmod.meta.mode)).since(new.mode())
}

impl Replica {
    /// Erases the history of every note that is or ended at `path`, and returns how many versions that was.
    pub fn purge(&mut self, path: &NotePath) -> Result<usize> {
        self.step(|replica| {
            let ended_here = replica.index.notes().filter(|(_, note)| note.path == *path).map(|(id, _)| id);
            let notes: BTreeSet<NoteId> = ended_here.chain(replica.index.file_at(path.as_str())).collect();
            ensure!(!notes.is_empty(), replica.unknown(path));
            let erased = replica.with_merged_twins(notes).into_iter().map(|id| replica.erase(id)).sum();
            replica.write_out().and(erased)
        })
    }

    /// These notes, and those that were merged into them and so share their changes.
    pub(super) fn with_merged_twins(&self, mut notes: BTreeSet<NoteId>) -> BTreeSet<NoteId> {
        // A note is only ever merged into a lower id, so one pass finds chains too.
        for (id, note) in self.index.notes() {
            if matches!(note.state, State::Merged(into) if notes.contains(&into)) {
                notes.insert(id);
            }
        }
        notes
    }

    pub(super) fn erase(&mut self, id: NoteId) -> Result<usize> {
        self.erase_removing(id, None)
    }

    /// `purged_text` is where the history held a text that the peers are to remove from all their notes.
    pub(super) fn erase_removing(&mut self, id: NoteId, purged_text: Option<Vec<Spot>>) -> Result<usize> {
        let old = self.sound_document(id)?;
        let note = self.index.note(id).context("the note is gone")?.clone();
        let text = (note.state == State::Text).then(|| old.text());
        let mut purge = old.erasure();
        purge.texts.extend(purged_text);
        let meta = Meta { brain: true, purge: Some(purge), mode: old.mode(), ..Meta::default() };
        let (mut new, author) = (Document::new(), self.author());
        new.edit(author, Edit { text: text.as_deref(), path: Some(&note.path), state: Some(note.state), meta })?;
        // Of two purges at once, the random half picks the one that stands.
        let epoch = ((note.version.epoch >> 32) + 1) << 32 | author.actor & u64::from(u32::MAX);
        self.replace_history(id, &old, Prepared::new(id, epoch, new)?)?;
        Ok(old.changes().len())
    }

    /// Puts a higher epoch in place of `old`, and keeps the edits that the purging device had not seen.
    pub(super) fn replace_history(&mut self, id: NoteId, old: &Document, new: Prepared) -> Result<()> {
        let (heads, mode) = (new.document.heads().clone(), unsent_mode(old, &new.document));
        self.store_prepared(id, new);
        let target = match self.index.note(id).map(|note| note.state) {
            Some(State::Merged(into)) if self.index.note(into).is_some() => into,
            _ => id,
        };
        self.reapply_unsent(&old.unmerged(), target)?;
        if !mode.is_unset() {
            self.amend(id, Edit { meta: Meta { mode, ..Meta::default() }, ..Edit::default() })?;
        }
        self.edit_record(id, |record| {
            let version = old.at(&record.heads);
            let was_text = version.identity().is_ok_and(|identity| identity.state == State::Text);
            record.caveats.text = record.caveats.text.take().or(was_text.then(|| version.text()));
            (record.heads, record.caveats.behind, record.caveats.replaced) = (heads, true, Vec::new());
            record.caveats.erased = true;
        });
        self.ledger.purges += 1;
        self.commit()?;
        self.remove_unused_blobs(old.changes().iter().filter_map(|change| Some(change.blob()?.hash)))
    }

    /// Everything must be committed.
    pub(super) fn remove_unused_blobs(&mut self, blobs: impl IntoIterator<Item = Hash>) -> Result<()> {
        let mut unused = HashSet::new();
        for hash in blobs {
            unused.extend(self.store.notes_mentioning(&hash.to_string())?.is_empty().then_some(hash));
        }
        Ok(self.blobs.remove(&unused)?)
    }
}
