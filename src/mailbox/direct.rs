//! A host that does all at once, for a simulator that has one thread and no runtime.

use std::cell::{Cell, RefCell};
use std::io;
use std::task::{Context, Poll, Waker};

use super::host::{Host, Io};
use crate::replica::Replica;

pub struct Direct<'r> {
    replica: RefCell<&'r mut Replica>,
    /// After this many calls none reaches the mailbox, as if the process had been killed.
    pub calls_left: Cell<usize>,
}

impl<'r> Direct<'r> {
    pub fn new(replica: &'r mut Replica) -> Self {
        Self { replica: replica.into(), calls_left: usize::MAX.into() }
    }

    pub fn finish<T>(work: impl Future<Output = T>) -> T {
        match std::pin::pin!(work).poll(&mut Context::from_waker(Waker::noop())) {
            Poll::Ready(outcome) => outcome,
            Poll::Pending => unreachable!("this host never waits"),
        }
    }
}

impl Host for Direct<'_> {
    fn replica<T>(&self, work: impl FnOnce(&mut Replica) -> T) -> T {
        work(&mut self.replica.borrow_mut())
    }
}

impl Io for Direct<'_> {
    async fn io<T: Send + 'static>(&self, _: u64, call: impl FnOnce() -> io::Result<T> + Send) -> io::Result<T> {
        self.calls_left.set(self.calls_left.get().checked_sub(1).ok_or(io::ErrorKind::Interrupted)?);
        call()
    }
}
