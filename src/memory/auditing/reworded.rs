//! Pairs of sentences that give one subject different values in different words, found by their vectors.
//!
//! A vector alone does not tell "opens at" from "closes at", or staging from production. So it only proposes a pair. The pair
//! is sure if the wording bears it out, and doubtful otherwise.

use std::collections::BTreeSet;
use std::ops::Range;

use anyhow::Result;

use super::contradictions::MOST_NOTES;
use super::sentences::{Sentence, figure_value, figures};
use super::{Certainty, Finding};
use crate::embedder::Model;
use crate::home::Home;
use crate::memory::language::script::Script;
use crate::memory::language::terms::{Analyzer, Form, Term, Token, fold, is_name};
use crate::memory::language::words;
use crate::memory::searching::meaning::sentence_vectors;

/// Each is compared with every other, so only this many are, from the notes that changed last.
const MOST_COMPARED: usize = 5_000;

/// The closeness that most rewordings reach, and so do many sentences on neighbouring subjects.
const DOUBTFUL: f32 = 0.5;
/// The closeness that serves if the wording bears it out.
const SURE: f32 = 0.6;
/// The closeness that serves across languages, where the wording can bear out nothing.
const TRANSLATION: f32 = 0.85;

/// A sentence that gives something a value: its one figure, or else its last name.
struct ValuedSentence<'a> {
    said: &'a Sentence<'a>,
    value: String,
    is_figure: bool,
    /// The sentence without the value.
    rest: String,
    script: Script,
    /// The terms of the words that carry meaning.
    terms: Vec<Term>,
    /// The first of those, which mostly says what the sentence is about.
    topic: Vec<Term>,
    /// The one beside the value, which mostly says what kind of value it is: "days", "port", "opens".
    measure: Term,
    /// Its other names.
    names: BTreeSet<Term>,
}

/// The places of the sentences that may be about the same thing as one sentence. A pair counts only if each names the other.
#[derive(Default)]
struct Rivals {
    sure: Vec<usize>,
    nearest: Option<usize>,
}

pub fn find(home: &Home, model: &Model, sentences: &[Sentence], devices: &[String]) -> Result<Vec<Finding>> {
    let valued = newest_with_values(sentences);
    let vectors = sentence_vectors(home, model, &Vec::from_iter(valued.iter().map(|it| it.rest.clone())))?;
    let closeness = |one: usize, other: usize| model.closeness(vectors[one].cosine_with(&vectors[other]));
    let rivals = Vec::from_iter((0..valued.len()).map(|one| Rivals::of(one, &valued, closeness)));
    let mut findings = Vec::new();
    for one in 0..valued.len() {
        for (other, certainty) in mutual_rivals(one, &rivals) {
            if one < other && valued[one].may_contradict(&valued[other], devices) {
                findings.extend(valued[one].said.contradicts(valued[other].said, certainty));
            }
        }
    }
    Ok(findings)
}

/// At most [`MOST_COMPARED`], in their order.
fn newest_with_values<'a>(sentences: &'a [Sentence<'a>]) -> Vec<ValuedSentence<'a>> {
    let mut analyzer = Analyzer::default();
    let mut valued = Vec::from_iter(sentences.iter().filter_map(|said| ValuedSentence::of(&mut analyzer, said)));
    let mut dates = Vec::from_iter(valued.iter().map(|it| it.said.page.modified));
    dates.sort_unstable();
    let oldest_kept = dates.get(dates.len().saturating_sub(MOST_COMPARED)).copied();
    valued.retain(|it| Some(it.said.page.modified) >= oldest_kept);
    valued.truncate(MOST_COMPARED);
    valued
}

impl Rivals {
    fn of(one: usize, all: &[ValuedSentence], closeness: impl Fn(usize, usize) -> f32) -> Self {
        let others = (0..all.len()).filter(|&other| other != one && all[other].is_figure == all[one].is_figure);
        let near: Vec<(usize, f32)> = others
            .map(|other| (other, closeness(one, other)))
            .filter(|&(_, closeness)| closeness >= DOUBTFUL)
            .collect();
        let borne_out = near.iter().filter(|&&(other, closeness)| all[one].is_surely_like(&all[other], closeness));
        let sure = Vec::from_iter(borne_out.map(|&(other, _)| other).take(MOST_NOTES));
        // A sentence that many others repeat is a field of a form.
        if sure.len() == MOST_NOTES {
            return Self::default();
        }
        Self { sure, nearest: near.iter().max_by(|a, b| a.1.total_cmp(&b.1)).map(|&(other, _)| other) }
    }
}

/// Those of a sentence's rivals that name it in turn.
fn mutual_rivals(one: usize, rivals: &[Rivals]) -> impl Iterator<Item = (usize, Certainty)> {
    let own = &rivals[one];
    let sure = own.sure.iter().filter(move |&&other| rivals[other].sure.contains(&one));
    let doubtful = own.nearest.filter(|other| !own.sure.contains(other) && rivals[*other].nearest == Some(one));
    sure.map(|&other| (other, Certainty::Sure)).chain(doubtful.map(|other| (other, Certainty::Doubtful)))
}

impl<'a> ValuedSentence<'a> {
    fn of(analyzer: &mut Analyzer, said: &'a Sentence<'a>) -> Option<Self> {
        let text = said.text;
        let mut tokens = analyzer.tokens(text);
        tokens.retain(|token| carries_meaning(text, token));
        let (at, value, is_figure): (Range<usize>, _, _) = match figures(text).as_slice() {
            [figure] => (text.find(figure).map(|start| start..start + figure.len())?, figure_value(figure), true),
            [] => {
                let mut at = tokens.iter().rfind(|token| is_name(text, token))?.at.clone();
                // All of `PostgreSQL`, whose parts are words too.
                at.start = text[..at.start].trim_end_matches(|c: char| c.is_ascii_alphanumeric() || c == '_').len();
                (at.clone(), fold(&text[at]), false)
            }
            _ => return None,
        };
        tokens.retain(|token| !at.contains(&token.at.start));
        let in_a_word = if tokens.first()?.form == Form::Han { 2 } else { 1 };
        let terms: Vec<Term> = tokens.iter().map(|token| token.term).collect();
        // One word names no subject, and links and code are names that can be explained in many ways.
        (terms.len() >= 2 * in_a_word && !text.contains("[[") && !text.starts_with('`')).then_some(())?;
        Some(Self {
            said,
            value,
            is_figure,
            rest: [text[..at.start].trim_end(), text[at.end..].trim_start()].join(" "),
            script: Script::of(text),
            topic: terms[..in_a_word].to_vec(),
            terms,
            measure: tokens.iter().find(|token| token.at.start >= at.end).or(tokens.last())?.term,
            names: tokens.iter().filter(|token| is_name(text, token)).map(|token| token.term).collect(),
        })
    }

    fn may_contradict(&self, other: &Self, devices: &[String]) -> bool {
        let (a, b) = (self.said, other.said);
        let mentions = |said: &Sentence, value: &str| !self.is_figure && fold(said.text).contains(value);
        // A name in another script may be the same name.
        let differs = self.value != other.value
            && (self.is_figure || Script::of(&self.value) == Script::of(&other.value))
            && !mentions(a, &other.value)
            && !mentions(b, &self.value);
        // Within one section, like sentences are the items of a list.
        let apart = match a.page.path == b.page.path {
            true => a.section != b.section,
            false => !a.is_of_its_own(devices) || !b.is_of_its_own(devices),
        };
        // The same words are for the other check to weigh.
        let reworded = BTreeSet::from_iter(&self.terms) != BTreeSet::from_iter(&other.terms);
        differs && apart && reworded && a.computers(devices) == b.computers(devices)
    }

    fn is_surely_like(&self, other: &Self, closeness: f32) -> bool {
        let either_way = |holds: fn(&Self, &Self) -> bool| holds(self, other) || holds(other, self);
        let is_sure = match self.script == other.script {
            true => {
                closeness >= SURE
                    && either_way(|a, b| a.topic.iter().all(|term| b.terms.contains(term)))
                    && either_way(|a, b| b.terms.contains(&a.measure))
                    && !either_way(|a, b| a.names.iter().any(|name| !b.terms.contains(name)))
                    && !self.swaps_one_word(other)
            }
            false => closeness >= TRANSLATION && self.is_figure,
        };
        let is_in_one_note = self.said.page.path == other.said.page.path;
        is_sure && (self.is_figure || !is_in_one_note)
    }

    /// Someone who repeats a sentence with one word changed means the difference.
    fn swaps_one_word(&self, other: &Self) -> bool {
        let swapped = self.terms.iter().zip(&other.terms).filter(|(a, b)| a != b).count();
        let is_same_frame = self.rest.split(' ').count() == other.rest.split(' ').count();
        is_same_frame && self.terms.len() == other.terms.len() && swapped <= self.topic.len()
    }
}

fn carries_meaning(text: &str, token: &Token) -> bool {
    let spelled = &text[token.at.clone()];
    match token.form {
        Form::Word => !words::is_grammar(&fold(spelled)),
        Form::Han => !words::HAN_GRAMMAR.contains(spelled),
        _ => false,
    }
}
