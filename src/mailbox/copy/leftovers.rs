//! The parts that nobody keeps any more: those of removed devices, and those for a key that was replaced.
//!
//! Such a part may be the only place that holds some words, and no device can open another's. So it is deleted only with
//! proof that this device holds all of it, and only in the very state that the proof is for. There are two proofs:
//! `recover` has read it with the key, or its writer's last cover describes it and lists no version that is not here.

use std::collections::BTreeSet;

use anyhow::Result;

use super::listing::PartListing;
use super::names::CopyName;
use super::place::CopyPlace;
use crate::mailbox::collect::Mail;
use crate::mailbox::host::Host;
use crate::note::{DeviceId, Millis};
use crate::replica::Replica;
use crate::store::{Contact, PartRead, PartRecord, Roster};

/// What a cloud drive has not delivered in two weeks it has lost.
pub const AWAITED_FOR: Millis = 14 * 86_400_000;

#[derive(Default)]
pub struct Leftovers {
    /// All that these hold is in this device's replica.
    pub spare: Vec<PartListing>,
    /// The devices whose parts may hold what is not here, and that only `recover` can read.
    pub unread: BTreeSet<DeviceId>,
}

/// `own` is this device's part for the key in force.
pub async fn find(host: &impl Host, place: &CopyPlace<'_>, own: CopyName) -> Result<Leftovers> {
    let (roster, mut leftovers) = (host.replica(|replica| replica.roster().clone()), Leftovers::default());
    if roster.recovery_key() != Some(own.key) || !roster.admits(own.writer) {
        return Ok(leftovers);
    }
    for name in abandoned_parts(&roster, own.key) {
        for listing in PartListing::in_sight(host, place.dirs, name, place.ref_digests).await? {
            // The part of a device that has removed this one stays, so that whoever recovers is asked which to trust.
            if name.key == own.key && listing.has_removed(own.writer) {
                continue;
            }
            let is_read = |record: &PartRecord| record.outcome == PartRead::Exactly && is_for(record, &listing);
            if name.writer == own.writer || place.read_parts.iter().any(is_read) {
                leftovers.spare.push(listing);
                continue;
            }
            match by_last_cover(host, place, &roster, &listing).await? {
                CoverSays::AllIsHere => leftovers.spare.push(listing),
                CoverSays::MoreWasCopied if name.key == own.key => _ = leftovers.unread.insert(name.writer),
                CoverSays::MoreWasCopied | CoverSays::Nothing => {}
            }
        }
    }
    for record in place.read_parts.iter().filter(|record| record.key == own.key) {
        if is_unread(host, place, record).await? {
            leftovers.unread.insert(record.writer);
        }
    }
    leftovers.unread.retain(|writer| leftovers.spare.iter().all(|listing| listing.name.writer != *writer));
    Ok(leftovers)
}

pub fn abandoned_parts(roster: &Roster, key_in_force: DeviceId) -> Vec<CopyName> {
    let all =
        roster.recovery_keys.keys().flat_map(|&key| roster.members.keys().map(move |&writer| CopyName { key, writer }));
    all.filter(|name| name.key != key_in_force || !roster.admits(name.writer)).collect()
}

fn is_for(record: &PartRecord, listing: &PartListing) -> bool {
    (record.key, record.writer, record.listing) == (listing.name.key, listing.name.writer, listing.digest)
}

enum CoverSays {
    AllIsHere,
    /// Before it was removed, the writer had copied what has not reached this device by mail.
    MoreWasCopied,
    Nothing,
}

/// A cover is written after the part that it describes, so its manifest covers all that the part holds.
async fn by_last_cover(
    host: &impl Host,
    place: &CopyPlace<'_>,
    roster: &Roster,
    listing: &PartListing,
) -> Result<CoverSays> {
    let mut mail = Mail::to_compare(host, place.mail, listing.name.writer).await?;
    let Some((written, part)) = mail.cover.as_ref().and_then(|cover| Some((cover.written, cover.part.clone()?))) else {
        return Ok(CoverSays::Nothing);
    };
    if part.key != listing.name.key.0 || part.listing != listing.digest {
        return Ok(CoverSays::Nothing);
    }
    if mail.is_all_here().await? && host.replica(|replica| replica.wanted_blobs().next().is_none()) {
        return Ok(CoverSays::AllIsHere);
    }
    let is_wanted = roster.departures.get(&listing.name.writer).is_some_and(|departure| written <= departure.time);
    Ok(if is_wanted { CoverSays::MoreWasCopied } else { CoverSays::Nothing })
}

/// Whether a part that `recover` has looked for has come or changed since, or is still awaited.
async fn is_unread(host: &impl Host, place: &CopyPlace<'_>, record: &PartRecord) -> Result<bool> {
    if !host.replica(|replica| is_only_source(replica, record.writer)) {
        return Ok(false);
    }
    let name = CopyName { key: record.key, writer: record.writer };
    let listings = PartListing::in_sight(host, place.dirs, name, place.ref_digests).await?;
    let is_new = |listing: &PartListing| listing.has_head && !place.read_parts.iter().any(|it| is_for(it, listing));
    let is_awaited = record.outcome == PartRead::Short && host.replica(|it| it.now()) < record.time + AWAITED_FOR;
    Ok(is_awaited || listings.iter().any(is_new))
}

/// A device that has been heard from sends what it has by itself, and one that was stolen is not listened to.
fn is_only_source(replica: &Replica, writer: DeviceId) -> bool {
    let was_heard = replica.ledger().contacts.get(&writer).is_some_and(Contact::was_heard);
    !was_heard && !replica.roster().is_distrusted(writer)
}
