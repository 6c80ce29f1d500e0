//! The recovery copy: all that a vault holds, sealed to a key that no device has.
//!
//! Each device writes a copy of its own, in its own subfolder. One copy is whole, and the others hold only what that one
//! lacks. A head lists pages, pages list parcels, and parcels hold changes. New files are written before the head that
//! names them, and old ones are removed after it, so a kill at any moment leaves a copy that recovers.

mod basis;
mod intake;
mod keep;
mod key;
mod names;
mod plan;
mod reading;
mod recover;
mod trust;
mod writing;

pub use keep::{Care, Copied, Keeping, keep, remove_outdated};
pub use key::Key;
pub use names::CopyName;
pub use recover::{Copies, Shortfall};
pub use trust::TrustSide;
