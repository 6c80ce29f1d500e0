//! Notices git merging in a vault that brain syncs too, and keeps its conflict markers from the other devices.
//!
//! A file that is held back counts as one that cannot be read: it is neither taken in nor written over.

use std::collections::{BTreeMap, HashSet};

use super::Replica;
use crate::git::WorkTree;
use crate::note::{Hash, Millis, NotePath};
use crate::report::{local_time, timestamp};

const HELD: &str = "git has put conflict markers in it, and it syncs again once you have taken them out";
/// Long enough to be seen after a weekend, and short enough to pass by itself once git has been turned off.
const TOLD_FOR: Millis = 3 * 24 * 3600 * 1000;

/// The files that are held back, with the bytes that git was asked about.
#[derive(Default)]
pub struct Marked(BTreeMap<NotePath, Hash>);

impl Replica {
    /// Whether the text that a file has now must wait, because git has put conflict markers in it.
    pub(super) fn holds_back(&mut self, path: &NotePath, hash: Hash, text: &str) -> bool {
        let before = self.transient.marked.0.remove(path);
        let is_held = before == Some(hash) || self.has_markers_from_git(path, hash, text, before.is_some());
        if is_held {
            self.transient.marked.0.insert(path.clone(), hash);
            self.transient.unread.insert(path.to_string(), HELD.into());
            self.transient.retry.insert(path.clone(), false);
        } else if before.is_some() {
            // What has arrived for the note meanwhile can now be written.
            self.index.due.extend(self.index.claimants(path));
        }
        is_held
    }

    fn has_markers_from_git(&mut self, path: &NotePath, hash: Hash, text: &str, was_held: bool) -> bool {
        if !MARKERS.iter().any(|marker| text.contains(marker)) || self.peers().is_empty() {
            return false;
        }
        let id = self.index.file_at(path.as_str());
        let is_unchanged = id.and_then(|id| self.index.record(id)).is_some_and(|record| record.hash == hash);
        let Some(git) = self.disk.work_tree().filter(|_| !is_unchanged) else { return false };
        let known = match id {
            Some(id) => self.recorded_text(id).ok().flatten(),
            None => self.index.claimants(path).into_iter().find_map(|id| Some(self.document(id).ok()??.text())),
        };
        let new = NewMarkers::in_text(text, &known.unwrap_or_default());
        new.is_some_and(|new| was_held || new.are_from(&git, path))
    }

    /// A sentence for the user, if git has lately merged here beside brain.
    pub(super) fn git_problem(&self) -> Option<String> {
        let git = self.disk.work_tree().filter(|_| !self.peers().is_empty())?;
        let what = if git.is_merging() {
            "A git merge or rebase has stopped halfway in the vault; finish it or abort it".into()
        } else {
            let since = self.ledger.paired.max(self.now() - TOLD_FOR);
            let time = git.last_merge().filter(|time| *time > timestamp(since))?;
            format!("git pulled, merged or rebased in the vault at {}", local_time(time))
        };
        git.tracks_folder().then(|| {
            format!(
                "{what}. An edit that comes by both git and brain can be doubled, so turn off what runs git there; \
                 `brain setup claude --replace` does that for hooks and the Obsidian Git plugin."
            )
        })
    }
}

/// `=======` is left out: it underlines headings too.
const MARKERS: [&str; 2] = ["<<<<<<< ", ">>>>>>> "];

/// The marker lines that a note did not have before.
struct NewMarkers<'a> {
    lines: Vec<&'a str>,
    /// They are in a code block, around no line that the note had.
    look_quoted: bool,
}

impl<'a> NewMarkers<'a> {
    fn in_text(text: &'a str, known: &str) -> Option<Self> {
        let is_marker = |line: &str| MARKERS.iter().any(|marker| line.starts_with(marker));
        let known_lines: HashSet<&str> = known.lines().collect();
        let mut known_markers: Vec<&str> = known.lines().filter(|line| is_marker(line)).collect();
        let mut new = Self { lines: Vec::new(), look_quoted: true };
        let (mut fenced, mut between) = (false, false);
        for line in text.trim_start_matches('\u{feff}').lines() {
            if !is_marker(line) {
                fenced ^= ["```", "~~~"].iter().any(|fence| line.trim_start().starts_with(fence));
                new.look_quoted &= !(between && line.contains(char::is_alphanumeric) && known_lines.contains(line));
            } else if let Some(at) = known_markers.iter().position(|known| *known == line) {
                known_markers.swap_remove(at);
            } else {
                new.lines.push(line);
                new.look_quoted &= fenced;
                between = line.starts_with('<');
            }
        }
        (!new.lines.is_empty()).then_some(new)
    }

    /// A sync script goes on after a conflict: it adds the markers, commits them, or resets. Each leaves its own trace.
    fn are_from(&self, git: &WorkTree, path: &NotePath) -> bool {
        let last = self.lines[self.lines.len() - 1];
        let label = last.split(' ').nth(1).unwrap_or_default();
        let has_merged = || git.is_merging() || git.last_merge().is_some();
        git.is_unmerged(path.as_str())
            || !self.look_quoted
                && (last == ">>>>>>> Stashed changes"
                    || git.has_commit(label)
                    || has_merged() && git.has_staged(path.as_str(), last))
    }
}
