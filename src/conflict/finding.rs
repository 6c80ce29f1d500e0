//! Finds a conflict's lines in a text. Conflicts are known by their text, so an edit elsewhere does not disturb them.

use foldhash::{HashMap, HashSet};

use super::Conflict;
use crate::text::markdown::{is_blank, without_number};
use crate::text::plain_lines;

/// A note's text, indexed by its lines. Renumbering a list hides none of them.
pub struct Finder<'a> {
    pub(super) text: &'a str,
    pub(super) lines: Vec<&'a str>,
    rows_by_text: HashMap<String, Vec<usize>>,
    /// For each row, the first that reads the same.
    first_equal_rows: Vec<usize>,
}

/// A carriage return at the end of a file becomes part of a line end once another line follows it.
fn key(line: &str) -> String {
    without_number(line.trim_end_matches('\r'))
}

impl<'a> Finder<'a> {
    pub fn new(text: &'a str) -> Self {
        let lines = Vec::from_iter(plain_lines(text));
        let mut rows_by_text = HashMap::<_, Vec<_>>::default();
        let mut first_equal_rows = Vec::with_capacity(lines.len());
        for (row, line) in lines.iter().enumerate() {
            let equal_rows = rows_by_text.entry(key(line)).or_default();
            equal_rows.push(row);
            first_equal_rows.push(equal_rows[0]);
        }
        Self { text, lines, rows_by_text, first_equal_rows }
    }

    pub fn line(&self, row: usize) -> &'a str {
        self.lines[row]
    }

    pub fn rows_of(&self, line: &str) -> &[usize] {
        self.rows_by_text.get(&key(line)).map_or(&[], Vec::as_slice)
    }

    /// Where each of the conflict's lines stands, or `None` if one that is not blank is gone.
    pub fn find<By>(&self, conflict: &Conflict<By>) -> Option<Vec<usize>> {
        let starts = self.unbroken_starts(conflict);
        match starts.get(conflict.repeat).or(starts.last()) {
            Some(&start) => Some((start..start + conflict.shown.len()).collect()),
            None => self.find_apart(&conflict.shown),
        }
    }

    /// Those of its rows that are not blank, from the top.
    pub fn filled_rows<By>(&self, conflict: &Conflict<By>) -> Vec<usize> {
        let mut rows = self.find(conflict).unwrap_or_default();
        rows.retain(|&row| !is_blank(self.lines[row]));
        rows.sort_unstable();
        rows
    }

    /// Whether some line is in two of these conflicts. A choice in one would then change the other's versions.
    pub fn overlap<By>(&self, conflicts: &[Conflict<By>]) -> bool {
        let mut disputed = HashSet::default();
        !conflicts.iter().flat_map(|conflict| self.filled_rows(conflict)).all(|row| disputed.insert(row))
    }

    /// Makes the conflict name these rows, so that [`Self::find`] gives them.
    pub fn anchor<By>(&self, conflict: &mut Conflict<By>, rows: &[usize]) {
        // An empty last line with no line end is a row that the text does not have.
        let rows = &rows[..rows.partition_point(|&row| row < self.lines.len())];
        conflict.shown = rows.iter().map(|&row| self.lines[row].to_owned()).collect();
        let Some(&first) = rows.first() else { return };
        conflict.above = self.line_above(first).map(str::to_owned);
        conflict.repeat = self.unbroken_starts(conflict).iter().position(|&start| start == first).unwrap_or(0);
    }

    /// Where the conflict's lines stand together: below the line that it names, if they do so anywhere.
    fn unbroken_starts<By>(&self, Conflict { shown, above, .. }: &Conflict<By>) -> Vec<usize> {
        let rows = Vec::from_iter(shown.iter().map(|line| self.rows_of(line)));
        let Some(wanted) = rows.iter().map(|rows| rows.first().copied()).collect::<Option<Vec<_>>>() else {
            return Vec::new();
        };
        // The rarest of its lines leaves the fewest places to try.
        let rarest = rows.iter().enumerate().min_by_key(|(_, rows)| rows.len());
        let places =
            rarest.into_iter().flat_map(|(offset, rows)| rows.iter().filter_map(move |row| row.checked_sub(offset)));
        let starts = places.filter(|&start| self.first_equal_rows[start..].starts_with(&wanted));
        let (below_it, elsewhere): (Vec<_>, Vec<_>) =
            starts.partition(|&start| self.line_above(start) == above.as_deref());
        if below_it.is_empty() { elsewhere } else { below_it }
    }

    /// Each line in its first free place after the line before, or else in its first free place of all. So a line that
    /// both versions have must stand twice. A blank one counts only right after the line before.
    fn find_apart(&self, shown: &[String]) -> Option<Vec<usize>> {
        let (mut found, mut taken) = (Vec::<usize>::new(), HashSet::default());
        for line in shown {
            let row = if is_blank(line) {
                let is_gap = |row: &usize| self.lines.get(*row).is_some_and(|it| is_blank(it)) && !taken.contains(row);
                found.last().map(|row| row + 1).filter(is_gap)
            } else {
                let rows = self.rows_of(line);
                let (above, below) = rows.split_at(rows.partition_point(|row| Some(row) <= found.last()));
                Some(*below.iter().chain(above).find(|row| !taken.contains(*row))?)
            };
            found.extend(row);
            taken.extend(row);
        }
        Some(found)
    }

    fn line_above(&self, row: usize) -> Option<&'a str> {
        self.lines[..row].iter().copied().rfind(|line| !is_blank(line))
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::conflict::ConflictKind;

    #[test]
    fn a_line_that_a_conflict_shows_twice_is_not_found_in_one_row() {
        let conflict = Conflict::<()>::new(ConflictKind::Line, "- call\n- water\n- water\n- call", []);
        let note = "## Mon\n- water\n- call\n## Tue\n- water\n";
        assert_eq!(Finder::new(note).find(&conflict), None);
        assert_eq!(Finder::new(&format!("{note}- call\n")).find(&conflict), Some(vec![2, 4, 1, 5]));
    }
}
