//! A child process and all that it starts, ended as one.

use std::io;
use std::process::{Child, Command};

/// The tree has no terminal to prompt on, and it ends if this process dies first.
/// Dropping the value lets it go: ssh and credential helpers leave caches running on purpose.
pub struct ProcessTree(imp::Tree);

impl ProcessTree {
    pub fn spawn(command: &mut Command) -> io::Result<(Child, Self)> {
        imp::isolate(command);
        let mut child = command.spawn()?;
        match imp::Tree::around(&child) {
            Ok(tree) => Ok((child, Self(tree))),
            Err(error) => {
                let _ = child.kill();
                let _ = child.wait();
                Err(io::Error::other(format!("cannot watch over a child process: {error}")))
            }
        }
    }

    pub fn end(&self) {
        self.0.end();
    }
}

#[cfg(unix)]
mod imp {
    use std::io;
    use std::os::unix::process::CommandExt;
    use std::process::{Child, Command, Stdio};
    use std::time::Duration;

    /// Its input closes only when we die, however we die.
    const KEEPER: &str = r#"read -r _; kill -s TERM -- "-$1" && sleep 1 && kill -s KILL -- "-$1""#;

    pub struct Tree {
        group: libc::pid_t,
        keeper: Child,
    }

    pub fn isolate(command: &mut Command) {
        // SAFETY: setsid may be called between fork and exec.
        unsafe { command.pre_exec(|| if libc::setsid() < 0 { Err(io::Error::last_os_error()) } else { Ok(()) }) };
    }

    impl Tree {
        pub fn around(child: &Child) -> io::Result<Self> {
            let mut keeper = Command::new("/bin/sh");
            keeper.args(["-c", KEEPER, "sh", &child.id().to_string()]).process_group(0);
            keeper.stdin(Stdio::piped()).stdout(Stdio::null()).stderr(Stdio::null());
            Ok(Self { group: child.id().cast_signed(), keeper: keeper.spawn()? })
        }

        pub fn end(&self) {
            // SAFETY: the call takes no pointers, and the group is the one that `isolate` made.
            let signal = |signal| unsafe { libc::killpg(self.group, signal) };
            // A moment's notice lets git remove its lock files.
            signal(libc::SIGTERM);
            std::thread::sleep(Duration::from_millis(50));
            signal(libc::SIGKILL);
        }
    }

    impl Drop for Tree {
        fn drop(&mut self) {
            let _ = self.keeper.kill();
            let _ = self.keeper.wait();
        }
    }
}

#[cfg(windows)]
mod imp {
    use std::os::windows::io::{AsRawHandle, FromRawHandle, OwnedHandle};
    use std::os::windows::process::CommandExt;
    use std::process::{Child, Command};
    use std::{io, ptr};

    use windows_sys::Win32::System::JobObjects::{
        AssignProcessToJobObject, CreateJobObjectW, JOB_OBJECT_LIMIT_KILL_ON_JOB_CLOSE,
        JOBOBJECT_EXTENDED_LIMIT_INFORMATION, JobObjectExtendedLimitInformation, SetInformationJobObject,
        TerminateJobObject,
    };
    use windows_sys::Win32::System::Threading::CREATE_NO_WINDOW;

    pub struct Tree {
        job: OwnedHandle,
    }

    pub fn isolate(command: &mut Command) {
        command.creation_flags(CREATE_NO_WINDOW);
    }

    fn checked(result: i32) -> io::Result<()> {
        if result == 0 { Err(io::Error::last_os_error()) } else { Ok(()) }
    }

    impl Tree {
        pub fn around(child: &Child) -> io::Result<Self> {
            // SAFETY: both arguments may be null.
            let job = unsafe { CreateJobObjectW(ptr::null(), ptr::null()) };
            if job.is_null() {
                return Err(io::Error::last_os_error());
            }
            // SAFETY: the handle is new, and nothing else owns it.
            let tree = Self { job: unsafe { OwnedHandle::from_raw_handle(job) } };
            tree.limit(JOB_OBJECT_LIMIT_KILL_ON_JOB_CLOSE)?;
            // SAFETY: both handles are open.
            checked(unsafe { AssignProcessToJobObject(job, child.as_raw_handle()) })?;
            Ok(tree)
        }

        pub fn end(&self) {
            // SAFETY: the handle is open.
            unsafe { TerminateJobObject(self.job.as_raw_handle(), 1) };
        }

        fn limit(&self, flags: u32) -> io::Result<()> {
            let mut limits = JOBOBJECT_EXTENDED_LIMIT_INFORMATION::default();
            limits.BasicLimitInformation.LimitFlags = flags;
            let (job, size) = (self.job.as_raw_handle(), size_of_val(&limits) as u32);
            // SAFETY: the pointer and the size describe `limits`, which outlives the call.
            checked(unsafe {
                SetInformationJobObject(job, JobObjectExtendedLimitInformation, (&raw const limits).cast(), size)
            })
        }
    }

    impl Drop for Tree {
        fn drop(&mut self) {
            let _ = self.limit(0);
        }
    }
}
