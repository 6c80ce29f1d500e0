//! Takes devices out of the vault in such a way that what only their parts of the copy hold can still be recovered.

use anyhow::Result;

use super::recover::Reading;
use crate::note::{DeviceId, Millis};
use crate::replica::Replica;
use crate::store::{Contact, Departure, PartRead};

/// `gone` are the devices that this one replaces, each with when it last wrote its part. `name` is one of theirs.
pub fn take_over(
    replica: &mut Replica,
    place: &str,
    reading: &Reading,
    gone: &[(DeviceId, Option<Millis>)],
    name: Option<&str>,
) -> Result<()> {
    let (own, now) = (replica.ledger().device, replica.now());
    let is_short = |device| reading.records.iter().any(|part| part.writer == device && part.outcome == PartRead::Short);
    replica.edit_ledger(|ledger| {
        ledger.mailboxes.entry(place.to_owned()).or_default().parts.clone_from(&reading.records)
    })?;
    replica.edit_roster(|roster| {
        for part in reading.records.iter().filter(|part| !is_short(part.writer)) {
            roster.departures.entry(part.writer).and_modify(|departure| departure.is_awaited = false);
        }
        for &(device, written) in gone {
            // Its clock may have been ahead.
            roster.remove(device, Departure { time: now.max(written.unwrap_or(0)), is_awaited: is_short(device) });
        }
        if let Some((member, name)) = roster.members.get_mut(&own).zip(name) {
            (member.name, member.stamp) = (name.to_owned(), member.stamp + 1);
        }
    })?;
    // The peers have what the whole copy held, and are not mailed it.
    let peers = replica.peers();
    peers.into_iter().try_for_each(|peer| replica.edit_contact(peer, |contact| contact.confirmed = reading.kept))
}

/// Nothing more is read of a device that `may_be_stolen`, unless a recovery here still waits for its part.
pub fn shut_out(replica: &mut Replica, device: DeviceId, may_be_stolen: bool) -> Result<()> {
    let mut parts = replica.ledger().mailboxes.values().flat_map(|mailbox| &mailbox.parts);
    let was_heard = replica.ledger().contacts.get(&device).is_some_and(Contact::was_heard);
    let is_awaited = !was_heard && parts.any(|part| part.writer == device && part.outcome == PartRead::Short);
    let time = if may_be_stolen && !is_awaited { 0 } else { replica.now() };
    replica.edit_roster(|roster| roster.remove(device, Departure { time, is_awaited }))
}
