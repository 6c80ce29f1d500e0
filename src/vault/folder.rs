//! The real folder: finding and reading files, under their true spelling and never through a link.

use std::collections::BTreeSet;
use std::fs::{self, File, Metadata};
use std::io::{self, ErrorKind, Read};
use std::path::{Component, Path, PathBuf};
use std::time::UNIX_EPOCH;

use anyhow::{Context, Result};
use unicode_normalization::UnicodeNormalization;

use super::filter::Filter;
use super::{Listing, MemoryFolder, OWN_FOLDER, Stat, VaultSettings};
use crate::choices::{self, MEMORY_FOLDER};
use crate::home::{Home, NO_VAULT};
use crate::note::NotePath;
use crate::platform;

pub const MARKER_FILE: &str = "marker";

#[derive(Clone)]
pub struct Folder {
    pub(super) root: PathBuf,
    pub(super) filter: Filter,
    /// Where this device keeps captured conversations.
    pub(super) sessions_folder: String,
    /// Folders whose entries changed since the last flush.
    pub(super) touched: BTreeSet<PathBuf>,
    /// Folders found or made since the last flush, by their path in the vault.
    pub(super) prepared: std::collections::HashMap<String, PathBuf>,
    pub(super) usual_bits: std::sync::OnceLock<Option<u32>>,
}

impl Folder {
    pub fn open(home: &Home) -> Result<Self> {
        let mut folder = Self::unfiltered(home)?;
        folder.filter.reload(&folder.root)?;
        Ok(folder)
    }

    /// For the replica, which reads `.brainignore` before each scan and reports a bad one itself.
    pub fn unfiltered(home: &Home) -> Result<Self> {
        let settings: VaultSettings = home.settings()?;
        let root = settings.path.context(NO_VAULT)?;
        // Memory reports a fault in its own settings, which must not stop a sync.
        let memory = choices::in_force::<MemoryFolder>(home).unwrap_or_default().folder;
        Ok(Self { sessions_folder: sessions_in(memory.as_deref()), ..Self::at(root, settings.obsidian_settings) })
    }

    pub fn at(root: PathBuf, settings_folder: Option<String>) -> Self {
        Self {
            root,
            filter: Filter::new(settings_folder),
            sessions_folder: sessions_in(None),
            touched: BTreeSet::new(),
            prepared: Default::default(),
            usual_bits: Default::default(),
        }
    }

    pub fn root(&self) -> &Path {
        &self.root
    }

    pub fn admits(&self, path: &NotePath) -> bool {
        self.filter.admits(path.as_str(), false)
    }

    /// The synced file that an absolute path names, whether or not it exists yet.
    pub fn locate(&self, absolute: &Path) -> Option<NotePath> {
        // The path may run through a link above the vault, or be spelled in another case.
        let (real, existing) =
            absolute.ancestors().find_map(|above| Some((dunce::canonicalize(above).ok()?, above)))?;
        let root = dunce::canonicalize(&self.root).ok()?;
        relative(&root, &real.join(absolute.strip_prefix(existing).ok()?)).filter(|path| self.admits(path))
    }

    pub fn files(&self) -> io::Result<Listing> {
        self.listing(None)
    }

    pub fn open_file(&self, path: &NotePath) -> io::Result<File> {
        if !self.admits(path) {
            return Err(io::Error::new(ErrorKind::PermissionDenied, "it is hidden or ignored"));
        }
        match self.find(path.as_str())? {
            Some((real, metadata)) if metadata.is_file() => File::open(real),
            Some(_) => Err(io::Error::other("it is a link or a folder, not a file")),
            None => Err(ErrorKind::NotFound.into()),
        }
    }

    pub fn read_file(&self, path: &NotePath) -> io::Result<Vec<u8>> {
        let mut bytes = Vec::new();
        self.open_file(path)?.read_to_end(&mut bytes)?;
        Ok(bytes)
    }

    pub(super) fn own(&self, name: &str) -> PathBuf {
        self.root.join(OWN_FOLDER).join(name)
    }

    pub(super) fn folds_case(&self) -> bool {
        self.own(&MARKER_FILE.to_uppercase()).exists()
    }

    /// Where a path is on disk, if it is.
    pub(super) fn find(&self, path: &str) -> io::Result<Option<(PathBuf, Metadata)>> {
        let folds_case = self.folds_case();
        let mut found: Option<(PathBuf, Metadata)> = None;
        for name in path.split('/') {
            let folder = match &found {
                None => &self.root,
                Some((_, metadata)) if metadata.is_symlink() => return Err(through_link()),
                Some((_, metadata)) if !metadata.is_dir() => return Ok(None),
                Some((folder, _)) => folder,
            };
            let Some(entry) = entry(folder, name, folds_case)? else { return Ok(None) };
            found = Some(entry);
        }
        Ok(found)
    }
}

fn sessions_in(memory_folder: Option<&str>) -> String {
    format!("{}/Sessions", memory_folder.unwrap_or(MEMORY_FOLDER).trim_matches('/')).nfc().collect()
}

/// The entry of a folder whose name is `name` in NFC, and in exactly that case.
pub(super) fn entry(folder: &Path, name: &str, folds_case: bool) -> io::Result<Option<(PathBuf, Metadata)>> {
    if platform::name_objection(name).is_some() {
        return Ok(None);
    }
    let direct = folder.join(name);
    match fs::symlink_metadata(&direct) {
        Ok(metadata) if !folds_case => return Ok(Some((direct, metadata))),
        Ok(metadata)
            if !metadata.is_symlink()
                && let Some(spelled) = platform::true_name(&direct) =>
        {
            return Ok(spelled.nfc().eq(name.chars()).then_some((direct, metadata)));
        }
        Err(error) if error.kind() != ErrorKind::NotFound => return Err(error),
        Err(_) if unicode_normalization::is_nfd(name) => return Ok(None),
        _ => {}
    }
    for entry in fs::read_dir(folder)? {
        let entry = entry?;
        if entry.file_name().to_str().is_some_and(|spelled| spelled == name || spelled.nfc().eq(name.chars())) {
            return Ok(Some((entry.path(), fs::symlink_metadata(entry.path())?)));
        }
    }
    Ok(None)
}

pub(super) fn through_link() -> io::Error {
    io::Error::other("it is a link or lies behind one, and links are never followed")
}

pub(super) fn relative(root: &Path, absolute: &Path) -> Option<NotePath> {
    let name = |part| if let Component::Normal(name) = part { name.to_str() } else { None };
    let names: Option<Vec<&str>> = absolute.strip_prefix(root).ok()?.components().map(name).collect();
    NotePath::new(&names?.join("/")).ok()
}

pub(super) fn stat_of(metadata: &Metadata) -> Stat {
    let since_1970 = metadata.modified().ok().and_then(|time| time.duration_since(UNIX_EPOCH).ok());
    let modified = since_1970.map_or(0, |time| i64::try_from(time.as_nanos()).unwrap_or(i64::MAX));
    Stat { size: metadata.len(), modified, stamp: platform::file_stamp(metadata) }
}
