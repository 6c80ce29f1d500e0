//! BERT's encoder. A text's state is one row of `hidden_size` numbers for each token.

use std::path::Path;

use anyhow::{Result, ensure};
use rten_gemm::{GemmExecutor, GemmInputA, GemmInputB, GemmOptions};
use rten_simd::{SimdOp, SimdUnaryOp};
use rten_tensor::Matrix;
use rten_vecmath::{Gelu, Normalize, NormalizeOptions, Softmax, Sum, SumSquare, SumSquareSub};

use crate::config::{Config, Pooling};
use crate::linear::{Linear, Machine, Residence};
use crate::tensors::{Tensor, Tensors};

pub struct Network {
    pub config: Config,
    machine: Machine,
    words: Tensor,
    positions: Tensor,
    /// BERT can read a pair of texts. This marks a token as part of the first.
    first_text: Vec<f32>,
    norm: Norm,
    layers: Vec<Layer>,
}

struct Layer {
    query: Linear,
    key: Linear,
    value: Linear,
    attended: Linear,
    attended_norm: Norm,
    widen: Linear,
    narrow: Linear,
    output_norm: Norm,
}

struct Norm {
    scale: Vec<f32>,
    bias: Vec<f32>,
    epsilon: f32,
}

impl Network {
    pub fn open(weights: &Path, config: Config, residence: Residence) -> Result<Self> {
        let machine = Machine { tensors: Tensors::open(weights)?, gemm: GemmExecutor::new() };
        let table = |name: &str, rows| {
            machine.tensors.find(&format!("embeddings.{name}_embeddings.weight"), &[rows, config.hidden_size])
        };
        let mut first_text = Vec::new();
        machine.tensors.read(table("token_type", config.type_vocab_size)?, 0..1, &mut first_text)?;
        let layers = (0..config.num_hidden_layers).map(|number| Layer::open(&machine, &config, number, residence));
        Ok(Self {
            words: table("word", config.vocab_size)?,
            positions: table("position", config.max_position_embeddings)?,
            first_text,
            norm: Norm::open(&machine.tensors, &config, "embeddings")?,
            layers: layers.collect::<Result<_>>()?,
            config,
            machine,
        })
    }

    /// The text's vector, of length 1.
    pub fn run(&self, tokens: &[u32]) -> Result<Vec<f32>> {
        let width = self.config.hidden_size;
        let pooled_rows = if self.config.pooling == Pooling::FirstToken { 1 } else { tokens.len() };
        let mut state = self.look_up(tokens)?;
        for (number, layer) in self.layers.iter().enumerate() {
            let wanted_rows = if number + 1 == self.layers.len() { pooled_rows } else { tokens.len() };
            state = layer.apply(&self.machine, &self.config, &state, wanted_rows)?;
        }
        let mut pooled = vec![0.0; width];
        state.chunks(width).take(pooled_rows).for_each(|row| add(&mut pooled, row));
        let length = SumSquare::new(&pooled).dispatch().sqrt();
        ensure!(length.is_normal(), "the model's weights are damaged: they give no number");
        Ok(pooled.into_iter().map(|value| value / length).collect())
    }

    fn look_up(&self, tokens: &[u32]) -> Result<Vec<f32>> {
        let (mut state, mut positions, first) = (Vec::new(), Vec::new(), self.config.first_position());
        for &token in tokens {
            self.machine.tensors.read(self.words, token as usize..token as usize + 1, &mut state)?;
        }
        state.chunks_mut(self.config.hidden_size).for_each(|row| add(row, &self.first_text));
        self.machine.tensors.read(self.positions, first..first + tokens.len(), &mut positions)?;
        Ok(self.norm.of_sum(state, &positions))
    }
}

impl Layer {
    fn open(machine: &Machine, config: &Config, number: usize, residence: Residence) -> Result<Self> {
        let (width, wide) = (config.hidden_size, config.intermediate_size);
        let linear = |name, shape| Linear::open(machine, &format!("encoder.layer.{number}.{name}"), shape, residence);
        let norm = |name| Norm::open(&machine.tensors, config, &format!("encoder.layer.{number}.{name}"));
        Ok(Self {
            query: linear("attention.self.query", [width, width])?,
            key: linear("attention.self.key", [width, width])?,
            value: linear("attention.self.value", [width, width])?,
            attended: linear("attention.output.dense", [width, width])?,
            attended_norm: norm("attention.output")?,
            widen: linear("intermediate.dense", [wide, width])?,
            narrow: linear("output.dense", [width, wide])?,
            output_norm: norm("output")?,
        })
    }

    /// The next state of the first `rows` tokens.
    fn apply(&self, machine: &Machine, config: &Config, state: &[f32], rows: usize) -> Result<Vec<f32>> {
        let wanted = &state[..rows * config.hidden_size];
        let (keys, values) = (self.key.apply(machine, state)?, self.value.apply(machine, state)?);
        let attended = attend(&machine.gemm, config, &self.query.apply(machine, wanted)?, &keys, &values)?;
        let attended = self.attended_norm.of_sum(self.attended.apply(machine, &attended)?, wanted);
        let mut wide = self.widen.apply(machine, &attended)?;
        Gelu {}.map_mut(&mut wide);
        Ok(self.output_norm.of_sum(self.narrow.apply(machine, &wide)?, &attended))
    }
}

/// Each head has its own stretch of every row, and gives each query a blend of the values whose keys it resembles.
fn attend(gemm: &GemmExecutor, config: &Config, queries: &[f32], keys: &[f32], values: &[f32]) -> Result<Vec<f32>> {
    let (width, stretch) = (config.hidden_size, config.hidden_size / config.num_attention_heads);
    let (rows, tokens) = (queries.len() / width, keys.len() / width);
    let (mut shares, mut blend) = (vec![0.0; rows * tokens], vec![0.0; rows * stretch]);
    let mut attended = vec![0.0; queries.len()];
    for start in (0..width).step_by(stretch) {
        let [queries, keys, values] = [queries, keys, values]
            .map(|all| Matrix::from_data([all.len() / width, width], all).slice((.., start..start + stretch)));
        let scaled = GemmOptions { alpha: (stretch as f32).sqrt().recip(), ..Default::default() };
        gemm.gemm(&mut shares, GemmInputA::Unpacked(queries), GemmInputB::Unpacked(keys.transposed()), scaled)?;
        for row in shares.chunks_mut(tokens) {
            Softmax::new_mut(row).dispatch();
        }
        let shares = Matrix::from_data([rows, tokens], &shares[..]);
        gemm.gemm(&mut blend, GemmInputA::Unpacked(shares), GemmInputB::Unpacked(values), GemmOptions::default())?;
        for (row, blended) in attended.chunks_mut(width).zip(blend.chunks(stretch)) {
            row[start..start + stretch].copy_from_slice(blended);
        }
    }
    Ok(attended)
}

impl Norm {
    fn open(tensors: &Tensors, config: &Config, name: &str) -> Result<Self> {
        let read = |part| tensors.read_whole(tensors.find(&format!("{name}.LayerNorm.{part}"), &[config.hidden_size])?);
        Ok(Self { scale: read("weight")?, bias: read("bias")?, epsilon: config.layer_norm_eps })
    }

    /// Adds two states, and normalises each row.
    fn of_sum(&self, mut state: Vec<f32>, other: &[f32]) -> Vec<f32> {
        add(&mut state, other);
        let width = self.scale.len();
        for row in state.chunks_mut(width) {
            let mean = Sum::new(row).dispatch() / width as f32;
            let variance = SumSquareSub::new(row, mean).dispatch() / width as f32;
            let options = NormalizeOptions {
                pre_scale_bias: mean,
                scale: (variance + self.epsilon).sqrt().recip(),
                element_scale: Some(&self.scale),
                bias: 0.0,
                element_bias: Some(&self.bias),
            };
            Normalize::new_mut(row, options).dispatch();
        }
        state
    }
}

fn add(sum: &mut [f32], other: &[f32]) {
    sum.iter_mut().zip(other).for_each(|(sum, other)| *sum += other);
}
