//! The text below a note's frontmatter, read as an outline of lines and as a run of tokens.

mod enclosures;
mod line;
mod titles;
mod tokens;

use std::ops::Range;

use foldhash::HashMap;

pub use self::enclosures::{Hiding, count_unclosed};
pub use self::line::{Enclosure, Kind, Line, LineMarker};
pub use self::tokens::{GapKind, Token, fingerprint, only_places};
use crate::conflict::{Conflict, Finder};
use crate::text::days::names_a_day;
use crate::text::line_end::without_marks;
use crate::text::markdown::{is_blank, is_delimiter, is_label};

/// Deeper lines count as siblings, which keeps every walk over the outline shallow.
const MAX_DEPTH: usize = 64;

pub struct Body<'a> {
    /// Each line ends with a line feed.
    pub text: &'a str,
    /// Blank lines are left out: they are the spacing between these.
    pub lines: Vec<Line<'a>>,
    pub tokens: Vec<Token>,
}

impl<'a> Body<'a> {
    pub fn parse(text: &'a str) -> Self {
        let mut body = Self { text, lines: Vec::new(), tokens: Vec::new() };
        // The lines that the next one may belong to, outermost first.
        let mut open: Vec<usize> = Vec::new();
        let (mut start, mut is_tight) = (0, false);
        for row in text.split_terminator('\n') {
            if !is_blank(row) {
                body.push_line(start, row, is_tight, &mut open);
            }
            (start, is_tight) = (start + row.len() + 1, !is_blank(row));
        }
        body.mark_counted_lists();
        body.read_tokens();
        body
    }

    fn push_line(&mut self, start: usize, row: &'a str, is_tight: bool, open: &mut Vec<usize>) {
        let enclosure = |&at: &usize| self.lines[at].kind.enclosure();
        let is_code = open.iter().filter_map(enclosure).any(Enclosure::is_verbatim);
        let mut line = Line::parse(start, row, is_tight, is_code);
        let closed = open.iter().rposition(|at| {
            enclosure(at).is_some_and(|it| (it.is_verbatim() || !is_code) && it.is_closed_by(&self.lines[*at], &line))
        });
        if let Some(depth) = closed {
            line.kind = Kind::Closer;
            line.parent = Some(open[depth]);
            open.truncate(depth);
            // An id below the closing mark names this block.
            open.push(self.lines.len());
            return self.lines.push(line);
        }
        if !is_code {
            self.lines.last_mut().filter(|_| is_tight).into_iter().for_each(|above| join_table(above, &mut line));
            line.kind = Enclosure::opened_by(&line).map_or(line.kind, Kind::Opener);
        }
        while open.pop_if(|parent| !self.holds(*parent, &line)).is_some() {}
        line.parent = open.last().copied();
        if open.len() < MAX_DEPTH {
            open.push(self.lines.len());
        }
        self.lines.push(line);
    }

    /// Whether the next line belongs to `parent`, given that nothing between them holds it.
    fn holds(&self, parent: usize, line: &Line) -> bool {
        let (is_just_above, parent) = (parent + 1 == self.lines.len(), &self.lines[parent]);
        match (parent.kind, line.kind) {
            (Kind::Opener(_), _) => true,
            (Kind::Heading(level), Kind::Heading(own)) => own > level,
            (Kind::Heading(_), _) => true,
            (_, Kind::Heading(_)) => false,
            (_, Kind::Tag) if line.is_tight || line.block_id().is_some() => parent.kind != Kind::Tag,
            (Kind::Closer, _) => false,
            (Kind::TableHead, kind) => line.is_tight && matches!(kind, Kind::Row | Kind::Delimiter),
            (Kind::Callout, _) => line.is_tight && line.marker.quotes() >= parent.marker.quotes(),
            _ if line.marker.quotes() != parent.marker.quotes() => false,
            // A list belongs to the line that leads into it.
            (Kind::Plain, Kind::Item) if line.marker.width() == parent.marker.width() => {
                line.is_tight || (is_just_above && is_label(parent.text) && !parent.content().ends_with("::"))
            }
            _ => line.marker.width() > parent.marker.width(),
        }
    }

    /// The numbers of a list that counts up from 0 or 1 are its shape. Any other number says something, as a year does.
    fn mark_counted_lists(&mut self) {
        for children in self.children() {
            let is_one_list =
                |one: &usize, next: &usize| [one, next].iter().all(|at| self.lines[**at].marker.number().is_some());
            let lists = Vec::from_iter(children.chunk_by(is_one_list));
            // Two lists may follow each other with only a blank line between them.
            let restarts = |at: usize| !self.lines[at].is_tight && self.lines[at].marker.number() <= Some(1);
            let lists = Vec::from_iter(lists.into_iter().flat_map(|list| list.chunk_by(|_, next| !restarts(*next))));
            for list in lists {
                let Some(first @ (0 | 1)) = self.lines[list[0]].marker.number() else { continue };
                let counts = |(&at, number): (&usize, u64)| self.lines[at].marker.number() == Some(number);
                let is_date = |&at: &usize| self.lines[at].starts_with_day();
                if list.iter().zip(first..).all(counts) && !list.iter().all(is_date) {
                    list.iter().for_each(|&at| self.lines[at].counted_from = Some(first));
                }
            }
        }
    }

    /// How many lines have each key.
    pub fn line_counts(&self) -> HashMap<u64, usize> {
        let mut counts = HashMap::default();
        self.lines.iter().for_each(|line| *counts.entry(line.key).or_default() += 1);
        counts
    }

    /// A line's own key has its number, wherever a conflict keeps its list from counting up.
    pub fn key_without_number(&self, line: usize) -> u64 {
        fingerprint(self.keys(self.lines[line].tokens.clone()))
    }

    /// For each line the lines directly under it, and last those at the top.
    pub fn children(&self) -> Vec<Vec<usize>> {
        let mut children = vec![Vec::new(); self.lines.len() + 1];
        for (at, line) in self.lines.iter().enumerate() {
            children[line.parent.unwrap_or(self.lines.len())].push(at);
        }
        children
    }

    /// The lines that this one is under, nearest first.
    pub fn ancestors(&self, line: usize) -> impl Iterator<Item = usize> {
        std::iter::successors(self.lines[line].parent, |&at| self.lines[at].parent)
    }

    pub fn is_parent(&self, line: usize) -> bool {
        self.lines.get(line + 1).is_some_and(|next| next.parent == Some(line))
    }

    /// The nearest date or weekday that a line is under. A like entry under another day is that day's own.
    pub fn day_above(&self, line: usize) -> Option<&'a str> {
        self.ancestors(line).find_map(|parent| names_a_day(self.lines[parent].content()))
    }

    /// A line and all that is under it.
    pub fn family(&self, line: usize) -> Range<usize> {
        let is_under = |at: &usize| self.lines[*at].parent.is_some_and(|parent| parent >= line);
        line..(line + 1..self.lines.len()).take_while(is_under).last().unwrap_or(line) + 1
    }

    /// An opening mark and all that is under it, up to its closing mark. An id may follow that.
    pub fn enclosed_by(&self, opener: usize) -> Range<usize> {
        let family = self.family(opener);
        let closes = |&line: &usize| self.lines[line].kind == Kind::Closer && self.lines[line].parent == Some(opener);
        opener..family.clone().rfind(closes).map_or(family.end, |closer| closer + 1)
    }

    /// Without the last line's line feed. There must be a line.
    pub fn bytes_of(&self, lines: Range<usize>) -> Range<usize> {
        self.lines[lines.start].start..self.lines[lines.end - 1].end()
    }

    pub fn text_of(&self, lines: Range<usize>) -> &'a str {
        if lines.is_empty() { "" } else { &self.text[self.bytes_of(lines)] }
    }

    /// As a conflict quotes them.
    pub fn quoted(&self, lines: Range<usize>) -> String {
        without_marks(self.text_of(lines))
    }

    pub fn tokens_of(&self, lines: Range<usize>) -> Range<usize> {
        let first_token = |line: usize| self.lines.get(line).map_or(self.tokens.len(), |line| line.tokens.start);
        first_token(lines.start)..first_token(lines.end)
    }

    /// For each conflict, the lines that show it.
    pub fn lines_in<By>(&self, conflicts: &[Conflict<By>]) -> Vec<Vec<usize>> {
        let text = without_marks(if conflicts.is_empty() { "" } else { self.text });
        let rows =
            self.text.split_terminator('\n').enumerate().filter(|(_, row)| !conflicts.is_empty() && !is_blank(row));
        let (finder, filled) = (Finder::new(&text), Vec::from_iter(rows.map(|(row, _)| row)));
        let lines = |conflict| {
            finder.find(conflict).into_iter().flatten().filter_map(|row| filled.binary_search(&row).ok()).collect()
        };
        conflicts.iter().map(lines).collect()
    }

    /// The blank lines above a line, or with the number of lines, those at the end.
    pub fn spacing_above(&self, line: usize) -> &'a str {
        let start = line.checked_sub(1).map_or(0, |above| self.lines[above].end() + 1);
        &self.text[start..self.lines.get(line).map_or(self.text.len(), |line| line.start)]
    }

    /// Whether a line goes on with the paragraph of the line above.
    pub fn is_wrapped(&self, line: usize) -> bool {
        let (own, above) = (&self.lines[line], &self.lines[line.saturating_sub(1)]);
        // As the next entry of a ledger does, after the indented lines of the last.
        let steps_back = || {
            let is_under_plain_line = above.parent.is_some_and(|parent| self.lines[parent].kind == Kind::Plain);
            above.is_tight
                && above.kind == Kind::Plain
                && is_under_plain_line
                && own.marker.width() < above.marker.width()
        };
        own.is_tight
            && (own.kind == Kind::Plain && !own.is_code && !own.content().is_empty())
            && (matches!(above.kind, Kind::Plain | Kind::Item) && !above.content().is_empty())
            && own.marker.quotes() == above.marker.quotes()
            && !steps_back()
    }
}

/// A header is known by the delimiter row below it. A row needs no bar at its start, only one between its cells.
fn join_table(above: &mut Line, line: &mut Line) {
    let has_cells =
        |it: &Line| matches!(it.kind, Kind::Plain | Kind::Row | Kind::Delimiter) && it.content().contains('|');
    if !has_cells(above) || !has_cells(line) {
        return;
    }
    if above.kind != Kind::Delimiter && is_delimiter(line.content()) {
        (above.kind, line.kind) = (Kind::TableHead, Kind::Delimiter);
    } else if line.kind == Kind::Plain && above.kind != Kind::Plain {
        line.kind = Kind::Row;
    }
}
