//! iroh: endpoints, framed streams and the pairing code.

mod code;
mod endpoint;
mod stream;

pub use code::Code;
pub use endpoint::{Mode, NetworkSettings, PAIR_ALPN, SYNC_ALPN, close};
pub use stream::{receive, send};
