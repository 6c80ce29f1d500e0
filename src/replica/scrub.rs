//! Sees to it that erased text leaves the store's files too. Another program that reads them can put that off.

use anyhow::Result;

use super::Replica;
use crate::note::Millis;
use crate::store::Batch;

/// Each try holds up the replica for a moment.
const RETRY_AFTER: Millis = 10_000;

impl Replica {
    /// Whether no erased text is left in the store's files.
    pub fn is_scrubbed(&self) -> bool {
        self.ledger.scrubbed == self.ledger.purges
    }

    /// Tries now, and tells whether it is done.
    pub fn scrub(&mut self) -> Result<bool> {
        self.transient.scrubs_at = None;
        self.step(|_| Ok(())).map(|()| self.is_scrubbed())
    }

    /// Everything must be committed.
    pub(super) fn scrub_if_due(&mut self) -> Result<()> {
        if self.is_scrubbed() || self.transient.scrubs_at.is_some_and(|at| self.now() < at) {
            return Ok(());
        }
        self.transient.scrubs_at = Some(self.now() + RETRY_AFTER);
        if self.store.empty_log()? {
            (self.ledger.scrubbed, self.transient.scrubs_at) = (self.ledger.purges, None);
            self.store.commit(&Batch { ledger: Some(self.ledger.clone()), ..Batch::default() }, false)?;
            self.saved_ledger = self.ledger.clone();
        }
        Ok(())
    }
}
