//! Runs rounds over the network and the mailboxes, in this process or by asking the one that owns the replica.

mod client;
mod connection;
mod identity;
mod invite;
mod join;
mod mail;
mod node;
mod owner;
mod request;
mod round;
mod setup;
mod watching;

pub use client::{Client, daemon_runs, nudge_daemon, stop_daemon};
pub use invite::invite;
pub use join::{JoinOptions, Joined, join};
pub use node::Node;
pub use owner::{DAEMON_LOCK, Owner, try_lock};
pub use request::{Checkup, Request};
pub use round::Patience;
pub use setup::{SET_ASIDE, init, rebuild};

pub use crate::replica::{AgentEvent, AgentWrite};

/// Its one worker keeps connections alive while the calling thread is busy.
fn network_runtime() -> std::io::Result<tokio::runtime::Runtime> {
    tokio::runtime::Builder::new_multi_thread().worker_threads(1).enable_all().build()
}
