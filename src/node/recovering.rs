//! Makes this computer a device of a vault, from a mailbox and the recovery key alone.
//!
//! Nothing here changes until a copy for the key has been found, and no file is written until all of it has been read.

use std::io;
use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::{Context, Result, bail, ensure};
use serde::Serialize;
use tempfile::TempDir;

use super::identity::DeviceIdentity;
use super::post::host::{MailHost, MailIo, Mailing};
use super::post::{Post, absolute_place};
use super::{Membership, Patience, establish, vault_folder};
use crate::home::Home;
use crate::mailbox::copy::{Care, Copies, CopyName, Key, RefDigests, Shortfall, TrustSide, take_over};
use crate::mailbox::twins::{SUBFOLDER, is_mail_folder, mail_folders};
use crate::mailbox::{GitMirror, Io};
use crate::net::NetworkSettings;
use crate::note::DeviceId;
use crate::replica::Replica;
use crate::report::{Adopted, Status, local_time, timestamp};
use crate::store::{Joining, Member, Roster, check_device_name};
use crate::{git, net};

/// A cloud drive may have to download each file first.
const FOLDER_PATIENCE: Duration = Duration::from_secs(120);
const GIT_PATIENCE: Duration = Duration::from_secs(300);

pub struct RecoverOptions<'a> {
    pub key: Key,
    pub place: &'a str,
    pub dir: &'a Path,
    pub name: &'a str,
    pub network: NetworkSettings,
    /// The device to believe, by its name or the start of its key: one of rivals, or a removed one whose part is wanted.
    pub trust: Option<&'a str>,
}

/// A device that others have removed or do not know, and that has removed them.
pub struct Rival {
    /// What selects it.
    pub label: String,
    pub description: String,
}

/// Whoever runs the recovery.
pub trait Watcher {
    /// Returns a rival's label.
    fn choose(&self, rivals: &[Rival]) -> Result<String>;
    /// Whether this computer replaces the device that has its name.
    fn replaces(&self, name: &str) -> Result<bool>;
    /// How many notes have been read, and how many there are.
    fn progress(&self, read: u64, all: u64);
}

/// Its JSON form is promised.
#[derive(Serialize)]
pub struct Recovered {
    /// The device that this one has taken the place and the name of.
    pub replaced: Option<String>,
    #[serde(flatten)]
    pub shortfall: Shortfall,
    #[serde(flatten)]
    pub found: Adopted,
    #[serde(flatten)]
    pub status: Status,
}

pub fn recover(home: &Home, options: &RecoverOptions, watcher: &impl Watcher) -> Result<Recovered> {
    check_device_name(options.name)?;
    options.network.clone().overridden()?;
    let (dir, mut place) = (vault_folder(home, options.dir)?, absolute_place(options.place)?);
    let names_mail_folder = Path::new(&place).file_name().is_some_and(|name| is_mail_folder(&name.to_string_lossy()))
        && !git::is_url(&place)
        && !Path::new(&place).join(SUBFOLDER).is_dir();
    if let Some(above) = Path::new(&place).parent().filter(|_| names_mail_folder) {
        place = above.to_string_lossy().into_owned();
    }
    let (mailing, runtime) = (Mailing::default(), net::runtime()?);
    let io = MailIo::new(&mailing, &place, FOLDER_PATIENCE);
    let found = runtime.block_on(async {
        let (folders, ref_digests, download) = reach(&io, &place, options.key.public()).await?;
        ensure!(!folders[0].starts_with(&dir), "it is inside {}; choose another folder for the vault", dir.display());
        let mut copies = Copies::find(&io, &folders, &ref_digests, &options.key).await?;
        let roster = choose(copies.sides()?, options.trust, watcher)?;
        let trusted = options.trust.and_then(|name| removed_device_named(&roster, name));
        Ok((copies.trust(&roster, trusted).await?, roster, copies, download))
    });
    runtime.shutdown_background();
    let (vault, mut roster, mut copies, _download) =
        found.with_context(|| format!("cannot recover from {}", git::without_credentials(&place)))?;

    let former = Membership::read(home).ok().zip(DeviceIdentity::read(home).ok());
    if former.as_ref().is_some_and(|(former, _)| former.vault != vault && former.roster.members.len() > 1) {
        bail!("this device already shares another vault; to have both, set BRAIN_HOME to another folder");
    }
    let former = former.map(|(_, identity)| identity.id()).filter(|former| roster.admits(*former));
    let namesake = roster.active().find(|(_, member)| member.name.to_lowercase() == options.name.to_lowercase());
    let namesake = match namesake {
        Some((device, member)) if Some(device) == former || watcher.replaces(&member.name)? => Some(device),
        _ => None,
    };
    let identity = DeviceIdentity::vouched_by(&options.key.secret());
    let name = roster.free_name(options.name, identity.id());
    roster.members.insert(identity.id(), Member { stamp: 1, name, ..Member::default() });
    let joining = Some(Joining::Copy { commit: None });
    let owner = establish(home, dir, &options.network, identity, Membership { vault, roster }, joining)?;
    let node = &owner.node;
    owner.run(async {
        let (host, all) = (MailHost::new(node, &place, FOLDER_PATIENCE), copies.note_count() as u64);
        let reporting = async {
            loop {
                watcher.progress(node.replica().notes().count() as u64, all);
                tokio::time::sleep(Duration::from_millis(100)).await;
            }
        };
        let reading = copies.read_into(&host, !git::is_url(&place));
        let reading = tokio::select! { reading = reading => reading?, never = reporting => never };
        node.change(Replica::caught_up)?;
        node.catch_up().await?;
        let found = node.adopted();
        let gone = Vec::from_iter(namesake.into_iter().chain(former).map(|device| (device, copies.written_by(device))));
        node.change(|replica| take_over(replica, &place, &reading, &gone, namesake.map(|_| options.name)))?;
        let mut problems = Vec::new();
        if let Err(error) = Post::of(node).add_mailbox(&place).await {
            problems.push(format!("The notes are here, but {error:#}."));
        }
        Post::of(node).exchange_mail(Patience::default(), Care::Usual, async {}).await?;
        let mut status = node.status()?;
        status.problems.extend(problems);
        let replaced = namesake.map(|device| node.replica().roster().name(device.tag()));
        Ok(Recovered { replaced, shortfall: reading.shortfall, found, status })
    })
}

/// The folders that hold the parts. That of a git remote lasts as long as the `TempDir`.
async fn reach(io: &MailIo<'_>, place: &str, key: DeviceId) -> Result<(Vec<PathBuf>, RefDigests, Option<TempDir>)> {
    if !git::is_url(place) {
        let folder = PathBuf::from(place);
        let absent = |error: io::Error| io::Error::new(error.kind(), format!("{error} (is its disk connected?)"));
        return Ok((
            io.io(0, move || mail_folders(&dunce::canonicalize(folder).map_err(absent)?)).await?,
            RefDigests::new(),
            None,
        ));
    }
    let download = TempDir::with_prefix("brain-recovery-").context("cannot make a temporary folder")?;
    let mirror = GitMirror::open_copies(download.path(), place)?;
    mirror.fetch_whole(|folder| CopyName::of_folder(key, folder).is_some(), GIT_PATIENCE)?;

    Ok((vec![mirror.dir().to_owned()], mirror.fetched_digests()?, Some(download)))
}

fn choose(mut sides: Vec<TrustSide>, named: Option<&str>, watcher: &impl Watcher) -> Result<Roster> {
    if sides.len() == 1 {
        return Ok(sides.remove(0).roster);
    }
    let rival = |side: &TrustSide| {
        let is_shared = sides.iter().filter(|other| other.name.to_lowercase() == side.name.to_lowercase()).count() > 1;
        let accepted: Vec<&str> = side.roster.active().map(|(_, member)| member.name.as_str()).collect();
        let (written, accepted) = (local_time(timestamp(side.written)), accepted.join(", "));
        Rival {
            label: if is_shared { format!("{:.8}", side.key) } else { side.name.clone() },
            description: format!("{} wrote its copy {written}, and accepts: {accepted}", side.name),
        }
    };
    let rivals: Vec<Rival> = sides.iter().map(rival).collect();
    let chosen = named.map_or_else(|| watcher.choose(&rivals), |named| Ok(named.to_owned()))?;
    let labels: Vec<&str> = rivals.iter().map(|rival| rival.label.as_str()).collect();
    let at = labels.iter().position(|label| label.to_lowercase() == chosen.to_lowercase());
    let at =
        at.with_context(|| format!("{chosen:?} is not one of the devices to choose from: {}", labels.join(", ")))?;
    Ok(sides.remove(at).roster)
}

fn removed_device_named(roster: &Roster, name: &str) -> Option<DeviceId> {
    let is_named = |device: &DeviceId| {
        roster.name(device.tag()).to_lowercase() == name.to_lowercase()
            || name.len() >= 8 && device.to_string().starts_with(name)
    };
    let named = roster.removed.iter().copied().filter(is_named);
    named.max_by_key(|device| roster.departures.get(device).map(|departure| departure.time))
}
