//! Turns a text into a vector with a BERT-like model, as Hugging Face stores one, and starts in milliseconds.
//!
//! Call [`compile_vocabulary`] once for a model and keep its bytes. [`Encoder::open`] takes them, with the model's folder.
//!
//! This is a crate of its own so that a debug build of brain can optimise it. The kernels are generic, and so are compiled
//! with the code that calls them.

mod config;
mod linear;
mod network;
mod tensors;
mod tokenizer;
mod vector;

use std::path::Path;

use anyhow::{Context, Result};
use rayon::prelude::*;

use self::config::Config;
use self::linear::Residence;
use self::network::Network;
use self::tokenizer::Tokenizer;
pub use self::vector::Vector;

pub const CONFIG: &str = "config.json";
pub const TOKENIZER: &str = "tokenizer.json";
pub const WEIGHTS: &str = "model.safetensors";
/// Where sentence-transformers says how tokens' vectors become the text's. It may be absent.
pub const POOLING: &str = "1_Pooling/config.json";

/// What an encoder is opened for.
#[derive(Clone, Copy)]
pub enum Workload {
    /// Each weight is read from the file as it is needed, so nothing is loaded first and little is held.
    OneText,
    /// The layers are loaded once, which takes four bytes a weight.
    ManyTexts { threads: usize },
}

pub struct Encoder {
    tokenizer: Tokenizer,
    network: Network,
    /// The kernels would otherwise take every core.
    threads: rayon::ThreadPool,
}

/// The model's `tokenizer.json` as a table that needs no parsing. The JSON of a multilingual one takes a second to load.
pub fn compile_vocabulary(folder: &Path) -> Result<Vec<u8>> {
    read_part(folder, TOKENIZER, tokenizer::compile)
}

impl Encoder {
    pub fn open(folder: &Path, vocabulary: Vec<u8>, workload: Workload) -> Result<Self> {
        let (residence, threads) = match workload {
            Workload::OneText => (Residence::File, 1),
            Workload::ManyTexts { threads } => (Residence::Memory, threads),
        };
        let config = Config::read(folder)?;
        let weights = folder.join(WEIGHTS);
        let network =
            Network::open(&weights, config, residence).with_context(|| format!("cannot use {}", weights.display()))?;
        let threads = rayon::ThreadPoolBuilder::new().num_threads(threads).build()?;
        Ok(Self { tokenizer: Tokenizer::load(vocabulary)?, network, threads })
    }

    /// How many numbers a vector has.
    pub fn width(&self) -> usize {
        self.network.config.hidden_size
    }

    /// The ids that the model reads, from its opening mark to its closing one. The text is cut to fit `most` of them.
    pub fn tokens(&self, text: &str, most: usize) -> Vec<u32> {
        self.tokenizer.tokens(text, most.min(self.network.config.most_tokens()))
    }

    /// A vector of length 1 for each text, of which at most `most_tokens` are read.
    pub fn encode(&self, texts: &[&str], most_tokens: usize) -> Result<Vec<Vec<f32>>> {
        let encode = |text: &&str| self.network.run(&self.tokens(text, most_tokens));
        self.threads.install(|| texts.par_iter().map(encode).collect())
    }
}

/// Parses one of a model's files, and names it in any error.
fn read_part<T>(folder: &Path, name: &str, parse: impl FnOnce(&str) -> Result<T>) -> Result<T> {
    let path = folder.join(name);
    let parsed = std::fs::read_to_string(&path).map_err(Into::into);
    let parsed = parsed.and_then(|text| parse(text.trim_start_matches('\u{feff}')));
    parsed.with_context(|| format!("cannot use {}", path.display()))
}
