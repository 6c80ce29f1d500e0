//! A list's bullets and numbers are its shape, and no edits of its items.

use std::collections::{BTreeMap, HashMap};

use super::{Merge, Replacement};
use crate::note::merge::markdown::{code_lines, indent, is_blank, is_list_item, number, says_something, split_marker};
use crate::note::merge::words::one_sided;

/// While a list is merged all its items have this number plus that of its first. Markdown allows nine digits.
const HIDDEN: u64 = 9_000_000_000;

impl Merge {
    /// Where one side changed the bullets of a list, so does the other.
    pub(super) fn share_bullet_style(&mut self) {
        for side in 1..=2 {
            let [old, new, theirs] = [0, side, 3 - side].map(|version| self.bodies()[version]);
            let [old_lists, new_lists, their_lists] = [old, new, theirs].map(bulleted_lists);
            let bullets = by_content(new, new_lists.concat().into_iter().map(|at| (at, bullet(&new[at]))));
            let holders =
                their_lists.iter().enumerate().flat_map(|(at, list)| list.iter().map(move |&line| (line, at)));
            let holders = by_content(theirs, holders);
            let (mut in_base, mut in_theirs) = (Vec::new(), BTreeMap::new());
            for list in old_lists {
                let (said, mut heirs) = (|at: usize| split_marker(&old[at]).1, HashMap::<&str, Option<&str>>::new());
                for (was, &is) in list.iter().filter_map(|&at| Some((bullet(&old[at]), bullets.get(said(at))?))) {
                    heirs.entry(was).and_modify(|heir| *heir = heir.filter(|it| *it == is)).or_insert(Some(is));
                }
                let restyled = |lines: &[String], at: usize| {
                    let was = bullet(&lines[at]);
                    let is = heirs.get(was).copied().flatten().filter(|is| *is != was)?;
                    Some(Replacement { range: at..at + 1, lines: vec![lines[at].replacen(was, is, 1)] })
                };
                // Their list is the one that has most of the items. What they moved to another takes that one's bullet.
                let mut held = Vec::from_iter(list.iter().filter_map(|&at| Some((*holders.get(said(at))?, at))));
                held.sort_unstable();
                let Some(held) = held.chunk_by(|one, next| one.0 == next.0).max_by_key(|items| items.len()) else {
                    continue;
                };
                // An old line that they may have edited keeps its bullet, lest they seem to change it back.
                in_base.extend(held.iter().filter_map(|&(_, at)| restyled(old, at)));
                in_theirs.extend(their_lists[held[0].0].iter().filter_map(|&at| Some((at, restyled(theirs, at)?))));
            }
            self.replace(0, in_base);
            self.replace(3 - side, in_theirs.into_values().collect());
        }
    }

    /// Takes the numbers out of a list that both sides changed and kept in sequence. [`show_numbers`] counts anew.
    pub(super) fn hide_numbers(&mut self) {
        let bodies = self.bodies();
        let lists = bodies.map(numbered_lists);
        let holders = [0, 1, 2].map(|version| {
            let items =
                lists[version].iter().enumerate().flat_map(|(at, list)| list.iter().map(move |item| (item.line, at)));
            by_content(bodies[version], items)
        });
        // A list's heir has all of its items that are left, and none of another's.
        let heir = |from: usize, list: usize, to: usize| {
            let said = lists[from][list].iter().map(|item| split_marker(&bodies[from][item.line]).1);
            let mut heirs = said.filter(|it| holders[from].contains_key(it)).filter_map(|it| holders[to].get(it));
            heirs.next().filter(|first| heirs.all(|it| it == *first)).copied()
        };
        let mut hidden = [(); 3].map(|()| HashMap::new());
        for (at, list) in lists[0].iter().enumerate() {
            let heir =
                |side: usize| heir(0, at, side).filter(|&it| heir(side, it, 0) == Some(at)).map(|it| &lists[side][it]);
            let Some((one, other)) = heir(1).zip(heir(2)) else { continue };
            let versions = [list, one, other];
            let [was, ours, theirs] =
                [0, 1, 2].map(|it| Vec::from_iter(versions[it].iter().map(|item| &bodies[it][item.line])));
            let is_in_sequence =
                |list: &Vec<Item>| list.iter().zip(list[0].number..).all(|(item, number)| item.number == number);
            if one_sided(was, ours, theirs).is_none() && is_in_sequence(one) && is_in_sequence(other) {
                let first = one_sided(list[0].number, one[0].number, other[0].number).unwrap_or(other[0].number);
                (0..3).for_each(|it| hidden[it].extend(versions[it].iter().map(|item| (item.line, HIDDEN + first))));
            }
        }
        for (version, hidden) in hidden.into_iter().enumerate().filter(|(_, hidden)| !hidden.is_empty()) {
            let lines = self.bodies()[version];
            let hide = |(at, number): (usize, u64)| Replacement {
                range: at..at + 1,
                lines: vec![renumbered(&lines[at], number)],
            };
            self.replace(version, hidden.into_iter().map(hide).collect());
        }
    }
}

pub fn show_numbers(text: &str) -> String {
    if !text.contains(&(HIDDEN / 1_000_000).to_string()) {
        return text.to_owned();
    }
    let body = text.trim_start_matches('\u{feff}');
    let mut lines: Vec<String> = body.split_inclusive('\n').map(str::to_owned).collect();
    let is_hidden = |number: u64| (HIDDEN..HIDDEN + 1_000_000).contains(&number);
    for list in numbered_lists(&lines) {
        let Some(first) = list.iter().find(|item| is_hidden(item.number)).map(|item| item.number - HIDDEN) else {
            continue;
        };
        list.iter().zip(first..).for_each(|(item, number)| lines[item.line] = renumbered(&lines[item.line], number));
    }
    // What the merge has put in a quote or between fences is in no list.
    for line in &mut lines {
        if let Some(hidden) = value(line).filter(|number| is_hidden(*number)) {
            *line = renumbered(line, hidden - HIDDEN);
        }
    }
    text[..text.len() - body.len()].to_owned() + &lines.concat()
}

/// What is known of these items, by what they say. Two that say the same are left out.
fn by_content<T>(lines: &[String], items: impl Iterator<Item = (usize, T)>) -> HashMap<&str, T> {
    let mut found = HashMap::new();
    for (line, value) in items {
        found.entry(split_marker(&lines[line]).1).and_modify(|it| *it = None).or_insert(Some(value));
    }
    found.into_iter().filter_map(|(said, value)| Some((said, value?))).collect()
}

fn bullet(item: &str) -> &str {
    &item[indent(item)..=indent(item)]
}

/// The lines that have a bullet, in lists that prose or a heading ends.
fn bulleted_lists(lines: &[String]) -> Vec<Vec<usize>> {
    let (is_code, all) = (code_lines(lines), Vec::from_iter(0..lines.len()));
    let lists = all.split(|&at| !is_blank(&lines[at]) && indent(&lines[at]) == 0 && !is_list_item(&lines[at]));
    let has_bullet = |&at: &usize| {
        !is_code[at] && is_list_item(&lines[at]) && number(&lines[at]).is_none() && says_something(&lines[at])
    };
    lists.map(|list| list.iter().copied().filter(has_bullet).collect()).collect()
}

struct Item {
    line: usize,
    number: u64,
}

fn value(line: &str) -> Option<u64> {
    line[number(line)?].parse().ok()
}

fn numbered_lists(lines: &[String]) -> Vec<Vec<Item>> {
    let (mut lists, mut open) = (Vec::<Vec<Item>>::new(), Vec::<usize>::new());
    for (at, (line, is_code)) in
        lines.iter().zip(code_lines(lines)).enumerate().filter(|(_, (line, _))| !is_blank(line))
    {
        let item = value(line).filter(|_| !is_code && is_list_item(line)).map(|number| Item { line: at, number });
        let depth = |list: &usize| indent(&lines[lists[*list][0].line]);
        open.retain(|list| depth(list) < indent(line) + usize::from(item.is_some()));
        match (item, open.last().filter(|list| depth(list) == indent(line))) {
            (Some(item), Some(&list)) => lists[list].push(item),
            (Some(item), None) => {
                open.push(lists.len());
                lists.push(vec![item]);
            }
            (None, _) => {}
        }
    }
    lists
}

fn renumbered(line: &str, to: u64) -> String {
    number(line).map_or(line.to_owned(), |digits| format!("{}{to}{}", &line[..digits.start], &line[digits.end..]))
}
