//! git merging in a vault that brain syncs too.

use serde_json::json;

use crate::recall::Chat;
use crate::rig::{Device, SHOP, meet};

/// The desktop's vault is a clone, whose branch `theirs` sells coffee where `main` sells cocoa.
fn paired_clone() -> (Device, Device) {
    let (desktop, laptop) = (Device::new("desktop"), Device::new("laptop"));
    let commit = |text: &str| {
        desktop.write("Shop.md", text);
        desktop.git(&["add", "Shop.md"]);
        desktop.git(&["commit", "--message", "notes"]);
    };
    desktop.git(&["init", "--initial-branch=main"]);
    commit(SHOP);
    desktop.git(&["switch", "--create", "earlier"]);
    commit(&format!("{SHOP}\nHas a cat.\n"));
    desktop.git(&["switch", "main"]);
    desktop.git(&["merge", "earlier"]);
    desktop.git(&["switch", "--create", "theirs"]);
    commit(&desktop.text("Shop.md").replace("tea", "coffee"));
    desktop.git(&["switch", "main"]);
    commit(&desktop.text("Shop.md").replace("tea", "cocoa"));
    desktop.init();
    desktop.invite(&laptop);
    assert_eq!(desktop.json(&["status"])["problems"], json!([]), "a merge before pairing is no trouble");
    (desktop, laptop)
}

fn run_into_conflict(device: &Device, verb: &str) {
    let mut git = device.program("git");
    git.args(["-c", "user.name=test", "-c", "user.email=test@example.invalid", verb, "theirs"]);
    assert!(!git.current_dir(&device.vault).output().unwrap().status.success());
    assert!(device.text("Shop.md").contains("<<<<<<<"));
}

#[test]
fn a_note_with_gits_markers_waits_until_they_are_gone() {
    let (desktop, laptop) = paired_clone();
    run_into_conflict(&desktop, "merge");
    // As a sync script does.
    desktop.git(&["commit", "--all", "--message", "notes"]);
    let marked = desktop.text("Shop.md");
    let quoting = "```\n<<<<<<< HEAD\nours\n=======\ntheirs\n>>>>>>> main\n```\n";
    desktop.write("Git.md", quoting);
    desktop.git(&["add", "Git.md"]);
    laptop.write("Shop.md", laptop.text("Shop.md").replace("nine", "ten"));
    meet(&laptop, &desktop);
    assert_eq!((desktop.text("Shop.md"), laptop.text("Git.md")), (marked.clone(), quoting.into()));
    assert!(!laptop.text("Shop.md").contains("<<<<<<<"));
    for said in [
        desktop.run(&["status"]),
        desktop.run(&["doctor"]),
        Chat::new(&desktop, "one").event("SessionStart", json!({}))["systemMessage"].to_string(),
    ] {
        assert!(said.contains("git pulled, merged or rebased") && said.contains("conflict markers in it"), "{said}");
    }

    let resolved: String = marked.split_inclusive('\n').filter(|line| !line.starts_with(['<', '=', '>'])).collect();
    desktop.write("Shop.md", &resolved);
    meet(&laptop, &desktop);
    assert_eq!([desktop.text("Shop.md"), laptop.text("Shop.md")], [0, 1].map(|_| resolved.replace("nine", "ten")));
    assert_eq!(desktop.json(&["status"])["skipped"], json!([]));
}

#[test]
fn what_arrived_during_a_rebase_is_written_once_it_is_aborted() {
    let (desktop, laptop) = paired_clone();
    let _daemon = desktop.online();
    run_into_conflict(&desktop, "rebase");
    let edited = laptop.text("Shop.md").replace("nine", "ten");
    laptop.write("Shop.md", &edited);
    laptop.run(&["sync", "--once"]);
    assert!(desktop.run(&["status"]).contains("stopped halfway"));
    desktop.git(&["rebase", "--abort"]);
    crate::rig::wait_until("the edit is written", || desktop.text("Shop.md") == edited);
}
