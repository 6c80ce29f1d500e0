//! What set-up did that cannot be told from the files afterwards. `--uninstall` reads it.

use std::collections::BTreeSet;
use std::path::PathBuf;
use std::{fs, io};

use anyhow::{Context, Result};
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::files::ClaudeFiles;
use crate::home::Home;
use crate::{platform, state_file};

#[derive(Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Receipt {
    pub created: BTreeSet<PathBuf>,
    /// JSON pointers to lists and tables that the user had, empty, before set-up filled them.
    pub were_empty: BTreeSet<String>,
    /// Each list under `permissions`, with an entry that set-up put there.
    pub permissions: BTreeSet<(String, String)>,
    pub auto_memory: Option<AutoMemory>,
    pub disabled: Vec<Disabled>,
    pub without_rules: bool,
}

#[derive(Serialize, Deserialize)]
pub struct AutoMemory {
    pub set: String,
    pub before: Option<Value>,
}

#[derive(PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Disabled {
    /// `group` is the hook's group as it was left, `at` its place among the groups, and `within` the hook's in it.
    Hook {
        settings: PathBuf,
        event: String,
        handler: Value,
        group: Value,
        at: usize,
        within: usize,
    },
    Plugin {
        list: PathBuf,
        at: usize,
    },
}

impl Receipt {
    pub fn load(home: &Home, files: &ClaudeFiles) -> Result<Option<Self>> {
        let path = Self::path(home, files);
        state_file::read(&path).with_context(|| format!("{} is damaged; delete it and try again", path.display()))
    }

    pub fn save(&self, home: &Home, files: &ClaudeFiles) -> Result<()> {
        state_file::write(&Self::path(home, files), self)
    }

    pub fn remove(home: &Home, files: &ClaudeFiles) -> io::Result<()> {
        match fs::remove_file(Self::path(home, files)) {
            Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(()),
            removed => removed,
        }
    }

    /// One for each configuration folder: a person may keep two accounts.
    fn path(home: &Home, files: &ClaudeFiles) -> PathBuf {
        let folder: PathBuf = files.dir.components().collect();
        home.file(&format!("claude-setup-{}.json", platform::home_tag(&folder.to_string_lossy())))
    }
}
