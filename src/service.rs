//! Runs the daemon in the background: now, from login, or because a hook saw that a peer needs it.

use std::time::{Duration, Instant};
use std::{env, thread};

use anyhow::{Context, Result, ensure};
use serde::{Deserialize, Serialize};

use crate::home::{Home, Settings};
use crate::node::{self, Client, requests};
use crate::platform::{self, Environment, LoginService};
use crate::report::Status;
use crate::state_file;
use crate::store::Catalog;
use crate::vault::Folder;

const FAILURE: &str = "daemon-failure.json";
const START_PATIENCE: Duration = Duration::from_secs(30);

#[derive(Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
struct DaemonSettings {
    /// Whether hooks may start the daemon.
    autostart: bool,
}

impl Default for DaemonSettings {
    fn default() -> Self {
        Self { autostart: true }
    }
}

impl Settings for DaemonSettings {
    const SECTION: &'static str = "daemon";
}

#[derive(Serialize)]
pub struct ServiceStatus {
    pub running: bool,
    /// The entry that starts it at login, if there is one.
    pub login_entry: Option<String>,
    pub autostart: bool,
}

pub fn status(home: &Home) -> Result<ServiceStatus> {
    let entry = LoginService::new(home.dir())?;
    Ok(ServiceStatus {
        running: node::daemon_runs(home),
        login_entry: entry.is_installed().then(|| entry.place()),
        autostart: may_linger() && home.settings::<DaemonSettings>()?.autostart,
    })
}

pub fn install(home: &Home) -> Result<()> {
    Folder::unfiltered(home)?;
    let entry = LoginService::new(home.dir())?;
    entry.install().context("cannot register the daemon for login; `brain service start` still runs it for now")?;
    if may_linger() {
        // One that already runs is not the manager's, or follows an older definition.
        stop(home)?;
        start(home)?;
    }
    Ok(())
}

pub fn uninstall(home: &Home) -> Result<()> {
    stop(home)?;
    let entry = LoginService::new(home.dir())?;
    if entry.is_installed() { entry.uninstall() } else { Ok(()) }
}

/// Returns once the daemon answers.
pub fn start(home: &Home) -> Result<()> {
    if answers(home)? {
        return Ok(());
    }
    ensure!(may_linger(), "BRAIN_AUTOSTART=0 forbids a background process; unset it, or run `brain sync` instead");
    Folder::unfiltered(home)?;
    let entry = LoginService::new(home.dir())?;
    std::fs::remove_file(home.file(FAILURE)).ok();
    // The manager may be out of reach, as over ssh, and the daemon is wanted all the same.
    if !(entry.is_supervised() && entry.is_current() && entry.start().is_ok()) {
        run_detached(home, &["sync", "--background"], platform::scrubbed_environment())?;
    }
    let began = Instant::now();
    while !answers(home)? {
        if let Some(failure) = last_failure(home) {
            anyhow::bail!("the daemon did not start: {failure}");
        }
        ensure!(began.elapsed() < START_PATIENCE, "the daemon did not start; run `brain sync` to see why");
        thread::sleep(Duration::from_millis(50));
    }
    Ok(())
}

/// A daemon that the system starts may lack a right that the terminal has, so only it can say what is wrong.
pub fn note_failure(home: &Home, error: &anyhow::Error) {
    state_file::write(&home.file(FAILURE), &format!("{error:#}")).ok();
}

fn last_failure(home: &Home) -> Option<String> {
    state_file::read_if_sound(&home.file(FAILURE))
}

pub fn stop(home: &Home) -> Result<()> {
    let entry = LoginService::new(home.dir())?;
    if entry.is_supervised()
        && let Err(error) = entry.stop()
    {
        eprintln!("brain: {error:#}; the system may start the daemon again");
    }
    node::stop_daemon(home).map(drop)
}

pub fn set_autostart(home: &Home, autostart: bool) -> Result<()> {
    home.save_settings(&DaemonSettings { autostart })
}

/// Starts the daemon, without waiting, if a paired device has no other way to this one.
pub fn start_if_needed(home: &Home, status: &Status) -> Result<()> {
    let needed = !status.daemon && !status.peers.is_empty() && status.mailboxes.is_empty();
    if needed && may_linger() && home.settings::<DaemonSettings>()?.autostart {
        run_detached(home, &["service", "start"], platform::scrubbed_environment())?;
    }
    Ok(())
}

/// Runs another `brain` for this home, and does not wait for it.
pub fn run_detached(home: &Home, args: &[&str], mut environment: Environment) -> Result<()> {
    environment.insert("BRAIN_HOME".into(), home.dir().into());
    let program = platform::own_program()?;
    platform::spawn_detached_with(&program, args, environment)
        .with_context(|| format!("cannot start {}", program.display()))
}

/// Findings for `brain doctor`: whether each is fine, and what it says.
pub fn diagnose(home: &Home) -> Result<Vec<(bool, String)>> {
    let status = status(home)?;
    let mut findings = Vec::new();
    if let Some(place) = &status.login_entry {
        findings.push(match LoginService::new(home.dir())?.is_current() {
            true => (true, format!("The daemon starts at login, by {place}.")),
            false => (false, format!("{place} starts another copy of brain; run `brain service install`.")),
        });
    }
    let (fine, finding) = if status.running {
        (true, "The daemon runs.")
    } else if status.login_entry.is_some() {
        (false, "The daemon is installed but does not run; run `brain service start`.")
    } else if !Catalog::open(home)?.peers().is_empty() {
        (true, "No daemon runs, so no peer can reach this device directly; `brain service install` runs it from login.")
    } else {
        (true, "No daemon runs, and none is needed.")
    };
    findings.push((fine, finding.into()));
    let failure = last_failure(home).filter(|_| !status.running);
    findings.extend(failure.map(|failure| (false, format!("When it last ran in the background, {failure}."))));
    Ok(findings)
}

fn answers(home: &Home) -> Result<bool> {
    Ok(node::daemon_runs(home) && Client::connect(home)?.ask(requests::GetStatus)?.daemon)
}

fn may_linger() -> bool {
    env::var_os("BRAIN_AUTOSTART").is_none_or(|value| value != "0")
}
