//! Sync with no round trips, through a place that can read nothing.
//!
//! Each device writes only its own subfolder. For each peer it keeps there a cover, which holds its manifest and lists
//! the parcels with what that peer's manifest lacks. The place is the only state: whatever is missing or wrong there is
//! simply written again.

mod collect;
mod git;
mod post;
mod sealed;

use anyhow::Result;

pub use git::GitMirror;
pub use sealed::{SealedFolder, subfolder};

use crate::replica::Replica;

const SHARDS: usize = 16;

/// How many notes were stored, and how many posted.
pub fn exchange(replica: &mut Replica, folder: &SealedFolder) -> Result<(usize, usize)> {
    // Removals first, from every cover, so that nothing is taken from a device that one of them shuts out.
    for peer in replica.peers() {
        collect::heed_removals(replica, &folder.route(peer)?)?;
    }
    let (mut received, mut letters, mut read) = (0, Vec::new(), std::collections::BTreeSet::new());
    // A cover may also name a new device.
    while let Some(peer) = replica.peers().into_iter().find(|peer| read.insert(*peer)) {
        let mail = collect::collect(replica, folder.route(peer)?)?;
        received += mail.received;
        letters.push(mail);
    }
    let (mut sent, mut kept) = (0, std::collections::HashSet::new());
    for mail in letters.into_iter().filter(|mail| replica.roster().admits(mail.route.peer)).collect::<Vec<_>>() {
        let (count, names) = post::post(replica, mail)?;
        sent += count;
        kept.extend(names);
    }
    folder.prune(&kept)?;
    Ok((received, sent))
}

fn shard_digests(replica: &Replica) -> Vec<Vec<u8>> {
    let shards = replica.bucket_digests().chunks(crate::replica::BUCKETS / SHARDS);
    shards.map(|buckets| buckets.iter().fold(0, |all, bucket| all ^ bucket).to_le_bytes().into()).collect()
}

fn buckets_of(shard: usize) -> impl Iterator<Item = u8> {
    (0..=u8::MAX).filter(move |bucket| usize::from(*bucket) / (crate::replica::BUCKETS / SHARDS) == shard)
}
