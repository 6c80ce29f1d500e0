//! The lines by which a text shows which versions of a note its author has seen.

use std::collections::HashSet;

use crate::text::Text;
use crate::text::line_end::split_end;
use crate::text::markdown::{heading_level, is_label, says_something, split_marker};

/// What a body line says, unless two devices may well each have written that: a heading, a label or a tick.
pub fn telling(line: &str) -> Option<&str> {
    let line = split_end(line).0;
    (says_something(line) && heading_level(line).is_none() && !is_label(line)).then(|| split_marker(line).1.trim_end())
}

/// Without the properties, which plugins set alike on every device.
pub fn telling_lines(text: &str) -> HashSet<String> {
    Text::parse(text).lines.iter().filter_map(|line| telling(line)).map(str::to_owned).collect()
}
