//! How a device is admitted to a vault: one side shows a code, and the other proves that it knows it.

mod code;
mod invite;
mod join;

pub use code::Code;
pub use invite::invite;
pub use join::{JoinOptions, Joined, join};
