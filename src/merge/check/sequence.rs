//! Within a section, things stand in an order that a side gave them.

use foldhash::HashMap;

use super::Fault;
use super::reading::{Reading, Readings};
use crate::merge::body::{fingerprint, only_places};
use crate::merge::three::{Side, Three};

/// Where both sides reordered a section, each landmark is compared with this many before it.
const REACH: usize = 40;

/// A line or a phrase that each of the four texts has once, under one heading.
struct Landmark {
    section: u64,
    /// Its token in each of the three texts, and in the merge.
    tokens: Three<usize>,
    merged: usize,
}

/// The token of each, or `None` if it stands twice in its section.
fn candidates(reading: &Reading) -> HashMap<u64, Option<usize>> {
    let body = reading.body;
    // A program does not care in which order the keys of its data come.
    let prose = reading.lines_and_pairs().filter(|(_, token)| !body.lines[body.tokens[*token].line].is_code);
    only_places(prose.map(|(key, token)| (fingerprint([section(reading, token), key]), token)))
}

fn section(reading: &Reading, token: usize) -> u64 {
    let heading = reading.surroundings[reading.body.tokens[token].line].heading;
    heading.map_or(0, |heading| reading.body.lines[heading].key)
}

/// What one side alone has under a heading, having written it or moved it there.
struct Newcomer {
    section: u64,
    side: Side,
    /// Its token in that side, and in the merge.
    token: usize,
    merged: usize,
}

/// The landmarks come by section, and in the order of the merge. One for each sentence is enough.
fn landmarks(Readings { inputs, merged, is_listed, .. }: &Readings) -> (Vec<Landmark>, Vec<Newcomer>) {
    let inputs = inputs.as_ref().map(candidates);
    let (mut landmarks, mut newcomers) = (Vec::new(), Vec::new());
    for (key, token) in candidates(merged) {
        let Some(token) = token.filter(|&token| !is_listed[merged.body.tokens[token].line]) else { continue };
        let section = section(merged, token);
        match inputs.as_ref().map(|candidates| candidates.get(&key).copied()).into_array() {
            [Some(Some(base)), Some(Some(earlier)), Some(Some(later))] => {
                landmarks.push(Landmark { section, tokens: Three { base, earlier, later }, merged: token })
            }
            [None, Some(Some(own)), None] => {
                newcomers.push(Newcomer { section, side: Side::Earlier, token: own, merged: token })
            }
            [None, None, Some(Some(own))] => {
                newcomers.push(Newcomer { section, side: Side::Later, token: own, merged: token })
            }
            _ => {}
        }
    }
    landmarks.sort_unstable_by_key(|it| (it.section, it.merged));
    landmarks.dedup_by_key(|it| merged.body.tokens[it.merged].sentence);
    newcomers.sort_unstable_by_key(|it| (it.section, it.merged));
    (landmarks, newcomers)
}

pub fn faults(readings: &Readings) -> Vec<Fault> {
    let ((landmarks, newcomers), mut faults) = (landmarks(readings), Vec::new());
    let lines =
        |it: &Landmark| readings.inputs.as_ref().zip(it.tokens).map(|(text, token)| vec![text.body.tokens[token].line]);
    for section in landmarks.chunk_by(|one, next| one.section == next.section) {
        let mut as_it_was = Vec::from_iter(section.iter().map(|it| it.tokens));
        as_it_was.sort_unstable_by_key(|tokens| tokens.base);
        let has_reordered = |side: &Side| !as_it_was.is_sorted_by_key(|tokens| tokens[*side]);
        let reorderers = Vec::from_iter(Side::BOTH.into_iter().filter(has_reordered));
        let reach = if reorderers.len() == 2 { REACH } else { 1 };
        for (at, landmark) in section.iter().enumerate() {
            let is_misplaced = |above: &&Landmark| {
                let is_below_in = |side: &Side| above.tokens[*side] > landmark.tokens[*side];
                reorderers.iter().all(is_below_in) && (!reorderers.is_empty() || is_below_in(&Side::Earlier))
            };
            let misplaced = section[at.saturating_sub(reach)..at].iter().find(is_misplaced);
            faults.extend(misplaced.into_iter().flat_map(|above| [lines(above), lines(landmark)]));
        }
        let from_here = &newcomers[newcomers.partition_point(|it| it.section < section[0].section)..];
        let here = from_here.iter().take_while(|it| it.section == section[0].section);
        for newcomer in here.filter(|it| !reorderers.contains(&it.side.other())) {
            let Some(passed) = passed_landmark(newcomer, section, readings) else { continue };
            let mut fault = lines(passed);
            fault[newcomer.side].push(readings.inputs[newcomer.side].body.tokens[newcomer.token].line);
            faults.push(fault);
        }
    }
    faults
}

/// The landmark beside a newcomer in the merge that its side has on the other hand of it.
fn passed_landmark<'a>(newcomer: &Newcomer, section: &'a [Landmark], readings: &Readings) -> Option<&'a Landmark> {
    let (merged, own) = (&readings.merged, readings.inputs[newcomer.side].body);
    let (above, below) = section.split_at(section.partition_point(|it| it.merged < newcomer.merged));
    // A child goes wherever its parent does.
    let parent = |token: usize| merged.body.lines[merged.body.tokens[token].line].parent;
    let is_passed = |it: &&Landmark| {
        own.tokens[it.tokens[newcomer.side]].sentence != own.tokens[newcomer.token].sentence
            && parent(it.merged) == parent(newcomer.merged)
            && (it.merged < newcomer.merged) != (it.tokens[newcomer.side] < newcomer.token)
    };
    above.last().into_iter().chain(below.first()).find(is_passed)
}
