//! An old version of a file, as its differences from the version that followed it.

use std::io;

use prost::Message;

use crate::note::Hash;
use crate::text::diff;

#[derive(Message)]
struct Edits {
    #[prost(message, repeated, tag = "1")]
    edits: Vec<DeltaStep>,
}

/// Copies `keep` bytes of the base, passes over `skip` more, and adds its own.
#[derive(Message)]
struct DeltaStep {
    #[prost(uint64, tag = "1")]
    keep: u64,
    #[prost(uint64, tag = "2")]
    skip: u64,
    #[prost(bytes, tag = "3")]
    insert: Vec<u8>,
}

pub const HEADER_BYTES: u64 = 32;

/// JSON is often one line, so its objects count as lines too.
fn pieces(bytes: &[u8]) -> Vec<&[u8]> {
    bytes.split_inclusive(|byte| matches!(byte, b'\n' | b'}')).collect()
}

/// The hash of `base`, and then what makes `wanted` of it.
pub fn encode(base_hash: Hash, base: &[u8], wanted: &[u8]) -> Vec<u8> {
    let (base, wanted, mut at) = (pieces(base), pieces(wanted), 0);
    let length = |pieces: &[&[u8]]| pieces.iter().map(|piece| piece.len() as u64).sum();
    let edit = |hunk: diff::Hunk| DeltaStep {
        keep: length(&base[std::mem::replace(&mut at, hunk.old.end)..hunk.old.start]),
        skip: length(&base[hunk.old]),
        insert: wanted[hunk.new].concat(),
    };
    let edits = Edits { edits: diff::hunks(&base, &wanted).into_iter().map(edit).collect() };
    [&base_hash.0[..], &edits.encode_to_vec()].concat()
}

pub fn base_of(delta: &[u8]) -> io::Result<Hash> {
    delta.first_chunk().map(|hash| Hash(*hash)).ok_or_else(damaged)
}

pub fn apply(delta: &[u8], mut base: &[u8]) -> io::Result<Vec<u8>> {
    let edits = Edits::decode(delta.get(HEADER_BYTES as usize..).ok_or_else(damaged)?).map_err(|_| damaged())?;
    let mut wanted = Vec::with_capacity(base.len() + delta.len());
    for DeltaStep { keep, skip, insert } in edits.edits {
        wanted.extend_from_slice(base.split_off(..keep as usize).ok_or_else(damaged)?);
        base.split_off(..skip as usize).ok_or_else(damaged)?;
        wanted.extend(insert);
    }
    wanted.extend_from_slice(base);
    Ok(wanted)
}

pub fn damaged() -> io::Error {
    io::Error::new(io::ErrorKind::InvalidData, "the stored copy of this version is damaged")
}
