//! Texts for property tests.

use proptest::prelude::*;

/// Texts made of the pieces that the scanners treat specially.
pub fn awkward_text() -> impl Strategy<Value = String> {
    let pieces = [
        "\n",
        "\n",
        "\n",
        "\r\n",
        "\r",
        "---\n",
        "---",
        "\u{feff}",
        "- ",
        "[x] ",
        "[",
        "]",
        "[[",
        "]]",
        "(",
        ")",
        "tags:",
        "key: ",
        "updated: ",
        "  ",
        "# ",
        "```",
        "|",
        "\"",
        "'",
        "\\",
        "$",
        "`",
        ", ",
        "{",
        "&a ",
        "*a",
        "чай",
        "茶。",
        "😀",
        "1",
        "2026-09-29",
        "May ",
        "a/b",
        "word ",
    ];
    prop::collection::vec(prop::sample::select(pieces.to_vec()), 0..40).prop_map(|pieces| pieces.concat())
}

/// A text, and one that differs from it in a place or two.
pub fn edited(text: &str, (at, cut, piece): &(usize, usize, String)) -> String {
    let start = text.floor_char_boundary(at % (text.len() + 1));
    [&text[..start], piece.get(..piece.floor_char_boundary(8)).unwrap(), &text[text.floor_char_boundary(start + cut)..]]
        .concat()
}

pub fn edit() -> impl Strategy<Value = (usize, usize, String)> {
    (0..1000usize, 0..6usize, awkward_text())
}
