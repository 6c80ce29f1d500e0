//! The search index: disposable, outside the vault, and brought up to date by whoever reads it.

use std::fs::{self, File, TryLockError};
use std::time::{Duration, Instant};
use std::{io, thread};

use anyhow::{Context, Result, ensure};
use foldhash::{HashMap, HashMapExt};
use jiff::Timestamp;
use rusqlite::{Connection, OpenFlags, params};

use super::fields::{self, Indexed, IndexedTurn};
use super::postings::{self, Posting};
use crate::home::Home;
use crate::memory::language::terms::{Analyzer, Term};
use crate::memory::settings::{Kind, own_name};
use crate::memory::{Memory, content_hash, searched_text, state};
use crate::note::NotePath;
use crate::vault::Stat;

const FILE: &str = "search.db";

/// Raise it when the tables or the terms change: an index of another version is rebuilt.
const VERSION: i32 = 5;

const SCHEMA: &str = "CREATE TABLE notes (
    id INTEGER PRIMARY KEY AUTOINCREMENT, path TEXT NOT NULL, seen INTEGER NOT NULL, content INTEGER NOT NULL,
    length INTEGER NOT NULL, kind INTEGER NOT NULL, names BLOB NOT NULL, turns BLOB NOT NULL,
    is_clean INTEGER NOT NULL);";

/// Work is committed in batches of about this many postings, so that an interrupted build keeps its progress.
const BATCH: usize = 200_000;

/// In place of a file's fingerprint: read it again next time.
const UNSETTLED: i64 = 0;

pub struct IndexedNote {
    pub id: u32,
    pub path: NotePath,
    pub stat: Stat,
    /// The [`content_hash`] of the file when the index read it.
    pub content: i64,
    /// In words.
    pub length: u32,
    pub kind: Kind,
    /// Empty unless it is a captured session.
    pub turns: Vec<IndexedTurn>,
    /// That content needs no masking.
    is_clean: bool,
    names: Vec<u8>,
}

impl IndexedNote {
    fn new(memory: &Memory, path: &NotePath, stat: &Stat, row: Row) -> Self {
        let Row { id, content, length, names, turns, is_clean, .. } = row;
        Self {
            id,
            path: path.clone(),
            stat: *stat,
            content,
            length,
            kind: memory.settings.kind(path, row.kind),
            turns,
            is_clean,
            names,
        }
    }

    /// As a model may be shown it. What the index has found clean is not masked again.
    pub fn shown_text(&self, memory: &Memory) -> Option<String> {
        memory.shown_text_if_clean(&self.path, self.is_clean.then_some(self.content))
    }

    /// The length of all its turns, and of the user's own part.
    pub fn words_in_turns(&self) -> (f32, f32) {
        (self.length as f32, self.turns.iter().map(|turn| f32::from(turn.typed)).sum())
    }

    /// How the note's own name and its aliases are spelled.
    pub fn names(&self, analyzer: &mut Analyzer) -> Vec<Vec<Term>> {
        if self.names.is_empty() {
            return vec![analyzer.spelling(own_name(self.path.as_str()))];
        }
        let terms: Vec<Term> = self.names.as_chunks().0.iter().map(|bytes| Term::from_le_bytes(*bytes)).collect();
        terms.split(|&term| term == 0).filter(|name| !name.is_empty()).map(<[Term]>::to_vec).collect()
    }
}

pub struct IndexSnapshot {
    /// Every note, in order of id. One that the index has not read yet is known by its path alone.
    pub notes: Vec<IndexedNote>,
    /// For each term asked for, the places in `notes` that hold it, and how often.
    pub holders: Vec<Vec<(usize, u32)>>,
    /// The same for captured sessions, turn by turn and in order.
    pub in_sessions: Vec<Vec<Holding>>,
    /// False if the deadline came before every note was read.
    pub complete: bool,
    pub deadline: Option<Instant>,
}

/// A term in a captured session.
#[derive(Clone)]
pub struct Holding {
    /// The note's place in the snapshot.
    pub note: usize,
    /// `None` for its date and project.
    pub turn: Option<usize>,
    pub count: u32,
    /// How many of those times are in the user's own words.
    pub typed: u32,
}

#[derive(Default)]
struct Row {
    id: u32,
    seen: i64,
    content: i64,
    length: u32,
    kind: Kind,
    names: Vec<u8>,
    turns: Vec<IndexedTurn>,
    is_clean: bool,
}

/// Takes in what has changed in the vault, as far as the deadline allows, and looks the terms up.
pub fn snapshot(memory: &Memory, terms: &[Term], deadline: Option<Instant>) -> Result<IndexSnapshot> {
    let Some(_lock) = lock(&memory.home, deadline)? else {
        let notes = memory
            .searched()?
            .iter()
            .map(|(path, stat)| IndexedNote::new(memory, path, stat, Row::default()))
            .collect();
        let (holders, in_sessions) = (vec![Vec::new(); terms.len()], vec![Vec::new(); terms.len()]);
        return Ok(IndexSnapshot { notes, holders, in_sessions, complete: false, deadline });
    };
    let (listing, opened) = thread::scope(|scope| {
        let opening = scope.spawn(|| open(&memory.home));
        (memory.searched(), opening.join().expect("opening the index does not panic"))
    });
    let files = listing?;
    let read = |opened: Result<_>| {
        let (mut db, rows) = opened?;
        let (notes, complete) = refresh(memory, &mut db, rows, &files, deadline)?;
        let mut in_sessions = postings::lookup(&db, terms, usize::MAX, |posting| holding(&notes, posting))?;
        // A note's postings are all in one run, so they come together.
        let by_note = |list: &Vec<Holding>| {
            let of_notes = list.chunk_by(|one, next| one.note == next.note);
            of_notes.map(|same| (same[0].note, same.iter().map(|holding| holding.count).sum())).collect()
        };
        let holders = in_sessions.iter().map(by_note).collect();
        in_sessions.iter_mut().for_each(|list| list.retain(|holding| !notes[holding.note].turns.is_empty()));
        anyhow::Ok(IndexSnapshot { notes, holders, in_sessions, complete, deadline })
    };
    let rebuilt = |_damage| {
        remove(&memory.home)?;
        read(open(&memory.home))
    };
    read(opened)
        .or_else(rebuilt)
        .with_context(|| format!("cannot keep the search index in {}", memory.home.cache_dir().display()))
}

/// The index once more, for terms that turn up in what a search has found. Drop it soon: it holds the lock.
pub struct TurnLookup<'a> {
    notes: &'a [IndexedNote],
    db: Connection,
    _lock: File,
}

impl<'a> TurnLookup<'a> {
    /// `None` if another process has the index for long, or it has been removed since the snapshot.
    pub fn open(memory: &Memory, snapshot: &'a IndexSnapshot) -> Option<Self> {
        let _lock = lock(&memory.home, Some(brief_deadline())).ok()??;
        let db = Connection::open_with_flags(memory.home.cache_dir().join(FILE), OpenFlags::SQLITE_OPEN_READ_ONLY);
        Some(Self { notes: &snapshot.notes, db: db.ok()?, _lock })
    }

    /// For each term, up to `most` of the turns that hold it. The next snapshot mends an index that is damaged.
    pub fn turns_with(&self, terms: &[Term], most: usize) -> Vec<Vec<Holding>> {
        let in_turn = |posting: Posting| (posting.turn > 0).then(|| holding(self.notes, posting))?;
        postings::lookup(&self.db, terms, most, in_turn).unwrap_or_default()
    }
}

/// `None` if the note is gone.
fn holding(notes: &[IndexedNote], Posting { note, turn, count, typed, .. }: Posting) -> Option<Holding> {
    let note = notes.binary_search_by_key(&note, |note| note.id).ok()?;
    Some(Holding { note, turn: (turn as usize).checked_sub(1), count, typed })
}

pub fn forget(home: &Home) -> Result<()> {
    let _lock = lock(home, None)?;
    remove(home)
}

fn remove(home: &Home) -> Result<()> {
    for path in [format!("{FILE}-journal"), FILE.into()].map(|name| home.cache_dir().join(name)) {
        match fs::remove_file(&path) {
            Err(error) if error.kind() == io::ErrorKind::NotFound => {}
            removed => removed.with_context(|| format!("cannot remove {}", path.display()))?,
        }
    }
    Ok(())
}

/// One process at a time has the index open, so it can be thrown away safely. None if the deadline came first.
fn lock(home: &Home, deadline: Option<Instant>) -> Result<Option<File>> {
    let file = state::open_lock(home, "search")?;
    loop {
        match file.try_lock() {
            Ok(()) => return Ok(Some(file)),
            Err(TryLockError::WouldBlock) if is_past(deadline) => return Ok(None),
            Err(TryLockError::WouldBlock) => thread::sleep(Duration::from_millis(2)),
            Err(TryLockError::Error(error)) => return Err(error).context("cannot lock the search index"),
        }
    }
}

fn is_past(deadline: Option<Instant>) -> bool {
    deadline.is_some_and(|deadline| Instant::now() >= deadline)
}

fn open(home: &Home) -> Result<(Connection, HashMap<String, Row>)> {
    fs::create_dir_all(home.cache_dir())?;
    let db = Connection::open(home.cache_dir().join(FILE))?;
    // Nothing here is worth waiting for the disk: damage is detected, and the markdown is the truth.
    db.execute_batch("PRAGMA synchronous = OFF; PRAGMA secure_delete = ON;")?;
    match db.pragma_query_value(None, "user_version", |row| row.get(0))? {
        0 => {
            db.execute_batch(&format!("BEGIN; {SCHEMA} {} PRAGMA user_version = {VERSION}; COMMIT;", postings::SCHEMA))?
        }
        version => ensure!(version == VERSION, "the index is of version {version}"),
    }
    let mut rows = HashMap::new();
    let mut select = db.prepare("SELECT path, id, seen, content, length, kind, names, turns, is_clean FROM notes")?;
    let mut selected = select.query([])?;
    while let Some(row) = selected.next()? {
        let kind = Kind::from_number(row.get(5)?).context("a note is of no known kind")?;
        let (id, seen, content, length, names) = (row.get(1)?, row.get(2)?, row.get(3)?, row.get(4)?, row.get(6)?);
        let turns = row.get_ref(7)?.as_blob()?.as_chunks().0.iter().map(IndexedTurn::from_bytes).collect();
        ensure!(
            rows.insert(row.get(0)?, Row { id, seen, content, length, kind, names, turns, is_clean: row.get(8)? })
                .is_none(),
            "a note is listed twice"
        );
    }
    drop(selected);
    drop(select);
    Ok((db, rows))
}

/// The notes that the index holds afterwards, and whether that is all of them.
fn refresh(
    memory: &Memory,
    db: &mut Connection,
    mut rows: HashMap<String, Row>,
    files: &[(NotePath, Stat)],
    deadline: Option<Instant>,
) -> Result<(Vec<IndexedNote>, bool)> {
    let entry = |path, stat, row| IndexedNote::new(memory, path, stat, row);
    let (mut notes, mut changed) = (Vec::with_capacity(files.len()), Vec::new());
    for (path, stat) in files {
        match rows.remove(path.as_str()) {
            Some(row) if row.seen == fingerprint(stat) => notes.push(entry(path, stat, row)),
            row => changed.push((path, stat, row)),
        }
    }
    // Taken from the end, so the newest go first.
    changed.sort_by_key(|(_, stat, _)| stat.modified);
    let mut analyzer = Analyzer::default();
    while !changed.is_empty() || !rows.is_empty() {
        let batch = db.transaction()?;
        for (_, gone) in rows.drain() {
            batch.execute("DELETE FROM notes WHERE id = ?", [gone.id])?;
        }
        let mut run = Vec::new();
        while let Some((path, stat, row)) = changed.pop() {
            notes.push(entry(path, stat, take_in(memory, &batch, &mut analyzer, (path, stat, row), &mut run)?));
            if run.len() >= BATCH || is_past(deadline) {
                break;
            }
        }
        postings::add_run(&batch, run)?;
        batch.commit()?;
        if is_past(deadline) {
            break;
        }
    }
    notes.sort_unstable_by_key(|note| note.id);
    let mut complete = changed.is_empty();
    if complete {
        let merging = db.transaction()?;
        complete = postings::merge(&merging, deadline.is_some(), |id| {
            notes.binary_search_by_key(&id, |note| note.id).is_ok()
        })?;
        merging.commit()?;
    }
    notes.extend(changed.into_iter().map(|(path, stat, row)| entry(path, stat, row.unwrap_or_default())));
    notes.sort_by_key(|note| note.id);
    Ok((notes, complete))
}

fn take_in(
    memory: &Memory,
    db: &Connection,
    analyzer: &mut Analyzer,
    (path, stat, old): (&NotePath, &Stat, Option<Row>),
    run: &mut Vec<Posting>,
) -> Result<Row> {
    let is_settled = stat.is_settled_at(Timestamp::now().as_millisecond());
    let bytes = memory.folder.read_file(path).ok();
    let seen = if bytes.is_some() && is_settled { fingerprint(stat) } else { UNSETTLED };
    let bytes = bytes.unwrap_or_default();
    let content = content_hash(&bytes);
    if let Some(old) = old {
        if old.content == content {
            if old.seen != seen {
                db.prepare_cached("UPDATE notes SET seen = ? WHERE id = ?")?.execute(params![seen, old.id])?;
            }
            return Ok(old);
        }
        db.prepare_cached("DELETE FROM notes WHERE id = ?")?.execute([old.id])?;
    }
    let text = searched_text(path, &bytes).unwrap_or_default();
    let Indexed { counts, length, kind, names, turns } = fields::index(analyzer, path, &text);
    let names: Vec<u8> = names.join(&0).into_iter().flat_map(Term::to_le_bytes).collect();
    let (is_clean, stored_turns) =
        (text.as_bytes() == bytes, Vec::from_iter(turns.iter().flat_map(|it| it.to_bytes())));
    let mut insert = db.prepare_cached("INSERT INTO notes VALUES (NULL, ?, ?, ?, ?, ?, ?, ?, ?)")?;
    let id = insert.insert(params![path.as_str(), seen, content, length, kind as u8, names, stored_turns, is_clean])?;
    let id = u32::try_from(id)?;
    run.extend(counts.into_iter().map(|((term, turn), (count, typed))| Posting { term, note: id, turn, count, typed }));
    Ok(Row { id, seen, content, length, kind, names, turns, is_clean })
}

/// Never [`UNSETTLED`].
fn fingerprint(stat: &Stat) -> i64 {
    let mix = |hash: u64, part: u64| (hash.rotate_left(29) ^ part).wrapping_mul(0x9e37_79b9_7f4a_7c15);
    [stat.size, stat.modified.cast_unsigned(), stat.stamp].into_iter().fold(0, mix).cast_signed() | 1
}

/// For a caller that needs the list of notes more than their latest words.
pub fn brief_deadline() -> Instant {
    Instant::now() + Duration::from_millis(150)
}
