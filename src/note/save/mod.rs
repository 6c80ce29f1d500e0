//! How a saved text becomes a change. A change that was stored reads the same whatever is done here later, with one
//! exception: the weave merges a property by saving it into a throw-away note, so `edit` must keep making the same operations.

pub mod ancestor;
pub mod edit;
pub mod evidence;
