//! Shows other threads that the replica's thread is getting on, so that a long step can be told from one that hangs.

use std::io::{self, Read};
use std::sync::atomic::{AtomicU64, Ordering};

static BEATS: AtomicU64 = AtomicU64::new(0);

/// Call it for each file, document or piece of either.
pub fn beat() {
    BEATS.fetch_add(1, Ordering::Relaxed);
}

pub fn beats() -> u64 {
    BEATS.load(Ordering::Relaxed)
}

/// Beats at each read, since one file may take minutes.
pub struct Beating<R>(pub R);

impl<R: Read> Read for Beating<R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        beat();
        self.0.read(buffer)
    }
}
