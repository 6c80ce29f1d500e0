//! The part of a file's permissions that means the same on every computer.

use serde::{Deserialize, Serialize};

/// `None` says nothing: a file keeps what it has, and a new one gets what its system gives.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct Mode {
    /// Only its owner may read it.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub private: Option<bool>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub executable: Option<bool>,
}

impl Mode {
    pub fn is_unset(&self) -> bool {
        *self == Self::default()
    }

    /// This mode, with whatever `later` says in its place.
    pub fn then(self, later: Self) -> Self {
        Self { private: later.private.or(self.private), executable: later.executable.or(self.executable) }
    }

    /// What this mode says otherwise than `earlier`, where nothing said means off.
    pub fn since(self, earlier: Self) -> Self {
        let changed = |now: Option<bool>, then: Option<bool>| now.filter(|now| *now != then.unwrap_or(false));
        Self {
            private: changed(self.private, earlier.private),
            executable: changed(self.executable, earlier.executable),
        }
    }

    /// Only what it turns on.
    pub fn additions(self) -> Self {
        self.since(Self::default())
    }
}
