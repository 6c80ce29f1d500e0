//! A file's text as properties, lines and style, and back again byte for byte.

use std::borrow::Cow;

use super::frontmatter;
use super::line_end::ODD_END;

const BOM: char = '\u{feff}';
const PLAIN_FENCES: &str = "---\n---";

/// The lines as a person sees them: no BOM and no line ends.
pub fn plain_lines(text: &str) -> std::str::Lines<'_> {
    text.trim_start_matches(BOM).lines()
}

/// Where `part` starts in `text`, of which it must be a slice.
pub fn offset(text: &str, part: &str) -> usize {
    part.as_ptr().addr() - text.as_ptr().addr()
}

/// The lines as one text, each ended by a line feed.
pub fn joined<S: AsRef<str>>(lines: impl IntoIterator<Item = S>) -> String {
    lines.into_iter().fold(String::new(), |text, line| text + line.as_ref() + "\n")
}

/// These lines with the BOM and the line ends of `model`.
pub fn in_style_of(model: &str, lines: &[&str]) -> String {
    Text { style: Text::parse(model).style, ..Text::parse(&joined(lines)) }.render()
}

/// The text with no BOM and with LF after each line. An agent reads a file like this.
pub fn plain_text(text: &str) -> String {
    joined(plain_lines(text))
}

pub fn same_lines(one: &str, other: &str) -> bool {
    plain_lines(one).eq(plain_lines(other))
}

/// Whether a line opens or closes frontmatter.
pub fn is_fence(line: &str) -> bool {
    line.trim_end_matches([' ', '\t', '\r', ODD_END]) == "---"
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Style {
    pub bom: bool,
    pub crlf: bool,
    pub unended: bool,
}

#[derive(Debug, Default)]
pub struct Text<'a> {
    pub style: Style,
    /// The two lines around the frontmatter, joined by `\n`; empty if there is none.
    pub fences: String,
    /// One top-level key each, with all its lines.
    pub properties: Vec<Cow<'a, str>>,
    pub lines: Vec<Cow<'a, str>>,
}

impl<'a> Text<'a> {
    pub fn parse(text: &'a str) -> Self {
        let bare = text.strip_prefix(BOM).unwrap_or(text);
        let ends = bare.bytes().filter(|&byte| byte == b'\n').count();
        let crlf = bare.contains('\r') && bare.matches("\r\n").count() * 2 > ends;
        let style = Style { bom: bare.len() < text.len(), crlf, unended: !bare.is_empty() && !bare.ends_with('\n') };
        let mut lines: Vec<Cow<str>> = bare
            .split_inclusive('\n')
            .map(|line| match (line.strip_suffix("\r\n"), line.strip_suffix('\n')) {
                (Some(line), _) if crlf => line.into(),
                (Some(line), _) => format!("{line}{ODD_END}\r").into(),
                (None, Some(line)) if crlf => format!("{line}{ODD_END}").into(),
                (None, ended) => ended.unwrap_or(line).into(),
            })
            .collect();
        let opens = lines.first().is_some_and(|line| is_fence(line));
        let Some(close) = opens.then(|| lines.iter().skip(1).position(|line| is_fence(line))).flatten() else {
            return Self { style, lines, ..Self::default() };
        };
        let block: Vec<_> = lines.drain(..close + 2).collect();
        let properties = frontmatter::split(&block[1..=close]).into_iter().map(Cow::Owned).collect();
        Self { style, fences: format!("{}\n{}", block[0], block[close + 1]), properties, lines }
    }

    pub fn render(&self) -> String {
        let fences = if self.fences.is_empty() && !self.properties.is_empty() { PLAIN_FENCES } else { &self.fences };
        let (open, close) = fences.split_once('\n').unzip();
        let properties = self.properties.iter().flat_map(|property| property.split('\n'));
        let body = self.lines.iter().map(AsRef::as_ref);
        let mut text = String::with_capacity(self.lines.iter().map(|line| line.len() + 2).sum());
        if self.style.bom {
            text.push(BOM);
        }
        let mut content_end = text.len();
        for line in open.into_iter().chain(properties).chain(close).chain(body) {
            let usual = if self.style.crlf { "\r" } else { "" };
            let (content, before_feed) = line.split_once(ODD_END).unwrap_or((line, usual));
            text.push_str(content);
            content_end = text.len();
            text.push_str(before_feed);
            text.push('\n');
        }
        if self.style.unended {
            text.truncate(content_end);
        }
        text
    }
}
