//! `brain setup claude`: what it writes, what it refuses, and that it can be undone.

use std::collections::BTreeMap;
use std::fs;

use serde_json::{Value, json};

use crate::rig::*;

const SETUP: [&str; 2] = ["setup", "claude"];

fn desktop() -> Device {
    let desktop = Device::new("desktop");
    desktop.write("Shop.md", SHOP);
    desktop.init();
    desktop
}

fn with<'a>(flags: &[&'a str]) -> Vec<&'a str> {
    [&SETUP, flags].concat()
}

fn put(device: &Device, name: &str, content: impl AsRef<[u8]>) {
    fs::create_dir_all(device.home.join(".claude")).unwrap();
    fs::write(device.home.join(".claude").join(name), content).unwrap();
}

fn claude_files(device: &Device) -> BTreeMap<String, Vec<u8>> {
    read_tree(&device.home.join(".claude"))
}

fn text_of(device: &Device, name: &str) -> String {
    fs::read_to_string(device.home.join(".claude").join(name)).unwrap()
}

fn json_of(device: &Device, name: &str) -> Value {
    serde_json::from_str(text_of(device, name).trim_start_matches('\u{feff}')).unwrap()
}

#[test]
fn it_keeps_the_users_settings_and_uninstalls_to_the_same_bytes() {
    let desktop = desktop();
    let own = json!({
        "permissions": {"allow": [], "additionalDirectories": [desktop.vault]},
        "hooks": {"Stop": [{"hooks": [{"type": "command", "command": "notify готово"}]}]},
        "model": "opus",
    });
    let as_notepad_saves = format!("\u{feff}{own:#}\n").replace("  ", "\t").replace('\n', "\r\n");
    put(&desktop, "settings.json", as_notepad_saves);
    put(&desktop, ".claude.json", format!("{:#}", json!({"numStartups": 3, "lastCost": 0.25})));
    put(&desktop, "CLAUDE.md", "Отвечай по-русски.");
    let before = claude_files(&desktop);

    assert!(desktop.run(&with(&["--dry-run"])).contains("SessionStart"));
    assert_eq!(claude_files(&desktop), before);

    desktop.run(&SETUP);
    let wired = json_of(&desktop, "settings.json");
    assert_eq!((&wired["model"], &wired["hooks"]["Stop"][0]), (&own["model"], &own["hooks"]["Stop"][0]));
    assert_eq!(wired["hooks"]["Stop"][1]["hooks"][0]["args"], json!(["hook", "--home", desktop.state]));
    assert_eq!(wired["permissions"]["additionalDirectories"], json!([desktop.vault]));
    assert_eq!(json_of(&desktop, ".claude.json")["mcpServers"]["brain"]["args"], json!(["mcp"]));
    assert!(text_of(&desktop, "CLAUDE.md").starts_with("Отвечай по-русски.\n<!-- brain:begin"));

    let installed = claude_files(&desktop);
    assert_eq!(desktop.json(&SETUP)["changes"], json!([]));
    desktop.run(&with(&["--uninstall", "--dry-run"]));
    assert_eq!(claude_files(&desktop), installed);
    desktop.run(&with(&["--uninstall"]));
    assert_eq!(claude_files(&desktop), before);
}

#[test]
fn uninstalling_removes_the_files_it_made_and_keeps_what_the_user_added_since() {
    let desktop = desktop();
    desktop.run(&SETUP);
    let mut settings = json_of(&desktop, "settings.json");
    settings["hooks"]["Stop"][0]["hooks"].as_array_mut().unwrap().push(json!({"command": "mine"}));
    put(&desktop, "settings.json", settings.to_string());
    desktop.run(&with(&["--uninstall"]));
    assert_eq!(claude_files(&desktop).into_keys().collect::<Vec<_>>(), ["settings.json"]);
    assert_eq!(json_of(&desktop, "settings.json"), json!({"hooks": {"Stop": [{"hooks": [{"command": "mine"}]}]}}));
    assert_eq!(desktop.files().into_keys().collect::<Vec<_>>(), ["Shop.md"]);
}

#[test]
fn files_that_it_cannot_read_are_refused_and_nothing_is_written() {
    let desktop = desktop();
    for (name, content, cause) in [
        ("settings.json", &b"{\"model\": \"opus\",}"[..], "line 1"),
        ("settings.json", b"[]", "should be an object"),
        ("settings.json", b"{\"hooks\": {\"Stop\": \"true\"}}", "`hooks.Stop`"),
        ("settings.json", b"\xff\xfe{\0}\0", "UTF-8"),
        (".claude.json", b"{", "not valid JSON"),
        ("CLAUDE.md", b"<!-- brain:end -->", "--no-rules"),
    ] {
        put(&desktop, name, content);
        let error = desktop.fail(&with(&["--starter", "en"]));
        assert!(error.contains(name) && error.contains(cause), "{error}");
        assert_eq!(claude_files(&desktop), BTreeMap::from([(name.to_owned(), content.to_vec())]));
        assert_eq!(desktop.files().len(), 1);
        fs::remove_file(desktop.home.join(".claude").join(name)).unwrap();
    }
}

#[test]
fn git_channels_stop_it_and_are_replaced_reversibly() {
    let desktop = desktop();
    put(&desktop, "sync.sh", "cd \"$HOME/Мой vault\"\ngit pull --rebase && git push\n");
    let script = |verb| json!({"type": "command", "command": format!("bash ~/.claude/sync.sh {verb}")});
    let other = json!({"type": "command", "command": "git -C ~/dotfiles pull"});
    let hooks = json!({"SessionStart": [{"hooks": [script("pull"), other]}], "Stop": [{"hooks": [script("push")]}]});
    put(&desktop, "settings.json", format!("{:#}\n", json!({"hooks": hooks})));
    let plugins = format!("{:#}", json!(["obsidian-git", "dataview"]));
    desktop.write(".obsidian/community-plugins.json", &plugins);
    let before = claude_files(&desktop);

    let error = desktop.fail(&SETUP);
    assert!(
        ["sync.sh pull", "sync.sh push", "Obsidian Git", "--replace"].iter().all(|part| error.contains(part)),
        "{error}"
    );
    assert!(!error.contains("dotfiles"));
    assert_eq!(claude_files(&desktop), before);

    desktop.run(&with(&["--replace"]));
    desktop.run(&SETUP);
    let settings = text_of(&desktop, "settings.json");
    assert!(!settings.contains("sync.sh") && settings.contains("dotfiles"));
    assert_eq!(desktop.text(".obsidian/community-plugins.json"), "[\n  \"dataview\"\n]");

    desktop.run(&with(&["--uninstall"]));
    assert_eq!(claude_files(&desktop), before);
    assert_eq!(desktop.text(".obsidian/community-plugins.json"), plugins);
}

#[test]
fn each_starter_routes_to_every_device_and_passes_the_audit() {
    for (language, devices, profile) in
        [("en", "Devices", "Profile.md"), ("ru", "Устройства", "Профиль.md"), ("zh", "设备", "个人资料.md")]
    {
        let (desktop, _laptop) = paired();
        fs::remove_file(desktop.vault.join("Shop.md")).unwrap();
        desktop.run(&with(&["--starter", language]));
        for device in ["desktop", "laptop"] {
            assert!(desktop.text("START HERE.md").contains(&format!("[[{devices}/{device}]]")));
        }
        assert_eq!(desktop.json(&["audit"]), json!([]));
        desktop.run(&["remember", "Tea without sugar."]);
        desktop.run(&with(&["--starter", language]));
        assert!(desktop.text(profile).contains("Tea without sugar."));
        assert_eq!(desktop.files().len(), 7);
    }
}

#[test]
fn choices_last_through_a_second_set_up() {
    let desktop = desktop();
    desktop.write("Карты/Главная.md", "[[Shop]]\n");
    assert!(desktop.fail(&with(&["--routing-note", "Absent"])).contains("is not a note"));
    desktop.run(&with(&["--no-rules", "--no-recall", "--no-capture", "--routing-note", "Карты/Главная"]));
    desktop.run(&SETUP);
    let config = fs::read_to_string(desktop.state.join("config.toml")).unwrap();
    for line in ["recall = false", "capture = false", "routing_note = \"Карты/Главная.md\""] {
        assert!(config.contains(line), "{config}");
    }
    assert!(!claude_files(&desktop).contains_key("CLAUDE.md"));
}

#[test]
fn the_built_in_memory_goes_to_a_subfolder_and_the_users_own_setting_stays() {
    let desktop = desktop();
    put(&desktop, "settings.json", r#"{"autoMemoryDirectory": "~/old"}"#);
    for outside in ["", ".", "..", "../elsewhere", ".hidden"] {
        assert!(desktop.fail(&with(&["--auto-memory", outside])).contains("below the vault's top"), "{outside}");
    }
    assert!(desktop.run(&with(&["--auto-memory"])).contains("Take `autoMemoryDirectory` out"));
    desktop.run(&with(&["--uninstall"]));
    assert_eq!(json_of(&desktop, "settings.json"), json!({"autoMemoryDirectory": "~/old"}));
    assert!(!fs::read_to_string(desktop.state.join("config.toml")).unwrap().contains("auto_memory"));
}

#[test]
fn it_offers_the_git_remote_as_a_mailbox_and_names_other_memories() {
    let (desktop, _laptop) = paired();
    let remote = desktop.home.join("remote.git");
    desktop.git(&["init", "--bare", utf8(&remote)]);
    desktop.git(&["init"]);
    desktop.git(&["remote", "add", "origin", utf8(&remote)]);
    put(&desktop, "settings.json", r#"{"enabledPlugins": {"everos@market": true, "claude-mem@market": false}}"#);
    let said = desktop.run(&SETUP);
    assert!(said.contains("--mailbox") && said.contains("remote.git"), "{said}");
    assert!(said.contains("everos@market") && !said.contains("claude-mem"), "{said}");
    assert_eq!(desktop.json(&["status"])["mailboxes"], json!([]));
    desktop.run(&with(&["--mailbox"]));
    assert_eq!(desktop.json(&["status"])["mailboxes"].as_array().unwrap().len(), 1);
}

#[test]
fn two_vaults_share_one_claude_code() {
    let (first, second) = (desktop(), desktop());
    let on_second = |args: &[&str]| {
        succeeded(second.command(args).env("CLAUDE_CONFIG_DIR", first.home.join(".claude")).output().unwrap())
    };
    first.run(&SETUP);
    let both_files = || [".claude.json", "settings.json"].map(|name| json_of(&first, name));
    let alone = both_files();
    on_second(&SETUP);
    assert_eq!(json_of(&first, ".claude.json")["mcpServers"].as_object().unwrap().len(), 2);
    assert_eq!(first.json(&SETUP)["changes"], json!([]));
    on_second(&with(&["--uninstall"]));
    assert_eq!(both_files(), alone);
}

#[test]
fn doctor_sees_a_program_that_has_moved_and_set_up_mends_it() {
    let desktop = desktop();
    desktop.run(&SETUP);
    let installed = claude_files(&desktop);
    let program = json_of(&desktop, "settings.json")["hooks"]["Stop"][0]["hooks"][0]["command"].to_string();
    put(&desktop, "settings.json", text_of(&desktop, "settings.json").replace(&program, "\"/gone/brain\""));
    let said = desktop.command(&["doctor"]).output().unwrap().stdout;
    assert!(String::from_utf8(said).unwrap().contains("Run `brain setup claude`, to: run `brain hook` at"));
    desktop.run(&SETUP);
    assert_eq!(claude_files(&desktop), installed);
}

#[cfg(unix)]
#[test]
fn settings_that_are_a_link_stay_a_link() {
    let desktop = desktop();
    put(&desktop, "dotfiles.json", "{}\n");
    let link = desktop.home.join(".claude/settings.json");
    std::os::unix::fs::symlink("dotfiles.json", &link).unwrap();
    desktop.run(&SETUP);
    assert!(link.is_symlink() && text_of(&desktop, "dotfiles.json").contains("SessionStart"));
}
