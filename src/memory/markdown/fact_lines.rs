//! How a fact stands in a note: under which headings, with its date, and struck through once it is replaced.

use jiff::civil::Date;

use super::names::is_one_of;
use super::outline::{Outline, date_in, item_text};

pub const SUPERSEDED: &str = "(superseded";

/// In English, Russian and Chinese.
pub const PROFILE_HEADINGS: [&str; 3] = ["preferences", "предпочтения", "偏好"];
pub const DECISION_HEADINGS: [&str; 3] = ["decisions", "решения", "决定"];
pub const CONSTRAINT_HEADINGS: [&str; 3] = ["pub constraints", "ограничения", "约束"];
pub const OTHER_HEADINGS: [&str; 3] = ["facts", "факты", "事实"];

/// Whether a note has a section for decisions, constraints or remembered facts, as a project's note does.
pub fn has_own_section(outline: &Outline) -> bool {
    let headings = [DECISION_HEADINGS, CONSTRAINT_HEADINGS, OTHER_HEADINGS];
    outline.lines().filter_map(|line| line.heading()).any(|(_, words)| is_one_of(words, headings.as_flattened()))
}

/// The date and the words of `- 2026-03-14: words`.
pub fn dated(line: &str) -> Option<(Date, &str)> {
    let (date, said) = item_text(line).split_at_checked(10)?;
    Some((date_in(date)?, said.strip_prefix(':')?.trim()))
}

/// The words of a line that is struck through whole, by `remember` or by hand.
pub fn superseded(line: &str) -> Option<&str> {
    let (said, after) = item_text(line).strip_prefix("~~")?.split_once("~~")?;
    let after = after.trim();
    (!said.is_empty() && (after.is_empty() || after.starts_with(SUPERSEDED)))
        .then(|| dated(said).map_or(said, |(_, said)| said))
}
