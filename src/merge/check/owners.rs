//! What one side wrote still stands under what it was written under.
//!
//! An owner is known by its text. Where that differs in the merge, the other side must have renamed or moved it, and old
//! words that went along are the proof. A day and a hiding mark are never the same as another.

use std::ops::Range;

use foldhash::{HashMap, HashSet};

use super::Fault;
use super::reading::{Reading, Readings, Unit};
use crate::merge::body::{Body, Kind, Line, fingerprint};
use crate::merge::three::{Side, Three};

/// So many old words under a new name make it a renaming, whatever else was deleted.
const ENOUGH_WITNESSES: usize = 12;

#[derive(Clone, Copy, PartialEq)]
enum OwnerKind {
    Private,
    Comment,
    Day,
    Heading,
    Title,
    Parent,
    Row,
    Column,
}

#[derive(Clone, Default)]
struct TextOwner {
    /// 0 for none.
    name: u64,
    /// Its own text. For a row that is its first cell.
    tokens: Range<usize>,
}

/// Each unit of one text that is a word or a tick, with its owner of one kind.
struct Owned<'o> {
    reading: &'o Reading<'o, 'o>,
    units: Vec<(&'o Unit, TextOwner)>,
    /// How often each phrase stands under each name.
    counts: HashMap<(u64, u64), usize>,
}

pub fn faults(readings: &Readings) -> Vec<Fault> {
    use OwnerKind::{Column, Comment, Day, Heading, Parent, Private, Row, Title};
    let mut faults = Vec::new();
    for kind in [Private, Comment, Day, Heading, Title, Parent, Row, Column] {
        if !Side::BOTH.iter().any(|&side| has_any(&readings.inputs[side], kind)) {
            continue;
        }
        let (inputs, merged) =
            (readings.inputs.as_ref().map(|it| Owned::new(it, kind)), Owned::new(&readings.merged, kind));
        if matches!(kind, Heading | Column) {
            faults.extend(readings.locate(dragged_phrases(readings, kind, &inputs, &merged), Unit::phrase));
        }
        for side in Side::BOTH {
            let lines = Judge::new(readings, kind, &inputs.base, &inputs[side], &merged).misplaced_lines();
            faults.extend(lines.into_iter().map(|line| {
                let mut fault = Three::<Vec<usize>>::default();
                fault[side].push(line);
                fault
            }));
        }
    }
    faults
}

/// The phrases that both sides have under one heading or column header, and the merge under another although that one
/// still stands. They have gone along with a neighbour that one side moved, or have got the header of another table.
fn dragged_phrases(readings: &Readings, kind: OwnerKind, inputs: &Three<Owned>, merged: &Owned) -> Vec<u64> {
    let body = merged.reading.body;
    let names = |(at, line): (usize, &Line)| match (kind, line.kind) {
        (OwnerKind::Heading, Kind::Heading(_)) => vec![line.key],
        (OwnerKind::Column, Kind::TableHead) => {
            cells(body, at).into_iter().map(|it| fingerprint(body.keys(it))).collect()
        }
        _ => Vec::new(),
    };
    let standing = HashSet::from_iter(body.lines.iter().enumerate().flat_map(names));
    let in_merge = merged.units.iter().filter(|(unit, _)| !readings.is_listed[unit.line]);
    let in_merge = HashMap::from_iter(in_merge.map(|(unit, owner)| (unit.phrase(), owner.name)));
    let is_dragged = |(unit, owner): &&(&Unit, TextOwner)| {
        let phrase = unit.phrase();
        unit.is_joined
            && !owner.tokens.contains(&unit.token)
            && in_merge.get(&phrase).is_some_and(|name| *name != owner.name)
            && inputs.later.count(phrase, owner.name) > 0
            && standing.contains(&owner.name)
            && [&inputs.base, &inputs.earlier, &inputs.later, merged]
                .iter()
                .all(|it| it.reading.count_in_all(phrase) == 1)
    };
    inputs.earlier.units.iter().filter(is_dragged).map(|(unit, _)| unit.phrase()).collect()
}

fn has_any(reading: &Reading, kind: OwnerKind) -> bool {
    let mut changed = reading.surroundings.iter().zip(&reading.is_changed).filter(|(_, is_changed)| **is_changed);
    match kind {
        OwnerKind::Private => reading.is_private.contains(&true),
        OwnerKind::Comment => reading.is_comment.contains(&true),
        OwnerKind::Day => changed.any(|(it, _)| it.day.is_some()),
        OwnerKind::Heading => changed.any(|(it, _)| it.heading.is_some()),
        OwnerKind::Title => changed.any(|(it, _)| it.title.is_some()),
        OwnerKind::Parent => changed.any(|(it, _)| it.parent.is_some()),
        OwnerKind::Row | OwnerKind::Column => changed.any(|(it, _)| it.table.is_some()),
    }
}

/// The tokens of each cell of a row.
fn cells(body: &Body, line: usize) -> Vec<Range<usize>> {
    let (line, mut cells) = (&body.lines[line], Vec::<Range<usize>>::new());
    if !line.content().starts_with('|') {
        cells.push(line.tokens.start..line.tokens.start);
    }
    let mut read = line.start;
    for token in line.tokens.clone() {
        let bars = body.text[read..body.tokens[token].bytes.start].matches('|').count();
        cells.extend(std::iter::repeat_n(token..token, bars));
        cells.last_mut().into_iter().for_each(|cell| cell.end = token + 1);
        read = body.tokens[token].bytes.end;
    }
    cells
}

impl<'o> Owned<'o> {
    fn new(reading: &'o Reading<'o, 'o>, kind: OwnerKind) -> Self {
        let body = reading.body;
        let named = |tokens: Range<usize>| TextOwner {
            name: if tokens.is_empty() { 0 } else { fingerprint(body.keys(tokens.clone())) },
            tokens,
        };
        let of_line = |line: Option<usize>| {
            line.map(|line| TextOwner { name: body.lines[line].key, tokens: body.lines[line].tokens.clone() })
        };
        let of_title =
            |line: Option<usize>| line.map(|line| TextOwner { name: body.lines[line].key, tokens: body.name_of(line) });
        let flag = |name: u64| Some(TextOwner { name, tokens: 0..0 });
        let mut units = Vec::new();
        for in_line in reading.units.chunk_by(|one, next| one.line == next.line) {
            let (line, around) = (in_line[0].line, reading.surroundings[in_line[0].line]);
            let table = around
                .table
                .filter(|_| matches!(kind, OwnerKind::Row | OwnerKind::Column) && body.lines[line].kind == Kind::Row);
            let (own_cells, headers) = table.map(|head| (cells(body, line), cells(body, head))).unwrap_or_default();
            // A tick has the key of no token.
            for unit in in_line.iter().filter(|it| it.is_word || it.key != body.tokens[it.token].key) {
                let owner = match kind {
                    OwnerKind::Private => flag(reading.is_private[unit.token].into()),
                    OwnerKind::Comment => flag(reading.is_comment[unit.token].into()),
                    OwnerKind::Day => around.day.and_then(flag),
                    OwnerKind::Heading => of_line(around.heading),
                    OwnerKind::Title => of_title(around.title),
                    OwnerKind::Parent => of_title(around.parent),
                    OwnerKind::Row => own_cells.iter().find(|cell| !cell.is_empty()).cloned().map(named),
                    OwnerKind::Column => own_cells
                        .iter()
                        .position(|cell| cell.contains(&unit.token))
                        .and_then(|at| headers.get(at))
                        .cloned()
                        .map(named),
                };
                units.push((unit, owner.unwrap_or_default()));
            }
        }
        let mut counts = HashMap::default();
        units.iter().for_each(|(unit, owner)| *counts.entry((unit.phrase(), owner.name)).or_default() += 1);
        Self { reading, units, counts }
    }

    fn count(&self, phrase: u64, name: u64) -> usize {
        self.counts.get(&(phrase, name)).copied().unwrap_or(0)
    }
}

/// Holds what one side wrote against the merge, for one kind of owner.
struct Judge<'j, 'o> {
    readings: &'j Readings<'o, 'o>,
    kind: OwnerKind,
    base: &'j Owned<'o>,
    side: &'j Owned<'o>,
    merged: &'j Owned<'o>,
}

impl<'j, 'o> Judge<'j, 'o> {
    fn new(
        readings: &'j Readings<'o, 'o>,
        kind: OwnerKind,
        base: &'j Owned<'o>,
        side: &'j Owned<'o>,
        merged: &'j Owned<'o>,
    ) -> Self {
        Self { readings, kind, base, side, merged }
    }

    /// The lines that the side moved to another of the note's sections, and that the merge has left where they were or
    /// has put in a third.
    fn misfiled_lines(&self, moved: &[&(&Unit, TextOwner)]) -> Vec<usize> {
        if moved.is_empty() || self.kind != OwnerKind::Heading {
            return Vec::new();
        }
        let [old_names, names_in_merge] = [self.base, self.merged].map(|text| {
            let headings = text.reading.body.lines.iter().filter(|line| line.kind.is_heading());
            HashSet::from_iter(headings.map(|line| line.key))
        });
        let is_once =
            |unit: &Unit| [self.base, self.merged].iter().all(|it| it.reading.count_in_all(unit.phrase()) == 1);
        let in_merge =
            self.merged.units.iter().filter(|(unit, _)| unit.is_joined && !self.readings.is_listed[unit.line]);
        let in_merge = HashMap::from_iter(in_merge.map(|(unit, owner)| (unit.phrase(), owner.name)));
        let is_misfiled = |(unit, owner): &&&(&Unit, TextOwner)| {
            let Some(&name) = in_merge.get(&unit.phrase()).filter(|_| old_names.contains(&owner.name)) else {
                return false;
            };
            let has_stayed = self.base.count(unit.phrase(), name) > self.side.count(unit.phrase(), name);
            let has_strayed = name != owner.name && old_names.contains(&name) && names_in_merge.contains(&owner.name);
            (has_stayed || has_strayed) && is_once(unit)
        };
        moved.iter().filter(is_misfiled).map(|(unit, _)| unit.line).collect()
    }

    /// A paragraph below which a side has only just started a list may have nothing to do with that.
    fn without_chance_titles<'u>(&self, mut units: Vec<&'u (&'o Unit, TextOwner)>) -> Vec<&'u (&'o Unit, TextOwner)> {
        if self.kind == OwnerKind::Title && !units.is_empty() {
            let base = self.base.reading.body;
            let no_titles = (0..base.lines.len()).filter(|&at| !base.is_title(at));
            let mere_paragraphs = HashSet::from_iter(no_titles.map(|at| base.lines[at].key));
            units.retain(|(_, owner)| !mere_paragraphs.contains(&owner.name));
        }
        units
    }

    fn misplaced_lines(&self) -> Vec<usize> {
        let is_hiding = matches!(self.kind, OwnerKind::Private | OwnerKind::Comment);
        let is_short = |(unit, owner): &&(&Unit, TextOwner)| {
            let [base, side, merged] =
                [self.base, self.side, self.merged].map(|it| it.count(unit.phrase(), owner.name));
            owner.name != 0 && merged < side.saturating_sub(base)
        };
        // Old words that the side only moved are not what it wrote, unless it moved them out of sight.
        let is_written = |(unit, _): &&(&Unit, TextOwner)| {
            is_hiding || self.side.reading.count_in_all(unit.phrase()) > self.base.reading.count_in_all(unit.phrase())
        };
        let (missing, moved): (Vec<_>, Vec<_>) = self.side.units.iter().filter(is_short).partition(is_written);
        let (missing, mut lines) = (self.without_chance_titles(missing), self.misfiled_lines(&moved));
        if missing.is_empty() {
            return lines;
        }
        // For each phrase, the places where the merge has it and the side does not.
        let mut strays = HashMap::<u64, Vec<&(&Unit, TextOwner)>>::default();
        for place @ (unit, owner) in &self.merged.units {
            if self.merged.count(unit.phrase(), owner.name) > self.side.count(unit.phrase(), owner.name) {
                strays.entry(unit.phrase()).or_default().push(place);
            }
        }
        strays.values_mut().for_each(|places| places.dedup_by_key(|(_, owner)| owner.name));
        let mut verdicts = HashMap::<(u64, u64), bool>::default();
        let kinship = Kinship::new(self);
        for (unit, owner) in missing {
            let Some(places) = strays.get(&unit.phrase()) else { continue };
            let mut is_excused = |(stray, heir): &&(&Unit, TextOwner)| {
                !is_hiding
                    && (self.readings.is_listed[stray.line]
                        || *verdicts
                            .entry((owner.name, heir.name))
                            .or_insert_with(|| kinship.is_same(owner, stray, heir)))
            };
            lines.extend((!places.iter().any(&mut is_excused)).then_some(unit.line));
        }
        lines.dedup();
        lines
    }
}

/// Tells whether an owner in a side and one in the merge are the same under two names.
struct Kinship<'k, 'j, 'o> {
    judge: &'k Judge<'j, 'o>,
    /// For each name in the side, the phrases under it that the ancestor has just once.
    old_phrases: HashMap<u64, Vec<u64>>,
    names_in_merge: HashSet<u64>,
}

impl<'k, 'j, 'o> Kinship<'k, 'j, 'o> {
    fn new(judge: &'k Judge<'j, 'o>) -> Self {
        let (base, side, merged) = (judge.base.reading, judge.side.reading, judge.merged.reading);
        // The labels of an empty form stand under any name.
        let labels = base.units.iter().filter(|unit| base.body.lines[unit.line].awaits_value());
        let labels: HashSet<u64> = labels.map(Unit::phrase).collect();
        let mut old_phrases = HashMap::<u64, Vec<u64>>::default();
        for (unit, owner) in &judge.side.units {
            // That a word starts a line does not tell it from its copies.
            let mark = if unit.is_word && unit.left == 0 { unit.key } else { unit.phrase() };
            let is_old = base.count_in_all(mark) == 1 && side.count_in_all(mark) == 1;
            let is_name = owner.tokens.contains(&unit.token);
            old_phrases
                .entry(owner.name)
                .or_default()
                .extend((is_old && !is_name && !labels.contains(&unit.phrase())).then(|| unit.phrase()));
        }
        let names_in_merge = match judge.kind {
            OwnerKind::Heading | OwnerKind::Title | OwnerKind::Parent => {
                merged.body.lines.iter().filter(|it| it.kind.enclosure().is_none()).map(|it| it.key).collect()
            }
            _ => judge.merged.units.iter().map(|(_, owner)| owner.name).collect(),
        };
        Self { judge, old_phrases, names_in_merge }
    }

    fn is_same(&self, owner: &TextOwner, stray: &Unit, heir: &TextOwner) -> bool {
        let old = self.old_phrases.get(&owner.name).map_or(&[][..], Vec::as_slice);
        let witnesses = old.iter().filter(|&&phrase| self.judge.merged.count(phrase, heir.name) > 0).count();
        if self.judge.kind == OwnerKind::Day {
            false
        } else if self.names_in_merge.contains(&owner.name) || self.is_only_a_mark(owner) {
            // The other side took some of the owner's lines elsewhere, or took a fence from around them.
            witnesses > 0
        } else {
            witnesses >= ENOUGH_WITNESSES
                || (witnesses > 0 && witnesses * 4 >= old.len() * 3)
                || self.is_reworded(owner, stray, heir)
        }
    }

    fn is_only_a_mark(&self, owner: &TextOwner) -> bool {
        let body = self.judge.side.reading.body;
        let is_mark = || {
            body.lines[body.tokens[owner.tokens.start].line].kind.enclosure().is_some()
                || body.count_words(owner.tokens.clone()) == 0
        };
        self.judge.kind == OwnerKind::Parent && !owner.tokens.is_empty() && is_mark()
    }

    /// Whether the heir's name keeps a word that tells the owner from the others, or most words of one that has none.
    fn is_reworded(&self, owner: &TextOwner, stray: &Unit, heir: &TextOwner) -> bool {
        let (side, merged) = (self.judge.side.reading, self.judge.merged.reading.body);
        // A row keeps its name when its columns change places.
        let name = if self.judge.kind == OwnerKind::Row {
            merged.lines[stray.line].tokens.clone()
        } else {
            heir.tokens.clone()
        };
        let name: HashSet<u64> = merged.keys(name).collect();
        let words =
            Vec::from_iter(side.body.tokens[owner.tokens.clone()].iter().filter(|it| it.is_word).map(|it| it.key));
        let kept = words.iter().filter(|word| name.contains(word)).count();
        let is_telling = |word: &&u64| side.count_in_all(**word) == 1;
        let is_most = kept > 0
            && (kept * 3 > words.len() * 2 || (kept * 2 >= words.len() && !words.iter().any(|it| is_telling(&it))));
        // Two long lines have some word in common by chance, and in a short note any word may stand only once.
        let is_chance = kept * 3 < words.len().min(merged.count_words(heir.tokens.clone()));
        is_most || (!is_chance && words.iter().filter(is_telling).any(|word| name.contains(word)))
    }
}
