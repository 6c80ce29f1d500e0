//! A child process and all that it starts, ended as one.

use std::io;
use std::process::{Child, Command};

/// The tree has no terminal to prompt on, and it ends if this process dies first.
/// Dropping the value lets it go: ssh and credential helpers leave caches running on purpose.
pub struct ProcessTree(imp::Tree);

impl ProcessTree {
    pub fn spawn(command: &mut Command) -> io::Result<(Child, Self)> {
        imp::Tree::spawn(command).map(|(child, tree)| (child, Self(tree)))
    }

    pub fn end(&self) {
        self.0.end();
    }
}

#[cfg(unix)]
mod imp {
    use std::io::{self, Write};
    use std::os::fd::AsRawFd;
    use std::os::unix::process::CommandExt;
    use std::process::{Child, Command, Stdio};
    use std::time::Duration;

    /// It is told the group, and then its input closes only when we die, however we die.
    const KEEPER: &str =
        r#"read -r group || exit; read -r _; kill -s TERM -- "-$group" && sleep 1 && kill -s KILL -- "-$group""#;

    pub struct Tree {
        group: libc::pid_t,
        keeper: Child,
    }

    impl Tree {
        pub fn spawn(command: &mut Command) -> io::Result<(Child, Self)> {
            let mut keeper = Command::new("/bin/sh");
            keeper.args(["-c", KEEPER]).process_group(0);
            keeper.stdin(Stdio::piped()).stdout(Stdio::null()).stderr(Stdio::null());
            let keeper = keeper.spawn().map_err(|error| io::Error::other(format!("cannot start /bin/sh: {error}")))?;
            let mut tree = Self { group: 0, keeper };
            let pipe = tree.keeper.stdin.as_ref().map_or(-1, AsRawFd::as_raw_fd);
            // The child gives its own id to the keeper, so that there is no moment at which it runs unwatched.
            let enlist = move || {
                let mut line = io::Cursor::new([0u8; 16]);
                writeln!(line, "{}", std::process::id())?;
                let length = line.position() as usize;
                // SAFETY: the pipe is open until exec, and the buffer holds `length` bytes.
                let failed =
                    unsafe { libc::setsid() < 0 || libc::write(pipe, line.get_ref().as_ptr().cast(), length) < 0 };
                if failed { Err(io::Error::last_os_error()) } else { Ok(()) }
            };
            // SAFETY: the closure takes no lock and allocates nothing.
            let child = unsafe { command.pre_exec(enlist) }.spawn()?;
            tree.group = child.id().cast_signed();
            Ok((child, tree))
        }

        pub fn end(&self) {
            // SAFETY: the call takes no pointers, and the group is the child's own.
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

    use windows_sys::Win32::System::Diagnostics::ToolHelp::{
        CreateToolhelp32Snapshot, TH32CS_SNAPTHREAD, THREADENTRY32, Thread32First, Thread32Next,
    };
    use windows_sys::Win32::System::JobObjects::{
        AssignProcessToJobObject, CreateJobObjectW, JOB_OBJECT_LIMIT_KILL_ON_JOB_CLOSE,
        JOBOBJECT_EXTENDED_LIMIT_INFORMATION, JobObjectExtendedLimitInformation, SetInformationJobObject,
        TerminateJobObject,
    };
    use windows_sys::Win32::System::Threading::{
        CREATE_NO_WINDOW, CREATE_SUSPENDED, OpenThread, ResumeThread, THREAD_SUSPEND_RESUME,
    };

    pub struct Tree {
        job: OwnedHandle,
    }

    fn checked(result: i32) -> io::Result<()> {
        if result == 0 { Err(io::Error::last_os_error()) } else { Ok(()) }
    }

    fn owned(handle: *mut std::ffi::c_void) -> io::Result<OwnedHandle> {
        checked(i32::from(!handle.is_null() && handle as isize != -1))?;
        // SAFETY: the handle is new and valid, and nothing else owns it.
        Ok(unsafe { OwnedHandle::from_raw_handle(handle) })
    }

    /// The standard library keeps no handle of a child's thread.
    fn resume(process: u32) -> io::Result<()> {
        let mut entry = THREADENTRY32 { dwSize: size_of::<THREADENTRY32>() as u32, ..THREADENTRY32::default() };
        // SAFETY: each handle is open while it is used, and `entry` has its size set.
        unsafe {
            let threads = owned(CreateToolhelp32Snapshot(TH32CS_SNAPTHREAD, 0))?;
            checked(Thread32First(threads.as_raw_handle(), &raw mut entry))?;
            while entry.th32OwnerProcessID != process {
                checked(Thread32Next(threads.as_raw_handle(), &raw mut entry))?;
            }
            let thread = owned(OpenThread(THREAD_SUSPEND_RESUME, 0, entry.th32ThreadID))?;
            checked(i32::from(ResumeThread(thread.as_raw_handle()) != u32::MAX))
        }
    }

    impl Tree {
        pub fn spawn(command: &mut Command) -> io::Result<(Child, Self)> {
            // SAFETY: both arguments may be null.
            let tree = Self { job: owned(unsafe { CreateJobObjectW(ptr::null(), ptr::null()) })? };
            let job = tree.job.as_raw_handle();
            tree.limit(JOB_OBJECT_LIMIT_KILL_ON_JOB_CLOSE)?;
            // Suspended, so that it starts nothing before it is in the job.
            let mut child = command.creation_flags(CREATE_NO_WINDOW | CREATE_SUSPENDED).spawn()?;
            // SAFETY: both handles are open.
            let assigned = checked(unsafe { AssignProcessToJobObject(job, child.as_raw_handle()) });
            if let Err(error) = assigned.and_then(|()| resume(child.id())) {
                let _ = child.kill();
                let _ = child.wait();
                return Err(error);
            }
            Ok((child, tree))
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

    #[test]
    fn a_grandchild_ends_with_the_tree() {
        use std::io::Read;
        use std::process::Stdio;

        let mut command = Command::new("cmd.exe");
        command.args(["/d", "/c", "cmd.exe", "/d", "/k"]).stdin(Stdio::piped()).stdout(Stdio::piped());
        let (mut child, tree) = Tree::spawn(&mut command).unwrap();
        let (_open_input, mut output) = (child.stdin.take(), child.stdout.take().unwrap());
        // The inner shell shows its prompt, and holds the pipe for as long as it lives.
        output.read_exact(&mut [0]).unwrap();
        tree.end();
        output.read_to_end(&mut Vec::new()).unwrap();
        assert_eq!(child.wait().unwrap().code(), Some(1));
    }
}
