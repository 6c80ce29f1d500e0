//! SentencePiece's Unigram method: of all ways to cut a word into pieces, the likeliest.

use serde::{Deserialize, Serialize};

use super::{Piece, Pieces};

/// Stands for the space before a word.
const SPACE: char = '▁';

#[derive(Serialize, Deserialize)]
pub struct Rules {
    /// For a character that is no piece.
    pub unknown_score: f32,
}

/// The last piece of the best cut of a word's beginning.
#[derive(Clone, Copy)]
struct Cut {
    start: usize,
    id: u32,
    score: f64,
}

impl Rules {
    pub(super) fn cut(&self, text: &str, pieces: &Pieces, unknown: u32, ids: &mut Vec<u32>) {
        for word in text.split([' ', SPACE]).filter(|word| !word.is_empty()) {
            ids.extend(self.cut_word(&format!("{SPACE}{word}"), pieces, unknown));
        }
    }

    fn cut_word(&self, word: &str, pieces: &Pieces, unknown: u32) -> Vec<u32> {
        let mut best = vec![Cut { start: 0, id: unknown, score: f64::NEG_INFINITY }; word.len() + 1];
        best[0].score = 0.0;
        for (start, first) in word.char_indices() {
            let mut found = pieces.beginning(word[start..].bytes()).peekable();
            let is_piece = found.peek().is_some_and(|&(length, _)| length == first.len_utf8());
            let stand_in = (!is_piece).then_some((first.len_utf8(), Piece { id: unknown, score: self.unknown_score }));
            for (length, piece) in found.chain(stand_in) {
                let score = best[start].score + f64::from(piece.score);
                if score > best[start + length].score {
                    best[start + length] = Cut { start, id: piece.id, score };
                }
            }
        }
        let backwards = std::iter::successors(best.last(), |cut| (cut.start > 0).then(|| &best[cut.start]));
        let mut ids: Vec<u32> = backwards.map(|cut| cut.id).collect();
        ids.reverse();
        ids.dedup_by(|one, next| *one == unknown && *next == unknown);
        ids
    }
}
