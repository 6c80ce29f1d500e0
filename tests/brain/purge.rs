//! `brain purge --text`, and what a purge says that it has not done.

use std::fs;
use std::process::Output;

use serde_json::json;

use crate::rig::{Device, SHOP, files_holding, meet, paired, succeeded};

/// Short lines are stored uncompressed, so a search of the bytes finds it.
const SECRET: &str = "walrus-tusk";

fn purge(device: &Device, text: &str, flags: &[&str]) -> Output {
    let input = tempfile::NamedTempFile::new().unwrap();
    fs::write(&input, format!("{text}\r\n")).unwrap();
    let output =
        device.command(&[&["purge", "--text"], flags].concat()).stdin(input.reopen().unwrap()).output().unwrap();
    assert!(!format!("{output:?}").contains(text), "{output:?}");
    output
}

#[track_caller]
fn assert_is_gone(device: &Device) {
    assert_eq!(files_holding(&device.home, SECRET), [""; 0]);
    assert!(device.files().keys().all(|path| !path.contains(SECRET)));
}

fn prompt(device: &Device, text: &str) {
    let event = json!({"hook_event_name": "UserPromptSubmit", "session_id": "one", "cwd": device.home, "prompt": text});
    device.run_with_input(&["hook"], &event.to_string());
}

#[test]
fn a_text_leaves_every_note_name_history_and_state_on_both_devices() {
    let (desktop, laptop) = paired();
    desktop.write("Shop.md", format!("{SHOP}Door: {SECRET}.\n"));
    desktop.write("Edited.md", format!("Once {SECRET}.\n"));
    desktop.write("Deleted.md", format!("Long ago there was a {SECRET}.\n"));
    desktop.write(&format!("About {SECRET}.md"), "Only in the name.\n");
    desktop.write("Map.canvas", json!({"text": SECRET}).to_string());
    desktop.write("Other.md", "First.\n");
    meet(&desktop, &laptop);
    desktop.write("Edited.md", "Once.\n");
    desktop.write("Other.md", "Second.\n");
    fs::remove_file(desktop.vault.join("Deleted.md")).unwrap();
    laptop.write("Shop.md", format!("{SHOP}Door: {SECRET}, twice.\n"));
    laptop.write("Unsent.md", format!("Also {SECRET}!\n"));
    for device in [&desktop, &laptop] {
        device.run(&["recall", "door"]);
        prompt(device, &format!("Why does {SECRET} not open the door?"));
    }

    let before = desktop.files();
    assert!(succeeded(purge(&desktop, SECRET, &["--dry-run"])).contains("Would remove it from Shop.md"));
    assert_eq!(desktop.files(), before);
    assert!(succeeded(purge(&desktop, SECRET, &[])).contains("laptop still holds it"));
    assert_is_gone(&desktop);
    meet(&desktop, &laptop);
    for device in [&desktop, &laptop] {
        assert_is_gone(device);
        assert!(device.text("Shop.md").contains("Door: , twice."));
        let texts = ["Unsent.md", "About .md", "Map.canvas"].map(|path| device.text(path));
        assert_eq!(texts, ["Also !\n", "Only in the name.\n", r#"{"text":""}"#]);
        assert_eq!(device.json(&["log", "Other.md"]).as_array().unwrap().len(), 2);
    }
}

#[test]
fn a_store_that_was_set_aside_is_cleaned_too() {
    let device = Device::new("desktop");
    device.write("Shop.md", format!("{SHOP}{SECRET}\n"));
    device.write("Other.md", "Stays in the old store.\n");
    device.init();
    device.write("Shop.md", SHOP);
    device.command(&["doctor", "--rebuild"]).output().unwrap();
    assert!(!files_holding(&device.state.join("old"), SECRET).is_empty());
    succeeded(purge(&device, SECRET, &[]));
    assert_is_gone(&device);
    assert!(!files_holding(&device.state.join("old"), "Stays in the old store.").is_empty());
}

#[test]
fn what_cannot_be_removed_is_named_and_fails_the_purge() {
    let device = Device::new("desktop");
    let bytes = [b"\xff\0", SECRET.as_bytes()].concat();
    device.write("scan.png", &bytes);
    device.init();
    let output = purge(&device, SECRET, &[]);
    assert!(!output.status.success() && String::from_utf8_lossy(&output.stdout).contains("Not removed from scan.png"));
    assert_eq!(device.files()["scan.png"], bytes);
    fs::remove_file(device.vault.join("scan.png")).unwrap();
    succeeded(purge(&device, SECRET, &[]));
    assert_is_gone(&device);
    assert!(String::from_utf8_lossy(&purge(&device, "яя", &[]).stderr).contains("at least 4 characters"));
    assert!(!device.fail(&["purge", "--text", SECRET]).contains(SECRET));
}

#[test]
fn a_reader_of_the_store_makes_the_purge_say_that_it_is_not_finished() {
    let device = Device::new("desktop");
    device.write("Shop.md", format!("{SHOP}{SECRET}\n"));
    device.init();
    let reader = rusqlite::Connection::open(device.state.join("store.sqlite")).unwrap();
    reader.execute_batch("BEGIN; SELECT count(*) FROM documents;").unwrap();
    device.write("Shop.md", SHOP);
    assert!(device.fail(&["purge", "Shop.md"]).contains("another program"));
    assert!(device.run(&["status"]).contains("Purged text stays"));
    reader.execute_batch("COMMIT").unwrap();
    assert_eq!(device.json(&["status"])["problems"], json!([]));
    assert_is_gone(&device);
}

#[test]
fn a_credential_that_is_still_in_the_note_is_pointed_out() {
    let device = Device::new("desktop");
    device.write("VPS.md", format!("# VPS\n\ntoken: ghp_{}\n", "a1B2c3".repeat(6)));
    device.init();
    assert!(device.run(&["purge", "VPS.md"]).starts_with("VPS.md:3 still holds"));
}

#[test]
fn a_peer_that_never_held_the_purged_note_removes_the_text_from_its_own() {
    let (desktop, laptop) = paired();
    desktop.write("Safe.md", format!("It opens with {SECRET}.\n"));
    laptop.write("Evening.md", format!("Told Ann {SECRET} on the phone.\n"));
    succeeded(purge(&desktop, SECRET, &[]));
    assert_is_gone(&desktop);
    meet(&desktop, &laptop);
    meet(&laptop, &desktop);
    assert!(desktop.text("Evening.md").starts_with("Told Ann"));
    [&desktop, &laptop].into_iter().for_each(assert_is_gone);
}

#[test]
fn a_purge_that_cannot_reach_the_recovery_copy_fails() {
    let (desktop, _laptop) = paired();
    let (place, away) = (desktop.home.join("drive"), desktop.home.join("unplugged"));
    fs::create_dir(&place).unwrap();
    desktop.write("Safe.md", format!("It opens with {SECRET}.\n"));
    desktop.run(&["mailbox", "add", place.to_str().unwrap()]);
    desktop.run(&["recovery", "create"]);
    fs::rename(&place, &away).unwrap();
    let output = purge(&desktop, SECRET, &[]);
    assert!(!output.status.success() && format!("{output:?}").contains("may still hold what was purged"), "{output:?}");
    assert!(desktop.fail(&["purge", "Shop.md"]).contains("may still hold what was purged"));
    fs::rename(&away, &place).unwrap();
    desktop.run(&["purge", "Shop.md"]);
}
