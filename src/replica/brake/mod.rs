//! Stops a mass loss of text from spreading until the user says that it was meant.

pub mod answer;
mod harm;
mod saves;

use std::collections::{BTreeMap, BTreeSet, HashMap};

use anyhow::{Context, Result};
use serde::{Deserialize, Serialize};

use super::core::Core;
use super::read::FolderChanges;
use crate::note::{Hash, Millis, NoteId, NotePath, State, may_be_prose};
use crate::report::{Harm, HarmedFile};
use crate::store::Loss;
use crate::text::same_lines;

/// A recursive delete or a script is seen piece by piece, so losses add up over this time.
const WINDOW: Millis = 60_000;
/// More files than a person rewrites or deletes one by one within the window.
const MANY: usize = 20;
/// Fewer files than this are no mass, however small the vault.
const FEW: usize = 5;

/// Says whether anything may be taken in or written. The losses that it has counted are in the ledger.
///
/// Each scan has its saves judged ([`Self::spoilt`]), and then all that it found ([`Self::must_hold`]). If that goes
/// ahead, its losses are [counted](Self::count_losses). A hold lasts until a scan finds the files back, or the user answers.
#[derive(Default)]
pub struct Brake {
    hold: Option<Hold>,
    /// The first recent save that left each content. One template put in many files shows as its repeats.
    first_saves: HashMap<Hash, Loss>,
}

enum Hold {
    FolderMissing(String),
    Losses { reason: String, files: BTreeMap<NoteId, HarmedFile> },
}

/// What the user is asked to decide.
#[derive(Debug, Serialize, Deserialize)]
pub struct Held {
    pub reason: String,
    pub folder_missing: bool,
    pub harmed: Vec<HarmedFile>,
}

impl Brake {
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
    pub fn reset(&mut self, core: &mut Core) -> Vec<Loss> {
        *self = Self::default();
        std::mem::take(&mut core.ledger.brake).losses
    }

    /// Whether a scan of these paths could find the held files back. A save of some other note cannot.
    pub fn may_lift(&self, core: &mut Core, paths: &[NotePath]) -> Result<bool> {
        let Some(held) = self.held_files() else { return Ok(true) };
        let may_be_held = |path: &NotePath| {
            core.disk.admits(path) && core.index.file_at(path.as_str()).is_none_or(|id| held.contains_key(&id))
        };
        Ok(paths.iter().any(may_be_held) || core.disk.reload_filter()?)
    }

    /// Puts the brake on if these changes must not go ahead, and else takes it off.
    pub fn must_hold(&mut self, core: &mut Core, changes: &mut FolderChanges) -> Result<bool> {
        let mut reason = mass_loss(core, changes);
        if reason.is_some() && excuse_checkout(core, changes)? {
            reason = mass_loss(core, changes);
        }
        let on_since = core.ledger.brake.braked.unwrap_or(core.now());
        core.ledger.brake.braked = reason.is_some().then_some(on_since);
        self.hold = reason.map(|reason| Hold::Losses { reason, files: harmed_files(core, changes) });
        Ok(self.is_on())
    }

    /// Counts the deletions and spoilt saves among changes that go ahead.
    pub fn count_losses(&self, core: &mut Core, changes: &FolderChanges) {
        let vanished = vanished(core, changes);
        let spoilt = changes.saved.iter().filter_map(|(id, _)| Some((*id, *changes.spoilt.get(id)?)));
        let loss =
            |(note, harm)| Some(Loss { time: core.now(), note, heads: core.index.record(note)?.heads.clone(), harm });
        let losses = Vec::from_iter(vanished.chain(spoilt).filter_map(loss));
        add_losses(core, losses);
    }

    /// Fails if the brake is not on.
    pub fn held(&self, core: &Core) -> Result<Held> {
        let reason = self.reason().context("the brake is not on, so there is nothing to resume")?.to_owned();
        let mut harmed = self.held_files().cloned().unwrap_or_default();
        let folder_missing = self.waits_for_folder();
        if folder_missing {
            let vanished = |id| {
                let path = &core.index.record(id)?.path;
                let file = HarmedFile { path: path.to_string(), harm: Harm::Vanished, sent: false };
                matches!(core.disk.stat(path), Ok(None)).then_some((id, file))
            };
            harmed.extend(core.index.files_within(None).into_iter().filter_map(vanished));
        }
        for loss in &core.ledger.brake.losses {
            let Some(note) = core.index.note(loss.note) else { continue };
            harmed.entry(loss.note).or_insert(HarmedFile { path: note.path.to_string(), harm: loss.harm, sent: true });
        }
        let mut harmed = Vec::from_iter(harmed.into_values());
        harmed.sort_by(|one, other| one.path.cmp(&other.path));
        Ok(Held { reason, folder_missing, harmed })
    }

    /// Once the brake is on its window stands still, so that waiting does not let the rest through.
    fn move_window(&mut self, core: &mut Core) {
        let now = core.ledger.brake.braked.unwrap_or(core.now());
        core.ledger.brake.losses.retain(|loss| now - loss.time < WINDOW);
        self.first_saves.retain(|_, save| now - save.time < WINDOW);
    }
}

/// A note counts once, with the version before its first loss.
fn add_losses(core: &mut Core, losses: impl IntoIterator<Item = Loss>) {
    let known = &mut core.ledger.brake.losses;
    let mut counted = BTreeSet::from_iter(known.iter().map(|loss| loss.note));
    known.extend(losses.into_iter().filter(|loss| counted.insert(loss.note)));
}

/// Notes that a peer has deleted too are no loss.
fn vanished(core: &Core, changes: &FolderChanges) -> impl Iterator<Item = (NoteId, Harm)> {
    let is_alive = |id: &&NoteId| core.index.state(**id).is_some_and(State::is_alive);
    changes.deleted.iter().filter(is_alive).map(|id| (*id, Harm::Vanished))
}

fn harmed_files(core: &Core, changes: &FolderChanges) -> BTreeMap<NoteId, HarmedFile> {
    let vanished = vanished(core, changes);
    let describe = |(id, harm): (NoteId, Harm)| {
        Some((id, HarmedFile { path: core.index.record(id)?.path.to_string(), harm, sent: false }))
    };
    vanished.chain(changes.spoilt.iter().map(|(id, harm)| (*id, *harm))).filter_map(describe).collect()
}

/// The reason to put the brake on, if these changes and the recent losses together are one.
fn mass_loss(core: &Core, changes: &FolderChanges) -> Option<String> {
    let mut lost = BTreeSet::from_iter(harmed_files(core, changes).into_keys());
    if lost.is_empty() {
        return None;
    }
    lost.extend(core.ledger.brake.losses.iter().map(|loss| loss.note));
    if lost.len() < FEW {
        return None;
    }
    let mut all = core.index.files_within(None);
    all.extend(lost.iter().filter(|id| core.index.record(**id).is_none()));
    let reason = |kind: &str, unit_of: fn(&NotePath) -> Option<&str>| {
        let count = |notes: &mut dyn Iterator<Item = &NoteId>| {
            let path_of =
                |id: &NoteId| core.index.record(*id).map(|it| &it.path).or(core.index.note(*id).map(|it| &it.path));
            let mut units = Vec::from_iter(notes.filter_map(|id| unit_of(path_of(id)?)));
            units.sort_unstable();
            units.dedup();
            units.len()
        };
        let (lost, total) = (count(&mut lost.iter()), count(&mut all.iter()));
        let is_mass = (lost > MANY && lost * 4 > total) || (lost >= FEW && lost * 4 >= total * 3);
        is_mass.then(|| format!("{lost} of {total} {kind} vanished, were overwritten or went back to old versions"))
    };
    // Notes are also counted by themselves, or many attachments would hide the loss of them all. A skill counts once,
    // however many files it has.
    reason("files", |path| path.is_in_vault().then_some(path.as_str()))
        .or_else(|| reason("notes", |path| (path.is_in_vault() && may_be_prose(path)).then_some(path.as_str())))
        .or_else(|| {
            reason("shared skills, commands and rules", |path| (!path.is_in_vault()).then(|| path.shared_entry()))
        })
}

/// After `git checkout` of an old commit and back, the newest text is an earlier version in the note's history.
/// Only git knows which way it went. Tells whether any save was that way back.
fn excuse_checkout(core: &mut Core, changes: &mut FolderChanges) -> Result<bool> {
    let went_back = changes.spoilt.values().any(|harm| *harm == Harm::WentBack);
    let Some(mut checkout) = went_back.then(|| core.disk.forward_checkout()).flatten() else { return Ok(false) };
    let suspects = changes.spoilt.len();
    for (id, found) in &changes.saved {
        let Some(record) = core.index.record(*id).filter(|_| changes.spoilt.get(id) == Some(&Harm::WentBack)) else {
            continue;
        };
        let (left, hash) = (checkout.left.read(record.path.as_str()), record.hash);
        if is_content(left, hash, core.recorded_text(*id)?.as_deref())
            && is_content(checkout.reached.read(found.path.as_str()), found.hash, found.text())
        {
            changes.spoilt.remove(id);
        }
    }
    Ok(changes.spoilt.len() < suspects)
}

/// Git's copy of a text may have other line ends than the working copy.
fn is_content(committed: Option<Vec<u8>>, hash: Hash, text: Option<&str>) -> bool {
    committed.is_some_and(|bytes| {
        Hash::of(&bytes) == hash
            || str::from_utf8(&bytes).ok().zip(text).is_some_and(|(one, other)| same_lines(one, other))
    })
}
