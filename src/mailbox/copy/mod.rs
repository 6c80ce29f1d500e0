//! The recovery copy: all that a vault holds, sealed to a key that no device has.
//!
//! Each device writes a copy of its own, in its own subfolder. One copy is whole, and the others hold only what that one
//! lacks. A head lists pages, pages list parcels, and parcels hold changes. New files are written before the head that
//! names them, and old ones are removed after it, so a kill at any moment leaves a copy that recovers.

mod basis;
mod intake;
mod keep;
mod key;
mod leftovers;
mod listing;
mod names;
mod place;
mod plan;
mod reading;
mod recover;
mod shortfall;
mod succession;
mod trust;
mod writing;

pub use keep::{Copied, keep};
pub use key::Key;
pub use leftovers::abandoned_parts;
pub use listing::RefDigests;
pub use names::CopyName;
pub use place::CopyPlace;
pub use recover::Copies;
#[cfg(test)]
pub use recover::Reading;
pub use shortfall::Shortfall;
pub use succession::{shut_out, take_over};
pub use trust::TrustSide;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Care {
    /// Trusts a file that has its size.
    Usual,
    /// Opens every file, and writes a whole copy if any of the keeper's is not there.
    ReadBack,
}
