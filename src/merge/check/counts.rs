//! Nothing is invented, lost, doubled or brought back.

use foldhash::{HashMap, HashSet};

use super::Fault;
use super::reading::{Reading, Readings, Unit};
use super::tally::{Count, count, count_inputs};
use crate::merge::body::{Body, Kind, fingerprint};
use crate::merge::three::{Side, Sides, Three, spread};

/// Two devices do not write this many words in a row alike, unless both have one text that they each changed a little.
const ONE_TEXT: usize = 10;

pub fn faults(readings: &Readings) -> Vec<Fault> {
    let checks = [miscounted, invented, vanished, written_twice, misnumbered];
    spread(checks, readings.merged.body.text.len(), |check| check(readings)).concat()
}

/// An edit that both sides made counts once. Whether they made one is told by the unit's neighbours.
fn miscounted(readings: &Readings) -> Vec<Fault> {
    let mut suspects = count(readings, &readings.withheld, |unit| Some(unit.key));
    suspects.retain(|_, count| count.merged < count.expected() || count.unlisted > count.expected().max(0));
    if suspects.is_empty() {
        return Vec::new();
    }
    // For each key, how many copies both sides added and removed beside one left neighbour, right neighbour and sentence.
    // That two words both end a sentence tells nothing. That both start a field's name does.
    let contexts: [fn(&Unit) -> Option<u64>; 3] = [
        |it| (it.left != 0 || it.is_in_label).then_some(it.left),
        |it| (it.right != 0).then_some(it.right),
        |it| Some(it.sentence),
    ];
    let [left, right, sentence] = contexts.map(|context| {
        let mut shared = HashMap::<u64, (i32, i32)>::default();
        for ((key, _), count) in
            count(readings, &[], |it| Some((it.key, context(it).filter(|_| suspects.contains_key(&it.key))?)))
        {
            let (added, removed) = shared.entry(key).or_default();
            (*added, *removed) = (*added + count.added_by_both(), *removed + count.removed_by_both());
        }
        shared
    });
    let frames = frames_removed_by_both(readings);
    let is_wrong = |(key, count): &(&u64, &Count)| {
        let [left, right, sentence] =
            [&left, &right, &sentence].map(|shared| shared.get(key).copied().unwrap_or_default());
        let added_alike = left.0.max(right.0).max(sentence.0);
        // One side may have removed a common word where the other did, and written it again elsewhere.
        let is_common = readings.inputs.base.count_in_all(**key) > 1;
        let removed_alike = if is_common { left.1.max(right.1).max(sentence.1) } else { count.removed_by_both() };
        let fewest = (count.expected() - added_alike).max(count.expected().min(1));
        let in_frames = count.expected() + frames.get(key).copied().unwrap_or(0);
        let most = (count.expected() + removed_alike).max(in_frames.min(count.inputs.earlier.max(count.inputs.later)));
        count.merged < fewest || count.unlisted > most.max(0)
    };
    readings.locate(suspects.iter().filter(is_wrong).map(|(key, _)| *key), |unit| unit.key)
}

/// For each key, how many copies both sides removed with one fence, rule or callout line. Such a line reads
/// like every other of its kind, and is known by the lines around it.
fn frames_removed_by_both(readings: &Readings) -> HashMap<u64, i32> {
    let counts = count_inputs(readings, |body, unit| {
        let line = &body.lines[unit.line];
        // A callout's kind or a fence's language is one word. Any more are its text.
        let is_mark = matches!(line.kind, Kind::Callout | Kind::Opener(_) | Kind::Closer);
        let is_frame = body.count_words(line.tokens.clone()) <= usize::from(is_mark);
        let around = || [unit.line.wrapping_sub(1), unit.line + 1].map(|line| Some(body.lines.get(line)?.key));
        is_frame.then(|| (unit.key, around()))
    });
    let mut removed = HashMap::default();
    counts.into_iter().for_each(|((key, _), count)| *removed.entry(key).or_default() += count.removed_by_both());
    removed
}

/// Not even a listed line may hold a word that no text has. Two words that lost the gap between them make one.
fn invented(readings: &Readings) -> Vec<Fault> {
    let counts = count(readings, &[], |unit| unit.is_word.then_some(unit.key));
    let is_in_no_text = |key: u64| readings.inputs.as_ref().into_array().iter().all(|it| it.count_in_all(key) == 0);
    let is_invented = |unit: &&Unit| counts[&unit.key].inputs == Three::default() && is_in_no_text(unit.key);
    let words = readings.merged.units.iter().filter(|unit| unit.is_word && readings.is_listed[unit.line]);
    readings.locate(words.filter(is_invented).map(|unit| unit.key), |unit| unit.key)
}

/// Of two equal lines each side may have deleted another, and then both go. They deleted the same one if both still have
/// the line beside a neighbour that it has only once.
fn vanished(readings: &Readings) -> Vec<Fault> {
    let keys = |body: &Body| Vec::from_iter((0..body.lines.len()).map(|line| body.key_without_number(line)));
    let (inputs, merged) = (readings.inputs.as_ref().map(|it| keys(it.body)), keys(readings.merged.body));
    let mut counts = HashMap::<u64, Count>::default();
    for side in Side::BOTH {
        inputs[side].iter().for_each(|key| counts.entry(*key).or_default().inputs[side] += 1);
    }
    merged.iter().for_each(|key| counts.entry(*key).or_default().merged += 1);
    counts.retain(|_, count| count.merged < count.inputs.earlier.min(count.inputs.later));
    let places = |keys: &[u64]| {
        let mut places = HashMap::<[u64; 2], Vec<usize>>::default();
        for (line, pair) in
            keys.windows(2).enumerate().filter(|(_, pair)| pair.iter().any(|it| counts.contains_key(it)))
        {
            places.entry([pair[0], pair[1]]).or_default().extend([line, line + 1]);
        }
        places
    };
    let (in_inputs, in_merge) = (inputs.as_ref().map(|keys| places(keys)), places(&merged));
    let only_place = |pair| in_inputs.as_ref().map(|places| places.get(pair).filter(|lines| lines.len() == 2).cloned());
    in_inputs
        .base
        .keys()
        .filter(|pair| !in_merge.contains_key(*pair))
        .filter_map(|pair| only_place(pair).transpose())
        .filter(|lines| !is_in_two_copies(readings, Sides::new(|side| lines[side][0])))
        .collect()
}

/// Whether a line of each side stands in another of the sections that both sides have, as in two copies of a template.
fn is_in_two_copies(readings: &Readings, lines: Sides<usize>) -> bool {
    let bodies = Sides::new(|side| readings.inputs[side].body);
    let headings = Sides::new(|side| {
        readings.inputs[side].surroundings[lines[side]].heading.map(|heading| bodies[side].lines[heading].key)
    });
    let is_in_other = |side: Side| bodies[side.other()].lines.iter().any(|line| Some(line.key) == headings[side]);
    headings.earlier != headings.later && Side::BOTH.into_iter().all(is_in_other)
}

/// Both sides added nearly the same long text, and the merge has both.
fn written_twice(readings: &Readings) -> Vec<Fault> {
    let runs = |reading: &Reading| {
        let words = reading.units.iter().filter(|unit| unit.is_word && !reading.body.lines[unit.line].is_code);
        let words = Vec::from_iter(words.map(|unit| (unit.key, unit.line)));
        let paragraphs =
            words.chunk_by(|(_, above), (_, line)| (above + 1..=*line).all(|it| reading.body.is_wrapped(it)));
        let runs = paragraphs.flat_map(|words| words.windows(ONE_TEXT));
        Vec::from_iter(runs.map(|run| (fingerprint(run.iter().map(|it| it.0)), run[0].1)))
    };
    let mut times = HashMap::<u64, usize>::default();
    runs(&readings.merged)
        .into_iter()
        .filter(|(_, line)| !readings.is_listed[*line])
        .for_each(|(run, _)| *times.entry(run).or_default() += 1);
    times.retain(|_, times| *times > 1);
    if times.is_empty() {
        return Vec::new();
    }
    let places = readings.inputs.as_ref().map(|reading| {
        let mut places = HashMap::<u64, Vec<usize>>::default();
        runs(reading)
            .into_iter()
            .filter(|(run, _)| times.contains_key(run))
            .for_each(|(run, line)| places.entry(run).or_default().push(line));
        places
    });
    let faults = times.keys().map(|run| places.as_ref().map(|places| places.get(run).cloned().unwrap_or_default()));
    faults.filter(|fault| fault.base.is_empty() && fault.earlier.len() == 1 && fault.later.len() == 1).collect()
}

/// A number that is not just an item's place in a counted list is the one that a side gave that line.
fn misnumbered(readings: &Readings) -> Vec<Fault> {
    let numbers = |body: &Body| -> HashSet<u64> { body.lines.iter().filter_map(|line| line.marker.number()).collect() };
    let (inputs, merged) = (readings.inputs.as_ref().map(|it| numbers(it.body)), numbers(readings.merged.body));
    let fault_at = |wanted: &dyn Fn(Option<u64>, u64) -> bool| {
        let lines = |reading: &Reading| {
            let all = reading.body.lines.iter().enumerate();
            Vec::from_iter(
                all.filter(|(_, line)| line.marker.number().is_some() && wanted(line.own_number(), line.key))
                    .map(|(at, _)| at),
            )
        };
        readings.inputs.as_ref().map(lines)
    };
    let own = Sides::new(|side| -> HashSet<u64> {
        readings.inputs[side].body.lines.iter().filter_map(|line| line.own_number()).collect()
    });
    let is_owed = |number: &u64| {
        (own.earlier.contains(number) && own.later.contains(number) && inputs.base.contains(number))
            || !inputs.base.contains(number)
    };
    let lost: HashSet<u64> =
        own.earlier.union(&own.later).copied().filter(|it| is_owed(it) && !merged.contains(it)).collect();

    // Two versions of one item have one number, so a list that holds a conflict does not count up.
    let body = readings.merged.body;
    let in_conflict: HashSet<Option<usize>> =
        (0..body.lines.len()).filter(|&line| readings.is_listed[line]).map(|line| body.lines[line].parent).collect();
    let mut unlisted =
        body.lines.iter().filter(|line| !in_conflict.contains(&line.parent)).filter_map(|line| line.own_number());
    let has_invented = unlisted.any(|number| !inputs.earlier.contains(&number) && !inputs.later.contains(&number));
    let lost = (!lost.is_empty()).then(|| fault_at(&|number, _| number.is_some_and(|it| lost.contains(&it))));
    lost.into_iter().chain(has_invented.then(|| fault_at(&|_, _| true))).collect()
}

#[cfg(test)]
mod tests {
    use crate::merge::examples::{merged, merges};

    #[test]
    fn a_file_name_in_both_versions_of_a_wide_conflict_is_no_fault() {
        let note = |title: &str, hour: &str, trip: &str, fares: &str| {
            format!(
                "# {title}\n\n## Trip\n\nWe leave at {hour}.{trip}\n\nSee plan.pdf first.\n\n## Fares\n\nPay on board.{fares}\n"
            )
        };
        let dogs = " Dogs travel for free on it.";
        let texts = [note("Ferry", "nine", dogs, ""), note("Ferry", "six", "", dogs), note("Boat", "ten", dogs, "")];
        let merged = merged(texts.each_ref().map(String::as_str));
        let counts = |text: &str| ["Dogs", "# Boat"].map(|words| text.matches(words).count());
        assert_eq!(Vec::from_iter(merged.conflicts[0].versions.iter().map(|it| counts(&it.text))), [[1, 0]; 2]);
    }

    #[test]
    fn two_lines_that_a_move_makes_neighbours_are_not_those_of_another_copy_of_their_template() {
        let note = |ida: &str, tom: &str| format!("## Ida\n- water all plants\n{ida}## Tom\n{tom}");
        let [water, call, read, shortened] =
            ["- water all plants\n", "- call home\n\t- after work\n", "- read ten pages\n", "- ten pages\n"];
        let [base, edited] = [read, shortened].map(|last| note(read, &[water, call, last].concat()));
        let [sorted, both] = [read, shortened].map(|last| note("", &[call, water, last].concat()));
        merges([&base, &edited, &sorted], &both);
    }

    #[test]
    fn a_callouts_title_that_one_side_deleted_is_not_back_unlisted() {
        let (warning, text) = ("> [!warning] Single notes have no password.\n\n", "Visitors type it once.\n\n## End\n");
        let texts = [
            format!("Top\n\n{warning}{text}"),
            format!("Top\n\n{text}"),
            warning.replace("no", "no own") + "Top\n\n" + text,
        ];
        assert!(merged(texts.each_ref().map(String::as_str)).is_disputed());
    }

    #[test]
    fn a_block_that_both_sides_deleted_does_not_count_against_a_new_one_of_its_kind() {
        for frame in ["> [!note]\n> {}\n", "```sh\n{}\n```\n", "%%\n{}\n%%\n", "---\n\n{}\n"] {
            let [old, new] = ["dust the shelf", "rake all leaves"].map(|text| frame.replace("{}", text));
            let note =
                |house: &str, yard: &str, end: &str| format!("## House\n\n{house}## Yard\n\n{yard}## End{end}\n");
            merges([&note(&old, "", ""), &note("", "", "s"), &note("", &new, "")], &note("", &new, "s"));
        }
    }
}
