//! Recognises a Claude Code hook that pulls or pushes the vault, by reading it and its scripts. Nothing is run.

use std::collections::HashMap;
use std::path::{Path, PathBuf};
use std::sync::LazyLock;
use std::{env, fs};

use regex::{Captures, Regex};
use serde_json::Value;

use super::files::{ClaudeFiles, command_line, handlers, project_settings};
use crate::json_file::JsonFile;
use crate::json_file::items;
use crate::other_sync::OtherSync;

const LARGEST_SCRIPT: u64 = 256 * 1024;
const VAULT_VARIABLE: &str = "SECOND_BRAIN_DIR";

static GIT_SYNC: LazyLock<Regex> =
    LazyLock::new(|| Regex::new(r"(?im)(?:^|[^\w.-])git(?:\.exe)?\b[^\n|;&]*?[^\w./-](?:pull|push|sync)\b").unwrap());
/// `$NAME`, `$env:NAME`, `${NAME}`, `${NAME:-default}` and `%NAME%`.
static VARIABLE: LazyLock<Regex> =
    LazyLock::new(|| Regex::new(r"(?i)\$(?:env:)?(\w+)|\$\{(\w+)(?::?[-=]([^{}]*))?\}|%(\w+)%").unwrap());
static TILDE: LazyLock<Regex> = LazyLock::new(|| Regex::new(r#"(^|[\s"'=]|:-)~([/\\])"#).unwrap());
static WORD: LazyLock<Regex> = LazyLock::new(|| Regex::new(r#"(?:"[^"]*"|'[^']*'|\\ |[^\s"';&|()])+"#).unwrap());

#[cfg(test)]
mod tests;

pub fn git_hooks(vault: &Path) -> Vec<OtherSync> {
    let user_settings = ClaudeFiles::locate().ok().map(|files| files.settings());
    let variables =
        env::vars_os().filter_map(|(name, value)| Some((name.into_string().ok()?, value.into_string().ok()?)));
    find(vault, user_settings, env::home_dir().unwrap_or_default(), variables.collect())
}

fn find(
    vault: &Path,
    user_settings: Option<PathBuf>,
    user: PathBuf,
    variables: Vec<(String, String)>,
) -> Vec<OtherSync> {
    let repository = vault.ancestors().take_while(|dir| *dir != user).find(|dir| dir.join(".git").exists());
    let mut files: Vec<PathBuf> = user_settings.iter().cloned().collect();
    files.extend(project_settings(vault).into_iter().filter(|path| Some(path) != user_settings.as_ref()));
    let mut found = Vec::new();
    for file in files.iter().filter_map(|path| JsonFile::read(path).ok()) {
        let runs_in_vault = Some(&file.path) != user_settings.as_ref();
        let mut shell = Shell::new(&user, &variables, &file.value["env"]);
        if runs_in_vault {
            shell.start_in(vault);
        }
        for (event, handler) in handlers(&file.value) {
            let code = shell.code_of(handler);
            if !GIT_SYNC.is_match(&code) {
                continue;
            }
            let expanded = shell.expand(&code);
            let names_it = [vault].into_iter().chain(repository).any(|folder| mentions(&expanded, folder));
            // The variable may be set where Claude Code starts and not here.
            let may_name_it = code.contains(VAULT_VARIABLE) && !shell.variables.contains_key(VAULT_VARIABLE);
            let defaults_to_it = runs_in_vault && !command_line(handler).contains("git -C");
            if names_it || defaults_to_it || (may_name_it && repository.is_some()) {
                found.push(OtherSync::GitHook {
                    settings: file.path.clone(),
                    event: event.into(),
                    command: command_line(handler),
                    handler: handler.clone(),
                });
            }
        }
    }
    found
}

/// As much of a shell as it takes to tell which files a command names.
struct Shell {
    variables: HashMap<String, String>,
    folder: PathBuf,
}

impl Shell {
    fn new(user: &Path, inherited: &[(String, String)], configured: &Value) -> Self {
        let configured = configured.as_object().into_iter().flatten();
        let configured = configured.filter_map(|(name, value)| Some((name.clone(), value.as_str()?.to_owned())));
        let homes = ["HOME", "USERPROFILE"].map(|name| (name.to_owned(), user.to_string_lossy().into_owned()));
        // These say where brain was started, not where the hook will be.
        let inherited =
            inherited.iter().filter(|(name, _)| !["PWD", "OLDPWD", "CLAUDE_PROJECT_DIR"].contains(&name.as_str()));
        let all = inherited.cloned().chain(homes).chain(configured);
        Self { variables: all.map(|(name, value)| (name.to_uppercase(), value)).collect(), folder: user.to_owned() }
    }

    fn start_in(&mut self, project: &Path) {
        self.variables.insert("CLAUDE_PROJECT_DIR".into(), project.to_string_lossy().into_owned());
        self.folder = project.to_owned();
    }

    /// The command and the scripts that it names, without their comments.
    fn code_of(&self, handler: &Value) -> String {
        let line = command_line(handler);
        let expanded = self.expand(&line);
        let in_shell_form = WORD.find_iter(&expanded).map(|word| unquote(word.as_str()));
        let in_exec_form = [&handler["command"]].into_iter().chain(items(&handler["args"]));
        let words = in_shell_form.chain(in_exec_form.filter_map(Value::as_str).map(|word| self.expand(word)));
        let texts: Vec<String> =
            [line.clone()].into_iter().chain(words.filter_map(|word| self.script(&word))).collect();
        let lines = texts.iter().flat_map(|text| text.trim_start_matches('\u{feff}').lines());
        lines.filter(|line| !line.trim_start().starts_with('#')).collect::<Vec<_>>().join("\n")
    }

    fn script(&self, word: &str) -> Option<String> {
        let on_path = self.variables.get("PATH").into_iter().flat_map(std::env::split_paths);
        let places = [self.folder.clone()].into_iter().chain(on_path);
        let is_script =
            |path: &PathBuf| fs::metadata(path).is_ok_and(|file| file.is_file() && file.len() <= LARGEST_SCRIPT);
        let path = places.flat_map(|place| [place.join(word), place.join(with_drive(word))]).find(is_script)?;
        let bytes = fs::read(path).ok().filter(|bytes| !bytes.contains(&0))?;
        Some(String::from_utf8_lossy(&bytes).into_owned())
    }

    fn expand(&self, text: &str) -> String {
        let substitute = |found: &Captures| {
            let name = [1, 2, 4].into_iter().find_map(|group| found.get(group)).map_or("", |name| name.as_str());
            let value = self.variables.get(&name.to_uppercase()).map(String::as_str);
            value.or(found.get(3).map(|default| default.as_str())).unwrap_or(&found[0]).to_owned()
        };
        // Twice, for a default that holds a variable.
        let once = VARIABLE.replace_all(text, substitute);
        let twice = VARIABLE.replace_all(&once, substitute);
        let home = &self.variables["HOME"];
        TILDE.replace_all(&twice, |found: &Captures| format!("{}{home}{}", &found[1], &found[2])).into_owned()
    }
}

fn unquote(word: &str) -> String {
    word.replace("\\ ", " ").replace(['"', '\''], "")
}

/// Git Bash writes `C:\Users` as `/c/Users`.
fn with_drive(path: &str) -> String {
    match path.as_bytes() {
        [b'/', drive, b'/', ..] => format!("{}:{}", char::from(*drive), &path[2..]),
        _ => path.to_owned(),
    }
}

/// Whether the code names this very folder, however its path is quoted or spelled.
fn mentions(code: &str, folder: &Path) -> bool {
    let plain = |text: &str| unquote(text).replace("\\\\", "/").replace('\\', "/").replace(":/", "/").to_lowercase();
    let (code, folder) = (plain(code), plain(&folder.to_string_lossy()));
    let continues_name = |next: char| next.is_alphanumeric() || "-_.".contains(next);
    code.match_indices(&folder).any(|(at, _)| !code[at + folder.len()..].starts_with(continues_name))
}
