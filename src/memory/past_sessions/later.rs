//! Later turns overrule earlier ones, so a recalled turn brings along a later one that names the same rare things.
//!
//! The index knows each turn's words, its time and whether it reverses something. Only the turn that is found is read.

use std::collections::HashMap;

use jiff::Timestamp;

use crate::memory::Memory;
use crate::memory::language::keywords::{Keyword, keywords};
use crate::memory::language::terms::Analyzer;
use crate::memory::quoting::frame;
use crate::memory::repositories::{Project, is_same_place};
use crate::memory::searching::index::{IndexSnapshot, IndexedNote, TurnLookup};
use crate::memory::searching::sources::Recalled;
use crate::memory::session_notes::{Skimmed, Turn};

/// A word is rare if at most this many turns have it.
const RARE: usize = 4;
/// What a project has chosen is soon named in many of its turns.
const RARE_FOR_A_NAME: usize = 12;
const MOST_KEYWORDS: usize = 40;
const MOST_NOTES_READ: usize = 3;
/// A decision may be reversed, and the new one again.
const MOST_STEPS: usize = 3;
/// In characters.
const QUOTED: usize = 260;

struct LaterTurn<'a> {
    note: &'a IndexedNote,
    turn: Turn,
    reverses: bool,
}

/// Adds to each row of a captured turn what its project has said of the same things since.
pub fn add_later_words(memory: &Memory, snapshot: &IndexSnapshot, rows: &mut [Recalled]) {
    let has_turns = rows.iter().any(|row| row.turn.is_some());
    let Some(index) = has_turns.then(|| TurnLookup::open(memory, snapshot)).flatten() else { return };
    let mut search = LaterSearch { memory, snapshot, index, analyzer: Analyzer::default() };
    rows.iter_mut().for_each(|row| add_later_word(&mut search, row));
}

struct LaterSearch<'a> {
    memory: &'a Memory,
    snapshot: &'a IndexSnapshot,
    index: TurnLookup<'a>,
    analyzer: Analyzer,
}

fn add_later_word(search: &mut LaterSearch, row: &mut Recalled) {
    let Some(time) = row.turn else { return };
    let (mut chain, mut from) = (Vec::new(), (time, row.text.clone()));
    while chain.len() < MOST_STEPS
        && let Some(found) =
            later_turn(search, row.project.as_ref(), &from).filter(|it| it.reverses || chain.is_empty())
    {
        from = (found.turn.time, found.turn.excerpt(QUOTED));
        chain.push(found);
    }
    // The last word, and the one before, which may be what ties it to the row.
    for LaterTurn { note, turn, .. } in &chain[chain.len().saturating_sub(2)..] {
        let said = frame::abridged(&turn.excerpt(QUOTED), usize::MAX);
        row.caveats.push(format!("a later turn on the same things, in {}, may overrule this. {said}", note.path));
    }
}

/// `text` is what is quoted of the turn of that time.
fn later_turn<'a>(
    LaterSearch { memory, snapshot, index, analyzer }: &mut LaterSearch<'a>,
    project: Option<&Project>,
    (time, text): &(Timestamp, String),
) -> Option<LaterTurn<'a>> {
    let mut own = keywords(analyzer, text.split_once(": ").map_or(text, |(_, said)| said));
    own.retain(|keyword| !keyword.is_everyday());
    own.sort_by_key(|keyword| !keyword.is_name);
    own.truncate(MOST_KEYWORDS);
    let terms = Vec::from_iter(own.iter().map(|keyword| keyword.term));
    let holdings = index.turns_with(&terms, RARE_FOR_A_NAME + 1);
    let mut scores = HashMap::<(usize, usize), f32>::new();
    for (word, holdings) in own.iter().zip(&holdings) {
        // The user takes a thing up again. An answer names many in passing.
        for holding in holdings.iter().filter(|holding| holding.typed > 0) {
            holding
                .turn
                .into_iter()
                .for_each(|turn| *scores.entry((holding.note, turn)).or_default() += weight(word, holdings.len()));
        }
    }
    let scored = scores.into_iter().filter_map(|((note, number), shared)| {
        let (note, turn) = (&snapshot.notes[note], snapshot.notes[note].turns.get(number)?);
        let score = shared * if turn.reverses { 2.0 } else { 1.0 };
        (turn.time > *time && score >= 1.0).then_some((score, turn, note, number))
    });
    let mut scored = Vec::from_iter(scored);
    scored.sort_by(|a, b| b.0.total_cmp(&a.0).then(b.1.time.cmp(&a.1.time)));
    scored.into_iter().take(MOST_NOTES_READ).find_map(|(_, indexed, note, number)| {
        let text = note.shown_text(memory)?;
        let session = Some(Skimmed::of(&text)).filter(|it| is_same_place(it.project().as_ref(), project))?;
        Some(LaterTurn { note, turn: session.turn(number)?, reverses: indexed.reverses })
    })
}

/// One rare name ties two turns together, and so do several rare words. A turn that reverses something needs half of that.
fn weight(word: &Keyword, turns: usize) -> f32 {
    match (word.is_name, turns <= RARE) {
        (true, true) => 1.0,
        (true, false) if turns <= RARE_FOR_A_NAME => 0.5,
        (false, true) if word.is_pair => 0.3,
        (false, true) => 0.5,
        _ => 0.0,
    }
}
