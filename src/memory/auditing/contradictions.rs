//! Pairs of sentences that give one subject different values, in the same words.

use std::collections::{BTreeSet, HashMap, HashSet};

use super::sentences::{Sentence, figure_value, figures};
use super::{Certainty, Finding};
use crate::memory::language::terms::{Analyzer, Form, Term, fold};
use crate::memory::language::words;
use crate::text::script::{is_cjk, is_cyrillic};

const LABELS: [&str; 5] = [": ", "：", " = ", " — ", " | "];
const VERBS: [&str; 14] = [
    " is ",
    " are ",
    " uses ",
    " runs on ",
    " is hosted on ",
    " lives in ",
    " это ",
    " использует ",
    " работает на ",
    " живёт в ",
    "使用",
    "是",
    "用的是",
    "位于",
];

/// A subject that more notes than this give a value is a field of a form, not a fact.
pub const MOST_NOTES: usize = 3;
/// In bytes. A label of one word means one thing only in neighbouring lines.
const NEARBY: usize = 200;
const MOST_DIFFERENCES: usize = 3;

struct Statement<'a> {
    said: &'a Sentence<'a>,
    value: BTreeSet<String>,
    /// How many words its own subject has.
    words: usize,
    /// The note's title is part of the subject only by standing above it.
    by_title: bool,
}

type Subject = BTreeSet<Term>;

pub fn find(sentences: &[Sentence], devices: &[String]) -> Vec<Finding> {
    let mut analyzer = Analyzer::default();
    let mut by_subject: HashMap<Subject, Vec<Statement>> = HashMap::new();
    for said in sentences {
        let Some((subject, value)) = statement(said.text) else { continue };
        // What is said of a piece of code is its meaning, which can be put many ways.
        let is_syntax = subject.trim_start().starts_with('`') && subject.trim_end().ends_with('`');
        let (subject, words) = subject_of(&mut analyzer, &subject);
        let titled: Subject = subject.union(&subject_of(&mut analyzer, said.page.title()).0).copied().collect();
        let keys = [(titled != subject).then_some((titled, true)), Some((subject, false))];
        for (key, by_title) in keys.into_iter().flatten().filter(|_| words > 0 && !is_syntax) {
            by_subject.entry(key).or_default().push(Statement { said, value: value.clone(), words, by_title });
        }
    }
    let mut by_places: HashMap<_, Vec<_>> = HashMap::new();
    for (a, b) in by_subject.values().filter_map(|statements| disagreement(statements, devices)) {
        by_places.entry((a.page.path, &a.section, b.page.path, &b.section)).or_default().push((a, b));
    }
    // Two places that differ in many things are one form filled in for two cases.
    let pairs = by_places.into_values().filter(|pairs| pairs.len() <= MOST_DIFFERENCES).flatten();
    pairs.flat_map(|(a, b)| a.contradicts(b, Certainty::Sure)).collect()
}

/// A sentence's subject and value: its figures and the words around them, or else the two sides of "is" or a colon.
fn statement(sentence: &str) -> Option<(String, BTreeSet<String>)> {
    match figures(sentence).as_slice() {
        [figure] => Some((sentence.replacen(figure, " ", 1), [figure_value(figure)].into())),
        [] => {
            let splits = LABELS.iter().chain(&VERBS).filter_map(|mark| Some((sentence.split_once(mark)?, mark)));
            let ((subject, value), mark) = splits.min_by_key(|((subject, value), _)| (subject.len(), value.len()))?;
            let value = value.trim_matches([' ', '.', '。', '*']);
            // After a verb only a name is a value: "is fast" and "is free" are both true.
            let is_name = value.starts_with(|c: char| c.is_uppercase() || "`[".contains(c));
            let short = value.split_whitespace().count() <= 2 && value.chars().filter(|&c| c > '\u{2e80}').count() <= 4;
            let words: BTreeSet<String> = value.split_whitespace().map(fold).filter(|word| !word.is_empty()).collect();
            (short && !words.is_empty() && (is_name || LABELS.contains(mark))).then(|| (subject.to_owned(), words))
        }
        _ => None,
    }
}

/// The terms that name a subject, and how many words they make. "Not" is kept: it changes what is said.
fn subject_of(analyzer: &mut Analyzer, text: &str) -> (Subject, usize) {
    let (mut subject, mut halves) = (Subject::new(), 0);
    for token in analyzer.tokens(text) {
        let word = fold(&text[token.at]);
        let counts = match token.form {
            Form::Word => {
                !words::is_grammar(&word)
                    || ["not", "no", "не", "before", "after", "до", "после", "from", "until"].contains(&word.as_str())
            }
            Form::Han => !words::HAN_GRAMMAR.contains(&word) && word != "为",
            _ => false,
        };
        if counts && subject.insert(token.term) {
            halves += if token.form == Form::Han { 1 } else { 2 };
        }
    }
    (subject, halves / 2)
}

/// The first pair that disagrees.
fn disagreement<'a>(statements: &[Statement<'a>], devices: &[String]) -> Option<(&'a Sentence<'a>, &'a Sentence<'a>)> {
    let notes: HashSet<_> = statements.iter().map(|statement| statement.said.page.path).collect();
    // A note that gives three values is listing them.
    if notes.len() > MOST_NOTES || statements.len() > notes.len() + 1 {
        return None;
    }
    let is_field = |said: &Sentence| LABELS.iter().any(|label| said.text.contains(label));
    let script = |said: &Sentence| (said.text.contains(is_cyrillic), said.text.contains(is_cjk));
    // A translation is not another value, and neither is a setting of another computer.
    let comparable =
        |a: &Sentence, b: &Sentence| script(a) == script(b) && a.computers(devices) == b.computers(devices);
    let same_subject = |first: &Statement, second: &Statement| {
        let (a, b, words) = (first.said, second.said, first.words);
        match a.page.path == b.page.path {
            true if first.by_title || a.at == b.at => false,
            true if a.section == b.section => words >= 2 || b.at - a.at < NEARBY,
            true => words >= 2 && !is_field(a),
            false if first.by_title || second.by_title => first.by_title != second.by_title,
            false => words >= 2 && (!a.is_of_its_own(devices) || !b.is_of_its_own(devices) || words >= 4),
        }
    };
    let mut pairs = statements.iter().enumerate().flat_map(|(at, a)| statements[at + 1..].iter().map(move |b| (a, b)));
    let pair = pairs.find(|(a, b)| a.value.is_disjoint(&b.value) && same_subject(a, b) && comparable(a.said, b.said));
    pair.map(|(a, b)| (a.said, b.said))
}
