//! Gives records to the merges of a store from before there were any, so that every file and open conflict stays as it is.

use anyhow::Result;

use super::core::Core;
use super::merging::listing::listed_id;
use super::merging::record_as;
use crate::conflict::{Answer, Conflict, ConflictKind, Finder};
use crate::note::{ChangeId, Document, Hash, NoteId, State};
use crate::store::StoredConflict;
use crate::text::markdown::{heading_level, is_blank};

/// The version of a record that says what an older release showed.
const AS_SHOWN: u32 = 2;
/// The version of one that stands in where this device does not know that. A peer's record of what it showed outranks it.
const STAND_IN: u32 = 1;

pub fn record_older_merges(core: &mut Core) -> Result<()> {
    // The file of a note that ever merged has its text on record.
    let may_have_merged = |id: &NoteId| {
        core.index.record(*id).is_none_or(|file| file.caveats.text.is_some()) || !core.index.is_current(*id)
    };
    let notes = core.index.notes().filter(|(_, note)| matches!(note.state, State::Text | State::Gone));
    for id in Vec::from_iter(notes.map(|(id, _)| id).filter(may_have_merged)) {
        let Some(mut document) = core.take_document(id)?.filter(Document::has_merged) else { continue };
        let heads = document.heads().clone();
        record_what_shows(core, id, &mut document)?;
        let corrected =
            document.changes().iter().filter(|save| save.meta.merging.on_merge).map(|save| save.parents.clone());
        for version in Vec::from_iter(corrected.chain([heads.clone()])) {
            if let Some(saves) = document.at(&version).unmerged_saves() {
                record_as(STAND_IN, &mut document, &saves)?;
            }
        }
        if *document.heads() != heads {
            core.store_document(id, document)?;
        }
    }
    core.ledger.records_merges = true;
    Ok(())
}

fn record_what_shows(core: &mut Core, id: NoteId, document: &mut Document) -> Result<()> {
    let Some(file) = core.index.record(id).filter(|file| !file.caveats.behind && document.has_all(&file.heads)) else {
        return Ok(());
    };
    let version = document.at(&file.heads);
    let (Some(saves), Some(text)) = (version.unmerged_saves(), &file.caveats.text) else { return Ok(()) };
    if Hash::of(text.as_bytes()) != file.hash {
        return Ok(());
    }
    let (known, finder) = (version.conflicts(), Finder::new(text));
    let is_current = document.unmerged_saves().as_ref() == Some(&saves);
    let conflicts = if is_current {
        let stored = core.store.stored_conflicts(id)?;
        stored.iter().filter_map(|stored| in_text(id, stored, &known, document, &finder)).collect()
    } else {
        known.into_iter().filter(|conflict| finder.find(conflict).is_some()).collect()
    };
    Ok(document.record_merge(&saves, AS_SHOWN, text, conflicts)?)
}

/// A listed conflict with its place in the text. `None` for those that are not about lines, and need no record.
fn in_text(
    id: NoteId,
    stored: &StoredConflict,
    known: &[Conflict<ChangeId>],
    document: &Document,
    text: &Finder,
) -> Option<Conflict<ChangeId>> {
    let same = known.iter().find(|conflict| listed_id(id, conflict) == stored.id);
    if let Some(conflict) = same.filter(|conflict| text.find(conflict).is_some()) {
        return Some(conflict.clone());
    }
    let is_about_states = document.identity().ok()?.rivals.iter().any(|(rival, _)| {
        stored.versions.iter().any(|(device, time, _)| (*device, *time) == (rival.meta.device, rival.time))
    });
    if is_about_states || matches!(stored.kind, ConflictKind::Rescue | ConflictKind::Join | ConflictKind::File) {
        return None;
    }
    let answer = |(device, time, text): &(_, _, String)| {
        let by =
            document.changes().iter().rfind(|it| it.is_save() && (it.meta.device, it.time) == (*device, *time))?.id;
        // Versions that differ in their place were listed with their headings.
        let placed = text
            .split_once('\n')
            .filter(|(first, _)| stored.kind == ConflictKind::Meaning && heading_level(first).is_some());
        Some(placed.map_or_else(
            || Answer::new(by, text),
            |(under, text)| Answer { under: Some(under.into()), ..Answer::new(by, text) },
        ))
    };
    let versions = stored.versions.iter().map(answer).collect::<Option<Vec<_>>>()?;
    let mut conflict = Conflict { versions, ..Conflict::new(stored.kind, "", []) };
    let shown = if stored.kind.withholds() { &conflict.versions[..1] } else { &conflict.versions[..] };
    let mut rows = Vec::new();
    for answer in shown {
        let lines = answer.text.lines().filter(|line| !text.rows_of(line).is_empty());
        let alone = Conflict::<()>::new(stored.kind, &Vec::from_iter(lines).join("\n"), []);
        rows.extend(text.find(&alone).filter(|_| !alone.shown.iter().all(|line| is_blank(line))).unwrap_or_default());
    }
    rows.sort_unstable();
    rows.dedup();
    text.anchor(&mut conflict, &rows);
    Some(conflict)
}
