//! A table as cells, and which of its rows and columns another version's are.

use foldhash::{HashMap, HashSet};

use crate::merge::body::Line;
use crate::merge::pairing::Pairing;
use crate::text::days::names_a_day;
use crate::text::likeness::Bag;
use crate::text::markdown::is_table_row;

/// The header and the delimiter come before the rows of the body.
pub const HEADER: usize = 0;
pub const DELIMITER: usize = 1;
const FIRST_ROW: usize = 2;
/// Two rows or two columns may have fewer words than this in common by chance.
const TELLING_WORDS: usize = 3;

pub struct Table<'a> {
    /// The indent or quote marks before each row.
    pub margin: &'a str,
    /// Its header starts with no bar.
    pub is_bare: bool,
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
        is_sound.then(|| Self {
            margin: lines[HEADER].marker.margin,
            is_bare: !is_table_row(lines[HEADER].content()),
            rows,
        })
    }

    pub fn says(&self, row: usize, column: usize) -> &'a str {
        self.rows[row][column].trim()
    }

    /// What its cells say, without the empty ones.
    fn column(&self, column: usize) -> Vec<&'a str> {
        (FIRST_ROW..self.rows.len()).map(|row| self.says(row, column)).filter(|cell| !cell.is_empty()).collect()
    }

    /// What became of these columns and rows in `side`. `other` is the other side's table.
    pub fn kinship(&self, side: &Self, other: &Self) -> Kinship {
        let columns = self.pair_columns(side, other);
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
    fn pair_columns(&self, side: &Self, other: &Self) -> Pairing {
        let mut columns = Pairing::new(self.rows[HEADER].len(), side.rows[HEADER].len());
        columns.by_key(|at| Some(self.says(HEADER, at)), |at| Some(side.says(HEADER, at)));
        let by_header = columns.heirs.clone();
        let content = |table: &Self, at: usize| Some(table.column(at)).filter(|cells| !cells.is_empty());
        columns.by_unique_key(|at| content(self, at), |at| content(side, at));
        columns.in_place(|old, new| {
            let kept = self.kept_cells(old, side, new).len();
            kept > 0 && kept * 2 >= self.column(old).len()
        });
        // If the other side has changed the header too, a wrong guess shows as a conflict in the header.
        let other_has = |old: usize| other.rows[HEADER].iter().any(|cell| cell.trim() == self.says(HEADER, old));
        for old in (0..by_header.len()).filter(|&old| by_header[old].is_none() && other_has(old)) {
            if columns.heirs[old].is_some_and(|new| !self.is_renamed(old, side, new)) {
                columns.unpair(old);
            }
        }
        columns
    }

    fn kept_cells(&self, old: usize, side: &Self, new: usize) -> Vec<&'a str> {
        let in_new = HashSet::<&str>::from_iter(side.column(new));
        self.column(old).into_iter().filter(|cell| in_new.contains(cell)).collect()
    }

    /// For a column that has like cells under another header. The rent may be the same each month, and a figure or two
    /// may stand in any column.
    fn is_renamed(&self, old: usize, side: &Self, new: usize) -> bool {
        let (was, is) = (self.says(HEADER, old), side.says(HEADER, new));
        let are_two_days = names_a_day(was).zip(names_a_day(is)).is_some_and(|(was, is)| !is.starts_with(was));
        let kept = HashSet::from_iter(self.kept_cells(old, side, new));
        let weight =
            kept.iter().map(|cell| if cell.contains(char::is_alphabetic) { Bag::of(cell).count() + 1 } else { 1 });
        !are_two_days && (is_reworded(was, is) || is_reworded(is, was) || weight.sum::<usize>() >= TELLING_WORDS)
    }
}

/// Whether a name still has all of its words, or two in three of a longer one. `Room 1` is not `Room 12`.
fn is_reworded(was: &str, is: &str) -> bool {
    !was.is_empty() && Bag::of(was).missing_from(&Bag::of(is)) <= was.split_whitespace().count() / 3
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
        let Some((old_name, new_name)) = old[was].first().zip(new[is].first()) else { return false };
        let is_own = |column: usize, cell: &str| counts[&(column, cell)] == 1 && cell.contains(char::is_alphabetic);
        let cells = old[was].iter().zip(&new[is]).enumerate();
        let kept = cells.filter(|(column, (was, is))| was == is && is_own(*column, was));
        let words: usize = kept.map(|(_, (cell, _))| Bag::of(cell).count()).sum();
        // Two people may well live in one town. A first cell that other rows have too is no name, but a state or a kind.
        let has_another_name =
            !old_name.is_empty() && counts[&(0, *old_name)] == 1 && !counts.contains_key(&(0, *new_name));
        let is_only_renamed = words >= TELLING_WORDS && old[was][1..] == new[is][1..];
        is_reworded(old_name, new_name) || if has_another_name { is_only_renamed } else { words > 0 }
    };
    let guessed =
        rows.heirs.iter().enumerate().filter_map(|(was, heir)| Some((was, heir.filter(|_| sure[was].is_none())?)));
    let doubtful = guessed.filter(|&(was, is)| !keeps_something_telling(was, is)).map(|(was, _)| was).collect();
    (rows, doubtful)
}
