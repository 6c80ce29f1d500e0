//! Which conflicts of a note are open, and what a save writes down about them.
//!
//! A record lists all of them, and so does the first save after it. Each further save lists only what it changes.

use std::collections::{HashMap, HashSet};

use super::change::Change;
use super::document::Document;
use super::meta::{Format, Meta};
use super::weave::view::NewLines;
use crate::conflict::{Conflict, Finder, Transition};
use crate::note::{ChangeId, Hash};

/// What a save names a conflict by when it closes it. An offer to carry the edit to another note does not change that.
pub fn conflict_id(conflict: &Conflict<ChangeId>) -> Hash {
    let mut hasher = blake3::Hasher::new();
    for answer in conflict.versions.iter().filter(|answer| answer.carries_to.is_none()) {
        hasher.update(&answer.by.0).update(answer.text.as_bytes());
    }
    if conflict.serial > 0 {
        hasher.update(&(conflict.serial as u64).to_le_bytes());
    }
    hasher.finalize().into()
}

/// What these saves, oldest first, have listed and not closed. Each reads as the latest save has it, and keeps the place
/// that the first gave it, so that an edit above one conflict does not change the order of the list.
fn unclosed<'a>(saves: impl Iterator<Item = &'a Change> + Clone) -> Vec<Conflict<ChangeId>> {
    let closed: HashSet<&Hash> = saves.clone().flat_map(|save| &save.meta.merging.closes).collect();
    let listed = Vec::from_iter(saves.flat_map(|save| &save.meta.merging.conflicts).map(|it| (conflict_id(it), it)));
    let mut latest = HashMap::<Hash, _>::from_iter(listed.iter().copied().filter(|(id, _)| !closed.contains(id)));
    listed.iter().filter_map(|(id, _)| latest.remove(id)).cloned().collect()
}

impl Document {
    pub fn conflicts(&self) -> Vec<Conflict<ChangeId>> {
        if let Some(record) = self.shown_record().and_then(|change| change.meta.merging.record.as_ref()) {
            return record.conflicts.clone();
        }
        if self.is_unlisted() {
            return self.conflicts_of_older_formats();
        }
        let saves = self.weave().played.iter().map(|played| &*played.change).filter(|change| change.is_save());
        let saves = Vec::from_iter(saves.filter(|_| self.has_merged()));
        let start = saves.iter().rposition(|save| save.meta.merging.on_merge).unwrap_or(0);
        unclosed(saves[start..].iter().copied())
    }

    /// Whether no save has listed the open conflicts since the note last merged.
    fn is_unlisted(&self) -> bool {
        self.has_merged() && !matches!(self.last_saves()[..], [only] if only.meta.format >= Format::RECORDED)
    }

    /// Before merges were recorded, the weave's lines held most conflicts, and saves listed only the others.
    fn conflicts_of_older_formats(&self) -> Vec<Conflict<ChangeId>> {
        let mut listed = unclosed(self.changes().iter().map(AsRef::as_ref));
        if !listed.is_empty() {
            let text = self.text();
            let finder = Finder::new(&text);
            listed.retain(|conflict| conflict.kind.withholds() || finder.find(conflict).is_some());
        }
        [self.weave().conflicts(NewLines::Listed), listed].concat()
    }

    /// Completes the message of a save of `text` on top of this version. What `meta` closes or lists already stays so.
    pub(super) fn list_conflicts(&self, meta: &mut Meta, text: &str) {
        meta.merging.on_merge = self.is_unlisted() || self.save_beside_other_change().is_some();
        let mut open = self.conflicts();
        let given =
            Vec::from_iter(meta.merging.conflicts.iter().map(conflict_id).chain(meta.merging.closes.iter().copied()));
        open.retain(|conflict| !given.contains(&conflict_id(conflict)));
        if !open.is_empty() {
            let shown = self.text();
            let transition = Transition::between(&shown, text);
            for conflict in open {
                match transition.untouched(&conflict) {
                    Some(followed) if meta.merging.on_merge || followed != conflict => {
                        meta.merging.conflicts.push(followed)
                    }
                    Some(_) => {}
                    None => meta.merging.closes.push(conflict_id(&conflict)),
                }
            }
        }
        if meta.merging.on_merge {
            meta.merging.closes.clear();
        }
    }
}
