//! Moves the ancestor of a merge past the edits that both sides made alike.
//!
//! A linter or `git pull` writes one line on two devices. If one of them then edits that line, the last texts alone
//! read as two new lines. The saves in between show that it is one.

use std::collections::{BTreeSet, HashMap, HashSet};

use crate::merge::{Side, Sides};
use crate::note::{Change, Document};
use crate::text::markdown::says_something;
use crate::text::words::Bag;
use crate::text::{diff, plain_lines};

/// Each pair of saves that is looked at costs two replays.
const MAX_PAIRS: usize = 4;

pub fn with_twin_edits(document: &Document, saves: &Sides<Vec<&Change>>, base: String, last: Sides<&str>) -> String {
    if saves.earlier.len() + saves.later.len() <= 2 {
        return base;
    }
    let pairs = twin_saves(saves, &base, last);
    pairs.into_iter().take(MAX_PAIRS).fold(base, |base, (earlier, later)| {
        let places = Sides { earlier, later };
        advanced(&base, &Sides::new(|side| document.at(&[saves[side][places[side]].id]).text()), last)
    })
}

/// The pairs of saves that first wrote the same new line, where a side has changed that line since.
fn twin_saves(saves: &Sides<Vec<&Change>>, base: &str, last: Sides<&str>) -> BTreeSet<(usize, usize)> {
    let writers = Sides::new(|side| {
        let latest_first = saves[side].iter().enumerate().rev();
        HashMap::<&str, usize>::from_iter(latest_first.flat_map(|(at, save)| save.lines().map(move |line| (line, at))))
    });
    let [old, earlier, later] =
        [base, last.earlier, last.later].map(|text| HashSet::<&str>::from_iter(plain_lines(text)));
    // Two devices that each embed their own `image.png` write equal lines that mean two files.
    let is_changed_twin = |line: &str| {
        says_something(line)
            && !line.contains("![")
            && !old.contains(line)
            && !(earlier.contains(line) && later.contains(line))
    };
    let twins = writers.earlier.iter().filter(|(line, _)| is_changed_twin(line));
    twins.filter_map(|(line, &earlier)| Some((earlier, *writers.later.get(line)?))).collect()
}

/// `base` with the edits that both `versions` have, unless a side has taken one back: it cannot do so for the other.
fn advanced(base: &str, versions: &Sides<String>, last: Sides<&str>) -> String {
    let [old, new] = [base, &versions.earlier].map(|text| Vec::from_iter(text.split_inclusive('\n')));
    let bare = |line: &'_ str| line.trim_start_matches('\u{feff}').trim_end_matches(['\r', '\n']).to_owned();
    let [in_base, in_other] = [base, &versions.later].map(|text| HashSet::<&str>::from_iter(plain_lines(text)));
    let in_last = Sides::new(|side| HashSet::<&str>::from_iter(plain_lines(last[side])));
    let new_words = Sides::new(|side| {
        Bag::of(&Vec::from_iter(in_last[side].difference(&in_base).flat_map(|line| ["\n", line])).concat())
    });
    let is_taken_back = |line: &str| {
        Side::BOTH.iter().any(|&side| !in_last[side].contains(line) && !Bag::of(line).survives_in(&new_words[side]))
    };
    let is_back = |line: &str| Side::BOTH.iter().any(|&side| in_last[side].contains(line));

    let (mut lines, mut done) = (Vec::<&str>::new(), 0);
    for hunk in diff::hunks(&old, &new) {
        lines.extend(&old[done..hunk.old.start]);
        done = hunk.old.end;
        let is_twin = |line: &&str| {
            let line = bare(line);
            in_other.contains(&*line) && !(says_something(&line) && (in_base.contains(&*line) || is_taken_back(&line)))
        };
        let twins = Vec::from_iter(new[hunk.new].iter().copied().filter(is_twin));
        let replaced = old[hunk.old].iter().copied();
        let stays = |line: &&str| says_something(line) && (in_other.contains(&*bare(line)) || is_back(&bare(line)));
        if twins.iter().any(|line| says_something(line)) {
            lines.extend(replaced.filter(stays).chain(twins));
        } else {
            lines.extend(replaced);
        }
    }
    lines.extend(&old[done..]);
    // A last line with no line end may have others after it now.
    let last_row = lines.len().saturating_sub(1);
    let ended = lines
        .iter()
        .enumerate()
        .flat_map(|(row, &line)| [line, if row < last_row && !line.ends_with('\n') { "\n" } else { "" }]);
    ended.collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    fn ancestor(base: &str, [earlier, later]: [&str; 2], last: [&str; 2]) -> String {
        advanced(
            base,
            &Sides { earlier: earlier.into(), later: later.into() },
            Sides { earlier: last[0], later: last[1] },
        )
    }

    #[test]
    fn a_line_that_both_added_and_one_then_edited_is_in_the_ancestor() {
        let [mine, yours] = ["# Shop\n- buy milk\n- tea\n", "# Shop\n- buy milk\n- jam\n"];
        let edited = mine.replace("buy milk", "buy oat milk");
        assert_eq!(ancestor("# Shop\n", [mine, yours], [&edited, yours]), "# Shop\n- buy milk\n");
    }

    #[test]
    fn a_side_cannot_take_back_what_the_other_added_too() {
        let both = "# Shop\n- buy milk\n";
        assert_eq!(ancestor("# Shop\n", [both, both], ["# Shop\n", both]), "# Shop\n");
    }
}
