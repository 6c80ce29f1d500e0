//! How a saved text becomes a change. A change that was stored reads the same whatever is done here later, with one
//! exception: texts are merged by saving them into a throw-away note, so `edit` must keep making the same operations.

mod ancestor;
pub mod edit;
mod evidence;
pub mod stale;
