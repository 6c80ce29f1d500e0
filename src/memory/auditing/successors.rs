//! Facts that each replaced the same older one, as happens when two devices supersede it while apart.

use super::page::Page;
use super::{Fault, Finding};
use crate::memory::markdown::fact_lines;
use crate::memory::markdown::outline::Line;

pub fn find(page: &Page) -> Vec<Finding> {
    let rivals = fact_lines::rivals(&page.outline).into_iter();
    let finding = |[line, other]: [Line; 2]| {
        let message = format!(
            "this fact and the one in line {} both replaced one older fact; strike one through",
            page.line_of(other.start)
        );
        page.finding(Fault::Contradiction, line.start, message)
    };
    rivals.map(finding).collect()
}
