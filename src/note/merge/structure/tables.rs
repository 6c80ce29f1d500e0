//! Merges two edits of a table by column, row and cell.

use std::collections::HashSet;
use std::ops::Range;

use super::Merge;
use crate::note::doubt::{DisputeKind, Doubt};
use crate::note::line_end::split_end;
use crate::note::merge::markdown::code_lines;
use crate::note::merge::order::{Name, Pairing, line_up};
use crate::note::merge::words::{self, one_sided};

/// The header and the delimiter come before the rows of the body.
const BODY: usize = 2;
const DELIMITER: usize = 1;

/// Where a row or column is in the ancestor and in the two sides.
type Places = [Option<usize>; 3];

struct Table<'a> {
    /// The indent or quote marks before each row.
    margin: &'a str,
    /// Cells as they are written, with their padding.
    rows: Vec<Vec<&'a str>>,
}

/// A row of the merged table. Each cell has a reading for each side, and they differ where the sides do not merge.
struct Row {
    cells: Vec<[String; 2]>,
    /// The side that deleted it while the other wrote in it.
    deleted_by: Option<usize>,
}

impl Merge {
    pub(super) fn merge_tables(&mut self) {
        let mut merged = Vec::new();
        let blocks = self.blocks_changed_twice(tables);
        let lines = self
            .sides
            .each_ref()
            .map(|side| HashSet::<&String>::from_iter(side.lines.iter().filter(|_| !blocks.is_empty())));
        for places in blocks {
            let texts = self.block_lines(&places);
            let [Some(base), Some(one), Some(other)] = texts.map(Table::parse) else { continue };
            // Rows that went to another table are not deleted, and the lines follow them.
            let is_split = (0..2).any(|side| {
                let own: HashSet<&String> = texts[side + 1].iter().collect();
                texts[0][BODY..].iter().any(|row| !own.contains(row) && lines[side].contains(row))
            });
            if !is_split {
                merged.push((places, TableMerge::new([base, one, other]).finish()));
            }
        }
        let mut blocks = Vec::new();
        for (places, (lines, doubts)) in merged {
            blocks.push((places, lines));
            self.doubts.extend(doubts);
        }
        self.replace_blocks(&blocks);
    }
}

/// A side that pads a table and takes that back has changed no text, and has still written its delimiter row anew.
pub fn gains_delimiter(sides: [&str; 2], merged: &str) -> bool {
    let is_delimiter_row =
        |line: &&str| cells(line).is_some_and(|(_, cells)| cells.iter().all(|cell| is_delimiter(cell)));
    let count = |text: &str| text.lines().filter(is_delimiter_row).count();
    sides.into_iter().all(|side| count(side) < count(merged))
}

/// A row's margin and cells.
fn cells(line: &str) -> Option<(&str, Vec<&str>)> {
    let line = split_end(line).0.trim_end();
    let row = line.trim_start_matches([' ', '\t', '>']);
    let (inner, mut cells, mut start) = (row.strip_prefix('|')?, Vec::new(), 0);
    for (at, _) in inner.match_indices('|').filter(|(at, _)| !inner[..*at].ends_with('\\')) {
        cells.push(&inner[start..at]);
        start = at + 1;
    }
    cells.extend(Some(&inner[start..]).filter(|last| !last.is_empty()));
    Some((&line[..line.len() - row.len()], cells))
}

fn is_delimiter(cell: &str) -> bool {
    let dashes = cell.trim().trim_matches(':');
    !dashes.is_empty() && dashes.bytes().all(|byte| byte == b'-')
}

fn tables(lines: &[String]) -> Vec<Range<usize>> {
    let (is_code, mut found, mut start) = (code_lines(lines), Vec::new(), 0);
    while start < lines.len() {
        let length = (start..lines.len()).take_while(|&at| !is_code[at] && cells(&lines[at]).is_some()).count();
        found.extend((length >= BODY).then_some(start..start + length));
        start += length.max(1);
    }
    found
}

/// In columns of a terminal, as formatters count.
fn width(text: &str) -> usize {
    text.chars()
        .map(|c| 1 + usize::from(words::is_han(c) || matches!(c, '\u{3000}'..='\u{303f}' | '\u{ff01}'..='\u{ff60}')))
        .sum()
}

impl<'a> Table<'a> {
    fn parse(lines: &'a [String]) -> Option<Self> {
        let mut rows: Vec<_> = lines.iter().map(|line| Some(cells(line)?.1)).collect::<Option<_>>()?;
        let columns = rows[0].len();
        let is_table = rows[DELIMITER].len() == columns && rows[DELIMITER].iter().all(|cell| is_delimiter(cell));
        (columns > 0 && is_table && rows.iter().all(|row| row.len() <= columns)).then_some(())?;
        rows.iter_mut().for_each(|row| row.resize(columns, " "));
        Some(Self { margin: cells(&lines[0])?.0, rows })
    }

    fn says(&self, row: usize, column: usize) -> &'a str {
        self.rows[row][column].trim()
    }

    fn column(&self, column: usize) -> Vec<&'a str> {
        (BODY..self.rows.len()).map(|row| self.says(row, column)).collect()
    }

    fn is_padded(&self) -> bool {
        let is_even =
            |row: &Vec<&str>| row.iter().zip(&self.rows[0]).all(|(cell, header)| width(cell) == width(header));
        self.rows.iter().all(is_even)
    }

    fn names(&self, side: &Self) -> Names<'a> {
        let mut columns = Pairing::new(self.rows[0].len(), side.rows[0].len());
        columns.by_key(|at| self.says(0, at), |at| side.says(0, at), false);
        columns.by_key(|at| self.column(at), |at| side.column(at), true);
        columns.in_place(|old, new| {
            let (old, new) = (self.column(old), HashSet::<&str>::from_iter(side.column(new)));
            old.iter().filter(|cell| new.contains(*cell)).count() * 2 >= old.len()
        });
        let mut shared: Vec<[usize; 2]> =
            columns.origins.iter().zip(0..).filter_map(|(old, new)| Some([(*old)?, new])).collect();
        shared.sort_unstable();
        // A first column that only counts the rows says nothing about which is which.
        let counts = |column: usize| {
            self.column(column).iter().zip(1..).all(|(cell, n)| cell.trim_end_matches('.').parse() == Ok(n))
        };
        let skipped = usize::from(shared.len() > 1 && counts(shared[0][0]));
        let key = |of: usize, row: usize| {
            Vec::from_iter(shared[skipped..].iter().map(|it| [self, side][of].says(row, it[of])))
        };
        let mut rows = Pairing::new(self.rows.len(), side.rows.len());
        (0..BODY).for_each(|row| rows.pair(row, row));
        rows.by_key(|row| key(0, row), |row| key(1, row), false);
        rows.by_key(|row| key(0, row).first().copied(), |row| key(1, row).first().copied(), true);
        rows.in_place(|old, new| {
            let [old, new] = [key(0, old).join(" "), key(1, new).join(" ")].map(|text| words::Bag::of(&text));
            old.likeness(&new) >= 50
        });
        let sure = rows.origins.clone();
        rows.in_place(|old, new| key(0, old).iter().zip(key(1, new)).any(|(was, is)| *was == is && !is.is_empty()));
        let rewritten =
            rows.origins.iter().zip(sure).filter_map(|(old, sure)| old.filter(|_| sure.is_none())).collect();
        let says = |row: usize| side.rows[row].iter().map(|cell| cell.trim()).filter(|cell| !cell.is_empty()).collect();
        Names { columns: columns.names(|at| side.says(0, at)), rows: rows.names(says), rewritten }
    }
}

/// What a side's columns and rows are.
struct Names<'a> {
    columns: Vec<Name<&'a str>>,
    rows: Vec<Name<Vec<&'a str>>>,
    /// The ancestor's rows of which it kept so little that another row may have taken their place.
    rewritten: HashSet<usize>,
}

struct TableMerge<'a> {
    tables: [Table<'a>; 3],
    columns: Vec<Places>,
    rows: Vec<Places>,
    rewritten: [HashSet<usize>; 2],
    /// Whether a cell could not keep the padding that a side gave it.
    is_ragged: bool,
}

impl<'a> TableMerge<'a> {
    fn new(tables: [Table<'a>; 3]) -> Self {
        let [ours, theirs] = [1, 2].map(|side| tables[0].names(&tables[side]));
        let columns = line_up(tables[0].rows[0].len(), [ours.columns, theirs.columns]).items;
        let rows = line_up(tables[0].rows.len(), [ours.rows, theirs.rows]).items;
        Self { tables, columns, rows, rewritten: [ours.rewritten, theirs.rewritten], is_ragged: false }
    }

    fn cell(&self, row: Places, column: Places) -> [Option<&'a str>; 3] {
        [0, 1, 2].map(|version| Some(self.tables[version].rows[row[version]?][column[version]?]))
    }

    /// The side that deleted a row or column, if one did.
    fn deleter(places: Places) -> Option<usize> {
        (0..2).find(|side| places[0].is_some() && places[side + 1].is_none())
    }

    /// Whether the side other than `deleter` wrote in this cell.
    fn is_written(&self, row: Places, column: Places, deleter: usize) -> bool {
        let cell = self.cell(row, column).map(|cell| cell.map(str::trim).unwrap_or_default());
        row[0] != Some(DELIMITER) && !cell[2 - deleter].is_empty() && cell[2 - deleter] != cell[0]
    }

    fn merge_cell(&mut self, row: Places, column: Places) -> [String; 2] {
        let [base, one, other] = self.cell(row, column);
        let (Some(one), Some(other)) = (one, other) else {
            self.is_ragged |= one.or(other).is_none();
            return [(); 2].map(|()| one.or(other).unwrap_or(" ").to_owned());
        };
        let base = base.unwrap_or_default();
        if let Some(cell) = one_sided(base, one, other) {
            return [cell.to_owned(), cell.to_owned()];
        }
        self.is_ragged = true;
        if row[0] == Some(DELIMITER) {
            let [was, ours, theirs] =
                [base, one, other].map(|cell| (cell.trim().starts_with(':'), cell.trim().ends_with(':')));
            return [(); 2].map(|()| if ours != was && theirs == was { one } else { other }.to_owned());
        }
        let merged = words::merge(base.trim(), one.trim(), other.trim());
        merged.map_or([one, other].map(str::to_owned), |cell| [(); 2].map(|()| format!(" {cell} ")))
    }

    /// No cell is written into a row that may be another one.
    fn merge_row(&mut self, row: Places, columns: &[Places]) -> Row {
        let is_guess = |side: usize| {
            row[0].is_some_and(|old| self.rewritten[side].contains(&old))
                && columns.iter().any(|&column| self.is_written(row, column, side))
        };
        let (is_guess, deleted_by) = ((0..2).any(is_guess), Self::deleter(row));
        self.is_ragged |= is_guess;
        let mut cell = |&column: &Places| match (is_guess && deleted_by.is_none(), self.cell(row, column)) {
            (true, [_, one, other]) => [one, other].map(|cell| cell.unwrap_or(" ").to_owned()),
            (false, _) => self.merge_cell(row, column),
        };
        Row { cells: columns.iter().map(&mut cell).collect(), deleted_by }
    }

    fn finish(mut self) -> (Vec<String>, Vec<Doubt<usize>>) {
        let (mut columns, mut rows) = (self.columns.clone(), self.rows.clone());
        columns
            .retain(|&it| Self::deleter(it).is_none_or(|by| self.rows.iter().any(|&row| self.is_written(row, it, by))));
        rows.retain(|&it| {
            Self::deleter(it).is_none_or(|by| columns.iter().any(|&column| self.is_written(it, column, by)))
        });
        let mut rows: Vec<Row> = rows.iter().map(|&row| self.merge_row(row, &columns)).collect();
        if self.is_ragged && self.tables[1..].iter().any(Table::is_padded) {
            pad(&mut rows);
        }
        let [base, one, other] = self.tables.each_ref().map(|table| table.margin);
        let margin = one_sided(base, one, other).unwrap_or(other);
        let (lines, mut doubts) = render(&rows, margin, |_| true);
        for deleter in (0..2).filter(|&side| columns.iter().any(|&column| Self::deleter(column) == Some(side))) {
            let (shown, without) =
                (lines.join("\n"), render(&rows, margin, |at| Self::deleter(columns[at]) != Some(deleter)).0);
            doubts.push(Doubt::new(
                DisputeKind::Block,
                &shown,
                [(1 - deleter, shown.clone()), (deleter, without.join("\n"))],
            ));
        }
        (lines, doubts)
    }
}

fn pad(rows: &mut [Row]) {
    for column in 0..rows[0].cells.len() {
        let said = rows.iter().enumerate().filter(|(at, _)| *at != DELIMITER).flat_map(|(_, row)| &row.cells[column]);
        let widest = said.map(|cell| width(cell.trim())).fold(3, usize::max);
        for (at, row) in rows.iter_mut().enumerate() {
            for cell in &mut row.cells[column] {
                let said = cell.trim();
                let end = |is_aligned: bool| if is_aligned { ':' } else { '-' };
                *cell = match at {
                    DELIMITER => format!(
                        " {}{}{} ",
                        end(said.starts_with(':')),
                        "-".repeat(widest - 2),
                        end(said.ends_with(':'))
                    ),
                    _ => format!(" {said}{} ", " ".repeat(widest - width(said))),
                };
            }
        }
    }
}

/// A row that reads two ways shows twice, except for the header, of which a table has one.
fn render(rows: &[Row], margin: &str, has_column: impl Fn(usize) -> bool) -> (Vec<String>, Vec<Doubt<usize>>) {
    let (mut lines, mut doubts) = (Vec::new(), Vec::new());
    for (at, row) in rows.iter().enumerate() {
        let [one, other] = [0, 1].map(|side| {
            let cells = row.cells.iter().enumerate().filter(|(at, _)| has_column(*at)).map(|(_, cell)| &*cell[side]);
            format!("{margin}|{}|", Vec::from_iter(cells).join("|"))
        });
        if one != other && at == 0 {
            doubts.push(Doubt::new(DisputeKind::Block, &other, [(1, other.clone()), (0, one)]));
        } else if one != other {
            doubts.push(Doubt::new(
                DisputeKind::Line,
                &format!("{one}\n{other}"),
                [(0, one.clone()), (1, other.clone())],
            ));
            lines.push(one);
        } else if let Some(deleter) = row.deleted_by {
            doubts.push(Doubt::new(DisputeKind::Deleted, &other, [(1 - deleter, one), (deleter, String::new())]));
        }
        lines.push(other);
    }
    (lines, doubts)
}
