//! Merges the concurrent last saves of a note one by one, and records the result in its history.

use std::cell::LazyCell;
use std::cmp::Reverse;
use std::collections::HashSet;
use std::mem::swap;

use super::ancestor::with_twin_edits;
use super::reading::NoteReading;
use super::{notices, older_conflicts};
use crate::conflict::{Answer, Conflict, ConflictKind, Finder};
use crate::merge::{self, Side, Sides};
use crate::note::{Change, ChangeId, Damaged, Document};
use crate::parallel;
use crate::text::property;

/// How often an ancestor that is a merge with no record is merged in turn. Further back the weave's text must do.
const MAX_DEPTH: usize = 3;
/// In operations of the whole history.
const WORTH_A_THREAD: usize = 5000;

/// Does nothing if the saves have a record, whoever made it. So two devices go quiet when their users stop typing.
pub fn record_merge(document: &mut Document) -> Result<(), Damaged> {
    let Some(saves) = document.unmerged_saves() else { return Ok(()) };
    record_as(merge::VERSION, document, &saves)
}

/// Records the merge of these saves under a version of its own, which decides between records of the same saves.
pub fn record_as(version: u32, document: &mut Document, saves: &[ChangeId]) -> Result<(), Damaged> {
    let merged = || fold(document, saves, MAX_DEPTH);
    // The record is a patch of the weave's text, which takes as long to work out as the merge does.
    let is_large = document.changes().iter().map(|change| change.ops.len()).sum::<usize>() > WORTH_A_THREAD;
    let NoteReading { text, conflicts } =
        if is_large { parallel::beside(merged, || drop(document.woven())) } else { merged() };
    document.record_merge(saves, version, &text, conflicts)
}

fn fold(document: &Document, saves: &[ChangeId], depth: usize) -> NoteReading {
    let saves = in_merging_order(document, saves);
    let mut merged = read(document, &saves[..1], depth);
    for next in 1..saves.len() {
        let heads = Sides { earlier: &saves[..next], later: &saves[next..=next] };
        let shared = document.last_shared(heads.earlier, heads.later);
        let base = read(document, &shared, depth);
        let mut sides = Sides { earlier: merged, later: read(document, heads.later, depth) };
        let mut own = own_saves(document, heads);
        // A third device may have merged the first saves of these two already, and their lines must stand as they did there.
        let parted_at = |side: Side| own[side].first().map(|save| (save.time, save.id));
        if parted_at(Side::Later) < parted_at(Side::Earlier) {
            swap(&mut sides.earlier, &mut sides.later);
            swap(&mut own.earlier, &mut own.later);
        }
        merged = merge_sides(document, own, (&shared, &base), &sides);
    }
    show_latest_values(document, &mut merged);
    merged
}

/// First the save that has seen most of what the others have, since it may hold the order of their lines already. Then
/// in the order in which the sides parted. By their last saves, the lines that two devices added in one place would
/// change places whenever one of them typed on.
fn in_merging_order(document: &Document, saves: &[ChangeId]) -> Vec<ChangeId> {
    let seen = Vec::from_iter(saves.iter().map(|save| document.ancestors(&[*save])));
    let seers = |change: &Change| seen.iter().filter(|seen| seen.contains(&change.id)).count();
    let all = document.changes().iter().filter(|change| change.is_save());
    let (own, shared): (Vec<_>, Vec<_>) = all.partition(|change| seers(change) == 1);
    let rank = |seen: &HashSet<ChangeId>| {
        let first_own = own.iter().find(|it| seen.contains(&it.id)).map(|it| (it.time, it.id));
        (Reverse(shared.iter().filter(|it| seen.contains(&it.id)).count()), first_own)
    };
    let mut saves = Vec::from_iter(seen.iter().map(rank).zip(saves.iter().copied()));
    saves.sort_unstable();
    saves.into_iter().map(|(_, save)| save).collect()
}

/// Of the values that a property was given, the one that was set last shows, whichever side that is. But an edit outlives
/// a deletion, so no value does that only lacks some items of another.
fn show_latest_values(document: &Document, NoteReading { text, conflicts }: &mut NoteReading) {
    for conflict in conflicts.iter_mut().filter(|conflict| conflict.kind == ConflictKind::Property) {
        let shown = conflict.versions[0].clone();
        let all = Vec::from_iter(conflict.versions.iter().map(|answer| answer.text.clone()));
        conflict.versions.sort_by_cached_key(|answer| {
            let is_remnant = all.iter().any(|other| is_part_of_list(&answer.text, other));
            (is_remnant, Reverse(document.change(answer.by).map(|save| save.time)))
        });
        if conflict.versions[0] != shown {
            *text = Finder::new(text).choosing([(&*conflict, &conflict.versions[0])]);
            conflict.shown = conflict.versions[0].text.lines().map(str::to_owned).collect();
        }
    }
}

/// Whether a property is missing, or is the list `whole` without some of its items.
fn is_part_of_list(part: &str, whole: &str) -> bool {
    let [own, all] = [part, whole].map(|text| property::value(text)?.into_vec());
    part.is_empty()
        || own.zip(all).is_some_and(|(own, all)| own.len() < all.len() && own.iter().all(|it| all.contains(it)))
}

fn read(document: &Document, heads: &[ChangeId], depth: usize) -> NoteReading {
    let version = document.at(heads);
    match version.unmerged_saves().filter(|_| depth > 0) {
        Some(saves) => fold(document, &saves, depth - 1),
        None => NoteReading { text: version.text(), conflicts: version.conflicts() },
    }
}

/// The saves that only one side has seen, oldest first.
fn own_saves<'a>(document: &'a Document, heads: Sides<&[ChangeId]>) -> Sides<Vec<&'a Change>> {
    let seen = Sides::new(|side| document.ancestors(heads[side]));
    Sides::new(|side| {
        let is_own = |change: &&Change| seen[side].contains(&change.id) && !seen[side.other()].contains(&change.id);
        document.changes().iter().map(AsRef::as_ref).filter(is_own).filter(|change| change.is_save()).collect()
    })
}

fn merge_sides(
    document: &Document,
    saves: Sides<Vec<&Change>>,
    (shared, base): (&[ChangeId], &NoteReading),
    sides: &Sides<NoteReading>,
) -> NoteReading {
    let texts = Sides::new(|side| sides[side].text.as_str());
    let ancestor = with_twin_edits(document, &saves, (shared, &base.text), texts);
    let ancestor = older_conflicts::before_rival_answers(ancestor, base, sides);
    let ancestor = notices::before_rival_answers(ancestor, document, shared, texts);
    let authors = Sides::new(|side| {
        LazyCell::new({
            let saves = &saves[side];
            move || Authors::of(document, saves)
        })
    });
    older_conflicts::merge_sides(&ancestor, base, sides, &|conflict, answer| {
        authors[answer.by].author(conflict, answer)
    })
}

/// Which of a side's saves last wrote each line, and which last removed it.
struct Authors<'a> {
    saves: &'a [&'a Change],
    wrote: foldhash::HashMap<&'a str, usize>,
    removed: foldhash::HashMap<&'a str, usize>,
}

impl<'a> Authors<'a> {
    fn of(document: &'a Document, saves: &'a [&'a Change]) -> Self {
        let numbered = || saves.iter().enumerate().filter(|_| saves.len() > 1);
        let wrote = numbered().flat_map(|(at, save)| save.lines().map(move |line| (line, at))).collect();
        let removed =
            numbered().flat_map(|(at, save)| document.lines_ended_by(save).map(move |line| (line, at))).collect();
        Self { saves, wrote, removed }
    }

    /// The save that made a version, so that a conflict keeps its id while its side goes on typing elsewhere.
    fn author(&self, conflict: &Conflict<Side>, answer: &Answer<Side>) -> ChangeId {
        let [old, new] = [&conflict.was, &answer.text]
            .map(|text| HashSet::<&str>::from_iter(text.lines().filter(|it| !it.is_empty())));
        let writer = new.difference(&old).filter_map(|line| self.wrote.get(line)).max();
        let remover = || old.difference(&new).filter_map(|line| self.removed.get(line)).max();
        self.saves[writer.or_else(remover).copied().unwrap_or(self.saves.len() - 1)].id
    }
}
