//! What other systems do to brain, as far as Linux can be made to do it.

use std::fs::{self, Permissions};
use std::os::unix::fs::PermissionsExt;
use std::process::{Command, Stdio};

use crate::rig::{BRAIN, Device, Running, SHOP, meet, paired, succeeded, utf8, wait_until};

/// In a user namespace with no mapping even root is bound by a folder's permissions.
fn unprivileged(device: &Device, args: &[&str]) -> Command {
    let mut command = device.program("unshare");
    command.args(["--user", BRAIN]).args(args);
    command
}

#[test]
fn a_denied_vault_is_no_mass_deletion_and_the_daemon_gives_up_the_lock() {
    let (desktop, _laptop) = paired();
    if !unprivileged(&desktop, &["--version"]).output().is_ok_and(|output| output.status.success()) {
        return assert!(std::env::var_os("CI").is_none(), "this needs user namespaces, and CI must not skip it");
    }
    let mut daemon = Running(unprivileged(&desktop, &["sync"]).stderr(Stdio::null()).spawn().unwrap());
    wait_until("the daemon runs", || desktop.json(&["status"])["daemon"] == true);
    fs::set_permissions(&desktop.vault, Permissions::from_mode(0o0)).unwrap();
    let refusal = String::from_utf8(unprivileged(&desktop, &["status"]).output().unwrap().stderr).unwrap();
    assert!(refusal.contains("denies brain the vault's folder") && !refusal.contains("resume"), "{refusal}");
    wait_until("the daemon has left", || daemon.0.try_wait().unwrap().is_some());

    let start = unprivileged(&desktop, &["service", "start"]).env_remove("BRAIN_AUTOSTART").output().unwrap();
    assert!(!start.status.success() && String::from_utf8_lossy(&start.stderr).contains("denies"), "{start:?}");
    fs::set_permissions(&desktop.vault, Permissions::from_mode(0o755)).unwrap();
    let status = desktop.json(&["status"]);
    assert!(status["held"].is_null() && status["files"] == 1, "{status}");
}

#[test]
fn what_finder_leaves_does_not_keep_a_renamed_folder() {
    let (desktop, laptop) = paired();
    ["Old/Plan.md", "Mine/Idea.md"].iter().for_each(|path| desktop.write(path, path));
    meet(&desktop, &laptop);
    ["Old/.DS_Store", "Old/Thumbs.db", "Mine/.DS_Store", "Mine/.keep"].iter().for_each(|path| laptop.write(path, "x"));
    desktop.rename("Old", "New");
    desktop.rename("Mine", "Yours");
    meet(&desktop, &laptop);
    assert!(!laptop.vault.join("Old").exists() && laptop.text("New/Plan.md") == "Old/Plan.md");
    assert_eq!(laptop.text("Mine/.keep") + &laptop.text("Mine/.DS_Store"), "xx");
}

#[test]
fn hooks_outlive_an_upgrade_that_moves_the_program() {
    let desktop = Device::new("desktop");
    desktop.write("Shop.md", SHOP);
    desktop.init();
    let (link, [old, new]) = (desktop.home.join("brain"), ["old", "new"].map(|name| desktop.home.join(name)));
    succeeded(Command::new("cp").args([BRAIN, utf8(&old)]).output().unwrap());
    std::os::unix::fs::symlink(&old, &link).unwrap();
    succeeded(desktop.program(&link).args(["setup", "claude"]).output().unwrap());
    fs::rename(&old, &new).unwrap();
    fs::remove_file(&link).unwrap();
    std::os::unix::fs::symlink(&new, &link).unwrap();
    let settings: serde_json::Value =
        serde_json::from_slice(&fs::read(desktop.home.join(".claude/settings.json")).unwrap()).unwrap();
    assert_eq!(settings["hooks"]["Stop"][0]["hooks"][0]["command"], utf8(&link));
    let again = succeeded(desktop.program(&link).args(["setup", "claude"]).output().unwrap());
    assert!(again.contains("nothing to change"), "{again}");
    fs::remove_file(&link).unwrap();
    assert!(desktop.run(&["doctor"]).contains("brain, which does not exist"));
}

/// Reading a pipe that nobody writes to never returns, as on a network disk that has gone.
#[test]
fn a_command_gives_up_when_the_daemon_hangs_and_works_again_once_it_goes_on() {
    let device = Device::new("desktop");
    device.init();
    let _daemon = device.online();
    let pipe = device.vault.join(".brainignore");
    assert!(device.program("mkfifo").arg(&pipe).status().unwrap().success());
    assert!(device.fail(&["status"]).contains("has been stuck for 30 s"));

    let writer = fs::File::options().write(true).open(&pipe).unwrap();
    fs::remove_file(&pipe).unwrap();
    drop(writer);
    assert_eq!(device.json(&["status"])["daemon"], true);
}
