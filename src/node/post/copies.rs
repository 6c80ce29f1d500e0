//! The recovery key in force, and the copy that each mailbox holds for it.

use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, Result, bail, ensure};
use serde::{Deserialize, Serialize};
use tokio::task::spawn_blocking;

use super::Post;
use super::host::MailHost;
use super::mailboxes::Reached;
use crate::mailbox::copy::{self, Care, Copied, CopyName, CopyPlace, RefDigests};
use crate::mailbox::{GitMirror, RemoteRefs, Visit};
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

pub(super) struct KeptCopy {
    pub copied: Copied,
    /// Its mirror, if it is to go to a git remote in one push with the mail.
    pub unsent: Option<Arc<GitMirror>>,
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
        let records = places.iter().filter_map(|place| ledger.mailboxes.get(place));
        let copies = records.filter_map(|record| Some((record.copy.filter(|copy| copy.key == key)?, record)));
        let is_current =
            copies.clone().any(|(copy, record)| copy.sequence == ledger.sequence && record.copy_error.is_none());
        let freshest = copies.map(|(copy, _)| copy).max_by_key(|copy| (copy.sequence, copy.time));
        Ok(Some(RecoveryStatus {
            created: timestamp(roster.recovery_keys[&key].stamp),
            created_on: roster.name(roster.recovery_keys[&key].made_on.tag()),
            copied: freshest.map(|copy| timestamp(copy.time)),
            current: is_current && replica.pending() == 0,
        }))
    }

    /// `None` if the vault has no recovery key, or the replica is not fit to be copied.
    pub(super) async fn keep_copy(
        &self,
        visit: &mut Visit<'_, MailHost<'_>>,
        reached: &Reached<'_>,
        patience: Patience,
        care: Care,
    ) -> Result<Option<KeptCopy>> {
        let Some(key) = self.node.replica().roster().recovery_key() else { return Ok(None) };
        let read_parts =
            self.node.replica().ledger().mailboxes.get(&reached.place).map(|it| it.parts.clone()).unwrap_or_default();
        let (mail, ref_digests) = (&reached.folder, &RefDigests::new());
        let place = CopyPlace { dirs: &mail.dirs, ref_digests, mail, read_parts: &read_parts };
        match &reached.mirror {
            None => keep_in_folder(visit, &reached.host, &place, key, care).await,
            Some((_, listed)) => {
                let remote = Remote { url: &reached.place, listed, patience: patience.mailbox };
                self.keep_on_remote(visit, remote, &place, key, care).await
            }
        }
    }

    /// Records how it went, and returns the copy if it has reached the mailbox.
    pub(super) fn note_copy(&self, place: &str, mut outcome: Result<Option<Copied>>) -> Result<Option<Copied>> {
        if self.node.replica().roster().recovery_key().is_none() {
            return Ok(None);
        }
        let verdict = match &mut outcome {
            Ok(Some(copied)) => self.record_of(copied).map(Some).map_err(|error| format!("{error:#}")),
            Ok(None) => Ok(None),
            Err(error) => Err(format!("{error:#}")),
        };
        self.node.change(|replica| {
            replica.edit_ledger(|ledger| {
                let record = ledger.mailboxes.entry(place.to_owned()).or_default();
                record.copy = verdict.clone().ok().flatten().or(record.copy);
                record.copy_error = verdict.err();
                if let Ok(Some(copied)) = &outcome {
                    record.unread_parts.clone_from(&copied.leftovers.unread);
                }
            })
        })?;
        Ok(outcome.ok().flatten())
    }

    async fn keep_on_remote(
        &self,
        visit: &mut Visit<'_, MailHost<'_>>,
        Remote { url, listed, patience }: Remote<'_>,
        place: &CopyPlace<'_>,
        key: DeviceId,
        care: Care,
    ) -> Result<Option<KeptCopy>> {
        let roster = self.node.replica().roster().clone();
        let own = CopyName { key, writer: place.mail.own() };
        let mirror = Arc::new(GitMirror::open_copy(&self.mirror(url).join("copy"), url, own)?);
        let kept = roster.active().map(|(writer, _)| CopyName { key, writer });
        let others = Vec::from_iter(kept.chain(copy::abandoned_parts(&roster, key)).map(CopyName::folder));
        let following = (mirror.clone(), listed.clone());
        spawn_blocking(move || following.0.follow(&following.1, &others, patience)).await??;

        let place =
            CopyPlace { dirs: &[mirror.dir().to_owned()], ref_digests: &mirror.listed_digests(listed), ..*place };
        let Some(mut copied) = visit.keep_copy(&place, key, care).await? else { return Ok(None) };
        let (listed, spare) =
            (listed.clone(), Vec::from_iter(copied.leftovers.spare.iter().map(|it| it.name.folder())));
        let publish_unless_small = move || {
            let staged = mirror.stage()?;
            if staged.is_small && spare.is_empty() {
                return Ok((staged.digest, Some(mirror)));
            }
            mirror.publish(patience)?;
            mirror.withdraw(&listed, &spare, patience).context("cannot remove an old copy")?;
            anyhow::Ok((staged.digest, None))
        };
        let (digest, unsent) = spawn_blocking(publish_unless_small).await??;
        copied.listing = digest;
        Ok(Some(KeptCopy { copied, unsent }))
    }

    fn record_of(&self, copied: &mut Copied) -> Result<CopyRecord> {
        copied.error.take().map_or(Ok(()), Err)?;
        ensure!(copied.lacking.is_empty(), "it lacks attachments that have not reached this device");
        if let Some(keeper) = copied.keeper.filter(|_| copied.is_keeper_doubtful) {
            let keeper = self.node.replica().roster().name(keeper.tag());
            bail!(
                "files in the part that {keeper} keeps are lost or still on their way. `brain doctor` writes a whole copy from here"
            );
        }
        let (time, sequence) = copied.as_of();
        Ok(CopyRecord { key: copied.key, time, sequence })
    }
}

struct Remote<'r> {
    url: &'r str,
    listed: &'r RemoteRefs,
    patience: Duration,
}

async fn keep_in_folder(
    visit: &mut Visit<'_, MailHost<'_>>,
    host: &MailHost<'_>,
    place: &CopyPlace<'_>,
    key: DeviceId,
    care: Care,
) -> Result<Option<KeptCopy>> {
    let copied = visit.keep_copy(place, key, care).await?;
    for part in copied.iter().flat_map(|copied| &copied.leftovers.spare) {
        part.remove(host).await.context("cannot remove an old copy")?;
    }
    Ok(copied.map(|copied| KeptCopy { copied, unsent: None }))
}
