//! Unix permission bits. Windows has none: a file there takes its access from its folder.

use std::fs::{File, Metadata};
use std::io;
use std::path::Path;

#[cfg(unix)]
pub fn permission_bits(metadata: &Metadata) -> Option<u32> {
    Some(std::os::unix::fs::MetadataExt::mode(metadata) & 0o777)
}

#[cfg(unix)]
pub fn set_permission_bits(path: &Path, bits: u32) -> io::Result<()> {
    std::fs::set_permissions(path, std::os::unix::fs::PermissionsExt::from_mode(bits))
}

/// Makes a file that never has more than these permissions, and fails if there is one.
#[cfg(unix)]
pub fn create_with_bits(path: &Path, bits: u32) -> io::Result<File> {
    std::os::unix::fs::OpenOptionsExt::mode(File::options().write(true).create_new(true), bits).open(path)
}

#[cfg(windows)]
pub fn permission_bits(_: &Metadata) -> Option<u32> {
    None
}

#[cfg(windows)]
pub fn set_permission_bits(_: &Path, _: u32) -> io::Result<()> {
    Ok(())
}

#[cfg(windows)]
pub fn create_with_bits(path: &Path, _: u32) -> io::Result<File> {
    File::create_new(path)
}
