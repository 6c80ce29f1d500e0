//! Where memory keeps what belongs to this device alone.

use std::fs::File;
use std::path::PathBuf;

use anyhow::Result;

use crate::home::Home;
use crate::state_file;

pub fn digest<const BYTES: usize>(bytes: &[u8]) -> [u8; BYTES] {
    let hash = blake3::hash(bytes);
    std::array::from_fn(|at| hash.as_bytes()[at])
}

/// What each session was given. That quotes notes, so it lies with the caches.
pub fn given_dir(home: &Home) -> PathBuf {
    home.cache_dir().join("given")
}

pub fn dir(home: &Home) -> PathBuf {
    home.file("memory")
}

pub fn open_lock(home: &Home, name: &str) -> Result<File> {
    state_file::open_lock(&dir(home).join(format!("{name}.lock")))
}
