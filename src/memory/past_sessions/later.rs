//! Later turns overrule earlier ones, so a recalled turn brings along a later one that names the same rare things.

use std::collections::HashMap;

use anyhow::Result;

use super::note::{Conversation, Turn};
use crate::memory::language::keywords::{self, Keyword, keywords};
use crate::memory::language::phrases::{has, plain};
use crate::memory::language::terms::{Analyzer, Term};
use crate::memory::projects::repository::is_same_place;
use crate::memory::quoting::frame;
use crate::memory::quoting::sources::Recalled;
use crate::memory::searching::index::{self, IndexSnapshot};
use crate::memory::settings::Kind;
use crate::memory::{Memory, local_date, modified_on};
use crate::note::NotePath;

const REVERSES: &str = "instead|no longer|anymore|switch*|moved|move to|move it|moving|migrat*|replac*|drop|dropp*|revert*|\
    roll back|rolled back|abandon*|scrap*|ditch*|remov*|changed|change to|change it|after all|actually|rather|go back|gave up|\
    вместо|больше не|перее*|перей*|переш*|перен*|перевел*|замен*|отказ*|откаж*|откат*|отмен*|убра*|убер*|удал*|передума*|все-таки|\
    改用|改成|改为|换成|换到|换回|换掉|搬到|迁移|迁到|不再|不用|放弃|弃用|删掉|去掉|取消|撤销|回滚|替换|还是用";
/// A word is rare if at most this many notes have it, or in a large vault one in fifty.
const RARE: usize = 4;
const MOST_KEYWORDS: usize = 80;
const MOST_NOTES_READ: usize = 8;
/// A decision may be reversed, and the new one again.
const MOST_STEPS: usize = 3;
/// In characters.
const QUOTED: usize = 320;

#[derive(Clone)]
struct LaterTurn {
    path: NotePath,
    turn: Turn,
    reverses: bool,
}

/// Adds to a row of a captured session what its project has said of the same things since.
pub fn add_later_word(memory: &Memory, row: &mut Recalled) -> Result<()> {
    if !row.captured {
        return Ok(());
    }
    let session = Conversation::read(&memory.shown_text(&row.path).unwrap_or_default());
    let is_quoted = |turn: &&Turn| {
        let said = if turn.answered.is_empty() { turn.asked.last() } else { Some(&turn.answered) };
        said.and_then(|said| said.lines().last()).is_some_and(|conclusion| row.text.contains(conclusion.trim()))
    };
    let Some(turn) = session.remembered().find(is_quoted) else { return Ok(()) };
    let (mut chain, mut from) = (Vec::new(), turn.clone());
    while chain.len() < MOST_STEPS
        && let Some(found) = later_turn(memory, &session, &from)?.filter(|found| found.reverses || chain.is_empty())
    {
        from = found.turn.clone();
        chain.push(found);
    }
    // The last word, and the one before, which may be what ties it to the row.
    for LaterTurn { path, turn, .. } in &chain[chain.len().saturating_sub(2)..] {
        let said = frame::abridged(&turn.excerpt(QUOTED), usize::MAX);
        row.caveats.push(format!("a later turn on the same things, in {path}, may overrule this. {said}"));
    }
    Ok(())
}

fn later_turn(memory: &Memory, session: &Conversation, turn: &Turn) -> Result<Option<LaterTurn>> {
    let analyzer = &mut Analyzer::default();
    let mut own = keywords(analyzer, &turn.said());
    own.retain(|keyword| !keyword.everyday);
    own.sort_by_key(|keyword| !keyword.is_name);
    own.truncate(MOST_KEYWORDS);
    let terms: Vec<Term> = own.iter().map(|keyword| keyword.term).collect();
    let snapshot = index::snapshot(memory, &terms, Some(index::brief_deadline()))?;
    let weights: Vec<f32> = own
        .iter()
        .zip(&snapshot.holders)
        .map(|(word, holders)| weight(word, holders.len(), snapshot.notes.len()))
        .collect();

    let mut best: Option<(f32, LaterTurn)> = None;
    for path in candidates(&snapshot, &weights, turn) {
        let other = Conversation::read(&memory.shown_text(path).unwrap_or_default());
        if !is_same_place(other.project.as_ref(), session.project.as_ref()) {
            continue;
        }
        // Release 0.1 kept only minutes, so within a note the order decides.
        let is_later = |later: &&Turn| {
            later.time > turn.time
                || later.time == turn.time && other.session == session.session && later.at.start > turn.at.start
        };
        for later in other.remembered().filter(is_later).filter(|later| later.said() != turn.said()) {
            let said = later.said();
            let held = keywords::terms(analyzer, &said);
            let shared: f32 =
                terms.iter().zip(&weights).filter(|(term, _)| held.contains(term)).map(|(_, weight)| weight).sum();
            let reverses = has(&plain(&said[..said.floor_char_boundary(4 * QUOTED)]), REVERSES);
            let score = shared * if reverses { 2.0 } else { 1.0 };
            if score >= 1.0 && best.as_ref().is_none_or(|(most, found)| (score, later.time) > (*most, found.turn.time))
            {
                best = Some((score, LaterTurn { path: path.clone(), turn: later.clone(), reverses }));
            }
        }
    }
    Ok(best.map(|(_, found)| found))
}

/// One rare name ties two turns together, and so do two rare words. A turn that reverses something needs half of that.
fn weight(word: &Keyword, holders: usize, notes: usize) -> f32 {
    let rare = RARE.max(notes / 50);
    match (word.is_name, holders) {
        (true, holders) if holders <= rare => 1.0,
        // What a project has chosen is soon named in many of its sessions.
        (true, holders) if holders <= rare * 5 => 0.5,
        (false, holders) if holders <= rare => {
            if word.is_pair {
                0.3
            } else {
                0.5
            }
        }
        _ => 0.0,
    }
}

/// The sessions that have most of the turn's rare words, and were written to on its day or since.
fn candidates<'a>(snapshot: &'a IndexSnapshot, weights: &[f32], turn: &Turn) -> Vec<&'a NotePath> {
    let mut scores: HashMap<usize, f32> = HashMap::new();
    for (holders, weight) in snapshot.holders.iter().zip(weights).filter(|(_, weight)| **weight > 0.0) {
        holders.iter().for_each(|(note, _)| *scores.entry(*note).or_default() += weight);
    }
    let scored = scores.into_iter().map(|(note, score)| (&snapshot.notes[note], score));
    let mut scored: Vec<_> = scored
        .filter(|(note, _)| note.kind == Kind::Captured && modified_on(note.modified) >= local_date(turn.time))
        .collect();
    scored.sort_by(|a, b| b.1.total_cmp(&a.1).then(b.0.modified.cmp(&a.0.modified)));
    scored.into_iter().take(MOST_NOTES_READ).map(|(note, _)| &note.path).collect()
}
