//! Gathers the code that a command may run: its own line, the scripts that it names, and those that they name.

use std::collections::{HashMap, HashSet};
use std::path::{Path, PathBuf};
use std::sync::LazyLock;
use std::{env, fs};

use regex::{Captures, Regex};

/// A larger file is a program or a bundle, and names every word there is.
const LARGEST_SCRIPT: u64 = 256 * 1024;
/// A sync script has a helper or two. This many files are a whole package.
const MOST_FILES: usize = 64;
const SCRIPT_ENDINGS: [&str; 17] = [
    "sh", "bash", "zsh", "fish", "ps1", "psm1", "bat", "cmd", "vbs", "py", "pyw", "js", "mjs", "cjs", "ts", "rb", "pl",
];
/// These hold aliases for everything that the user ever does, so only their variables are read.
const SHELL_PROFILES: [&str; 6] = [".bashrc", ".bash_profile", ".profile", ".zshrc", ".zshenv", ".zprofile"];

/// `$NAME`, `$env:NAME`, `${NAME}`, `${NAME:-default}` and `%NAME%`.
static VARIABLE: LazyLock<Regex> =
    LazyLock::new(|| Regex::new(r"(?i)\$(?:env:)?(\w+)|\$\{(\w+)(?::?[-=]([^{}]*))?\}|%(\w+)%").unwrap());
static TILDE: LazyLock<Regex> = LazyLock::new(|| Regex::new(r#"(^|[\s"'=]|:-)~([/\\])"#).unwrap());
static WORD: LazyLock<Regex> = LazyLock::new(|| Regex::new(r#"(?:"[^"]*"|'[^']*'|\\ |[^\s"';&|(),=])+"#).unwrap());
/// A name and its value, in a shell or in a file of settings.
static ASSIGNMENT: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(r#"(?i)(?:^\s*@?(?:(?:export|set|local|readonly)\s+)?|[{,]\s*)["$]?(?:env:)?(\w+)"?\s*[=:]\s*([^,;]+)"#)
        .unwrap()
});
static RUNS_FILE: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(r"(?i)(?:^|[\s;&|])\.\s|\b(?:source|(?:ba|z)?sh|call|import|require|import-module)\b").unwrap()
});
static READS_FILE: LazyLock<Regex> =
    LazyLock::new(|| Regex::new(r"(?i)\b(?:cat|jq|open|get-content|read\w*|load\w*)\b").unwrap());

/// As much of a shell as it takes to tell which files and folders a command names.
#[derive(Clone)]
pub struct Shell {
    user: PathBuf,
    folder: PathBuf,
    /// By their names in upper case: those that the command starts with, and those that it has set since.
    given: HashMap<String, String>,
    assigned: HashMap<String, String>,
    read: HashSet<PathBuf>,
}

impl Shell {
    /// It starts in the user's home. Of two variables with one name the later counts.
    pub fn new(user: &Path, variables: impl IntoIterator<Item = (String, String)>) -> Self {
        // These say where brain was started, not where the command will be.
        let variables = variables.into_iter().filter(|(name, _)| !["PWD", "OLDPWD"].contains(&name.as_str()));
        let homes = ["HOME", "USERPROFILE"].map(|name| (name.to_owned(), user.to_string_lossy().into_owned()));
        let given = variables.chain(homes).map(|(name, value)| (name.to_uppercase(), value)).collect();
        Self { user: user.to_owned(), folder: user.to_owned(), given, assigned: HashMap::new(), read: HashSet::new() }
    }

    pub fn starting_in(self, folder: &Path) -> Self {
        Self { folder: folder.to_owned(), ..self }
    }

    pub(super) fn user(&self) -> &Path {
        &self.user
    }

    pub(super) fn folder(&self) -> &Path {
        &self.folder
    }

    pub(super) fn was_given(&self, name: &str) -> bool {
        self.given.contains_key(name)
    }

    pub(super) fn variable(&self, name: &str) -> Option<&str> {
        let name = name.to_uppercase();
        self.assigned.get(&name).or(self.given.get(&name)).map(String::as_str)
    }

    /// The code without its comments. A line that has variables comes twice, as written and with their values.
    pub(super) fn read(&mut self, words: &[&str]) -> String {
        let (mut code, folder) = (String::new(), self.folder.clone());
        // An argument is one path, whatever spaces it has.
        for word in words {
            self.follow(&self.expand(word), &folder, Use::Runs, &mut code);
        }
        self.read_script(&words.join(" "), &folder, &mut code);
        code
    }

    fn read_script(&mut self, script: &str, folder: &Path, code: &mut String) {
        for line in script.lines().filter(|line| !is_comment(line)) {
            let expanded = self.expand(line);
            code.extend([line, "\n"]);
            code.extend([&expanded, "\n"].into_iter().filter(|_| expanded != line));
            self.assign(line);
            let usage = match () {
                () if RUNS_FILE.is_match(line) => Use::Runs,
                () if READS_FILE.is_match(line) => Use::Reads,
                () => Use::Names,
            };
            let quoted = WORD.find_iter(&expanded).map(|word| unquote(word.as_str()));
            // What stands in quotes may be a command line of its own.
            let bare = expanded.split(|c: char| c.is_whitespace() || "\"'`;&|(),=".contains(c)).map(str::to_owned);
            for word in quoted.chain(bare).filter(|word| !word.is_empty()) {
                self.follow(&word, folder, usage, code);
            }
        }
    }

    fn assign(&mut self, line: &str) {
        for found in ASSIGNMENT.captures_iter(line) {
            let value = unquote(self.expand(&found[2]).trim_end_matches([' ', '}']));
            self.assigned.insert(found[1].to_uppercase(), value);
        }
    }

    /// Reads the file that a word of a script in `folder` names, if it names one.
    fn follow(&mut self, word: &str, folder: &Path, usage: Use, code: &mut String) {
        let Some(path) = self.find(word, folder, usage) else { return };
        if self.read.len() >= MOST_FILES || self.read.contains(&path) {
            return;
        }
        let bytes = fs::read(&path).unwrap_or_default();
        // A byte order mark wins, so this reads the UTF-16 that Windows PowerShell saves.
        let (text, ..) = encoding_rs::UTF_8.decode(&bytes);
        let ending = path.extension().unwrap_or_default().to_string_lossy().to_lowercase();
        let is_profile = SHELL_PROFILES.iter().any(|name| path.ends_with(name));
        let is_script = SCRIPT_ENDINGS.contains(&ending.as_str())
            || text.starts_with("#!")
            || usage == Use::Runs && ["", "inc", "lib"].contains(&ending.as_str());
        if text.contains('\0') {
            self.read.insert(path);
        } else if is_script && !is_profile {
            self.read.insert(path.clone());
            self.read_script(&text, path.parent().unwrap_or(folder), code);
        } else if usage != Use::Names && ending != "md" {
            self.read.insert(path);
            text.lines().filter(|line| !is_comment(line)).for_each(|line| self.assign(line));
        }
    }

    fn find(&self, word: &str, folder: &Path, usage: Use) -> Option<PathBuf> {
        let word = word.replace('\\', "/").replace("%~dp0", "/");
        // Each language has its own way to say "beside this script", and they all end in the rest of the path.
        let tails = word.match_indices('/').map(|(at, _)| folder.join(word[at..].trim_start_matches('/')));
        // The system's own programs are not the user's sync script.
        let on_path = self.variable("PATH").into_iter().flat_map(env::split_paths);
        let on_path = on_path.filter(|dir| dir.starts_with(&self.user) || dir.ends_with("local/bin"));
        let spelled = [folder.join(&word), self.folder.join(&word), PathBuf::from(with_drive(&word))];
        let places = spelled.into_iter().filter(|place| place.has_root()).chain(tails);
        let endings: &[&str] = if usage == Use::Runs { &["", "py", "js", "ts", "psm1", "bat", "cmd"] } else { &[""] };
        let mut files = places
            .chain(on_path.map(|dir| dir.join(&word)))
            .flat_map(|place| endings.iter().map(move |ending| place.with_added_extension(ending)));
        files.find(|path| fs::metadata(path).is_ok_and(|file| file.is_file() && file.len() <= LARGEST_SCRIPT))
    }

    fn expand(&self, text: &str) -> String {
        let substitute = |found: &Captures| {
            let name = [1, 2, 4].into_iter().find_map(|group| found.get(group)).map_or("", |name| name.as_str());
            // No path is longer, and a variable that is made of itself would double at every line.
            let value = self.variable(name).filter(|value| value.len() <= 4096);
            value.or(found.get(3).map(|default| default.as_str())).unwrap_or(&found[0]).to_owned()
        };
        // Twice, for a default that holds a variable.
        let once = VARIABLE.replace_all(text, substitute);
        let twice = VARIABLE.replace_all(&once, substitute);
        let with_home = |found: &Captures| format!("{}{}{}", &found[1], self.user.display(), &found[2]);
        TILDE.replace_all(&twice, with_home).into_owned()
    }
}

/// What a line seems to do with the files that it names. Of a file that is only read, the settings count.
#[derive(Clone, Copy, PartialEq)]
enum Use {
    Runs,
    Reads,
    Names,
}

fn is_comment(line: &str) -> bool {
    let line = line.trim_start().trim_start_matches('@').to_lowercase();
    ["#", "// ", "::", "rem "].iter().any(|mark| line.starts_with(mark))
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
