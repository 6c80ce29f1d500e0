//! The local socket or named pipe, which only its user can open.

use std::io;
use std::path::Path;

use interprocess::local_socket::{ListenerOptions, Name};

#[cfg(unix)]
pub fn socket_name(home: &Path) -> io::Result<Name<'static>> {
    use std::os::unix::fs::{DirBuilderExt, MetadataExt};

    use interprocess::local_socket::{GenericFilePath, ToFsName};

    /// What `sockaddr_un` holds on macOS, which allows the least.
    const MAX_PATH_BYTES: usize = 103;
    let mut path = home.join("socket");
    if path.as_os_str().len() > MAX_PATH_BYTES {
        let owner = std::fs::metadata(home)?.uid();
        let folder = Path::new("/tmp").join(format!("brain-{owner}"));
        std::fs::DirBuilder::new().mode(0o700).recursive(true).create(&folder)?;
        let made = std::fs::symlink_metadata(&folder)?;
        if !made.is_dir() || made.uid() != owner || made.mode() & 0o077 != 0 {
            return Err(io::Error::other(format!("{} is not this user's alone; remove it", folder.display())));
        }
        path = folder.join(label(home)?);
    }
    path.to_fs_name::<GenericFilePath>()
}

#[cfg(windows)]
pub fn socket_name(home: &Path) -> io::Result<Name<'static>> {
    use interprocess::local_socket::{GenericNamespaced, ToNsName};
    format!("brain-{}", label(home)?).to_ns_name::<GenericNamespaced>()
}

fn label(home: &Path) -> io::Result<String> {
    Ok(blake3::hash(dunce::canonicalize(home)?.as_os_str().as_encoded_bytes()).to_hex()[..32].to_owned())
}

/// The caller holds the lock, so a socket that is still there is a dead process's.
pub fn listen(home: &Path) -> io::Result<interprocess::local_socket::tokio::Listener> {
    let options = ListenerOptions::new().name(socket_name(home)?).try_overwrite(true);
    #[cfg(windows)]
    let options = {
        use interprocess::os::windows::local_socket::ListenerOptionsExt;
        use interprocess::os::windows::security_descriptor::SecurityDescriptor;
        options.security_descriptor(SecurityDescriptor::deserialize(widestring::u16cstr!("D:P(A;;GA;;;OW)"))?)
    };
    let listener = options.create_tokio()?;
    // The folder already shuts others out.
    #[cfg(unix)]
    std::fs::set_permissions(home.join("socket"), std::os::unix::fs::PermissionsExt::from_mode(0o600)).ok();
    Ok(listener)
}
