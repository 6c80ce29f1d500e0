//! Pads a table's cells as a formatter does.

use unicode_width::UnicodeWidthStr;

use super::table::{DELIMITER, HEADER, Table};

/// The fewest dashes that a formatter writes.
const NARROWEST: usize = 3;

pub fn is_padded(table: &Table) -> bool {
    table
        .rows
        .iter()
        .all(|row| row.iter().zip(&table.rows[HEADER]).all(|(cell, header)| cell.width() == header.width()))
}

/// Each cell comes with the number of its row.
pub fn pad_column(cells: &mut [(usize, &mut String)]) {
    let filled = cells.iter().filter(|(row, _)| *row != DELIMITER);
    let widest = filled.map(|(_, cell)| cell.trim().width()).fold(NARROWEST, usize::max);
    for (row, cell) in cells {
        let said = cell.trim();
        let end = |is_aligned: bool| if is_aligned { ':' } else { '-' };
        **cell = match *row {
            DELIMITER => {
                format!(" {}{}{} ", end(said.starts_with(':')), "-".repeat(widest - 2), end(said.ends_with(':')))
            }
            _ => format!(" {said}{} ", " ".repeat(widest - said.width())),
        };
    }
}
