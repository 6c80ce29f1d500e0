//! The user's answer to the brake. Whichever it is, every text stays in some note's history.

use anyhow::{Context, Result};
use serde::{Deserialize, Serialize};

use super::scan::{Content, Found};
use super::take_in::Plan;
use super::{Replica, Scope};
use crate::merge::{Three, merge};
use crate::note::{Declined, Edit, Meta, NoteId, NotePath, State};
use crate::report::{Harm, HarmedFile};
use crate::store::{Caveats, Loss, Record};
use crate::text::same_lines;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Resume {
    Restore,
    Delete,
}

/// What the user is asked to decide.
#[derive(Debug, Serialize, Deserialize)]
pub struct Held {
    pub reason: String,
    pub folder_missing: bool,
    pub harmed: Vec<HarmedFile>,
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

impl Replica {
    /// Fails if the brake is not on.
    pub fn held_losses(&self) -> Result<Held> {
        let reason = self.held().context("the brake is not on, so there is nothing to resume")?.to_owned();
        let mut harmed = self.brake.held_files().cloned().unwrap_or_default();
        let folder_missing = self.brake.waits_for_folder();
        if folder_missing {
            let vanished = |id| {
                let path = &self.index.record(id)?.path;
                let file = HarmedFile { path: path.to_string(), harm: Harm::Vanished, sent: false };
                matches!(self.disk.stat(path), Ok(None)).then_some((id, file))
            };
            harmed.extend(self.index.files_within(None).into_iter().filter_map(vanished));
        }
        for loss in &self.brake.log().losses {
            if let Some(note) = self.index.note(loss.note) {
                harmed.entry(loss.note).or_insert(HarmedFile {
                    path: note.path.to_string(),
                    harm: loss.harm,
                    sent: true,
                });
            }
        }
        let mut harmed: Vec<HarmedFile> = harmed.into_values().collect();
        harmed.sort_by(|one, other| one.path.cmp(&other.path));
        Ok(Held { reason, folder_missing, harmed })
    }

    pub fn resume(&mut self, answer: Resume) -> Result<Resumed> {
        self.refresh(Scope::Everything)?;
        let held = self.held_losses()?;
        self.step(|replica| {
            // What git has excused was not shown, and is no part of the answer.
            let shown = replica.brake.held_files().cloned();
            replica.brake.release();
            replica.claim_folder()?;
            let mut plan = replica.plan(Scope::Everything)?;
            plan.spoilt.retain(|id, _| shown.as_ref().is_none_or(|shown| shown.contains_key(id)));
            let mut resumed = Resumed { files: held.harmed.len(), ..Resumed::default() };
            match answer {
                Resume::Delete => replica.apply(plan)?,
                Resume::Restore if held.folder_missing => replica.adopt_restored()?,
                Resume::Restore => resumed.declined = replica.decline(plan)?,
            }
            let spread = replica.brake.reset();
            if answer == Resume::Restore {
                spread.iter().try_for_each(|loss| replica.undo_loss(loss))?;
            }
            replica.take_in(Scope::Everything)?;
            replica.write_out()?;
            Ok(Resumed { held: replica.held().map(str::to_owned), ..resumed })
        })
    }

    /// Has each lost file written again from its note. Returns those whose content went into history for that.
    fn decline(&mut self, plan: Plan) -> Result<Vec<NotePath>> {
        plan.deleted.into_iter().for_each(|id| self.set_record(id, None));
        let mut declined = Vec::new();
        for (id, found) in plan.saved {
            let Some(&harm) = plan.spoilt.get(&id) else { continue };
            let is_new = harm == Harm::Overwritten && found.text().is_none_or(|text| !text.trim().is_empty());
            if is_new && !self.keep_in_history(id, &found)? {
                continue;
            }
            declined.extend(is_new.then(|| found.path.clone()));
            if let Some(heads) = self.index.record(id).map(|record| record.heads.clone()) {
                let caveats = Caveats { text: found.text().map(str::to_owned), behind: true, ..Caveats::default() };
                self.set_record(id, Some(Record { saved: 0, ..found.record(heads, caveats) }));
            }
            self.cache.trim();
        }
        Ok(declined)
    }

    /// Taking the save in and reverting it would replace every line, and so clash with what a peer edits meanwhile.
    /// This change only quotes it. False if the file cannot be read now.
    fn keep_in_history(&mut self, id: NoteId, found: &Found) -> Result<bool> {
        if !self.keep_bytes(found) {
            return Ok(false);
        }
        let declined = Some(match &found.content {
            Content::Text(text) => Declined::Text(text.clone()),
            Content::Blob(blob) => Declined::Blob(*blob),
        });
        self.amend(id, Edit { meta: Meta { declined, ..Meta::default() }, ..Edit::default() }).map(|_| true)
    }

    /// Brings back what spread before the brake came on, and keeps what has been written there since.
    fn undo_loss(&mut self, loss: &Loss) -> Result<()> {
        self.cache.trim();
        let Some(document) = self.document(loss.note)?.filter(|document| document.has_all(&loss.heads)) else {
            return Ok(());
        };
        let (before, now) = (document.at(&loss.heads), document.identity()?);
        let since: Vec<_> =
            document.changes().iter().filter(|change| change.state().is_some() && !before.has(change.id)).collect();
        let Some(lost) = since.iter().find(|change| change.meta.device == self.ledger.device.tag()) else {
            return Ok(());
        };
        if !now.state.is_alive() && self.is_back_as_new_note(&now.path, &before.text())? {
            return Ok(());
        }
        if since.len() == 1 || !now.state.is_alive() {
            self.bring_back(loss.note, &before, false)?;
        } else if [now.state, before.identity()?.state] == [State::Text; 2] && lost.state() == Some(State::Text) {
            let text = merge(Three::new(&document.at(&[lost.id]).text(), &document.text(), &before.text())).text;
            self.amend(loss.note, Edit { text: Some(&text), state: Some(State::Text), ..Edit::default() })?;
            self.edit_record(loss.note, |record| record.saved = 0);
        }
        Ok(())
    }

    fn is_back_as_new_note(&mut self, path: &NotePath, text: &str) -> Result<bool> {
        let Some(id) = self.index.file_at(path.as_str()) else { return Ok(false) };
        Ok(self.recorded_text(id)?.is_some_and(|now| same_lines(&now, text)))
    }
}
