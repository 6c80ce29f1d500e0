//! Tokens and vectors against those of Hugging Face's `tokenizers` and of onnxruntime. docs/safety.md says how they were made.

use std::fs;
use std::path::Path;

use brain_encoder::{Encoder, Vector, Workload, compile_vocabulary};
use serde_json::Value;

use crate::tiny_model::{self, Shape, noise};

/// The reference keeps every so many of a vector's numbers.
const STEP: usize = 16;

fn assert_as_the_reference(folder: &Path, name: &str) {
    let reference: Value = serde_json::from_str(include_str!("../data/embeddings.json")).unwrap();
    let texts: Vec<&str> = reference["texts"].as_array().unwrap().iter().map(|text| text.as_str().unwrap()).collect();
    let vocabulary = compile_vocabulary(folder).unwrap();
    for workload in [Workload::OneText, Workload::ManyTexts { threads: 2 }] {
        let encoder = Encoder::open(folder, vocabulary.clone(), workload).unwrap();
        for (at, vector) in encoder.encode(&texts, usize::MAX).unwrap().into_iter().enumerate() {
            let (tokens, numbers): (Vec<u32>, Vec<f32>) = serde_json::from_value(reference[name][at].clone()).unwrap();
            assert_eq!(encoder.tokens(texts[at], usize::MAX), tokens, "{name}: {}", texts[at]);
            assert_eq!(numbers.len(), encoder.width() / STEP);
            let errors = vector.iter().step_by(STEP).zip(numbers).map(|(ours, theirs)| (ours - theirs).abs());
            assert!(errors.fold(0.0, f32::max) < 1e-4, "{name}: {}", texts[at]);
        }
    }
}

/// Wide enough that a layer is read from the file in several slabs.
fn noisy_model(family: &'static str, number: &'static str, tokenizer: &Value) -> tempfile::TempDir {
    let (folder, shape) =
        (tempfile::tempdir().unwrap(), Shape { family, width: 144, layers: 2, positions: 40, number });
    tiny_model::write(folder.path(), &shape, tokenizer, |name, count| {
        let scale = if name.ends_with("LayerNorm.weight") { 2.0 } else { 0.125 };
        let seed = name.bytes().fold(0_u64, |seed, byte| seed.wrapping_mul(31) ^ u64::from(byte));
        noise(seed, count).into_iter().map(|number| number * scale).collect()
    });
    folder
}

fn tiny_bert() -> tempfile::TempDir {
    let pieces = "[CLS] [SEP] [UNK] the shop open ##s op ##en at n ##ine cafe , . ? 茶 店 чаи ##ная ##н a ##a tea";
    noisy_model("bert", "F32", &tiny_model::word_piece(&Vec::from_iter(pieces.split(' ')), true))
}

#[test]
fn a_tiny_bert_reads_as_the_reference_does() {
    assert_as_the_reference(tiny_bert().path(), "bert");
}

#[test]
fn a_tiny_roberta_reads_as_the_reference_does() {
    let pieces = "<s> </s> <unk> ▁ s e n ▁op ▁The ▁shop en ▁at ine . 茶 店 ▁Чай ная a aa ▁tea t ▁open ▁n 茶店 ▁opens";
    let model = noisy_model("xlm-roberta", "BF16", &tiny_model::unigram(&Vec::from_iter(pieces.split(' '))));
    assert_as_the_reference(model.path(), "roberta");
}

#[test]
#[ignore = "needs the published model in BRAIN_EMBEDDER"]
fn the_published_model_reads_as_the_reference_does() {
    assert_as_the_reference(std::env::var("BRAIN_EMBEDDER").unwrap().as_ref(), "granite");
}

#[test]
fn a_model_that_cannot_be_run_is_refused_with_the_cause() {
    for (file, from, to, cause) in [
        ("config.json", "\"gelu\"", "\"relu\"", "relu"),
        ("config.json", "\"bert\"", "\"t5\"", "t5"),
        ("config.json", "\"hidden_size\": 144", "\"hidden_size\": 72", "has the shape"),
        ("config.json", "\"num_hidden_layers\": 2", "\"num_hidden_layers\": 3", "lacks encoder.layer.2"),
        ("config.json", "\"num_attention_heads\": 4", "\"num_attention_heads\": 0", "heads"),
        ("tokenizer.json", "BertPreTokenizer", "ByteLevel", "ByteLevel"),
        ("tokenizer.json", "\"tea\":23", "\"tea\":24", "more tokens than the model"),
    ] {
        let model = tiny_bert();
        let (folder, path) = (model.path(), model.path().join(file));
        fs::write(&path, fs::read_to_string(&path).unwrap().replace(from, to)).unwrap();
        let opened =
            compile_vocabulary(folder).and_then(|vocabulary| Encoder::open(folder, vocabulary, Workload::OneText));
        let error = format!("{:#}", opened.and_then(|encoder| encoder.encode(&["tea"], 9)).unwrap_err());
        assert!(error.contains(cause), "{error}");
    }
}

#[test]
fn a_stored_vector_keeps_its_cosines() {
    let (one, noisy) = (noise(1, 100), noise(2, 100));
    let other: Vec<f32> = one.iter().zip(noisy).map(|(one, noisy)| 0.3 * one + 0.2 * noisy).collect();
    let dot = |a: &[f32], b: &[f32]| a.iter().zip(b).map(|(a, b)| a * b).sum::<f32>();
    let exact = dot(&one, &other) / (dot(&one, &one) * dot(&other, &other)).sqrt();
    assert!((Vector::new(&one).cosine(Vector::new(&other).bytes()) - exact).abs() < 0.002);
    assert_eq!(Vector::new(&one).cosine(&[0; 100]), 0.0);
}
