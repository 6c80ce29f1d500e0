//! Reads a save from an editor that may never have loaded what had arrived.
//!
//! [`origin`] finds the version that the editor held, and [`rescue`] decides on each place that has changed since.

use std::cell::LazyCell;
use std::collections::{HashMap, HashSet};

use crate::conflict::ConflictKind;
use crate::merge::{Merged, Side, Three, merge};
use crate::note::telling_lines;
use crate::text::likeness::Bag;
use crate::text::markdown::{is_list_item, is_table_row, says_something, split_marker};
use crate::text::{Text, diff, plain_lines, same_lines, words};

/// A save that would take more comparisons of lines than this corrects nothing, so both sides are kept.
const MAX_PAIRS: usize = 2500;

/// Which of the texts that a file held a save is an edit of.
#[derive(Debug, PartialEq, Eq)]
pub struct Origin {
    /// The newest that its author has certainly seen.
    pub proven: usize,
    /// That one, or a later one that the save is closer to, drops nothing of and brings nothing back to.
    pub likely: usize,
}

/// `held` are the file's texts, oldest first. `gap_follows` tells after which of them others are forgotten.
pub fn origin(held: &[String], gap_follows: impl Fn(usize) -> bool, saved: &str) -> Origin {
    let newest = newest_seen(held, saved);
    let proven = newest.checked_sub(1).filter(|&previous| gap_follows(previous)).unwrap_or(newest);
    // A later version that lacks one of these is no origin: the save would bring that line back.
    let kept = LazyCell::new(|| &telling_lines(&held[proven]) & &telling_lines(saved));
    let is_safe = |&at: &usize| {
        at == proven || (!drops_arrivals(&held[proven], &held[at], saved) && kept.is_subset(&telling_lines(&held[at])))
    };
    let safe = (proven..held.len()).filter(is_safe);
    Origin { proven, likely: safe.min_by_key(|&at| distance(&held[at], saved)).unwrap_or(proven) }
}

/// In lines, then in places: an edit of a line that has just moved is one place, and not a second move.
fn distance(version: &str, saved: &str) -> (usize, usize) {
    let [version, saved] = [version, saved].map(|text| plain_lines(text).collect::<Vec<_>>());
    let hunks = diff::hunks(&version, &saved);
    (hunks.iter().map(|hunk| hunk.old.len() + hunk.new.len()).sum(), hunks.len())
}

/// Whether the save holds all that came since `oldest`, and proves that it has seen what came after `previous`.
pub fn is_up_to_date([oldest, previous]: [&str; 2], on_disk: &str, saved: &str) -> bool {
    let [oldest_lines, previous, latest, own] = [oldest, previous, on_disk, saved].map(telling_lines);
    let removed = removed_lines(&previous, &latest);
    let is_proof =
        |line: &String| !previous.contains(line) && !oldest_lines.contains(line) && !is_shortened(line, &removed);
    latest.intersection(&own).any(is_proof) && !drops_arrivals(oldest, on_disk, saved)
}

fn newest_seen(held: &[String], saved: &str) -> usize {
    let (own, mut arrived_in) = (telling_lines(saved), HashMap::new());
    let versions: Vec<HashSet<String>> = held.iter().map(|text| telling_lines(text)).collect();
    for (at, lines) in versions.iter().enumerate() {
        lines.iter().for_each(|line| _ = arrived_in.entry(line).or_insert(at));
    }
    let removed = Vec::from_iter(versions.windows(2).map(|pair| removed_lines(&pair[0], &pair[1])));
    let proofs: Vec<usize> = own
        .iter()
        .filter_map(|line| arrived_in.get(line).copied().filter(|&at| at > 0 && !is_shortened(line, &removed[at - 1])))
        .collect();
    let newest = proofs.iter().copied().max().unwrap_or(0);
    // Both may have typed one line alike. That does not outweigh several others that the save knows nothing of.
    let missed = versions[newest].iter().filter(|line| arrived_in[line] > 0 && !own.contains(*line)).count();
    let is_chance = proofs.len() == 1 && missed > 1 && own.iter().any(|line| !arrived_in.contains_key(line));
    if is_chance { 0 } else { newest }
}

/// The words of each line that `after` no longer has, unless there are too many to compare.
fn removed_lines(before: &HashSet<String>, after: &HashSet<String>) -> Vec<Bag> {
    let gone = Vec::from_iter(before.difference(after));
    if gone.len().pow(2) > MAX_PAIRS { Vec::new() } else { gone.into_iter().map(|line| Bag::of(line)).collect() }
}

/// Whether a line is a removed one with words taken out, which two people may well do alike.
fn is_shortened(line: &str, removed: &[Bag]) -> bool {
    let words = Bag::of(line);
    removed.iter().any(|gone| words.missing_from(gone) == 0)
}

/// Whether `saved` lacks a line that `arrived` added to `older`.
pub fn drops_arrivals(older: &str, arrived: &str, saved: &str) -> bool {
    let [older, arrived, saved] = [older, arrived, saved].map(|text| {
        let mut counts = HashMap::<&str, usize>::new();
        plain_lines(text).for_each(|line| *counts.entry(line).or_default() += 1);
        counts
    });
    arrived.iter().any(|(line, count)| older.get(line).max(saved.get(line)) < Some(count))
}

/// The text to keep and list if `saved`, an edit of `older`, may have undone some of `arrived` unseen.
pub fn rescue(older: &str, arrived: &str, saved: &str) -> Option<Merged> {
    // The editor's own version may be forgotten, and `older` be from before the note was written anew.
    let is_overwritten = || is_another_text(older, saved) && is_another_text(arrived, saved);
    if same_lines(older, arrived) || is_plain_deletion(older, arrived, saved) || is_overwritten() {
        return None;
    }
    let corrections = corrections(older, arrived, saved);
    let both = merge(Three::new(older, &corrected(arrived, corrections.iter().filter(|it| it.is_sure)), saved));
    let as_saved = || Merged { text: saved.to_owned(), conflicts: Vec::new() };
    if same_lines(&both.text, saved) {
        return (!both.conflicts.is_empty()).then(as_saved);
    }
    // What looks like a correction stands as one only if nothing else shows that the save is stale.
    let only_corrects = corrections.iter().any(|it| !it.is_sure)
        && same_lines(&merge(Three::new(older, &corrected(arrived, corrections.iter()), saved)).text, saved);
    Some(if only_corrects { as_saved() } else { both })
}

/// The rescued text. Where the editor's own version is forgotten, a property that it had loaded seems to be set by the
/// save. The value that arrived then shows, if the note `once_had` the other.
pub fn with_newer_values(both: &Merged, once_had: impl Fn(&str) -> bool) -> String {
    both.favouring(Side::Earlier, |it| it.kind == ConflictKind::Property && once_had(&it.versions[0].text))
}

/// Whether the save only takes back what arrived in one place, or removes one passage with any arrival inside it.
fn is_plain_deletion(older: &str, arrived: &str, saved: &str) -> bool {
    let [older, arrived, saved] = [older, arrived, saved].map(|text| plain_lines(text).collect::<Vec<_>>());
    let [hunk] = &diff::hunks(&arrived, &saved)[..] else { return false };
    let (removed, added) = (&arrived[hunk.old.clone()], &saved[hunk.new.clone()]);
    let old: HashSet<&&str> = older.iter().collect();
    let is_old: Vec<bool> = removed.iter().filter(|line| says_something(line)).map(|line| old.contains(line)).collect();
    let has_old_ends = is_old.first() == Some(&true) && is_old.last() == Some(&true);
    older == saved || (added.is_empty() && (has_old_ends || !is_old.contains(&true)))
}

/// A file that was emptied or overwritten is no edit of any version.
fn is_another_text(older: &str, saved: &str) -> bool {
    !Bag::of(older).survives_in(&Bag::of(saved)) && !plain_lines(&diff::common_text(older, saved)).any(says_something)
}

/// A line of the save that may have been typed over one that arrived.
struct Correction<'a> {
    /// The arrived line's position.
    at: usize,
    came: &'a str,
    typed: &'a str,
    /// It keeps every word of the arrived line, so that taking it for one costs nothing.
    is_sure: bool,
}

fn corrected<'a>(arrived: &str, corrections: impl Iterator<Item = &'a Correction<'a>>) -> String {
    let mut lines: Vec<String> = arrived.split_inclusive('\n').map(str::to_owned).collect();
    corrections.for_each(|it| lines[it.at] = lines[it.at].replacen(it.came, it.typed, 1));
    lines.concat()
}

fn corrections<'a>(older: &str, arrived: &'a str, saved: &'a str) -> Vec<Correction<'a>> {
    // A line of a list or a map is no value by itself: `tags: [a]` in the place of `tags:` would break the property.
    let properties = Text::parse(arrived).properties;
    let in_blocks =
        HashSet::<&str>::from_iter(properties.iter().filter(|it| it.contains('\n')).flat_map(|it| it.lines()));
    let older: Vec<&str> = plain_lines(older).collect();
    let [arrived, saved] = [arrived, saved].map(|text| plain_lines(text).collect::<Vec<_>>());
    let [in_older, in_arrived, in_saved] =
        [&older[..], &arrived, &saved].map(|lines| lines.iter().copied().collect::<HashSet<&str>>());
    let (theirs, old_bags) =
        (diff::hunks(&older, &arrived), LazyCell::new(|| Vec::from_iter(older.iter().map(|line| Bag::of(line)))));
    let (mut found, mut pairs) = (Vec::new(), 0);
    for hunk in diff::hunks(&arrived, &saved) {
        let is_new = |line: &str, elsewhere: &HashSet<&str>| {
            says_something(line) && !in_older.contains(line) && !elsewhere.contains(line)
        };
        let mut typed: Vec<&str> = saved[hunk.new].iter().copied().filter(|line| is_new(line, &in_arrived)).collect();
        for at in hunk.old.filter(|&at| is_new(arrived[at], &in_saved) && !in_blocks.contains(arrived[at])) {
            let Some(their) = theirs.iter().find(|their| their.new.contains(&at)) else { continue };
            pairs += typed.len() + their.old.len();
            if pairs > MAX_PAIRS {
                return Vec::new();
            }
            let (came, bag) = (arrived[at], Bag::of(arrived[at]));
            let Some(nearest) = (0..typed.len()).max_by_key(|&it| bag.likeness(&Bag::of(typed[it]))) else { break };
            let was = their.old.clone().max_by_key(|&old| bag.likeness(&old_bags[old]));
            // An edit of a line that they deleted is no correction of the unlike one that came in its place.
            let is_edit_of = |old: usize| old_bags[old].resembles(&Bag::of(typed[nearest]));
            let is_one_for_one = their.old.len() == 1 && their.new.len() == 1 && !is_edit_of(their.old.start);
            let may_correct = match was.filter(|&old| is_one_for_one || bag.resembles(&old_bags[old])) {
                // Edits of different words of one line need no decision.
                Some(old) => !in_saved.contains(older[old]) && words::merge(older[old], came, typed[nearest]).is_none(),
                None => {
                    let is_in_series = || old_bags.iter().any(|old| bag.resembles(old));
                    let is_amended = is_slip(came, typed[nearest]) || is_reworded(came, typed[nearest]);
                    continues(came, typed[nearest]) || (is_amended && !is_in_series())
                }
            };
            if may_correct {
                let typed = typed.remove(nearest);
                found.push(Correction { at, came, typed, is_sure: continues(came, typed) });
            }
        }
    }
    found
}

/// Whether `typed` only adds to `came`.
fn continues(came: &str, typed: &str) -> bool {
    let mut rest = typed.chars();
    Bag::of(came).missing_from(&Bag::of(typed)) == 0
        && came.chars().filter(|c| c.is_alphanumeric()).all(|c| rest.any(|other| other == c))
}

/// Whether two lines differ by a letter too many, or by two that are swapped. Another letter may make another name.
fn is_slip(came: &str, typed: &str) -> bool {
    let [came, typed] = [came, typed].map(|line| split_marker(line).1.chars().collect::<Vec<_>>());
    let start = came.iter().zip(&typed).take_while(|(one, other)| one == other).count();
    let end =
        came[start..].iter().rev().zip(typed[start..].iter().rev()).take_while(|(one, other)| one == other).count();
    let is_letter = |c: &char| c.is_lowercase();
    match (&came[start..came.len() - end], &typed[start..typed.len() - end]) {
        ([], [letter]) | ([letter], []) => is_letter(letter),
        ([a, b], [c, d]) => (a, b) == (d, c) && is_letter(a) && is_letter(b),
        _ => false,
    }
}

/// Whether `typed` is the sentence `came` with another word. Tasks, rows and numbered entries are alike by nature.
fn is_reworded(came: &str, typed: &str) -> bool {
    let is_entry = is_list_item(came) || is_table_row(came) || came.contains(char::is_numeric);
    !is_entry && Bag::of(came).nearly_equals(&Bag::of(typed))
}

#[cfg(test)]
mod tests {
    use super::*;

    const DAY: &str = "# Day\n\n- [ ] Call Anna\n\nOpens at nine.\n";

    fn with_task(task: &str) -> String {
        DAY.replace("Anna\n", &format!("Anna\n- [ ] {task}\n"))
    }

    /// What is kept and listed when a file that held these texts is saved over.
    fn read(held: &[&str], saved: &str) -> Option<String> {
        let held: Vec<String> = held.iter().map(|text| (*text).to_owned()).collect();
        rescue(&held[origin(&held, |_| false, saved).likely], held.last().unwrap(), saved).map(|both| both.text)
    }

    #[test]
    fn a_similar_or_continued_line_does_not_cost_the_rest_of_what_arrived() {
        let arrived = with_task("Buy milk") + "The loan is approved.\n";
        let kept = read(&[DAY, &arrived], &with_task("Buy eggs"));
        assert_eq!(kept, Some(with_task("Buy milk\n- [ ] Buy eggs") + "The loan is approved.\n"));
        let kept = read(&[DAY, &arrived], &with_task("Buy milk and eggs"));
        assert_eq!(kept, Some(with_task("Buy milk and eggs") + "The loan is approved.\n"));
        for [theirs, own] in [["Task 1 of list 2", "Task 2 of list 1"], ["Task 1", "Task 11"], ["买牛奶", "买鸡蛋"]]
        {
            let kept = read(&[DAY, &with_task(theirs)], &with_task(own));
            assert_eq!(kept, Some(with_task(&format!("{theirs}\n- [ ] {own}"))));
        }
    }

    #[test]
    fn a_buffer_from_a_forgotten_version_keeps_the_arrivals_though_the_note_was_written_anew() {
        let (arrived, saved) = (with_task("Buy milk"), format!("{DAY}Rain.\n"));
        let held = ["Quite another text.\n".to_owned(), arrived.clone()];
        let kept = rescue(&held[origin(&held, |_| true, &saved).likely], &arrived, &saved);
        assert!(kept.is_some_and(|both| both.text.contains("Buy milk") && both.text.contains("Rain.")));
    }

    #[test]
    fn a_heading_a_tick_or_one_line_that_both_wrote_proves_nothing() {
        let ticked = DAY.replace("[ ]", "[x]") + "\n## Monday\n";
        let kept = read(&[DAY, &format!("{ticked}Rain.\n")], &format!("{ticked}Sun.\n"));
        assert_eq!(kept, Some(format!("{ticked}Rain.\nSun.\n")));
        let arrived = with_task("Buy milk") + "Rain.\nWind.\n";
        let kept = read(&[DAY, &arrived], &with_task("Buy milk").replace("nine", "ten"));
        assert_eq!(kept, Some(arrived.replace("nine", "ten")));
    }

    #[test]
    fn a_buffer_from_amid_the_arrivals_keeps_the_later_ones() {
        let held = ["", "One.\n", "Two.\n", "Two.\nThree.\n", "Three.\nFour.\n"].map(|end| format!("{DAY}{end}"));
        for loaded in &held[..4] {
            let kept = read(&held.each_ref().map(String::as_str), &loaded.replace("nine", "ten"));
            assert_eq!(kept, Some(held[4].replace("nine", "ten")));
        }
    }

    #[test]
    fn a_save_that_brings_back_a_deleted_heading_with_a_new_line_is_listed() {
        let (old, saved) = (format!("{DAY}## Later\n"), format!("{DAY}## Later\n- Buy milk\n"));
        assert_eq!(read(&[&old, DAY], &saved), Some(saved));
    }

    #[test]
    fn a_line_that_was_deleted_after_a_forgotten_version_is_not_taken_for_a_new_one() {
        let held = ["Old news.\n", "One.\nTwo.\n", "One.\nTwo.\nThree.\n"].map(|end| format!("{DAY}{end}"));
        assert_eq!(origin(&held, |at| at == 0, &format!("{DAY}Old news.\nOne.\nTwo.\nMine.\n")).likely, 0);
    }

    #[test]
    fn a_list_in_one_line_is_no_correction_of_the_key_of_a_list_that_arrived() {
        let [arrived, saved] =
            ["tags:\n  - tea\n  - jam", "tags: [tea]"].map(|tags| format!("---\n{tags}\n---\n{DAY}"));
        let kept = read(&[DAY, &arrived], &saved.replace("nine", "ten")).unwrap();
        assert_eq!(kept, arrived.replace("nine", "ten"));
    }

    #[test]
    fn an_edit_of_a_line_that_came_and_went_does_not_bring_back_another() {
        let held = ["Old news here.\n", "Old news here.\nBuy some milk.\n", "Buy some milk.\n", ""]
            .map(|end| format!("{DAY}{end}"));
        let kept = read(&held.each_ref().map(String::as_str), &held[1].replace("milk", "oats"));
        assert_eq!(kept, Some(format!("{DAY}Buy some oats.\n")));
    }

    #[test]
    fn a_forgotten_version_is_not_taken_for_the_next_one() {
        let held = ["", "One.\nTwo.\n", "One.\nTwo.\nThree.\n"].map(|end| format!("{DAY}{end}"));
        assert_eq!(origin(&held, |at| at == 0, &format!("{DAY}One.\nMine.\n")), Origin { proven: 0, likely: 0 });
    }

    #[test]
    fn deleting_or_continuing_what_arrived_is_an_ordinary_edit() {
        let (one, two) = (with_task("Buy milk"), with_task("Buy milk") + "Rain.\n");
        assert_eq!(read(&[DAY, &one], DAY), None);
        assert_eq!(read(&[DAY, &one], &with_task("Buy oat milk")), None);
        assert_eq!(read(&[DAY, &one], &one.replace("[ ] Buy", "[x] Buy")), None);
        assert_eq!(read(&[DAY, &one], "# Day\n"), None);
        assert_eq!(read(&[DAY, &one], ""), None);
        assert_eq!(read(&[DAY, &two], &one.replace("nine", "ten")), None);
        assert_eq!(read(&[DAY, &two], &two.replace("milk", "eggs")), None);
        assert_eq!(read(&["Tea.\nRain.\nSun.\n", "Rain.\nSun.\nTea.\n"], "Rain.\nSun.\nTea and cake.\n"), None);
        assert_eq!(read(&[DAY, &one, &two], &format!("{DAY}Rain.\n")), None);
    }

    #[test]
    fn a_likely_correction_stands_and_is_listed_unless_the_save_is_stale_elsewhere() {
        let loan = format!("{DAY}The bank approved the loan.\n");
        let eleven = DAY.replace("nine", "eleven");
        for (arrived, saved) in [
            (DAY.replace("nine", "ten"), eleven.clone()),
            (with_task("Buy mlik"), with_task("Buy milk")),
            (loan.clone(), loan.replace("approved", "refused")),
        ] {
            assert_eq!(read(&[DAY, &arrived], &saved), Some(saved));
        }
        let kept = read(&[DAY, &with_task("Buy milk").replace("nine", "ten")], &eleven);
        assert_eq!(kept, Some(with_task("Buy milk").replace("nine.", "ten.\nOpens at eleven.")));
    }
}
