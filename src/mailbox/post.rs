//! Leaves for one peer whatever it has not confirmed.

use std::collections::{BTreeMap, HashSet};

use anyhow::Result;

use super::collect::Mail;
use super::copy::Copied;
use super::host::Host;
use super::pack::{Backlog, Packer};
use super::sealed::{Direction, Opened};
use super::{buckets_of, shard_digests};
use crate::note::BlobRef;
use crate::replica::Replica;
use crate::sync::wire::{self, BlobRange, Cover, NoteVersion, PROTOCOL, Shard, letter::Body};

pub struct Posted {
    pub notes: usize,
    /// The names of all files that this peer still needs.
    pub files: Vec<String>,
}

/// `present` names our files in the mailbox. What goes wrong is noted in `mail`.
pub async fn post<H: Host>(mail: &mut Mail<'_, H>, present: &HashSet<String>, copied: Option<&Copied>) -> Posted {
    let name = mail.carrier.route.cover_name(Direction::Out);
    // A cover of ours that cannot be read back is mended like any other: it is written again.
    let mut cover = match mail.carrier.open(Direction::Out, &name).await {
        Ok(Opened::Letter(ref body)) if let Body::Cover(old) = &**body => old.clone(),
        _ => Cover::default(),
    };
    let notes = renew(mail, &mut cover, present, copied).await.unwrap_or_else(|error| {
        mail.fail(error.context(format!("cannot leave mail for {}", mail.carrier.peer_name())));
        0
    });
    let shards = cover.shards.iter().chain(cover.kept.iter().flat_map(|kept| &kept.shards)).map(|shard| &shard.name);
    let files = shards.chain(cover.parcels.iter().flat_map(wire::Parcel::files)).chain([&name]).cloned().collect();
    Posted { notes, files }
}

/// Replaces `old` once the new cover is in the mailbox, and returns how many notes were posted.
async fn renew<H: Host>(
    mail: &mut Mail<'_, H>,
    old: &mut Cover,
    present: &HashSet<String>,
    copied: Option<&Copied>,
) -> Result<usize> {
    mail.read_manifests().await;
    let (host, theirs) = (mail.carrier.host, mail.cover.clone().unwrap_or_default());
    let is_sound = |name: &String| present.contains(name) && !theirs.unreadable.contains(name);
    // All of one moment, so that the manifest claims no version which the parcels do not lead to.
    let backlog = host.replica(|replica| backlog(replica, mail))?;
    let (listings, purges) = host.replica(|replica| (listings(replica, old, is_sound), replica.ledger().purges));

    let mut shards = Vec::new();
    for listing in listings {
        shards.push(match listing {
            Listing::Unchanged(shard) => shard,
            Listing::New { digest, versions } => {
                Shard { name: mail.carrier.send(Body::Shard(versions)).await?, digest }
            }
        });
    }
    // After a purge no parcel may keep what was erased.
    let reusable = old.parcels.iter().filter(|parcel| parcel.piece.is_some() || old.purges == purges);
    let packed = Packer::new(&mail.carrier, reusable, is_sound).pack(backlog, &theirs.wanted).await?;
    if let Some(error) = packed.left_out {
        mail.fail(error);
    }

    mail.damaged.sort();
    mail.damaged.dedup();
    // While the two differ each cover is answered, so a device that was restored from a backup says so.
    let differs = shards.iter().map(|shard| &shard.digest).ne(theirs.shards.iter().map(|shard| &shard.digest));
    let mut cover = host.replica(|replica| Cover {
        oldest_protocol: PROTOCOL,
        written: old.written,
        answers: if differs { theirs.written } else { old.answers },
        roster: Some(replica.roster().into()),
        kept: copied.map_or(old.kept.clone(), |copied| copied.announced(&shards, old.kept.clone())),
        // A store that is being rebuilt holds less than its part does, and must not vouch for that.
        part: copied.map(Copied::part).or(old.part.clone()).filter(|_| replica.ledger().joining.is_none()),
        shards,
        wanted: wanted(replica),
        parcels: packed.parcels,
        unreadable: mail.damaged.clone(),
        purges,
    });
    let name = mail.carrier.route.cover_name(Direction::Out);
    if cover != *old || theirs.unreadable.contains(&name) {
        cover.written = host.replica(|replica| replica.now()).max(old.written + 1);
        mail.carrier.write(&name, Body::Cover(cover.clone())).await?;
    }
    *old = cover;
    Ok(packed.notes)
}

/// One shard of our manifest.
enum Listing {
    Unchanged(Shard),
    New { digest: Vec<u8>, versions: wire::Versions },
}

fn listings(replica: &Replica, old: &Cover, is_sound: impl Fn(&String) -> bool) -> Vec<Listing> {
    let list = |(shard, digest): (usize, Vec<u8>)| {
        if let Some(unchanged) = old.shards.get(shard).filter(|old| old.digest == digest && is_sound(&old.name)) {
            return Listing::Unchanged(unchanged.clone());
        }
        let notes = buckets_of(shard).flat_map(|bucket| replica.bucket(bucket));
        let versions = notes.map(|(id, note)| NoteVersion::new(id, &note.version)).collect();
        Listing::New { digest, versions: wire::Versions { buckets: buckets_of(shard).collect(), versions } }
    };
    shard_digests(replica).into_iter().enumerate().map(list).collect()
}

fn wanted(replica: &Replica) -> Vec<BlobRange> {
    let range = |BlobRef { hash, size }| {
        let offset = replica.blobs().received(hash).min(size);
        BlobRange { hash: hash.into(), offset, length: size - offset }
    };
    replica.wanted_blobs().map(range).collect()
}

/// Also notes how much the peer's manifest confirms.
fn backlog<H: Host>(replica: &mut Replica, mail: &Mail<H>) -> Result<Backlog> {
    let peer = mail.carrier.peer();
    let contact = replica.ledger().contacts.get(&peer).cloned().unwrap_or_default();
    // A manifest from before the last direct sync understates what the peer holds.
    let written = mail.cover.as_ref().map(|cover| cover.written).filter(|written| *written >= contact.confirmed_at);
    let (mut backlog, mut confirmed) = (BTreeMap::new(), replica.ledger().sequence);
    for shard in mail.differing_shards(replica) {
        let manifest = mail.manifests.get(&shard).and_then(Option::as_ref);
        let trusted = manifest.is_some() && written.is_some();
        for (id, note) in buckets_of(shard).flat_map(|bucket| replica.bucket(bucket)) {
            let theirs = manifest.and_then(|manifest| manifest.get(&id));
            let is_held = theirs.is_some_and(|theirs| *theirs == note.version || theirs.epoch > note.version.epoch);
            if !is_held && (trusted || note.sequence > contact.confirmed) {
                confirmed = confirmed.min(note.sequence.saturating_sub(1));
                backlog.insert(id, theirs.cloned());
            }
        }
    }
    if let Some(written) = written {
        let lacks_blobs = mail.cover.as_ref().is_some_and(|cover| !cover.wanted.is_empty());
        let confirmed = confirmed.min(replica.ledger().sequence.saturating_sub(lacks_blobs.into()));
        replica.edit_contact(peer, |contact| (contact.confirmed, contact.confirmed_at) = (confirmed, written))?;
    }
    Ok(backlog)
}
