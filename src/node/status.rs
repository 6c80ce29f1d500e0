//! How the replica, the links and the mailboxes stand.

use anyhow::Result;

use super::Node;
use super::post::Post;
use crate::report::Status;

impl Node {
    pub fn status(&self) -> Result<Status> {
        let replica = self.replica();
        let mut status = replica.status(self.vault.clone(), |peer| self.links.is_connected(peer))?;
        (status.daemon, status.mailboxes) = (self.is_daemon.get(), Post::of(self).mailbox_statuses()?);
        let held = Vec::from_iter(self.links.held_peers().into_iter().map(|peer| replica.roster().name(peer.tag())));
        status.peers.iter_mut().for_each(|peer| peer.held = held.contains(&peer.name));
        status.recovery = Post::of(self).recovery_status()?;
        let was_copied = self.identity.borrow().voucher().is_some() && !self.was_recovered();
        if was_copied && status.peers.iter().all(|peer| peer.last_synced.is_none()) {
            let name = &status.device;
            status.problems.push(format!(
                "This state was copied or moved, so it is now the device {name}. It must reach a peer directly once."
            ));
        }
        Ok(status)
    }
}
