//! The configured mailboxes, and the way to each.

use std::io;
use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::{Context, Result, anyhow, ensure};
use serde::{Deserialize, Serialize};
use tokio::task::spawn_blocking;

use super::Post;
use super::host::{MailHost, STALLED};
use crate::home::Settings;
use crate::mailbox::twins::{SUBFOLDER, mail_folders};
use crate::mailbox::{self, GitMirror, Io, RemoteRefs, SealedFolder};
use crate::node::Patience;
use crate::note::{DeviceId, Hash};
use crate::paths::real_path;
use crate::report::{MailboxStatus, timestamp};
use crate::store::SharedMailbox;
use crate::{git, platform};

const MIRRORS: &str = "mail";
/// A user who adds a mailbox waits for it, and a first connection may be slow.
const FIRST_ANSWER_TAKES: Duration = Duration::from_secs(30);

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

/// A mailbox that is there.
pub struct Reached<'n> {
    pub place: String,
    pub host: MailHost<'n>,
    pub folder: SealedFolder,
    /// For a git remote, which `folder` is a copy of.
    pub mirror: Option<(GitMirror, RemoteRefs)>,
}

impl<'n> Post<'n> {
    pub fn mailboxes(&self) -> Result<Vec<String>> {
        let mut places = self.node.home.settings::<MailboxSettings>()?.places;
        places.extend(
            self.node
                .replica()
                .roster()
                .mailboxes
                .iter()
                .filter(|(_, mailbox)| mailbox.in_use)
                .map(|(url, _)| url.clone()),
        );
        places.sort();
        places.dedup();
        Ok(places)
    }

    pub fn mailbox_statuses(&self) -> Result<Vec<MailboxStatus>> {
        let key = self.node.replica().roster().recovery_key();
        let name = |device: &DeviceId| self.node.replica().roster().name(device.tag());
        let is_peer = |device: &DeviceId| self.node.replica().roster().admits(*device);
        let status = |place: String| {
            let record = self.node.replica().ledger().mailboxes.get(&place).cloned().unwrap_or_default();
            MailboxStatus {
                place: git::without_credentials(&place),
                last_exchanged: record.exchanged.map(timestamp),
                error: record.error,
                incomplete: record.incomplete,
                copied: record.copy.filter(|copy| Some(copy.key) == key).map(|copy| timestamp(copy.time)),
                copy_error: record.copy_error,
                no_mail_from: record.absent.iter().filter(|peer| is_peer(peer)).map(name).collect(),
                unread_parts: record.unread_parts.iter().map(name).collect(),
            }
        };
        Ok(self.mailboxes()?.into_iter().map(status).collect())
    }

    /// `place` is a git URL or an absolute path. It is read and written first, so that a mistake is caught now.
    pub async fn add_mailbox(&self, place: &str) -> Result<()> {
        let _turn = self.node.mailing.turn().await;
        let adding = async {
            let patience = Patience { mailbox: FIRST_ANSWER_TAKES, folder: FIRST_ANSWER_TAKES, ..Patience::default() };
            let Reached { host, folder, mirror, .. } = self.reach(place, patience).await?;
            let Some((mirror, _)) = mirror else { return self.add_folder(place, &host, folder).await };
            spawn_blocking(move || mirror.try_pushing(FIRST_ANSWER_TAKES)).await??;
            self.share_mailbox(place, true)
        };
        adding.await.with_context(|| format!("cannot use {} as a mailbox", git::without_credentials(place)))
    }

    async fn add_folder(&self, place: &str, host: &MailHost<'_>, folder: SealedFolder) -> Result<()> {
        let path = PathBuf::from(place);
        let resolve = move || Ok((dunce::canonicalize(&path)?, platform::is_mount_point(&path)));
        let (real, is_mount_point) = host.io(0, resolve).await?;
        for own in [&self.node.vault, self.node.home.dir()] {
            ensure!(
                !real.starts_with(dunce::canonicalize(own)?),
                "it is inside the vault or brain's home; choose a folder that both devices can reach"
            );
        }
        host.io(0, move || folder.try_writing()).await.context("cannot write there")?;
        let mut settings: MailboxSettings = self.node.home.settings()?;
        settings.places.retain(|known| known != place);
        settings.places.push(place.to_owned());
        settings.mounted.retain(|known| known != place);
        settings.mounted.extend(is_mount_point.then(|| place.to_owned()));
        self.node.home.save_settings(&settings)
    }

    /// With no place named, removes the only one.
    pub fn remove_mailbox(&self, place: Option<&str>) -> Result<String> {
        let mut places = self.mailboxes()?;
        places.retain(|known| place.is_none_or(|place| place == known || place == git::without_credentials(known)));
        ensure!(!places.is_empty(), "there is no such mailbox; `brain mailbox list` shows them");
        ensure!(places.len() == 1, "there are several mailboxes; name the one to remove");
        let mut settings: MailboxSettings = self.node.home.settings()?;
        settings.places.retain(|known| *known != places[0]);
        settings.mounted.retain(|known| *known != places[0]);
        self.node.home.save_settings(&settings)?;
        if self.node.replica().roster().mailboxes.contains_key(&places[0]) {
            self.share_mailbox(&places[0], false)?;
        }
        std::fs::remove_dir_all(self.mirror(&places[0])).ok();
        Ok(git::without_credentials(&places[0]))
    }

    fn share_mailbox(&self, url: &str, in_use: bool) -> Result<()> {
        self.node.change(|replica| {
            let now = replica.now();
            replica.edit_roster(|roster| {
                let stamp = roster.mailboxes.get(url).map_or(now, |old| now.max(old.stamp + 1));
                roster.mailboxes.insert(url.to_owned(), SharedMailbox { stamp, in_use });
            })
        })
    }

    pub(super) fn mirror(&self, url: &str) -> PathBuf {
        self.node.home.file(MIRRORS).join(format!("{:.16}", Hash::of(url.as_bytes())))
    }

    /// Finds a folder, or fetches a git remote. The caller has the turn.
    pub async fn reach(&self, place: &str, patience: Patience) -> Result<Reached<'n>> {
        let (vault, device) = (self.node.replica().ledger().vault, self.node.replica().ledger().device);
        let introduction = self.node.identity.borrow().introduction().filter(|_| self.node.was_recovered());
        let sealed = |dirs| SealedFolder { dirs, vault, key: self.node.identity.borrow().key(), introduction };
        let was_mounted = self.node.home.settings::<MailboxSettings>()?.mounted.iter().any(|known| known == place);
        let (host, url) = (MailHost::new(self.node, place, patience.folder), place.to_owned());
        let own = mailbox::subfolder(vault, device);
        let find = move || (!git::is_url(&url)).then(|| find_folders(Path::new(&url), was_mounted, &own)).transpose();
        if let Some(dirs) = host.io(0, find).await? {
            return Ok(Reached { place: place.to_owned(), host, folder: sealed(dirs), mirror: None });
        }
        let mirror = GitMirror::open(&self.mirror(place), place, &mailbox::subfolder(vault, device))?;
        let fetching = spawn_blocking(move || mirror.fetch(patience.mailbox).map(|listed| (mirror, listed)));
        let fetched = tokio::time::timeout(patience.mailbox + Duration::from_secs(1), fetching).await;
        let mirror = fetched.ok().context(STALLED)???;
        Ok(Reached {
            place: place.to_owned(),
            host,
            folder: sealed(vec![mirror.0.dir().to_owned()]),
            mirror: Some(mirror),
        })
    }
}

/// A device goes on writing in the folder that holds its mail, whatever the drive has named that. It comes first.
fn find_folders(place: &Path, was_mounted: bool, own: &str) -> io::Result<Vec<PathBuf>> {
    let is_there =
        place.is_dir() && (!was_mounted || place.join(SUBFOLDER).is_dir() || platform::is_mount_point(place));
    if !is_there {
        return Err(io::Error::other("there is no such folder (is its disk connected? A new one is yours to make)"));
    }
    let mut dirs = mail_folders(place)?;
    if dirs.len() > 1 {
        dirs.sort_by_key(|dir| !dir.join(own).is_dir());
    }
    Ok(dirs)
}

/// A mailbox as the user named it, in the form that is stored and sent to the owner, which may have another working directory.
pub fn absolute_place(place: &str) -> Result<String> {
    if git::is_url(place) && !Path::new(place).exists() {
        return Ok(place.to_owned());
    }
    let path: PathBuf = std::path::absolute(place).context("name a folder or a git URL")?.components().collect();
    // A way through `..` would last only as long as the folder that it starts from.
    let path = if path.iter().any(|name| name == "..") { real_path(&path)? } else { path };
    path.into_os_string()
        .into_string()
        .map_err(|path| anyhow!("{} is not Unicode; choose another folder", path.display()))
}
