//! Whose write is whose, and `brain undo`.

use std::fs;

use serde_json::{Value, json};

use crate::rig::{Device, SHOP, meet, paired};

fn with_shop(text: &str) -> Device {
    let device = Device::new("desktop");
    device.write("Shop.md", text);
    device.init();
    device
}

fn hook(device: &Device, event: &str, mut fields: Value) {
    fields["hook_event_name"] = event.into();
    fields["session_id"] = "session-one".into();
    fields["cwd"] = json!(device.home);
    device.run_with_input(&["hook"], &fields.to_string());
}

fn edit(device: &Device, path: &str, old: &str, new: &str) -> Value {
    let input = json!({"file_path": device.vault.join(path), "old_string": old, "new_string": new});
    json!({"tool_name": "Edit", "tool_input": input})
}

fn write(device: &Device, path: &str, content: &str) -> Value {
    json!({"tool_name": "Write", "tool_input": {"file_path": device.vault.join(path), "content": content}})
}

fn report(device: &Device, mut call: Value, original: Option<&str>) {
    call["tool_response"] = json!({"originalFile": original});
    hook(device, "PostToolUse", call);
}

fn agent_edits(device: &Device, path: &str, old: &str, new: &str) {
    let original = device.text(path);
    device.write(path, original.replace(old, new));
    report(device, edit(device, path, old, new), Some(&original));
}

fn undo(device: &Device) -> Value {
    device.json(&["undo", "--session", "session-o"])
}

#[test]
fn a_save_made_while_the_agent_waited_is_a_version_of_its_own() {
    let crlf = |text: &str| text.replace('\n', "\r\n");
    let (device, by_person) = (with_shop(&crlf(SHOP)), format!("{SHOP}\nClosed on Sunday.\n"));
    let call = edit(&device, "Shop.md", "tea", "bikes");
    hook(&device, "PreToolUse", call.clone());
    device.write("Shop.md", crlf(&by_person.replace("tea", "bikes")));
    report(&device, call, Some(&by_person));
    let log = device.json(&["log", "Shop.md"]);
    assert_eq!([&log[0]["by"], &log[1]["by"], &log[2]["by"]], ["agent", "editor", "editor"]);
    undo(&device);
    assert_eq!(device.text("Shop.md"), crlf(&by_person));
}

#[test]
fn a_save_that_was_taken_in_together_with_the_write_stays() {
    let earlier = format!("{SHOP}\nClosed on Sunday.\n");
    for (original, by_person) in
        [(Some(&*earlier), &earlier), (None, &earlier), (Some(SHOP), &SHOP.replace("nine", "ten"))]
    {
        let device = with_shop(SHOP);
        device.write("Shop.md", by_person.replace("tea", "bikes"));
        device.record();
        report(&device, edit(&device, "Shop.md", "tea", "bikes"), original);
        undo(&device);
        assert_eq!(&device.text("Shop.md"), by_person);
    }
}

#[test]
fn a_write_that_must_wait_to_be_taken_in_is_credited_later() {
    let device = with_shop(SHOP);
    // A new file may be the deleted one, moved.
    fs::remove_file(device.vault.join("Shop.md")).unwrap();
    device.write("Plan.md", "Step one.\n");
    report(&device, write(&device, "Plan.md", "Step one.\n"), None);
    agent_edits(&device, "Plan.md", "one.", "one.\nStep two.");
    assert_eq!(undo(&device)["changes"][0]["deleted"], true);
    assert!(device.files().is_empty());
}

#[test]
fn a_write_is_credited_though_the_replica_never_answered_its_hook() {
    let device = with_shop(SHOP);
    let lock = fs::File::options().write(true).open(device.state.join("lock")).unwrap();
    lock.lock().unwrap();
    agent_edits(&device, "Shop.md", "tea", "bikes");
    drop(lock);
    undo(&device);
    assert_eq!(device.text("Shop.md"), SHOP);
}

#[test]
fn a_dry_run_shows_the_lines_and_what_is_skipped_is_named() {
    let device = with_shop(SHOP);
    for path in ["Gone.md", "Purged.md"] {
        device.write(path, format!("{path} is about tea.\n"));
        device.record();
        agent_edits(&device, path, "tea", "bikes");
    }
    agent_edits(&device, "Shop.md", "tea", "bikes");
    agent_edits(&device, "Shop.md", "bikes", "boats");
    device.write("Shop.md", device.text("Shop.md") + "By hand.\n");
    device.record();
    agent_edits(&device, "Shop.md", "nine", "ten");
    fs::remove_file(device.vault.join("Gone.md")).unwrap();
    device.run(&["purge", "Purged.md"]);
    let (before, said) = (device.files(), device.run(&["undo", "--session", "session-one", "--dry-run"]));
    for part in ["Would revert Shop.md", "- Sells boats.", "+ Sells tea.", "Skipped Gone.md", "Skipped Purged.md"] {
        assert!(said.contains(part), "{said}");
    }
    assert_eq!(device.files(), before);
    assert_eq!(undo(&device)["reverted"], json!(["Shop.md"]));
    assert_eq!((device.text("Shop.md"), &undo(&device)["reverted"]), (format!("{SHOP}By hand.\n"), &json!([])));
}

#[test]
fn what_only_a_sub_agent_read_the_main_agent_has_not_seen() {
    let (desktop, laptop) = paired();
    let read = |agent: Option<&str>| {
        let file = json!({"content": desktop.text("Shop.md"), "startLine": 1, "numLines": 9, "totalLines": 9});
        let input = json!({"file_path": desktop.vault.join("Shop.md")});
        let fields =
            json!({"tool_name": "Read", "tool_input": input, "tool_response": {"file": file}, "agent_id": agent});
        hook(&desktop, "PostToolUse", fields);
    };
    read(None);
    let with_sunday = format!("{SHOP}\nClosed on Sunday.\n");
    laptop.write("Shop.md", &with_sunday);
    meet(&laptop, &desktop);
    read(Some("explorer"));
    let written = SHOP.replace("tea", "bikes");
    desktop.write("Shop.md", &written);
    report(&desktop, write(&desktop, "Shop.md", &written), Some(&with_sunday));
    assert_eq!(desktop.text("Shop.md"), with_sunday.replace("tea", "bikes"));
    undo(&desktop);
    assert_eq!(desktop.text("Shop.md"), with_sunday);
}
