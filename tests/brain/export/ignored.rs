//! What stays off git on every device: conversations, and whatever a `.gitignore` names.

use std::fs;

use serde_json::json;

use super::{export, names, refused, shop};
use crate::git_servers::Bare;
use crate::mailbox::{take_turns, with_mailbox};
use crate::recall::Chat;
use crate::rig::{Device, meet, paired, utf8, wait_until};

const SESSION: &str = "Память/Sessions/shop/2026-03-14 Debts (desktop 1a2b3c4d).md";
const SUMMARY: &str = "Память/Summaries/2026-03-14 Debts 1a2b3c.md";

/// What `git add -A` takes in a repository that is made now, in the folder above the vault.
fn added_by_hand(device: &Device) -> Vec<String> {
    device.git(&["init", utf8(&device.home)]);
    device.git(&["add", "--all", "."]);
    device.git(&["ls-files", "-z"]).split_terminator('\0').map(str::to_owned).collect()
}

#[test]
fn a_captured_turn_is_passed_over_by_git_add() {
    let desktop = shop();
    let chat = Chat::new(&desktop, "one");
    chat.event("UserPromptSubmit", json!({"prompt": "I owe the bank 300,000. How do I pay it off?"}));
    chat.event("Stop", json!({"last_assistant_message": "Split the debt into ten payments."}));
    assert_eq!(desktop.files().len(), 2);
    assert_eq!(added_by_hand(&desktop), ["Shop.md"]);
}

#[test]
fn conversations_that_were_there_before_or_arrive_are_passed_over_wherever_they_are() {
    let (desktop, laptop) = paired();
    let moved = "Work/2026-03-15 Moved (desktop 5e6f7a8b).md";
    for path in [SESSION, SUMMARY, moved, "Память/Summaries/A book.md", "Work/Plan.md"] {
        desktop.write(path, path);
    }
    desktop.write("Work/.gitignore", "*.log");
    meet(&laptop, &desktop);
    assert_eq!(added_by_hand(&laptop), ["Shop.md", "Work/Plan.md", "Память/Summaries/A book.md"]);
    assert_eq!(added_by_hand(&desktop), ["Shop.md", "Work/.gitignore", "Work/Plan.md", "Память/Summaries/A book.md"]);
    assert!(desktop.text("Work/.gitignore").starts_with("*.log\n"));

    let remote = Bare::new();
    assert_eq!(export(&laptop, remote.url())["left_out"], 3);
    laptop.run(&["export", "backup", "--remote", remote.url(), "--with-captures"]);
    assert_eq!(names(&remote).len(), 6);

    fs::remove_dir_all(desktop.vault.join("Память/Sessions")).unwrap();
    meet(&laptop, &desktop);
    assert!(!laptop.vault.join("Память/Sessions").exists());
}

#[test]
fn a_rule_that_the_user_takes_out_stays_out() {
    let desktop = shop();
    desktop.write("Memory/Sessions/Renamed.md", "A conversation.\n");
    desktop.run(&["status"]);
    assert_eq!(added_by_hand(&desktop), ["Shop.md"]);
    let rules = "Memory/Sessions/.gitignore";
    desktop.write(rules, desktop.text(rules).replace("*\n", ""));
    desktop.run(&["status"]);
    assert_eq!(added_by_hand(&desktop), ["Memory/Sessions/Renamed.md", "Shop.md"]);
}

#[test]
fn rules_hold_on_the_other_device_as_they_are_added_and_lifted() {
    let ((desktop, laptop), remote) = (paired(), Bare::new());
    let _daemons = (desktop.online(), laptop.online());
    desktop.write("Work/.gitignore", "\u{feff}/Draft.md\r\n");
    desktop.write("Work/Draft.md", "Not yet.\n");
    wait_until("the draft arrives", || !laptop.text("Work/Draft.md").is_empty());
    export(&laptop, remote.url());
    assert_eq!(names(&remote), ["Shop.md"]);

    fs::remove_file(desktop.vault.join("Work/.gitignore")).unwrap();
    wait_until("the rule is lifted", || export(&laptop, remote.url())["left_out"] == 0);
    desktop.write(".gitignore", b"\xff\xfeD\0i\0");
    assert_eq!(desktop.json(&["sync", "--once", "--timeout", "20s"])["state"], "synced");
    assert!(refused(&laptop, remote.url()).contains(".gitignore on desktop"));
}

#[test]
fn a_rule_in_a_folder_without_notes_covers_the_first_that_another_device_writes_there() {
    let (desktop, laptop) = paired();
    desktop.write("Diary/.gitignore", "*\n");
    meet(&laptop, &desktop);
    laptop.write("Diary/Today.md", "Private.\n");
    assert_eq!(laptop.json(&["export", "backup"])["left_out"], 1);
}

#[test]
fn rules_come_by_mail_and_outlast_their_device_until_they_are_negated() {
    let ((desktop, laptop, _place), remote) = (with_mailbox(), Bare::new());
    laptop.write(".gitignore", "*.log\n");
    desktop.write(".gitignore", "Private/\n");
    desktop.write("Private/Health.md", "The diagnosis.\n");
    take_turns(&[&desktop]);
    assert_eq!(laptop.json(&["devices", "remove", "desktop"])["collected"], json!(["Private/Health.md"]));
    export(&laptop, remote.url());
    assert_eq!(names(&remote), ["Shop.md"]);

    let successor = Device::new("successor");
    successor.init();
    let (_waiting, code) = successor.invitation();
    laptop.run(&["pair", &code, "--leave-vault"]);
    assert_eq!(export(&successor, remote.url())["left_out"], 1);
    successor.write(".gitignore", "!Private/\n");
    export(&successor, remote.url());
    assert_eq!(names(&remote), ["Private/Health.md", "Shop.md"]);
}
