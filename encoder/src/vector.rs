//! Vectors as they are stored and compared.

/// A direction, at one signed byte a number. That moves a cosine by about 0.001.
#[derive(Clone)]
pub struct Vector {
    bytes: Vec<u8>,
    square: i32,
}

impl Vector {
    pub fn new(values: &[f32]) -> Self {
        let largest = values.iter().fold(f32::MIN_POSITIVE, |largest, value| largest.max(value.abs()));
        let byte = |value: &f32| ((value / largest * f32::from(i8::MAX)).round() as i8).cast_unsigned();
        Self::from_bytes(values.iter().map(byte).collect())
    }

    pub fn from_bytes(bytes: Vec<u8>) -> Self {
        Self { square: dot(&bytes, &bytes), bytes }
    }

    pub fn bytes(&self) -> &[u8] {
        &self.bytes
    }

    /// With another vector's [`bytes`](Self::bytes). No length is stored with them, so damaged ones give a cosine too,
    /// and one near 0.
    pub fn cosine(&self, other: &[u8]) -> f32 {
        Self::ratio(dot(&self.bytes, other), self.square, dot(other, other))
    }

    /// The same in half the time, for a vector that is compared with many.
    pub fn cosine_with(&self, other: &Self) -> f32 {
        Self::ratio(dot(&self.bytes, &other.bytes), self.square, other.square)
    }

    fn ratio(dot: i32, square: i32, other_square: i32) -> f32 {
        dot as f32 / (square as f32 * other_square as f32).sqrt().max(1.0)
    }
}

/// Blocks of a fixed length are what the compiler turns into vector instructions.
fn dot(one: &[u8], other: &[u8]) -> i32 {
    const BLOCK: usize = 32;
    let sum = |one: &[u8], other: &[u8]| -> i32 {
        one.iter().zip(other).map(|(a, b)| i32::from(a.cast_signed()) * i32::from(b.cast_signed())).sum()
    };
    let ((blocks, rest), (other_blocks, other_rest)) = (one.as_chunks::<BLOCK>(), other.as_chunks::<BLOCK>());
    blocks.iter().zip(other_blocks).map(|(one, other)| sum(one, other)).sum::<i32>() + sum(rest, other_rest)
}
