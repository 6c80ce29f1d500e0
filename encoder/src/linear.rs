//! A dense layer: each row of the input times a matrix, plus a bias.

use anyhow::Result;
use rten_gemm::{BiasVector, GemmExecutor, GemmInputA, GemmInputB, GemmOptions, PackedBMatrix};
use rten_tensor::Matrix;
use rten_tensor::prelude::*;

use crate::tensors::{Tensor, Tensors};

/// How many weights are read from the file at a time: few enough to stay in the processor's second cache.
const SLAB: usize = 48 * 1024;

/// Where the weights are kept between texts.
#[derive(Clone, Copy)]
pub enum Residence {
    File,
    Memory,
}

/// What every layer of a network works with.
pub struct Machine {
    pub tensors: Tensors,
    pub gemm: GemmExecutor,
}

pub struct Linear {
    /// One row for each output.
    weights: Tensor,
    packed: Option<PackedBMatrix<f32>>,
    bias: Vec<f32>,
}

impl Linear {
    /// `shape` is the number of outputs, then of inputs.
    pub fn open(machine: &Machine, name: &str, shape: [usize; 2], residence: Residence) -> Result<Self> {
        let Machine { tensors, gemm } = machine;
        let weights = tensors.find(&format!("{name}.weight"), &shape)?;
        let bias = tensors.read_whole(tensors.find(&format!("{name}.bias"), &shape[..1])?)?;
        let packed = match residence {
            Residence::File => None,
            Residence::Memory => {
                Some(gemm.prepack_b(Matrix::from_data(shape, &tensors.read_whole(weights)?[..]).transposed()))
            }
        };
        Ok(Self { weights, packed, bias })
    }

    pub fn apply(&self, machine: &Machine, input: &[f32]) -> Result<Vec<f32>> {
        let tokens = input.len() / self.weights.columns;
        let input = Matrix::from_data([tokens, self.weights.columns], input);
        let Some(packed) = &self.packed else { return self.apply_from_file(machine, input) };
        let mut output = vec![0.0; tokens * self.weights.rows];
        let options = GemmOptions { bias: Some(BiasVector::Row(&self.bias)), ..Default::default() };
        machine.gemm.gemm(&mut output, GemmInputA::Unpacked(input), GemmInputB::Packed(packed), options)?;
        Ok(output)
    }

    /// The kernel rearranges its right operand first. For one short text that is cheaper done to the text than to the
    /// weights, so this works out the transposed product.
    fn apply_from_file(&self, Machine { tensors, gemm }: &Machine, input: Matrix) -> Result<Vec<f32>> {
        let (Tensor { rows: outputs, columns: inputs, .. }, tokens) = (self.weights, input.size(0));
        let input = gemm.prepack_b(input.transposed());
        let (mut transposed, mut slab) = (vec![0.0; outputs * tokens], Vec::new());
        let slab_rows = SLAB.div_ceil(inputs);
        for (first, output) in (0..).step_by(slab_rows).zip(transposed.chunks_mut(slab_rows * tokens)) {
            let rows = first..first + output.len() / tokens;
            slab.clear();
            tensors.read(self.weights, rows.clone(), &mut slab)?;
            let weights = GemmInputA::Unpacked(Matrix::from_data([rows.len(), inputs], &slab[..]));
            let options = GemmOptions { bias: Some(BiasVector::Column(&self.bias[rows])), ..Default::default() };
            gemm.gemm(output, weights, GemmInputB::Packed(&input), options)?;
        }
        Ok(Matrix::from_data([outputs, tokens], &transposed[..]).transposed().to_vec())
    }
}
