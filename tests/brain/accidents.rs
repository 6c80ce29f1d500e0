//! Mass deletions, restored backups, copied state and a damaged store.

use std::fs;
use std::path::Path;

use crate::rig::{Device, SHOP, meet, paired, read_tree};

fn with_notes(count: usize) -> (Device, Device) {
    let (desktop, laptop) = paired();
    (1..count).for_each(|number| desktop.write(&format!("notes/{number}.md"), format!("Note {number}\n")));
    meet(&desktop, &laptop);
    (desktop, laptop)
}

/// Returns what puts the folder back as it is now.
fn back_up(folder: &Path) -> impl Fn(&Path) + use<> {
    let image = read_tree(folder);
    move |target| {
        fs::remove_dir_all(target).ok();
        for (path, bytes) in &image {
            fs::create_dir_all(target.join(path).parent().unwrap()).unwrap();
            fs::write(target.join(path), bytes).unwrap();
        }
    }
}

#[test]
fn a_mass_deletion_is_held_until_the_user_says_which_was_meant() {
    let (desktop, laptop) = with_notes(40);
    let (before, _daemon) = (desktop.files(), desktop.online());
    fs::remove_dir_all(laptop.vault.join("notes")).unwrap();
    assert!(laptop.run(&["sync", "--once"]).contains("39 of 40 files"));
    assert!(laptop.fail(&["restore", "notes"]).contains("brain resume"));
    assert_eq!(
        (laptop.json(&["resume", "--restore"])["files"].as_u64(), laptop.files(), desktop.files()),
        (Some(39), before.clone(), before)
    );
    fs::remove_dir_all(laptop.vault.join("notes")).unwrap();
    laptop.run(&["resume", "--delete"]);
    assert_eq!((laptop.json(&["sync", "--once"])["state"].as_str(), desktop.files().len()), (Some("synced"), 1));
    assert!(laptop.fail(&["resume", "--delete"]).contains("not on"));
}

#[test]
fn emptying_all_of_a_small_vault_is_held_too() {
    let (desktop, laptop) = with_notes(5);
    laptop.files().keys().for_each(|path| laptop.write(path, ""));
    assert_eq!(laptop.record()["state"], "held");
    laptop.run(&["resume", "--restore"]);
    assert_eq!(laptop.files(), desktop.files());
}

#[test]
fn a_moved_folder_of_many_notes_is_no_deletion() {
    let (desktop, laptop) = with_notes(40);
    fs::rename(laptop.vault.join("notes"), laptop.vault.join("archive")).unwrap();
    meet(&desktop, &laptop);
    assert_eq!((desktop.text("archive/7.md"), desktop.files().len()), ("Note 7\n".into(), 40));
}

#[test]
fn an_unmounted_vault_is_held_and_goes_on_when_it_is_back() {
    let (desktop, laptop) = paired();
    fs::rename(&laptop.vault, laptop.home.join("away")).unwrap();
    assert!(laptop.run(&["sync", "--once"]).contains("marker is gone") && !laptop.vault.exists());
    fs::rename(laptop.home.join("away"), &laptop.vault).unwrap();
    assert_eq!(laptop.record()["state"], "offline");
    fs::remove_dir_all(&laptop.vault).unwrap();
    laptop.run(&["resume", "--restore"]);
    assert_eq!(laptop.files(), desktop.files());
}

#[test]
fn a_restored_backup_reverts_and_deletes_nothing() {
    for (files, state) in [(true, false), (false, true), (true, true)] {
        let (desktop, laptop) = with_notes(3);
        let (old_files, old_state) = (back_up(&laptop.vault), back_up(&laptop.state));
        laptop.write("Shop.md", SHOP.replace("tea", "coffee"));
        laptop.write("Newer.md", "Since the backup.\n");
        fs::rename(laptop.vault.join("notes/1.md"), laptop.vault.join("First.md")).unwrap();
        fs::remove_file(laptop.vault.join("notes/2.md")).unwrap();
        meet(&desktop, &laptop);
        let mut expected = desktop.files();
        files.then(|| old_files(&laptop.vault));
        state.then(|| old_state(&laptop.state));
        laptop.write("Shop.md", laptop.text("Shop.md").replace("nine", "ten"));
        meet(&desktop, &laptop);
        expected.insert("Shop.md".into(), SHOP.replace("tea", "coffee").replace("nine", "ten").into());
        assert_eq!([desktop.files(), laptop.files()], [expected.clone(), expected], "files {files}, state {state}");
    }
}

#[test]
fn old_files_copied_over_the_vault_are_held() {
    let (desktop, laptop) = with_notes(30);
    let old = laptop.files();
    old.keys().for_each(|path| desktop.write(path, desktop.text(path) + "Newer.\n"));
    meet(&desktop, &laptop);
    old.iter().for_each(|(path, bytes)| laptop.write(path, bytes));
    assert_eq!(laptop.record()["state"], "held");
    laptop.run(&["resume", "--restore"]);
    assert_eq!(laptop.files(), desktop.files());
}

#[test]
fn a_state_folder_copied_to_another_machine_becomes_its_own_device() {
    let ((desktop, laptop), copy) = (paired(), Device::new("copy"));
    back_up(&laptop.state)(&copy.state);
    back_up(&laptop.vault)(&copy.vault);
    fs::write(copy.state.join("config.toml"), format!("[vault]\npath = '{}'\n", copy.vault.display())).unwrap();
    copy.write("Shop.md", SHOP.replace("tea", "coffee"));
    laptop.write("Shop.md", SHOP.replace("nine", "ten"));
    assert!(copy.run(&["status"]).contains("copied or moved, so it is now the device laptop-2"));
    meet(&desktop, &copy);
    meet(&laptop, &copy);
    assert_eq!(laptop.text("Shop.md"), SHOP.replace("tea", "coffee").replace("nine", "ten"));
    assert_eq!(desktop.json(&["devices"]).as_array().unwrap().len(), 3);
}

#[test]
fn doctor_rebuilds_a_destroyed_store_from_the_files_and_a_peer() {
    let (desktop, laptop) = with_notes(3);
    fs::write(laptop.state.join("store.sqlite"), [0xff; 9000]).unwrap();
    laptop.write("Shop.md", SHOP.replace("nine", "ten"));
    desktop.write("Shop.md", SHOP.replace("tea", "coffee"));
    assert!(laptop.fail(&["status"]).contains("brain doctor --rebuild"));
    let _daemon = desktop.online();
    assert!(laptop.run(&["doctor", "--rebuild"]).contains("desktop answers"));
    assert_eq!(
        (laptop.text("Shop.md"), laptop.files().len()),
        (SHOP.replace("tea", "coffee").replace("nine", "ten"), 3)
    );
    assert_eq!(laptop.json(&["log", "Shop.md"]).as_array().unwrap().len(), 3);
}

#[test]
fn doctor_finds_and_mends_a_damaged_document_and_blob() {
    let device = Device::new("desktop");
    device.write("Shop.md", SHOP);
    device.write("scan.png", "pixels");
    device.init();
    let store = rusqlite::Connection::open(device.state.join("store.sqlite")).unwrap();
    store
        .execute("UPDATE documents SET bytes = x'00' WHERE note IN (SELECT id FROM notes WHERE path = 'Shop.md')", [])
        .unwrap();
    fs::write(device.state.join("blobs").join(blake3::hash(b"pixels").to_string()), "rotten").unwrap();
    let report = device.run(&["doctor"]);
    assert!(
        report.contains("history of Shop.md was damaged") && report.contains("copy of scan.png was damaged"),
        "{report}"
    );
    assert!(device.run(&["doctor"]).contains("The store is sound"));
    assert_eq!([device.run(&["show", "Shop.md"]), device.run(&["show", "scan.png"])], [SHOP, "pixels"]);
}

#[test]
fn a_newer_store_is_refused_and_left_alone() {
    let (desktop, _laptop) = paired();
    rusqlite::Connection::open(desktop.state.join("store.sqlite"))
        .unwrap()
        .pragma_update(None, "user_version", 99)
        .unwrap();
    let before = fs::read(desktop.state.join("store.sqlite")).unwrap();
    for args in [&["sync", "--once"][..], &["doctor", "--rebuild"]] {
        assert!(desktop.fail(args).contains("upgrade brain"));
    }
    assert!(fs::read(desktop.state.join("store.sqlite")).unwrap() == before);
}

#[test]
fn a_linters_pass_is_taken_in_with_the_renames_among_it_and_an_overwrite_still_brakes() {
    let device = Device::new("desktop");
    let note = |number: usize, day: u8| {
        format!(
            "---\nupdated: 2026-01-0{day}\n---\nNote n{number}a tells of n{number}b, n{number}c, n{number}d and n{number}e.\n"
        )
    };
    let path = |number: usize| format!("{number:03}.md");
    (0..400).for_each(|number| device.write(&path(number), note(number, 1)));
    device.init();
    (0..400).for_each(|number| device.write(&path(number), note(number, 2)));
    for (from, to) in [("001.md", "spare"), ("399.md", "001.md"), ("spare", "399.md"), ("002.md", "Moved.md")] {
        device.rename(from, to);
    }
    assert!(device.json(&["status"])["held"].is_null());
    for (now, number) in [("000.md", 0), ("001.md", 399), ("399.md", 1), ("Moved.md", 2), ("200.md", 200)] {
        let log = device.json(&["log", now]);
        let first = log.as_array().unwrap().last().unwrap()["id"].as_str().unwrap();
        assert_eq!(device.run(&["show", now, "--at", first]), note(number, 1), "{now}");
    }

    let linted = device.files();
    linted.keys().for_each(|path| {
        device.write(path, "Overwritten by a script that has gone wrong, in every file of the vault, all alike.\n")
    });
    assert!(device.json(&["status"])["held"].is_string());
    device.run(&["resume", "--restore"]);
    assert!(device.files() == linted);
}
