//! Reads what one peer has left for this device.

use std::collections::HashMap;

use anyhow::{Result, ensure};

use super::sealed::{Direction, Opened, Route};
use super::{SHARDS, shard_digests};
use crate::note::{NoteId, Version};
use crate::replica::{Arrival, Replica};
use crate::sync::wire::{Cover, NoteVersion, PROTOCOL, Parcel, letter::Body};

pub struct Mail<'a> {
    pub route: Route<'a>,
    pub cover: Option<Cover>,
    pub unreadable: Vec<String>,
    pub received: usize,
}

pub fn heed_removals(replica: &mut Replica, route: &Route) -> Result<()> {
    match route.open(Direction::In, &route.cover_name(Direction::In)) {
        Opened::Letter(Body::Cover(Cover { roster: Some(roster), .. })) if replica.roster().admits(route.peer) => {
            let removed = roster.read()?.removed;
            replica.edit_roster(|own| own.removed.extend(removed))
        }
        _ => Ok(()),
    }
}

pub fn collect<'a>(replica: &mut Replica, route: Route<'a>) -> Result<Mail<'a>> {
    let name = route.cover_name(Direction::In);
    let mut mail = Mail { route, cover: None, unreadable: Vec::new(), received: 0 };
    let Some(Body::Cover(cover)) = mail.open(&name) else { return Ok(mail) };
    ensure!(
        cover.oldest_protocol <= PROTOCOL,
        "a newer brain on {} wrote its mail; upgrade brain on {}",
        replica.roster().name(mail.route.peer.tag()),
        replica.roster().name(replica.ledger().device.tag())
    );
    let name = replica.roster().name(mail.route.peer.tag());
    replica.edit_contact(mail.route.peer, |contact| {
        contact.heard_speak(cover.oldest_protocol);
        if contact.protocol < Some(PROTOCOL) {
            contact.problem =
                Some(format!("its older release cannot read this device's mail; upgrade brain on {name}"));
        }
    })?;
    let roster = cover.roster.clone().unwrap_or_default().read()?;
    replica.edit_roster(|own| own.merge(roster))?;
    let mut whole = true;
    // Notes first, since they say which blobs are wanted.
    for parcel in cover.parcels.iter().filter(|parcel| parcel.piece.is_none()) {
        whole &= mail.unpack_notes(replica, parcel)?;
    }
    for parcel in &cover.parcels {
        whole &= mail.unpack_piece(replica, parcel)?;
    }
    replica.write_fetched(0);
    if whole {
        replica
            .edit_contact(mail.route.peer, |contact| contact.last_mail = contact.last_mail.max(Some(cover.written)))?;
    }
    mail.cover = Some(cover);
    if replica.ledger().joining.is_some() && mail.is_all_here(replica)? {
        replica.caught_up()?;
    }
    Ok(mail)
}

impl Mail<'_> {
    fn open(&mut self, name: &str) -> Option<Body> {
        match self.route.open(Direction::In, name) {
            Opened::Letter(body) => return Some(body),
            Opened::Unreadable => self.unreadable.push(name.to_owned()),
            Opened::Absent => {}
        }
        None
    }

    /// Tells whether all that the parcel holds is now here.
    fn unpack_notes(&mut self, replica: &mut Replica, parcel: &Parcel) -> Result<bool> {
        let is_here =
            |id: NoteId, version: u64| replica.note(id).is_some_and(|note| note.version.digest(id) as u64 == version);
        if parcel.notes.iter().all(|packed| packed.id[..].try_into().is_ok_and(|id| is_here(id, packed.version))) {
            return Ok(true);
        }
        let Some(Body::Notes(notes)) = self.open(&parcel.name) else { return Ok(false) };
        let arrivals = replica.receive(&notes.read()?)?;
        self.received += arrivals.iter().filter(|arrival| matches!(arrival, Arrival::Stored)).count();
        Ok(arrivals.iter().all(|arrival| matches!(arrival, Arrival::Stored | Arrival::Known)))
    }

    fn unpack_piece(&mut self, replica: &mut Replica, parcel: &Parcel) -> Result<bool> {
        let Some(range) = &parcel.piece else { return Ok(true) };
        let Some(blob) = replica.wanted_blobs().find(|blob| range.hash == blob.hash.0) else { return Ok(true) };
        let (received, end) = (replica.blobs().received(blob.hash), range.offset.saturating_add(range.length));
        if received < range.offset || (received >= end && end < blob.size) {
            return Ok(received >= end);
        }
        let Some(Body::Piece(bytes)) = self.open(&parcel.name) else { return Ok(false) };
        replica.receive_blob(blob, range.offset, &bytes).map(|_| true)
    }

    /// The shards in which the peer may hold something else than this device does.
    pub fn differing_shards(&self, replica: &Replica) -> Vec<usize> {
        let (own, theirs) = (shard_digests(replica), self.cover.as_ref().map_or(&[][..], |cover| &cover.shards));
        (0..SHARDS).filter(|&shard| theirs.get(shard).is_none_or(|listed| listed.digest != own[shard])).collect()
    }

    /// The peer's versions in one shard, if its manifest is there to say.
    pub fn manifest(&mut self, shard: usize) -> Result<Option<HashMap<NoteId, Version>>> {
        let Some(listed) = self.cover.as_ref().and_then(|cover| cover.shards.get(shard)).cloned() else {
            return Ok(None);
        };
        let Some(Body::Shard(listed)) = self.open(&listed.name) else { return Ok(None) };
        listed.versions.iter().map(NoteVersion::read).collect::<Result<_>>().map(Some)
    }

    fn is_all_here(&mut self, replica: &mut Replica) -> Result<bool> {
        for shard in self.differing_shards(replica) {
            let Some(versions) = self.manifest(shard)? else { return Ok(false) };
            for (id, version) in versions {
                if !replica.holds(id, &version)? {
                    return Ok(false);
                }
            }
        }
        Ok(true)
    }
}
