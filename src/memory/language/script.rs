//! The script that a text is mostly written in.

use crate::text::script::{is_cjk, is_cyrillic};

/// A Han character says about as much as this many letters.
pub const HAN_SIZE: usize = 3;

/// What a character adds to a text's size, which follows how much it says, and its number of tokens, in any script.
pub fn size_of_letter(letter: char) -> usize {
    if is_cjk(letter) { HAN_SIZE } else { 1 }
}

pub fn size(text: &str) -> usize {
    if text.is_ascii() { text.len() } else { text.chars().map(size_of_letter).sum() }
}

/// A model finds texts in one script alike for that reason alone, so search weighs each script by itself.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Script {
    Latin,
    Cyrillic,
    Han,
    Other,
}

impl Script {
    pub const ALL: [Self; 4] = [Self::Latin, Self::Cyrillic, Self::Han, Self::Other];

    /// Latin counts half, since code and names are written in it whatever the language around them.
    pub fn of(text: &str) -> Self {
        let mut weights = [0; Self::ALL.len()];
        for letter in text.chars().filter(|c| c.is_alphabetic()) {
            let (script, weight) = match letter {
                ..'\u{250}' => (Self::Latin, 1),
                _ if is_cyrillic(letter) => (Self::Cyrillic, 2),
                _ if is_cjk(letter) => (Self::Han, 2 * HAN_SIZE),
                _ => (Self::Other, 2),
            };
            weights[script as usize] += weight;
        }
        Self::ALL.into_iter().rev().max_by_key(|&script| weights[script as usize]).unwrap_or(Self::Latin)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn code_in_a_sentence_does_not_change_its_script() {
        let scripts = ["Поставь retry_count на пять", "把 retry_count 改成五", "Ask Иван about the retries", "12"]
            .map(Script::of);
        assert_eq!(scripts, [Script::Cyrillic, Script::Han, Script::Latin, Script::Latin]);
    }
}
