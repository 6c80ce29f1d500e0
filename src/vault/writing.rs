//! Changes the folder: always through a temporary file, and never over a save that we have not seen.

use std::fs::{self, File};
use std::io::{self, ErrorKind, Read, Write};
use std::path::{Path, PathBuf};
use std::time::{Duration, UNIX_EPOCH};

use anyhow::{Context, Result, bail, ensure};

use super::folder::{Folder, MARKER_FILE, entry, stat_of, through_link};
use super::gitignore::remove_folder;
use super::modes::create_temporary;
use super::replacing::replace;
use super::{Disk, FoundMode, HeldBack, Listing, Marker, Raced, Stat};
use crate::note::{Hash, Millis, Mode, NotePath};
use crate::{git, platform, secrets};

const STAGED: &str = "in-";
const LARGEST_SHARED: u64 = 16 << 20;

impl Folder {
    /// Reads, changes and replaces one note. A save in between starts it over.
    pub fn edit(&self, path: &NotePath, mut change: impl FnMut(Option<&str>) -> Result<String>) -> Result<()> {
        let context = || format!("cannot write {path}");
        ensure!(self.admits(path), "cannot write {path}: it is hidden or ignored");
        ensure!(self.marker()?.is_some(), "the vault at {} is not there; see `brain status`", self.root.display());
        if let Some(objection) = self.objection(path) {
            bail!("cannot write {path}: {objection}");
        }
        for _ in 0..20 {
            let stat = self.stat(path).with_context(context)?;
            let old = stat.map(|_| platform::when_free(|| io::read_to_string(self.open_file(path)?))).transpose();
            let old = old.with_context(|| format!("cannot read {path} as UTF-8 text"))?;
            let new = change(old.as_deref())?;
            if old.as_ref() == Some(&new) {
                return Ok(());
            }
            let temporary = tempfile::Builder::new().make_in(self.own(""), create_temporary);
            let (mut file, temporary) = temporary.with_context(context)?.into_parts();
            file.write_all(new.as_bytes()).and_then(|()| platform::sync_file(&file)).with_context(context)?;
            drop(file);
            self.open_up(&temporary, stat.map(|_| path), Mode::default()).with_context(context)?;
            match platform::when_free(|| self.clone().put(&temporary, path, stat)) {
                Err(error) if Raced::caused(&error) => std::thread::sleep(Duration::from_millis(20)),
                done => return done.map(drop).with_context(context),
            }
        }
        bail!("cannot write {path}: another program keeps saving it")
    }

    fn staged_path(&self, name: &str) -> PathBuf {
        self.own(&format!("{STAGED}{name}"))
    }

    fn put(&mut self, temporary: &Path, path: &NotePath, expected: Option<Stat>) -> io::Result<Stat> {
        let target = match expected {
            Some(expected) => {
                let ours = stat_of(&fs::symlink_metadata(temporary)?);
                self.displace(path, expected, Some(ours), |target, old| replace(temporary, target, old))?
            }
            None => self.create(temporary, path)?,
        };
        Ok(stat_of(&fs::symlink_metadata(target)?))
    }

    pub(super) fn create(&mut self, source: &Path, path: &NotePath) -> io::Result<PathBuf> {
        let folder = self.prepare(path.folder())?;
        self.keep_off_git([path])?;
        let target = folder.join(path.name());
        match platform::rename_new(source, &target) {
            Err(error) if error.kind() == ErrorKind::AlreadyExists => {
                Err(match entry(&folder, path.name(), self.folds_case())? {
                    Some((_, metadata)) if metadata.is_symlink() => through_link(),
                    Some((_, metadata)) if metadata.is_dir() && remove_empty_folders(&target).is_ok() => {
                        return self.create(source, path);
                    }
                    Some((_, metadata)) if metadata.is_dir() => io::Error::other("a folder has this name"),
                    Some(_) => Raced::error(),
                    None => other_case(),
                })
            }
            done => {
                self.touched.insert(folder);
                done.map(|()| target)
            }
        }
    }

    /// Finds or makes a folder of the vault.
    fn prepare(&mut self, path: &str) -> io::Result<PathBuf> {
        if path.is_empty() {
            return Ok(self.root.clone());
        }
        if let Some(known) = self.prepared.get(path) {
            return Ok(known.clone());
        }
        let (above, name) = path.rsplit_once('/').unwrap_or(("", path));
        let above = self.prepare(above)?;
        let folder = match entry(&above, name, self.folds_case())? {
            Some((_, metadata)) if metadata.is_symlink() => return Err(through_link()),
            Some((folder, metadata)) if metadata.is_dir() => folder,
            Some(_) => return Err(io::Error::other(format!("a file has the name of its folder {name}"))),
            None => {
                let is_taken = |error: &io::Error| error.kind() == ErrorKind::AlreadyExists;
                fs::create_dir(above.join(name))
                    .map_err(|error| if is_taken(&error) { other_case() } else { error })?;
                self.touched.insert(above.clone());
                above.join(name)
            }
        };
        self.prepared.insert(path.to_owned(), folder.clone());
        Ok(folder)
    }

    /// Removes the folders that a removal or move left empty.
    fn prune(&mut self, file: &Path) {
        for folder in file.ancestors().skip(1).take_while(|folder| *folder != self.root) {
            if remove_folder(folder).is_err() {
                break;
            }
            self.touched.remove(folder);
            self.touched.extend(folder.parent().map(Path::to_owned));
            self.prepared.clear();
        }
    }

    /// On a disk that folds case, `Notes` must itself be renamed to become `notes`.
    fn respell(&mut self, from: &NotePath, to: &NotePath) -> io::Result<()> {
        let mut folder = self.root.clone();
        for (old, new) in from.as_str().split('/').zip(to.as_str().split('/')) {
            if old != new {
                fs::rename(folder.join(old), folder.join(new))?;
                // Some disks take that for a rename to itself, and do nothing.
                if entry(&folder, new, true)?.is_none() {
                    let detour = folder.join(format!("{:.8} (renaming)", Hash::of(new.as_bytes())));
                    platform::rename_new(&folder.join(old), &detour)?;
                    platform::rename_new(&detour, &folder.join(new))?;
                }
                self.touched.insert(folder.clone());
            }
            folder.push(new);
        }
        self.prepared.clear();
        Ok(())
    }
}

/// The very bytes that were checked, so that no later save slips past.
fn fit_to_share(path: &NotePath, file: File) -> io::Result<io::Cursor<Vec<u8>>> {
    let (mut bytes, held_back) = (Vec::new(), |reason| Err(io::Error::other(HeldBack(reason))));
    if secrets::is_credential_file(path.as_str()) {
        return held_back("its name is that of a credential".into());
    }
    if file.metadata()?.len() > LARGEST_SHARED {
        return held_back(format!("it is larger than {} MiB", LARGEST_SHARED >> 20));
    }
    file.take(LARGEST_SHARED).read_to_end(&mut bytes)?;
    match secrets::find_in_file(&bytes).first() {
        Some(found) => held_back(format!("line {} holds a credential ({})", found.line, found.kind)),
        None => Ok(io::Cursor::new(bytes)),
    }
}

fn other_case() -> io::Error {
    io::Error::other("another name here differs only in letter case, and this disk cannot keep both; rename one")
}

fn remove_empty_folders(folder: &Path) -> io::Result<()> {
    for entry in fs::read_dir(folder)? {
        let entry = entry?;
        if entry.file_type()?.is_dir() {
            remove_empty_folders(&entry.path())?;
        }
    }
    remove_folder(folder)
}

impl Disk for Folder {
    fn marker(&self) -> io::Result<Option<Marker>> {
        let text = match fs::read_to_string(self.own(MARKER_FILE)) {
            Err(error) if matches!(error.kind(), ErrorKind::NotFound | ErrorKind::NotADirectory) => return Ok(None),
            text => text?,
        };
        let mut fields = text.split_whitespace().map(str::to_owned);
        let mut parse = || {
            let (vault, device) = (fields.next()?.try_into().ok()?, fields.next()?.try_into().ok()?);
            Some(Marker { vault, device, generation: fields.next()?.parse().ok()? })
        };
        Ok(parse())
    }

    fn set_marker(&mut self, Marker { vault, device, generation }: Marker) -> io::Result<()> {
        let (path, text) = (self.own(MARKER_FILE), format!("{vault} {device} {generation:020}\n"));
        // Overwritten in place at one length, so that it is never empty and needs no free space.
        match File::options().write(true).open(&path) {
            // The mark before a commit must outlast a power cut, or the folder would look restored.
            Ok(mut file) => file
                .write_all(text.as_bytes())
                .and_then(|()| if generation % 2 == 1 { platform::sync_data(&file) } else { Ok(()) }),
            Err(_) => {
                fs::create_dir_all(self.own(""))?;
                fs::write(self.own(".gitignore"), "*\n")?;
                platform::replace_file(&path, text.as_bytes())?;
                platform::sync_dir(&self.root)
            }
        }
    }

    fn reload_filter(&mut self) -> Result<bool> {
        self.filter.reload(&self.root)
    }

    fn admits(&self, path: &NotePath) -> bool {
        Folder::admits(self, path)
    }

    fn objection(&self, path: &NotePath) -> Option<String> {
        path.as_str().split('/').find_map(platform::name_objection)
    }

    fn list(&self, place: Option<&NotePath>) -> io::Result<Listing> {
        self.listing(place)
    }

    fn stat(&self, path: &NotePath) -> io::Result<Option<Stat>> {
        match self.find(path.as_str())? {
            Some((_, metadata)) if metadata.is_symlink() => Err(through_link()),
            found => Ok(found.filter(|(_, metadata)| metadata.is_file()).map(|(_, metadata)| stat_of(&metadata))),
        }
    }

    fn open(&self, path: &NotePath) -> io::Result<Box<dyn Read>> {
        let file = self.open_file(path)?;
        if self.filter.is_of_shared_folder() { Ok(Box::new(fit_to_share(path, file)?)) } else { Ok(Box::new(file)) }
    }

    fn has_folder(&self, folder: &str) -> bool {
        !matches!(self.find(folder), Ok(None))
    }

    fn mode(&self, path: &NotePath) -> io::Result<Option<FoundMode>> {
        self.mode_of(path)
    }

    fn set_mode(&mut self, path: &NotePath, mode: Mode) -> io::Result<()> {
        self.change_mode(path, mode)
    }

    fn set_staged_mode(&mut self, name: &str, replaced: Option<&NotePath>, mode: Mode) -> io::Result<()> {
        self.open_up(&self.staged_path(name), replaced, mode)
    }

    fn stage(
        &mut self,
        name: &str,
        _: &NotePath,
        content: &mut dyn Read,
        modified: Option<Millis>,
    ) -> io::Result<Stat> {
        let mut file = create_temporary(&self.staged_path(name))?;
        io::copy(&mut io::BufReader::with_capacity(1 << 16, content), &mut file)?;
        modified
            .map_or(Ok(()), |time| file.set_modified(UNIX_EPOCH + Duration::from_millis(time.max(0).unsigned_abs())))?;
        file.metadata().map(|metadata| stat_of(&metadata))
    }

    fn flush_staged(&mut self, names: &[&str]) -> io::Result<()> {
        platform::sync_files(&names.iter().map(|name| self.staged_path(name)).collect::<Vec<_>>())?;
        platform::sync_dir(&self.own(""))
    }

    fn staged(&self) -> io::Result<Vec<String>> {
        let names = fs::read_dir(self.own(""))?.map(|entry| Ok(entry?.file_name())).collect::<io::Result<Vec<_>>>()?;
        Ok(names.iter().filter_map(|name| Some(name.to_str()?.strip_prefix(STAGED)?.to_owned())).collect())
    }

    fn discard(&mut self, name: &str) -> io::Result<()> {
        fs::remove_file(self.staged_path(name))
    }

    fn install(&mut self, name: &str, path: &NotePath, expected: Option<Stat>) -> io::Result<Stat> {
        self.put(&self.staged_path(name), path, expected)
    }

    fn was_installed(&mut self, name: &str, path: &NotePath, ours: Hash, known: Option<Hash>) -> io::Result<bool> {
        self.had_replaced(&self.staged_path(name), path, ours, known)
    }

    fn remove(&mut self, path: &NotePath, expected: Stat) -> io::Result<()> {
        let aside = self.staged_path("removed");
        let take_out = |target: &Path, _: &fs::Metadata| fs::rename(target, &aside).map(|()| Some(aside.clone()));
        let removed = self.displace(path, expected, None, take_out)?;
        self.prune(&removed);
        Ok(())
    }

    fn rename(&mut self, from: &NotePath, to: &NotePath) -> io::Result<()> {
        if self.folds_case() && from.as_str().to_lowercase() == to.as_str().to_lowercase() {
            return self.respell(from, to);
        }
        let (source, _) = self.find(from.as_str())?.ok_or_else(Raced::error)?;
        self.create(&source, to)?;
        self.touched.extend(source.parent().map(Path::to_owned));
        self.prune(&source);
        Ok(())
    }

    fn flush(&mut self) -> io::Result<()> {
        self.prepared.clear();
        let folders = Vec::from_iter(std::mem::take(&mut self.touched));
        let flush = |folder: &PathBuf| match platform::sync_dir(folder) {
            Err(error) if error.kind() == ErrorKind::NotFound => Ok(()),
            flushed => flushed,
        };
        platform::sync_disk(&folders).unwrap_or_else(|| folders.iter().try_for_each(flush))
    }

    fn committed(&self, commit: &str) -> Option<git::CommitFiles> {
        git::files_at(&self.root, commit).ok()
    }

    fn forward_checkout(&self) -> Option<git::Checkout> {
        git::forward_checkout(&self.root).ok().flatten()
    }

    fn work_tree(&self) -> Option<git::WorkTree> {
        git::WorkTree::around(&self.root)
    }
}

#[cfg(all(test, windows))]
mod tests {
    use super::*;

    #[test]
    fn an_edit_waits_for_a_program_that_has_the_note_open() {
        use std::os::windows::fs::OpenOptionsExt;
        const SHARE_READ: u32 = 1;
        let root = tempfile::tempdir().unwrap();
        let (mut folder, path) = (Folder::at(root.path().into(), None), NotePath::new("Shop.md").unwrap());
        let file = root.path().join("Shop.md");
        folder.set_marker(Marker { vault: Default::default(), device: Default::default(), generation: 0 }).unwrap();
        fs::write(&file, "old").unwrap();
        let append = |old: Option<&str>| {
            let scanner = File::options().read(true).share_mode(SHARE_READ).open(&file)?;
            std::thread::spawn(move || {
                std::thread::sleep(Duration::from_millis(200));
                drop(scanner);
            });
            Ok(format!("{} and new", old.unwrap()))
        };
        folder.edit(&path, append).unwrap();
        assert_eq!(fs::read_to_string(file).unwrap(), "old and new");
    }
}
