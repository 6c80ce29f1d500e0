//! What one line of markdown is, as far as merging cares.

use std::ops::Range;

use super::line_end::split_end;

pub fn is_blank(line: &str) -> bool {
    split_end(line).0.trim().is_empty()
}

pub fn heading_level(line: &str) -> Option<usize> {
    let level = line.bytes().take_while(|&byte| byte == b'#').count();
    ((1..=6).contains(&level) && line[level..].starts_with(' ')).then_some(level)
}

pub fn indent(line: &str) -> usize {
    line.len() - line.trim_start_matches([' ', '\t']).len()
}

/// Whether a line that follows a heading or a bullet stands directly in its section, or among its children. What follows
/// `%%` is a plugin's.
pub fn belongs_under(parent: &str, line: &str) -> bool {
    match heading_level(parent) {
        Some(_) => heading_level(line).is_none() && !line.starts_with("%%"),
        None => indent(line) > indent(parent),
    }
}

/// The run of backticks, tildes or dollars with which this line opens or closes a block.
pub fn fence(line: &str) -> Option<&str> {
    let line = split_end(line).0.trim();
    let mark = line.chars().next().filter(|mark| matches!(mark, '`' | '~' | '$'))?;
    let (run, info) = line.split_at(line.len() - line.trim_start_matches(mark).len());
    let opens = if mark == '$' { line == "$$" } else { run.len() >= 3 && !info.contains(mark) };
    opens.then_some(run)
}

/// Follows fenced blocks line by line.
#[derive(Default)]
pub struct Fences<'a>(Option<&'a str>);

impl<'a> Fences<'a> {
    pub fn advance(&mut self, line: &'a str) {
        self.0 = match (self.0, fence(line)) {
            (Some(open), Some(close)) if close.starts_with(open) && split_end(line).0.trim() == close => None,
            (open, found) => open.or(found),
        };
    }

    pub fn is_open(&self) -> bool {
        self.0.is_some()
    }
}

/// Whether each line is a fence, or between two.
pub fn code_lines(lines: &[impl AsRef<str>]) -> Vec<bool> {
    let mut fences = Fences::default();
    let is_code = lines.iter().map(|line| {
        let was_open = fences.is_open();
        fences.advance(line.as_ref());
        was_open || fences.is_open()
    });
    is_code.collect()
}

fn after_bullet(line: &str) -> Option<&str> {
    let line = line.trim_start_matches([' ', '\t']);
    let after_digits = line.trim_start_matches(|c: char| c.is_ascii_digit());
    let numbered = after_digits.len() < line.len();
    let rest = if numbered { after_digits.strip_prefix(['.', ')']) } else { line.strip_prefix(['-', '*', '+']) }?;
    rest.strip_prefix(' ').or(rest.is_empty().then_some(rest))
}

pub fn is_list_item(line: &str) -> bool {
    after_bullet(line).is_some()
}

/// Where the digits of a numbered item are.
pub fn number(line: &str) -> Option<Range<usize>> {
    let item = line.trim_start_matches([' ', '\t', '>']);
    let (start, digits) = (line.len() - item.len(), item.bytes().take_while(u8::is_ascii_digit).count());
    (digits > 0 && is_list_item(item.trim_end_matches(['\r', '\n']))).then_some(start..start + digits)
}

pub fn without_number(line: &str) -> String {
    number(line).map_or(line.to_owned(), |digits| [&line[..digits.start], &line[digits.end..]].concat())
}

pub fn is_table_row(line: &str) -> bool {
    line.trim_start().starts_with('|')
}

/// Whether a table's row is the one below its header.
pub fn is_delimiter(row: &str) -> bool {
    row.contains('-') && row.bytes().all(|byte| matches!(byte, b'|' | b'-' | b':' | b' ' | b'\t'))
}

/// Splits off the indent and the quote, heading, bullet and checkbox marks.
pub fn split_marker(line: &str) -> (&str, &str) {
    let mut rest = line.trim_start_matches([' ', '\t', '>']);
    if let Some(level) = heading_level(rest) {
        rest = &rest[level + 1..];
    } else if let Some(item) = after_bullet(rest) {
        rest = match item.as_bytes() {
            [b'[', tick, b']'] | [b'[', tick, b']', b' ', ..] if tick.is_ascii() => &item[item.len().min(4)..],
            _ => item,
        };
    }
    line.split_at(line.len() - rest.len())
}

/// False for blank lines, bare bullets, rules, braces and fences, whose text does not tell one from another.
pub fn says_something(line: &str) -> bool {
    let is_content = |c: char| c.is_alphanumeric() || (!c.is_ascii() && !c.is_whitespace());
    split_marker(line).1.contains(is_content) && fence(line).is_none()
}

/// A line such as `**Monday**` or `Decisions:`, which titles the lines below it.
pub fn is_label(line: &str) -> bool {
    let line = split_end(line).0.trim_end();
    let is_bold = line.len() > 4 && line.starts_with("**") && line.ends_with("**");
    !is_list_item(line) && (is_bold || line.ends_with([':', '：']) || line.starts_with("> [!"))
}
