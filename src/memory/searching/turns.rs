//! Scores captured sessions by their turns. A session is many subjects in one note, and only one turn answers.
//!
//! The index gives each turn's BM25, for all of it and for the user's own words. The best few of a note are then read,
//! and gain by how close together they have the query's words. The weights were fitted on public conversations:
//! docs/performance.md says how.

use std::collections::BTreeSet;
use std::ops::RangeInclusive;

use foldhash::HashMap;
use jiff::Timestamp;
use jiff::civil::Date;

use super::excerpt::{self, Piece, TurnPieces};
use super::gate::Occasion;
use super::index::{IndexSnapshot, IndexedNote};
use super::passages::{Near, Part, Passage, Scorer, idf, saturate};
use super::query::{Presence, Vocabulary};
use crate::memory::language::terms::Analyzer;
use crate::memory::markdown::outline::Block;
use crate::memory::session_notes::{Skimmed, Turn};
use crate::platform::local_date;

/// A term of the query is in the session's date or in its project's name.
const DATE_OR_PROJECT: f32 = 1.45;
/// The session was on a day that the query names.
const ON_THE_DAY: f32 = 11.8;
/// For a word that only steers a conversation.
const CHATTER: f32 = 0.5;
const IN_TURN: Weights = Weights { all: 0.14, typed: 0.39 };
/// A term counts in a whole session twice: by its rarity among notes, and by its rarity among turns.
const IN_SESSION_BY_NOTES: Weights = Weights { all: 0.24, typed: 0.18 };
const IN_SESSION_BY_TURNS: Weights = Weights { all: 0.05, typed: 0.13 };
const IN_WINDOW: f32 = 0.32;
const IN_SENTENCE: f32 = 0.37;
const NEAR_PAIR: f32 = 0.4;
const ADJACENT_PAIR: f32 = 1.63;
/// In a chat of short turns a subject goes on into the next one. After a longer turn than `SHORT_TURN` that counts less.
const NEXT_TURN: f32 = 0.93;
/// A turn's score after reading is about this many times what the index gave it.
const ON_READING: f32 = 3.5;

/// For the BM25 of all the words, and for that of the user's own.
struct Weights {
    all: f32,
    typed: f32,
}

impl Weights {
    fn of(&self, all: f32, typed: f32) -> f32 {
        self.all * all + self.typed * typed
    }
}

/// In words.
const WINDOW: usize = 60;
const NEAR: usize = 8;
const ADJACENT: usize = 2;
const SHORT_TURN: f32 = 100.0;
/// Each session's best turn is read, and of all their other turns the most promising, up to this length together.
const FURTHER_READING: usize = 5_000;

const TURNS_READ_IN_A_NOTE: usize = 4;

/// What a search wants of captured turns.
#[derive(Clone, Copy)]
pub struct TurnsWanted<'a> {
    pub occasion: Occasion,
    /// In characters.
    pub excerpt: usize,
    /// The asking session's own note, and since when its turns are in the model's context.
    pub in_context: Option<(&'a crate::note::NotePath, Timestamp)>,
}

pub struct TurnScorer<'a> {
    scorer: &'a Scorer<'a>,
    wanted: TurnsWanted<'a>,
    /// By term, from its rarity among turns, or among those and the other notes if it is rarer there.
    weights: Vec<f32>,
    vocabulary: Vocabulary,
    /// By the note's place.
    sessions: HashMap<usize, Indexed>,
}

/// What the index says of one session.
#[derive(Default)]
struct Indexed {
    whole: f32,
    /// Those that have any of the terms, the best first.
    turns: Vec<Worded>,
    /// How many of them after the first are read.
    further: usize,
}

/// What the index says of one turn.
#[derive(Clone, Copy, Default)]
struct Worded {
    number: usize,
    score: f32,
    /// What the next turn adds. It counts for the session, and not for which turn is quoted.
    from_next: f32,
}

impl Worded {
    fn foreseen(&self) -> f32 {
        self.score * ON_READING + self.from_next
    }
}

impl<'a> TurnScorer<'a> {
    pub fn new(
        scorer: &'a Scorer,
        snapshot: &IndexSnapshot,
        wanted: TurnsWanted<'a>,
        days: Option<&RangeInclusive<Date>>,
    ) -> Self {
        let notes = &snapshot.notes;
        let (mut sessions, mut turns, mut words, mut typed) = (0.0, 0, 0.0, 0.0);
        for note in notes.iter().filter(|note| !note.turns.is_empty()) {
            let (own_words, own_typed) = note.words_in_turns();
            (sessions, turns, words, typed) =
                (sessions + 1.0, turns + note.turns.len(), words + own_words, typed + own_typed);
        }
        let in_turns = |term: usize| snapshot.in_sessions[term].iter().filter(|it| it.turn.is_some()).count();
        let terms = 0..scorer.weights.len();
        let emphasis = |term: usize| if scorer.query.is_chatter[term] { CHATTER } else { 1.0 };
        // Among a few turns alone no word is rare, and a vault's first sessions would lose to any note with one word of the query.
        let is_other_note = |place: usize| notes[place].turns.is_empty();
        let texts = turns + (0..notes.len()).filter(|&place| is_other_note(place)).count();
        let in_texts =
            |term: usize| in_turns(term) + snapshot.holders[term].iter().filter(|it| is_other_note(it.0)).count();
        let rarity = |term: usize| idf(in_turns(term), turns).max(idf(in_texts(term), texts));
        let weights = Vec::from_iter(terms.clone().map(|it| rarity(it) * scorer.query.emphasis[it] * emphasis(it)));
        let of_turn =
            |count: u32, length: u16, all: f32| saturate(count as f32, f32::from(length) * turns as f32 / all.max(1.0));
        let of_note = |count: u32, length: f32, all: f32| saturate(count as f32, length * sessions / all.max(1.0));

        let (mut wholes, mut by_turn) =
            (HashMap::<usize, f32>::default(), HashMap::<(usize, usize), (f32, f32)>::default());
        for term in terms.clone() {
            for in_note in snapshot.in_sessions[term].chunk_by(|one, next| one.note == next.note) {
                let (place, mut counts) = (in_note[0].note, (0, 0));
                let whole = wholes.entry(place).or_default();
                for holding in in_note {
                    let Some((number, turn)) = holding.turn.and_then(|it| Some((it, notes[place].turns.get(it)?)))
                    else {
                        // The session's date or project.
                        *whole += DATE_OR_PROJECT * scorer.weights[term];
                        continue;
                    };
                    counts = (counts.0 + holding.count, counts.1 + holding.typed);
                    let (all, by_user) = by_turn.entry((place, number)).or_default();
                    *all += weights[term] * of_turn(holding.count, turn.words, words);
                    *by_user += weights[term] * of_turn(holding.typed, turn.typed, typed);
                }
                let (own_words, own_typed) = notes[place].words_in_turns();
                let (all, by_user) = (of_note(counts.0, own_words, words), of_note(counts.1, own_typed, typed));
                *whole += scorer.weights[term] * emphasis(term) * IN_SESSION_BY_NOTES.of(all, by_user)
                    + weights[term] * IN_SESSION_BY_TURNS.of(all, by_user);
            }
        }
        for (place, whole) in wholes.iter_mut().filter(|_| days.is_some()) {
            let dates = notes[*place].turns.iter().map(|turn| local_date(turn.time));
            *whole += ON_THE_DAY
                * dates.zip(days.into_iter().cycle()).map(|(date, days)| nearness(date, days)).fold(0.0, f32::max);
        }
        let mut sessions: HashMap<usize, Indexed> = wholes
            .into_iter()
            .map(|(place, whole)| {
                (place, Indexed { whole: whole * wanted.occasion.weight_of_session(), ..Indexed::default() })
            })
            .collect();
        for (&(place, number), &(all, by_user)) in &by_turn {
            let turn = notes[place].turns[number];
            if !wanted.is_in_context(&notes[place], turn.time) {
                let next = by_turn.get(&(place, number + 1)).map_or(0.0, |(all, _)| *all);
                let shortness = (SHORT_TURN / f32::from(turn.words)).min(1.0);
                let from_next = NEXT_TURN * shortness * next * wanted.occasion.weight_of_session();
                sessions.entry(place).or_default().turns.push(Worded {
                    number,
                    score: IN_TURN.of(all, by_user),
                    from_next,
                });
            }
        }
        // Of two turns that match alike, the later one stands.
        let best_first = |a: &Worded, b: &Worded| b.score.total_cmp(&a.score).then(b.number.cmp(&a.number));
        sessions.values_mut().for_each(|it| it.turns.sort_by(best_first));
        plan_reading(&mut sessions, notes);
        let all_words = notes.iter().map(|note| note.length as f32).sum();
        Self { scorer, wanted, weights, vocabulary: Vocabulary::new(terms.map(in_turns), turns, all_words), sessions }
    }

    /// For each session that has any of the terms: its own score, and that with what its best turn is likely to add.
    pub fn scores(&self) -> impl Iterator<Item = (usize, f32, f32)> {
        let best = |session: &Indexed| {
            session.turns.iter().take(TURNS_READ_IN_A_NOTE).map(Worded::foreseen).fold(0.0, f32::max)
        };
        self.sessions.iter().map(move |(place, session)| (*place, session.whole, session.whole + best(session)))
    }

    /// Excerpts of the best turns, the best first, and what they add to the session's score. `near` are the note's stretches
    /// that have vectors, among its `blocks`.
    pub fn passages(
        &self,
        analyzer: &mut Analyzer,
        (place, note): (usize, &IndexedNote),
        session: &Skimmed,
        (near, blocks): (&[Near], &[Block]),
    ) -> (Vec<Passage>, f32) {
        let turn_of = |near: &Near| session.number_at(blocks.get(near.blocks.start)?.at.start);
        let is_wanted = |turn: &Turn| !turn.is_forgotten() && !self.wanted.is_in_context(note, turn.time);
        let unworded = Indexed::default();
        let indexed = self.sessions.get(&place).unwrap_or(&unworded);
        let mut chosen = Vec::from_iter(indexed.turns.iter().take(1 + indexed.further).map(|turn| turn.number));
        // With no word in any turn it was found by its date, its project or its meaning.
        let first_wanted = || indexed.turns.is_empty().then(|| session.turns().position(|turn| is_wanted(&turn)))?;
        let other = Near::nearest(near).and_then(turn_of).or_else(first_wanted);
        chosen.extend(other.filter(|number| !chosen.contains(number)));

        let (mut passages, mut best) = (Vec::new(), 0.0_f32);
        for (number, turn) in chosen.into_iter().filter_map(|it| Some((it, session.turn(it).filter(is_wanted)?))) {
            let closeness =
                near.iter().filter(|it| turn_of(it) == Some(number)).map(|it| it.closeness).reduce(f32::max);
            let worded = indexed.turns.iter().copied().find(|it| it.number == number).unwrap_or_default();
            let passage = self.passage(analyzer, &turn, worded.score, closeness);
            best = best.max(passage.score + worded.from_next);
            passages.push(passage);
        }
        passages.sort_by(|a, b| b.with_meaning().total_cmp(&a.with_meaning()));
        (passages, best)
    }

    fn passage(&self, analyzer: &mut Analyzer, turn: &Turn, indexed: f32, closeness: Option<f32>) -> Passage {
        let pieces = TurnPieces::of(turn, analyzer, self.scorer.query);
        let (text, shown) = excerpt::best(turn, &pieces, &self.weights, self.wanted.excerpt);
        // What is given must say enough. A long turn has most words somewhere by chance.
        let mut presence = vec![Presence::Absent; self.weights.len()];
        shown.into_iter().for_each(|place| presence[place] = Presence::Text);
        Passage {
            parts: vec![Part { text, follows: false, answers: true }],
            score: indexed + self.togetherness(&pieces),
            relevance: self.scorer.query.relevance_of_turn(
                &self.vocabulary,
                &presence,
                closeness,
                self.wanted.occasion,
            ),
            turn: Some(turn.time),
        }
    }

    /// For the most that one window and one sentence have of the query, for its words that stand near each other, and for
    /// those that follow each other as they do in the query.
    fn togetherness(&self, pieces: &TurnPieces) -> f32 {
        let found = Vec::from_iter(pieces.all().flat_map(|piece| &piece.found));
        let in_sentence = |piece: &Piece| -> f32 {
            BTreeSet::from_iter(piece.found.iter().map(|it| it.place)).into_iter().map(|it| self.weights[it]).sum()
        };
        let best_sentence = pieces.all().map(in_sentence).fold(0.0, f32::max);
        let (mut near, mut adjacent, mut best_window) = (BTreeSet::new(), BTreeSet::new(), 0.0_f32);
        for (at, first) in found.iter().enumerate() {
            let mut in_window = Vec::new();
            for next in found[at..].iter().take_while(|next| next.position - first.position < WINDOW) {
                in_window.extend((!in_window.contains(&next.place)).then_some(next.place));
                let (pair, distance) = ([first.place, next.place], next.position - first.position);
                if first.is_word && next.is_word && first.place != next.place && distance <= NEAR {
                    near.insert([pair[0].min(pair[1]), pair[0].max(pair[1])]);
                    adjacent
                        .extend((distance <= ADJACENT && self.scorer.query.bigrams.contains(&pair)).then_some(pair));
                }
            }
            best_window = best_window.max(in_window.into_iter().map(|place| self.weights[place]).sum());
        }
        let weigh = |pairs: BTreeSet<[usize; 2]>| -> f32 {
            pairs.iter().map(|&[a, b]| self.weights[a].min(self.weights[b])).sum()
        };
        IN_WINDOW * best_window
            + IN_SENTENCE * best_sentence
            + NEAR_PAIR * weigh(near)
            + ADJACENT_PAIR * weigh(adjacent)
    }
}

/// Spends [`FURTHER_READING`], which bounds what long turns cost beyond each session's best.
fn plan_reading(sessions: &mut HashMap<usize, Indexed>, notes: &[IndexedNote]) {
    let mut further = Vec::new();
    for (&place, session) in sessions.iter() {
        let turns = session.turns.iter().take(TURNS_READ_IN_A_NOTE).skip(1);
        further.extend(turns.map(|turn| (session.whole + turn.foreseen(), place, turn.number)));
    }
    further.sort_unstable_by(|a, b| b.0.total_cmp(&a.0).then((b.1, b.2).cmp(&(a.1, a.2))));
    let mut words = 0;
    for (_, place, number) in further {
        words += usize::from(notes[place].turns[number].words);
        if words > FURTHER_READING {
            break;
        }
        sessions.entry(place).or_default().further += 1;
    }
}

/// From 0 to 1. People speak of a day on the day itself, in the next few, and on its eve.
fn nearness(date: Date, days: &RangeInclusive<Date>) -> f32 {
    let after = date.duration_since(date.clamp(*days.start(), *days.end())).as_hours() / 24;
    match after {
        0 => 1.0,
        1 => 0.8,
        -1 | 2 => 0.5,
        3 => 0.3,
        _ => 0.0,
    }
}

impl TurnsWanted<'_> {
    fn is_in_context(&self, note: &IndexedNote, time: Timestamp) -> bool {
        self.in_context.is_some_and(|(own, since)| *own == note.path && time >= since)
    }
}
