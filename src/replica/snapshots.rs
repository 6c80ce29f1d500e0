//! Snapshots of a clone's unpushed work. Each is a blob with no file and no history: a newer one starts a higher epoch.
//!
//! That is no purge. No note's text has gone, so the caches and the mail that waits stay as they are.

use anyhow::{Result, ensure};

use super::core::{Core, Prepared};
use super::purge::{next_epoch, remove_unused_blobs};
use crate::choices;
use crate::note::{BlobRef, Document, Edit, Hash, Meta, Millis, NoteId, NotePath, State, WORK_ROOT};

const KEPT_FOR: Millis = 30 * 24 * 3600 * 1000;

/// With no `blob` it is erased. The blob's bytes must be in the store already.
pub fn put(core: &mut Core, path: &NotePath, blob: Option<BlobRef>) -> Result<()> {
    ensure!(path.root() == WORK_ROOT, "{path} is no place for a snapshot");
    let (id, state) = (NoteId(Hash::of(path.as_str().as_bytes()).start()), blob.map_or(State::Gone, State::Blob));
    if core.index.state(id).unwrap_or(State::Gone) == state {
        return Ok(());
    }
    let (mut document, author) = (Document::new(), core.author());
    document
        .edit(author, Edit { path: Some(path), meta: Meta::with(|meta| meta.brain = true), ..Edit::of_state(state) })?;
    replace(core, id, Prepared::new(id, next_epoch(core.index.epoch(id), author), document)?)
}

pub fn replace(core: &mut Core, id: NoteId, new: Prepared) -> Result<()> {
    let old = core.index.state(id);
    core.store_prepared(id, new);
    core.commit()?;
    remove_unused_blobs(core, if let Some(State::Blob(blob)) = old { Some(blob.hash) } else { None })
}

/// Those that are too old, and those of a project for which `wip` was turned off. Their paths are `.work/PROJECT/CLONE`.
pub fn outdated(core: &Core) -> Vec<NotePath> {
    // A snapshot has no file, so a store that holds one is never at rest.
    if core.index.is_unread() {
        return Vec::new();
    }
    let is_outdated = |(path, id): &(&NotePath, NoteId)| {
        let consent = core.roster().choices.get(&choices::wip_of(path.folder().rsplit('/').next().unwrap_or_default()));
        consent.is_some_and(|consent| consent.value.is_empty())
            || core.index.note(*id).is_some_and(|note| core.now() - note.time > KEPT_FOR)
    };
    core.index.claims_below(WORK_ROOT).filter(is_outdated).map(|(path, _)| path.clone()).collect()
}
