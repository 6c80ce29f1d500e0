//! What was forgotten on this device, and bringing it back. The list quotes notes, so it lies with the caches.

use std::collections::HashSet;
use std::path::PathBuf;

use anyhow::{Context, Result, ensure};
use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use crate::home::Home;
use crate::memory::Memory;
use crate::memory::markdown::fact_lines;
use crate::memory::past_sessions::layout::{self, retitled};
use crate::memory::past_sessions::naming::rename_for_subject;
use crate::memory::session_notes::{Conversation, LABELS};
use crate::note::{Hash, NotePath};
use crate::state_file;
use crate::vault::is_session_name;

const MOST_KEPT: usize = 200;

/// One use of `forget`.
#[derive(Clone, Serialize, Deserialize)]
pub struct Forgetting {
    pub time: Timestamp,
    pub text: String,
    /// Each note, and the lines that were struck in it.
    pub notes: Vec<(NotePath, HashSet<Hash>)>,
}

impl Forgetting {
    pub fn id(&self) -> String {
        self.time.as_nanosecond().to_string()
    }
}

fn file(home: &Home) -> PathBuf {
    home.cache_dir().join("forgotten.json")
}

fn line_hash(line: &str) -> Hash {
    Hash::of(line.trim_end().as_bytes())
}

/// The struck lines that `after` has and `before` has not.
pub(super) fn newly_struck(before: &str, after: &str) -> HashSet<Hash> {
    let struck = |text: &str| {
        HashSet::from_iter(text.lines().filter(|line| fact_lines::superseded(line).is_some()).map(line_hash))
    };
    &struck(after) - &struck(before)
}

pub(super) fn note(home: &Home, forgetting: Forgetting) -> Result<()> {
    state_file::update(&file(home), |all: &mut Vec<Forgetting>| {
        all.insert(0, forgetting);
        all.truncate(MOST_KEPT);
        Ok(())
    })
}

/// The newest first.
pub fn list(home: &Home) -> Vec<Forgetting> {
    state_file::read_if_sound(&file(home)).unwrap_or_default()
}

/// Returns its text.
pub fn bring_back(memory: &Memory, id: &str) -> Result<String> {
    state_file::update(&file(&memory.home), |all: &mut Vec<Forgetting>| {
        let at = all.iter().position(|it| it.id() == id).context("it has been brought back already")?;
        let mut has_changed = false;
        for (path, lines) in &all[at].notes {
            has_changed |= unstrike(memory, &present_path(memory, path)?, lines)?;
        }
        ensure!(has_changed, "its line has been changed or deleted since; the note's versions have it");
        Ok(all.remove(at).text)
    })
}

/// A session's note is named for its subject, which may have changed. The end of its name stays.
fn present_path(memory: &Memory, path: &NotePath) -> Result<NotePath> {
    let ending = path
        .name()
        .rsplit_once(" (")
        .filter(|_| is_session_name(path.as_str()) && memory.folder.open_file(path).is_err());
    let Some((_, ending)) = ending else { return Ok(path.clone()) };
    Ok(memory
        .files()?
        .into_iter()
        .map(|(path, _)| path)
        .find(|it| it.as_str().ends_with(ending))
        .unwrap_or(path.clone()))
}

fn unstrike(memory: &Memory, path: &NotePath, lines: &HashSet<Hash>) -> Result<bool> {
    let restored = |text: &str| {
        let line = |line: &str| {
            fact_lines::unstruck(line).filter(|_| lines.contains(&line_hash(line))).unwrap_or_else(|| line.to_owned())
        };
        String::from_iter(text.split_inclusive('\n').map(line))
    };
    let Some(text) = memory.text(path).ok().filter(|text| restored(text) != *text) else { return Ok(false) };
    let before = Conversation::read(&text);
    memory.edit(path, |now| {
        let text = restored(now.unwrap_or_default());
        Ok(if before.session.is_empty() { text } else { with_subjects(text, before.is_named_for_a_turn()) })
    })?;
    memory.let_replica_look();
    rename_for_subject(memory, path, &before);
    Ok(true)
}

/// Each turn that is no longer forgotten gets its subject back.
fn with_subjects(mut text: String, is_named_for_a_turn: bool) -> String {
    for turn in Conversation::read(&text)
        .remembered()
        .rev()
        .filter(|turn| LABELS.iter().any(|it| it.forgotten == turn.subject()))
    {
        let heading =
            format!("{} {}", turn.split_heading().0, layout::turn_subject(turn.typed(), &turn.plan, &turn.answered));
        text.replace_range(turn.at.start..turn.at.start + turn.heading.len(), &heading);
    }
    if is_named_for_a_turn { retitled(&text) } else { text }
}
