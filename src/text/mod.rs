//! A note's text as lines, words and properties. Pure.
//!
//! The weave reads stored histories through `file`, `frontmatter`, `markdown`, `words`, `property`, `stamps`, `likeness::Bag`,
//! `script::is_han` and `diff::fixed_hunks`, so what those return is part of the stored format. Add functions, and change none.

pub mod days;
pub mod diff;
mod file;
pub mod frontmatter;
pub mod likeness;
pub mod line_end;
pub mod markdown;
mod private;
pub mod property;
#[cfg(test)]
pub mod samples;
pub mod script;
pub mod sentences;
pub mod stamps;
pub mod words;

pub use file::{Style, Text, in_style_of, is_fence, joined, offset, plain_lines, plain_text, same_lines};
pub use private::{covers, private_spans};
