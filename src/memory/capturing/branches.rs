//! Knows a prompt that takes the place of earlier ones, which the user has rewound.

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::steps::TurnStart;
use crate::memory::state::digest;

/// The session's state must not grow with its length, and clients offer no more turns than this to go back to.
const MOST_REMEMBERED: usize = 100;

#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Branches(Vec<Fork>);

/// A prompt of the branch that is kept.
#[derive(Clone, Serialize, Deserialize)]
struct Fork {
    time: Timestamp,
    follows: Vec<u64>,
}

impl Branches {
    /// Notes a prompt that was typed at `time`. Returns when the first one that it rewinds was.
    pub fn add(&mut self, start: &TurnStart, time: Timestamp) -> Option<Timestamp> {
        let follows = Vec::from_iter(start.follows.iter().map(|point| u64::from_le_bytes(digest(point.as_bytes()))));
        let by_point = self.0.iter().position(|fork| fork.follows.iter().any(|point| follows.contains(point)));
        let by_number = self.0.len().checked_sub(start.rewinds);
        let rewound = self.0.drain(by_point.or(by_number).unwrap_or(self.0.len())..).next();
        self.0.push(Fork { time, follows });
        self.0.drain(..self.0.len().saturating_sub(MOST_REMEMBERED));
        rewound.map(|fork| fork.time)
    }
}
