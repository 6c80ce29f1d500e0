//! Reads a `tokenizer.json`, and refuses one with a step that is not built here.

use std::collections::HashMap;

use anyhow::{Context, Result, bail, ensure};
use serde::Deserialize;
use serde_json::Value;
use spm_precompiled::Precompiled;

use super::{Header, Method, Piece, unigram, word_piece};

/// How much less likely than the rarest piece SentencePiece takes an unknown character to be.
const UNKNOWN_PENALTY: f32 = 10.0;

#[derive(Deserialize)]
struct File {
    added_tokens: Vec<Added>,
    normalizer: Value,
    pre_tokenizer: Value,
    model: Model,
}

#[derive(Deserialize)]
struct Added {
    id: u32,
    content: String,
}

/// Older files do not say their `type`, so it is told by the fields.
#[derive(Deserialize)]
#[serde(untagged, expecting = "a Unigram or a WordPiece model")]
enum Model {
    Unigram {
        unk_id: u32,
        vocab: Vec<(String, f32)>,
    },
    WordPiece {
        unk_token: String,
        continuing_subword_prefix: String,
        max_input_chars_per_word: usize,
        vocab: HashMap<String, u32>,
    },
}

pub fn compile(json: &str) -> Result<Vec<u8>> {
    let File { added_tokens, normalizer, pre_tokenizer, model } = serde_json::from_str(json)?;
    let steps = [steps_of(&normalizer, "normalizers"), steps_of(&pre_tokenizer, "pretokenizers")].concat();
    let special = |spellings: &[&str]| {
        let token = added_tokens.iter().find(|token| spellings.contains(&token.content.as_str()));
        token.map(|token| token.id).with_context(|| format!("it has no token {}", spellings.join(" or ")))
    };
    let (method, unknown, mut pieces): (_, _, Vec<(String, Piece)>);
    match model {
        Model::Unigram { unk_id, vocab } => {
            // Words are found at runs of spaces, which is all that the last three ask for.
            only(&steps, &["Metaspace", "Precompiled", "WhitespaceSplit", "Strip", "Replace"])?;
            let rarest = vocab.iter().map(|&(_, score)| score).fold(0.0, f32::min);
            (method, unknown) = (Method::Unigram(unigram::Rules { unknown_score: rarest - UNKNOWN_PENALTY }), unk_id);
            pieces = vocab.into_iter().zip(0..).map(|((text, score), id)| (text, Piece { id, score })).collect();
        }
        Model::WordPiece { unk_token, continuing_subword_prefix, max_input_chars_per_word, vocab } => {
            only(&steps, &["BertNormalizer", "BertPreTokenizer"])?;
            let option = |name| setting(&steps, name).and_then(Value::as_bool);
            let lowercase = option("lowercase").unwrap_or(false);
            method = Method::WordPiece(word_piece::Rules {
                lowercase,
                strip_accents: option("strip_accents").unwrap_or(lowercase),
                split_han: option("handle_chinese_chars").unwrap_or(false),
                continuation: continuing_subword_prefix,
                longest_word: max_input_chars_per_word,
            });
            unknown = special(&[&unk_token])?;
            pieces = vocab.into_iter().map(|(text, id)| (text, Piece { id, score: 0.0 })).collect();
        }
    }
    pieces.retain(|(_, piece)| added_tokens.iter().all(|token| token.id != piece.id));
    pieces.sort_unstable_by(|(one, _), (other, _)| one.cmp(other));
    let map = fst::Map::from_iter(pieces.iter().map(|(text, piece)| (text, piece.packed())))?;

    let mut compiled = map.into_fst().into_inner();
    let (opening, closing) = (special(&["<s>", "[CLS]"])?, special(&["</s>", "[SEP]"])?);
    let header = serde_json::to_vec(&Header { method, opening, closing, unknown, pieces_bytes: compiled.len() })?;
    if let Some(table) = setting(&steps, "precompiled_charsmap").and_then(Value::as_str) {
        let table = data_encoding::BASE64.decode(table.as_bytes())?;
        Precompiled::from(&table)?;
        compiled.extend(table);
    }
    compiled.extend(&header);
    compiled.extend((header.len() as u64).to_le_bytes());
    compiled.extend(*blake3::hash(&compiled).as_bytes());
    Ok(compiled)
}

/// A stage is absent, one step, or a sequence of them under the key `list`.
fn steps_of<'a>(stage: &'a Value, list: &str) -> Vec<&'a Value> {
    match stage[list].as_array() {
        Some(sequence) => sequence.iter().flat_map(|step| steps_of(step, list)).collect(),
        None => Vec::from_iter(stage.is_object().then_some(stage)),
    }
}

fn setting<'a>(steps: &[&'a Value], name: &str) -> Option<&'a Value> {
    steps.iter().find_map(|step| step.get(name))
}

fn only(steps: &[&Value], known: &[&str]) -> Result<()> {
    for step in steps {
        match step["type"].as_str() {
            Some("Replace") => ensure!(step["pattern"]["Regex"] == " {2,}", "it replaces more than runs of spaces"),
            Some(name) if known.contains(&name) => {}
            _ => bail!("it has the step {}, which brain does not know", step["type"]),
        }
    }
    Ok(())
}
