//! Adds to a copy the files that a plan calls for.

use std::collections::BTreeSet;

use anyhow::Result;
use prost::Message;

use super::basis::Basis;
use super::intake::pieces;
use super::plan::{PARCEL_BYTES, Plan};
use super::reading::Copy;
use crate::mailbox::host::{Host, random_name};
use crate::mailbox::sealed::{Files, sealed_size};
use crate::note::{BlobRef, NoteId, State, Version};
use crate::replica::Replica;
use crate::sync::wire::{self, CopyEntry, CopyFile, CopyPage, CopyParcel, PART_BYTES, letter::Body};

/// A shorter history goes whole into a copy that builds on another, so that it outlives what happens to that one.
const LONG_HISTORY_BYTES: usize = 32 << 10;
const PAGE_BYTES: usize = 64 << 10;
/// A shorter last page takes the new parcels too.
const OPEN_PAGE_BYTES: usize = 4 << 10;

struct Item {
    entry: CopyEntry,
    update: wire::Update,
}

pub struct CopyWriter<'c, 'h, H> {
    copy: &'c Copy<'h, H>,
    /// The files that the new head needs, old and new.
    pub needed: Files,
}

impl<'c, 'h, H: Host> CopyWriter<'c, 'h, H> {
    pub fn new(copy: &'c Copy<'h, H>) -> Self {
        Self { copy, needed: Files::new() }
    }

    async fn write(&mut self, name: String, body: Body) -> Result<CopyFile> {
        let size = self.copy.carrier.write(&name, body).await?;
        self.needed.insert(name.clone(), size);
        Ok(CopyFile { name, size })
    }

    /// Keeps the file if it is there and sound, and tells whether it is.
    fn keep(&mut self, name: &str, size: u64) -> bool {
        let is_sound = self.copy.is_sound(name, size);
        self.needed.extend(is_sound.then(|| (name.to_owned(), size)));
        is_sound
    }

    /// Empties the plan's backlog, and returns the names of the pages that list all parcels.
    pub async fn write_notes(&mut self, plan: &mut Plan, basis: &Basis) -> Result<Vec<String>> {
        let (mut parcels, mut items, mut bytes) = (Vec::new(), Vec::new(), 0);
        while let Some((id, held)) = plan.backlog.pop_first() {
            let pack = |replica: &mut Replica| pack(replica, id, held.as_ref(), basis, &mut plan.blobs);
            let Some(item) = self.copy.carrier.host.replica(pack)? else { continue };
            if !items.is_empty() && bytes + item.entry.bytes > PARCEL_BYTES {
                parcels.push(self.write_parcel(std::mem::take(&mut items)).await?);
                bytes = 0;
            }
            bytes += item.entry.bytes;
            items.push(item);
        }
        if !items.is_empty() {
            parcels.push(self.write_parcel(items).await?);
        }
        self.write_pages(plan, parcels).await
    }

    async fn write_parcel(&mut self, items: Vec<Item>) -> Result<CopyParcel> {
        let (entries, mut updates): (Vec<_>, Vec<_>) = items.into_iter().map(|item| (item.entry, item.update)).unzip();
        let mut files = Vec::new();
        for bytes in updates[0].take_leading() {
            files.push(self.write(random_name(), Body::Piece(bytes)).await?);
        }
        files.push(self.write(random_name(), Body::Notes(wire::Notes { updates })).await?);
        Ok(CopyParcel { files, entries })
    }

    async fn write_pages(&mut self, plan: &Plan, new: Vec<CopyParcel>) -> Result<Vec<String>> {
        let (old, mut names, mut unlisted) = (&self.copy.pages, Vec::new(), Vec::new());
        for (at, (name, page)) in old.iter().enumerate() {
            let staying: Vec<_> = page.parcels.iter().filter(|parcel| plan.staying.contains(parcel.name())).collect();
            let files = staying.iter().flat_map(|parcel| &parcel.files);
            self.needed.extend(files.map(|file| (file.name.clone(), file.size)));
            let is_open = at + 1 == old.len() && !new.is_empty() && page.encoded_len() < OPEN_PAGE_BYTES;
            if staying.len() < page.parcels.len() || is_open {
                unlisted.extend(staying.into_iter().cloned());
            } else {
                names.extend(self.list(std::mem::take(&mut unlisted)).await?);
                self.needed.insert(name.clone(), self.copy.files.get(name).copied().unwrap_or(0));
                names.push(name.clone());
            }
        }
        unlisted.extend(new);
        names.extend(self.list(unlisted).await?);
        Ok(names)
    }

    async fn list(&mut self, parcels: Vec<CopyParcel>) -> Result<Vec<String>> {
        let (mut names, mut page, mut parcels) = (Vec::new(), CopyPage::default(), parcels.into_iter().peekable());
        while let Some(parcel) = parcels.next() {
            page.parcels.push(parcel);
            if page.encoded_len() >= PAGE_BYTES || parcels.peek().is_none() {
                names.push(self.write(random_name(), Body::Page(std::mem::take(&mut page))).await?.name);
            }
        }
        Ok(names)
    }

    /// Tells whether the copy now has all of it. It may not if this device still waits for it too.
    pub async fn write_blob(&mut self, blob: BlobRef, may_write: bool) -> Result<bool> {
        let blobs = self.copy.carrier.host.replica(|replica| replica.blobs().clone());
        let mut is_whole = true;
        for (offset, length) in pieces(blob) {
            let name = self.copy.name.piece(blob.hash, offset);
            let around = self.copy.carrier.route.letter(&name, Body::Piece(Vec::new())).encoded_len() - 1;
            if self.keep(&name, sealed_size(around + prost::length_delimiter_len(length) + length)) {
                continue;
            }
            let blobs = blobs.clone();
            let read = move || blobs.has(blob.hash).then(|| blobs.read(blob.hash, offset, PART_BYTES as u64));
            match may_write.then(read).flatten().transpose()? {
                Some(bytes) => _ = self.write(name, Body::Piece(bytes)).await?,
                None => is_whole = false,
            }
        }
        Ok(is_whole)
    }

    pub async fn write_removals(&mut self) -> Result<()> {
        for removed in self.copy.carrier.host.replica(|replica| replica.roster().removed.clone()) {
            let name = self.copy.name.removal(removed);
            let size = sealed_size(self.copy.carrier.route.letter(&name, Body::Piece(Vec::new())).encoded_len());
            if !self.keep(&name, size) {
                self.write(name, Body::Piece(Vec::new())).await?;
            }
        }
        Ok(())
    }
}

/// The note may have changed since the plan was made, so its blob is noted again.
fn pack(
    replica: &mut Replica,
    id: NoteId,
    held: Option<&Version>,
    basis: &Basis,
    blobs: &mut BTreeSet<BlobRef>,
) -> Result<Option<Item>> {
    let Some(note) = replica.note(id).cloned() else { return Ok(None) };
    blobs.extend(if let State::Blob(blob) = note.state { Some(blob) } else { None });
    let same_epoch = |base: &&Version| base.epoch == note.version.epoch;
    let mut base = held.filter(same_epoch);
    let mut update = replica.update_for(id, base)?;
    if base.is_none() && update.as_ref().is_some_and(|whole| whole.changes.len() > LONG_HISTORY_BYTES) {
        base = basis.version(id).filter(same_epoch);
        update = if base.is_some() { replica.update_for(id, base)? } else { update };
    }
    Ok(update.map(wire::Update::from).map(|update| {
        let entry = CopyEntry {
            version: update.version.clone(),
            base: base.map_or(0, |base| base.digest(id) as u64),
            bytes: update.changes.len() as u64 + 1,
            path: if base.is_none() { note.path.to_string() } else { String::new() },
        };
        Item { entry, update }
    }))
}
