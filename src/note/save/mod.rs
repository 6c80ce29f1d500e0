//! How a saved text becomes a change. A change that was stored reads the same whatever is done here later.

pub mod edit;
pub mod stale;
mod successors;
