//! Lines and words as they are compared between saves.

use std::collections::HashSet;

use crate::text::likeness::Bag;
use crate::text::markdown::without_number;
use crate::text::plain_lines;

/// A line as it counts here: without its line end, and without its number in a list.
pub fn key(line: &str) -> String {
    without_number(plain_lines(line).next().unwrap_or_default())
}

pub fn keys(text: &str) -> HashSet<String> {
    plain_lines(text).map(key).collect()
}

/// A line feed comes before each line, or the marks of whichever line led would not count.
pub fn words<S: AsRef<str>>(lines: impl IntoIterator<Item = S>) -> Bag {
    Bag::of(&lines.into_iter().fold(String::new(), |text, line| text + "\n" + line.as_ref()))
}
