//! Pulls the blobs that live notes need, in pieces small enough for notes to pass between them.

use std::collections::{BTreeMap, HashSet};

use anyhow::{Context, Result};

use super::wire::{BlobRange, Piece};
use crate::note::{BlobRef, Hash};
use crate::replica::Replica;

pub const PIECE_BYTES: u64 = 256 << 10;
const BYTES_IN_FLIGHT: u64 = 8 * PIECE_BYTES;
const REQUESTS_IN_FLIGHT: usize = 64;

#[derive(Default)]
pub struct Fetcher {
    /// The blobs under way, each with the first byte not yet asked for.
    active: BTreeMap<Hash, (BlobRef, u64)>,
    /// Blobs that this peer could not supply.
    absent: HashSet<Hash>,
    bytes: u64,
    requests: usize,
}

impl Fetcher {
    /// The peer may have got since what it lacked before.
    pub fn try_again(&mut self) {
        self.absent.clear();
    }

    pub fn is_busy(&self, replica: &Replica) -> bool {
        self.requests > 0 || replica.wanted_blobs().any(|blob| !self.absent.contains(&blob.hash))
    }

    pub fn next_request(&mut self, replica: &Replica) -> Option<BlobRange> {
        if self.bytes >= BYTES_IN_FLIGHT || self.requests >= REQUESTS_IN_FLIGHT {
            return None;
        }
        let unfinished = self.active.values().find(|(blob, next)| *next < blob.size).copied();
        let (blob, offset) = unfinished.or_else(|| {
            let is_new = |blob: &BlobRef| !self.active.contains_key(&blob.hash) && !self.absent.contains(&blob.hash);
            replica.wanted_blobs().find(is_new).map(|blob| (blob, replica.blobs().received(blob.hash).min(blob.size)))
        })?;
        let length = PIECE_BYTES.min(blob.size - offset);
        self.active.insert(blob.hash, (blob, offset + length));
        (self.bytes, self.requests) = (self.bytes + length, self.requests + 1);
        Some(BlobRange { hash: blob.hash.into(), offset, length })
    }

    /// Tells whether this piece completed a blob.
    pub fn receive(&mut self, replica: &mut Replica, piece: Piece) -> Result<bool> {
        let range = piece.range.context("it sent a piece with no range")?;
        let hash = Hash::try_from(&range.hash[..])?;
        (self.bytes, self.requests) = (self.bytes.saturating_sub(range.length), self.requests.saturating_sub(1));
        let Some(&(blob, _)) = self.active.get(&hash) else { return Ok(false) };
        let whole = !piece.absent
            && replica.receive_blob(blob, range.offset, &piece.bytes).context("cannot store an attachment")?;
        if whole || piece.absent || range.offset.saturating_add(range.length) >= blob.size {
            self.active.remove(&hash);
            self.absent.extend((!whole).then_some(hash));
        }
        Ok(whole)
    }
}

pub fn serve(replica: &Replica, range: BlobRange) -> Piece {
    let read = |hash| replica.blobs().read(hash, range.offset, range.length.min(4 * PIECE_BYTES)).ok();
    let bytes = Hash::try_from(&range.hash[..]).ok().and_then(read);
    Piece { range: Some(range), absent: bytes.is_none(), bytes: bytes.unwrap_or_default() }
}
