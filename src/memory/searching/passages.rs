//! Finds, within one note, the passages that answer a query.

use std::collections::BTreeSet;
use std::ops::Range;

use jiff::Timestamp;

use super::gate::Relevance;
use super::index::{IndexSnapshot, IndexedNote};
use super::query::{Presence, Query, Vocabulary};
use super::{fields, fusion};
use crate::memory::language::script::Script;
use crate::memory::language::terms::{Analyzer, Form};
use crate::memory::markdown::fact_lines;
use crate::memory::markdown::outline::{Block, Outline};

const BLOCKS_IN_A_PASSAGE: usize = 3;
/// In words.
const CLOSE: usize = 3;
const TYPICAL_PASSAGE_WORDS: f32 = 100.0;
/// A note of up to this many characters is given whole.
const SHORT_NOTE: usize = 1_000;
/// A second passage is given if it scores this share of the first.
const RUNNER_UP: f32 = 0.75;

/// A query, with what the index knows of its terms.
pub struct Scorer<'a> {
    pub query: &'a Query,
    pub weights: Vec<f32>,
    pub vocabulary: Vocabulary,
}

/// A block of the note's own text.
#[derive(Clone, Debug)]
pub struct Part {
    /// With the line ends that join it to the part before, if that is its neighbour in the note.
    pub text: String,
    pub follows: bool,
    /// False for what is only there as context.
    pub answers: bool,
}

#[derive(Clone, Debug, Default)]
pub struct Passage {
    pub parts: Vec<Part>,
    pub score: f32,
    pub relevance: Relevance,
    /// The time of the captured turn that it is an excerpt of.
    pub turn: Option<Timestamp>,
}

impl Passage {
    /// Its score with what its nearness in meaning is worth.
    pub fn with_meaning(&self) -> f32 {
        self.score + fusion::POINTS * self.relevance.closeness.unwrap_or(0.0).max(0.0)
    }

    pub fn text(&self) -> String {
        join(&self.parts)
    }
}

/// A stretch of a note that has a vector, and how near that is to the query's.
#[derive(Clone, Debug)]
pub struct Near {
    /// Places among the note's blocks.
    pub blocks: Range<usize>,
    pub script: Script,
    /// About 0 for an unrelated text, and 1 for an equal one.
    pub closeness: f32,
    /// The same, less what all stretches of its script have over the others.
    pub fair: f32,
}

impl Near {
    pub fn nearest(all: &[Self]) -> Option<&Self> {
        all.iter().max_by(|a, b| a.closeness.total_cmp(&b.closeness))
    }
}

/// The places in the query of the terms that a text has, once for each time, and the text's length in words.
#[derive(Default)]
pub struct Matches {
    places: Vec<usize>,
    words: usize,
    /// The pairs of those places whose words stand close together.
    neighbours: Vec<[usize; 2]>,
}

/// BM25's weight for a term that this many of `all` texts have.
pub fn idf(holders: usize, all: usize) -> f32 {
    (1.0 + (all.saturating_sub(holders) as f32 + 0.5) / (holders as f32 + 0.5)).ln()
}

/// BM25's weight for a term that a text has `count` times, when the text is `length` times as long as usual.
pub fn saturate(count: f32, length: f32) -> f32 {
    const K1: f32 = 1.2;
    const B: f32 = 0.75;
    count * (K1 + 1.0) / (count + K1 * (1.0 - B + B * length))
}

impl Scorer<'_> {
    pub fn matches(&self, analyzer: &mut Analyzer, text: &str) -> Matches {
        let mut matches = Matches::default();
        let mut last = None;
        analyzer.scan(text, &mut |token| {
            let place = self.query.place_of(token.term);
            matches.places.extend(place);
            if let Some(place) = place.filter(|_| token.form == Form::Word)
                && let Some((other, position)) = last.replace((place, matches.words))
                && other != place
                && matches.words - position <= CLOSE
            {
                matches.neighbours.push([place.min(other), place.max(other)]);
            }
            matches.words += usize::from(matches!(token.form, Form::Word | Form::Han));
        });
        matches
    }

    /// Whether a note would be worth a prompt's space if all that it has of the query stood in its name.
    pub fn may_say_enough(&self, snapshot: &IndexSnapshot, place: usize) -> bool {
        let has = |holders: &Vec<(usize, u32)>| holders.iter().any(|(note, _)| *note == place);
        let presence = snapshot.holders.iter().map(|it| if has(it) { Presence::Name } else { Presence::Absent });
        self.query.relevance(&self.vocabulary, &Vec::from_iter(presence), None).enough
    }

    /// As a passage of the usual length.
    pub fn score(&self, matches: &Matches) -> f32 {
        self.score_all([matches], 1.0)
    }

    /// Two of the query's words that stand together count half as much as a third word would.
    fn closeness(&self, all: &[Matches]) -> f32 {
        let pairs: BTreeSet<_> = all.iter().flat_map(|matches| &matches.neighbours).collect();
        pairs.into_iter().map(|&[a, b]| self.weights[a].min(self.weights[b]) / 2.0).sum()
    }

    fn score_all<'m>(&self, all: impl IntoIterator<Item = &'m Matches>, length: f32) -> f32 {
        let mut places: Vec<usize> = all.into_iter().flat_map(|matches| &matches.places).copied().collect();
        places.sort_unstable();
        places.chunk_by(usize::eq).map(|same| self.weights[same[0]] * saturate(same.len() as f32, length)).sum()
    }

    /// The best passage, and perhaps one more. `row` is the routing row that points to this note.
    pub fn passages(
        &self,
        analyzer: &mut Analyzer,
        note: &IndexedNote,
        outline: &Outline,
        row: &str,
        near: &[Near],
    ) -> Vec<Passage> {
        let (path, kind, blocks) = (&note.path, note.kind, outline.blocks());
        let names = self.matches(analyzer, &format!("{}\n{row}", fields::names(path, outline, kind)));
        let about = self.matches(analyzer, &fields::about(path, outline, kind));
        let properties = outline.frontmatter();
        let in_properties = self.matches(analyzer, properties);
        let found: Vec<Matches> =
            blocks.iter().map(|block| self.matches(analyzer, &outline.text[block.at.clone()])).collect();
        let texts = |window: &Range<usize>| {
            let headings = headings_over(&blocks, window.start);
            headings.chain(window.clone()).map(|block| &found[block]).chain([&about]).collect::<Vec<_>>()
        };
        let with_score = |window: Range<usize>| {
            let words: usize = found[window.clone()].iter().map(|matches| matches.words).sum();
            // A short passage earns no bonus for its shortness, or every stray line would win.
            let length = (words as f32 / TYPICAL_PASSAGE_WORDS).clamp(0.75, 3.0);
            (
                self.score_all(texts(&window).into_iter().chain([&names]), length)
                    + self.closeness(&found[window.clone()]),
                window,
            )
        };
        let mut scored: Vec<_> = windows(&blocks).into_iter().map(with_score).collect();
        scored.sort_by(|a, b| b.0.total_cmp(&a.0));

        let (top, best) = scored[0].clone();
        let whole = outline.text[outline.body..].chars().nth(SHORT_NOTE).is_none();
        let second = scored.into_iter().find(|(score, window)| {
            !whole
                && !overlap(window, &best)
                && *score >= top * RUNNER_UP
                && found[window.clone()].iter().any(|found| !found.places.is_empty())
        });
        let passage = |(score, window): (f32, Range<usize>)| {
            let window = if whole { 0..blocks.len() } else { window };
            let mut presence = vec![Presence::Absent; self.weights.len()];
            texts(&window)
                .iter()
                .flat_map(|matches| &matches.places)
                .for_each(|&place| presence[place] = Presence::Text);
            names.places.iter().for_each(|&place| presence[place] = Presence::Name);

            let has = |block: usize| !found[block].places.is_empty() && blocks[block].level == 0;
            let by_context = !window.clone().any(has);
            let heading = headings_over(&blocks, window.start).next();
            let shown = heading.into_iter().chain(window.clone());
            let mut parts =
                parts(outline, &blocks, shown, |block| has(block) || by_context && blocks[block].level == 0);
            let in_body =
                |place| window.clone().any(|block| found[block].places.contains(place)) || names.places.contains(place);
            if !kind.is_conversation()
                && !properties.is_empty()
                && (parts.is_empty() || !in_properties.places.iter().all(in_body))
            {
                parts.insert(0, Part { text: properties.replace('\r', ""), follows: false, answers: true });
            }
            let inside = near.iter().filter(|near| whole || overlap(&near.blocks, &window));
            let closeness = inside.map(|near| near.closeness).reduce(f32::max);
            Passage {
                parts,
                score,
                relevance: self.query.relevance(&self.vocabulary, &presence, closeness),
                turn: None,
            }
        };
        let mut chosen: Vec<_> = [(top, best.clone())].into_iter().chain(second).collect();
        let Some(nearest) = Near::nearest(near).filter(|_| !whole) else {
            return chosen.into_iter().map(passage).collect();
        };
        // The nearest stretch is always given. It takes in the passages that it touches, so that no text comes twice.
        let (mut score, mut window) = with_score(nearest.blocks.clone());
        for (other_score, other) in chosen.extract_if(.., |(_, other)| overlap(other, &nearest.blocks)) {
            (score, window) = (score.max(other_score), window.start.min(other.start)..window.end.max(other.end));
        }
        let worded = chosen.into_iter().filter(|(other, _)| *other > score);
        let mut passages: Vec<_> = worded.take(1).chain([(score, window)]).map(passage).collect();
        passages.sort_by_key(|passage| !passage.relevance.enough);
        passages
    }
}

fn overlap(one: &Range<usize>, other: &Range<usize>) -> bool {
    one.start < other.end && other.start < one.end
}

/// Innermost first.
pub fn headings_over(blocks: &[Block], block: usize) -> impl Iterator<Item = usize> {
    std::iter::successors(blocks.get(block).and_then(|block| block.under), |&heading| blocks[heading].under)
}

/// Each few blocks in a row within a section, and each heading that has none. Never none.
fn windows(blocks: &[Block]) -> Vec<Range<usize>> {
    let mut windows = Vec::new();
    for (start, block) in blocks.iter().enumerate() {
        let following =
            blocks[start + 1..].iter().take_while(|next| next.level == 0).take(BLOCKS_IN_A_PASSAGE - 1).count();
        if block.level == 0 || following == 0 {
            windows.push(start..start + 1 + following);
        }
    }
    if windows.is_empty() {
        windows.push(0..blocks.len());
    }
    windows
}

/// These blocks as a reader is shown them: without superseded facts and bookkeeping comments.
pub fn parts(
    outline: &Outline,
    blocks: &[Block],
    shown: impl IntoIterator<Item = usize>,
    answers: impl Fn(usize) -> bool,
) -> Vec<Part> {
    let mut parts = Vec::new();
    let mut last = None;
    for block in shown {
        let follows = block > 0 && last == Some(block - 1);
        let at = if follows { blocks[block - 1].at.end } else { blocks[block].at.start }..blocks[block].at.end;
        let is_comment = |line: &str| line.starts_with("<!--") && line.find("-->") == line.len().checked_sub(3);
        let lines = outline.text[at].lines().filter(|line| fact_lines::superseded(line).is_none() && !is_comment(line));
        let text = lines.collect::<Vec<_>>().join("\n");
        if !text.trim().is_empty() {
            parts.push(Part { text, follows, answers: answers(block) });
        }
        last = Some(block);
    }
    parts
}

/// An ellipsis stands where text between two parts is left out.
pub fn join<'a>(parts: impl IntoIterator<Item = &'a Part>) -> String {
    let mut text = String::new();
    for part in parts {
        if part.follows && !text.is_empty() {
            text.push_str(&part.text);
        } else {
            let after_heading =
                text.lines().last().is_none_or(|line| line.starts_with('#')) || part.text.starts_with('#');
            text.push_str(if after_heading { "\n\n" } else { "\n…\n" });
            text.push_str(part.text.trim_start_matches('\n'));
        }
    }
    text.trim_matches('\n').to_owned()
}
