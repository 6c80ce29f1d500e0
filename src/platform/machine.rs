//! Facts about this computer and this process.

use std::env::consts::OS;
use std::path::{Path, PathBuf};
use std::sync::LazyLock;
use std::sync::atomic::{AtomicBool, Ordering};

use jiff::Timestamp;
use jiff::civil::Date;
use jiff::tz::TimeZone;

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

static IS_SHORT_RUN: AtomicBool = AtomicBool::new(false);

/// Whether the process ends so soon that freeing memory is wasted work.
pub fn is_short_run() -> bool {
    IS_SHORT_RUN.load(Ordering::Relaxed)
}

/// For a hook or a search, whose steps run one after another on threads of their own. glibc would give those separate heaps, and grow
/// each a page at a time.
pub fn expect_a_short_run() {
    IS_SHORT_RUN.store(true, Ordering::Relaxed);
    #[cfg(all(target_os = "linux", target_env = "gnu"))]
    // SAFETY: the calls have no precondition.
    unsafe {
        libc::mallopt(libc::M_ARENA_MAX, 1);
        libc::mallopt(libc::M_TOP_PAD, 4 << 20);
    }
}

/// The user's time zone.
pub fn local_zone() -> TimeZone {
    /// jiff first lists all of the system's zones, which takes a hook a tenth of its time.
    static READ_DIRECTLY: LazyLock<Option<TimeZone>> = LazyLock::new(|| {
        let named = std::env::var_os("TZ").map(|name| Path::new("/usr/share/zoneinfo").join(name));
        TimeZone::tzif("Local", &std::fs::read(named.unwrap_or("/etc/localtime".into())).ok()?).ok()
    });
    // A daemon must notice that the laptop has travelled.
    (cfg!(unix) && is_short_run()).then(|| READ_DIRECTLY.clone()).flatten().unwrap_or_else(TimeZone::system)
}

pub fn local_date(time: Timestamp) -> Date {
    time.to_zoned_datetime(local_zone()).date()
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

/// FSEvents keeps no order under load, so the return of one event says nothing of those before it.
pub const WATCHER_KEEPS_ORDER: bool = !cfg!(target_os = "macos");

/// Where a home goes that `BRAIN_HOME` does not name. `usual` is the system's place for an application's data.
pub fn default_home(usual: &Path, profile: &Path) -> PathBuf {
    home_on(OS, usual, profile)
}

/// What a child of Claude Desktop makes under `AppData` goes to a private store, which terminals do not see and an uninstall
/// removes. A home that is there already stays, since its key belongs to its path.
fn home_on(system: &str, usual: &Path, profile: &Path) -> PathBuf {
    let outside = profile.join(".brain");
    let is_in_use = |home: &Path| home.join("config.toml").exists();
    if system == "windows" && (is_in_use(&outside) || !is_in_use(usual)) { outside } else { usual.to_owned() }
}

/// How to let other devices reach brain through this system's firewall.
pub fn firewall_advice(port: u16) -> String {
    format!("A firewall may block UDP port {port}: {}.", firewall_remedy(OS, port))
}

fn firewall_remedy(system: &str, port: u16) -> String {
    match system {
        "windows" => "allow brain.exe on private networks under Windows Security > Firewall > Allow an app. \
            A prompt that was cancelled has left a rule that blocks it: delete that under Advanced settings > Inbound Rules"
            .into(),
        "macos" => "allow incoming connections for brain under System Settings > Network > Firewall. \
            The background service also needs Privacy & Security > Local Network, which Terminal does not"
            .into(),
        _ => format!("open the port, for example with `sudo ufw allow {port}/udp`"),
    }
}

/// What to do when the system refuses brain a folder.
pub fn access_advice() -> &'static str {
    access_remedy(OS)
}

fn access_remedy(system: &str) -> &'static str {
    match system {
        "macos" => {
            "allow brain that folder under System Settings > Privacy & Security > Files & Folders, or Full Disk Access. \
            macOS forgets that at each upgrade of brain: remove brain from the list, and allow it again"
        }
        "windows" => "check its permissions, and Windows Security > Ransomware protection > Controlled folder access",
        _ => "check its owner and its permissions",
    }
}

/// Where an organisation puts the settings that hold for every user of Claude Code.
pub fn claude_policy_folder() -> &'static std::path::Path {
    std::path::Path::new(match std::env::consts::OS {
        "windows" => r"C:\Program Files\ClaudeCode",
        "macos" => "/Library/Application Support/ClaudeCode",
        _ => "/etc/claude-code",
    })
}

/// Whether typing can be hidden. An older Git Bash gives a pipe that passes for a terminal, while the console is one that
/// nobody sees.
pub fn stdin_is_console() -> bool {
    #[cfg(windows)]
    {
        use std::os::windows::io::AsRawHandle;
        // SAFETY: the call only writes the mode, and fails for a handle that is no console's.
        unsafe { windows_sys::Win32::System::Console::GetConsoleMode(std::io::stdin().as_raw_handle(), &mut 0) != 0 }
    }
    #[cfg(not(windows))]
    std::io::IsTerminal::is_terminal(&std::io::stdin())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_new_home_on_windows_is_outside_appdata_and_an_old_one_stays() {
        let profile = tempfile::tempdir().unwrap();
        let (usual, outside) = (profile.path().join("AppData/Local/brain/data"), profile.path().join(".brain"));
        let home = |system| home_on(system, &usual, profile.path());
        assert_eq!((home("windows"), home("linux")), (outside.clone(), usual.clone()));
        for (used, expected) in [(&usual, &usual), (&outside, &outside)] {
            std::fs::create_dir_all(used).unwrap();
            std::fs::write(used.join("config.toml"), "").unwrap();
            assert_eq!(&home("windows"), expected);
        }
    }

    #[test]
    fn advice_names_each_systems_own_obstacle() {
        assert!(firewall_remedy("windows", 1).contains("cancelled"));
        assert!(firewall_remedy("macos", 1).contains("Local Network"));
        assert!(access_remedy("macos").contains("Privacy & Security"));
        assert!(access_remedy("macos").contains("each upgrade"));
    }
}
