//! Merges a canvas that was saved on two devices. Its versions travel whole, so this waits until their bytes are here.

use std::sync::Arc;

use anyhow::Result;

use super::conflicts::copy_id;
use crate::conflict::ConflictKind;
use crate::merge::{Three, canvas};
use crate::note::{BlobRef, Change, Edit, Format, NoteId, State};
use crate::replica::Replica;
use crate::store::Blobs;

/// Three versions are held in memory and parsed. A canvas of thousands of cards is far smaller.
const MAX_BYTES: u64 = 16 << 20;

impl Replica {
    /// For when bytes have arrived.
    pub(in crate::replica) fn merge_canvases(&mut self) -> Result<()> {
        let mut conflicts = self.store.conflicts(&self.roster)?;
        conflicts.retain(|(_, conflict)| conflict.kind == ConflictKind::File);
        conflicts.into_iter().try_for_each(|(id, _)| self.merge_canvas(id))
    }

    pub(in crate::replica) fn merge_canvas(&mut self, id: NoteId) -> Result<()> {
        while self.index.note(id).is_some_and(|note| note.path.name().to_lowercase().ends_with(".canvas"))
            && self.merge_two_versions(id)?
        {}
        Ok(())
    }

    fn merge_two_versions(&mut self, id: NoteId) -> Result<bool> {
        let Some(document) = self.document(id)?.filter(|document| document.has_merged()) else { return Ok(false) };
        let identity = document.identity()?;
        for (rival, state) in &identity.rivals {
            let mut versions = [(rival, *state), (&identity.holder, identity.state)];
            versions.sort_by_key(|(change, _)| (change.time, change.id));
            let parents = versions.map(|(change, _)| change.id);
            // What the first release left side by side stays so.
            let is_new = versions.iter().any(|(change, _)| change.meta.format > Format::FIRST);
            let merged = || {
                let ancestor = document.at(&document.last_shared(&parents[..1], &parents[1..])).identity();
                let base = ancestor.map_or(Some(String::new()), |it| self.text_of(it.state));
                canvas::merge(Three::new(&base?, &self.text_of(versions[0].1)?, &self.text_of(versions[1].1)?))
            };
            let Some(merged) = is_new.then(merged).flatten() else { continue };
            let blob = Blobs::measure(merged.as_bytes())?;
            // A full disk leaves both versions, as if they did not merge.
            if !self.blobs.has(blob.hash) && !self.blobs.import(blob.hash, &mut merged.as_bytes()).unwrap_or(false) {
                return Ok(false);
            }
            let is_derived =
                self.derive(id, &parents, versions[1].0, Edit { state: Some(State::Blob(blob)), ..Edit::default() })?;
            versions.into_iter().try_for_each(|(change, state)| self.remove_copy(change, state))?;
            return Ok(is_derived);
        }
        Ok(false)
    }

    fn text_of(&self, state: State) -> Option<String> {
        let State::Blob(BlobRef { hash, size: size @ ..=MAX_BYTES }) = state else { return None };
        String::from_utf8(self.blobs.read(hash, 0, size).ok()?).ok()
    }

    /// A copy that the user has changed since is theirs.
    fn remove_copy(&mut self, loser: &Arc<Change>, state: State) -> Result<()> {
        let copy = copy_id(loser);
        if self.index.note(copy).is_some_and(|note| note.born.is_none() && note.state == state) {
            self.amend(copy, Edit { state: Some(State::Gone), ..Edit::default() })?;
        }
        Ok(())
    }
}
