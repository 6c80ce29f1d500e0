//! Brings the folder in line with the documents. Each step is announced in the store before it is taken.

use std::io::{self, Read};

use anyhow::Result;

use super::Replica;
use super::scan::is_trusted;
use super::unseen::replaced_after;
use crate::note::{Hash, Millis, NoteId, NotePath, State};
use crate::store::{Caveats, Intent, Record};
use crate::vault::{Raced, Stat};

/// Obsidian saves every two seconds while someone types.
const TYPING_LASTS: Millis = 4000;
const BATCH: usize = 512;

/// Why a file is not written.
pub enum Obstacle {
    /// The user's filter leaves it out.
    Filtered,
    /// It needs the user: a name that this system cannot hold, or a link in its way.
    Lasting(String),
    /// It may pass: a lock, or a full disk.
    Passing(String),
}

/// One change to the folder, and the state in which the file must still be.
struct Step {
    id: NoteId,
    intent: Intent,
    expected: Option<Stat>,
}

impl Replica {
    pub(super) fn write_out(&mut self) -> Result<()> {
        (self.transient.writes_at, self.transient.typing_ends) = (None, None);
        let due: Vec<NoteId> = std::mem::take(&mut self.index.due).into_iter().collect();
        due.iter().for_each(|id| drop(self.transient.unwritten.remove(id)));
        let mut due: Vec<NoteId> = due.into_iter().filter(|id| !self.index.is_current(*id)).collect();
        if !due.is_empty() && self.folder_is_ready()? && !self.brake.is_on() {
            self.transient.scanned &= !self.disk.reload_filter()?;
            due.retain(|id| self.may_show(*id));
            self.clear_paths(&due)?;
            for batch in due.chunks(BATCH) {
                let mut steps = Vec::new();
                for &id in batch {
                    steps.extend(self.stage(id)?);
                }
                self.carry_out(steps)?;
                self.cache.trim();
            }
        }
        self.index.due.extend(due);
        let open = std::mem::take(&mut self.index.due).into_iter().filter(|id| !self.index.is_current(*id));
        self.index.due = open
            .filter(|id| !matches!(self.transient.unwritten.get(id), Some(Obstacle::Filtered | Obstacle::Lasting(_))))
            .collect();
        let may_pass = self.transient.unwritten.values().any(|obstacle| matches!(obstacle, Obstacle::Passing(_)));
        if may_pass || self.transient.retry.values().any(|may_pass| *may_pass) {
            self.write_again_at(self.now() + (250 << self.transient.failed_writes.min(8)));
            self.transient.failed_writes += 1;
        } else {
            self.transient.failed_writes = 0;
        }
        self.cache.trim();
        Ok(())
    }

    fn write_again_at(&mut self, time: Millis) {
        self.transient.writes_at = Some(self.transient.writes_at.map_or(time, |earlier| earlier.min(time)));
    }

    fn may_show(&mut self, id: NoteId) -> bool {
        let (target, current) = (self.index.shown_path(id), self.index.record(id).map(|record| &record.path));
        let obstacle = match (&target, current) {
            (_, Some(current)) if !self.disk.admits(current) => Some(Obstacle::Filtered),
            (Some(target), None) if !self.disk.admits(target) => Some(Obstacle::Filtered),
            (Some(target), Some(current)) if !self.disk.admits(target) => {
                Some(Obstacle::Lasting(format!("this device ignores that path, so it stays at {current}")))
            }
            _ => target.and_then(|target| self.disk.objection(&target)).map(Obstacle::Lasting),
        };
        obstacle.map(|obstacle| self.transient.unwritten.insert(id, obstacle)).is_none()
    }

    /// Removes and moves files, so that every path is free for the note that should have it.
    fn clear_paths(&mut self, due: &[NoteId]) -> Result<()> {
        let mut leaving: Vec<NoteId> = due.to_vec();
        leaving.retain(|id| {
            self.index.record(*id).is_some_and(|record| self.index.shown_path(*id).as_ref() != Some(&record.path))
        });
        while !leaving.is_empty() {
            let is_blocked = |id: &NoteId| self.index.shown_path(*id).is_some_and(|target| self.is_occupied(&target));
            let (mut blocked, mut free): (Vec<NoteId>, Vec<NoteId>) = leaving.iter().partition(|id| is_blocked(id));
            // In a ring of renames one file has to go, and is written anew from its document.
            let ring = blocked
                .iter()
                .position(|id| free.is_empty() && self.can_rewrite(*id) && self.blocks_any(*id, &blocked));
            let breaker = ring.map(|at| blocked.remove(at));
            free.extend(breaker);
            if free.is_empty() {
                break;
            }
            let mut steps = Vec::new();
            for id in free {
                let target = self.index.shown_path(id).filter(|_| breaker != Some(id));
                let intent = target.map_or(Intent::Remove, |to| Intent::Move { to });
                steps.extend(self.undisturbed(id).map(|stat| Step { id, intent, expected: Some(stat) }));
            }
            self.carry_out(steps)?;
            leaving = blocked;
        }
        Ok(())
    }

    fn is_occupied(&self, path: &NotePath) -> bool {
        path.folders().any(|folder| self.index.file_at(folder).is_some())
            || !self.index.files_within(Some(path.as_str())).is_empty()
    }

    fn blocks_any(&self, id: NoteId, others: &[NoteId]) -> bool {
        let overlaps =
            |own: &NotePath, target: &NotePath| own.is_within(target.as_str()) || target.is_within(own.as_str());
        let mut targets = others.iter().filter_map(|other| self.index.shown_path(*other));
        self.index.record(id).is_some_and(|record| targets.any(|target| overlaps(&record.path, &target)))
    }

    fn can_rewrite(&self, id: NoteId) -> bool {
        !self.transient.wanted_blobs.contains_key(&id)
    }

    /// The file's state, if it still holds what its record says and nobody is typing in it.
    fn undisturbed(&mut self, id: NoteId) -> Option<Stat> {
        let Record { path, hash, stat: known, trusted, saved, .. } = self.index.record(id)?.clone();
        if (saved..saved + TYPING_LASTS).contains(&self.now()) {
            self.write_again_at(saved + TYPING_LASTS);
            self.transient.typing_ends = self.transient.typing_ends.max(Some(saved + TYPING_LASTS));
            return None;
        }
        let stat = self.disk.stat(&path).map_err(|error| self.hinder(id, &path, &error)).ok()?;
        let same = stat.filter(|stat| {
            (*stat == known && trusted) || self.read(&path, *stat).is_some_and(|found| found.hash == hash)
        });
        match self.transient.unread.get(path.as_str()) {
            _ if same.is_some() => {}
            Some(reason) => {
                let may_pass = self.transient.retry.get(&path) == Some(&true);
                let obstacle = if may_pass { Obstacle::Passing } else { Obstacle::Lasting };
                self.transient.unwritten.insert(id, obstacle(reason.clone()));
            }
            None => self.wait_for(&path, self.now()),
        }
        same
    }

    fn hinder(&mut self, id: NoteId, path: &NotePath, error: &io::Error) {
        let reason = format!("it cannot be written: {error}");
        if Raced::caused(error) && !self.transient.unread.contains_key(path.as_str()) {
            self.wait_for(path, self.now());
        } else {
            let obstacle = if error.raw_os_error().is_some() { Obstacle::Passing } else { Obstacle::Lasting };
            self.transient.unwritten.insert(id, obstacle(reason));
        }
    }

    /// Writes a note's content to a temporary file, if its own file lacks it and can take it now.
    fn stage(&mut self, id: NoteId) -> Result<Option<Step>> {
        let (Some(path), Some(note)) = (self.index.shown_path(id), self.index.note(id).cloned()) else {
            return Ok(None);
        };
        let old = self.index.record(id).cloned();
        if self.index.is_current(id) || old.as_ref().map_or(self.is_occupied(&path), |old| old.path != path) {
            return Ok(None);
        }
        let (mut caveats, mode) = (Caveats::default(), self.mode_to_write(id)?);
        let (hash, text) = if let State::Blob(blob) = note.state {
            (blob.hash, None)
        } else if let Some(text) = self.cache.plain.remove(&id).flatten() {
            (Hash::of(text.as_bytes()), Some(text))
        } else {
            let Some(document) = self.document(id)? else { return Ok(None) };
            let text = document.text();
            caveats.text = document.has_merged().then(|| text.clone());
            (Hash::of(text.as_bytes()), Some(text))
        };
        let (now, heads) = (self.now(), note.version.heads);
        let mut expected = None;
        if let Some(old) = old {
            caveats.replaced = replaced_after(&old, text.as_deref().filter(|_| old.hash != hash), now);
            if old.hash == hash {
                match self.disk.set_mode(&path, mode) {
                    Ok(()) => self.set_record(id, Some(Record { heads, caveats, ..old })),
                    Err(error) => self.hinder(id, &path, &error),
                }
                return Ok(None);
            }
            expected = self.undisturbed(id);
            if expected.is_none() {
                return Ok(None);
            }
        }
        if !self.can_rewrite(id) {
            return Ok(None);
        }
        // An update is dated now, because Claude Code's guard against stale writes trusts the date.
        let (temporary, modified) =
            (NoteId(self.world.random()).to_string(), expected.is_none().then_some(note.time.min(now)));
        let staged = match &text {
            Some(text) => self.disk.stage(&temporary, &mut text.as_bytes(), modified),
            None => self.stage_blob(id, hash, &temporary, modified),
        };
        let replaced = expected.map(|_| &path);
        let staged = staged.and_then(|stat| self.disk.set_staged_mode(&temporary, replaced, mode).map(|()| stat));
        let Ok(stat) = staged.map_err(|error| self.hinder(id, &path, &error)) else {
            self.transient.recovered = false;
            return Ok(None);
        };
        // After a crash its id is all that tells where the file has been moved since.
        let record = Record { path, heads, hash, stat, trusted: false, saved: 0, caveats };
        Ok(Some(Step { id, intent: Intent::Write { temporary, record }, expected }))
    }

    fn stage_blob(&mut self, id: NoteId, hash: Hash, temporary: &str, modified: Option<Millis>) -> io::Result<Stat> {
        let mut content =
            Hashing(self.blobs.open(hash).inspect_err(|_| self.note_wanted_blob(id))?, blake3::Hasher::new());
        let stat = self.disk.stage(temporary, &mut content, modified)?;
        if Hash::from(content.1.finalize()) == hash {
            return Ok(stat);
        }
        drop(content);
        self.blobs.remove(&[hash].into())?;
        self.note_wanted_blob(id);
        Err(io::Error::other("the stored copy is damaged, and is fetched again from a peer"))
    }

    fn carry_out(&mut self, steps: Vec<Step>) -> Result<()> {
        if steps.is_empty() {
            return Ok(());
        }
        let temporaries = steps.iter().filter_map(|step| match &step.intent {
            Intent::Write { temporary, .. } => Some(temporary.as_str()),
            _ => None,
        });
        self.disk.flush_staged(&temporaries.collect::<Vec<_>>())?;
        self.unsaved.intents = Some(steps.iter().map(|step| (step.id, step.intent.clone())).collect());
        self.commit()?;
        for Step { id, intent, expected } in steps {
            let old = self.index.record(id).cloned();
            let (path, outcome) = match (intent, old, expected) {
                (Intent::Write { temporary, record }, _, expected) => {
                    let stat = self.disk.install(&temporary, &record.path, expected);
                    let trusted = stat.as_ref().is_ok_and(|stat| is_trusted(*stat, self.now()));
                    (record.path.clone(), stat.map(|stat| Some(Record { stat, trusted, ..record })))
                }
                (Intent::Move { to }, Some(old), _) => {
                    (to.clone(), self.disk.rename(&old.path, &to).map(|()| Some(Record { path: to, ..old })))
                }
                (Intent::Remove, Some(old), Some(stat)) => {
                    (old.path.clone(), self.disk.remove(&old.path, stat).map(|()| None))
                }
                _ => continue,
            };
            match outcome {
                Ok(record) => self.set_record(id, record),
                Err(error) => {
                    self.hinder(id, &path, &error);
                    self.transient.recovered = false;
                }
            }
        }
        self.disk.flush()?;
        self.unsaved.intents = Some(Vec::new());
        if self.transient.recovered { self.commit() } else { self.discard_staged() }
    }
}

struct Hashing<R>(R, blake3::Hasher);

impl<R: Read> Read for Hashing<R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        self.0.read(buffer).inspect(|&count| {
            self.1.update(&buffer[..count]);
        })
    }
}
