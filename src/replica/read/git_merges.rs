//! Notices git merging in a vault that brain syncs too, so that its conflict markers can be kept from the other devices.

use std::collections::HashSet;

use super::found::Found;
use crate::git::WorkTree;
use crate::note::{Millis, NotePath};
use crate::replica::core::Core;
use crate::report::{local_time, timestamp};

/// Long enough to be seen after a weekend, and short enough to pass by itself once git has been turned off.
const TOLD_FOR: Millis = 3 * 24 * 3600 * 1000;

/// Whether git has put conflict markers in this text of a file. If the file `was_held` for some, any that are left count.
pub fn has_markers(core: &mut Core, found: &Found, text: &str, was_held: bool) -> bool {
    if !MARKERS.iter().any(|marker| text.contains(marker)) || core.peers().is_empty() {
        return false;
    }
    let is_unchanged = core.index.record_at(&found.path).is_some_and(|record| record.hash == found.hash);
    let Some(git) = core.disk.work_tree().filter(|_| !is_unchanged) else { return false };
    let known = match core.index.file_at(found.path.as_str()) {
        Some(id) => core.recorded_text(id).ok().flatten(),
        None => core.index.claimants(&found.path).into_iter().find_map(|id| Some(core.document(id).ok()??.text())),
    };
    let new = NewMarkers::in_text(text, &known.unwrap_or_default());
    new.is_some_and(|new| was_held || new.are_from(&git, &found.path))
}

/// A sentence for the user, if git has lately merged here beside brain.
pub fn git_problem(core: &Core) -> Option<String> {
    let git = core.disk.work_tree().filter(|_| !core.peers().is_empty())?;
    let what = if git.is_merging() {
        "A git merge or rebase has stopped halfway in the vault; finish it or abort it".into()
    } else {
        let since = core.ledger.paired.max(core.now() - TOLD_FOR);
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
