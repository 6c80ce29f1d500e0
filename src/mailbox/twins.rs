//! The folder that brain makes inside a mailbox folder, and the twins that a cloud drive makes of it.
//!
//! If two computers each make that folder before the drive has synced, it may keep both and rename one, to
//! `brain-mailbox (1)` or `brain-mailbox-LAPTOP`. Which one it renames may differ from one computer to the next.

use std::io;
use std::path::{Path, PathBuf};

use super::sealed::subfolders;

/// The user's own files in the place are never touched.
pub const SUBFOLDER: &str = "brain-mailbox";

pub fn is_mail_folder(name: &str) -> bool {
    name.to_lowercase().contains(SUBFOLDER)
}

/// The one with the plain name comes first, whether or not it is there yet.
pub fn mail_folders(place: &Path) -> io::Result<Vec<PathBuf>> {
    let twins = subfolders(place)?.into_iter().filter(|name| is_mail_folder(name) && name != SUBFOLDER);
    let mut twins = Vec::from_iter(twins.map(|name| place.join(name)).filter(|twin| twin.is_dir()));
    twins.sort();
    Ok([vec![place.join(SUBFOLDER)], twins].concat())
}
