//! Brings this device's copy up to date.

use std::collections::BTreeSet;

use anyhow::{Context, Result};

use super::Care;
use super::basis::{Basis, day};
use super::intake::{Intake, take_blobs};
use super::leftovers::{self, Leftovers};
use super::listing::{PartListing, digest_of_names};
use super::names::CopyName;
use super::place::CopyPlace;
use super::plan::plan;
use super::reading::Copy;
use super::writing::CopyWriter;
use crate::mailbox::collect::Mail;
use crate::mailbox::host::{Host, remove};
use crate::mailbox::sealed::{Files, is_letter};
use crate::mailbox::shard_digests;
use crate::note::{DeviceId, Hash, Millis};
use crate::replica::Replica;
use crate::sync::wire::{CopyHead, CopyPart, Introduction, Kept, PROTOCOL, Shard, letter::Body};

/// The replica at the moment that a copy was made of it.
struct CopiedState {
    time: Millis,
    sequence: u64,
    shards: Vec<Vec<u8>>,
    /// All that the copy depends on, but for its own files.
    state: Vec<u8>,
}

pub struct Copied {
    pub key: DeviceId,
    /// The peer whose copy this one builds on.
    pub keeper: Option<DeviceId>,
    /// Whether that peer's files are not all there.
    pub is_keeper_doubtful: bool,
    /// The size of this device's copy.
    pub bytes: u64,
    /// How many files were missing or damaged, and have been replaced.
    pub mended: usize,
    /// The blobs that it should hold and does not, and why if they are on this device.
    pub lacking: Vec<Hash>,
    pub error: Option<anyhow::Error>,
    /// Its spare parts may be deleted once this copy has reached the mailbox.
    pub leftovers: Leftovers,
    /// The digest of this device's files, as they now lie there.
    pub listing: u64,
    moment: CopiedState,
}

impl CopiedState {
    fn now(replica: &Replica, basis: &Basis) -> Self {
        let shards = shard_digests(replica);
        let counts = [replica.roster().digest(), replica.wanted_blobs().count() as u64].map(u64::to_le_bytes);
        let state = [&shards.concat()[..], counts.as_flattened(), &basis.stamp].concat();
        Self { time: replica.now(), sequence: replica.ledger().sequence, shards, state }
    }

    fn hash(&self, name: CopyName, files: &Files) -> Vec<u8> {
        let (mut hasher, heads) = (blake3::Hasher::new(), name.heads());
        hasher.update(&self.state);
        for (file, size) in files.iter().filter(|(file, _)| !heads.contains(file)) {
            hasher.update(file.as_bytes()).update(&size.to_le_bytes());
        }
        hasher.finalize().as_bytes().into()
    }
}

impl Copied {
    /// When it was made, and the last of this device's changes that it holds.
    pub fn as_of(&self) -> (Millis, u64) {
        (self.moment.time, self.moment.sequence)
    }

    /// Whether the mailbox now holds all that the replica did.
    pub fn is_complete(&self) -> bool {
        self.lacking.is_empty() && !self.is_keeper_doubtful
    }

    /// How a cover describes this device's part.
    pub fn part(&self) -> CopyPart {
        CopyPart { key: self.key.into(), listing: self.listing }
    }

    /// What a cover with this manifest may say of the copy. If the replica has moved on, what was said before stands.
    pub fn announced(&self, manifest: &[Shard], before: Option<Kept>) -> Option<Kept> {
        if self.keeper.is_some() {
            return None;
        }
        if !manifest.iter().map(|shard| &shard.digest).eq(&self.moment.shards) {
            return before;
        }
        let lacking = self.lacking.iter().map(|&hash| hash.into()).collect();
        Some(Kept { key: self.key.into(), day: day(self.moment.time), shards: manifest.into(), lacking })
    }
}

pub async fn keep<H: Host>(
    host: &H,
    letters: &mut [Mail<'_, H>],
    place: &CopyPlace<'_>,
    key: DeviceId,
    care: Care,
) -> Result<Option<Copied>> {
    let (name, dir) = (CopyName { key, writer: place.mail.own() }, &place.dirs[0]);
    let mut copy = Copy::open(host, dir, name, &place.mail.key).await?;
    let basis = Basis::find(host, letters, place, &copy, care).await?;
    let moment = host.replica(|replica| CopiedState::now(replica, &basis));
    let is_current = copy.head.as_ref().is_some_and(|head| head.state == moment.hash(name, &copy.files));
    let mut copied = Copied {
        key,
        keeper: basis.keeper,
        is_keeper_doubtful: basis.is_doubtful,
        bytes: copy.files.values().sum(),
        mended: 0,
        lacking: Vec::new(),
        error: None,
        leftovers: Leftovers::default(),
        listing: 0,
        moment,
    };
    if !is_current || !copy.has_equal_heads || care == Care::ReadBack || is_joining(host) {
        take_in_what_was_forgotten(&mut copy, care).await?;
        if is_joining(host) {
            return Ok(None);
        }
        renew(&copy, &basis, place.mail.introduction.clone(), &mut copied).await?;
    }
    copied.leftovers = leftovers::find(host, place, name).await?;
    // A proof says that the replica holds a part. The mailbox must too, so nothing may have come since the copy was made.
    if !copied.is_complete() || copied.moment.sequence != host.replica(|replica| replica.ledger().sequence) {
        copied.leftovers.spare.clear();
    }
    copied.listing = PartListing::of(host, dir, name, place.ref_digests).await?.digest;
    Ok(Some(copied))
}

fn is_joining(host: &impl Host) -> bool {
    host.replica(|replica| replica.ledger().joining.is_some())
}

/// A store that was rebuilt, damaged or restored from a backup holds less than its copy, which may be the only one.
async fn take_in_what_was_forgotten<H: Host>(copy: &mut Copy<'_, H>, care: Care) -> Result<()> {
    let host = copy.carrier.host;
    copy.read_pages().await;
    if care == Care::ReadBack {
        for name in Vec::from_iter(copy.files.keys().filter(|name| is_letter(name)).cloned()) {
            copy.letter(&name).await;
        }
    }
    let mut forgotten = BTreeSet::new();
    host.replica(|replica| {
        for (id, version) in copy.newest() {
            forgotten.extend((!replica.holds(id, &version)?).then_some(id));
        }
        anyhow::Ok(())
    })?;
    let mut intake = Intake::new(host);
    for parcel in copy.parcels_of(&forgotten) {
        intake.add(copy.updates(&parcel).await)?;
    }
    if !copy.is_listed {
        intake.salvage(copy, |_| true).await?;
    }
    intake.finish()?;
    take_blobs(host, copy).await?;
    // A file that cannot be read now must not be dropped as if it were damaged.
    copy.error.take().map_or(Ok(()), Err)?;
    let has_no_other_source = is_joining(host) && host.replica(|replica| replica.peers().is_empty());
    if has_no_other_source { host.replica(Replica::caught_up) } else { Ok(()) }
}

async fn renew<H: Host>(
    copy: &Copy<'_, H>,
    basis: &Basis,
    introduction: Option<Introduction>,
    copied: &mut Copied,
) -> Result<()> {
    let (host, mut writer) = (copy.carrier.host, CopyWriter::new(copy));
    let files = copy.parcels().flat_map(|parcel| &parcel.files);
    let unsound = files.filter(|file| !copy.is_sound(&file.name, file.size)).map(|file| &file.name);
    let faulty: BTreeSet<_> = unsound.chain(copy.faults.keys()).collect();
    copied.mended = if copy.files.is_empty() { 0 } else { faulty.len() };
    let sound: Vec<_> =
        copy.parcels().filter(|parcel| parcel.files.iter().all(|file| !faulty.contains(&file.name))).collect();
    let (mut plan, moment, roster, vault) = host.replica(|replica| {
        (
            plan(replica, &sound, basis),
            CopiedState::now(replica, basis),
            replica.roster().into(),
            replica.ledger().vault,
        )
    });
    (copied.moment, copied.keeper) = (moment, basis.keeper);

    let pages = match writer.write_notes(&mut plan, basis).await {
        Ok(pages) => pages,
        Err(error) => {
            // In a mailbox that is full they would leave no room for mail.
            remove(host, copy.dir(), writer.needed.keys().filter(|name| !copy.files.contains_key(*name))).await.ok();
            return Err(error);
        }
    };
    writer.write_removals().await?;
    let mut blobs = Vec::from_iter(plan.blobs);
    blobs.sort_by_key(|blob| blob.size);
    for blob in blobs {
        let written = writer.write_blob(blob, copied.error.is_none()).await;
        copied.lacking.extend((!matches!(written, Ok(true))).then_some(blob.hash));
        copied.error = copied.error.take().or(written.context("cannot leave an attachment there").err());
    }

    let mut needed = writer.needed;
    let head = CopyHead {
        oldest_protocol: PROTOCOL,
        vault: vault.into(),
        written: copied.moment.time.max(copy.head.as_ref().map_or(0, |head| head.written + 1)),
        roster: Some(roster),
        whole: basis.keeper.is_none(),
        pages,
        names: digest_of_names(needed.keys()),
        fellows: basis.fellows.iter().map(|&fellow| fellow.into()).collect(),
        introduction,
        state: if copied.lacking.is_empty() { copied.moment.hash(copy.name, &needed) } else { Vec::new() },
    };
    let is_same = |old: &CopyHead| *old == CopyHead { written: old.written, ..head.clone() };
    for name in copy.name.heads() {
        let size = match copy.files.get(&name) {
            Some(size) if copy.head.as_ref().is_some_and(is_same) && copy.has_equal_heads => *size,
            _ => copy.carrier.write(&name, Body::Head(head.clone())).await?,
        };
        needed.insert(name, size);
    }
    copied.bytes = needed.values().sum();
    let old = copy.files.keys().filter(|name| !needed.contains_key(*name));
    remove(host, copy.dir(), old).await.context("cannot remove its old files")
}
