//! A list's bullets and numbers are its shape, and no edits of its items.

use std::collections::HashMap;

use super::{Merge, Replacement};
use crate::note::merge::markdown::{code_lines, indent, is_blank, is_list_item, number, says_something, split_marker};
use crate::note::merge::words::one_sided;

/// While a list is merged all its items have this number plus that of its first. Markdown allows nine digits.
const HIDDEN: u64 = 9_000_000_000;

impl Merge {
    /// Where one side changed the bullets of a list, so does the other.
    pub(super) fn share_bullet_style(&mut self) {
        for side in 1..=2 {
            let [old, new, theirs] = [0, side, 3 - side].map(|version| {
                let lines = self.bodies()[version];
                by_content(lines, bulleted_lists(lines).concat().into_iter().map(|at| (at, bullet(&lines[at]))))
            });
            let restyled = [0, 3 - side].map(|version| {
                let (lines, mut restyled) = (self.bodies()[version], Vec::new());
                for list in bulleted_lists(lines) {
                    let mut heirs = HashMap::<&str, Option<&str>>::new();
                    for said in list.iter().map(|&at| split_marker(&lines[at]).1) {
                        if let (Some(&was), Some(&is)) = (old.get(said), new.get(said)) {
                            heirs.entry(was).and_modify(|heir| *heir = heir.filter(|it| *it == is)).or_insert(Some(is));
                        }
                    }
                    // An old line that the other side may have edited keeps its bullet, lest that side seem to change it back.
                    for at in
                        list.into_iter().filter(|&at| version > 0 || theirs.contains_key(split_marker(&lines[at]).1))
                    {
                        let (line, was) = (&lines[at], bullet(&lines[at]));
                        let heir = heirs.get(was).copied().flatten().filter(|is| *is != was);
                        restyled.extend(
                            heir.map(|is| Replacement { range: at..at + 1, lines: vec![line.replacen(was, is, 1)] }),
                        );
                    }
                }
                (version, restyled)
            });
            restyled.into_iter().for_each(|(version, restyled)| self.replace(version, restyled));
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
