//! The words of a text that say what it is about.

use std::collections::HashSet;
use std::sync::LazyLock;

use super::terms::{Analyzer, Form, Term, fold};
use super::words;
use crate::text::script::is_cjk;

#[derive(Clone, Copy)]
pub struct Keyword {
    pub term: Term,
    /// Nearly any request to a coding agent may have it.
    pub everyday: bool,
    /// It is spelled as products, files and identifiers are.
    pub is_name: bool,
    /// A pair of Chinese characters. Pairs overlap, so about half of them are no words.
    pub is_pair: bool,
}

/// Each once, in order.
pub fn keywords(analyzer: &mut Analyzer, text: &str) -> Vec<Keyword> {
    static EVERYDAY: LazyLock<HashSet<Term>> =
        LazyLock::new(|| Analyzer::default().spelling(words::EVERYDAY).into_iter().collect());
    let fillers = words::HAN_FILLERS.iter().chain(words::HAN_CHATTER);
    let text = fillers.fold(text.to_owned(), |text, filler| text.replace(filler, " "));
    let is_mostly_latin = text.chars().filter(|c| c.is_alphabetic() && !c.is_ascii()).count() * 8 < text.len();
    let mut found: Vec<Keyword> = Vec::new();
    let mut places = std::collections::HashMap::new();
    for token in analyzer.tokens(&text) {
        let (before, spelled) = (&text[..token.at.start], &text[token.at.clone()]);
        let says_something = match token.form {
            Form::Word => !words::is_grammar(&fold(spelled)) && !words::is_chatter(&fold(spelled)) && spelled.len() > 1,
            Form::HanPair => !spelled.contains(|c| words::HAN_GRAMMAR.contains(c)),
            _ => false,
        };
        if !says_something {
            continue;
        }
        let inside_sentence = before.trim_end_matches(' ').ends_with(|c: char| c.is_alphanumeric() || c == ',');
        let is_name = spelled.starts_with(char::is_uppercase) && inside_sentence
            || spelled.starts_with(|c: char| c.is_ascii_alphabetic()) && (!is_mostly_latin || before.ends_with('`'));
        let everyday = EVERYDAY.contains(&token.term) || words::HAN_EVERYDAY.contains(&spelled);
        let place = *places.entry(token.term).or_insert_with(|| {
            found.push(Keyword { term: token.term, everyday, is_name, is_pair: spelled.starts_with(is_cjk) });
            found.len() - 1
        });
        found[place].is_name |= is_name;
    }
    found
}

pub fn terms(analyzer: &mut Analyzer, text: &str) -> HashSet<Term> {
    keywords(analyzer, text).into_iter().map(|keyword| keyword.term).collect()
}
