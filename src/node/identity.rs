//! This device's key and port. A state folder that turns up on another machine takes a key of its own.

use anyhow::{Context, Result};
use iroh::{PublicKey, SecretKey, Signature};
use serde::{Deserialize, Serialize};

use crate::home::Home;
use crate::note::{DeviceId, Hash};
use crate::sync::wire::Introduction;
use crate::{platform, state_file};

const FILE: &str = "device.json";

#[derive(Clone, Serialize, Deserialize)]
pub struct Identity {
    secret: Hash,
    pub port: u16,
    /// Where this key was made.
    machine: Option<Hash>,
    /// The key that this folder had before it was copied, and that key's signature of the new one.
    voucher: Option<(DeviceId, String)>,
}

fn machine(home: &Home) -> Option<Hash> {
    let folder = dunce::canonicalize(home.dir()).ok()?;
    Some(Hash::of(&[&platform::machine_id(), folder.as_os_str().as_encoded_bytes()].concat()))
}

fn vouched(device: DeviceId) -> Vec<u8> {
    [b"brain introduces ", &device.0[..]].concat()
}

pub fn random_port() -> u16 {
    fastrand::u16(10_000..20_000)
}

pub fn verify(signer: DeviceId, message: &[u8], signature: &[u8]) -> Result<()> {
    let signature = Signature::from_bytes(signature.try_into().context("a signature is malformed")?);
    PublicKey::from_bytes(&signer.0)?.verify(message, &signature).context("a signature is wrong")
}

/// The device that vouches for `newcomer`.
pub fn voucher_of(newcomer: DeviceId, introduction: &Introduction) -> Result<DeviceId> {
    let voucher = DeviceId::try_from(&introduction.voucher[..])?;
    verify(voucher, &vouched(newcomer), &introduction.signature).map(|()| voucher)
}

impl Identity {
    pub fn generate() -> Self {
        Self { secret: Hash(SecretKey::generate().to_bytes()), port: random_port(), machine: None, voucher: None }
    }

    pub fn exists(home: &Home) -> bool {
        home.file(FILE).exists()
    }

    pub fn read(home: &Home) -> Result<Self> {
        let damaged = || format!("cannot read this device's key in {}; pair it again", home.file(FILE).display());
        let identity = state_file::read(&home.file(FILE)).with_context(damaged)?;
        identity.context("there is no vault yet; run `brain init DIR`, or `brain pair CODE --vault DIR`")
    }

    /// For the holder of the lock.
    pub fn load(home: &Home) -> Result<Self> {
        let mut identity = Self::read(home)?;
        if identity.machine.is_some() && identity.machine != machine(home) {
            let fresh = Self::generate();
            let signature = data_encoding::HEXLOWER.encode(&identity.key().sign(&vouched(fresh.id())).to_bytes());
            identity = Self { voucher: Some((identity.id(), signature)), ..fresh };
        }
        if identity.machine.is_none() {
            identity.save(home)?;
        }
        Ok(identity)
    }

    pub fn save(&mut self, home: &Home) -> Result<()> {
        self.machine = machine(home);
        state_file::write(&home.file(FILE), self).context("cannot write this device's key")
    }

    pub fn key(&self) -> SecretKey {
        SecretKey::from_bytes(&self.secret.0)
    }

    pub fn id(&self) -> DeviceId {
        DeviceId(*self.key().public().as_bytes())
    }

    pub fn introduction(&self) -> Option<Introduction> {
        let (voucher, signature) = self.voucher.as_ref()?;
        Some(Introduction {
            voucher: (*voucher).into(),
            signature: data_encoding::HEXLOWER.decode(signature.as_bytes()).ok()?,
        })
    }
}
