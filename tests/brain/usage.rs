//! What people type, and what they are told.

use std::fs;

use serde_json::json;

use crate::recall::{Chat, vault_of};
use crate::rig::{Device, SHOP, succeeded, utf8};

#[test]
fn a_tilde_that_no_shell_has_expanded_is_the_home_folder() {
    let (desktop, laptop) = (Device::new("desktop"), Device::new("laptop"));
    desktop.write("Shop.md", SHOP);
    desktop.run(&["init", "~/Мой vault"]);
    let (mut host, code) = desktop.invitation();
    laptop.run(&["pair", &code, "--vault", "~/Мой vault"]);
    assert!(host.0.wait().unwrap().success());
    assert_eq!(laptop.text("Shop.md"), SHOP);
    assert_eq!(laptop.run(&["show", "~/Мой vault/Shop.md"]), SHOP);

    fs::create_dir(desktop.home.join("box")).unwrap();
    desktop.run(&["mailbox", "add", "~/box"]);
    desktop.run(&["mailbox", "remove", "~/box"]);
    assert!(!desktop.home.join("~").exists() && !laptop.home.join("~").exists());
}

#[test]
fn a_mailbox_does_not_depend_on_the_folder_that_it_was_added_from() {
    let device = vault_of(&[]);
    let (place, from) = (device.home.join("box"), device.home.join("elsewhere"));
    [&place, &from].iter().for_each(|folder| fs::create_dir(folder).unwrap());
    succeeded(device.command(&["mailbox", "add", "../box"]).current_dir(&from).output().unwrap());
    assert_eq!(device.json(&["mailbox", "list"])[0]["place"], utf8(&place));
}

#[test]
fn an_empty_name_is_called_that() {
    let device = vault_of(&[]);
    assert!(device.fail(&["remember", "Tea.", "--in", ""]).contains("the note's name is empty"));
    assert!(device.fail(&["mailbox", "add", ""]).contains("name a folder or a git URL"));
}

#[test]
fn a_vault_that_was_moved_is_told_how_to_go_on() {
    let device = vault_of(&[("Shop.md", SHOP)]);
    fs::rename(&device.vault, device.home.join("moved")).unwrap();
    assert!(device.run(&["status"]).contains("`brain init` on its new place"));
    let told = Chat::new(&device, "one").event("SessionStart", json!({}));
    assert!(told["systemMessage"].to_string().contains("`brain init` on its new place"), "{told}");
    assert_eq!(device.json(&["init", "moved"])["held"], json!(null));
}

#[test]
fn a_diff_marks_words_and_in_chinese_characters() {
    let device = vault_of(&[("备份.md", "每天三点备份到node12。\nБюджет 100 тысяч.\n")]);
    device.write("备份.md", "每天四点备份到node13。\nБюджет 150 тысяч.\n");
    assert_eq!(
        device.run(&["diff", "备份.md"]),
        "@@ line 1\n每天[-三-]{+四+}点备份到[-node12-]{+node13+}。\nБюджет [-100 тысяч-]{+150 тысяч+}.\n"
    );
}

#[test]
fn a_path_is_read_from_the_working_folder_and_a_typo_gets_a_suggestion() {
    let device =
        crate::recall::vault_of(&[("Projects/Shop.md", "Tea.\n"), ("Projects/Old.md", "Old.\n"), ("Top.md", "Top.\n")]);
    let inside = |args: &[&str]| {
        crate::rig::succeeded(device.command(args).current_dir(device.vault.join("Projects")).output().unwrap())
    };
    for path in ["Shop.md", "./Shop.md", "Projects/Shop.md"] {
        assert_eq!(inside(&["show", path]), "Tea.\n");
    }
    assert_eq!([inside(&["show", "Top.md"]), inside(&["show", "../Top.md"])], ["Top.\n"; 2]);
    assert!(!inside(&["log", "."]).contains("Top.md"));
    inside(&["remember", "No coffee.", "--in", "Shop.md"]);
    assert!(device.text("Projects/Shop.md").contains("No coffee."));
    std::fs::remove_file(device.vault.join("Projects/Old.md")).unwrap();
    assert_eq!(inside(&["restore", "Old.md"]), "Restored Projects/Old.md\n");
    for command in ["log", "show", "diff", "restore", "purge"] {
        assert!(device.fail(&[command, "Projects/Shpo.md"]).contains("did you mean Projects/Shop.md?"), "{command}");
    }
}
