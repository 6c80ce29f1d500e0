//! Keeps on this device what only a copy from before a purge holds, until the user says to send it.
//!
//! A purge leaves no trace of what it erased. So when a backup comes back, nothing can tell the purged secret from a line
//! that was typed since. The file gives way to its note, and what it held waits in the store, listed as a conflict.

use anyhow::{Context, Result};

use super::core::{Core, Prepared};
use super::read::{Found, Reader};
use crate::conflict::ConflictKind;
use crate::merge::{Side, Three, merge};
use crate::note::{BlobRef, Document, Edit, Hash, Meta, Millis, Needle, NoteId, Notice, State};
use crate::store::{Withheld, WithheldContent};
use crate::text::diff;
use crate::text::markdown::says_something;

/// When the note's history was last erased.
pub fn purged_at(document: &Document) -> Option<Millis> {
    document.purge().map(|(change, _)| change.time)
}

/// Stores what the file holds beyond `note`, durably. A blob's bytes must be in the store already.
pub fn withhold(core: &mut Core, note: Option<NoteId>, found: &Found) -> Result<()> {
    let current = current_text(core, note)?.unwrap_or_default();
    let content = match found.state() {
        State::Blob(blob) => WithheldContent::Blob { hash: blob.hash, size: blob.size },
        _ => {
            let text = found.text().unwrap_or_default();
            let [only_in_file, _] = diff::differing_lines(text, &current);
            if !only_in_file.into_iter().any(says_something) {
                return Ok(());
            }
            WithheldContent::Text { shared: diff::common_text(&current, text), text: text.to_owned() }
        }
    };
    let id = format!("{:.8}", Hash::of(&[found.path.as_str().as_bytes(), &found.hash.0].concat()));
    let mut all = core.store.withheld()?;
    all.retain(|known| known.id != id);
    let file = (core.ledger.device.tag(), found.stat.modified_millis());
    let purge = note.and_then(|id| core.index.note(id)).map_or(file, |note| (note.device, note.time));
    all.push(Withheld { id, note, path: found.path.clone(), authors: [purge, file], content });
    core.store.save_withheld(&all)
}

/// With no note to give way to, the file leaves the folder once the store has it.
pub fn withhold_whole(core: &mut Core, reader: &mut Reader, found: &Found) -> Result<()> {
    if reader.keep_bytes(core, found) {
        withhold(core, None, found)?;
        core.disk.remove(&found.path, found.stat).with_context(|| format!("cannot set {} aside", found.path))?;
    }
    Ok(())
}

/// Whether a new file has the path of a note that was deleted and purged, and is older than that purge.
pub fn is_purged_note_again(core: &mut Core, found: &Found) -> Result<bool> {
    for id in core.index.departed_from(&found.path) {
        if core.index.epoch(id) > 0
            && core.index.state(id) == Some(State::Gone)
            && core.document(id)?.and_then(|document| purged_at(&document)) > Some(found.stat.modified_millis())
        {
            return Ok(true);
        }
    }
    Ok(false)
}

fn current_text(core: &mut Core, note: Option<NoteId>) -> Result<Option<String>> {
    let Some(id) = note.filter(|id| core.index.state(*id) == Some(State::Text)) else { return Ok(None) };
    Ok(core.document(id)?.map(|document| document.text()))
}

/// Either way it then leaves the store's files as purged text does. Returns the note that has changed, if one has.
pub fn decide(core: &mut Core, id: &str, is_sent: bool) -> Result<Option<NoteId>> {
    let (decided, rest): (Vec<_>, Vec<_>) = core.store.withheld()?.into_iter().partition(|it| it.id == id);
    let changed = decided.iter().find(|_| is_sent).map(|withheld| send(core, withheld)).transpose()?;
    core.commit()?;
    core.store.save_withheld(&rest)?;
    core.ledger.purges += 1;
    for withheld in decided.iter().filter(|_| !is_sent) {
        if let WithheldContent::Blob { hash, .. } = withheld.content {
            super::purge::remove_unused_blobs(core, [hash])?;
        }
    }
    Ok(changed)
}

fn send(core: &mut Core, Withheld { note, path, content, .. }: &Withheld) -> Result<NoteId> {
    let mut meta = Meta::default();
    let (text, state) = match (content, current_text(core, *note)?) {
        (WithheldContent::Blob { hash, size }, _) => (None, State::Blob(BlobRef { hash: *hash, size: *size })),
        (WithheldContent::Text { text, .. }, None) => (Some(text.clone()), State::Text),
        (WithheldContent::Text { shared, text }, Some(current)) => {
            let union = merge(Three::new(shared, &current, text));
            meta.merging.grafts = true;
            meta.notices.notice = union.is_disputed().then(|| Notice::new(ConflictKind::Join, text.clone()));
            // Where only one of two values can show, that of a restored file is the older.
            (Some(union.favouring(Side::Earlier, |conflict| conflict.kind.withholds())), State::Text)
        }
    };
    let edit = Edit { text: text.as_deref(), state: Some(state), meta, path: None };
    // Other bytes do not replace a file. They become one of their own, as does the text of a note that is gone.
    if let Some(id) = note.filter(|id| state == State::Text && core.index.state(*id) == Some(State::Text)) {
        return core.amend(id, edit).map(|_| id);
    }
    let (id, mut document) = (NoteId(core.world.random()), Document::new());
    let mut edit = Edit { path: Some(path), ..edit };
    edit.meta.naming.follows = core.index.departed_from(path);
    document.edit(core.author(), edit)?;
    core.store_prepared(id, Prepared::new(id, 0, document)?);
    Ok(id)
}

/// Takes a purged text out of all that waits. A blob that held it has been removed by now, and is no longer listed.
pub fn erase_text(core: &Core, needle: &Needle) -> Result<()> {
    let mut all = core.store.withheld()?;
    all.retain_mut(|withheld| {
        withheld.path = needle.removed_from_path(&withheld.path);
        match &mut withheld.content {
            WithheldContent::Text { shared, text } => {
                (*shared, *text) = (needle.removed_from(shared), needle.removed_from(text));
                true
            }
            WithheldContent::Blob { hash, .. } => core.blobs.has(*hash),
        }
    });
    core.store.save_withheld(&all)
}
