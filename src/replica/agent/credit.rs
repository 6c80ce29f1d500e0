//! Finds the change that holds an agent's write, and records in the note whose it is.

use std::collections::HashSet;

use anyhow::Result;

use super::views::AgentViews;
use super::write::{AgentWrite, Claim, Written};
use crate::note::{Change, Credit, DeviceTag, Document, Edit, Meta, Millis, NoteId, NotePath, Patch, Share, State};
use crate::replica::core::Core;
use crate::replica::read::Reader;
use crate::text::plain_text;

/// How long before its report a write may have been taken in. Hooks start slowly on a busy machine.
const REPORTED_WITHIN: Millis = 120_000;

/// Credits a write now, or else once its file has been taken in. Tells whether unseen text was kept beside it.
///
/// `is_complete` says that the store holds all that the folder does, but for the files that `reader` has left over.
pub fn claim(core: &mut Core, reader: &Reader, is_complete: bool, claim: Claim) -> Result<bool> {
    if is_complete && is_taken_in(reader, &claim) {
        return credit(core, &claim);
    }
    let views = AgentViews::of(core);
    let mut claims = views.claims()?;
    claims.push(claim);
    views.set_claims(&claims).map(|()| false)
}

/// Credits the writes that waited, as far as their files have been taken in.
pub fn settle_claims(core: &mut Core, reader: &Reader, is_complete: bool) -> Result<()> {
    let claims = AgentViews::of(core).claims()?.into_iter();
    let (due, waiting): (Vec<_>, Vec<_>) = claims.partition(|claim| is_complete && is_taken_in(reader, claim));
    if due.is_empty() {
        return Ok(());
    }
    for claim in &due {
        credit(core, claim)?;
    }
    core.commit()?;
    AgentViews::of(core).set_claims(&waiting)
}

fn is_taken_in(reader: &Reader, Claim { path, .. }: &Claim) -> bool {
    !reader.waiting().contains(path) && reader.failure(path).is_none()
}

fn credit(core: &mut Core, claim: &Claim) -> Result<bool> {
    let id = match claim.write {
        AgentWrite::Delete => last_deleted_at(core, &claim.path),
        _ => core.index.file_at(claim.path.as_str()),
    };
    let Some(id) = id else { return Ok(false) };
    let Some(document) = core.document(id)? else { return Ok(false) };
    let saves = saves_that_may_hold(&document, claim, core.ledger.device.tag());
    let Some((save, credit)) = saves.into_iter().find_map(|save| Some((save, credit_for(&document, save, claim)?)))
    else {
        return Ok(false);
    };
    core.amend(id, Edit { meta: Meta::with(|meta| meta.agent.credit = Some(credit)), ..Edit::default() })?;
    core.write_without_waiting(id);
    Ok(save.meta.notices.notice.is_some())
}

fn last_deleted_at(core: &Core, path: &NotePath) -> Option<NoteId> {
    let gone = core.index.notes().filter(|(_, note)| note.path == *path && note.state == State::Gone);
    gone.max_by_key(|(_, note)| note.time).map(|(id, _)| id)
}

/// This device's recent saves that are not wholly another write's, the nearest in time first.
fn saves_that_may_hold<'a>(document: &'a Document, claim: &Claim, device: DeviceTag) -> Vec<&'a Change> {
    let credits = document.changes().iter().filter_map(|change| change.meta.agent.credit.as_ref());
    let taken = HashSet::<_>::from_iter(credits.filter(|credit| credit.share.is_none()).map(|credit| credit.change));
    let deletes = matches!(claim.write, AgentWrite::Delete);
    let may_hold_it = |change: &&Change| {
        change.meta.device == device
            && !change.meta.brain
            && change.state().is_some_and(|state| state.is_alive() != deletes)
            && change.time >= claim.time - REPORTED_WITHIN
            && !taken.contains(&change.id)
    };
    let mut saves = Vec::from_iter(document.changes().iter().rev().map(AsRef::as_ref).filter(may_hold_it));
    saves.sort_by_key(|change| change.time.abs_diff(claim.time));
    saves
}

/// `None` if the save does not hold the write. It gets a share if the save holds someone else's edits too.
fn credit_for(document: &Document, save: &Change, claim: &Claim) -> Option<Credit> {
    let credit = |share| Credit { session: claim.session.clone(), agent: claim.agent.clone(), change: save.id, share };
    // Bytes are not compared: the save nearest in time is the write.
    if let Some(State::Blob(_) | State::Gone) = save.state() {
        return Some(credit(None));
    }
    let [parent, text] = [&save.parents[..], &[save.id]].map(|heads| plain_text(&document.at(heads).text()));
    let saved = save.meta.notices.notice.as_ref().map_or_else(|| text.clone(), |notice| plain_text(&notice.text));
    let Written { before, after } = claim.find_in(&parent, &saved)?;
    let is_whole_save = before == parent && after == saved;
    let share = || Share { before: Patch::between(&text, &before), after: Patch::between(&text, &after) };
    Some(credit((!is_whole_save).then(share)))
}
