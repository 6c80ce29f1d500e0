//! Checks that the folder is the one that the store describes, and finishes what a crash interrupted.
//!
//! The store's generation is even. The marker goes to the odd number above before a commit and to the next even one
//! after, so a crash leaves the two at most one apart, and any greater distance means that one of them was restored.

use std::io::ErrorKind;

use anyhow::{Context, Result};

use super::Replica;
use crate::store::{Intent, Joining};
use crate::vault::{Denied, Marker};

impl Replica {
    pub(super) fn mark(&mut self, generation: u64) -> Result<()> {
        let marker = Marker { vault: self.ledger.vault, device: self.ledger.device.tag(), generation };
        self.disk.set_marker(marker).context("cannot write the marker in the vault's .brain folder")
    }

    /// Claims the folder for this store.
    pub fn claim_folder(&mut self) -> Result<()> {
        self.mark(self.ledger.generation)
    }

    /// Takes the count past any that a backup of the folder may hold, which a rebuilt or restored store would otherwise
    /// reach again. No count grows as fast as the clock does.
    pub(super) fn count_afresh(&mut self) {
        let marked = self.marker_objection().map_or(0, |marker| marker.generation);
        self.ledger.generation = self.ledger.generation.max(marked).max(self.now().unsigned_abs()).next_multiple_of(2);
        self.folder_changed = true;
    }

    pub(super) fn marker_objection(&self) -> Result<Marker, String> {
        match self.disk.marker() {
            Ok(Some(marker)) if marker.vault == self.ledger.vault => Ok(marker),
            Ok(Some(_)) => Err("the folder's marker belongs to another vault".into()),
            Ok(None) => Err("the vault's folder or its .brain marker is gone (is the disk mounted?)".into()),
            Err(error) => Err(format!("the vault's .brain marker cannot be read: {error}")),
        }
    }

    /// Whether files may be taken in and written now.
    pub(super) fn folder_is_ready(&mut self) -> Result<bool> {
        let is_denied = || self.disk.marker().is_err_and(|error| error.kind() == ErrorKind::PermissionDenied);
        let marker = match self.marker_objection() {
            Ok(marker) => marker,
            Err(_) if is_denied() => return Err(Denied.into()),
            Err(reason) => {
                self.brake.hold_for_folder(reason);
                self.transient.scanned = false;
                return Ok(false);
            }
        };
        if self.ledger.joining.is_none()
            && marker.device == self.ledger.device.tag()
            && marker.generation > self.ledger.generation + 1
        {
            self.ledger.joining = Some(Joining::Rewound);
        }
        if self.ledger.joining.is_some() {
            self.brake.release();
            if !self.peers().is_empty() || self.roster.recovery_key().is_some() {
                return Ok(false);
            }
            self.adopt_after_joining()?;
        } else if marker.device != self.ledger.device.tag() || marker.generation + 1 < self.ledger.generation {
            tracing::warn!("the vault's folder was restored or replaced; newer versions of its files are brought back");
            self.adopt_restored()?;
        } else if !self.transient.recovered {
            self.recover()?;
        }
        Ok(true)
    }

    fn recover(&mut self) -> Result<()> {
        let (intents, staged) = (self.store.intents()?, self.disk.staged()?);
        for (id, intent) in &intents {
            let has_left =
                self.index.record(*id).is_some_and(|record| matches!(self.disk.stat(&record.path), Ok(None)));
            match intent {
                // A temporary file that is still there was never renamed, whatever the user has typed since.
                Intent::Write { temporary, .. } if staged.contains(temporary) => {}
                Intent::Write { record, .. } => self.set_record(*id, Some(record.clone())),
                Intent::Move { to } if has_left => self.edit_record(*id, |record| record.path = to.clone()),
                Intent::Remove if has_left => self.set_record(*id, None),
                Intent::Move { .. } | Intent::Remove => {}
            }
        }
        if !intents.is_empty() {
            self.unsaved.intents = Some(Vec::new());
        }
        self.discard_staged()
    }

    /// Only after the intents are cleared, or a second crash would read the missing file as a rename.
    pub(super) fn discard_staged(&mut self) -> Result<()> {
        self.commit()?;
        self.disk.staged()?.iter().try_for_each(|name| self.disk.discard(name))?;
        self.transient.recovered = true;
        Ok(())
    }
}
