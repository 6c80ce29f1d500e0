//! Hands what a copy holds to the replica.

use std::collections::BTreeSet;

use anyhow::{Context, Result};

use super::reading::Copy;
use crate::mailbox::host::{Host, Io};
use crate::note::{BlobRef, NoteId};
use crate::replica::{Arrival, Replica, Update};
use crate::sync::wire::{PART_BYTES, letter::Body};

/// Where each piece of a blob starts, and how long it is.
pub fn pieces(blob: BlobRef) -> impl Iterator<Item = (u64, usize)> {
    let starts = (0..blob.size.max(1)).step_by(PART_BYTES);
    starts.map(move |offset| (offset, (blob.size - offset).min(PART_BYTES as u64) as usize))
}

/// Gathers small parcels, since each step of the replica waits for the disk.
pub struct Intake<'h, H> {
    host: &'h H,
    gathered: Vec<Update>,
    bytes: usize,
    /// What came before the changes that it builds on.
    early: Vec<Update>,
    /// The notes of which some changes could not be taken in.
    pub failed: BTreeSet<NoteId>,
}

impl<'h, H: Host> Intake<'h, H> {
    pub fn new(host: &'h H) -> Self {
        Self { host, gathered: Vec::new(), bytes: 0, early: Vec::new(), failed: BTreeSet::new() }
    }

    pub fn add(&mut self, updates: impl IntoIterator<Item = Update>) -> Result<()> {
        for update in updates {
            self.bytes += update.changes.len();
            self.gathered.push(update);
        }
        if self.bytes >= PART_BYTES { self.store() } else { Ok(()) }
    }

    fn store(&mut self) -> Result<()> {
        let updates = std::mem::take(&mut self.gathered);
        self.bytes = 0;
        if updates.is_empty() {
            return Ok(());
        }
        let arrivals = self.host.replica(|replica| replica.receive(&updates))?;
        for (update, arrival) in updates.into_iter().zip(arrivals) {
            match arrival {
                Arrival::Stored | Arrival::Known => {}
                Arrival::Lacking => self.early.push(update),
                Arrival::Refused(_) => _ = self.failed.insert(update.id),
            }
        }
        Ok(())
    }

    /// Stores all that can be stored so far.
    pub fn flush(&mut self) -> Result<()> {
        self.store()?;
        loop {
            let waiting = self.early.len();
            self.gathered = std::mem::take(&mut self.early);
            self.store()?;
            if self.early.len() == waiting {
                return Ok(());
            }
        }
    }

    pub fn finish(&mut self) -> Result<()> {
        self.flush()?;
        self.failed.extend(self.early.drain(..).map(|update| update.id));
        Ok(())
    }

    /// Takes in the parcels that no page in sight lists, as far as `admits` lets their updates pass.
    pub async fn salvage(&mut self, copy: &mut Copy<'_, impl Io>, admits: impl Fn(&Update) -> bool) -> Result<()> {
        for name in copy.unlisted() {
            if let Some(Body::Notes(notes)) = copy.letter(&name).await {
                self.add(notes.read().unwrap_or_default().into_iter().filter(&admits))?;
            }
        }
        Ok(())
    }
}

/// Takes in each blob that the replica wants and this copy has.
pub async fn take_blobs(host: &impl Host, copy: &mut Copy<'_, impl Io>) -> Result<()> {
    for blob in host.replica(|replica| replica.wanted_blobs().collect::<BTreeSet<_>>()) {
        let names: Vec<_> = pieces(blob).map(|(offset, _)| (offset, copy.name.piece(blob.hash, offset))).collect();
        if names.iter().all(|(_, name)| !copy.files.contains_key(name)) {
            continue;
        }
        for (offset, name) in names {
            let Some(Body::Piece(bytes)) = copy.letter(&name).await else { break };
            host.replica(|replica| replica.receive_blob(blob, offset, &bytes)).context("cannot store an attachment")?;
        }
    }
    host.replica(Replica::write_arrivals);
    Ok(())
}
