//! Puts the edits that two saves have in common into their ancestor, where the merge needs to know of them.

use std::cell::LazyCell;
use std::collections::{HashMap, HashSet};

use crate::merge::{Side, Sides, Three, merge};
use crate::text::diff::{self, Hunk};
use crate::text::likeness::Bag;
use crate::text::markdown::{says_something, split_marker, without_number};
use crate::text::script::is_han;
use crate::text::{Text, joined, plain_lines};

/// A line as it counts here: without its line end, and without its number in a list.
pub fn key(line: &str) -> String {
    without_number(plain_lines(line).next().unwrap_or_default())
}

pub fn keys(text: &str) -> HashSet<String> {
    plain_lines(text).map(key).collect()
}

/// A line feed comes before each line, or the marks of whichever line led would not count.
pub fn words<S: AsRef<str>>(lines: impl IntoIterator<Item = S>) -> Bag {
    Bag::of(&lines.into_iter().fold(String::new(), |text, line| text + "\n" + line.as_ref()))
}

/// `base` with the edits that both `versions` have, and that a side has since changed or moved. The merge sees the others
/// for itself, and knows better what has grown around them. An edit that a side has taken back is left out: it cannot
/// do that for the other.
pub fn advanced(
    base: &str,
    versions: &Sides<String>,
    last_texts: Sides<&str>,
    has_deleted: impl Fn(Side, &str) -> bool,
) -> String {
    let last = &Sides::new(|side| keys(last_texts[side]));
    let disturbed = Sides::new(|side| disturbed_lines(&versions[side], last_texts[side]));
    let is_disturbed =
        |line: &&String| Side::BOTH.iter().any(|&side| disturbed[side].contains(*line)) && !is_mere_opening(line, last);
    let chance = LazyCell::new(|| equal_by_chance(Sides::new(|side| versions[side].as_str()).with_base(base)));
    let (in_base, in_version) = (keys(base), Sides::new(|side| keys(&versions[side])));
    // A line that the other side has too is a line of its own, and no new form of a twin.
    let new_words =
        Sides::new(|side| words(last[side].difference(&in_base).filter(|it| !last[side.other()].contains(*it))));
    let is_taken_back = |line: &str| {
        Side::BOTH.iter().any(|&side| {
            !last[side].contains(line) && (!words([line]).survives_in(&new_words[side]) || has_deleted(side, line))
        })
    };
    let is_new = |line: &String| !(says_something(line) && (in_base.contains(line) || is_taken_back(line)));
    let stays = |line: &String| {
        says_something(line)
            && [&in_version, last].iter().any(|it| it.earlier.contains(line) || it.later.contains(line))
    };
    let changes = Changes::of(&in_base, &in_version, last);

    let [old, new, other] = [base, &versions.earlier, &versions.later].map(|text| Vec::from_iter(plain_lines(text)));
    let [old_keys, new_keys, other_keys] =
        [&old, &new, &other].map(|lines| Vec::from_iter(lines.iter().map(|line| key(line))));
    let other_hunks = diff::hunks(&old_keys, &other_keys);
    let (mut lines, mut done) = (Vec::<&str>::new(), 0);
    for hunk in diff::hunks(&old_keys, &new_keys) {
        // Only in the same place: a template's line may have been changed alike in two of its copies.
        let from_here = other_hunks[other_hunks.partition_point(|it| it.old.end < hunk.old.start)..].iter();
        let beside = from_here.take_while(|it| it.old.start <= hunk.old.end);
        let written_there: HashSet<&String> = beside.clone().flat_map(|it| &other_keys[it.new.clone()]).collect();
        let mut twins = Vec::from_iter(
            hunk.new.clone().filter(|&row| written_there.contains(&new_keys[row]) && is_new(&new_keys[row])),
        );
        // Spares most merges a second one.
        if twins.iter().any(|&row| is_disturbed(&&new_keys[row])) {
            twins.retain(|&row| !(says_something(new[row]) && chance.contains(&new_keys[row])));
        }
        let [removed, written] = [(Vec::from_iter(hunk.old.clone()), &old_keys), (twins.clone(), &new_keys)]
            .map(|(rows, keys)| Vec::from_iter(rows.iter().map(|&row| &keys[row])));
        // Unless both made this very edit, the twin is at most an addition.
        let is_same_edit =
            |other: &Hunk| other.old == hunk.old && other_keys[other.new.clone()] == new_keys[hunk.new.clone()];
        let replaces = beside.clone().any(is_same_edit) && !removed.iter().any(|line| stays(line));
        let replaced = if replaces { &removed[..] } else { &[] };
        if written.iter().any(is_disturbed) && !changes.is_reshaping(replaced, &removed, &written) {
            lines.extend(&old[done..if replaces { hunk.old.start } else { hunk.old.end }]);
            lines.extend(twins.iter().map(|&row| new[row]));
            done = hunk.old.end;
        }
    }
    let plain = joined(lines.iter().chain(&old[done..]));
    if lines.is_empty() {
        base.to_owned()
    } else {
        Text { style: Text::parse(base).style, ..Text::parse(&plain) }.render()
    }
}

/// The lines of `version` that `last` no longer has, or has below another of the lines that both have.
fn disturbed_lines(version: &str, last: &str) -> HashSet<String> {
    let line_above_each = |text: &str, other: HashSet<String>| {
        let mut seen = HashSet::new();
        let is_landmark = |line: &String| says_something(line) && other.contains(line) && seen.insert(line.clone());
        let lines = Vec::from_iter(plain_lines(text).map(key).filter(is_landmark));
        let above = [String::new()].into_iter().chain(lines.clone());
        HashMap::<String, String>::from_iter(lines.into_iter().zip(above))
    };
    let (was, is) = (line_above_each(version, keys(last)), line_above_each(last, keys(version)));
    let has_kept_its_place = |line: &String| was.get(line).is_some_and(|above| is.get(line) == Some(above));
    keys(version).into_iter().filter(|line| says_something(line) && !has_kept_its_place(line)).collect()
}

/// Whether a line is only how entries of a kind start: a form's empty field that was then filled in, or a date that was
/// saved before each side typed on. Two people who go on from there have not edited one line.
fn is_mere_opening(line: &str, last: &Sides<HashSet<String>>) -> bool {
    const OPENING_WORDS: usize = 2;
    let start = line.trim_end();
    // Two Han characters make about one word.
    let words = split_marker(start).1.split_whitespace().map(|word| (word.matches(is_han).count() / 2).max(1));
    let is_field = start.trim_end_matches('*').ends_with([':', '：']);
    let is_half_typed =
        words.sum::<usize>() <= OPENING_WORDS && Side::BOTH.iter().all(|&side| !last[side].contains(line));
    (is_field || is_half_typed) && Side::BOTH.iter().all(|&side| last[side].iter().any(|own| own.starts_with(start)))
}

/// The lines that a merge of two saves would keep once for each, as it does the `Assets:Cash` of two ledger entries.
fn equal_by_chance(texts: Three<&str>) -> HashSet<String> {
    let counts = |text: &str| {
        let mut counts = HashMap::<String, usize>::new();
        plain_lines(text).for_each(|line| *counts.entry(key(line)).or_default() += 1);
        counts
    };
    let (in_side, in_merge) = (Sides::new(|side| counts(texts[side])), counts(&merge(texts).text));
    let has_multiplied =
        |(line, count): &(String, usize)| Side::BOTH.iter().all(|&side| in_side[side].get(line) < Some(count));
    in_merge.into_iter().filter(has_multiplied).map(|(line, _)| line).collect()
}

/// The lines that either of two versions took out of the ancestor, and those that a side has put in.
struct Changes<'a> {
    removed: Vec<&'a String>,
    added: Vec<&'a String>,
}

impl<'a> Changes<'a> {
    fn of(
        base: &'a HashSet<String>,
        Sides { earlier, later }: &'a Sides<HashSet<String>>,
        last: &'a Sides<HashSet<String>>,
    ) -> Self {
        let removed = base.iter().filter(|line| !earlier.contains(*line) || !later.contains(*line)).collect();
        let all = HashSet::<&String>::from_iter([earlier, later, &last.earlier, &last.later].into_iter().flatten());
        Self { removed, added: all.into_iter().filter(|line| !base.contains(*line)).collect() }
    }

    /// Two rewraps have equal lines by chance. The words of such a line come from others than it replaces, or those
    /// lines' words go on in others. With it the ancestor would have words twice, or lack them.
    fn is_reshaping(&self, replaced: &[&String], in_place: &[&String], twins: &[&String]) -> bool {
        let elsewhere =
            Vec::from_iter(self.removed.iter().chain(in_place).copied().filter(|line| !replaced.contains(line)));
        let others = Vec::from_iter(self.added.iter().copied().filter(|line| !twins.contains(line)));
        let missing = |lines: &[&String], from: &[&[&String]]| words(lines).missing_from(&words(from.concat()));
        let (written, brought) =
            (missing(twins, &[replaced]), missing(twins, &[replaced]) - missing(twins, &[replaced, &elsewhere]));
        let going_on = missing(replaced, &[twins]) - missing(replaced, &[twins, &others]);
        // One word may be a common one.
        brought * 2 > written || going_on > 1
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn ancestor(base: &str, [earlier, later]: [&str; 2], last: [&str; 2]) -> String {
        advanced(
            base,
            &Sides { earlier: earlier.into(), later: later.into() },
            Sides { earlier: last[0], later: last[1] },
            |_, _| false,
        )
    }

    #[test]
    fn a_line_that_both_added_and_one_then_edited_is_in_the_ancestor() {
        let [mine, yours] = ["# Shop\n- buy milk\n- tea\n", "# Shop\n- buy milk\n- jam\n"];
        let edited = mine.replace("buy milk", "buy oat milk");
        assert_eq!(ancestor("# Shop\n", [mine, yours], [&edited, yours]), "# Shop\n- buy milk\n");
    }

    #[test]
    fn a_line_that_two_rewraps_have_in_common_is_not() {
        let base = "We sell tea. The\nshop opens at nine.\n";
        let [mine, yours] =
            ["We sell green tea.\nThe shop opens at nine.\n", "We sell tea.\nThe shop opens at nine.\n"];
        assert_eq!(ancestor(base, [mine, yours], [&mine.replace("nine", "ten"), yours]), base);
    }

    #[test]
    fn a_line_that_both_sides_have_is_no_edit_of_a_like_one() {
        let [twin, like] = ["- buy milk today\n", "- buy milk later\n"];
        assert_eq!(ancestor("", [twin, twin], [&format!("{twin}{like}"), like]), "");
    }

    #[test]
    fn a_side_cannot_take_back_what_the_other_added_too() {
        let both = "# Shop\n- buy milk\n";
        assert_eq!(ancestor("# Shop\n", [both, both], ["# Shop\n", both]), "# Shop\n");
    }
}
