//! The vault and the agents' shared folders as one disk.
//!
//! A file of a shared folder has the path `.shared/NAME/…`. No file of the vault can, since names that start with a dot
//! do not sync there. So nothing that is written into the vault becomes a skill.

use std::collections::HashMap;
use std::io::{self, ErrorKind, Read};

use anyhow::Result;

use super::{Disk, FoundMode, Listing, Marker, Stat};
use crate::git;
use crate::note::{Hash, Millis, Mode, NotePath};
use crate::report::Skipped;

pub struct Mount {
    /// As [`NotePath::root`] gives it.
    pub root: String,
    /// The error says why the folder cannot be trusted to be the one that was shared.
    pub disk: Result<Box<dyn Disk>, String>,
}

/// Gives the mounts if they are not those that it gave last.
pub type Mounts = Box<dyn FnMut() -> Result<Option<Vec<Mount>>>>;

pub struct Roots {
    vault: Box<dyn Disk>,
    mounts: Vec<Mount>,
    find_mounts: Mounts,
    /// The root of each temporary file that is not the vault's. It must lie on the disk that it is for.
    staged_in: HashMap<String, String>,
}

impl Roots {
    pub fn new(vault: Box<dyn Disk>, mut find_mounts: Mounts) -> Self {
        // Each scan asks again, and reports a failure.
        let mounts = find_mounts().ok().flatten().unwrap_or_default();
        Self { vault, mounts, find_mounts, staged_in: HashMap::new() }
    }

    fn disk(&self, root: &str) -> io::Result<&dyn Disk> {
        if root.is_empty() {
            return Ok(&*self.vault);
        }
        let mount = self.mounts.iter().find(|mount| mount.root == root);
        mount.and_then(|mount| mount.disk.as_deref().ok()).ok_or_else(not_shared)
    }

    fn disk_mut(&mut self, root: &str) -> io::Result<&mut Box<dyn Disk>> {
        if root.is_empty() {
            return Ok(&mut self.vault);
        }
        let mount = self.mounts.iter_mut().find(|mount| mount.root == root);
        mount.and_then(|mount| mount.disk.as_mut().ok()).ok_or_else(not_shared)
    }

    fn all_mut(&mut self) -> impl Iterator<Item = &mut Box<dyn Disk>> {
        [&mut self.vault].into_iter().chain(self.mounts.iter_mut().filter_map(|mount| mount.disk.as_mut().ok()))
    }

    fn root_of_staged(&self, name: &str) -> String {
        self.staged_in.get(name).cloned().unwrap_or_default()
    }
}

fn not_shared() -> io::Error {
    io::Error::other("this computer does not share that folder")
}

/// The path from the top of its root.
fn inner(path: &NotePath) -> io::Result<NotePath> {
    path.within_root().ok_or_else(not_shared)
}

impl Mount {
    fn list(&self, place: Option<&NotePath>) -> Listing {
        let listed = self
            .disk
            .as_ref()
            .map_err(String::clone)
            .and_then(|disk| disk.list(place).map_err(|error| format!("this folder cannot be read: {error}")));
        let Listing { files, skipped, .. } = match listed {
            Ok(listing) => listing,
            Err(reason) => {
                return Listing { skipped: vec![Skipped { path: self.root.clone(), reason }], ..Listing::default() };
            }
        };
        let whole = |(path, stat): (NotePath, Stat)| Some((NotePath::join(&self.root, path.as_str()).ok()?, stat));
        let skipped = skipped.into_iter().map(|it| Skipped { path: format!("{}/{}", self.root, it.path), ..it });
        Listing {
            files: files.into_iter().filter_map(whole).collect(),
            skipped: skipped.collect(),
            gitignores: Vec::new(),
        }
    }
}

impl Disk for Roots {
    fn marker(&self) -> io::Result<Option<Marker>> {
        self.vault.marker()
    }

    fn set_marker(&mut self, marker: Marker) -> io::Result<()> {
        self.vault.set_marker(marker)
    }

    fn reload_filter(&mut self) -> Result<bool> {
        let mut has_changed = false;
        if let Some(mounts) = (self.find_mounts)()? {
            (self.mounts, has_changed) = (mounts, true);
        }
        for disk in self.all_mut() {
            has_changed |= disk.reload_filter()?;
        }
        Ok(has_changed)
    }

    fn admits(&self, path: &NotePath) -> bool {
        self.disk(path.root()).is_ok_and(|disk| path.within_root().is_some_and(|path| disk.admits(&path)))
    }

    fn objection(&self, path: &NotePath) -> Option<String> {
        self.vault.objection(path)
    }

    fn list(&self, place: Option<&NotePath>) -> io::Result<Listing> {
        let Some(place) = place else {
            let mut all = self.vault.list(None)?;
            for shared in self.mounts.iter().map(|mount| mount.list(None)) {
                all.files.extend(shared.files);
                all.skipped.extend(shared.skipped);
            }
            return Ok(all);
        };
        if place.is_in_vault() {
            return self.vault.list(Some(place));
        }
        let mount = self.mounts.iter().find(|mount| mount.root == place.root());
        Ok(mount.map(|mount| mount.list(place.within_root().as_ref())).unwrap_or_default())
    }

    fn stat(&self, path: &NotePath) -> io::Result<Option<Stat>> {
        self.disk(path.root())?.stat(&inner(path)?)
    }

    fn open(&self, path: &NotePath) -> io::Result<Box<dyn Read>> {
        self.disk(path.root())?.open(&inner(path)?)
    }

    fn has_folder(&self, folder: &str) -> bool {
        let is_there = |path: NotePath| Some(self.disk(path.root()).ok()?.has_folder(path.within_root()?.as_str()));
        NotePath::new(folder).ok().and_then(is_there).unwrap_or(true)
    }

    fn mode(&self, path: &NotePath) -> io::Result<Option<FoundMode>> {
        self.disk(path.root())?.mode(&inner(path)?)
    }

    fn set_mode(&mut self, path: &NotePath, mode: Mode) -> io::Result<()> {
        self.disk_mut(path.root())?.set_mode(&inner(path)?, mode)
    }

    fn set_staged_mode(&mut self, name: &str, replaced: Option<&NotePath>, mode: Mode) -> io::Result<()> {
        let replaced = replaced.map(inner).transpose()?;
        self.disk_mut(&self.root_of_staged(name))?.set_staged_mode(name, replaced.as_ref(), mode)
    }

    fn stage(
        &mut self,
        name: &str,
        path: &NotePath,
        content: &mut dyn Read,
        modified: Option<Millis>,
    ) -> io::Result<Stat> {
        if !path.is_in_vault() {
            self.staged_in.insert(name.to_owned(), path.root().to_owned());
        }
        self.disk_mut(path.root())?.stage(name, &inner(path)?, content, modified)
    }

    fn flush_staged(&mut self, names: &[&str]) -> io::Result<()> {
        let mut by_root = std::collections::BTreeMap::from([(String::new(), Vec::new())]);
        names.iter().for_each(|name| by_root.entry(self.root_of_staged(name)).or_default().push(*name));
        by_root.iter().try_for_each(|(root, names)| self.disk_mut(root)?.flush_staged(names))
    }

    fn staged(&self) -> io::Result<Vec<String>> {
        let shared = self.mounts.iter().filter_map(|mount| mount.disk.as_ref().ok()?.staged().ok());
        Ok(self.vault.staged()?.into_iter().chain(shared.flatten()).collect())
    }

    /// After a crash nothing says where the file lies.
    fn discard(&mut self, name: &str) -> io::Result<()> {
        self.staged_in.remove(name);
        self.all_mut().try_for_each(|disk| match disk.discard(name) {
            Err(error) if error.kind() == ErrorKind::NotFound => Ok(()),
            done => done,
        })
    }

    fn install(&mut self, name: &str, path: &NotePath, expected: Option<Stat>) -> io::Result<Stat> {
        self.staged_in.remove(name);
        self.disk_mut(path.root())?.install(name, &inner(path)?, expected)
    }

    fn was_installed(&mut self, name: &str, path: &NotePath, ours: Hash, known: Option<Hash>) -> io::Result<bool> {
        self.disk_mut(path.root()).map_or(Ok(false), |disk| disk.was_installed(name, &inner(path)?, ours, known))
    }

    fn remove(&mut self, path: &NotePath, expected: Stat) -> io::Result<()> {
        self.disk_mut(path.root())?.remove(&inner(path)?, expected)
    }

    fn rename(&mut self, from: &NotePath, to: &NotePath) -> io::Result<()> {
        if from.root() != to.root() {
            return Err(io::Error::other("no file moves between the vault and an agent's folder"));
        }
        self.disk_mut(from.root())?.rename(&inner(from)?, &inner(to)?)
    }

    fn flush(&mut self) -> io::Result<()> {
        self.all_mut().try_for_each(|disk| disk.flush())
    }

    fn committed(&self, commit: &str) -> Option<git::CommitFiles> {
        self.vault.committed(commit)
    }

    fn forward_checkout(&self) -> Option<git::Checkout> {
        self.vault.forward_checkout()
    }

    fn work_tree(&self) -> Option<git::WorkTree> {
        self.vault.work_tree()
    }
}
