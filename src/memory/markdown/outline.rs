//! A note as memory reads it: its properties, and its body in blocks under headings.

use std::ops::Range;

use jiff::civil::Date;
use yaml_rust2::parser::{Event, Parser};

use crate::text::{frontmatter, sentences};

/// Longer paragraphs, lists and tables are cut at lines, then at sentences. In characters.
const LONGEST_BLOCK: usize = 500;

pub struct Outline<'a> {
    pub text: &'a str,
    /// Where the text after the frontmatter begins.
    pub body: usize,
    properties: Vec<(String, String)>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Block {
    pub at: Range<usize>,
    /// 1 to 6 if the block is a heading, else 0.
    pub level: usize,
    /// The index of the nearest heading above that contains this block.
    pub under: Option<usize>,
}

#[derive(Clone, Copy)]
pub struct Line<'a> {
    pub start: usize,
    /// Without its line end.
    pub text: &'a str,
    /// Inside a fenced code block, or one of its fences.
    pub fenced: bool,
}

impl<'a> Outline<'a> {
    pub fn of(text: &'a str) -> Self {
        let start = text.len() - text.trim_start_matches('\u{feff}').len();
        let mut lines = lines_from(text, start);
        let opened = lines.next().is_some_and(|(_, line)| line.trim_end() == "---");
        let closing = opened.then(|| lines.find(|(_, line)| line.trim_end() == "---")).flatten();
        match closing {
            Some((end, _)) => {
                let body = lines.next().map_or(text.len(), |(at, _)| at);
                Self { text, body, properties: properties(&text[start..end]) }
            }
            None => Self { body: start, ..Self::without_frontmatter(text) },
        }
    }

    /// For a piece of a note, where a first line of dashes is only a rule.
    pub fn without_frontmatter(text: &'a str) -> Self {
        Self { text, body: 0, properties: Vec::new() }
    }

    pub fn all_values(&self) -> impl Iterator<Item = &str> {
        self.properties.iter().map(|(_, value)| value.as_str())
    }

    /// Every scalar under one of these top-level keys.
    pub fn values(&self, keys: &[&str]) -> impl Iterator<Item = &str> {
        self.properties.iter().filter(|(key, _)| keys.contains(&key.as_str())).map(|(_, value)| value.as_str())
    }

    pub fn value(&self, key: &str) -> Option<&str> {
        self.properties.iter().find(|(name, _)| name == key).map(|(_, value)| value.as_str())
    }

    /// The date under the first of these keys that has one.
    pub fn date(&self, keys: &[&str]) -> Option<Date> {
        keys.iter().find_map(|key| date_in(self.value(key)?))
    }

    pub fn frontmatter(&self) -> &'a str {
        self.text[..self.body].trim_start_matches('\u{feff}').trim_matches(['-', '\r', '\n', ' '])
    }

    /// The lines of the body.
    pub fn lines(&self) -> impl Iterator<Item = Line<'a>> + use<'a> {
        let (mut open, mut in_quotation) = (None::<&str>, false);
        lines_from(self.text, self.body).map(move |(start, text)| {
            if open.is_none() && memchr::memchr2(b'`', b'~', text.as_bytes()).is_none() {
                return Line { start, text, fenced: false };
            }
            let inner = text.trim_start_matches([' ', '\t', '>']).trim_end();
            let after = inner.trim_start_matches(if inner.starts_with('~') { '~' } else { '`' });
            let fence =
                Some(&inner[..inner.len() - after.len()]).filter(|fence| fence.len() >= 3 && !after.contains('`'));
            // A code block that a quotation leaves open ends with the quotation.
            let is_quoted = text.trim_start().starts_with('>');
            open = open.filter(|_| is_quoted || !in_quotation);
            let was_open = open.is_some();
            in_quotation = if was_open { in_quotation } else { is_quoted };
            open = match (open, fence) {
                (Some(opening), Some(fence)) if fence.starts_with(opening) && after.is_empty() => None,
                _ => open.or(fence),
            };
            Line { start, text, fenced: was_open || open.is_some() }
        })
    }

    pub fn blocks(&self) -> Vec<Block> {
        let mut blocks: Vec<Block> = Vec::new();
        let mut under: Option<usize> = None;
        // The characters in the last block, while it may still grow.
        let mut growing = None;
        for line in self.lines() {
            if line.text.trim().is_empty() {
                growing = growing.filter(|_| line.fenced);
            } else if let Some((level, _)) = line.heading() {
                while let Some(outer) = under.filter(|&outer| blocks[outer].level >= level) {
                    under = blocks[outer].under;
                }
                blocks.push(Block { at: line.start..line.end(), level, under });
                (under, growing) = (Some(blocks.len() - 1), None);
            } else {
                for piece in pieces(line.text) {
                    let length = line.text[piece.clone()].chars().count();
                    let at = line.start + piece.start..line.start + piece.end;
                    growing = match (growing, blocks.last_mut()) {
                        (Some(held), Some(last)) if held + length <= LONGEST_BLOCK => {
                            last.at.end = at.end;
                            Some(held + length)
                        }
                        _ => {
                            blocks.push(Block { at, level: 0, under });
                            Some(length)
                        }
                    };
                }
            }
        }
        blocks
    }
}

impl<'a> Line<'a> {
    pub fn end(&self) -> usize {
        self.start + self.text.len()
    }

    /// A heading's level and words.
    pub fn heading(&self) -> Option<(usize, &'a str)> {
        let words = self.text.trim_start_matches('#');
        let level = self.text.len() - words.len();
        (!self.fenced && (1..=6).contains(&level) && words.starts_with([' ', '\t'])).then(|| (level, words.trim()))
    }
}

/// A line without its bullet, number, checkbox or quotation mark.
pub fn item_text(line: &str) -> &str {
    let line = line.trim_start_matches([' ', '\t', '>']);
    let numbered = line.trim_start_matches(|c: char| c.is_ascii_digit()).strip_prefix(". ");
    let item = ["- ", "* ", "+ "].iter().find_map(|bullet| line.strip_prefix(bullet)).or(numbered).unwrap_or(line);
    ["[ ] ", "[x] ", "[X] "].iter().find_map(|tick| item.strip_prefix(tick)).unwrap_or(item).trim()
}

/// The first `YYYY-MM-DD` in a text.
pub fn date_in(text: &str) -> Option<Date> {
    text.match_indices('-').find_map(|(at, _)| {
        let date = text.get(at.checked_sub(4)?..at + 6)?;
        (date.as_bytes()[7] == b'-').then(|| date.parse().ok())?
    })
}

fn lines_from(text: &str, mut next: usize) -> impl Iterator<Item = (usize, &str)> {
    std::iter::from_fn(move || {
        let (start, rest) = (next, text.get(next..).filter(|rest| !rest.is_empty())?);
        let length = memchr::memchr(b'\n', rest.as_bytes()).unwrap_or(rest.len());
        next += length + 1;
        Some((start, rest[..length].trim_end_matches('\r')))
    })
}

/// A line whole, or if it is long its sentences, cut further where one has no end.
fn pieces(line: &str) -> Vec<Range<usize>> {
    if line.len() <= LONGEST_BLOCK || line.chars().nth(LONGEST_BLOCK).is_none() {
        return std::iter::once(0..line.len()).collect();
    }
    let mut pieces = Vec::new();
    for (mut start, mut sentence) in sentences::split(line) {
        while let Some((limit, _)) = sentence.char_indices().nth(LONGEST_BLOCK) {
            let cut = sentence[..limit].rfind(' ').map_or(limit, |space| space + 1);
            pieces.push(start..start + cut);
            (start, sentence) = (start + cut, &sentence[cut..]);
        }
        pieces.push(start..start + sentence.len());
    }
    pieces
}

/// Each top-level key with each scalar below it. A property that is not valid YAML costs no other.
fn properties(yaml: &str) -> Vec<(String, String)> {
    parsed(yaml).unwrap_or_else(|| {
        let apart = frontmatter::split(&yaml.lines().skip(1).collect::<Vec<_>>());
        apart.iter().flat_map(|property| parsed(property).unwrap_or_else(|| as_typed(property))).collect()
    })
}

/// What a person meant by `title: Plan: part two`, or by a list with such an item.
fn as_typed(property: &str) -> Vec<(String, String)> {
    let Some((key, value)) = property.split_once(':') else { return Vec::new() };
    let items = value.lines().map(item_text).flat_map(|item| match item.strip_prefix('[') {
        Some(list) if !list.starts_with('[') && list.contains(',') => list.trim_end_matches(']').split(',').collect(),
        _ => vec![item],
    });
    let items = items.map(|item| item.trim().trim_matches(['"', '\''])).filter(|item| !item.is_empty());
    items.map(|item| (key.trim().to_lowercase(), item.to_owned())).collect()
}

/// `None` if the YAML is not valid. Aliases are not expanded.
fn parsed(yaml: &str) -> Option<Vec<(String, String)>> {
    let mut parser = Parser::new_from_str(yaml);
    let (mut properties, mut key, mut depth) = (Vec::new(), None, 0);
    loop {
        match parser.next_token().ok()?.0 {
            Event::StreamEnd => return Some(properties),
            Event::MappingStart(..) | Event::SequenceStart(..) => depth += 1,
            Event::MappingEnd | Event::SequenceEnd => depth -= 1,
            Event::Scalar(name, ..) if key.is_none() => {
                key = Some(name.to_lowercase());
                continue;
            }
            Event::Scalar(value, ..) if !["", "~", "null"].contains(&value.as_str()) => {
                properties.extend(key.clone().map(|key| (key, value)));
            }
            _ => {}
        }
        key = key.filter(|_| depth > 1);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const NOTE: &str = "---\nAliases: [Tea, \"Чай\"]\nempty:\nupdated: 2026-03-01T10:00\n---\n# Shop\n\nOne\ntwo\n\n\
        ## Build\n```sh\n# no heading\n\nmake\n```\n# Other\nend";

    #[test]
    fn line_ends_and_a_bom_change_nothing() {
        for text in [NOTE.to_owned(), format!("\u{feff}{}", NOTE.replace('\n', "\r\n"))] {
            let outline = Outline::of(&text);
            assert_eq!(outline.values(&["aliases"]).collect::<Vec<_>>(), ["Tea", "Чай"]);
            assert_eq!((outline.value("empty"), outline.date(&["updated"])), (None, "2026-03-01".parse().ok()));
            let blocks = outline.blocks();
            let shape: Vec<_> = blocks.iter().map(|block| (block.level, block.under)).collect();
            assert_eq!(shape, [(1, None), (0, Some(0)), (2, Some(0)), (0, Some(2)), (1, None), (0, Some(4))]);
            assert_eq!(text[blocks[3].at.clone()].replace('\r', ""), "```sh\n# no heading\n\nmake\n```");
        }
    }

    #[test]
    fn an_endless_line_is_cut_and_nothing_of_it_is_lost() {
        let text = format!("{}。{}", "字".repeat(1700), "word ".repeat(400));
        let blocks = Outline::of(&text).blocks();
        assert!(blocks.iter().all(|block| text[block.at.clone()].chars().count() <= LONGEST_BLOCK));
        assert_eq!(blocks.iter().map(|block| &text[block.at.clone()]).collect::<String>(), text);
    }

    #[test]
    fn a_broken_property_costs_no_other() {
        let text =
            "---\r\ntitle: Plan: part two\r\naliases: [Tea, @chai]\r\ntags:\r\n  - shop\r\ntype: project\r\n---\r\n";
        let outline = Outline::of(text);
        assert_eq!(outline.all_values().collect::<Vec<_>>(), ["Plan: part two", "Tea", "@chai", "shop", "project"]);
        assert_eq!(outline.value("type"), Some("project"));
        assert_eq!(Outline::of("---\ntype: project\nnote: [open\n---\nbody").value("type"), Some("project"));
        assert_eq!(Outline::of("---\nnever closed").body, 0);
    }
}
