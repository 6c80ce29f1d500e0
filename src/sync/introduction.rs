//! How a key that a vault trusts vouches for a new device.

use anyhow::{Context, Result};
use iroh::{PublicKey, SecretKey, Signature};

use super::wire::Introduction;
use crate::note::DeviceId;

fn vouched(device: DeviceId) -> Vec<u8> {
    [b"brain introduces ", &device.0[..]].concat()
}

pub fn public_half(key: &SecretKey) -> DeviceId {
    DeviceId(*key.public().as_bytes())
}

pub fn verify(signer: DeviceId, message: &[u8], signature: &[u8]) -> Result<()> {
    let signature = Signature::from_bytes(signature.try_into().context("a signature is malformed")?);
    PublicKey::from_bytes(&signer.0)?.verify(message, &signature).context("a signature is wrong")
}

impl Introduction {
    pub fn of(newcomer: DeviceId, voucher: &SecretKey) -> Self {
        Self { voucher: public_half(voucher).into(), signature: voucher.sign(&vouched(newcomer)).to_bytes().into() }
    }

    /// The key that vouches for `newcomer`.
    pub fn voucher_of(&self, newcomer: DeviceId) -> Result<DeviceId> {
        let voucher = DeviceId::try_from(&self.voucher[..])?;
        verify(voucher, &vouched(newcomer), &self.signature).map(|()| voucher)
    }
}
