//! `brain devices remove`, and the mail from and for the device.

use std::fs;

use serde_json::json;

use crate::git_mailbox::{reachable_bytes, sharing};
use crate::git_servers::Bare;
use crate::mail_trouble::{letters, random_lines};
use crate::mailbox::{size, take_turns, with_mailbox};
use crate::rig::{Device, utf8};

#[test]
fn its_last_mail_is_taken_in_and_named() {
    let (desktop, laptop, _place) = with_mailbox();
    laptop.write("Вечер.md", "The contract is signed.\n");
    laptop.write("scan.png", "\0signature");
    fs::remove_file(laptop.vault.join("Shop.md")).unwrap();
    take_turns(&[&laptop]);
    let expected = json!({"removed": "laptop", "collected": ["scan.png", "Вечер.md"], "deleted": ["Shop.md"], "not_taken_back": []});
    assert_eq!(desktop.json(&["devices", "remove", "Laptop"]), expected);
    assert_eq!(desktop.files(), laptop.files());
}

#[test]
fn the_mail_of_a_stolen_device_can_be_declined() {
    let (desktop, laptop, _place) = with_mailbox();
    laptop.write("Thief.md", "Not the owner's.\n");
    take_turns(&[&laptop]);
    desktop.run(&["devices", "remove", "laptop", "--discard-mail"]);
    desktop.record();
    assert_eq!(desktop.text("Thief.md"), "");
}

#[test]
fn its_last_mail_brings_in_no_device() {
    let (desktop, laptop, _place) = with_mailbox();
    laptop.invite(&Device::new("accomplice"));
    take_turns(&[&laptop]);
    desktop.run(&["devices", "remove", "laptop"]);
    assert_eq!(desktop.json(&["status"])["peers"], json!([]));
}

#[test]
fn nothing_is_removed_while_its_mail_may_still_wait() {
    let (desktop, laptop, place) = with_mailbox();
    laptop.write("Small.md", "Arrives.\n");
    laptop.write("Large.md", random_lines(1, 400_000));
    take_turns(&[&laptop]);
    let (parcel, aside) = (letters(&place).pop().unwrap(), place.path().with_extension("aside"));
    let stops = |cause: &str| {
        let error = desktop.fail(&["devices", "remove", "laptop"]);
        assert!(error.contains(cause) && error.contains("--discard-mail"), "{error}");
        assert_eq!(desktop.json(&["status"])["peers"][0]["name"], "laptop");
    };
    fs::rename(place.path(), &aside).unwrap();
    stops("is its disk connected");
    fs::rename(&aside, place.path()).unwrap();
    fs::rename(&parcel, &aside).unwrap();
    stops("Small.md");
    fs::rename(&aside, &parcel).unwrap();
    assert!(desktop.run(&["devices", "remove", "laptop"]).contains("Large.md"));
    assert_eq!(desktop.files(), laptop.files());
}

#[test]
fn mail_for_the_only_peer_is_taken_back_as_soon_as_the_mailbox_is_there() {
    let (desktop, _laptop, place) = with_mailbox();
    desktop.write("Private.md", "Not for the laptop.\n");
    take_turns(&[&desktop]);
    let aside = place.path().with_extension("aside");
    fs::rename(place.path(), &aside).unwrap();
    let removal = desktop.json(&["devices", "remove", "laptop", "--discard-mail"]);
    assert_eq!(removal["not_taken_back"], json!([place.path()]));
    fs::rename(&aside, place.path()).unwrap();
    assert_eq!(desktop.record()["state"], "offline");
    assert_eq!(size(&place), 0);
}

#[test]
fn a_device_that_hears_of_a_removal_takes_its_own_mail_back() {
    let ((desktop, _laptop, place), tablet) = (with_mailbox(), Device::new("tablet"));
    desktop.invite(&tablet);
    tablet.run(&["mailbox", "add", utf8(place.path())]);
    tablet.write("scan.png", random_lines(1, 300_000));
    take_turns(&[&tablet, &desktop, &tablet]);
    assert!(size(&place) > 600_000);
    desktop.run(&["devices", "remove", "laptop"]);
    take_turns(&[&tablet]);
    assert!(size(&place) < 50_000);
}

#[test]
fn a_git_remote_gives_the_last_mail_and_keeps_none_for_the_removed_device() {
    let remote = Bare::new();
    let (desktop, laptop) = sharing(remote.url());
    laptop.write("Evening.md", "The contract is signed.\n");
    desktop.write("scan.png", random_lines(1, 700_000));
    take_turns(&[&desktop]);
    // The laptop must not confirm the scan, so it posts without having fetched it.
    let batch = remote.git(&["for-each-ref", "--format=%(refname) %(objectname)", "refs/brain/mail/*.*"]);
    let (name, commit) = batch.trim().split_once(' ').unwrap();
    remote.git(&["update-ref", "-d", name]);
    take_turns(&[&laptop]);
    remote.git(&["update-ref", name, commit]);
    assert!(reachable_bytes(&remote) > 400_000);

    assert_eq!(desktop.json(&["devices", "remove", "laptop"])["collected"], json!(["Evening.md"]));
    assert!(reachable_bytes(&remote) < 20_000);
}
