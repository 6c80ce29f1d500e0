//! Two vaults behind one Claude Code, and projects that are not captured.

use std::fs;
use std::io::{Seek, Write};
use std::path::{Path, PathBuf};
use std::process::Command;

use serde_json::{Value, json};

use crate::recall::{Chat, configure, vault_of};
use crate::rig::{Device, files_holding, succeeded, utf8};

struct Account {
    personal: Device,
    work: Device,
}

impl Account {
    fn new(work_flags: &[&str]) -> Self {
        let personal = vault_of(&[("Profile.md", "Keeps an aquarium.\n")]);
        let account = Self { personal, work: vault_of(&[("Profile.md", "Reports to Globex.\n")]) };
        account.personal.run(&["setup", "claude"]);
        succeeded(account.command(&account.work, &[&["setup", "claude"], work_flags].concat()).output().unwrap());
        account
    }

    fn command(&self, vault: &Device, args: &[&str]) -> Command {
        let mut command = self.personal.command(args);
        command.env("BRAIN_HOME", &vault.state);
        command
    }

    fn folder(&self, path: &str) -> PathBuf {
        let path = self.personal.home.join(path);
        fs::create_dir_all(&path).unwrap();
        path
    }

    /// Claude Code runs the hooks of both. Returns all that they print.
    fn event(&self, name: &str, session: &str, cwd: &Path, mut fields: Value) -> String {
        (fields["hook_event_name"], fields["session_id"], fields["cwd"]) = (name.into(), session.into(), json!(cwd));
        [&self.personal, &self.work].map(|vault| fed(self.command(vault, &["hook"]), &fields.to_string())).concat()
    }

    /// Whether the personal vault and the one for work captured the turn.
    fn turn(&self, session: &str, cwd: &Path, word: &str) -> [bool; 2] {
        self.event(
            "UserPromptSubmit",
            session,
            cwd,
            json!({"prompt_id": word, "prompt": format!("Plan the {word} move")}),
        );
        self.event("Stop", session, cwd, json!({"prompt_id": word, "last_assistant_message": "It has three stages."}));
        [&self.personal, &self.work].map(|vault| !files_holding(&vault.vault, word).is_empty())
    }
}

fn fed(mut command: Command, input: &str) -> String {
    let mut file = tempfile::tempfile().unwrap();
    file.write_all(input.as_bytes()).unwrap();
    file.rewind().unwrap();
    succeeded(command.stdin(file).output().unwrap())
}

fn worktree(folder: &Path, repository: &Path) {
    fs::create_dir_all(folder).unwrap();
    fs::write(folder.join(".git"), format!("gitdir: {}/.git/worktrees/fix\n", repository.display())).unwrap();
}

#[test]
fn a_session_stays_with_the_vault_of_the_folder_that_it_started_in() {
    let account = Account::new(&["--for", "~/acme", "--for", "clients"]);
    let (acme, hobby, fix) = (account.folder("acme/api"), account.folder("acme-fan-art"), account.folder("fix"));
    let briefing = account.event("SessionStart", "one", &acme, json!({}));
    assert!(briefing.contains("Globex") && !briefing.contains("aquarium"), "{briefing}");
    assert!(!account.event("UserPromptSubmit", "one", &acme, json!({"prompt": "Which aquarium?"})).contains("Keeps"));
    assert_eq!(account.turn("one", &hobby, "zephyr"), [false, true]);
    assert_eq!(account.turn("two", &hobby, "walrus"), [true, false]);
    assert_eq!(account.turn("two", &acme, "dugong"), [true, false]);
    worktree(&fix, &account.folder("clients/shop"));
    assert_eq!(account.turn("three", &fix, "narwhal"), [false, true]);

    let write = json!({"file_path": account.personal.vault.join("Idea.md"), "content": "Mine.\n"});
    let call = json!({"tool_name": "Write", "tool_input": write});
    account.event("PreToolUse", "one", &acme, call.clone());
    account.personal.type_in("Idea.md", "Mine.\n");
    account.event("PostToolUse", "one", &acme, call);
    assert_eq!(account.personal.json(&["log", "Idea.md"])[0]["session"], "one");
    assert!(account.personal.fail(&["setup", "claude", "--for", "~/acme"]).contains(utf8(&account.work.vault)));
}

#[test]
fn vaults_that_were_wired_without_folders_are_kept_apart() {
    let account = Account::new(&[]);
    // Release 0.1 wrote no such table.
    let path = account.work.state.join("config.toml");
    fs::write(&path, fs::read_to_string(&path).unwrap().split("[sessions]").next().unwrap()).unwrap();
    assert_eq!(account.turn("one", &account.work.vault, "zephyr"), [false, true]);
    assert_eq!(account.turn("two", &account.folder("code"), "walrus"), [true, false]);
    fs::write(&path, "[vault").unwrap();
    assert!(account.event("SessionStart", "three", &account.work.vault, json!({})).contains("which vault"));
    assert_eq!(account.turn("three", &account.work.vault, "dugong"), [false, false]);
}

#[test]
fn the_second_vault_gets_no_more_when_the_first_has_gone() {
    let account = Account::new(&[]);
    account.personal.run(&["setup", "claude", "--uninstall"]);
    assert!(!account.turn("one", &account.folder("diary"), "zephyr")[1]);
}

#[test]
fn only_a_sessions_own_vault_offers_it_tools() {
    let account = Account::new(&[]);
    let hello =
        json!({"protocolVersion": "2025-11-25", "capabilities": {}, "clientInfo": {"name": "a", "version": "1"}});
    let messages = [
        json!({"jsonrpc": "2.0", "id": 1, "method": "initialize", "params": hello}),
        json!({"jsonrpc": "2.0", "method": "notifications/initialized"}),
        json!({"jsonrpc": "2.0", "id": 2, "method": "tools/list"}),
    ];
    let offers = [&account.personal, &account.work].map(|vault| {
        let mut server = account.command(vault, &["mcp"]);
        server.env("CLAUDE_PROJECT_DIR", &account.work.vault);
        fed(server, &messages.each_ref().map(|message| format!("{message}\n")).concat()).contains("backlinks")
    });
    assert_eq!(offers, [false, true]);
}

#[test]
fn an_excluded_project_includes_its_inner_repositories_and_worktrees() {
    let device = vault_of(&[]);
    configure(&device, "no_capture = ['Client-X', '~/secret']");
    let [inner, by_name, by_path, other] =
        ["code/client-x/vendor/parser", "trees/a", "trees/b", "code/client-xy"].map(|path| device.home.join(path));
    fs::create_dir_all(inner.join(".git")).unwrap();
    worktree(&by_name, &device.home.join("code/client-x"));
    worktree(&by_path, &device.home.join("secret/app"));
    for (id, cwd) in [("one", &inner), ("one", &other), ("two", &by_name), ("three", &by_path.join("src"))] {
        assert_eq!(Chat { cwd, ..Chat::new(&device, id) }.turn("Rename the zephyr queue", "Renamed."), "", "{cwd:?}");
    }
    assert_eq!(files_holding(&device.home, "zephyr"), [""; 0]);
    assert!(
        Chat { cwd: &other, ..Chat::new(&device, "four") }
            .turn("Rename the zephyr queue", "Renamed.")
            .contains("saved")
    );
}

#[test]
fn a_sessions_commands_go_to_its_own_vault_wherever_it_has_moved() {
    let account = Account::new(&["--for", "~/acme"]);
    let (acme, hobby) = (account.folder("acme/api"), account.folder("hobby"));
    account.event("SessionStart", "at-work", &acme, json!({}));
    let run = |cwd: &Path, session: Option<&str>, args: &[&str]| {
        let mut command = account.command(&account.personal, args);
        succeeded(command.current_dir(cwd).envs(session.map(|id| ("CLAUDE_CODE_SESSION_ID", id))).output().unwrap())
    };
    let holders = |word| [&account.personal, &account.work].map(|vault| !files_holding(&vault.vault, word).is_empty());
    run(&hobby, Some("at-work"), &["remember", "The orca contract is signed."]);
    run(&acme, None, &["remember", "The narwhal contract is not."]);
    run(&hobby, None, &["remember", "The guppies are fed on Sundays."]);
    assert_eq!(["orca", "narwhal", "guppies"].map(holders), [[false, true], [false, true], [true, false]]);
    // Codex is set up for neither vault.
    let mut remember = account.command(&account.personal, &["remember", "The beluga contract is due."]);
    succeeded(remember.current_dir(&acme).env("CODEX_THREAD_ID", "other").output().unwrap());
    assert_eq!(holders("beluga"), [false, true]);
    assert!(run(&hobby, Some("at-work"), &["show", "Profile.md"]).contains("Globex"));
}

#[test]
fn with_two_vaults_only_a_vaults_own_sessions_reach_it_unasked() {
    let account = Account::new(&["--for", "~/acme"]);
    let settings = fs::read_to_string(account.personal.home.join(".claude/settings.json")).unwrap();
    assert!(!settings.contains("additionalDirectories") && !settings.contains("Edit(/"), "{settings}");
    assert_eq!(settings.matches("|Read|Grep|Glob").count(), 2);
    assert!(!account.personal.run(&["setup", "claude", "--dry-run"]).contains("settings.json"));

    let (acme, hobby) = (account.folder("acme/api"), account.folder("hobby"));
    let is_allowed = |session: &str, cwd: &Path, tool: &str, input: Value| {
        account.event("PreToolUse", session, cwd, json!({"tool_name": tool, "tool_input": input})).contains("allow")
    };
    for (vault, expected) in [(&account.personal.vault, [false, true]), (&account.work.vault, [true, false])] {
        let note = json!({"file_path": vault.join("Profile.md"), "content": "New."});
        for (tool, input) in [("Read", &note), ("Write", &note), ("Grep", &json!({"path": vault}))] {
            let allowed = [("work", &acme), ("own", &hobby)].map(|(id, cwd)| is_allowed(id, cwd, tool, input.clone()));
            assert_eq!(allowed, expected, "{tool}");
        }
    }
    let vault = &account.personal.vault;
    assert!(!is_allowed("own", &hobby, "Read", json!({"file_path": vault.join("../.ssh/config")})));
    assert!(!is_allowed("own", &hobby, "Glob", json!({"path": vault, "pattern": "../*"})));
    assert!(!is_allowed("own", &hobby, "Write", json!({"file_path": vault.join(".git/config"), "content": ""})));
}
