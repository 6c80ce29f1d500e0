//! Scripts and checkouts that change every note, and the two answers to the brake.

use serde_json::json;

use crate::rig::{Device, meet};

fn note(number: usize) -> String {
    format!("# Note {number}\n\nSomething worth keeping about item {number}.\nIt took a week to find out.\n")
}

fn write_all(device: &Device, count: usize, content: impl Fn(usize) -> String) {
    (0..count).for_each(|number| device.write(&format!("{number}.md"), content(number)));
}

fn with_notes(count: usize) -> Device {
    let device = Device::new("desktop");
    write_all(&device, count, note);
    device.init();
    device
}

#[test]
fn overwriting_every_note_is_held_whatever_it_leaves() {
    let device = with_notes(8);
    // They must not make the notes seem a small part of the vault.
    (0..40).for_each(|number| device.write(&format!("scans/{number}.png"), format!("pixels {number}")));
    device.record();
    let before = device.files();
    let scripts: [&dyn Fn(usize) -> String; 5] = [
        &|_| "\n".into(),
        &|_| "undefined".into(),
        &|number| format!("\0noise {number}"),
        &|number| format!("# Note {number}\n\n## Tasks\n"),
        &|_| note(99),
    ];
    for script in scripts {
        write_all(&device, 8, script);
        assert_eq!(device.record()["state"], "held", "{:?}", script(0));
        assert_eq!(device.json(&["resume", "--restore"])["files"], 8);
        assert_eq!(device.files(), before);
    }
}

#[test]
fn a_linter_is_not_held_and_neither_is_its_way_back() {
    let device = with_notes(8);
    let linters: [&dyn Fn(usize) -> String; 4] = [
        &|number| note(number).replace('\n', "\r\n"),
        &note,
        &|number| format!("---\nupdated: 2026-01-01\n---\n{}", note(number)),
        &|number| format!("---\nupdated: 2027-02-03\n---\n{}", note(number).replace(".\nIt", ". It").to_uppercase()),
    ];
    for linter in linters {
        write_all(&device, 8, linter);
        assert_eq!(device.record()["state"], "offline", "{:?}", linter(0));
    }
}

#[test]
fn resume_shows_both_choices_and_restoring_keeps_the_new_text_in_history() {
    let (desktop, laptop) = (with_notes(6), Device::new("laptop"));
    desktop.invite(&laptop);
    laptop.write("0.md", note(0).replace("week", "month"));
    write_all(&desktop, 6, |number| format!("A poem, written only here: verse {number}.\n"));
    let choices = desktop.run(&["resume"]);
    for part in ["Overwritten: 0.md", "--restore", "earlier text back in 6 files", "--delete", "to every device"] {
        assert!(choices.contains(part), "{choices}");
    }
    assert_eq!(desktop.run(&["resume", "--delete", "--dry-run"]), choices);
    desktop.run(&["resume", "--restore"]);
    meet(&desktop, &laptop);
    assert_eq!((desktop.text("0.md"), desktop.json(&["conflicts"])), (note(0).replace("week", "month"), json!([])));
    let declined = &laptop.json(&["log", "3.md"])[0];
    assert_eq!(declined["action"], "declined");
    laptop.run(&["restore", "3.md", "--at", declined["id"].as_str().unwrap()]);
    assert_eq!(laptop.text("3.md"), "A poem, written only here: verse 3.\n");
}

#[test]
fn what_a_slow_script_overwrote_before_the_brake_comes_back_with_what_was_typed_since() {
    let device = with_notes(6);
    let _daemon = device.online();
    for number in 0..5 {
        device.write(&format!("{number}.md"), note(99));
        assert_eq!(device.record()["state"] == "held", number == 4);
        if number == 1 {
            device.write("1.md", note(99) + "\nTyped since.\n");
        }
    }
    assert!(device.run(&["resume"]).contains("4 of them went out"));
    device.run(&["resume", "--restore"]);
    let expected = [note(0), note(1) + "\nTyped since.\n", note(2), note(3), note(4)];
    assert_eq!([0, 1, 2, 3, 4].map(|number| device.text(&format!("{number}.md"))), expected);
}

#[test]
fn a_checkout_and_back_ends_at_the_newest_text_and_a_reset_is_held() {
    let device = Device::new("desktop");
    let newest = |number| note(number).replace("week", "month");
    device.git(&["init", "--initial-branch=main"]);
    for text in [&note as &dyn Fn(usize) -> String, &newest] {
        write_all(&device, 6, text);
        device.git(&["add", "."]);
        device.git(&["commit", "--message=notes"]);
    }
    device.init();
    for commit in ["HEAD~1", "main"] {
        device.git(&["checkout", commit]);
        assert_eq!(device.record()["state"], "offline");
    }
    device.git(&["reset", "--hard", "HEAD~1"]);
    assert_eq!(device.record()["state"], "held");
    device.run(&["resume", "--restore"]);
    assert_eq!(device.text("5.md"), newest(5));
}

#[test]
fn a_daemon_goes_on_by_itself_when_the_text_is_back() {
    let device = with_notes(6);
    let _daemon = device.online();
    write_all(&device, 6, |_| "undefined".into());
    assert!(device.json(&["status"])["held"].is_string());
    write_all(&device, 6, note);
    assert_eq!(device.json(&["status"])["held"], json!(null));
}
