//! What set-up did that cannot be told from the files afterwards. `--uninstall` reads it.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};
use std::{fs, io};

use anyhow::{Context, Result};
use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::home::Home;
use crate::{platform, state_file};

#[derive(Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Receipt {
    /// The program that the entries run.
    pub program: Option<String>,
    pub created: BTreeSet<PathBuf>,
    /// JSON pointers to lists and tables that the user had, empty, before set-up filled them.
    pub were_empty: BTreeSet<String>,
    /// Each list or table that gives access, with an entry that set-up put there.
    pub permissions: BTreeSet<(String, String)>,
    /// Only release 0.2 wrote this.
    pub auto_memory: Option<AutoMemory>,
    pub disabled: Vec<Disabled>,
    pub without_rules: bool,
    /// The trust that the user had given to hooks which set-up has changed since, by hook.
    pub lapsed_trust: BTreeMap<String, String>,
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
    pub fn load(path: &Path) -> Result<Option<Self>> {
        state_file::read(path).with_context(|| format!("{} is damaged; delete it and try again", path.display()))
    }

    pub fn save(&self, path: &Path) -> Result<()> {
        state_file::write(path, self)
    }

    pub fn remove(path: &Path) -> io::Result<()> {
        match fs::remove_file(path) {
            Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(()),
            removed => removed,
        }
    }

    /// One for each configuration folder: a person may keep two accounts.
    pub fn path(home: &Home, agent: &str, folder: &Path) -> PathBuf {
        let folder: PathBuf = folder.components().collect();
        home.file(&format!("{agent}-setup-{}.json", platform::home_tag(&folder.to_string_lossy())))
    }
}
