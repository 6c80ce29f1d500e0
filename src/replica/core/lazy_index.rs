//! Puts off reading the index. With no daemon most rounds find nothing to do, and reading it would be a third of their time.

use std::cell::OnceCell;
use std::ops::{Deref, DerefMut};

use anyhow::Result;

use super::index::{Index, files_digest};
use crate::note::{NoteId, NotePath};
use crate::store::{AtRest, Store};
use crate::vault::Stat;

/// An [`Index`] that is read from the store at its first use. Only a store that was left at rest starts unread, and the
/// methods here answer for that without reading.
pub struct LazyIndex {
    store: Store,
    index: OnceCell<Index>,
    /// As the store has it.
    stored_rest: Option<AtRest>,
    /// The files, once a listing has shown them to be as they were left.
    listed: Option<Vec<(NotePath, Stat)>>,
}

impl LazyIndex {
    pub fn empty(store: Store) -> Self {
        Self { store, index: Index::default().into(), stored_rest: None, listed: None }
    }

    pub fn open(store: Store) -> Result<Self> {
        let lazy = Self { stored_rest: store.at_rest()?, store, index: OnceCell::new(), listed: None };
        if lazy.stored_rest.is_none() {
            lazy.read()?;
        }
        Ok(lazy)
    }

    /// Any other use reads it too, but can only panic if the store is damaged.
    pub fn read(&self) -> Result<&Index> {
        if let Some(index) = self.index.get() {
            return Ok(index);
        }
        let (summaries, records) = self.store.summaries_and_records()?;
        let index = self.index.get_or_init(|| Index::new(summaries, records));
        #[cfg(test)]
        assert!(self.stored_rest.is_none() || self.stored_rest == index.at_rest(), "the store was not at rest");
        Ok(index)
    }

    fn unread(&self) -> Option<AtRest> {
        self.stored_rest.filter(|_| self.index.get().is_none())
    }

    /// If so, no note is due, displaced, orphaned or without a file.
    pub fn is_unread(&self) -> bool {
        self.unread().is_some()
    }

    /// Whether these, all the folder's files, are just those that an unread index has records of. If so it takes them.
    pub fn take_if_as_left(&mut self, files: &mut Vec<(NotePath, Stat)>) -> bool {
        let is_as_left = self.unread().is_some_and(|rest| rest.files_digest == files_digest(files));
        self.listed = is_as_left.then(|| std::mem::take(files));
        is_as_left
    }

    /// What the next commit must store in place of what the store has, if that differs.
    pub(super) fn take_new_rest(&mut self) -> Option<Option<AtRest>> {
        let rest = self.index.get()?.at_rest();
        (std::mem::replace(&mut self.stored_rest, rest) != rest).then_some(rest)
    }

    /// Of all notes' versions.
    pub fn digest(&self) -> u128 {
        self.unread().map_or_else(|| self.versions_digest(), |rest| rest.versions_digest)
    }

    pub fn vault_file_count(&self) -> usize {
        self.unread().map_or_else(|| self.file_count(), |rest| rest.file_count)
    }

    pub fn live_paths(&self) -> Vec<&NotePath> {
        match self.listed.as_ref().filter(|_| self.is_unread()) {
            Some(files) => files.iter().map(|(path, _)| path).collect(),
            None => self.notes().filter(|(_, note)| note.state.is_alive()).map(|(_, note)| &note.path).collect(),
        }
    }

    pub fn due_notes(&self) -> impl Iterator<Item = NoteId> {
        self.index.get().into_iter().flat_map(|index| index.due.iter().copied())
    }

    pub fn displaced_notes(&self) -> impl Iterator<Item = NoteId> {
        self.index.get().into_iter().flat_map(|index| index.displaced.iter().copied())
    }

    pub fn has_orphans(&self) -> bool {
        self.index.get().is_some_and(|index| !index.orphans.is_empty())
    }
}

impl Deref for LazyIndex {
    type Target = Index;

    fn deref(&self) -> &Index {
        self.read().unwrap_or_else(|error| panic!("{error:#}"))
    }
}

impl DerefMut for LazyIndex {
    fn deref_mut(&mut self) -> &mut Index {
        let _: &Index = self;
        self.index.get_mut().expect("it has just been read")
    }
}
