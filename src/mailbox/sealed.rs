//! Sealed files in a folder. Names and contents say nothing to anyone without a device's key.

use std::collections::BTreeMap;
use std::fs::{self, File};
use std::io::{self, ErrorKind, Read};
use std::path::{Path, PathBuf};

use anyhow::Result;
use crypto_box::ChaChaBox;
use crypto_box::aead::Aead;
use prost::Message;

use crate::note::{DeviceId, Hash, VaultId};
use crate::sync::public_half;
use crate::sync::wire::{Introduction, Letter, letter::Body};
use crate::{platform, random};

pub const NONCE_BYTES: usize = 24;
const TAG_BYTES: usize = 16;
/// Letters are a few megabytes, but 0.1 put a note's whole history in one. More than this is not read into memory.
pub const LARGEST_LETTER: u64 = 256 << 20;

#[derive(Clone)]
pub struct SealedFolder {
    /// This device writes in the first. Any others are twins of it that a cloud drive has made, and a peer may write there.
    pub dirs: Vec<PathBuf>,
    pub vault: VaultId,
    pub key: iroh::SecretKey,
    /// The recovery key's signature, if this device was recovered with it.
    pub introduction: Option<Introduction>,
}

/// Letters between this key and one other.
pub struct Route {
    pub peer: DeviceId,
    own: DeviceId,
    /// Makes the names and addresses those of one vault.
    salt: VaultId,
    incoming: PathBuf,
    outgoing: PathBuf,
    seal: ChaChaBox,
}

#[derive(Clone, Copy)]
pub enum Direction {
    In,
    Out,
}

pub enum Opened {
    Letter(Box<Body>),
    /// Not there, or not there yet.
    Absent,
    /// Cut short or tampered with. A file that the disk will not give is an error instead.
    Damaged,
}

pub fn opaque(vault: VaultId, parts: &[&[u8]]) -> Hash {
    Hash(blake3::derive_key("brain mailbox name 1", &[&vault.0[..], &parts.concat()].concat()))
}

/// The subfolder that a device writes.
pub fn subfolder(vault: VaultId, device: DeviceId) -> String {
    format!("{:.32}", opaque(vault, &[&device.0]))
}

/// False for what a cloud drive or a file manager leaves beside the letters.
pub fn is_letter(name: &str) -> bool {
    name.len() == 32 && name.bytes().all(|byte| byte.is_ascii_hexdigit())
}

/// Sizes by name.
pub type Files = BTreeMap<String, u64>;

pub fn files_in(dir: &Path) -> io::Result<Files> {
    let mut files = Files::new();
    for entry in unless_absent(fs::read_dir(dir))?.into_iter().flatten() {
        let entry = entry?;
        if let Some(file) = unless_absent(entry.metadata())?.filter(fs::Metadata::is_file) {
            files.extend(entry.file_name().into_string().map(|name| (name, file.len())));
        }
    }
    Ok(files)
}

/// The names of all that a mailbox holds at its top.
pub fn subfolders(dir: &Path) -> io::Result<Vec<String>> {
    let entries = unless_absent(fs::read_dir(dir))?.into_iter().flatten();
    entries.map(|entry| Ok(entry?.file_name().to_string_lossy().into_owned())).collect()
}

/// The size of the file that holds a letter of this length.
pub fn sealed_size(letter_bytes: usize) -> u64 {
    (NONCE_BYTES + TAG_BYTES + letter_bytes) as u64
}

impl SealedFolder {
    pub fn own(&self) -> DeviceId {
        public_half(&self.key)
    }

    pub fn own_dir(&self) -> PathBuf {
        self.dirs[0].join(subfolder(self.vault, self.own()))
    }

    /// `dir` is the one of `dirs` in which the peer's letters are looked for.
    pub fn route(&self, peer: DeviceId, dir: &Path) -> Result<Route> {
        Route::new(&self.key, peer, self.vault, [dir.join(subfolder(self.vault, peer)), self.own_dir()])
    }

    /// Shows that mail can be left here, and leaves none.
    pub fn try_writing(&self) -> io::Result<()> {
        let own = self.own_dir();
        fs::create_dir_all(&own)?;
        tempfile::NamedTempFile::new_in(own)?.close()
    }
}

/// What seals and opens messages between the holder of `key` and `peer`.
pub fn shared_box(key: &iroh::SecretKey, peer: DeviceId) -> Result<ChaChaBox> {
    // The Ed25519 keys in their X25519 form, as libsodium converts them.
    let theirs = iroh::PublicKey::from_bytes(&peer.0)?.as_verifying_key().to_montgomery().to_bytes();
    Ok(ChaChaBox::new(&theirs.into(), &crypto_box::SecretKey::from_bytes(key.as_signing_key().to_scalar_bytes())))
}

impl Route {
    /// `dirs` hold the letters from the peer, and those to it.
    pub fn new(key: &iroh::SecretKey, peer: DeviceId, salt: VaultId, dirs: [PathBuf; 2]) -> Result<Self> {
        let [incoming, outgoing] = dirs;
        Ok(Self { peer, own: public_half(key), salt, incoming, outgoing, seal: shared_box(key, peer)? })
    }

    /// Sender and recipient.
    fn ends(&self, direction: Direction) -> (DeviceId, DeviceId) {
        match direction {
            Direction::In => (self.peer, self.own),
            Direction::Out => (self.own, self.peer),
        }
    }

    pub fn dir(&self, direction: Direction) -> &Path {
        match direction {
            Direction::In => &self.incoming,
            Direction::Out => &self.outgoing,
        }
    }

    fn address(&self, direction: Direction, name: &str) -> Hash {
        let (from, to) = self.ends(direction);
        opaque(self.salt, &[&from.0, &to.0, name.as_bytes()])
    }

    fn path(&self, direction: Direction, name: &str) -> io::Result<PathBuf> {
        let path = is_letter(name).then(|| self.dir(direction).join(name));
        path.ok_or_else(|| io::Error::other("a letter has a malformed name"))
    }

    pub fn cover_name(&self, direction: Direction) -> String {
        format!("{:.32}", self.address(direction, ""))
    }

    /// How many bytes [`Self::open`] would read. `None` if there is no such letter.
    pub fn size(&self, direction: Direction, name: &str) -> io::Result<Option<u64>> {
        let path = self.path(direction, name)?;
        let fault = match unless_absent(fs::metadata(&path)) {
            Ok(Some(file)) if file.is_file() => return Ok(Some(file.len().min(LARGEST_LETTER))),
            Ok(Some(_)) => io::Error::other("it is not a regular file"),
            // iCloud leaves this in place of a file that it has evicted.
            Ok(None) if path.with_file_name(format!(".{name}.icloud")).exists() => {
                io::Error::other("a cloud drive keeps it online only; download it")
            }
            Ok(None) => return Ok(None),
            Err(error) => error,
        };
        Err(naming(&path, &fault))
    }

    pub fn open(&self, direction: Direction, name: &str) -> io::Result<Opened> {
        let (path, mut sealed) = (self.path(direction, name)?, Vec::new());
        let read = File::open(&path).and_then(|file| file.take(LARGEST_LETTER).read_to_end(&mut sealed));
        if unless_absent(read).map_err(|error| naming(&path, &error))?.is_none() {
            return Ok(Opened::Absent);
        }
        let unseal = || {
            let (nonce, sealed) = sealed.split_at_checked(NONCE_BYTES)?;
            let letter = Letter::decode(&self.seal.decrypt(nonce.into(), sealed).ok()?[..]).ok()?;
            letter.body.filter(|_| letter.address == self.address(direction, name).0)
        };
        Ok(unseal().map(Box::new).map_or(Opened::Damaged, Opened::Letter))
    }

    /// A letter to the peer, which opens only under this name.
    pub fn letter(&self, name: &str, body: Body) -> Letter {
        Letter { address: self.address(Direction::Out, name).into(), body: Some(body) }
    }

    pub fn write(&self, name: &str, letter: &Letter) -> io::Result<()> {
        let (path, nonce) = (self.path(Direction::Out, name)?, random::bytes::<NONCE_BYTES>());
        let sealed = self.seal.encrypt(&nonce.into(), &letter.encode_to_vec()[..]);
        let sealed = sealed.map_err(|_| io::Error::other("cannot seal a letter"))?;
        path.parent().map_or(Ok(()), fs::create_dir_all)?;
        platform::replace_file(&path, &[&nonce[..], &sealed].concat())
    }
}

pub fn unless_absent<T>(outcome: io::Result<T>) -> io::Result<Option<T>> {
    match outcome {
        Err(error) if error.kind() == ErrorKind::NotFound => Ok(None),
        outcome => outcome.map(Some),
    }
}

fn naming(path: &Path, error: &io::Error) -> io::Error {
    io::Error::new(error.kind(), format!("{}: {error}", path.display()))
}
