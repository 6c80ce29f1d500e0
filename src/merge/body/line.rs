//! One line: its marks, and what kind of thing it is.

use std::ops::Range;

use crate::merge::three::Three;
use crate::text::days::{day_at_start, names_a_day};
use crate::text::line_end::split_end;
use crate::text::markdown::{heading_level, is_delimiter, is_table_row, split_marker};
use crate::text::sentences::{is_full_width_stop, is_stop};

/// Whatever is longer before a colon is a sentence, and no field's label.
const MAX_LABEL_WORDS: usize = 4;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Kind {
    Plain,
    Heading(usize),
    Item,
    /// A block id or a flashcard's schedule, which says something about the line above.
    Tag,
    /// The first line of a callout, such as `> [!note]`.
    Callout,
    TableHead,
    Delimiter,
    Row,
    Opener(Enclosure),
    Closer,
}

/// Marks that open on one line and close on another.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Enclosure {
    Fence,
    /// Ciphertext or a key, from `-----BEGIN` to `-----END`.
    Armour,
    /// Obsidian's `%%`.
    Comment,
    HtmlComment,
    Element(&'static str),
}

impl Kind {
    pub fn enclosure(self) -> Option<Enclosure> {
        if let Self::Opener(enclosure) = self { Some(enclosure) } else { None }
    }

    pub fn is_heading(self) -> bool {
        matches!(self, Self::Heading(_))
    }

    pub fn is_in_table(self) -> bool {
        matches!(self, Self::TableHead | Self::Delimiter | Self::Row)
    }

    /// Whether a second such line would break the block: a second fence turns the rest of a note inside out.
    pub fn stands_once(self) -> bool {
        matches!(self, Self::TableHead | Self::Delimiter | Self::Opener(_) | Self::Closer)
    }
}

/// What stands before a line's words. Each part includes the spaces after it.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct LineMarker<'a> {
    /// Indent and quote marks.
    pub margin: &'a str,
    /// A bullet, a number, or a heading's hashes.
    pub bullet: &'a str,
    pub checkbox: &'a str,
}

impl<'a> LineMarker<'a> {
    pub fn of(line: &'a str) -> Self {
        let marks = split_marker(split_end(line).0).0;
        let (margin, rest) = marks.split_at(marks.len() - marks.trim_start_matches([' ', '\t', '>']).len());
        let (bullet, checkbox) = rest.split_at(rest.find('[').unwrap_or(rest.len()));
        Self { margin, bullet, checkbox }
    }

    /// An indent on one side and a tick on the other.
    pub fn merge(markers: Three<Self>) -> Option<Self> {
        Some(Self {
            margin: markers.map(|it| it.margin).one_sided()?,
            bullet: markers.map(|it| it.bullet).one_sided()?,
            checkbox: markers.map(|it| it.checkbox).one_sided()?,
        })
    }

    pub fn len(self) -> usize {
        self.margin.len() + self.bullet.len() + self.checkbox.len()
    }

    pub fn quotes(self) -> usize {
        self.margin.matches('>').count()
    }

    /// How far the line is indented inside its quote.
    pub fn width(self) -> usize {
        let inside = self.margin.rsplit_once('>').map_or(self.margin, |(_, it)| it.strip_prefix(' ').unwrap_or(it));
        inside.bytes().map(|byte| if byte == b'\t' { 4 } else { 1 }).sum()
    }

    pub fn number(self) -> Option<u64> {
        self.bullet.trim_end_matches([' ', '.', ')']).parse().ok()
    }

    /// What is in the checkbox. An empty box says as little as none.
    pub fn tick(self) -> Option<char> {
        self.checkbox.chars().nth(1).filter(|tick| *tick != ' ')
    }
}

pub struct Line<'a> {
    /// Where it starts in the body's text.
    pub start: usize,
    pub text: &'a str,
    pub marker: LineMarker<'a>,
    pub kind: Kind,
    /// The heading, bullet, lead-in, table header or opening mark that it stands under.
    pub parent: Option<usize>,
    /// No blank line parts it from the line above.
    pub is_tight: bool,
    pub is_code: bool,
    /// The first number of its list, if that counts up from 0 or 1.
    pub counted_from: Option<u64>,
    pub tokens: Range<usize>,
    /// Equal for two lines that differ only in their marks and spaces.
    pub key: u64,
}

impl<'a> Line<'a> {
    pub(super) fn parse(start: usize, text: &'a str, is_tight: bool, is_code: bool) -> Self {
        let marker = LineMarker::of(text);
        // In code a dash or a hash is no mark.
        let marker = if is_code { LineMarker { margin: marker.margin, ..LineMarker::default() } } else { marker };
        let content = split_end(&text[marker.len()..]).0.trim_end();
        let kind = match heading_level(marker.bullet) {
            _ if is_code => Kind::Plain,
            Some(level) if marker.margin.is_empty() => Kind::Heading(level),
            None if !marker.bullet.is_empty() => Kind::Item,
            _ if is_table_row(content) && is_delimiter(content) => Kind::Delimiter,
            _ if is_table_row(content) => Kind::Row,
            _ if content.starts_with("[!") && marker.quotes() > 0 => Kind::Callout,
            _ if content.starts_with("<!--SR:") || is_block_id(content) => Kind::Tag,
            _ => Kind::Plain,
        };
        Self { start, text, marker, kind, parent: None, is_tight, is_code, counted_from: None, tokens: 0..0, key: 0 }
    }

    pub fn end(&self) -> usize {
        self.start + self.text.len()
    }

    /// What follows the marks, without the spaces at its end.
    pub fn content(&self) -> &'a str {
        split_end(&self.text[self.marker.len()..]).0.trim_end()
    }

    /// A number that is more than the line's place in a list.
    pub fn own_number(&self) -> Option<u64> {
        self.marker.number().filter(|_| self.counted_from.is_none())
    }

    /// The id at its end, such as `^k3x9`.
    pub fn block_id(&self) -> Option<&'a str> {
        self.content().rsplit(' ').next().filter(|word| is_block_id(word) && !self.is_code)
    }

    /// The label and the value of `Phone: 123`, `**Phone:** 123` or `rating:: 4`. The label includes its colons.
    pub fn field(&self) -> Option<(&'a str, &'a str)> {
        let content = self.content();
        let value = content[content.find([':', '：'])?..].trim_start_matches([':', '：', '*']);
        let label = &content[..content.len() - value.len()];
        let is_time_or_address =
            label.trim_end_matches([':', '：']).ends_with(char::is_numeric) || value.starts_with("//");
        let is_label = label.split_whitespace().count() <= MAX_LABEL_WORDS && label.contains(char::is_alphabetic);
        (is_label && !is_time_or_address).then(|| (label, value.trim()))
    }

    /// Whether it is a field of a template that nobody has filled in.
    pub fn awaits_value(&self) -> bool {
        self.field().is_some_and(|(_, value)| value.is_empty())
    }

    pub fn ends_sentence(&self) -> bool {
        self.content().ends_with(|it| is_stop(it) || is_full_width_stop(it))
    }

    /// The day that it names, if it says nothing else.
    pub fn only_day(&self) -> Option<&'a str> {
        /// In bytes. It spares most lines the search.
        const LONGEST_DAY: usize = 32;
        let title = self.content().trim_matches(['*', '[', ']', ':', '：']);
        (title.len() <= LONGEST_DAY && names_a_day(title) == Some(title)).then_some(title)
    }

    /// As in `3. May: barber` and `- 2026-03-02 Bread`.
    pub fn starts_with_day(&self) -> bool {
        self.leading_day().is_some()
    }

    pub fn leading_day(&self) -> Option<&'a str> {
        let start = if self.marker.number().is_some() { self.marker.margin.len() } else { self.marker.len() };
        day_at_start(self.text[start..].trim_start_matches(['*', '[', '|', ' ']))
    }
}

fn is_block_id(word: &str) -> bool {
    word.strip_prefix('^')
        .is_some_and(|id| !id.is_empty() && id.bytes().all(|b| b.is_ascii_alphanumeric() || b == b'-'))
}
