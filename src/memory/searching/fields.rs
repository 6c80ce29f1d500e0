//! Which parts of a note are searched, and how much each counts.

use std::collections::HashMap;

use crate::memory::language::terms::{Analyzer, Form, Term};
use crate::memory::markdown::fact_lines;
use crate::memory::markdown::links::{folder_of, title};
use crate::memory::markdown::outline::Outline;
use crate::memory::settings::{Kind, is_template, own_name};
use crate::note::NotePath;

const NAME_WEIGHT: u32 = 3;
const ALIASES: [&str; 3] = ["aliases", "alias", "title"];

pub struct Indexed {
    pub counts: HashMap<Term, u32>,
    pub length: u32,
    pub kind: Kind,
    pub names: Vec<Vec<Term>>,
}

pub fn index(analyzer: &mut Analyzer, path: &NotePath, text: &str) -> Indexed {
    let outline = Outline::of(text);
    let kind = Kind::declared(&outline);
    let is_project = kind == Kind::Note && !is_template(path) && fact_lines::has_own_section(&outline);
    let kind = if is_project { Kind::Project } else { kind };
    let mut indexed = Indexed { counts: HashMap::new(), length: 0, kind, names: Vec::new() };
    if kind == Kind::Report {
        return indexed;
    }
    let (names, about) = (names(path, &outline, kind), about(path, &outline, kind));
    let headings = outline.lines().filter_map(|line| line.heading()).map(|(_, words)| (words, 1));
    let fields = [(names.as_str(), NAME_WEIGHT), (about.as_str(), 1), (&text[outline.body..], 1)];
    for (text, weight) in fields.into_iter().chain(headings) {
        analyzer.scan(text, &mut |token| {
            *indexed.counts.entry(token.term).or_default() += weight;
            indexed.length += u32::from(matches!(token.form, Form::Word | Form::Han));
        });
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
