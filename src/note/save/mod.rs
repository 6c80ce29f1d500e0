//! How a saved text becomes a change. A change that was stored reads the same whatever is done here later.

mod ancestor;
pub mod edit;
mod evidence;
pub mod stale;
mod successors;
