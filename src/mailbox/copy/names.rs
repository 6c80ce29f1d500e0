//! The names of a copy's subfolder and files. They follow from the recovery key, and say nothing without it.

use data_encoding::HEXLOWER;

use crate::note::{DeviceId, Hash, VaultId};

const TAG_BYTES: usize = 8;

/// One device's copy for one recovery key.
#[derive(Clone, Copy)]
pub struct CopyName {
    pub key: DeviceId,
    pub writer: DeviceId,
}

fn derive(key: DeviceId, parts: &[&[u8]]) -> Hash {
    Hash(blake3::derive_key("brain recovery name 1", &[&key.0[..], &parts.concat()].concat()))
}

fn masked(key: DeviceId, tag: &[u8], writer: &[u8]) -> Vec<u8> {
    writer.iter().zip(derive(key, &[b"mask", tag]).0).map(|(byte, mask)| byte ^ mask).collect()
}

impl CopyName {
    /// A tag, and the writer's key masked by it: whoever recovers needs that key to open any file.
    pub fn folder(self) -> String {
        let tag: [u8; TAG_BYTES] = derive(self.key, &[b"tag", &self.writer.0]).start();
        HEXLOWER.encode(&[&tag[..], &masked(self.key, &tag, &self.writer.0)].concat())
    }

    /// `None` for a subfolder that holds no copy for this key.
    pub fn of_folder(key: DeviceId, folder: &str) -> Option<Self> {
        let bytes = HEXLOWER.decode(folder.as_bytes()).ok()?;
        let (tag, writer) = bytes.split_at_checked(TAG_BYTES)?;
        let name = Self { key, writer: masked(key, tag, writer)[..].try_into().ok()? };
        (name.folder() == folder).then_some(name)
    }

    /// Stands in for the vault's id, which is not known until a head has been read.
    pub(super) fn salt(self) -> VaultId {
        VaultId(derive(self.key, &[b"salt"]).start())
    }

    fn file(self, parts: &[&[u8]]) -> String {
        format!("{:.32}", derive(self.key, &[&self.writer.0, &parts.concat()]))
    }

    pub fn heads(self) -> [String; 2] {
        [self.file(&[b"head"]), self.file(&[b"spare head"])]
    }

    /// No page lists the pieces of blobs, so an upload that was cut short goes on where it stopped.
    pub(super) fn piece(self, blob: Hash, offset: u64) -> String {
        self.file(&[b"piece", &blob.0, &offset.to_le_bytes()])
    }

    /// An empty letter of this name tells a device, which cannot read the head, that the writer has removed it.
    pub(super) fn removal(self, removed: DeviceId) -> String {
        self.file(&[b"removal", &removed.0])
    }
}
