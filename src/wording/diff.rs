//! How two texts differ, word by word.

use unicode_segmentation::UnicodeSegmentation;

use super::printable;
use crate::text::diff::{Hunk, hunks};
use crate::text::{plain_lines, words};

const CONTEXT_LINES: usize = 2;

pub enum Piece {
    Same(String),
    Changed { old: String, new: String },
}

/// Changed lines with a little context.
pub struct ChangedLines {
    /// In the new text, from 1.
    pub line: usize,
    pub pieces: Vec<Piece>,
}

/// Words, but single characters where a script sets no spaces: there the merge's word is a whole clause.
fn units(line: &str) -> Vec<&str> {
    let is_unspaced = |letter: char| ('\u{2e80}'..'\u{a000}').contains(&letter);
    let words = words::tokens(line).into_iter();
    words
        .flat_map(|word| if word.contains(is_unspaced) { word.split_word_bounds().collect() } else { vec![word] })
        .collect()
}

pub fn compare(old: &str, new: &str) -> Vec<Piece> {
    let [old, new] = [old, new].map(|text| text.split('\n').map(printable).collect::<Vec<_>>());
    let [old, new] = [&old, &new].map(|lines| lines.iter().map(|line| units(line)).collect::<Vec<_>>().join(&"\n"));
    let (mut pieces, mut done) = (Vec::new(), 0);
    for hunk in hunks(&old, &new) {
        pieces.push(Piece::Same(old[done..hunk.old.start].concat()));
        done = hunk.old.end;
        pieces.push(Piece::Changed { old: old[hunk.old].concat(), new: new[hunk.new].concat() });
    }
    pieces.push(Piece::Same(old[done..].concat()));
    pieces
}

pub fn places(old: &str, new: &str) -> Vec<ChangedLines> {
    let [old, new] = [old, new].map(|text| plain_lines(text).collect::<Vec<_>>());
    let mut places: Vec<Hunk> = Vec::new();
    for hunk in hunks(&old, &new) {
        match places.last_mut() {
            Some(last) if hunk.old.start - last.old.end <= 2 * CONTEXT_LINES => {
                (last.old.end, last.new.end) = (hunk.old.end, hunk.new.end)
            }
            _ => places.push(hunk),
        }
    }
    let show = |place: &Hunk| {
        let (before, after) =
            (place.old.start.min(place.new.start).min(CONTEXT_LINES), (old.len() - place.old.end).min(CONTEXT_LINES));
        let [old, new] = [(&old, &place.old), (&new, &place.new)]
            .map(|(lines, at)| lines[at.start - before..at.end + after].join("\n"));
        ChangedLines { line: place.new.start - before + 1, pieces: compare(&old, &new) }
    };
    places.iter().map(show).collect()
}
