//! BERT's WordPiece method: the longest piece that fits, again and again.

use serde::{Deserialize, Serialize};
use unicode_categories::UnicodeCategories;
use unicode_normalization::UnicodeNormalization;

use super::Pieces;

#[derive(Serialize, Deserialize)]
pub struct Rules {
    pub lowercase: bool,
    pub strip_accents: bool,
    /// Each Han character is a word.
    pub split_han: bool,
    /// Marks a piece that does not begin a word.
    pub continuation: String,
    /// In characters. A longer word is unknown.
    pub longest_word: usize,
}

impl Rules {
    pub(super) fn cut(&self, text: &str, pieces: &Pieces, unknown: u32, ids: &mut Vec<u32>) {
        for word in self.spaced(text).split_whitespace() {
            ids.extend(self.cut_word(word, pieces).unwrap_or_else(|| vec![unknown]));
        }
    }

    /// The text as the vocabulary spells it, with a space on each side of what stands alone.
    fn spaced(&self, text: &str) -> String {
        let is_kept = |c: &char| "\t\n\r".contains(*c) || !(c.is_other() || *c == char::REPLACEMENT_CHARACTER);
        let mut text: String = text.chars().filter(is_kept).collect();
        if self.strip_accents {
            text = text.nfd().filter(|c| !c.is_mark_nonspacing()).collect();
        }
        if self.lowercase {
            text = text.chars().flat_map(char::to_lowercase).collect();
        }
        let spaced = text.chars().flat_map(|c| {
            let space = (c.is_ascii_punctuation() || c.is_punctuation() || self.split_han && is_han(c)).then_some(' ');
            [space, Some(c), space]
        });
        spaced.flatten().collect()
    }

    fn cut_word(&self, word: &str, pieces: &Pieces) -> Option<Vec<u32>> {
        if word.chars().count() > self.longest_word {
            return None;
        }
        let (mut ids, mut rest, mut mark) = (Vec::new(), word, "");
        while !rest.is_empty() {
            let found = pieces.beginning(mark.bytes().chain(rest.bytes()));
            let (length, piece) = found.last().filter(|&(length, _)| length > mark.len())?;
            ids.push(piece.id);
            (rest, mark) = (&rest[length - mark.len()..], &self.continuation);
        }
        Some(ids)
    }
}

fn is_han(c: char) -> bool {
    matches!(u32::from(c), 0x3400..=0x4dbf | 0x4e00..=0x9fff | 0xf900..=0xfaff | 0x20000..=0x2a6df | 0x2a700..=0x2b81f
        | 0x2b920..=0x2ceaf | 0x2f800..=0x2fa1f)
}
