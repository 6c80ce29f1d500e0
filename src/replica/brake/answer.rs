//! The user's answer to the brake. Whichever it is, every text stays in some note's history.

use anyhow::Result;
use serde::{Deserialize, Serialize};

use crate::merge::{Three, merge};
use crate::note::{Declined, Edit, Meta, NoteId, NotePath, State};
use crate::replica::core::Core;
use crate::replica::history::History;
use crate::replica::read::{Content, FolderChanges, Found, Reader};
use crate::report::Harm;
use crate::store::Loss;
use crate::text::same_lines;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Resume {
    Restore,
    Delete,
}

#[derive(Debug, Default, Serialize, Deserialize)]
pub struct Resumed {
    /// How many files the answer concerned.
    pub files: usize,
    /// The files whose content was new and has been replaced. It is in their history.
    pub declined: Vec<NotePath>,
    /// Why the brake came on again at once, if it did.
    pub held: Option<String>,
}

/// Has each lost file written again from its note. Returns those whose content went into history for that.
pub fn decline(core: &mut Core, reader: &mut Reader, changes: FolderChanges) -> Result<Vec<NotePath>> {
    changes.deleted.into_iter().for_each(|id| core.set_record(id, None));
    let mut declined = Vec::new();
    for (id, found) in changes.saved {
        let Some(&harm) = changes.spoilt.get(&id) else { continue };
        let is_new = harm == Harm::Overwritten && found.text().is_none_or(|text| !text.trim().is_empty());
        if is_new {
            if !reader.keep_bytes(core, &found) {
                continue;
            }
            keep_in_history(core, id, &found)?;
            declined.push(found.path.clone());
        }
        if let Some(heads) = core.index.record(id).map(|record| record.heads.clone()) {
            core.set_record(id, Some(found.record_as_outdated(heads)));
        }
    }
    Ok(declined)
}

/// Taking the save in and reverting it would replace every line, and so clash with what a peer edits meanwhile.
/// This change only quotes it.
fn keep_in_history(core: &mut Core, id: NoteId, found: &Found) -> Result<()> {
    let declined = Some(match &found.content {
        Content::Text(text) => Declined::Text(text.clone()),
        Content::Blob(blob) => Declined::Blob(*blob),
    });
    core.amend(id, Edit { meta: Meta::with(|meta| meta.outside_text.declined = declined), ..Edit::default() }).map(drop)
}

/// Brings back what spread before the brake came on, and keeps what has been written there since.
pub fn undo_loss(core: &mut Core, loss: &Loss) -> Result<()> {
    let Some(document) = core.document(loss.note)?.filter(|document| document.has_all(&loss.heads)) else {
        return Ok(());
    };
    let (before, now) = (document.at(&loss.heads), document.identity()?);
    let since: Vec<_> =
        document.changes().iter().filter(|change| change.state().is_some() && !before.has(change.id)).collect();
    let Some(lost) = since.iter().find(|change| change.meta.device == core.ledger.device.tag()) else {
        return Ok(());
    };
    if !now.state.is_alive() && is_back_as_new_note(core, &now.path, &before.text())? {
        return Ok(());
    }
    if since.len() == 1 || !now.state.is_alive() {
        History::of(core).bring_back(loss.note, &before, false)?;
    } else if [now.state, before.identity()?.state] == [State::Text; 2] && lost.state() == Some(State::Text) {
        let text = merge(Three::new(&document.at(&[lost.id]).text(), &document.text(), &before.text())).text;
        core.amend(loss.note, Edit::of_text(&text))?;
        core.write_without_waiting(loss.note);
    }
    Ok(())
}

fn is_back_as_new_note(core: &mut Core, path: &NotePath, text: &str) -> Result<bool> {
    let Some(id) = core.index.file_at(path.as_str()) else { return Ok(false) };
    Ok(core.recorded_text(id)?.is_some_and(|now| same_lines(&now, text)))
}
