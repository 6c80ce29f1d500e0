//! The agents' folders that this computer shares: rules, skills, commands and sub-agents.
//!
//! Each has a marker, as the vault has. A folder that has lost it was wiped or replaced, and what it lacks was not deleted.

use std::collections::BTreeSet;
use std::fs;
use std::io::ErrorKind;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use serde::{Deserialize, Serialize};

use super::filter::Filter;
use super::folder::{Folder, relative};
use super::roots::{Mount, Mounts};
use super::{Disk, Marker, OWN_FOLDER};
use crate::home::Home;
use crate::note::{NotePath, SHARED_ROOT, VaultId};
use crate::paths::real_path;
use crate::state_file;

const FILE: &str = "shared-folders.json";

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct SharedFolder {
    /// The same on every computer.
    pub name: String,
    pub folder: PathBuf,
    /// The files and folders at its top that travel.
    pub portable: Vec<String>,
    /// The agents for which it was shared.
    pub agents: BTreeSet<String>,
    pub vault: VaultId,
}

impl SharedFolder {
    pub fn all(home: &Home) -> Result<Vec<Self>> {
        let context =
            || format!("{} is damaged; delete it and run `brain setup AGENT --share`", home.file(FILE).display());
        Ok(state_file::read(&home.file(FILE)).with_context(context)?.unwrap_or_default())
    }

    pub fn save_all(home: &Home, all: &[Self]) -> Result<()> {
        state_file::write(&home.file(FILE), &all)
    }

    pub fn root(&self) -> String {
        format!("{SHARED_ROOT}/{}", self.name)
    }

    /// The path by which brain knows a file or folder in it.
    pub fn locate(&self, absolute: &Path) -> Option<NotePath> {
        let (real, top) = (real_path(absolute).ok()?, real_path(&self.folder).ok()?);
        let inside = if real == top { String::new() } else { format!("/{}", relative(&top, &real)?) };
        NotePath::new(&(self.root() + &inside)).ok()
    }

    fn disk(&self) -> Folder {
        Folder { filter: Filter::of_portable(self.portable.clone()), ..Folder::at(self.folder.clone(), None) }
    }

    pub fn is_marked(&self) -> bool {
        self.disk().marker().is_ok_and(|marker| marker.is_some_and(|marker| marker.vault == self.vault))
    }

    pub fn mark(&self) -> Result<()> {
        let marked = self.disk().set_marker(Marker { vault: self.vault, device: Default::default(), generation: 0 });
        marked.with_context(|| format!("cannot write to {}", self.folder.display()))
    }

    pub fn unmark(&self) -> Result<()> {
        match fs::remove_dir_all(self.folder.join(OWN_FOLDER)) {
            Err(error) if error.kind() == ErrorKind::NotFound => Ok(()),
            removed => removed.with_context(|| format!("cannot write to {}", self.folder.display())),
        }
    }

    fn mount(&self, is_marked: bool) -> Mount {
        let advice = || {
            let agent = self.agents.first().map_or("AGENT", String::as_str);
            format!(
                "{} was emptied or replaced; `brain setup {agent} --share` brings its files back",
                self.folder.display()
            )
        };
        Mount { root: self.root(), disk: if is_marked { Ok(Box::new(self.disk())) } else { Err(advice()) } }
    }
}

pub fn mounts_of(home: &Home) -> Mounts {
    let (home, mut known) = (home.clone(), Vec::new());
    Box::new(move || {
        let now = Vec::from_iter(SharedFolder::all(&home)?.into_iter().map(|folder| (folder.is_marked(), folder)));
        if now == known {
            return Ok(None);
        }
        known = now;
        Ok(Some(known.iter().map(|(is_marked, folder)| folder.mount(*is_marked)).collect()))
    })
}
