use std::fs;
use std::path::PathBuf;

use tempfile::TempDir;

use super::*;

const VAULT: &str = "Docs/Мой vault";

struct Account(TempDir);

impl Account {
    fn new() -> Self {
        let account = Self(tempfile::tempdir().unwrap());
        account.write(&format!("{VAULT}/.git/HEAD"), "ref: refs/heads/main\n");
        account.write(&format!("{VAULT} old/a.md"), "");
        account
    }

    fn path(&self, path: &str) -> PathBuf {
        self.0.path().join(path)
    }

    fn write(&self, path: &str, text: impl AsRef<[u8]>) {
        fs::create_dir_all(self.path(path).parent().unwrap()).unwrap();
        fs::write(self.path(path), text).unwrap();
    }

    fn sees_with(&self, words: &[&str], variables: &[(&str, &str)]) -> bool {
        let variables = variables.iter().map(|&(name, path)| (name.into(), self.path(path).display().to_string()));
        syncs_vault(Shell::new(self.0.path(), variables), words, &self.path(VAULT))
    }

    fn sees(&self, command: &str) -> bool {
        self.sees_with(&[command], &[])
    }

    fn sees_script(&self, name: &str, text: impl AsRef<[u8]>) -> bool {
        self.write(&format!("my hooks/{name}"), text);
        self.sees_with(&["run", self.path("my hooks").join(name).to_str().unwrap(), "start"], &[("NOTES", VAULT)])
    }
}

#[test]
fn a_git_command_counts_however_it_spells_the_vault() {
    let account = Account::new();
    for command in [
        r#"git -C "$HOME/Docs/Мой vault" pull --rebase"#,
        r"cd ~/Docs/Мой\ vault && git add -A && git commit -m sync && git push",
        r#"git.exe -C "%USERPROFILE%\Docs\Мой vault" push"#,
        r#"Set-Location "$env:USERPROFILE\docs\мой VAULT"; git pull"#,
        r#"git -C "${NOTES:-${HOME}/Docs/Мой vault}" pull"#,
        "cd ~/Docs && cd 'Мой vault' && git fetch && git merge origin/main",
    ] {
        assert!(account.sees(command), "{command}");
    }
}

#[test]
fn other_repositories_and_harmless_commands_do_not_count() {
    let account = Account::new();
    account.write(&format!("{VAULT}/START.md"), "Never git pull here.");
    account.write(".bashrc", "alias gp='git push'\n");
    for command in [
        "git -C ~/dotfiles pull",
        r#"git -C "$HOME/Docs/Мой vault-old" pull"#,
        r#"git -C "$HOME/Docs/Мой vault old" pull"#,
        r#"git -C "$HOME/work/Мой vault" pull"#,
        r#"git -C "$HOME/Docs/Мой vault" status; brain sync --once"#,
        r#"brain export "$HOME/Docs/Мой vault" --remote host:notes.git && echo push"#,
        r#"cat "$HOME/Docs/Мой vault/START.md""#,
        r#"source ~/.bashrc; ls "$HOME/Docs/Мой vault""#,
        r#"Push-Location "$HOME/Docs/Мой vault"; git log"#,
        "git push",
    ] {
        assert!(!account.sees(command), "{command}");
    }
    assert!(!account.sees_script("a.sh", "cd \"$NOTES\"\n# git pull -q\n"));
    assert!(!account.sees_script("a.sh", "cd ~/dotfiles\ngit commit -m notes\ngit push\n"));
    assert!(!account.sees_script("a.js", "lines.push(execSync('git log', {cwd: process.env.NOTES}))"));
}

#[test]
fn a_script_counts_in_any_language() {
    let account = Account::new();
    for (name, text) in [
        ("a.sh", "base=~/Docs\ng() { git -C \"$base/Мой vault\" \"$@\"; }\ncase $1 in start) g pull;; esac\n"),
        ("a", "\u{feff}#!/bin/bash\r\ncd \"$HOME/Docs/Мой vault\"\r\n$GIT pull -q\r\n"),
        ("a.py", "docs = Path.home() / 'Docs'\nvault = docs / 'Мой vault'\nrun(['git', *args], cwd=vault)\ng('pull')"),
        ("a.py", "from git import Repo\nRepo(os.environ['NOTES']).remotes.origin.push()"),
        ("a.mjs", "const dir = path.join(os.homedir(), 'Docs', 'Мой vault');\nawait simpleGit(dir).push('origin');"),
        (
            "a.cmd",
            "@echo off\r\nset \"D=%USERPROFILE%\\Docs\"\r\ncd /d \"%D%\\Мой vault\"\r\ncall :g pull\r\n:g\r\ngit %*",
        ),
    ] {
        assert!(account.sees_script(name, text), "{text}");
    }
    let script = "\u{feff}$v = Join-Path $HOME 'Docs\\Мой vault'\r\nfunction G { & git -C $v @args }\r\nG push\r\n";
    assert!(account.sees_script("a.ps1", script.encode_utf16().flat_map(u16::to_le_bytes).collect::<Vec<u8>>()));
    assert!(account.sees_script("a.ps1", script.encode_utf16().flat_map(u16::to_be_bytes).collect::<Vec<u8>>()));
    assert!(account.sees_script("a.ps1", encoding_rs::WINDOWS_1251.encode(&script[3..]).0));
}

#[test]
fn what_a_script_loads_is_read_too() {
    let account = Account::new();
    account.write("my hooks/lib/common.sh", ". \"$(dirname \"$0\")/a.sh\"\nup() { git push; }\n");
    account.write("my hooks/helper.py", "def up(dir): run(['git', 'push'], cwd=dir)\n");
    account.write("my hooks/helper.bat", "git push\r\n");
    account.write(".config/sync.conf", "PLACE=\"$HOME/Docs/Мой vault\"\n");
    account.write("my hooks/sync.json", serde_json::json!({"place": account.path(VAULT)}).to_string());
    for (name, text) in [
        ("a.sh", ". ~/.config/sync.conf\nsource \"$(dirname \"$0\")/lib/common.sh\"\ncd \"$PLACE\" && up\n"),
        ("a.py", "from helper import up\nup(json.load(open(here / 'sync.json'))['place'])"),
        ("a.bat", "cd %NOTES%\r\ncall \"%~dp0helper.bat\""),
    ] {
        assert!(account.sees_script(name, text), "{text}");
    }
}

#[test]
fn the_scripts_variable_counts_unless_it_names_another_folder() {
    let account = Account::new();
    account.write("sync.sh", "cd \"${SECOND_BRAIN_DIR:-$HOME/brain}\" && git push\n");
    assert!(account.sees("bash ~/sync.sh"));
    assert!(account.sees_with(&["bash ~/sync.sh"], &[("SECOND_BRAIN_DIR", VAULT)]));
    assert!(!account.sees_with(&["bash ~/sync.sh"], &[("SECOND_BRAIN_DIR", "work")]));
}

#[test]
fn git_bash_spells_a_drive_its_own_way() {
    let names = |code| mentions::names(code, Path::new(r"D:\Заметки"), &Shell::new(Path::new(r"C:\Users\a"), []));
    assert!(names("cd /d/Заметки && git pull") && !names("cd /e/Заметки && git pull"));
}

#[cfg(unix)]
#[test]
fn a_link_to_the_vault_names_it() {
    let account = Account::new();
    std::os::unix::fs::symlink(account.path(VAULT), account.path("notes")).unwrap();
    assert!(account.sees("git -C ~/notes pull"));
}
