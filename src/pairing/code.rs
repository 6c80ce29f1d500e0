//! The pairing code: 90 random bits, too many to guess, and 10 bits that catch a typo at once.

use std::fmt;

use anyhow::{Context, Result, ensure};
use iroh::SecretKey;

use crate::note::Hash;
use crate::{base32, random};

const LENGTH: usize = 20;
const CHECK_BITS: u32 = 10;

#[derive(Clone, Copy, PartialEq, Eq)]
pub struct Code(u128);

impl Code {
    pub fn generate() -> Self {
        Self(u128::from_le_bytes(random::bytes()) >> 38)
    }

    pub fn parse(typed: &str) -> Result<Self> {
        let symbols = base32::symbols(typed);
        ensure!(
            symbols.len() == LENGTH,
            "a pairing code has {LENGTH} characters, and this has {}; copy it from `brain pair`",
            symbols.len()
        );
        let mut bits = 0;
        for symbol in symbols {
            bits = bits << 5 | base32::value(symbol).context("the code is mistyped")? as u128;
        }
        let code = Self(bits >> CHECK_BITS);
        ensure!(code.with_checksum() == bits, "the code is mistyped: compare it with what `brain pair` shows");
        Ok(code)
    }

    fn derive(self, context: &str) -> Hash {
        Hash(blake3::derive_key(context, &self.0.to_le_bytes()))
    }

    fn with_checksum(self) -> u128 {
        self.0 << CHECK_BITS
            | u128::from(u16::from_le_bytes(self.derive("brain pairing checksum 1").start()) >> (16 - CHECK_BITS))
    }

    /// The inviter listens under this key, so TLS proves that it knows the code.
    pub fn rendezvous_key(self) -> SecretKey {
        SecretKey::from_bytes(&self.derive("brain pairing rendezvous 1").0)
    }

    /// Below the range that systems hand out by themselves.
    pub fn port(self) -> u16 {
        20_000 + u16::from_le_bytes(self.derive("brain pairing port 1").start()) % 10_000
    }

    /// Shows that the joiner knows the code, on one connection only. It compares in constant time.
    pub fn proof(self, connection_secret: &[u8]) -> blake3::Hash {
        blake3::keyed_hash(&self.derive("brain pairing confirmation 1").0, connection_secret)
    }
}

impl fmt::Display for Code {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let value = |at: usize| (self.with_checksum() >> (5 * (LENGTH - 1 - at))) as usize % 32;
        let symbols: Vec<char> = (0..LENGTH).map(|at| base32::ALPHABET.as_bytes()[value(at)].into()).collect();
        f.write_str(&base32::grouped(&symbols, 5))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn case_spaces_and_lookalikes_do_not_matter() {
        let code = Code::generate();
        let typed = code.to_string().to_lowercase().replace('-', " ").replace('0', "o").replace('1', "l");
        assert!(Code::parse(&typed).unwrap() == code);
    }

    #[test]
    fn a_typo_is_named() {
        let shown = Code(1 << 80).to_string();
        let error = |typed: &str| format!("{:#}", Code::parse(typed).err().unwrap());
        assert!(error(&shown.replacen('0', "7", 1)).contains("mistyped"));
        assert!(error(&shown.replacen('0', "Ж", 1)).contains('Ж'));
        assert!(error(&shown[1..]).contains("has 19"));
    }
}
