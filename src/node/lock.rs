//! The file locks that say which process owns the replica, and whether a daemon runs.

use std::fs::{File, TryLockError};
use std::time::{Duration, Instant};

use anyhow::{Context, Result};

use crate::home::Home;

pub const DAEMON_LOCK: &str = "daemon.lock";
const LOCK: &str = "lock";

/// `None` if another process holds it.
pub fn try_lock(home: &Home, name: &str) -> Result<Option<File>> {
    let file = home.lock_file(name)?;
    match file.try_lock() {
        Ok(()) => Ok(Some(file)),
        Err(TryLockError::WouldBlock) => Ok(None),
        Err(TryLockError::Error(error)) => {
            Err(error).with_context(|| format!("cannot lock {}", home.file(name).display()))
        }
    }
}

pub struct Lock(#[expect(dead_code, reason = "held, not read")] File);

impl Lock {
    pub fn try_take(home: &Home) -> Result<Option<Self>> {
        Ok(try_lock(home, LOCK)?.map(Self))
    }

    pub fn wait_for(home: &Home, patience: Duration) -> Result<Self> {
        let started = Instant::now();
        loop {
            match Self::try_take(home)? {
                Some(lock) => return Ok(lock),
                None if started.elapsed() > patience => {
                    anyhow::bail!("another brain process holds this vault; try again")
                }
                None => std::thread::sleep(Duration::from_millis(5)),
            }
        }
    }
}
