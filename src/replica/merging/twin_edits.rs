//! Puts the edits that two saves have in common into their ancestor, where the merge needs to know of them.

use std::cell::LazyCell;
use std::collections::{HashMap, HashSet};

use super::sequel::Sequel;
use crate::merge::{Side, Sides, Three, merge};
use crate::text::diff::{self, Hunk};
use crate::text::likeness::Bag;
use crate::text::markdown::{says_something, without_number};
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

/// What a side's saves show of a line that its last text no longer has.
pub enum LineFate {
    /// A merge or a rewrap may have changed it further.
    LastSeenAs(String),
    Deleted,
}

/// `base` with the edits that both `versions` have, unless a side has taken one back: it cannot do so for the other.
/// What is only the common start of two blocks is left out too.
pub fn advanced(
    base: &str,
    versions: &Sides<String>,
    last_texts: Sides<&str>,
    fate: impl Fn(Side, &str) -> LineFate,
) -> String {
    let (last, in_base) = (&Sides::new(|side| keys(last_texts[side])), keys(base));
    let (sequel, in_version) =
        (Sequel::new(&in_base, versions, last_texts, last), Sides::new(|side| keys(&versions[side])));
    // A line that the other side has too is a line of its own, and no new form of a twin.
    let written_since =
        |side: Side| last[side].difference(&in_version[side]).filter(move |it| !last[side.other()].contains(*it));
    let new_words = Sides::new(|side| {
        // An old line that is back may be half of a twin that was split. By itself it only undoes the edit.
        let only_undoes = written_since(side).all(|line| in_base.contains(line));
        words(written_since(side).filter(|_| !only_undoes))
    });
    let is_own_new_line = |side: Side, line: &String| {
        last[side].contains(line) && !last[side.other()].contains(line) && !in_base.contains(line)
    };
    let is_taken_back = |line: &String| {
        let is_gone = |side: &Side| match fate(*side, line) {
            LineFate::Deleted => true,
            LineFate::LastSeenAs(form) if is_own_new_line(*side, &form) => false,
            LineFate::LastSeenAs(_) => !words([line]).survives_in(&new_words[*side]),
        };
        says_something(line) && Side::BOTH.iter().filter(|&&side| !last[side].contains(line)).any(is_gone)
    };
    let [old, new, other] = [base, &versions.earlier, &versions.later].map(|text| Vec::from_iter(plain_lines(text)));
    let [old_keys, new_keys, other_keys] =
        [&old, &new, &other].map(|lines| Vec::from_iter(lines.iter().map(|line| key(line))));
    let (hunks, other_hunks) = (diff::hunks(&old_keys, &new_keys), diff::hunks(&old_keys, &other_keys));

    // Where both saved the very same text, no line has to be told from one that is equal by chance.
    let holds_whole = |hunk: &Hunk| {
        let written = Vec::from_iter(new_keys[hunk.new.clone()].iter().filter(|line| !in_base.contains(*line)));
        !sequel.starts_two_blocks(&written) && !written.into_iter().any(is_taken_back)
    };
    if new == other && hunks.iter().all(holds_whole) {
        return in_style_of(base, &new);
    }

    let chance = LazyCell::new(|| equal_by_chance(Sides::new(|side| versions[side].as_str()).with_base(base)));
    let is_twin = |line: &String| {
        !(says_something(line) && (in_base.contains(line) || is_taken_back(line) || chance.contains(line)))
    };
    let stays = |line: &String| {
        says_something(line)
            && [&in_version, last].iter().any(|it| it.earlier.contains(line) || it.later.contains(line))
    };
    let changes = Changes::of(&in_base, &in_version, last);
    let (mut lines, mut done) = (Vec::<&str>::new(), 0);
    for hunk in hunks {
        // Only in the same place: a template's line may have been changed alike in two of its copies.
        let from_here = other_hunks[other_hunks.partition_point(|it| it.old.end < hunk.old.start)..].iter();
        let beside = from_here.take_while(|it| it.old.start <= hunk.old.end);
        let written_there: HashSet<&String> = beside.clone().flat_map(|it| &other_keys[it.new.clone()]).collect();
        let twins = Vec::from_iter(
            hunk.new.clone().filter(|&row| written_there.contains(&new_keys[row]) && is_twin(&new_keys[row])),
        );
        let [removed, written] = [(Vec::from_iter(hunk.old.clone()), &old_keys), (twins.clone(), &new_keys)]
            .map(|(rows, keys)| Vec::from_iter(rows.iter().map(|&row| &keys[row])));
        // Unless both made this very edit, the twin is at most an addition.
        let is_same_edit =
            |other: &Hunk| other.old == hunk.old && other_keys[other.new.clone()] == new_keys[hunk.new.clone()];
        let replaces = beside.clone().any(is_same_edit) && !removed.iter().any(|line| stays(line));
        let replaced = if replaces { &removed[..] } else { &[] };
        if written.iter().any(|line| says_something(line))
            && !sequel.starts_two_blocks(&written)
            && !changes.is_reshaping(replaced, &removed, &written)
        {
            lines.extend(&old[done..if replaces { hunk.old.start } else { hunk.old.end }]);
            lines.extend(twins.iter().map(|&row| new[row]));
            done = hunk.old.end;
        }
    }
    if lines.is_empty() { base.to_owned() } else { in_style_of(base, &[&lines, &old[done..]].concat()) }
}

fn in_style_of(model: &str, lines: &[&str]) -> String {
    Text { style: Text::parse(model).style, ..Text::parse(&joined(lines)) }.render()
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
            |_, line| LineFate::LastSeenAs(line.to_owned()),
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
