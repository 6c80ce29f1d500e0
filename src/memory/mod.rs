//! What makes the vault a memory: recall, capture, facts, distilling and the audit.
//!
//! Markdown is the truth. All else here is disposable and lives outside the vault. Nothing calls a model unless the
//! user has named one.

pub mod auditing;
pub mod briefing;
pub mod built_in;
pub mod capturing;
mod chores;
mod compose;
pub mod continuing;
mod credit;
pub mod distilling;
pub mod facts;
mod hidden;
mod instructions;
mod language;
mod markdown;
pub mod past_sessions;
mod projects;
pub mod quoting;
pub mod recalling;
mod repositories;
pub mod searching;
pub mod session_notes;
mod settings;
pub mod shown;
mod state;

use std::path::Path;
use std::sync::{Arc, OnceLock};

use anyhow::{Context, Result, ensure};
use jiff::Timestamp;
use jiff::civil::Date;

pub use self::briefing::{Considered, Start, Verdict, given, on_prompt, on_session_start};
pub use self::capturing::{
    Imported, Importer, ModelAnswer, NewReader, PastSession, Prompt, Replay, Row, RowReader, Session, Step, TurnStart,
    await_answer, hear, on_stop, parse_row, turns_are_waiting, write_waiting_turns,
};
pub use self::chores::{chores_due, run_chores, take_notice};
pub use self::credit::on_remember_called;
pub use self::distilling::model::NESTED;
pub use self::facts::forget::describe_forgotten;
pub use self::hidden::Denial;
use self::hidden::Hidden;
use self::markdown::canvas;
use self::markdown::line_ends::with_line_feeds;
use self::markdown::links::Resolver;
pub use self::repositories::{Project, is_trunk, main_folder, project_at, repository_root, spelled, travelling};
pub use self::searching::embedding::EmbedderStatus;
pub use self::searching::meaning::Urgency;
pub use self::settings::{MemorySettings, is_tagged_as_some_profile};
use crate::home::Home;
use crate::note::NotePath;
use crate::platform::local_date;
use crate::vault::{Folder, Stat};
use crate::{choices, secrets};

/// A larger file is a dump or a log, not a note.
const LARGEST_NOTE: u64 = 4 << 20;
/// From this many notes on, they are read on every core.
const NOTES_WORTH_THREADS: usize = 50;

pub type ScannedFiles = Arc<[(NotePath, Stat)]>;

/// One vault, with the settings that say how it remembers.
pub struct Memory {
    home: Home,
    folder: Folder,
    settings: MemorySettings,
    hidden: Hidden,
    /// The session that its writes are credited to, and that one's agent.
    author: Option<String>,
    agent: String,
    reports_later: bool,
    /// The replica follows the folder, so the store tells which sessions have changed.
    is_followed: bool,
    /// The files in the sessions' folder, if a hook knows them without listing it.
    session_files: OnceLock<Vec<(NotePath, Stat)>>,
    /// All the files, if a sync has just looked at them.
    scanned: Option<ScannedFiles>,
}

impl Memory {
    pub fn open(home: &Home) -> Result<Self> {
        let (folder, settings) = (Folder::open(home)?, choices::in_force::<MemorySettings>(home)?);
        Ok(Self {
            hidden: Hidden::new(folder.root(), &settings.no_recall),
            home: home.clone(),
            folder,
            settings,
            author: None,
            agent: String::new(),
            reports_later: false,
            is_followed: false,
            session_files: OnceLock::new(),
            scanned: None,
        })
    }

    /// For a model whose agent may not read these.
    pub fn denying(mut self, denials: &[Denial]) -> Self {
        self.hidden.deny(self.folder.root(), denials);
        self
    }

    pub fn recalls(&self) -> bool {
        self.settings.recall
    }

    /// Whether a model is told nothing of this file, not even its name.
    pub fn hides(&self, path: &str) -> bool {
        NotePath::new(path).is_ok_and(|path| self.hidden.covers(&path))
    }

    pub fn ensure_shown(&self, path: &NotePath) -> Result<()> {
        ensure!(!self.hidden.covers(path), "the user keeps this note from models, by `no_recall` or a permission rule");
        Ok(())
    }

    /// For a caller that keeps the replica running.
    pub fn followed(self) -> Self {
        Self { is_followed: true, ..self }
    }

    /// Every file that syncs.
    fn files(&self) -> Result<Vec<(NotePath, Stat)>> {
        self.some_files(|_| true)
    }

    fn some_files(&self, is_wanted: fn(&NotePath) -> bool) -> Result<Vec<(NotePath, Stat)>> {
        if let Some(scanned) = &self.scanned {
            return Ok(scanned.iter().filter(|(path, _)| is_wanted(path)).cloned().collect());
        }
        let left_out = self.session_files.get().map(|_| self.settings.sessions_folder()).transpose()?;
        let listing = self.folder.some_files(left_out.as_ref(), &is_wanted);
        let mut files = listing.with_context(|| format!("cannot list {}", self.folder.root().display()))?.files;
        files.extend(self.session_files.get().into_iter().flatten().filter(|(path, _)| is_wanted(path)).cloned());
        Ok(files)
    }

    /// The notes and the canvases.
    fn searched(&self) -> Result<Vec<(NotePath, Stat)>> {
        let mut files = self.some_files(is_searched)?;
        files.retain(|(_, stat)| stat.size <= LARGEST_NOTE);
        Ok(files)
    }

    /// The markdown files that are not hidden.
    fn notes(&self) -> Result<Vec<(NotePath, Stat)>> {
        let mut files = self.some_files(is_note)?;
        files.retain(|(path, stat)| stat.size <= LARGEST_NOTE && !self.hidden.covers(path));
        Ok(files)
    }

    fn text(&self, path: &NotePath) -> Result<String> {
        let bytes = self.folder.read_file(path).with_context(|| format!("cannot read {path}"))?;
        let text =
            str::from_utf8(&bytes).ok().with_context(|| format!("{path} is not UTF-8 text; save it as UTF-8"))?;
        Ok(with_line_feeds(text).into_owned())
    }

    /// A note as it may be put before a model that did not ask for it.
    fn shown_text(&self, path: &NotePath) -> Option<String> {
        if self.hidden.covers(path) { None } else { self.masked_text(path) }
    }

    /// The same, where a cache knows the [`content_hash`] at which the note needed no masking. That is most of the cost.
    fn shown_text_if_clean(&self, path: &NotePath, clean: Option<i64>) -> Option<String> {
        let bytes = clean.filter(|_| !self.hidden.covers(path)).and_then(|_| self.folder.read_file(path).ok());
        let unchanged = bytes.filter(|bytes| Some(content_hash(bytes)) == clean);
        unchanged.and_then(|bytes| String::from_utf8(bytes).ok()).or_else(|| self.shown_text(path))
    }

    /// The same for a cache, which serves every session. What is read from that must be checked for being hidden.
    fn masked_text(&self, path: &NotePath) -> Option<String> {
        if canvas::is_canvas(path) {
            return searched_text(path, &self.folder.read_file(path).ok()?).ok();
        }
        Some(secrets::mask(&self.text(path).ok()?))
    }

    /// Changes a note. brain's own writers take turns, so two at once lose nothing.
    fn edit_in_turn(&self, path: &NotePath, change: impl FnMut(Option<&str>) -> Result<String>) -> Result<()> {
        // One of 256 locks, so that a writer who waits for the replica seldom holds up those of other notes.
        let [lock] = state::digest(path.as_str().as_bytes());
        let turn = state::open_lock(&self.home, &format!("edit/{lock}"))?;
        turn.lock()?;
        self.folder.edit(path, change)
    }

    /// The file that a person means by a path, a note's name or a wikilink. It need not exist.
    pub fn path_of(&self, name: &str) -> Result<NotePath> {
        let name = name.trim().trim_start_matches("[[").trim_end_matches("]]");
        ensure!(!name.is_empty(), "the note's name is empty; give a path such as Projects/Shop.md");
        let outside = || format!("{name} is outside the vault, or does not sync; give a path such as Projects/Shop.md");
        let path = match Path::new(name).has_root() {
            true => self.folder.locate(Path::new(name)).with_context(outside)?,
            false => NotePath::new(name.replace('\\', "/").trim_start_matches("./")).with_context(outside)?,
        };
        let files = self.files()?;
        let paths = files.iter().map(|(path, _)| path).filter(|path| !self.hidden.covers(path));
        let exact = paths.clone().find(|&file| *file == path);
        // A bare name is looked for in every folder. A path means just that place, in any letter case.
        let target = format!("{}{path}", if path.folder().is_empty() && !is_note(&path) { "" } else { "/" });
        let path = match exact.or_else(|| Resolver::new(paths).resolve(&path, &target)) {
            Some(existing) => existing.clone(),
            None if is_note(&path) => path,
            None => NotePath::new(&format!("{path}.md"))?,
        };
        ensure!(self.folder.admits(&path), outside());
        self.ensure_shown(&path).map(|()| path)
    }
}

/// Tells captured conversations from other notes, by path.
pub fn is_captured(home: &Home) -> Result<impl Fn(&NotePath) -> bool + use<>> {
    let settings: MemorySettings = choices::in_force(home)?;
    Ok(move |path: &NotePath| settings.is_captured(path))
}

fn is_note(path: &NotePath) -> bool {
    crate::note::is_prose(path, "")
}

fn is_searched(path: &NotePath) -> bool {
    is_note(path) || canvas::is_canvas(path)
}

/// What search reads of a file: markdown, with no credential in it. The error says why there is none.
fn searched_text(path: &NotePath, bytes: &[u8]) -> Result<String> {
    let text = str::from_utf8(bytes).ok().context("it is not UTF-8 text; save it as UTF-8")?;
    if canvas::is_canvas(path) {
        return Ok(secrets::mask(&with_line_feeds(&canvas::as_markdown(text)?)));
    }
    let text = with_line_feeds(text);
    ensure!(crate::note::is_prose(path, &text), "it is a drawing, or holds a NUL");
    Ok(secrets::mask(&text))
}

fn content_hash(bytes: &[u8]) -> i64 {
    xxhash_rust::xxh3::xxh3_64(bytes).cast_signed()
}

fn today() -> Date {
    local_date(Timestamp::now())
}

fn modified_on(nanoseconds: i64) -> Date {
    local_date(Timestamp::from_nanosecond(nanoseconds.into()).unwrap_or_default())
}
