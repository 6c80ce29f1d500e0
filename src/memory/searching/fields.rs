//! Which parts of a note are searched, and how much each counts.

use foldhash::HashMap;
use jiff::Timestamp;

use crate::memory::language::terms::{Analyzer, Form, Term};
use crate::memory::language::typed::{own_lines, reverses};
use crate::memory::markdown::fact_lines;
use crate::memory::markdown::links::{folder_of, title};
use crate::memory::markdown::outline::Outline;
use crate::memory::session_notes::{Conversation, Turn};
use crate::memory::settings::{Kind, is_template, own_name};
use crate::note::NotePath;
use crate::report::timestamp;

const NAME_WEIGHT: u32 = 3;
const ALIASES: [&str; 3] = ["aliases", "alias", "title"];

#[derive(Default)]
pub struct Indexed {
    /// By term and turn, as postings count turns: how often it stands there, and how often in the user's own words.
    pub counts: HashMap<(Term, u32), (u32, u32)>,
    pub length: u32,
    pub kind: Kind,
    pub names: Vec<Vec<Term>>,
    pub turns: Vec<IndexedTurn>,
}

/// One turn of a captured session.
#[derive(Clone, Copy)]
pub struct IndexedTurn {
    pub time: Timestamp,
    /// Its length in words, and that of the user's own part.
    pub words: u16,
    pub typed: u16,
    /// It says that something is given up or replaced.
    pub reverses: bool,
}

impl IndexedTurn {
    pub const BYTES: usize = 13;

    pub fn to_bytes(self) -> impl Iterator<Item = u8> {
        let lengths = [self.words, self.typed].into_iter().flat_map(u16::to_le_bytes);
        self.time.as_millisecond().to_le_bytes().into_iter().chain(lengths).chain([self.reverses.into()])
    }

    pub fn from_bytes(&[ref time @ .., a, b, c, d, reverses]: &[u8; Self::BYTES]) -> Self {
        let (words, typed) = (u16::from_le_bytes([a, b]), u16::from_le_bytes([c, d]));
        Self { time: timestamp(i64::from_le_bytes(*time)), words, typed, reverses: reverses > 0 }
    }
}

impl Indexed {
    /// Returns the text's length in words. `weights` are what each word adds to its two counts.
    fn add(&mut self, analyzer: &mut Analyzer, text: &str, turn: u32, weights: (u32, u32)) -> u32 {
        let mut words = 0;
        analyzer.scan(text, &mut |token| {
            let counts = self.counts.entry((token.term, turn)).or_default();
            *counts = (counts.0 + weights.0, counts.1 + weights.1);
            words += u32::from(matches!(token.form, Form::Word | Form::Han));
        });
        words
    }

    /// What is struck through is left out, so a forgotten turn is never found.
    fn add_turn(&mut self, analyzer: &mut Analyzer, turn: &Turn) {
        let (number, own) =
            (self.turns.len() as u32 + 1, Vec::from_iter(turn.typed().iter().map(|it| own_lines(it))).join("\n"));
        let beside = if turn.is_forgotten() { "" } else { &turn.beside };
        let words = self.add(analyzer, &turn.said(), number, (1, 0)) + self.add(analyzer, beside, number, (1, 0));
        let typed = self.add(analyzer, &own, number, (0, 1));
        let [short_words, typed] = [words, typed].map(|count| u16::try_from(count).unwrap_or(u16::MAX));
        self.length += words;
        self.turns.push(IndexedTurn {
            time: turn.time,
            words: short_words,
            typed,
            reverses: reverses(&own) || reverses(&turn.answered),
        });
    }
}

pub fn index(analyzer: &mut Analyzer, path: &NotePath, text: &str) -> Indexed {
    let outline = Outline::of(text);
    let kind = Kind::declared(&outline);
    let is_project = kind == Kind::Note && !is_template(path) && fact_lines::has_own_section(&outline);
    let kind = if is_project { Kind::Project } else { kind };
    let mut indexed = Indexed { kind, ..Indexed::default() };
    if kind == Kind::Report {
        return indexed;
    }
    let (names, about) = (names(path, &outline, kind), about(path, &outline, kind));
    let turns = if kind == Kind::Captured { Conversation::read(text).turns } else { Vec::new() };
    if !turns.is_empty() {
        // A question says "7 May", and the property "05-07".
        let day = outline.date(&["date"]).map_or(String::new(), |date| date.day().to_string());
        indexed.add(analyzer, &format!("{about} {day}"), 0, (1, 0));
        turns.iter().for_each(|turn| indexed.add_turn(analyzer, turn));
        return indexed;
    }
    let headings = outline.lines().filter_map(|line| line.heading()).map(|(_, words)| (words, 1));
    let fields = [(names.as_str(), NAME_WEIGHT), (about.as_str(), 1), (&text[outline.body..], 1)];
    for (text, weight) in fields.into_iter().chain(headings) {
        indexed.length += indexed.add(analyzer, text, 0, (weight, 0));
    }
    if !kind.is_conversation() {
        let names = [own_name(path.as_str())].into_iter().chain(outline.values(&ALIASES));
        indexed.names = names.map(|name| analyzer.spelling(name)).collect();
    }
    indexed
}

/// The title and aliases. A session's title is only its first prompt, and says nothing of its other turns.
pub fn names(path: &NotePath, outline: &Outline, kind: Kind) -> String {
    let names = [title(path.as_str())].into_iter().chain(outline.values(&ALIASES));
    names.filter(|_| kind != Kind::Captured).collect::<Vec<_>>().join("\n")
}

/// The folder and the properties, which hold for every passage.
pub fn about(path: &NotePath, outline: &Outline, kind: Kind) -> String {
    let about: Vec<_> = match kind {
        Kind::Captured | Kind::Summary => outline.values(&["project", "date"]).collect(),
        _ => outline.all_values().chain([folder_of(path.as_str())]).collect(),
    };
    about.join("\n")
}
