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
pub fn listen<L>(home: &Path, create: impl FnOnce(ListenerOptions<'static>) -> io::Result<L>) -> io::Result<L> {
    let options = ListenerOptions::new().name(socket_name(home)?).try_overwrite(true);
    #[cfg(windows)]
    let options = {
        use interprocess::os::windows::local_socket::ListenerOptionsExt;
        use interprocess::os::windows::security_descriptor::SecurityDescriptor;
        // Not "the owner": what an administrator's terminal starts is owned by a group that the user's hooks lack.
        let only_user = widestring::U16CString::from_str_truncate(format!("D:P(A;;GA;;;{})", user_sid()?));
        options.security_descriptor(SecurityDescriptor::deserialize(&only_user)?)
    };
    let listener = create(options)?;
    // The folder already shuts others out.
    #[cfg(unix)]
    std::fs::set_permissions(home.join("socket"), std::os::unix::fs::PermissionsExt::from_mode(0o600)).ok();
    Ok(listener)
}

/// The account that runs this process, as `S-1-5-…`.
#[cfg(windows)]
fn user_sid() -> io::Result<String> {
    use std::os::windows::io::{AsRawHandle, FromRawHandle, OwnedHandle};
    use std::ptr;

    use windows_sys::Win32::Foundation::LocalFree;
    use windows_sys::Win32::Security::Authorization::ConvertSidToStringSidW;
    use windows_sys::Win32::Security::{
        GetTokenInformation, SECURITY_MAX_SID_SIZE, TOKEN_QUERY, TOKEN_USER, TokenUser,
    };
    use windows_sys::Win32::System::Threading::{GetCurrentProcess, OpenProcessToken};

    #[repr(C)]
    struct User(TOKEN_USER, [u8; SECURITY_MAX_SID_SIZE as usize]);

    let checked = |result| if result == 0 { Err(io::Error::last_os_error()) } else { Ok(()) };
    let (mut token, mut text, mut size) = (ptr::null_mut(), ptr::null_mut(), size_of::<User>() as u32);
    let mut user = User(TOKEN_USER::default(), [0; _]);
    // SAFETY: `user` has room for the longest SID, which it points into. The token and the text are ours to free.
    unsafe {
        checked(OpenProcessToken(GetCurrentProcess(), TOKEN_QUERY, &mut token))?;
        let token = OwnedHandle::from_raw_handle(token);
        checked(GetTokenInformation(token.as_raw_handle(), TokenUser, (&raw mut user).cast(), size, &mut size))?;
        checked(ConvertSidToStringSidW(user.0.User.Sid, &mut text))?;
        let sid = widestring::U16CStr::from_ptr_str(text).to_string_lossy();
        LocalFree(text.cast());
        Ok(sid)
    }
}
