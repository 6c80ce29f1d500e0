//! A quick look at the store for those who do not hold the lock.

use anyhow::Result;
use rusqlite::{Params, Row};

use super::reuse::{self, Loan};
use super::{DATABASE_FILE, Roster, Store, Summary, rows};
use crate::home::Home;
use crate::note::{DeviceId, DeviceTag, NotePath, State, VaultId};
use crate::report::{FileEntry, ListedConflict, timestamp};
use crate::vault::Stat;

pub struct Catalog {
    store: Store,
    roster: Roster,
    own: DeviceId,
    /// After `store`, so that it is dropped later.
    _loan: Loan,
}

pub struct ChangedFile {
    pub path: NotePath,
    /// The catalog's cursor just after the change.
    pub cursor: u64,
    /// False while a change that has arrived is yet to reach the disk.
    pub is_written: bool,
}

impl Catalog {
    pub fn open(home: &Home) -> Result<Self> {
        let (store, _loan) = reuse::borrow(&home.file(DATABASE_FILE))?;
        Ok(Self { roster: store.roster()?, own: store.ledger()?.device, store, _loan })
    }

    /// This device's name.
    pub fn device(&self) -> &str {
        self.roster.members.get(&self.own).map_or("", |member| &member.name)
    }

    pub fn peers(&self) -> Vec<String> {
        self.roster.active().filter(|(id, _)| *id != self.own).map(|(_, member)| member.name.clone()).collect()
    }

    pub fn file(&self, path: &str) -> Result<Option<FileEntry>> {
        Ok(self
            .entries("SELECT * FROM notes WHERE path = ? ORDER BY state = 'gone', time DESC", [path])?
            .into_iter()
            .next())
    }

    /// Whether a file is or was at this path, or below it.
    pub fn knows(&self, path: &str) -> bool {
        let sql = "SELECT * FROM notes WHERE path = ?1 OR substr(path, 1, length(?1) + 1) = ?1 || '/' LIMIT 1";
        self.entries(sql, [path]).is_ok_and(|found| !found.is_empty())
    }

    pub fn file_count(&self) -> Result<u32> {
        self.store.file_count()
    }

    /// The vault's files as the replica last saw or wrote them.
    pub fn files_on_disk(&self) -> Result<Vec<(NotePath, Stat)>> {
        let mut files = self.store.query("SELECT path, size, modified, stamp FROM files", [], |row| {
            Ok((NotePath::new(row.get_ref(0)?.as_str()?)?, rows::stat(row, 1)?))
        })?;
        files.retain(|(path, _)| path.is_in_vault());
        Ok(files)
    }

    /// Grows with each stored change, local or received.
    pub fn cursor(&self) -> Result<u64> {
        Ok(self.store.ledger()?.sequence)
    }

    /// Mostly nothing has changed since a hook last looked, and this spares it a pass over all notes.
    fn is_at(&self, cursor: u64) -> Result<bool> {
        Ok(self.cursor()? == cursor)
    }

    /// The vault's files, newest first, deletions included.
    pub fn changed_since(&self, cursor: u64) -> Result<Vec<FileEntry>> {
        if self.is_at(cursor)? {
            return Ok(Vec::new());
        }
        let mut changed =
            self.entries("SELECT * FROM notes WHERE sequence > ? ORDER BY time DESC", [cursor.cast_signed()])?;
        changed.retain(|file| NotePath::new(&file.path).is_ok_and(|path| path.is_in_vault()));
        Ok(changed)
    }

    /// All of the vault's, newest first and deletions included, each under the name that it has on this disk.
    pub fn files_as_named(&self) -> Result<Vec<FileEntry>> {
        let sql = "SELECT notes.*, coalesce(files.path, notes.path) AS named FROM notes LEFT JOIN files ON note = id ORDER BY time DESC";
        let named =
            |row: &Row| Ok(Summary { path: NotePath::new(row.get_ref("named")?.as_str()?)?, ..rows::summary(row)? });
        Ok(self
            .store
            .query(sql, [], named)?
            .into_iter()
            .filter(|note| note.path.is_in_vault())
            .filter_map(|note| self.entry(note))
            .collect())
    }

    /// The live notes below a folder that have changed since a cursor, each with whether its file is written.
    pub fn changed_below(&self, folder: &str, cursor: u64) -> Result<Vec<(Summary, bool)>> {
        let sql = "SELECT notes.*, coalesce(files.heads = notes.heads, 0) AS is_written FROM notes LEFT JOIN files ON note = id
            WHERE notes.path > ?1 || '/' AND notes.path < ?1 || '0' AND sequence > ?2";
        let read = |row: &Row| Ok((rows::summary(row)?, row.get("is_written")?));
        let mut notes = self.store.query(sql, (folder, cursor.cast_signed()), read)?;
        notes.retain(|(note, _)| note.state.is_alive());
        Ok(notes)
    }

    /// The live files of this name, in any folder.
    pub fn paths_named(&self, name: &str) -> Result<Vec<NotePath>> {
        let sql = "SELECT path FROM notes WHERE substr(path, -length(?1) - 1) = '/' || ?1 AND state != 'gone'";
        self.store.query(sql, [name], |row| Ok(NotePath::new(&row.get::<_, String>(0)?)?))
    }

    pub fn vault(&self) -> Result<VaultId> {
        Ok(self.store.ledger()?.vault)
    }

    pub fn own_tag(&self) -> DeviceTag {
        self.own.tag()
    }

    pub fn name_of(&self, device: DeviceTag) -> String {
        self.roster.name(device)
    }

    /// Newest first, each under the name that it has on this disk.
    pub fn files_changed_since(&self, cursor: u64) -> Result<Vec<ChangedFile>> {
        if self.is_at(cursor)? {
            return Ok(Vec::new());
        }
        let sql =
            "SELECT coalesce(files.path, notes.path), sequence, coalesce(files.heads = notes.heads, state != 'text')
            FROM notes LEFT JOIN files ON note = id WHERE sequence > ? ORDER BY time DESC";
        self.store.query(sql, [cursor.cast_signed()], |row: &Row| {
            let (path, cursor) = (NotePath::new(&row.get::<_, String>(0)?)?, row.get::<_, i64>(1)?.cast_unsigned());
            Ok(ChangedFile { path, cursor, is_written: row.get(2)? })
        })
    }

    pub fn conflicts(&self) -> Result<Vec<ListedConflict>> {
        let in_notes = self.store.conflicts(&self.roster)?.into_iter().map(|(_, conflict)| conflict);
        Ok(in_notes.chain(self.store.withheld()?.iter().map(|it| it.listed(&self.roster))).collect())
    }

    fn entries(&self, sql: &str, params: impl Params) -> Result<Vec<FileEntry>> {
        Ok(self
            .store
            .query(sql, params, |row: &Row| rows::summary(row))?
            .into_iter()
            .filter_map(|note| self.entry(note))
            .collect())
    }

    fn entry(&self, note: Summary) -> Option<FileEntry> {
        (!matches!(note.state, State::Merged(_))).then(|| FileEntry {
            path: note.path.into(),
            device: self.roster.name(note.device),
            time: timestamp(note.time),
            deleted: note.state == State::Gone,
        })
    }
}
