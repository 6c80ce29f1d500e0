//! The stored result of a merge, and the text that a document shows.
//!
//! While the last saves of a note are concurrent, it reads as their record says. The next save holds that text in its own
//! operations, so a record has no effect beyond the saves that are its parents.

use std::cmp::Reverse;
use std::sync::Arc;

use super::change::{Actor, Author, Change, Damaged};
use super::document::Document;
use super::meta::{Format, MergeRecord, Meta};
use super::patch::Patch;
use crate::conflict::Conflict;
use crate::note::{ChangeId, Hash};

fn fingerprint(text: &str) -> String {
    format!("{:.12}", Hash::of(text.as_bytes()))
}

impl Document {
    /// The saves that no other has seen, the earliest first.
    pub fn last_saves(&self) -> Vec<&Arc<Change>> {
        self.weave().last_saves().into_iter().map(|turn| &self.weave().played[turn].change).collect()
    }

    /// The last saves, if they are concurrent and have no record.
    pub fn unmerged_saves(&self) -> Option<Vec<ChangeId>> {
        self.concurrent_saves().filter(|saves| self.record_of(saves).is_none())
    }

    pub(super) fn concurrent_saves(&self) -> Option<Vec<ChangeId>> {
        let saves = if self.has_merged() { self.last_saves() } else { Vec::new() };
        (saves.len() > 1).then(|| saves.iter().map(|save| save.id).collect())
    }

    /// Of several records the highest version shows, and then the lowest hash.
    pub fn record_of(&self, saves: &[ChangeId]) -> Option<&Arc<Change>> {
        let is_of_these =
            |it: &&Arc<Change>| it.parents.len() == saves.len() && saves.iter().all(|id| it.parents.contains(id));
        let version = |change: &Change| change.meta.merging.record.as_ref().map(|record| record.version);
        self.records().filter(is_of_these).max_by_key(|change| (version(change), Reverse(change.id)))
    }

    /// The record that the note reads as.
    pub fn shown_record(&self) -> Option<&Arc<Change>> {
        self.record_of(&self.concurrent_saves()?)
    }

    /// The only last save, if a change that it had not seen is replayed before it. That one is no save, but a rename
    /// perhaps. The weave would still place the lines as in a merge, and may put them elsewhere than their author did.
    pub(super) fn save_beside_other_change(&self) -> Option<ChangeId> {
        let weave = self.weave();
        let [turn] = self.has_merged().then(|| weave.last_saves())?[..] else { return None };
        let save = &weave.played[turn].change;
        (save.meta.format >= Format::RECORDED && (0..turn).any(|other| !weave.knows(turn, other))).then_some(save.id)
    }

    pub fn text(&self) -> String {
        if let Some(save) = self.save_beside_other_change() {
            return self.at(&[save]).woven().into_owned();
        }
        let woven = self.woven();
        let Some((change, record)) = self.shown_record().and_then(|it| Some((it, it.meta.merging.record.as_ref()?)))
        else {
            return woven.into_owned();
        };
        // A rename beside the saves changes the order of the replay, and with it how the weave places what both added.
        let known = if fingerprint(&woven) == record.woven {
            woven
        } else {
            self.at(&change.parents).woven().into_owned().into()
        };
        record.patch.applied_to(&known).unwrap_or_else(|| known.into_owned())
    }

    /// Records what concurrent saves come to. It holds nothing of the device that makes it, so equal inputs give one change.
    pub fn record_merge(
        &mut self,
        saves: &[ChangeId],
        version: u32,
        text: &str,
        conflicts: Vec<Conflict<ChangeId>>,
    ) -> Result<(), Damaged> {
        let mut parents = saves.to_vec();
        parents.sort_unstable();
        let merged = self.at(&parents);
        let latest = merged.last_saves().pop().ok_or(Damaged("a merge has no saves"))?;
        let (woven, counter) = (merged.woven(), merged.weave().next_counter());
        let record =
            MergeRecord { version, woven: fingerprint(&woven), patch: Patch::between(&woven, text), conflicts };
        let meta = Meta::with(|meta| {
            meta.brain = true;
            meta.merging.record = Some(Box::new(record));
        });
        // No two different changes may share an actor.
        let content = serde_json::to_vec(&(&parents, &meta)).map_err(|_| Damaged("a merge cannot be recorded"))?;
        let actor = Actor::from_le_bytes(Hash::of(&content).start()).max(1);
        let change = Change::new(
            parents,
            counter,
            Author { device: latest.meta.device, time: latest.time, actor },
            meta,
            Vec::new(),
        );
        self.add(vec![Arc::new(change)]).map(drop)
    }
}
