//! Facts about this computer and this process.

/// What tells this installation of the system from any other. Empty where nothing does.
pub fn machine_id() -> Vec<u8> {
    #[cfg(target_os = "macos")]
    {
        let mut id = [0u8; 16];
        let wait = libc::timespec { tv_sec: 1, tv_nsec: 0 };
        // SAFETY: the buffer has the 16 bytes that the call fills.
        unsafe { libc::gethostuuid(id.as_mut_ptr(), &wait) };
        id.to_vec()
    }
    // Unlike a Mac's, a Windows computer's name does not follow the network.
    #[cfg(windows)]
    return gethostname::gethostname().into_encoded_bytes();
    #[cfg(not(any(windows, target_os = "macos")))]
    std::fs::read("/etc/machine-id").unwrap_or_default()
}

/// Hands freed memory back to the system, which glibc does not do by itself.
pub fn release_memory() {
    #[cfg(all(target_os = "linux", target_env = "gnu"))]
    // SAFETY: the call has no precondition.
    unsafe {
        libc::malloc_trim(0);
    }
}

/// Lets all other work go first. On Linux that holds for this thread and those that it starts from now on.
pub fn lower_priority() {
    #[cfg(unix)]
    // SAFETY: the call has no precondition.
    unsafe {
        libc::setpriority(libc::PRIO_PROCESS, 0, 19);
    }
    #[cfg(windows)]
    // SAFETY: the handle of the current process is always valid.
    unsafe {
        use windows_sys::Win32::System::Threading::{BELOW_NORMAL_PRIORITY_CLASS, GetCurrentProcess, SetPriorityClass};
        SetPriorityClass(GetCurrentProcess(), BELOW_NORMAL_PRIORITY_CLASS);
    }
}

/// How to let other devices reach brain through this system's firewall.
pub fn firewall_advice(port: u16) -> String {
    let remedy = if cfg!(windows) {
        "allow brain.exe on private networks under Windows Security > Firewall > Allow an app".to_owned()
    } else if cfg!(target_os = "macos") {
        "allow incoming connections for brain under System Settings > Network > Firewall".to_owned()
    } else {
        format!("open the port, for example with `sudo ufw allow {port}/udp`")
    };
    format!("A firewall may block UDP port {port}: {remedy}.")
}
