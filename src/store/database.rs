//! The SQLite database. Every write is one transaction.

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;
use std::rc::Rc;
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use rusqlite::{Connection, OpenFlags, Params, Row, params};
use serde::Serialize;
use serde::de::DeserializeOwned;

use super::rows::{self, Caveats, encode_heads};
use super::{AgentView, AtRest, Intent, Ledger, Record, Roster, StoredConflict, Summary};
use crate::note::{Millis, NoteId, NotePath};
use crate::parallel;
use crate::report::ListedConflict;

pub const DATABASE_FILE: &str = "store.sqlite";
/// All three have the same tables. The number keeps out a release that would read newer changes otherwise.
const FORMAT: u32 = 3;
/// In files.
const WORTH_A_THREAD: u32 = 1500;
const PART_BYTES: usize = 64 << 10;
const UNREADABLE: &str = "brain's store cannot be read (if it is damaged, `brain doctor --rebuild` replaces it)";
pub(super) const BUSY_TIMEOUT: Duration = Duration::from_secs(3);
const AGENT_VIEWS_LAST: Millis = 7 * 24 * 3600 * 1000;

#[derive(Debug, thiserror::Error)]
#[error("a newer brain wrote it (store version {0}; this one reads {FORMAT}); upgrade brain")]
pub struct NewerStore(u32);

type ByNote<T> = Vec<(NoteId, T)>;

#[derive(Clone)]
pub struct Store(pub Rc<Connection>);

pub struct SavedNote {
    pub summary: Summary,
    pub bytes: Vec<u8>,
    pub conflicts: Vec<StoredConflict>,
    pub mentions: BTreeSet<String>,
}

/// Writes that land together or not at all. `None` deletes.
#[derive(Default)]
pub struct Batch {
    pub notes: BTreeMap<NoteId, Option<SavedNote>>,
    pub records: BTreeMap<NoteId, Option<Record>>,
    /// Replaces all intents.
    pub intents: Option<Vec<(NoteId, Intent)>>,
    pub ledger: Option<Ledger>,
    pub roster: Option<Roster>,
    /// Replaces what is stored. It must describe the notes and records as this batch leaves them.
    pub at_rest: Option<Option<AtRest>>,
    /// A history has been erased, so whatever may quote it goes too.
    pub purged: bool,
}

impl Store {
    pub fn open(path: &Path) -> Result<Self> {
        Self::prepare(Connection::open(path)?).with_context(|| cannot_open(path))
    }

    #[cfg(test)]
    pub fn in_memory() -> Self {
        Self::prepare(Connection::open_in_memory().unwrap()).unwrap()
    }

    /// For readers that do not hold the lock.
    pub fn open_existing(path: &Path) -> Result<Self> {
        // Not read-only: that cannot open a WAL database whose writer was killed.
        let connection = Connection::open_with_flags(path, OpenFlags::SQLITE_OPEN_READ_WRITE);
        let connection = connection.context("there is no vault yet; run `brain init DIR`")?;
        check_format(&connection).with_context(|| cannot_open(path))?;
        // The last connection to close moves the log into the database, and that may be a reader's.
        connection.pragma_update(None, "fullfsync", true)?;
        Ok(Self(Rc::new(connection)))
    }

    fn prepare(connection: Connection) -> Result<Self> {
        let format = check_format(&connection)?;
        if format == 0 {
            connection.pragma_update(None, "journal_mode", "wal")?;
            connection.execute_batch(&format!(
                "BEGIN; {} PRAGMA user_version = {FORMAT}; COMMIT;",
                include_str!("schema.sql")
            ))?;
        } else if format < FORMAT {
            connection.pragma_update(None, "user_version", FORMAT)?;
        }
        // Freed pages are zeroed, so that a purged secret is gone from the file.
        connection.execute_batch(
            "PRAGMA secure_delete = on; PRAGMA fullfsync = on; PRAGMA wal_autocheckpoint = 200; \
             PRAGMA journal_size_limit = 900000; PRAGMA cache_size = -1000;",
        )?;
        connection.set_prepared_statement_cache_capacity(32);
        Ok(Self(Rc::new(connection)))
    }

    pub(super) fn query<T>(&self, sql: &str, params: impl Params, read: impl Fn(&Row) -> Result<T>) -> Result<Vec<T>> {
        self.0
            .prepare_cached(sql)
            .context(UNREADABLE)?
            .query_and_then(params, read)?
            .collect::<Result<_>>()
            .context(UNREADABLE)
    }

    pub(super) fn run(&self, sql: &str, params: impl Params) -> Result<()> {
        self.0.prepare_cached(sql)?.execute(params)?;
        Ok(())
    }

    pub(super) fn meta<T: DeserializeOwned + Default>(&self, key: &str) -> Result<T> {
        Ok(self.query("SELECT json FROM meta WHERE key = ?", [key], |row| json(row, 0))?.pop().unwrap_or_default())
    }

    pub(super) fn save_meta(&self, key: &str, value: &impl Serialize) -> Result<()> {
        self.run("REPLACE INTO meta VALUES (?, ?)", [key, &serde_json::to_string(value)?])
    }

    pub fn ledger(&self) -> Result<Ledger> {
        self.meta("ledger")
    }

    pub fn roster(&self) -> Result<Roster> {
        self.meta("roster")
    }

    pub fn at_rest(&self) -> Result<Option<AtRest>> {
        self.meta("at_rest")
    }

    fn summaries(&self) -> Result<ByNote<Summary>> {
        self.query("SELECT * FROM notes", [], |row| Ok((rows::note_id(row)?, rows::summary(row)?)))
    }

    fn records(&self) -> Result<ByNote<Record>> {
        self.query("SELECT * FROM files", [], |row| Ok((rows::note_id(row)?, rows::record(row)?)))
    }

    /// Both tables, the first through a connection of its own on another core if the store is large.
    pub fn summaries_and_records(&self) -> Result<(ByNote<Summary>, ByNote<Record>)> {
        let files = self.file_count()?;
        let Some(path) = self.0.path().filter(|path| files > WORTH_A_THREAD && !path.is_empty()).map(Path::new) else {
            return Ok((self.summaries()?, self.records()?));
        };
        let mut records = Ok(Vec::new());
        let summaries = parallel::beside(|| Self::open_existing(path)?.summaries(), || records = self.records());
        Ok((summaries?, records?))
    }

    pub(super) fn file_count(&self) -> Result<u32> {
        Ok(self.query("SELECT count(*) FROM files", [], |row| Ok(row.get(0)?))?.pop().unwrap_or_default())
    }

    pub fn intents(&self) -> Result<Vec<(NoteId, Intent)>> {
        self.query("SELECT * FROM intents", [], |row| Ok((rows::note_id(row)?, json(row, 1)?)))
    }

    pub fn document(&self, note: NoteId) -> Result<Vec<u8>> {
        let sql = "SELECT bytes FROM documents WHERE note = ? ORDER BY part";
        Ok(self.query(sql, [note.0], |row| Ok(row.get::<_, Vec<u8>>(0)?))?.concat())
    }

    pub fn notes_mentioning(&self, name: &str) -> Result<Vec<NoteId>> {
        self.query("SELECT note FROM mentions WHERE name = ?", [name], rows::note_id)
    }

    pub fn mentions_starting(&self, start: &str) -> Result<Vec<String>> {
        self.query("SELECT DISTINCT name FROM mentions WHERE instr(name, ?) = 1", [start], |row| Ok(row.get(0)?))
    }

    pub fn conflicts(&self, roster: &Roster) -> Result<Vec<(NoteId, ListedConflict)>> {
        let sql = "SELECT note, json, path FROM conflicts CROSS JOIN notes ON note = id ORDER BY path, id";
        let read =
            |row: &Row| Ok((rows::note_id(row)?, json::<Vec<StoredConflict>>(row, 1)?, row.get::<_, String>(2)?));
        let mut open = Vec::new();
        for (note, conflicts, path) in self.query(sql, [], read)? {
            for conflict in conflicts {
                let mut stands = conflict.copies.is_empty();
                for copy in &conflict.copies {
                    stands |= !self
                        .query("SELECT id FROM notes WHERE id = ? AND state != 'gone'", [copy.0], rows::note_id)?
                        .is_empty();
                }
                open.extend(stands.then(|| (note, conflict.report(&path, roster))));
            }
        }
        Ok(open)
    }

    pub fn stored_conflicts(&self, note: NoteId) -> Result<Vec<StoredConflict>> {
        let rows = self.query("SELECT json FROM conflicts WHERE note = ?", [note.0], |row| json::<Vec<_>>(row, 0))?;
        Ok(rows.concat())
    }

    /// By session, the latest first.
    pub fn agent_views(&self, path: &NotePath) -> Result<Vec<(String, AgentView)>> {
        let sql = "SELECT session, json FROM agent_views WHERE path = ? ORDER BY time DESC";
        self.query(sql, [path.as_str()], |row| Ok((row.get(0)?, json(row, 1)?)))
    }

    pub fn save_agent_view(&self, path: &NotePath, session: &str, view: &AgentView, now: Millis) -> Result<()> {
        self.set_durable(false)?;
        self.run("DELETE FROM agent_views WHERE time < ?", [now - AGENT_VIEWS_LAST])?;
        let row = params![path.as_str(), session, now, serde_json::to_string(view)?];
        self.run("REPLACE INTO agent_views VALUES (?, ?, ?, ?)", row)
    }

    /// The agents' writes that wait for their credit.
    pub fn claims<T: DeserializeOwned>(&self) -> Result<Vec<T>> {
        self.meta("claims")
    }

    pub fn save_claims(&self, claims: &[impl Serialize]) -> Result<()> {
        self.set_durable(false)?;
        self.save_meta("claims", &claims)
    }

    pub(super) fn set_durable(&self, durable: bool) -> Result<()> {
        Ok(self.0.pragma_update(None, "synchronous", if durable { "full" } else { "normal" })?)
    }

    /// A commit that is not `durable` survives a kill, but perhaps not a power cut.
    pub fn commit(&self, batch: &Batch, durable: bool) -> Result<()> {
        self.set_durable(durable)?;
        let transaction = self.0.unchecked_transaction()?;
        for (id, note) in &batch.notes {
            self.save_note(*id, note.as_ref())?;
        }
        for (id, record) in &batch.records {
            self.save_record(*id, record.as_ref())?;
        }
        if let Some(intents) = &batch.intents {
            self.run("DELETE FROM intents", [])?;
            for (id, intent) in intents {
                self.run("INSERT INTO intents VALUES (?, ?)", params![id.0, serde_json::to_string(intent)?])?;
            }
        }
        batch.ledger.iter().try_for_each(|ledger| self.save_meta("ledger", ledger))?;
        batch.roster.iter().try_for_each(|roster| self.save_meta("roster", roster))?;
        batch.at_rest.iter().try_for_each(|at_rest| self.save_meta("at_rest", at_rest))?;
        if batch.purged {
            self.drop_quotations()?;
        }
        Ok(transaction.commit()?)
    }

    fn save_note(&self, id: NoteId, note: Option<&SavedNote>) -> Result<()> {
        self.run("DELETE FROM conflicts WHERE note = ?", [id.0])?;
        self.run("DELETE FROM mentions WHERE note = ?", [id.0])?;
        let Some(SavedNote { summary, bytes, conflicts, mentions }) = note else {
            // A damaged document stays in its table until a sound one replaces it.
            return self.run("DELETE FROM notes WHERE id = ?", [id.0]);
        };
        self.save_document(id, bytes)?;
        let Summary { version, sequence, path, claimed, born, state, device, time } = summary;
        self.run(
            "INSERT INTO notes VALUES (?1, ?2, ?3, ?4, ?5, ?6, ?7, ?8, ?9, ?10) ON CONFLICT DO UPDATE SET \
             (epoch, heads, sequence, path, claimed, born, state, device, time) = (?2, ?3, ?4, ?5, ?6, ?7, ?8, ?9, ?10)",
            params![
                id.0,
                version.epoch.cast_signed(),
                encode_heads(&version.heads),
                sequence.cast_signed(),
                path.as_str(),
                claimed,
                born.as_ref().map(NotePath::as_str),
                state.to_string(),
                device.0,
                time
            ],
        )?;
        if !conflicts.is_empty() {
            self.run("INSERT INTO conflicts VALUES (?, ?)", params![id.0, serde_json::to_string(conflicts)?])?;
        }
        mentions.iter().try_for_each(|name| self.run("INSERT INTO mentions VALUES (?, ?)", params![id.0, name]))
    }

    /// New changes come last, so a save rewrites only the last parts of a long history.
    fn save_document(&self, id: NoteId, bytes: &[u8]) -> Result<()> {
        let sql = "INSERT INTO documents VALUES (?1, ?2, ?3) ON CONFLICT DO UPDATE SET bytes = ?3 WHERE bytes != ?3";
        let mut parts = 0;
        for part in bytes.chunks(PART_BYTES) {
            self.run(sql, params![id.0, parts, part])?;
            parts += 1;
        }
        self.run("DELETE FROM documents WHERE note = ? AND part >= ?", params![id.0, parts])
    }

    fn save_record(&self, id: NoteId, record: Option<&Record>) -> Result<()> {
        let Some(Record { path, heads, hash, stat, trusted, saved, caveats }) = record else {
            return self.run("DELETE FROM files WHERE note = ?", [id.0]);
        };
        let caveats = (*caveats != Caveats::default()).then(|| serde_json::to_string(caveats)).transpose()?;
        let (size, stamp) = (stat.size.cast_signed(), stat.stamp.cast_signed());
        self.run(
            "REPLACE INTO files VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?)",
            params![
                id.0,
                path.as_str(),
                encode_heads(heads),
                hash.0,
                size,
                stat.modified,
                stamp,
                trusted,
                saved,
                caveats
            ],
        )
    }

    /// What SQLite finds wrong with its own file.
    pub fn faults(&self) -> Result<Vec<String>> {
        let mut faults = self.query("PRAGMA integrity_check(3)", [], |row| Ok(row.get::<_, String>(0)?))?;
        faults.retain(|line| line != "ok");
        Ok(faults)
    }
}

fn json<T: DeserializeOwned>(row: &Row, column: usize) -> Result<T> {
    Ok(serde_json::from_str(row.get_ref(column)?.as_str()?)?)
}

fn check_format(connection: &Connection) -> Result<u32> {
    connection.busy_timeout(BUSY_TIMEOUT)?;
    let format = connection.pragma_query_value(None, "user_version", |row| row.get(0));
    let format: u32 = format.context(UNREADABLE)?;
    ensure!(format <= FORMAT, NewerStore(format));
    Ok(format)
}

fn cannot_open(path: &Path) -> String {
    format!("cannot open {}", path.display())
}
