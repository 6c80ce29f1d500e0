//! Moves the ancestor of a merge past the edits that both sides made alike.
//!
//! A linter or `git pull` writes one line on two devices. If one of them then edits or moves that line, the last texts alone
//! read as two new lines. The saves in between show that it is one. This finds those saves, and `twin_edits` reads them.

use std::cell::OnceCell;
use std::collections::{BTreeSet, HashMap, HashSet};

use super::line_keys::{key, keys, words};
use super::twin_edits::{LineFate, advanced};
use crate::merge::{Side, Sides, Three, merge};
use crate::note::{Change, ChangeId, Document};
use crate::text::likeness::Bag;
use crate::text::markdown::says_something;

/// Each pair of saves that is looked at costs two replays and a merge.
const MAX_PAIRS: usize = 4;
/// In a save that wrote more lines than this, the new form of an old one is not sought.
const MAX_HEIRS: usize = 200;

/// `base` is the text at `shared`, the last saves that both sides have seen.
pub fn with_twin_edits(
    document: &Document,
    saves: &Sides<Vec<&Change>>,
    (shared, base): (&[ChangeId], &str),
    last: Sides<&str>,
) -> String {
    if saves.earlier.len() + saves.later.len() <= 2 {
        return base.to_owned();
    }
    let in_last = Sides::new(|side| keys(last[side]));
    let pairs = twin_saves(saves, &keys(base), &in_last);
    let (mut ancestor, mut taken_in) = (base.to_owned(), Sides::<Vec<ChangeId>>::default());
    for places in pairs.into_iter().map(|(earlier, later)| Sides { earlier, later }) {
        let versions = Sides::new(|side| {
            let save = saves[side][places[side]].id;
            let (mut text, seen) = (document.at(&[save]).text(), document.ancestors(&[save]));
            // What the ancestor has from saves that this one had not heard of would read as deleted by it.
            let catch_up = |text: &str, from: &str, to: &str| merge(Three::new(from, to, text)).favouring_earlier();
            if !shared.iter().all(|it| seen.contains(it)) {
                text = catch_up(&text, &document.at(&document.last_shared(&[save], shared)).text(), base);
            }
            if !taken_in[side].iter().all(|it| seen.contains(it)) {
                text = catch_up(&text, base, &ancestor);
            }
            taken_in[side].push(save);
            text
        });
        let since = Sides::new(|side| LaterSaves::new(document, &saves[side][places[side] + 1..]));
        ancestor = advanced(&ancestor, &versions, last, &in_last, |side, line| since[side].fate(line));
    }
    ancestor
}

/// The saves of one side after a twin edit, each with what it changed once that has been needed.
struct LaterSaves<'a> {
    document: &'a Document,
    saves: Vec<(&'a Change, OnceCell<ChangedLines<'a>>)>,
}

struct ChangedLines<'a> {
    ended: HashSet<String>,
    all_words: Bag,
    /// Empty for a save of more than [`MAX_HEIRS`] lines.
    written: Vec<(Bag, &'a str)>,
}

impl<'a> ChangedLines<'a> {
    fn of(document: &'a Document, save: &'a Change) -> Self {
        let is_small = save.lines().nth(MAX_HEIRS).is_none();
        Self {
            ended: document.lines_ended_by(save).map(key).collect(),
            all_words: words(save.lines()),
            written: save.lines().filter(|_| is_small).map(|line| (words([line]), line)).collect(),
        }
    }
}

impl<'a> LaterSaves<'a> {
    fn new(document: &'a Document, saves: &[&'a Change]) -> Self {
        Self { document, saves: saves.iter().map(|save| (*save, OnceCell::new())).collect() }
    }

    /// Follows a line from save to save. Many small edits may leave little of it, and a like line that is written after
    /// its deletion is a new one.
    fn fate(&self, line: &str) -> LineFate {
        let (mut form, mut is_deleted) = (line.to_owned(), false);
        for (save, changed) in &self.saves {
            let changed = changed.get_or_init(|| ChangedLines::of(self.document, save));
            // Two devices that each embed their own `image.png` write equal lines that mean two files.
            if save.meta.merging.relinks && changed.ended.contains(&form) {
                return LineFate::Deleted;
            }
            // A save from an old buffer has a notice. It may hold the line from before its deletion.
            if changed.ended.contains(&form) || (is_deleted && save.meta.notices.notice.is_some()) {
                let old = words([&form]);
                is_deleted = !old.survives_in(&changed.all_words);
                let heirs = changed.written.iter().filter(|(new, _)| old.survives_in(new));
                form = heirs.max_by_key(|(new, _)| old.likeness(new)).map_or(form, |(_, new)| key(new));
            }
        }
        if is_deleted { LineFate::Deleted } else { LineFate::LastSeenAs(form) }
    }
}

/// The pairs of saves that first wrote the same new line, oldest first. Where there are too many, those count whose line a
/// side has changed since, and then the latest, which hold most of what the others wrote.
fn twin_saves(
    saves: &Sides<Vec<&Change>>,
    base: &HashSet<String>,
    last: &Sides<HashSet<String>>,
) -> BTreeSet<(usize, usize)> {
    let writers = Sides::new(|side| {
        let latest_first = saves[side].iter().enumerate().rev();
        HashMap::<_, _>::from_iter(latest_first.flat_map(|(at, save)| save.lines().map(move |line| (key(line), at))))
    });
    let twins = writers.earlier.iter().filter(|(line, _)| says_something(line) && !base.contains(*line));
    let is_unchanged = |line: &String| Side::BOTH.iter().all(|&side| last[side].contains(line));
    let pairs = BTreeSet::from_iter(
        twins.filter_map(|(line, &earlier)| Some((!is_unchanged(line), earlier, *writers.later.get(line)?))),
    );
    let mut seen = HashSet::new();
    let best_first = pairs.into_iter().rev().map(|(_, earlier, later)| (earlier, later));
    best_first.filter(|pair| seen.insert(*pair)).take(MAX_PAIRS).collect()
}
