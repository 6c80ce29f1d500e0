//! What the hooks of one session remember between calls.

use std::collections::BTreeSet;
use std::fs::{self, File};
use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime};

use anyhow::Result;
use jiff::{SignedDuration, Timestamp};
use serde::{Deserialize, Serialize};

use super::transcript::Bookmark;
use super::turns::Turns;
use super::workplace::Workplace;
use crate::home::Home;
use crate::memory::credit::UncreditedWrite;
use crate::memory::markdown::fact_lines::without_replacing_mark;
use crate::memory::searching::sources::Recalled;
use crate::memory::session_notes;
use crate::memory::state::{digest, dir, given_dir};
use crate::note::NotePath;
use crate::state_file;
use crate::vault::is_session_name;

/// Agents forget a session after as long.
const SESSION_LIFE: Duration = Duration::from_secs(30 * 24 * 3600);

/// A prompt that has waited this long was interrupted in a window that is gone. A later answer still joins it.
const LONGEST_TURN: SignedDuration = SignedDuration::from_hours(1);

/// Has a file for each session with a prompt or a turn that is not in the vault. The file is dated when that is due to be
/// written, so no hook reads another session's state before then.
const UNFINISHED: &str = "unfinished";

#[derive(Clone, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct SessionState {
    /// Digests of the lines that the model has in its context.
    pub seen: BTreeSet<u64>,
    pub turns: Turns,
    pub bookmark: Bookmark,
    /// When the context was last compacted. The session's own turns since then are in it.
    pub compacted: Timestamp,
    /// A prompt of it has been searched for.
    pub has_begun: bool,
    /// Where the latest prompt was typed.
    pub cwd: PathBuf,
    pub agent: String,
    pub place: Option<Workplace>,
    /// What the start has left for the first prompt, in UTF-16 units.
    pub first_prompt_room: Option<usize>,
    pub note: Option<NotePath>,
    /// A write to the note that the replica was too busy to hear of.
    pub uncredited: Option<UncreditedWrite>,
}

impl SessionState {
    /// Its first prompt has been searched for.
    pub fn begin(&mut self) {
        (self.has_begun, self.first_prompt_room) = (true, None);
    }

    pub fn has_work(&self) -> bool {
        !self.turns.ready.is_empty() || self.uncredited.is_some()
    }

    /// When a prompt that is still without an answer is written as it stands.
    pub fn gives_up_at(&self) -> Option<Timestamp> {
        self.turns.waiting_since().map(|since| since.checked_add(LONGEST_TURN).unwrap_or(since))
    }

    fn due_at(&self) -> Option<SystemTime> {
        let due = if self.has_work() { Timestamp::now() } else { self.gives_up_at()? };
        Some(SystemTime::try_from(due).unwrap_or(SystemTime::UNIX_EPOCH))
    }

    pub fn has_seen(&self, path: &NotePath, text: &str) -> bool {
        line_digests(path, text).all(|line| self.seen.contains(&line))
    }

    pub fn has_seen_row(&self, row: &Recalled) -> bool {
        self.has_seen(&row.path, &row.turn.map_or(row.text.clone(), session_notes::mark))
    }

    /// A turn counts as seen, whichever excerpt of it was given.
    pub fn see_row(&mut self, row: &Recalled) {
        self.see(&row.path, &row.turn.map_or(row.text.clone(), session_notes::mark));
    }

    pub fn see(&mut self, path: &NotePath, text: &str) {
        self.seen.extend(line_digests(path, text));
    }
}

/// A session's note is known by the end of its name, which stays when its subject changes.
fn line_digests(path: &NotePath, text: &str) -> impl Iterator<Item = u64> {
    let note = path
        .as_str()
        .rsplit_once(" (")
        .filter(|_| is_session_name(path.as_str()))
        .map_or(path.as_str(), |(_, tag)| tag);
    let lines = text.lines().map(|line| without_replacing_mark(line).trim()).filter(|line| !line.is_empty());
    lines.map(move |line| u64::from_le_bytes(digest(format!("{note}\n{line}").as_bytes())))
}

pub fn with_session<R>(home: &Home, id: &str, change: impl FnOnce(&mut SessionState) -> Result<R>) -> Result<R> {
    let name = file_name(id);
    state_file::update(&dir(home).join(format!("sessions/{name}.json")), |state: &mut SessionState| {
        let outcome = change(state)?;
        let mark = dir(home).join(UNFINISHED).join(&name);
        match state.due_at() {
            Some(due) => {
                if !mark.exists() {
                    fs::create_dir_all(dir(home).join(UNFINISHED)).and_then(|()| fs::write(&mark, id))?;
                }
                File::options().write(true).open(&mark)?.set_modified(due)?;
            }
            None if mark.exists() => fs::remove_file(mark)?,
            None => {}
        }
        Ok(outcome)
    })
}

/// For a session that never was.
pub fn discard(home: &Home, id: &str) {
    let file = dir(home).join(format!("sessions/{}.json", file_name(id)));
    [file.with_added_extension("lock"), file].iter().for_each(|file| drop(fs::remove_file(file)));
}

/// Whoever writes this session's turns holds it. It is not locked yet.
pub fn open_writing_lock(home: &Home, id: &str) -> Result<File> {
    state_file::open_lock(&dir(home).join(format!("sessions/{}.writing.lock", file_name(id))))
}

fn file_name(id: &str) -> String {
    blake3::hash(id.as_bytes()).to_hex()[..32].to_owned()
}

pub fn is_unfinished(home: &Home, id: &str) -> bool {
    dir(home).join(UNFINISHED).join(file_name(id)).exists()
}

pub fn unfinished_sessions_due(home: &Home) -> Vec<String> {
    let marks = fs::read_dir(dir(home).join(UNFINISHED)).into_iter().flatten().flatten();
    // A date further off than any turn may last was set by a clock that has since been put back.
    let waiting = |wait: Duration| wait <= LONGEST_TURN.unsigned_abs();
    let wait = |mark: &fs::DirEntry| mark.metadata().ok()?.modified().ok()?.duration_since(SystemTime::now()).ok();
    marks
        .filter(|mark| !wait(mark).is_some_and(waiting))
        .filter_map(|mark| fs::read_to_string(mark.path()).ok())
        .collect()
}

/// Looks once a day at most.
pub fn forget_old_sessions(home: &Home) {
    let age = |path: &Path| fs::metadata(path).and_then(|file| file.modified()).ok()?.elapsed().ok();
    let stamp = dir(home).join("sessions/tidied");
    if age(&stamp).is_some_and(|age| age < SESSION_LIFE / 30) || fs::write(&stamp, "tidied").is_err() {
        return;
    }
    let folders = [dir(home).join("sessions"), given_dir(home)].map(fs::read_dir);
    for path in folders.into_iter().flatten().flatten().flatten().map(|entry| entry.path()) {
        let is_unfinished = || path.file_prefix().is_some_and(|name| dir(home).join(UNFINISHED).join(name).exists());
        if age(&path).is_some_and(|age| age > SESSION_LIFE) && !is_unfinished() {
            // One that cannot be removed is tried again the next day.
            let _ = fs::remove_file(path);
        }
    }
}
