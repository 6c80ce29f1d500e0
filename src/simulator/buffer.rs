//! A note in an editor, and the edits that people make to it.

use std::collections::{BTreeMap, HashSet};

use fastrand::Rng;

use super::oracle::{Oracle, Words, line_name, words};

/// A line that passes no more than this many others may read as their move instead.
const FEW_PASSED: usize = 3;
/// How far from an edit the other rows of its conflict may stand.
const CONFLICT_REACH: usize = 2;

pub fn new_line(oracle: &mut Oracle) -> String {
    format!("- {}", (0..5).map(|_| oracle.word()).collect::<Vec<_>>().join(" "))
}

/// A task that differs from every other such task in one word.
pub fn similar_line(oracle: &mut Oracle) -> String {
    format!("- {} buy milk for the shop", oracle.word())
}

/// A note as its editor holds it.
#[derive(Clone)]
pub struct Buffer {
    pub properties: Vec<String>,
    pub lines: Vec<String>,
    pub crlf: bool,
}

impl Buffer {
    pub fn read(text: &str) -> Self {
        let plain = text.replace("\r\n", "\n");
        let (front, body) =
            plain.strip_prefix("---\n").and_then(|rest| rest.split_once("---\n")).unwrap_or(("", &plain));
        let properties = front.replace("\n  ", "\0  ").lines().map(|property| property.replace('\0', "\n")).collect();
        Self { properties, lines: body.lines().map(str::to_owned).collect(), crlf: text.contains('\r') }
    }

    pub fn text(&self) -> String {
        let front = if self.properties.is_empty() {
            String::new()
        } else {
            format!("---\n{}\n---\n", self.properties.join("\n"))
        };
        let text = self.lines.iter().fold(front, |text, line| text + line + "\n");
        if self.crlf { text.replace('\n', "\r\n") } else { text }
    }

    /// Where the list items are.
    pub fn items(&self) -> Vec<usize> {
        (0..self.lines.len()).filter(|&at| line_name(&self.lines[at]).is_some()).collect()
    }

    /// Half of all new lines go to the end.
    pub fn gap(&self, rng: &mut Rng) -> usize {
        if rng.bool() { self.lines.len() } else { rng.usize(1..=self.lines.len()) }
    }

    /// Adds, drops or replaces a word of an item, and returns the words that it had.
    pub fn reword(&mut self, at: usize, oracle: &mut Oracle, rng: &mut Rng) -> Words {
        let mut parts: Vec<String> = self.lines[at].split(' ').map(str::to_owned).collect();
        let place = rng.usize(2..parts.len());
        match rng.u8(..4) {
            0 => parts.insert(place + 1, oracle.word()),
            1 if parts.len() > 5 => drop(parts.remove(place)),
            _ => parts[place] = oracle.word(),
        }
        let old = std::mem::replace(&mut self.lines[at], parts.join(" "));
        &self.rows_of(&old) | &words(&old)
    }

    /// Returns the words of the lines that were edited.
    pub fn edit(&mut self, oracle: &mut Oracle, rng: &mut Rng) -> Words {
        let items = self.items();
        let (gap, item) = (self.gap(rng), rng.choice(&items).copied());
        match (rng.u8(..16), item) {
            (0..=4, Some(at)) => return self.reword(at, oracle, rng),
            (5 | 6, Some(at)) if items.len() > 2 => {
                let old = self.lines.remove(at);
                return self.rows_of(&old);
            }
            (7, Some(at)) => {
                let (line, to) = (self.lines.remove(at), gap.min(self.lines.len()));
                self.lines.insert(to, line.clone());
                let span = if at.abs_diff(to) <= FEW_PASSED { at.min(to)..=at.max(to) } else { to..=to };
                return &self.rows_of(&line) | &words(&self.lines[span].join(" "));
            }
            (8..=10, _) => return self.edit_property(oracle, rng),
            (11, _) => self.crlf = !self.crlf,
            (12, _) => {
                drop(self.lines.splice(gap..gap, [String::new(), format!("## {}", oracle.word()), new_line(oracle)]))
            }
            (13, _) => self.lines.insert(gap, similar_line(oracle)),
            _ => self.lines.insert(gap, new_line(oracle)),
        }
        Words::new()
    }

    /// The words around each line that `other` lacks, or has after another line.
    pub fn around_changes(&self, other: &Self) -> Vec<Words> {
        let pairs: HashSet<&[String]> = other.lines.windows(2).collect();
        let changed = (1..self.lines.len()).filter(|&at| !pairs.contains(&self.lines[at - 1..=at]));
        let around = |at: usize| at.saturating_sub(CONFLICT_REACH)..self.lines.len().min(at + CONFLICT_REACH + 1);
        changed.map(|at| words(&self.lines[around(at)].join(" "))).collect()
    }

    /// The words of that passage, if this is `other` without one run of its lines.
    pub fn lacks_one_passage_of(&self, other: &Self) -> Words {
        let [own, other] = [self, other].map(|it| [&it.properties[..], &it.lines].concat());
        let start = own.iter().zip(&other).take_while(|(one, other)| one == other).count();
        let passage = other[start..].strip_suffix(&own[start..]).unwrap_or_default();
        words(&passage.join(" "))
    }

    /// The properties that hold a single value which `before` did not.
    pub fn new_values(&self, before: &Self) -> BTreeMap<String, Words> {
        let changed = self.properties.iter().filter(|property| !before.properties.contains(property));
        let single = changed.filter_map(|property| property.split_once(": ")).filter(|(key, _)| *key != "tags");
        single.map(|(key, value)| (key.to_owned(), words(value))).collect()
    }

    fn rows_of(&self, line: &str) -> Words {
        self.lines.iter().filter(|row| line_name(row) == line_name(line)).flat_map(|row| words(row)).collect()
    }

    pub fn doubled(&self) -> Words {
        let mut names = HashSet::new();
        let repeats = self.lines.iter().filter(|line| !names.insert(line_name(line).unwrap_or((*line).clone())));
        repeats.flat_map(|line| if line_name(line).is_some() { self.rows_of(line) } else { words(line) }).collect()
    }

    fn edit_property(&mut self, oracle: &mut Oracle, rng: &mut Rng) -> Words {
        let key = ["tags", "tags", "status", "owner", "updated"][rng.usize(..5)];
        let at = self.properties.iter().position(|property| property.starts_with(key));
        let mut items = Vec::from_iter(at.map(|at| words(&self.properties.remove(at))).unwrap_or_default());
        match rng.u8(..6) {
            0 if at.is_some() => return Words::new(),
            1 if items.len() > 1 => drop(items.remove(rng.usize(..items.len()))),
            2 if !items.is_empty() => {}
            _ if key == "tags" => items.push(oracle.word()),
            _ if key != "updated" => items = vec![oracle.word()],
            _ => {}
        }
        let property = match key {
            "updated" => format!("updated: 2026-10-{:02}", rng.u8(1..29)),
            "tags" if rng.bool() => format!("tags: [{}]", items.join(", ")),
            "tags" => format!("tags:\n  - {}", items.join("\n  - ")),
            _ => format!("{key}: {}", items[0]),
        };
        self.properties.insert(at.filter(|_| rng.u8(..5) > 0).unwrap_or(rng.usize(..=self.properties.len())), property);
        words(&self.properties.join(" "))
    }
}
