//! Commits one file's creation, save or deletion at the version that the file came from.

use std::cmp::Reverse;

use anyhow::Result;

use super::unseen::{JudgedSave, Verdict, judge_canvas, judge_save};
use crate::conflict::{ConflictKind, Finder, Transition};
use crate::merge::{Three, merge};
use crate::note::{Author, Damaged, Document, Edit, Meta, NoteId, Notice, State};
use crate::parallel;
use crate::replica::core::{Core, Fresh, Prepared, WORTH_THREADS, is_canvas};
use crate::replica::merging::notices;
use crate::replica::read::{Found, Reader};
use crate::replica::withheld;
use crate::store::{Caveats, Record, Replaced};
use crate::text::same_lines;

/// A creation names this many of the notes that left its path. An older one that turns up there merges with it.
const MAX_FOLLOWS: usize = 64;

/// All that a new note needs from the replica, so that its document can be made on another thread.
struct Creation<'a> {
    id: NoteId,
    author: Author,
    follows: Vec<NoteId>,
    found: &'a Found,
}

impl<'a> Creation<'a> {
    fn of(core: &mut Core, found: &'a Found) -> Self {
        let mut follows = core.index.departed_from(&found.path);
        follows.sort_by_key(|id| Reverse(core.index.note(*id).map(|note| note.time)));
        follows.truncate(MAX_FOLLOWS);
        let mut author = core.author();
        // The files that a vault starts with keep their dates.
        if core.peers().is_empty() {
            author.time = author.time.min(found.stat.modified_millis());
        }
        Self { id: NoteId(core.world.random()), author, follows, found }
    }

    fn note(&self) -> Result<Fresh, Damaged> {
        let (mut document, found) = (Document::new(), self.found);
        let meta = Meta::with(|meta| meta.naming.follows = self.follows.clone());
        document.edit(
            self.author,
            Edit { text: found.text(), path: Some(&found.path), state: Some(found.state()), meta },
        )?;
        Prepared::new(self.id, 0, document).map(Fresh::created)
    }
}

pub fn take_in_creations(core: &mut Core, files: &[Found]) -> Result<Vec<NoteId>> {
    let creations = Vec::from_iter(files.iter().map(|found| Creation::of(core, found)));
    let notes = parallel::map(&creations, WORTH_THREADS, Creation::note);
    for (Creation { id, found, .. }, note) in creations.iter().zip(notes) {
        let note = note?;
        core.set_record(*id, Some(found.record(note.heads().clone(), Caveats::default())));
        core.store_fresh(*id, note);
    }
    Ok(creations.iter().map(|creation| creation.id).collect())
}

pub fn take_in_deletion(core: &mut Core, id: NoteId) -> Result<()> {
    let record = core.index.record(id).cloned();
    core.set_record(id, None);
    let (Some(Record { heads, caveats, .. }), Some(mut document)) = (record, core.take_document(id)?) else {
        return Ok(());
    };
    // Text that never reached the file was not deleted with it.
    let lacked_text =
        caveats.behind && caveats.text.is_some_and(|text| !same_lines(&text, &document.at(&heads).text()));
    if lacked_text || core.index.state(id) == Some(State::Gone) {
        return Ok(());
    }
    document.commit(&heads, core.author(), Edit { state: Some(State::Gone), ..Edit::default() })?;
    core.store_document(id, document)
}

/// What a saved text makes of the version that its file showed.
struct NewText {
    text: String,
    /// Whether there is anything to commit.
    is_news: bool,
    meta: Meta,
    /// The versions that another editor may still hold.
    replaced: Vec<Replaced>,
}

/// The save is an edit of what was on disk. That is not always the text of `base`, so the edit is merged into that.
fn new_text(
    core: &Core,
    document: &Document,
    base: &Document,
    record: &Record,
    found: &Found,
) -> Result<Option<NewText>> {
    let Some(saved) = found.text() else { return Ok(None) };
    let shown = base.text();
    let on_disk = record.caveats.text.as_deref().unwrap_or(&shown);
    let JudgedSave { verdict, replaced } = judge_save(core, document, record, on_disk, found)?;
    let merged = merge(Three::new(on_disk, &shown, if let Verdict::Rescued(both) = &verdict { both } else { saved }));
    let answered = match verdict {
        Verdict::Stands if on_disk == shown => notices::answered(base, on_disk, saved, &merged.text),
        _ => notices::superseded(base, on_disk, saved, &merged.text),
    };
    let notice = match verdict {
        Verdict::Rescued(_) => Some(Notice::new(ConflictKind::Rescue, saved.to_owned())),
        Verdict::Dropped(both) => {
            Some(Notice { kind: ConflictKind::Dropped, text: saved.to_owned(), other: Some(both) })
        }
        Verdict::Stands => {
            let is_disputed =
                merged.is_disputed() || (on_disk != shown && edits_an_unseen_conflict(base, on_disk, &merged.text));
            is_disputed.then(|| Notice::new(ConflictKind::Join, saved.to_owned()))
        }
    };
    let is_news = merged.text != shown || notice.is_some();
    let meta = Meta::with(|meta| {
        meta.notices.notice = notice;
        meta.notices.settles = answered;
        meta.merging.grafts = !same_lines(&merged.text, saved);
    });
    Ok(Some(NewText { is_news, text: merged.text, meta, replaced }))
}

/// An edit of a conflict's line answers it, but not if the file had yet to show that conflict. The place then stays listed.
fn edits_an_unseen_conflict(base: &Document, on_disk: &str, merged: &str) -> bool {
    let (shown, seen) = (base.text(), Finder::new(on_disk));
    let edit = Transition::between(&shown, merged);
    base.conflicts().iter().any(|conflict| seen.find(conflict).is_none() && edit.untouched(conflict).is_none())
}

/// What a saved canvas becomes and the notice that lists it, if the save may have dropped what had arrived.
fn rescued_canvas(core: &Core, document: &Document, record: &Record, found: &Found) -> Option<(State, Notice)> {
    let (verdict, saved) = is_canvas(&found.path).then(|| judge_canvas(core, document, record, found))??;
    let (state, kind, both) = match verdict {
        Verdict::Stands => return None,
        Verdict::Rescued(both) => match core.store_canvas(&both) {
            Some(state) => (state, ConflictKind::Rescue, both),
            None => (found.state(), ConflictKind::Dropped, both),
        },
        Verdict::Dropped(both) => (found.state(), ConflictKind::Dropped, both),
    };
    Some((state, Notice { kind, text: saved, other: Some(both) }))
}

/// Whether one file has been put back from a backup that is older than its note's purge. Its date shows that.
fn is_from_before_purge(document: &Document, record: &Record, found: &Found) -> bool {
    let has_gone_back = found.hash != record.hash && found.stat.modified < record.stat.modified;
    has_gone_back && withheld::purged_at(document).is_some_and(|purged| found.stat.modified_millis() < purged)
}

/// The file may have been edited, moved, or both. `folder` is the renamed folder that it moved with: from, to.
pub fn take_in_save(
    core: &mut Core,
    reader: &mut Reader,
    id: NoteId,
    found: &Found,
    folder: Option<(String, String)>,
) -> Result<()> {
    let (Some(record), Some(mut document)) = (core.index.record(id).cloned(), core.take_document(id)?) else {
        let reason = "its history is damaged here; it syncs again once a peer is reached, or after `brain doctor`";
        reader.skip(found.path.to_string(), reason.into());
        return Ok(());
    };
    if is_from_before_purge(&document, &record, found) {
        withheld::withhold(core, Some(id), found)?;
        let mut outdated = found.record_as_outdated(record.heads);
        outdated.caveats.erased = true;
        core.set_record(id, Some(outdated));
        return Ok(());
    }
    let base = document.at(&record.heads);
    let was = base.identity().map_or(State::Gone, |identity| identity.state);
    // A new extension can turn the same bytes from prose into a blob, or back.
    let changes_kind = was.is_alive() && (was == State::Text) != found.text().is_some();
    let is_edited = found.hash != record.hash || changes_kind;
    let is_moved = found.path != record.path && core.index.shown_path(id).as_ref() != Some(&found.path);
    let new = if is_edited { new_text(core, &document, &base, &record, found)? } else { None };
    let differs = (is_edited && was != found.state()) || new.as_ref().is_some_and(|new| new.is_news);
    let has_merged = base.has_merged();
    drop(base);

    let (text, mut meta, replaced) = new.map(|new| (Some(new.text), new.meta, new.replaced)).unwrap_or_default();
    meta.naming.folder = folder;
    let rescued = differs.then(|| rescued_canvas(core, &document, &record, found)).flatten();
    let rescued = match rescued {
        Some((state, notice)) if state == found.state() => {
            meta.notices.notice = Some(notice);
            None
        }
        other => other,
    };
    let mut heads = record.heads.clone();
    if differs || is_moved {
        // Setting the state keeps a note that someone else deleted. A new name is a reason for that; a new folder is not.
        let state = (differs || found.path.name() != record.path.name()).then_some(found.state());
        let edit = Edit { text: text.as_deref(), path: is_moved.then_some(&found.path), state, meta };
        heads = vec![document.commit(&heads, core.author(), edit)?];
        // The save is a version of its own, so that the next one from the same buffer can be compared with it.
        if let Some((state, notice)) = rescued {
            let meta = Meta::with(|meta| meta.notices.notice = Some(notice));
            document.commit(&heads, core.author(), Edit { meta, ..Edit::of_state(state) })?;
        }
        core.store_document(id, document)?;
    }
    let new_record = if is_edited {
        let behind = text.is_some() && text.as_deref() != found.text();
        let text = found.text().filter(|_| behind || has_merged).map(str::to_owned);
        found.record(heads, Caveats { text, behind, replaced, ..Caveats::default() })
    } else {
        Record { saved: record.saved, ..found.record(heads, Caveats { unwatched: false, ..record.caveats }) }
    };
    core.set_record(id, Some(new_record));
    Ok(())
}
