use serde_json::json;
use tempfile::TempDir;

use super::*;

struct Account(TempDir);

impl Account {
    fn new() -> Self {
        let account = Self(tempfile::tempdir().unwrap());
        account.write("Мой vault/.git/HEAD", "ref: refs/heads/main\n");
        account
    }

    fn path(&self, path: &str) -> PathBuf {
        self.0.path().join(path)
    }

    fn write(&self, path: &str, text: &str) {
        fs::create_dir_all(self.path(path).parent().unwrap()).unwrap();
        fs::write(self.path(path), text).unwrap();
    }

    fn sees(&self, settings: &str, handler: Value, env: Value) -> bool {
        self.write(settings, &json!({"env": env, "hooks": {"Stop": [{"hooks": [handler]}]}}).to_string());
        let user_settings = Some(self.path(".claude/settings.json"));
        !find(&self.path("Мой vault"), user_settings, self.0.path().to_owned(), Vec::new()).is_empty()
    }

    fn sees_command(&self, command: &str) -> bool {
        self.sees(".claude/settings.json", json!({"type": "command", "command": command}), json!({}))
    }
}

#[test]
fn a_git_command_counts_however_it_spells_the_vault() {
    let account = Account::new();
    for command in [
        r#"git -C "$HOME/Мой vault" pull --rebase"#,
        r"cd ~/Мой\ vault && git add -A && git commit -m sync && git push",
        r#"git.exe -C "%USERPROFILE%\Мой vault" push"#,
        r#"Set-Location "$env:USERPROFILE\мой VAULT"; git pull"#,
        r#"git -C "${NOTES:-${HOME}/Мой vault}" pull"#,
    ] {
        assert!(account.sees_command(command), "{command}");
    }
}

#[test]
fn other_repositories_and_harmless_commands_do_not_count() {
    let account = Account::new();
    for command in [
        "git -C ~/dotfiles pull",
        r#"git -C "$HOME/Мой vault-old" pull"#,
        r#"git -C "$HOME/Мой vault" status"#,
        r#"git -C "$HOME/Мой vault" status; brain sync --once"#,
        r#"brain export "$HOME/Мой vault" --remote host:notes.git && echo push"#,
        "git push",
    ] {
        assert!(!account.sees_command(command), "{command}");
    }
}

#[test]
fn a_script_is_read_in_shell_and_exec_form() {
    let account = Account::new();
    account.write("my hooks/sync.sh", "\u{feff}#!/bin/bash\r\ncd \"$HOME/Мой vault\"\r\ngit pull -q\r\n");
    assert!(account.sees_command(r#"bash "$HOME/my hooks/sync.sh" start"#));
    let exec = json!({"command": "bash", "args": [account.path("my hooks/sync.sh")]});
    assert!(account.sees(".claude/settings.json", exec, json!({})));
    account.write("my hooks/sync.sh", "cd \"$HOME/Мой vault\"\n# git pull -q\n");
    assert!(!account.sees_command(r#"bash "$HOME/my hooks/sync.sh" start"#));
}

#[test]
fn the_scripts_variable_counts_unless_it_names_another_folder() {
    let account = Account::new();
    account.write("sync.sh", "cd \"${SECOND_BRAIN_DIR:-$HOME/brain}\" && git push\n");
    let sees = |env| account.sees(".claude/settings.json", json!({"command": "bash ~/sync.sh"}), env);
    assert!(sees(json!({})));
    assert!(sees(json!({"SECOND_BRAIN_DIR": account.path("Мой vault")})));
    assert!(!sees(json!({"SECOND_BRAIN_DIR": account.path("work")})));
}

#[test]
fn a_hook_in_the_vaults_own_settings_needs_no_path() {
    let account = Account::new();
    let sees = |command| account.sees("Мой vault/.claude/settings.local.json", json!({"command": command}), json!({}));
    assert!(sees("git push") && sees(r#"git -C "$CLAUDE_PROJECT_DIR" pull"#));
    assert!(!sees("git -C ~/dotfiles pull"));
}

#[test]
fn git_bash_spells_a_drive_its_own_way() {
    assert!(mentions("cd /d/Заметки && git pull", Path::new(r"D:\Заметки")));
    assert!(!mentions("cd /e/Заметки && git pull", Path::new(r"D:\Заметки")));
}
