//! One visit to a mailbox. What is wrong with one peer's mail keeps no other's from coming or going.

use std::collections::HashSet;

use anyhow::{Context, Result};

use super::collect::Mail;
use super::copy::{self, Care, Copied, CopyPlace};
use super::enrolment;
use super::host::{Host, list, remove};
use super::post::post;
use super::sealed::SealedFolder;
use crate::note::{DeviceId, NoteId};
use crate::store::Roster;

#[derive(Default)]
pub struct Exchanged {
    pub received: Vec<NoteId>,
    pub sent: usize,
    /// What could not be read or written, though the rest went through.
    pub errors: Vec<anyhow::Error>,
    /// Mail that is not in because it is damaged or missing, which its sender mends.
    pub shortfalls: Vec<String>,
    /// The peers that have left no mail there.
    pub absent: Vec<DeviceId>,
    /// If all mail for removed devices has been taken back, how many of them there were.
    pub removals_heeded: Option<usize>,
}

impl Exchanged {
    fn add<H: Host>(&mut self, mail: Mail<H>) {
        if mail.carrier.is_admitted() {
            self.absent.extend(mail.is_absent().then(|| mail.carrier.peer()));
            self.shortfalls.extend(mail.shortfall());
            self.errors.extend(mail.error);
        }
        self.received.extend(mail.received);
    }
}

/// Call [`Self::collect`], then [`Self::keep_copy`] if the vault has a recovery key, then [`Self::post`].
pub struct Visit<'h, H> {
    host: &'h H,
    folder: &'h SealedFolder,
    letters: Vec<Mail<'h, H>>,
}

impl<'h, H: Host> Visit<'h, H> {
    pub async fn collect(host: &'h H, folder: &'h SealedFolder) -> Result<Self> {
        enrolment::accept_all(host, folder).await?;
        let mut letters = open_covers(host, folder, None).await?;
        let mut collected = 0;
        while let Some(mail) = letters.get_mut(collected) {
            if mail.carrier.is_admitted() {
                let roster = std::mem::take(&mut mail.roster);
                host.replica(|replica| replica.edit_roster(|own| own.merge(roster)))?;
                mail.collect().await?;
            }
            collected += 1;
            // A cover may name a new device.
            for peer in host.replica(|replica| replica.peers()) {
                if letters.iter().all(|mail| mail.carrier.peer() != peer) {
                    letters.push(Mail::open(host, folder, peer).await?);
                }
            }
        }
        Ok(Self { host, folder, letters })
    }

    /// Brings this device's part of the recovery copy up to date. `None` while the replica is not fit to be copied.
    pub async fn keep_copy(&mut self, place: &CopyPlace<'_>, key: DeviceId, care: Care) -> Result<Option<Copied>> {
        copy::keep(self.host, &mut self.letters, place, key, care).await
    }

    /// Posts to every peer, and takes back all else, such as the mail for a removed device.
    ///
    /// `copied` should reach the mailbox no later than this mail. Until it has, the peers take it for doubtful.
    pub async fn post(mut self, copied: Option<&Copied>) -> Exchanged {
        let mut exchanged = Exchanged::default();
        let removals = self.host.replica(|replica| replica.roster().removed.len());
        let posted = self.post_all(copied, &mut exchanged.sent).await;
        self.letters.into_iter().for_each(|mail| exchanged.add(mail));
        exchanged.removals_heeded = posted.is_ok().then_some(removals);
        exchanged.errors.extend(posted.err());
        exchanged
    }

    async fn post_all(&mut self, copied: Option<&Copied>, sent: &mut usize) -> Result<()> {
        let (host, dir) = (self.host, self.folder.own_dir());
        let own_files = || async {
            let files = list(host, &dir).await.context("cannot list this device's mail")?;
            anyhow::Ok(HashSet::from_iter(files.into_keys()))
        };
        let (present, mut kept) = (own_files().await?, HashSet::new());
        for mail in self.letters.iter_mut().filter(|mail| mail.carrier.is_admitted()) {
            let posted = post(mail, &present, copied).await;
            if mail.carrier.is_admitted() {
                *sent += posted.notes;
                kept.extend(posted.files);
            }
        }
        if let Some(introduction) = self.folder.introduction.as_ref().filter(|_| !kept.is_empty()) {
            kept.insert(enrolment::leave(host, self.folder, introduction).await.context("cannot leave mail")?);
        }
        remove(host, &dir, own_files().await?.difference(&kept)).await.context("cannot take back old mail")
    }
}

/// Takes in the notes that a device left which is about to be removed, and posts nothing.
///
/// It may be in other hands, so it has no say any more in which devices belong to the vault.
pub async fn collect_last(host: &impl Host, folder: &SealedFolder, leaving: DeviceId) -> Result<Exchanged> {
    open_covers(host, folder, Some(leaving)).await?;
    let (mut mail, mut exchanged) = (Mail::open(host, folder, leaving).await?, Exchanged::default());
    // Its rules for git come with its notes, which they may cover.
    let rules = Roster { ignore_rules: std::mem::take(&mut mail.roster.ignore_rules), ..Roster::default() };
    host.replica(|replica| replica.edit_roster(|own| own.merge(rules)))?;
    mail.collect().await?;
    exchanged.add(mail);
    Ok(exchanged)
}

/// Heeds the removals in every cover first, so that nothing is taken from a device that one of them shuts out.
async fn open_covers<'h, H: Host>(
    host: &'h H,
    folder: &SealedFolder,
    except: Option<DeviceId>,
) -> Result<Vec<Mail<'h, H>>> {
    let mut letters = Vec::new();
    for peer in host.replica(|replica| replica.peers()).into_iter().filter(|peer| Some(*peer) != except) {
        let mail = Mail::open(host, folder, peer).await?;
        host.replica(|replica| replica.edit_roster(|own| own.removed.extend(&mail.roster.removed)))?;
        letters.push(mail);
    }
    Ok(letters)
}
