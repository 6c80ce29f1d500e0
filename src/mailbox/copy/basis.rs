//! Whether this device keeps the whole copy, or builds on a peer's.

use std::collections::HashSet;

use anyhow::{Result, ensure};

use super::Care;
use super::listing::PartListing;
use super::names::CopyName;
use super::place::CopyPlace;
use super::reading::Copy;
use crate::mailbox::collect::{Mail, Manifest};
use crate::mailbox::host::Host;
use crate::mailbox::{SHARDS, buckets_of, shard_digests};
use crate::note::{DeviceId, Hash, Millis, NoteId, Version};
use crate::replica::Replica;
use crate::sync::wire::{Cover, Kept};

/// Nobody mends the copy of a device that has been off for long, so after this many days another takes over.
const SILENT_DAYS: i64 = 14;

pub fn day(time: Millis) -> i64 {
    time / 86_400_000
}

/// What a peer's whole copy holds. Empty if this device keeps one itself.
#[derive(Default)]
pub struct Basis {
    pub keeper: Option<DeviceId>,
    /// The keeper's files are not those that its cover describes: some are lost, or still on their way.
    pub is_doubtful: bool,
    /// The peers whose parts are in sight.
    pub fellows: Vec<DeviceId>,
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
        place: &CopyPlace<'_>,
        own: &Copy<'_, H>,
        care: Care,
    ) -> Result<Self> {
        let (mut basis, today) = (Self::default(), host.replica(|replica| day(replica.now())));
        for mail in letters.iter_mut().filter(|mail| mail.carrier.is_admitted()) {
            let (peer, name) = (mail.carrier.peer(), mail.carrier.peer_name());
            let listings =
                PartListing::in_sight(host, place.dirs, CopyName { writer: peer, ..own.name }, place.ref_digests)
                    .await?;
            let has_removed_us = listings.iter().any(|listing| listing.has_removed(own.name.writer));
            ensure!(!has_removed_us, "{name} has removed this device from the vault");
            if !listings.iter().any(|listing| listing.has_head) {
                continue;
            }
            basis.fellows.push(peer);
            let Some(Cover { kept: Some(kept), part, .. }) = mail.cover.clone() else { continue };
            let is_fresh = kept.key == own.name.key.0
                && kept.shards.len() == SHARDS
                && today.saturating_sub(kept.day) <= SILENT_DAYS;
            let is_doubtful = part.is_some_and(|part| listings.iter().all(|listing| listing.digest != part.listing));
            // A download is mostly over in a moment, so a usual round does not start a second whole copy for it.
            let is_sound_enough = !is_doubtful || care == Care::Usual && !own.is_whole();
            let takes_precedence = !own.is_whole() || peer < own.name.writer;
            if basis.keeper.is_none() && is_fresh && is_sound_enough && takes_precedence {
                basis.is_doubtful = is_doubtful;
                basis.build_on(mail, &kept).await;
            }
        }
        basis.fellows.sort();
        basis.stamp.extend(basis.fellows.iter().flat_map(|fellow| fellow.0));
        Ok(basis)
    }

    async fn build_on<H: Host>(&mut self, mail: &mut Mail<'_, H>, kept: &Kept) {
        self.keeper = Some(mail.carrier.peer());
        self.lacking = kept.lacking.iter().filter_map(|hash| Hash::try_from(&hash[..]).ok()).collect();
        self.stamp = [&mail.carrier.peer().0[..], &kept.lacking.concat()].concat();
        for (shard, listed) in kept.shards.iter().enumerate() {
            let manifest = match mail.carrier.host.replica(|replica| own_if_equal(replica, shard, &listed.digest)) {
                Some(manifest) => Some(manifest),
                None => mail.manifest_in(&listed.name).await,
            };
            self.stamp.extend(listed.digest.iter().filter(|_| manifest.is_some()));
            self.versions.extend(manifest.unwrap_or_default());
        }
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
