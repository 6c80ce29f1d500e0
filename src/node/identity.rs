//! This device's key and port. A state folder that turns up on another machine takes a key of its own.

use anyhow::{Context, Result};
use iroh::SecretKey;
use serde::{Deserialize, Serialize};

use crate::home::{Home, NO_VAULT};
use crate::note::{DeviceId, Hash};
use crate::sync::{public_half, wire::Introduction};
use crate::{platform, state_file};

const FILE: &str = "device.json";

#[derive(Clone, Serialize, Deserialize)]
pub struct DeviceIdentity {
    secret: Hash,
    pub port: u16,
    /// Where this key was made.
    machine: Option<Hash>,
    /// The recovery key, or the key that this folder had before it was copied; and its signature of this one.
    voucher: Option<(DeviceId, String)>,
}

fn machine(home: &Home) -> Option<Hash> {
    let folder = dunce::canonicalize(home.dir()).ok()?;
    Some(Hash::of(&[&platform::machine_id(), folder.as_os_str().as_encoded_bytes()].concat()))
}

pub fn random_port() -> u16 {
    fastrand::u16(10_000..20_000)
}

impl DeviceIdentity {
    pub fn generate() -> Self {
        Self { secret: Hash(SecretKey::generate().to_bytes()), port: random_port(), machine: None, voucher: None }
    }

    pub fn vouched_by(voucher: &SecretKey) -> Self {
        let fresh = Self::generate();
        let signature = data_encoding::HEXLOWER.encode(&Introduction::of(fresh.id(), voucher).signature);
        Self { voucher: Some((public_half(voucher), signature)), ..fresh }
    }

    pub fn voucher(&self) -> Option<DeviceId> {
        self.voucher.as_ref().map(|(voucher, _)| *voucher)
    }

    pub fn exists(home: &Home) -> bool {
        home.file(FILE).exists()
    }

    pub fn read(home: &Home) -> Result<Self> {
        let damaged = || format!("cannot read this device's key in {}; pair it again", home.file(FILE).display());
        let identity = state_file::read(&home.file(FILE)).with_context(damaged)?;
        identity.context(NO_VAULT)
    }

    /// For the holder of the lock.
    pub fn load(home: &Home) -> Result<Self> {
        let mut identity = Self::read(home)?;
        if identity.machine.is_some() && identity.machine != machine(home) {
            identity = Self::vouched_by(&identity.key());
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
        public_half(&self.key())
    }

    pub fn introduction(&self) -> Option<Introduction> {
        let (voucher, signature) = self.voucher.as_ref()?;
        Some(Introduction {
            voucher: (*voucher).into(),
            signature: data_encoding::HEXLOWER.decode(signature.as_bytes()).ok()?,
        })
    }
}
