//! Posts soon after a change, since a lid may close at any moment, and collects on a timer.

use std::rc::Rc;
use std::time::Duration;

use tokio::time::{sleep, timeout};

use super::Ended;
use crate::mailbox::copy::Care;
use crate::node::{Node, Patience, Post};

/// Time for a direct link to confirm, and for the saves of one burst to gather.
const POST_AFTER: Duration = Duration::from_secs(2);
const COLLECT_FOLDER_EVERY: Duration = Duration::from_secs(10);
/// Git hosts are asked less often.
const COLLECT_GIT_EVERY: Duration = Duration::from_secs(120);
const POST_GIT_AT_MOST_EVERY: Duration = Duration::from_secs(15);

pub async fn keep_mailing(node: &Rc<Node>) -> Ended {
    loop {
        let posted = node.replica().ledger().sequence;
        let places = Post::of(node).mailboxes().unwrap_or_default();
        let exchanged = Post::of(node).exchange_mail(Patience::default(), Care::Usual, async {}).await;
        exchanged.map(drop).unwrap_or_else(|error| tracing::warn!("{error:#}"));
        let has_git = node.replica().roster().mailboxes.values().any(|mailbox| mailbox.in_use);
        let unconfirmed = async {
            sleep(if has_git { POST_GIT_AT_MOST_EVERY } else { Duration::ZERO }).await;
            loop {
                let progress = node.progress.notified();
                if !places.is_empty() && is_unconfirmed(node, posted) {
                    sleep(POST_AFTER).await;
                    if is_unconfirmed(node, posted) {
                        return;
                    }
                } else {
                    progress.await;
                }
            }
        };
        let every = if has_git { COLLECT_GIT_EVERY } else { COLLECT_FOLDER_EVERY };
        tokio::select! {
            _ = timeout(every, unconfirmed) => {}
            () = node.nudged.notified() => {
                node.network_changed.notify_waiters();
                node.catch_up().await.unwrap_or_else(|error| tracing::warn!("{error:#}"));
            }
        }
    }
}

/// Whether something has changed since `posted` that a peer has not confirmed. The recovery key never confirms.
fn is_unconfirmed(node: &Node, posted: u64) -> bool {
    let replica = node.replica();
    let ledger = replica.ledger();
    let lacks = |peer| ledger.contacts.get(&peer).is_none_or(|contact| contact.confirmed < ledger.sequence);
    ledger.sequence > posted && (replica.roster().recovery_key().is_some() || replica.peers().into_iter().any(lacks))
}
