//! Detaching by a new session and a second fork.

use std::os::unix::process::CommandExt;
use std::path::Path;
use std::process::{Command, Stdio};
use std::{fs, io};

use super::Environment;

pub fn spawn(program: &Path, args: &[&str], environment: &Environment) -> io::Result<()> {
    let descriptors = fs::read_dir("/dev/fd").into_iter().flatten().flatten();
    let highest = descriptors.filter_map(|entry| entry.file_name().to_str()?.parse().ok()).max().unwrap_or(1023);
    let mut command = Command::new(program);
    command.args(args).env_clear().envs(environment).current_dir("/");
    command.stdin(Stdio::null()).stdout(Stdio::null()).stderr(Stdio::null());
    // SAFETY: the closure allocates nothing, and makes only calls that are allowed between fork and exec.
    unsafe {
        command.pre_exec(move || {
            // Marked, not closed: one of them is the pipe that reports a failed exec.
            for descriptor in 3..=highest {
                libc::fcntl(descriptor, libc::F_SETFD, libc::FD_CLOEXEC);
            }
            libc::setsid();
            match libc::fork() {
                -1 => Err(io::Error::last_os_error()),
                0 => Ok(()),
                _ => libc::_exit(0),
            }
        });
    }
    command.spawn()?.wait().map(drop)
}
