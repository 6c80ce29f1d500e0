//! A document with all that the store keeps beside it. Making one needs no replica, so threads can share the work.

use std::collections::BTreeSet;

use super::cache::ReadyToWrite;
use crate::note::{Damaged, Document, Heads, Identity, NoteId, State, Version};
use crate::replica::merging::{listing, record_merge};
use crate::store::{SavedNote, Summary};

/// From this many new notes on, their documents are made on every core.
pub const WORTH_THREADS: usize = 32;

pub struct Prepared {
    pub document: Document,
    pub(super) saved: SavedNote,
}

impl Prepared {
    /// Merges the document's last saves, if they are concurrent. So no note is ever stored unmerged.
    pub fn new(id: NoteId, epoch: u64, mut document: Document) -> Result<Self, Damaged> {
        record_merge(&mut document)?;
        let identity = document.identity()?;
        let summary = summary(id, epoch, &document, &identity);
        let conflicts = if summary.state.is_alive() { listing::stored(id, &document, &identity) } else { Vec::new() };
        let saved = SavedNote { summary, bytes: document.save(), conflicts, mentions: mentions(&document) };
        Ok(Self { document, saved })
    }
}

fn summary(id: NoteId, epoch: u64, document: &Document, identity: &Identity) -> Summary {
    // A mark that the note was merged into another outweighs any concurrent edit, which is then forwarded.
    let states = identity.rivals.iter().map(|(_, state)| *state).chain([identity.state]);
    let merged_into = states.filter_map(|state| if let State::Merged(into) = state { Some(into) } else { None }).min();
    let edits = document.changes().iter().filter(|change| change.state().is_some() || change.path().is_some());
    let latest = edits.max_by_key(|change| (change.time, change.id)).unwrap_or(&identity.holder);
    Summary {
        version: Version { epoch, heads: document.heads().clone() },
        sequence: 0,
        path: identity.path.clone(),
        claimed: identity.claimed,
        born: identity.renamed.then(|| identity.born.clone()),
        state: merged_into.filter(|into| *into < id).map_or(identity.state, State::Merged),
        device: latest.meta.device,
        time: latest.time,
    }
}

/// The blobs and sessions that a history names. The store can tell which notes mention one.
fn mentions(document: &Document) -> BTreeSet<String> {
    let blobs = document.changes().iter().filter_map(|change| Some(change.blob()?.hash.to_string()));
    let credited = document.changes().iter().filter_map(|change| Some(&change.meta.agent.credit.as_ref()?.session));
    let erased = document.purge().into_iter().flat_map(|(_, purge)| &purge.sessions);
    blobs.chain(credited.chain(erased).map(|session| session_mention(session))).collect()
}

pub fn session_mention(session: &str) -> String {
    format!("session {session}")
}

/// A note that is new here. Its document is freed on the thread that made it, unless it has merged.
pub struct Fresh {
    pub(super) saved: SavedNote,
    pub(super) merged: Option<Document>,
    pub(super) ready_to_write: Option<ReadyToWrite>,
}

impl Fresh {
    /// Made from a file here, so there is nothing to write.
    pub fn created(Prepared { document, saved }: Prepared) -> Self {
        Self { saved, merged: document.has_merged().then_some(document), ready_to_write: None }
    }

    pub fn arrived(prepared: Prepared) -> Self {
        let document = &prepared.document;
        let ready_to_write =
            (!document.has_merged()).then(|| ReadyToWrite { text: document.text(), mode: document.mode() });
        Self { ready_to_write, ..Self::created(prepared) }
    }

    pub fn heads(&self) -> &Heads {
        &self.saved.summary.version.heads
    }
}
