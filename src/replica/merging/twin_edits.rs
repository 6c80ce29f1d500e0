//! Puts the edits that two saves have in common into their ancestor, where the merge needs to know of them.

use std::cell::LazyCell;
use std::collections::{HashMap, HashSet};

use super::line_keys::{key, keys, words};
use super::sequel::Sequel;
use crate::merge::{Side, Sides, Three, count_unclosed, merge};
use crate::text::diff::{self, Hunk};
use crate::text::likeness::Bag;
use crate::text::markdown::says_something;
use crate::text::{in_style_of, plain_lines};

/// Telling twins from lines that are equal by chance costs a merge of its own. A larger note gets that only where lines
/// were added, and not where a linter has changed each in its place.
const SLOW_TO_MERGE_BYTES: usize = 256 << 10;

/// What a side's saves show of a line that its last text no longer has.
pub enum LineFate {
    /// A merge or a rewrap may have changed it further.
    LastSeenAs(String),
    Deleted,
}

/// `base` with the edits that both `versions` have, unless a side has taken one back: it cannot do so for the other.
/// What is only the common start of two blocks is left out too. `last` are the keys of the lines of `last_texts`.
pub fn advanced(
    base: &str,
    versions: &Sides<String>,
    last_texts: Sides<&str>,
    last: &Sides<HashSet<String>>,
    fate: impl Fn(Side, &str) -> LineFate,
) -> String {
    let in_base = keys(base);
    let in_version = Sides::new(|side| keys(&versions[side]));
    let new_words = Sides::new(|side| {
        // A line that the other side has too is a line of its own, and no new form of a twin.
        let written_since = last[side].difference(&in_version[side]).filter(|it| !last[side.other()].contains(*it));
        // An old line that is back may be half of a twin that was split. By itself it only undoes the edit.
        let only_undoes = written_since.clone().all(|line| in_base.contains(line));
        words(written_since.filter(|_| !only_undoes))
    });
    let sequel = Sequel::new(&in_base, versions, &in_version, last_texts, last);
    let texts = Sides::new(|side| versions[side].as_str()).with_base(base);
    let lines = texts.map(|text| Vec::from_iter(plain_lines(text)));
    let keys = lines.as_ref().map(|lines| Vec::from_iter(lines.iter().map(|line| key(line))));
    let hunks = Sides::new(|side| diff::hunks(&keys.base, &keys[side]));
    let twins = TwinSaves { texts, lines, keys, hunks, in_base, in_version, last, new_words, sequel, fate: &fate };
    if twins.are_one_text() { in_style_of(base, &twins.lines.earlier) } else { twins.base_with_common_lines() }
}

/// A save of each side, their ancestor, and what the sides have done since.
struct TwinSaves<'a> {
    texts: Three<&'a str>,
    lines: Three<Vec<&'a str>>,
    keys: Three<Vec<String>>,
    hunks: Sides<Vec<Hunk>>,
    in_base: HashSet<String>,
    in_version: Sides<HashSet<String>>,
    last: &'a Sides<HashSet<String>>,
    /// Of the lines that a side has written since its save.
    new_words: Sides<Bag>,
    sequel: Sequel<'a>,
    fate: &'a dyn Fn(Side, &str) -> LineFate,
}

impl TwinSaves<'_> {
    fn is_taken_back(&self, line: &String) -> bool {
        let Self { last, in_base, .. } = self;
        let is_own_new_line = |side: Side, line: &String| {
            last[side].contains(line) && !last[side.other()].contains(line) && !in_base.contains(line)
        };
        let is_gone = |side: &Side| match (self.fate)(*side, line) {
            LineFate::Deleted => true,
            LineFate::LastSeenAs(form) if is_own_new_line(*side, &form) => false,
            LineFate::LastSeenAs(_) => !words([line]).survives_in(&self.new_words[*side]),
        };
        says_something(line) && Side::BOTH.iter().filter(|&&side| !last[side].contains(line)).any(is_gone)
    }

    /// Whether both saved the very same text, and all of it holds. No line then has to be told from one that is equal by chance.
    fn are_one_text(&self) -> bool {
        let holds = |hunk: &Hunk| {
            let written = self.keys.earlier[hunk.new.clone()].iter().filter(|line| !self.in_base.contains(*line));
            let written = Vec::from_iter(written);
            !self.sequel.starts_two_blocks(&written) && !written.into_iter().any(|line| self.is_taken_back(line))
        };
        self.lines.earlier == self.lines.later && self.hunks.earlier.iter().all(holds)
    }

    fn base_with_common_lines(&self) -> String {
        let Self { texts, lines, keys, hunks, in_base, in_version, last, .. } = self;
        let chance = LazyCell::new(|| equal_by_chance(*texts));
        // A line that the ancestor has may have moved here. But each new callout has a first line like the old ones'.
        let may_have_moved = |line: &String| in_base.contains(line) && !opens_untitled_callout(line);
        let is_twin = |line: &String, may_be_chance: bool| {
            let is_chance = || may_be_chance && chance.contains(line);
            !(says_something(line) && (may_have_moved(line) || self.is_taken_back(line) || is_chance()))
        };
        let stays = |line: &String| {
            says_something(line)
                && [in_version, last].iter().any(|it| it.earlier.contains(line) || it.later.contains(line))
        };
        let changes = LazyCell::new(|| Changes::of(in_base, in_version, last));
        let (mut advanced, mut done) = (Vec::<&str>::new(), 0);
        for hunk in &hunks.earlier {
            // Only in the same place: a template's line may have been changed alike in two of its copies.
            let from_here = hunks.later[hunks.later.partition_point(|it| it.old.end < hunk.old.start)..].iter();
            let beside = from_here.take_while(|it| it.old.start <= hunk.old.end);
            let written_there: HashSet<&String> = beside.clone().flat_map(|it| &keys.later[it.new.clone()]).collect();
            let adds_lines = beside.clone().chain([hunk]).any(|it| it.new.len() > it.old.len());
            let may_be_chance = adds_lines || texts.base.len() < SLOW_TO_MERGE_BYTES;
            let is_common = |row: &usize| {
                written_there.contains(&keys.earlier[*row]) && is_twin(&keys.earlier[*row], may_be_chance)
            };
            let twins = Vec::from_iter(hunk.new.clone().filter(is_common));
            let removed = Vec::from_iter(&keys.base[hunk.old.clone()]);
            let written = Vec::from_iter(twins.iter().map(|&row| &keys.earlier[row]));
            // Unless both made this very edit, the twin is at most an addition.
            let is_same_edit =
                |other: &Hunk| other.old == hunk.old && keys.later[other.new.clone()] == keys.earlier[hunk.new.clone()];
            let replaces = beside.clone().any(is_same_edit) && !removed.iter().any(|line| stays(line));
            let replaced = if replaces { &removed[..] } else { &[] };
            if written.iter().any(|line| says_something(line) && !in_base.contains(*line))
                && !self.sequel.starts_two_blocks(&written)
                && !changes.is_reshaping(replaced, &removed, &written)
            {
                advanced.extend(&lines.base[done..if replaces { hunk.old.start } else { hunk.old.end }]);
                advanced.extend(twins.iter().map(|&row| lines.earlier[row]));
                done = hunk.old.end;
            }
        }
        if advanced.is_empty() {
            return texts.base.to_owned();
        }
        let advanced = in_style_of(texts.base, &[&advanced, &lines.base[done..]].concat());
        // Two spans may open alike and close apart. With the opening mark alone, all the rest would seem to have been hidden.
        let unclosed = count_unclosed(&advanced);
        if unclosed > 0 && unclosed > count_unclosed(texts.base) { texts.base.to_owned() } else { advanced }
    }
}

fn opens_untitled_callout(line: &str) -> bool {
    line.strip_prefix("> [!").and_then(|kind| kind.split_once(']')).is_some_and(|(_, title)| !says_something(title))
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

/// Lines, with all their words.
struct LineSet<'a> {
    lines: HashSet<&'a String>,
    words: Bag,
}

impl<'a> LineSet<'a> {
    fn of(lines: impl Iterator<Item = &'a String>) -> Self {
        let lines = HashSet::from_iter(lines);
        Self { words: words(&lines), lines }
    }

    /// How many of the words that `from` has beyond `to` are in these lines, or in those `nearby`.
    fn accounts_for(&self, from: &[&String], to: &[&String], nearby: &[&String]) -> usize {
        let (from, further) = (words(from), words(nearby.iter().filter(|line| !self.lines.contains(**line))));
        from.missing_from(&words(to)).saturating_sub(from.without(&self.words).missing_from(&further))
    }
}

/// The lines that either of two versions took out of the ancestor, and those that a side has put in.
struct Changes<'a> {
    removed: LineSet<'a>,
    added: LineSet<'a>,
    /// Of the ancestor's other lines.
    kept_words: Bag,
}

impl<'a> Changes<'a> {
    fn of(
        base: &'a HashSet<String>,
        Sides { earlier, later }: &'a Sides<HashSet<String>>,
        last: &'a Sides<HashSet<String>>,
    ) -> Self {
        let (kept, removed): (Vec<_>, Vec<_>) =
            base.iter().partition(|line| earlier.contains(*line) && later.contains(*line));
        let all = [earlier, later, &last.earlier, &last.later].into_iter().flatten();
        Self {
            removed: LineSet::of(removed.into_iter()),
            added: LineSet::of(all.filter(|line| !base.contains(*line))),
            kept_words: words(kept),
        }
    }

    /// Two rewraps have equal lines by chance. The words of such a line come from others than it replaces, or those
    /// lines' words go on in others. With it the ancestor would have words twice, or lack them.
    fn is_reshaping(&self, replaced: &[&String], in_place: &[&String], twins: &[&String]) -> bool {
        let written = words(twins).missing_from(&words(replaced));
        let brought = self.removed.accounts_for(twins, replaced, in_place);
        let going_on = self.added.accounts_for(replaced, twins, twins);
        // One word may be a common one, unless no other line of the ancestor has it.
        let rare_word_goes_on = || {
            let rare = words(replaced).without(&words(twins)).without(&self.kept_words);
            rare.missing_from(&self.added.words) < rare.count()
        };
        brought * 2 > written || going_on > 1 || (going_on == 1 && rare_word_goes_on())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn ancestor(base: &str, [earlier, later]: [&str; 2], last: [&str; 2]) -> String {
        let (versions, last) =
            (Sides { earlier: earlier.into(), later: later.into() }, Sides { earlier: last[0], later: last[1] });
        let fate = |_, line: &str| LineFate::LastSeenAs(line.to_owned());
        advanced(base, &versions, last, &Sides::new(|side| keys(last[side])), fate)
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
    fn a_rewrap_whose_last_word_was_taken_back_does_not_leave_the_ancestor_without_it() {
        let (base, wrapped) =
            ("We sell green tea and\nopen at nine today.\n", "We sell green\ntea and open at nine\ntoday.\n");
        assert_eq!(ancestor(base, [wrapped, wrapped], ["We sell green\ntea and open at nine\n", wrapped]), base);
    }

    #[test]
    fn a_line_that_both_sides_have_is_no_edit_of_a_like_one() {
        let [twin, like] = ["- buy milk today\n", "- buy milk later\n"];
        assert_eq!(ancestor("", [twin, twin], [&format!("{twin}{like}"), like]), "");
    }

    #[test]
    fn the_opening_mark_of_two_spans_that_close_apart_is_not() {
        let [short, long] = ["<private>\n- tea\n</private>\n- jam\n", "<private>\n- tea\n- jam\n</private>\n"];
        assert_eq!(ancestor("- tea\n- jam\n", [short, long], [short, long]), "- tea\n- jam\n");
    }

    #[test]
    fn a_callout_that_both_made_is_in_the_ancestor_with_its_first_line_though_another_starts_alike() {
        let note =
            |text: &str, item: &str| format!("{text}\n\n## Fares\n\n> [!note]\n> Bring cash.\n\n## Bags\n{item}");
        let callout = "> [!note]\n> The ferry leaves at nine.";
        let [mine, yours] = ["- tea\n", "- jam\n"].map(|item| note(callout, item));
        let base = note("The ferry leaves at nine.", "");
        assert_eq!(ancestor(&base, [&mine, &yours], [&mine, &yours]), note(callout, ""));
    }

    #[test]
    fn a_side_cannot_take_back_what_the_other_added_too() {
        let both = "# Shop\n- buy milk\n";
        assert_eq!(ancestor("# Shop\n", [both, both], ["# Shop\n", both]), "# Shop\n");
    }
}
