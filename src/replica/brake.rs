//! Stops a mass deletion from spreading until the user says that it was meant.

use std::collections::BTreeSet;

use anyhow::{Result, ensure};
use serde::{Deserialize, Serialize};

use super::adopt::was_once;
use super::scan::Found;
use super::take_in::Plan;
use super::{Replica, Scope};
use crate::note::{Millis, NoteId, same_lines};
use crate::store::{Caveats, Loss, Record};

/// A recursive delete is seen piece by piece, so losses add up over this time.
const WINDOW: Millis = 60_000;
const MANY: usize = 20;
const SMALLEST_VAULT: usize = 5;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Resume {
    Restore,
    Delete,
}

impl Replica {
    /// Why this plan must not go ahead, if it must not.
    pub(super) fn brake(&mut self, plan: &Plan) -> Result<Option<String>> {
        // Notes that a peer has deleted too are no loss.
        let is_alive = |id: &&NoteId| self.index.note(**id).is_some_and(|note| note.state.is_alive());
        let mut lost = plan.deleted.iter().filter(is_alive).count();
        lost += plan.spoilt.len();
        // Once the brake is on its window stands still, so that waiting does not let the rest through.
        let now = self.ledger.braked.unwrap_or(self.now());
        self.ledger.losses.retain(|loss| now - loss.time < WINDOW);
        let recent = &self.ledger.losses;
        let total =
            self.index.file_count() + recent.iter().filter(|loss| self.index.record(loss.note).is_none()).count();
        let all = lost + recent.len();
        let trips = lost > 0 && ((all > MANY && all * 4 > total) || (all >= total && total >= SMALLEST_VAULT));
        self.ledger.braked = trips.then_some(now);
        Ok(trips.then(|| format!("{all} of {total} files vanished, were emptied or went back to old versions")))
    }

    /// The saves that emptied a file or put an old version back.
    pub(super) fn spoilt(&mut self, saved: &[(NoteId, Found)]) -> Result<BTreeSet<NoteId>> {
        let mut spoilt = BTreeSet::new();
        for (id, found) in saved {
            let Some(record) = self.index.record(*id).filter(|record| record.hash != found.hash) else { continue };
            // Searching a history is too slow for every keystroke, and a restore touches several files or dates.
            let is_suspect = saved.len() > 1 || found.stat.modified < record.stat.modified;
            let is_new_here = record.stat.modified == 0;
            let went_back = is_suspect
                && !is_new_here
                && self.document(*id)?.is_some_and(|document| {
                    was_once(&document, found) && !found.text().is_some_and(|text| same_lines(text, &document.text()))
                });
            spoilt.extend((found.stat.size == 0 || went_back).then_some(*id));
            self.cache.trim();
        }
        Ok(spoilt)
    }

    /// Answers the brake, and returns how many files that concerned.
    pub fn resume(&mut self, answer: Resume) -> Result<usize> {
        self.refresh(Scope::Everything)?;
        ensure!(self.transient.held.is_some(), "the brake is not on, so there is nothing to resume");
        self.step(|replica| {
            replica.transient.held = None;
            let marker_was_gone = replica.marker_objection().is_err();
            replica.claim_folder()?;
            let mut plan = replica.plan(Scope::Everything)?;
            let mut count = plan.deleted.len();
            if answer == Resume::Restore && marker_was_gone {
                replica.adopt_restored()?;
            } else if answer == Resume::Restore {
                plan.deleted.drain(..).for_each(|id| replica.set_record(id, None));
                for (id, found) in std::mem::take(&mut plan.saved) {
                    if plan.spoilt.contains(&id)
                        && let Some(record) = replica.index.record(id)
                    {
                        let caveats =
                            Caveats { text: found.text().map(str::to_owned), behind: true, ..Caveats::default() };
                        replica
                            .set_record(id, Some(Record { saved: 0, ..found.record(record.heads.clone(), caveats) }));
                        count += 1;
                    }
                }
            } else {
                replica.apply(plan)?;
            }
            replica.ledger.braked = None;
            for loss in std::mem::take(&mut replica.ledger.losses).iter().filter(|_| answer == Resume::Restore) {
                count += usize::from(replica.undo_loss(loss)?);
            }
            replica.take_in(Scope::Everything)?;
            replica.write_out().map(|()| count)
        })
    }

    /// Brings back what spread before the brake came on, unless it has been written anew since.
    fn undo_loss(&mut self, loss: &Loss) -> Result<bool> {
        let Some(document) = self.document(loss.note)?.filter(|document| document.has_all(&loss.heads)) else {
            return Ok(false);
        };
        let is_lost = document.changes().len() == document.at(&loss.heads).changes().len() + 1;
        Ok(is_lost && self.bring_back(loss.note, &document.at(&loss.heads), false)?)
    }
}
