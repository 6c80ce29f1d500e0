//! Search. By keyword it is BM25 over whole notes from the index, plus the score of each note's best passage from its file.
//! Captured sessions are scored by their `turns`. With a model, the notes that are nearest in meaning are read too, and `fusion` joins the two measures.

pub mod background;
pub mod embedding;
mod excerpt;
mod fields;
mod fusion;
mod gate;
pub mod index;
mod journal;
pub mod meaning;
pub mod naming;
pub mod passages;
mod postings;
pub mod query;
pub mod sources;
pub mod turns;

use std::cell::LazyCell;
use std::collections::{HashMap, HashSet};

pub use self::gate::Occasion;
use self::index::{IndexSnapshot, IndexedNote};
use self::journal::date_of;
use self::meaning::Nearness;
use self::passages::{Near, Passage, Scorer, idf, saturate};
use self::query::{Query, Vocabulary};
use self::turns::{TurnScorer, TurnsWanted};
use super::language::period::{self, Period};
use super::language::terms::Analyzer;
use super::markdown::links::{Markup, Resolver};
use super::markdown::outline::Outline;
use super::repositories::Project;
use super::session_notes::Skimmed;
use super::settings::Kind;
use super::{Memory, today};

/// This many notes beyond those asked for are read, since a good passage can lift one.
const SPARE_CANDIDATES: usize = 10;
/// Among very long notes the spare ones are not worth their time.
const SPARE_BYTES: usize = 400_000;
/// A spare one is not read if it would not get in even with this many times the score that the index gives it.
const MOST_LIFT: f32 = 2.5;
/// The best few notes are read for a prompt even if they cannot say enough, so that the page can show what was nearest.
const ALWAYS_READ: usize = 2;
const MOST_ROUTING_ROWS: usize = 3;
/// A curated note goes before a conversation if it has this share of what the conversation has of the question.
const AS_GOOD: f32 = 0.7;
/// What is left of the score of a note that another has replaced.
const SUPERSEDED: f32 = 0.3;

pub struct Hit<'a> {
    pub note: &'a IndexedNote,
    /// The whole note, as it may be shown.
    pub text: String,
    pub score: f32,
    /// The best first. Never empty.
    pub passages: Vec<Passage>,
    /// That of a conversation.
    pub project: Option<Project>,
    /// Its name dates it in the days that the query asks about. `None` unless both name a time.
    pub is_of_the_days: Option<bool>,
    /// Its stretch that is nearest in meaning, if it has vectors.
    near: Option<Near>,
}

/// Best first. `snapshot` was taken for the query's terms.
pub fn rank<'a>(
    memory: &Memory,
    query: &Query,
    snapshot: &'a IndexSnapshot,
    limit: usize,
    wanted: TurnsWanted,
) -> Vec<Hit<'a>> {
    let (notes, analyzer) = (&snapshot.notes, &mut query.reader.clone());
    let words: f32 = notes.iter().map(|note| note.length as f32).sum();
    let scorer = Scorer {
        query,
        weights: snapshot
            .holders
            .iter()
            .zip(&query.emphasis)
            .map(|(list, emphasis)| idf(list.len(), notes.len()) * emphasis)
            .collect(),
        vocabulary: Vocabulary::new(snapshot.holders.iter().map(Vec::len), notes.len(), words),
    };
    let usual_length = (words / notes.len() as f32).max(1.0);
    let mut scores = vec![0.0; notes.len()];
    for (list, weight) in snapshot.holders.iter().zip(&scorer.weights) {
        for &(note, count) in list {
            scores[note] += weight * saturate(count as f32, notes[note].length as f32 / usual_length);
        }
    }
    let days = period::question(&query.text, today())
        .and_then(|it| if let Period::Days(days) = it.period { Some(days) } else { None });
    // The order of the candidates foresees what a session's best turn will add.
    let (turns, mut foreseen) = (TurnScorer::new(&scorer, snapshot, wanted, days.as_ref()), vec![0.0; notes.len()]);
    for (session, own, with_turn) in turns.scores() {
        (scores[session], foreseen[session]) = (own, with_turn - own);
    }
    days.iter().for_each(|days| journal::lift(days, notes, &mut scores));
    let rows = routing_rows(memory, analyzer, &scorer, notes, &scores);
    for (&note, (score, _)) in &rows {
        scores[note] += score;
    }

    let mut order: Vec<usize> = (0..notes.len()).filter(|&note| scores[note] > 0.0).collect();
    order.sort_unstable_by(|&a, &b| (scores[b] + foreseen[b]).total_cmp(&(scores[a] + foreseen[a])).then(a.cmp(&b)));
    let nearness = Nearness::to(&query.text, &memory.home, snapshot);
    let mut candidates = leaders(memory, notes, &order, limit, SPARE_CANDIDATES);
    if let Some(nearness) = &nearness {
        candidates.extend(leaders(memory, notes, &nearness.order(notes), limit, SPARE_CANDIDATES / 2));
    }
    candidates.sort_by_key(|&(rank, _)| rank);
    let mut taken = HashSet::new();
    candidates.retain(|&(_, place)| taken.insert(place));
    let (mut hits, mut bytes_read) = (Vec::new(), 0);
    for (rank, place) in candidates {
        if rank >= limit && bytes_read > SPARE_BYTES {
            break;
        }
        let is_out_of_reach = |hit: &&Hit| hit.score > (scores[place] + foreseen[place]) * MOST_LIFT;
        if rank >= limit && nearness.is_none() && hits.iter().filter(is_out_of_reach).count() >= limit {
            continue;
        }
        let note = &notes[place];
        // Its words alone can bring it before the model, unless it has a routing row, a date or a vector.
        let is_judged_by_words = wanted.occasion != Occasion::Search
            && note.turns.is_empty()
            && !rows.contains_key(&place)
            && days.is_none()
            && nearness.is_none();
        if is_judged_by_words && rank >= ALWAYS_READ && !scorer.may_say_enough(snapshot, place) {
            continue;
        }
        let Some(text) = note.shown_text(memory) else { continue };
        bytes_read += if note.turns.is_empty() { text.len() } else { 0 };
        let row = rows.get(&place).map_or("", |(_, row)| row);
        let outline = LazyCell::new(|| Outline::of(&text));
        let near = nearness.as_ref().map_or(Vec::new(), |nearness| nearness.within(note, &outline));
        let session = note.kind.is_conversation().then(|| Skimmed::of(&text));
        let (passages, best) = match session.as_ref().filter(|it| note.kind == Kind::Captured && it.has_turns()) {
            Some(session) => {
                let blocks = if near.is_empty() { Vec::new() } else { outline.blocks() };
                turns.passages(analyzer, (place, note), session, (&near, &blocks))
            }
            None => {
                let passages = scorer.passages(analyzer, note, &outline, row, &near);
                let best = passages.iter().map(|passage| passage.score).fold(0.0, f32::max);
                (passages, best)
            }
        };
        let project = session.and_then(|session| session.project());
        drop(outline);
        if passages.is_empty() {
            continue;
        }
        let standing = match note.kind {
            Kind::Summary => 0.9,
            Kind::Captured => 0.8,
            Kind::Superseded => SUPERSEDED,
            // A row is a pointer, and the note that it points to is the answer.
            _ if !rows.is_empty() && memory.settings.is_routing_note(note.path.as_str()) => 0.4,
            _ => 1.0,
        };
        let score = (scores[place] + best) * standing;
        let is_of_the_days = days.as_ref().zip(date_of(note)).map(|(days, date)| days.contains(&date));
        hits.push(Hit { note, score, text, passages, project, is_of_the_days, near: Near::nearest(&near).cloned() });
    }
    if nearness.is_some() {
        fusion::fuse(&mut hits);
    }
    put_curated_first(&mut hits);
    hits.sort_by(|a, b| {
        b.score
            .total_cmp(&a.score)
            .then(b.note.stat.modified.cmp(&a.note.stat.modified))
            .then(a.note.path.cmp(&b.note.path))
    });
    let beyond = hits.split_off(limit.min(hits.len()));
    if wanted.occasion != Occasion::Search {
        // A prompt is given only what says enough, so notes that do not must not crowd out a conversation that does.
        let room = limit - hits.iter().filter(|hit| hit.note.kind.is_conversation()).count();
        let says_enough = |hit: &Hit| hit.passages.iter().any(|passage| passage.relevance.enough);
        hits.extend(beyond.into_iter().filter(|hit| hit.note.kind.is_conversation() && says_enough(hit)).take(room));
    }
    hits
}

/// The first of `order`, each with its rank. Each sort has its own ranks, or a long history of conversations would crowd
/// the curated notes out.
fn leaders(memory: &Memory, notes: &[IndexedNote], order: &[usize], limit: usize, spare: usize) -> Vec<(usize, usize)> {
    let best = |conversations: bool| {
        let of_sort = order.iter().copied().filter(move |&note| notes[note].kind.is_conversation() == conversations);
        let shown = of_sort.filter(|&note| !memory.hidden.covers(&notes[note].path));
        shown.take(limit.saturating_add(if conversations { spare / 2 } else { spare }))
    };
    best(false).enumerate().chain(best(true).enumerate()).collect()
}

/// A conversation repeats the words of its question, which would otherwise beat the note that holds the answer.
fn put_curated_first(hits: &mut [Hit]) {
    let curated = hits.iter().filter(|hit| !hit.note.kind.is_conversation() && hit.note.kind != Kind::Superseded);
    let curated: Vec<_> = curated.map(|hit| (hit.passages[0].relevance, hit.score)).collect();
    for hit in hits.iter_mut().filter(|hit| hit.note.kind.is_conversation()) {
        let own = hit.passages[0].relevance;
        let rivals = curated.iter().filter(|(other, _)| {
            let as_near = other.closeness.zip(own.closeness).is_none_or(|(other, own)| other >= own * AS_GOOD);
            other.share >= own.share * AS_GOOD && as_near && (other.enough || !own.enough)
        });
        if let Some(rival) = rivals.map(|&(_, score)| score).reduce(f32::max) {
            // Stays under the rival, and keeps conversations in their order.
            hit.score = hit.score.min(rival * (0.9 + 0.09 * hit.score / (hit.score + rival).max(f32::MIN_POSITIVE)));
        }
    }
}

/// The routing note's rows that match best, each with its score, under the place of the note that it points to.
fn routing_rows(
    memory: &Memory,
    analyzer: &mut Analyzer,
    scorer: &Scorer,
    notes: &[IndexedNote],
    scores: &[f32],
) -> HashMap<usize, (f32, String)> {
    let mut routed = HashMap::new();
    let routing = notes
        .iter()
        .zip(scores)
        .find(|(note, score)| **score > 0.0 && memory.settings.is_routing_note(note.path.as_str()));
    let Some((routing, _)) = routing else { return routed };
    let text = memory.shown_text(&routing.path).unwrap_or_default();
    let rows =
        text.lines().map(|row| (scorer.score(&scorer.matches(analyzer, row)), row)).filter(|(score, _)| *score > 0.0);
    let mut rows: Vec<_> =
        rows.map(|(score, row)| (score, row, targets_in(row))).filter(|(.., targets)| !targets.is_empty()).collect();
    rows.sort_by(|a, b| b.0.total_cmp(&a.0));
    for (score, row, targets) in rows.into_iter().take(MOST_ROUTING_ROWS) {
        for target in targets {
            let namesakes =
                notes.iter().map(|note| &note.path).filter(|path| super::markdown::links::may_mean(&target, path));
            let path = Resolver::new(namesakes).resolve(&routing.path, &target);
            if let Some(place) = path.and_then(|path| notes.iter().position(|note| note.path == *path)) {
                routed.entry(place).or_insert((score, row.to_owned()));
            }
        }
    }
    routed
}

/// A row names its note by a link, or by a path in backticks.
fn targets_in(row: &str) -> Vec<String> {
    let row = row.trim_start();
    let markup = Markup::of(&Outline::without_frontmatter(row));
    let paths = markup.inline_code.into_iter().map(|code| row[code].trim_matches('`').to_owned());
    markup.links.into_iter().map(|link| link.target).chain(paths).filter(|target| !target.is_empty()).take(8).collect()
}
