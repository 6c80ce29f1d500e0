//! Whether this device keeps the whole copy, or builds on a peer's.

use std::collections::HashSet;
use std::path::Path;

use anyhow::{Result, ensure};

use super::names::CopyName;
use crate::mailbox::collect::{Mail, Manifest};
use crate::mailbox::host::{Host, list};
use crate::mailbox::{SHARDS, buckets_of, shard_digests};
use crate::note::{DeviceId, Hash, Millis, NoteId, Version};
use crate::replica::Replica;

/// Nobody mends the copy of a device that has been off for long, so after this many days another takes over.
const SILENT_DAYS: i64 = 14;

pub fn day(time: Millis) -> i64 {
    time / 86_400_000
}

/// What a peer's whole copy holds. Empty if this device keeps one itself.
#[derive(Default)]
pub struct Basis {
    pub keeper: Option<DeviceId>,
    versions: Manifest,
    lacking: HashSet<Hash>,
    /// Changes whenever the above does.
    pub stamp: Vec<u8>,
}

impl Basis {
    /// Of two devices that both keep a whole copy, the one with the higher key gives way.
    pub async fn find<H: Host>(
        host: &H,
        letters: &mut [Mail<'_, H>],
        dir: &Path,
        own: CopyName,
        is_keeper: bool,
    ) -> Result<Self> {
        let (mut basis, today) = (Self::default(), host.replica(|replica| day(replica.now())));
        for mail in letters.iter_mut().filter(|mail| mail.carrier.is_admitted()) {
            let theirs = CopyName { writer: mail.carrier.peer(), ..own };
            let files = list(host, &dir.join(theirs.folder())).await?;
            let name = mail.carrier.peer_name();
            ensure!(!files.contains_key(&theirs.removal(own.writer)), "{name} has removed this device from the vault");
            let is_there = theirs.heads().iter().any(|head| files.contains_key(head));
            let kept = mail.cover.as_ref().and_then(|cover| cover.kept.clone());
            let kept = kept.filter(|kept| kept.key == own.key.0 && kept.shards.len() == SHARDS);
            let may_serve = basis.keeper.is_none() && is_there && (!is_keeper || theirs.writer < own.writer);
            let Some(kept) = kept.filter(|kept| may_serve && today.saturating_sub(kept.day) <= SILENT_DAYS) else {
                continue;
            };
            basis.keeper = Some(theirs.writer);
            basis.lacking = kept.lacking.iter().filter_map(|hash| Hash::try_from(&hash[..]).ok()).collect();
            basis.stamp = [&theirs.writer.0[..], &kept.lacking.concat()].concat();
            for (shard, listed) in kept.shards.iter().enumerate() {
                let manifest = match host.replica(|replica| own_if_equal(replica, shard, &listed.digest)) {
                    Some(manifest) => Some(manifest),
                    None => mail.manifest_in(&listed.name).await,
                };
                basis.stamp.extend(listed.digest.iter().filter(|_| manifest.is_some()));
                basis.versions.extend(manifest.unwrap_or_default());
            }
        }
        Ok(basis)
    }

    pub fn version(&self, id: NoteId) -> Option<&Version> {
        self.versions.get(&id)
    }

    pub fn holds(&self, id: NoteId, version: &Version) -> bool {
        self.version(id).is_some_and(|kept| kept == version || kept.epoch > version.epoch)
    }

    pub fn lacks_blob(&self, hash: Hash) -> bool {
        self.lacking.contains(&hash)
    }
}

fn own_if_equal(replica: &Replica, shard: usize, digest: &[u8]) -> Option<Manifest> {
    let notes = buckets_of(shard).flat_map(|bucket| replica.bucket(bucket));
    (shard_digests(replica)[shard] == digest).then(|| notes.map(|(id, note)| (id, note.version.clone())).collect())
}
