//! Reads and sets the permissions of the vault's files, on disks that keep any.

use std::fs::{self, File};
use std::io::{self, ErrorKind};
use std::path::Path;

use super::FoundMode;
use super::folder::Folder;
use crate::note::{Mode, NotePath};
use crate::platform;

const OWNER_ALONE: u32 = 0o600;
const GROUP_AND_OTHERS: u32 = 0o077;
const READ: u32 = 0o444;
const EXECUTE: u32 = 0o111;
const OWNER_EXECUTES: u32 = 0o100;

fn is_private(bits: u32) -> bool {
    bits & GROUP_AND_OTHERS & READ == 0
}

/// `usual` is what a new file gets here.
fn with_mode(mut bits: u32, mode: Mode, usual: u32) -> u32 {
    match mode.private {
        Some(true) => bits &= !GROUP_AND_OTHERS,
        Some(false) if is_private(bits) => bits |= GROUP_AND_OTHERS & if is_private(usual) { READ } else { usual },
        _ => {}
    }
    match mode.executable {
        // Whoever may read it may run it.
        Some(true) => bits | (bits & READ) >> 2,
        Some(false) => bits & !EXECUTE,
        None => bits,
    }
}

impl Folder {
    /// The permissions that a new file gets here. `None` on Windows, and on a disk such as FAT that shows the same
    /// ones for every file: those must not be taken for the user's choice.
    fn usual_bits(&self) -> io::Result<Option<u32>> {
        if let Some(known) = self.usual_bits.get() {
            return Ok(*known);
        }
        let probe = tempfile::Builder::new().make_in(self.own(""), |name| File::create_new(name))?;
        let bits = || fs::metadata(probe.path()).map(|metadata| platform::permission_bits(&metadata));
        let usual = bits()?;
        let keeps =
            |wanted| platform::set_permission_bits(probe.path(), wanted).is_ok() && bits().ok() == Some(Some(wanted));
        Ok(*self.usual_bits.get_or_init(|| usual.filter(|_| keeps(0o700) && keeps(0o644))))
    }

    pub(super) fn mode_of(&self, path: &NotePath) -> io::Result<Option<FoundMode>> {
        let Some(usual) = self.usual_bits()? else { return Ok(None) };
        let bits = self.find(path.as_str())?.and_then(|(_, metadata)| platform::permission_bits(&metadata));
        Ok(bits.map(|bits| FoundMode {
            mode: Mode { private: Some(is_private(bits)), executable: Some(bits & OWNER_EXECUTES != 0) },
            is_private_by_default: is_private(usual),
        }))
    }

    pub(super) fn change_mode(&self, path: &NotePath, mode: Mode) -> io::Result<()> {
        if mode.is_unset() {
            return Ok(());
        }
        let (file, metadata) =
            self.find(path.as_str())?.filter(|(_, found)| found.is_file()).ok_or(ErrorKind::NotFound)?;
        let (Some(usual), Some(bits)) = (self.usual_bits()?, platform::permission_bits(&metadata)) else {
            return Ok(());
        };
        let wanted = with_mode(bits, mode, usual);
        if wanted == bits { Ok(()) } else { platform::set_permission_bits(&file, wanted) }
    }

    /// Gives a temporary file the permissions that it will have at `replaced`, or as a new file.
    pub(super) fn open_up(&self, temporary: &Path, replaced: Option<&NotePath>, mode: Mode) -> io::Result<()> {
        let old = replaced.map(|path| self.find(path.as_str())).transpose()?.flatten();
        // Before the permissions, which may forbid it.
        old.iter().for_each(|(old, _)| platform::copy_attributes(old, temporary));
        let Some(usual) = self.usual_bits()? else { return Ok(()) };
        let bits = old.and_then(|(_, metadata)| platform::permission_bits(&metadata)).unwrap_or(usual);
        platform::set_permission_bits(temporary, with_mode(bits, mode, usual))
    }
}

/// A temporary file is its owner's alone until [`Folder::open_up`].
pub(super) fn create_temporary(path: &Path) -> io::Result<File> {
    platform::create_with_bits(path, OWNER_ALONE)
}

#[cfg(test)]
mod tests {
    use super::*;

    use crate::vault::Disk;

    fn folder_in(root: &Path) -> Folder {
        let folder = Folder::at(root.into(), None);
        fs::create_dir(folder.own("")).unwrap();
        folder
    }

    #[cfg(unix)]
    #[test]
    fn an_edit_that_arrives_keeps_the_files_tags() {
        let (root, path) = (tempfile::tempdir().unwrap(), NotePath::new("Diary.md").unwrap());
        let (mut folder, file) = (folder_in(root.path()), root.path().join("Diary.md"));
        fs::write(&file, "Old.").and_then(|()| xattr::set(&file, "user.xdg.tags", b"red")).unwrap();
        folder.stage("new", &path, &mut &b"New."[..], None).unwrap();
        folder.set_staged_mode("new", Some(&path), Mode::default()).unwrap();
        folder.install("new", &path, folder.stat(&path).unwrap()).unwrap();
        assert_eq!(xattr::get(&file, "user.xdg.tags").unwrap().unwrap(), b"red");
    }

    #[cfg(unix)]
    #[test]
    fn a_private_file_is_never_readable_on_its_way_in() {
        let (root, path) = (tempfile::tempdir().unwrap(), NotePath::new("Diary.md").unwrap());
        let (mut folder, file) = (folder_in(root.path()), root.path().join("Diary.md"));
        let bits = |file: &Path| platform::permission_bits(&fs::metadata(file).unwrap());
        fs::write(&file, "For all.").and_then(|()| platform::set_permission_bits(&file, 0o644)).unwrap();
        folder.stage("new", &path, &mut &b"For me."[..], None).unwrap();
        assert_eq!(bits(&folder.own("in-new")), Some(0o600));
        folder.set_staged_mode("new", Some(&path), Mode { private: Some(true), executable: None }).unwrap();
        folder.install("new", &path, folder.stat(&path).unwrap()).unwrap();
        assert_eq!(bits(&file), Some(0o600));
    }

    #[test]
    fn a_disk_that_keeps_no_modes_reports_none() {
        let (root, path) = (tempfile::tempdir().unwrap(), NotePath::new("Diary.md").unwrap());
        let folder = folder_in(root.path());
        fs::write(root.path().join("Diary.md"), "For me.").unwrap();
        assert_eq!(folder.mode(&path).unwrap().is_some(), cfg!(unix));
        let on_fat = Folder { usual_bits: None.into(), ..folder };
        assert!(on_fat.mode(&path).unwrap().is_none());
    }

    #[test]
    fn a_mode_changes_only_the_bits_that_it_speaks_of() {
        let mode = |private, executable| Mode { private, executable };
        assert_eq!(with_mode(0o664, mode(None, None), 0o644), 0o664);
        assert_eq!(with_mode(0o644, mode(Some(true), Some(true)), 0o644), 0o700);
        assert_eq!(with_mode(0o640, mode(Some(false), Some(true)), 0o644), 0o750);
        assert_eq!(with_mode(0o700, mode(Some(false), Some(false)), 0o664), 0o664);
        assert_eq!(with_mode(0o600, mode(Some(false), None), 0o600), 0o644);
    }
}
