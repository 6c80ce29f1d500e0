//! Which sessions there are, and the standing instructions in them, so that no hook lists or reads them all.
//!
//! It is a cache. A hook learns from the store which notes have changed, and checks each that it is about to quote.

use std::collections::{BTreeMap, HashMap, HashSet};
use std::fs;
use std::path::PathBuf;
use std::time::{Duration, Instant};

use anyhow::{Context, Result};
use jiff::{SignedDuration, Timestamp};
use rusqlite::{Connection, ErrorCode, OptionalExtension, Params, Transaction, TransactionBehavior, params};
use serde::{Deserialize, Serialize};

use super::open_work::OpenWork;
use crate::memory::instructions;
use crate::memory::repositories::{Project, is_same_place};
use crate::memory::searching::index::{self, IndexSnapshot, IndexedNote};
use crate::memory::session_notes::Conversation;
use crate::memory::settings::Kind;
use crate::memory::{LARGEST_NOTE, Memory, content_hash, is_note};
use crate::note::NotePath;
use crate::paths::with_home;
use crate::report::timestamp;
use crate::store::Catalog;
use crate::vault::{Disk, Stat};

/// Raise the number when the tables change, or what counts as an instruction.
const FILE: &str = "sessions-3.db";
const SCHEMA: &str = "
    CREATE TABLE IF NOT EXISTS sessions (
        path TEXT PRIMARY KEY, size INTEGER, modified INTEGER, stamp INTEGER,
        id TEXT, project TEXT, started INTEGER, ended INTEGER, listed TEXT, has_work INTEGER, clean INTEGER);
    CREATE INDEX IF NOT EXISTS by_id ON sessions (id);
    CREATE INDEX IF NOT EXISTS by_project ON sessions (project, ended);
    CREATE INDEX IF NOT EXISTS by_end ON sessions (ended);
    CREATE TABLE IF NOT EXISTS instructions (path TEXT, project TEXT, time INTEGER, everywhere INTEGER, text TEXT);
    CREATE INDEX IF NOT EXISTS by_path ON instructions (path);
    CREATE TABLE IF NOT EXISTS progress (one INTEGER PRIMARY KEY, cursor INTEGER);
    PRAGMA user_version = 1;";
const HOOK_PATIENCE: Duration = Duration::from_millis(700);
const CLOCK_SLACK: SignedDuration = SignedDuration::from_mins(10);
/// Notes read in one transaction, during which other processes wait.
const BATCH: usize = 50;

/// A row of `brain sessions`.
#[derive(Clone, Serialize, Deserialize)]
pub struct Listed {
    pub id: String,
    pub agent: String,
    pub device: String,
    pub project: Option<String>,
    pub started: Timestamp,
    pub ended: Timestamp,
    pub subject: String,
    pub path: NotePath,
    /// As its last turn left them.
    pub branch: Option<String>,
    pub worktree: Option<String>,
}

#[derive(Clone, Serialize)]
pub struct Standing {
    pub text: String,
    pub time: Timestamp,
    /// None if it holds everywhere.
    pub project: Option<String>,
    pub path: NotePath,
}

/// Which sessions are wanted. The default is all.
#[derive(Clone, Default)]
pub struct Filter<'a> {
    /// Those of any of these projects, where None stands for no project.
    pub places: Option<&'a [Option<&'a Project>]>,
    pub during: Option<std::ops::Range<Timestamp>>,
    pub limit: Option<usize>,
    /// Only those in which a person has asked for more than chores.
    pub with_work: bool,
}

pub struct SessionRegister<'a> {
    memory: &'a Memory,
    db: Connection,
    /// False if a hook's time ran out before every changed note was read.
    pub complete: bool,
}

impl<'a> SessionRegister<'a> {
    /// For a command: it looks at every session's file.
    pub fn thorough(memory: &'a Memory) -> Result<Self> {
        Self::of_notes(memory, &index::snapshot(memory, &[], None)?)
    }

    /// The same for a caller that has listed the notes already.
    pub fn of_notes(memory: &'a Memory, snapshot: &IndexSnapshot) -> Result<Self> {
        Self::open(memory, Duration::from_secs(60), |register| {
            let mut known: HashMap<NotePath, Stat> = register.files()?.into_iter().collect();
            let sessions =
                snapshot.notes.iter().filter(|it| it.kind == Kind::Captured || memory.settings.is_captured(&it.path));
            let is_changed = |note: &&IndexedNote| known.remove(&note.path).is_none_or(|stat| stat != note.stat);
            let changed = Vec::from_iter(sessions.filter(is_changed).map(|note| note.path.clone()));
            register.take_in(&[changed, known.into_keys().collect()].concat(), None)
        })
    }

    /// Takes in the sessions that the user has filed elsewhere under another name. Only the index knows those for sessions.
    pub fn follow_filed(&self, snapshot: &IndexSnapshot) -> Result<()> {
        let filed =
            snapshot.notes.iter().filter(|it| it.kind == Kind::Captured && !self.memory.settings.is_captured(&it.path));
        self.check(filed.map(|note| &note.path)).map(drop)
    }

    /// For a hook: it looks at the files that the replica has seen change.
    pub fn hurried(memory: &'a Memory) -> Result<Self> {
        Self::open(memory, HOOK_PATIENCE, |register| {
            let catalog = Catalog::open(&memory.home)?;
            let known: Option<i64> =
                register.db.query_row("SELECT cursor FROM progress", [], |row| row.get(0)).optional()?;
            let now = catalog.cursor()?;
            // A rebuilt store counts afresh.
            let known = known.map(i64::cast_unsigned).filter(|known| *known <= now).unwrap_or(0);
            let mut changed = catalog.files_changed_since(known)?;
            changed.retain(|file| memory.settings.is_captured(&file.path) && memory.folder.admits(&file.path));
            let unwritten = changed.iter().filter(|file| !file.is_written).map(|file| file.cursor - 1).min();
            let mut paths: Vec<NotePath> = changed.into_iter().map(|file| file.path).collect();
            // The store tells only a note's last path. One that is gone may be known here under an earlier one.
            if paths.iter().any(|path| memory.folder.open_file(path).is_err()) {
                paths.extend(register.files()?.into_iter().map(|(path, _)| path));
            }
            register.take_in(&paths, Some(Instant::now() + HOOK_PATIENCE))?;
            let reached = if register.complete { unwritten.unwrap_or(now) } else { known };
            if reached == known { Ok(()) } else { register.advance(reached) }
        })
    }

    fn open(memory: &'a Memory, patience: Duration, refresh: impl Fn(&mut Self) -> Result<()>) -> Result<Self> {
        let path = memory.home.cache_dir().join(FILE);
        let attempt = || {
            fs::create_dir_all(memory.home.cache_dir())?;
            let db = Connection::open(&path)?;
            db.busy_timeout(patience)?;
            db.execute_batch("PRAGMA synchronous = OFF; PRAGMA secure_delete = ON;")?;
            let has_tables: bool = db.pragma_query_value(None, "user_version", |row| row.get(0))?;
            if !has_tables {
                db.execute_batch(SCHEMA)?;
            }
            let mut register = Self { memory, db, complete: true };
            refresh(&mut register).map(|()| register)
        };
        let opened = attempt().or_else(|error: anyhow::Error| {
            let code = error.downcast_ref().and_then(rusqlite::Error::sqlite_error_code);
            if !matches!(code, Some(ErrorCode::DatabaseCorrupt | ErrorCode::NotADatabase)) {
                return Err(error);
            }
            fs::remove_file(&path)?;
            attempt()
        });
        opened.with_context(|| format!("cannot keep the list of sessions in {}", path.display()))
    }

    fn advance(&self, cursor: u64) -> Result<()> {
        Ok(self.db.execute("REPLACE INTO progress VALUES (1, ?)", [cursor.cast_signed()]).map(drop)?)
    }

    fn take_in(&mut self, paths: &[NotePath], deadline: Option<Instant>) -> Result<()> {
        for batch in paths.chunks(BATCH) {
            if deadline.is_some_and(|deadline| Instant::now() > deadline) {
                self.complete = false;
                break;
            }
            self.check(batch)?;
        }
        Ok(())
    }

    /// Reads again those of the notes that have changed on disk, and tells whether any had.
    pub fn check<'p>(&self, paths: impl IntoIterator<Item = &'p NotePath>) -> Result<bool> {
        // One transaction, since each takes and checks the file's locks.
        let (mut changed, reading) = (Vec::new(), self.db.unchecked_transaction()?);
        for path in paths {
            let stat = self.memory.folder.stat(path).ok().flatten();
            let stat = stat.filter(|stat| is_note(path) && stat.size <= LARGEST_NOTE);
            let known =
                self.stats("SELECT path, size, modified, stamp FROM sessions WHERE path = ?", [path.as_str()])?;
            if known.first().map(|(_, stat)| *stat) != stat {
                changed.push((path, stat));
            }
        }
        drop(reading);
        if changed.is_empty() {
            return Ok(false);
        }
        let batch = Transaction::new_unchecked(&self.db, TransactionBehavior::Immediate)?;
        for (path, stat) in changed {
            self.remove(path)?;
            stat.map_or(Ok(()), |stat| self.add(path, stat))?;
        }
        batch.commit()?;
        Ok(true)
    }

    fn remove(&self, path: &NotePath) -> Result<()> {
        for sql in ["DELETE FROM sessions WHERE path = ?", "DELETE FROM instructions WHERE path = ?"] {
            self.db.prepare_cached(sql)?.execute([path.as_str()])?;
        }
        Ok(())
    }

    fn add(&self, path: &NotePath, stat: Stat) -> Result<()> {
        let masked = self.memory.masked_text(path).unwrap_or_default();
        let read = Conversation::read(&masked);
        // The store tells of a renamed note's new path only.
        for old in self.of_session(&read.session)? {
            if self.memory.folder.open_file(&old.path).is_err() {
                self.remove(&old.path)?;
            }
        }
        let project = serde_json::to_string(&read.project)?;
        for turn in read.remembered() {
            for found in turn.typed().iter().flat_map(|prompt| instructions::in_prompt(prompt)) {
                let everywhere = found.everywhere || read.project.is_none();
                let row = params![path.as_str(), project, turn.time.as_millisecond(), everywhere, found.text];
                self.db.prepare_cached("INSERT INTO instructions VALUES (?, ?, ?, ?, ?)")?.execute(row)?;
            }
        }
        let started = read.turns.iter().map(|turn| turn.time).min();
        let ended = read.turns.iter().map(|turn| turn.ended).max();
        // A clock that ran ahead must not keep a session on top. No turn ended after its note was last written.
        let written = timestamp(stat.modified_millis()).min(Timestamp::now());
        let (place_in_time, has_work) = (
            ended.map(|ended| if ended > written + CLOCK_SLACK { written } else { ended }),
            OpenWork::of(&read).is_some(),
        );
        let listed = started.zip(ended).map(|(started, ended)| Listed {
            id: read.session.clone(),
            agent: read.agent,
            device: read.device,
            project: read.project.map(|project| project.name),
            started,
            ended,
            subject: read.subject,
            path: path.clone(),
            branch: read.clone.and_then(|clone| clone.branch),
            worktree: read.worktree,
        });
        self.db.prepare_cached("INSERT INTO sessions VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?)")?.execute(params![
            path.as_str(),
            stat.size.cast_signed(),
            stat.modified,
            stat.stamp.cast_signed(),
            listed.as_ref().map(|listed| &listed.id),
            project,
            started.min(place_in_time).map(|time| time.as_millisecond()),
            place_in_time.map(|time| time.as_millisecond()),
            listed.as_ref().map(serde_json::to_string).transpose()?,
            has_work,
            // The file has this hash only while it needs no masking.
            content_hash(masked.as_bytes()),
        ])?;
        Ok(())
    }

    /// Every session's file, as it was when it was last read.
    fn files(&self) -> Result<Vec<(NotePath, Stat)>> {
        self.stats("SELECT path, size, modified, stamp FROM sessions", [])
    }

    /// From now on the memory takes the sessions' files from here, and does not list their folder.
    pub fn stand_in_for_listing(&self) -> Result<()> {
        if self.complete && self.memory.scanned.is_none() {
            let (mut files, folder) = (self.files()?, self.memory.settings.sessions_folder()?);
            files.retain(|(path, _)| path.is_within(folder.as_str()));
            self.memory.session_files.get_or_init(|| files);
        }
        Ok(())
    }

    fn stats(&self, sql: &str, params: impl Params) -> Result<Vec<(NotePath, Stat)>> {
        let mut select = self.db.prepare_cached(sql)?;
        let rows = select.query_and_then(params, |row| {
            let unsigned = |column| row.get(column).map(i64::cast_unsigned);
            let stat = Stat { size: unsigned(1)?, modified: row.get(2)?, stamp: unsigned(3)? };
            Ok((NotePath::new(row.get_ref(0)?.as_str()?)?, stat))
        })?;
        rows.collect()
    }

    fn parsed<T: serde::de::DeserializeOwned>(&self, sql: &str, params: impl Params) -> Result<Vec<T>> {
        let mut select = self.db.prepare_cached(sql)?;
        select.query_and_then(params, |row| Ok(serde_json::from_str(row.get_ref(0)?.as_str()?)?))?.collect()
    }

    /// Each project as each device has described it.
    pub fn projects(&self) -> Result<Vec<Option<Project>>> {
        self.parsed("SELECT DISTINCT project FROM sessions", [])
    }

    /// The stored descriptions of these places, as a JSON list.
    fn spellings(&self, places: &[Option<&Project>]) -> Result<String> {
        let mut known = self.projects()?;
        known.retain(|known| places.iter().any(|place| is_same_place(*place, known.as_ref())));
        Ok(serde_json::to_string(&known.iter().map(serde_json::to_string).collect::<Result<Vec<_>, _>>()?)?)
    }

    /// One for each device that the session ran on.
    pub fn of_session(&self, id: &str) -> Result<Vec<Listed>> {
        self.parsed("SELECT listed FROM sessions WHERE id = ? ORDER BY ended DESC", [id])
    }

    /// Newest first.
    pub fn sessions(&self, filter: &Filter) -> Result<Vec<Listed>> {
        let during = filter.during.clone().unwrap_or(Timestamp::MIN..Timestamp::MAX);
        let spellings = filter.places.map(|places| self.spellings(places)).transpose()?;
        let limit = filter.limit.and_then(|limit| i64::try_from(limit).ok()).unwrap_or(-1);
        let mut sessions: Vec<Listed> = self.parsed(
            "SELECT listed FROM sessions WHERE rowid IN (
                SELECT rowid FROM sessions WHERE ended >= ?1 AND started < ?2 AND has_work >= ?5
                AND (?3 IS NULL OR project IN (SELECT value FROM json_each(?3))) ORDER BY ended DESC, modified DESC LIMIT ?4
            ) ORDER BY ended DESC, modified DESC",
            params![during.start.as_millisecond(), during.end.as_millisecond(), spellings, limit, filter.with_work],
        )?;
        sessions.retain(|session| !self.memory.hidden.covers(&session.path));
        Ok(sessions)
    }

    /// The notes of these sessions, as they are on disk now and may be shown.
    pub fn read(&self, sessions: Vec<Listed>) -> impl Iterator<Item = (NotePath, Conversation)> {
        sessions.into_iter().filter_map(|Listed { path, .. }| {
            let clean =
                self.db.query_row("SELECT clean FROM sessions WHERE path = ?", [path.as_str()], |row| row.get(0));
            let read = Conversation::read(&self.memory.shown_text_if_clean(&path, clean.ok())?);
            Some((path, read))
        })
    }

    /// Those that hold in a place, newest first, up to the first that takes them past `room` characters.
    pub fn instructions(&self, place: Option<&Project>, room: usize) -> Result<Vec<Standing>> {
        let spellings = self.spellings(&[place])?;
        let current = first_that_fit(self.stored_instructions(&spellings)?, room);
        match self.check(current.iter().map(|standing| &standing.path).collect::<HashSet<_>>())? {
            true => Ok(first_that_fit(self.stored_instructions(&spellings)?, room)),
            false => Ok(current),
        }
    }

    fn stored_instructions(&self, spellings: &str) -> Result<Vec<Standing>> {
        let mut select = self.db.prepare_cached(
            "SELECT text, max(time), iif(everywhere, NULL, project ->> 'name'), path FROM instructions
            WHERE everywhere OR project IN (SELECT value FROM json_each(?)) GROUP BY text, everywhere
            ORDER BY 2 DESC, rowid DESC",
        )?;
        let rows = select.query_and_then([spellings], |row| {
            let (time, path) = (Timestamp::from_millisecond(row.get(1)?)?, NotePath::new(row.get_ref(3)?.as_str()?)?);
            Ok(Standing { text: row.get(0)?, time, project: row.get(2)?, path })
        })?;
        rows.filter(|row| !row.as_ref().is_ok_and(|it| self.memory.hidden.covers(&it.path))).collect()
    }
}

/// One that was typed twice counts once. No other goes for resembling a later one.
fn first_that_fit(newest_first: Vec<Standing>, room: usize) -> Vec<Standing> {
    let (mut known, mut used) = (HashSet::new(), 0);
    let distinct = newest_first.into_iter().filter(|standing| known.insert(instructions::gist(&standing.text)));
    let fitting = distinct.take_while(|standing| {
        let size = standing.text.chars().count() + "2026-03-14: ".len();
        used += size;
        used - size <= room
    });
    fitting.collect()
}

fn register(memory: &Memory) -> Result<SessionRegister<'_>> {
    let quick =
        memory.is_followed.then(|| SessionRegister::hurried(memory)).transpose()?.filter(|register| register.complete);
    quick.map_or_else(|| SessionRegister::thorough(memory), Ok)
}

/// A session's note, as it may be shown.
pub fn conversation(memory: &Memory, session: &Listed) -> Option<Conversation> {
    memory.shown_text(&session.path).map(|text| Conversation::read(&text))
}

/// Newest first. `project` is a name, and `id` the start of a session's id.
pub fn sessions(memory: &Memory, project: Option<&str>, id: Option<&str>) -> Result<Vec<Listed>> {
    let register = register(memory)?;
    let named = register.named(project)?;
    let places: Vec<_> = named.iter().map(Option::as_ref).collect();
    let mut sessions = register.sessions(&Filter { places: project.map(|_| &places[..]), ..Filter::default() })?;
    sessions.retain(|session| session.id.starts_with(id.unwrap_or_default()));
    Ok(sessions)
}

/// The standing instructions that hold anywhere, or in the project of this name. Newest first.
pub fn instructions(memory: &Memory, project: Option<&str>) -> Result<Vec<Standing>> {
    let register = register(memory)?;
    let mut all = Vec::new();
    for place in register.named(project)? {
        all.extend(register.instructions(place.as_ref(), usize::MAX)?);
    }
    all.sort_by(|a, b| (b.time, &b.text).cmp(&(a.time, &a.text)));
    all.dedup_by(|a, b| (a.time, &a.text) == (b.time, &b.text));
    Ok(all)
}

/// The sessions in which an instruction of that gist was typed.
pub fn notes_with_instruction(memory: &Memory, gist: &str) -> Result<Vec<NotePath>> {
    let register = register(memory)?;
    let mut select = register.db.prepare("SELECT path, text FROM instructions ORDER BY path")?;
    let rows = select.query_map([], |row| Ok((row.get::<_, String>(0)?, row.get::<_, String>(1)?)))?.flatten();
    let mut paths = Vec::from_iter(
        rows.filter(|(_, text)| instructions::gist(text) == gist).filter_map(|(path, _)| NotePath::new(&path).ok()),
    );
    paths.dedup();
    Ok(paths)
}

/// The projects that have had a session and have a folder on this device, each with its label.
pub fn projects_here(memory: &Memory) -> Result<Vec<(String, PathBuf)>> {
    let (projects, catalog) = (register(memory)?.projects()?, Catalog::open(&memory.home)?);
    let here = projects.into_iter().flatten().filter_map(|project| {
        let folder = PathBuf::from(with_home(project.folder.as_ref()?));
        (project.device == catalog.device() || folder.is_dir()).then(|| (project.label().to_owned(), folder))
    });
    Ok(BTreeMap::from_iter(here).into_iter().collect())
}

impl SessionRegister<'_> {
    /// With no name, every place.
    fn named(&self, name: Option<&str>) -> Result<Vec<Option<Project>>> {
        let mut places = self.projects()?;
        let Some(name) = name else { return Ok(places) };
        let is_named = |project: &Project| {
            project.names().chain([project.label()]).any(|own| own.to_lowercase() == name.to_lowercase())
        };
        places.retain(|place| place.as_ref().is_some_and(is_named));
        anyhow::ensure!(
            !places.is_empty(),
            "no session is of a project called {name:?}; `brain sessions` lists them all"
        );
        Ok(places)
    }
}
