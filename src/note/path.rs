//! A file's place in the vault.

use std::borrow::Borrow;
use std::fmt;
use std::sync::Arc;

use serde::{Deserialize, Serialize};
use unicode_normalization::UnicodeNormalization;

const MAX_PATH_BYTES: usize = 4000;
const MAX_NAME_BYTES: usize = 255;

/// Below it lie the agents' shared folders, each under its name. The vault syncs no name that starts with a dot.
pub const SHARED_ROOT: &str = ".shared";
/// Below it lie the snapshots of unpushed work.
pub const WORK_ROOT: &str = ".work";

/// Relative to the vault, with `/`, in NFC. It cannot name anything outside the vault.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(into = "String", try_from = "String")]
pub struct NotePath(Arc<str>);

#[derive(Debug, thiserror::Error)]
#[error("{path:?} is not a path inside the vault: {cause}")]
pub struct BadPath {
    path: String,
    cause: &'static str,
}

/// Whether a byte of UTF-8 starts no letter that may combine, as with Latin, most Cyrillic and most Han. A scan checks
/// every path, and this spares it Unicode's tables.
fn never_combines(byte: u8) -> bool {
    matches!(byte, 0x01..=0xcb | 0xd0 | 0xd1 | 0xe4..=0xe9)
}

impl NotePath {
    pub fn new(path: &str) -> Result<Self, BadPath> {
        let is_plain = path.bytes().fold(true, |all, byte| all & never_combines(byte));
        let cause = if path.len() > MAX_PATH_BYTES {
            "it is longer than 4,000 bytes"
        } else if !is_plain && path.contains('\0') {
            "it holds a NUL"
        } else if path.as_bytes().split(|&byte| byte == b'/').any(|part| matches!(part, b"" | b"." | b"..")) {
            "it is absolute, or has an empty, `.` or `..` part"
        } else if is_plain || unicode_normalization::is_nfc(path) {
            return Ok(Self(path.into()));
        } else {
            return Ok(Self(path.nfc().collect::<String>().into()));
        };
        Err(BadPath { path: path.chars().take(200).collect(), cause })
    }

    pub fn as_str(&self) -> &str {
        &self.0
    }

    /// Empty in the vault, `.shared/NAME` in an agent's folder, and `.work` for a snapshot. No note ever leaves its root.
    pub fn root(&self) -> &str {
        match self.0.split_once('/') {
            _ if !self.0.starts_with('.') => "",
            Some((SHARED_ROOT, _)) => self.folders().nth(1).unwrap_or(&self.0),
            Some((WORK_ROOT, _)) => WORK_ROOT,
            _ => "",
        }
    }

    pub fn is_in_vault(&self) -> bool {
        self.root().is_empty()
    }

    /// From the top of its root. `None` for the root itself.
    pub fn within_root(&self) -> Option<Self> {
        match self.root() {
            "" => Some(self.clone()),
            root => Some(Self(self.0.get(root.len() + 1..)?.into())),
        }
    }

    /// For a shared file, the skill or other entry that it belongs to: `.shared/claude/skills/release`.
    pub fn shared_entry(&self) -> &str {
        self.folders().nth(3).unwrap_or(&self.0)
    }

    /// Empty at the top of the vault.
    pub fn folder(&self) -> &str {
        self.0.rsplit_once('/').map_or("", |(folder, _)| folder)
    }

    pub fn name(&self) -> &str {
        self.0.rsplit_once('/').map_or(&self.0, |(_, name)| name)
    }

    /// Every folder above, outermost first.
    pub fn folders(&self) -> impl Iterator<Item = &str> {
        self.0.match_indices('/').map(|(at, _)| &self.0[..at])
    }

    /// Whether this is `place` or lies below it.
    pub fn is_within(&self, place: &str) -> bool {
        self.0.strip_prefix(place).is_some_and(|rest| rest.is_empty() || rest.starts_with('/'))
    }

    pub fn join(folder: &str, name: &str) -> Result<Self, BadPath> {
        if folder.is_empty() { Self::new(name) } else { Self::new(&[folder, "/", name].concat()) }
    }

    /// `Plan.md` becomes `Plan (label).md`, cut so that the name still fits a disk.
    pub fn with_suffix(&self, label: &str) -> Self {
        let name = self.name();
        let drawing = name.strip_suffix(".excalidraw.md").map(str::len);
        let dot = drawing.or(name.rfind('.')).filter(|&at| at > 0 && name.len() - at <= 16);
        let (stem, extension) = name.split_at(dot.unwrap_or(name.len()));
        let tail = format!(" ({label}){extension}");
        let stem = &stem[..stem.floor_char_boundary(MAX_NAME_BYTES - tail.len())];
        let folder = &self.0[..self.0.len() - name.len()];
        Self(format!("{folder}{stem}{tail}").into())
    }
}

impl Borrow<str> for NotePath {
    fn borrow(&self) -> &str {
        &self.0
    }
}

impl TryFrom<String> for NotePath {
    type Error = BadPath;

    fn try_from(path: String) -> Result<Self, BadPath> {
        Self::new(&path)
    }
}

impl From<NotePath> for String {
    fn from(path: NotePath) -> Self {
        path.as_str().to_owned()
    }
}

impl fmt::Display for NotePath {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.pad(&self.0)
    }
}

impl fmt::Debug for NotePath {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        self.0.fmt(f)
    }
}
