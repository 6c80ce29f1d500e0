//! Cuts a text into a model's tokens, as Hugging Face's `tokenizers` does. It differs in one way: a special token's
//! spelling, such as `<s>`, is text like any other.

mod compile;
mod unigram;
mod word_piece;

use anyhow::{Context, Result, ensure};
use fst::raw::{Fst, Output};
use serde::{Deserialize, Serialize};
use spm_precompiled::Precompiled;

pub use self::compile::compile;

/// No token is longer than this on average, so the rest of a long text need not be read.
const MOST_BYTES_A_TOKEN: usize = 64;

/// A compiled vocabulary is: the pieces as an `fst` map, SentencePiece's table of characters, this as JSON, the length of
/// the JSON in 8 bytes, and a BLAKE3 hash of all that.
#[derive(Serialize, Deserialize)]
struct Header {
    method: Method,
    opening: u32,
    closing: u32,
    unknown: u32,
    pieces_bytes: usize,
}

#[derive(Serialize, Deserialize)]
enum Method {
    Unigram(unigram::Rules),
    WordPiece(word_piece::Rules),
}

pub struct Tokenizer {
    header: Header,
    pieces: Pieces,
    characters: Option<Precompiled>,
}

struct Pieces(Fst<Vec<u8>>);

#[derive(Clone, Copy)]
struct Piece {
    id: u32,
    /// The logarithm of how likely it is.
    score: f32,
}

impl Piece {
    fn packed(self) -> u64 {
        u64::from(self.score.to_bits()) << 32 | u64::from(self.id)
    }

    fn unpacked(value: u64) -> Self {
        Self { id: value as u32, score: f32::from_bits((value >> 32) as u32) }
    }
}

impl Pieces {
    /// Each piece that these bytes begin with, shortest first, and its length.
    fn beginning(&self, bytes: impl Iterator<Item = u8>) -> impl Iterator<Item = (usize, Piece)> {
        let walk = bytes.scan((self.0.root(), Output::zero()), |(node, output), byte| {
            let step = node.transition(node.find_input(byte)?);
            (*node, *output) = (self.0.node(step.addr), output.cat(step.out));
            Some(node.is_final().then(|| Piece::unpacked(output.cat(node.final_output()).value())))
        });
        (1..).zip(walk).filter_map(|(length, piece)| Some((length, piece?)))
    }
}

impl Tokenizer {
    pub fn load(mut compiled: Vec<u8>) -> Result<Self> {
        let damaged = "the compiled vocabulary is damaged";
        let (body, hash) = compiled.split_last_chunk::<{ blake3::OUT_LEN }>().context(damaged)?;
        ensure!(blake3::hash(body) == *hash, damaged);
        let (body, length) = body.split_last_chunk().context(damaged)?;
        let (tables, header) = body.split_at(body.len() - u64::from_le_bytes(*length) as usize);
        let header: Header = serde_json::from_slice(header).context(damaged)?;
        let characters = Some(&tables[header.pieces_bytes..]).filter(|table| !table.is_empty());
        let characters = characters.map(Precompiled::from).transpose()?;
        compiled.truncate(header.pieces_bytes);
        Ok(Self { header, pieces: Pieces(Fst::new(compiled)?), characters })
    }

    pub fn tokens(&self, text: &str, most: usize) -> Vec<u32> {
        let Header { method, opening, closing, unknown, .. } = &self.header;
        let text = &text[..text.floor_char_boundary(most.saturating_mul(MOST_BYTES_A_TOKEN))];
        let normalized = self.characters.as_ref().map(|table| table.normalize_string(text));
        let text = normalized.as_deref().unwrap_or(text);
        let mut ids = vec![*opening];
        match method {
            Method::Unigram(rules) => rules.cut(text, &self.pieces, *unknown, &mut ids),
            Method::WordPiece(rules) => rules.cut(text, &self.pieces, *unknown, &mut ids),
        }
        ids.truncate(most.saturating_sub(1));
        ids.push(*closing);
        ids
    }
}
