//! Masks a piece of a note by what it is in the whole: a line inside a private span has no tag of its own.

use std::collections::HashMap;
use std::ops::Range;

use super::{PRIVATE, REDACTED, credentials, mask, private_spans, replaced};
use crate::text::offset;

/// A note, as far as masking its pieces needs it.
pub struct Whole<'a> {
    /// How each line is shown. Empty if the note hides nothing.
    shown: HashMap<&'a str, String>,
}

impl<'a> Whole<'a> {
    pub fn of(note: &'a str) -> Self {
        let note = note.trim_start_matches('\u{feff}');
        let public = replaced(note, line_by_line(note, private_spans(note)), PRIVATE);
        let sure = credentials(&public).into_iter().filter(|span| span.sure).map(|span| span.at);
        let masked = replaced(&public, line_by_line(&public, sure), REDACTED);
        let mut shown = HashMap::new();
        for (line, masked) in note.lines().zip(masked.lines()).take_while(|_| masked != note) {
            // A line that also stands in the open is no secret.
            if line == masked || !shown.contains_key(line) {
                shown.insert(line, masked.to_owned());
            }
        }
        Self { shown }
    }

    /// `piece` is whole lines, of this version of the note or of another.
    pub fn mask(&self, piece: &str) -> String {
        if self.shown.is_empty() {
            return mask(piece);
        }
        let lines = piece.split_inclusive('\n').flat_map(|ended| {
            let line = ended.trim_end_matches(['\r', '\n']);
            // Where a line of another version stood is not known, so it may have been hidden.
            let unknown = if line.trim().is_empty() { line } else { PRIVATE };
            [self.shown.get(line).map_or(unknown, String::as_str), &ended[line.len()..]]
        });
        lines.collect()
    }
}

/// Cuts each place at its line ends, so that replacing them keeps the number of lines.
fn line_by_line(text: &str, places: impl IntoIterator<Item = Range<usize>>) -> impl Iterator<Item = Range<usize>> {
    places.into_iter().flat_map(|place| {
        let lines = text[place].lines().filter(|line| !line.is_empty());
        lines.map(|line| offset(text, line)..offset(text, line) + line.len())
    })
}
