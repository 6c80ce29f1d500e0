//! Finds the saves that count towards the brake: a note emptied, overwritten, or put back to an old version.

use std::collections::BTreeMap;

use anyhow::Result;

use super::{Brake, add_losses, harm};
use crate::note::{Hash, NoteId, State};
use crate::replica::core::Core;
use crate::replica::read::Found;
use crate::report::Harm;
use crate::store::Loss;
use crate::text::same_lines;

impl Brake {
    pub fn spoilt(&mut self, core: &mut Core, saved: &[(NoteId, Found)]) -> Result<BTreeMap<NoteId, Harm>> {
        self.move_window(core);
        let mut spoilt = BTreeMap::new();
        // The first note to get a content that others have got since, with that content.
        let mut first_of_repeats = BTreeMap::<NoteId, (Hash, Loss)>::new();
        for (id, found) in saved {
            let Some(record) = core.index.record(*id).filter(|record| record.hash != found.hash).cloned() else {
                continue;
            };
            let before = core.recorded_text(*id)?;
            let was_blank = before.as_ref().map_or(record.stat.size == 0, |text| text.trim().is_empty());
            if mends_loss(core, *id, found)? || was_blank {
                continue;
            }
            // Searching a history is too slow for every keystroke, and a restore touches several files or dates.
            let may_be_old = saved.len() > 1 || found.stat.modified < record.stat.modified;
            let loss = Loss { time: core.now(), note: *id, heads: record.heads, harm: Harm::Overwritten };
            if let Some(first) = self.same_replacement(core, found.hash, loss)? {
                spoilt.insert(*id, Harm::Overwritten);
                first_of_repeats.insert(first.note, (found.hash, first));
            }
            spoilt.extend(harm_of(core, *id, before.as_deref(), found, may_be_old)?.map(|harm| (*id, harm)));
        }
        // The first file to get a template looked like any save, and may have been taken in already.
        for (id, (content, loss)) in first_of_repeats {
            if core.index.record(id).is_some_and(|record| record.hash == content) {
                add_losses(core, [loss]);
            } else if saved.iter().any(|(other, found)| *other == id && found.hash == content) {
                spoilt.entry(id).or_insert(Harm::Overwritten);
            }
        }
        Ok(spoilt)
    }

    /// The loss of another note that has just been given this very content, and that said something else before.
    fn same_replacement(&mut self, core: &mut Core, content: Hash, loss: Loss) -> Result<Option<Loss>> {
        let first = self.first_saves.entry(content).or_insert_with(|| loss.clone()).clone();
        Ok((first.note != loss.note && gist_before(core, &first)? != gist_before(core, &loss)?).then_some(first))
    }
}

fn gist_before(core: &mut Core, loss: &Loss) -> Result<Option<Hash>> {
    let Some(document) = core.document(loss.note)? else { return Ok(None) };
    let before = document.at(&loss.heads);
    Ok(Some(match before.identity().map(|identity| identity.state) {
        Ok(State::Blob(blob)) => blob.hash,
        _ => harm::gist(&before.text()),
    }))
}

/// Whether this save puts back what a recent loss took, which then counts no more.
fn mends_loss(core: &mut Core, id: NoteId, found: &Found) -> Result<bool> {
    let Some(at) = core.ledger.brake.losses.iter().position(|loss| loss.note == id) else { return Ok(false) };
    let Some(document) = core.document(id)? else { return Ok(false) };
    let before = document.at(&core.ledger.brake.losses[at].heads);
    let mends = before.identity().is_ok_and(|identity| found.holds(identity.state, &before));
    if mends {
        core.ledger.brake.losses.remove(at);
    }
    Ok(mends)
}

/// `before` is the file's last text, if it was prose.
fn harm_of(core: &mut Core, id: NoteId, before: Option<&str>, found: &Found, may_be_old: bool) -> Result<Option<Harm>> {
    if found.stat.size == 0 {
        return Ok(Some(Harm::Emptied));
    }
    let is_overwritten = match (before, found.text()) {
        (Some(before), Some(after)) if harm::loses_most(before, after) => true,
        (Some(before), Some(after)) if !harm::loses_words(before, after) => return Ok(None),
        (Some(_), None) => true,
        _ => false,
    };
    // An adopted file's record has no date, and any old version is what is expected of it.
    let is_adopted = core.index.record(id).is_some_and(|record| record.stat.modified == 0);
    if (may_be_old || is_overwritten)
        && !is_adopted
        && let Some(document) = core.document(id)?
        && found.was_once_in(&document)
        && !found.text().is_some_and(|text| same_lines(text, &document.text()))
    {
        return Ok(Some(Harm::WentBack));
    }
    Ok(is_overwritten.then_some(Harm::Overwritten))
}
