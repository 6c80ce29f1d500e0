//! Facts that each replaced the same older one, as happens when two devices supersede it while apart.

use super::Finding;
use super::page::Page;
use crate::memory::markdown::fact_lines;
use crate::memory::markdown::outline::Line;

pub fn find(page: &Page) -> Vec<Finding> {
    let finding = |[line, other]: [Line; 2]| {
        let message = format!(
            "this fact and the one in line {} both replaced one older fact; strike one through",
            page.line_of(other.start)
        );
        Finding { message, ..Finding::of_pair([(page, line.start, ""), (page, other.start, "")]) }
    };
    fact_lines::rivals(&page.outline).into_iter().map(finding).collect()
}
