//! `brain service`, and the hooks' start of the daemon. No test reaches the machine's own service manager.

use std::fs;
use std::io::Write;
use std::process::{Command, Stdio};

use serde_json::Value;

use crate::rig::*;

/// A device that may leave a daemon running, until the test ends.
struct Lingering<'a>(&'a Device);

impl Lingering<'_> {
    fn command(&self, args: &[&str]) -> Command {
        let mut command = self.0.command(args);
        command.env_remove("BRAIN_AUTOSTART").env("PATH", self.0.home.join("bin")).env("ANTHROPIC_API_KEY", "sesame");
        command
    }

    fn service(&self, action: &str) -> Value {
        let output = self.command(&["service", action, "--json"]).output().unwrap();
        serde_json::from_str(&succeeded(output)).unwrap()
    }

    /// Returns only when the hook's stdout has closed, so a daemon that kept it would hang the test.
    fn start_session(&self) {
        let mut hook = self.command(&["hook"]).stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().unwrap();
        hook.stdin.take().unwrap().write_all(br#"{"hook_event_name": "SessionStart"}"#).unwrap();
        succeeded(hook.wait_with_output().unwrap());
    }
}

impl Drop for Lingering<'_> {
    fn drop(&mut self) {
        let _ = self.command(&["service", "stop"]).output();
    }
}

#[test]
fn it_starts_and_stops_with_no_manager_and_twice_is_harmless() {
    let (desktop, laptop) = paired();
    assert!(desktop.fail(&["service", "start"]).contains("BRAIN_AUTOSTART"));
    let background = Lingering(&desktop);
    for _ in 0..2 {
        assert_eq!(background.service("start")["running"], true);
    }
    assert_eq!(laptop.json(&["sync", "--once"])["state"], "synced");
    for _ in 0..2 {
        assert_eq!(background.service("stop")["running"], false);
    }
}

#[test]
fn a_hook_starts_the_daemon_for_a_peer() {
    let (desktop, _laptop) = paired();
    let background = Lingering(&desktop);
    background.start_session();
    wait_until("the daemon runs", || background.service("status")["running"] == true);
}

#[test]
fn a_hook_leaves_no_daemon_where_none_is_needed_or_wanted() {
    let alone = Device::new("alone");
    alone.init();
    let (forbidden, mailing) = paired();
    forbidden.run(&["service", "autostart", "off"]);
    let mailbox = mailing.home.join("mailbox");
    fs::create_dir(&mailbox).unwrap();
    mailing.run(&["mailbox", "add", utf8(&mailbox)]);
    let devices = [&alone, &forbidden, &mailing].map(Lingering);
    // The second round gives a daemon that the first one started the time to show.
    for device in devices.iter().chain(&devices) {
        device.start_session();
        assert_eq!(device.service("status")["running"], false, "{}", device.0.name);
    }
}

#[cfg(target_os = "linux")]
#[test]
fn systemd_is_given_a_unit_that_runs_the_daemon() {
    let desktop = Device::new("desktop");
    desktop.init();
    // The stand-in runs the unit's own command, with the unit's own environment.
    let systemctl = r#"#!/bin/sh
echo "$2" >> "$HOME/calls"
[ "$2" = start ] || exit 0
unset BRAIN_HOME
while IFS== read -r key value; do
    case $key in Environment) eval "export $value";; ExecStart) run=$value;; esac
done < "$HOME/.config/systemd/user/$3"
eval "exec $run" > /dev/null 2>&1 &
"#;
    let write = r#"mkdir bin && printf %s "$0" > bin/systemctl && chmod +x bin/systemctl"#;
    succeeded(desktop.program("sh").args(["-c", write, systemctl]).output().unwrap());
    let background = Lingering(&desktop);

    let installed = background.service("install");
    assert_eq!(installed["running"], true);
    let unit = installed["login_entry"].as_str().unwrap();
    assert!(!fs::read_to_string(unit).unwrap().contains("sesame"));
    let removed = background.service("uninstall");
    assert!(removed["running"] == false && removed["login_entry"].is_null() && !fs::exists(unit).unwrap());
    let calls = fs::read_to_string(desktop.home.join("calls")).unwrap().replace('\n', " ");
    assert_eq!(calls, "daemon-reload enable stop start stop disable daemon-reload ");
}
