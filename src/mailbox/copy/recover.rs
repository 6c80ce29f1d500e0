//! Reads all the copies for one recovery key into an empty replica.

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::path::Path;

use anyhow::{Context, Result, ensure};
use serde::Serialize;

use super::intake::{Intake, take_blobs};
use super::key::Key;
use super::names::CopyName;
use super::reading::Copy;
use super::trust::{Testimony, TrustSide, sides};
use crate::mailbox::host::{Host, Io};
use crate::mailbox::sealed::subfolders;
use crate::note::{NoteId, State, VaultId};
use crate::replica::{Replica, Update};
use crate::report::Skipped;
use crate::store::Roster;

pub struct Copies<'h, H>(Vec<Copy<'h, H>>);

/// What did not come back. Its JSON form is promised.
#[derive(Default, Serialize)]
pub struct Shortfall {
    /// The mailbox's files that are missing, damaged or unreadable.
    pub damaged: Vec<Skipped>,
    /// The vault's files that are absent for it, or older than they were.
    pub missing: Vec<String>,
    /// Whether more may be missing than can be named.
    pub uncertain: bool,
}

impl Shortfall {
    pub fn cost_nothing(&self) -> bool {
        self.missing.is_empty() && !self.uncertain
    }
}

impl<'h, H: Io> Copies<'h, H> {
    pub async fn find(host: &'h H, dir: &Path, key: &Key) -> Result<Self> {
        let (owned, public, mut copies) = (dir.to_owned(), key.public(), Vec::new());
        let folders = host.io(0, move || subfolders(&owned)).await.context("cannot list it")?;
        for name in folders.iter().filter_map(|folder| CopyName::of_folder(public, folder)) {
            copies.push(Copy::open(host, dir, name, &key.secret()).await?);
        }
        ensure!(!folders.is_empty(), "it holds no mail of brain's; name the folder or git URL that was the mailbox");
        ensure!(
            !copies.is_empty(),
            "it holds no copy for this key: the key is another vault's, or a newer one replaced it"
        );
        if copies.iter().all(|copy| copy.head.is_none()) {
            copies.iter_mut().find_map(|copy| copy.error.take()).map_or(Ok(()), Err)?;
            anyhow::bail!("its copy for this key was never finished, or has not all reached this computer");
        }
        copies.sort_by_key(|copy| (!copy.is_whole(), std::cmp::Reverse(copy.head.as_ref().map(|head| head.written))));
        Ok(Self(copies))
    }

    /// More than one if the user must say which to trust.
    pub fn sides(&self) -> Result<Vec<TrustSide>> {
        let mut heads = BTreeMap::new();
        for (writer, head) in self.0.iter().filter_map(|copy| Some((copy.name.writer, copy.head.as_ref()?))) {
            let roster = head.roster.clone().unwrap_or_default().read()?;
            heads.insert(writer, Testimony { roster, written: head.written });
        }
        Ok(sides(&heads))
    }

    /// Drops the copies of the devices that this list does not admit, and returns the vault's id.
    pub async fn trust(&mut self, roster: &Roster) -> Result<VaultId> {
        self.0.retain(|copy| roster.admits(copy.name.writer));
        for copy in &mut self.0 {
            copy.read_pages().await;
        }
        let head = self.0.iter().find_map(|copy| copy.head.as_ref()).context("no copy is of a device in the vault")?;
        head.vault[..].try_into()
    }

    /// Deleted ones count too.
    pub fn note_count(&self) -> usize {
        BTreeSet::from_iter(self.0.iter().flat_map(|copy| copy.newest().into_keys())).len()
    }

    /// Also returns the replica's sequence number up to which all came from the whole copy.
    pub async fn read_into(&mut self, host: &impl Host) -> Result<(Shortfall, u64)> {
        let mut epochs: HashMap<NoteId, BTreeSet<u64>> = HashMap::new();
        for (id, version) in self.0.iter().flat_map(Copy::newest) {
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
        for copy in &mut self.0 {
            for parcel in Vec::from_iter(copy.parcels().cloned()) {
                intake.add(copy.updates(&parcel).await.into_iter().filter(is_latest))?;
            }
            intake.salvage(copy, is_latest).await?;
            intake.flush()?;
            kept.get_or_insert_with(|| host.replica(|replica| replica.ledger().sequence));
        }
        intake.finish()?;
        for copy in &mut self.0 {
            take_blobs(host, copy).await?;
        }
        Ok((host.replica(|replica| self.shortfall(replica, intake.failed))?, kept.unwrap_or(0)))
    }

    /// The changes of notes that one device had purged and another not yet, the erased histories first. The purge then
    /// meets them as it would have on that other device, and keeps the edits that it had not seen.
    async fn across_purges(&mut self, notes: &BTreeSet<NoteId>, is_latest: impl Fn(&Update) -> bool) -> Vec<Update> {
        let mut updates = Vec::new();
        for copy in &mut self.0 {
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

    fn shortfall(&self, replica: &mut Replica, mut missing: BTreeSet<NoteId>) -> Result<Shortfall> {
        let mut shortfall = Shortfall { uncertain: !self.0.iter().any(Copy::is_whole), ..Shortfall::default() };
        // A device that was stopped in its first copy has no head yet, and has promised nothing.
        for copy in self.0.iter().filter(|copy| copy.head.is_some()) {
            let named = |(file, fault): (&String, &String)| Skipped {
                path: format!("{}/{file}", copy.name.folder()),
                reason: fault.clone(),
            };
            shortfall.damaged.extend(copy.faults.iter().map(named));
            shortfall.uncertain |= !copy.is_listed && copy.faults.len() > 1;
            for (id, version) in copy.newest() {
                missing.extend((!replica.holds(id, &version)?).then_some(id));
            }
        }
        for (id, note) in replica.notes() {
            if let State::Blob(blob) = note.state
                && !replica.blobs().has(blob.hash)
            {
                missing.insert(id);
                let first = |copy: &Copy<H>| copy.name.piece(blob.hash, 0);
                if self
                    .0
                    .iter()
                    .all(|copy| !copy.files.contains_key(&first(copy)) && !copy.faults.contains_key(&first(copy)))
                {
                    let path = format!("{}/{}", self.0[0].name.folder(), first(&self.0[0]));
                    shortfall.damaged.push(Skipped { path, reason: "missing".into() });
                }
            }
        }
        let entries = self.0.iter().flat_map(Copy::entries).filter(|entry| !entry.path.is_empty());
        let listed: HashMap<_, _> = entries.filter_map(|entry| Some((entry.read()?.0, &entry.path))).collect();
        for id in missing {
            let path = replica.note(id).map(|note| note.path.to_string()).or(listed.get(&id).map(ToString::to_string));
            shortfall.uncertain |= path.is_none();
            shortfall.missing.extend(path);
        }
        shortfall.missing.sort();
        Ok(shortfall)
    }
}
