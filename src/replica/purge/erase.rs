//! Erases a note's history. Automerge cannot forget, so the note starts over in a higher epoch.

use std::collections::{BTreeSet, HashSet};

use anyhow::{Context, Result, ensure};

use super::undecided;
use super::unmerge::take_out_of_namesakes;
use super::unsent::reapply_unsent;
use crate::note::{Author, Document, Edit, Hash, Meta, Mode, NoteId, NotePath, Notice, Spot, State};
use crate::replica::core::{Core, Prepared};
use crate::replica::history::History;

/// The chmods in `old` that the device which purged it had not seen.
fn unsent_mode(old: &Document, new: &Document) -> Mode {
    let is_erased = |id: String| new.purge().is_some_and(|(_, purge)| purge.erased.contains(&id));
    let unsent = old
        .changes()
        .iter()
        .filter(|change| !change.meta.outside_text.mode.is_unset() && !is_erased(change.id.short()));
    unsent.fold(Mode::default(), |mode, chmod| mode.then(chmod.meta.outside_text.mode)).since(new.mode())
}

/// Erases the history of every note that is or ended at `path`, and returns how many versions that was.
pub fn erase_at(core: &mut Core, path: &NotePath) -> Result<usize> {
    let ended_here = core.index.notes().filter(|(_, note)| note.path == *path).map(|(id, _)| id);
    let notes = BTreeSet::from_iter(ended_here.chain(core.index.file_at(path.as_str())));
    ensure!(!notes.is_empty(), History::of(core).unknown(path));
    // Whether such text is wanted, or is the very thing to be erased, only the user knows.
    for id in &notes {
        let state = core.index.state(*id).context("the note is gone")?;
        ensure!(
            core.document(*id)?.is_none_or(|document| undecided::of(&document, state).is_empty()),
            "{path} has an open conflict with text that is nowhere else, so nothing was erased. \
             Decide it first; `brain conflicts` lists it"
        );
    }
    with_merged_twins(core, notes).into_iter().map(|id| erase(core, id)).sum()
}

/// These notes, and those that were merged into them and so share their changes.
pub(super) fn with_merged_twins(core: &Core, mut notes: BTreeSet<NoteId>) -> BTreeSet<NoteId> {
    // A note is only ever merged into a lower id, so one pass finds chains too.
    for (id, note) in core.index.notes() {
        if matches!(note.state, State::Merged(into) if notes.contains(&into)) {
            notes.insert(id);
        }
    }
    notes
}

pub fn erase(core: &mut Core, id: NoteId) -> Result<usize> {
    erase_removing(core, id, None, Vec::new())
}

fn erase_keeping_conflicts(core: &mut Core, id: NoteId) -> Result<()> {
    let (document, state) = (core.sound_document(id)?, core.index.state(id));
    let still_open = state.map(|state| undecided::of(&document, state)).unwrap_or_default();
    erase_removing(core, id, None, still_open).map(drop)
}

/// `purged_text` is where the history held a text that the peers are to remove from all their notes.
/// `still_open` is listed again in the new history.
pub(super) fn erase_removing(
    core: &mut Core,
    id: NoteId,
    purged_text: Option<Vec<Spot>>,
    still_open: Vec<Notice>,
) -> Result<usize> {
    let old = core.sound_document(id)?;
    let note = core.index.note(id).context("the note is gone")?.clone();
    let text = (note.state == State::Text).then(|| old.text());
    let mut purge = old.erasure();
    purge.texts.extend(purged_text);
    let meta = Meta::with(|meta| {
        meta.brain = true;
        meta.outside_text.purge = Some(purge);
        meta.outside_text.mode = old.mode();
    });
    let (mut new, author) = (Document::new(), core.author());
    new.edit(author, Edit { text: text.as_deref(), path: Some(&note.path), state: Some(note.state), meta })?;
    undecided::list_again(core, &mut new, still_open)?;
    let epoch = next_epoch(note.version.epoch, author);
    replace_history(core, id, &old, Prepared::new(id, epoch, new)?)?;
    Ok(old.changes().len())
}

/// Of two that are begun at once, the random half picks the one that stands.
pub fn next_epoch(epoch: u64, author: Author) -> u64 {
    ((epoch >> 32) + 1) << 32 | author.actor & u64::from(u32::MAX)
}

/// Puts a higher epoch in place of `old`, and keeps the edits that the purging device had not seen.
pub fn replace_history(core: &mut Core, id: NoteId, old: &Document, new: Prepared) -> Result<()> {
    let (heads, mode) = (new.document.heads().clone(), unsent_mode(old, &new.document));
    core.store_prepared(id, new);
    let target = match core.index.state(id) {
        Some(State::Merged(into)) if core.index.note(into).is_some() => into,
        _ => id,
    };
    reapply_unsent(core, &old.unmerged(), target)?;
    if !matches!(core.index.state(id), Some(State::Merged(_))) {
        let namesakes = take_out_of_namesakes(core, old)?;
        if !namesakes.is_empty() {
            with_merged_twins(core, namesakes).into_iter().try_for_each(|id| erase_keeping_conflicts(core, id))?;
        }
    }
    if !mode.is_unset() {
        core.amend(id, Edit { meta: Meta::with(|meta| meta.outside_text.mode = mode), ..Edit::default() })?;
    }
    // The file shows a version that is no more, so its record has to hold that text until the file is written anew.
    core.edit_record(id, |record| {
        let version = old.at(&record.heads);
        let was_text = version.identity().is_ok_and(|identity| identity.state == State::Text);
        record.caveats.text = record.caveats.text.take().or(was_text.then(|| version.text()));
        (record.heads, record.caveats.behind, record.caveats.replaced) = (heads, true, Vec::new());
        record.caveats.erased = true;
    });
    core.ledger.purges += 1;
    core.commit()?;
    remove_unused_blobs(core, old.changes().iter().filter_map(|change| Some(change.blob()?.hash)))
}

/// Everything must be committed.
pub fn remove_unused_blobs(core: &mut Core, blobs: impl IntoIterator<Item = Hash>) -> Result<()> {
    let mut unused = HashSet::new();
    for hash in blobs {
        unused.extend(core.store.notes_mentioning(&hash.to_string())?.is_empty().then_some(hash));
    }
    Ok(core.blobs.remove(&unused)?)
}
