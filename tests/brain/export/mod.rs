//! `brain export`: what lands in the backup.

mod guards;
mod ignored;
mod limits;
mod remotes;
mod schedule;

use std::fs;
use std::path::PathBuf;

use serde_json::Value;

use crate::git_servers::Bare;
use crate::rig::{Device, SHOP, meet, paired, read_tree, utf8};

fn shop() -> Device {
    let desktop = Device::new("desktop");
    desktop.write("Shop.md", SHOP);
    desktop.init();
    desktop
}

fn backup(device: &Device) -> PathBuf {
    device.home.join("backup")
}

/// Relative to the folder that commands run in, which is the device's home.
#[track_caller]
fn export(device: &Device, url: &str) -> Value {
    device.json(&["export", "backup", "--remote", url])
}

#[track_caller]
fn refused(device: &Device, url: &str) -> String {
    device.fail(&["export", "backup", "--remote", url])
}

fn names(remote: &Bare) -> Vec<String> {
    let names = remote.git(&["ls-tree", "-r", "--name-only", "HEAD"]);
    names.lines().filter(|name| *name != ".gitattributes").map(str::to_owned).collect()
}

fn clone(remote: &Bare, name: &str) -> Device {
    let device = Device::new(name);
    device.git(&["clone", remote.url(), "."]);
    device
}

fn commit_and_push(device: &Device) {
    device.git(&["add", "--all", "--", ".", ":!.brain"]);
    device.git(&["commit", "--message", "by hand"]);
    device.git(&["push", "origin", "HEAD"]);
}

#[test]
fn a_clone_restores_the_same_bytes_whatever_autocrlf_says() {
    let (desktop, restored, remote) = (shop(), Device::new("restored"), Bare::new());
    for device in [&desktop, &restored] {
        device.git(&["config", "--global", "core.autocrlf", "true"]);
    }
    desktop.write("Проекты/План [1].md", "\u{feff}один\r\nдва\nтри");
    desktop.write("项目/-f.md", "");
    desktop.write("old.txt", b"\xcf\xf0\xe8\xe2\xe5\xf2\r\n");
    desktop.write("scan.png", (0..200_000u32).map(|n| (n % 251) as u8).collect::<Vec<_>>());
    #[cfg(unix)]
    desktop.write("say \"hi\"\\\n.md", "odd name\n");
    export(&desktop, remote.url());

    restored.git(&["clone", remote.url(), "."]);
    restored.init();
    assert_eq!(restored.files(), desktop.files());
    let mut shown = read_tree(&backup(&desktop));
    shown.retain(|path, _| !path.starts_with('.'));
    assert_eq!(shown, desktop.files());
    assert_eq!(restored.json(&["export", utf8(&restored.vault), "--remote", "origin"])["commits"], 0);
}

#[test]
fn the_repositorys_own_attributes_change_no_byte() {
    let (desktop, remote) = (shop(), Bare::new());
    let old = clone(&remote, "old");
    old.write(".gitattributes", "*.md text eol=lf ident\n");
    commit_and_push(&old);
    desktop.write("Shop.md", "$Id: mine $\r\n");
    export(&desktop, remote.url());

    assert_eq!(remote.git(&["show", "HEAD:Shop.md"]), "$Id: mine $\r\n");
    assert_eq!(remote.git(&["show", "HEAD:.gitattributes"]), "*.md text eol=lf ident\n");
    assert_eq!(export(&desktop, remote.url())["commits"], 0);
}

#[test]
fn each_devices_changes_are_one_commit_with_its_name_and_time() {
    let ((desktop, laptop), remote) = (paired(), Bare::new());
    export(&desktop, remote.url());
    for text in ["one\n", "one\ntwo\n"] {
        laptop.write("Evening.md", text);
        laptop.record();
    }
    desktop.write("Morning.md", "three\n");
    meet(&desktop, &laptop);

    let report = export(&desktop, remote.url());
    assert_eq!((&report["commits"], &report["changed"], &report["pushed"]), (&2.into(), &2.into(), &true.into()));
    let changed: jiff::Timestamp = desktop.json(&["log", "Evening.md"])[0]["time"].as_str().unwrap().parse().unwrap();
    let log = remote.git(&["log", "--format=%an %at %cn %s", "--", "Evening.md"]);
    assert_eq!(log, format!("laptop {} desktop Update Evening.md\n", changed.as_second()));
    let idle = export(&desktop, remote.url());
    assert_eq!((&idle["commits"], &idle["pushed"], &idle["head"]), (&0.into(), &false.into(), &report["head"]));
}

#[test]
fn renames_and_deletions_follow() {
    let (desktop, remote) = (shop(), Bare::new());
    desktop.write("Old.md", "gone soon\n");
    desktop.write("Plans", "a file\n");
    export(&desktop, remote.url());
    fs::rename(desktop.vault.join("Shop.md"), desktop.vault.join("Store.md")).unwrap();
    for name in ["Old.md", "Plans"] {
        fs::remove_file(desktop.vault.join(name)).unwrap();
    }
    desktop.write("Plans/May.md", "now a folder\n");

    export(&desktop, remote.url());
    assert_eq!(names(&remote), ["Plans/May.md", "Store.md"]);
    assert_eq!(desktop.git(&["-C", utf8(&backup(&desktop)), "status", "--short"]), "");
}

#[test]
fn what_is_ignored_hidden_or_captured_stays_out() {
    let (desktop, remote) = (shop(), Bare::new());
    desktop.write(".gitignore", "\u{feff}Личное/\r\n*.log\r\n!Личное/back.md\r\n{a,b}.md\r\n");
    desktop.write("Work/.gitignore", "!keep.log\n/Draft.md\n");
    desktop.write(".brainignore", "Local.md\n");
    let left_out = ["личное/back.md", "a.log", "Work/Draft.md", "{a,b}.md", "Local.md", ".obsidian/workspace.json"];
    let kept = ["Work/Deep/Draft.md", "Work/keep.log", "a.md"];
    left_out.iter().chain(&kept).for_each(|path| desktop.write(path, path));
    desktop.run(&["setup", "claude"]);
    for (event, field) in [("UserPromptSubmit", "prompt"), ("Stop", "last_assistant_message")] {
        let text = "We dropped the zephyr pipeline for good.";
        let input = serde_json::json!({"hook_event_name": event, "session_id": "s", "cwd": desktop.home, field: text});
        desktop.run_with_input(&["hook"], &input.to_string());
    }

    export(&desktop, remote.url());
    let mut exported = names(&remote);
    exported.retain(|name| left_out.contains(&name.as_str()) || kept.contains(&name.as_str()));
    assert_eq!(exported, kept);
    assert!(!remote.git(&["log", "--patch"]).contains("zephyr"));
    desktop.run(&["export", "backup", "--remote", remote.url(), "--with-captures"]);
    assert!(remote.git(&["log", "--patch"]).contains("zephyr"));
}

#[test]
fn the_vault_itself_continues_its_history_and_is_never_pulled_into() {
    let remote = Bare::new();
    let desktop = clone(&remote, "desktop");
    for (path, text) in [("Shop.md", SHOP), ("Old.md", "old\n"), (".obsidian/workspace.json", "{}")] {
        desktop.write(path, text);
    }
    commit_and_push(&desktop);
    let elsewhere = clone(&remote, "elsewhere");
    elsewhere.write("Foreign.md", "pushed by the old script\n");
    elsewhere.write(".github/ci.yml", "on: push\n");
    commit_and_push(&elsewhere);
    let before = remote.git(&["rev-parse", "HEAD"]);
    fs::remove_file(desktop.vault.join("Old.md")).unwrap();
    desktop.init();
    desktop.write("Shop.md", "new\n");
    desktop.write(".obsidian/workspace.json", "{\"changed\": 1}");
    let files = desktop.files();

    for commits in [1, 0] {
        let report = desktop.json(&["export", utf8(&desktop.vault), "--remote", "origin"]);
        assert_eq!((&report["commits"], &report["skipped"][0]["path"]), (&commits.into(), &"Foreign.md".into()));
    }
    assert_eq!(remote.git(&["rev-parse", "HEAD^"]), before);
    assert_eq!(names(&remote), [".github/ci.yml", ".obsidian/workspace.json", "Foreign.md", "Shop.md"]);
    assert_eq!(remote.git(&["show", "HEAD:.obsidian/workspace.json"]), "{}");
    assert_eq!(desktop.files(), files);
    assert_eq!(desktop.git(&["status", "--short", "--branch", "Shop.md", "Old.md"]), "## main...origin/main\n");
}

#[test]
fn a_vault_below_the_top_of_its_repository_keeps_its_place() {
    let mut desktop = Device::new("desktop");
    let top = desktop.vault.clone();
    desktop.write("README.md", "not a note\n");
    desktop.write("notes/Shop.md", SHOP);
    desktop.git(&["init"]);
    desktop.git(&["add", "--all"]);
    desktop.git(&["commit", "--message", "first"]);
    desktop.vault = top.join("notes");
    desktop.init();
    desktop.write("New.md", "new\n");

    assert!(desktop.fail(&["export", utf8(&desktop.vault)]).contains("part of the repository"));
    desktop.run(&["export", utf8(&top)]);
    let tracked = desktop.git(&["ls-tree", "-r", "--name-only", "--full-tree", "HEAD"]);
    assert_eq!(tracked, "README.md\nnotes/New.md\nnotes/Shop.md\n");
}

#[test]
fn an_edit_in_the_backup_folder_is_kept_and_stops_no_backup() {
    let (desktop, remote) = (shop(), Bare::new());
    export(&desktop, remote.url());
    let copy = backup(&desktop).join("Shop.md");
    fs::write(&copy, "typed in the wrong folder\n").unwrap();
    desktop.write("Shop.md", "new\n");

    assert!(export(&desktop, remote.url())["warnings"][0].as_str().unwrap().contains("Shop.md"));
    assert_eq!(remote.git(&["show", "HEAD:Shop.md"]), "new\n");
    assert_eq!(fs::read_to_string(&copy).unwrap(), "typed in the wrong folder\n");
    desktop.git(&["-C", utf8(&backup(&desktop)), "reset", "--hard"]);
    desktop.write("Shop.md", "newer\n");
    assert_eq!(export(&desktop, remote.url())["warnings"], serde_json::json!([]));
    assert_eq!(fs::read_to_string(&copy).unwrap(), "newer\n");
}

#[cfg(unix)]
#[test]
fn a_file_that_cannot_be_read_is_not_deleted() {
    let (desktop, remote) = (shop(), Bare::new());
    export(&desktop, remote.url());
    fs::write(desktop.home.join("outside"), "not a note\n").unwrap();
    fs::remove_file(desktop.vault.join("Shop.md")).unwrap();
    std::os::unix::fs::symlink(desktop.home.join("outside"), desktop.vault.join("Shop.md")).unwrap();

    assert_eq!(export(&desktop, remote.url())["skipped"][0]["path"], "Shop.md");
    assert_eq!(remote.git(&["show", "HEAD:Shop.md"]), SHOP);
}
