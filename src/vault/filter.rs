//! Which files sync.

use std::path::Path;
use std::time::Duration;
use std::{fs, io};

use anyhow::{Context, Result, ensure};
use ignore::gitignore::{Gitignore, GitignoreBuilder};
use unicode_normalization::UnicodeNormalization;

const IGNORE_FILE: &str = ".brainignore";
const SAVE_TAKES: Duration = Duration::from_millis(600);

/// Settings that hold no secret, no code and nothing of one device.
const SHARED_SETTINGS: [&str; 9] = [
    "app.json",
    "appearance.json",
    "bookmarks.json",
    "core-plugins.json",
    "daily-notes.json",
    "graph.json",
    "hotkeys.json",
    "templates.json",
    "types.json",
];

#[derive(Clone)]
pub struct Filter {
    rules: String,
    ignore: Gitignore,
    settings_folder: Option<String>,
    /// For an agent's folder: the only files and folders at its top that sync.
    portable: Option<Vec<String>>,
}

impl Filter {
    pub fn new(settings_folder: Option<String>) -> Self {
        Self { rules: String::new(), ignore: Gitignore::empty(), settings_folder, portable: None }
    }

    pub fn of_portable(portable: Vec<String>) -> Self {
        Self { portable: Some(portable), ..Self::new(None) }
    }

    pub fn is_of_shared_folder(&self) -> bool {
        self.portable.is_some()
    }

    /// An ignore file that cannot be read is an error: guessing would send what the user meant to keep back.
    pub fn reload(&mut self, root: &Path) -> Result<bool> {
        let path = root.join(IGNORE_FILE);
        let context = || format!("cannot read {}; save it as UTF-8, in gitignore syntax", path.display());
        let read = || match fs::read_to_string(&path) {
            Err(error) if matches!(error.kind(), io::ErrorKind::NotFound | io::ErrorKind::NotADirectory) => Ok(None),
            rules => rules.map(Some).with_context(context),
        };
        let mut rules = read()?;
        // An editor empties or removes the file on its way to saving it, and what is sent meanwhile cannot be recalled.
        let age = || fs::metadata(&path).ok()?.modified().ok()?.elapsed().ok();
        let is_just_emptied = rules.as_deref() == Some("") && age().is_some_and(|age| age < SAVE_TAKES);
        if is_just_emptied || !rules.as_deref().unwrap_or_default().starts_with(&self.rules) {
            std::thread::sleep(SAVE_TAKES);
            rules = read()?;
        }
        let rules = rules.unwrap_or_default();
        if rules == self.rules {
            return Ok(false);
        }
        ensure!(!rules.contains('\0'), context());
        let mut builder = GitignoreBuilder::new("");
        // One rule then means the same on every system.
        builder.case_insensitive(true)?;
        for (number, line) in rules.trim_start_matches('\u{feff}').split(['\n', '\r']).enumerate() {
            let line = line.nfc().collect::<String>().to_lowercase();
            builder.add_line(None, &line).with_context(|| format!("line {}", number + 1)).with_context(context)?;
        }
        (self.ignore, self.rules) = (builder.build().with_context(context)?, rules);
        Ok(true)
    }

    pub fn admits(&self, path: &str, is_folder: bool) -> bool {
        let in_settings = self.settings_folder.as_deref().and_then(|folder| match path.strip_prefix(folder)? {
            "" => Some(""),
            rest => rest.strip_prefix('/'),
        });
        let allowed = match (&self.portable, in_settings) {
            (Some(portable), _) => is_portable(portable, path, is_folder),
            (None, Some(rest)) => is_visible(rest) && is_shared_setting(rest, is_folder),
            (None, None) => is_visible(path),
        };
        allowed
            && (is_folder || !is_temporary(path.rsplit('/').next().unwrap_or(path)))
            && (self.ignore.is_empty()
                || !self.ignore.matched_path_or_any_parents(path.to_lowercase(), is_folder).is_ignore())
    }
}

fn is_visible(path: &str) -> bool {
    !path.starts_with('.') && !path.contains("/.")
}

/// A skill's own `.env` is let in, to be held back and named when it is read.
fn is_portable(portable: &[String], path: &str, is_folder: bool) -> bool {
    /// What a program has installed or built for this computer.
    const LOCAL: [&str; 3] = ["node_modules", "__pycache__", "venv"];
    /// Claude Code fills it from the user's account.
    const SYNCED_SKILLS: &str = "skills/synced/";
    let (top, (above, name)) = (path.split('/').next().unwrap_or(path), path.rsplit_once('/').unwrap_or(("", path)));
    // Of two notes that want one name, one shows as `CLAUDE (1a2b3c).md`.
    let unsuffixed = top.strip_suffix(").md").and_then(|stem| stem.rsplit_once(" (")).filter(|(_, tag)| tag.len() == 6);
    let top = unsuffixed.map_or(top.to_owned(), |(stem, _)| format!("{stem}.md"));
    portable.iter().any(|entry| entry.eq_ignore_ascii_case(&top))
        && is_visible(above)
        && (is_visible(name) || !is_folder && crate::secrets::is_credential_file(name))
        && !path.split('/').any(|name| LOCAL.contains(&name))
        && !format!("{path}/").to_lowercase().starts_with(SYNCED_SKILLS)
}

fn is_shared_setting(path: &str, is_folder: bool) -> bool {
    let in_styles = matches!(path.split('/').next(), Some("themes" | "snippets"));
    if is_folder {
        path.is_empty() || in_styles
    } else {
        SHARED_SETTINGS.contains(&path) || (in_styles && (path.ends_with(".css") || path.ends_with("/manifest.json")))
    }
}

/// What editors, browsers and Claude Code (`a.md.tmp.8.eab08cc55bf1`) write on the way to a file.
fn is_temporary(name: &str) -> bool {
    let is_serial = |tail: &str| tail.len() >= 6 && tail.chars().all(|c| c.is_ascii_hexdigit() || c == '.');
    let endings = [".tmp", ".swp", ".crswap", ".crdownload", ".part", ".partial", "~", "___jb_tmp___", "___jb_old___"];
    name.starts_with("~$")
        || endings.iter().any(|ending| name.ends_with(ending))
        || ["thumbs.db", "desktop.ini"].iter().any(|litter| name.eq_ignore_ascii_case(litter))
        || name.contains(".tmp.") && name.rsplit_once(".tmp.").is_some_and(|(_, tail)| is_serial(tail))
}
