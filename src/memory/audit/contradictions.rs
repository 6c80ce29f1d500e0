//! Pairs of passages that give one subject different values.

use std::collections::{BTreeSet, HashMap, HashSet};

use unicode_segmentation::UnicodeSegmentation;

use super::page::{Page, computers_named};
use super::{Fault, Finding};
use crate::memory::frame;
use crate::memory::markdown::fact_lines;
use crate::memory::markdown::outline::{date_in, item_text};
use crate::memory::search::terms::{Analyzer, Form, Term, fold, is_cyrillic, is_han};
use crate::memory::search::words;
use crate::memory::settings::Kind;
use crate::secrets;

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
const MOST_NOTES: usize = 3;
/// In bytes. A label of one word means one thing only in neighbouring lines.
const NEARBY: usize = 200;
const MOST_DIFFERENCES: usize = 3;
const LONGEST_SENTENCE: usize = 160;

struct Statement<'a> {
    page: &'a Page<'a>,
    at: usize,
    section: Vec<&'a str>,
    sentence: &'a str,
    value: BTreeSet<String>,
    /// How many words its own subject has.
    words: usize,
    /// The note's title is part of the subject only by standing above it.
    by_title: bool,
}

type Subject = BTreeSet<Term>;

pub fn find(pages: &[Page], devices: &[String]) -> Vec<Finding> {
    let mut analyzer = Analyzer::default();
    let mut by_subject: HashMap<Subject, Vec<Statement>> = HashMap::new();
    for page in pages.iter().filter(|page| !page.is_template && !page.is_record()) {
        let title = subject_of(&mut analyzer, page.title()).0;
        for (line, section) in page.lines().filter(|(line, _)| !line.fenced && line.heading().is_none()) {
            let is_task = ["[ ]", "[x]"].iter().any(|tick| line.text.contains(tick));
            let said = fact_lines::dated(line.text).map_or(item_text(line.text), |(_, said)| said);
            let is_event =
                said.get(..10).and_then(date_in).is_some() || section.iter().any(|heading| date_in(heading).is_some());
            if is_task
                || is_event
                || line.text.trim_start().starts_with('>')
                || said.contains("![[")
                || said.matches('|').count() > 3
            {
                continue;
            }
            for sentence in said.split_sentence_bounds().map(|sentence| sentence.trim_matches([' ', '|'])) {
                let Some((subject, value)) = statement(sentence) else { continue };
                // What is said of a piece of code is its meaning, which can be put many ways.
                let is_syntax = subject.trim_start().starts_with('`') && subject.trim_end().ends_with('`');
                let (subject, words) = subject_of(&mut analyzer, &subject);
                let titled: Subject = subject.union(&title).copied().collect();
                let keys = [(titled != subject).then_some((titled, true)), Some((subject, false))];
                for (key, by_title) in keys.into_iter().flatten().filter(|_| words > 0 && !is_syntax) {
                    let (section, value) = (section.clone(), value.clone());
                    by_subject.entry(key).or_default().push(Statement {
                        page,
                        at: line.start,
                        section,
                        sentence,
                        value,
                        words,
                        by_title,
                    });
                }
            }
        }
    }
    let mut by_places: HashMap<_, Vec<_>> = HashMap::new();
    for (a, b) in by_subject.values().filter_map(|statements| disagreement(statements, devices)) {
        by_places.entry((a.page.path, &a.section, b.page.path, &b.section)).or_default().push((a, b));
    }
    // Two places that differ in many things are one form filled in for two cases.
    let pairs = by_places.into_values().filter(|pairs| pairs.len() <= MOST_DIFFERENCES).flatten();
    pairs.flat_map(|(a, b)| findings(a, b)).collect()
}

/// A sentence's subject and value: its figures and the words around them, or else the two sides of "is" or a colon.
fn statement(sentence: &str) -> Option<(String, BTreeSet<String>)> {
    if sentence.chars().nth(LONGEST_SENTENCE).is_some()
        || sentence.ends_with(['?', '？', ':', '：'])
        || sentence.contains("://")
    {
        return None;
    }
    let in_figure = |c: char| c.is_ascii_alphanumeric() || ".:-".contains(c);
    let figures = sentence.split(|c| !in_figure(c)).map(|word| word.trim_matches(['.', ':', '-']));
    let figures: Vec<&str> =
        figures.filter(|word| word.trim_start_matches('v').starts_with(|c: char| c.is_ascii_digit())).collect();
    match figures.as_slice() {
        [figure] => {
            Some((sentence.replacen(figure, " ", 1), [figure.trim_start_matches(['v', '0']).to_lowercase()].into()))
        }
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
fn disagreement<'s, 'a>(
    statements: &'s [Statement<'a>],
    devices: &[String],
) -> Option<(&'s Statement<'a>, &'s Statement<'a>)> {
    let notes: HashSet<_> = statements.iter().map(|statement| statement.page.path).collect();
    // A note that gives three values is listing them.
    if notes.len() > MOST_NOTES || statements.len() > notes.len() + 1 {
        return None;
    }
    let has_own_facts = |page: &Page| page.kind == Kind::Project || page.is_about_a_device(devices);
    let is_field = |said: &Statement| LABELS.iter().any(|label| said.sentence.contains(label));
    let script = |said: &Statement| (said.sentence.contains(is_cyrillic), said.sentence.contains(is_han));
    let computers =
        |said: &Statement| computers_named(&format!("{} {}", said.page.title(), said.section.join(" ")), devices);
    // A translation is not another value, and neither is a setting of another computer.
    let comparable = |a: &Statement, b: &Statement| script(a) == script(b) && computers(a) == computers(b);
    let same_subject = |a: &Statement, b: &Statement| match a.page.path == b.page.path {
        true => {
            !a.by_title
                && a.at != b.at
                && if a.section == b.section {
                    a.words >= 2 || b.at - a.at < NEARBY
                } else {
                    a.words >= 2 && !is_field(a)
                }
        }
        false if a.by_title || b.by_title => a.by_title != b.by_title,
        false => a.words >= 2 && (!has_own_facts(a.page) || !has_own_facts(b.page) || a.words >= 4),
    };
    let mut pairs = statements.iter().enumerate().flat_map(|(at, a)| statements[at + 1..].iter().map(move |b| (a, b)));
    pairs.find(|(a, b)| a.value.is_disjoint(&b.value) && same_subject(a, b) && comparable(a, b))
}

/// One at each of the two places.
fn findings(a: &Statement, b: &Statement) -> [Finding; 2] {
    let quote = |said: &Statement| {
        let place =
            [said.page.path.as_str()].into_iter().chain(said.section.iter().copied()).collect::<Vec<_>>().join(" > ");
        secrets::redact(&format!("In {}: {}", frame::abridged(&place, 300), said.sentence))
    };
    let finding = |here: &Statement, there: &Statement| {
        let message = format!(
            "\"{}\", but {}:{} says \"{}\"",
            here.sentence,
            there.page.path,
            there.page.line_of(there.at),
            there.sentence
        );
        Finding {
            evidence: format!("{}\n{}", quote(a), quote(b)),
            ..here.page.finding(Fault::Contradiction, here.at, message)
        }
    };
    [finding(a, b), finding(b, a)]
}
