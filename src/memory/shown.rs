//! What a model may see of the vault. All output to one passes [`for_model`]: hooks, MCP, distilling and the judge.
//!
//! That last gate sees only the text that it is given. A piece of a note must be masked before it is cut out, by
//! `Memory::shown_text`, or afterwards by what it is in the whole, as conflicts are here.

use anyhow::{Result, bail};
use serde_json::Value;

use super::Memory;
use crate::conflict::ConflictKind;
use crate::node::{Client, requests};
use crate::note::NotePath;
use crate::paths::without_suggestion;
use crate::report::{ListedConflict, LogEntry};
use crate::secrets::{self, Whole};

pub fn for_model(text: &str) -> String {
    secrets::mask(text)
}

/// Masks each string alone, since a mask across quotes would break the JSON.
pub fn json_for_model(mut value: Value) -> String {
    fn mask(value: &mut Value) {
        match value {
            Value::String(text) => *text = for_model(text),
            Value::Array(items) => items.iter_mut().for_each(mask),
            Value::Object(fields) => fields.values_mut().for_each(mask),
            _ => {}
        }
    }
    mask(&mut value);
    value.to_string()
}

impl Memory {
    /// A note that was moved to a hidden place is hidden under its old names too.
    fn hides_change(&self, change: &LogEntry) -> bool {
        self.hides(&change.path) || change.moved_to.as_deref().is_some_and(|path| self.hides(path))
    }

    /// `brain log`, without the notes that are hidden.
    pub fn shown_log(&self, within: Option<NotePath>, limit: usize) -> Result<Vec<LogEntry>> {
        let mut changes = self.log_naming_no_other_note(within, limit)?;
        changes.retain(|change| !self.hides_change(change));
        Ok(changes)
    }

    /// For the commands that read the versions of whichever notes are or were at a path.
    pub fn ensure_history_shown(&self, path: &NotePath) -> Result<()> {
        self.ensure_shown(path)?;
        if self.hidden.is_empty() {
            return Ok(());
        }
        let changes = self.log_naming_no_other_note(Some(path.clone()), usize::MAX)?;
        let mut present_paths = changes.iter().map(|change| change.moved_to.as_ref().unwrap_or(&change.path));
        present_paths.try_for_each(|present| self.ensure_shown(&NotePath::new(present)?))
    }

    /// The error for an unknown path suggests similar ones, and those may be hidden.
    fn log_naming_no_other_note(&self, within: Option<NotePath>, limit: usize) -> Result<Vec<LogEntry>> {
        match Client::connect(&self.home)?.ask(requests::Log { within, limit }) {
            Err(error) if !self.hidden.is_empty() => bail!("{}", without_suggestion(&format!("{error:#}"))),
            answer => answer,
        }
    }

    pub fn shown_conflicts(&self, mut conflicts: Vec<ListedConflict>) -> Vec<ListedConflict> {
        // What is withheld may be the very secret that was purged.
        conflicts.retain(|conflict| conflict.kind != ConflictKind::Withheld && !self.hides(&conflict.path));
        // The versions of these two kinds are sizes and names, or a note from its first line.
        let quotes_lines = |kind| !matches!(kind, ConflictKind::File | ConflictKind::Name);
        for in_note in conflicts.chunk_by_mut(|one, next| one.path == next.path) {
            let note = NotePath::new(&in_note[0].path).ok().and_then(|path| self.text(&path).ok());
            let whole = note.as_deref().map(Whole::of);
            for ListedConflict { kind, versions, .. } in in_note {
                for text in versions.iter_mut().map(|version| &mut version.text) {
                    *text = match &whole {
                        _ if !quotes_lines(*kind) || text.is_empty() => for_model(text),
                        Some(whole) => whole.mask(text),
                        None => "[not shown: the note cannot be read on this device]".into(),
                    };
                }
            }
        }
        conflicts
    }
}
