//! Moves the ancestor of a merge past the edits that both sides made alike.
//!
//! A linter or `git pull` writes one line on two devices. If one of them then edits or moves that line, the last texts alone
//! read as two new lines. The saves in between show that it is one.

use std::cell::OnceCell;
use std::collections::{BTreeSet, HashMap, HashSet};

use crate::merge::{Side, Sides};
use crate::note::{Change, Document};
use crate::text::diff::{self, Hunk};
use crate::text::likeness::Bag;
use crate::text::markdown::{says_something, without_number};
use crate::text::{Text, joined, plain_lines};

/// Each pair of saves that is looked at costs two replays.
const MAX_PAIRS: usize = 4;

/// A line as it counts here: without its line end, and without its number in a list.
fn key(line: &str) -> String {
    without_number(plain_lines(line).next().unwrap_or_default())
}

fn keys(text: &str) -> HashSet<String> {
    plain_lines(text).map(key).collect()
}

/// A line feed comes before each line, or the marks of whichever line led would not count.
fn words<S: AsRef<str>>(lines: impl IntoIterator<Item = S>) -> Bag {
    Bag::of(&lines.into_iter().fold(String::new(), |text, line| text + "\n" + line.as_ref()))
}

pub fn with_twin_edits(document: &Document, saves: &Sides<Vec<&Change>>, base: String, last: Sides<&str>) -> String {
    if saves.earlier.len() + saves.later.len() <= 2 {
        return base;
    }
    let last = Sides::new(|side| keys(last[side]));
    let pairs = twin_saves(saves, &keys(&base), &last);
    pairs.into_iter().take(MAX_PAIRS).fold(base, |base, (earlier, later)| {
        let places = Sides { earlier, later };
        let since = Sides::new(|side| LaterSaves::new(document, &saves[side][places[side] + 1..]));
        let versions = Sides::new(|side| document.at(&[saves[side][places[side]].id]).text());
        advanced(&base, &versions, &last, |side, line| since[side].deleted(line))
    })
}

/// The saves of one side after a twin edit, each with its lines once those have been needed.
struct LaterSaves<'a> {
    document: &'a Document,
    saves: Vec<(&'a Change, OnceCell<HashSet<String>>)>,
}

impl<'a> LaterSaves<'a> {
    fn new(document: &'a Document, saves: &[&'a Change]) -> Self {
        Self { document, saves: saves.iter().map(|save| (*save, OnceCell::new())).collect() }
    }

    /// Whether the save that took the line out wrote nothing like it. A like line from a later save is then a new one.
    fn deleted(&self, line: &str) -> bool {
        let first_without = self.saves.partition_point(|(save, lines)| {
            lines.get_or_init(|| keys(&self.document.at(&[save.id]).text())).contains(line)
        });
        self.saves.get(first_without).is_some_and(|(save, _)| {
            !words([line]).survives_in(&words(save.lines()))
                && keys(&self.document.at(&save.parents).text()).contains(line)
        })
    }
}

/// The pairs of saves that first wrote the same new line. Those whose line a side has changed since come first.
fn twin_saves(
    saves: &Sides<Vec<&Change>>,
    base: &HashSet<String>,
    last: &Sides<HashSet<String>>,
) -> Vec<(usize, usize)> {
    let writers = Sides::new(|side| {
        let latest_first = saves[side].iter().enumerate().rev();
        HashMap::<_, _>::from_iter(latest_first.flat_map(|(at, save)| save.lines().map(move |line| (key(line), at))))
    });
    // Two devices that each embed their own `image.png` write equal lines that mean two files.
    let twins = writers
        .earlier
        .iter()
        .filter(|(line, _)| says_something(line) && !line.contains("![") && !base.contains(*line));
    let is_unchanged = |line: &String| Side::BOTH.iter().all(|&side| last[side].contains(line));
    let pairs = BTreeSet::from_iter(
        twins.filter_map(|(line, &earlier)| Some((is_unchanged(line), earlier, *writers.later.get(line)?))),
    );
    let mut seen = HashSet::new();
    pairs.into_iter().map(|(_, earlier, later)| (earlier, later)).filter(|pair| seen.insert(*pair)).collect()
}

/// `base` with the edits that both `versions` have, unless a side has taken one back: it cannot do so for the other.
fn advanced(
    base: &str,
    versions: &Sides<String>,
    last: &Sides<HashSet<String>>,
    has_deleted: impl Fn(Side, &str) -> bool,
) -> String {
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
        let twins = Vec::from_iter(
            hunk.new.clone().filter(|&row| written_there.contains(&new_keys[row]) && is_new(&new_keys[row])),
        );
        let [removed, written] = [(Vec::from_iter(hunk.old.clone()), &old_keys), (twins.clone(), &new_keys)]
            .map(|(rows, keys)| Vec::from_iter(rows.iter().map(|&row| &keys[row])));
        // Unless both made this very edit, the twin is at most an addition.
        let is_same_edit =
            |other: &Hunk| other.old == hunk.old && other_keys[other.new.clone()] == new_keys[hunk.new.clone()];
        let replaces = beside.clone().any(is_same_edit) && !removed.iter().any(|line| stays(line));
        let replaced = if replaces { &removed[..] } else { &[] };
        if written.iter().any(|line| says_something(line)) && !changes.is_reshaping(replaced, &removed, &written) {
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
            &Sides { earlier: keys(last[0]), later: keys(last[1]) },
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
