//! One round with every peer and mailbox.

use std::cell::RefCell;
use std::collections::HashSet;
use std::rc::{Rc, Weak};
use std::time::{Duration, Instant};

use anyhow::Result;
use tokio::task::spawn_local;
use tokio::time::{timeout, timeout_at};

use super::connection::Link;
use super::patience::Patience;
use crate::mailbox::copy::Care;
use crate::node::Node;
use crate::note::{DeviceId, Millis, NoteId};
use crate::report::{Status, SyncReport, SyncState};
use crate::sync::{Outcome, Session};

/// How long a peer that was reached may stay silent, while it hashes or stores something large.
const STALLED_AFTER: Duration = Duration::from_secs(20);

/// The notes that moved during a round. A peer may dial too, so one note may cross on either link, or on both.
#[derive(Default)]
pub struct Tally {
    sent: HashSet<NoteId>,
    received: HashSet<NoteId>,
}

impl Node {
    pub(in crate::node) fn count(&self, session: &mut Session) {
        let (sent, received) = (std::mem::take(&mut session.sent), std::mem::take(&mut session.received));
        for tally in self.tallies.borrow().iter().filter_map(Weak::upgrade) {
            tally.borrow_mut().sent.extend(&sent);
            tally.borrow_mut().received.extend(&received);
        }
    }

    /// With no daemon nobody would write later what arrived for a file that was just saved, so this waits for that.
    pub async fn sync_round(self: &Rc<Self>, patience: Patience) -> Result<SyncReport> {
        let first = self.one_round(patience).await?;
        let wait = self.replica().typing_ends().map(|time| time - self.replica().now());
        let Some(wait) = wait.filter(|_| !self.is_daemon.get()) else { return Ok(first) };
        let sequence = self.replica().ledger().sequence;
        tokio::time::sleep(Duration::from_millis(wait.max(0).unsigned_abs() + 1)).await;
        self.catch_up().await?;
        if self.replica().ledger().sequence == sequence {
            let problems = first.status.problems.clone();
            return Ok(SyncReport { status: Status { problems, ..self.status()? }, ..first });
        }
        let second = self.one_round(patience).await?;
        Ok(SyncReport { sent: first.sent + second.sent, received: first.received + second.received, ..second })
    }

    async fn one_round(self: &Rc<Self>, patience: Patience) -> Result<SyncReport> {
        self.tallies.borrow_mut().retain(|tally| tally.strong_count() > 0);
        let tally = Rc::new(RefCell::new(Tally::default()));
        self.tallies.borrow_mut().push(Rc::downgrade(&tally));
        self.catch_up().await?;
        let peers = if self.replica().held().is_some() { Vec::new() } else { self.replica().peers() };
        if !peers.is_empty() {
            self.endpoint().await?;
        }
        let meet = |&peer: &DeviceId| {
            let took = self.replica().ledger().contacts.get(&peer).map_or(0, |contact| contact.dial_took);
            let (node, patience) = (self.clone(), patience.for_peer(Duration::from_millis(took.unsigned_abs())));
            spawn_local(async move { node.meet(peer, patience).await })
        };
        let meetings: Vec<_> = peers.iter().map(meet).collect();
        let (mut reached, mut busy) = (Vec::new(), Vec::new());
        let direct = async {
            for (peer, meeting) in peers.iter().zip(meetings) {
                let outcome = meeting.await.unwrap_or_default();
                let name = self.replica().roster().name(peer.tag());
                match outcome {
                    Some(Outcome::Level) => reached.push(name),
                    Some(Outcome::Incomplete) => busy.push(name),
                    Some(Outcome::Stuck) | None => {}
                }
            }
        };
        let mail = self.exchange_mail(patience, Care::Usual, direct).await?;
        if self.replica().settles_at().is_some() {
            self.catch_up().await?;
        }
        let mut status = self.status()?;
        if status.held.is_none() && self.replica().is_complete() {
            status.problems.extend(
                busy.iter().map(|name| format!("{name} is holding back its own edits; run `brain status` there.")),
            );
        }
        let state = match () {
            () if status.held.is_some() => SyncState::Held,
            () if !reached.is_empty() => SyncState::Synced,
            () if mail.exchanged => SyncState::Mailed,
            () => SyncState::Offline,
        };
        reached.sort();
        let mut relay = None;
        if reached.len() + busy.len() < peers.len() {
            relay = self.network.relay_trouble(&self.endpoint().await?);
        }
        let (sent, received) = (tally.borrow().sent.len(), tally.borrow().received.len());
        Ok(SyncReport { state, sent: sent + mail.sent, received: received + mail.received, reached, relay, status })
    }

    /// `patience` bounds the wait for the peer to answer. Once it has, the round runs for as long as it moves.
    pub async fn meet(self: &Rc<Self>, peer: DeviceId, patience: Duration) -> Option<Outcome> {
        let (started, mut outcome) = (Instant::now(), None);
        if let Some(link) = self.link_to(peer) {
            tokio::select! {
                ended = self.round_on(&link) => outcome = ended,
                // A dial beside a dead link would try only that link's path.
                () = link.until_found_dead() => link.close(),
            }
        }
        // A link also ends when the peer restarts or both dial at once, which is worth one more try.
        for _ in 0..2 {
            let is_refused =
                self.replica().ledger().contacts.get(&peer).is_some_and(|contact| contact.problem.is_some());
            if outcome.is_none()
                && let Ok(link) = timeout_at((started + patience).into(), self.keep_dialling(peer)).await
            {
                self.note_dial(peer, started.elapsed());
                outcome = self.round_on(&link).await;
            }
            if is_refused {
                break;
            }
        }
        outcome
    }

    fn note_dial(&self, peer: DeviceId, took: Duration) {
        // Whole seconds, so that the usual quick dial changes nothing in the store.
        let took = Millis::from(u16::try_from(took.as_secs_f32().round() as u64).unwrap_or(u16::MAX)) * 1000;
        self.change(|replica| replica.edit_contact(peer, |contact| contact.dial_took = took)).ok();
    }

    async fn round_on(&self, link: &Link) -> Option<Outcome> {
        let (started, ticket) = (Instant::now(), link.start_round(true));
        loop {
            let progress = self.progress.notified();
            let outcome = link.session.borrow().outcome(ticket);
            let silent_for = link.heard.get().map_or(started, |heard| heard.max(started)).elapsed();
            if outcome.is_some() || link.closed.get() || silent_for > STALLED_AFTER {
                return outcome;
            }
            timeout(Duration::from_secs(1), progress).await.ok();
        }
    }
}
