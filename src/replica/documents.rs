//! Loads documents and stores them again. One that is damaged is set aside and never stops the rest.

use std::collections::HashMap;
use std::rc::Rc;

use anyhow::{Context, Result};

use super::Replica;
use super::merging::{conflicts, record_merge};
use crate::note::{ChangeId, Damaged, Document, Edit, Heads, Meta, Mode, NoteId, State, Version};
use crate::store::{SavedNote, Summary};

/// How many documents stay loaded between steps: the notes being worked on.
const KEPT: usize = 8;
/// How many saves of a mass edit are taken in together. Each of their notes is loaded once.
pub const BATCH: usize = 64;

#[derive(Default)]
pub struct Cache {
    documents: HashMap<NoteId, (Rc<Document>, u64)>,
    /// New notes that never merged, with the text that is to be written, if it is. That is all a first copy needs.
    pub plain: HashMap<NoteId, Option<String>>,
    /// The modes of those same notes.
    pub modes: HashMap<NoteId, Mode>,
    uses: u64,
}

impl Cache {
    fn put(&mut self, id: NoteId, document: Rc<Document>) {
        self.uses += 1;
        self.documents.insert(id, (document, self.uses));
        // A batch stays loaded, but a loop over any number of notes does not.
        if self.documents.len() > 2 * BATCH {
            self.keep_latest();
        }
    }

    pub fn trim(&mut self) {
        (self.plain, self.modes) = Default::default();
        self.keep_latest();
    }

    fn keep_latest(&mut self) {
        let mut uses: Vec<u64> = self.documents.values().map(|(_, used)| *used).collect();
        uses.sort_unstable();
        if let Some(oldest_kept) = uses.iter().rev().nth(KEPT - 1) {
            self.documents.retain(|_, (_, used)| *used >= *oldest_kept);
        }
    }
}

/// A document with all that the store keeps beside it. Making one needs no replica, so threads can share the work.
pub struct Prepared {
    pub document: Document,
    saved: SavedNote,
}

impl Prepared {
    pub fn new(id: NoteId, epoch: u64, mut document: Document) -> Result<Self, Damaged> {
        record_merge(&mut document)?;
        let identity = document.identity()?;
        let states = identity.rivals.iter().map(|(_, state)| *state).chain([identity.state]);
        let merged = states.filter_map(|state| if let State::Merged(into) = state { Some(into) } else { None }).min();
        let edits = document.changes().iter().filter(|change| change.state().is_some() || change.path().is_some());
        let latest = edits.max_by_key(|change| (change.time, change.id)).unwrap_or(&identity.holder);
        let summary = Summary {
            version: Version { epoch, heads: document.heads().clone() },
            sequence: 0,
            path: identity.path.clone(),
            claimed: identity.claimed,
            born: identity.renamed.then(|| identity.born.clone()),
            state: merged.filter(|into| *into < id).map_or(identity.state, State::Merged),
            device: latest.meta.device,
            time: latest.time,
        };
        let blobs = document.changes().iter().filter_map(|change| Some(change.blob()?.hash.to_string()));
        let credited = document.changes().iter().filter_map(|change| Some(&change.meta.credit.as_ref()?.session));
        let erased = document.purge().into_iter().flat_map(|(_, purge)| &purge.sessions);
        let mentions = blobs.chain(credited.chain(erased).map(|session| session_mention(session)));
        let conflicts = if summary.state.is_alive() { conflicts::stored(id, &document, &identity) } else { Vec::new() };
        let saved = SavedNote { summary, bytes: document.save(), conflicts, mentions: mentions.collect() };
        Ok(Self { document, saved })
    }
}

/// A new note without its document, which is freed on the thread that made it unless it has merged.
pub struct Fresh {
    saved: SavedNote,
    merged: Option<Document>,
    text: Option<String>,
    mode: Mode,
}

impl Fresh {
    pub fn new(Prepared { document, saved }: Prepared, will_write: bool) -> Self {
        let text = (will_write && !document.has_merged()).then(|| document.text());
        Self { saved, text, mode: document.mode(), merged: document.has_merged().then_some(document) }
    }

    pub fn heads(&self) -> &Heads {
        &self.saved.summary.version.heads
    }
}

pub fn session_mention(session: &str) -> String {
    format!("session {session}")
}

impl Replica {
    pub(super) fn saved_bytes(&self, id: NoteId) -> Result<Vec<u8>> {
        match self.unsaved.notes.get(&id) {
            Some(Some(note)) => Ok(note.bytes.clone()),
            _ => self.store.document(id),
        }
    }

    /// `None` if there is no such note, or if it has just been found damaged.
    pub(super) fn document(&mut self, id: NoteId) -> Result<Option<Rc<Document>>> {
        let Some(note) = self.index.note(id) else { return Ok(None) };
        let document = match self.cache.documents.remove(&id) {
            Some((document, _)) => document,
            None => match Document::load(&self.saved_bytes(id)?) {
                Ok(document) if *document.heads() == note.version.heads => Rc::new(document),
                _ => {
                    // A peer now finds it missing here, and sends it again.
                    tracing::warn!("the stored history of {} is damaged", note.path);
                    self.index.set_note(id, None);
                    self.unsaved.notes.insert(id, None);
                    return Ok(None);
                }
            },
        };
        self.cache.put(id, document.clone());
        Ok(Some(document))
    }

    /// For commands that name one note.
    pub(super) fn sound_document(&mut self, id: NoteId) -> Result<Rc<Document>> {
        self.document(id)?.context("this note's history is damaged; run `brain doctor`")
    }

    /// Takes a document out to change it. What is not stored again is simply loaded anew.
    pub(super) fn take_document(&mut self, id: NoteId) -> Result<Option<Document>> {
        let document = self.document(id)?;
        self.cache.documents.remove(&id);
        Ok(document.map(Rc::unwrap_or_clone))
    }

    pub(super) fn store_document(&mut self, id: NoteId, document: Document) -> Result<()> {
        let epoch = self.index.note(id).map_or(0, |note| note.version.epoch);
        self.store_prepared(id, Prepared::new(id, epoch, document)?);
        Ok(())
    }

    pub(super) fn store_prepared(&mut self, id: NoteId, Prepared { document, saved }: Prepared) {
        self.cache.plain.remove(&id);
        self.cache.modes.remove(&id);
        self.cache.put(id, Rc::new(document));
        self.store_saved(id, saved);
    }

    pub(super) fn store_fresh(&mut self, id: NoteId, Fresh { saved, merged, text, mode }: Fresh) {
        self.cache.modes.insert(id, mode);
        match merged {
            Some(document) => self.cache.put(id, Rc::new(document)),
            None => self.cache.plain.extend([(id, text)]),
        }
        self.store_saved(id, saved);
    }

    fn store_saved(&mut self, id: NoteId, mut saved: SavedNote) {
        self.ledger.sequence += 1;
        saved.summary.sequence = self.ledger.sequence;
        self.unsaved_news.entry(id).or_insert_with(|| self.index.note(id).map(|note| note.version.clone()));
        self.index.set_note(id, Some(saved.summary.clone()));
        self.unsaved.notes.insert(id, Some(saved));
        self.note_wanted_blob(id);
    }

    /// Adds a change of brain's own to a note's newest version.
    pub(super) fn amend(&mut self, id: NoteId, edit: Edit) -> Result<ChangeId> {
        let mut document = self.take_document(id)?.context("this note's history is damaged; run `brain doctor`")?;
        let change = document.edit(self.author(), Edit { meta: Meta { brain: true, ..edit.meta }, ..edit })?;
        self.store_document(id, document).map(|()| change)
    }

    pub(super) fn note_wanted_blob(&mut self, id: NoteId) {
        match self.index.note(id).map(|note| note.state) {
            Some(State::Blob(blob)) if !self.blobs.has(blob.hash) => self.transient.wanted_blobs.insert(id, blob),
            _ => self.transient.wanted_blobs.remove(&id),
        };
    }
}
