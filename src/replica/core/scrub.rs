//! Sees to it that erased text leaves the store's files too. Another program that reads them can put that off.

use anyhow::Result;

use super::Core;
use crate::note::Millis;
use crate::replica::timers::Timer;
use crate::store::Batch;

/// Each try holds up the replica for a moment.
const RETRY_AFTER: Millis = 10_000;

impl Core {
    /// Whether no erased text is left in the store's files.
    pub fn is_scrubbed(&self) -> bool {
        self.ledger.scrubbed == self.ledger.purges
    }

    /// Everything must be committed.
    pub(super) fn scrub_if_due(&mut self) -> Result<()> {
        if self.is_scrubbed() || self.timers.get(Timer::Scrub).is_some_and(|at| self.now() < at) {
            return Ok(());
        }
        self.timers.set(Timer::Scrub, self.now() + RETRY_AFTER);
        if self.store.empty_log()? {
            self.timers.stop(Timer::Scrub);
            self.ledger.scrubbed = self.ledger.purges;
            self.store.commit(&Batch { ledger: Some(self.ledger.clone()), ..Batch::default() }, false)?;
            self.saved_ledger = self.ledger.clone();
        }
        Ok(())
    }
}
