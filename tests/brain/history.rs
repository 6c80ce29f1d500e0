//! `log`, `show`, `diff`, `restore` and `purge`.

use std::fs;

use serde_json::json;

use crate::rig::{Device, SHOP, files_holding, meet, paired, utf8};

fn id(device: &Device, path: &str, back: usize) -> String {
    device.json(&["log", path])[back]["id"].as_str().unwrap().to_owned()
}

#[test]
fn history_follows_a_note_across_a_rename() {
    let (desktop, laptop) = paired();
    laptop.write("Shop.md", SHOP.replace("tea", "coffee"));
    laptop.record();
    fs::rename(laptop.vault.join("Shop.md"), laptop.vault.join("Магазин.md")).unwrap();
    meet(&desktop, &laptop);
    let log = desktop.json(&["log", "Магазин.md"]);
    let rows: Vec<_> = log
        .as_array()
        .unwrap()
        .iter()
        .map(|row| ["action", "device", "by", "path"].map(|key| row[key].as_str().unwrap()).join(" "))
        .collect();
    assert_eq!(
        rows,
        ["renamed laptop editor Магазин.md", "edited laptop editor Shop.md", "created desktop editor Shop.md"]
    );
    assert_eq!(desktop.json(&["log", "Shop.md"]), log);
    for at in ["id", "time"].map(|key| log[2][key].as_str().unwrap()) {
        assert_eq!(desktop.run(&["show", "Магазин.md", "--at", at]), SHOP);
    }
    let first = id(&desktop, "Магазин.md", 2);
    assert!(desktop.run(&["diff", "Магазин.md", "--at", &first]).contains("Sells [-tea-]{+coffee+}."));
    desktop.run(&["restore", utf8(&desktop.vault.join("Магазин.md")), "--at", &first]);
    assert_eq!((desktop.text("Магазин.md"), &desktop.json(&["log"])[0]["by"]), (SHOP.into(), &json!("brain")));
}

#[test]
fn what_cannot_be_found_is_named() {
    let (desktop, _laptop) = paired();
    assert!(desktop.fail(&["log", "Nothing.md"]).contains("no file or folder Nothing.md"));
    assert!(desktop.fail(&["show", "../outside.md"]).contains("not a path inside the vault"));
    assert!(desktop.fail(&["show", "Shop.md", "--at", "abcdef12"]).contains("no version abcdef12"));
    assert!(desktop.fail(&["show", "Shop.md", "--at", "2001-01-01"]).contains("did not exist"));
    assert!(desktop.fail(&["show", "Shop.md", "--at", "whenever"]).contains("2h ago"));
    assert!(desktop.fail(&["restore", "Shop.md"]).contains("--at"));
}

#[test]
fn an_attachment_has_versions_too() {
    let (desktop, laptop) = paired();
    for pixels in ["first", "second"] {
        desktop.write("scan.png", pixels);
        meet(&desktop, &laptop);
    }
    laptop.run(&["restore", "scan.png", "--at", &id(&laptop, "scan.png", 1)]);
    meet(&desktop, &laptop);
    assert_eq!(
        [desktop.text("scan.png"), desktop.run(&["show", "scan.png", "--at", &id(&desktop, "scan.png", 1)])],
        ["first", "second"]
    );
}

#[test]
fn a_folder_comes_back_after_a_deletion_or_as_it_was_at_a_time() {
    let (desktop, laptop) = paired();
    ["One", "Two", "Three"]
        .iter()
        .for_each(|name| desktop.write(&format!("Work/{name}.md"), format!("{name} at first.\n")));
    desktop.record();
    let (before, then) = (desktop.files(), jiff::Timestamp::now().strftime("%FT%T.%3fZ").to_string());
    desktop.write("Work/One.md", "One, spoilt.\n");
    fs::rename(desktop.vault.join("Work/Two.md"), desktop.vault.join("Two.md")).unwrap();
    desktop.record();
    fs::remove_dir_all(desktop.vault.join("Work")).unwrap();
    meet(&desktop, &laptop);
    assert_eq!(laptop.json(&["restore", "Work"])["restored"].as_array().unwrap().len(), 2);
    assert_eq!(laptop.text("Work/One.md"), "One, spoilt.\n");
    laptop.run(&["restore", "Work/", "--at", &then]);
    meet(&desktop, &laptop);
    assert_eq!(desktop.files(), before);
}

#[test]
fn a_purged_secret_is_gone_from_every_device() {
    // Short, so that it is stored uncompressed and a search of the bytes would find it.
    let ((desktop, laptop), secret) = (paired(), "hunter2-secret");
    desktop.write("Shop.md", format!("{SHOP}{secret}\n"));
    desktop.write("key.png", secret);
    meet(&desktop, &laptop);
    laptop.run(&["recall", "tea"]);
    assert!(files_holding(&laptop.state, secret).iter().any(|path| path.starts_with("store")));
    let daemon = desktop.online();
    desktop.write("Shop.md", SHOP);
    fs::remove_file(desktop.vault.join("key.png")).unwrap();
    desktop.run(&["purge", "key.png"]);
    assert!(desktop.run(&["purge", "Shop.md"]).contains("cannot reach: git history"));
    assert_eq!(files_holding(&desktop.home, secret), [""; 0]);
    drop(daemon);
    meet(&laptop, &desktop);
    assert_eq!((files_holding(&laptop.home, secret), laptop.text("Shop.md")), (Vec::new(), SHOP.into()));
    assert_eq!(laptop.json(&["log", "Shop.md"]).as_array().unwrap().len(), 1);
}

#[test]
fn a_folder_that_a_crash_filled_with_zero_bytes_comes_back() {
    let device = Device::new("desktop");
    ["One", "Two", "Deleted"].iter().for_each(|name| device.write(&format!("Work/{name}.md"), name));
    device.init();
    fs::remove_file(device.vault.join("Work/Deleted.md")).unwrap();
    device.record();
    let before = device.files();
    for args in [&["restore", "Work"][..], &["restore", ".", "--at", "0s ago"]] {
        before.iter().for_each(|(path, bytes)| device.write(path, vec![0; bytes.len()]));
        assert_eq!(device.json(args)["restored"].as_array().unwrap().len(), 2);
        assert_eq!((device.files(), &device.json(&["status"])["skipped"]), (before.clone(), &json!([])));
    }
}
