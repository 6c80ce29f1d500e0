//! Nothing is invented, lost, doubled or brought back, and no sentence is torn.

use foldhash::{HashMap, HashSet};

use super::Fault;
use super::reading::{Reading, Readings, Unit, units};
use crate::conflict::Conflict;
use crate::merge::body::{Body, Kind, fingerprint};
use crate::merge::three::{Side, Sides, Three};

/// Two devices do not write this many words in a row alike, unless both have one text that they each changed a little.
const ONE_TEXT: usize = 10;

#[derive(Clone, Copy, Default)]
struct Count {
    inputs: Three<i32>,
    merged: i32,
    /// Of those in the merge, the ones in lines that no conflict shows.
    unlisted: i32,
    /// And those in a part of a sentence that is listed as deleted.
    in_fragments: i32,
}

impl Count {
    /// If the sides added and removed different copies.
    fn expected(self) -> i32 {
        self.inputs.earlier + self.inputs.later - self.inputs.base
    }

    fn added_by_both(self) -> i32 {
        (self.inputs.earlier.min(self.inputs.later) - self.inputs.base).max(0)
    }

    fn removed_by_both(self) -> i32 {
        (self.inputs.base - self.inputs.earlier.max(self.inputs.later)).max(0)
    }
}

pub fn faults(readings: &Readings, conflicts: &[Conflict<Side>]) -> Vec<Fault> {
    let withheld = conflicts.iter().filter(|it| it.kind.withholds()).flat_map(|it| &it.versions[1..]);
    let withheld: String = withheld.flat_map(|answer| [&answer.text, "\n\n"]).collect();
    let withheld = units(&Body::parse(&withheld), |_| true);
    let mut faults = miscounted(readings, &withheld);
    faults.extend(invented(readings));
    let pairs = count(readings, &withheld, |unit| is_pair(unit).then(|| unit.phrase()));
    faults.extend(torn(readings, &pairs));
    faults.extend(cut_off(readings));
    faults.extend(stranded(readings, &pairs));
    faults.extend(beheaded(readings, &withheld));
    faults.extend(vanished(readings));
    faults.extend(written_twice(readings));
    faults.extend(misnumbered(readings));
    faults
}

/// Whether it is a word that follows another in its sentence.
fn is_pair(unit: &Unit) -> bool {
    unit.is_word && unit.left != 0
}

/// `withheld` are the units that only a conflict holds.
fn count<K: Eq + std::hash::Hash>(
    readings: &Readings,
    withheld: &[Unit],
    key: impl Fn(&Unit) -> Option<K>,
) -> HashMap<K, Count> {
    let mut counts = HashMap::<K, Count>::default();
    let mut tally = |units: &[Unit], add: &dyn Fn(&mut Count, &Unit)| {
        for (unit, key) in units.iter().filter_map(|unit| Some((unit, key(unit)?))) {
            add(counts.entry(key).or_default(), unit);
        }
    };
    tally(&readings.inputs.base.units, &|count, _| count.inputs.base += 1);
    Side::BOTH.into_iter().for_each(|side| tally(&readings.inputs[side].units, &|count, _| count.inputs[side] += 1));
    tally(withheld, &|count, _| count.merged += 1);
    tally(&readings.merged.units, &|count, unit| {
        count.merged += 1;
        count.unlisted += i32::from(!readings.is_listed[unit.line]);
        count.in_fragments += i32::from(readings.is_fragment[unit.line]);
    });
    counts
}

/// An edit that both sides made counts once. Whether they made one is told by the unit's neighbours.
fn miscounted(readings: &Readings, withheld: &[Unit]) -> Vec<Fault> {
    let mut suspects = count(readings, withheld, |unit| Some(unit.key));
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
    let mut counts = HashMap::<(u64, [Option<u64>; 2]), Count>::default();
    let mut tally = |reading: &Reading, add: &dyn Fn(&mut Count)| {
        let lines = &reading.body.lines;
        let is_frame = |line: usize| {
            // A callout's kind or a fence's language is one word. Any more are its text.
            let is_mark = matches!(lines[line].kind, Kind::Callout | Kind::Opener(_) | Kind::Closer);
            reading.body.count_words(lines[line].tokens.clone()) <= usize::from(is_mark)
        };
        for unit in reading.units.iter().filter(|unit| is_frame(unit.line)) {
            let around = [unit.line.wrapping_sub(1), unit.line + 1].map(|line| Some(lines.get(line)?.key));
            add(counts.entry((unit.key, around)).or_default());
        }
    };
    tally(&readings.inputs.base, &|count| count.inputs.base += 1);
    Side::BOTH.into_iter().for_each(|side| tally(&readings.inputs[side], &|count| count.inputs[side] += 1));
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

/// Two words that all three texts have in a row stay so, and two that follow each other in a line do so in a side.
fn torn(readings: &Readings, pairs: &HashMap<u64, Count>) -> Vec<Fault> {
    let is_parted = |unit: &&Unit| {
        let count = pairs[&unit.phrase()];
        count.merged == 0 && count.inputs == Three::new(1, 1, 1)
    };
    let inputs = readings.inputs.as_ref().into_array().into_iter().flat_map(|reading| &reading.units);
    let parted: HashSet<u64> = inputs.filter(|unit| is_pair(unit)).filter(is_parted).map(Unit::phrase).collect();
    let is_invented = |unit: &&Unit| {
        let count = pairs[&unit.phrase()].inputs;
        count.earlier + count.later == 0
            && !Side::BOTH.iter().any(|&side| has_in_a_row(readings.inputs[side].body, unit))
    };
    let joined =
        readings.merged.units.iter().filter(|unit| is_pair(unit) && unit.is_joined && !readings.is_listed[unit.line]);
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
        Vec::from_iter(readings.inputs[side].units.iter().filter(|unit| is_pair(unit)).filter(is_new))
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
fn beheaded(readings: &Readings, withheld: &[Unit]) -> Vec<Fault> {
    let words = count(readings, &[], |unit| unit.is_word.then_some(unit.key));
    let is_shared_start = |key| words.get(&key).is_some_and(|it| it.added_by_both() > 0 && it.merged < it.expected());
    let pairs = count(readings, withheld, |unit| (unit.is_word && is_shared_start(unit.left)).then(|| unit.phrase()));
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

/// Of two equal lines each side may have deleted another, and then both go. They deleted the same one if both still have
/// the line beside a neighbour that it has only once.
fn vanished(readings: &Readings) -> Vec<Fault> {
    // A line's own key has its number, wherever a conflict keeps the list from counting up.
    let keys = |body: &Body| Vec::from_iter(body.lines.iter().map(|line| fingerprint(body.keys(line.tokens.clone()))));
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
        .collect()
}

/// Both sides added nearly the same long text, and the merge has both.
fn written_twice(readings: &Readings) -> Vec<Fault> {
    let runs = |reading: &Reading| {
        let words = reading.units.iter().filter(|unit| unit.is_word && !reading.body.lines[unit.line].is_code);
        let words = Vec::from_iter(words.map(|unit| (unit.key, unit.line)));
        let of_one_paragraph =
            |run: &&[(u64, usize)]| (run[0].1 + 1..=run[ONE_TEXT - 1].1).all(|line| reading.body.is_wrapped(line));
        Vec::from_iter(
            words
                .windows(ONE_TEXT)
                .filter(of_one_paragraph)
                .map(|run| (fingerprint(run.iter().map(|it| it.0)), run[0].1)),
        )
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
