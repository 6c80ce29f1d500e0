//! Adds turns to a session's note. There is one note for each device and session.

use std::path::{Path, PathBuf};

use anyhow::Result;
use jiff::Timestamp;
use jiff::tz::TimeZone;
use serde::{Deserialize, Serialize};

use crate::memory::compose::{appended, frontmatter, with_properties};
use crate::memory::credit::UncreditedWrite;
use crate::memory::markdown::inert::inert;
use crate::memory::markdown::links::{Markup, Resolver, wikilink};
use crate::memory::markdown::outline::Outline;
use crate::memory::past_sessions::layout::{self, retitled};
use crate::memory::past_sessions::note::{self, Conversation, Labels};
use crate::memory::past_sessions::register::SessionRegister;
use crate::memory::projects::repository::{CloneState, Project};
use crate::memory::quoting::frame;
use crate::memory::settings::Kind;
use crate::memory::{Memory, local_date};
use crate::newline::usual_line_end;
use crate::note::NotePath;
use crate::secrets;

const MOST_FILES: usize = 30;

/// What is to be added to a session's note. Its text is redacted.
#[derive(Clone, Serialize, Deserialize)]
pub struct TurnEntry {
    /// No two entries of a session have one time, so it also tells whether this one has been written.
    pub time: Timestamp,
    /// More than one if the user typed on while the agent worked.
    pub asked: Vec<String>,
    /// Empty if the turn was interrupted or failed.
    pub answered: String,
    pub files: Vec<PathBuf>,
    /// It belongs under the heading of the entry before.
    pub continues: bool,
}

/// The session that entries come from.
pub struct SessionOrigin<'a> {
    pub session: &'a str,
    pub agent: &'a str,
    pub device: &'a str,
    pub cwd: &'a Path,
    pub project: Option<&'a Project>,
    pub project_note: Option<&'a NotePath>,
    /// After the last entry. None leaves what the note says.
    pub clone: Option<CloneState>,
    /// The entries are imported, and may be older than turns that the note has.
    pub is_past: bool,
}

pub struct Added {
    pub path: NotePath,
    pub before: Conversation,
    /// The entries, as they stand in the note.
    pub text: String,
    /// None if the note had the entries already, or the replica cannot be told.
    pub write: Option<UncreditedWrite>,
}

/// An entry as markdown.
struct Piece<'a> {
    entry: &'a TurnEntry,
    subject: String,
    body: String,
}

/// The session's note, wherever the user has put it. `known` is where it was last seen.
pub fn find_note(memory: &Memory, session: &str, device: &str, known: Option<NotePath>) -> Result<Option<NotePath>> {
    let exists = |path: &NotePath| memory.folder.open_file(path).is_ok();
    if known.as_ref().is_some_and(exists) {
        return Ok(known);
    }
    if let Some(register) = SessionRegister::hurried(memory).ok().filter(|register| register.complete) {
        let listed = register.of_session(session)?.into_iter().find(|listed| listed.device == device);
        let path = listed.map(|listed| listed.path);
        if path.as_ref().map_or(known.is_none(), exists) {
            return Ok(path);
        }
    }
    let tag = layout::tag(device, session);
    let mut paths = memory.folder.files()?.files.into_iter().map(|(path, _)| path);
    Ok(paths.find(|path| path.as_str().ends_with(&tag) && memory.settings.is_captured(path)))
}

/// Adds those of the entries that the note lacks. With no `note` it makes one. There is at least one entry.
pub fn add_entries(
    memory: &Memory,
    origin: &SessionOrigin,
    note: Option<NotePath>,
    entries: &[TurnEntry],
) -> Result<Added> {
    let before = Conversation::read(&note.as_ref().map(|path| memory.text(path)).transpose()?.unwrap_or_default());
    let first = &entries[0];
    let labels = before.labels.unwrap_or_else(|| layout::labels_for(first.asked.first().unwrap_or(&first.answered)));
    let linking = note.clone().map_or_else(|| new_note(memory, origin, first.time, ""), Ok)?;
    let piece = |entry| {
        let body = body(memory, entry, labels, origin.cwd, &linking)?;
        Ok(Piece { entry, subject: layout::turn_subject(&entry.asked, &entry.answered), body })
    };
    let pieces: Vec<Piece> = entries.iter().map(piece).collect::<Result<_>>()?;
    let opening = opening(memory, origin, &pieces[0]);
    let path = match note {
        Some(path) => path,
        None => {
            new_note(memory, origin, first.time, &Conversation::read(&with_pieces(&opening, origin, &pieces)).subject)?
        }
    };
    let write = memory.edit_announced(&path, |note| Ok(with_pieces(note.unwrap_or(&opening), origin, &pieces)))?;
    let text = pieces.iter().map(|piece| piece.text(!piece.entry.continues)).collect();
    Ok(Added { path, before, text, write })
}

fn new_note(memory: &Memory, origin: &SessionOrigin, started: Timestamp, subject: &str) -> Result<NotePath> {
    let name = layout::file_name(started, subject, origin.device, origin.session);
    let grouped = origin.project.map(|project| format!("Sessions/{}/{name}", layout::folder_name(project)));
    // `.brainignore` may leave out every folder that is named as the project is.
    let grouped =
        grouped.map(|path| memory.settings.own_file(&path)).transpose()?.filter(|path| memory.folder.admits(path));
    grouped.map_or_else(|| memory.settings.own_file(&format!("Sessions/{name}")), Ok)
}

fn opening(memory: &Memory, origin: &SessionOrigin, first: &Piece) -> String {
    let account = ["USER", "USERNAME"].iter().find_map(|name| std::env::var(name).ok());
    let owner = memory.settings.owner.clone().or(account).unwrap_or_else(|| "me".into());
    let project = origin.project;
    let properties = [
        ("owner", Some(owner.as_str())),
        ("device", Some(origin.device)),
        ("project", project.map(|project| project.name.as_str())),
        ("repository", project.and_then(|project| project.remote.as_deref())),
        ("first_commit", project.and_then(|project| project.first_commit.as_deref())),
        ("folder", project.and_then(|project| project.folder.as_deref())),
        ("agent", Some(origin.agent)),
        ("session", Some(origin.session)),
        ("subject", Some(&first.subject)),
    ];
    let properties: Vec<_> = properties.into_iter().filter_map(|(key, value)| Some((key, value?))).collect();
    format!("{}# {}\n", frontmatter(Kind::CAPTURED_TYPE, local_date(first.entry.time), &properties), first.subject)
}

fn body(memory: &Memory, entry: &TurnEntry, labels: &Labels, cwd: &Path, note: &NotePath) -> Result<String> {
    let asked = entry.asked.iter().map(|prompt| (labels.asked, prompt));
    let said = asked.chain([(labels.answered, &entry.answered)]).filter(|(_, text)| !text.is_empty());
    let mut body: String = said.map(|(label, text)| format!("\n{label}\n\n{}\n", frame::quoted(text))).collect();
    if !Markup::of(&Outline::without_frontmatter(&body)).links.is_empty() {
        SessionRegister::hurried(memory).and_then(|register| register.stand_in_for_listing()).ok();
        body = Resolver::new(memory.files()?.iter().map(|(path, _)| path)).defuse(note, &body);
    }
    body.extend(file_names(memory, &entry.files, cwd).map(|names| format!("\n{} {names}\n", labels.files)));
    Ok(inert(&body))
}

fn file_names(memory: &Memory, touched: &[PathBuf], cwd: &Path) -> Option<String> {
    let name = |file: &PathBuf| {
        let note = memory.folder.locate(file).filter(|note| memory.folder.open_file(note).is_ok());
        let plain = || file.strip_prefix(cwd).unwrap_or(file).to_string_lossy().replace(['`', '\n', '\r'], " ");
        note.as_ref().and_then(wikilink).unwrap_or_else(|| format!("`{}`", secrets::redact(&plain())))
    };
    let mut names: Vec<String> = touched.iter().take(MOST_FILES).map(name).collect();
    names.extend(touched.get(MOST_FILES).map(|_| format!("+{}", touched.len() - MOST_FILES)));
    (!names.is_empty()).then(|| names.join(", "))
}

impl Piece<'_> {
    fn text(&self, with_heading: bool) -> String {
        let heading = with_heading.then(|| format!("\n{}\n", layout::heading(self.entry.time, &self.subject)));
        format!("{}\n{}\n{}", heading.unwrap_or_default(), note::mark(self.entry.time), self.body)
    }
}

fn with_pieces(note: &str, origin: &SessionOrigin, pieces: &[Piece]) -> String {
    let before = Conversation::read(note);
    let is_new = |piece: &&Piece| !note.contains(&format!("\n{}", note::mark(piece.entry.time)));
    let new: Vec<&Piece> = pieces.iter().filter(is_new).collect();
    let (Some(first), Some(last)) = (new.first(), new.last()) else { return note.to_owned() };
    let (mut text, mut copied) = (String::new(), 0);
    for (number, piece) in new.iter().enumerate() {
        let piece_text = piece.text(!piece.entry.continues || number == 0 && before.turns.is_empty());
        let next = before.turns.iter().find(|turn| origin.is_past && turn.time > piece.entry.time);
        let place = next.map_or(note.len(), |turn| turn.at.start).max(copied);
        text.push_str(&note[std::mem::replace(&mut copied, place)..place]);
        if place == note.len() {
            text = appended(&text, &piece_text);
        } else {
            text.push_str(&format!("{}\n", piece_text.trim_start()).replace('\n', usual_line_end(note)));
        }
    }
    text.push_str(&note[copied..]);

    let known = before.span.clone().map_or(Vec::new(), |span| vec![*span.start(), *span.end()]);
    let times = before.turns.iter().map(|turn| turn.time).chain(known).chain([first.entry.time, last.entry.time]);
    let exact = |time: Timestamp| time.display_with_offset(TimeZone::system().to_offset(time)).to_string();
    let mut properties = vec![("started", times.clone().min().map(exact)), ("ended", times.clone().max().map(exact))];
    properties.extend(origin.project_note.map(|card| ("project_note", wikilink(card))));
    if let Some(clone) = origin.clone.clone().filter(|_| !origin.is_past || times.max() == Some(last.entry.time)) {
        let uncommitted = clone.uncommitted.map(|count| count.to_string());
        properties.extend([("branch", clone.branch), ("commit", clone.commit), ("uncommitted", uncommitted)]);
    }
    retitled(&with_properties(&text, &properties), &before)
}
