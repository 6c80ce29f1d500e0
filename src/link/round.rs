//! One round with every peer and mailbox.

use std::rc::Rc;
use std::time::{Duration, Instant};

use anyhow::Result;
use serde::{Deserialize, Serialize};
use tokio::task::spawn_local;
use tokio::time::{timeout, timeout_at};

use super::Node;
use super::connection::Link;
use crate::note::DeviceId;
use crate::report::{SyncReport, SyncState};
use crate::sync::Outcome;

/// How long a link that was open before the round may stay silent before it is taken for a dead peer's.
const DOUBT_AFTER: Duration = Duration::from_millis(250);
/// How long a peer that was reached may stay silent, while it hashes or stores something large.
const STALLED_AFTER: Duration = Duration::from_secs(20);

/// How long to wait for an answer.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct Patience {
    pub peer: Duration,
    pub mailbox: Duration,
}

impl Default for Patience {
    fn default() -> Self {
        Self { peer: Duration::from_millis(1800), mailbox: Duration::from_secs(20) }
    }
}

#[derive(Default)]
pub struct Meeting {
    pub outcome: Option<Outcome>,
    pub sent: usize,
    pub received: usize,
}

impl Node {
    pub async fn sync_round(self: &Rc<Self>, patience: Patience) -> Result<SyncReport> {
        self.catch_up().await?;
        let peers = if self.replica().held().is_some() { Vec::new() } else { self.replica().peers() };
        if !peers.is_empty() {
            self.endpoint().await?;
        }
        let meet = |&peer: &DeviceId| {
            let node = self.clone();
            spawn_local(async move { node.meet(peer, patience.peer).await })
        };
        let meetings: Vec<_> = peers.iter().map(meet).collect();
        let (mut reached, mut busy, mut sent, mut received) = (Vec::new(), Vec::new(), 0, 0);
        let direct = async {
            for (peer, meeting) in peers.iter().zip(meetings) {
                let meeting = meeting.await.unwrap_or_default();
                let name = self.replica().roster().name(peer.tag());
                (sent, received) = (sent + meeting.sent, received + meeting.received);
                match meeting.outcome {
                    Some(Outcome::Level) => reached.push(name),
                    Some(Outcome::Incomplete) => busy.push(name),
                    Some(Outcome::Stuck) | None => {}
                }
            }
        };
        let mail = self.exchange_mail(patience.mailbox, direct).await?;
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
        Ok(SyncReport { state, sent: sent + mail.sent, received: received + mail.received, reached, status })
    }

    /// `patience` bounds the wait for the peer to answer. Once it has, the round runs for as long as it moves.
    pub(super) async fn meet(self: &Rc<Self>, peer: DeviceId, patience: Duration) -> Meeting {
        let (started, mut meeting) = (Instant::now(), Meeting::default());
        if let Some(link) = self.link_to(peer) {
            let silent = async {
                tokio::time::sleep(DOUBT_AFTER.min(patience / 2)).await;
                if link.heard.get() >= Some(started) {
                    return std::future::pending().await;
                }
                let dialled = timeout_at((started + patience).into(), self.keep_dialling(peer)).await.ok();
                if dialled.is_none() && link.heard.get() >= Some(started) {
                    std::future::pending().await
                } else {
                    dialled
                }
            };
            let redialled = tokio::select! {
                () = self.round_on(&link, &mut meeting) => None,
                dialled = silent => Some(dialled),
            };
            match redialled {
                Some(Some(fresh)) => self.round_on(&fresh, &mut meeting).await,
                Some(None) => {
                    link.close();
                    return meeting;
                }
                None => {}
            }
        }
        // A link also ends when the peer restarts or both dial at once, which is worth one more try.
        for _ in 0..2 {
            let is_refused =
                self.replica().ledger().contacts.get(&peer).is_some_and(|contact| contact.problem.is_some());
            if meeting.outcome.is_none()
                && let Ok(link) = timeout_at((started + patience).into(), self.keep_dialling(peer)).await
            {
                self.round_on(&link, &mut meeting).await;
            }
            if is_refused {
                break;
            }
        }
        meeting
    }

    async fn round_on(&self, link: &Link, meeting: &mut Meeting) {
        let counts = || (link.session.borrow().sent, link.session.borrow().received);
        let (before, started, ticket) = (counts(), Instant::now(), link.start_round(true));
        loop {
            let progress = self.progress.notified();
            meeting.outcome = link.session.borrow().outcome(ticket);
            let silent_for = link.heard.get().map_or(started, |heard| heard.max(started)).elapsed();
            if meeting.outcome.is_some() || link.closed.get() || silent_for > STALLED_AFTER {
                break;
            }
            timeout(Duration::from_secs(1), progress).await.ok();
        }
        (meeting.sent, meeting.received) =
            (meeting.sent + counts().0 - before.0, meeting.received + counts().1 - before.1);
    }
}
