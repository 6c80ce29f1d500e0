//! Walks the folder. A file is present, absent or unknown, and only a listing that succeeded proves it absent.

use std::collections::HashSet;
use std::fs::{self, Metadata};
use std::io;
use std::path::Path;

use super::folder::{Folder, stat_of, through_link};
use super::{Listing, MAX_FILE_BYTES};
use crate::note::NotePath;
use crate::platform;
use crate::report::Skipped;

impl Listing {
    fn skip(&mut self, path: impl ToString, reason: impl ToString) {
        self.skipped.push(Skipped { path: path.to_string(), reason: reason.to_string() });
    }
}

impl Folder {
    pub(super) fn listing(&self, place: Option<&NotePath>) -> io::Result<Listing> {
        let mut listing = Listing::default();
        match place.map(|place| (place, self.find(place.as_str()))) {
            None => self.walk(&self.root, "", &mut listing)?,
            Some((place, Ok(Some((real, metadata))))) => self.visit(&real, place.clone(), &metadata, &mut listing),
            Some((_, Ok(None))) => {}
            Some((place, Err(error))) => listing.skip(place, error),
        }
        Ok(listing)
    }

    fn walk(&self, real: &Path, folder: &str, listing: &mut Listing) -> io::Result<()> {
        let mut respelled = HashSet::new();
        for entry in fs::read_dir(real)? {
            let entry = entry?;
            let name = entry.file_name();
            let shown = || format!("{folder}/{}", name.display()).trim_start_matches('/').to_owned();
            let Some((spelled, Ok(path))) = name.to_str().map(|name| (name, NotePath::join(folder, name))) else {
                listing.skip(shown(), "its name is not Unicode, or its path is longer than 4,000 bytes; rename it");
                continue;
            };
            // iCloud leaves this in place of a file that it has evicted.
            if let Some(evicted) = spelled.strip_prefix('.').and_then(|name| name.strip_suffix(".icloud")) {
                NotePath::join(folder, evicted).into_iter().for_each(|path| listing.skip(path, ONLINE_ONLY));
                continue;
            }
            let is_twin = spelled != path.name() && {
                let composed = fs::symlink_metadata(real.join(path.name())).ok().map(|metadata| stat_of(&metadata));
                let own = entry.metadata().ok().map(|metadata| stat_of(&metadata));
                (composed.is_some() && composed != own) || !respelled.insert(path.clone())
            };
            match entry.metadata() {
                Ok(_) if is_twin => listing.skip(shown(), "another name here differs only in Unicode form; rename one"),
                Ok(metadata) => self.visit(&entry.path(), path, &metadata, listing),
                Err(error) if error.kind() == io::ErrorKind::NotFound => {}
                Err(error) => listing.skip(path, error),
            }
        }
        Ok(())
    }

    fn visit(&self, real: &Path, path: NotePath, metadata: &Metadata, listing: &mut Listing) {
        if !self.filter.admits(path.as_str(), metadata.is_dir()) {
            return;
        }
        if metadata.is_symlink() {
            listing.skip(path, through_link());
        } else if metadata.is_dir() {
            if let Err(error) = self.walk(real, path.as_str(), listing) {
                listing.skip(path, format!("this folder cannot be read: {error}"));
            }
        } else if !metadata.is_file() {
            listing.skip(path, "it is not a regular file");
        } else if platform::is_placeholder(metadata) {
            listing.skip(path, ONLINE_ONLY);
        } else if metadata.len() > MAX_FILE_BYTES {
            listing.skip(path, format!("it is larger than the limit of {} GiB", MAX_FILE_BYTES >> 30));
        } else {
            listing.files.push((path, stat_of(metadata)));
        }
    }
}

const ONLINE_ONLY: &str = "a cloud drive keeps it online only; download it";
