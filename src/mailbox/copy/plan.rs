//! Which parcels of a copy stay, and what must be added to them.
//!
//! Mending, compacting and purging are all one act: a parcel is dropped, and what it held is packed anew from the replica.

use std::collections::{BTreeSet, HashMap, HashSet};

use super::basis::Basis;
use crate::mailbox::pack::Backlog;
use crate::note::{BlobRef, NoteId, State, Version};
use crate::replica::Replica;
use crate::sync::wire::{CopyEntry, CopyParcel};

/// Small, since this much is packed again when one of its notes is purged, and is gone if its file is.
pub const PARCEL_BYTES: u64 = 256 << 10;
/// This many small parcels at the end are packed as one.
const MOST_SMALL_PARCELS: usize = 8;

#[derive(Default)]
pub struct Plan {
    /// The parcels that stay, by [`CopyParcel::name`].
    pub staying: HashSet<String>,
    /// The notes to pack, each with the version that this copy holds.
    pub backlog: Backlog,
    pub blobs: BTreeSet<BlobRef>,
}

impl CopyParcel {
    pub fn name(&self) -> &str {
        self.files.last().map_or("", |file| &file.name)
    }

    fn bytes(&self) -> u64 {
        self.entries.iter().map(|entry| entry.bytes).sum()
    }
}

/// `sound` are the copy's parcels whose files are there, in their order.
pub fn plan(replica: &Replica, sound: &[&CopyParcel], basis: &Basis) -> Plan {
    let (mut plan, mut held) = (Plan::default(), HashMap::<NoteId, Version>::new());
    for parcel in &sound[..sound.len() - small_tail(sound)] {
        let entries: Vec<_> = parcel.entries.iter().filter_map(|entry| Some((entry, entry.read()?))).collect();
        let is_erased = |id, version: &Version| replica.note(id).is_some_and(|note| note.version.epoch > version.epoch);
        if entries.iter().any(|(_, (id, version))| is_erased(*id, version)) {
            continue;
        }
        let is_useful = |(entry, (id, _)): &(&CopyEntry, (NoteId, Version))| {
            let base = held.get(id).or(basis.version(*id)).map(|base| base.digest(*id) as u64);
            let is_needed = replica.note(*id).is_some_and(|note| !basis.holds(*id, &note.version));
            is_needed && (entry.base == 0 || Some(entry.base) == base)
        };
        let useful: Vec<_> = entries.into_iter().filter(is_useful).collect();
        if useful.iter().map(|(entry, _)| entry.bytes).sum::<u64>() * 3 > parcel.bytes() * 2 {
            held.extend(useful.into_iter().map(|(_, version)| version));
            plan.staying.insert(parcel.name().to_owned());
        }
    }
    for (id, note) in replica.notes() {
        let is_needed = !basis.holds(id, &note.version);
        if let State::Blob(blob) = note.state
            && (is_needed || basis.lacks_blob(blob.hash))
        {
            plan.blobs.insert(blob);
        }
        if is_needed && held.get(&id) != Some(&note.version) {
            plan.backlog.insert(id, held.remove(&id));
        }
    }
    plan
}

/// A parcel is packed again only when those after it have grown to half its size, so an edit costs few rewrites.
fn small_tail(parcels: &[&CopyParcel]) -> usize {
    let mut after = None;
    let is_small = |parcel: &&&CopyParcel| {
        let limit = after.map_or(u64::MAX, |after: u64| 2 * after.max(4 << 10)).min(PARCEL_BYTES / 2);
        after = Some(after.unwrap_or(0) + parcel.bytes());
        parcel.bytes() <= limit
    };
    Some(parcels.iter().rev().take_while(is_small).count()).filter(|count| *count >= MOST_SMALL_PARCELS).unwrap_or(0)
}
