//! Takes a purged note out of the namesake that it was merged into by a device that had not heard of the purge.
//!
//! The namesake holds the erased history, and a second copy of the text. The two are two notes from then on.

use std::collections::BTreeSet;

use anyhow::Result;

use crate::merge::{Side, Three, merge};
use crate::note::{Document, Edit, NoteId, State};
use crate::replica::core::Core;
use crate::replica::merging::record_merge;

/// `erased` is the history that the purge has replaced. Returns the namesakes, whose own histories must be erased too.
pub fn take_out_of_namesakes(core: &mut Core, erased: &Document) -> Result<BTreeSet<NoteId>> {
    let holders = BTreeSet::from_iter(erased.merge_targets().map(|target| core.index.final_home(target)));
    let mut namesakes = BTreeSet::new();
    for id in holders {
        let Some(document) = core.document(id)? else { continue };
        let Some(text) = text_without(&document, erased)? else { continue };
        if core.index.state(id) == Some(State::Text) {
            core.amend(id, Edit::of_text(&text))?;
        }
        namesakes.insert(id);
    }
    Ok(namesakes)
}

/// What was edited in the other note's lines after the two became one stays. `None` unless the history is of both.
fn text_without(both: &Document, other: &Document) -> Result<Option<String>> {
    let mut version = both.subset(|change| !other.has(change.id));
    let foreign = Vec::from_iter(both.changes().iter().filter(|change| other.has(change.id)).cloned());
    if version.changes().is_empty() || foreign.is_empty() {
        return Ok(None);
    }
    record_merge(&mut version)?;
    let alone = version.text();
    version.add(foreign)?;
    record_merge(&mut version)?;
    let joined = version.text();
    Ok(Some(merge(Three::new(&joined, &alone, &both.text())).favouring(Side::Later, |_| true)))
}
