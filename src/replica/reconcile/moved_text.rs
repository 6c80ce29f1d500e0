//! Takes an edit along to the note that another device moved its text to.
//!
//! The merge of the first note lists the edit against a deletion. If the move cannot be chance, a change in each note
//! carries it over and ends that conflict. If it can, carrying becomes one of the conflict's answers.

use std::cell::OnceCell;
use std::collections::{BTreeMap, BTreeSet, HashSet};
use std::io::read_to_string;
use std::ops::RangeInclusive;
use std::sync::Arc;

use anyhow::Result;

use crate::conflict::{Answer, Conflict, ConflictKind, Finder, Transition};
use crate::merge::carry::{self, Wording};
use crate::note::{Change, ChangeId, Document, Edit, Meta, Millis, NoteId, NotePath, State, conflict_id};
use crate::replica::core::Core;
use crate::report::{ConflictVersion, ListedConflict};
use crate::text::{Text, diff, joined, plain_lines};

/// Text counts as moved if one device takes it out of one note and writes it in another within this time.
const MOVE_TAKES: Millis = 10 * 60 * 1000;
/// The other half of a move is looked for in notes that arrive with edits from up to this long after the conflict.
const AWAITED_FOR: Millis = 24 * 3600 * 1000;
/// Fewer words than this stand in two notes by chance.
const TELLING_WORDS: usize = 12;
/// With more notes than this changed since the move, where the text went is unknown, and the edit stays listed.
const MAX_SEARCHED: usize = 2000;
/// With more notes than this that may have the text, none is offered.
const MAX_OFFERED: usize = 3;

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
}

impl Departure {
    fn of(source: NoteId, document: &Document, conflict: Conflict<ChangeId>) -> Option<Self> {
        let [one, other] = &conflict.versions[..] else { return None };
        let edited = carry::edited_against_removal(&conflict.was, [&one.text, &other.text])
            .filter(|_| may_have_left(conflict.kind))?;
        let removal = document.change(conflict.versions[1 - edited].by)?.clone();
        let settled = removal.parents.iter().filter_map(|parent| Some(document.change(*parent)?.time)).max()?;
        Some(Self {
            settled,
            source,
            wording: Wording::of_edited(&conflict.was, &conflict.versions[edited].text),
            conflict,
            edited,
            removal,
            arrivals: Vec::new(),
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

/// A captured conversation quotes text, and is no new home for it.
fn is_conversation(text: &str) -> bool {
    Text::parse(text)
        .properties
        .iter()
        .any(|property| property.starts_with("type:") && property.contains("captured-session"))
}

/// Looks at the conflicts that are new in this step, and at those whose other note may just have arrived.
pub fn follow_moved_text(core: &mut Core) -> Result<()> {
    if core.unsaved_notes().next().is_none() {
        return Ok(());
    }
    let mut departures = Vec::new();
    for source in notes_with_departures(core)? {
        // No edit is carried into or out of an agent's folder.
        let is_in_vault = core.index.note(source).is_some_and(|note| note.path.is_in_vault());
        let Some(document) = core.document(source)?.filter(|_| is_in_vault) else { continue };
        departures.extend(document.conflicts().into_iter().filter_map(|it| Departure::of(source, &document, it)));
    }
    let Some(since) = departures.iter().map(|it| *around(it.removal.time).start()).min() else { return Ok(()) };
    let recent = core
        .index
        .notes()
        .filter(|(_, note)| note.state == State::Text && note.time >= since && note.path.is_in_vault());
    let recent = Vec::from_iter(recent.map(|(id, _)| id).take(MAX_SEARCHED + 1));
    if recent.len() > MAX_SEARCHED {
        return Ok(());
    }
    let mut vault = VaultWording::default();
    for id in recent {
        let Some(document) = core.document(id)? else { continue };
        find_arrivals(id, &document, &mut departures);
        vault.add_removed_lines(id, &document, since);
    }
    departures.retain(|departure| (1..=MAX_OFFERED).contains(&departure.arrivals.len()));
    departures
        .chunk_by(|one, next| one.source == next.source)
        .try_for_each(|of_note| carry_or_offer(core, of_note, &vault))
}

fn notes_with_departures(core: &Core) -> Result<BTreeSet<NoteId>> {
    let changed = core.unsaved_notes();
    let disputed = changed.clone().filter(|(_, note)| note.conflicts.iter().any(|it| may_have_left(it.kind)));
    let mut sources = BTreeSet::from_iter(disputed.map(|(id, _)| id));
    // The other half of a move that was made here was in the store before any conflict could be.
    let arrived = changed.filter(|(_, note)| note.summary.device != core.ledger.device.tag());
    let Some(latest) = arrived.map(|(_, note)| note.summary.time).max() else { return Ok(sources) };
    let may_await_it = |conflict: &ListedConflict| {
        let is_before = |version: &ConflictVersion| *around(version.time.as_millisecond()).start() <= latest;
        let is_recent = |version: &ConflictVersion| latest - version.time.as_millisecond() < AWAITED_FOR;
        matches!(&conflict.versions[..], [one, other] if (is_before(one) || is_before(other)) && (is_recent(one) || is_recent(other)))
    };
    let known = core.store.conflicts(core.roster())?.into_iter();
    sources.extend(known.filter(|(_, it)| may_have_left(it.kind) && may_await_it(it)).map(|(id, _)| id));
    Ok(sources)
}

fn find_arrivals(target: NoteId, document: &Document, departures: &mut [Departure]) {
    let text = document.text();
    let wording = Wording::of(if is_conversation(&text) { "" } else { &text });
    for departure in departures.iter_mut().filter(|it| it.source != target && it.arrivals.len() <= MAX_OFFERED) {
        let has_arrived = wording.count_of(&departure.wording) > 0 && departure.has_arrived_in(document);
        departure.arrivals.extend(has_arrived.then_some(target));
    }
}

/// `departures` are of one note.
fn carry_or_offer(core: &mut Core, departures: &[Departure], vault: &VaultWording) -> Result<()> {
    let source = core.sound_document(departures[0].source)?;
    let text = source.text();
    let (mut targets, mut carried, mut meta) = (BTreeMap::new(), Vec::new(), Meta::default());
    for departure in departures.iter().filter(|it| !carry::is_hidden(&text, &it.conflict)) {
        let target = core.sound_document(departure.arrivals[0])?;
        let as_stored = target.text();
        let before = targets.get(&departure.arrivals[0]).unwrap_or(&as_stored);
        let after = carry::carried(&departure.conflict.was, &departure.edit().text, before);
        let after = after.filter(|after| decides_no_conflict(&target, before, after));
        match after.filter(|_| cannot_be_chance(core, departure, &source, &as_stored, vault)) {
            Some(after) => {
                meta.merging.closes.push(conflict_id(&departure.conflict));
                targets.insert(departure.arrivals[0], after);
                carried.push((&departure.conflict, &departure.conflict.versions[1 - departure.edited]));
            }
            None => meta.merging.conflicts.push(with_offers(core, departure)),
        }
    }
    let Some(cause) =
        source.change(departures[0].edit().by).filter(|_| meta.merging.closes.len() + meta.merging.conflicts.len() > 0)
    else {
        return Ok(());
    };
    for (target, text) in &targets {
        core.derive_from_view(*target, cause, Edit::of_text(text))?;
    }
    let after = Finder::new(&text).choosing(carried);
    let transition = Transition::between(&text, &after);
    meta.merging.conflicts =
        meta.merging.conflicts.iter().filter_map(|conflict| transition.untouched(conflict)).collect();
    // Offering an answer is no version of the note.
    let edit = Edit { text: Some(&after), state: (after != text).then_some(State::Text), meta, ..Edit::default() };
    core.derive_from_view(departures[0].source, cause, edit)
}

fn with_offers(core: &Core, departure: &Departure) -> Conflict<ChangeId> {
    let mut conflict = departure.conflict.clone();
    let paths = departure.arrivals.iter().filter_map(|target| core.index.shown_path(*target));
    conflict
        .versions
        .extend(paths.map(|path| Answer { carries_to: Some(path.to_string()), ..departure.edit().clone() }));
    conflict
}

/// Whether a dozen words went along with the edited ones, to one place, and either a link to that place
/// stands where they were, or they stand in no other note or template.
fn cannot_be_chance(core: &Core, departure: &Departure, source: &Document, target: &str, vault: &VaultWording) -> bool {
    let (Conflict { was, .. }, target) = (&departure.conflict, Wording::of(target));
    let [target_id] = departure.arrivals[..] else { return false };
    if target.count_of(&departure.wording) != 1 || !carry::is_plain_edit(was, &departure.edit().text) {
        return false;
    }
    let [before, after] =
        [&departure.removal.parents[..], &[departure.removal.id]].map(|heads| source.at(heads).text());
    let RemovedLines { removed, in_their_place } = RemovedLines::around(was, &before, &after);
    let as_edited = source.at(&[departure.edit().by]).text();
    let kept = HashSet::<&str>::from_iter(plain_lines(&as_edited));
    if carry::rewrites_any(was, &departure.edit().text, removed.iter().copied().filter(|it| !kept.contains(it))) {
        return false;
    }
    let mut moved = Vec::from_iter(removed.into_iter().map(Wording::of));
    moved.retain(|line| target.count_of(line) > 0);
    let is_telling = |lines: &[Wording]| lines.iter().map(Wording::word_count).sum::<usize>() >= TELLING_WORDS;
    let is_linked = |path: NotePath| in_their_place.iter().any(|line| carry::links_to(line, path.name()));
    if core.index.shown_path(target_id).is_some_and(is_linked) {
        return is_telling(&moved);
    }
    is_telling(&moved) && {
        let others = vault.files.get_or_init(|| wording_of_files(core)).iter().chain(&vault.removed);
        let others = Vec::from_iter(others.filter(|(id, _)| ![departure.source, target_id].contains(id)));
        let is_own = |line: &Wording| others.iter().all(|(_, other)| other.count_of(line) == 0);
        moved.retain(is_own);
        is_telling(&moved) && is_own(&departure.wording)
    }
}

/// What the notes of the vault say, or said until just now.
#[derive(Default)]
struct VaultWording {
    /// Read when it is first needed.
    files: OnceCell<Vec<(NoteId, Wording)>>,
    /// A template's line that was cleared out of every note at once stood in them all the same.
    removed: Vec<(NoteId, Wording)>,
}

impl VaultWording {
    fn add_removed_lines(&mut self, id: NoteId, document: &Document, since: Millis) {
        let recent = document.changes().iter().filter(|change| change.time >= since && change.is_save());
        self.removed.push((id, Wording::of(&joined(recent.flat_map(|save| document.lines_ended_by(save))))));
    }
}

/// From the files, which is far quicker than loading every history.
fn wording_of_files(core: &Core) -> Vec<(NoteId, Wording)> {
    let notes = core.index.notes().filter(|(_, note)| note.state == State::Text);
    let read = |id: NoteId| read_to_string(core.disk.open(&core.index.record(id)?.path).ok()?).ok();
    let texts = notes.filter_map(|(id, _)| Some((id, read(id).filter(|text| !is_conversation(text))?)));
    texts.map(|(id, text)| (id, Wording::of(&text))).collect()
}

/// What one save did at the place of an edit.
struct RemovedLines<'a> {
    /// The edited lines, and those that were removed in one piece with them.
    removed: BTreeSet<&'a str>,
    in_their_place: Vec<&'a str>,
}

impl<'a> RemovedLines<'a> {
    fn around(was: &'a str, before: &'a str, after: &'a str) -> Self {
        let [own, old, new] =
            [was, before, after].map(|text| Vec::from_iter(plain_lines(text).filter(|line| !line.trim().is_empty())));
        let own = BTreeSet::from_iter(own);
        let mut pieces = diff::hunks(&old, &new);
        pieces.retain(|hunk| old[hunk.old.clone()].iter().any(|line| own.contains(line)));
        Self {
            removed: pieces.iter().flat_map(|hunk| &old[hunk.old.clone()]).copied().chain(own).collect(),
            in_their_place: pieces.iter().flat_map(|hunk| &new[hunk.new.clone()]).copied().collect(),
        }
    }
}
