//! When the replica has something to do by itself. Whoever holds it calls `refresh` at [`Timers::next`].

use crate::note::Millis;

#[derive(Clone, Copy, Debug)]
pub enum Timer {
    /// Files that may be half saved, or half moved, can be trusted. Commands wait for this before they report.
    Settle,
    /// A write that was put off, or that failed, is tried again.
    Write,
    /// The last of the files that were left alone, because someone had just saved them, can be written.
    Typing,
    /// Notes and blobs have arrived, and their files wait for the rest of the transfer. If it has been cut, they are
    /// written now.
    Arrivals,
    /// A peer has purged a text, and the removal waits for the rest of the transfer in the same way.
    PeerPurge,
    /// Another program kept erased text in the store's files, and it is time for the next try.
    Scrub,
}

#[derive(Default)]
pub struct Timers([Option<Millis>; Timer::Scrub as usize + 1]);

impl Timers {
    pub fn get(&self, timer: Timer) -> Option<Millis> {
        self.0[timer as usize]
    }

    pub fn is_running(&self, timer: Timer) -> bool {
        self.get(timer).is_some()
    }

    pub fn next(&self) -> Option<Millis> {
        self.0.iter().flatten().min().copied()
    }

    pub(super) fn set(&mut self, timer: Timer, time: Millis) {
        self.0[timer as usize] = Some(time);
    }

    pub(super) fn set_no_later_than(&mut self, timer: Timer, time: Millis) {
        self.set(timer, self.get(timer).map_or(time, |set| set.min(time)));
    }

    pub(super) fn set_no_sooner_than(&mut self, timer: Timer, time: Millis) {
        self.set(timer, self.get(timer).map_or(time, |set| set.max(time)));
    }

    pub(super) fn stop(&mut self, timer: Timer) {
        self.0[timer as usize] = None;
    }
}
