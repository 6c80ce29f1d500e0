//! Where a quotation is from, and what to beware of in it.

use std::cell::LazyCell;
use std::collections::HashSet;

use anyhow::Result;
use jiff::Timestamp;
use jiff::civil::Date;
use serde::Serialize;

use crate::memory::language::terms::Analyzer;
use crate::memory::markdown::outline::{Outline, date_in, item_text};
use crate::memory::markdown::{absolute_paths, fact_lines};
use crate::memory::quoting::frame::{self, Quotation};
use crate::memory::repositories::Project;
use crate::memory::searching::Hit;
use crate::memory::searching::index::IndexedNote;
use crate::memory::searching::passages::Passage;
use crate::memory::searching::query::Query;
use crate::memory::settings::Kind;
use crate::memory::{Memory, modified_on};
use crate::note::NotePath;
use crate::platform::local_date;
use crate::report::ListedConflict;
use crate::store::Catalog;

/// A row of `brain recall`.
#[derive(Clone, Serialize)]
pub struct Recalled {
    pub path: NotePath,
    pub score: f32,
    pub text: String,
    pub date: Date,
    pub device: String,
    pub captured: bool,
    /// Given in a handoff.
    #[serde(skip)]
    pub agent: Option<String>,
    /// The time of the captured turn that it quotes, and that one's project.
    #[serde(skip)]
    pub turn: Option<Timestamp>,
    #[serde(skip)]
    pub project: Option<Project>,
    pub caveats: Vec<String>,
}

impl Recalled {
    pub fn quotation(self) -> Quotation {
        let with = self.agent.map_or(String::new(), |agent| format!(" with {agent}"));
        let sort = if self.captured { format!("captured conversation{with}, ") } else { String::new() };
        Quotation {
            source: format!("{} ({sort}{}, {})", self.path, self.date, self.device),
            text: self.text,
            caveats: self.caveats,
        }
    }
}

/// What is known of the notes besides their text.
pub struct Sources {
    catalog: Catalog,
    conflicts: Vec<ListedConflict>,
    /// Facts that the notes found have struck through, each with its note.
    superseded: Vec<(NotePath, String)>,
}

struct Source<'a> {
    path: &'a NotePath,
    kind: Kind,
    modified: i64,
    /// The one that a conversation says it ran on.
    device: Option<&'a str>,
}

impl Sources {
    pub fn new(memory: &Memory, hits: &[Hit]) -> Result<Self> {
        let catalog = Catalog::open(&memory.home)?;
        let curated = hits.iter().filter(|hit| !hit.note.kind.is_conversation());
        let struck = curated.flat_map(|hit| {
            hit.text.lines().filter_map(fact_lines::superseded).map(|fact| (hit.note.path.clone(), fact.to_owned()))
        });
        Ok(Self { conflicts: memory.shown_conflicts(catalog.conflicts()?), catalog, superseded: struck.collect() })
    }

    /// This one's name.
    pub fn device(&self) -> &str {
        self.catalog.device()
    }

    /// `text` is what is quoted of the passage.
    pub fn attribute_passage(&self, hit: &Hit, passage: &Passage, text: String) -> Recalled {
        Recalled {
            score: hit.score,
            turn: passage.turn,
            project: hit.project.clone(),
            ..self.attribute(hit.note, &hit.text, text)
        }
    }

    /// `text` is what is quoted of `whole`.
    pub fn attribute(&self, note: &IndexedNote, whole: &str, text: String) -> Recalled {
        let outline = Outline::of(whole);
        let device = outline.value("device").filter(|_| note.kind.is_conversation());
        self.attribute_to(
            Source { path: &note.path, kind: note.kind, modified: note.stat.modified, device },
            &outline,
            text,
        )
    }

    /// `text` starts with its date.
    pub fn attribute_turns(&self, path: &NotePath, device: &str, text: String) -> Recalled {
        let source = Source { path, kind: Kind::Captured, modified: 0, device: Some(device) };
        Recalled { score: 1.0, ..self.attribute_to(source, &Outline::of(""), text) }
    }

    fn attribute_to(&self, note: Source, outline: &Outline, text: String) -> Recalled {
        let here = self.catalog.device();
        let received = self.catalog.file(note.path.as_str()).ok().flatten().filter(|change| change.device != here);
        let captured = note.kind == Kind::Captured;
        let device = note.device.or(received.as_ref().map(|change| change.device.as_str())).unwrap_or(here).to_owned();
        let stated = text
            .lines()
            .next()
            .and_then(date_in)
            .filter(|_| captured)
            .or_else(|| outline.date(&["updated", "modified", "date"]));
        let changed = || received.map_or_else(|| modified_on(note.modified), |change| local_date(change.time));

        let mut caveats = Vec::new();
        if note.kind == Kind::Superseded {
            let by = outline.values(&["superseded_by", "superseded-by", "replaced_by"]).next();
            caveats.push(format!("this note is superseded{}.", by.map_or(String::new(), |by| format!(" by {by}"))));
        }
        caveats.extend(
            self.conflicts
                .iter()
                .filter(|conflict| conflict.path == note.path.as_str())
                .filter_map(|conflict| dispute(conflict, &text))
                .take(3),
        );
        let rivals = if captured { Vec::new() } else { fact_lines::rivals(outline) };
        let rivals = rivals.into_iter().find(|[line, _]| text.contains(line.text.trim()));
        caveats.extend(rivals.map(|lines| {
            let [one, other] =
                lines.map(|line| frame::abridged(fact_lines::without_replacing_mark(item_text(line.text)), 100));
            format!("\"{one}\" and \"{other}\" both replaced one older fact, so one of them may be wrong.")
        }));
        let elsewhere =
            |path: &absolute_paths::AbsolutePath| if device == here { path.is_foreign() } else { path.is_absent() };
        let mut paths: Vec<_> = absolute_paths::paths_in(&text)
            .into_iter()
            .take(20)
            .filter(elsewhere)
            .map(|path| frame::abridged(path.text, 120))
            .collect();
        paths.dedup();
        if !paths.is_empty() {
            let whose = if device == here { String::new() } else { format!(", probably {device}") };
            caveats.push(format!(
                "not on this device ({here}) but on another device{whose}: {}",
                paths[..paths.len().min(3)].join(", ")
            ));
        }
        if note.kind.is_conversation() {
            caveats.extend(self.outdated(&text));
        }
        Recalled {
            path: note.path.clone(),
            score: 0.0,
            date: stated.unwrap_or_else(changed),
            text: text.split('\n').map(fact_lines::without_replacing_mark).collect::<Vec<_>>().join("\n"),
            device,
            captured,
            agent: None,
            turn: None,
            project: None,
            caveats,
        }
    }

    /// A conversation is never corrected, so one that says what has since been struck through is marked.
    fn outdated(&self, text: &str) -> Option<String> {
        let said = LazyCell::new(|| Analyzer::default().spelling(text).into_iter().collect::<HashSet<_>>());
        let (path, fact) = self.superseded.iter().find(|(_, fact)| {
            let subject = Query::new(fact).subject_terms();
            subject.len() >= 2 && subject.iter().filter(|term| said.contains(term)).count() * 5 >= subject.len() * 4
        })?;
        Some(format!("\"{}\" has since been superseded; {path} has the current fact.", frame::abridged(fact, 160)))
    }
}

fn dispute(conflict: &ListedConflict, shown: &str) -> Option<String> {
    let masked: Vec<_> = conflict.versions.iter().map(|version| (&version.device, &version.text)).collect();
    let mut lines = masked.iter().flat_map(|(_, text)| text.lines()).map(item_text);
    let sides = masked.iter().map(|(device, text)| format!("{device} wrote \"{}\"", frame::abridged(text, 100)));
    let differs = |line: &str| {
        masked.len() < 2 || !masked.iter().all(|(_, text)| text.lines().any(|other| item_text(other) == line))
    };
    let is_shown = lines.any(|line| line.contains(char::is_alphanumeric) && shown.contains(line) && differs(line));
    is_shown.then(|| format!("disputed, in an open conflict: {}.", sides.collect::<Vec<_>>().join("; ")))
}
