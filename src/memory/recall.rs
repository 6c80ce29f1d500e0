//! Answers from the vault, each with where it is from and what to beware of.

use std::cell::LazyCell;
use std::collections::HashSet;

use anyhow::{Result, ensure};
use jiff::civil::Date;
use serde::Serialize;

use super::frame::{self, Quotation};
use super::links::{Markup, Resolver};
use super::outline::{Outline, date_in, item_text};
use super::search::index::{self, Entry};
use super::search::query::Query;
use super::search::terms::Analyzer;
use super::search::{self, Hit, passages};
use super::settings::Kind;
use super::{LARGEST_NOTE, Memory, facts, foreign};
use crate::note::NotePath;
use crate::report::{Conflict, Skipped};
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
    pub caveats: Vec<String>,
}

#[derive(Serialize)]
pub struct Backlink {
    pub path: NotePath,
    pub line: usize,
    pub text: String,
}

#[derive(Serialize)]
pub struct Reindexed {
    pub notes: usize,
    pub skipped: Vec<Skipped>,
}

impl Recalled {
    pub(super) fn quotation(self) -> Quotation {
        let sort = if self.captured { "captured conversation, " } else { "" };
        Quotation {
            source: format!("{} ({sort}{}, {})", self.path, self.date, self.device),
            text: self.text,
            caveats: self.caveats,
        }
    }
}

/// For people and for models alike.
pub fn describe(rows: &[Recalled]) -> String {
    let text: String = rows.iter().map(|row| row.clone().quotation().render()).collect();
    if text.is_empty() { "No note has these words.".into() } else { text.trim().into() }
}

impl Memory {
    /// Best first, one row a note, however weak the match.
    pub fn recall(&self, question: &str, limit: usize) -> Result<Vec<Recalled>> {
        ensure!(!question.trim().is_empty(), "the query is empty; give some words to look for");
        let query = Query::new(question);
        let snapshot = index::snapshot(self, &query.terms, None)?;
        let hits = search::rank(self, &query, &snapshot, limit);
        let sources = Sources::new(self, &hits)?;
        let rows = hits.iter().map(|hit| {
            let texts: Vec<_> = hit.passages.iter().map(|passage| passages::join(&passage.parts)).collect();
            Recalled { score: hit.score, ..sources.attribute(hit.note, &hit.text, texts.join("\n…\n")) }
        });
        Ok(rows.collect())
    }

    /// Builds the index from the markdown: anew, or with `keep` only as far as it is behind.
    pub fn reindex(&self, keep: bool) -> Result<Reindexed> {
        if !keep {
            index::forget(&self.home)?;
        }
        let notes = index::snapshot(self, &[], None)?.notes.len();
        let mut skipped = Vec::new();
        for (path, stat) in self.files()?.iter().filter(|(path, _)| !keep && super::is_note(path)) {
            let too_large = (stat.size > LARGEST_NOTE).then(|| format!("it is larger than {} MB", LARGEST_NOTE >> 20));
            let reason = too_large.or_else(|| match self.text(path) {
                Ok(text) => (!crate::note::is_prose(path, &text)).then(|| "it is a drawing, or holds a NUL".into()),
                Err(error) => Some(format!("{error:#}")),
            });
            skipped.extend(reason.map(|reason| Skipped { path: path.to_string(), reason }));
        }
        Ok(Reindexed { notes, skipped })
    }

    /// A whole note, without its credentials and private spans.
    pub fn read(&self, path: &NotePath) -> Result<String> {
        let size = self.folder.open_file(path).and_then(|file| file.metadata()).map_or(0, |file| file.len());
        ensure!(size <= LARGEST_NOTE, "{path} is larger than {} MB", LARGEST_NOTE >> 20);
        Ok(crate::secrets::mask(self.text(path)?.trim_start_matches('\u{feff}')))
    }

    pub fn backlinks(&self, to: &NotePath) -> Result<Vec<Backlink>> {
        let files = self.files()?;
        let resolver = Resolver::new(files.iter().map(|(path, _)| path));
        let mut backlinks = Vec::new();
        for (path, _) in self.notes()?.into_iter().filter(|(path, _)| path != to) {
            let text = self.shown_text(&path).unwrap_or_default();
            let links = Markup::of(&Outline::of(&text)).links;
            for link in links.iter().filter(|link| resolver.resolve(&path, &link.target) == Some(to)) {
                let line = text[..link.at.start].matches('\n').count();
                let text = frame::abridged(text.lines().nth(line).unwrap_or(""), 200);
                backlinks.push(Backlink { path: path.clone(), line: line + 1, text });
            }
        }
        backlinks.sort_by(|a, b| (&a.path, a.line).cmp(&(&b.path, b.line)));
        backlinks.dedup_by(|a, b| (&a.path, a.line) == (&b.path, b.line));
        Ok(backlinks)
    }
}

/// What is known of the notes besides their text.
pub(super) struct Sources {
    catalog: Catalog,
    conflicts: Vec<Conflict>,
    /// Facts that the notes found have struck through, each with its note.
    superseded: Vec<(NotePath, String)>,
}

impl Sources {
    pub fn new(memory: &Memory, hits: &[Hit]) -> Result<Self> {
        let catalog = Catalog::open(&memory.home)?;
        let curated = hits.iter().filter(|hit| !hit.note.kind.is_conversation());
        let struck = curated.flat_map(|hit| {
            hit.text.lines().filter_map(facts::superseded).map(|fact| (hit.note.path.clone(), fact.to_owned()))
        });
        Ok(Self { conflicts: catalog.conflicts()?, catalog, superseded: struck.collect() })
    }

    /// `text` is what is quoted of `whole`.
    pub fn attribute(&self, note: &Entry, whole: &str, text: String) -> Recalled {
        let outline = Outline::of(whole);
        let here = self.catalog.device();
        let received = self.catalog.file(note.path.as_str()).ok().flatten().filter(|change| change.device != here);
        let captured = note.kind == Kind::Captured;
        let device = outline.value("device").filter(|_| note.kind.is_conversation());
        let device = device.or(received.as_ref().map(|change| change.device.as_str())).unwrap_or(here).to_owned();
        let stated = text
            .lines()
            .next()
            .and_then(date_in)
            .filter(|_| captured)
            .or_else(|| outline.date(&["updated", "modified", "date"]));
        let changed =
            || received.map_or_else(|| super::modified_on(note.modified), |change| super::local_date(change.time));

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
        let elsewhere =
            |path: &foreign::AbsolutePath| if device == here { path.is_foreign() } else { path.is_absent() };
        let mut paths: Vec<_> = foreign::paths_in(&text)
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
            text,
            device,
            captured,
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

fn dispute(conflict: &Conflict, shown: &str) -> Option<String> {
    let masked: Vec<_> =
        conflict.versions.iter().map(|version| (&version.device, crate::secrets::mask(&version.text))).collect();
    let mut lines = masked.iter().flat_map(|(_, text)| text.lines()).map(item_text);
    let sides = masked.iter().map(|(device, text)| format!("{device} wrote \"{}\"", frame::abridged(text, 100)));
    let differs = |line: &str| {
        masked.len() < 2 || !masked.iter().all(|(_, text)| text.lines().any(|other| item_text(other) == line))
    };
    let is_shown = lines.any(|line| line.contains(char::is_alphanumeric) && shown.contains(line) && differs(line));
    is_shown.then(|| format!("disputed, in an open conflict: {}.", sides.collect::<Vec<_>>().join("; ")))
}
