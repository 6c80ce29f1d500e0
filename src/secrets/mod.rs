//! Finds credentials in text, and takes them out.
//!
//! This runs on every prompt, where compiling a set of regular expressions would cost more than the scan. That rules out
//! the crates that carry a scanner's published rules: they compile all of them at their start. `rules` has ours.

mod addresses;
mod codes;
mod commands;
mod files;
mod fragments;
mod key_blocks;
mod labels;
mod removed;
mod rules;
mod tables;
mod tokens;
mod values;

use std::ops::Range;

pub use codes::without_one_time_codes;
pub use files::is_credential_file;
pub use fragments::Whole;
pub use removed::Removed;

pub use crate::text::private_spans;

const REDACTED: &str = "[redacted]";
const PRIVATE: &str = "[private]";

/// Where a credential is. Its value is never kept.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Finding {
    /// Counted from 1.
    pub line: usize,
    pub kind: &'static str,
}

struct Span {
    at: Range<usize>,
    kind: &'static str,
    /// False for what may be an ordinary word: worth hiding from a capture, not worth an alarm.
    sure: bool,
}

/// The credentials in a text, in order.
pub fn find(text: &str) -> Vec<Finding> {
    let (mut line, mut counted) = (1, 0);
    let sure = credentials(text).into_iter().filter(|span| span.sure);
    sure.map(|span| {
        line += text[counted..span.at.start].matches('\n').count();
        counted = span.at.start;
        Finding { line, kind: span.kind }
    })
    .collect()
}

/// The same for a file's bytes. Windows' own tools save scripts as UTF-16.
pub fn find_in_file(bytes: &[u8]) -> Vec<Finding> {
    find(&encoding_rs::UTF_8.decode(bytes).0)
}

/// The text without its `<private>` spans and without anything that may be a credential.
pub fn redact(text: &str) -> String {
    hide(text, |_| true)
}

/// The text without its `<private>` spans and without what [`find`] reports.
pub fn mask(text: &str) -> String {
    hide(text, |span| span.sure)
}

fn hide(text: &str, hidden: impl Fn(&Span) -> bool) -> String {
    let public = replaced(text, private_spans(text), PRIVATE);
    replaced(&public, credentials(&public).into_iter().filter(hidden).map(|span| span.at), REDACTED)
}

/// `places` are sorted, and none overlaps another.
fn replaced(text: &str, places: impl IntoIterator<Item = Range<usize>>, mark: &str) -> String {
    let (mut clean, mut copied) = (String::with_capacity(text.len()), 0);
    for place in places {
        clean.extend([&text[copied..place.start], mark]);
        copied = place.end;
    }
    clean + &text[copied..]
}

/// Sorted, and none overlaps another.
fn credentials(text: &str) -> Vec<Span> {
    let labels = labels::find(text);
    merged(rules::RULES.iter().flat_map(|rule| (rule.scan)(text, &labels)).collect())
}

fn merged(mut spans: Vec<Span>) -> Vec<Span> {
    spans.sort_by_key(|span| (span.at.start, !span.sure));
    spans.dedup_by(|next, kept| {
        let overlaps = next.at.start < kept.at.end;
        if overlaps {
            kept.at.end = kept.at.end.max(next.at.end);
            kept.sure |= next.sure;
        }
        overlaps
    });
    spans
}

#[cfg(test)]
mod tests;
