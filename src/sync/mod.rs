//! The protocol between two devices, as a state machine with no socket and no clock of its own.

mod fetch;
mod introduction;
mod session;
pub mod wire;

pub use introduction::{public_half, verify};
pub use session::{LinkSession, Outcome, Refused};
