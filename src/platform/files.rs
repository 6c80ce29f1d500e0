//! File operations whose details differ by operating system.

use std::fs::{self, File, Metadata};
use std::io::{self, Write};
use std::path::Path;
use std::time::Duration;

pub fn create_private_dir(path: &Path) -> io::Result<()> {
    fs::create_dir_all(path)?;
    // On Windows the user's profile folder already admits only its owner.
    #[cfg(unix)]
    fs::set_permissions(path, std::os::unix::fs::PermissionsExt::from_mode(0o700))?;
    Ok(())
}

/// Replaces a file outside the vault, whole or not at all, readable by its owner alone.
pub fn replace_file(path: &Path, bytes: &[u8]) -> io::Result<()> {
    let folder = path.parent().unwrap_or(Path::new("."));
    let mut file = tempfile::NamedTempFile::new_in(folder)?;
    file.write_all(bytes)?;
    sync_file(file.as_file())?;
    // Kept first, since that clears the mark of a temporary file on Windows.
    let temporary = file.into_temp_path().keep()?;
    when_free(|| fs::rename(&temporary, path)).inspect_err(|_| drop(fs::remove_file(&temporary)))?;
    sync_dir(folder)
}

/// Tries again for a while if Windows refuses because the file is open elsewhere, as in a virus scanner or an indexer.
pub fn when_free<T>(mut act: impl FnMut() -> io::Result<T>) -> io::Result<T> {
    const DENIED_SHARING_LOCK: [i32; 3] = [5, 32, 33];
    let is_in_use = |code| cfg!(windows) && DENIED_SHARING_LOCK.contains(&code);
    for _ in 0..100 {
        match act() {
            Err(error) if error.raw_os_error().is_some_and(is_in_use) => std::thread::sleep(Duration::from_millis(20)),
            done => return done,
        }
    }
    act()
}

/// Makes a file durable. On a Mac `sync_all` also empties the drive's cache, which a network disk refuses to do.
pub fn sync_file(file: &File) -> io::Result<()> {
    or_plain_flush(file.sync_all(), file)
}

/// The same for a file whose size and dates do not matter.
pub fn sync_data(file: &File) -> io::Result<()> {
    or_plain_flush(file.sync_data(), file)
}

fn or_plain_flush(flushed: io::Result<()>, _file: &File) -> io::Result<()> {
    #[cfg(unix)]
    if flushed.as_ref().is_err_and(is_unsupported) {
        // SAFETY: the descriptor is open for the length of the call.
        let failed = unsafe { libc::fsync(std::os::fd::AsRawFd::as_raw_fd(_file)) };
        return if failed == 0 { Ok(()) } else { Err(io::Error::last_os_error()) };
    }
    flushed
}

fn is_unsupported(error: &io::Error) -> bool {
    // On a Mac the standard library has no kind for these.
    #[cfg(unix)]
    if matches!(error.raw_os_error(), Some(libc::ENOTSUP | libc::ENOTTY)) {
        return true;
    }
    matches!(error.kind(), io::ErrorKind::InvalidInput | io::ErrorKind::Unsupported)
}

/// Makes the renames and removals in a folder durable. Windows journals them by itself.
pub fn sync_dir(folder: &Path) -> io::Result<()> {
    match cfg!(unix).then(|| sync_file(&File::open(folder)?)) {
        // Some network and FUSE disks cannot.
        Some(Err(error)) if !is_unsupported(&error) => Err(error),
        _ => Ok(()),
    }
}

/// One flush of the disk is far cheaper than one for each of many paths on it. `None` if each must be flushed by itself.
#[cfg(target_os = "linux")]
pub fn sync_disk(paths: &[impl AsRef<Path>]) -> Option<io::Result<()>> {
    use std::os::fd::AsRawFd;
    let file = File::open(paths.get(16)?).ok()?;
    // SAFETY: the descriptor is open for the length of the call.
    Some(if unsafe { libc::syncfs(file.as_raw_fd()) } == 0 { Ok(()) } else { Err(io::Error::last_os_error()) })
}

#[cfg(not(target_os = "linux"))]
pub fn sync_disk(_: &[impl AsRef<Path>]) -> Option<io::Result<()>> {
    None
}

/// Makes freshly written files of one disk durable.
pub fn sync_files(paths: &[impl AsRef<Path>]) -> io::Result<()> {
    if let Some(flushed) = sync_disk(paths) {
        return flushed;
    }
    // `sync_all` empties the drive's own cache here, which is slow, and once does it for every file handed over before.
    #[cfg(target_os = "macos")]
    let paths = {
        use std::os::fd::AsRawFd;
        let (others, last) = paths.split_at(paths.len().saturating_sub(1));
        for path in others {
            let file = File::open(path)?;
            // SAFETY: the descriptor is open for the length of the call.
            if unsafe { libc::fsync(file.as_raw_fd()) } != 0 {
                return Err(io::Error::last_os_error());
            }
        }
        last
    };
    // A file may be read-only by now, and only Windows needs the right to write for this.
    paths.iter().try_for_each(|path| sync_file(&File::options().read(true).write(cfg!(windows)).open(path)?))
}

/// The high half follows a file through renames, or is zero. The low half changes when its dates are forged.
pub fn file_stamp(metadata: &Metadata) -> u64 {
    let born = metadata.created().ok().and_then(|time| time.duration_since(std::time::UNIX_EPOCH).ok());
    #[cfg(unix)]
    let (number, changed) = {
        use std::os::unix::fs::MetadataExt;
        (metadata.ino(), metadata.ctime().wrapping_mul(1_000_000_000).wrapping_add(metadata.ctime_nsec()) as u32)
    };
    #[cfg(windows)]
    let (number, changed) = (0, 0u32);
    // An inode's number alone would not do: a new file often gets that of one just deleted.
    let id = born.map_or(0, |born| (born.as_nanos() as u64 ^ number).wrapping_mul(0x9e37_79b9_7f4a_7c15) >> 32);
    id << 32 | u64::from(changed)
}

/// Whether a cloud drive shows this file without holding its bytes.
pub fn is_placeholder(metadata: &Metadata) -> bool {
    #[cfg(windows)]
    {
        const OFFLINE_OR_RECALLED_ON_ACCESS: u32 = 0x1000 | 0x4_0000 | 0x40_0000;
        std::os::windows::fs::MetadataExt::file_attributes(metadata) & OFFLINE_OR_RECALLED_ON_ACCESS != 0
    }
    #[cfg(target_os = "macos")]
    {
        const DATALESS: u32 = 0x4000_0000;
        std::os::macos::fs::MetadataExt::st_flags(metadata) & DATALESS != 0
    }
    #[cfg(not(any(windows, target_os = "macos")))]
    {
        let _ = metadata;
        false
    }
}

/// Gives a file that is about to replace another its creation date, which users sort by.
#[cfg(any(windows, target_os = "macos"))]
pub fn inherit(replacement: &Path, old: &Metadata) -> io::Result<()> {
    #[cfg(target_os = "macos")]
    use std::os::macos::fs::FileTimesExt;
    #[cfg(windows)]
    use std::os::windows::fs::FileTimesExt;
    let Ok(created) = old.created() else { return Ok(()) };
    // On macOS it may be read-only by now, and its owner needs no right to write for this.
    let file = File::options().read(true).write(cfg!(windows)).open(replacement)?;
    file.set_times(fs::FileTimes::new().set_created(created))
}

/// Other systems let nobody set a creation date.
#[cfg(not(any(windows, target_os = "macos")))]
pub fn inherit(_: &Path, _: &Metadata) -> io::Result<()> {
    Ok(())
}

/// Gives a file that is about to replace another its extended attributes, such as Finder's tags. One that the disk
/// refuses is no reason to hold a note back. Windows carries them over as it replaces the file.
pub fn copy_attributes(_old: &Path, _replacement: &Path) {
    #[cfg(unix)]
    for name in xattr::list(_old).into_iter().flatten() {
        // On Linux the other namespaces hold permissions and labels, which are set by other means.
        let is_users = !cfg!(target_os = "linux") || name.as_encoded_bytes().starts_with(b"user.");
        if let Some(value) = xattr::get(_old, &name).ok().flatten().filter(|_| is_users) {
            xattr::set(_replacement, &name, &value).ok();
        }
    }
}

/// Whether a disk is mounted at this very folder.
pub fn is_mount_point(folder: &Path) -> bool {
    #[cfg(unix)]
    {
        let disk = |path: &Path| fs::metadata(path).ok().map(|metadata| std::os::unix::fs::MetadataExt::dev(&metadata));
        disk(folder) != disk(&folder.join(".."))
    }
    // On Windows a disk that is not connected has no folder at all.
    #[cfg(windows)]
    {
        let _ = folder;
        false
    }
}

/// Whether another system may write this folder: NFS, SMB, FUSE, or Windows' files under WSL.
pub fn is_shared_disk(folder: &Path) -> bool {
    #[cfg(target_os = "linux")]
    {
        use std::os::fd::AsRawFd;
        const NFS_CIFS_SMB2_9P_FUSE: [u32; 5] = [0x6969, 0xff53_4d42, 0xfe53_4d42, 0x0102_1997, 0x6573_5546];
        let mut disk = std::mem::MaybeUninit::<libc::statfs>::zeroed();
        // SAFETY: the descriptor is open, and the buffer is a zeroed `statfs`.
        File::open(folder).is_ok_and(|folder| unsafe {
            libc::fstatfs(folder.as_raw_fd(), disk.as_mut_ptr()) == 0
                && NFS_CIFS_SMB2_9P_FUSE.contains(&(disk.assume_init().f_type as u32))
        })
    }
    #[cfg(not(target_os = "linux"))]
    {
        let _ = folder;
        false
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    #[cfg(unix)]
    fn a_disk_that_refuses_the_full_flush_gets_a_plain_one_and_other_errors_stand() {
        let file = tempfile::tempfile().unwrap();
        let after = |code| or_plain_flush(Err(io::Error::from_raw_os_error(code)), &file);
        assert!(after(libc::ENOTSUP).is_ok() && after(libc::ENOTTY).is_ok());
        assert_eq!(after(libc::EIO).unwrap_err().raw_os_error(), Some(libc::EIO));
    }

    #[cfg(windows)]
    #[test]
    fn a_file_that_stays_locked_is_kept_and_nothing_is_left_beside_it() {
        use std::os::windows::fs::OpenOptionsExt;
        let root = tempfile::tempdir().unwrap();
        let path = root.path().join("config.toml");
        replace_file(&path, b"old").unwrap();
        let mut lock = Some(File::options().read(true).share_mode(0).open(&path).unwrap());
        replace_file(&path, b"new").unwrap_err();
        assert_eq!(fs::read_dir(root.path()).unwrap().count(), 1);
        assert_eq!(when_free(|| fs::read(&path).inspect_err(|_| lock = None)).unwrap(), b"old");
    }
}
