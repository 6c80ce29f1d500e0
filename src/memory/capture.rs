//! Keeps each turn of a session as markdown, in one note for each device and session.

use std::path::{Path, PathBuf};

use anyhow::Result;
use jiff::ZonedDateTime;

use super::links::{Resolver, wikilink};
use super::search::query::Query;
use super::settings::Kind;
use super::state::{Prompt, SessionState, digest};
use super::{Memory, Session, frame, project};
use crate::note::NotePath;
use crate::secrets;
use crate::store::Catalog;

/// In characters. Past these the middle is left out: it is pasted logs and code, not what was meant or concluded.
const LONGEST_PROMPT: usize = 6_000;
const LONGEST_ANSWER: usize = 20_000;
const MOST_FILES: usize = 30;
const MOST_WAITING_PROMPTS: usize = 4;

/// What the client and other hooks add to a prompt, and what a model may quote back.
const ADDED_BY_MACHINE: [&str; 15] = [
    frame::TAG,
    "system-reminder",
    "task-notification",
    "teammate-message",
    "ide_opened_file",
    "ide_selection",
    "ide_diagnostics",
    "command-name",
    "command-message",
    "local-command-stdout",
    "local-command-stderr",
    "local-command-caveat",
    "bash-input",
    "bash-stdout",
    "bash-stderr",
];
const MACHINE_OPENINGS: [&str; 7] = [
    "This session is being continued from a previous conversation",
    "Stop hook feedback:",
    "[Request interrupted",
    "[SYSTEM NOTIFICATION",
    "Caveat: The messages below",
    "<<autonomous-loop",
    "<scheduled-task",
];

/// What a person typed of a prompt. None if a program made all of it, or it is a bare slash command.
pub fn typed_by_user(prompt: &str) -> Option<String> {
    let typed = without_elements(prompt, &ADDED_BY_MACHINE);
    let typed = typed.trim();
    let starts_with_tag =
        typed.strip_prefix('<').is_some_and(|tag| ADDED_BY_MACHINE.iter().any(|name| tag.starts_with(name)));
    let bare_command = typed.strip_prefix('/').is_some_and(|name| !name.contains([' ', '\n', '/']));
    let by_machine =
        starts_with_tag || bare_command || MACHINE_OPENINGS.iter().any(|opening| typed.starts_with(opening));
    (!typed.is_empty() && !by_machine).then(|| typed.to_owned())
}

fn without_elements(text: &str, names: &[&str]) -> String {
    names.iter().fold(text.to_owned(), |text, name| {
        let (open, close) = (format!("<{name}"), format!("</{name}>"));
        let (mut kept, mut rest) = (String::new(), text.as_str());
        while let Some((before, after)) =
            rest.split_once(&open).and_then(|(before, inside)| Some((before, inside.split_once(&close)?.1)))
        {
            kept.push_str(before);
            rest = after;
        }
        kept + rest
    })
}

/// `typed` is already redacted. It is None for a prompt that no person made, whose answer is not kept either.
pub fn await_answer(state: &mut SessionState, id: Option<&str>, typed: Option<&str>) {
    state.answered = None;
    state.prompts.retain(|prompt| prompt.id.as_deref() != id);
    state.prompts.extend(
        typed.map(|text| Prompt { id: id.map(str::to_owned), text: frame::without_middle(text, LONGEST_PROMPT) }),
    );
    state.prompts.drain(..state.prompts.len().saturating_sub(MOST_WAITING_PROMPTS));
}

impl Memory {
    pub(super) fn captures(&self, cwd: &Path) -> bool {
        let excludes = |project: &String| {
            let folder = project
                .strip_prefix("~/")
                .zip(std::env::home_dir())
                .map_or(PathBuf::from(project), |(rest, home)| home.join(rest));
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
        let answer = frame::without_middle(
            secrets::redact(&without_elements(answer, &ADDED_BY_MACHINE[..2])).trim(),
            LONGEST_ANSWER,
        );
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

/// The first line that says something, without what would make markup of a heading.
pub fn subject_of(text: &str) -> String {
    let plain = text.lines().map(|line| {
        line.replace("[redacted]", "")
            .replace("[private]", "")
            .replace(['[', ']', '#', '`', '*', '<', '>', '%', '$'], "")
    });
    frame::abridged(
        &plain.into_iter().find(|line| line.contains(char::is_alphanumeric)).unwrap_or_else(|| "Session".into()),
        70,
    )
}

/// Words that any disk takes in a name, and any link in its target.
pub fn file_safe(text: &str, most: usize) -> String {
    frame::abridged(&text.replace(|c: char| !c.is_alphanumeric() && c != '-', " "), most).replace('…', "")
}

/// Values are written as JSON strings, which YAML reads as they are.
pub fn frontmatter(kind: &str, date: jiff::civil::Date, properties: &[(&str, &str)]) -> String {
    let lines = properties.iter().map(|(key, value)| {
        let bare =
            value.starts_with(char::is_alphabetic) && value.chars().all(|c| c.is_alphanumeric() || "-_".contains(c));
        let is_keyword =
            ["true", "false", "null", "yes", "no", "on", "off"].iter().any(|word| value.eq_ignore_ascii_case(word));
        format!(
            "{key}: {}\n",
            if bare && !is_keyword { (*value).to_owned() } else { serde_json::Value::from(*value).to_string() }
        )
    });
    format!("---\ntype: {kind}\ndate: {date}\n{}---\n", lines.collect::<String>())
}

/// In the note's own line ends.
pub fn appended(note: &str, text: &str) -> String {
    let text = if note.ends_with('\n') { text.to_owned() } else { format!("\n{text}") };
    if note.contains("\r\n") { format!("{note}{}", text.replace('\n', "\r\n")) } else { format!("{note}{text}") }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::memory::outline::Outline;

    #[test]
    fn only_what_a_person_typed_is_a_prompt() {
        for made in [
            "<task-notification>\ndone</task-notification>",
            "<system-reminder>open",
            "/compact",
            " ",
            "Stop hook feedback: x",
        ] {
            assert_eq!(typed_by_user(made), None, "{made}");
        }
        assert_eq!(
            typed_by_user("<ide_opened_file>a.rs</ide_opened_file>\nFix <b>this</b>").unwrap(),
            "Fix <b>this</b>"
        );
        assert_eq!(typed_by_user("/review the cart").unwrap(), "/review the cart");
    }

    #[test]
    fn any_value_survives_frontmatter() {
        for value in ["shop", "null", "a: \"b\"\n---\n#c", "007", "Мой ноутбук"] {
            let text = frontmatter("note", jiff::civil::date(2026, 3, 14), &[("project", value)]);
            assert_eq!(Outline::of(&text).body, text.len());
            assert!(value == "null" || Outline::of(&text).value("project") == Some(value));
        }
        assert_eq!(file_safe("../a: b?\\[c]#|^.", 40), "a b c");
    }
}
