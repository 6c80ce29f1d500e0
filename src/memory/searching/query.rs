//! What a question asks for, and how much of that a passage has.

use foldhash::{HashMap, HashSet};

use super::gate::{Evidence, Occasion, Relevance};
use crate::memory::language::keywords::is_everyday;
use crate::memory::language::terms::{Analyzer, Form, Term, Token, UNWANTED, fold, is_name};
use crate::memory::language::typed::own_lines;
use crate::memory::language::words;
use crate::text::sentences;

/// Of a long prompt, this many bytes from each end are read: the request stands before or after what was pasted.
const EDGE_BYTES: usize = 1_500;

/// Rarity is judged as if a vault had at least this many notes. In a smaller one every word looks common.
const SMALLEST_VAULT: f32 = 40.0;

/// The share of a word's weight that it keeps if nearly any request has it.
const EVERYDAY_WEIGHT: f32 = 0.3;

/// A name this rare is in at most 5 notes of 600, or 10 of 10,000.
const RARE: f32 = 0.75;

/// A word of the question that names part of its subject.
struct Subject {
    /// Places in `Query::terms`: the word itself, and the wider spellings that include it.
    own: usize,
    wider: Vec<usize>,
    beginning: Option<usize>,
    han: bool,
    everyday: bool,
    is_name: bool,
}

struct Sentence {
    subjects: Vec<Subject>,
    /// It is a question, and no order.
    asks: bool,
    /// It was typed, and is no part of a paste.
    is_own: bool,
}

#[derive(Default)]
pub struct Query {
    /// Without the middle of a long one.
    pub text: String,
    pub terms: Vec<Term>,
    /// How much each term counts in ranking.
    pub emphasis: Vec<f32>,
    /// Whether it only steers a conversation, as "tell" and "need" do. Every turn is full of such words.
    pub is_chatter: Vec<bool>,
    /// The places of each two words that follow each other, grammar aside.
    pub bigrams: HashSet<[usize; 2]>,
    places: HashMap<Term, usize>,
    sentences: Vec<Sentence>,
    /// Every word in order, to find names in.
    spelling: Vec<Term>,
    /// Finds these terms in a text, and no others.
    pub reader: Analyzer,
}

/// Where a passage has a term.
#[derive(Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord)]
pub enum Presence {
    #[default]
    Absent,
    Text,
    /// In the note's title or aliases, or in the routing row that points to it.
    Name,
}

impl Query {
    pub fn new(text: &str) -> Self {
        let mut analyzer = Analyzer::default();
        let head = text.floor_char_boundary(EDGE_BYTES);
        let tail = text.ceil_char_boundary(text.len().saturating_sub(EDGE_BYTES));
        let text = if head < tail { format!("{}\n{}", &text[..head], &text[tail..]) } else { text.to_owned() };
        let mut query = Self { spelling: analyzer.spelling(&text), ..Self::default() };
        let own = own_lines(&text);
        for (_, sentence) in sentences::split(&text) {
            let empty =
                Sentence { subjects: Vec::new(), asks: words::asks(sentence), is_own: own.contains(sentence.trim()) };
            let sentence = words::without_han(sentence, words::HAN_FILLERS);
            query.add_sentence(&sentence, analyzer.tokens(&sentence), empty);
        }
        if query.terms.is_empty() {
            // Someone who searches for "The Who" means those words.
            for token in analyzer.tokens(&text) {
                query.add_term(&token);
            }
        }
        Self { text, reader: analyzer.narrowed(), ..query }
    }

    fn add_sentence(&mut self, text: &str, mut tokens: Vec<Token>, empty: Sentence) {
        tokens.retain(|token| token.form != Form::Word || !words::is_grammar(&fold(&text[token.at.clone()])));
        let places: Vec<usize> = tokens.iter().map(|token| self.add_term(token)).collect();
        for (token, place) in tokens.iter().zip(&places) {
            self.is_chatter[*place] = words::is_chatter(&fold(&text[token.at.clone()]));
        }
        let is_word = |(token, _): &(&Token, &usize)| matches!(token.form, Form::Word | Form::HanPair);
        let in_order = Vec::from_iter(tokens.iter().zip(&places).filter(is_word).map(|(_, place)| *place));
        self.bigrams.extend(in_order.windows(2).map(|pair| [pair[0], pair[1]]));
        let covered_by = |list: &[&str]| -> HashSet<usize> {
            list.iter().flat_map(|word| text.match_indices(word)).flat_map(|(at, word)| at..at + word.len()).collect()
        };
        let (chatter, han_everyday) = (covered_by(words::HAN_CHATTER), covered_by(words::HAN_EVERYDAY));
        let mut subjects: Vec<Subject> = Vec::new();
        for (token, &own) in tokens.iter().zip(&places) {
            let spelled = &text[token.at.clone()];
            let names_subject = match token.form {
                Form::Word => !words::is_chatter(&fold(spelled)) && spelled.chars().nth(1).is_some(),
                Form::Han => !words::HAN_GRAMMAR.contains(spelled) && !chatter.contains(&token.at.start),
                _ => false,
            };
            if names_subject && subjects.iter().all(|subject| subject.own != own) {
                let over = |forms: &[Form]| -> Vec<usize> {
                    let over = tokens.iter().zip(&places).filter(|(other, _)| other.at.contains(&token.at.start));
                    over.filter(|(other, _)| forms.contains(&other.form)).map(|(_, &place)| place).collect()
                };
                subjects.push(Subject {
                    own,
                    wider: over(&[Form::Variant, Form::HanPair]),
                    beginning: over(&[Form::Beginning]).pop(),
                    han: token.form == Form::Han,
                    everyday: is_everyday(token.term) || han_everyday.contains(&token.at.start),
                    is_name: is_name(text, token),
                });
            }
        }
        if !subjects.is_empty() {
            self.sentences.push(Sentence { subjects, ..empty });
        }
    }

    fn add_term(&mut self, token: &Token) -> usize {
        *self.places.entry(token.term).or_insert_with(|| {
            self.terms.push(token.term);
            self.emphasis.push(if matches!(token.form, Form::Variant | Form::Beginning) { 0.5 } else { 1.0 });
            self.is_chatter.push(false);
            self.terms.len() - 1
        })
    }

    #[inline(always)]
    pub fn place_of(&self, term: Term) -> Option<usize> {
        if term == UNWANTED { None } else { self.places.get(&term).copied() }
    }

    /// Whether the question has this name in it, as part of a subject.
    pub fn mentions(&self, name: &[Term]) -> bool {
        let spelled = !name.is_empty() && self.spelling.windows(name.len()).any(|words| words == name);
        spelled && self.subject_terms().iter().any(|term| name.contains(term))
    }

    /// The words that say what it is about.
    pub fn subject_terms(&self) -> Vec<Term> {
        self.sentences.iter().flat_map(|sentence| &sentence.subjects).map(|subject| self.terms[subject.own]).collect()
    }

    /// False for "ok, continue".
    pub fn has_subject(&self) -> bool {
        !self.sentences.is_empty()
    }

    /// Whether the user has typed a question in it.
    pub fn asks(&self) -> bool {
        self.sentences.iter().any(|sentence| sentence.asks && sentence.is_own)
    }

    pub fn relevance(&self, vocabulary: &Vocabulary, presence: &[Presence], closeness: Option<f32>) -> Relevance {
        Relevance::judge(&evidence(self.sentences.iter(), vocabulary, presence), closeness, vocabulary.words)
    }

    /// A pasted error may lead to the note that explains it, but of past turns it would bring only other pastes.
    pub fn relevance_of_turn(
        &self,
        vocabulary: &Vocabulary,
        presence: &[Presence],
        closeness: Option<f32>,
        occasion: Occasion,
    ) -> Relevance {
        let own = evidence(self.sentences.iter().filter(|sentence| sentence.is_own), vocabulary, presence);
        Relevance::judge_turn(&own, closeness, vocabulary.words, occasion)
    }
}

/// Sentence by sentence, since the rest of a prompt may be about anything.
fn evidence<'a>(
    sentences: impl Iterator<Item = &'a Sentence>,
    vocabulary: &Vocabulary,
    presence: &[Presence],
) -> Vec<Evidence> {
    let rarity = &vocabulary.rarity;
    let mut all = Vec::new();
    for sentence in sentences {
        let mut evidence = Evidence { asks: sentence.asks, ..Evidence::default() };
        for subject in &sentence.subjects {
            let wider = subject.wider.iter().map(|&place| presence[place]).max().unwrap_or_default();
            let seen = presence[subject.own].max(wider);
            // Two characters make a Chinese word, and its commonest pair is the likeliest to be that word.
            let pair = subject.wider.iter().map(|&place| rarity[place]).reduce(f32::min).filter(|_| subject.han);
            let size = if subject.han { 0.5 } else { 1.0 } * if subject.everyday { EVERYDAY_WEIGHT } else { 1.0 };
            let weight = size * pair.unwrap_or(rarity[subject.own]);
            if seen == Presence::Absent || pair.is_some() && wider == Presence::Absent {
                let hinted = seen != Presence::Absent
                    || subject.beginning.is_some_and(|place| presence[place] != Presence::Absent);
                let hint = if hinted { size * rarity[subject.own].min(weight / size) / 2.0 } else { 0.0 };
                evidence.found += hint;
                evidence.missing += (weight - hint) * vocabulary.breadth;
            } else {
                evidence.found += weight;
                evidence.words += size;
                let is_rare = |&place: &usize| presence[place] != Presence::Absent && rarity[place] >= RARE;
                // A part of an identifier is no name.
                let whole = subject.wider.first().unwrap_or(&subject.own);
                evidence.has_rare_name |= subject.is_name && is_rare(whole);
                evidence.named += if seen == Presence::Name { weight } else { 0.0 };
            }
        }
        all.push(evidence);
    }
    all
}

/// What the vault's own words say of a query's.
pub struct Vocabulary {
    /// By term: from 0 for one that every note has, to 1 for one that at most one has.
    rarity: Vec<f32>,
    /// How much a missing word tells. A small vault lacks most words, and seldom has one by chance.
    breadth: f32,
    /// The length of all notes together.
    words: f32,
}

impl Vocabulary {
    pub fn new(holders: impl Iterator<Item = usize>, notes: usize, words: f32) -> Self {
        let notes = (notes as f32).max(SMALLEST_VAULT) + 1.0;
        let rarity = holders.map(|holders| ((notes / (holders as f32).max(1.0)).ln() / notes.ln()).max(0.01));
        // A third at a thousand words, and all at a hundred thousand.
        Self { words, rarity: rarity.collect(), breadth: ((words.log10() - 2.0) / 3.0).clamp(1.0 / 3.0, 1.0) }
    }
}
