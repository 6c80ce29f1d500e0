//! Renames that lose no file: one that replaces nothing, and one that keeps what it replaces.

use std::io;
use std::path::{Path, PathBuf};

#[cfg(unix)]
enum Rename {
    NoReplace,
    Exchange,
}

/// False if the disk lacks that kind of rename, as network and FUSE disks may.
#[cfg(any(target_os = "linux", target_os = "macos"))]
fn rename_as(kind: Rename, from: &Path, to: &Path) -> io::Result<bool> {
    use std::ffi::CString;
    use std::os::unix::ffi::OsStrExt;
    let (from, to) = (CString::new(from.as_os_str().as_bytes())?, CString::new(to.as_os_str().as_bytes())?);
    let exchanges = matches!(kind, Rename::Exchange);
    // SAFETY: both strings are terminated and outlive the call.
    #[cfg(target_os = "linux")]
    let failed = unsafe {
        let (here, flag) = (libc::AT_FDCWD, if exchanges { libc::RENAME_EXCHANGE } else { libc::RENAME_NOREPLACE });
        libc::syscall(libc::SYS_renameat2, here, from.as_ptr(), here, to.as_ptr(), flag)
    };
    // SAFETY: as above.
    #[cfg(target_os = "macos")]
    let failed = unsafe {
        libc::renamex_np(from.as_ptr(), to.as_ptr(), if exchanges { libc::RENAME_SWAP } else { libc::RENAME_EXCL })
    };
    match io::Error::last_os_error() {
        _ if failed == 0 => Ok(true),
        error if matches!(error.raw_os_error(), Some(libc::EINVAL | libc::ENOSYS | libc::ENOTSUP)) => Ok(false),
        error => Err(error),
    }
}

#[cfg(all(unix, not(any(target_os = "linux", target_os = "macos"))))]
fn rename_as(_: Rename, _: &Path, _: &Path) -> io::Result<bool> {
    Ok(false)
}

/// Renames, and fails with `AlreadyExists` where a plain rename would replace a file.
#[cfg(unix)]
pub fn rename_new(from: &Path, to: &Path) -> io::Result<()> {
    if rename_as(Rename::NoReplace, from, to)? {
        return Ok(());
    }
    if std::fs::symlink_metadata(to).is_ok() {
        return Err(io::ErrorKind::AlreadyExists.into());
    }
    std::fs::rename(from, to)
}

/// Puts `new` in the place of `target`, and returns where the file that was there now lies: at `new`, or at `spare`.
/// `None` if this disk cannot keep it. Nothing has changed then.
#[cfg(unix)]
pub fn replace_keeping(new: &Path, target: &Path, _spare: &Path) -> io::Result<Option<PathBuf>> {
    Ok(rename_as(Rename::Exchange, new, target)?.then(|| new.to_owned()))
}

/// Only the verbatim form of a path may be longer than 260 characters.
#[cfg(windows)]
fn wide(path: &Path) -> io::Result<widestring::U16CString> {
    use std::path::{Component, Prefix};
    let path = std::path::absolute(path)?;
    let (start, replaced) = match path.components().next() {
        Some(Component::Prefix(prefix)) if matches!(prefix.kind(), Prefix::Disk(_)) => (r"\\?\", 0),
        Some(Component::Prefix(prefix)) if matches!(prefix.kind(), Prefix::UNC(..)) => (r"\\?\UNC\", 2),
        _ => ("", 0),
    };
    let rest = std::os::windows::ffi::OsStrExt::encode_wide(path.as_os_str()).skip(replaced);
    widestring::U16CString::from_vec(start.encode_utf16().chain(rest).collect::<Vec<_>>()).map_err(io::Error::other)
}

/// Renames, and fails with `AlreadyExists` where a plain rename would replace a file.
#[cfg(windows)]
pub fn rename_new(from: &Path, to: &Path) -> io::Result<()> {
    let (from, to) = (wide(from)?, wide(to)?);
    // SAFETY: both strings are terminated and outlive the call.
    match unsafe { windows_sys::Win32::Storage::FileSystem::MoveFileExW(from.as_ptr(), to.as_ptr(), 0) } {
        0 => Err(io::Error::last_os_error()),
        _ => Ok(()),
    }
}

/// The same as above. Windows makes two moves of it, so after a crash the old file may be at `spare` and none at `target`.
#[cfg(windows)]
pub fn replace_keeping(new: &Path, target: &Path, spare: &Path) -> io::Result<Option<PathBuf>> {
    use std::ptr::null;

    use windows_sys::Win32::Storage::FileSystem::{REPLACEFILE_IGNORE_MERGE_ERRORS, ReplaceFileW};
    const ONLY_OLD_WAS_MOVED: i32 = 1177;
    const NOT_SUPPORTED: [i32; 2] = [1, 50];
    let [replaced, replacement, backup] = [wide(target)?, wide(new)?, wide(spare)?];
    let flags = REPLACEFILE_IGNORE_MERGE_ERRORS;
    // SAFETY: the strings are terminated and outlive the call, and the last two arguments are reserved.
    let done = unsafe { ReplaceFileW(replaced.as_ptr(), replacement.as_ptr(), backup.as_ptr(), flags, null(), null()) };
    let error = io::Error::last_os_error();
    match error.raw_os_error() {
        _ if done != 0 => Ok(Some(spare.to_owned())),
        Some(ONLY_OLD_WAS_MOVED) => rename_new(spare, target).and(Err(error)),
        Some(code) if NOT_SUPPORTED.contains(&code) => Ok(None),
        _ => Err(error),
    }
}

#[cfg(test)]
mod tests {
    use std::fs;

    use super::*;

    #[test]
    fn a_new_name_replaces_nothing_however_long_its_path() {
        let root = tempfile::tempdir().unwrap();
        let folder = root.path().join("d".repeat(150)).join("e".repeat(150));
        fs::create_dir_all(folder.join("folder")).unwrap();
        let (ours, theirs, free) = (root.path().join("ours"), folder.join("theirs"), folder.join("свободно"));
        fs::write(&ours, "ours").and_then(|()| fs::write(&theirs, "theirs")).unwrap();
        for taken in [&theirs, &folder.join("folder")] {
            assert_eq!(rename_new(&ours, taken).unwrap_err().kind(), io::ErrorKind::AlreadyExists);
        }
        rename_new(&ours, &free).unwrap();
        assert_eq!([theirs, free].map(|path| fs::read_to_string(path).unwrap()), ["theirs", "ours"]);
        assert!(!ours.exists());
    }
}
