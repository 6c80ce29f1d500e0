//! Keeps a link to every peer that is on.

use std::collections::HashMap;
use std::rc::Rc;
use std::time::{Duration, Instant};

use iroh::Watcher;
use tokio::task::{JoinHandle, spawn_local};
use tokio::time::{sleep, timeout};

use super::Ended;
use crate::node::peers::connection::dial;
use crate::node::{Node, Patience};
use crate::note::DeviceId;

const LONGEST_PAUSE: Duration = Duration::from_secs(60);
/// iroh can stay off its relay for hours; a new endpoint gets back on.
const RELAY_DOWN_AT_MOST: Duration = Duration::from_secs(300);

pub async fn stay_linked(node: &Rc<Node>) -> Ended {
    let mut keepers: HashMap<DeviceId, JoinHandle<()>> = HashMap::new();
    let mut upkeep = None;
    loop {
        let progress = node.progress.notified();
        keepers.retain(|_, keeper| !keeper.is_finished());
        for peer in node.replica().peers() {
            keepers.entry(peer).or_insert_with(|| spawn_local(keep(node.clone(), peer)));
            upkeep.get_or_insert_with(|| spawn_local(look_after_endpoint(node.clone())));
        }
        progress.await;
    }
}

/// A peer that comes on dials us, so the pauses between our own tries can grow long.
async fn keep(node: Rc<Node>, peer: DeviceId) {
    let mut pause = Duration::from_millis(500);
    while node.replica().roster().admits(peer) {
        let link = match node.links.newest_to(peer) {
            Some(link) => Some(link),
            None => timeout(Patience::UNWATCHED_DIAL, dial(&node, peer)).await.ok().and_then(Result::ok),
        };
        if let Some(link) = link {
            link.start_round(true);
            link.until_closed().await;
            let was_refused =
                node.replica().ledger().contacts.get(&peer).is_some_and(|contact| contact.problem.is_some());
            pause = if was_refused { pause } else { Duration::from_millis(500) };
        }
        timeout(pause, node.network_changed.notified()).await.ok();
        pause = LONGEST_PAUSE.min(pause * 2);
    }
}

/// Publishes this device's addresses as they change, keeps mDNS alive, and replaces an endpoint that has lost its relay.
async fn look_after_endpoint(node: Rc<Node>) {
    let (mut relay_seen, mut told) = (Instant::now(), None);
    loop {
        let Ok(endpoint) = node.endpoint().await.inspect_err(|error| tracing::warn!("{error:#}")) else {
            sleep(LONGEST_PAUSE).await;
            continue;
        };
        let mut address = endpoint.watch_addr();
        let before = address.get();
        node.publish_addresses(&endpoint).unwrap_or_else(|error| tracing::warn!("{error:#}"));
        let has_changed = timeout(LONGEST_PAUSE, address.updated()).await.is_ok();
        let is_linked = node.replica().peers().into_iter().all(|peer| node.links.is_connected(peer));
        if before.ip_addrs().ne(address.get().ip_addrs()) || !(has_changed || is_linked) {
            node.mdns.restart();
        }
        if has_changed {
            node.network_changed.notify_waiters();
            sleep(Duration::from_millis(200)).await;
        }
        let trouble = if has_changed || is_linked { None } else { node.network.try_relay(&endpoint).await };
        if let Some(trouble) = trouble.as_ref().filter(|_| trouble != told) {
            tracing::warn!("{trouble}");
        }
        told = trouble;
        if is_linked || node.network.relay_trouble(&endpoint).is_none() {
            relay_seen = Instant::now();
        } else if relay_seen.elapsed() > RELAY_DOWN_AT_MOST {
            relay_seen = Instant::now();
            node.close_network().await;
        }
    }
}

/// After sleep every link is dead, and the network may be another.
pub async fn wake(node: &Rc<Node>) {
    node.links.close_if(|_| true);
    if !node.replica().peers().is_empty()
        && let Ok(endpoint) = node.endpoint().await
    {
        endpoint.network_change().await;
        node.mdns.restart();
    }
    node.network_changed.notify_waiters();
    node.nudged.notify_one();
}
