//! What a recovery did not bring back, and how much of each part it has read.

use std::collections::{BTreeSet, HashMap};

use anyhow::Result;
use serde::Serialize;

use super::leftovers::AWAITED_FOR;
use super::reading::Copy;
use crate::mailbox::host::Io;
use crate::note::{BlobRef, DeviceId, Millis, NoteId, State};
use crate::replica::Replica;
use crate::report::Skipped;
use crate::store::{PartRead, PartRecord};

/// What did not come back. Its JSON form is promised.
#[derive(Default, Serialize)]
pub struct Shortfall {
    /// The mailbox's files that are missing, damaged or unreadable.
    pub damaged: Vec<Skipped>,
    /// The vault's files that are absent for it, or older than they were.
    pub missing: Vec<String>,
    /// Whether more may be missing than can be named.
    pub uncertain: bool,
    /// The devices that have no part in sight. It may be on its way, or they may never have written one.
    pub not_arrived: Vec<String>,
    /// The removed devices whose parts were not read.
    pub passed_over: Vec<String>,
}

impl Shortfall {
    pub fn cost_nothing(&self) -> bool {
        self.missing.is_empty() && !self.uncertain
    }
}

pub struct Part<'h, H> {
    pub copy: Copy<'h, H>,
    /// The digest of its files before any was opened.
    pub listing: u64,
}

impl<H: Io> Part<'_, H> {
    pub fn written(&self) -> Option<Millis> {
        self.copy.head.as_ref().map(|head| head.written)
    }

    /// Whether a page is lost, and files that it listed may be too.
    fn has_unnamed_loss(&self, replica: &Replica) -> bool {
        let (copy, departure) = (&self.copy, replica.roster().departures.get(&self.copy.name.writer));
        match departure {
            // What had been read of it was deleted. Only what came later counts, and the last page lists that.
            Some(departure) if !departure.is_awaited => {
                copy.head.iter().filter_map(|head| head.pages.last()).any(|page| copy.faults.contains_key(page))
            }
            _ => !copy.is_listed && copy.has_files_of_head() != Some(true),
        }
    }

    fn notes_not_here(&self, replica: &mut Replica) -> Result<BTreeSet<NoteId>> {
        let mut notes = BTreeSet::new();
        for (id, version) in self.copy.newest() {
            notes.extend((!replica.holds(id, &version)?).then_some(id));
        }
        Ok(notes)
    }

    fn damaged_files(&self) -> impl Iterator<Item = Skipped> {
        let folder = self.copy.name.folder();
        self.copy
            .faults
            .iter()
            .map(move |(file, fault)| Skipped { path: format!("{folder}/{file}"), reason: fault.clone() })
    }
}

/// `missing` are the notes of which some changes could not be taken in.
pub fn assess<H: Io>(
    replica: &mut Replica,
    key: DeviceId,
    parts: &[Part<'_, H>],
    mut missing: BTreeSet<NoteId>,
    may_be_late: bool,
) -> Result<(Shortfall, Vec<PartRecord>)> {
    let (time, mut records) = (replica.now(), Vec::new());
    let mut shortfall = Shortfall { uncertain: !parts.iter().any(|part| part.copy.is_whole()), ..Shortfall::default() };
    for (id, blob) in blobs_not_here(replica) {
        missing.insert(id);
        shortfall.damaged.extend(first_piece_if_unseen(parts, blob));
    }
    // Any part may be the one that has such a blob, or the changes that wait for others.
    let all_are_short = !missing.is_empty();
    for part in parts.iter().filter(|part| part.written().is_some()) {
        let (notes, has_unnamed_loss) = (part.notes_not_here(replica)?, part.has_unnamed_loss(replica));
        let outcome = if all_are_short || has_unnamed_loss || !notes.is_empty() {
            PartRead::Short
        } else if part.copy.faults.is_empty() && part.copy.has_files_of_head() != Some(false) {
            PartRead::Exactly
        } else {
            PartRead::InSight
        };
        records.push(PartRecord { key, writer: part.copy.name.writer, time, listing: part.listing, outcome });
        shortfall.damaged.extend(part.damaged_files());
        shortfall.uncertain |= has_unnamed_loss;
        missing.extend(notes);
    }
    for (writer, is_known_to_exist) in not_in_sight(replica, parts).into_iter().filter(|_| may_be_late) {
        let outcome = if is_known_to_exist { PartRead::Short } else { PartRead::InSight };
        records.push(PartRecord { key, writer, time, listing: 0, outcome });
        shortfall.not_arrived.push(replica.roster().name(writer.tag()));
        shortfall.uncertain |= is_known_to_exist;
    }
    let paths = paths_of(&missing, replica, parts);
    shortfall.uncertain |= paths.len() < missing.len();
    Ok((Shortfall { missing: paths, ..shortfall }, records))
}

fn blobs_not_here(replica: &Replica) -> Vec<(NoteId, BlobRef)> {
    let blobs = replica
        .notes()
        .filter_map(|(id, note)| if let State::Blob(blob) = note.state { Some((id, blob)) } else { None });
    blobs.filter(|(_, blob)| !replica.blobs().has(blob.hash)).collect()
}

/// No page lists the pieces of a blob, so one of which nothing is there has not been named as a fault yet.
fn first_piece_if_unseen<H: Io>(parts: &[Part<'_, H>], blob: BlobRef) -> Option<Skipped> {
    let first_piece = |part: &Part<H>| part.copy.name.piece(blob.hash, 0);
    let is_seen = |part: &Part<H>| {
        part.copy.files.contains_key(&first_piece(part)) || part.copy.faults.contains_key(&first_piece(part))
    };
    let whole = parts.first().filter(|_| !parts.iter().any(is_seen))?;
    Some(Skipped { path: format!("{}/{}", whole.copy.name.folder(), first_piece(whole)), reason: "missing".into() })
}

/// The devices whose heads are not in sight, each with whether something shows that it has a part.
fn not_in_sight<H: Io>(replica: &Replica, parts: &[Part<'_, H>]) -> Vec<(DeviceId, bool)> {
    let (roster, now) = (replica.roster(), replica.now());
    let heads = Vec::from_iter(parts.iter().filter_map(|part| Some((part.copy.name.writer, part.copy.head.as_ref()?))));
    let was_seen = |device: DeviceId| heads.iter().any(|(_, head)| head.fellows.iter().any(|it| *it == device.0));
    let members = roster.active().map(|(device, _)| (device, was_seen(device)));
    let awaited = roster.departures.iter().filter(|(_, it)| it.is_awaited && now < it.time + AWAITED_FOR);
    let expected = members.chain(awaited.map(|(device, _)| (*device, true)));
    let is_in_sight = |device: DeviceId| device == replica.ledger().device || heads.iter().any(|(it, _)| *it == device);
    expected.filter(|(device, _)| !is_in_sight(*device)).collect()
}

/// Sorted. A note that never arrived is named by the page that lists it, if that did.
fn paths_of<H: Io>(notes: &BTreeSet<NoteId>, replica: &Replica, parts: &[Part<'_, H>]) -> Vec<String> {
    let entries = parts.iter().flat_map(|part| part.copy.entries()).filter(|entry| !entry.path.is_empty());
    let listed: HashMap<_, _> = entries.filter_map(|entry| Some((entry.read()?.0, &entry.path))).collect();
    let path =
        |id: &NoteId| replica.note(*id).map(|note| note.path.to_string()).or(listed.get(id).map(ToString::to_string));
    let mut paths = Vec::from_iter(notes.iter().filter_map(path));
    paths.sort();
    paths
}
