//! What anyone can see of a device's part of the copy without opening it: which files are there.
//!
//! A cloud drive delivers files late and in any order. A digest of the listing tells whether a part is in exactly the
//! state that its writer described, or in which it was once read.

use std::collections::BTreeMap;
use std::fs::File;
use std::io::{self, Read};
use std::path::{Path, PathBuf};

use super::names::CopyName;
use crate::mailbox::host::{Io, remove};
use crate::mailbox::sealed::{NONCE_BYTES, files_in, is_letter, unless_absent};
use crate::note::{DeviceId, Hash};

/// By a part's folder. Of a git remote only the smallest files are fetched, so there its refs stand for a part's state.
pub type RefDigests = BTreeMap<String, u64>;

pub struct PartListing {
    pub name: CopyName,
    folder: PathBuf,
    /// The heads come first.
    files: Vec<String>,
    pub has_head: bool,
    pub digest: u64,
}

impl PartListing {
    pub async fn of(host: &impl Io, dir: &Path, name: CopyName, ref_digests: &RefDigests) -> io::Result<Self> {
        let folder = dir.join(name.folder());
        let listing = host.io(0, move || Self::read(folder, name)).await?;
        Ok(Self { digest: ref_digests.get(&name.folder()).copied().unwrap_or(listing.digest), ..listing })
    }

    /// One for each of a mailbox's folders that has any of the part's files.
    pub async fn in_sight(
        host: &impl Io,
        dirs: &[PathBuf],
        name: CopyName,
        ref_digests: &RefDigests,
    ) -> io::Result<Vec<Self>> {
        let mut listings = Vec::new();
        for dir in dirs {
            listings.push(Self::of(host, dir, name, ref_digests).await?);
        }
        listings.retain(|listing| !listing.files.is_empty());
        Ok(listings)
    }

    fn read(folder: PathBuf, name: CopyName) -> io::Result<Self> {
        let (heads, mut hasher) = (name.heads(), blake3::Hasher::new());
        let mut files = Vec::new();
        for (file, size) in files_in(&folder)?.into_iter().filter(|(file, _)| is_letter(file)) {
            hasher.update(file.as_bytes()).update(&size.to_le_bytes());
            // Only a head is ever written again under its name. Its nonce tells one writing from the next.
            if heads.contains(&file)
                && let Some(head) = unless_absent(File::open(folder.join(&file)))?
            {
                hasher.update_reader(head.take(NONCE_BYTES as u64))?;
            }
            files.push(file);
        }
        files.sort_by_key(|file| !heads.contains(file));
        let has_head = files.first().is_some_and(|file| heads.contains(file));
        Ok(Self { name, folder, files, has_head, digest: u64::from_le_bytes(Hash(hasher.finalize().into()).start()) })
    }

    pub fn has_removed(&self, device: DeviceId) -> bool {
        self.files.contains(&self.name.removal(device))
    }

    /// Removes the files that were seen, and none that has come since. The heads go first, so that what a kill leaves
    /// is not taken for a part with holes.
    pub async fn remove(&self, host: &impl Io) -> io::Result<()> {
        remove(host, &self.folder, self.files.iter()).await?;
        let folder = self.folder.clone();
        host.io(0, move || Ok(_ = std::fs::remove_dir(folder))).await
    }
}

/// A head holds this of the files that belong with it. It needs no sizes, so a file that is missing can be counted in.
pub fn digest_of_names<'n>(names: impl IntoIterator<Item = &'n String>) -> u64 {
    names.into_iter().fold(0, |digest, name| digest ^ u64::from_le_bytes(Hash::of(name.as_bytes()).start()))
}
