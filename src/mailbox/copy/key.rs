//! The recovery key as it is written on paper: 128 random bits and a checksum of 32.

use std::fmt;

use anyhow::{Result, ensure};
use iroh::SecretKey;

use crate::note::{DeviceId, Hash};
use crate::sync::public_half;
use crate::{base32, random};

const SECRET_BYTES: usize = 16;
const LENGTH: usize = 32;

pub struct Key([u8; SECRET_BYTES]);

impl Key {
    pub fn generate() -> Self {
        Self(random::bytes())
    }

    /// An error never quotes the key.
    pub fn parse(typed: &str) -> Result<Self> {
        let symbols = base32::symbols(typed);
        ensure!(symbols.len() == LENGTH, "a recovery key has {LENGTH} characters, and this has {}", symbols.len());
        let bytes = base32::decode(&symbols).map_err(|error| error.context("the key is mistyped"))?;
        let key = Self(std::array::from_fn(|at| bytes[at]));
        ensure!(key.with_checksum() == bytes, "the key is mistyped: compare it with the paper");
        Ok(key)
    }

    /// A key may be typed on several lines.
    pub fn is_unfinished(typed: &str) -> bool {
        base32::symbols(typed).len() < LENGTH
    }

    pub fn secret(&self) -> SecretKey {
        SecretKey::from_bytes(&blake3::derive_key("brain recovery key 1", &self.0))
    }

    /// All that devices know of it.
    pub fn public(&self) -> DeviceId {
        public_half(&self.secret())
    }

    fn with_checksum(&self) -> Vec<u8> {
        let checksum: [u8; 4] = Hash(blake3::derive_key("brain recovery checksum 1", &self.0)).start();
        [&self.0[..], &checksum].concat()
    }
}

impl fmt::Display for Key {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str(&base32::grouped(&base32::encode(&self.with_checksum()), 4))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_key_is_read_as_people_copy_it() {
        let key = Key([0x08; 16]);
        let typed = key.to_string().to_lowercase().replace('-', " ").replace('0', "o").replace('1', "l");
        assert_eq!(Key::parse(&format!("\u{feff}{typed}\r\n")).unwrap().public(), key.public());
    }

    #[test]
    fn every_wrong_character_is_caught() {
        let shown = Key([7; 16]).to_string().replace('-', "");
        for (at, right) in shown.char_indices() {
            for wrong in "0123456789ABCDEFGHJKMNPQRSTVWXYZU".chars().filter(|wrong| *wrong != right) {
                let error = Key::parse(&format!("{}{wrong}{}", &shown[..at], &shown[at + 1..])).err().unwrap();
                assert!(error.to_string().contains("mistyped"));
            }
        }
        assert!(Key::parse(&shown[1..]).err().unwrap().to_string().contains("has 31"));
    }
}
