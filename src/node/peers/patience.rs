//! How long a round waits for an answer.

use std::time::Duration;

use serde::{Deserialize, Serialize};

/// A busy disk can take seconds to flush a file, and has not stalled for that.
const LEAST_FOR_A_FOLDER: Duration = Duration::from_secs(5);

#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
#[serde(default)]
pub struct Patience {
    pub peer: Duration,
    /// For a fetch from a git mailbox, or a push to it.
    pub mailbox: Duration,
    /// For each call to a mailbox folder, besides the time that its bytes take.
    pub folder: Duration,
}

impl Default for Patience {
    fn default() -> Self {
        Self { peer: Duration::from_millis(1800), mailbox: Duration::from_secs(20), folder: Duration::from_secs(20) }
    }
}

impl Patience {
    /// For a user who has named a time-out.
    pub fn up_to(timeout: Duration) -> Self {
        Self { peer: timeout, folder: timeout.max(LEAST_FOR_A_FOLDER), ..Self::default() }
    }
}
