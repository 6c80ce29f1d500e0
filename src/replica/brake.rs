//! Stops a mass loss of text from spreading until the user says that it was meant.

use std::collections::{BTreeMap, BTreeSet, HashMap};

use anyhow::Result;

use super::adopt::was_once;
use super::scan::Found;
use super::take_in::Plan;
use super::{Replica, Scope, harm};
use crate::note::{Hash, Millis, NoteId, NotePath, State, may_be_prose};
use crate::report::{Harm, HarmedFile};
use crate::store::{BrakeLog, Loss};
use crate::text::same_lines;

/// A recursive delete or a script is seen piece by piece, so losses add up over this time.
const WINDOW: Millis = 60_000;
/// More files than a person rewrites or deletes one by one within the window.
const MANY: usize = 20;
/// Fewer files than this are no mass, however small the vault.
const FEW: usize = 5;

/// Counts recent losses, and says whether anything may be taken in or written.
///
/// Each scan has its saves judged ([`Replica::spoilt`]) and then its plan ([`Replica::must_brake`]). If the plan goes
/// ahead, its losses are [added](Self::add). The hold lasts until a scan finds the files back, or the user answers.
#[derive(Default)]
pub struct Brake {
    /// The part that outlasts the process.
    log: BrakeLog,
    hold: Option<Hold>,
    /// The first recent save that left each content. One template put in many files shows as its repeats.
    saves: HashMap<Hash, Loss>,
}

enum Hold {
    FolderMissing(String),
    Losses { reason: String, files: BTreeMap<NoteId, HarmedFile> },
}

impl Brake {
    pub fn new(log: BrakeLog) -> Self {
        Self { log, ..Self::default() }
    }

    pub fn log(&self) -> &BrakeLog {
        &self.log
    }

    /// Why it is on, if it is.
    pub fn reason(&self) -> Option<&str> {
        self.hold.as_ref().map(|(Hold::FolderMissing(reason) | Hold::Losses { reason, .. })| reason.as_str())
    }

    pub fn is_on(&self) -> bool {
        self.hold.is_some()
    }

    pub fn waits_for_folder(&self) -> bool {
        matches!(self.hold, Some(Hold::FolderMissing(_)))
    }

    pub fn hold_for_folder(&mut self, reason: String) {
        self.hold = Some(Hold::FolderMissing(reason));
    }

    /// The losses that it keeps from spreading.
    pub fn held_files(&self) -> Option<&BTreeMap<NoteId, HarmedFile>> {
        if let Some(Hold::Losses { files, .. }) = &self.hold { Some(files) } else { None }
    }

    /// Lets go until the next scan decides anew.
    pub fn release(&mut self) {
        self.hold = None;
    }

    /// Starts afresh, and returns the losses that had spread.
    pub fn reset(&mut self) -> Vec<Loss> {
        std::mem::take(self).log.losses
    }

    /// Counts losses that have been taken in. A note counts once, with the version before its first.
    pub fn add(&mut self, losses: impl IntoIterator<Item = Loss>) {
        let mut counted: BTreeSet<NoteId> = self.log.losses.iter().map(|loss| loss.note).collect();
        self.log.losses.extend(losses.into_iter().filter(|loss| counted.insert(loss.note)));
    }

    /// Once the brake is on its window stands still, so that waiting does not let the rest through.
    fn move_window(&mut self, now: Millis) {
        let now = self.log.braked.unwrap_or(now);
        self.log.losses.retain(|loss| now - loss.time < WINDOW);
        self.saves.retain(|_, save| now - save.time < WINDOW);
    }
}

fn is_mass(lost: usize, total: usize) -> bool {
    (lost > MANY && lost * 4 > total) || (lost >= FEW && lost * 4 >= total * 3)
}

impl Replica {
    /// Whether a scan of `scope` could find the held files back. A save of some other note cannot.
    pub(super) fn may_lift_brake(&mut self, scope: Scope) -> Result<bool> {
        let (Some(held), Scope::Paths(paths), true) = (self.brake.held_files(), scope, self.transient.scanned) else {
            return Ok(true);
        };
        let may_be_held = |path: &NotePath| {
            self.disk.admits(path) && self.index.file_at(path.as_str()).is_none_or(|id| held.contains_key(&id))
        };
        Ok(paths.iter().any(may_be_held) || self.disk.reload_filter()?)
    }

    /// Puts the brake on if this plan must not go ahead, and else takes it off.
    pub(super) fn must_brake(&mut self, plan: &mut Plan) -> Result<bool> {
        let mut reason = self.mass_loss(plan);
        if reason.is_some() && self.excuse_checkout(plan)? {
            reason = self.mass_loss(plan);
        }
        self.brake.log.braked = reason.as_ref().map(|_| self.brake.log.braked.unwrap_or(self.now()));
        self.brake.hold = reason.map(|reason| Hold::Losses { reason, files: self.harmed_files(plan) });
        Ok(self.brake.is_on())
    }

    fn harmed_files(&self, plan: &Plan) -> BTreeMap<NoteId, HarmedFile> {
        // Notes that a peer has deleted too are no loss.
        let is_alive = |id: &&NoteId| self.index.note(**id).is_some_and(|note| note.state.is_alive());
        let vanished = plan.deleted.iter().filter(is_alive).map(|id| (*id, Harm::Vanished));
        let describe = |(id, harm): (NoteId, Harm)| {
            Some((id, HarmedFile { path: self.index.record(id)?.path.to_string(), harm, sent: false }))
        };
        vanished.chain(plan.spoilt.iter().map(|(id, harm)| (*id, *harm))).filter_map(describe).collect()
    }

    fn mass_loss(&self, plan: &Plan) -> Option<String> {
        let mut lost: BTreeSet<NoteId> = self.harmed_files(plan).into_keys().collect();
        if lost.is_empty() {
            return None;
        }
        lost.extend(self.brake.log.losses.iter().map(|loss| loss.note));
        if lost.len() < FEW {
            return None;
        }
        let mut all = self.index.files_within(None);
        all.extend(lost.iter().filter(|id| self.index.record(**id).is_none()));
        let is_note = |id: &&NoteId| self.index.note(**id).is_some_and(|note| may_be_prose(&note.path));
        // Notes are also counted by themselves, or many attachments would hide the loss of them all.
        let notes = (lost.iter().filter(is_note).count(), all.iter().filter(is_note).count());
        let counts = [("files", (lost.len(), all.len())), ("notes", notes)];
        let (kind, (lost, total)) = counts.into_iter().find(|(_, (lost, total))| is_mass(*lost, *total))?;
        Some(format!("{lost} of {total} {kind} vanished, were overwritten or went back to old versions"))
    }

    /// After `git checkout` of an old commit and back, the newest text is an earlier version in the note's history.
    /// Only git knows which way it went. Tells whether any save was that way back.
    fn excuse_checkout(&mut self, plan: &mut Plan) -> Result<bool> {
        let went_back = plan.spoilt.values().any(|harm| *harm == Harm::WentBack);
        let Some(mut checkout) = went_back.then(|| self.disk.forward_checkout()).flatten() else { return Ok(false) };
        let suspects = plan.spoilt.len();
        for (id, found) in &plan.saved {
            let Some(record) = self.index.record(*id).filter(|_| plan.spoilt.get(id) == Some(&Harm::WentBack)) else {
                continue;
            };
            let (left, hash) = (checkout.left.read(record.path.as_str()), record.hash);
            if is_content(left, hash, self.recorded_text(*id)?.as_deref())
                && is_content(checkout.reached.read(found.path.as_str()), found.hash, found.text())
            {
                plan.spoilt.remove(id);
            }
            self.cache.trim();
        }
        Ok(plan.spoilt.len() < suspects)
    }

    /// The saves that count towards the brake.
    pub(super) fn spoilt(&mut self, saved: &[(NoteId, Found)]) -> Result<BTreeMap<NoteId, Harm>> {
        self.brake.move_window(self.now());
        let (mut spoilt, mut repeated) = (BTreeMap::new(), BTreeMap::new());
        for (id, found) in saved {
            let Some(record) = self.index.record(*id).filter(|record| record.hash != found.hash).cloned() else {
                continue;
            };
            // Searching a history is too slow for every keystroke, and a restore touches several files or dates.
            let may_be_old = saved.len() > 1 || found.stat.modified < record.stat.modified;
            let before = self.recorded_text(*id)?;
            let was_blank = before.as_ref().map_or(record.stat.size == 0, |text| text.trim().is_empty());
            if !self.mends_loss(*id, found)? && !was_blank {
                let loss = Loss { time: self.now(), note: *id, heads: record.heads, harm: Harm::Overwritten };
                let first = self.same_replacement(found.hash, loss)?;
                let harm = self.harm_of(*id, before.as_deref(), found, may_be_old)?;
                spoilt.extend(harm.or(first.as_ref().map(|_| Harm::Overwritten)).map(|harm| (*id, harm)));
                repeated.extend(first.map(|loss| (loss.note, (found.hash, loss))));
            }
        }
        // The first file to get a template looked like any save.
        for (id, (content, loss)) in repeated {
            if self.index.record(id).is_some_and(|record| record.hash == content) {
                self.brake.add([loss]);
            } else if saved.iter().any(|(other, found)| *other == id && found.hash == content) {
                spoilt.entry(id).or_insert(Harm::Overwritten);
            }
        }
        Ok(spoilt)
    }

    /// The loss of another note that has just been given this very content, and that said something else before.
    fn same_replacement(&mut self, content: Hash, loss: Loss) -> Result<Option<Loss>> {
        let first = self.brake.saves.entry(content).or_insert_with(|| loss.clone()).clone();
        Ok((first.note != loss.note && self.gist_before(&first)? != self.gist_before(&loss)?).then_some(first))
    }

    fn gist_before(&mut self, loss: &Loss) -> Result<Option<Hash>> {
        let Some(document) = self.document(loss.note)? else { return Ok(None) };
        let before = document.at(&loss.heads);
        Ok(Some(match before.identity().map(|identity| identity.state) {
            Ok(State::Blob(blob)) => blob.hash,
            _ => harm::gist(&before.text()),
        }))
    }

    /// Whether this save puts back what a recent loss took, which then counts no more.
    fn mends_loss(&mut self, id: NoteId, found: &Found) -> Result<bool> {
        let Some(at) = self.brake.log.losses.iter().position(|loss| loss.note == id) else { return Ok(false) };
        let Some(document) = self.document(id)? else { return Ok(false) };
        let before = document.at(&self.brake.log.losses[at].heads);
        let mends = before.identity().is_ok_and(|identity| identity.state == found.state())
            && found.text().is_none_or(|text| same_lines(text, &before.text()));
        if mends {
            self.brake.log.losses.remove(at);
        }
        Ok(mends)
    }

    /// `before` is the file's last text, if it was prose.
    fn harm_of(&mut self, id: NoteId, before: Option<&str>, found: &Found, may_be_old: bool) -> Result<Option<Harm>> {
        if found.stat.size == 0 {
            return Ok(Some(Harm::Emptied));
        }
        let is_overwritten = match (before, found.text()) {
            (Some(before), Some(after)) if harm::loses_most(before, after) => true,
            (Some(before), Some(after)) if !harm::loses_words(before, after) => return Ok(None),
            (Some(_), None) => true,
            _ => false,
        };
        let is_new_here = self.index.record(id).is_some_and(|record| record.stat.modified == 0);
        let went_back = (may_be_old || is_overwritten)
            && !is_new_here
            && self.document(id)?.is_some_and(|document| {
                was_once(&document, found) && !found.text().is_some_and(|text| same_lines(text, &document.text()))
            });
        Ok(if went_back { Some(Harm::WentBack) } else { is_overwritten.then_some(Harm::Overwritten) })
    }

    /// Counts the deletions and spoilt saves of a plan that goes ahead.
    pub(super) fn count_losses(&mut self, losses: impl Iterator<Item = (NoteId, Harm)>) {
        let (time, index) = (self.now(), &self.index);
        let loss = |(note, harm)| Some(Loss { time, note, heads: index.record(note)?.heads.clone(), harm });
        self.brake.add(losses.filter_map(loss));
    }

    /// Whether the brake waits for a folder that has come back since. No watcher tells of that.
    pub fn folder_is_back(&self) -> bool {
        self.brake.waits_for_folder() && self.marker_objection().is_ok()
    }
}

/// Git's copy of a text may have other line ends than the working copy.
fn is_content(committed: Option<Vec<u8>>, hash: Hash, text: Option<&str>) -> bool {
    committed.is_some_and(|bytes| {
        Hash::of(&bytes) == hash
            || str::from_utf8(&bytes).ok().zip(text).is_some_and(|(one, other)| same_lines(one, other))
    })
}
