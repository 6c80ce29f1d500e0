//! Reads rows of a safetensors file as `f32`.
//!
//! The file is read, not mapped: a text needs a few rows of a table that is most of the file, a mapping would count whole
//! stretches of it as this process's memory, and a file that shrinks under a mapping ends the process.

use std::collections::HashMap;
use std::fs::File;
use std::io::{Read, Seek, SeekFrom};
use std::ops::Range;
use std::path::Path;
use std::sync::Mutex;

use anyhow::{Context, Result, ensure};
use serde::Deserialize;

/// The format's own limit.
const LONGEST_HEADER: u64 = 100_000_000;

pub struct Tensors {
    reader: Mutex<Reader>,
    header: HashMap<String, serde_json::Value>,
    /// The part of the file after the header.
    data: Range<u64>,
}

struct Reader {
    file: File,
    bytes: Vec<u8>,
}

#[derive(Deserialize)]
struct Listed {
    dtype: Number,
    shape: Vec<usize>,
    data_offsets: [u64; 2],
}

#[derive(Clone, Copy, Deserialize)]
enum Number {
    F32,
    F16,
    BF16,
}

impl Number {
    fn bytes(self) -> usize {
        match self {
            Self::F32 => 4,
            Self::F16 | Self::BF16 => 2,
        }
    }
}

/// Where a matrix lies in the file.
#[derive(Clone, Copy)]
pub struct Tensor {
    start: u64,
    number: Number,
    pub rows: usize,
    pub columns: usize,
}

impl Tensors {
    pub fn open(path: &Path) -> Result<Self> {
        let mut file = File::open(path)?;
        let (size, mut length) = (file.metadata()?.len(), [0; 8]);
        file.read_exact(&mut length).context("it is cut short")?;
        let length = u64::from_le_bytes(length);
        ensure!(length <= LONGEST_HEADER && length + 8 <= size, "it is not a whole safetensors file");
        let mut bytes = vec![0; length as usize];
        file.read_exact(&mut bytes)?;
        let header = serde_json::from_slice(&bytes).context("its header is damaged")?;
        Ok(Self { reader: Mutex::new(Reader { file, bytes }), header, data: length + 8..size })
    }

    /// The tensor of this name, which must have this shape. One of a single dimension is one row.
    pub fn find(&self, name: &str, shape: &[usize]) -> Result<Tensor> {
        // A model that was saved with a head for some task has its family before each name.
        let listed = ["", "bert.", "roberta."].iter().find_map(|family| self.header.get(&format!("{family}{name}")));
        let listed = listed.with_context(|| format!("it lacks {name}"))?;
        let Listed { dtype: number, shape: stored, data_offsets: [start, end] } =
            Listed::deserialize(listed).with_context(|| format!("cannot read {name}"))?;
        ensure!(stored == shape, "{name} has the shape {stored:?}, where config.json says {shape:?}");
        let bytes = shape.iter().try_fold(number.bytes() as u64, |bytes, &size| bytes.checked_mul(size as u64));
        ensure!(bytes.is_some() && bytes == end.checked_sub(start), "{name} is not as long as its shape says");
        ensure!(end <= self.data.end - self.data.start, "it is cut short");
        let (&columns, outer) = shape.split_last().context("a tensor has no dimension")?;
        Ok(Tensor { start: self.data.start + start, number, rows: outer.iter().product(), columns })
    }

    /// Appends these rows to `out`.
    pub fn read(&self, tensor: Tensor, rows: Range<usize>, out: &mut Vec<f32>) -> Result<()> {
        ensure!(rows.end <= tensor.rows, "the tokenizer has more tokens than the model");
        let row_bytes = tensor.columns * tensor.number.bytes();
        let mut reader = self.reader.lock().expect("reading does not panic");
        let Reader { file, bytes } = &mut *reader;
        bytes.resize(rows.len() * row_bytes, 0);
        file.seek(SeekFrom::Start(tensor.start + (rows.start * row_bytes) as u64))?;
        file.read_exact(bytes).context("cannot read the model's weights")?;
        let halves = || bytes.as_chunks().0.iter().map(|half| u16::from_le_bytes(*half));
        match tensor.number {
            Number::F32 => out.extend(bytes.as_chunks().0.iter().map(|whole| f32::from_le_bytes(*whole))),
            Number::BF16 => out.extend(halves().map(|half| f32::from_bits(u32::from(half) << 16))),
            Number::F16 => out.extend(halves().map(|half| rten_simd::f16::from_bits(half).to_f32())),
        }
        Ok(())
    }

    pub fn read_whole(&self, tensor: Tensor) -> Result<Vec<f32>> {
        let mut values = Vec::new();
        self.read(tensor, 0..tensor.rows, &mut values)?;
        Ok(values)
    }
}
