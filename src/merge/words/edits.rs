//! Puts the two sides' edits in one order, unless two of them touch.

use std::ops::Range;

use foldhash::{HashMap, HashSet};

use super::Excerpt;
use crate::merge::body::{Body, fingerprint};
use crate::merge::three::{Side, Sides, Three};
use crate::text::diff::Hunk;

/// The signs by which the Tasks plugin gives a task its id and dates, each of which it reads once.
const TASK_FIELDS: [&str; 9] = ["🆔", "📅", "⏳", "🛫", "✅", "➕", "🔁", "❌", "⛔"];
const PRIORITIES: [&str; 5] = ["🔺", "⏫", "🔼", "🔽", "⏬"];

/// Some of the ancestor's tokens give way to those of one side.
pub struct WordEdit {
    pub by: Side,
    /// How many tokens each version has in this place.
    pub lengths: Three<usize>,
    /// Where it starts in the ancestor.
    pub start: usize,
    /// Both sides edited here, and `by` did all that the other did.
    pub is_shared: bool,
}

/// One side's edit, and how far it bears on the text around it.
struct Reach {
    by: Side,
    hunk: Hunk,
    /// The ancestor's tokens that it changes, widened to whole phrases.
    phrases: Range<usize>,
    /// Whether it changes words that run on into the text before it, and after it.
    is_open_left: bool,
    is_open_right: bool,
    has_words: bool,
    is_block_id: bool,
}

pub fn join(excerpts: &Three<Excerpt>, hunks: Sides<Vec<Hunk>>) -> Option<Vec<WordEdit>> {
    let mut phrases = excerpts.as_ref().map(|excerpt| Phrases { body: excerpt.body, starts: HashMap::default() });
    let mut reaches = Vec::new();
    for by in Side::BOTH {
        reaches.extend(hunks[by].iter().map(|hunk| Reach::new(by, hunk.clone(), &hunks[by], &mut phrases)));
    }
    reaches.sort_by_key(|it| (it.phrases.start, it.phrases.end, it.is_block_id, it.hunk.old.start));

    let (mut edits, mut rest) = (Vec::new(), &reaches[..]);
    while !rest.is_empty() {
        let (cluster, later) = rest.split_at(cluster_length(rest));
        if cluster.iter().all(|reach| reach.by == cluster[0].by) {
            edits.extend(cluster.iter().map(Reach::alone));
        } else {
            edits.push(shared_edit(excerpts, cluster)?);
        }
        rest = later;
    }
    edits.sort_by_key(|edit| (edit.start, edit.lengths.base));
    let [earlier, later] = Side::BOTH.map(|side| additions(&excerpts[side], &hunks[side], side, &edits));
    earlier.is_disjoint(&later).then_some(edits)
}

/// How many of these edits, from the first on, touch each other.
fn cluster_length(reaches: &[Reach]) -> usize {
    let mut furthest: Sides<Option<&Reach>> = Sides::default();
    for (at, next) in reaches.iter().enumerate() {
        if at > 0 && ![furthest.earlier, furthest.later].into_iter().flatten().any(|last| last.touches(next)) {
            return at;
        }
        furthest[next.by] = furthest[next.by].filter(|last| last.phrases.end > next.phrases.end).or(Some(next));
    }
    reaches.len()
}

impl Reach {
    /// `all` are the edits of that side, of which `hunk` is one.
    fn new(by: Side, hunk: Hunk, all: &[Hunk], phrases: &mut Three<Phrases>) -> Self {
        let (base, side) = (phrases.base.body, phrases[by].body);
        let is_block_id = hunk.old.is_empty() && {
            let line = &side.lines[side.tokens[hunk.new.start].line];
            line.tokens.end == hunk.new.end && line.block_id() == Some(&side.text[side.span(hunk.new.clone())])
        };
        // New brackets make a link of old words, so the phrases of both texts count.
        let (in_base, in_side) = (phrases.base.around(hunk.old.clone()), phrases[by].around(hunk.new.clone()));
        let of_side = in_ancestor(in_side, all);
        let widened = in_base.start.min(of_side.start)..in_base.end.max(of_side.end);
        let runs_on = |body: &Body, token: usize| !body.starts_sentence(token) && body.gap_kind(token).is_soft();
        let (body, own) = if hunk.new.is_empty() { (base, &hunk.old) } else { (side, &hunk.new) };
        Self {
            by,
            phrases: if is_block_id { hunk.old.clone() } else { widened },
            is_open_left: runs_on(body, own.start),
            is_open_right: runs_on(body, own.end),
            has_words: !is_block_id && base.count_words(hunk.old.clone()) + side.count_words(hunk.new.clone()) > 0,
            is_block_id,
            hunk,
        }
    }

    /// Two halves of a name touch, and so do a figure and its unit. `next` starts no earlier than this.
    fn touches(&self, next: &Self) -> bool {
        let are_in_one_gap = self.hunk.old.is_empty() && self.hunk.old == next.hunk.old;
        if self.phrases.end != next.phrases.start && !are_in_one_gap {
            return self.phrases.end > next.phrases.start;
        }
        if self.is_block_id || next.is_block_id {
            return self.is_block_id && next.is_block_id;
        }
        // Punctuation that is put beside deleted words would be left hanging.
        let deletes_words = |it: &Self| it.hunk.new.is_empty() && it.has_words;
        let matter = (self.has_words && next.has_words) || deletes_words(self) || deletes_words(next);
        are_in_one_gap || (matter && (self.is_open_right || next.is_open_left))
    }

    fn alone(&self) -> WordEdit {
        let (old, mut lengths) = (&self.hunk.old, Three::new((), (), ()).map(|()| self.hunk.old.len()));
        lengths[self.by] = self.hunk.new.len();
        WordEdit { by: self.by, lengths, start: old.start, is_shared: false }
    }
}

/// The ancestor's tokens that some tokens of a side stand for. These must hold one of its `edits`.
/// A phrase may hold more, as `<mark>100</mark>` does, and their new tokens are none of the ancestor's.
fn in_ancestor(tokens: Range<usize>, edits: &[Hunk]) -> Range<usize> {
    let is_before = |edit: &Hunk| edit.new.start < tokens.start && edit.new.end <= tokens.start;
    let is_after = |edit: &Hunk| edit.new.end > tokens.end && edit.new.start >= tokens.end;
    let [first, last] =
        [edits.partition_point(is_before), edits.partition_point(|it| !is_after(it)) - 1].map(|at| &edits[at]);
    let start = first.old.start.saturating_sub(first.new.start.saturating_sub(tokens.start));
    start..last.old.end + tokens.end.saturating_sub(last.new.end)
}

/// Edits of both sides that touch merge only if one side did all that the other did.
fn shared_edit(excerpts: &Three<Excerpt>, cluster: &[Reach]) -> Option<WordEdit> {
    let start = cluster.iter().map(|reach| reach.hunk.old.start).min()?;
    let end = cluster.iter().map(|reach| reach.hunk.old.end).max()?;
    let own = Sides::new(|side| {
        let mut hunks = Vec::from_iter(cluster.iter().filter(|reach| reach.by == side).map(|reach| &reach.hunk));
        hunks.sort_by_key(|hunk| hunk.old.start);
        hunks
    });
    let tokens = Sides::new(|side| {
        let (first, last) = (own[side][0], own[side][own[side].len() - 1]);
        first.new.start - (first.old.start - start)..last.new.end + (end - last.old.end)
    });
    let keys = |side: Side, tokens: &Range<usize>| Vec::from_iter(excerpts[side].body.keys(tokens.clone()));
    let did_all_of = |side: Side, other: Side| {
        let (more, less) = (keys(side, &tokens[side]), keys(other, &tokens[other]));
        let has_too = |hunk: &&Hunk| {
            let same_place = own[side].binary_search_by_key(&hunk.old.start, |it| it.old.start).map(|at| own[side][at]);
            same_place.is_ok_and(|it| it.old == hunk.old && keys(side, &it.new) == keys(other, &hunk.new))
        };
        // Both typed the same words there, and one went on.
        let went_on = start == end && more.starts_with(&less);
        more == less || went_on || own[other].iter().all(has_too)
    };
    let by = Side::BOTH.into_iter().find(|&side| did_all_of(side, side.other()))?;
    let lengths = Sides::new(|side| tokens[side].len()).with_base(end - start);
    Some(WordEdit { by, lengths, start, is_shared: true })
}

/// What a side added by itself and that must not stand twice: each run of new words, and each field that it sets.
fn additions(excerpt: &Excerpt, hunks: &[Hunk], side: Side, edits: &[WordEdit]) -> HashSet<u64> {
    let body = excerpt.body;
    let own: HashSet<usize> =
        edits.iter().filter(|edit| edit.by == side && !edit.is_shared).map(|edit| edit.start).collect();
    let mut additions = HashSet::default();
    for Hunk { old, new } in hunks.iter().filter(|hunk| own.contains(&hunk.old.start)) {
        let is_inserted = old.is_empty() && body.count_words(new.clone()) > 0;
        additions.extend(is_inserted.then(|| fingerprint(body.keys(new.clone()))));
        for token in new.clone() {
            additions.extend(match body.said(token) {
                "::" if token > new.start => Some(body.tokens[token - 1].key),
                sign if TASK_FIELDS.contains(&sign) => Some(body.tokens[token].key),
                sign => PRIORITIES.contains(&sign).then_some(0),
            });
        }
    }
    additions
}

/// Finds a line's phrases when they are first asked for.
struct Phrases<'e, 'a> {
    body: &'e Body<'a>,
    starts: HashMap<usize, Vec<usize>>,
}

impl Phrases<'_, '_> {
    /// These tokens, widened to whole phrases. No tokens are a place, which widens only inside a phrase.
    fn around(&mut self, tokens: Range<usize>) -> Range<usize> {
        let start = if tokens.start < self.body.tokens.len() { self.of(tokens.start).start } else { tokens.start };
        let end = tokens.end.checked_sub(1).map_or(0, |last| self.of(last).end);
        start..end.max(tokens.end)
    }

    fn of(&mut self, token: usize) -> Range<usize> {
        let (body, line) = (self.body, self.body.tokens[token].line);
        let starts = self.starts.entry(line).or_insert_with(|| body.phrase_starts(line));
        let next = starts.partition_point(|&start| start <= token);
        starts[next - 1]..starts.get(next).copied().unwrap_or(body.lines[line].tokens.end)
    }
}
