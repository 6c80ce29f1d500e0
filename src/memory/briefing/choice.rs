//! Which of the passages that a search has found are worth a prompt's space, and why the others are not.

use crate::memory::past_sessions::ranking::other_project;
use crate::memory::repositories::Project;
use crate::memory::searching::Hit;
use crate::memory::searching::passages::Passage;
use crate::memory::settings::Kind;
use crate::note::NotePath;
use crate::vault::is_built_in_memory;

pub const MOST_NOTES: usize = 4;
/// A note or a turn that scores less than this share of the best one is left out.
const WEAKEST: f32 = 0.5;

pub struct Considered {
    pub path: NotePath,
    pub passage: String,
    /// The share of the prompt's telling words that the passage has, and its nearness in meaning if a model has read it.
    pub share: f32,
    pub closeness: Option<f32>,
    pub verdict: Verdict,
    /// Those of the prompt that it has. Only a rehearsal fills them in.
    pub words: Vec<String>,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Verdict {
    Given,
    AtStart,
    SaysTooLittle,
    Superseded,
    /// The agent gives it to its own project, and it is no other's.
    BuiltIn,
    /// It is the note of another day than the prompt asks about.
    OfAnotherTime,
    /// The prompt is a chore, or asks about a time, by which sessions are then chosen.
    NoTurnWanted,
    /// Others say more.
    Outranked,
    /// There was no room, or the same words were given in another way.
    LeftOver,
}

pub struct Selection<'a> {
    /// In the order in which they are to be given.
    pub passages: Vec<(&'a Hit<'a>, &'a Passage)>,
    /// Every hit, the best first.
    pub notes: Vec<Considered>,
}

/// `asks` tells whether the prompt is a question. With no `most_turns`, no conversation is chosen.
pub fn choose<'a>(hits: &'a [Hit<'a>], at_hand: &[Project], asks: bool, most_turns: usize) -> Selection<'a> {
    let has_journal = asks && hits.iter().any(|hit| hit.is_of_the_days == Some(true));
    // A question about a day is answered by that day's note, in whatever words.
    let is_enough =
        |hit: &Hit, passage: &Passage| passage.relevance.enough || has_journal && hit.is_of_the_days == Some(true);
    let objection = |hit: &Hit| match () {
        () if hit.note.kind == Kind::Superseded => Some(Verdict::Superseded),
        () if is_built_in_memory(&hit.note.path) => Some(Verdict::BuiltIn),
        () if has_journal && hit.is_of_the_days == Some(false) => Some(Verdict::OfAnotherTime),
        () if !hit.passages.iter().any(|passage| is_enough(hit, passage)) => Some(Verdict::SaysTooLittle),
        () => (most_turns == 0 && hit.note.kind.is_conversation()).then_some(Verdict::NoTurnWanted),
    };
    let relevant = Vec::from_iter(hits.iter().filter(|hit| objection(hit).is_none()));
    let least = relevant.first().map_or(0.0, |best| best.score * WEAKEST);
    let with_passages =
        |hit: &'a Hit<'a>| hit.passages.iter().filter(move |it| is_enough(hit, it)).map(move |it| (hit, it));
    let (sessions, notes): (Vec<&Hit>, Vec<&Hit>) =
        relevant.into_iter().partition(|hit| hit.passages[0].turn.is_some());
    let mut passages =
        Vec::from_iter(notes.into_iter().filter(|hit| hit.score >= least).take(MOST_NOTES).flat_map(with_passages));

    // A session's score is its best turn's, so each other turn of it scores that much less.
    let score = |(hit, turn): &(&Hit, &Passage)| hit.score - (hit.passages[0].with_meaning() - turn.with_meaning());
    let mut turns = Vec::from_iter(sessions.into_iter().flat_map(with_passages).filter(|turn| score(turn) >= least));
    let is_own = |(hit, _): &(&Hit, &Passage)| other_project(hit, at_hand).is_none();
    turns.sort_by(|a, b| is_own(b).cmp(&is_own(a)).then(score(b).total_cmp(&score(a))));
    passages.extend(turns.into_iter().take(most_turns));

    let consider = |hit: &Hit| {
        let is_chosen = passages.iter().any(|(chosen, _)| chosen.note.path == hit.note.path);
        let verdict = objection(hit).unwrap_or(if is_chosen { Verdict::LeftOver } else { Verdict::Outranked });
        let (best, path) = (&hit.passages[0], hit.note.path.clone());
        Considered {
            path,
            passage: best.text(),
            share: best.relevance.share,
            closeness: best.relevance.closeness,
            verdict,
            words: Vec::new(),
        }
    };
    Selection { notes: hits.iter().map(consider).collect(), passages }
}
