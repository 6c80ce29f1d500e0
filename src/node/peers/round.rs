//! One round with every peer and mailbox.

use std::rc::Rc;
use std::time::{Duration, Instant};

use anyhow::Result;
use tokio::task::spawn_local;
use tokio::time::{timeout, timeout_at};

use super::connection::keep_dialling;
use super::links::Link;
use crate::mailbox::copy::Care;
use crate::node::post::Post;
use crate::node::{Node, Patience};
use crate::note::{DeviceId, Millis};
use crate::replica::Timer;
use crate::report::{Status, SyncReport, SyncState};
use crate::sync::Outcome;

/// How long a peer that was reached may stay silent, while it hashes or stores something large.
const STALLED_AFTER: Duration = Duration::from_secs(20);

/// With no daemon nobody would write later what arrived for a file that was just saved, so this waits for that.
pub async fn sync_round(node: &Rc<Node>, patience: Patience) -> Result<SyncReport> {
    let first = one_round(node, patience).await?;
    let wait = node.replica().timers().get(Timer::Typing).map(|time| time - node.replica().now());
    let Some(wait) = wait.filter(|_| !node.is_daemon.get()) else { return Ok(first) };
    let sequence = node.replica().ledger().sequence;
    tokio::time::sleep(Duration::from_millis(wait.max(0).unsigned_abs() + 1)).await;
    node.catch_up().await?;
    if node.replica().ledger().sequence == sequence {
        let problems = first.status.problems.clone();
        return Ok(SyncReport { status: Status { problems, ..node.status()? }, ..first });
    }
    let second = one_round(node, patience).await?;
    Ok(SyncReport { sent: first.sent + second.sent, received: first.received + second.received, ..second })
}

async fn one_round(node: &Rc<Node>, patience: Patience) -> Result<SyncReport> {
    let tally = node.links.start_tally();
    node.catch_up().await?;
    let peers = if node.replica().held().is_some() { Vec::new() } else { node.replica().peers() };
    if !peers.is_empty() {
        node.endpoint().await?;
    }
    let start_meeting = |&peer: &DeviceId| {
        let took = node.replica().ledger().contacts.get(&peer).map_or(0, |contact| contact.dial_took);
        let (node, patience) = (node.clone(), patience.for_peer(Duration::from_millis(took.unsigned_abs())));
        spawn_local(async move { meet(&node, peer, patience).await })
    };
    let meetings: Vec<_> = peers.iter().map(start_meeting).collect();
    let (mut reached, mut busy) = (Vec::new(), Vec::new());
    let direct = async {
        for (peer, meeting) in peers.iter().zip(meetings) {
            let outcome = meeting.await.unwrap_or_default();
            let name = node.replica().roster().name(peer.tag());
            match outcome {
                Some(Outcome::Level) => reached.push(name),
                Some(Outcome::Incomplete) => busy.push(name),
                Some(Outcome::Stuck) | None => {}
            }
        }
    };
    let mail = Post::of(node).exchange_mail(patience, Care::Usual, direct).await?;
    // A link that was cut may have left files unwritten.
    if [Timer::Settle, Timer::Arrivals].into_iter().any(|timer| node.replica().timers().is_running(timer)) {
        node.catch_up().await?;
    }
    let mut status = node.status()?;
    if status.held.is_none() && node.replica().is_complete() {
        status
            .problems
            .extend(busy.iter().map(|name| format!("{name} is holding back its own edits; run `brain status` there.")));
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
        relay = node.network.relay_trouble(&node.endpoint().await?);
    }
    let (sent, received) = (tally.borrow().sent.len(), tally.borrow().received.len());
    Ok(SyncReport { state, sent: sent + mail.sent, received: received + mail.received, reached, relay, status })
}

/// `patience` bounds the wait for the peer to answer. Once it has, the round runs for as long as it moves.
pub async fn meet(node: &Rc<Node>, peer: DeviceId, patience: Duration) -> Option<Outcome> {
    let (started, mut outcome) = (Instant::now(), None);
    if let Some(link) = node.links.newest_to(peer) {
        tokio::select! {
            ended = round_on(node, &link) => outcome = ended,
            // A dial beside a dead link would try only that link's path.
            () = link.until_found_dead() => link.close(),
        }
    }
    // A link also ends when the peer restarts or both dial at once, which is worth one more try.
    for _ in 0..2 {
        // Read before the dial, which overwrites it: a peer that refused the last link gets no second try.
        let was_refused = node.replica().ledger().contacts.get(&peer).is_some_and(|contact| contact.problem.is_some());
        if outcome.is_none()
            && let Ok(link) = timeout_at((started + patience).into(), keep_dialling(node, peer)).await
        {
            note_dial(node, peer, started.elapsed());
            outcome = round_on(node, &link).await;
        }
        if was_refused {
            break;
        }
    }
    outcome
}

fn note_dial(node: &Node, peer: DeviceId, took: Duration) {
    // Whole seconds, so that the usual quick dial changes nothing in the store.
    let took = Millis::from(u16::try_from(took.as_secs_f32().round() as u64).unwrap_or(u16::MAX)) * 1000;
    node.change(|replica| replica.edit_contact(peer, |contact| contact.dial_took = took)).ok();
}

async fn round_on(node: &Node, link: &Link) -> Option<Outcome> {
    let (started, ticket) = (Instant::now(), link.start_round(true));
    loop {
        let progress = node.progress.notified();
        let outcome = link.session.borrow().outcome(ticket);
        let silent_for = link.heard.get().map_or(started, |heard| heard.max(started)).elapsed();
        if outcome.is_some() || link.closed.get() || silent_for > STALLED_AFTER {
            return outcome;
        }
        timeout(Duration::from_secs(1), progress).await.ok();
    }
}
