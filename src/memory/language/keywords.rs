//! The words of a text that say what it is about.

use std::collections::HashSet;
use std::sync::LazyLock;

use super::terms::{Analyzer, Form, Term, Token, UNWANTED, fold};
use super::words;
use crate::text::script::is_cjk;

#[derive(Clone, Copy)]
pub struct Keyword {
    pub term: Term,
    is_everyday_in_chinese: bool,
    /// It is spelled as products, files and identifiers are.
    pub is_name: bool,
    /// A pair of Chinese characters. Pairs overlap, so about half of them are no words.
    pub is_pair: bool,
}

impl Keyword {
    pub fn is_everyday(&self) -> bool {
        self.is_everyday_in_chinese || is_everyday(self.term)
    }
}

/// Whether nearly any request to a coding agent may have this word. Chinese ones are not asked for by their terms.
pub fn is_everyday(term: Term) -> bool {
    static EVERYDAY: LazyLock<HashSet<Term>> =
        LazyLock::new(|| Analyzer::default().spelling(words::EVERYDAY).into_iter().collect());
    EVERYDAY.contains(&term)
}

/// Each once, in order.
pub fn keywords(analyzer: &mut Analyzer, text: &str) -> Vec<Keyword> {
    let text = without_chatter(text);
    let is_mostly_latin = text.chars().filter(|c| c.is_alphabetic() && !c.is_ascii()).count() * 8 < text.len();
    let mut found: Vec<Keyword> = Vec::new();
    let mut places = foldhash::HashMap::default();
    for token in analyzer.tokens(&text) {
        let (before, spelled) = (&text[..token.at.start], &text[token.at.clone()]);
        if !says_something(token.form, spelled) {
            continue;
        }
        let inside_sentence = before.trim_end_matches(' ').ends_with(|c: char| c.is_alphanumeric() || c == ',');
        let is_name = spelled.starts_with(char::is_uppercase) && inside_sentence
            || spelled.starts_with(|c: char| c.is_ascii_alphabetic()) && (!is_mostly_latin || before.ends_with('`'));
        let place = *places.entry(token.term).or_insert_with(|| {
            let is_pair = spelled.starts_with(is_cjk);
            let is_everyday_in_chinese = is_pair && words::HAN_EVERYDAY.contains(&spelled);
            found.push(Keyword { term: token.term, is_everyday_in_chinese, is_name, is_pair });
            found.len() - 1
        });
        found[place].is_name |= is_name;
    }
    found
}

/// Chinese has no spaces, so a pair of characters across the edge of such a word would count as one.
fn without_chatter(text: &str) -> String {
    words::without_han(&words::without_han(text, words::HAN_FILLERS), words::HAN_CHATTER)
}

fn says_something(form: Form, spelled: &str) -> bool {
    match form {
        Form::Word => {
            let folded = fold(spelled);
            spelled.len() > 1 && !words::is_grammar(&folded) && !words::is_chatter(&folded)
        }
        Form::HanPair => !spelled.contains(|c| words::HAN_GRAMMAR.contains(c)),
        _ => false,
    }
}

/// The keywords of one text, to look for in long ones. That is far quicker than to list those of the long ones.
pub struct Sought {
    terms: HashSet<Term>,
    reader: Analyzer,
}

impl Sought {
    pub fn of(text: &str) -> Self {
        let mut analyzer = Analyzer::default();
        Self { terms: terms(&mut analyzer, text), reader: analyzer.narrowed() }
    }

    pub fn count(&self) -> usize {
        self.terms.len()
    }

    /// How many of them are keywords of this text too.
    pub fn count_in(&mut self, text: &str) -> usize {
        let (mut found, text) = (HashSet::new(), without_chatter(text));
        self.reader.scan(&text, &mut |Token { term, form, at }| {
            if term != UNWANTED && self.terms.contains(&term) && says_something(form, &text[at]) {
                found.insert(term);
            }
        });
        found.len()
    }
}

pub fn terms(analyzer: &mut Analyzer, text: &str) -> HashSet<Term> {
    keywords(analyzer, text).into_iter().map(|keyword| keyword.term).collect()
}
