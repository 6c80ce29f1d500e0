//! iroh: endpoints and framed streams.

mod endpoint;
mod mdns;
mod proxy;
mod relay;
mod resolver;
mod settings;
mod stream;

pub use endpoint::{PAIR_ALPN, SYNC_ALPN, close};
pub use mdns::Mdns;
pub use settings::{NetworkMode, NetworkSettings};
pub use stream::{receive, send};

/// Its one worker keeps connections alive while the calling thread is busy.
pub fn runtime() -> std::io::Result<tokio::runtime::Runtime> {
    tokio::runtime::Builder::new_multi_thread().worker_threads(1).enable_all().build()
}
