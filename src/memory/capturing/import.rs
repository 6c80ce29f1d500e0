//! Captures sessions after the fact, from an agent's own records.

use std::collections::{HashMap, HashSet};
use std::path::PathBuf;

use anyhow::{Result, ensure};
use serde::Serialize;

use super::unwritten::{patiently, write_waiting_turns};
use super::workplace::{self, Workplace};
use super::writing::{self, SessionOrigin, TurnEntry};
use crate::home::Home;
use crate::memory::Memory;
use crate::memory::past_sessions::layout;
use crate::memory::past_sessions::register::SessionRegister;
use crate::memory::quoting::frame::is_own_request;
use crate::memory::repositories::CloneState;
use crate::memory::session_notes::{Conversation, Turn};
use crate::node::{Client, requests};
use crate::report::counted;
use crate::secrets;
use crate::store::Catalog;

/// Two texts are one if they begin with this many equal letters.
const COMPARED_LETTERS: usize = 60;

#[derive(Default)]
pub struct PastSession {
    pub id: String,
    pub agent: &'static str,
    /// Where it started.
    pub cwd: PathBuf,
    /// The same, or the repository of a worktree that is gone.
    pub project_folder: PathBuf,
    pub branch: Option<String>,
    /// The repository's address, if the agent has kept it.
    pub remote: Option<String>,
    pub entries: Vec<TurnEntry>,
}

#[derive(Default, Serialize)]
pub struct Imported {
    pub dry_run: bool,
    /// The sessions and turns that came in.
    pub sessions: usize,
    pub turns: usize,
    /// Sessions that the vault has already.
    pub known: usize,
    /// Sessions whose note was undone or deleted.
    pub removed: usize,
    /// Sessions of another vault, or of a project that is not captured.
    pub excluded: usize,
    pub unreadable_rows: usize,
    pub failures: Vec<String>,
}

pub struct Importer {
    home: Home,
    device: String,
    places: HashMap<PathBuf, Workplace>,
    /// How the names of deleted sessions' notes ended.
    removed: HashSet<String>,
    pub report: Imported,
}

impl Importer {
    pub fn new(home: &Home, dry_run: bool) -> Result<Self> {
        let memory = Memory::open(home)?;
        ensure!(memory.settings.capture, "capture is off; `brain setup claude --capture` turns it on");
        if !dry_run {
            write_waiting_turns(home)?;
        }
        // A note that the user has just deleted must be known as deleted.
        Client::connect(home)?.ask(requests::GetStatus)?;
        SessionRegister::thorough(&memory)?;
        let catalog = Catalog::open(home)?;
        let deleted = catalog.changed_since(0)?.into_iter().filter(|file| file.deleted);
        Ok(Self {
            home: home.clone(),
            device: catalog.device().to_owned(),
            places: HashMap::new(),
            removed: deleted.filter_map(|file| Some(file.path[file.path.rfind(' ')?..].to_owned())).collect(),
            report: Imported { dry_run, ..Imported::default() },
        })
    }

    pub fn add(&mut self, past: PastSession) -> Result<()> {
        let mut entries = past.entries;
        if entries.first().is_none_or(|first| first.asked.iter().any(|prompt| is_own_request(prompt))) {
            return Ok(());
        }
        if self.removed.contains(&layout::tag(&self.device, &past.id)) {
            self.report.removed += 1;
            return Ok(());
        }
        let memory = Memory::open(&self.home)?.writing_for(Some((&past.id, past.agent)));
        let register = SessionRegister::hurried(&memory)?;
        // The device may have had another name, or the records may have been copied from another.
        for listed in register.of_session(&past.id)? {
            drop_known(&mut entries, &Conversation::read(&memory.text(&listed.path)?));
        }
        // A session that still runs has its latest prompt waiting for the answer.
        if super::state::is_unfinished(&self.home, &past.id) {
            entries.pop_if(|last| !last.continues);
        }
        if entries.is_empty() {
            self.report.known += 1;
            return Ok(());
        }
        if !self.report.dry_run {
            if !self.places.contains_key(&past.project_folder) {
                self.places.insert(past.project_folder.clone(), workplace::place_at(&memory, &past.project_folder)?);
            }
            let mut place = self.places[&past.project_folder].clone();
            if let (Some(project), Some(address)) = (&mut place.project, &past.remote) {
                project.take_address_if_none(address);
            }
            let origin = SessionOrigin {
                session: &past.id,
                agent: past.agent,
                device: &self.device,
                cwd: &past.cwd,
                project: place.project.as_ref(),
                project_note: place.note.as_ref(),
                clone: past
                    .branch
                    .map(|branch| CloneState { branch: Some(secrets::redact(&branch)), ..CloneState::default() }),
                is_past: true,
            };
            let note = writing::find_note(&memory, &past.id, &self.device, None)?;
            let written = patiently(|| writing::add_entries(&memory, &origin, note.clone(), &entries, |_| Ok(())))?;
            written.write.map_or(Ok(()), |write| patiently(|| memory.credit(write.clone())))?;
            register.check([&written.path])?;
        }
        self.report.sessions += 1;
        self.report.turns += entries.iter().filter(|entry| !entry.continues).count();
        Ok(())
    }
}

/// Takes out the entries that the note has, struck through or not, and those that were deleted or purged from it.
fn drop_known(entries: &mut Vec<TurnEntry>, note: &Conversation) {
    let asked = |turn: &Turn| letters(&format!("{} {}", turn.asked.join(" "), turn.struck));
    let mut unmatched: Vec<String> = note.turns.iter().map(asked).collect();
    let answers: String =
        note.turns.iter().map(|turn| letters(&format!("{}{}{}", turn.plan, turn.answered, turn.struck))).collect();
    let beginning = |text: &str| -> String {
        // Releases differ in what they redact, and a line's markup may have been escaped.
        let plain = text.split(['[', '<', '`', '\n']).find(|piece| piece.contains(char::is_alphanumeric));
        letters(plain.unwrap_or_default()).chars().take(COMPARED_LETTERS).collect()
    };
    let mut last_is_known = false;
    entries.retain(|entry| {
        let has_text = match entry.asked.last() {
            Some(_) => {
                let holds = |turn: &String| entry.asked.iter().any(|prompt| turn.contains(&beginning(prompt)));
                // In order, so that the third "go on" is not taken for the first.
                unmatched.iter().position(holds).map(|at| unmatched.remove(at)).is_some()
            }
            // Under a known turn it would land below the note's last one, which may be another.
            None if !entry.plan.is_empty() => answers.contains(&beginning(&entry.plan)),
            None => answers.contains(&beginning(&entry.answered)) || entry.continues && last_is_known,
        };
        last_is_known = has_text || note.span.as_ref().is_some_and(|span| span.contains(&entry.time));
        !last_is_known
    });
}

fn letters(text: &str) -> String {
    text.chars().filter(|c| c.is_alphanumeric()).collect()
}

impl std::fmt::Display for Imported {
    fn fmt(&self, f: &mut std::fmt::Formatter) -> std::fmt::Result {
        let verb = if self.dry_run { "Would import" } else { "Imported" };
        write!(f, "{verb} {} of {}.", counted(self.turns, "turn"), counted(self.sessions, "session"))?;
        let skipped = [
            (self.known, "session", "already in the vault"),
            (self.removed, "session", "undone or deleted before"),
            (self.excluded, "session", "of another vault, or of a project in `no_capture`"),
            (self.unreadable_rows, "row", "not readable"),
        ];
        let mut skipped = skipped.into_iter().filter(|(count, ..)| *count > 0);
        skipped.try_for_each(|(count, noun, why)| write!(f, "\nSkipped {}: {why}.", counted(count, noun)))
    }
}
