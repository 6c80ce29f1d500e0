//! The vault's files as git objects.

use std::collections::{BTreeMap, BTreeSet};
use std::{fs, io};

use anyhow::{Context, Result};
use jiff::{SignedDuration, Timestamp};

use super::gitignore::Gitignores;
use super::import::{self, BlobWriter};
use super::repository::Repository;
use crate::git::{self, Entry, Tree};
use crate::home::Home;
use crate::note::NotePath;
use crate::report::Skipped;
use crate::vault::{Folder, Stat};
use crate::{memory, platform};

const KNOWN_FILE: &str = "export-files.json";
/// A file saved this lately may be saved again without a change to its dates.
const TOO_RECENT: SignedDuration = SignedDuration::from_secs(3);

/// Every path that the vault has been seen to hold, with the blob of those whose stat can be trusted.
type Known = BTreeMap<NotePath, Option<(Stat, String)>>;

pub struct Holdings {
    pub files: BTreeMap<NotePath, Entry>,
    pub left_out: BTreeSet<NotePath>,
    /// Files and folders that could not be read.
    pub unknown: Vec<Skipped>,
    known: Known,
}

impl Holdings {
    /// Stores in the repository each file that `tree` is not known to have.
    pub fn gather(home: &Home, folder: &Folder, repository: &Repository, tree: &Tree, captures: bool) -> Result<Self> {
        let trusted_before = (Timestamp::now() - TOO_RECENT).as_millisecond();
        let listing = folder.files().with_context(|| format!("cannot read the vault {}", folder.root().display()))?;
        let is_captured = memory::is_captured(home)?;
        let mut gitignores = Gitignores::new(folder.root(), repository, tree);
        let (files, left_out) = Default::default();
        let mut holdings = Self { files, left_out, unknown: listing.skipped, known: load(home, folder) };

        let mut unread = Vec::new();
        for (path, stat) in listing.files {
            let known = holdings.known.entry(path.clone()).or_default().as_ref();
            let stored = tree.get(&repository.place_of(path.as_str()));
            if gitignores.ignores(&path)? || (!captures && is_captured(&path)) {
                holdings.left_out.insert(path);
            } else if let Some(entry) =
                stored.filter(|entry| known.is_some_and(|(s, id)| *s == stat && *id == entry.id))
            {
                holdings.files.insert(path, entry.clone());
            } else {
                unread.push((path, stat));
            }
        }
        if unread.is_empty() {
            return Ok(holdings);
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
                    holdings.known.insert(path.clone(), trusted);
                    holdings.files.insert(path, Entry::file(id, stat.size));
                }
                Err(error) => holdings.unknown.push(Skipped { path: path.into(), reason: error.to_string() }),
            }
        }
        Ok(holdings)
    }

    /// Whether the backup's file at this path must stay as it is.
    pub fn must_leave(&self, path: &NotePath) -> bool {
        self.left_out.contains(path) || self.unknown.iter().any(|unknown| path.is_within(&unknown.path))
    }

    pub fn ever_held(&self, path: &NotePath) -> bool {
        self.known.contains_key(path)
    }

    pub fn save(&self, home: &Home) -> Result<()> {
        let path = home.file(KNOWN_FILE);
        platform::replace_file(&path, &serde_json::to_vec(&self.known)?)
            .with_context(|| format!("cannot write {}", path.display()))
    }
}

/// Before the first export, a vault that is a clone has held what its last commit has.
fn load(home: &Home, folder: &Folder) -> Known {
    let saved = fs::read(home.file(KNOWN_FILE)).ok().and_then(|json| serde_json::from_slice(&json).ok());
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
