//! Keeps a mailbox's I/O off the replica's thread, and gives up on a folder that has stalled.

use std::cell::{Cell, RefCell};
use std::collections::HashMap;
use std::io;
use std::sync::{Arc, Weak};
use std::time::{Duration, Instant};

use tokio::sync::{Mutex, MutexGuard};
use tokio::task::spawn_blocking;
use tokio::time::{sleep, timeout, timeout_at};

use crate::mailbox::{Host, Io};
use crate::node::Node;
use crate::replica::Replica;

/// A network folder that moves fewer bytes a second than this counts as stalled.
const SLOWEST_RATE: u64 = 100_000;
pub const STALLED: &str = "it does not answer";

/// Lets one exchange run at a time.
#[derive(Default)]
pub struct Mailing {
    turn: Mutex<()>,
    /// For each place with a call under way, when that call's bytes should have moved. The call holds the `Arc`.
    calls: RefCell<HashMap<String, Weak<Instant>>>,
}

impl Mailing {
    pub async fn turn(&self) -> MutexGuard<'_, ()> {
        self.turn.lock().await
    }

    /// `None` after `limit`, or as soon as the exchange that has the turn is `patience` late with a call.
    pub async fn turn_within(&self, limit: Duration, patience: Duration) -> Option<MutexGuard<'_, ()>> {
        let stalls = async {
            while self.stalled(patience).is_empty() {
                sleep(Duration::from_millis(100)).await;
            }
        };
        // A call that was given up on long ago holds no turn, and whoever has it now will soon be done.
        let gives_up = async {
            sleep(patience).await;
            stalls.await
        };
        tokio::select! { biased; turn = timeout(limit, self.turn()) => turn.ok(), () = gives_up => None }
    }

    /// The places whose call is more than `patience` late.
    pub fn stalled(&self, patience: Duration) -> Vec<String> {
        let is_late = |call: &Weak<Instant>| call.upgrade().is_some_and(|due| due.elapsed() > patience);
        self.calls.borrow().iter().filter(|(_, call)| is_late(call)).map(|(place, _)| place.clone()).collect()
    }
}

/// One exchange's way to one place. After a call that took too long it makes no other.
pub struct MailIo<'m> {
    mailing: &'m Mailing,
    place: String,
    patience: Duration,
    has_stalled: Cell<bool>,
}

pub struct MailHost<'n> {
    node: &'n Node,
    io: MailIo<'n>,
}

impl<'m> MailIo<'m> {
    pub fn new(mailing: &'m Mailing, place: &str, patience: Duration) -> Self {
        // A call cannot be ended. One that is still out would cost a thread each round, and could undo a later write.
        let is_still_out = mailing.calls.borrow().get(place).is_some_and(|call| call.strong_count() > 0);
        Self { mailing, place: place.to_owned(), patience, has_stalled: Cell::new(is_still_out) }
    }
}

impl<'n> MailHost<'n> {
    pub fn new(node: &'n Node, place: &str, patience: Duration) -> Self {
        Self { node, io: MailIo::new(&node.mailing, place, patience) }
    }

    pub fn has_stalled(&self) -> bool {
        self.io.has_stalled.get()
    }
}

impl Host for MailHost<'_> {
    fn replica<T>(&self, work: impl FnOnce(&mut Replica) -> T) -> T {
        self.node.change(work)
    }
}

impl Io for MailHost<'_> {
    async fn io<T: Send + 'static>(
        &self,
        bytes: u64,
        call: impl FnOnce() -> io::Result<T> + Send + 'static,
    ) -> io::Result<T> {
        self.io.io(bytes, call).await
    }
}

impl Io for MailIo<'_> {
    async fn io<T: Send + 'static>(
        &self,
        bytes: u64,
        call: impl FnOnce() -> io::Result<T> + Send + 'static,
    ) -> io::Result<T> {
        if !self.has_stalled.get() {
            let due = Arc::new(Instant::now() + Duration::from_secs(bytes / SLOWEST_RATE));
            self.mailing.calls.borrow_mut().insert(self.place.clone(), Arc::downgrade(&due));
            let deadline = *due + self.patience;
            let running = spawn_blocking(move || {
                let _under_way = due;
                call()
            });
            if let Ok(answer) = timeout_at(deadline.into(), running).await {
                return answer?;
            }
        }
        self.has_stalled.set(true);
        Err(io::Error::new(io::ErrorKind::TimedOut, STALLED))
    }
}
