//! Requests about how the vault stands, and about syncing it.

use std::rc::Rc;
use std::time::Duration;

use anyhow::Result;
use serde::{Deserialize, Serialize};

use super::{Access, Request};
use crate::mailbox::copy::Care;
use crate::net::NetworkMode;
use crate::node::peers::round::sync_round;
use crate::node::post::{Post, Proof};
use crate::node::{Node, Patience};
use crate::replica::{Held, Replica, Resume, Resumed};
use crate::report::{Skipped, Status, SyncReport};

#[derive(Clone, Serialize, Deserialize)]
pub struct GetStatus;

impl Request for GetStatus {
    type Reply = Status;
    const ACCESS: Access = Access::Reads;

    async fn answer(self, node: &Rc<Node>) -> Result<Self::Reply> {
        node.status()
    }
}

/// After the list of shared folders has changed.
#[derive(Clone, Serialize, Deserialize)]
pub struct Rescan;

impl Request for Rescan {
    type Reply = Status;
    const ACCESS: Access = Access::Direct;

    async fn answer(self, node: &Rc<Node>) -> Result<Self::Reply> {
        if node.is_watching() {
            node.watch()
        } else {
            node.scan_next()
        }
        node.catch_up().await?;
        node.status()
    }
}

/// One round with every peer and mailbox. The reply comes when what arrived is on disk.
#[derive(Clone, Serialize, Deserialize)]
pub struct Sync(pub Patience);

impl Request for Sync {
    type Reply = SyncReport;
    const ACCESS: Access = Access::Direct;

    async fn answer(self, node: &Rc<Node>) -> Result<Self::Reply> {
        sync_round(node, self.0).await
    }
}

/// Has a daemon sync and mail now, without waiting for that. The reply tells whether the owner is one.
#[derive(Clone, Serialize, Deserialize)]
pub struct Nudge;

impl Request for Nudge {
    type Reply = bool;
    const ACCESS: Access = Access::Direct;

    async fn answer(self, node: &Rc<Node>) -> Result<Self::Reply> {
        node.nudged.notify_one();
        Ok(node.is_daemon.get())
    }
}

/// Ends a daemon. The reply tells whether the owner is one.
#[derive(Clone, Serialize, Deserialize)]
pub struct Stop;

impl Request for Stop {
    type Reply = bool;
    const ACCESS: Access = Access::Direct;

    async fn answer(self, node: &Rc<Node>) -> Result<Self::Reply> {
        node.stop.notify_one();
        Ok(node.is_daemon.get())
    }
}

/// Fails if the brake is not on.
#[derive(Clone, Serialize, Deserialize)]
pub struct HeldLosses;

impl Request for HeldLosses {
    type Reply = Held;
    const ACCESS: Access = Access::Reads;

    async fn answer(self, node: &Rc<Node>) -> Result<Self::Reply> {
        node.replica().held_losses()
    }
}

#[derive(Clone, Serialize, Deserialize)]
pub struct AnswerBrake(pub Resume);

impl Request for AnswerBrake {
    type Reply = Resumed;
    const ACCESS: Access = Access::WritesState;

    async fn answer(self, node: &Rc<Node>) -> Result<Self::Reply> {
        node.change(|replica| replica.resume(self.0))
    }
}

/// Reads back the store and the recovery copy, and tries every peer.
#[derive(Clone, Serialize, Deserialize)]
pub struct RunCheckup;

impl Request for RunCheckup {
    type Reply = Checkup;
    const ACCESS: Access = Access::WritesState;

    async fn answer(self, node: &Rc<Node>) -> Result<Self::Reply> {
        let broken = node.replica().store_faults()?;
        let mended = node.change(Replica::verify)?;
        let mut proofs = Vec::new();
        if node.replica().roster().recovery_key().is_some() {
            proofs = Post::of(node).exchange_mail(Patience::default(), Care::ReadBack, async {}).await?.proofs;
        }
        let mut round = sync_round(node, Patience { peer: Duration::from_secs(3), ..Patience::default() }).await?;
        if round.relay.is_some() {
            round.relay = node.network.try_relay(&node.endpoint().await?).await;
        }
        let (unportable, port) = (node.replica().unportable(), node.identity.borrow().port);
        Ok(Checkup { mended, broken, unportable, round, proofs, port, mode: node.network.mode })
    }
}

#[derive(Serialize, Deserialize)]
pub struct Checkup {
    /// What was damaged and has been set aside.
    pub mended: Vec<String>,
    /// What SQLite finds wrong with its own file.
    pub broken: Vec<String>,
    pub unportable: Vec<Skipped>,
    pub round: SyncReport,
    pub proofs: Vec<Proof>,
    pub port: u16,
    pub mode: NetworkMode,
}
