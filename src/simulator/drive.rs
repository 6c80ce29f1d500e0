//! A cloud drive: each computer has a folder of its own, to which the others' files come late and in any order.

use std::collections::BTreeMap;
use std::fs;
use std::path::{Path, PathBuf};

use fastrand::Rng;
use tempfile::TempDir;

type Tree = BTreeMap<PathBuf, Vec<u8>>;

#[derive(Default)]
pub struct Cloud {
    files: Tree,
    /// Names are random, so files are put in order by the upload that brought them, and by size. Both follow from the seed.
    order: BTreeMap<PathBuf, (usize, usize)>,
    uploads: usize,
}

/// The drive's folder on one computer.
pub struct LocalFolder {
    dir: TempDir,
    /// What the drive has last seen in it.
    known: Tree,
}

impl LocalFolder {
    pub fn new() -> Self {
        Self { dir: TempDir::new().unwrap(), known: Tree::new() }
    }

    pub fn path(&self) -> &Path {
        self.dir.path()
    }

    fn read(&self) -> Tree {
        let entries = |dir: &Path| fs::read_dir(dir).unwrap().map(|entry| entry.unwrap().path());
        let files = entries(self.path()).flat_map(|subfolder| entries(&subfolder));
        files.map(|file| (file.strip_prefix(self.path()).unwrap().to_owned(), fs::read(&file).unwrap())).collect()
    }
}

impl Cloud {
    /// Takes what the computer has written and deleted. A file that has changed in the cloud meanwhile stays, as drives have it.
    pub fn upload(&mut self, folder: &mut LocalFolder) {
        let now = folder.read();
        self.uploads += 1;
        for (path, bytes) in &folder.known {
            if !now.contains_key(path) && self.files.get(path) == Some(bytes) {
                self.files.remove(path);
            }
        }
        for (path, bytes) in now.iter().filter(|(path, bytes)| folder.known.get(*path) != Some(bytes)) {
            self.files.insert(path.clone(), bytes.clone());
            self.order.insert(path.clone(), (self.uploads, bytes.len()));
        }
        folder.known = now;
    }

    /// Brings each file that differs, or its deletion, with a chance of this many in a hundred.
    pub fn deliver(&self, folder: &mut LocalFolder, chance: u8, rng: &mut Rng) {
        let mut due = Vec::from_iter(self.order.keys().filter(|path| self.files.get(*path) != folder.known.get(*path)));
        due.sort_by_key(|path| self.order[*path]);
        for path in due.into_iter().filter(|_| rng.u8(..100) < chance) {
            let local = folder.path().join(path);
            if let Some(bytes) = self.files.get(path) {
                fs::create_dir_all(local.parent().unwrap()).and_then(|()| fs::write(local, bytes)).unwrap();
                folder.known.insert(path.clone(), bytes.clone());
            } else {
                fs::remove_file(local).unwrap();
                folder.known.remove(path);
            }
        }
    }
}
