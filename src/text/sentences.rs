//! Where a sentence ends.

use unicode_segmentation::UnicodeSegmentation;

/// After these a full stop ends no sentence.
const ABBREVIATIONS: [&str; 6] = ["e.g", "i.e", " etc", " vs", "т.е", "т.д"];

/// The sentences of prose by Unicode's rules, each with its offset and the spaces after it.
pub fn split(text: &str) -> impl Iterator<Item = (usize, &str)> {
    text.split_sentence_bound_indices()
}

/// The lines and sentences of a conversation, each with the spaces after it. It is many times quicker than [`split`].
pub fn split_typed(mut text: &str) -> impl Iterator<Item = &str> {
    std::iter::from_fn(move || {
        // Only these bytes start a line end or a stop, and looking at bytes is several times quicker.
        let may_end = |byte: &u8| matches!(byte, b'\n' | b'.' | b'!' | b'?' | 0xe3 | 0xef);
        let place_from = |from: usize| Some(from + text.as_bytes()[from..].iter().position(may_end)?);
        let places = std::iter::successors(place_from(0), |at| place_from(at + 1));
        let letters = places.filter_map(|at| Some((at, text[at..].chars().next()?)));
        let ends = letters.map(|(at, letter)| (at, letter, at + letter.len_utf8()));
        let mut stops = ends.filter(|&(_, letter, _)| letter == '\n' || is_stop(letter) || is_full_width_stop(letter));
        let stop =
            stops.find(|&(at, letter, end)| letter == '\n' || ends_typed_sentence(&text[..at], letter, &text[end..]));
        let rest = match stop {
            Some((_, '\n', end)) => &text[end..],
            Some((.., end)) => {
                let after = text[end..].trim_start_matches([' ', '”', '」', '）']);
                after.strip_prefix('\n').unwrap_or(after)
            }
            None => "",
        };
        let sentence = &text[..text.len() - rest.len()];
        text = rest;
        (!sentence.is_empty()).then_some(sentence)
    })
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

#[cfg(test)]
mod tests {
    #[test]
    fn typed_text_is_cut_at_lines_and_stops_and_loses_nothing() {
        let pieces = ["ok. ", "use e.g. v1.2 now!\n", "\n", "  a.b()\n", "他说“好。”", "再见"];
        assert_eq!(Vec::from_iter(super::split_typed(&pieces.concat())), pieces);
    }
}
