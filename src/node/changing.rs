//! Every change to the replica goes through here, so that all that must follow from it does.

use super::{Membership, Node, choosing, purge_orders, purging};
use crate::note::NotePath;
use crate::replica::{Event, News, Replica};
use crate::report::Adopted;

/// The events that are acted on together, once the replica has no more.
#[derive(Default)]
struct Gathered {
    news: Vec<News>,
    gitignores: Vec<NotePath>,
    roster_changed: bool,
}

impl Node {
    /// Runs `change`, then acts on the replica's events and tells the links.
    pub fn change<T>(&self, change: impl FnOnce(&mut Replica) -> T) -> T {
        let mut replica = self.replica.borrow_mut();
        let result = change(&mut replica);
        let mut gathered = Gathered::default();
        self.poll_all(&mut replica, &mut gathered);
        warn_of(self.git_rules.follow(&mut replica, &gathered.news, &gathered.gitignores));
        // New rules are a change of the roster.
        self.poll_all(&mut replica, &mut gathered);
        self.links.announce(&replica, &gathered.news, gathered.roster_changed);
        self.progress.notify_waiters();
        result
    }

    /// What became of the files that the folder had before its notes came.
    pub fn adopted(&self) -> Adopted {
        self.adopted.borrow().clone()
    }

    fn poll_all(&self, replica: &mut Replica, gathered: &mut Gathered) {
        while let Some(event) = replica.poll() {
            match event {
                Event::NotesChanged(news) => gathered.news.extend(news),
                Event::GitignoresSeen(files) => gathered.gitignores.extend(files),
                Event::RosterChanged => {
                    gathered.roster_changed = true;
                    warn_of(choosing::follow_roster(replica, &self.home));
                    warn_of(purge_orders::take_own(replica, &self.identity.borrow().key()));
                    warn_of(
                        Membership { vault: replica.ledger().vault, roster: replica.roster().clone() }.save(&self.home),
                    );
                }
                Event::HistoryErased => warn_of(self.home.drop_caches()),
                Event::TextPurged(text) => {
                    for left in purging::erase_from_home(&self.home, &text) {
                        tracing::warn!("a text that a peer has purged may still be in {}: {}", left.path, left.reason);
                    }
                }
                Event::FolderAdopted(adopted) => *self.adopted.borrow_mut() = adopted,
            }
        }
    }
}

/// The change itself is stored, so what fails after it is no error of the caller's.
fn warn_of(outcome: anyhow::Result<()>) {
    outcome.unwrap_or_else(|error| tracing::warn!("{error:#}"));
}
