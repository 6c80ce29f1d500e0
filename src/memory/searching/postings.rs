//! Which notes hold which terms, as sorted runs of small blocks in SQLite.
//!
//! A run is never changed. A note that is edited gets a new id in a new run, and merging drops the old id.

use anyhow::{Context, Result, ensure};
use prost::encoding::{decode_varint, encode_varint};
use rusqlite::{Connection, params};
use xxhash_rust::xxh3::xxh3_64;

use crate::memory::language::terms::Term;

pub const SCHEMA: &str = "
    CREATE TABLE runs (id INTEGER PRIMARY KEY, postings INTEGER NOT NULL);
    CREATE TABLE blocks (key INTEGER PRIMARY KEY, data BLOB NOT NULL);";

/// Three blocks fit a page.
const BLOCK_BYTES: usize = 1200;
const MOST_RUNS: usize = 8;
/// The postings that merge in a few milliseconds.
const QUICK_MERGE: i64 = 100_000;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Posting {
    pub term: Term,
    pub note: u32,
    /// Of a captured session, each turn has its own postings. 0 is the note itself, and 1 its first turn.
    pub turn: u32,
    pub count: u32,
    /// How many of those times are in the user's own words.
    pub typed: u32,
}

pub fn add_run(db: &Connection, mut postings: Vec<Posting>) -> Result<()> {
    if postings.is_empty() {
        return Ok(());
    }
    // The stable sort is the fast one for a merge, whose input is a few sorted stretches.
    postings.sort();
    db.execute("INSERT INTO runs (postings) VALUES (?)", [postings.len() as i64])?;
    let run = db.last_insert_rowid();
    let mut insert = db.prepare("INSERT INTO blocks VALUES (?, ?)")?;
    let mut lists = postings.chunk_by(|a, b| a.term == b.term).peekable();
    let (mut block, mut last_term) = (Vec::new(), 0);
    while let Some(list) = lists.next() {
        encode_varint(u64::from(list[0].term - last_term), &mut block);
        let encoded = encode(list);
        encode_varint(encoded.len() as u64, &mut block);
        block.extend(encoded);
        last_term = list[0].term;
        if block.len() >= BLOCK_BYTES || lists.peek().is_none() {
            block.extend(xxh3_64(&block).to_le_bytes());
            insert.execute(params![key(run, last_term), block])?;
            (block, last_term) = (Vec::new(), 0);
        }
    }
    Ok(())
}

/// For each term, what `keep` makes of its postings, up to `most` of them. It also sees those of notes that are gone.
pub fn lookup<T>(
    db: &Connection,
    terms: &[Term],
    most: usize,
    keep: impl Fn(Posting) -> Option<T>,
) -> Result<Vec<Vec<T>>> {
    // One transaction, since each takes and checks the file's locks.
    let _reading = db.unchecked_transaction()?;
    let runs = runs(db)?;
    let mut select = db.prepare_cached("SELECT data FROM blocks WHERE key BETWEEN ? AND ? ORDER BY key LIMIT 1")?;
    let of_term = |&term: &Term| {
        let mut kept = Vec::new();
        for &(run, _) in &runs {
            let mut rows = select.query([key(run, term), key(run, Term::MAX)])?;
            let Some(block) = rows.next()? else { continue };
            if let Some((_, list)) = lists_in(block.get_ref(0)?.as_blob()?)?.find(|(listed, _)| *listed == term) {
                kept.extend(decode(term, list).filter_map(&keep).take(most - kept.len()));
            }
        }
        Ok(kept)
    };
    terms.iter().map(of_term).collect()
}

/// Joins the small runs once there are many. A run that dwarfs them is left alone, so a large merge is rare.
/// False if one is due and too large for a caller in a hurry.
pub fn merge(db: &Connection, hurried: bool, is_live: impl Fn(u32) -> bool) -> Result<bool> {
    let mut runs = runs(db)?;
    if runs.len() <= MOST_RUNS {
        return Ok(true);
    }
    while runs.len() > 2 && runs[0].1 > 2 * runs[1..].iter().map(|&(_, size)| size).sum::<i64>() {
        runs.remove(0);
    }
    if hurried && runs.iter().map(|&(_, size)| size).sum::<i64>() > QUICK_MERGE {
        return Ok(false);
    }
    let mut postings = Vec::new();
    for (run, _) in runs {
        let keys = [key(run, 0), key(run, Term::MAX)];
        let mut select = db.prepare("SELECT data FROM blocks WHERE key BETWEEN ? AND ? ORDER BY key")?;
        for block in select.query_map(keys, |row| row.get::<_, Vec<u8>>(0))? {
            let block = block?;
            let all = lists_in(&block)?.flat_map(|(term, list)| decode(term, list));
            postings.extend(all.filter(|posting| is_live(posting.note)));
        }
        db.execute("DELETE FROM blocks WHERE key BETWEEN ? AND ?", keys)?;
        db.execute("DELETE FROM runs WHERE id = ?", [run])?;
    }
    add_run(db, postings)?;
    Ok(true)
}

/// Ids and sizes, largest first.
fn runs(db: &Connection) -> rusqlite::Result<Vec<(i64, i64)>> {
    let mut select = db.prepare_cached("SELECT id, postings FROM runs ORDER BY postings DESC")?;
    select.query_map([], |row| Ok((row.get(0)?, row.get(1)?)))?.collect()
}

/// A block is filed under its run and its last term.
fn key(run: i64, term: Term) -> i64 {
    run << Term::BITS | i64::from(term)
}

/// Each term of a block, with its encoded postings. These have their length before them, so a reader skips other terms'.
fn lists_in(block: &[u8]) -> Result<impl Iterator<Item = (Term, &[u8])>> {
    let (mut bytes, sum) = block.split_last_chunk().context("a block is cut short")?;
    ensure!(xxh3_64(bytes).to_le_bytes() == *sum, "a block is damaged");
    let mut term = 0;
    Ok(std::iter::from_fn(move || {
        term += decode_varint(&mut bytes).ok()? as Term;
        let length = decode_varint(&mut bytes).ok()? as usize;
        Some((term, bytes.split_off(..length)?))
    }))
}

fn encode(list: &[Posting]) -> Vec<u8> {
    let (mut bytes, mut last_note) = (Vec::new(), 0);
    for posting in list {
        encode_varint(u64::from(posting.note - last_note), &mut bytes);
        encode_varint(u64::from(posting.count) << 1 | u64::from(posting.turn > 0), &mut bytes);
        if posting.turn > 0 {
            [posting.turn, posting.typed].into_iter().for_each(|it| encode_varint(it.into(), &mut bytes));
        }
        last_note = posting.note;
    }
    bytes
}

fn decode(term: Term, mut bytes: &[u8]) -> impl Iterator<Item = Posting> {
    let mut note = 0;
    let mut number = move || (!bytes.is_empty()).then(|| decode_varint(&mut bytes).ok())?;
    std::iter::from_fn(move || {
        note += number()? as u32;
        let count = number()?;
        let [turn, typed] = if count & 1 == 0 { [0; 2] } else { [number()?, number()?] };
        Some(Posting { term, note, turn: turn as u32, count: (count >> 1) as u32, typed: typed as u32 })
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn runs_and_merges_keep_exactly_the_live_postings() {
        let db = Connection::open_in_memory().unwrap();
        db.execute_batch(SCHEMA).unwrap();
        let mut random = fastrand::Rng::with_seed(7);
        let terms: Vec<Term> = (0..900).map(|_| random.u32(..)).chain([0, Term::MAX]).collect();
        let is_live = |note: u32| !note.is_multiple_of(3);
        let mut all = Vec::new();
        for note in 1..60 {
            let held = terms.iter().filter(|_| random.u32(..note) < 2);
            let run: Vec<_> = held
                .map(|&term| Posting { term, note, turn: note % 4, count: note * 9, typed: note % 4 * 2 })
                .collect();
            all.extend(run.clone());
            add_run(&db, run).unwrap();
            assert!(merge(&db, false, is_live).unwrap());
            assert!(runs(&db).unwrap().len() <= MOST_RUNS);
        }
        let live = |mut postings: Vec<Posting>| {
            postings.retain(|posting| is_live(posting.note));
            postings.sort();
            postings
        };
        assert_eq!(live(lookup(&db, &terms, usize::MAX, Some).unwrap().concat()), live(all));
        assert_eq!(lookup(&db, &terms, 2, Some).unwrap().iter().map(Vec::len).max(), Some(2));

        db.execute("UPDATE blocks SET data = zeroblob(length(data))", []).unwrap();
        assert!(lookup(&db, &terms, usize::MAX, Some).is_err());
    }
}
