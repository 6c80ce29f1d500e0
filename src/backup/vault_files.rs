//! The vault's files as git objects.

use std::collections::{BTreeMap, BTreeSet};
use std::{fs, io};

use anyhow::{Context, Result};
use jiff::{SignedDuration, Timestamp};

use super::gitignore::{Gitignores, Sources};
use super::import::{self, BlobWriter};
use super::repository::Repository;
use crate::git::{self, Tree, TreeEntry};
use crate::home::Home;
use crate::node::Membership;
use crate::node::identity::DeviceIdentity;
use crate::note::NotePath;
use crate::report::Skipped;
use crate::vault::{Folder, Stat, is_built_in_memory, is_summary};
use crate::{memory, state_file};

const KNOWN_FILE: &str = "export-files.json";
/// A file saved this lately may be saved again without a change to its dates.
const TOO_RECENT: SignedDuration = SignedDuration::from_secs(3);

/// Every path that the vault has been seen to hold, with the blob of those whose stat can be trusted.
type Known = BTreeMap<NotePath, Option<(Stat, String)>>;

/// Which of the files that are not ignored an export takes.
#[derive(Clone, Copy)]
pub struct Selection {
    pub captures: bool,
    /// In bytes.
    pub limit: Option<u64>,
}

pub struct VaultFiles {
    pub files: BTreeMap<NotePath, TreeEntry>,
    pub left_out: BTreeSet<NotePath>,
    pub too_large: BTreeSet<NotePath>,
    /// Files and folders that could not be read.
    pub unknown: Vec<Skipped>,
    known: Known,
}

impl VaultFiles {
    /// Stores in the repository each file that `tree` is not known to have.
    pub fn gather(home: &Home, folder: &Folder, repository: &Repository, tree: &Tree, take: Selection) -> Result<Self> {
        let trusted_before = (Timestamp::now() - TOO_RECENT).as_millisecond();
        let listing = folder.files().with_context(|| format!("cannot read the vault {}", folder.root().display()))?;
        let is_captured = memory::is_captured(home)?;
        let (roster, own) = (Membership::read(home)?.roster, DeviceIdentity::read(home)?.id());
        let mut gitignores = Gitignores::new(Sources { vault: folder, repository, tree, roster, own });
        let (files, left_out, too_large) = Default::default();
        let mut vault_files = Self { files, left_out, too_large, unknown: listing.skipped, known: load(home, folder) };

        let mut unread = Vec::new();
        for (path, stat) in listing.files {
            let known = vault_files.known.entry(path.clone()).or_default().as_ref();
            let stored = tree.get(&repository.git_path_of(path.as_str()));
            if gitignores.ignores(&path)?
                || (!take.captures && (is_captured(&path) || is_summary(&path) || is_built_in_memory(&path)))
            {
                vault_files.left_out.insert(path);
            } else if let Some(entry) =
                stored.filter(|entry| known.is_some_and(|(s, id)| *s == stat && *id == entry.id))
            {
                vault_files.files.insert(path, entry.clone());
            } else if take.limit.is_some_and(|limit| stat.size > limit)
                && stored.is_none_or(|entry| entry.size != stat.size)
            {
                vault_files.too_large.insert(path);
            } else {
                unread.push((path, stat));
            }
        }
        if unread.is_empty() {
            return Ok(vault_files);
        }

        let mut outcomes = Vec::new();
        let ids = import::blobs(repository, |blobs| {
            for (path, stat) in &unread {
                outcomes.push(store(blobs, folder, path, *stat)?);
            }
            Ok(())
        })?;
        for (((path, stat), outcome), id) in unread.into_iter().zip(outcomes).zip(ids) {
            match outcome {
                Ok(()) => {
                    let trusted = (stat.modified_millis() < trusted_before).then(|| (stat, id.clone()));
                    vault_files.known.insert(path.clone(), trusted);
                    vault_files.files.insert(path, TreeEntry::file(id, stat.size));
                }
                Err(error) => vault_files.unknown.push(Skipped { path: path.into(), reason: error.to_string() }),
            }
        }
        Ok(vault_files)
    }

    /// Whether the backup's file at this path must stay as it is.
    pub fn must_leave(&self, path: &NotePath) -> bool {
        self.left_out.contains(path)
            || self.too_large.contains(path)
            || self.unknown.iter().any(|unknown| path.is_within(&unknown.path))
    }

    pub fn ever_held(&self, path: &NotePath) -> bool {
        self.known.contains_key(path)
    }

    pub fn save(&self, home: &Home) -> Result<()> {
        state_file::write(&home.file(KNOWN_FILE), &self.known)
    }
}

/// Before the first export, a vault that is a clone has held what its last commit has.
fn load(home: &Home, folder: &Folder) -> Known {
    let saved = state_file::read_if_sound(&home.file(KNOWN_FILE));
    saved.unwrap_or_else(|| {
        let committed = git::files_at(folder.root(), "HEAD").map(|snapshot| snapshot.paths()).unwrap_or_default();
        committed.iter().filter_map(|path| Some((NotePath::new(path).ok()?, None))).collect()
    })
}

/// Always writes one blob. The inner error tells that it is not the file.
fn store(blobs: &mut BlobWriter, folder: &Folder, path: &NotePath, stat: Stat) -> Result<io::Result<()>> {
    let opened = folder.open_file(path).and_then(|file| Ok((file.metadata()?, file)));
    let (before, mut file) = match opened {
        Ok(opened) => opened,
        Err(error) => return Ok(blobs.write(0, &mut io::empty())?.and(Err(error))),
    };
    let outcome = blobs.write(stat.size, &mut file)?;
    let is_same = |after: fs::Metadata| after.len() == stat.size && after.modified().ok() == before.modified().ok();
    let saved = || io::Error::other("it was saved while it was being read; the next export takes it");
    Ok(if file.metadata().is_ok_and(is_same) { outcome } else { Err(saved()) })
}
