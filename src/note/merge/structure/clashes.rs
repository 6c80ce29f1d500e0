//! Edits that merge as text, and whose result says what neither side meant.

use std::collections::{BTreeMap, HashMap, HashSet};

use super::Known;
use crate::note::doubt::{Claim, DisputeKind, Doubt};
use crate::note::merge::markdown::{code_lines, heading_level, indent, is_list_item, says_something, split_marker};
use crate::note::plain_lines;

struct Texts<'a> {
    base: Vec<&'a str>,
    sides: [Vec<&'a str>; 2],
    merged: Vec<&'a str>,
    /// The lines that each side has.
    held: [HashSet<&'a str>; 2],
}

/// `texts` are the ancestor and the two sides. A place that has a listed line is not listed again.
pub fn clashes(texts: [&str; 3], merged: &str, known: &Known) -> Vec<Doubt<usize>> {
    let [base, one, other, merged] = [texts[0], texts[1], texts[2], merged].map(|text| {
        let lines = Vec::from_iter(plain_lines(text));
        let is_code = code_lines(&lines);
        Vec::from_iter(lines.into_iter().zip(is_code).filter_map(|(line, is_code)| (!is_code).then_some(line)))
    });
    let held = [&one, &other].map(|side| side.iter().copied().collect());
    let texts = Texts { base, sides: [one, other], merged, held };
    let mut doubts = [texts.labels(), texts.moved_two_ways()].concat();
    doubts.retain(|doubt| !doubt.shown.iter().any(|line| says_something(line) && known.listed.contains(&**line)));
    doubts
}

/// For each footnote, link label and block id, the lines that define it.
fn definitions<'a>(lines: &[&'a str]) -> BTreeMap<&'a str, Vec<&'a str>> {
    let mut found = BTreeMap::<_, Vec<_>>::new();
    for &line in lines {
        let label = line.find("]:").map(|end| &line[..=end]).filter(|it| it.starts_with('[') && !it[1..].contains('['));
        let is_id = |word: &&str| {
            word.strip_prefix('^')
                .is_some_and(|id| !id.is_empty() && id.chars().all(|c| c.is_ascii_alphanumeric() || c == '-'))
        };
        label
            .into_iter()
            .chain(line.rsplit(' ').next().filter(is_id))
            .for_each(|name| found.entry(name).or_default().push(line));
    }
    found
}

/// For each item of a list that stands once: its line, and the heading above it.
fn cards<'a>(lines: &[&'a str]) -> HashMap<&'a str, Option<(&'a str, &'a str)>> {
    let (mut heading, mut cards) = (None, HashMap::new());
    for &line in lines {
        heading = heading_level(line).map(|_| line).or(heading);
        if is_list_item(line) && indent(line) == 0 && says_something(line) {
            cards
                .entry(split_marker(line).1)
                .and_modify(|it| *it = None)
                .or_insert(heading.map(|heading| (line, heading)));
        }
    }
    cards
}

impl Texts<'_> {
    fn author(&self, line: &str) -> usize {
        usize::from(!self.held[0].contains(line))
    }

    /// One label for two things, and a new reference to a footnote that the other side deleted.
    fn labels(&self) -> Vec<Doubt<usize>> {
        let [merged, ours, theirs] = [&self.merged, &self.sides[0], &self.sides[1]].map(|lines| definitions(lines));
        let mut doubts = Vec::new();
        for (label, lines) in &merged {
            if lines.len()
                > [&ours, &theirs].iter().filter_map(|side| side.get(label)).map(Vec::len).fold(1, usize::max)
            {
                let versions = lines.iter().map(|line| (self.author(line), (*line).to_owned()));
                doubts.push(Doubt::new(DisputeKind::Meaning, &lines.join("\n"), versions));
            }
        }
        for (side, defined) in [ours, theirs].iter().enumerate() {
            for (label, lines) in defined.iter().filter(|(it, _)| it.starts_with("[^") && !merged.contains_key(*it)) {
                let refers = |line: &&&str| line.contains(label);
                if let Some(line) =
                    self.merged.iter().find(refers).filter(|_| !self.sides[1 - side].iter().any(|it| refers(&it)))
                {
                    let versions = [(1 - side, (*line).to_owned()), (side, format!("{line}\n\n{}", lines[0]))];
                    doubts.push(Doubt::new(DisputeKind::Meaning, line, versions));
                }
            }
        }
        doubts
    }

    /// A card that the sides put under two headings shows under one.
    fn moved_two_ways(&self) -> Vec<Doubt<usize>> {
        let [base, ours, theirs, merged] =
            [&self.base, &self.sides[0], &self.sides[1], &self.merged].map(|it| cards(it));
        let doubt = |line: &&str| {
            let [was, one, other, is] =
                [&base, &ours, &theirs, &merged].map(|it| it.get(split_marker(line).1).copied().flatten());
            let (was, is, mut places) = (was?.1, is.filter(|is| is.0 == *line)?, [(0, one?), (1, other?)]);
            let both_moved =
                places.iter().all(|(side, (_, heading))| *heading != was && self.held[*side].contains(was));
            (both_moved && places[0].1.1 != places[1].1.1).then_some(())?;
            places.sort_by_key(|(_, (_, heading))| *heading != is.1);
            let versions =
                places.map(|(by, (text, heading))| Claim { by, text: text.into(), under: Some(heading.into()) });
            Some(Doubt { versions: versions.into(), ..Doubt::new(DisputeKind::Meaning, line, []) })
        };
        self.merged.iter().filter(|line| is_list_item(line)).filter_map(doubt).collect()
    }
}
