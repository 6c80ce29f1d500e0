//! A table as cells, and which of its rows and columns another version's are.

use foldhash::{HashMap, HashSet};

use crate::merge::body::Line;
use crate::merge::pairing::Pairing;
use crate::text::likeness::Bag;

/// The header and the delimiter come before the rows of the body.
pub const HEADER: usize = 0;
pub const DELIMITER: usize = 1;
const FIRST_ROW: usize = 2;
pub struct Table<'a> {
    /// The indent or quote marks before each row.
    pub margin: &'a str,
    /// Cells as they are written, with their padding.
    pub rows: Vec<Vec<&'a str>>,
}

/// What a side made of the ancestor's table.
pub struct Kinship {
    pub columns: Pairing,
    pub rows: Pairing,
    /// The ancestor's rows that it kept nothing telling of, so that another row may have taken their place.
    pub doubtful_rows: HashSet<usize>,
}

fn cells(row: &str) -> Vec<&str> {
    let (inner, mut cells, mut start) = (row.strip_prefix('|').unwrap_or(row), Vec::new(), 0);
    for (at, _) in inner.match_indices('|').filter(|(at, _)| !inner[..*at].ends_with('\\')) {
        cells.push(&inner[start..at]);
        start = at + 1;
    }
    cells.extend(Some(&inner[start..]).filter(|last| !last.is_empty()));
    cells
}

impl<'a> Table<'a> {
    /// `None` if a row has more cells than the header.
    pub fn parse(lines: &[Line<'a>]) -> Option<Self> {
        let mut rows = Vec::from_iter(lines.iter().map(|line| cells(line.content())));
        let columns = rows[HEADER].len();
        let is_sound =
            columns > 0 && rows.get(DELIMITER)?.len() == columns && rows.iter().all(|row| row.len() <= columns);
        rows.iter_mut().for_each(|row| row.resize(columns, " "));
        is_sound.then(|| Self { margin: lines[HEADER].marker.margin, rows })
    }

    pub fn says(&self, row: usize, column: usize) -> &'a str {
        self.rows[row][column].trim()
    }

    /// What its cells say, without the empty ones.
    fn column(&self, column: usize) -> Vec<&'a str> {
        (FIRST_ROW..self.rows.len()).map(|row| self.says(row, column)).filter(|cell| !cell.is_empty()).collect()
    }

    pub fn kinship(&self, side: &Self) -> Kinship {
        let columns = self.pair_columns(side);
        let mut shared = Vec::from_iter(columns.heirs.iter().enumerate().filter_map(|(old, new)| Some((old, (*new)?))));
        // A first column that only counts the rows says nothing about which is which.
        let counts = |column: usize| {
            self.column(column).iter().zip(1..).all(|(cell, n)| cell.trim_end_matches('.').parse() == Ok(n))
        };
        if shared.len() > 1 && counts(shared[0].0) {
            shared.remove(0);
        }
        let old = Vec::from_iter(
            (0..self.rows.len()).map(|row| Vec::from_iter(shared.iter().map(|it| self.says(row, it.0)))),
        );
        let new = Vec::from_iter(
            (0..side.rows.len()).map(|row| Vec::from_iter(shared.iter().map(|it| side.says(row, it.1)))),
        );
        let (rows, doubtful_rows) = pair_rows(&old, &new);
        Kinship { columns, rows, doubtful_rows }
    }

    /// By header, or else by what the cells say. An empty column under a new header is a new column.
    fn pair_columns(&self, side: &Self) -> Pairing {
        let mut columns = Pairing::new(self.rows[HEADER].len(), side.rows[HEADER].len());
        columns.by_key(|at| Some(self.says(HEADER, at)), |at| Some(side.says(HEADER, at)));
        let content = |table: &Self, at: usize| Some(table.column(at)).filter(|cells| !cells.is_empty());
        columns.by_unique_key(|at| content(self, at), |at| content(side, at));
        columns.in_place(|old, new| {
            let (old, new) = (self.column(old), HashSet::<&str>::from_iter(side.column(new)));
            !old.is_empty() && old.iter().filter(|cell| new.contains(*cell)).count() * 2 >= old.len()
        });
        columns
    }
}

/// The rows are given as their cells in the columns that both versions have.
fn pair_rows(old: &[Vec<&str>], new: &[Vec<&str>]) -> (Pairing, HashSet<usize>) {
    let mut rows = Pairing::new(old.len(), new.len());
    rows.pair_all(0..FIRST_ROW, 0..FIRST_ROW);
    let (all, name) =
        (rows.everything(), |row: &[&str]| row.first().filter(|it| !it.is_empty()).map(|it| (*it).to_owned()));
    rows.by_diff(&all, |row| Some(&old[row]), |row| Some(&new[row]));
    rows.by_key(|row| Some(&old[row]), |row| Some(&new[row]));
    rows.by_unique_key(|row| name(&old[row]), |row| name(&new[row]));
    let sure = rows.heirs.clone();
    rows.in_place(|was, is| Bag::of(&old[was].join(" ")).resembles(&Bag::of(&new[is].join(" "))));
    rows.in_place(|was, is| old[was].iter().zip(&new[is]).any(|(was, is)| was == is && !is.is_empty()));

    let mut counts = HashMap::<(usize, &str), usize>::default();
    old.iter().flat_map(|row| row.iter().copied().enumerate()).for_each(|cell| *counts.entry(cell).or_default() += 1);
    let keeps_something_telling = |was: usize, is: usize| {
        let mut cells = old[was].iter().zip(&new[is]).enumerate();
        let is_own = |column: usize, cell: &str| counts[&(column, cell)] == 1 && cell.contains(char::is_alphabetic);
        let keeps_name =
            old[was].first().zip(new[is].first()).is_some_and(|(was, is)| !was.is_empty() && is.contains(was));
        keeps_name || cells.any(|(column, (was, is))| was == is && is_own(column, was))
    };
    let guessed =
        rows.heirs.iter().enumerate().filter_map(|(was, heir)| Some((was, heir.filter(|_| sure[was].is_none())?)));
    let doubtful = guessed.filter(|&(was, is)| !keeps_something_telling(was, is)).map(|(was, _)| was).collect();
    (rows, doubtful)
}
