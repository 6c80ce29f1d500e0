//! No sentence is torn, cut off or run into another.

use foldhash::{HashMap, HashSet};

use super::Fault;
use super::reading::{Reading, Readings, Unit};
use super::tally::{Count, count};
use crate::merge::body::Body;
use crate::merge::three::{Side, Sides, Three};

pub fn faults(readings: &Readings) -> Vec<Fault> {
    let pairs = count(readings, &readings.withheld, |unit| unit.is_pair().then(|| unit.phrase()));
    [torn(readings, &pairs), cut_off(readings), stranded(readings, &pairs), beheaded(readings)].concat()
}

/// Two words that all three texts have in a row stay so, and two that follow each other in a line do so in a side.
fn torn(readings: &Readings, pairs: &HashMap<u64, Count>) -> Vec<Fault> {
    let is_parted = |unit: &&Unit| {
        let count = pairs[&unit.phrase()];
        count.merged == 0 && count.inputs == Three::new(1, 1, 1)
    };
    let inputs = readings.inputs.as_ref().into_array().into_iter().flat_map(|reading| &reading.units);
    let parted: HashSet<u64> = inputs.filter(|unit| unit.is_pair()).filter(is_parted).map(Unit::phrase).collect();
    let is_invented = |unit: &&Unit| {
        let count = pairs[&unit.phrase()].inputs;
        count.earlier + count.later == 0
            && !Side::BOTH.iter().any(|&side| has_in_a_row(readings.inputs[side].body, unit))
    };
    let joined =
        readings.merged.units.iter().filter(|unit| unit.is_pair() && unit.is_joined && !readings.is_listed[unit.line]);
    /// Enough to find the places. Each costs a pass over the sides.
    const MOST_SOUGHT: usize = 20;
    let invented = joined.filter(is_invented).take(MOST_SOUGHT).flat_map(|unit| [unit.left, unit.key]);
    // What both sides still have was not deleted, but rewrapped.
    let is_not_deleted =
        |count: &Count| count.inputs == Three::new(1, 1, 1) && count.merged > 1 && count.in_fragments > 0;
    let not_deleted = pairs.iter().filter(|(_, count)| is_not_deleted(count)).map(|(phrase, _)| *phrase);
    [
        readings.locate(parted.into_iter().chain(not_deleted), Unit::phrase),
        readings.locate(invented.chain(glued(readings)), |unit| unit.key),
    ]
    .concat()
}

/// An old word that starts a sentence in the merge, and in neither side, has had something put into the midst of its own.
fn cut_off(readings: &Readings) -> Vec<Fault> {
    let starts_line = |unit: &Unit| readings.merged.body.lines[unit.line].tokens.start == unit.token;
    let starts = count(readings, &[], |unit| (unit.is_word && unit.left == 0).then_some(unit.key));
    let is_new_start = |unit: &&Unit| {
        let is_unique = || readings.inputs.as_ref().into_array().iter().all(|it| it.count_in_all(unit.key) == 1);
        starts.get(&unit.key).is_some_and(|it| it.inputs == Three::default()) && is_unique()
    };
    let first_words =
        readings.merged.units.iter().filter(|it| it.left == 0 && starts_line(it) && !readings.is_listed[it.line]);
    readings.locate(first_words.filter(is_new_start).map(|unit| unit.key), |unit| unit.key)
}

/// A wrapped line may end with the first words of the next sentence. If those are new, they look like an edit of that line,
/// and must not go where the other side has moved it.
fn stranded(readings: &Readings, pairs: &HashMap<u64, Count>) -> Vec<Fault> {
    let new_pairs = Sides::new(|side| {
        let is_new = |unit: &&Unit| pairs[&unit.phrase()].inputs[side] > pairs[&unit.phrase()].inputs.base;
        Vec::from_iter(readings.inputs[side].units.iter().filter(|unit| unit.is_pair()).filter(is_new))
    });
    let mut parted = Vec::new();
    for side in Side::BOTH {
        let edited_by_other = HashSet::from_iter(new_pairs[side.other()].iter().flat_map(|it| [it.left, it.key]));
        let is_left_alone = |unit: &Unit| !edited_by_other.contains(&unit.left) && !edited_by_other.contains(&unit.key);
        let gone = new_pairs[side].iter().filter(|unit| pairs[&unit.phrase()].merged == 0 && is_left_alone(unit));
        parted
            .extend(gone.filter(|unit| follows_a_shared_break(readings.inputs[side].body, unit)).map(|it| it.phrase()));
    }
    readings.locate(parted, Unit::phrase)
}

/// Whether a unit starts its line, and that line or the one above holds a part of another sentence too.
fn follows_a_shared_break(body: &Body, unit: &Unit) -> bool {
    let (above, own) = (&body.lines[unit.line.saturating_sub(1)].tokens, &body.lines[unit.line].tokens);
    unit.token == own.start && (above.start + 1..own.end).any(|token| body.starts_sentence(token))
}

/// Two additions in one place that only start alike are two. If their first word counted once, one would lose its start.
fn beheaded(readings: &Readings) -> Vec<Fault> {
    let words = count(readings, &[], |unit| unit.is_word.then_some(unit.key));
    let is_shared_start = |key| words.get(&key).is_some_and(|it| it.added_by_both() > 0 && it.merged < it.expected());
    let pairs =
        count(readings, &readings.withheld, |unit| (unit.is_word && is_shared_start(unit.left)).then(|| unit.phrase()));
    let parted = Side::BOTH.into_iter().flat_map(|side| {
        let (words, pairs) = (&words, &pairs);
        readings.inputs[side].units.iter().filter(move |unit| {
            let is_gone = pairs.get(&unit.phrase()).is_some_and(|pair| pair.inputs.base + pair.merged == 0);
            is_gone && words.get(&unit.key).is_some_and(|word| word.inputs[side] > word.inputs.base)
        })
    });
    readings.locate(parted.map(|unit| unit.left), |unit| unit.key)
}

/// The words that follow a full stop or a comma with no space, as they do in neither side.
fn glued(readings: &Readings) -> Vec<u64> {
    let pairs = |reading: &Reading, is_wanted: &dyn Fn(usize) -> bool| -> HashSet<(u64, u64)> {
        let body = reading.body;
        let after_stop = |unit: &Unit| {
            let stop = unit
                .token
                .checked_sub(1)
                .filter(|&stop| body.tokens[stop].bytes.end == body.tokens[unit.token].bytes.start)?;
            (unit.is_word && matches!(body.said(stop), "." | "," | "!" | "?" | ";"))
                .then_some((body.tokens[stop].key, unit.key))
        };
        reading.units.iter().filter(|unit| is_wanted(unit.line)).filter_map(after_stop).collect()
    };
    let sides = Sides::new(|side| pairs(&readings.inputs[side], &|_| true));
    // A conflict's second version may repeat a line that no side has changed, and of which they have no units.
    pairs(&readings.merged, &|line| !readings.is_listed[line])
        .into_iter()
        .filter(|it| !sides.earlier.contains(it) && !sides.later.contains(it))
        .map(|(_, word)| word)
        .collect()
}

/// Whether a text has the unit after its left neighbour, if only across a line break or a cell's bar.
fn has_in_a_row(body: &Body, unit: &Unit) -> bool {
    body.tokens.windows(2).any(|pair| (pair[0].key, pair[1].key) == (unit.left, unit.key))
}
