//! Detaching by `CreateProcessW`, since `std::process` hands every inheritable handle to the child.

use std::ffi::OsStr;
use std::os::windows::ffi::OsStrExt;
use std::path::Path;
use std::{env, io, ptr};

use windows_sys::Win32::Foundation::CloseHandle;
use windows_sys::Win32::System::Threading::{
    CREATE_BREAKAWAY_FROM_JOB, CREATE_NEW_PROCESS_GROUP, CREATE_NO_WINDOW, CREATE_UNICODE_ENVIRONMENT, CreateProcessW,
    PROCESS_INFORMATION, STARTF_USESTDHANDLES, STARTUPINFOW,
};

use super::{Environment, windows_command_line};

pub fn spawn(program: &Path, args: &[&str], environment: &Environment) -> io::Result<()> {
    let name = program.to_string_lossy();
    let line = windows_command_line([name.as_ref()].into_iter().chain(args.iter().copied()));
    let (application, variables) = (terminated(program), environment_block(environment));
    let folder = terminated(env::var_os("SystemRoot").unwrap_or_else(|| env::temp_dir().into()));
    let create = |flags: u32| {
        let mut line = terminated(&line);
        // Null streams, said outright: left unsaid, ours may be copied to the child although it inherits nothing.
        let startup =
            STARTUPINFOW { cb: size_of::<STARTUPINFOW>() as u32, dwFlags: STARTF_USESTDHANDLES, ..Default::default() };
        let mut process = PROCESS_INFORMATION::default();
        // SAFETY: every string is terminated and outlives the call, and the handles that it returns are ours to close.
        unsafe {
            let created = CreateProcessW(
                application.as_ptr(),
                line.as_mut_ptr(),
                ptr::null(),
                ptr::null(),
                0, // inherit no handles
                flags,
                variables.as_ptr().cast(),
                folder.as_ptr(),
                &startup,
                &mut process,
            );
            if created == 0 {
                return Err(io::Error::last_os_error());
            }
            CloseHandle(process.hThread);
            CloseHandle(process.hProcess);
        }
        Ok(())
    };
    // A hidden console, not none: with none, each git that the child runs would open a window.
    let flags = CREATE_NO_WINDOW | CREATE_NEW_PROCESS_GROUP | CREATE_UNICODE_ENVIRONMENT;
    // A job may end its processes along with the hook, and may forbid them to leave it.
    create(flags | CREATE_BREAKAWAY_FROM_JOB).or_else(|_| create(flags))
}

fn terminated(text: impl AsRef<OsStr>) -> Vec<u16> {
    text.as_ref().encode_wide().chain([0]).collect()
}

/// Terminated `name=value` strings, sorted without regard to case, as Windows wants them.
fn environment_block(environment: &Environment) -> Vec<u16> {
    let mut variables: Vec<_> = environment.iter().collect();
    variables.sort_by_key(|(name, _)| name.to_ascii_uppercase());
    let mut block = Vec::new();
    for (name, value) in variables {
        block.extend(name.encode_wide().chain([u16::from(b'=')]).chain(terminated(value)));
    }
    block.extend([0, 0]);
    block
}
