//! What a person or a model can ask of the vault: a search, a note, its backlinks.

use anyhow::{Result, bail, ensure};
use serde::Serialize;

use super::markdown::links::{Markup, Resolver};
use super::markdown::outline::Outline;
use super::past_sessions::register::SessionRegister;
use super::past_sessions::timeline::{self, Asker};
use super::past_sessions::{later, ranking};
use super::quoting::frame;
use super::repositories::{self, repository_root};
use super::searching::query::Query;
use super::searching::sources::{Recalled, Sources};
use super::searching::turns::TurnsWanted;
use super::searching::{self, Occasion, background, index, passages};
use super::{LARGEST_NOTE, Memory, NOTES_WORTH_THREADS};
use crate::note::NotePath;
use crate::parallel;
use crate::paths::did_you_mean;
use crate::report::Skipped;

/// In characters, for the sessions of the time that a query names.
const TIMELINE_ROOM: usize = 8_000;
/// In letters, for a captured turn.
const EXCERPT: usize = 1_500;
const PASSAGES_IN_A_ROW: usize = 2;
/// A second turn of a session is shown if it scores this share of the first.
const RUNNER_UP: f32 = 0.75;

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

/// For people and for models alike.
pub fn describe(rows: &[Recalled]) -> String {
    let text: String = rows.iter().map(|row| row.clone().quotation().render()).collect();
    if text.is_empty() { "No note has these words.".into() } else { text.trim().into() }
}

/// Best first, one row a note, however weak the match.
pub fn recall(memory: &Memory, question: &str, limit: usize) -> Result<Vec<Recalled>> {
    ensure!(!question.trim().is_empty(), "the query is empty; give some words to look for");
    let query = Query::new(question);
    let snapshot = index::snapshot(memory, &query.terms, None)?;
    background::keep_up_with(memory, &snapshot);
    let register = SessionRegister::of_notes(memory, &snapshot)?;
    let named = timeline::projects_named(&register, &query, &[])?;
    let here = std::env::current_dir().ok().filter(|cwd| repository_root(cwd).is_some());
    let project = here.and_then(|cwd| repositories::project_at(memory, &cwd).ok()?);
    let at_hand = if named.is_empty() { Vec::from_iter(project.clone()) } else { named.clone() };
    let spare = if at_hand.is_empty() { 0 } else { ranking::SPARE_HITS };
    let wanted = TurnsWanted { occasion: Occasion::Search, excerpt: EXCERPT, in_context: None };
    let mut hits = searching::rank(memory, &query, &snapshot, limit.saturating_add(spare), wanted);
    ranking::arrange(&mut hits, &at_hand);
    let sources = Sources::new(memory, &hits)?;
    let rows = hits.iter().map(|hit| {
        let texts: Vec<_> = hit
            .passages
            .iter()
            .take(PASSAGES_IN_A_ROW)
            .filter(|it| it.turn.is_none() || it.with_meaning() >= hit.passages[0].with_meaning() * RUNNER_UP)
            .map(|passage| passages::join(&passage.parts))
            .collect();
        sources.attribute_passage(hit, &hit.passages[0], texts.join("\n…\n"))
    });
    let asker = Asker { project: project.as_ref(), named: &named, cwd: None, session: None, is_search: true };
    let of_that_time = timeline::select(&register, &sources, question, &asker, TIMELINE_ROOM)?;
    let mut rows: Vec<Recalled> = rows.collect();
    rows.retain(|row| {
        !(row.captured && of_that_time.is_exact) && of_that_time.rows.iter().all(|other| other.path != row.path)
    });
    let top = rows.first().map_or(1.0, |row| row.score);
    // A date that nothing was said on is only a hint, and may be the date of what a note tells of.
    let place = if of_that_time.is_exact { 0 } else { rows.len() };
    let score = if of_that_time.is_exact { top } else { 0.0 };
    rows.splice(place..place, of_that_time.rows.into_iter().map(|row| Recalled { score, ..row }));
    rows.truncate(limit);
    later::add_later_words(memory, &snapshot, &mut rows);
    Ok(rows)
}

/// Builds the index from the markdown: anew, or with `keep` only as far as it is behind.
pub fn reindex(memory: &Memory, keep: bool) -> Result<Reindexed> {
    if !keep {
        index::forget(&memory.home)?;
    }
    let snapshot = index::snapshot(memory, &[], None)?;
    SessionRegister::of_notes(memory, &snapshot)?;
    let (listed, skipped) = (snapshot.notes, unsearched(memory)?);
    let notes = listed.iter().filter(|note| skipped.iter().all(|file| file.path != note.path.as_str())).count();
    Ok(Reindexed { notes, skipped })
}

/// The notes whose text no search can see. It reads the whole vault.
pub fn unsearched(memory: &Memory) -> Result<Vec<Skipped>> {
    let reason = |path: &NotePath, size: u64| {
        if size > LARGEST_NOTE {
            return Some(format!("it is larger than {} MB", LARGEST_NOTE >> 20));
        }
        match memory.folder.read_file(path) {
            Ok(bytes) => super::searched_text(path, &bytes).err().map(|error| format!("{error:#}")),
            Err(error) => Some(error.to_string()),
        }
    };
    let notes = memory.files()?.into_iter().filter(|(path, _)| super::is_searched(path) && !memory.hidden.covers(path));
    Ok(notes
        .filter_map(|(path, stat)| Some(Skipped { reason: reason(&path, stat.size)?, path: path.into() }))
        .collect())
}

/// A whole note, without its credentials and private spans.
pub fn read(memory: &Memory, path: &NotePath) -> Result<String> {
    memory.ensure_shown(path)?;
    if memory.folder.open_file(path).is_err_and(|error| error.kind() == std::io::ErrorKind::NotFound) {
        let files = memory.files()?;
        bail!(
            "there is no {path}{}",
            did_you_mean(path.as_str(), files.iter().map(|(file, _)| file.as_str()).filter(|it| !memory.hides(it)))
        );
    }
    let size = memory.folder.open_file(path).and_then(|file| file.metadata()).map_or(0, |file| file.len());
    ensure!(size <= LARGEST_NOTE, "{path} is larger than {} MB", LARGEST_NOTE >> 20);
    Ok(crate::secrets::mask(memory.text(path)?.trim_start_matches('\u{feff}')))
}

pub fn backlinks(memory: &Memory, to: &NotePath) -> Result<Vec<Backlink>> {
    let files = memory.files()?;
    let resolver = Resolver::new(files.iter().map(|(path, _)| path));
    let links_in = |path: &NotePath| {
        let text = memory.shown_text(path).unwrap_or_default();
        let links = Markup::of(&Outline::of(&text)).links;
        let backlink = |start: usize| {
            let line = text[..start].matches('\n').count();
            let text = frame::abridged(text.lines().nth(line).unwrap_or(""), 200);
            Backlink { path: path.clone(), line: line + 1, text }
        };
        let leading_there = links.iter().filter(|link| resolver.resolve(path, &link.target) == Some(to));
        Vec::from_iter(leading_there.map(|link| backlink(link.at.start)))
    };
    let others = Vec::from_iter(memory.notes()?.into_iter().map(|(path, _)| path).filter(|path| path != to));
    let mut backlinks = Vec::from_iter(parallel::map(&others, NOTES_WORTH_THREADS, links_in).into_iter().flatten());
    backlinks.sort_by(|a, b| (&a.path, a.line).cmp(&(&b.path, b.line)));
    backlinks.dedup_by(|a, b| (&a.path, a.line) == (&b.path, b.line));
    Ok(backlinks)
}
