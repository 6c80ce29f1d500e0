//! The marker, by which the replica knows that the folder is the one that the store describes.
//!
//! The store's generation is even. The marker goes to the odd number above before a commit and to the next even one
//! after, so a crash leaves the two at most one apart, and any greater distance means that one of them was restored.

use anyhow::{Context, Result};

use super::Core;
use crate::store::{Batch, Ledger};
use crate::vault::Marker;

impl Core {
    pub(super) fn mark(&mut self, generation: u64) -> Result<()> {
        let marker = Marker { vault: self.ledger.vault, device: self.ledger.device.tag(), generation };
        self.disk.set_marker(marker).context("cannot write the marker in the vault's .brain folder")
    }

    /// A commit that failed has left its odd number in the marker, and a backup may hold that by now. If the next commit
    /// had the same number, that backup would look like a crash in it, and its old files like edits.
    pub(super) fn pass_number_of_failed_commit(&mut self) -> Result<()> {
        if self.marker().is_ok_and(|marker| marker.generation == self.ledger.generation + 1) {
            self.ledger.generation += 2;
            let ledger = Ledger { generation: self.ledger.generation, ..self.saved_ledger.clone() };
            let batch = Batch { ledger: Some(ledger), ..Batch::default() };
            self.store.commit(&batch, true).context("cannot write brain's store")?;
        }
        Ok(())
    }

    /// Claims the folder for this store.
    pub fn claim_folder(&mut self) -> Result<()> {
        self.mark(self.ledger.generation)
    }

    /// Takes the count past any that a backup of the folder may hold, which a rebuilt or restored store would otherwise
    /// reach again. No count grows as fast as the clock does.
    pub fn count_afresh(&mut self) {
        let marked = self.marker().map_or(0, |marker| marker.generation);
        self.ledger.generation = self.ledger.generation.max(marked).max(self.now().unsigned_abs()).next_multiple_of(2);
        self.unsaved.changes_folder = true;
    }

    /// The error tells the user why the folder is not this vault's.
    pub fn marker(&self) -> Result<Marker, String> {
        match self.disk.marker() {
            Ok(Some(marker)) if marker.vault == self.ledger.vault => Ok(marker),
            Ok(Some(_)) => Err("the folder's marker belongs to another vault".into()),
            Ok(None) => Err("the vault's folder or its .brain marker is gone (is the disk mounted?)".into()),
            Err(error) => Err(format!("the vault's .brain marker cannot be read: {error}")),
        }
    }

    /// The store is older than the folder.
    pub fn store_was_restored(&self, marker: Marker) -> bool {
        marker.device == self.ledger.device.tag() && marker.generation > self.ledger.generation + 1
    }

    /// The folder is older than the store, or is a copy of another device's.
    pub fn folder_was_replaced(&self, marker: Marker) -> bool {
        marker.device != self.ledger.device.tag() || marker.generation + 1 < self.ledger.generation
    }
}
