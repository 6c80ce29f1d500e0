//! Announces changes to the folder, makes them, and after a crash finds out which were made.

use anyhow::Result;

use super::Writer;
use crate::note::{NoteId, State};
use crate::pulse;
use crate::replica::core::Core;
use crate::replica::read::Reader;
use crate::store::{Intent, Record};
use crate::vault::Stat;

/// One change to the folder.
pub struct Operation {
    pub id: NoteId,
    pub intent: Intent,
    /// The state in which the file must still be. `None` if there must be no file.
    pub expected: Option<Stat>,
}

impl Writer {
    pub(super) fn carry_out(&mut self, core: &mut Core, reader: &mut Reader, operations: Vec<Operation>) -> Result<()> {
        if operations.is_empty() {
            return Ok(());
        }
        let temporaries = operations.iter().filter_map(|operation| match &operation.intent {
            Intent::Write { temporary, .. } => Some(temporary.as_str()),
            _ => None,
        });
        core.disk.flush_staged(&Vec::from_iter(temporaries))?;
        core.set_intents(operations.iter().map(|operation| (operation.id, operation.intent.clone())).collect());
        core.commit()?;
        for Operation { id, intent, expected } in operations {
            pulse::beat();
            let (path, new_record) = match (intent, core.index.record(id).cloned(), expected) {
                (Intent::Write { temporary, record }, _, expected) => {
                    let stat = core.disk.install(&temporary, &record.path, expected);
                    let trusted = stat.as_ref().is_ok_and(|stat| stat.is_settled_at(core.now()));
                    (record.path.clone(), stat.map(|stat| Some(Record { stat, trusted, ..record })))
                }
                (Intent::Move { to }, Some(old), _) => {
                    (to.clone(), core.disk.rename(&old.path, &to).map(|()| Some(Record { path: to, ..old })))
                }
                (Intent::Remove, Some(old), Some(stat)) => {
                    (old.path.clone(), core.disk.remove(&old.path, stat).map(|()| None))
                }
                _ => continue,
            };
            match new_record {
                Ok(record) => core.set_record(id, record),
                Err(error) => {
                    self.note_failure(core, reader, id, &path, &error);
                    self.is_tidy = false;
                }
            }
        }
        core.disk.flush()?;
        core.set_intents(Vec::new());
        if self.is_tidy { core.commit() } else { self.discard_staged(core) }
    }

    /// Records those announced changes that were made before a crash or an error, and forgets the others.
    pub fn tidy_up(&mut self, core: &mut Core) -> Result<()> {
        if self.is_tidy {
            return Ok(());
        }
        let intents = core.store.intents()?;
        for (id, intent) in &intents {
            let has_left =
                core.index.record(*id).is_some_and(|record| matches!(core.disk.stat(&record.path), Ok(None)));
            match intent {
                // The temporary file tells, and not the note's, in which the user may have typed since.
                Intent::Write { temporary, record } => {
                    let known = core.index.record(*id).map(|old| old.hash);
                    if core.disk.was_installed(temporary, &record.path, record.hash, known)? {
                        core.set_record(*id, Some(record.clone()));
                    }
                }
                Intent::Move { to } if has_left => core.edit_record(*id, |record| record.path = to.clone()),
                // The user may have moved the file before it could be removed. The scan finds that out.
                Intent::Remove if core.index.state(*id) == Some(State::Gone) => {}
                Intent::Remove if has_left => core.set_record(*id, None),
                Intent::Move { .. } | Intent::Remove => {}
            }
        }
        if !intents.is_empty() {
            core.set_intents(Vec::new());
        }
        self.discard_staged(core)
    }

    /// For when every record has been made anew, so that what was announced for the old ones says nothing.
    pub fn start_afresh(&mut self, core: &mut Core) -> Result<()> {
        core.set_intents(Vec::new());
        self.discard_staged(core)
    }

    /// The intents are cleared first, or after a second crash the missing file would read as a rename that was made.
    fn discard_staged(&mut self, core: &mut Core) -> Result<()> {
        core.commit()?;
        core.disk.staged()?.iter().try_for_each(|name| core.disk.discard(name))?;
        self.is_tidy = true;
        Ok(())
    }
}
