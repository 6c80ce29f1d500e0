//! Mail that is too large, cannot be read or stalls: the rest goes through, and brain says what is missing.

use std::fs;
use std::path::PathBuf;

use serde_json::json;
use tempfile::TempDir;

use crate::mailbox::{take_turns, with_mailbox};
use crate::recall::Chat;
use crate::rig::{Device, read_tree};

/// Text that compresses by no more than a quarter.
pub fn random_lines(seed: u64, bytes: usize) -> String {
    let mut random = fastrand::Rng::with_seed(seed);
    (1..=bytes).map(|at| if at % 10_000 == 0 { '\n' } else { random.alphanumeric() }).collect()
}

/// The largest comes last.
pub fn letters(place: &TempDir) -> Vec<PathBuf> {
    let mut files = Vec::from_iter(read_tree(place.path()));
    files.sort_by_key(|(_, bytes)| bytes.len());
    files.into_iter().map(|(name, _)| place.path().join(name)).collect()
}

fn briefing(device: &Device) -> String {
    Chat::new(device, "one").event("SessionStart", json!({})).to_string()
}

/// The laptop has posted a small note, and a large one whose parcel is returned.
fn two_parcels() -> (Device, Device, TempDir, PathBuf) {
    let (desktop, laptop, place) = with_mailbox();
    laptop.write("Small.md", "Arrives.\n");
    laptop.write("Large.md", random_lines(1, 400_000));
    take_turns(&[&laptop]);
    let parcel = letters(&place).pop().unwrap();
    (desktop, laptop, place, parcel)
}

#[test]
fn a_long_history_travels_in_parts_by_mail_and_by_link() {
    let (desktop, laptop, place) = with_mailbox();
    for seed in 0..4 {
        desktop.write("Dump.md", random_lines(seed, 1_600_000));
        desktop.run(&["status"]);
    }
    take_turns(&[&desktop]);
    let first_part = letters(&place).pop().unwrap();
    assert!((4 << 20..(4 << 20) + 200).contains(&fs::metadata(&first_part).unwrap().len()));
    desktop.write("Dump.md", desktop.text("Dump.md") + "One more line.\n");
    take_turns(&[&desktop]);
    assert!(first_part.exists(), "an edit had the whole history written again");
    take_turns(&[&laptop]);
    let tablet = Device::new("tablet");
    desktop.invite(&tablet);
    assert!(laptop.files() == desktop.files() && tablet.files() == desktop.files());
}

#[test]
fn a_damaged_or_missing_parcel_is_told_until_it_comes_again() {
    for fault in ["damaged", "missing"] {
        let (desktop, laptop, _place, parcel) = two_parcels();
        if fault == "damaged" { fs::write(parcel, "cut short") } else { fs::remove_file(parcel) }.unwrap();
        let told = format!("some mail from laptop is {fault}");
        let briefing = briefing(&desktop);
        assert!(briefing.contains(&told) && !briefing.contains("all mail"), "{briefing}");
        assert!(desktop.run(&["status"]).contains(&told));
        assert!(desktop.run(&["sync", "--once", "--timeout", "100ms"]).contains(&told));
        assert_eq!(desktop.text("Small.md"), "Arrives.\n");

        take_turns(&[&laptop, &desktop]);
        assert!(desktop.files() == laptop.files() && desktop.json(&["mailbox", "list"])[0]["incomplete"].is_null());
    }
}

/// A link to itself cannot be opened, whoever runs the test.
#[cfg(unix)]
pub fn make_unreadable(letter: &std::path::Path) {
    fs::remove_file(letter).unwrap();
    std::os::unix::fs::symlink(letter, letter).unwrap();
}

#[cfg(unix)]
#[test]
fn a_parcel_that_the_disk_will_not_give_is_a_mailbox_error() {
    let (desktop, laptop, _place, parcel) = two_parcels();
    make_unreadable(&parcel);
    desktop.write("Answer.md", "Goes out all the same.\n");
    let report = desktop.record();
    let error = report["mailboxes"][0]["error"].as_str().unwrap();
    assert!(
        report["state"] == "offline" && error.contains("laptop") && error.contains(crate::rig::utf8(&parcel)),
        "{report}"
    );
    assert!(!briefing(&desktop).contains("all mail"));
    assert_eq!(desktop.text("Small.md"), "Arrives.\n");

    take_turns(&[&laptop, &desktop]);
    assert!(desktop.files().len() == 4 && desktop.files() == laptop.files());
}

#[cfg(unix)]
#[test]
fn one_peers_unreadable_cover_holds_up_no_others_mail() {
    let ((desktop, laptop, place), tablet) = (with_mailbox(), Device::new("tablet"));
    desktop.invite(&tablet);
    tablet.run(&["mailbox", "add", crate::rig::utf8(place.path())]);
    take_turns(&[&laptop]);
    letters(&place).iter().for_each(|letter| make_unreadable(letter));
    tablet.write("Tablet.md", "Arrives.\n");
    tablet.record();
    assert!(desktop.record()["mailboxes"][0]["error"].as_str().unwrap().contains("laptop"));
    assert_eq!(desktop.text("Tablet.md"), "Arrives.\n");
}

#[cfg(target_os = "linux")]
#[test]
fn a_stalled_folder_holds_up_neither_a_command_nor_a_direct_link() {
    use std::os::fd::AsRawFd;
    const F_SETSIG: libc::c_int = 10;
    let (desktop, laptop, place) = with_mailbox();
    take_turns(&[&laptop]);
    // While a lease is held, another process's `open` waits.
    let lease = |letter| {
        let file = fs::File::open(letter).unwrap();
        // SAFETY: both take an open descriptor and an integer. The signal is one that is ignored by default.
        let set = |command, value: libc::c_int| unsafe { libc::fcntl(file.as_raw_fd(), command, value) } == 0;
        (set(F_SETSIG, libc::SIGURG) && set(libc::F_SETLEASE, libc::F_WRLCK)).then_some(file)
    };
    let Some(leases) = letters(&place).into_iter().map(lease).collect::<Option<Vec<_>>>() else {
        return eprintln!("skipped: this file system has no leases");
    };
    let _daemon = desktop.online();
    laptop.run(&["mailbox", "remove"]);
    laptop.write("Direct.md", "Arrives.\n");
    assert_eq!(laptop.json(&["sync", "--once", "--timeout", "20s"])["state"], "synced");
    assert_eq!(desktop.record()["mailboxes"][0]["error"], "it does not answer");
    assert_eq!(desktop.text("Direct.md"), "Arrives.\n");
    drop(leases);
    crate::rig::wait_until("the mailbox is used again", || desktop.record()["state"] == "mailed");
}
