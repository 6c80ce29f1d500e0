//! The entry that makes this system start the daemon at login, with no administrator.

use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::{env, fs};

use anyhow::{Context, Result, ensure};

use super::{own_program, replace_file};

mod definition;
#[cfg(test)]
mod tests;

const INHERITED: [&str; 11] = [
    "BRAIN_NETWORK",
    "HTTPS_PROXY",
    "https_proxy",
    "HTTP_PROXY",
    "http_proxy",
    "ALL_PROXY",
    "all_proxy",
    "NO_PROXY",
    "no_proxy",
    "SSL_CERT_FILE",
    "SSL_CERT_DIR",
];
const TOOL_TAKES: std::time::Duration = std::time::Duration::from_secs(60);
const RUN_KEY: &str = r"HKCU\Software\Microsoft\Windows\CurrentVersion\Run";

#[derive(Clone, Copy, PartialEq)]
enum Manager {
    Systemd,
    Launchd,
    /// Windows runs the entry at login and does not watch over it.
    RunKey,
}

pub struct LoginService {
    manager: Manager,
    /// Differs for each home, so that each vault has its own.
    name: String,
    /// Where the manager reads definitions.
    folder: PathBuf,
    program: String,
    home: String,
    /// Where the manager's tool is found, and where the daemon will find git.
    search_path: String,
    /// The network mode and the proxy, which the manager would not pass on.
    inherited: Vec<(String, String)>,
}

impl LoginService {
    pub fn new(home: &Path) -> Result<Self> {
        let user = directories::BaseDirs::new().context("this account has no home folder")?;
        let (manager, folder) = match env::consts::OS {
            "windows" => (Manager::RunKey, PathBuf::new()),
            "macos" => (Manager::Launchd, user.home_dir().join("Library/LaunchAgents")),
            _ => (Manager::Systemd, user.config_dir().join("systemd/user")),
        };
        let home = plain_path(home)?;
        Ok(Self {
            manager,
            name: format!("brain-{}", home_tag(&home)),
            folder,
            program: plain_path(&own_program()?)?,
            home,
            search_path: env::var("PATH").unwrap_or_default(),
            inherited: INHERITED.iter().filter_map(|&name| Some((name.to_owned(), env::var(name).ok()?))).collect(),
        })
    }

    /// Where the entry is, for people.
    pub fn place(&self) -> String {
        match self.manager {
            Manager::RunKey => format!(r"{RUN_KEY}\{}", self.name),
            _ => self.file().display().to_string(),
        }
    }

    pub fn is_installed(&self) -> bool {
        match self.manager {
            Manager::RunKey => self.tool(&["query", RUN_KEY, "/v", &self.name]).is_ok(),
            _ => self.file().is_file(),
        }
    }

    /// Whether the entry starts this very program, and not one that has since moved.
    pub fn is_current(&self) -> bool {
        let holds = |program: String| fs::read_to_string(self.file()).is_ok_and(|text| text.contains(&program));
        match self.manager {
            Manager::Systemd => holds(definition::systemd_word(&self.program)),
            Manager::Launchd => holds(definition::plist_string(&self.program)),
            Manager::RunKey => definition::run_line(self).is_ok_and(|line| run_value(&self.name) == Some(line)),
        }
    }

    /// Whether starting and stopping must go through the system's manager.
    pub fn is_supervised(&self) -> bool {
        self.manager != Manager::RunKey && self.is_installed()
    }

    /// Registers the entry, and does not start it.
    pub fn install(&self) -> Result<()> {
        match self.manager {
            Manager::RunKey => {
                let line = definition::run_line(self)?;
                self.tool(&["add", RUN_KEY, "/v", &self.name, "/t", "REG_SZ", "/d", &line, "/f"])
            }
            Manager::Launchd => self.write(&definition::plist(self)),
            Manager::Systemd => {
                self.write(&definition::unit(self))?;
                let enabled = self.tool(&["daemon-reload"]).and_then(|()| self.tool(&["enable", &self.unit()]));
                // A unit that systemd never took must not pass for an installed service.
                enabled.inspect_err(|_| drop(fs::remove_file(self.file())))
            }
        }
    }

    pub fn uninstall(&self) -> Result<()> {
        if self.manager == Manager::RunKey {
            return self.tool(&["delete", RUN_KEY, "/v", &self.name, "/f"]);
        }
        // Without its file the entry is gone, whether or not systemd can be reached.
        let tell_systemd = |args: &[&str]| self.manager == Manager::Systemd && self.tool(args).is_ok();
        tell_systemd(&["disable", &self.unit()]);
        fs::remove_file(self.file()).with_context(|| format!("cannot remove {}", self.place()))?;
        tell_systemd(&["daemon-reload"]);
        Ok(())
    }

    pub fn start(&self) -> Result<()> {
        match self.manager {
            Manager::Systemd => self.tool(&["start", &self.unit()]),
            Manager::Launchd if self.is_loaded() => self.tool(&["kickstart", &self.agent()]),
            Manager::Launchd => self.tool(&["bootstrap", &launchd_domain(), &self.place()]),
            Manager::RunKey => Ok(()),
        }
    }

    /// Stops it until the next login.
    pub fn stop(&self) -> Result<()> {
        match self.manager {
            Manager::Systemd => self.tool(&["stop", &self.unit()]),
            Manager::Launchd if self.is_loaded() => self.tool(&["bootout", &self.agent()]),
            Manager::Launchd | Manager::RunKey => Ok(()),
        }
    }

    fn unit(&self) -> String {
        format!("{}.service", self.name)
    }

    fn agent(&self) -> String {
        format!("{}/{}", launchd_domain(), self.name)
    }

    fn is_loaded(&self) -> bool {
        self.tool(&["print", &self.agent()]).is_ok()
    }

    fn file(&self) -> PathBuf {
        self.folder.join(if self.manager == Manager::Launchd { format!("{}.plist", self.name) } else { self.unit() })
    }

    fn write(&self, definition: &str) -> Result<()> {
        fs::create_dir_all(&self.folder)
            .and_then(|()| replace_file(&self.file(), definition.as_bytes()))
            .with_context(|| format!("cannot write {}", self.place()))
    }

    fn tool(&self, args: &[&str]) -> Result<()> {
        let (tool, scope) = match self.manager {
            Manager::Systemd => ("systemctl", Some("--user")),
            Manager::Launchd => ("launchctl", None),
            Manager::RunKey => ("reg.exe", None),
        };
        let mut command = Command::new(tool);
        command.env("PATH", &self.search_path).args(scope).args(args).stdin(Stdio::null());
        let output = crate::deadline::within(TOOL_TAKES, move || Ok(command.output()?));
        let output = output.with_context(|| format!("cannot run {tool}"))?;
        let complaint = String::from_utf8_lossy(&output.stderr);
        ensure!(output.status.success(), "`{tool} {}` failed: {}", args[0], complaint.trim());
        Ok(())
    }
}

/// A short name that tells one home from another.
pub fn home_tag(home: &str) -> String {
    blake3::hash(home.as_bytes()).to_hex()[..8].to_owned()
}

/// A path as other programs' configuration can hold it.
pub fn plain_path(path: &Path) -> Result<String> {
    let tidy: PathBuf = path.components().collect();
    let text = tidy.to_str().filter(|text| !text.contains(char::is_control));
    Ok(text.with_context(|| format!("{path:?} is not plain Unicode text; rename that folder"))?.to_owned())
}

/// Read directly, since `reg.exe` prints in a code page that may lack the path's letters.
#[cfg(windows)]
fn run_value(name: &str) -> Option<String> {
    use widestring::{U16CStr, U16CString};
    use windows_sys::Win32::System::Registry::{HKEY_CURRENT_USER, RRF_RT_REG_SZ, RegGetValueW};

    let [key, name] = [RUN_KEY.strip_prefix(r"HKCU\")?, name].map(U16CString::from_str_truncate);
    let mut text = [0u16; definition::LONGEST_RUN_LINE + 2];
    let mut size = size_of_val(&text) as u32;
    // SAFETY: both strings are terminated, and the size is the buffer's.
    let error = unsafe {
        let (kind, text) = (std::ptr::null_mut(), text.as_mut_ptr().cast());
        RegGetValueW(HKEY_CURRENT_USER, key.as_ptr(), name.as_ptr(), RRF_RT_REG_SZ, kind, text, &mut size)
    };
    U16CStr::from_slice_truncate(&text).ok().filter(|_| error == 0)?.to_string().ok()
}

#[cfg(not(windows))]
fn run_value(_name: &str) -> Option<String> {
    None
}

fn launchd_domain() -> String {
    // SAFETY: getuid takes nothing and cannot fail.
    #[cfg(unix)]
    let user = unsafe { libc::getuid() };
    #[cfg(not(unix))]
    let user = 0;
    format!("gui/{user}")
}
