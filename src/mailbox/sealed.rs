//! Sealed files in a folder. Names and contents say nothing to anyone without a device's key.

use std::collections::HashSet;
use std::fs::{self, File};
use std::io::{self, Read};
use std::path::PathBuf;

use anyhow::{Context, Result, anyhow};
use crypto_box::ChaChaBox;
use crypto_box::aead::Aead;
use prost::Message;

use crate::note::{DeviceId, Hash, VaultId};
use crate::sync::wire::{Letter, MAX_FRAME_BYTES, letter::Body};
use crate::{platform, random};

const NONCE_BYTES: usize = 24;

pub struct SealedFolder {
    pub dir: PathBuf,
    pub vault: VaultId,
    pub key: iroh::SecretKey,
}

/// Mail between this device and one peer.
pub struct Route<'a> {
    pub peer: DeviceId,
    folder: &'a SealedFolder,
    seal: ChaChaBox,
}

#[derive(Clone, Copy)]
pub enum Direction {
    In,
    Out,
}

pub enum Opened {
    Letter(Body),
    /// Not there, or not there yet.
    Absent,
    /// Cut short or tampered with.
    Unreadable,
}

fn opaque(vault: VaultId, parts: &[&[u8]]) -> Hash {
    Hash(blake3::derive_key("brain mailbox name 1", &[&vault.0[..], &parts.concat()].concat()))
}

/// The subfolder that a device writes.
pub fn subfolder(vault: VaultId, device: DeviceId) -> String {
    format!("{:.32}", opaque(vault, &[&device.0]))
}

impl SealedFolder {
    fn own(&self) -> DeviceId {
        DeviceId(*self.key.public().as_bytes())
    }

    pub fn route(&self, peer: DeviceId) -> Result<Route<'_>> {
        // The devices' Ed25519 keys in their X25519 form, as libsodium converts them.
        let theirs = iroh::PublicKey::from_bytes(&peer.0)?.as_verifying_key().to_montgomery().to_bytes();
        let own = crypto_box::SecretKey::from_bytes(self.key.as_signing_key().to_scalar_bytes());
        Ok(Route { peer, folder: self, seal: ChaChaBox::new(&theirs.into(), &own) })
    }

    /// Removes every file of ours that no cover lists.
    pub fn prune(&self, kept: &HashSet<String>) -> Result<()> {
        for entry in fs::read_dir(self.dir.join(subfolder(self.vault, self.own()))).into_iter().flatten() {
            let entry = entry?;
            if entry.file_type()?.is_file() && !entry.file_name().to_str().is_some_and(|name| kept.contains(name)) {
                fs::remove_file(entry.path())?;
            }
        }
        Ok(())
    }
}

impl Route<'_> {
    /// Sender and recipient.
    fn ends(&self, direction: Direction) -> (DeviceId, DeviceId) {
        match direction {
            Direction::In => (self.peer, self.folder.own()),
            Direction::Out => (self.folder.own(), self.peer),
        }
    }

    fn address(&self, direction: Direction, name: &str) -> Hash {
        let (from, to) = self.ends(direction);
        opaque(self.folder.vault, &[&from.0, &to.0, name.as_bytes()])
    }

    fn path(&self, direction: Direction, name: &str) -> Option<PathBuf> {
        let is_plain = name.len() == 32 && name.bytes().all(|byte| byte.is_ascii_hexdigit());
        is_plain.then(|| self.folder.dir.join(subfolder(self.folder.vault, self.ends(direction).0)).join(name))
    }

    pub fn cover_name(&self, direction: Direction) -> String {
        format!("{:.32}", self.address(direction, ""))
    }

    pub fn exists(&self, name: &str) -> bool {
        self.path(Direction::Out, name).is_some_and(|path| path.is_file())
    }

    pub fn open(&self, direction: Direction, name: &str) -> Opened {
        let Some(path) = self.path(direction, name).filter(|path| path.is_file()) else { return Opened::Absent };
        let unseal = || {
            let mut sealed = Vec::new();
            File::open(path).ok()?.take(MAX_FRAME_BYTES as u64).read_to_end(&mut sealed).ok()?;
            let (nonce, sealed) = sealed.split_at_checked(NONCE_BYTES)?;
            let letter = Letter::decode(&self.seal.decrypt(nonce.into(), sealed).ok()?[..]).ok()?;
            letter.body.filter(|_| letter.address == self.address(direction, name).0)
        };
        unseal().map_or(Opened::Unreadable, Opened::Letter)
    }

    /// Writes a letter under a random name, and returns that.
    pub fn send(&self, body: Body) -> Result<String> {
        let name = data_encoding::HEXLOWER.encode(&random::bytes::<16>());
        self.write(&name, body).map(|()| name)
    }

    pub fn write(&self, name: &str, body: Body) -> Result<()> {
        let letter = Letter { address: self.address(Direction::Out, name).into(), body: Some(body) }.encode_to_vec();
        let nonce = random::bytes::<NONCE_BYTES>();
        let sealed = self.seal.encrypt(&nonce.into(), &letter[..]).map_err(|_| anyhow!("cannot seal a letter"))?;
        let path = self.path(Direction::Out, name).context("a letter has a malformed name")?;
        let write = || -> io::Result<()> {
            path.parent().map_or(Ok(()), fs::create_dir_all)?;
            platform::replace_file(&path, &[&nonce[..], &sealed].concat())
        };
        write().context("cannot write there")
    }
}
