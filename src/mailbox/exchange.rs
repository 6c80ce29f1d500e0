//! One visit to a mailbox. What is wrong with one peer's mail keeps no other's from coming or going.

use std::collections::HashSet;
use std::sync::Arc;

use anyhow::{Context, Result};

use super::collect::Mail;
use super::host::{Carrier, Host};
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
    /// If all mail for removed devices has been taken back, how many of them there were.
    pub removals_heeded: Option<usize>,
}

impl Exchanged {
    fn add<H: Host>(&mut self, mail: Mail<H>) {
        if mail.carrier.is_admitted() {
            self.shortfalls.extend(mail.shortfall());
            self.errors.extend(mail.error);
        }
        self.received.extend(mail.received);
    }
}

/// Collects from every peer, posts to every peer, and takes back all else, such as the mail for a removed device.
pub async fn visit(host: &impl Host, folder: &SealedFolder) -> Result<Exchanged> {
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
                letters.push(open(host, folder, peer).await?);
            }
        }
    }
    let mut exchanged = Exchanged::default();
    let removals = host.replica(|replica| replica.roster().removed.len());
    let posted = post_all(host, folder, &mut letters, &mut exchanged.sent).await;
    letters.into_iter().for_each(|mail| exchanged.add(mail));
    exchanged.removals_heeded = posted.is_ok().then_some(removals);
    exchanged.errors.extend(posted.err());
    Ok(exchanged)
}

/// Takes in the notes that a device left which is about to be removed, and posts nothing.
///
/// It may be in other hands, so it has no say any more in which devices belong to the vault.
pub async fn collect_last(host: &impl Host, folder: &SealedFolder, leaving: DeviceId) -> Result<Exchanged> {
    open_covers(host, folder, Some(leaving)).await?;
    let (mut mail, mut exchanged) = (open(host, folder, leaving).await?, Exchanged::default());
    // Its rules for git come with its notes, which they may cover.
    let rules = Roster { ignore_rules: std::mem::take(&mut mail.roster.ignore_rules), ..Roster::default() };
    host.replica(|replica| replica.edit_roster(|own| own.merge(rules)))?;
    mail.collect().await?;
    exchanged.add(mail);
    Ok(exchanged)
}

async fn open<'h, H: Host>(host: &'h H, folder: &SealedFolder, peer: DeviceId) -> Result<Mail<'h, H>> {
    Ok(Mail::open(Carrier { host, route: Arc::new(folder.route(peer)?) }).await)
}

/// Heeds the removals in every cover first, so that nothing is taken from a device that one of them shuts out.
async fn open_covers<'h, H: Host>(
    host: &'h H,
    folder: &SealedFolder,
    except: Option<DeviceId>,
) -> Result<Vec<Mail<'h, H>>> {
    let mut letters = Vec::new();
    for peer in host.replica(|replica| replica.peers()).into_iter().filter(|peer| Some(*peer) != except) {
        let mail = open(host, folder, peer).await?;
        host.replica(|replica| replica.edit_roster(|own| own.removed.extend(&mail.roster.removed)))?;
        letters.push(mail);
    }
    Ok(letters)
}

async fn post_all<H: Host>(
    host: &H,
    folder: &SealedFolder,
    letters: &mut [Mail<'_, H>],
    sent: &mut usize,
) -> Result<()> {
    let own_files = || async {
        let folder = folder.clone();
        host.io(0, move || folder.own_files()).await.context("cannot list this device's mail")
    };
    let (present, mut kept) = (own_files().await?, HashSet::new());
    for mail in letters.iter_mut().filter(|mail| mail.carrier.is_admitted()) {
        let posted = post(mail, &present).await;
        if mail.carrier.is_admitted() {
            *sent += posted.notes;
            kept.extend(posted.files);
        }
    }
    let mut outcome = Ok(());
    for name in own_files().await?.into_iter().filter(|name| !kept.contains(name)) {
        let folder = folder.clone();
        outcome = outcome.and(host.io(0, move || folder.remove_own(&name)).await);
    }
    outcome.context("cannot take back old mail")
}

/// A visit that waits for nothing.
#[cfg(test)]
pub fn exchange(replica: &mut crate::replica::Replica, folder: &SealedFolder) -> Result<Exchanged> {
    use std::task::{Context, Poll, Waker};
    let host = super::host::Direct(replica.into());
    match std::pin::pin!(visit(&host, folder)).poll(&mut Context::from_waker(Waker::noop())) {
        Poll::Ready(exchanged) => exchanged,
        Poll::Pending => unreachable!("this host never waits"),
    }
}
