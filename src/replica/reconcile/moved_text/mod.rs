//! Takes an edit along to the note that another device moved its text to.
//!
//! The merge of the first note lists the edit against a deletion. If the move cannot be chance, a change in each note
//! carries it over and ends that conflict. If it can, carrying becomes one of the conflict's answers.

mod candidates;
mod proof;

use std::cell::LazyCell;
use std::collections::BTreeMap;
use std::ops::RangeInclusive;
use std::sync::Arc;

use anyhow::Result;

use self::candidates::Candidates;
use self::proof::{VaultWording, cannot_be_chance, is_conversation};
use crate::conflict::{Answer, Conflict, ConflictKind, Finder, Transition};
use crate::merge::carry::{self, Wording};
use crate::note::{Change, ChangeId, Document, Edit, Meta, Millis, NoteId, State, conflict_id};
use crate::replica::core::Core;

/// Text counts as moved if one device takes it out of one note and writes it in another within this time.
const MOVE_TAKES: Millis = 10 * 60 * 1000;
/// With more notes than this changed since the move, where the text went is unknown, and the edit stays listed.
const MAX_SEARCHED: usize = 2000;
/// With more notes than this that may have the text, none is offered.
const MAX_OFFERED: usize = 3;
/// An edit may have to wait for a conflict in its new note, which carrying another edit then ends. So many may in a row.
const MAX_ROUNDS: usize = 4;

/// Text that one device took out of a note while another edited it.
struct Departure {
    source: NoteId,
    conflict: Conflict<ChangeId>,
    wording: Wording,
    /// Which of the conflict's two versions is the edit.
    edited: usize,
    removal: Arc<Change>,
    /// When the note last changed before that.
    settled: Millis,
    /// The notes that its remover wrote it in.
    arrivals: Vec<NoteId>,
    /// The paths that an earlier step has offered to carry the edit to. `conflict` is without those answers.
    offered_to: Vec<String>,
}

impl Departure {
    fn of(source: NoteId, document: &Document, mut conflict: Conflict<ChangeId>) -> Option<Self> {
        let offers = conflict.versions.extract_if(.., |answer| answer.carries_to.is_some());
        let offered_to = offers.filter_map(|answer| answer.carries_to).collect();
        let [one, other] = &conflict.versions[..] else { return None };
        let edited = carry::edited_against_removal(&conflict.was, [&one.text, &other.text])
            .filter(|_| may_have_left(conflict.kind))?;
        let removal = own_save_at(document, conflict.versions[1 - edited].by)?.clone();
        let settled = removal.parents.iter().filter_map(|parent| Some(document.change(*parent)?.time)).max()?;
        Some(Self {
            settled,
            source,
            wording: Wording::of_edited(&conflict.was, &conflict.versions[edited].text),
            conflict,
            edited,
            removal,
            arrivals: Vec::new(),
            offered_to,
        })
    }

    fn edit(&self) -> &Answer<ChangeId> {
        &self.conflict.versions[self.edited]
    }

    /// Whether the remover wrote the text into this note at about that time. A save that is nearer in time to the
    /// text's own writing made a second copy, which nobody moved.
    fn has_arrived_in(&self, document: &Document) -> bool {
        let is_beside = |it: &&Arc<Change>| {
            let is_nearer = it.time >= self.removal.time || self.removal.time - it.time < it.time - self.settled;
            it.meta.device == self.removal.meta.device && around(self.removal.time).contains(&it.time) && is_nearer
        };
        let saves = Vec::from_iter(document.changes().iter().filter(is_beside).filter(|it| it.is_save()));
        let count = |heads: &[ChangeId]| Wording::of(&document.at(heads).text()).count_of(&self.wording);
        saves.first().zip(saves.last()).is_some_and(|(first, last)| count(&[last.id]) > count(&first.parents))
    }
}

/// The last save by a person, up to this change. An edit that was carried into the line which took a moved one's place
/// is in its editor's name, and that device has moved nothing.
fn own_save_at(document: &Document, change: ChangeId) -> Option<&Arc<Change>> {
    let latest_parent =
        |it: &&Arc<Change>| it.parents.iter().filter_map(|id| document.change(*id)).max_by_key(|it| it.time);
    std::iter::successors(document.change(change), latest_parent).find(|it| !it.meta.brain)
}

fn may_have_left(kind: ConflictKind) -> bool {
    matches!(kind, ConflictKind::Line | ConflictKind::Deleted)
}

/// The times at which the other half of a move may have been saved.
fn around(time: Millis) -> RangeInclusive<Millis> {
    time.saturating_sub(MOVE_TAKES)..=time.saturating_add(MOVE_TAKES)
}

/// An edit of a line that is in conflict counts as an answer, and only a person may give one.
fn decides_no_conflict(document: &Document, before: &str, after: &str) -> bool {
    let transition = Transition::between(before, after);
    document.conflicts().iter().all(|conflict| transition.untouched(conflict).is_some())
}

pub fn follow_moved_text(core: &mut Core) -> Result<()> {
    if core.unsaved_notes().next().is_none() {
        return Ok(());
    }
    for round in 0..=MAX_ROUNDS {
        let (departures, vault) = departures_with_arrivals(core)?;
        let (mut of_each_note, mut has_carried) = (departures.chunk_by(|one, next| one.source == next.source), false);
        for of_note in of_each_note.clone().filter(|_| round < MAX_ROUNDS) {
            has_carried |= carry_sure_edits(core, of_note, &vault)?;
        }
        if !has_carried {
            return of_each_note.try_for_each(|of_note| offer_to_carry(core, of_note));
        }
    }
    Ok(())
}

/// Those of one note follow each other.
fn departures_with_arrivals(core: &mut Core) -> Result<(Vec<Departure>, VaultWording)> {
    let (Candidates { sources, freed }, mut departures) = (Candidates::of_step(core)?, Vec::new());
    for source in sources {
        // No edit is carried into or out of an agent's folder.
        let is_in_vault = core.index.note(source).is_some_and(|note| note.path.is_in_vault());
        let Some(document) = core.document(source)?.filter(|_| is_in_vault) else { continue };
        let (all, text) = (document.conflicts().into_iter(), LazyCell::new(|| document.text()));
        let is_due = |it: &Departure| it.offered_to.is_empty() || it.offered_to.iter().any(|path| freed.contains(path));
        let due = all.filter_map(|conflict| Departure::of(source, &document, conflict)).filter(is_due);
        departures.extend(due.filter(|it| !carry::is_hidden(&text, &it.conflict)));
    }
    let Some(since) = departures.iter().map(|it| *around(it.removal.time).start()).min() else {
        return Ok(Default::default());
    };
    let recent = core
        .index
        .notes()
        .filter(|(_, note)| note.state == State::Text && note.time >= since && note.path.is_in_vault());
    let recent = Vec::from_iter(recent.map(|(id, _)| id).take(MAX_SEARCHED + 1));
    if recent.len() > MAX_SEARCHED {
        return Ok(Default::default());
    }
    let mut vault = VaultWording::default();
    for id in recent {
        let Some(document) = core.document(id)? else { continue };
        find_arrivals(id, &document, &mut departures);
        vault.add_removed_lines(id, &document, since);
    }
    departures.retain(|departure| (1..=MAX_OFFERED).contains(&departure.arrivals.len()));
    Ok((departures, vault))
}

fn find_arrivals(target: NoteId, document: &Document, departures: &mut [Departure]) {
    let text = document.text();
    let wording = Wording::of(if is_conversation(&text) { "" } else { &text });
    for departure in departures.iter_mut().filter(|it| it.source != target && it.arrivals.len() <= MAX_OFFERED) {
        let has_arrived = wording.count_of(&departure.wording) > 0 && departure.has_arrived_in(document);
        departure.arrivals.extend(has_arrived.then_some(target));
    }
}

/// `departures` are of one note. Tells whether any was carried.
fn carry_sure_edits(core: &mut Core, departures: &[Departure], vault: &VaultWording) -> Result<bool> {
    let source = core.sound_document(departures[0].source)?;
    let (mut targets, mut carried) = (BTreeMap::new(), Vec::new());
    for departure in departures {
        let target = core.sound_document(departure.arrivals[0])?;
        let as_stored = target.text();
        let before = targets.get(&departure.arrivals[0]).unwrap_or(&as_stored);
        let after = carry::carried(&departure.conflict.was, &departure.edit().text, before);
        let after = after.filter(|after| decides_no_conflict(&target, before, after));
        if let Some(after) = after.filter(|_| cannot_be_chance(core, departure, &source, &as_stored, vault)) {
            targets.insert(departure.arrivals[0], after);
            carried.push((&departure.conflict, &departure.conflict.versions[1 - departure.edited]));
        }
    }
    let Some(cause) = source.change(departures[0].edit().by).filter(|_| !carried.is_empty()) else {
        return Ok(false);
    };
    for (target, text) in &targets {
        core.derive_from_view(*target, cause, Edit::of_text(text))?;
    }
    let meta = Meta::with(|meta| meta.merging.closes = carried.iter().map(|(it, _)| conflict_id(it)).collect());
    let after = Finder::new(&source.text()).choosing(carried);
    core.derive_from_view(departures[0].source, cause, Edit { meta, ..Edit::of_text(&after) })?;
    Ok(true)
}

/// `departures` are of one note. Offering an answer is no version of it.
fn offer_to_carry(core: &mut Core, departures: &[Departure]) -> Result<()> {
    let source = core.sound_document(departures[0].source)?;
    let offers =
        Vec::from_iter(departures.iter().filter(|it| it.offered_to.is_empty()).map(|it| with_offers(core, it)));
    let Some(cause) = source.change(departures[0].edit().by).filter(|_| !offers.is_empty()) else { return Ok(()) };
    let meta = Meta::with(|meta| meta.merging.conflicts = offers);
    core.derive_from_view(departures[0].source, cause, Edit { text: Some(&source.text()), meta, ..Edit::default() })
}

fn with_offers(core: &Core, departure: &Departure) -> Conflict<ChangeId> {
    let mut conflict = departure.conflict.clone();
    let paths = departure.arrivals.iter().filter_map(|target| core.index.shown_path(*target));
    conflict
        .versions
        .extend(paths.map(|path| Answer { carries_to: Some(path.to_string()), ..departure.edit().clone() }));
    conflict
}
