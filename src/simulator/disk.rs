//! A folder in memory that fails on demand.

use std::cell::{Cell, RefCell, RefMut};
use std::collections::BTreeMap;
use std::io::{self, Cursor, Read};
use std::rc::Rc;

use crate::note::{Hash, Millis, NotePath};
use crate::store::Store;
use crate::vault::{Disk, Listing, Marker, Raced, Stat};

#[derive(Clone, Default)]
pub struct Clock(Rc<Cell<Millis>>);

impl Clock {
    pub fn now(&self) -> Millis {
        1_800_000_000_000 + self.0.get()
    }

    pub fn advance(&self, time: Millis) {
        self.0.update(|now| now + time);
    }
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Fault {
    /// The process dies, before or after a step.
    Kill,
    /// One step fails.
    Error,
    /// Nothing can grow, in the folder or the store, until the next restart.
    Full,
}

/// What a killed process unwinds with.
pub struct Killed;

/// Brain's last write, if it replaced a file.
pub struct Replacement {
    pub path: NotePath,
    pub old: Vec<u8>,
    pub new: Stat,
}

#[derive(Default)]
pub struct Contents {
    pub files: BTreeMap<NotePath, (Vec<u8>, Stat)>,
    pub staged: BTreeMap<String, (Vec<u8>, Stat)>,
    /// How often brain has changed the folder.
    pub writes: usize,
    pub replaced: Option<Replacement>,
    /// How many steps have met a fault.
    pub faults: usize,
    marker: Option<Marker>,
    armed: Option<(Fault, usize)>,
    full: bool,
    serial: u64,
}

/// The folder as a backup program copied it.
pub struct Backup {
    files: BTreeMap<NotePath, (Vec<u8>, Stat)>,
    marker: Option<Marker>,
}

#[derive(Clone)]
pub struct MemoryDisk {
    contents: Rc<RefCell<Contents>>,
    clock: Clock,
    store: Store,
}

impl MemoryDisk {
    pub fn new(clock: Clock, store: Store) -> Self {
        Self { contents: Rc::default(), clock, store }
    }

    pub fn contents(&self) -> RefMut<'_, Contents> {
        self.contents.borrow_mut()
    }

    /// Saves in place, as a person's editor does.
    pub fn save(&self, path: &NotePath, bytes: Vec<u8>) {
        let id = self.contents().files.get(path).and_then(|(_, stat)| stat.file_id());
        let stat = self.stat_of(&bytes, self.clock.now(), id);
        self.contents().files.insert(path.clone(), (bytes, stat));
    }

    pub fn back_up(&self) -> Backup {
        let contents = self.contents();
        Backup { files: contents.files.clone(), marker: contents.marker }
    }

    /// The files come back with their dates, under new ids.
    pub fn restore(&self, Backup { mut files, marker }: Backup) {
        files.values_mut().for_each(|(bytes, stat)| *stat = self.stat_of(bytes, stat.modified_millis(), None));
        let mut contents = self.contents();
        (contents.files, contents.marker, contents.replaced) = (files, marker, None);
    }

    /// The same folder beside another store.
    pub fn with_store(&self, store: Store) -> Self {
        Self { store, ..self.clone() }
    }

    fn stat_of(&self, bytes: &[u8], modified: Millis, id: Option<u64>) -> Stat {
        let mut contents = self.contents();
        contents.serial += 1;
        let stamp = id.unwrap_or(contents.serial) << 32 | contents.serial;
        Stat { size: bytes.len() as u64, modified: modified * 1_000_000, stamp }
    }

    pub fn is_free(&self, path: &NotePath) -> bool {
        !self.contents().files.keys().any(|other| other.is_within(path.as_str()) || path.is_within(other.as_str()))
    }

    pub fn arm(&self, fault: Fault, after_steps: usize) {
        self.contents().armed = Some((fault, after_steps));
    }

    pub fn disarm(&self) {
        self.contents().armed = None;
        self.set_full(false);
    }

    pub fn set_full(&self, full: bool) {
        if std::mem::replace(&mut self.contents().full, full) != full {
            self.store.0.pragma_update(None, "query_only", full).unwrap();
        }
    }

    /// One chance for the armed fault to strike.
    fn step(&self, may_fail: bool) -> io::Result<()> {
        let armed = self.contents().armed.take();
        let is_struck =
            matches!(armed, Some((fault, 0)) if may_fail || !matches!(fault, Fault::Error)) || self.contents().full;
        self.contents().faults += usize::from(is_struck);
        match armed {
            Some((Fault::Kill, 0)) => std::panic::resume_unwind(Box::new(Killed)),
            Some((Fault::Error, 0)) if may_fail => return Err(io::Error::from_raw_os_error(5)),
            Some((Fault::Full, 0)) => self.set_full(true),
            Some((fault, steps)) => self.contents().armed = Some((fault, steps.saturating_sub(1))),
            None => {}
        }
        Ok(())
    }

    fn change<T>(&self, change: impl FnOnce() -> io::Result<T>) -> io::Result<T> {
        self.step(true)?;
        let changed = change()?;
        self.contents().writes += 1;
        self.step(false).map(|()| changed)
    }

    fn expect(&self, path: &NotePath, expected: Option<Stat>) -> io::Result<()> {
        let found = self.contents().files.get(path).map(|(_, stat)| *stat);
        match found {
            _ if found != expected => Err(Raced::error()),
            None if !self.is_free(path) => Err(io::Error::other("a file and a folder have one name")),
            _ => Ok(()),
        }
    }
}

impl Disk for MemoryDisk {
    fn marker(&self) -> io::Result<Option<Marker>> {
        Ok(self.contents().marker)
    }

    fn set_marker(&mut self, marker: Marker) -> io::Result<()> {
        self.step(true)?;
        self.contents().marker = Some(marker);
        self.step(false)
    }

    fn reload_filter(&mut self) -> anyhow::Result<bool> {
        Ok(false)
    }

    fn admits(&self, path: &NotePath) -> bool {
        !path.as_str().starts_with('.')
    }

    fn objection(&self, _: &NotePath) -> Option<String> {
        None
    }

    fn list(&self, place: Option<&NotePath>) -> io::Result<Listing> {
        self.step(true)?;
        let contents = self.contents();
        let within = contents.files.iter().filter(|(path, _)| place.is_none_or(|place| path.is_within(place.as_str())));
        Ok(Listing { files: within.map(|(path, (_, stat))| (path.clone(), *stat)).collect(), ..Listing::default() })
    }

    fn stat(&self, path: &NotePath) -> io::Result<Option<Stat>> {
        self.step(true)?;
        Ok(self.contents().files.get(path).map(|(_, stat)| *stat))
    }

    fn open(&self, path: &NotePath) -> io::Result<Box<dyn Read>> {
        self.step(true)?;
        Ok(Box::new(Cursor::new(self.contents().files.get(path).ok_or(io::ErrorKind::NotFound)?.0.clone())))
    }

    fn has_folder(&self, folder: &str) -> bool {
        self.contents().files.keys().any(|path| path.is_within(folder))
    }

    fn stage(
        &mut self,
        name: &str,
        _: &NotePath,
        content: &mut dyn Read,
        modified: Option<Millis>,
    ) -> io::Result<Stat> {
        let (mut bytes, modified) = (Vec::new(), modified.unwrap_or(self.clock.now()));
        content.read_to_end(&mut bytes)?;
        let stat = self.stat_of(&bytes, modified, None);
        self.contents().staged.insert(name.to_owned(), (bytes[..bytes.len() / 2].to_vec(), stat));
        self.step(true)?;
        if self.contents().full {
            return Err(io::Error::from_raw_os_error(28));
        }
        self.contents().staged.insert(name.to_owned(), (bytes, stat));
        Ok(stat)
    }

    fn flush_staged(&mut self, _: &[&str]) -> io::Result<()> {
        self.step(true)
    }

    fn staged(&self) -> io::Result<Vec<String>> {
        self.step(true)?;
        Ok(self.contents().staged.keys().cloned().collect())
    }

    fn discard(&mut self, name: &str) -> io::Result<()> {
        self.step(true)?;
        self.contents().staged.remove(name);
        Ok(())
    }

    fn install(&mut self, name: &str, path: &NotePath, expected: Option<Stat>) -> io::Result<Stat> {
        self.change(|| {
            self.expect(path, expected)?;
            let (bytes, stat) = self.contents().staged.remove(name).ok_or(io::ErrorKind::NotFound)?;
            let old = self.contents().files.get(path).map(|(old, _)| Replacement {
                path: path.clone(),
                old: old.clone(),
                new: stat,
            });
            self.contents().replaced = old;
            self.contents().files.insert(path.clone(), (bytes, stat));
            Ok(stat)
        })
    }

    fn was_installed(&mut self, name: &str, _: &NotePath, _: Hash, _: Option<Hash>) -> io::Result<bool> {
        self.step(true)?;
        Ok(!self.contents().staged.contains_key(name))
    }

    fn remove(&mut self, path: &NotePath, expected: Stat) -> io::Result<()> {
        self.change(|| self.expect(path, Some(expected)).map(|()| drop(self.contents().files.remove(path))))
    }

    fn rename(&mut self, from: &NotePath, to: &NotePath) -> io::Result<()> {
        self.change(|| {
            self.expect(to, None)?;
            let file = self.contents().files.remove(from).ok_or_else(Raced::error)?;
            self.contents().files.insert(to.clone(), file);
            Ok(())
        })
    }

    fn flush(&mut self) -> io::Result<()> {
        self.step(true)
    }

    fn committed(&self, _: &str) -> Option<crate::git::CommitFiles> {
        None
    }
}
