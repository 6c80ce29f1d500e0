//! Adds turns to a session's note. There is one note for each device and session.

use std::path::{Path, PathBuf};

use anyhow::Result;
use jiff::Timestamp;
use jiff::tz::TimeZone;
use serde::{Deserialize, Serialize};

use super::layout::{self, retitled};
use super::note::{self, Conversation, Labels};
use super::register::Register;
use crate::memory::compose::{appended, frontmatter, with_properties};
use crate::memory::credit::Announced;
use crate::memory::markdown::inert::inert;
use crate::memory::markdown::links::{Markup, Resolver, wikilink};
use crate::memory::markdown::outline::Outline;
use crate::memory::repository::{CloneState, Project};
use crate::memory::settings::Kind;
use crate::memory::{Memory, frame, local_date};
use crate::newline::usual_line_end;
use crate::note::NotePath;
use crate::secrets;
use crate::vault::Disk;

const MOST_FILES: usize = 30;

/// What is to be added to a session's note. Its text is redacted.
#[derive(Clone, Serialize, Deserialize)]
pub struct Entry {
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
pub struct Origin<'a> {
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

pub struct Written {
    pub path: NotePath,
    pub before: Conversation,
    /// The entries, as they stand in the note.
    pub text: String,
    /// None if the note had the entries already, or the replica cannot be told.
    pub write: Option<Announced>,
}

/// An entry as markdown.
struct Piece<'a> {
    entry: &'a Entry,
    subject: String,
    body: String,
}

impl Memory {
    /// The session's note, wherever the user has put it. `known` is where it was last seen.
    pub(in crate::memory) fn find_note(
        &self,
        session: &str,
        device: &str,
        known: Option<NotePath>,
    ) -> Result<Option<NotePath>> {
        let exists = |path: &NotePath| self.folder.open_file(path).is_ok();
        if known.as_ref().is_some_and(exists) {
            return Ok(known);
        }
        if let Some(register) = Register::hurried(self).ok().filter(|register| register.complete) {
            let listed = register.of_session(session)?.into_iter().find(|listed| listed.device == device);
            let path = listed.map(|listed| listed.path);
            if path.as_ref().map_or(known.is_none(), exists) {
                return Ok(path);
            }
        }
        let tag = layout::tag(device, session);
        let mut paths = self.folder.files()?.files.into_iter().map(|(path, _)| path);
        Ok(paths.find(|path| path.as_str().ends_with(&tag) && self.settings.is_captured(path)))
    }

    /// Adds those of the entries that the note lacks. With no `note` it makes one. There is at least one entry.
    pub(in crate::memory) fn add_entries(
        &self,
        origin: &Origin,
        note: Option<NotePath>,
        entries: &[Entry],
    ) -> Result<Written> {
        let before = Conversation::read(&note.as_ref().map(|path| self.text(path)).transpose()?.unwrap_or_default());
        let first = &entries[0];
        let labels =
            before.labels.unwrap_or_else(|| layout::labels_for(first.asked.first().unwrap_or(&first.answered)));
        let linking = note.clone().map_or_else(|| self.new_note(origin, first.time, ""), Ok)?;
        let piece = |entry| {
            let body = self.body(entry, labels, origin.cwd, &linking)?;
            Ok(Piece { entry, subject: layout::turn_subject(&entry.asked, &entry.answered), body })
        };
        let pieces: Vec<Piece> = entries.iter().map(piece).collect::<Result<_>>()?;
        let opening = self.opening(origin, &pieces[0]);
        let path = match note {
            Some(path) => path,
            None => {
                self.new_note(origin, first.time, &Conversation::read(&with_pieces(&opening, origin, &pieces)).subject)?
            }
        };
        let write = self.edit_announced(&path, |note| Ok(with_pieces(note.unwrap_or(&opening), origin, &pieces)))?;
        let text = pieces.iter().map(|piece| piece.text(!piece.entry.continues)).collect();
        Ok(Written { path, before, text, write })
    }

    fn new_note(&self, origin: &Origin, started: Timestamp, subject: &str) -> Result<NotePath> {
        let name = layout::file_name(started, subject, origin.device, origin.session);
        let grouped = origin.project.map(|project| format!("Sessions/{}/{name}", layout::folder_name(project)));
        // `.brainignore` may leave out every folder that is named as the project is.
        let grouped =
            grouped.map(|path| self.settings.own_file(&path)).transpose()?.filter(|path| self.folder.admits(path));
        grouped.map_or_else(|| self.settings.own_file(&format!("Sessions/{name}")), Ok)
    }

    /// Gives the file the name of its new subject, unless the user has named it. Returns where it is.
    pub(in crate::memory) fn rename_for_subject(&self, path: &NotePath, before: &Conversation) -> NotePath {
        let renamed = || {
            let started = before.turns.first()?.time;
            let name = |subject| layout::file_name(started, subject, &before.device, &before.session);
            let subject = Conversation::read(&self.text(path).ok()?).subject;
            let new = NotePath::join(path.folder(), &name(&subject)).ok()?;
            if path.name() != name(&before.subject) || new == *path {
                return None;
            }
            // A report that waits names the old path.
            self.let_replica_look();
            // It fails on Windows while the note is open. The old name does no harm.
            self.folder.clone().rename(path, &new).ok()?;
            self.let_replica_look();
            Some(new)
        };
        renamed().unwrap_or_else(|| path.clone())
    }

    fn opening(&self, origin: &Origin, first: &Piece) -> String {
        let account = ["USER", "USERNAME"].iter().find_map(|name| std::env::var(name).ok());
        let owner = self.settings.owner.clone().or(account).unwrap_or_else(|| "me".into());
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

    fn body(&self, entry: &Entry, labels: &Labels, cwd: &Path, note: &NotePath) -> Result<String> {
        let asked = entry.asked.iter().map(|prompt| (labels.asked, prompt));
        let said = asked.chain([(labels.answered, &entry.answered)]).filter(|(_, text)| !text.is_empty());
        let mut body: String = said.map(|(label, text)| format!("\n{label}\n\n{}\n", frame::quoted(text))).collect();
        if !Markup::of(&Outline::without_frontmatter(&body)).links.is_empty() {
            Register::hurried(self).and_then(|register| register.stand_in_for_listing()).ok();
            body = Resolver::new(self.files()?.iter().map(|(path, _)| path)).defuse(note, &body);
        }
        body.extend(self.file_names(&entry.files, cwd).map(|names| format!("\n{} {names}\n", labels.files)));
        Ok(inert(&body))
    }

    fn file_names(&self, touched: &[PathBuf], cwd: &Path) -> Option<String> {
        let name = |file: &PathBuf| {
            let note = self.folder.locate(file).filter(|note| self.folder.open_file(note).is_ok());
            let plain = || file.strip_prefix(cwd).unwrap_or(file).to_string_lossy().replace(['`', '\n', '\r'], " ");
            note.as_ref().and_then(wikilink).unwrap_or_else(|| format!("`{}`", secrets::redact(&plain())))
        };
        let mut names: Vec<String> = touched.iter().take(MOST_FILES).map(name).collect();
        names.extend(touched.get(MOST_FILES).map(|_| format!("+{}", touched.len() - MOST_FILES)));
        (!names.is_empty()).then(|| names.join(", "))
    }
}

impl Piece<'_> {
    fn text(&self, with_heading: bool) -> String {
        let heading = with_heading.then(|| format!("\n{}\n", layout::heading(self.entry.time, &self.subject)));
        format!("{}\n{}\n{}", heading.unwrap_or_default(), note::mark(self.entry.time), self.body)
    }
}

fn with_pieces(note: &str, origin: &Origin, pieces: &[Piece]) -> String {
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
