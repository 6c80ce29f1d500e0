//! The stored format: changes, the weave that replays them, and the records of merges.
//!
//! Two devices that hold the same changes must show the same file, whichever release each runs. So what is here, and
//! what it calls in `text`, never changes its results.

pub mod change;
pub mod document;
pub mod meta;
pub mod open_conflicts;
pub mod patch;
pub mod purge;
mod record;
pub mod weave;
