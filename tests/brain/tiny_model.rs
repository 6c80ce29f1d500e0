//! Models small enough to make in a test, in the files that Hugging Face would serve.

use std::fs;
use std::path::Path;

use serde_json::{Map, Value, json};

/// The words of one row mean the same to the model that [`thesaurus`] writes.
const SYNONYMS: [&str; 10] = [
    "cat kitten кошка 猫",
    "eats food ест корм 吃",
    "fish salmon рыба рыбу 鱼",
    "car automobile машина 车",
    "parked garage гараж стоит 停",
    "backups бэкапы",
    "kept retain храним",
    "days дней",
    "server machine",
    "the is are in we for does what where our on",
];

pub struct Shape {
    pub family: &'static str,
    pub width: usize,
    pub layers: usize,
    pub positions: usize,
    /// `F32` or `BF16`.
    pub number: &'static str,
}

/// A model that knows a few synonyms, and of any other word its first letter. A text's vector is the sum of its words'.
pub fn thesaurus(folder: &Path, width: usize, positions: usize) {
    let letters = || ('a'..='z').chain('а'..='я');
    let mut words: Vec<(String, Option<u64>)> = vec![("[CLS]".into(), Some(0))];
    words.extend(["[SEP]", "[UNK]"].map(|mark| (mark.into(), None)));
    words.extend(letters().flat_map(|c| [(c.to_string(), Some(c.into())), (format!("##{c}"), None)]));
    for (row, meaning) in SYNONYMS.iter().zip(1..) {
        let is_grammar = row.starts_with("the");
        words.extend(row.split(' ').map(|word| (word.into(), (!is_grammar).then_some(meaning))));
    }
    let pieces: Vec<&str> = words.iter().map(|(word, _)| word.as_str()).collect();
    let shape = Shape { family: "bert", width, layers: 0, positions, number: "F32" };
    write(folder, &shape, &word_piece(&pieces, false), |name, count| match name {
        "embeddings.word_embeddings.weight" => {
            words.iter().flat_map(|(_, meaning)| meaning.map_or(vec![0.0; width], |seed| noise(seed, width))).collect()
        }
        "embeddings.LayerNorm.weight" => vec![1.0; count],
        _ => vec![0.0; count],
    });
}

/// From -1 to 1, in steps that bfloat16 holds exactly. No library's update changes them.
pub fn noise(seed: u64, count: usize) -> Vec<f32> {
    let mut bytes = vec![0; count];
    blake3::Hasher::new().update(&seed.to_le_bytes()).finalize_xof().fill(&mut bytes);
    bytes.into_iter().map(|byte| f32::from(byte.cast_signed()) / 128.0).collect()
}

/// `pieces` begin with `[CLS]`, `[SEP]` and `[UNK]`.
pub fn word_piece(pieces: &[&str], strip_accents: bool) -> Value {
    let vocab: Map<_, _> = pieces.iter().zip(0..).map(|(piece, id)| (piece.to_string(), json!(id))).collect();
    json!({
        "added_tokens": special(&pieces[..3]),
        "normalizer": {"type": "BertNormalizer", "clean_text": true, "handle_chinese_chars": true,
            "strip_accents": strip_accents, "lowercase": true},
        "pre_tokenizer": {"type": "BertPreTokenizer"},
        "post_processor": {"type": "BertProcessing", "cls": ["[CLS]", 0], "sep": ["[SEP]", 1]},
        "model": {"type": "WordPiece", "unk_token": "[UNK]", "continuing_subword_prefix": "##",
            "max_input_chars_per_word": 20, "vocab": vocab},
    })
}

/// `pieces` begin with `<s>`, `</s>` and `<unk>`. A later one is less likely.
pub fn unigram(pieces: &[&str]) -> Value {
    let vocab: Vec<_> = pieces.iter().zip(0..).map(|(piece, id)| json!([piece, -f64::from(id) / 4.0])).collect();
    json!({
        "added_tokens": special(&pieces[..3]),
        "normalizer": {"type": "Replace", "pattern": {"Regex": " {2,}"}, "content": " "},
        "pre_tokenizer": {"type": "Metaspace", "replacement": "▁", "add_prefix_space": true},
        "post_processor": {"type": "BertProcessing", "cls": ["<s>", 0], "sep": ["</s>", 1]},
        "model": {"type": "Unigram", "unk_id": 2, "vocab": vocab},
    })
}

fn special(pieces: &[&str]) -> Value {
    let token = |(piece, id)| {
        json!({"id": id, "content": piece, "special": true, "single_word": false, "lstrip": false, "rstrip": false,
            "normalized": false})
    };
    pieces.iter().zip(0..).map(token).collect()
}

/// `values` is given each tensor's name and how many numbers it has.
pub fn write(folder: &Path, shape: &Shape, tokenizer: &Value, values: impl Fn(&str, usize) -> Vec<f32>) {
    let vocab = &tokenizer["model"]["vocab"];
    let tokens = vocab.as_array().map_or_else(|| vocab.as_object().unwrap().len(), Vec::len);
    let (width, wide) = (shape.width, 3 * shape.width);
    let mut tensors = Vec::new();
    for (table, rows) in [("word", tokens), ("position", shape.positions), ("token_type", 2)] {
        tensors.push((format!("embeddings.{table}_embeddings.weight"), vec![rows, width]));
    }
    let mut with_bias = |name: String, shape: Vec<usize>| {
        tensors.extend([(format!("{name}.bias"), vec![shape[0]]), (format!("{name}.weight"), shape)]);
    };
    with_bias("embeddings.LayerNorm".into(), vec![width]);
    for layer in 0..shape.layers {
        let name = |part: &str| format!("encoder.layer.{layer}.{part}");
        for part in ["self.query", "self.key", "self.value", "output.dense"] {
            with_bias(name(&format!("attention.{part}")), vec![width, width]);
        }
        with_bias(name("attention.output.LayerNorm"), vec![width]);
        with_bias(name("intermediate.dense"), vec![wide, width]);
        with_bias(name("output.dense"), vec![width, wide]);
        with_bias(name("output.LayerNorm"), vec![width]);
    }
    let (mut header, mut data) = (Map::new(), Vec::new());
    for (name, dimensions) in tensors {
        let (start, dropped_bytes) = (data.len(), if shape.number == "BF16" { 2 } else { 0 });
        let numbers = values(&name, dimensions.iter().product()).into_iter();
        data.extend(numbers.flat_map(|number| number.to_le_bytes().into_iter().skip(dropped_bytes)));
        header.insert(name, json!({"dtype": shape.number, "shape": dimensions, "data_offsets": [start, data.len()]}));
    }
    let header = serde_json::to_vec(&header).unwrap();
    let config = json!({
        "model_type": shape.family, "hidden_act": "gelu", "pad_token_id": 1, "vocab_size": tokens, "hidden_size": width,
        "intermediate_size": wide, "num_attention_heads": 4, "num_hidden_layers": shape.layers,
        "max_position_embeddings": shape.positions, "type_vocab_size": 2, "layer_norm_eps": 1e-12,
    });
    fs::create_dir_all(folder).unwrap();
    fs::write(folder.join("model.safetensors"), [&(header.len() as u64).to_le_bytes()[..], &header, &data].concat())
        .unwrap();
    fs::write(folder.join("config.json"), format!("{config:#}")).unwrap();
    fs::write(folder.join("tokenizer.json"), tokenizer.to_string()).unwrap();
}
