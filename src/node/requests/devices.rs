//! Requests that change the list of devices, the mailboxes or the recovery key.

use std::rc::Rc;

use anyhow::{Result, ensure};
use serde::{Deserialize, Serialize};

use super::{Access, Request};
use crate::node::Node;
use crate::node::post::{Post, absolute_place};
use crate::node::removal::{LastMail, Removal, remove_device};
use crate::note::{DeviceId, VaultId};
use crate::store::{Departure, Member, Roster};

#[derive(Clone, Serialize, Deserialize)]
pub struct Admit {
    pub device: DeviceId,
    pub name: String,
    /// The key that the same computer had before.
    pub replaces: Option<DeviceId>,
}

impl Request for Admit {
    type Reply = Admitted;
    const ACCESS: Access = Access::WritesState;

    async fn answer(self, node: &Rc<Node>) -> Result<Self::Reply> {
        node.endpoint().await?;
        node.change(|replica| {
            let (own, now) = (replica.ledger().device, replica.now());
            replica.edit_roster(|roster| {
                if let Some(former) =
                    self.replaces.filter(|former| *former != own && roster.members.contains_key(former))
                {
                    roster.remove(former, Departure { time: now, is_awaited: false });
                }
                let name = roster.free_name(&self.name, self.device);
                roster.members.entry(self.device).or_insert(Member { name, ..Member::default() });
            })?;
            Ok(Admitted {
                vault: replica.ledger().vault,
                roster: replica.roster().clone(),
                files: replica.live_count(),
            })
        })
    }
}

/// What a device that has just been admitted needs to know.
#[derive(Serialize, Deserialize)]
pub struct Admitted {
    pub vault: VaultId,
    pub roster: Roster,
    pub files: usize,
}

/// Gives this device another name.
#[derive(Clone, Serialize, Deserialize)]
pub struct RenameDevice(pub String);

impl Request for RenameDevice {
    type Reply = ();
    const ACCESS: Access = Access::WritesState;

    async fn answer(self, node: &Rc<Node>) -> Result<Self::Reply> {
        let Self(name) = self;
        node.change(|replica| {
            let own = replica.ledger().device;
            ensure!(replica.roster().free_name(&name, own) == name, "another device is named {name}");
            replica.edit_roster(|roster| {
                if let Some(member) = roster.members.get_mut(&own).filter(|member| member.name != name) {
                    (member.name, member.stamp) = (name, member.stamp + 1);
                }
            })
        })
    }
}

#[derive(Clone, Serialize, Deserialize)]
pub struct RemoveDevice {
    pub name: String,
    pub last_mail: LastMail,
}

impl Request for RemoveDevice {
    type Reply = Removal;
    const ACCESS: Access = Access::WritesState;

    async fn answer(self, node: &Rc<Node>) -> Result<Self::Reply> {
        remove_device(node, &self.name, self.last_mail).await
    }
}

#[derive(Clone, Serialize, Deserialize)]
pub struct AddMailbox(String);

impl Request for AddMailbox {
    type Reply = ();
    const ACCESS: Access = Access::WritesState;

    async fn answer(self, node: &Rc<Node>) -> Result<Self::Reply> {
        Post::of(node).add_mailbox(&self.0).await
    }
}

impl AddMailbox {
    /// `place` is a folder or a git URL.
    pub fn at(place: &str) -> Result<Self> {
        absolute_place(place).map(Self)
    }
}

/// The reply is its place.
#[derive(Clone, Serialize, Deserialize)]
pub struct RemoveMailbox(Option<String>);

impl Request for RemoveMailbox {
    type Reply = String;
    const ACCESS: Access = Access::WritesState;

    async fn answer(self, node: &Rc<Node>) -> Result<Self::Reply> {
        Post::of(node).remove_mailbox(self.0.as_deref())
    }
}

impl RemoveMailbox {
    /// With no place named it is the only one.
    pub fn at(place: Option<&str>) -> Result<Self> {
        place.map(absolute_place).transpose().map(Self)
    }
}

/// Takes the key's public half.
#[derive(Clone, Serialize, Deserialize)]
pub struct SetRecoveryKey(pub DeviceId);

impl Request for SetRecoveryKey {
    type Reply = ();
    const ACCESS: Access = Access::WritesState;

    async fn answer(self, node: &Rc<Node>) -> Result<Self::Reply> {
        Post::of(node).set_recovery_key(self.0)
    }
}

/// Choices about the vault, each a name and a value. They hold on every device.
#[derive(Clone, Serialize, Deserialize)]
pub struct Choose(pub Vec<(String, String)>);

impl Request for Choose {
    type Reply = ();
    const ACCESS: Access = Access::WritesState;

    async fn answer(self, node: &Rc<Node>) -> Result<Self::Reply> {
        node.change(|replica| {
            crate::node::choosing::choose(replica, self.0).and_then(|()| replica.erase_outdated_snapshots())
        })
    }
}
