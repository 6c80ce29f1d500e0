//! The configured mailboxes, and an exchange with each.

use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use serde::{Deserialize, Serialize};
use tokio::task::spawn_blocking;

use crate::home::Settings;
use crate::mailbox::{self, GitMirror, SealedFolder};
use crate::node::Node;
use crate::note::Hash;
use crate::report::{MailboxStatus, timestamp};
use crate::store::SharedMailbox;
use crate::{git, platform};

/// The folder that brain makes inside a mailbox folder, so that the user's own files there are never touched.
const SUBFOLDER: &str = "brain-mailbox";
const MIRRORS: &str = "mail";

/// Places that have another path on each device. Git URLs are in the roster, which all devices share.
#[derive(Default, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
struct MailboxSettings {
    places: Vec<String>,
    /// Those that are mount points, which stay behind as empty folders when their disk is unplugged.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    mounted: Vec<String>,
}

impl Settings for MailboxSettings {
    const SECTION: &'static str = "mailbox";
}

#[derive(Default)]
pub struct Mailed {
    pub exchanged: bool,
    pub sent: usize,
    pub received: usize,
}

enum Opened {
    Folder(PathBuf),
    Git(Arc<GitMirror>),
}

impl Node {
    pub fn mailboxes(&self) -> Result<Vec<String>> {
        let mut places = self.home.settings::<MailboxSettings>()?.places;
        places.extend(
            self.replica().roster().mailboxes.iter().filter(|(_, mailbox)| mailbox.in_use).map(|(url, _)| url.clone()),
        );
        places.sort();
        places.dedup();
        Ok(places)
    }

    pub(in crate::node) fn mailbox_statuses(&self) -> Result<Vec<MailboxStatus>> {
        let status = |place: String| {
            let (last, error) = self.replica().ledger().mailboxes.get(&place).cloned().unwrap_or_default();
            MailboxStatus { place: git::without_credentials(&place), last_exchanged: last.map(timestamp), error }
        };
        Ok(self.mailboxes()?.into_iter().map(status).collect())
    }

    /// `place` is a git URL or an absolute path. It is tried first, so that a typo is caught now.
    pub(in crate::node) async fn add_mailbox(&self, place: &str) -> Result<()> {
        let _alone = self.mailing.lock().await;
        let shown = git::without_credentials(place);
        if let Opened::Folder(dir) = self
            .fetch(place, Duration::from_secs(30))
            .await
            .with_context(|| format!("cannot use {shown} as a mailbox"))?
        {
            let place_is_in =
                |folder: &Path| anyhow::Ok(dunce::canonicalize(place)?.starts_with(dunce::canonicalize(folder)?));
            let is_inside = place_is_in(&self.vault)? || place_is_in(self.home.dir())?;
            ensure!(
                !is_inside,
                "a mailbox cannot be inside the vault or brain's home; choose a folder that both devices can reach"
            );
            std::fs::create_dir_all(&dir).with_context(|| format!("cannot write to {shown}"))?;
            let mut settings: MailboxSettings = self.home.settings()?;
            settings.places.retain(|known| known != place);
            settings.places.push(place.to_owned());
            settings.mounted.retain(|known| known != place);
            settings.mounted.extend(platform::is_mount_point(Path::new(place)).then(|| place.to_owned()));
            return self.home.save_settings(&settings);
        }
        self.share_mailbox(place, true)
    }

    /// With no place named, removes the only one.
    pub(in crate::node) fn remove_mailbox(&self, place: Option<&str>) -> Result<String> {
        let mut places = self.mailboxes()?;
        places.retain(|known| place.is_none_or(|place| place == known || place == git::without_credentials(known)));
        ensure!(!places.is_empty(), "there is no such mailbox; `brain mailbox list` shows them");
        ensure!(places.len() == 1, "there are several mailboxes; name the one to remove");
        let mut settings: MailboxSettings = self.home.settings()?;
        settings.places.retain(|known| *known != places[0]);
        settings.mounted.retain(|known| *known != places[0]);
        self.home.save_settings(&settings)?;
        if self.replica().roster().mailboxes.contains_key(&places[0]) {
            self.share_mailbox(&places[0], false)?;
        }
        std::fs::remove_dir_all(self.mirror(&places[0])).ok();
        Ok(git::without_credentials(&places[0]))
    }

    fn share_mailbox(&self, url: &str, in_use: bool) -> Result<()> {
        self.change(|replica| {
            let now = replica.now();
            replica.edit_roster(|roster| {
                let stamp = roster.mailboxes.get(url).map_or(now, |old| now.max(old.stamp + 1));
                roster.mailboxes.insert(url.to_owned(), SharedMailbox { stamp, in_use });
            })
        })
    }

    fn mirror(&self, url: &str) -> PathBuf {
        self.home.file(MIRRORS).join(format!("{:.16}", Hash::of(url.as_bytes())))
    }

    async fn fetch(&self, place: &str, deadline: Duration) -> Result<Opened> {
        let (vault, device) = (self.replica().ledger().vault, self.replica().ledger().device);
        let (place, mirror) = (place.to_owned(), self.mirror(place));
        let was_mounted = self.home.settings::<MailboxSettings>()?.mounted.contains(&place);
        // Off this thread, since a network folder can hang as long as a git server.
        let fetching = spawn_blocking(move || {
            if !git::is_url(&place) {
                let (folder, dir) = (Path::new(&place), Path::new(&place).join(SUBFOLDER));
                let is_there = folder.is_dir() && (!was_mounted || dir.is_dir() || platform::is_mount_point(folder));
                ensure!(is_there, "there is no such folder (is its disk connected? A new one is yours to make)");
                // A disk that has stalled shows it here, and not later on the replica's thread.
                let subfolders = std::fs::read_dir(&dir).into_iter().flatten().flatten();
                subfolders
                    .flat_map(|own| std::fs::read_dir(own.path()))
                    .flatten()
                    .flatten()
                    .for_each(|file| drop(file.metadata()));
                return Ok(Opened::Folder(dir));
            }
            let remote = GitMirror::open(&mirror, &place, &mailbox::subfolder(vault, device))?;
            remote.fetch(deadline).map(|()| Opened::Git(Arc::new(remote)))
        });
        tokio::time::timeout(deadline + Duration::from_secs(1), fetching).await.context("it does not answer")??
    }

    /// Fetches while the `direct` links do their work, and then posts only what they left unconfirmed.
    pub async fn exchange_mail(&self, deadline: Duration, direct: impl Future<Output = ()>) -> Result<Mailed> {
        let has_mail = self.replica().held().is_none() && !self.replica().peers().is_empty();
        let places = if has_mail { self.mailboxes()? } else { Vec::new() };
        let fetching = async {
            let alone =
                if places.is_empty() { None } else { tokio::time::timeout(deadline, self.mailing.lock()).await.ok() };
            let mut opened = Vec::new();
            for place in places.iter().filter(|_| alone.is_some()) {
                opened.push(self.fetch(place, deadline).await);
            }
            (alone, opened)
        };
        let ((_alone, opened), ()) = tokio::join!(fetching, direct);
        let mut mailed = Mailed::default();
        for (place, opened) in places.into_iter().zip(opened) {
            let outcome = async { self.exchange_with(opened?, deadline, &mut mailed).await }.await;
            mailed.exchanged |= outcome.is_ok();
            let now = self.replica().now();
            self.change(|replica| {
                replica.edit_ledger(|ledger| {
                    let (last, error) = ledger.mailboxes.entry(place).or_default();
                    *last = outcome.is_ok().then_some(now).or(*last);
                    *error = outcome.err().map(|error| format!("{error:#}"));
                })
            })?;
        }
        Ok(mailed)
    }

    async fn exchange_with(&self, opened: Opened, deadline: Duration, mailed: &mut Mailed) -> Result<()> {
        let dir = match &opened {
            Opened::Folder(dir) => dir.clone(),
            Opened::Git(remote) => remote.dir().to_owned(),
        };
        let place = SealedFolder { dir, vault: self.replica().ledger().vault, key: self.identity.borrow().key() };
        let (received, sent) = self.change(|replica| mailbox::exchange(replica, &place))?;
        mailed.received += received;
        if let Opened::Git(remote) = opened {
            spawn_blocking(move || remote.publish(deadline)).await??;
        }
        mailed.sent += sent;
        Ok(())
    }
}
