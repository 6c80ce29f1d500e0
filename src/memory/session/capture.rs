//! Keeps each turn of a session as markdown, in one note for each device and session.

use std::path::{Path, PathBuf};

use anyhow::Result;
use jiff::ZonedDateTime;

use super::Session;
use super::state::{self, Prompt, SessionState};
use crate::home::Home;
use crate::memory::compose::{appended, file_safe, frontmatter, subject_of};
use crate::memory::markdown::links::{Resolver, wikilink};
use crate::memory::search::query::Query;
use crate::memory::settings::Kind;
use crate::memory::state::digest;
use crate::memory::{Memory, frame, project};
use crate::note::NotePath;
use crate::paths::with_home;
use crate::secrets;
use crate::store::Catalog;

/// In characters. Past these the middle is left out: it is pasted logs and code, not what was meant or concluded.
const LONGEST_PROMPT: usize = 6_000;
const LONGEST_ANSWER: usize = 20_000;
const MOST_FILES: usize = 30;
const MOST_WAITING_PROMPTS: usize = 4;

/// `typed` is already redacted. It is None for a prompt that no person made, whose answer is not kept either.
pub fn await_answer(state: &mut SessionState, id: Option<&str>, typed: Option<&str>) {
    state.answered = None;
    state.prompts.retain(|prompt| prompt.id.as_deref() != id);
    state.prompts.extend(
        typed.map(|text| Prompt { id: id.map(str::to_owned), text: frame::without_middle(text, LONGEST_PROMPT) }),
    );
    state.prompts.drain(..state.prompts.len().saturating_sub(MOST_WAITING_PROMPTS));
}

pub fn on_file_touched(home: &Home, session: &Session, file: &Path) -> Result<()> {
    if !Memory::open(home)?.captures(session.cwd) {
        return Ok(());
    }
    state::with_session(home, session.id, |state| {
        let file = session.cwd.join(file);
        if !state.touched.contains(&file) {
            state.touched.push(file);
        }
        Ok(())
    })
}

/// Captures the turn, and returns the receipt to show the user.
pub fn on_stop(home: &Home, session: &Session, prompt_id: Option<&str>, answer: &str) -> Result<Option<String>> {
    let memory = Memory::open(home)?.writing_for(Some(session.id));
    if !memory.captures(session.cwd) {
        return Ok(None);
    }
    match state::with_session(home, session.id, |state| memory.capture(session, state, prompt_id, answer)) {
        captured if !memory.settings.receipt => captured.map(|_| None),
        Ok(note) => Ok(note.map(|note| format!("brain: saved this turn to {note}"))),
        Err(error) => Ok(Some(format!("brain: this turn was not saved: {error:#}"))),
    }
}

impl Memory {
    pub(super) fn captures(&self, cwd: &Path) -> bool {
        let excludes = |project: &String| {
            let folder = PathBuf::from(with_home(project));
            let comparable = |path: &Path| {
                PathBuf::from(dunce::canonicalize(path).unwrap_or(path.into()).to_string_lossy().to_lowercase())
            };
            let by_name =
                || project::folder_names(cwd).iter().any(|name| name.to_lowercase() == project.to_lowercase());
            if folder.has_root() { comparable(cwd).starts_with(comparable(&folder)) } else { by_name() }
        };
        self.settings.capture && !self.settings.no_capture.iter().any(excludes)
    }

    /// Appends the turn to the session's note, and returns that note. None if there was nothing to keep.
    pub(super) fn capture(
        &self,
        session: &Session,
        state: &mut SessionState,
        prompt_id: Option<&str>,
        answer: &str,
    ) -> Result<Option<NotePath>> {
        let answer = frame::without_middle(secrets::redact(answer).trim(), LONGEST_ANSWER);
        let turn = (prompt_id.map(str::to_owned), u64::from_le_bytes(digest(answer.as_bytes())));
        let waiting =
            state.prompts.iter().rposition(|prompt| prompt.id == turn.0 || prompt.id.is_none() || turn.0.is_none());
        let prompt = waiting.map(|at| state.prompts.remove(at).text);
        let touched = std::mem::take(&mut state.touched);
        // Another Stop hook may send the model back to work, and the turn then ends a second time.
        let goes_on =
            state.answered.as_ref().is_some_and(|(id, said)| *id == turn.0 && *said != turn.1) && !answer.is_empty();
        let has_subject = |text: &str| Query::new(text).has_subject();
        let worth_keeping = |prompt: &String| has_subject(prompt) || !touched.is_empty() || answer.chars().count() > 40;
        if !prompt.as_ref().map_or(goes_on, worth_keeping) {
            return Ok(None);
        }

        let now = ZonedDateTime::now();
        let device = Catalog::open(&self.home)?.device().to_owned();
        let subject = subject_of(prompt.as_ref().filter(|prompt| has_subject(prompt)).unwrap_or(&answer));
        let path = match state.note.take().filter(|path| self.folder.open_file(path).is_ok()) {
            Some(path) => path,
            None => self.session_note(session.id, &device, &now, &subject)?,
        };
        let asked = prompt.map(|prompt| {
            format!("\n## {} {subject}\n\n**Asked**\n\n{}\n", now.strftime("%Y-%m-%d %H:%M"), frame::quoted(&prompt))
        });
        let answered = (!answer.is_empty()).then(|| format!("\n**Answered**\n\n{}\n", frame::quoted(&answer)));
        let mut text: String =
            [asked, answered, self.list_files(&touched, session.cwd)].into_iter().flatten().collect();
        if text.contains("[[") || text.contains("](") {
            text = Resolver::new(self.files()?.iter().map(|(path, _)| path)).defuse(&path, &text);
        }
        let account = ["USER", "USERNAME"].iter().find_map(|name| std::env::var(name).ok());
        let owner = self.settings.owner.clone().or(account).unwrap_or_else(|| "me".into());
        let project = project::name_at(session.cwd);
        let properties = [
            ("owner", owner.as_str()),
            ("device", &device),
            ("project", &project),
            ("session", session.id),
            ("subject", &subject),
        ];
        let opening = format!("{}# {subject}\n", frontmatter(Kind::CAPTURED_TYPE, now.date(), &properties));
        self.edit(&path, |note| Ok(appended(note.unwrap_or(&opening), &text)))?;

        state.see(&path, &text);
        (state.note, state.answered) = (Some(path.clone()), Some(turn));
        Ok(Some(path))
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
