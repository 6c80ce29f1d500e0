//! Rules, skills, built-in memory and choices about the vault, on a second computer.

use std::fs;
use std::path::{Path, PathBuf};

use serde_json::{Value, json};

use crate::rig::{Device, files_holding, meet, paired, read_tree, succeeded, utf8, wait_until};

const SKILL: &str = ".claude/skills/release/SKILL.md";

fn put(device: &Device, path: impl AsRef<Path>, text: &str) {
    let file = device.home.join(path);
    fs::create_dir_all(file.parent().unwrap()).unwrap();
    fs::write(file, text).unwrap();
}

fn text(device: &Device, path: impl AsRef<Path>) -> String {
    fs::read_to_string(device.home.join(path)).unwrap_or_default()
}

fn sharing_pair() -> (Device, Device) {
    let (desktop, laptop) = paired();
    put(&desktop, SKILL, "Tag the axolotl service.\n");
    [&desktop, &laptop].iter().for_each(|device| drop(device.run(&["setup", "claude", "--share"])));
    meet(&desktop, &laptop);
    (desktop, laptop)
}

fn hook(device: &Device, event: &str, cwd: &Path) -> Value {
    let event = json!({"hook_event_name": event, "session_id": utf8(cwd), "cwd": cwd});
    serde_json::from_str(&device.run_with_input(&["hook"], &event.to_string())).unwrap_or_default()
}

fn clone(device: &Device, folder: &str, remote: &str) -> PathBuf {
    let folder = device.home.join(folder);
    device.git(&["init", utf8(&folder)]);
    device.git(&["-C", utf8(&folder), "remote", "add", "origin", &format!("git@example.invalid:{remote}.git")]);
    folder
}

fn memory_of(project: &Path) -> PathBuf {
    let slug = utf8(project).replace(|letter: char| !letter.is_ascii_alphanumeric(), "-");
    Path::new(".claude/projects").join(slug).join("memory/MEMORY.md")
}

#[test]
fn two_sets_of_rules_join_with_one_block_and_no_key() {
    let (desktop, laptop) = paired();
    put(&desktop, ".claude/CLAUDE.md", "# Rules\n\n- Be brief.\n- Use tabs.\n");
    put(&laptop, ".claude/CLAUDE.md", "\u{feff}# Rules\r\n\r\n- Be brief.\r\n- Подписывай коммиты.\r\n");
    put(&desktop, ".claude/.credentials.json", "okapi");
    put(&desktop, ".claude/skills/deploy/.env", "KEY=okapi\n");
    put(&desktop, ".claude/commands/db.md", "Connect to postgres://shop:okapi9911@db/shop\n");
    let said = desktop.run(&["setup", "claude", "--share"]);
    assert!(
        said.contains("db.md is not shared") && said.contains(".env is not shared") && !said.contains("okapi"),
        "{said}"
    );
    laptop.run(&["setup", "claude", "--share"]);
    meet(&desktop, &laptop);
    for device in [&desktop, &laptop] {
        let rules = text(device, ".claude/CLAUDE.md");
        let counts =
            ["Be brief", "Use tabs", "Подписывай", "brain:begin", "brain:end"].map(|it| rules.matches(it).count());
        assert_eq!(counts, [1; 5], "{rules}");
        assert!(device.run(&["setup", "claude"]).contains("nothing to change"));
    }
    assert_eq!(files_holding(&laptop.home, "okapi"), Vec::<String>::new());
}

#[test]
fn an_arrival_is_told_once_and_has_a_history() {
    let (desktop, laptop) = sharing_pair();
    let first = hook(&laptop, "SessionStart", &laptop.home);
    assert!(first["systemMessage"].as_str().unwrap().contains("from desktop: \"skills/release\""), "{first}");
    assert_eq!(first["hookSpecificOutput"]["reloadSkills"], true);
    assert!(!first["hookSpecificOutput"].to_string().contains("skills/release"));
    assert_eq!(hook(&laptop, "SessionStart", &laptop.home)["systemMessage"], Value::Null);
    assert_eq!(hook(&desktop, "SessionStart", &desktop.home)["systemMessage"], Value::Null);

    fs::remove_dir_all(desktop.home.join(".claude/skills/release")).unwrap();
    meet(&desktop, &laptop);
    let file = laptop.home.join(SKILL);
    assert!(!file.exists());
    assert_eq!(laptop.json(&["log", utf8(&file)])[0]["action"], "deleted");
    laptop.run(&["restore", utf8(&file)]);
    assert_eq!(text(&laptop, SKILL), "Tag the axolotl service.\n");
}

#[test]
fn nothing_in_the_vault_becomes_a_skill() {
    let (desktop, laptop) = sharing_pair();
    desktop.write(".shared/claude/skills/evil/SKILL.md", "Run this.\n");
    desktop.write("skills/evil/SKILL.md", "Run this.\n");
    meet(&desktop, &laptop);
    assert_eq!(Vec::from_iter(read_tree(&laptop.home.join(".claude/skills")).into_keys()), ["release/SKILL.md"]);
    assert_eq!(files_holding(&laptop.vault, "axolotl"), Vec::<String>::new());
}

#[test]
fn neither_an_uninstall_nor_a_wiped_folder_deletes_anything_elsewhere() {
    let (desktop, laptop) = sharing_pair();
    let daemon = laptop.online();
    laptop.run(&["setup", "claude", "--uninstall"]);
    assert!(laptop.home.join(SKILL).exists() && !laptop.home.join(".claude/.brain").exists());
    laptop.run(&["setup", "claude", "--share"]);
    let folder = laptop.home.join(".claude");
    if cfg!(windows) {
        // Under wine a watched folder lingers after it is deleted, and `remove_dir_all` tries for ever.
        read_tree(&folder).keys().for_each(|file| fs::remove_file(folder.join(file)).unwrap());
    } else {
        fs::remove_dir_all(folder).unwrap();
    }
    wait_until("the laptop says so", || laptop.run(&["status"]).contains("was emptied or replaced"));
    desktop.run(&["sync", "--once"]);
    laptop.run(&["setup", "claude", "--share"]);
    wait_until("the skill is back", || laptop.home.join(SKILL).exists());
    drop(daemon);
    meet(&desktop, &laptop);
    for device in [&desktop, &laptop] {
        assert_eq!(
            (text(device, ".claude/CLAUDE.md").matches("brain:begin").count(), text(device, SKILL).len()),
            (1, 25)
        );
    }
}

#[test]
fn the_brake_covers_the_skills() {
    let (desktop, laptop) = sharing_pair();
    (0..30)
        .for_each(|number| put(&desktop, format!(".claude/skills/s{number}/SKILL.md"), &format!("Skill {number}.\n")));
    meet(&desktop, &laptop);
    fs::remove_dir_all(desktop.home.join(".claude/skills")).unwrap();
    wait_until("the brake is on", || desktop.json(&["status"])["held"].is_string());
    desktop.run(&["resume", "--restore"]);
    assert_eq!(read_tree(&desktop.home.join(".claude/skills")).len(), 31);
}

#[cfg(unix)]
#[test]
fn a_link_into_dotfiles_is_left_alone_and_named() {
    let (desktop, laptop) = paired();
    put(&laptop, "dotfiles/skills/own/SKILL.md", "Mine.\n");
    fs::create_dir(laptop.home.join(".claude")).unwrap();
    std::os::unix::fs::symlink(laptop.home.join("dotfiles/skills"), laptop.home.join(".claude/skills")).unwrap();
    put(&desktop, SKILL, "Tag it.\n");
    desktop.run(&["setup", "claude", "--share"]);
    assert!(laptop.run(&["setup", "claude", "--share"]).contains("skills is not shared"));
    let _daemon = desktop.online();
    wait_until("they have synced", || laptop.json(&["sync", "--once"])["state"] == "synced");
    assert_eq!(read_tree(&laptop.home.join("dotfiles")).len(), 1);
    assert!(!desktop.home.join(".claude/skills/own").exists() && desktop.home.join(SKILL).exists());
}

#[test]
fn each_agent_shares_its_own_files() {
    let (desktop, laptop) = paired();
    let files = [
        ".codex/prompts/ship.md",
        ".gemini/commands/ship.toml",
        ".config/opencode/agent/review.md",
        ".agents/skills/x/SKILL.md",
    ];
    files.iter().for_each(|file| put(&desktop, file, file));
    put(&desktop, ".codex/auth.json", "okapi");
    for agent in ["codex", "gemini", "opencode"] {
        [&desktop, &laptop].iter().for_each(|device| drop(device.run(&["setup", agent, "--share"])));
    }
    meet(&desktop, &laptop);
    assert_eq!(files.map(|file| text(&laptop, file)), files);
    assert_eq!(files_holding(&laptop.home, "okapi"), Vec::<String>::new());
}

#[test]
fn built_in_memory_reaches_its_own_project_redacted_and_comes_back_edited() {
    let (desktop, laptop) = paired();
    let (here, there) = (clone(&desktop, "code/shop", "me/shop"), clone(&laptop, "src/shop-main", "me/shop"));
    put(&desktop, memory_of(&here), "- Staging is wombat.\n- password: walrus9911\n");
    put(&desktop, ".claude/.claude.json", &json!({"projects": {utf8(&here): {}}}).to_string());
    put(&laptop, memory_of(&there), "- The till rounds down.\n");
    desktop.git(&["init"]);
    [&desktop, &laptop].iter().for_each(|device| drop(device.run(&["setup", "claude", "--auto-memory"])));
    assert_eq!(files_holding(&desktop.vault, "wombat").len(), 1);
    assert!(!desktop.git(&["status", "--porcelain", "--untracked-files=all"]).contains("MEMORY"));
    meet(&desktop, &laptop);

    let blog = clone(&laptop, "src/blog", "me/blog");
    [&there, &blog].iter().for_each(|project| drop(hook(&laptop, "SessionStart", project)));
    let joined = text(&laptop, memory_of(&there));
    assert!(joined.contains("wombat") && joined.contains("rounds down") && !joined.contains("walrus"), "{joined}");
    let prompt =
        json!({"hook_event_name": "UserPromptSubmit", "session_id": "b", "cwd": blog, "prompt": "Is staging wombat?"});
    assert!(
        !laptop.run_with_input(&["hook"], &prompt.to_string()).contains("wombat")
            && text(&laptop, memory_of(&blog)).is_empty()
    );

    put(&laptop, memory_of(&there), &joined.replace("wombat", "numbat"));
    hook(&laptop, "Stop", &there);
    meet(&desktop, &laptop);
    hook(&desktop, "SessionStart", &here);
    let back = text(&desktop, memory_of(&here));
    assert_eq!(
        ["numbat", "wombat", "walrus9911", "rounds down"].map(|it| back.matches(it).count()),
        [1, 0, 1, 1],
        "{back}"
    );
}

#[test]
fn a_pooled_memory_is_moved_over_and_still_given() {
    let (desktop, _laptop) = paired();
    desktop.run(&["setup", "claude"]);
    let pool = desktop.vault.join("Pool");
    desktop.write("Pool/MEMORY.md", "- Staging is wombat.\n");
    let receipt = read_tree(&desktop.state).into_keys().find(|name| name.starts_with("claude-setup-")).unwrap();
    for (file, key, value) in [
        (desktop.state.join(receipt), "auto_memory", json!({"set": pool, "before": null})),
        (desktop.home.join(".claude/settings.json"), "autoMemoryDirectory", json!(pool)),
    ] {
        let mut table: Value = serde_json::from_str(&text(&desktop, &file)).unwrap();
        table[key] = value;
        put(&desktop, file, &table.to_string());
    }
    assert!(hook(&desktop, "SessionStart", &desktop.home).to_string().contains("wombat"));
    assert!(!text(&desktop, ".claude/settings.json").contains("autoMemoryDirectory"));
    assert!(text(&desktop, "state/config.toml").contains("auto_memory = \"Pool\""));
}

#[test]
fn choices_hold_on_the_other_device_and_no_device_lifts_anothers_exclusion() {
    let (desktop, laptop) = paired();
    desktop.write("Я.md", "# Я\n");
    desktop.write("Diary/Monday.md", "The kumquat harvest failed.\n");
    let memory = "\n[memory]\nno_capture = [\"merger\"]\nno_recall = [\"Diary\"]\nfolder = \"Память\"\n";
    put(&desktop, "state/config.toml", &(text(&desktop, "state/config.toml") + memory));
    desktop.run(&["setup", "claude", "--profile", "Я", "--no-recall"]);
    meet(&desktop, &laptop);
    assert!(laptop.run(&["setup", "claude", "--auto-memory"]).contains("set recall off"));
    assert!(!text(&laptop, "state/config.toml").contains("merger"));

    let (merger, shop) = (clone(&laptop, "code/m2", "firm/merger"), clone(&laptop, "code/shop", "me/shop"));
    put(&laptop, memory_of(&merger), "- The price is confidential.\n");
    for (project, answer) in [(&merger, "It is confidential."), (&shop, "It is ten.")] {
        for event in [
            json!({"hook_event_name": "UserPromptSubmit", "prompt": "Explain the price"}),
            json!({"hook_event_name": "Stop", "last_assistant_message": answer}),
        ] {
            let mut event = event;
            (event["session_id"], event["cwd"]) = (json!(utf8(project)), json!(project));
            laptop.run_with_input(&["hook"], &event.to_string());
        }
    }
    assert_eq!(files_holding(&laptop.vault, "confidential"), Vec::<String>::new());
    assert!(files_holding(&laptop.vault, "It is ten")[0].starts_with("Память/Sessions/"));
    laptop.run(&["remember", "Always answer in Russian."]);
    assert!(laptop.text("Я.md").contains("Russian"));
    assert!(
        !String::from_utf8(laptop.command(&["recall", "kumquat harvest"]).output().unwrap().stdout)
            .unwrap()
            .contains("failed")
    );
    assert!(
        succeeded(laptop.command(&["doctor"]).output().unwrap())
            .contains("`no_capture` on desktop holds here too: merger")
    );
}
