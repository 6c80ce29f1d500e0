//! Shows how two texts differ, word by word: in colour at a terminal, else as `[-old-]` and `{+new+}`.

use std::io::IsTerminal;

use unicode_segmentation::UnicodeSegmentation;

use super::wording::printable;
use crate::note::diff::{Hunk, hunks};
use crate::note::{plain_lines, words};

const CONTEXT_LINES: usize = 2;

#[derive(Clone, Copy)]
pub enum Mark {
    Removed,
    Added,
}

fn paint(text: &str, mark: Mark) -> String {
    let colours = std::io::stdout().is_terminal() && std::env::var_os("NO_COLOR").is_none();
    let (open, close) = match (mark, colours) {
        (Mark::Removed, true) => ("\x1b[31m", "\x1b[0m"),
        (Mark::Added, true) => ("\x1b[32m", "\x1b[0m"),
        (Mark::Removed, false) => ("[-", "-]"),
        (Mark::Added, false) => ("{+", "+}"),
    };
    let line = |line: &str| if line.is_empty() { String::new() } else { format!("{open}{line}{close}") };
    text.split('\n').map(line).collect::<Vec<_>>().join("\n")
}

/// Words, but single characters where a script sets no spaces: there the merge's word is a whole clause.
fn units(line: &str) -> Vec<&str> {
    let is_unspaced = |letter: char| ('\u{2e80}'..'\u{a000}').contains(&letter);
    let words = words::tokens(line).into_iter();
    words
        .flat_map(|word| if word.contains(is_unspaced) { word.split_word_bounds().collect() } else { vec![word] })
        .collect()
}

/// `replace` is given each stretch that differs, old and new.
fn compare(old: &str, new: &str, replace: impl Fn(&str, &str) -> String) -> String {
    let [old, new] = [old, new].map(|text| text.split('\n').map(printable).collect::<Vec<_>>());
    let [old, new] = [&old, &new].map(|lines| lines.iter().map(|line| units(line)).collect::<Vec<_>>().join(&"\n"));
    let (mut shown, mut done) = (String::new(), 0);
    for hunk in hunks(&old, &new) {
        shown += &old[done..hunk.old.start].concat();
        done = hunk.old.end;
        shown += &replace(&old[hunk.old].concat(), &new[hunk.new].concat());
    }
    shown + &old[done..].concat()
}

/// `text`, with the words marked that `other` lacks.
pub fn highlight(text: &str, other: &str, mark: Mark) -> String {
    compare(text, other, |own, _| paint(own, mark))
}

/// The changed lines with a little context, under their line numbers in the new text.
pub fn unified(old: &str, new: &str) -> String {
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
        let words = compare(&old, &new, |old, new| paint(old, Mark::Removed) + &paint(new, Mark::Added));
        format!("@@ line {}\n{words}\n", place.new.start - before + 1)
    };
    places.iter().map(show).collect()
}
