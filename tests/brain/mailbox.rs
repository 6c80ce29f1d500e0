//! Devices that are never on together, and a folder between them.

use std::fs;

use tempfile::TempDir;

use crate::rig::{Device, SHOP, files_holding, paired, read_tree, utf8, wait_until};

pub fn with_mailbox() -> (Device, Device, TempDir) {
    let ((desktop, laptop), place) = (paired(), TempDir::new().unwrap());
    for device in [&desktop, &laptop] {
        device.run(&["mailbox", "add", utf8(place.path())]);
    }
    (desktop, laptop, place)
}

pub fn take_turns(devices: &[&Device]) {
    devices.iter().for_each(|device| assert_eq!(device.record()["state"], "mailed"));
}

pub fn size(place: &TempDir) -> usize {
    read_tree(place.path()).values().map(Vec::len).sum()
}

#[test]
fn the_evening_arrives_in_the_morning_unread_by_the_place_and_is_pruned() {
    let (desktop, laptop, place) = with_mailbox();
    let video: Vec<u8> = (0..5_000_000u32).map(|at| (at % 241) as u8).collect();
    laptop.write("Shop.md", SHOP.replace("tea", "marmalade"));
    laptop.write("video.mp4", &video);
    take_turns(&[&laptop]);
    let names = read_tree(place.path()).into_keys().collect::<String>();
    for telltale in ["marmalade", "Shop.md", "laptop"] {
        assert!(files_holding(place.path(), telltale).is_empty() && !names.contains(telltale));
    }
    take_turns(&[&desktop]);
    assert!(desktop.files() == laptop.files() && desktop.files()["video.mp4"] == video);
    assert!(desktop.run(&["status"]).contains("laptop: not connected, last mail from 20"));
    take_turns(&[&laptop]);
    assert!(size(&place) < 20_000);
    assert_eq!(laptop.json(&["status"])["peers"][0]["waiting"], false);
    take_turns(&[&desktop, &laptop]);
    let settled = read_tree(place.path());
    take_turns(&[&desktop, &laptop]);
    assert!(read_tree(place.path()) == settled, "an idle exchange rewrote mail");
}

#[test]
fn spoilt_or_lost_mail_is_sent_again() {
    let (desktop, laptop, place) = with_mailbox();
    for (round, spoil) in
        [|bytes: Vec<u8>| bytes[..bytes.len() / 2].to_vec(), |_| b"not mail".to_vec()].into_iter().enumerate()
    {
        laptop.write(&format!("{round}.md"), "Must arrive.\n");
        take_turns(&[&laptop]);
        read_tree(place.path())
            .into_iter()
            .for_each(|(name, bytes)| fs::write(place.path().join(name), spoil(bytes)).unwrap());
        take_turns(&[&desktop, &laptop, &desktop]);
        assert_eq!(desktop.files(), laptop.files());
    }
    laptop.write("Last.md", "Must arrive too.\n");
    take_turns(&[&laptop]);
    fs::remove_dir_all(place.path().join("brain-mailbox")).unwrap();
    take_turns(&[&desktop, &laptop, &desktop]);
    assert_eq!(desktop.files(), laptop.files());
}

#[test]
fn a_device_restored_from_a_backup_catches_up_by_mail() {
    let (desktop, laptop, _place) = with_mailbox();
    let image = read_tree(&desktop.home);
    laptop.write("Evening.md", "Confirmed once, and pruned.\n");
    take_turns(&[&laptop, &desktop, &laptop]);
    fs::remove_file(desktop.vault.join("Evening.md")).unwrap();
    image.iter().for_each(|(path, bytes)| fs::write(desktop.home.join(path), bytes).unwrap());
    take_turns(&[&desktop, &laptop, &desktop]);
    assert_eq!((desktop.files().len(), desktop.files()), (2, laptop.files()));
}

#[test]
fn a_removed_device_neither_reads_nor_sends_mail() {
    let (desktop, laptop, _place) = with_mailbox();
    desktop.invite(&Device::new("server"));
    take_turns(&[&desktop, &laptop]);
    desktop.run(&["devices", "remove", "laptop"]);
    desktop.write("Private.md", "After.\n");
    laptop.write("Intruder.md", "After.\n");
    take_turns(&[&laptop, &desktop, &laptop, &desktop]);
    assert_eq!([laptop.text("Private.md"), desktop.text("Intruder.md")], ["", ""]);
}

#[test]
fn a_third_device_hears_of_a_removal_before_it_opens_the_removed_ones_mail() {
    // Covers are read in the order of the devices' keys, so each of the two takes its turn at being removed.
    for remover in 0..2 {
        let ((desktop, laptop, place), server) = (with_mailbox(), Device::new("server"));
        desktop.invite(&server);
        server.run(&["mailbox", "add", utf8(place.path())]);
        take_turns(&[&desktop, &laptop]);
        let mut two = [&desktop, &laptop];
        two.sort_by_key(|device| crate::strangers::identity(device).0.public());
        two[remover].run(&["devices", "remove", &two[1 - remover].name]);
        two[1 - remover].write("Late.md", "After the removal.\n");
        take_turns(&[two[1 - remover], two[remover], &server]);
        assert_eq!(server.text("Late.md"), "");
    }
}

#[test]
fn the_daemon_posts_by_itself() {
    let (desktop, laptop, _place) = with_mailbox();
    let _daemon = laptop.online();
    let exchanged = || laptop.json(&["mailbox", "list"])[0]["last_exchanged"].clone();
    wait_until("the first exchange", || exchanged().is_string());
    laptop.write("Evening.md", "Before the lid closes.\n");
    let before = exchanged();
    wait_until("the next", || exchanged() != before);
    let mail_only = desktop.json(&["sync", "--once", "--timeout", "0s"]);
    assert!(mail_only["peers"][0]["last_mail"].is_string());
    assert_eq!(desktop.text("Evening.md"), "Before the lid closes.\n");
}

#[test]
fn a_place_that_is_absent_is_named_and_never_made() {
    let (desktop, _laptop, place) = with_mailbox();
    assert!(desktop.fail(&["mailbox", "add", "typo"]).contains("no such folder"));
    assert!(desktop.fail(&["mailbox", "add", utf8(&desktop.vault)]).contains("inside the vault"));
    fs::remove_dir_all(place.path()).unwrap();
    let line = desktop.run(&["sync", "--once", "--timeout", "100ms"]);
    assert!(
        line.contains("offline, edits saved") && line.contains("is its disk connected") && !place.path().exists(),
        "{line}"
    );
    desktop.run(&["mailbox", "remove"]);
    assert_eq!(desktop.json(&["mailbox", "list"]), serde_json::json!([]));
}
