//! Finds whatever else syncs the vault's folder. Two channels are how notes get conflict markers.

mod script;

use std::path::{Path, PathBuf};
use std::{fmt, fs};

use serde_json::Value;

pub use self::script::{Shell, syncs_vault};
use crate::config_file::{JsonFile, items};

pub const OBSIDIAN_GIT: &str = "obsidian-git";
const SYNC_PLUGINS: [(&str, &str); 2] =
    [("remotely-save", "Remotely Save"), ("obsidian-livesync", "Self-hosted LiveSync")];

#[derive(Clone, Debug, PartialEq)]
pub enum OtherSync {
    /// An agent's hook that pulls or pushes the vault. `handler` is its entry in `settings`.
    GitHook {
        settings: PathBuf,
        event: String,
        command: String,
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

impl OtherSync {
    /// Whether it merges with git, which writes markers into notes.
    pub fn is_git(&self) -> bool {
        matches!(self, Self::GitHook { .. } | Self::ObsidianGit { .. })
    }

    pub fn name(&self) -> String {
        match self {
            Self::GitHook { settings, event, command, .. } => {
                format!("The {event} hook `{command}` in {}", settings.display())
            }
            Self::ObsidianGit { .. } => "The Obsidian Git plugin".into(),
            Self::Plugin { name } => format!("The Obsidian plugin {name}"),
            Self::ObsidianSync => "Obsidian Sync".into(),
            Self::Folder { program, .. } => (*program).into(),
        }
    }
}

impl fmt::Display for OtherSync {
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

/// The plugins and programs that can be seen. A file that cannot be read shows none.
pub fn find(vault: &Path) -> Vec<OtherSync> {
    let mut found = in_obsidian(vault);
    found.extend(around(&dunce::canonicalize(vault).unwrap_or_else(|_| vault.to_owned())));
    found
}

fn in_obsidian(vault: &Path) -> Vec<OtherSync> {
    // The configuration folder may have any dot-name.
    let entries = fs::read_dir(vault).into_iter().flatten().flatten();
    let configs = entries.filter(|entry| entry.file_name().to_string_lossy().starts_with('.'));
    let read = |path: &Path| JsonFile::read(path).map(|file| file.value).unwrap_or_default();
    let mut found = Vec::new();
    for config in configs.map(|entry| entry.path()) {
        let list = config.join("community-plugins.json");
        let enabled = read(&list);
        let is_enabled = |id: &str| items(&enabled).any(|listed| listed == id);
        found.extend(is_enabled(OBSIDIAN_GIT).then_some(OtherSync::ObsidianGit { list }));
        found.extend(SYNC_PLUGINS.iter().filter(|(id, _)| is_enabled(id)).map(|(_, name)| OtherSync::Plugin { name }));
        // Older releases keep a list of names, newer ones a map.
        let core = read(&config.join("core-plugins.json"));
        if (core["sync"] == true || items(&core).any(|id| id == "sync")) && !found.contains(&OtherSync::ObsidianSync) {
            found.push(OtherSync::ObsidianSync);
        }
    }
    found
}

fn around(vault: &Path) -> Vec<OtherSync> {
    let synced =
        |folder: &Path| Some(OtherSync::Folder { program: program_syncing(folder)?, folder: folder.to_owned() });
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

#[cfg(test)]
mod tests {
    use super::*;

    struct Account(tempfile::TempDir);

    impl Account {
        fn new() -> Self {
            Self(tempfile::tempdir().unwrap())
        }

        fn path(&self, path: &str) -> PathBuf {
            self.0.path().join(path)
        }

        fn write(&self, path: &str, text: &str) {
            fs::create_dir_all(self.path(path).parent().unwrap()).unwrap();
            fs::write(self.path(path), text).unwrap();
        }
    }

    #[test]
    fn only_enabled_plugins_count_in_any_configuration_folder() {
        let account = Account::new();
        account.write("v/.obsidian/plugins/obsidian-git/main.js", "");
        account.write("v/.obsidian/community-plugins.json", r#"["dataview"]"#);
        account.write("v/.obsidian/core-plugins.json", r#"{"sync": false}"#);
        assert_eq!(in_obsidian(&account.path("v")), []);
        account.write("v/.laptop/community-plugins.json", "\u{feff}[\r\n\"obsidian-git\", \"remotely-save\"]");
        account.write("v/.laptop/core-plugins.json", r#"["sync"]"#);
        let names: Vec<String> = in_obsidian(&account.path("v")).iter().map(OtherSync::name).collect();
        assert_eq!(names, ["The Obsidian Git plugin", "The Obsidian plugin Remotely Save", "Obsidian Sync"]);
    }

    #[test]
    fn a_synced_folder_above_the_vault_is_named() {
        let account = Account::new();
        account.write("shared/.stfolder/marker", "");
        account.write("box/.dropbox", "{}");
        account.write(".dropbox/info.json", "{}");
        for (vault, programs) in [
            ("shared/notes", "Syncthing"),
            ("box/notes", "Dropbox"),
            ("OneDrive - Фирма/Документы/notes", "OneDrive"),
            ("Library/CloudStorage/OneDrive-Personal/notes", "OneDrive"),
            ("Library/Mobile Documents/iCloud~md~obsidian/Documents/notes", "iCloud"),
            ("onedrive-migration/notes", ""),
        ] {
            assert_eq!(around(&account.path(vault)).iter().map(OtherSync::name).collect::<String>(), programs);
        }
    }
}
