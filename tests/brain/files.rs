//! Names, links, filters and files that cannot be read or written.

use std::fs;

use crate::rig::{Device, SHOP, meet, paired};

fn skipped(device: &Device) -> String {
    device.json(&["status"])["skipped"].to_string()
}

#[test]
fn a_filter_keeps_files_back_and_never_deletes() {
    let (desktop, laptop) = paired();
    desktop.write(".brainignore", "\u{feff}ЛИЧНОЕ/\r\n*.pdf\r\nShop.md\r\n");
    for path in ["Личное/Дневник.md", "big.PDF", "a.md.tmp.8.eab08cc55bf1", ".trash/old.md", "Notes.tmp.md"]
    {
        desktop.write(path, "Text.\n");
    }
    meet(&desktop, &laptop);
    assert_eq!(laptop.files().into_keys().collect::<Vec<_>>(), ["Notes.tmp.md", "Shop.md"]);
    fs::remove_file(desktop.vault.join("Shop.md")).unwrap();
    laptop.write("Shop.md", SHOP.replace("tea", "coffee"));
    meet(&desktop, &laptop);
    assert_eq!(desktop.text("Shop.md"), "");
    fs::remove_file(desktop.vault.join(".brainignore")).unwrap();
    meet(&desktop, &laptop);
    assert_eq!((desktop.text("Shop.md"), laptop.files().len()), (SHOP.replace("tea", "coffee"), 4));
}

#[test]
fn saving_the_filter_in_place_lets_nothing_slip_out() {
    let (desktop, laptop) = paired();
    desktop.write(".brainignore", "Private.md\n");
    desktop.write("Private.md", "Stays here.\n");
    let _daemon = desktop.online();
    desktop.type_in(".brainignore", "");
    std::thread::sleep(std::time::Duration::from_millis(30));
    desktop.type_in(".brainignore", "Private.md\n*.pdf\n");
    assert_eq!(laptop.json(&["sync", "--once", "--timeout", "30s"])["state"], "synced");
    assert_eq!(laptop.text("Private.md"), "");
}

#[test]
fn a_filter_that_cannot_be_read_stops_the_scan_and_says_so() {
    let (desktop, _laptop) = paired();
    desktop.write(".brainignore", b"\xff\xfeP\0r\0i\0v\0");
    assert!(desktop.fail(&["sync", "--once"]).contains(".brainignore; save it as UTF-8"));
}

#[test]
fn obsidian_settings_travel_only_by_choice_and_by_the_allow_list() {
    let (desktop, laptop) = paired();
    for name in ["hotkeys.json", "snippets/wide.css", "workspace.json", "plugins/ai/data.json", "plugins/ai/main.js"] {
        desktop.write(&format!(".obsidian/{name}"), "{}");
    }
    let opt_in = |device: &Device| {
        let config = fs::read_to_string(device.state.join("config.toml"))
            .unwrap()
            .replace("[vault]", "[vault]\nobsidian_settings = \".obsidian\"");
        fs::write(device.state.join("config.toml"), format!("\u{feff}{}", config.replace('\n', "\r\n"))).unwrap();
    };
    opt_in(&desktop);
    meet(&desktop, &laptop);
    assert!(!laptop.vault.join(".obsidian").exists());
    opt_in(&laptop);
    laptop.record();
    assert_eq!(
        crate::rig::read_tree(&laptop.vault.join(".obsidian")).into_keys().collect::<Vec<_>>(),
        ["hotkeys.json", "snippets/wide.css"]
    );
}

#[test]
fn a_decomposed_name_is_the_same_note() {
    let (desktop, laptop) = paired();
    desktop.write("Мои\u{306}/е\u{308}ж.md", "One.\n");
    meet(&desktop, &laptop);
    laptop.write("Мой/ёж.md", laptop.text("Мой/ёж.md") + "Two.\n");
    laptop.write("Мой/new.md", "New.\n");
    meet(&desktop, &laptop);
    assert_eq!(
        [desktop.text("Мои\u{306}/е\u{308}ж.md"), desktop.text("Мои\u{306}/new.md")],
        ["One.\nTwo.\n", "New.\n"]
    );
    assert_eq!(desktop.files().len(), 3);
}

#[test]
fn a_rename_that_changes_only_case_travels() {
    let (desktop, laptop) = paired();
    desktop.write("Заметки/План.md", "План.\n");
    meet(&desktop, &laptop);
    desktop.rename("Заметки", "заметки");
    desktop.rename("Shop.md", "shop.md");
    meet(&desktop, &laptop);
    assert_eq!(laptop.files().into_keys().collect::<Vec<_>>(), ["shop.md", "заметки/План.md"]);
    assert_eq!(desktop.files(), laptop.files());
}

#[test]
fn a_zeroed_note_does_not_spread_and_can_be_restored() {
    let (desktop, laptop) = paired();
    laptop.write("Shop.md", [0; SHOP.len()]);
    meet(&desktop, &laptop);
    assert!(skipped(&laptop).contains("zero bytes") && desktop.text("Shop.md") == SHOP);
    laptop.run(&["restore", "Shop.md"]);
    assert_eq!(laptop.text("Shop.md"), SHOP);
}

#[test]
#[cfg(unix)]
fn a_file_past_the_limit_is_skipped_and_not_deleted() {
    let (desktop, laptop) = paired();
    fs::File::options().write(true).open(laptop.vault.join("Shop.md")).unwrap().set_len(17 << 30).unwrap();
    meet(&desktop, &laptop);
    assert!(skipped(&laptop).contains("limit of 16 GiB") && desktop.text("Shop.md") == SHOP);
}

#[test]
#[cfg(unix)]
fn links_are_never_followed_in_either_direction() {
    let (desktop, laptop) = paired();
    let outside = laptop.home.join("outside");
    fs::create_dir(&outside).unwrap();
    fs::write(outside.join("secret.md"), "Secret.\n").unwrap();
    std::os::unix::fs::symlink(&outside, laptop.vault.join("Linked")).unwrap();
    fs::remove_file(laptop.vault.join("Shop.md")).unwrap();
    std::os::unix::fs::symlink(outside.join("secret.md"), laptop.vault.join("Shop.md")).unwrap();
    desktop.write("Linked/escape.md", "Escaped.\n");
    desktop.write("Shop.md", SHOP.replace("tea", "coffee"));
    meet(&desktop, &laptop);
    assert_eq!(crate::rig::read_tree(&outside), [("secret.md".into(), b"Secret.\n".to_vec())].into());
    assert_eq!(desktop.files().into_keys().collect::<Vec<_>>(), ["Linked/escape.md", "Shop.md"]);
    assert!(skipped(&laptop).contains("Linked/escape.md") && skipped(&laptop).contains("links are never followed"));
}

#[test]
#[cfg(target_os = "linux")]
fn odd_names_sync_and_doctor_warns_of_what_windows_cannot_hold() {
    use std::os::unix::ffi::OsStrExt;
    let (desktop, laptop) = paired();
    let longest = format!("{}/{}.md", "d".repeat(200), "я".repeat(126));
    for path in ["a?.md", "nul.x.md", "shop.md", "back\\slash.md", "-rf $(x).md", &longest] {
        desktop.write(path, path);
    }
    meet(&desktop, &laptop);
    assert_eq!(laptop.files(), desktop.files());
    fs::write(desktop.vault.join(std::ffi::OsStr::from_bytes(b"\xcf\xf0.md")), "x").unwrap();
    let report = desktop.run(&["doctor"]);
    for cause in ["does not allow '?'", "reserves the name NUL", "only in letter case", "not Unicode"] {
        assert!(report.contains(cause), "{cause}: {report}");
    }
}

#[test]
#[cfg(windows)]
fn a_locked_file_waits_and_is_not_read_as_deleted() {
    use std::os::windows::fs::OpenOptionsExt;
    let (desktop, laptop) = paired();
    let lock = fs::File::options().read(true).share_mode(0).open(laptop.vault.join("Shop.md")).unwrap();
    desktop.write("Shop.md", SHOP.replace("tea", "coffee"));
    desktop.write("Other.md", "Goes through.\n");
    let _daemon = desktop.online();
    laptop.run(&["sync", "--once", "--timeout", "30s"]);
    assert!(skipped(&laptop).contains("Shop.md") && laptop.text("Other.md") == "Goes through.\n");
    drop(lock);
    laptop.record();
    assert_eq!(laptop.text("Shop.md"), SHOP.replace("tea", "coffee"));
}

#[test]
#[cfg(windows)]
fn a_name_that_windows_reserves_is_refused_with_its_cause() {
    let desktop = Device::new("desktop");
    desktop.write("Shop.md", SHOP);
    desktop.init();
    for (path, cause) in [
        ("nul.md", "reserves the name NUL"),
        ("Ports/COM1/Speed.md", "reserves the name COM1"),
        ("Shop.md:stream.md", "does not allow ':'"),
        ("Why?.md", "does not allow '?'"),
        ("Etc./Note.md", "ends in a dot"),
    ] {
        let error = desktop.fail(&["remember", "A fact.", "--in", path]);
        assert!(error.contains(cause), "{path}: {error}");
    }
    assert_eq!(desktop.files(), [("Shop.md".into(), SHOP.into())].into());
}

#[test]
#[cfg(any(windows, target_os = "macos"))]
fn names_that_differ_only_in_case_are_held_back() {
    let (desktop, laptop) = paired();
    desktop.write("Plan.md", "From the desktop.\n");
    laptop.write("plan.md", "From the laptop.\n");
    meet(&desktop, &laptop);
    assert_eq!([desktop.text("Plan.md"), laptop.text("plan.md")], ["From the desktop.\n", "From the laptop.\n"]);
    assert!(skipped(&laptop).contains("letter case"));
    fs::rename(laptop.vault.join("plan.md"), laptop.vault.join("Train.md")).unwrap();
    meet(&desktop, &laptop);
    assert_eq!((laptop.files().len(), laptop.files()), (3, desktop.files()));
}

#[test]
fn an_update_is_dated_now_and_a_new_file_keeps_its_date() {
    let (desktop, laptop) = paired();
    let age = || fs::metadata(laptop.vault.join("Shop.md")).unwrap().modified().unwrap();
    let (first, before) = (age(), std::time::SystemTime::now() - std::time::Duration::from_secs(30));
    desktop.write("Shop.md", SHOP.replace("tea", "coffee"));
    meet(&desktop, &laptop);
    assert!(first < before && age() > before);
}
