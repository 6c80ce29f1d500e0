//! Credentials in tables, where the label heads their row or their column.

use super::Span;
use super::labels::{Kind, Label, is_pin, starts_with_purpose};
use super::values::{is_description, is_mixed, looks_like_password, looks_random, value_at};
use crate::text::offset;

/// What stands between cells, in the order in which a line is tried.
const SEPARATORS: [&str; 6] = ["|", "│", "\t", "  ", ";", ","];
/// The others occur in prose and code too, so there a value must look like a password.
const ONLY_IN_TABLES: [&str; 2] = ["|", "│"];
/// In bytes. A longer cell is a sentence that mentions a label.
const LONGEST_LABEL: usize = 64;

/// The table that is being read.
struct Table {
    separator: &'static str,
    /// What each column holds, by its header.
    columns: Vec<Option<Kind>>,
}

pub fn values(text: &str, labels: &[Label]) -> Vec<Span> {
    let labels = &Vec::from_iter(labels.iter().filter(|label| label.kind != Kind::Account).cloned());
    let mut spans = Vec::new();
    let mut table: Option<Table> = None;
    let mut lines = text.lines().take_while(|_| !labels.is_empty()).peekable();
    while let Some(line) = lines.next() {
        table = table.filter(|table| line.trim().contains(table.separator) || is_rule(line));
        let own = within(labels, text, line);
        if is_rule(line) || own.is_empty() && table.is_none() {
            continue;
        }
        let separator = || SEPARATORS.into_iter().find(|separator| line.trim().contains(separator));
        let Some(separator) = table.as_ref().map(|table| table.separator).or_else(separator) else { continue };
        let cells = cells(line, separator);
        let kinds: Vec<Option<Kind>> = cells.iter().map(|cell| label_of(text, cell, own)).collect();
        let is_strict = !ONLY_IN_TABLES.contains(&separator);
        let over_rule = lines.peek().is_some_and(|next| is_rule(next));

        let mut row_kind = None;
        let mut in_row = Vec::new();
        for (column, (cell, kind)) in cells.iter().zip(&kinds).enumerate() {
            let is_next = column > 0 && kinds[column - 1].is_some();
            // Beside a label there may be another column's header, or a remark.
            let may_be_word = is_next && !is_strict && (cells.len() == 2 || column == 1 && !over_rule);
            let is_header = over_rule && table.is_none();
            in_row.extend(row_kind.and_then(|kind| value_in(text, cell, kind, may_be_word && !is_header)));
            row_kind = kind.or(row_kind.filter(|_| !is_strict));
        }
        let columns = table.iter().flat_map(|table| &table.columns);
        spans.extend(columns.zip(&cells).filter_map(|(kind, cell)| value_in(text, cell, (*kind)?, !is_strict)));
        let starts_table = table.is_none() && (over_rule || !follows_row(text, line, separator));
        if starts_table && in_row.is_empty() && kinds.iter().any(Option::is_some) {
            table = Some(Table { separator, columns: kinds });
        }
        spans.extend(in_row);
    }
    spans
}

/// The line under a header.
fn is_rule(line: &str) -> bool {
    line.contains(['-', '─', '=']) && line.chars().all(|c| " \t>|+:-=─│┼├┤".contains(c))
}

/// Whether the line above belongs to the same table, so that this one is not its header.
fn follows_row(text: &str, line: &str, separator: &str) -> bool {
    let above = text[..offset(text, line)].lines().rev().take(2).find(|above| !is_rule(above));
    ONLY_IN_TABLES.contains(&separator) && above.is_some_and(|above| above.contains(separator))
}

fn cells<'a>(line: &'a str, separator: &str) -> Vec<&'a str> {
    let row = line.trim_start_matches([' ', '>']).trim_end().trim_matches(['|', '│']);
    let cells = row.split(separator).map(|cell| cell.trim().trim_matches('*'));
    cells.filter(|cell| separator != "  " || !cell.is_empty()).collect()
}

fn within<'a>(labels: &'a [Label], text: &str, part: &str) -> &'a [Label] {
    let before = |at: usize| labels.partition_point(|label| label.at.start < at);
    &labels[before(offset(text, part))..before(offset(text, part) + part.len())]
}

/// "Admin password" and "Password for staging" are labels. "Password reset" is none.
fn label_of(text: &str, cell: &str, labels: &[Label]) -> Option<Kind> {
    let end = offset(text, cell) + cell.len();
    let names_value = |label: &&Label| {
        let rest = text.get(label.at.end..end).unwrap_or_default().trim_matches([' ', '`', '"', ':', '：']);
        rest.is_empty() || rest.starts_with(['(', '（']) || starts_with_purpose(rest)
    };
    let may_be_label = cell.len() <= LONGEST_LABEL && !looks_like_password(cell);
    within(labels, text, cell).iter().filter(|_| may_be_label).find(names_value).map(|label| label.kind)
}

fn value_in(text: &str, cell: &str, kind: Kind, may_be_word: bool) -> Option<Span> {
    let (start, end) = (offset(text, cell), offset(text, cell) + cell.len());
    let at = value_at(&text[..end], start);
    let value = &text[at.clone()];
    let fills_cell = !text[at.end..end].contains(char::is_alphanumeric);
    let sure = match kind {
        Kind::Password => fills_cell && looks_like_password(value),
        Kind::Key => fills_cell && looks_random(value) && looks_like_password(value),
        Kind::Ambiguous | Kind::Account | Kind::Pin => false,
    };
    let possible = match kind {
        Kind::Password if may_be_word => is_mixed(value) || fills_cell && value.chars().count() >= 4,
        Kind::Password | Kind::Ambiguous => looks_like_password(value),
        Kind::Account => false,
        Kind::Pin => may_be_word && is_pin(value),
        Kind::Key => looks_random(value) || value.len() >= 12 && looks_like_password(value),
    };
    (possible && !is_description(value)).then_some(Span { at, kind: kind.name(), sure })
}
