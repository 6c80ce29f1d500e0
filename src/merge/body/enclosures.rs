//! Marks that open on one line and close on another, and the text that they hide.

use std::ops::Range;

use super::{Body, Enclosure, Kind, Line};
use crate::text::markdown::fence;
use crate::text::private_spans;

/// The HTML elements that notes wrap around several lines.
const ELEMENTS: [&str; 8] = ["private", "details", "div", "table", "section", "figure", "blockquote", "aside"];

impl Enclosure {
    pub(super) fn opened_by(line: &Line) -> Option<Self> {
        let content = line.content();
        if fence(content).is_some() {
            return Some(Self::Fence);
        }
        if content.starts_with("-----BEGIN ") {
            return Some(Self::Armour);
        }
        if outside_code(content, "%%").count() % 2 == 1 {
            return Some(Self::Comment);
        }
        if outside_code(content, "<!--").last().is_some_and(|at| !content[at..].contains("-->")) {
            return Some(Self::HtmlComment);
        }
        let has_tags = content.contains('<');
        ELEMENTS.into_iter().find(|name| has_tags && depth_change(content, name) > 0).map(Self::Element)
    }

    pub(super) fn is_closed_by(self, opener: &Line, line: &Line) -> bool {
        let content = line.content();
        match self {
            Self::Fence => {
                fence(content) == Some(content) && fence(opener.content()).is_some_and(|run| content.starts_with(run))
            }
            Self::Armour => content.starts_with("-----END "),
            Self::Comment => outside_code(content, "%%").count() % 2 == 1,
            Self::HtmlComment => content.contains("-->"),
            Self::Element(name) => content.contains("</") && depth_change(content, name) < 0,
        }
    }

    /// Whether the lines inside are not markdown.
    pub fn is_verbatim(self) -> bool {
        matches!(self, Self::Fence | Self::Armour)
    }
}

/// Where a mark stands in a line, except where backticks only quote it.
fn outside_code<'a>(line: &'a str, mark: &'a str) -> impl Iterator<Item = usize> + 'a {
    let (mut read, mut backticks) = (0, 0);
    line.match_indices(mark).map(|(at, _)| at).filter(move |&at| {
        backticks += line[read..at].matches('`').count();
        read = at;
        backticks % 2 == 0
    })
}

/// How many more of these elements a line opens than it closes.
fn depth_change(line: &str, name: &str) -> isize {
    let is_named = |tag: &str| {
        tag.as_bytes().get(..name.len()).is_some_and(|start| start.eq_ignore_ascii_case(name.as_bytes()))
            && tag[name.len()..].starts_with(['>', ' '])
    };
    let change =
        |tag: &str| tag.strip_prefix('/').map_or(isize::from(is_named(tag)), |tag| -isize::from(is_named(tag)));
    outside_code(line, "<").map(|at| change(&line[at + 1..])).sum()
}

/// How many fences, comments and elements a text opens and never closes.
pub fn count_unclosed(text: &str) -> usize {
    let lines = Body::parse(text).lines;
    let count = |is_wanted: fn(Kind) -> bool| lines.iter().filter(|line| is_wanted(line.kind)).count();
    count(|kind| kind.enclosure().is_some()) - count(|kind| kind == Kind::Closer)
}

/// What keeps a piece of text from the model, or from a reader.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Hiding {
    Private,
    Comment,
}

impl Body<'_> {
    /// The bytes that are hidden in this way, in order.
    pub fn hidden_spans(&self, hiding: Hiding) -> Vec<Range<usize>> {
        match hiding {
            Hiding::Private => private_spans(self.text),
            Hiding::Comment => self.comment_spans(),
        }
    }

    fn comment_spans(&self) -> Vec<Range<usize>> {
        let mut spans = Vec::new();
        // Where the open comment started, and the mark that will end it.
        let mut open: Option<(usize, &str)> = None;
        for line in self.lines.iter().filter(|line| !line.is_code && line.kind != Kind::Opener(Enclosure::Fence)) {
            let mut marks = Vec::new();
            for mark in ["%%", "<!--", "-->"] {
                marks.extend(outside_code(line.text, mark).map(|at| (line.start + at, mark)));
            }
            marks.sort_unstable();
            for (at, mark) in marks {
                match (open, mark) {
                    (None, "%%") => open = Some((at, "%%")),
                    (None, "<!--") => open = Some((at, "-->")),
                    (Some((start, end)), _) if mark == end => {
                        spans.push(start..at + mark.len());
                        open = None;
                    }
                    _ => {}
                }
            }
        }
        spans.extend(open.map(|(start, _)| start..self.text.len()));
        spans
    }
}
