//! A model's shape, from its `config.json`.

use std::path::Path;

use anyhow::{Result, ensure};
use serde::Deserialize;

use crate::{CONFIG, POOLING, read_part};

#[derive(Deserialize)]
pub struct Config {
    model_type: Family,
    hidden_act: String,
    position_embedding_type: Option<String>,
    pad_token_id: Option<usize>,
    pub vocab_size: usize,
    pub hidden_size: usize,
    pub intermediate_size: usize,
    pub num_attention_heads: usize,
    pub num_hidden_layers: usize,
    pub max_position_embeddings: usize,
    pub type_vocab_size: usize,
    pub layer_norm_eps: f32,
    #[serde(skip)]
    pub pooling: Pooling,
}

#[derive(Deserialize)]
#[serde(rename_all = "kebab-case")]
enum Family {
    Bert,
    XlmRoberta,
}

/// How the vectors of a text's tokens become one.
#[derive(Clone, Copy, Default, PartialEq)]
pub enum Pooling {
    #[default]
    Mean,
    FirstToken,
}

#[derive(Deserialize)]
struct PoolingFile {
    pooling_mode_cls_token: bool,
    pooling_mode_mean_tokens: bool,
}

impl Config {
    pub fn read(folder: &Path) -> Result<Self> {
        let mut config = read_part(folder, CONFIG, Self::parse)?;
        // What the best-known model of each family does, for a copy that lacks the file.
        config.pooling = match config.model_type {
            Family::Bert => Pooling::Mean,
            Family::XlmRoberta => Pooling::FirstToken,
        };
        if folder.join(POOLING).exists() {
            config.pooling = read_part(folder, POOLING, |text| {
                let file: PoolingFile = serde_json::from_str(text)?;
                let first = file.pooling_mode_cls_token;
                ensure!(first != file.pooling_mode_mean_tokens, "it must pool by the first token or by the mean");
                Ok(if first { Pooling::FirstToken } else { Pooling::Mean })
            })?;
        }
        Ok(config)
    }

    fn parse(text: &str) -> Result<Self> {
        let config: Self = serde_json::from_str(text)?;
        ensure!(config.hidden_act == "gelu", "the activation is {}, and only gelu is known", config.hidden_act);
        let positions = config.position_embedding_type.as_deref().unwrap_or("absolute");
        ensure!(positions == "absolute", "the positions are {positions}, and only absolute ones are known");
        let has_size = config.hidden_size > 0 && config.intermediate_size > 0 && config.type_vocab_size > 0;
        ensure!(has_size && config.most_tokens() > 2, "one of its sizes is too small");
        ensure!(config.hidden_size.is_multiple_of(config.num_attention_heads), "the heads do not divide hidden_size");
        Ok(config)
    }

    /// RoBERTa counts positions from after the id of its padding.
    pub fn first_position(&self) -> usize {
        match self.model_type {
            Family::Bert => 0,
            Family::XlmRoberta => self.pad_token_id.unwrap_or(1).saturating_add(1),
        }
    }

    pub fn most_tokens(&self) -> usize {
        self.max_position_embeddings.saturating_sub(self.first_position())
    }
}
