//! The four texts as the check reads them.

use std::sync::OnceLock;

use foldhash::HashMap;

use super::Fault;
use crate::conflict::{Conflict, ConflictKind};
use crate::merge::body::{Body, GapKind, Hiding, Kind, fingerprint};
use crate::merge::three::{Side, Three, spread};
use crate::text::days::names_a_day;

/// A token, or a mark that counts as one, with what stands around it.
#[derive(Clone, Copy)]
pub struct Unit {
    pub key: u64,
    pub is_word: bool,
    /// The nearest words before and after it in its sentence or cell, or 0.
    pub left: u64,
    pub right: u64,
    /// All of that sentence or cell, and the bullet or lead-in that it is under.
    pub sentence: u64,
    /// It is part of what names a field, such as `Phone:`.
    pub is_in_label: bool,
    /// It follows the word on its left directly, in one line.
    pub is_joined: bool,
    pub token: usize,
    pub line: usize,
}

impl Unit {
    /// Whether it is a word that follows another in its sentence.
    pub fn is_pair(&self) -> bool {
        self.is_word && self.left != 0
    }

    /// The unit in its context. One word may stand all over a note, but two in a row seldom do.
    pub fn phrase(&self) -> u64 {
        fingerprint([if self.is_word { self.left } else { self.right }, self.key])
    }
}

/// What a line stands under.
#[derive(Clone, Copy, Default)]
pub struct Surroundings {
    pub heading: Option<usize>,
    /// A bullet, lead-in or opening mark.
    pub parent: Option<usize>,
    pub table: Option<usize>,
    /// A line that does a heading's job without being one.
    pub title: Option<usize>,
    /// The fingerprint of the nearest date or weekday that titles it.
    pub day: Option<u64>,
    /// It is inside a fence, a comment or an element that opens on another line.
    pub is_enclosed: bool,
}

pub struct Reading<'r, 'a> {
    pub body: &'r Body<'a>,
    pub surroundings: Vec<Surroundings>,
    /// For each token.
    pub is_private: Vec<bool>,
    pub is_comment: Vec<bool>,
    /// Only of the lines that are not the same, in the same surroundings, in all four texts.
    pub units: Vec<Unit>,
    pub is_changed: Vec<bool>,
    all_counts: OnceLock<HashMap<u64, usize>>,
}

pub struct Readings<'r, 'a> {
    pub inputs: Three<Reading<'r, 'a>>,
    pub merged: Reading<'r, 'a>,
    /// For each line of the merge, whether a conflict shows it.
    pub is_listed: Vec<bool>,
    /// Whether it is a part of a sentence that is listed as deleted.
    pub is_fragment: Vec<bool>,
    /// Of the versions that only a conflict holds, and the merge does not show.
    pub withheld: Vec<Unit>,
}

impl<'r, 'a> Readings<'r, 'a> {
    pub fn new(bodies: &'r Three<Body<'a>>, merged: &'r Body<'a>, conflicts: &[Conflict<Side>]) -> Self {
        let size = merged.text.len();
        let mut all = spread([&bodies.base, &bodies.earlier, &bodies.later, merged], size, |body| Reading::new(body));
        let signatures =
            all.each_ref().map(|it| Vec::from_iter((0..it.body.lines.len()).map(|line| it.signature(line))));
        let mut counts = HashMap::<u64, [usize; 4]>::default();
        for (version, signatures) in signatures.iter().enumerate() {
            signatures.iter().for_each(|signature| counts.entry(*signature).or_default()[version] += 1);
        }
        for (reading, signatures) in all.iter_mut().zip(signatures) {
            reading.is_changed =
                signatures.iter().map(|it| counts[it].iter().any(|count| *count != counts[it][0])).collect();
        }
        let changed = spread(all.each_ref(), size, |reading| units(reading.body, |line| reading.is_changed[line]));
        all.iter_mut().zip(changed).for_each(|(reading, units)| reading.units = units);
        let [base, earlier, later, merged] = all;
        let (body, mut is_listed) = (merged.body, vec![false; merged.body.lines.len()]);
        let mut is_fragment = is_listed.clone();
        let is_mid_sentence =
            |line: usize| body.lines.get(line).is_some_and(|it| !body.starts_sentence(it.tokens.start));
        for (conflict, lines) in conflicts.iter().zip(body.lines_in(conflicts)) {
            let cuts = lines
                .first()
                .zip(lines.last())
                .is_some_and(|(&first, &last)| is_mid_sentence(first) || is_mid_sentence(last + 1));
            lines.iter().for_each(|&line| {
                (is_listed[line], is_fragment[line]) = (true, cuts && conflict.kind == ConflictKind::Deleted)
            });
        }
        let withheld = conflicts.iter().filter(|it| it.kind.withholds()).flat_map(|it| &it.versions[1..]);
        let withheld: String = withheld.flat_map(|answer| [&answer.text, "\n\n"]).collect();
        let withheld = units(&Body::parse(&withheld), |_| true);
        Self { inputs: Three::new(base, earlier, later), merged, is_listed, is_fragment, withheld }
    }

    /// A fault for each of these keys, with the changed lines that have a unit which `key_of` gives that key.
    pub fn locate(&self, keys: impl IntoIterator<Item = u64>, key_of: impl Fn(&Unit) -> u64) -> Vec<Fault> {
        let mut faults: HashMap<u64, Fault> = keys.into_iter().map(|key| (key, Fault::default())).collect();
        let pickers: [fn(&mut Fault) -> &mut Vec<usize>; 3] =
            [|it| &mut it.base, |it| &mut it.earlier, |it| &mut it.later];
        for (reading, lines_of) in self.inputs.as_ref().into_array().into_iter().zip(pickers) {
            for unit in if faults.is_empty() { &[] } else { &reading.units[..] } {
                let Some(lines) = faults.get_mut(&key_of(unit)).map(lines_of) else { continue };
                lines.extend((lines.last() != Some(&unit.line)).then_some(unit.line));
            }
        }
        faults.into_values().collect()
    }
}

impl<'r, 'a> Reading<'r, 'a> {
    fn new(body: &'r Body<'a>) -> Self {
        let hidden = |hiding: Hiding| {
            let mut is_hidden = vec![false; body.tokens.len()];
            for span in body.hidden_spans(hiding) {
                let [start, end] =
                    [span.start, span.end].map(|at| body.tokens.partition_point(|token| token.bytes.start < at));
                is_hidden[start..end].fill(true);
            }
            is_hidden
        };
        Self {
            body,
            surroundings: surroundings(body),
            is_private: hidden(Hiding::Private),
            is_comment: hidden(Hiding::Comment),
            units: Vec::new(),
            is_changed: Vec::new(),
            all_counts: OnceLock::new(),
        }
    }

    /// Equal for two lines of which the check could say nothing different.
    fn signature(&self, at: usize) -> u64 {
        let (body, line, around) = (self.body, &self.body.lines[at], self.surroundings[at]);
        let owners = [around.heading, around.parent, around.table, around.title]
            .map(|it| it.map_or(0, |owner| body.lines[owner].key));
        let goes_on = |line: usize| line < body.lines.len() && body.is_wrapped(line);
        let neighbours = [goes_on(at).then(|| at - 1), goes_on(at + 1).then_some(at + 1)]
            .map(|it| it.map_or(0, |it| body.lines[it].key));
        let is_hidden =
            [&self.is_private, &self.is_comment].map(|it| u64::from(it.get(line.tokens.start) == Some(&true)));
        // Where a row's bars stand decides the column of each cell.
        let shape = if line.kind == Kind::Row {
            fingerprint(line.text.bytes().filter(|it| *it != b' ').map(u64::from))
        } else {
            0
        };
        let marks = [line.marker.tick().map_or(0, u64::from), around.day.unwrap_or(0), shape];
        fingerprint([line.key].into_iter().chain(owners).chain(neighbours).chain(is_hidden).chain(marks))
    }

    /// The key of each line, and of each pair of words in the changed ones, with its token.
    pub fn lines_and_pairs(&self) -> impl Iterator<Item = (u64, usize)> {
        // The key of a line of two words is that of their pair, so it is hashed once more.
        let lines = self.body.lines.iter().filter(|line| !line.tokens.is_empty());
        let pairs = self.units.iter().filter(|unit| unit.is_pair());
        lines.map(|line| (fingerprint([line.key]), line.tokens.start)).chain(pairs.map(|it| (it.phrase(), it.token)))
    }

    /// How often the whole text has a word or a phrase, unchanged lines included.
    pub fn count_in_all(&self, key: u64) -> usize {
        let count = || {
            let mut counts = HashMap::default();
            units(self.body, |_| true)
                .iter()
                .flat_map(|it| [it.key, it.phrase()])
                .for_each(|key| *counts.entry(key).or_default() += 1);
            counts
        };
        self.all_counts.get_or_init(count).get(&key).copied().unwrap_or(0)
    }
}

fn surroundings(body: &Body) -> Vec<Surroundings> {
    let day_key = |day: &str| fingerprint(day.bytes().map(u64::from));
    let mut all: Vec<Surroundings> = Vec::with_capacity(body.lines.len());
    for ((at, line), title) in body.lines.iter().enumerate().zip(body.titles()) {
        let under = |parent: usize| match body.lines[parent].kind {
            Kind::Heading(_) => Surroundings { heading: Some(parent), parent: None, table: None, ..all[parent] },
            Kind::TableHead => Surroundings { table: Some(parent), ..all[parent] },
            Kind::Opener(_) => Surroundings { parent: Some(parent), is_enclosed: true, ..all[parent] },
            _ => Surroundings { parent: Some(parent), ..all[parent] },
        };
        // An id below a paragraph, a list or a table names all of that, whichever line is its last.
        let is_below_item = line.parent.is_some_and(|parent| body.lines[parent].kind == Kind::Item);
        let ends_block =
            line.kind == Kind::Tag && line.block_id().is_some() && !(line.is_tight && is_below_item) && at > 0;
        // A sentence that is wrapped stands where it starts.
        let goes_on = ends_block || (body.is_wrapped(at) && is_below_item);
        let mut own = if goes_on { all[at - 1] } else { line.parent.map(under).unwrap_or_default() };
        if ends_block {
            (own.parent, own.table) = (None, None);
        }
        // A line under another that has this title has got its day from that one.
        if title.is_some() && own.title != title {
            let day = title.and_then(|title| body.lines[title].only_day());
            own.day = day.map(day_key).or(own.day);
        }
        own.title = title;
        let is_only_a_day = body.is_parent(at) && line.only_day().is_some();
        let day = if line.kind.is_heading() || is_only_a_day {
            names_a_day(line.content())
        } else {
            line.leading_day().filter(|_| !body.is_wrapped(at) || body.lines[at - 1].starts_with_day())
        };
        own.day = day.map(day_key).or(own.day);
        all.push(own);
    }
    all
}

/// The units of the lines that `is_wanted`.
fn units(body: &Body, is_wanted: impl Fn(usize) -> bool) -> Vec<Unit> {
    let (mut units, mut start) = (Vec::new(), 0);
    while start < body.tokens.len() {
        let is_field = |token: usize| body.lines[body.tokens[token].line].field().is_some();
        let goes_on = |&token: &usize| match body.gap_kind(token) {
            _ if body.starts_sentence(token) => false,
            GapKind::Wrap => !(is_field(token - 1) && is_field(token)),
            gap => gap.is_soft(),
        };
        let tokens = start..(start + 1..body.tokens.len()).take_while(goes_on).last().unwrap_or(start) + 1;
        start = tokens.end;
        if !(body.tokens[tokens.start].line..=body.tokens[tokens.end - 1].line).any(&is_wanted) {
            continue;
        }
        let (first, sentence, mut left) = (units.len(), fingerprint(body.keys(tokens.clone())), 0);
        let line = &body.lines[body.tokens[tokens.start].line];
        let label = line.field().filter(|_| tokens.start == line.tokens.start).map_or(0, |(label, _)| label.len());
        let in_label =
            body.tokens[tokens.clone()].iter().take_while(|it| it.bytes.end <= line.start + line.marker.len() + label);
        let label_end = tokens.start + in_label.count();
        for (at, token) in tokens.clone().zip(&body.tokens[tokens.clone()]) {
            let line = &body.lines[token.line];
            let is_joined = at > tokens.start && body.tokens[at - 1].is_word && body.gap_kind(at) == GapKind::Inline;
            let parent =
                line.parent.map(|it| &body.lines[it]).filter(|it| !it.kind.is_heading() && it.kind != Kind::TableHead);
            let sentence = fingerprint([sentence, parent.map_or(0, |parent| parent.key)]);
            let is_in_label = at < label_end;
            let unit = |key, is_word| Unit {
                is_in_label,
                key,
                is_word,
                left,
                right: 0,
                sentence,
                is_joined,
                token: at,
                line: token.line,
            };
            let tick = line.marker.tick().filter(|_| at == line.tokens.start);
            units.extend(tick.map(|tick| unit(fingerprint([TICK, tick.into()]), false)));
            units.push(unit(if line.kind == Kind::Delimiter { DELIMITER } else { token.key }, token.is_word));
            let is_block_id = at + 1 == line.tokens.end && line.block_id().is_some();
            units.extend(is_block_id.then(|| unit(fingerprint([LAST, token.key]), false)));
            left = if token.is_word { token.key } else { left };
        }
        let mut right = 0;
        for unit in units[first..].iter_mut().rev() {
            (unit.right, right) = (right, if unit.is_word { unit.key } else { right });
        }
    }
    units.retain(|unit| is_wanted(unit.line));
    units
}

/// Keep the keys of marks apart from those of text: a tick, a table's delimiter row, and a block id's being last.
const TICK: u64 = 1 << 32;
const DELIMITER: u64 = 2 << 32;
const LAST: u64 = 3 << 32;
