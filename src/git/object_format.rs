//! The hash that a repository names its objects by. Two repositories exchange nothing unless theirs is the same.

use anyhow::Result;

use super::run::{Failure, Git};

/// How git's push and fetch, in protocol versions 2 and 0, report that the two sides differ.
const MISMATCH: [&str; 3] = ["repository's hash algorithm", "mismatched algorithms", "repository's object format"];

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ObjectFormat {
    Sha1,
    Sha256,
}

impl ObjectFormat {
    /// What every host takes. The user's own default says nothing about a remote, so it is never gone by.
    pub const USUAL: Self = Self::Sha1;

    pub fn of_repository(git: Git) -> Result<Self> {
        let name = git.args(["rev-parse", "--show-object-format"]).text()?;
        Ok(if name == Self::Sha256.name() { Self::Sha256 } else { Self::Sha1 })
    }

    /// Whether a fetch or push failed because the remote has the other format.
    pub fn caused(error: &anyhow::Error) -> bool {
        matches!(error.downcast_ref(), Some(Failure::Refused { message, .. })
            if MISMATCH.iter().any(|sign| message.contains(sign)))
    }

    pub fn other(self) -> Self {
        match self {
            Self::Sha1 => Self::Sha256,
            Self::Sha256 => Self::Sha1,
        }
    }

    pub fn name(self) -> &'static str {
        match self {
            Self::Sha1 => "sha1",
            Self::Sha256 => "sha256",
        }
    }

    pub fn init_option(self) -> String {
        format!("--object-format={}", self.name())
    }
}
