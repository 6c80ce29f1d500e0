//! Turns what a scan found into changes, once it can be trusted.

use std::collections::{BTreeMap, BTreeSet};

use anyhow::Result;

use super::modes::Sighting;
use super::renames::{self, Before};
use super::scan::{Found, Survey};
use super::{Replica, Scope};
use crate::note::{Millis, NoteId, NotePath, State};
use crate::report::Harm;
use crate::vault::Stat;

/// How long an empty or much shorter file may be a save in progress.
const SAVE_TAKES: Millis = 600;
/// How long a missing file may be half of a rename, or the start of a mass deletion.
const MOVE_TAKES: Millis = 400;
/// New files are stored in batches of this many, which bounds memory.
const BATCH: usize = 256;

/// What happened to the files that a scan found changed.
#[derive(Default)]
pub struct Plan {
    pub saved: Vec<(NoteId, Found)>,
    pub created: Vec<Found>,
    pub deleted: Vec<NoteId>,
    /// The saves that count towards the brake.
    pub spoilt: BTreeMap<NoteId, Harm>,
}

impl Replica {
    pub(super) fn take_in(&mut self, scope: Scope) -> Result<()> {
        self.transient.settles_at = None;
        if !self.folder_is_ready()? {
            return Ok(());
        }
        // With no peer to send a damaged note again, its file starts a new one.
        if !self.index.orphans.is_empty() && self.peers().is_empty() {
            self.index.orphans.clone().into_iter().for_each(|id| self.set_record(id, None));
            self.transient.scanned = false;
        }
        if !self.may_lift_brake(scope)? {
            return Ok(());
        }
        // Only a scan of everything can tell that the brake is no longer needed.
        self.transient.scanned &= !self.brake.is_on();
        self.take_in_first_modes()?;
        let mut plan = self.plan(scope)?;
        if self.must_brake(&mut plan)? {
            // A hint comes while the program that caused it is still at work, so one more scan must follow.
            (self.transient.scanned, self.transient.settles_at) = (!matches!(scope, Scope::Paths([_, ..])), None);
            return Ok(());
        }
        let plan = self.without_unsettled(plan);
        self.apply(plan)
    }

    /// New files that can be no rename are taken in on the way.
    pub(super) fn plan(&mut self, scope: Scope) -> Result<Plan> {
        let Survey { changed, fresh, absent, mut unreadable } = self.survey(scope)?;
        if absent.is_empty() && changed.is_empty() && fresh.len() > BATCH {
            for batch in fresh.chunks(BATCH) {
                let created = batch.iter().filter_map(|(path, stat)| self.read(path, *stat)).collect();
                let plan = self.without_unsettled(Plan { created, ..Plan::default() });
                self.apply(plan)?;
                self.commit()?;
                self.cache.trim();
            }
            return Ok(Plan::default());
        }
        let mut created = Vec::new();
        for (path, stat) in fresh {
            self.read(&path, stat).map_or_else(|| unreadable.push((path, stat)), |found| created.push(found));
        }
        let unsure = self.tangled_with(unreadable, &changed, &created, &absent);
        let is_sure = |id: &NoteId| self.index.record(*id).is_some_and(|record| !unsure.contains(&record.path));
        let (mut owners, mut after): (Vec<NoteId>, Vec<Found>) =
            changed.into_iter().filter(|(id, _)| is_sure(id)).unzip();
        let in_place = owners.len();
        after.extend(created.into_iter().filter(|found| !unsure.contains(&found.path)));
        owners.extend(absent.into_iter().filter(is_sure));
        self.transient.waiting.extend(unsure);
        let mut before = Vec::new();
        // One file that changed in place, and nothing else, can only be itself.
        let is_plain = after.is_empty() || (owners.len(), after.len(), in_place) == (1, 1, 1);
        for (at, &id) in owners.iter().enumerate() {
            let text = if is_plain { None } else { self.recorded_text(id)? };
            let record = self.index.record(id).expect("a scan finds only recorded files changed or absent");
            let successor = (at < in_place).then_some(at);
            before.push(Before { path: record.path.clone(), hash: record.hash, stat: record.stat, text, successor });
        }
        let matches = if is_plain || before.is_empty() {
            before.iter().map(|old| old.successor).collect()
        } else {
            self.follow_renames(&before, &after)?
        };
        let mut after: Vec<Option<Found>> = after.into_iter().map(Some).collect();
        let mut plan = Plan::default();
        for (id, found) in owners.into_iter().zip(matches) {
            match found.and_then(|at| after[at].take()) {
                Some(found) => plan.saved.push((id, found)),
                None => plan.deleted.push(id),
            }
        }
        plan.created = after.into_iter().flatten().collect();
        plan.spoilt = self.spoilt(&plan.saved)?;
        Ok(plan)
    }

    /// The paths that may be links in one chain of renames with a file that cannot be read. They all wait for it.
    fn tangled_with(
        &self,
        unreadable: Vec<(NotePath, Stat)>,
        changed: &[(NoteId, Found)],
        created: &[Found],
        absent: &[NoteId],
    ) -> BTreeSet<NotePath> {
        let recorded = |path: &NotePath| {
            self.index.file_at(path.as_str()).and_then(|id| self.index.record(id)).map(|record| record.stat)
        };
        let mut open: Vec<Stat> =
            unreadable.iter().flat_map(|(path, stat)| [Some(*stat), recorded(path)]).flatten().collect();
        let present =
            changed.iter().map(|(_, found)| found).chain(created).map(|found| (&found.path, Some(found.stat)));
        let missing = absent.iter().filter_map(|id| self.index.record(*id)).map(|record| (&record.path, None));
        let sites = present.chain(missing).filter(|_| !open.is_empty());
        let mut sites: Vec<_> = sites.map(|(path, now)| (path, [now, recorded(path)])).collect();
        let mut tangled = BTreeSet::new();
        while let Some(file) = open.pop() {
            let is_it = |other: &Stat| {
                other.is_same_file(file)
                    || (file.file_id().is_none() && (other.size, other.modified) == (file.size, file.modified))
            };
            for (path, files) in sites.extract_if(.., |(_, files)| files.iter().flatten().any(is_it)) {
                tangled.insert(path.clone());
                open.extend(files.into_iter().flatten());
            }
        }
        tangled
    }

    /// The text that a file had when it was last seen. `None` if it was not prose.
    pub(super) fn recorded_text(&mut self, id: NoteId) -> Result<Option<String>> {
        let (Some(document), Some(record)) = (self.document(id)?, self.index.record(id)) else { return Ok(None) };
        if record.caveats.text.is_some() {
            return Ok(record.caveats.text.clone());
        }
        let version = document.at(&record.heads);
        Ok(version.identity().is_ok_and(|identity| !matches!(identity.state, State::Blob(_))).then(|| version.text()))
    }

    /// Leaves for later, all at once, whatever may be a save or a move in progress.
    pub(super) fn without_unsettled(&mut self, mut plan: Plan) -> Plan {
        let now = self.now();
        let (missing, since) = &mut self.transient.missing;
        if plan.deleted.iter().any(|id| !missing.contains(id)) {
            *since = now;
        }
        *missing = plan.deleted.iter().copied().collect();
        let mut until = (!missing.is_empty()).then_some(*since + MOVE_TAKES).filter(|until| *until > now);
        let settles = |found: &Found, size_before: u64| {
            let until = found.stat.modified_millis() + SAVE_TAKES;
            let is_suspect =
                found.stat.size * 2 < size_before.max(1) && self.transient.complete.as_ref() != Some(&found.path);
            (is_suspect && (now + 1..=now + SAVE_TAKES).contains(&until)).then_some(until)
        };
        let size_before = |id: NoteId| self.index.record(id).map_or(0, |record| record.stat.size);
        let shrunk = plan
            .saved
            .iter()
            .map(|(id, found)| (found, size_before(*id)))
            .chain(plan.created.iter().map(|found| (found, 0)));
        let mut unsettled: Vec<_> =
            shrunk.filter_map(|(found, size)| Some((found.path.clone(), settles(found, size)?))).collect();
        // Renames hang together, so they all wait if any part of the picture may still change.
        let is_rename =
            |(id, found): &(NoteId, Found)| self.index.record(*id).is_some_and(|record| record.path != found.path);
        if !plan.deleted.is_empty() || plan.saved.iter().any(is_rename) {
            until = until.max(unsettled.iter().map(|(_, until)| *until).max());
        }
        if let Some(until) = until {
            let moving =
                plan.deleted.drain(..).chain(plan.saved.iter().filter(|saved| is_rename(saved)).map(|(id, _)| *id));
            unsettled.extend(moving.filter_map(|id| Some((self.index.record(id)?.path.clone(), until))));
            let arriving =
                plan.saved.iter().filter(|saved| is_rename(saved)).map(|(_, found)| found).chain(&plan.created);
            unsettled.extend(arriving.map(|found| (found.path.clone(), until)));
        }
        let paths: std::collections::HashSet<_> = unsettled.iter().map(|(path, _)| path).collect();
        plan.saved.retain(|(_, found)| !paths.contains(&found.path));
        plan.created.retain(|found| !paths.contains(&found.path));
        unsettled.iter().for_each(|(path, until)| self.wait_for(path, *until));
        plan
    }

    pub(super) fn apply(&mut self, Plan { mut saved, mut created, deleted, spoilt }: Plan) -> Result<()> {
        saved.retain(|(_, found)| self.keep_bytes(found));
        created.retain(|found| self.keep_bytes(found));
        let mut touched: Vec<NoteId> = deleted.iter().chain(saved.iter().map(|(id, _)| id)).copied().collect();
        let spoilt = saved.iter().filter_map(|(id, _)| Some((*id, *spoilt.get(id)?)));
        self.count_losses(deleted.iter().map(|id| (*id, Harm::Vanished)).chain(spoilt));
        let folders: Vec<_> = saved.iter().map(|(id, found)| self.renamed_folder(*id, found)).collect();
        for id in deleted {
            self.take_in_deletion(id)?;
        }
        for ((id, found), folder) in saved.iter().zip(folders) {
            self.take_in_mode(*id, &found.path, self.sighting(*id, found.stat))?;
            self.take_in_save(*id, found, folder)?;
        }
        for (id, found) in self.take_in_creations(&created)?.into_iter().zip(&created) {
            self.take_in_mode(id, &found.path, Sighting::Created)?;
            touched.push(id);
        }
        self.reconcile(touched)
    }

    /// The folder whose rename moved this file: the old one is gone and the new one is new.
    fn renamed_folder(&self, id: NoteId, found: &Found) -> Option<(String, String)> {
        let from = &self.index.record(id).filter(|record| record.path != found.path)?.path;
        let is_rename =
            |(old, new): &(String, String)| !self.disk.has_folder(old) && self.index.files_within(Some(new)).is_empty();
        renames::moved_folder(from, &found.path).into_iter().find(is_rename)
    }
}
