//! What is kept in memory to spare the loading of documents. It bounds itself, so no loop over notes need think of it.

use std::rc::Rc;

use lru::LruCache;

use crate::note::{Document, Mode, NoteId};

/// These many entries stay whatever their size: the notes that are being worked on.
const ALWAYS_KEPT: usize = 8;
/// Of each kind, in bytes as they are stored. That holds a batch of saves, and one part of a transfer.
const MAX_BYTES: usize = 4 << 20;
/// What a loaded document weighs at least, so that no more than 128 are kept.
const DOCUMENT_BYTES: usize = MAX_BYTES / 128;
/// What an entry takes beside its text.
const ENTRY_BYTES: usize = 128;

/// What a write needs of a note that has just arrived whole, so that a first copy loads no document twice.
pub struct ReadyToWrite {
    pub text: String,
    pub mode: Mode,
}

#[derive(Default)]
pub struct Cache {
    documents: Bounded<Rc<Document>>,
    ready_to_write: Bounded<ReadyToWrite>,
}

impl Cache {
    pub fn document(&mut self, id: NoteId) -> Option<Rc<Document>> {
        self.documents.entries.get(&id).map(|(document, _)| document.clone())
    }

    pub fn put_document(&mut self, id: NoteId, document: Rc<Document>, stored_bytes: usize) {
        self.documents.put(id, document, stored_bytes.max(DOCUMENT_BYTES));
    }

    pub fn put_ready_to_write(&mut self, id: NoteId, ready: ReadyToWrite) {
        let bytes = ready.text.len() + ENTRY_BYTES;
        self.ready_to_write.put(id, ready, bytes);
    }

    pub fn take_ready_to_write(&mut self, id: NoteId) -> Option<ReadyToWrite> {
        self.ready_to_write.take(id)
    }

    pub fn forget_document(&mut self, id: NoteId) {
        self.documents.take(id);
    }

    pub fn keep_only_latest(&mut self) {
        self.documents.shrink_to(0);
    }
}

/// Values with their sizes. The one that was used longest ago goes first.
struct Bounded<T> {
    entries: LruCache<NoteId, (T, usize)>,
    bytes: usize,
}

impl<T> Default for Bounded<T> {
    fn default() -> Self {
        Self { entries: LruCache::unbounded(), bytes: 0 }
    }
}

impl<T> Bounded<T> {
    fn put(&mut self, id: NoteId, value: T, bytes: usize) {
        self.take(id);
        self.entries.put(id, (value, bytes));
        self.bytes += bytes;
        self.shrink_to(MAX_BYTES);
    }

    fn take(&mut self, id: NoteId) -> Option<T> {
        let (value, bytes) = self.entries.pop(&id)?;
        self.bytes -= bytes;
        Some(value)
    }

    fn shrink_to(&mut self, most_bytes: usize) {
        while self.bytes > most_bytes
            && self.entries.len() > ALWAYS_KEPT
            && let Some((_, (_, bytes))) = self.entries.pop_lru()
        {
            self.bytes -= bytes;
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_loop_over_any_number_of_notes_keeps_a_bounded_few_and_the_one_in_use() {
        let id = |number: u128| NoteId(number.to_le_bytes());
        for (stored_bytes, kept) in [(100, 128), (MAX_BYTES / 16, 16), (MAX_BYTES, ALWAYS_KEPT)] {
            let mut cache = Cache::default();
            for number in 0..1000 {
                cache.put_document(id(number), Rc::new(Document::new()), stored_bytes);
                assert!(cache.document(id(0)).is_some());
            }
            assert_eq!(cache.documents.entries.len(), kept);
        }
    }
}
