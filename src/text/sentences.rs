//! Where a sentence ends.

use unicode_segmentation::UnicodeSegmentation;

/// After these a full stop ends no sentence.
const ABBREVIATIONS: [&str; 6] = ["e.g", "i.e", " etc", " vs", "т.е", "т.д"];

/// The sentences of prose by Unicode's rules, each with its offset and the spaces after it.
pub fn split(text: &str) -> impl Iterator<Item = (usize, &str)> {
    text.split_sentence_bound_indices()
}

/// These need no space after them.
pub fn is_full_width_stop(letter: char) -> bool {
    matches!(letter, '。' | '！' | '？')
}

/// These end a sentence if a space follows.
pub fn is_stop(letter: char) -> bool {
    matches!(letter, '.' | '!' | '?')
}

/// For text that is typed in a hurry. By Unicode's rules no sentence ends before a small letter, as in "ok. always test".
pub fn ends_typed_sentence(before: &str, letter: char, after: &str) -> bool {
    let is_abbreviation = || ABBREVIATIONS.iter().any(|short| before.ends_with(short));
    is_full_width_stop(letter) || (is_stop(letter) && after.starts_with(' ') && !is_abbreviation())
}
