//! Lists a passage that two devices each moved to the same other note, and that they did not leave alike.
//!
//! Neither merge can see this. The first note lost the passage on both sides, which is no dispute. The second gained a
//! passage from each side, and people do write similar lines. Only the two together show one passage in two forms.

use std::cell::LazyCell;
use std::collections::{BTreeMap, HashMap, HashSet};

use anyhow::Result;

use crate::conflict::{Conflict, ConflictKind, Finder};
use crate::note::{Change, ChangeId, Document, Edit, Meta, NoteId, State};
use crate::replica::core::Core;
use crate::replica::merging::line_keys::{self, key, keys};
use crate::text::likeness::Bag;
use crate::text::markdown::{heading_level, is_list_item, is_table_row, says_something};
use crate::text::{joined, plain_lines};

/// Each removed line is compared with each new passage. More of either than this come from a program, not from filing by hand.
const MAX_COMPARED: usize = 1000;

/// What the notes that have merged since the last complete sync lost and gained. The two notes of a move may arrive apart.
#[derive(Default)]
pub struct LateMerges {
    removed: BTreeMap<NoteId, Vec<String>>,
    gained: BTreeMap<NoteId, Gained>,
    /// The epoch of each note when its lines were read. They must not outlive a purge of it.
    epochs: BTreeMap<NoteId, u64>,
}

/// What the sides of a merge wrote in a note.
struct Gained {
    passages: Vec<NewPassage>,
    /// The keys of the lines that two sides wrote alike, and that show once. One that moved here like that has no second form.
    twins: HashSet<String>,
}

/// Which of a note's concurrent last saves have seen a change, with one bit for each.
#[derive(Clone, Copy, PartialEq)]
struct SeenBy(u64);

impl SeenBy {
    fn is_concurrent_with(self, other: Self) -> bool {
        self.0 & other.0 == 0
    }
}

/// A save, and the sides that have it.
type Writer = (ChangeId, SeenBy);
/// For the [`key`] of each line, the saves that wrote it. The merge may have given the line another number in its list.
type Writers = HashMap<String, Vec<Writer>>;

/// A paragraph, bullet, table, row or heading in which only one side has written.
struct NewPassage {
    text: String,
    words: Bag,
    save: ChangeId,
    seen_by: SeenBy,
}

/// The saves that some of the last saves have not seen, oldest first. There are none unless the note shows a merge.
fn unshared_saves(document: &Document) -> Vec<(&Change, SeenBy)> {
    let Some(record) = document.shown_record().filter(|it| it.parents.len() < 64) else { return Vec::new() };
    let seen = Vec::from_iter(record.parents.iter().map(|save| document.ancestors(&[*save])));
    let seen_by = |save: &Change| SeenBy(seen.iter().fold(0, |bits, it| bits << 1 | u64::from(it.contains(&save.id))));
    let saves = document.changes().iter().filter(|change| change.is_save()).map(|save| (&**save, seen_by(save)));
    saves.filter(|(_, seen_by)| (seen_by.0.count_ones() as usize) < seen.len()).collect()
}

/// The lines of each paragraph, bullet, table and heading.
fn passages<'a>(lines: &'a [&'a str]) -> impl Iterator<Item = &'a [&'a str]> {
    let stands_alone = |line: &str| !says_something(line) || heading_level(line).is_some() || is_table_row(line);
    lines.chunk_by(move |line, next| {
        (is_table_row(line) && is_table_row(next))
            || (!stands_alone(line) && !stands_alone(next) && !is_list_item(next))
    })
}

/// The lines that two sides wrote alike and that the merge shows once for each, as it does in two blocks that differ.
struct Doubled {
    /// For each such line, the saves whose copy has not been found yet.
    writers: Writers,
    /// As the keys of their lines.
    last_texts: Vec<(String, SeenBy)>,
}

impl Doubled {
    /// Takes them out of `twins`.
    fn take(twins: &mut Writers, document: &Document, saves: &[(&Change, SeenBy)], lines: &[&str]) -> Self {
        let shown = LazyCell::new(|| Vec::from_iter(lines.iter().map(|line| key(line))));
        let count = |twin: &str| shown.iter().filter(|line| *line == twin).count();
        let is_last = |save: &Change| document.shown_record().is_some_and(|it| it.parents.contains(&save.id));
        let any_repeats = twins.keys().any(|twin| count(twin) > 1);
        let last_saves = saves.iter().filter(|(save, _)| any_repeats && is_last(save));
        let text_at = |save: &Change| joined(plain_lines(&document.at(&[save.id]).text()).map(key));
        let last_texts = Vec::from_iter(last_saves.map(|(save, seen_by)| (text_at(save), *seen_by)));
        let most_in_a_side =
            |twin: &str| last_texts.iter().map(|(text, _)| text.lines().filter(|line| *line == twin).count()).max();
        let writers = twins.extract_if(|twin, _| most_in_a_side(twin).is_some_and(|most| count(twin) > most)).collect();
        Self { writers, last_texts }
    }

    /// The save that wrote this copy: one whose side has the passage just so, and only once.
    fn claim(&mut self, lines: &[&str]) -> Option<Writer> {
        let lines = Vec::from_iter(lines.iter().map(|line| key(line)));
        let line = lines.iter().find(|line| self.writers.contains_key(*line))?;
        let (writers, passage) = (self.writers.get_mut(line)?, joined(&lines));
        let has_it = |(_, writer): &Writer| {
            let mut own_texts = self.last_texts.iter().filter(|(_, side)| !side.is_concurrent_with(*writer));
            own_texts.any(|(text, _)| text.matches(&passage).count() == 1)
        };
        writers.iter().position(has_it).map(|at| writers.remove(at))
    }
}

/// Lines that are in a conflict already do not count.
fn gained(document: &Document, saves: &[(&Change, SeenBy)], text: &str) -> Gained {
    let mut writers = Writers::new();
    for (save, seen_by) in saves {
        let lines = save.lines().filter(|line| says_something(line));
        lines.for_each(|line| writers.entry(key(line)).or_default().push((save.id, *seen_by)));
    }
    let disputed = keys(&joined(document.conflicts().into_iter().flat_map(|conflict| conflict.shown)));
    writers.retain(|line, _| !disputed.contains(line));
    let written = HashSet::<String>::from_iter(writers.keys().cloned());
    let are_concurrent = |writers: &[Writer]| writers.iter().any(|it| it.1.is_concurrent_with(writers[0].1));
    let mut twins = Writers::from_iter(writers.extract_if(|_, writers| are_concurrent(writers)));
    let lines = Vec::from_iter(plain_lines(text));
    let mut doubled = Doubled::take(&mut twins, document, saves, &lines);

    let sole_writer = |lines: &[&str]| {
        let writers = Vec::from_iter(lines.iter().filter_map(|line| Some(writers.get(&key(line))?[0])));
        writers.first().copied().filter(|_| !are_concurrent(&writers))
    };
    let passage = |lines: &[&str], (save, seen_by): Writer| {
        let text = lines.join("\n");
        NewPassage { words: Bag::of(&text), text, save, seen_by }
    };
    let mut found = Vec::new();
    for run in passages(&lines) {
        let is_new = run.iter().all(|line| !says_something(line) || written.contains(&key(line)));
        let copy = if is_new { doubled.claim(run) } else { None };
        // Only a table that shows twice is one passage. Otherwise each new row stands for itself.
        let owner = copy.or_else(|| sole_writer(run).filter(|_| !is_table_row(run[0])));
        match owner {
            Some(writer) => found.push(passage(run, writer)),
            None => found.extend(run.chunks(1).filter_map(|line| Some(passage(line, sole_writer(line)?)))),
        }
    }
    Gained { passages: found, twins: twins.into_keys().collect() }
}

/// The lines that two sides each took out, and of which the note shows no edited form.
fn removed_twice(document: &Document, saves: &[(&Change, SeenBy)], text: &str, new: &[NewPassage]) -> Vec<String> {
    let mut removers = BTreeMap::<&str, Vec<SeenBy>>::new();
    for (save, seen_by) in saves {
        document.lines_ended_by(save).for_each(|line| removers.entry(line).or_default().push(*seen_by));
    }
    // A long paragraph that was edited too may hold a short line's words by chance, as its own old ones.
    let written = HashSet::<&str>::from_iter(saves.iter().flat_map(|(save, _)| save.lines()));
    let old_words = line_keys::words(removers.keys().filter(|line| !written.contains(**line)));
    let standing = keys(text);
    removers.retain(|line, removers| {
        removers.iter().any(|it| it.is_concurrent_with(removers[0]))
            && says_something(line)
            && !standing.contains(&key(line))
    });
    let was_edited = |line: &Bag| {
        let mut forms = new.iter().filter(|passage| line.survives_in(&passage.words));
        forms.any(|passage| line.survives_in(&passage.words.without(&old_words.without(line))))
    };
    removers.into_keys().filter(|line| !was_edited(&Bag::of(line))).map(str::to_owned).collect()
}

/// The two concurrent passages that are most like a removed line. `all_removed` are the words that left its note with it.
fn two_forms<'a>(line: &Bag, all_removed: &Bag, passages: &'a [NewPassage]) -> Option<[&'a NewPassage; 2]> {
    let forms = || passages.iter().filter(|passage| line.survives_in(&passage.words));
    let likeness = |passage: &&NewPassage| line.likeness(&passage.words);
    let one = forms().max_by_key(likeness)?;
    let other = forms().filter(|passage| passage.seen_by.is_concurrent_with(one.seen_by)).max_by_key(likeness)?;
    // A short line is found by chance in any two long paragraphs.
    let has_moved = |passage: &NewPassage| passage.words.missing_from(all_removed) * 3 <= passage.words.count() * 2;
    (has_moved(one) || has_moved(other)).then_some([one, other])
}

/// Two blocks that follow each other are sought together. Line by line, a header would be found in an older table above.
fn rows_of_both_forms(finder: &Finder, conflict: &Conflict<ChangeId>) -> Option<Vec<usize>> {
    let forms = Vec::from_iter(conflict.versions.iter().map(|answer| answer.text.as_str()));
    let as_blocks = Conflict::<()>::new(conflict.kind, &forms.join("\n\n"), []);
    let is_unbroken = |rows: &Vec<usize>| rows.iter().copied().eq(rows[0]..rows[0] + as_blocks.shown.len());
    finder.find(&as_blocks).filter(is_unbroken).or_else(|| finder.find(conflict))
}

impl LateMerges {
    fn take_note_of(&mut self, id: NoteId, document: &Document) {
        self.removed.remove(&id);
        self.gained.remove(&id);
        let saves = unshared_saves(document);
        if saves.is_empty() || saves.iter().map(|(save, _)| save.ops.len()).sum::<usize>() > MAX_COMPARED {
            return;
        }
        let text = document.text();
        let gained = gained(document, &saves, &text);
        let removed = removed_twice(document, &saves, &text, &gained.passages);
        if !removed.is_empty() && self.removed.values().map(Vec::len).sum::<usize>() < MAX_COMPARED {
            self.removed.insert(id, removed);
        }
        let both_wrote = gained.passages.iter().any(|passage| passage.seen_by != gained.passages[0].seen_by);
        if both_wrote && self.gained.values().map(|it| it.passages.len()).sum::<usize>() < MAX_COMPARED {
            self.gained.insert(id, gained);
        }
    }

    /// The conflicts of each note that has two forms of a removed line. Those passages are not looked at again.
    fn take_conflicts(&mut self) -> BTreeMap<NoteId, Vec<Conflict<ChangeId>>> {
        let mut conflicts = BTreeMap::<_, Vec<_>>::new();
        for (source, lines) in &self.removed {
            let all_removed = Bag::of(&lines.join("\n"));
            for (line, words) in lines.iter().map(|line| (line, Bag::of(line))) {
                let as_twin = key(line);
                let targets = self.gained.iter_mut().filter(|(id, it)| *id != source && !it.twins.contains(&as_twin));
                for (target, Gained { passages, .. }) in targets {
                    let Some(forms) = two_forms(&words, &all_removed, passages) else { continue };
                    let mut forms = forms.map(|form| (form.save, form.text.clone()));
                    forms.sort_by_key(|(_, text)| passages.iter().position(|passage| passage.text == *text));
                    passages.retain(|passage| forms.iter().all(|(_, text)| passage.text != *text));
                    let shown = format!("{}\n{}", forms[0].1, forms[1].1);
                    let conflict = Conflict { was: line.clone(), ..Conflict::new(ConflictKind::Line, &shown, forms) };
                    conflicts.entry(*target).or_default().push(conflict);
                }
            }
        }
        conflicts
    }

    pub fn list_text_moved_twice(&mut self, core: &mut Core, changed: &[NoteId]) -> Result<()> {
        for (purged, _) in self.epochs.extract_if(.., |id, epoch| core.index.epoch(*id) != *epoch) {
            self.removed.remove(&purged);
            self.gained.remove(&purged);
        }
        for &id in changed {
            if core.index.state(id) == Some(State::Text)
                && let Some(document) = core.merged_document(id)?
            {
                self.take_note_of(id, &document);
                self.epochs.insert(id, core.index.epoch(id));
            }
        }
        for (id, mut conflicts) in self.take_conflicts() {
            let document = core.sound_document(id)?;
            let text = document.text();
            let finder = Finder::new(&text);
            conflicts.retain_mut(|it| rows_of_both_forms(&finder, it).map(|rows| finder.anchor(it, &rows)).is_some());
            let Some(cause) = conflicts.first().and_then(|it| document.change(it.versions[1].by)) else { continue };
            let meta = Meta::with(|meta| meta.merging.conflicts = conflicts);
            core.derive_from_view(id, cause, Edit { text: Some(&text), meta, ..Edit::default() })?;
        }
        Ok(())
    }
}
