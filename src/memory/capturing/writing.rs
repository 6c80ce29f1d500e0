//! Adds turns to a session's note. There is one note for each device and session.

use std::collections::HashSet;
use std::ops::Range;
use std::path::{Path, PathBuf};

use anyhow::Result;
use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use crate::memory::Memory;
use crate::memory::compose::{appended, frontmatter, with_properties};
use crate::memory::continuing::links;
use crate::memory::credit::UncreditedWrite;
use crate::memory::markdown::inert::inert;
use crate::memory::markdown::links::{Markup, Resolver, wikilink};
use crate::memory::markdown::outline::Outline;
use crate::memory::past_sessions::layout::{self, retitled};
use crate::memory::past_sessions::register::SessionRegister;
use crate::memory::quoting::frame;
use crate::memory::repositories::{Checkout, CloneState, Project};
use crate::memory::session_notes::{self, Conversation, LABELS, Labels, SCRIPTED, Speaker, Turn};
use crate::memory::settings::Kind;
use crate::newline::usual_line_end;
use crate::note::NotePath;
use crate::platform::{local_date, local_zone};
use crate::secrets;

const MOST_FILES: usize = 30;

/// What is to be added to a session's note. Its text is redacted.
#[derive(Clone, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct TurnEntry {
    /// No two entries of a session have one time, so it also tells whether this one has been written.
    pub time: Timestamp,
    pub speaker: Speaker,
    /// More than one if the user typed on while the agent worked.
    pub asked: Vec<String>,
    /// Each question of a form, and its answer.
    pub chosen: Vec<(String, String)>,
    pub plan: String,
    /// Empty if the turn was interrupted or failed.
    pub answered: String,
    /// `None` if the agent's task list is as it was.
    pub open_tasks: Option<Vec<String>>,
    pub files: Vec<PathBuf>,
    /// It belongs under the heading of the entry before.
    pub continues: bool,
    /// It takes the place of the turns from this time on.
    pub rewound_since: Option<Timestamp>,
}

impl TurnEntry {
    fn subject(&self, labels: &Labels) -> String {
        match self.speaker {
            Speaker::Person => layout::turn_subject(&self.asked, &self.plan, &self.answered),
            _ => labels.unattended.to_owned() + &layout::turn_subject(&[], &self.plan, &self.answered),
        }
    }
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
    about_to_write: impl Fn(&UncreditedWrite) -> Result<()>,
) -> Result<Added> {
    let before = Conversation::read(&note.as_ref().map(|path| memory.text(path)).transpose()?.unwrap_or_default());
    let first = &entries[0];
    let labels = before.labels.unwrap_or_else(|| {
        layout::labels_for(&format!(
            "{}{}{}",
            first.asked.concat(),
            first.plan,
            if first.asked.is_empty() { &first.answered } else { "" }
        ))
    });
    let linking = note.clone().map_or_else(|| new_note(memory, origin, first.time, ""), Ok)?;
    let piece = |entry| {
        let body = body(memory, entry, labels, origin.cwd, &linking)?;
        Ok(Piece { entry, subject: entry.subject(labels), body })
    };
    let pieces: Vec<Piece> = entries.iter().map(piece).collect::<Result<_>>()?;
    let opening = opening(memory, origin, &pieces[0]);
    let path = match note {
        Some(path) => path,
        None => {
            new_note(memory, origin, first.time, &Conversation::read(&with_pieces(&opening, origin, &pieces)).subject)?
        }
    };
    let add_pieces = |note: Option<&str>| Ok(with_pieces(note.unwrap_or(&opening), origin, &pieces));
    let write = memory.edit_announced(&path, about_to_write, add_pieces)?;
    Ok(Added { path, before, write })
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
    let (project, continued) = (origin.project, links::of_session(&memory.home, origin.session));
    let earlier = continued.as_ref().and_then(|it| SessionRegister::hurried(memory).ok()?.of_session(&it.session).ok());
    let (link, until) =
        (earlier.and_then(|all| wikilink(&all.first()?.path)), continued.as_ref().map(|it| it.until.to_string()));
    let properties = [
        ("owner", Some(owner.as_str())),
        ("device", Some(origin.device)),
        ("project", project.map(|project| project.name.as_str())),
        ("repository", project.and_then(|project| project.remote.as_deref())),
        ("first_commit", project.and_then(|project| project.first_commit.as_deref())),
        ("folder", project.and_then(|project| project.folder.as_deref())),
        ("agent", Some(origin.agent)),
        ("session", Some(origin.session)),
        ("continues", link.as_deref()),
        ("continued_session", continued.as_ref().map(|it| it.session.as_str())),
        ("continued_until", until.as_deref()),
        (SCRIPTED.0, (first.entry.speaker == Speaker::Script).then_some(SCRIPTED.1)),
        ("subject", Some(&first.subject)),
    ];
    let properties: Vec<_> = properties.into_iter().filter_map(|(key, value)| Some((key, value?))).collect();
    format!("{}# {}\n", frontmatter(Kind::CAPTURED_TYPE, local_date(first.entry.time), &properties), first.subject)
}

fn body(memory: &Memory, entry: &TurnEntry, labels: &Labels, cwd: &Path, note: &NotePath) -> Result<String> {
    let asking = if entry.speaker == Speaker::Schedule { labels.scheduled } else { labels.asked };
    let chosen = Vec::from_iter(entry.chosen.iter().map(|(question, answer)| format!("{question}\n→ {answer}")));
    let tasks = Vec::from_iter(entry.open_tasks.iter().flatten().map(|task| format!("- {task}")));
    let (chosen, tasks) = (chosen.join("\n\n"), tasks.join("\n"));
    let others = [
        (labels.chose, &chosen),
        (labels.plan, &entry.plan),
        (labels.answered, &entry.answered),
        (labels.open_tasks, &tasks),
    ];
    let said = entry.asked.iter().map(|prompt| (asking, prompt)).chain(others).filter(|(_, text)| !text.is_empty());
    let mut body: String = said.map(|(label, text)| format!("\n{label}\n\n{}\n", frame::quoted(text))).collect();
    body.extend(entry.open_tasks.as_ref().is_some_and(Vec::is_empty).then(|| format!("\n{}\n", labels.no_open_tasks)));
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
        format!("{}\n{}\n{}", heading.unwrap_or_default(), session_notes::mark(self.entry.time), self.body)
    }
}

fn with_pieces(note: &str, origin: &SessionOrigin, pieces: &[Piece]) -> String {
    let written: HashSet<Timestamp> = note.lines().filter_map(session_notes::marked_time).collect();
    let new: Vec<&Piece> = pieces.iter().filter(|piece| !written.contains(&piece.entry.time)).collect();
    let (Some(first), Some(last)) = (new.first(), new.last()) else { return note.to_owned() };
    let (mut note, mut before) = (note.to_owned(), Conversation::read(note));
    let is_rewound = |turn: &&Turn| {
        new.iter().any(|it| it.entry.rewound_since.is_some_and(|since| (since..it.entry.time).contains(&turn.time)))
    };
    let rewound = Vec::from_iter(before.turns.iter().filter(is_rewound).map(|turn| turn.at.clone()));
    let is_named_for_a_turn = before.is_named_for_a_turn();
    if !rewound.is_empty() {
        rewound.into_iter().rev().for_each(|turn| take_out(&mut note, turn));
        before = Conversation::read(&note);
    }
    let mut text = inserted(&note, &before, &new, origin.is_past);
    if before.turns.iter().all(|turn| turn.speaker != Speaker::Person)
        && new.iter().any(|it| it.entry.speaker == Speaker::Person)
    {
        text = as_a_persons(&text);
    }

    let known = before.span.clone().map_or(Vec::new(), |span| vec![*span.start(), *span.end()]);
    let times = before.turns.iter().map(|turn| turn.time).chain(known).chain([first.entry.time, last.entry.time]);
    let exact = |time: Timestamp| time.display_with_offset(local_zone().to_offset(time)).to_string();
    let mut properties = vec![("started", times.clone().min().map(exact)), ("ended", times.clone().max().map(exact))];
    properties.extend(origin.project_note.map(|card| ("project_note", wikilink(card))));
    if let Some(clone) = origin.clone.clone().filter(|_| !origin.is_past || times.max() == Some(last.entry.time)) {
        let uncommitted = clone.uncommitted.map(|count| count.to_string());
        properties.extend([
            ("branch", clone.branch),
            ("commit", clone.commit),
            ("uncommitted", uncommitted),
            ("uncommitted_files", clone.uncommitted_files),
        ]);
        properties.extend(Checkout::at(origin.cwd).map(|checkout| ("worktree", checkout.worktree)));
    }
    let text = with_properties(&text, &properties);
    if is_named_for_a_turn { retitled(&text) } else { text }
}

/// What the user has written into the turn stays.
fn take_out(note: &mut String, turn: Range<usize>) {
    let own: String = note[turn.clone()]
        .split_inclusive('\n')
        .filter(|line| !session_notes::is_captured_line(line.trim_end()))
        .collect();
    note.replace_range(turn, &own);
    let end = note.trim_end().len();
    note.replace_range(end.., usual_line_end(note));
}

/// Pieces that are `past` go among the note's turns by their time, and any others at its end.
fn inserted(note: &str, before: &Conversation, pieces: &[&Piece], past: bool) -> String {
    let (mut text, mut at_end, mut copied) = (String::new(), String::new(), 0);
    let mut later_turns = before.turns.iter().filter(|_| past).peekable();
    for (number, piece) in pieces.iter().enumerate() {
        let piece_text = piece.text(!piece.entry.continues || number == 0 && before.turns.is_empty());
        while later_turns.next_if(|turn| turn.time <= piece.entry.time).is_some() {}
        match later_turns.peek() {
            Some(next) => {
                text.push_str(&note[std::mem::replace(&mut copied, next.at.start)..next.at.start]);
                text.push_str(&format!("{}\n", piece_text.trim_start()).replace('\n', usual_line_end(note)));
            }
            None => at_end.push_str(&piece_text),
        }
    }
    text.push_str(&note[copied..]);
    if at_end.is_empty() { text } else { appended(&text, &at_end) }
}

/// A second prompt shows that the first was no script's, but a person's through a front end.
fn as_a_persons(note: &str) -> String {
    let mut note = with_properties(note, &[(SCRIPTED.0, None)]);
    let read = Conversation::read(&note);
    let is_marked = |turn: &&Turn| LABELS.iter().any(|labels| turn.subject().starts_with(labels.unattended));
    if let Some(turn) = read.turns.first().filter(|turn| turn.speaker == Speaker::Person).filter(is_marked) {
        let heading =
            format!("{} {}", turn.split_heading().0, layout::turn_subject(&turn.asked, &turn.plan, &turn.answered));
        note.replace_range(turn.at.start..turn.at.start + turn.heading.len(), &heading);
    }
    note
}
