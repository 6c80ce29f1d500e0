//! Keeps each turn of a session as markdown, in one note for each device and session.

use std::path::{Path, PathBuf};

use anyhow::Result;
use jiff::tz::TimeZone;
use jiff::{Timestamp, ZonedDateTime};

use super::turns::{Entry, Prompt, Turns};
use super::{Session, state};
use crate::memory::compose::{appended, file_safe, frontmatter, subject_of};
use crate::memory::credit::Announced;
use crate::memory::markdown::inert::inert;
use crate::memory::markdown::links::{Resolver, wikilink};
use crate::memory::search::query::Query;
use crate::memory::settings::Kind;
use crate::memory::{Memory, frame, project};
use crate::note::NotePath;
use crate::secrets;
use crate::store::Catalog;

const MOST_FILES: usize = 30;

pub struct Appended {
    pub path: NotePath,
    pub text: String,
    /// None if the note had the entry already, or the replica cannot be told.
    pub write: Option<Announced>,
}

impl Memory {
    /// The text without the values that were redacted from the session that this memory writes for.
    pub fn without_removed(&self, text: &str) -> Result<String> {
        let Some(session) = &self.author else { return Ok(text.to_owned()) };
        state::with_session(&self.home, session, |state| Ok(state.turns.removed.redact(text)))
    }

    /// Keeps the prompt until its answer comes.
    pub(super) fn await_answer(&self, session: &Session, turn: Option<&str>, prompt: &Prompt) -> Result<()> {
        self.follow(session, |turns| turns.ask(turn, prompt, Timestamp::now())).map(drop)
    }

    /// False if this session is not captured.
    pub(super) fn follow(&self, session: &Session, event: impl FnOnce(&mut Turns)) -> Result<bool> {
        if !session.captured {
            return Ok(false);
        }
        state::with_session(&self.home, session.id, |state| {
            session.cwd.clone_into(&mut state.cwd);
            event(&mut state.turns);
            Ok(true)
        })
    }

    /// Adds an entry to the session's note, unless it is there.
    pub(super) fn append(&self, id: &str, cwd: &Path, note: Option<NotePath>, entry: &Entry) -> Result<Appended> {
        let now = entry.time.to_zoned_datetime(TimeZone::system());
        let device = Catalog::open(&self.home)?.device().to_owned();
        let telling = entry.asked.iter().find(|prompt| Query::new(prompt).has_subject());
        let subject = subject_of(telling.unwrap_or(&entry.answered));
        let path = match note.filter(|path| self.folder.open_file(path).is_ok()) {
            Some(path) => path,
            None => self.session_note(id, &device, &now, &subject)?,
        };
        let asked = entry.asked.iter().map(|prompt| format!("\n**Asked**\n\n{}\n", frame::quoted(prompt)));
        let answered =
            (!entry.answered.is_empty()).then(|| format!("\n**Answered**\n\n{}\n", frame::quoted(&entry.answered)));
        let mut text: String = asked.chain(answered).chain(self.list_files(&entry.files, cwd)).collect();
        if text.contains("[[") || text.contains("](") {
            text = Resolver::new(self.files()?.iter().map(|(path, _)| path)).defuse(&path, &text);
        }
        let text = inert(&text);
        let account = ["USER", "USERNAME"].iter().find_map(|name| std::env::var(name).ok());
        let owner = self.settings.owner.clone().or(account).unwrap_or_else(|| "me".into());
        let project = project::name_at(cwd);
        let properties = [
            ("owner", owner.as_str()),
            ("device", &device),
            ("project", &project),
            ("session", id),
            ("subject", &subject),
        ];
        let opening = format!("{}# {subject}\n", frontmatter(Kind::CAPTURED_TYPE, now.date(), &properties));
        let heading = (!entry.continues).then(|| format!("\n## {} {subject}\n", now.strftime("%Y-%m-%d %H:%M")));
        let mark = format!("<!-- {} -->", entry.time.as_millisecond());
        let text = format!("{}\n{mark}\n{text}", heading.unwrap_or_default());
        let write = self.edit_announced(&path, |note| match note.unwrap_or(&opening) {
            note if note.lines().any(|line| line == mark) => Ok(note.to_owned()),
            note => Ok(appended(note, &text)),
        })?;
        Ok(Appended { path, text, write })
    }

    /// The note that this session already has, wherever the user has put it, or a new name.
    fn session_note(&self, session: &str, device: &str, now: &ZonedDateTime, subject: &str) -> Result<NotePath> {
        let tag = format!(" {}).md", &blake3::hash(format!("{device}\n{session}").as_bytes()).to_hex()[..8]);
        let is_ours = |path: &NotePath| path.as_str().ends_with(&tag) && self.settings.is_captured(path);
        match self.files()?.into_iter().map(|(path, _)| path).find(is_ours) {
            Some(path) => Ok(path),
            None => self.settings.own_file(&format!(
                "Sessions/{} {} ({}{tag}",
                now.date(),
                file_safe(subject, 40),
                file_safe(device, 20)
            )),
        }
    }

    fn list_files(&self, touched: &[PathBuf], cwd: &Path) -> Option<String> {
        let name = |file: &PathBuf| {
            let note = self.folder.locate(file).filter(|note| self.folder.open_file(note).is_ok());
            let plain = || file.strip_prefix(cwd).unwrap_or(file).to_string_lossy().replace(['`', '\n', '\r'], " ");
            note.as_ref().and_then(wikilink).unwrap_or_else(|| format!("`{}`", secrets::redact(&plain())))
        };
        let mut names: Vec<String> = touched.iter().take(MOST_FILES).map(name).collect();
        names.extend(touched.get(MOST_FILES).map(|_| format!("and {} more", touched.len() - MOST_FILES)));
        (!names.is_empty()).then(|| format!("\n**Files:** {}\n", names.join(", ")))
    }
}
