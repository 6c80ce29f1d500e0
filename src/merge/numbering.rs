//! Counts the items of merged lists anew.
//!
//! Only where the sides had them in lists that count up from 0 or 1. Any other number says something, as a year does.

use foldhash::{HashMap, HashSet};

use super::body::{Body, Line, fingerprint};
use super::three::{Side, Three};
use crate::conflict::{Conflict, ConflictKind};
use crate::text::markdown::{is_blank, number};

/// What the sides say about the numbers of their items.
#[derive(Default)]
struct Evidence {
    /// Each number that is more than a place in a list, with the first word of its line and with the last. A template's
    /// lines stand in many lists, so it also has the line that its list is under, if the merged note has that.
    own_numbers: HashSet<(u64, u64, Option<u64>)>,
    /// For each counted item, by its words: whether it is the first of its list in every side that has it.
    is_first: HashMap<u64, bool>,
}

fn ends(body: &Body, line: &Line) -> [u64; 2] {
    let mut words = body.tokens[line.tokens.clone()].iter().filter(|token| token.is_word).map(|token| token.key);
    let first = words.next().unwrap_or(0);
    [first, words.next_back().unwrap_or(first)]
}

fn parent_key(body: &Body, line: &Line) -> Option<u64> {
    line.parent.map(|parent| body.lines[parent].key)
}

fn wording(body: &Body, line: &Line) -> u64 {
    fingerprint(body.keys(line.tokens.clone()))
}

impl Evidence {
    fn of(bodies: &Three<Body>, merged: &Body) -> Self {
        let mut evidence = Self::default();
        let parents = HashSet::from_iter(merged.lines.iter().filter_map(|line| parent_key(merged, line)));
        for body in Side::BOTH.map(|side| &bodies[side]) {
            for (line, number) in body.lines.iter().filter_map(|line| Some((line, line.marker.number()?))) {
                match line.counted_from {
                    Some(first) => *evidence.is_first.entry(wording(body, line)).or_insert(true) &= number == first,
                    None => {
                        let parent = parent_key(body, line).filter(|parent| parents.contains(parent));
                        evidence.own_numbers.extend(ends(body, line).map(|word| (number, word, parent)));
                    }
                }
            }
        }
        evidence
    }

    fn has_own_number(&self, body: &Body, line: &Line) -> bool {
        let Some(number) = line.marker.number() else { return false };
        let is_own_under =
            |parent| ends(body, line).iter().any(|&word| self.own_numbers.contains(&(number, word, parent)));
        is_own_under(parent_key(body, line)) || is_own_under(None)
    }

    /// Two lists may follow each other with only a blank line between them.
    fn starts_list(&self, body: &Body, line: &Line) -> bool {
        !line.is_tight && line.marker.number() <= Some(1) && self.is_first.get(&wording(body, line)) != Some(&false)
    }
}

/// A line that shows a version of a conflict other than the first starts again from the number of that.
#[derive(Clone, Copy)]
enum Role {
    StartsConflict,
    StartsOtherVersion,
}

/// `None` if every number is right already.
pub fn counted_anew(bodies: &Three<Body>, merged: &Body, conflicts: &[Conflict<Side>]) -> Option<String> {
    let is_item = |line: &usize| merged.lines[*line].marker.number().is_some();
    (0..merged.lines.len()).find(is_item)?;
    let (evidence, roles, mut changes) = (Evidence::of(bodies, merged), roles(merged, conflicts), Vec::new());
    let goes_on = |one: &usize, next: &usize| {
        is_item(one)
            && is_item(next)
            && (roles.contains_key(next) || !evidence.starts_list(merged, &merged.lines[*next]))
    };
    for siblings in merged.children() {
        let is_counted = |list: &&[usize]| {
            is_item(&list[0]) && !list.iter().any(|&it| evidence.has_own_number(merged, &merged.lines[it]))
        };
        for list in siblings.chunk_by(goes_on).filter(is_counted) {
            let first = u64::from(list.iter().all(|&line| merged.lines[line].marker.number() != Some(0)));
            let (mut next, mut disputed) = (first, first);
            for &line in list {
                match roles.get(&line) {
                    Some(Role::StartsConflict) => disputed = next,
                    Some(Role::StartsOtherVersion) => next = disputed,
                    None => {}
                }
                changes.extend((merged.lines[line].marker.number() != Some(next)).then_some((line, next)));
                next += 1;
            }
        }
    }
    changes.sort_unstable();
    (!changes.is_empty()).then(|| with_numbers(merged, &changes))
}

fn roles(merged: &Body, conflicts: &[Conflict<Side>]) -> HashMap<usize, Role> {
    let mut roles = HashMap::default();
    for (conflict, lines) in
        conflicts.iter().zip(merged.lines_in(conflicts)).filter(|(it, _)| it.kind == ConflictKind::Line)
    {
        let second = conflict.versions[0].text.lines().filter(|line| !is_blank(line)).count();
        roles.extend(lines.first().map(|&line| (line, Role::StartsConflict)));
        roles.extend(lines.get(second).map(|&line| (line, Role::StartsOtherVersion)));
    }
    roles
}

fn with_numbers(merged: &Body, numbers: &[(usize, u64)]) -> String {
    let (mut text, mut done) = (String::with_capacity(merged.text.len()), 0);
    for (line, new) in numbers.iter().map(|(line, new)| (&merged.lines[*line], new)) {
        let Some(digits) = number(line.text) else { continue };
        text.extend([&merged.text[done..line.start + digits.start], &new.to_string()]);
        done = line.start + digits.end;
    }
    text + &merged.text[done..]
}

#[cfg(test)]
mod tests {
    use crate::merge::examples::{lists, merges};

    #[test]
    fn a_list_that_counts_from_one_is_counted_anew() {
        merges(["1. a\n2. b\n", "1. x\n2. a\n3. b\n", "1. a\n2. y\n3. b\n"], "1. x\n2. a\n3. y\n4. b\n");
    }

    #[test]
    fn any_other_number_is_left_alone() {
        let days = |first: &str, second: &str| format!("20260101. Paid the {first}\n20260102. Fixed the {second}\n");
        merges([&days("rent", "tap"), &days("bill", "tap"), &days("rent", "door")], &days("bill", "door"));
        for start in [1, 3] {
            let may = |day: usize, what: &str| format!("{}. May: {what}\n", start + day);
            let [base, flight, tax] = [may(0, "barber"), may(1, "flight"), may(1, "tax")];
            merges([&base, &format!("{base}{flight}"), &format!("{base}{tax}")], &format!("{base}{flight}{tax}"));
        }
    }

    #[test]
    fn the_numbers_of_one_list_say_nothing_of_its_copy_under_another_heading() {
        let days = |monday: &str| format!("## Mon\n{monday}## Tue\n1. wash up\n1. call home\n3. read on\n");
        let texts =
            ["- wash up\n- call home\n- read on\n", "1. wash up\n2. call home\n3. read on\n", "- wash up\n- read on\n"];
        merges(texts.map(days).each_ref().map(String::as_str), &days("1. wash up\n2. read on\n"));
    }

    #[test]
    fn two_versions_of_an_item_have_one_number() {
        let list = |second: &str| format!("1. a\n{second}3. c\n");
        let [nine, ten, six] = ["2. at nine\n", "2. at ten\n", "2. at six\n"].map(list);
        lists([&nine, &ten, &six], &list("2. at ten\n2. at six\n"), &[&ten, &six]);
    }
}
