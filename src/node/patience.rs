//! How long a round waits for an answer.

use std::time::Duration;

use serde::{Deserialize, Serialize};

/// A busy disk can take seconds to flush a file, and has not stalled for that.
const LEAST_FOR_A_FOLDER: Duration = Duration::from_secs(5);

/// A session's start waits this long for a distant peer that is off.
const MOST_FOR_A_SLOW_PEER: Duration = Duration::from_secs(7);

#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
#[serde(default)]
pub struct Patience {
    pub peer: Duration,
    /// Whether to wait longer for a peer that was slow to reach the last time.
    pub adapts: bool,
    /// For a fetch from a git mailbox, or a push to it.
    pub mailbox: Duration,
    /// For each call to a mailbox folder, besides the time that its bytes take.
    pub folder: Duration,
}

impl Default for Patience {
    fn default() -> Self {
        Self {
            peer: Duration::from_millis(1800),
            adapts: true,
            mailbox: Duration::from_secs(20),
            folder: Duration::from_secs(20),
        }
    }
}

impl Patience {
    /// Where nobody waits. A cold dial through a relay is a name lookup and about ten round trips.
    pub const UNWATCHED_DIAL: Duration = Duration::from_secs(15);

    /// How long to wait for a peer whose last dial took this long.
    pub fn for_peer(self, dial_took: Duration) -> Duration {
        if self.adapts { self.peer.max((dial_took * 3 / 2).min(MOST_FOR_A_SLOW_PEER)) } else { self.peer }
    }

    /// For a caller who names a time-out.
    pub fn up_to(timeout: Duration) -> Self {
        Self { peer: timeout, adapts: false, folder: timeout.max(LEAST_FOR_A_FOLDER), ..Self::default() }
    }
}
