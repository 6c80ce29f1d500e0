//! Private files and scripts.

use std::fs::{self, Permissions};
use std::os::unix::fs::PermissionsExt;

use crate::rig::{BRAIN, Device, meet, paired, succeeded};

const PRIVATE: (bool, bool) = (true, false);
const SCRIPT: (bool, bool) = (false, true);
const PLAIN: (bool, bool) = (false, false);

fn chmod(device: &Device, path: &str, bits: u32) {
    fs::set_permissions(device.vault.join(path), Permissions::from_mode(bits)).unwrap();
}

/// Whether it is private, and whether it is executable.
fn mode(device: &Device, path: &str) -> (bool, bool) {
    let bits = fs::metadata(device.vault.join(path)).unwrap().permissions().mode();
    (bits & 0o077 == 0, bits & 0o100 != 0)
}

fn with_diary_and_script() -> (Device, Device) {
    let (desktop, laptop) = (Device::new("desktop"), Device::new("laptop"));
    for (path, bits) in [("Diary.md", 0o600), ("backup.sh", 0o755), ("Shop.md", 0o644)] {
        desktop.write(path, format!("# {path}\n"));
        chmod(&desktop, path, bits);
    }
    desktop.init();
    desktop.invite(&laptop);
    (desktop, laptop)
}

#[test]
fn modes_arrive_and_a_later_chmod_follows_with_or_without_an_edit() {
    let (desktop, laptop) = with_diary_and_script();
    let modes = |device| ["Diary.md", "backup.sh"].map(|path| mode(device, path));
    assert_eq!(modes(&laptop), [PRIVATE, SCRIPT]);
    chmod(&laptop, "Diary.md", 0o644);
    chmod(&laptop, "backup.sh", 0o600);
    laptop.write("backup.sh", "# changed\n");
    desktop.write("Diary.md", "# Edited meanwhile\n");
    meet(&desktop, &laptop);
    assert_eq!([modes(&desktop), modes(&laptop)], [[PLAIN, PRIVATE]; 2]);
    assert_eq!(laptop.text("Diary.md"), "# Edited meanwhile\n");
}

#[test]
fn a_note_stays_private_through_a_save_by_rename_a_purge_and_a_restore() {
    let (desktop, laptop) = with_diary_and_script();
    laptop.write(".saving", "# Diary.md\n\nMore.\n");
    chmod(&laptop, ".saving", 0o644);
    laptop.rename(".saving", "Diary.md");
    laptop.run(&["purge", "Diary.md"]);
    meet(&desktop, &laptop);
    assert_eq!([mode(&desktop, "Diary.md"), mode(&laptop, "Diary.md")], [PRIVATE; 2]);
    fs::remove_file(desktop.vault.join("Diary.md")).unwrap();
    desktop.run(&["restore", "Diary.md"]);
    assert_eq!(mode(&desktop, "Diary.md"), PRIVATE);
}

#[test]
fn a_strict_umask_on_one_device_makes_nothing_private_on_the_other() {
    let (desktop, laptop) = paired();
    desktop.write("New.md", "For all.\n");
    chmod(&desktop, "New.md", 0o644);
    let _daemon = desktop.online();
    let sync = || {
        let strict = ["-c", "umask 077; exec \"$0\" sync --once --timeout 30s", BRAIN];
        succeeded(laptop.program("sh").args(strict).output().unwrap())
    };
    sync();
    laptop.write("New.md", "For all of us.\n");
    sync();
    assert_eq!([mode(&laptop, "New.md"), mode(&desktop, "New.md")], [PRIVATE, PLAIN]);
    assert_eq!(desktop.text("New.md"), "For all of us.\n");
}
