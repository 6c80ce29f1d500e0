//! The recovery key in force, and the copy that each mailbox holds for it.

use std::sync::Arc;

use anyhow::{Context, Result, ensure};
use serde::{Deserialize, Serialize};
use tokio::task::spawn_blocking;

use super::Post;
use super::host::MailHost;
use super::mailboxes::Reached;
use crate::mailbox::copy::{self, Care, Copied, CopyName};
use crate::mailbox::{GitMirror, Visit};
use crate::node::Patience;
use crate::note::DeviceId;
use crate::report::{RecoveryStatus, timestamp};
use crate::store::{CopyRecord, RecoveryKey};

/// A copy that was read back in full.
#[derive(Serialize, Deserialize)]
pub struct Proof {
    pub place: String,
    pub bytes: u64,
    /// How many files were missing or damaged, and have been replaced.
    pub mended: usize,
    /// The device whose copy holds all the rest.
    pub keeper: Option<String>,
}

impl Post<'_> {
    pub fn set_recovery_key(&self, key: DeviceId) -> Result<()> {
        self.node.change(|replica| {
            let (now, made_on) = (replica.now(), replica.ledger().device);
            replica.edit_roster(|roster| {
                let stamp = roster.recovery_keys.values().map(|old| old.stamp + 1).fold(now, i64::max);
                roster.recovery_keys.entry(key).or_insert(RecoveryKey { stamp, made_on });
            })
        })
    }

    pub fn recovery_status(&self) -> Result<Option<RecoveryStatus>> {
        let (places, replica) = (self.mailboxes()?, self.node.replica());
        let (roster, ledger) = (replica.roster(), replica.ledger());
        let Some(key) = roster.recovery_key() else { return Ok(None) };
        let copies = places.iter().filter_map(|place| ledger.mailboxes.get(place)?.copy);
        let freshest = copies.filter(|copy| copy.key == key).max_by_key(|copy| (copy.sequence, copy.time));
        Ok(Some(RecoveryStatus {
            created: timestamp(roster.recovery_keys[&key].stamp),
            created_on: roster.name(roster.recovery_keys[&key].made_on.tag()),
            copied: freshest.map(|copy| timestamp(copy.time)),
            current: freshest.is_some_and(|copy| copy.sequence == ledger.sequence) && replica.pending() == 0,
        }))
    }

    /// Returns the copy once it has reached the mailbox, and records how it went.
    pub(super) async fn keep_copy(
        &self,
        visit: &mut Visit<'_, MailHost<'_>>,
        reached: &Reached<'_>,
        patience: Patience,
        care: Care,
    ) -> Result<Option<Copied>> {
        let Some(key) = self.node.replica().roster().recovery_key() else { return Ok(None) };
        let name = CopyName { key, writer: self.node.replica().ledger().device };
        let outcome = async {
            let Some((_, listed)) = &reached.mirror else {
                let copied = visit.keep_copy(&reached.folder.dir, key, care).await?;
                if let Some(copied) = &copied {
                    copy::remove_outdated(&reached.host, &reached.folder.dir, copied).await?;
                }
                return Ok(copied);
            };
            let mirror =
                Arc::new(GitMirror::open_copy(&self.mirror(&reached.place).join("copy"), &reached.place, name)?);
            let members = Vec::from_iter(self.node.replica().roster().members.keys().copied());
            let others: Vec<_> = members.into_iter().map(|writer| CopyName { key, writer }.folder()).collect();
            let following = (mirror.clone(), listed.clone());
            spawn_blocking(move || following.0.follow(&following.1, &others, patience.mailbox)).await??;
            let Some(copied) = visit.keep_copy(mirror.dir(), key, care).await? else { return Ok(None) };
            let (listed, outdated) = (listed.clone(), copied.outdated.clone());
            let publish = move || {
                mirror.publish(patience.mailbox)?;
                mirror.withdraw(&listed, &outdated, patience.mailbox).context("cannot remove an old copy")
            };
            spawn_blocking(publish).await?.map(|()| Some(copied))
        };
        let mut outcome = outcome.await;
        let verdict = match &mut outcome {
            Ok(Some(copied)) => record_of(copied).map(Some).map_err(|error| format!("{error:#}")),
            Ok(None) => Ok(None),
            Err(error) => Err(format!("{error:#}")),
        };
        self.node.change(|replica| {
            replica.edit_ledger(|ledger| {
                let record = ledger.mailboxes.entry(reached.place.clone()).or_default();
                record.copy = verdict.clone().ok().flatten().or(record.copy);
                record.copy_error = verdict.err();
            })
        })?;
        Ok(outcome.ok().flatten())
    }
}

fn record_of(copied: &mut Copied) -> Result<CopyRecord> {
    copied.error.take().map_or(Ok(()), Err)?;
    ensure!(copied.lacking.is_empty(), "it lacks attachments that have not reached this device");
    let (time, sequence) = copied.as_of();
    Ok(CopyRecord { key: copied.key, time, sequence })
}
