//! Erases histories, here and on a peer's word.

mod erase;
mod text;
mod undecided;
mod unmerge;
mod unsent;

use std::mem::take;

pub use self::erase::{erase, erase_at, next_epoch, remove_unused_blobs, replace_history};
pub use self::text::{TextPurged, purge_text, unsearched};
pub use self::unsent::reapply_unsent;
use super::core::Core;
use super::events::Event;
use super::timers::Timer;
use crate::note::{Document, Millis, Needle};

/// How long the rest of a transfer is waited for. Notes whose own purge is on its way would be purged twice.
const FOLLOWED_WITHIN: Millis = 30_000;

/// The texts that peers have purged, on their way out of this device.
///
/// An order that was sealed to this device tells what the text is, and so does the history that the peer's purge replaces.
/// The text goes into the ledger in the very transaction that drops either. It stays there until it has left every note and its event has been handled.
#[derive(Default)]
pub struct PeerPurges {
    /// Those that have left the notes.
    followed: Vec<Needle>,
    /// The last try failed, so the next waits for its timer, and not for the end of every transfer.
    pub has_failed: bool,
}

impl PeerPurges {
    /// `new` is the higher epoch that replaces `old`.
    pub fn learn(core: &mut Core, old: &Document, new: &Document) {
        let places = new.purge().into_iter().flat_map(|(_, purge)| &purge.texts);
        places.filter_map(|spots| Needle::at(old, spots)).for_each(|needle| Self::add(core, needle));
    }

    pub fn add(core: &mut Core, needle: Needle) {
        if !core.ledger.texts_to_purge.contains(&needle) {
            core.ledger.texts_to_purge.push(needle);
        }
        core.timers.set(Timer::PeerPurge, core.now() + FOLLOWED_WITHIN);
    }

    /// For a replica that has just read its store. What an earlier process left is due at once.
    pub fn resume(&self, core: &mut Core) {
        if !core.ledger.texts_to_purge.is_empty() {
            core.timers.set(Timer::PeerPurge, core.now() + if self.has_failed { FOLLOWED_WITHIN } else { 0 });
        }
    }

    pub fn unfollowed(&self, core: &Core) -> Vec<Needle> {
        core.ledger.texts_to_purge.iter().filter(|needle| !self.followed.contains(needle)).cloned().collect()
    }

    pub fn mark_followed(&mut self, core: &mut Core, needle: Needle) {
        core.tell_now(Event::TextPurged(needle.clone()));
        self.followed.push(needle);
    }

    pub fn plan_retry(&mut self, core: &mut Core) {
        self.has_failed = !self.unfollowed(core).is_empty();
        match self.has_failed {
            true => core.timers.set(Timer::PeerPurge, core.now() + FOLLOWED_WITHIN),
            false => core.timers.stop(Timer::PeerPurge),
        }
    }

    pub fn are_any_followed(&self) -> bool {
        !self.followed.is_empty()
    }

    /// That counts as a purge, so that the text leaves the store's files too.
    pub fn forget_followed(&mut self, core: &mut Core) {
        let followed = take(&mut self.followed);
        core.ledger.texts_to_purge.retain(|needle| !followed.contains(needle));
        core.ledger.purges += 1;
    }
}
