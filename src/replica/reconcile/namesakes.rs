//! Two notes that were created at one path become one, unless they only share that name.

use std::collections::{BTreeSet, HashSet};
use std::sync::LazyLock;

use anyhow::Result;
use regex::Regex;

use crate::note::{Document, Edit, NoteId, NotePath, State};
use crate::replica::core::Core;
use crate::replica::purge::{erase, reapply_unsent};
use crate::text::same_lines;

/// What Obsidian calls a new note, canvas or base in English, Russian and Chinese.
static DEFAULT_NAME: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(r"(?i)^(untitled|без названия|без имени|未命名|无标题)( ?\d+)?\.\w+$").expect("it is valid")
});

/// The properties in which clippers say where a text comes from.
const SOURCE_KEYS: [&str; 6] = ["source", "url", "источник", "ссылка", "来源", "链接"];

/// The one with the lower id takes in the other. Returns the notes that were marked as merged.
pub fn merge_namesakes(core: &mut Core, id: NoteId) -> Result<Vec<NoteId>> {
    let Some(path) = core.index.note(id).map(|note| note.path.clone()) else { return Ok(Vec::new()) };
    let mut rivals = core.index.claimants(&path);
    rivals.retain(|id| core.index.note(*id).is_some_and(|note| note.born.is_none() && note.version.epoch == 0));
    let mut merged = mark_those_taken_in(core, id, &path)?;
    for (at, &higher) in rivals.iter().enumerate().skip(1) {
        for &lower in &rivals[..at] {
            if !merged.contains(&lower) && are_one_note(core, &path, lower, higher)? {
                core.amend(higher, Edit::of_state(State::Merged(lower)))?;
                merged.push(higher);
                break;
            }
        }
    }
    Ok(merged)
}

/// A note can arrive with a namesake's history in it, and the link be cut before that namesake's mark does. If the
/// namesake has been renamed here, nothing else would make the two one. Returns those that were marked as merged.
fn mark_those_taken_in(core: &mut Core, id: NoteId, path: &NotePath) -> Result<Vec<NoteId>> {
    let mut renamed = core.index.departed_from(path);
    renamed.retain(|other| *other > id && core.index.state(*other).is_some_and(State::is_alive));
    let mut merged = Vec::new();
    for other in renamed {
        let (Some(whole), Some(part)) = (core.document(id)?, core.document(other)?) else { continue };
        if part.changes().first().is_some_and(|creation| whole.has(creation.id)) {
            core.amend(other, Edit::of_state(State::Merged(id)))?;
            merged.push(other);
        }
    }
    Ok(merged)
}

/// Passes a merged note's changes on, late ones too. Returns the notes that changed.
pub fn forward(core: &mut Core, id: NoteId, into: NoteId) -> Result<Vec<NoteId>> {
    let Some(document) = core.document(id)? else { return Ok(Vec::new()) };
    if core.index.epoch(id) > 0 {
        return Ok(Vec::new());
    }
    let own = document.unmerged();
    // Two devices may each have merged it into another note.
    let targets = BTreeSet::from_iter(document.merge_targets().filter(|other| *other < id));
    let mut changed = Vec::new();
    for &target in &targets {
        if core.index.epoch(target) > 0 {
            reapply_unsent(core, &own, target)?;
            erase(core, id)?;
            return Ok(vec![target]);
        }
        let mut whole = core.take_document(target)?.unwrap_or_else(Document::new);
        if whole.add(own.changes().to_vec())? {
            core.store_document(target, whole)?;
            changed.push(target);
        }
    }
    changed.extend(unite(core, &targets)?);
    // The file stays where it is, and an editor that has it open never sees it go.
    if let Some(record) = core.index.record(id).cloned()
        && core.index.record(into).is_none()
        && own.has_all(&record.heads)
    {
        core.set_record(id, None);
        core.set_record(into, Some(record));
        changed.push(into);
    }
    Ok(changed)
}

/// Notes that have taken in the same one become one too, or its text would stand in each. They need not share a name:
/// one of them may have been renamed meanwhile. Returns those that were marked as merged.
fn unite(core: &mut Core, targets: &BTreeSet<NoteId>) -> Result<Vec<NoteId>> {
    let holders = targets.iter().map(|target| core.index.final_home(*target));
    let is_open =
        |id: &NoteId| core.index.note(*id).is_some_and(|note| note.state.is_alive() && note.version.epoch == 0);
    let mut holders = BTreeSet::from_iter(holders.filter(is_open));
    let Some(lowest) = holders.pop_first() else { return Ok(Vec::new()) };
    holders
        .into_iter()
        .map(|higher| core.amend(higher, Edit::of_state(State::Merged(lowest))).map(|_| higher))
        .collect()
}

fn are_one_note(core: &mut Core, path: &NotePath, one_id: NoteId, other_id: NoteId) -> Result<bool> {
    let (Some(one), Some(other)) = (core.document(one_id)?, core.document(other_id)?) else { return Ok(false) };
    let is_successor = follows(&one, other_id) || follows(&other, one_id);
    let is_chance = DEFAULT_NAME.is_match(path.name()) && !hold_the_same(&one, &other);
    Ok(!is_successor && !is_chance && !have_two_sources(&one, &other))
}

/// Whether a note was created by someone who had seen `earlier` leave the path.
fn follows(document: &Document, earlier: NoteId) -> bool {
    document.changes().iter().any(|change| change.meta.naming.follows.contains(&earlier))
}

/// Two empty notes do not: each is about to be typed in.
fn hold_the_same(one: &Document, other: &Document) -> bool {
    match [one, other].map(|document| document.identity().map(|identity| identity.state)) {
        [Ok(State::Text), Ok(State::Text)] => !one.text().trim().is_empty() && same_lines(&one.text(), &other.text()),
        [Ok(State::Blob(one)), Ok(State::Blob(other))] => one == other && one.size > "{}".len() as u64,
        _ => false,
    }
}

/// By all that they ever named, so that tidying up a clipping's properties does not merge it after all.
fn have_two_sources(one: &Document, other: &Document) -> bool {
    let [one, other] = [one, other].map(|document| {
        let properties = document.changes().iter().flat_map(|change| change.properties());
        let fields = properties.filter_map(|property| property.split_once(':'));
        let sources =
            fields.filter(|(key, _)| SOURCE_KEYS.contains(&&*key.trim_matches(['"', '\'', ' ']).to_lowercase()));
        let values = sources.map(|(_, value)| value.trim_matches(|c: char| !c.is_alphanumeric()));
        HashSet::<&str>::from_iter(values.filter(|value| !value.is_empty()))
    });
    !one.is_empty() && !other.is_empty() && one.is_disjoint(&other)
}
