//! Walks the folder. A file is present, absent or unknown, and only a listing that succeeded proves it absent.

use std::collections::HashSet;
use std::fs::{self, Metadata};
use std::io;
use std::path::{Path, PathBuf};

use super::folder::{Folder, stat_of, through_link};
use super::gitignore::GITIGNORE;
use super::{Listing, MAX_FILE_BYTES};
use crate::note::NotePath;
use crate::report::Skipped;
use crate::{parallel, platform, pulse};

/// After this many files the remaining folders are read on every core. A smaller vault is read sooner than threads start.
const WORTH_THREADS_AFTER: usize = 1_500;

/// Which files a walk looks at. Of the others it reads only the name.
type Wanted<'w> = &'w (dyn Fn(&NotePath) -> bool + Sync);

/// What a walk has found, and the folders that it has yet to read.
#[derive(Default)]
struct Walk {
    listing: Listing,
    folders: Vec<(PathBuf, NotePath)>,
}

impl Walk {
    fn skip(&mut self, path: impl ToString, reason: impl ToString) {
        self.listing.skipped.push(Skipped { path: path.to_string(), reason: reason.to_string() });
    }
}

impl Folder {
    /// The wanted files of the whole vault but for one folder, which is not read.
    pub fn some_files(&self, left_out: Option<&NotePath>, is_wanted: Wanted) -> io::Result<Listing> {
        let mut listing = self.walk(None, left_out, is_wanted)?;
        listing.files.retain(|(path, _)| is_wanted(path));
        Ok(listing)
    }

    pub(super) fn listing(&self, place: Option<&NotePath>) -> io::Result<Listing> {
        self.walk(place, None, &|_| true)
    }

    fn walk(&self, place: Option<&NotePath>, left_out: Option<&NotePath>, is_wanted: Wanted) -> io::Result<Listing> {
        let mut walk = Walk::default();
        match place.map(|place| (place, self.find(place.as_str()))) {
            None => self.read_folder(&self.root, "", is_wanted, &mut walk)?,
            Some((place, Ok(Some((real, metadata))))) => self.visit(|| real, place.clone(), &metadata, &mut walk),
            Some((_, Ok(None))) => {}
            Some((place, Err(error))) => walk.skip(place, error),
        }
        let read = |(real, path): &(PathBuf, NotePath)| {
            let mut part = Walk::default();
            if Some(path) != left_out
                && let Err(error) = self.read_folder(real, path.as_str(), is_wanted, &mut part)
            {
                part.skip(path, format!("this folder cannot be read: {error}"));
            }
            part
        };
        while !walk.folders.is_empty() {
            let left_for_later =
                if walk.listing.files.len() < WORTH_THREADS_AFTER { walk.folders.len() - 1 } else { 0 };
            for part in parallel::map(&walk.folders.split_off(left_for_later), 2, read) {
                walk.listing.files.extend(part.listing.files);
                walk.listing.skipped.extend(part.listing.skipped);
                walk.listing.gitignores.extend(part.listing.gitignores);
                walk.folders.extend(part.folders);
            }
        }
        Ok(walk.listing)
    }

    fn read_folder(&self, real: &Path, folder: &str, is_wanted: Wanted, walk: &mut Walk) -> io::Result<()> {
        let mut respelled = HashSet::new();
        for entry in fs::read_dir(real)? {
            let entry = entry?;
            let name = entry.file_name();
            let shown = || format!("{folder}/{}", name.display()).trim_start_matches('/').to_owned();
            let Some((spelled, Ok(path))) = name.to_str().map(|name| (name, NotePath::join(folder, name))) else {
                walk.skip(shown(), "its name is not Unicode, or its path is longer than 4,000 bytes; rename it");
                continue;
            };
            // iCloud leaves this in place of a file that it has evicted.
            if let Some(evicted) = spelled.strip_prefix('.').and_then(|name| name.strip_suffix(".icloud")) {
                NotePath::join(folder, evicted).into_iter().for_each(|path| walk.skip(path, ONLINE_ONLY));
                continue;
            }
            if !is_wanted(&path) && entry.file_type().is_ok_and(|kind| kind.is_file()) {
                continue;
            }
            let is_twin = !path.as_str().ends_with(spelled) && {
                let composed = fs::symlink_metadata(real.join(path.name())).ok().map(|metadata| stat_of(&metadata));
                let own = entry.metadata().ok().map(|metadata| stat_of(&metadata));
                (composed.is_some() && composed != own) || !respelled.insert(path.clone())
            };
            match entry.metadata() {
                Ok(_) if is_twin => walk.skip(shown(), "another name here differs only in Unicode form; rename one"),
                Ok(metadata) => self.visit(|| entry.path(), path, &metadata, walk),
                Err(error) if error.kind() == io::ErrorKind::NotFound => {}
                Err(error) => walk.skip(path, error),
            }
        }
        Ok(())
    }

    fn visit(&self, real: impl FnOnce() -> PathBuf, path: NotePath, metadata: &Metadata, walk: &mut Walk) {
        pulse::beat();
        if !self.filter.admits(path.as_str(), metadata.is_dir()) {
            walk.listing.gitignores.extend(Some(path).filter(|path| path.name() == GITIGNORE));
            return;
        }
        if metadata.is_symlink() {
            walk.skip(path, through_link());
        } else if metadata.is_dir() {
            walk.folders.push((real(), path));
        } else if !metadata.is_file() {
            walk.skip(path, "it is not a regular file");
        } else if platform::is_placeholder(metadata) {
            walk.skip(path, ONLINE_ONLY);
        } else if metadata.len() > MAX_FILE_BYTES {
            walk.skip(path, format!("it is larger than the limit of {} GiB", MAX_FILE_BYTES >> 30));
        } else {
            walk.listing.files.push((path, stat_of(metadata)));
        }
    }
}

const ONLINE_ONLY: &str = "a cloud drive keeps it online only; download it";
