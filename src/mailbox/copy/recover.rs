//! Reads all the parts of the copy for one recovery key into an empty replica.

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::path::PathBuf;

use anyhow::{Context, Result, ensure};

use super::intake::{Intake, take_blobs};
use super::key::Key;
use super::listing::{PartListing, RefDigests};
use super::names::CopyName;
use super::reading::Copy;
use super::shortfall::{Part, Shortfall, assess};
use super::trust::{Testimony, TrustSide, sides};
use crate::mailbox::host::{Host, Io};
use crate::mailbox::sealed::subfolders;
use crate::note::{DeviceId, Millis, NoteId, VaultId};
use crate::replica::Update;
use crate::store::{PartRecord, Roster};

pub struct Copies<'h, H> {
    key: DeviceId,
    /// Whole ones come first, and of those the newest.
    parts: Vec<Part<'h, H>>,
    /// The removed devices whose parts are in sight, and are not read.
    passed_over: BTreeSet<DeviceId>,
}

pub struct Reading {
    pub shortfall: Shortfall,
    /// One for each part that was read, or looked for in vain.
    pub records: Vec<PartRecord>,
    /// The replica's sequence number up to which all came from the whole copy.
    pub kept: u64,
}

impl<'h, H: Io> Copies<'h, H> {
    pub async fn find(host: &'h H, dirs: &[PathBuf], ref_digests: &RefDigests, key: &Key) -> Result<Self> {
        let (public, mut parts, mut has_mail) = (key.public(), Vec::new(), false);
        for dir in dirs {
            let owned = dir.clone();
            let folders = host.io(0, move || subfolders(&owned)).await.context("cannot list it")?;
            has_mail |= !folders.is_empty();
            for name in folders.iter().filter_map(|folder| CopyName::of_folder(public, folder)) {
                // Listed first: if a file comes in between, the listing is no proof for the part with that file.
                let listing = PartListing::of(host, dir, name, ref_digests).await.context("cannot list it")?.digest;
                parts.push(Part { copy: Copy::open(host, dir, name, &key.secret()).await?, listing });
            }
        }
        ensure!(has_mail, "it holds no mail of brain's; name the folder or git URL that was the mailbox");
        ensure!(
            !parts.is_empty(),
            "it holds no copy for this key: the key is another vault's, or a newer one replaced it"
        );
        if parts.iter().all(|part| part.copy.head.is_none()) {
            parts.iter_mut().find_map(|part| part.copy.error.take()).map_or(Ok(()), Err)?;
            anyhow::bail!("its copy for this key was never finished, or has not all reached this computer");
        }
        parts.sort_by_key(|part| (!part.copy.is_whole(), std::cmp::Reverse(part.written())));
        Ok(Self { key: public, parts, passed_over: BTreeSet::new() })
    }

    /// More than one if the user must say which to trust.
    pub fn sides(&self) -> Result<Vec<TrustSide>> {
        let mut heads = BTreeMap::<DeviceId, Testimony>::new();
        for Part { copy, .. } in &self.parts {
            let (writer, Some(head)) = (copy.name.writer, &copy.head) else { continue };
            let voucher = head.introduction.as_ref().and_then(|introduction| introduction.voucher_of(writer).ok());
            let roster = head.roster.clone().unwrap_or_default().read()?;
            if heads.get(&writer).is_none_or(|twin| twin.written < head.written) {
                heads.insert(writer, Testimony { roster, written: head.written, had_key: voucher == Some(self.key) });
            }
        }
        Ok(sides(heads))
    }

    /// Keeps the parts of the devices that this list admits, and what removed ones wrote while they were still members.
    /// `trusted` is a removed device whose part the user wants in any case. Returns the vault's id.
    pub async fn trust(&mut self, roster: &Roster, trusted: Option<DeviceId>) -> Result<VaultId> {
        for part in std::mem::take(&mut self.parts) {
            let writer = part.copy.name.writer;
            let left_at = roster.departures.get(&writer).map(|departure| departure.time);
            let was_member = part.written().is_some_and(|written| left_at.is_some_and(|left_at| written <= left_at));
            if roster.admits(writer) || was_member || trusted == Some(writer) {
                self.parts.push(part);
            } else if part.written().is_some() {
                self.passed_over.insert(writer);
            }
        }
        for part in &mut self.parts {
            part.copy.read_pages().await;
        }
        let head = self.parts.iter().find_map(|part| part.copy.head.as_ref());
        head.context("no copy is of a device in the vault")?.vault[..].try_into()
    }

    /// When a device last wrote its part, by its own clock.
    pub fn written_by(&self, device: DeviceId) -> Option<Millis> {
        self.parts.iter().filter(|part| part.copy.name.writer == device).filter_map(Part::written).max()
    }

    /// Deleted ones count too.
    pub fn note_count(&self) -> usize {
        BTreeSet::from_iter(self.parts.iter().flat_map(|part| part.copy.newest().into_keys())).len()
    }

    /// `may_be_late` is false for a place that shows all that it has at once, as a git remote does.
    pub async fn read_into(&mut self, host: &impl Host, may_be_late: bool) -> Result<Reading> {
        let mut epochs: HashMap<NoteId, BTreeSet<u64>> = HashMap::new();
        for (id, version) in self.parts.iter().flat_map(|part| part.copy.newest()) {
            epochs.entry(id).or_default().insert(version.epoch);
        }
        let is_latest = |update: &Update| {
            epochs.get(&update.id).and_then(BTreeSet::last).is_none_or(|latest| update.version.epoch >= *latest)
        };
        let purged = epochs.iter().filter(|(_, epochs)| epochs.len() > 1).map(|(id, _)| *id).collect();
        let (mut intake, mut kept) = (Intake::new(host), None);
        for update in self.across_purges(&purged, is_latest).await {
            intake.add([update])?;
            intake.flush()?;
        }
        for Part { copy, .. } in &mut self.parts {
            for parcel in Vec::from_iter(copy.parcels().cloned()) {
                intake.add(copy.updates(&parcel).await.into_iter().filter(is_latest))?;
            }
            if !copy.is_listed || copy.has_files_of_head() == Some(false) {
                intake.salvage(copy, is_latest).await?;
            }
            intake.flush()?;
            kept.get_or_insert_with(|| host.replica(|replica| replica.ledger().sequence));
        }
        intake.finish()?;
        for Part { copy, .. } in &mut self.parts {
            take_blobs(host, copy).await?;
        }
        let (mut shortfall, records) =
            host.replica(|replica| assess(replica, self.key, &self.parts, intake.failed, may_be_late))?;
        shortfall.passed_over =
            host.replica(|replica| self.passed_over.iter().map(|device| replica.roster().name(device.tag())).collect());
        Ok(Reading { shortfall, records, kept: kept.unwrap_or(0) })
    }

    /// The changes of notes that one device had purged and another not yet, the erased histories first. The purge then
    /// meets them as it would have on that other device, and keeps the edits that it had not seen.
    async fn across_purges(&mut self, notes: &BTreeSet<NoteId>, is_latest: impl Fn(&Update) -> bool) -> Vec<Update> {
        let mut updates = Vec::new();
        for Part { copy, .. } in &mut self.parts {
            for parcel in copy.parcels_of(notes) {
                updates.extend(copy.updates(&parcel).await.into_iter().filter(|update| notes.contains(&update.id)));
            }
        }
        // Without the purge itself, an erased history would stay.
        let erasable: BTreeSet<NoteId> =
            updates.iter().filter(|update| is_latest(update)).map(|update| update.id).collect();
        updates.retain(|update| erasable.contains(&update.id));
        updates.sort_by_key(|update| update.version.epoch);
        updates
    }
}
