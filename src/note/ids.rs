//! Identifiers, valid once made.

use std::fmt;

use data_encoding::HEXLOWER;
use serde::{Deserialize, Serialize};

/// Milliseconds since 1970. For display and tie-breaks only: causality orders changes.
pub type Millis = i64;

macro_rules! id {
    ($(#[$doc:meta])* $name:ident, $bytes:literal) => {
        $(#[$doc])*
        #[derive(Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
        #[serde(into = "String", try_from = "String")]
        pub struct $name(pub [u8; $bytes]);

        impl TryFrom<&[u8]> for $name {
            type Error = anyhow::Error;

            fn try_from(bytes: &[u8]) -> anyhow::Result<Self> {
                let wrong = |_| anyhow::anyhow!("malformed {}: {} bytes", stringify!($name), bytes.len());
                bytes.try_into().map(Self).map_err(wrong)
            }
        }

        impl TryFrom<String> for $name {
            type Error = anyhow::Error;

            fn try_from(hex: String) -> anyhow::Result<Self> {
                Self::try_from(&HEXLOWER.decode(hex.as_bytes())?[..])
            }
        }

        impl From<$name> for String {
            fn from(id: $name) -> Self {
                HEXLOWER.encode(&id.0)
            }
        }

        impl From<$name> for Vec<u8> {
            fn from(id: $name) -> Self {
                id.0.to_vec()
            }
        }

        impl fmt::Display for $name {
            fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
                f.pad(&String::from(*self))
            }
        }

        impl fmt::Debug for $name {
            fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
                write!(f, "{self:.8}")
            }
        }
    };
}

id!(
    /// Random, so that two unrelated notes of one name stay two.
    NoteId, 16
);
id!(VaultId, 16);
id!(
    /// A device's public key.
    DeviceId, 32
);
id!(
    /// The start of a device's key: enough to name it in a change.
    DeviceTag, 8
);
id!(
    /// Automerge's hash of a change.
    ChangeId, 32
);
id!(
    /// A blake3 hash.
    Hash, 32
);

impl DeviceId {
    pub fn tag(self) -> DeviceTag {
        DeviceTag(std::array::from_fn(|at| self.0[at]))
    }
}

impl Hash {
    pub fn of(bytes: &[u8]) -> Self {
        blake3::hash(bytes).into()
    }

    pub fn start<const N: usize>(self) -> [u8; N] {
        std::array::from_fn(|at| self.0[at])
    }
}

impl From<blake3::Hash> for Hash {
    fn from(hash: blake3::Hash) -> Self {
        Self(hash.into())
    }
}

impl ChangeId {
    /// The form that users see and type.
    pub fn short(self) -> String {
        format!("{self:.16}")
    }
}

/// The changes that no other builds on, sorted.
pub type Heads = Vec<ChangeId>;

/// A higher epoch replaces the document, whatever its heads.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Version {
    pub epoch: u64,
    pub heads: Heads,
}

impl Version {
    pub fn digest(&self, id: NoteId) -> u128 {
        let mut hasher = blake3::Hasher::new();
        hasher.update(&id.0).update(&self.epoch.to_le_bytes());
        for head in &self.heads {
            hasher.update(&head.0);
        }
        u128::from_le_bytes(Hash::from(hasher.finalize()).start())
    }
}

/// The bytes of a file that does not merge as prose.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct BlobRef {
    pub hash: Hash,
    pub size: u64,
}
