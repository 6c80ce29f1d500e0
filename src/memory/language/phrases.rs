//! Finds set phrases in what a person typed, in English, Russian and Chinese.
//!
//! A list of phrases is one string, split at `|`. A phrase matches whole words, and one that ends in `*` also matches
//! the start of a word. Regular expressions would take longer to compile than a hook takes to run.

use std::ops::Range;

use crate::text::script::is_cjk;

/// What [`plain`] puts between two clauses.
pub const BREAK: &str = " , ";

/// Lower-case words with one space between them. Lists are matched against this.
pub fn plain(text: &str) -> String {
    let lower = text.to_lowercase();
    let (mut spaced, mut letters) = (String::with_capacity(lower.len()), lower.chars().peekable());
    let end_word = |spaced: &mut String| spaced.extend((!spaced.is_empty() && !spaced.ends_with(' ')).then_some(' '));
    let mut last = letters.peek().copied().unwrap_or_default();
    while let Some(letter) = letters.next() {
        let before = std::mem::replace(&mut last, letter);
        if letter.is_ascii_alphanumeric() && before.is_ascii() {
            spaced.push(letter);
            continue;
        }
        let after = letters.peek().copied().unwrap_or(' ');
        let is_inside = || [before, after].iter().all(|&c| c.is_alphanumeric() && !is_cjk(c));
        let is_dash = letter == '-' && before == ' ' && after == ' ';
        match letter {
            'ё' => spaced.push('е'),
            '\'' | '’' if is_inside() => spaced.push('\''),
            '-' | '.' | ':' if is_inside() => spaced.push(letter),
            _ if is_dash || matches!(letter, ',' | ';' | ':' | '—' | '–' | '，' | '；' | '：') => {
                end_word(&mut spaced);
                spaced.push_str(BREAK.trim_start());
            }
            _ if letter.is_alphanumeric() => {
                if is_cjk(letter) != is_cjk(before) {
                    end_word(&mut spaced);
                }
                spaced.push(letter);
            }
            _ => end_word(&mut spaced),
        }
    }
    spaced.truncate(spaced.trim_end().len());
    spaced
}

/// The earliest of the phrases, and of those that start there the longest.
pub fn find(text: &str, list: &str) -> Option<Range<usize>> {
    let in_word = |c: char| c != ' ' && !is_cjk(c);
    let is_ascii = text.is_ascii();
    let possible = list.split('|').filter(|phrase| !is_ascii || phrase.is_ascii());
    let places = possible.filter_map(|phrase| {
        let stem = phrase.trim_end_matches('*');
        // Most are absent, which `contains` tells without setting up a search.
        text.contains(stem).then(|| text.match_indices(stem))?.find_map(|(start, _)| {
            let after = &text[start + stem.len()..];
            let ending = after.len() - after.trim_start_matches(in_word).len();
            let fits = !text[..start].ends_with(in_word) && (ending == 0 || stem != phrase);
            fits.then_some(start..start + stem.len() + ending)
        })
    });
    places.min_by_key(|place| (place.start, std::cmp::Reverse(place.end)))
}

pub fn has(text: &str, list: &str) -> bool {
    find(text, list).is_some()
}

/// What follows the phrase that the text starts with.
pub fn after<'a>(text: &'a str, list: &str) -> Option<&'a str> {
    find(text, list).filter(|place| place.start == 0).map(|place| text[place.end..].trim_start_matches([' ', ',']))
}

pub fn starts(text: &str, list: &str) -> bool {
    after(text, list).is_some()
}

pub fn without(text: &str, list: &str) -> String {
    let (mut kept, mut rest) = (String::new(), text);
    while let Some(place) = find(rest, list) {
        kept.extend([&rest[..place.start], " "]);
        rest = &rest[place.end..];
    }
    (kept + rest).split_whitespace().collect::<Vec<_>>().join(" ")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn phrases_match_whole_words_in_any_script() {
        let text = plain("Don’t, Ёлки - 以后用uv装: a.rs");
        assert_eq!(text, "don't , елки , 以后用 uv 装 , a.rs");
        assert!(has(&text, "ел*") && has(&text, "x|后用") && has(&text, "uv") && !has(&text, "don|елк|rs"));
        assert_eq!(after(&text, "don't|don't , елки"), Some("以后用 uv 装 , a.rs"));
        assert_eq!(without(&text, ",|以后|ел*"), "don't 用 uv 装 a.rs");
    }
}
