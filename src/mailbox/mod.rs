//! Sync with no round trips, through a place that can read nothing.
//!
//! Each device writes only its own subfolder. For each peer it keeps there a cover, which holds its manifest and lists
//! the parcels with what that peer's manifest lacks. The place is the only state: whatever is missing or wrong there is
//! simply written again.

mod collect;
pub mod copy;
#[cfg(test)]
mod direct;
mod enrolment;
mod exchange;
mod git;
mod host;
mod pack;
mod post;
mod sealed;
pub mod twins;

#[cfg(test)]
pub use direct::Direct;
pub use exchange::{Exchanged, Visit, collect_last};
pub use git::{GitMirror, RemoteRefs};
pub use host::{Host, Io};
pub use sealed::{SealedFolder, shared_box, subfolder};

use crate::replica::Replica;

const SHARDS: usize = 16;

fn shard_digests(replica: &Replica) -> Vec<Vec<u8>> {
    let shards = replica.bucket_digests().chunks(crate::replica::BUCKETS / SHARDS);
    shards.map(|buckets| buckets.iter().fold(0, |all, bucket| all ^ bucket).to_le_bytes().into()).collect()
}

fn buckets_of(shard: usize) -> impl Iterator<Item = u8> {
    (0..=u8::MAX).filter(move |bucket| usize::from(*bucket) / (crate::replica::BUCKETS / SHARDS) == shard)
}
