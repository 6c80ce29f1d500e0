//! What each agent's session has seen of the files, and which saves were its writes.

mod credit;
mod views;
mod write;

pub use credit::{claim, settle_claims};
pub use views::{AgentViews, Viewer};
pub use write::{AgentWrite, Claim, PatchHunk, Written};
