//! Real `brain` processes, each device with a throw-away home and confined to loopback.

use std::collections::BTreeMap;
use std::ffi::OsStr;
use std::fs;
use std::io::{BufRead, BufReader, Write};
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Output, Stdio};
use std::time::{Duration, Instant, SystemTime};

use serde_json::Value;
use tempfile::TempDir;

pub const BRAIN: &str = env!("CARGO_BIN_EXE_brain");
pub const SHOP: &str = "# Shop\n\nSells tea.\n\nOpens at nine.\n";

pub struct Device {
    pub name: String,
    pub home: PathBuf,
    pub vault: PathBuf,
    pub state: PathBuf,
    _root: TempDir,
}

/// A process that is killed when the test ends, however it ends.
pub struct Running(pub Child);

impl Drop for Running {
    fn drop(&mut self) {
        let _ = self.0.kill();
        let _ = self.0.wait();
    }
}

impl Device {
    pub fn new(name: &str) -> Self {
        let root = TempDir::with_prefix("brain-").unwrap();
        let home = dunce::canonicalize(root.path()).unwrap();
        let (vault, state) = (home.join("Мой vault"), home.join("state"));
        fs::create_dir(&vault).unwrap();
        Self { name: name.into(), home, vault, state, _root: root }
    }

    /// Any program, with this device's environment and nothing of the machine's.
    pub fn program(&self, program: impl AsRef<OsStr>) -> Command {
        let mut command = Command::new(program);
        command.env_clear().current_dir(&self.home).stdin(Stdio::null());
        for name in ["PATH", "SystemRoot"] {
            command.envs(std::env::var_os(name).map(|value| (name, value)));
        }
        command
            .env("HOME", &self.home)
            .env("USERPROFILE", &self.home)
            .env("CLAUDE_CONFIG_DIR", self.home.join(".claude"))
            .env("BRAIN_HOME", &self.state)
            .env("BRAIN_NETWORK", "loopback")
            .env("BRAIN_AUTOSTART", "0");
        command
    }

    pub fn command(&self, args: &[&str]) -> Command {
        let mut command = self.program(BRAIN);
        command.args(args);
        command
    }

    /// The stdout of a command that must succeed.
    #[track_caller]
    pub fn run(&self, args: &[&str]) -> String {
        succeeded(self.command(args).output().unwrap())
    }

    #[track_caller]
    pub fn run_with_input(&self, args: &[&str], input: &str) -> String {
        succeeded(self.try_with_input(args, input))
    }

    pub fn try_with_input(&self, args: &[&str], input: &str) -> Output {
        let mut command = self.command(args);
        command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped());
        let mut child = command.spawn().unwrap();
        // A command that refuses its arguments may have ended before it is given its input.
        if let Err(error) = child.stdin.take().unwrap().write_all(input.as_bytes()) {
            assert_eq!(error.kind(), std::io::ErrorKind::BrokenPipe);
        }
        child.wait_with_output().unwrap()
    }

    /// The stderr of a command that must exit 1.
    #[track_caller]
    pub fn fail(&self, args: &[&str]) -> String {
        let output = self.command(args).output().unwrap();
        assert_eq!(output.status.code(), Some(1), "{args:?}: {output:?}");
        String::from_utf8(output.stderr).unwrap()
    }

    #[track_caller]
    pub fn json(&self, args: &[&str]) -> Value {
        serde_json::from_str(&self.run(&[args, &["--json"]].concat())).unwrap()
    }

    /// Runs git in the vault.
    #[track_caller]
    pub fn git(&self, args: &[&str]) -> String {
        let mut git = self.program("git");
        git.args(["-c", "user.name=test", "-c", "user.email=test@example.invalid"]);
        succeeded(git.args(args).current_dir(&self.vault).output().unwrap())
    }

    #[track_caller]
    pub fn init(&self) {
        self.run(&["init", utf8(&self.vault), "--name", &self.name]);
    }

    /// Starts `brain pair`, and returns it with its code.
    pub fn invitation(&self) -> (Running, String) {
        let mut command = self.command(&["pair", "--json"]);
        let mut host = Running(command.stdout(Stdio::piped()).spawn().unwrap());
        let mut line = String::new();
        BufReader::new(host.0.stdout.as_mut().unwrap()).read_line(&mut line).unwrap();
        let shown: Value = serde_json::from_str(&line).unwrap();
        (host, shown["code"].as_str().unwrap().to_owned())
    }

    /// Pairs, and returns the joiner's report.
    #[track_caller]
    pub fn invite(&self, joiner: &Device) -> Value {
        let (mut host, code) = self.invitation();
        let report = joiner.json(&["pair", &code, "--vault", utf8(&joiner.vault), "--name", &joiner.name]);
        assert!(host.0.wait().unwrap().success());
        report
    }

    /// Takes in local edits while every peer is off.
    #[track_caller]
    pub fn record(&self) -> Value {
        self.json(&["sync", "--once", "--timeout", "100ms"])
    }

    /// Runs the daemon until the result is dropped.
    pub fn online(&self) -> Running {
        let mut command = self.command(&["sync"]);
        let daemon = Running(command.stdout(Stdio::null()).stderr(Stdio::null()).spawn().unwrap());
        wait_until("the daemon runs", || self.json(&["status"])["daemon"] == true);
        daemon
    }

    /// Saves a file as if a minute ago, so that nothing waits for a typist.
    pub fn write(&self, path: &str, content: impl AsRef<[u8]>) {
        self.type_in(path, content);
        if let Ok(file) = fs::File::options().write(true).open(self.vault.join(path)) {
            file.set_modified(SystemTime::now() - Duration::from_secs(60)).unwrap();
        }
    }

    /// Saves a file now, in place, as Obsidian does.
    pub fn type_in(&self, path: &str, content: impl AsRef<[u8]>) {
        let path = self.vault.join(path);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(path, content).unwrap();
    }

    /// In two steps, since some disks ignore a rename that changes only the case.
    pub fn rename(&self, from: &str, to: &str) {
        let (detour, to) = (self.vault.join(".moving"), self.vault.join(to));
        fs::rename(self.vault.join(from), &detour).unwrap();
        fs::create_dir_all(to.parent().unwrap()).unwrap();
        fs::rename(detour, to).unwrap();
    }

    /// Empty if the file is absent.
    pub fn text(&self, path: &str) -> String {
        fs::read_to_string(self.vault.join(path)).unwrap_or_default()
    }

    /// Every file that Obsidian would show.
    pub fn files(&self) -> BTreeMap<String, Vec<u8>> {
        let mut files = read_tree(&self.vault);
        files.retain(|path, _| !path.starts_with('.') && !path.contains("/."));
        files
    }
}

/// A desktop that holds `Shop.md`, and a laptop paired with it.
pub fn paired() -> (Device, Device) {
    let (desktop, laptop) = (Device::new("desktop"), Device::new("laptop"));
    desktop.write("Shop.md", SHOP);
    desktop.init();
    desktop.invite(&laptop);
    (desktop, laptop)
}

/// Syncs two devices until nothing is pending on either.
#[track_caller]
pub fn meet(listener: &Device, caller: &Device) {
    let _daemon = listener.online();
    wait_until("both are synced", || {
        let report = caller.json(&["sync", "--once"]);
        report["state"] == "synced" && report["pending"] == 0 && listener.json(&["status"])["pending"] == 0
    });
}

#[track_caller]
pub fn wait_until(what: &str, mut holds: impl FnMut() -> bool) {
    let deadline = Instant::now() + Duration::from_secs(90);
    while !holds() {
        assert!(Instant::now() < deadline, "still not: {what}");
        std::thread::sleep(Duration::from_millis(50));
    }
}

/// Every regular file below a folder, hidden ones too.
pub fn read_tree(root: &Path) -> BTreeMap<String, Vec<u8>> {
    let mut files = BTreeMap::new();
    for entry in fs::read_dir(root).into_iter().flatten().flatten() {
        let name = entry.file_name().to_string_lossy().into_owned();
        let Ok(kind) = entry.file_type() else { continue };
        if kind.is_dir() {
            let below = read_tree(&entry.path()).into_iter();
            files.extend(below.map(|(path, bytes)| (format!("{name}/{path}"), bytes)));
        } else if kind.is_file() {
            files.extend(fs::read(entry.path()).map(|bytes| (name, bytes)));
        }
    }
    files
}

/// The files below a folder whose bytes include `needle`.
pub fn files_holding(root: &Path, needle: impl AsRef<[u8]>) -> Vec<String> {
    let needle = needle.as_ref();
    let holds = |bytes: &[u8]| bytes.windows(needle.len()).any(|window| window == needle);
    read_tree(root).into_iter().filter(|(_, bytes)| holds(bytes)).map(|(path, _)| path).collect()
}

pub fn utf8(path: &Path) -> &str {
    path.to_str().unwrap()
}

#[track_caller]
pub fn succeeded(output: Output) -> String {
    assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
    String::from_utf8(output.stdout).unwrap()
}
