//! Importing the transcripts that Claude Code keeps.

use std::fs;
use std::path::Path;

use serde_json::{Value, json};

use crate::continuity::{assert_given, repository};
use crate::recall::{Chat, configure, vault_of};
use crate::rig::{Device, files_holding};

fn user(content: impl Into<Value>) -> Value {
    json!({"type": "user", "message": {"role": "user", "content": content.into()}})
}

fn reply(block: Value) -> Value {
    json!({"type": "assistant", "message": {"role": "assistant", "content": [block]}})
}

fn said(text: &str) -> Value {
    reply(json!({"type": "text", "text": text}))
}

fn flagged(mut row: Value, flag: &str) -> Value {
    row[flag] = true.into();
    row
}

/// The rows are a minute apart. Equal rows at one place have one id, as those that a fork repeats do.
fn keep(device: &Device, id: &str, cwd: &Path, rows: &[Value]) {
    let lines = rows.iter().cloned().enumerate().map(|(minute, mut row)| {
        row["uuid"] = format!("{minute}{}", row["message"]).into();
        row["timestamp"] = format!("2026-03-14T12:{minute:02}:00.000Z").into();
        (row["cwd"], row["gitBranch"]) = (json!(cwd), "vouchers".into());
        format!("{row}\r\n")
    });
    let folder = device.home.join(".claude/projects/any");
    fs::create_dir_all(&folder).unwrap();
    fs::write(folder.join(format!("{id}.jsonl")), lines.collect::<String>() + "{\"type\": \"assist").unwrap();
}

fn quoted(device: &Device, id: &str) -> String {
    let note = device.text(device.json(&["sessions", id])[0]["path"].as_str().unwrap_or("none"));
    note.lines().filter_map(|line| line.strip_prefix("> ")).collect::<Vec<_>>().join("|")
}

#[test]
fn only_what_was_typed_and_concluded_comes_in_and_only_once() {
    let device = vault_of(&[]);
    let shop = repository(&device, "shop", "me/shop");
    let rows = [
        user("Set up the printer, password: tulip2024"),
        said("Looking."),
        reply(json!({"type": "tool_use", "name": "Write", "input": {"file_path": shop.join("print.rs")}})),
        user(json!([{"type": "tool_result", "content": "Tool output"}])),
        json!({"type": "attachment", "attachment": {"type": "queued_command", "prompt": "And the scanner"}}),
        flagged(said("A sub-agent"), "isSidechain"),
        said("Logged in with tulip2024."),
        flagged(user("A summary of all that"), "isCompactSummary"),
        user("<command-name>/model</command-name><command-args>opus</command-args>"),
        user("Profile the importer"),
        said("Half a thought"),
        user(json!([{"type": "text", "text": "[Request interrupted by user]"}])),
        user("<command-name>/review</command-name><command-args>the cart</command-args>"),
        flagged(user("The command's long text"), "isMeta"),
        said("Started."),
        user("<task-notification>done</task-notification>"),
        said("The cart is sound."),
    ];
    keep(&device, "first", &shop, &rows);
    keep(&device, "fork", &shop, &[&rows[..], &[user("Try a kiln"), said("It fires.")]].concat());
    assert_eq!(
        (device.json(&["import", "claude", "--dry-run"])["sessions"].as_u64(), device.files().len()),
        (Some(2), 0)
    );

    assert_given(&device.run(&["import", "claude"]), &["of 2 sessions", "Skipped 2 rows"], &[]);
    assert_eq!(
        quoted(&device, "first"),
        "Set up the printer, password: [redacted]|And the scanner|Logged in with [redacted].|Profile the importer|\
         /review the cart|Started.|The cart is sound."
    );
    assert_eq!(quoted(&device, "fork"), "Try a kiln|It fires.");
    assert_eq!([&device.vault, &device.state].map(|folder| files_holding(folder, "tulip2024").len()), [0, 0]);
    assert_eq!(device.json(&["sessions", "fork"])[0]["ended"], "2026-03-14T12:18:00Z");
    assert_given(&Chat { cwd: &shop, ..Chat::new(&device, "new") }.start("startup"), &["It fires.", "`vouchers`"], &[]);

    let once = device.files();
    assert_eq!(device.json(&["import", "claude"])["known"], 2);
    assert_eq!(device.files(), once);
}

#[test]
fn nothing_comes_back_that_was_captured_forgotten_undone_or_excluded() {
    let device = vault_of(&[]);
    configure(&device, "no_capture = ['client']");
    let turn = |asked: &str, answered: &str| [user(asked), said(answered)];
    keep(&device, "live", &device.home, &[turn("Before brain", "Early."), turn("Mend the scales", "Grams.")].concat());
    Chat::new(&device, "live").turn("Mend the scales", "Grams.");
    keep(&device, "forgotten", &device.home, &turn("Always answer in Welsh", "Iawn."));
    keep(&device, "undone", &device.home, &turn("Paint the logo", "Teal."));
    keep(
        &device,
        "cut",
        &device.home,
        &[turn("Weigh the flour", "A pound."), turn("A diagnosis", "Private.")].concat(),
    );
    keep(&device, "secret", &device.home.join("client/api"), &turn("Plan the merger", "In May."));
    assert_eq!(device.json(&["import", "claude"])["excluded"], 1);
    assert_eq!(quoted(&device, "live"), "Before brain|Early.|Mend the scales|Grams.");

    device.run(&["forget", "answer in Welsh"]);
    device.run(&["undo", "--session", "undone"]);
    let cut = device.json(&["sessions", "cut"])[0]["path"].as_str().unwrap().to_owned();
    device.write(&cut, device.text(&cut).rsplit_once("\n## ").unwrap().0);
    let before = device.files();
    assert_given(&device.run(&["import", "claude"]), &["Imported 0 turns", "1 session: undone"], &[]);
    assert_eq!(device.files(), before);
    assert_eq!(files_holding(&device.vault, "merger"), [""; 0]);
}

#[test]
fn a_fork_loses_the_password_that_only_its_parent_had_labelled() {
    let device = vault_of(&[]);
    let parent = [user("The staging password is tulip2024, try it"), said("It lets me into the staging database.")];
    let own = [user("Why does tulip2024 fail on the live server?"), said("The live server has another account.")];
    keep(&device, "parent", &device.home, &parent);
    keep(&device, "spur", &device.home, &[parent, own].concat());
    device.run(&["import", "claude"]);
    assert!(quoted(&device, "spur").contains("Why does [redacted] fail"));
}
