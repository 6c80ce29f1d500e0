//! What an exchange needs from its caller. A mailbox may be slow or stall, so the replica is never held across its I/O.

use std::io;
use std::path::Path;
use std::sync::Arc;

use prost::Message;

use super::sealed::{Direction, Files, Opened, Route, files_in, sealed_size, unless_absent};
use crate::note::DeviceId;
use crate::random;
use crate::replica::Replica;
use crate::sync::wire::letter::Body;

pub trait Host: Io {
    /// Others may change the replica between two calls.
    fn replica<T>(&self, work: impl FnOnce(&mut Replica) -> T) -> T;
}

pub trait Io {
    /// Runs a call to the mailbox that moves about this many bytes. It fails if the mailbox takes too long.
    async fn io<T: Send + 'static>(
        &self,
        bytes: u64,
        call: impl FnOnce() -> io::Result<T> + Send + 'static,
    ) -> io::Result<T>;
}

pub async fn list(host: &impl Io, dir: &Path) -> io::Result<Files> {
    let dir = dir.to_owned();
    host.io(0, move || files_in(&dir)).await
}

/// Goes on after an error, and returns the first.
pub async fn remove<'n>(host: &impl Io, dir: &Path, names: impl Iterator<Item = &'n String>) -> io::Result<()> {
    let mut outcome = Ok(());
    for path in names.map(|name| dir.join(name)) {
        outcome = outcome.and(host.io(0, move || unless_absent(std::fs::remove_file(path)).map(drop)).await);
    }
    outcome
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
}

impl<H: Io> Carrier<'_, H> {
    pub async fn open(&self, direction: Direction, name: &str) -> io::Result<Opened> {
        let (route, file) = (self.route.clone(), name.to_owned());
        let Some(size) = self.host.io(0, move || route.size(direction, &file)).await? else {
            return Ok(Opened::Absent);
        };
        let (route, file) = (self.route.clone(), name.to_owned());
        self.host.io(size, move || route.open(direction, &file)).await
    }

    /// Returns the file's size.
    pub async fn write(&self, name: &str, body: Body) -> io::Result<u64> {
        let (route, name, letter) = (self.route.clone(), name.to_owned(), self.route.letter(name, body));
        let size = sealed_size(letter.encoded_len());
        self.host.io(size, move || route.write(&name, &letter)).await.map(|()| size)
    }

    /// Writes a letter under a random name, and returns that.
    pub async fn send(&self, body: Body) -> io::Result<String> {
        let name = random_name();
        self.write(&name, body).await.map(|_| name)
    }
}

pub fn random_name() -> String {
    data_encoding::HEXLOWER.encode(&random::bytes::<16>())
}
