//! A bound on the wait for work that blocks.

use std::sync::mpsc::{self, RecvTimeoutError};
use std::thread;
use std::time::Duration;

use anyhow::{Result, anyhow};

#[derive(Debug, thiserror::Error)]
#[error("it did not finish within {0:?}")]
pub struct TooSlow(Duration);

/// Stops waiting at the deadline. The work itself ends with the process.
pub fn within<T: Send + 'static>(deadline: Duration, work: impl FnOnce() -> Result<T> + Send + 'static) -> Result<T> {
    let (sender, receiver) = mpsc::channel();
    thread::Builder::new().spawn(move || drop(sender.send(work())))?;
    receiver.recv_timeout(deadline).unwrap_or_else(|error| match error {
        RecvTimeoutError::Timeout => Err(TooSlow(deadline).into()),
        RecvTimeoutError::Disconnected => Err(anyhow!("brain met an internal error")),
    })
}
