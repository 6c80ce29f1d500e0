//! What a release stored must open, whole, in every later one. The files under `tests/fixtures` never change.

use std::fs;
use std::path::{Path, PathBuf};

use serde_json::{Value, json};

use crate::rig::{Device, SHOP, meet, paired, read_tree, utf8};

const SKILL: &str = ".claude/skills/release/SKILL.md";

fn fixture(format: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/fixtures").join(format)
}

fn copy(from: &Path, to: &Path, keep: impl Fn(&str) -> bool) {
    for (path, bytes) in read_tree(from).into_iter().filter(|(path, _)| keep(path)) {
        fs::create_dir_all(to.join(&path).parent().unwrap()).unwrap();
        fs::write(to.join(path), bytes).unwrap();
    }
}

fn open(format: &str, name: &str, mailbox: &Path) -> Device {
    let device = Device::new(name);
    copy(&fixture(format).join(name).join("vault"), &device.vault, |_| true);
    copy(&fixture(format).join(name).join("home"), &device.state, |_| true);
    let config =
        format!("[vault]\npath = '{}'\n[mailbox]\nplaces = ['{}']\n", device.vault.display(), mailbox.display());
    fs::write(device.state.join("config.toml"), config).unwrap();
    device
}

#[test]
fn format_1_opens_whole() {
    opens_whole("format-1");
}

#[test]
fn format_2_opens_whole() {
    holds_both_boards(&opens_whole("format-2"));
}

#[test]
fn format_3_opens_whole_with_its_shared_skill_and_its_choices() {
    let desktop = opens_whole("format-3");
    holds_both_boards(&desktop);
    assert_eq!(desktop.json(&["log", "Shop.md"]).to_string().matches(r#""action":"merged""#).count(), 1);
    desktop.run(&["setup", "claude", "--share"]);
    desktop.record();
    assert_eq!(fs::read_to_string(desktop.home.join(SKILL)).unwrap(), "Tag the release.\n");

    let mailbox = tempfile::tempdir().unwrap();
    let laptop = open("format-3", "laptop", mailbox.path());
    laptop.run(&["setup", "claude"]);
    laptop.record();
    assert!(laptop.run(&["doctor"]).contains("Diary"), "the desktop's `no_recall` holds on the laptop");
}

/// The store holds the project's merge cases as the last release without records merged them, a third with a save on top.
#[test]
fn merges_from_before_records_keep_their_text_and_their_conflicts() {
    let shown: Value = serde_json::from_slice(&fs::read(fixture("merges-2").join("shown.json")).unwrap()).unwrap();
    let mailbox = tempfile::tempdir().unwrap();
    let device = open("merges-2", "desktop", mailbox.path());
    shown["files"].as_object().unwrap().iter().for_each(|(path, text)| device.write(path, text.as_str().unwrap()));
    let before = device.files();
    device.record();
    assert_eq!(device.json(&["conflicts"]), shown["conflicts"]);
    assert!(device.files() == before);

    let lines =
        |text: &str| Vec::from_iter(text.lines().map(|line| line.trim_start_matches(char::is_numeric).to_owned()));
    let last_in_note = |(at, it): &(usize, &Value)| shown["conflicts"][at + 1]["path"] != it["path"];
    for (_, conflict) in shown["conflicts"].as_array().unwrap().iter().enumerate().filter(last_in_note) {
        let [id, path, second] =
            [&conflict["id"], &conflict["path"], &conflict["versions"][1]["text"]].map(|it| it.as_str().unwrap());
        device.run(&["conflicts", "resolve", id, "--keep", "2"]);
        let text = lines(&device.text(path));
        assert!(lines(second).iter().all(|line| text.contains(line)), "{path}: {text:?} lacks {second:?}");
    }
}

#[test]
fn the_recovery_copy_of_each_format_recovers() {
    ["format-2", "format-3"].into_iter().for_each(recovers);
}

fn recovers(format: &str) {
    let (mailbox, new) = (tempfile::tempdir().unwrap(), Device::new("new"));
    copy(&fixture(format).join("mailbox"), mailbox.path(), |_| true);
    let key = fs::read_to_string(fixture(format).join("recovery-key.txt")).unwrap();
    new.run_with_input(&["recover", "--from", utf8(mailbox.path()), "--vault", utf8(&new.vault)], &key);
    let mut expected = read_tree(&fixture(format).join("laptop/vault"));
    expected.retain(|path, _| !path.starts_with('.'));
    assert!(new.files() == expected);
    new.run(&["restore", "Deleted.md"]);
    assert_eq!(new.text("Deleted.md"), "\u{feff}Kept in history.\r\n");
}

/// Large enough for its first version to be stored as a delta.
fn board(x: u8) -> String {
    let card = |id: u8| json!({"id": id.to_string(), "type": "text", "text": "Card. ".repeat(20), "x": if id == 7 { x } else { 0 }});
    json!({"nodes": Vec::from_iter((0..120).map(card))}).to_string()
}

fn holds_both_boards(device: &Device) {
    let first = &device.json(&["log", "Board.canvas"])[1]["id"];
    assert_eq!(device.run(&["show", "Board.canvas", "--at", first.as_str().unwrap()]), board(1));
    assert_eq!(device.text("Board.canvas"), board(2));
}

/// Returns the desktop.
fn opens_whole(format: &str) -> Device {
    let mailbox = tempfile::tempdir().unwrap();
    copy(&fixture(format).join("mailbox"), mailbox.path(), |_| true);
    let [desktop, laptop] = ["desktop", "laptop"].map(|name| open(format, name, mailbox.path()));
    let (before, log) = (desktop.files(), desktop.json(&["log", "Shop.md"]));
    assert_eq!((desktop.files(), desktop.json(&["status"])["problems"].clone()), (before, json!([])));
    assert_eq!(
        desktop.text("Shop.md"),
        "---\ntags: [чай, 茶]\n---\n# Shop\n\nSells tea.\n\nOpens at ten.\nOpens at eight.\n"
    );
    let versions = log.as_array().unwrap();
    assert_eq!(
        versions.iter().map(|row| row["device"].as_str().unwrap()).collect::<Vec<_>>(),
        ["laptop", "laptop", "desktop", "desktop"]
    );
    assert_eq!(desktop.run(&["show", "Shop.md", "--at", versions[3]["id"].as_str().unwrap()]), SHOP);
    assert_eq!(desktop.json(&["conflicts"])[0]["versions"][1]["text"], "Opens at eight.");
    assert_eq!(desktop.json(&["log", "Agent.md"])[0]["session"], "one");
    assert_eq!(desktop.json(&["log", "Purged.md"]).as_array().unwrap().len(), 1);
    desktop.run(&["restore", "Deleted.md"]);
    assert_eq!(desktop.text("Deleted.md"), "\u{feff}Kept in history.\r\n");

    assert_eq!(desktop.record()["state"], "mailed");
    assert_eq!([desktop.text("Журнал/Вечер.md"), desktop.text("mailed.png")], ["By mail.\n", "\0mailed"]);
    laptop.write("Shop.md", laptop.text("Shop.md").replace("Opens at ten.\n", ""));
    meet(&desktop, &laptop);
    assert_eq!((desktop.files(), desktop.json(&["conflicts"])), (laptop.files(), json!([])));
    assert!(desktop.run(&["doctor"]).contains("The store is sound"));
    desktop
}

#[test]
#[ignore = "run once for a new format, with BRAIN_FIXTURE=format-N"]
fn write_a_fixture() {
    let target = fixture(&std::env::var("BRAIN_FIXTURE").unwrap());
    assert!(!target.exists(), "a released fixture never changes");
    let ((desktop, laptop), mailbox) = (paired(), tempfile::tempdir().unwrap());
    for (path, text) in
        [("Deleted.md", "\u{feff}Kept in history.\r\n"), ("Purged.md", "Old.\n"), ("scan.png", "\0scan")]
    {
        desktop.write(path, text);
    }
    for (device, tag, hour) in [(&desktop, "чай", "ten"), (&laptop, "茶", "eight")] {
        device.write("Shop.md", format!("---\ntags: [{tag}]\n---\n{}", SHOP.replace("nine", hour)));
        device.record();
    }
    fs::remove_file(desktop.vault.join("Deleted.md")).unwrap();
    for x in [1, 2] {
        desktop.write("Board.canvas", board(x));
        desktop.record();
    }
    desktop.write("Purged.md", "New.\n");
    desktop.run(&["purge", "Purged.md"]);
    desktop.write("Agent.md", "By the agent.\n");
    let input = json!({"file_path": desktop.vault.join("Agent.md"), "content": "By the agent.\n"});
    let event = json!({"hook_event_name": "PostToolUse", "session_id": "one", "cwd": desktop.home, "tool_name": "Write", "tool_input": input});
    desktop.run_with_input(&["hook"], &event.to_string());
    fs::create_dir_all(laptop.home.join(SKILL).parent().unwrap()).unwrap();
    fs::write(laptop.home.join(SKILL), "Tag the release.\n").unwrap();
    laptop.run(&["setup", "claude", "--share", "--no-rules"]);
    meet(&desktop, &laptop);
    laptop.run(&["setup", "claude", "--uninstall"]);
    crate::recall::configure(&desktop, "no_recall = ['Diary']");
    meet(&desktop, &laptop);
    laptop.run(&["mailbox", "add", utf8(mailbox.path())]);
    laptop.write("Журнал/Вечер.md", "By mail.\n");
    laptop.write("mailed.png", "\0mailed");
    laptop.record();
    let key = laptop.json(&["recovery", "create"]);
    copy(mailbox.path(), &target.join("mailbox"), |_| true);
    fs::write(target.join("recovery-key.txt"), key["key"].as_str().unwrap()).unwrap();
    for device in [&desktop, &laptop] {
        device.run(&["status"]);
        // With no machine named, the key is at home wherever the fixture is opened.
        let mut identity: Value = serde_json::from_slice(&fs::read(device.state.join("device.json")).unwrap()).unwrap();
        identity["machine"] = Value::Null;
        fs::write(device.state.join("device.json"), identity.to_string()).unwrap();
        let is_kept = |path: &str| {
            ["device.json", "membership.json", "store.sqlite"].contains(&path) || path.starts_with("blobs/")
        };
        copy(&device.state, &target.join(&device.name).join("home"), is_kept);
        copy(&device.vault, &target.join(&device.name).join("vault"), |path| path != ".brain/.gitignore");
    }
}
