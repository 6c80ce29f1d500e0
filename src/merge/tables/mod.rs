//! Merges two edits of a table by column, row and cell.

mod layout;
mod table;

use std::ops::Range;

use foldhash::HashSet;

use self::table::{DELIMITER, HEADER, Table};
use super::body::{Body, Kind};
use super::order::{Places, line_up};
use super::rewrite::{Rewrite, both_versions};
use super::three::{Side, Sides, Three};
use super::trace::Versions;
use super::{blocks, merge_cleanly};
use crate::conflict::{Conflict, ConflictKind};

pub fn merge_tables(versions: &Versions, rewrite: &mut Rewrite) {
    for lines in blocks::changed_twice(versions, table_at) {
        let tables = versions.bodies.as_ref().zip(lines.clone()).map(|(body, lines)| Table::parse(&body.lines[lines]));
        let header = |side: Side| versions.bodies[side].lines[lines[side].start].key;
        if let Some(tables) = tables.transpose() {
            let (text, conflicts) = TableMerge::new(tables).finish();
            rewrite.settle(&versions.bodies, &lines, &text);
            rewrite.conflicts.extend(conflicts);
        } else if header(Side::Earlier) != header(Side::Later) {
            // Merged as text, a row would stand under columns that it was not written for.
            rewrite.show_both(&versions.bodies, &lines);
        }
    }
}

fn table_at(body: &Body, line: usize) -> Option<Range<usize>> {
    let family = (body.lines[line].kind == Kind::TableHead).then(|| body.family(line))?;
    Some(line..line + family.take_while(|&row| body.lines[row].kind.is_in_table()).count())
}

/// A row of the merged table. Each cell has a reading for each side, and they differ where the sides do not merge.
struct Row {
    places: Places,
    cells: Vec<Sides<String>>,
}

struct TableMerge<'a> {
    tables: Three<Table<'a>>,
    columns: Vec<Places>,
    rows: Vec<Places>,
    doubtful_rows: Sides<HashSet<usize>>,
    /// Whether a cell could not keep the padding that a side gave it.
    is_ragged: bool,
}

/// The side that deleted a row or column, if one did.
fn deleter(places: Places) -> Option<Side> {
    Side::BOTH.into_iter().find(|&side| places.base.is_some() && places[side].is_none())
}

impl<'a> TableMerge<'a> {
    fn new(tables: Three<Table<'a>>) -> Self {
        let Sides { earlier, later } = Sides::new(|side| tables.base.kinship(&tables[side], &tables[side.other()]));
        let header = |side: Side, column: usize| tables[side].says(HEADER, column);
        let columns = line_up(&Sides { earlier: earlier.columns, later: later.columns }, header).items;
        let filled = |side: Side, row: usize| {
            Vec::from_iter(tables[side].rows[row].iter().map(|cell| cell.trim()).filter(|cell| !cell.is_empty()))
        };
        let rows = line_up(&Sides { earlier: earlier.rows, later: later.rows }, filled).items;
        let doubtful_rows = Sides { earlier: earlier.doubtful_rows, later: later.doubtful_rows };
        Self { tables, columns, rows, doubtful_rows, is_ragged: false }
    }

    fn cell(&self, row: Places, column: Places) -> Three<Option<&'a str>> {
        self.tables.as_ref().zip(row.zip(column)).map(|(table, (row, column))| Some(table.rows[row?][column?]))
    }

    fn has_written(&self, side: Side, row: Places, column: Places) -> bool {
        let cell = self.cell(row, column).map(|cell| cell.map(str::trim).unwrap_or_default());
        row.base != Some(DELIMITER) && !cell[side].is_empty() && cell[side] != cell.base
    }

    fn finish(mut self) -> (String, Vec<Conflict<Side>>) {
        // What one side deleted stays if the other wrote in it.
        let (mut columns, mut rows) = (self.columns.clone(), self.rows.clone());
        columns.retain(|&it| {
            deleter(it).is_none_or(|by| self.rows.iter().any(|&row| self.has_written(by.other(), row, it)))
        });
        rows.retain(|&it| {
            deleter(it).is_none_or(|by| columns.iter().any(|&column| self.has_written(by.other(), it, column)))
        });
        let mut rows = Vec::from_iter(rows.into_iter().map(|row| self.merge_row(row, &columns)));
        if self.is_ragged && Side::BOTH.into_iter().any(|side| layout::is_padded(&self.tables[side])) {
            for column in 0..columns.len() {
                let cells = rows.iter_mut().enumerate().map(|(at, row)| (at, &mut row.cells[column]));
                layout::pad_column(&mut Vec::from_iter(
                    cells.flat_map(|(at, it)| [(at, &mut it.earlier), (at, &mut it.later)]),
                ));
            }
        }
        let (text, mut conflicts) = self.render(&rows, |_| true);
        for by in Side::BOTH.into_iter().filter(|&side| columns.iter().any(|&column| deleter(column) == Some(side))) {
            let (without, _) = self.render(&rows, |at| deleter(columns[at]) != Some(by));
            conflicts.push(Conflict::new(ConflictKind::Block, &text, [(by.other(), text.clone()), (by, without)]));
        }
        (text, conflicts)
    }

    /// No cell is written into a row that may be another one.
    fn merge_row(&mut self, places: Places, columns: &[Places]) -> Row {
        let is_guess = |side: Side| {
            let is_doubtful = places.base.is_some_and(|old| self.doubtful_rows[side].contains(&old));
            let wrote_otherwise = |&column: &Places| {
                let cell = self.cell(places, column).map(|cell| cell.map(str::trim));
                self.has_written(side.other(), places, column) && cell.earlier != cell.later
            };
            is_doubtful && columns.iter().any(wrote_otherwise)
        };
        let is_guess = deleter(places).is_none() && Side::BOTH.into_iter().any(is_guess);
        self.is_ragged |= is_guess;
        let cell = |&column: &Places| match self.cell(places, column) {
            cell if is_guess => Sides::new(|side| cell[side].unwrap_or(" ").to_owned()),
            cell => self.merge_cell(cell, places.base == Some(DELIMITER)),
        };
        Row { places, cells: columns.iter().map(cell).collect() }
    }

    fn merge_cell(&mut self, cell: Three<Option<&str>>, is_delimiter: bool) -> Sides<String> {
        let both = |text: &str| Sides::new(|_| text.to_owned());
        let Some((earlier, later)) = cell.earlier.zip(cell.later) else {
            self.is_ragged |= cell.earlier.or(cell.later).is_none();
            return both(cell.earlier.or(cell.later).unwrap_or(" "));
        };
        let cell = Three::new(cell.base.unwrap_or_default(), earlier, later);
        if let Some(text) = cell.one_sided() {
            return both(text);
        }
        self.is_ragged = true;
        let said = cell.map(str::trim);
        if is_delimiter {
            let alignments = said.map(|cell| (cell.starts_with(':'), cell.ends_with(':')));
            return both(if alignments.later == alignments.base && alignments.earlier != alignments.base {
                earlier
            } else {
                later
            });
        }
        let merged = merge_cleanly(said.base, said.earlier, said.later).filter(|text| !text.contains('\n'));
        merged.map_or_else(|| Sides::new(|side| cell[side].to_owned()), |text| both(&format!(" {text} ")))
    }

    /// A row that reads two ways shows twice. A table has one header, so the second reading of that is its first row.
    fn render(&self, rows: &[Row], has_column: impl Fn(usize) -> bool) -> (String, Vec<Conflict<Side>>) {
        let margins = self.tables.as_ref().map(|table| table.margin);
        let margin = margins.one_sided().unwrap_or(margins.later);
        let is_bare = self.tables.as_ref().map(|table| table.is_bare).one_sided() == Some(true);
        let (mut lines, mut conflicts) = (Vec::new(), Vec::new());
        let mut other_header = None;
        for row in rows {
            let mut texts = Sides::new(|side| {
                let cells =
                    row.cells.iter().enumerate().filter(|(at, _)| has_column(*at)).map(|(_, cell)| cell[side].as_str());
                let inner = Vec::from_iter(cells).join("|");
                // An empty cell at either end would be lost without its bar.
                let is_bare = is_bare && inner.contains('|') && inner.trim().trim_matches('|') == inner.trim();
                if is_bare { format!("{margin}{}", inner.trim()) } else { format!("{margin}|{inner}|") }
            });
            deleter(row.places).into_iter().for_each(|by| texts[by].clear());
            let texts = Sides::new(|side| texts[side].as_str());
            if let Some(header) = other_header.take() {
                let versions = [&lines[HEADER], &header].map(|header| format!("{header}\n{}", texts.later));
                lines.extend([texts.later.to_owned(), header]);
                conflicts.push(Conflict::new(
                    ConflictKind::Line,
                    &lines.join("\n"),
                    Side::BOTH.into_iter().zip(versions),
                ));
            } else if texts.earlier == texts.later {
                lines.push(texts.later.to_owned());
            } else if row.places.base == Some(HEADER) {
                lines.push(texts.earlier.to_owned());
                other_header = Some(texts.later.to_owned());
            } else {
                let (shown, conflict) = both_versions(texts.with_base(""), false);
                lines.push(shown);
                conflicts.push(conflict);
            }
        }
        (lines.join("\n"), conflicts)
    }
}

#[cfg(test)]
mod tests {
    use crate::merge::examples::{lists, merged, merges, shows_both};

    /// Rows are parted by `/` and cells by commas.
    fn table(rows: &str) -> String {
        let mut lines =
            Vec::from_iter(rows.split('/').map(|row| format!("| {} |\n", row.replace(',', " | ").replace("  ", " "))));
        lines.insert(1, format!("|{}\n", "---|".repeat(rows.split('/').next().unwrap().split(',').count())));
        lines.concat().replace("|  |", "| |")
    }

    #[test]
    fn a_new_row_and_an_edited_cell_follow_their_columns() {
        let [base, swapped, edited] =
            ["Host,Role/oak,mail", "Role,Host/mail,oak", "Host,Role/oak,news/ash,photos"].map(table);
        merges([&base, &swapped, &edited], &table("Role,Host/news,oak/photos,ash"));
    }

    #[test]
    fn a_row_that_was_rewritten_stays_below_a_new_one() {
        let [base, rewritten, added] =
            ["Host,Role/oak,mail/ash,news", "Host,Role/oak,mail/elm,chat", "Host,Role/oak,mail/fir,dns/ash,news"]
                .map(table);
        merges([&base, &rewritten, &added], &table("Host,Role/oak,mail/fir,dns/elm,chat"));
    }

    #[test]
    fn so_do_they_in_a_table_without_outer_bars() {
        let (base, wider) = ("Who | Jan\n---|---\nIda | 1\n", "Who | Dec | Jan\n---|---|---\nIda | 3 | 1\n");
        merges([base, wider, &format!("{base}Tom | 400\n")], &format!("{wider}Tom | | 400\n"));
    }

    #[test]
    fn a_table_with_a_stray_bar_shows_twice_if_its_header_changed() {
        let texts = ["Who,Jan/[[Ida|I]],1", "Who,Dec,Jan/[[Ida|I]],3,1", "Who,Jan/[[Ida|I]],1/Tom,400"].map(table);
        shows_both(texts.each_ref().map(String::as_str));
    }

    #[test]
    fn a_figure_does_not_pass_to_another_empty_column() {
        let [base, march, figure] = ["Who,Jan,Feb/Ida,,3", "Who,Feb,Mar/Ida,3,", "Who,Jan,Feb/Ida,400,3"].map(table);
        let both = table("Who,Jan,Feb,Mar/Ida,400,3,");
        lists([&base, &march, &figure], &both, &[&both, &march]);
    }

    #[test]
    fn nor_to_one_that_has_a_figure_in_common_or_is_another_months() {
        for [old, new, cells] in
            [["Rent", "Food", "Ida,50/"], ["Jan", "Mar", "Ida,50/Tom,70/Eva,20/"], ["Q1", "Q2", "Ida,5/Tom,7/Eva,2/"]]
        {
            let [base, replaced, figure] = [(old, ""), (new, ""), (old, "400")]
                .map(|(header, figure)| table(&format!("Who,{header}/{cells}Leo,{figure}")));
            let merged = merged([&base, &replaced, &figure]);
            let [conflict] = &merged.conflicts[..] else { panic!("{}", merged.text) };
            let with_figure = conflict.versions.iter().find(|it| it.text.contains("400")).unwrap();
            assert!(with_figure.text.lines().next().unwrap().ends_with(&format!("| {old} |")), "{}", merged.text);
        }
    }

    #[test]
    fn a_column_or_a_row_with_enough_of_its_own_is_followed_to_its_new_name() {
        for texts in [
            [
                "Who,Town/Ida,Riga/Tom,Oslo/Leo,",
                "Who,Home/Ida,Riga/Tom,Oslo/Leo,",
                "Who,Town/Ida,Riga/Tom,Oslo/Leo,Bern",
            ],
            ["Who,Rent/Ida,50/Leo,", "Who,Rent due/Ida,50/Leo,", "Who,Rent/Ida,50/Leo,Bern"],
            [
                "Host,Role,Town/oak,our old mail,",
                "Host,Role,Town/elm,our old mail,",
                "Host,Role,Town/oak,our old mail,Bern",
            ],
        ] {
            let [base, renamed, filled] = texts.map(table);
            merges([&base, &renamed, &filled], &table(&format!("{}Bern", texts[1])));
        }
    }

    #[test]
    fn a_value_does_not_pass_to_another_person_from_the_same_town() {
        for [old, new] in [["Ida", "Tom"], ["Room 1", "Room 12"]] {
            let [base, replaced] = [old, new].map(|name| table(&format!("Who,Town/{name},Riga/Leo,Oslo")));
            let [theirs, own] = [format!("{new},Riga,"), format!("{old},Riga,555")];
            let [both, theirs, own] = [&format!("{theirs}/{own}"), &theirs, &own]
                .map(|rows| table(&format!("Who,Town,Phone/{rows}/Leo,Oslo,")));
            lists([&base, &replaced, &own], &both, &[&theirs, &own]);
        }
    }

    #[test]
    fn a_cell_does_not_pass_to_a_row_that_only_looks_alike() {
        let [base, tom, paid] =
            ["Who,Due,Paid/Ida,50,/Leo,50,", "Who,Due,Paid/Tom,50,/Leo,50,", "Who,Due,Paid/Ida,50,yes/Leo,50,"]
                .map(table);
        lists([&base, &tom, &paid], &table("Who,Due,Paid/Tom,50,/Ida,50,yes/Leo,50,"), &[&tom, &paid]);
    }
}
