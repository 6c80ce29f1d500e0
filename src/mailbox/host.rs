//! What an exchange needs from its caller. A mailbox may be slow or stall, so the replica is never held across its I/O.

use std::io;
use std::sync::Arc;

use prost::Message;

use super::sealed::{Direction, Opened, Route};
use crate::note::DeviceId;
use crate::random;
use crate::replica::Replica;
use crate::sync::wire::letter::Body;

pub trait Host {
    /// Others may change the replica between two calls.
    fn replica<T>(&self, work: impl FnOnce(&mut Replica) -> T) -> T;

    /// Runs a call to the mailbox that moves about this many bytes. It fails if the mailbox takes too long.
    async fn io<T: Send + 'static>(
        &self,
        bytes: u64,
        call: impl FnOnce() -> io::Result<T> + Send + 'static,
    ) -> io::Result<T>;
}

/// Carries letters to and from one peer, through the host.
pub struct Carrier<'h, H> {
    pub host: &'h H,
    pub route: Arc<Route>,
}

impl<H: Host> Carrier<'_, H> {
    pub fn peer(&self) -> DeviceId {
        self.route.peer
    }

    pub fn peer_name(&self) -> String {
        self.host.replica(|replica| replica.roster().name(self.peer().tag()))
    }

    pub fn is_admitted(&self) -> bool {
        self.host.replica(|replica| replica.roster().admits(self.peer()))
    }

    pub async fn open(&self, direction: Direction, name: &str) -> io::Result<Opened> {
        let (route, file) = (self.route.clone(), name.to_owned());
        let Some(size) = self.host.io(0, move || route.size(direction, &file)).await? else {
            return Ok(Opened::Absent);
        };
        let (route, file) = (self.route.clone(), name.to_owned());
        self.host.io(size, move || route.open(direction, &file)).await
    }

    pub async fn write(&self, name: &str, body: Body) -> io::Result<()> {
        let (route, name, letter) = (self.route.clone(), name.to_owned(), self.route.letter(name, body));
        self.host.io(letter.encoded_len() as u64, move || route.write(&name, &letter)).await
    }

    /// Writes a letter under a random name, and returns that.
    pub async fn send(&self, body: Body) -> io::Result<String> {
        let name = data_encoding::HEXLOWER.encode(&random::bytes::<16>());
        self.write(&name, body).await.map(|()| name)
    }
}

/// Does all at once, for a simulator that has one thread and no runtime.
#[cfg(test)]
pub struct Direct<'r>(pub std::cell::RefCell<&'r mut Replica>);

#[cfg(test)]
impl Host for Direct<'_> {
    fn replica<T>(&self, work: impl FnOnce(&mut Replica) -> T) -> T {
        work(&mut self.0.borrow_mut())
    }

    async fn io<T: Send + 'static>(&self, _: u64, call: impl FnOnce() -> io::Result<T> + Send) -> io::Result<T> {
        call()
    }
}
