//! The export that runs by itself.

use std::fs;

use serde_json::json;

use super::{names, shop};
use crate::git_servers::Bare;
use crate::recall::Chat;
use crate::rig::wait_until;

#[test]
fn the_interval_is_kept_and_the_job_is_remembered() {
    let (desktop, remote) = (shop(), Bare::new());
    assert!(desktop.fail(&["export"]).contains("brain export DIR"));
    assert!(desktop.fail(&["export", "backup", "--every", "often"]).contains("30m"));
    desktop.run(&["export", "backup", "--remote", remote.url(), "--every", "1d"]);
    desktop.write("New.md", "new\n");
    desktop.record();
    assert!(desktop.json(&["export", "--if-due"]).is_null());
    assert_eq!(names(&remote), ["Shop.md"]);

    let from_elsewhere = desktop.command(&["export"]).current_dir(&desktop.vault).output().unwrap();
    crate::rig::succeeded(from_elsewhere);
    assert_eq!(names(&remote), ["New.md", "Shop.md"]);
}

#[test]
fn a_due_export_runs_only_while_something_is_new_and_until_it_is_stopped() {
    let (desktop, remote) = (shop(), Bare::new());
    desktop.run(&["export", "backup", "--remote", remote.url(), "--every", "1ms"]);
    desktop.write("New.md", "new\n");
    desktop.run(&["status"]);
    assert_eq!(desktop.json(&["export", "--if-due"])["pushed"], true);
    assert!(desktop.json(&["export", "--if-due"]).is_null());

    assert_eq!(desktop.json(&["export", "--stop"])["stopped"], true);
    desktop.write("Newer.md", "newer\n");
    desktop.run(&["status"]);
    assert!(desktop.json(&["export", "--if-due"]).is_null());
}

#[test]
fn a_due_export_does_not_remake_a_folder_that_is_gone() {
    let desktop = shop();
    desktop.run(&["export", "disk/backup", "--every", "1ms"]);
    fs::rename(desktop.home.join("disk"), desktop.home.join("unplugged")).unwrap();
    assert!(desktop.fail(&["export", "--if-due"]).contains("is gone"));
    assert!(!desktop.home.join("disk").exists());
}

#[test]
fn a_sync_starts_the_export_and_a_failure_is_told() {
    let (desktop, remote) = (shop(), Bare::new());
    desktop.run(&["export", "backup", "--remote", remote.url(), "--every", "1ms"]);
    let sync = || drop(desktop.record());
    let problems = || desktop.json(&["status"])["problems"].to_string();
    let unplugged = remote.path.with_extension("away");
    fs::rename(&remote.path, &unplugged).unwrap();
    desktop.write("New.md", "new\n");
    sync();
    wait_until("the failure shows", || problems().contains("git export failed"));
    assert!(desktop.run(&["sync", "--once"]).contains("git export failed"));
    let told = || Chat::new(&desktop, "one").event("SessionStart", json!({}))["systemMessage"].to_string();
    assert!(told().contains("git export failed"));
    assert_eq!(told(), "null");

    fs::rename(&unplugged, &remote.path).unwrap();
    wait_until("it is made up for", || {
        sync();
        names(&remote) == ["New.md", "Shop.md"] && !problems().contains("git export")
    });
}
