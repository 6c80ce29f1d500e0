//! Shows how two texts differ, word by word: in colour at a terminal, else as `[-old-]` and `{+new+}`.

use std::io::IsTerminal;

use crate::wording::diff::{Piece, compare, places};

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

/// `replace` is given each stretch that differs, old and new.
fn joined(pieces: Vec<Piece>, replace: impl Fn(&str, &str) -> String) -> String {
    let show = |piece| match piece {
        Piece::Same(text) => text,
        Piece::Changed { old, new } => replace(&old, &new),
    };
    pieces.into_iter().map(show).collect()
}

/// `text`, with the words marked that `other` lacks.
pub fn highlight(text: &str, other: &str, mark: Mark) -> String {
    joined(compare(text, other), |own, _| paint(own, mark))
}

pub fn unified(old: &str, new: &str) -> String {
    let both = |old: &str, new: &str| paint(old, Mark::Removed) + &paint(new, Mark::Added);
    places(old, new)
        .into_iter()
        .map(|place| format!("@@ line {}\n{}\n", place.line, joined(place.pieces, both)))
        .collect()
}
