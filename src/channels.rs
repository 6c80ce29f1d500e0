//! Finds whatever else syncs the vault's folder. Two channels are how notes get conflict markers.

use std::path::{Path, PathBuf};
use std::{env, fmt, fs};

use serde_json::Value;

use crate::claude_files::{self, ClaudeFiles, items};
use crate::json_file::JsonFile;

mod git_hooks;
#[cfg(test)]
mod tests;

pub const OBSIDIAN_GIT: &str = "obsidian-git";
const SYNC_PLUGINS: [(&str, &str); 2] =
    [("remotely-save", "Remotely Save"), ("obsidian-livesync", "Self-hosted LiveSync")];

#[derive(Clone, Debug, PartialEq)]
pub enum Channel {
    /// A hook of Claude Code that pulls or pushes the vault.
    GitHook {
        settings: PathBuf,
        event: String,
        handler: Value,
    },
    /// `list` is the file that enables the plugin.
    ObsidianGit {
        list: PathBuf,
    },
    Plugin {
        name: &'static str,
    },
    /// Whether it is connected to a remote vault is not stored in any file.
    ObsidianSync,
    /// A program that syncs `folder`, which is the vault or holds it.
    Folder {
        program: &'static str,
        folder: PathBuf,
    },
}

impl Channel {
    /// Whether it merges with git, which writes markers into notes.
    pub fn is_git(&self) -> bool {
        matches!(self, Self::GitHook { .. } | Self::ObsidianGit { .. })
    }

    pub fn name(&self) -> String {
        match self {
            Self::GitHook { settings, event, handler } => {
                format!("The {event} hook `{}` in {}", claude_files::command_line(handler), settings.display())
            }
            Self::ObsidianGit { .. } => "The Obsidian Git plugin".into(),
            Self::Plugin { name } => format!("The Obsidian plugin {name}"),
            Self::ObsidianSync => "Obsidian Sync".into(),
            Self::Folder { program, .. } => (*program).into(),
        }
    }
}

impl fmt::Display for Channel {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        write!(out, "{} ", self.name())?;
        match self {
            Self::GitHook { .. } | Self::ObsidianGit { .. } => write!(
                out,
                "also syncs this vault, and git can put conflict markers in notes; \
                 `brain setup claude --replace` turns it off."
            ),
            Self::Plugin { .. } => write!(out, "also syncs this vault; turn it off under Settings, Community plugins."),
            Self::ObsidianSync => {
                write!(out, "is switched on; if it is connected to a remote vault, disconnect it under Settings, Sync.")
            }
            Self::Folder { folder, .. } => {
                write!(out, "also syncs {}; exclude the vault there, or move it elsewhere.", folder.display())
            }
        }
    }
}

/// Every other channel that can be seen. A file that cannot be read shows none.
pub fn find(vault: &Path) -> Vec<Channel> {
    let user_settings = ClaudeFiles::locate().ok().map(|files| files.settings());
    let variables =
        env::vars_os().filter_map(|(name, value)| Some((name.into_string().ok()?, value.into_string().ok()?)));
    let mut found = git_hooks::find(vault, user_settings, env::home_dir().unwrap_or_default(), variables.collect());
    found.extend(in_obsidian(vault));
    found.extend(around(&dunce::canonicalize(vault).unwrap_or_else(|_| vault.to_owned())));
    found
}

fn in_obsidian(vault: &Path) -> Vec<Channel> {
    // The configuration folder may have any dot-name.
    let entries = fs::read_dir(vault).into_iter().flatten().flatten();
    let configs = entries.filter(|entry| entry.file_name().to_string_lossy().starts_with('.'));
    let read = |path: &Path| JsonFile::read(path).map(|file| file.value).unwrap_or_default();
    let mut found = Vec::new();
    for config in configs.map(|entry| entry.path()) {
        let list = config.join("community-plugins.json");
        let enabled = read(&list);
        let is_enabled = |id: &str| items(&enabled).any(|listed| listed == id);
        found.extend(is_enabled(OBSIDIAN_GIT).then_some(Channel::ObsidianGit { list }));
        found.extend(SYNC_PLUGINS.iter().filter(|(id, _)| is_enabled(id)).map(|(_, name)| Channel::Plugin { name }));
        // Older releases keep a list of names, newer ones a map.
        let core = read(&config.join("core-plugins.json"));
        if (core["sync"] == true || items(&core).any(|id| id == "sync")) && !found.contains(&Channel::ObsidianSync) {
            found.push(Channel::ObsidianSync);
        }
    }
    found
}

fn around(vault: &Path) -> Vec<Channel> {
    let synced = |folder: &Path| Some(Channel::Folder { program: program_syncing(folder)?, folder: folder.to_owned() });
    vault.ancestors().filter_map(synced).collect()
}

fn program_syncing(folder: &Path) -> Option<&'static str> {
    let name = folder.file_name().unwrap_or_default().to_string_lossy().to_lowercase();
    // Work accounts and macOS add the account: "OneDrive - Firm", "Dropbox (Firm)", "GoogleDrive-name".
    let mounted = folder.parent().is_some_and(|parent| parent.ends_with("Library/CloudStorage"));
    let is_named = |brand: &str| {
        let rest = name.strip_prefix(brand);
        rest.is_some_and(|rest| mounted || rest.is_empty() || rest.starts_with(" - ") || rest.starts_with(" ("))
    };
    if folder.join(".stfolder").exists() {
        Some("Syncthing")
    } else if is_named("dropbox") || folder.join(".dropbox").is_file() || folder.join(".dropbox.cache").is_dir() {
        // A `.dropbox` that is a folder holds the program's settings, and sits in the user's home.
        Some("Dropbox")
    } else if is_named("onedrive") {
        Some("OneDrive")
    } else if ["mobile documents", "iclouddrive", "icloud drive"].contains(&name.as_str()) {
        Some("iCloud")
    } else if is_named("googledrive") || is_named("google drive") {
        Some("Google Drive")
    } else if is_named("yandexdisk") || is_named("yandex.disk") {
        Some("Yandex Disk")
    } else {
        None
    }
}
