//! Matches a folder that the store does not describe with the notes: an older copy, or a restored backup.
//!
//! Each file gets a record that names the text it is an edit of. The ordinary scan then does the merging.

mod clones;
mod strays;

use std::collections::{BTreeMap, HashSet};

use anyhow::{Context, Result};

use super::core::Core;
use super::events::Event;
use super::read::{Content, Found, Reader};
use super::withheld;
use crate::conflict::ConflictKind;
use crate::merge::{Side, Three, merge};
use crate::note::{Edit, Hash, Meta, NoteId, NotePath, Notice, State, ancestor_of, may_have_erased};
use crate::report::Adopted;
use crate::store::{Caveats, Joining, Record};
use crate::text::likeness::Bag;
use crate::text::{diff, plain_lines};
use crate::vault::Stat;

/// More pairs of new lines than this are not compared, and count as a doubt.
const MAX_PAIRS: usize = 100_000;

struct Adoption<'a> {
    core: &'a mut Core,
    reader: &'a mut Reader,
    /// The files are known to descend from these notes, so one of their past versions is each file's ancestor.
    is_restored: bool,
    /// The files that have not been looked at yet.
    files: BTreeMap<NotePath, Stat>,
    /// The live notes that have no file yet, by the path at which they show.
    homeless: BTreeMap<NotePath, NoteId>,
    report: Adopted,
}

/// Makes every record anew.
pub fn adopt_folder(core: &mut Core, reader: &mut Reader, joining: &Joining) -> Result<()> {
    let shared_commit = match joining {
        Joining::Copy { commit } => commit.as_ref().and_then(|commit| core.disk.committed(commit)),
        Joining::Rewound => None,
    };
    core.disk.reload_filter()?;
    let files = core.disk.list(None).context("cannot list the vault's folder")?.files.into_iter().collect();
    for id in core.index.files_within(None) {
        core.set_record(id, None);
    }
    let homeless = core.index.notes().filter_map(|(id, _)| Some((core.index.shown_path(id)?, id))).collect();
    let is_restored = *joining == Joining::Rewound;
    let mut adoption = Adoption { core, reader, is_restored, files, homeless, report: Adopted::default() };
    if let Some(commit) = shared_commit {
        adoption.adopt_from_commit(commit)?;
    }
    let strays = adoption.adopt_versions_in_place()?;
    if !strays.is_empty() {
        adoption.adopt_strays(strays)?;
    }
    let report = adoption.report;
    core.count_afresh();
    core.tell(Event::FolderAdopted(report));
    reader.has_scanned = false;
    Ok(())
}

/// Gives one file a new record, after its note came back with another history than the record knew.
pub fn adopt_file(core: &mut Core, reader: &mut Reader, id: NoteId) -> Result<()> {
    let Some(path) = core.index.record(id).map(|record| record.path.clone()) else { return Ok(()) };
    core.set_record(id, None);
    reader.has_scanned = false;
    let Some(found) = reader.read_if_there(core, &path) else { return Ok(()) };
    let (files, homeless, report) = Default::default();
    let mut adoption = Adoption { core, reader, is_restored: true, files, homeless, report };
    if adoption.is_version_of(id, &found)? {
        adoption.adopt_version(id, &found)
    } else {
        adoption.adopt_edited(id, &found)
    }
}

impl Adoption<'_> {
    /// Adopts each file that is some version of the note at its path, and returns the others.
    fn adopt_versions_in_place(&mut self) -> Result<Vec<Found>> {
        let mut strays = Vec::new();
        for (path, stat) in std::mem::take(&mut self.files) {
            match (self.reader.read(self.core, &path, stat), self.homeless.get(&path).copied()) {
                (Some(found), Some(id)) if self.is_version_of(id, &found)? => self.adopt_version(id, &found)?,
                (Some(found), _) => strays.push(found),
                // A file that cannot be read may be its note's, which no other may then be matched with.
                (None, _) => _ = self.homeless.remove(&path),
            }
        }
        self.homeless.retain(|_, id| self.core.index.record(*id).is_none());
        Ok(strays)
    }

    fn is_current_version(&mut self, id: NoteId, found: &Found) -> Result<bool> {
        let (Some(document), Some(state)) = (self.core.document(id)?, self.core.index.state(id)) else {
            return Ok(false);
        };
        Ok(found.holds(state, &document))
    }

    fn is_version_of(&mut self, id: NoteId, found: &Found) -> Result<bool> {
        Ok(self.is_current_version(id, found)? || self.core.document(id)?.is_some_and(|it| found.was_once_in(&it)))
    }

    fn adopt_version(&mut self, id: NoteId, found: &Found) -> Result<()> {
        if !self.is_current_version(id, found)? || self.core.index.shown_path(id).as_ref() != Some(&found.path) {
            self.report.outdated.push(found.path.clone());
        }
        self.give_way(id, found);
        Ok(())
    }

    /// The file is this note's, and is no version that the note ever had.
    fn adopt_edited(&mut self, id: NoteId, found: &Found) -> Result<()> {
        let (Some(document), Some(state)) = (self.core.document(id)?, self.core.index.state(id)) else { return Ok(()) };
        let may_predate_purge = match found.text() {
            Some(text) if state == State::Text => may_have_erased(&document, text),
            _ => document.purge().is_some(),
        };
        if may_predate_purge {
            return self.withhold(id, found);
        }
        // Other bytes stay without a record: they become a note of their own, and both versions are kept.
        let Some(text) = found.text().filter(|_| !matches!(state, State::Blob(_))) else {
            self.report.merged.push(found.path.clone());
            return Ok(());
        };
        let current = document.text();
        let [only_in_file, only_in_note] = diff::differing_lines(text, &current);
        if !self.is_restored && state == State::Text && only_in_file.is_empty() {
            return self.adopt_version(id, found);
        }
        self.report.merged.push(found.path.clone());
        if only_in_note.is_empty() && !self.is_restored {
            self.assume(id, &found.path, Content::Text(in_style_of(&current, text)));
            return Ok(());
        }
        let base = match self.is_restored {
            true => in_style_of(&ancestor_of(&document, text), text),
            false => diff::common_text(&current, text),
        };
        if self.is_restored && !is_doubtful(&base, &current, text) {
            self.assume(id, &found.path, Content::Text(base));
            return Ok(());
        }
        let union = merge(Three::new(&base, &current, text));
        // Where only one of two values can show, that of a restored file is the older.
        let union = union.favouring(Side::Earlier, |conflict| self.is_restored && conflict.kind.withholds());
        let notice = Some(Notice::new(ConflictKind::Join, text.to_owned()));
        self.core.amend(
            id,
            Edit {
                meta: Meta::with(|meta| {
                    meta.notices.notice = notice;
                    meta.merging.grafts = true;
                }),
                ..Edit::of_text(&union)
            },
        )?;
        self.give_way(id, found);
        Ok(())
    }

    /// The file may be from before the note's purge.
    fn withhold(&mut self, id: NoteId, found: &Found) -> Result<()> {
        self.report.outdated.push(found.path.clone());
        if self.reader.keep_bytes(self.core, found) {
            withheld::withhold(self.core, Some(id), found)?;
            self.give_way(id, found);
            self.core.edit_record(id, |record| record.caveats.erased = true);
        }
        Ok(())
    }

    /// The file holds nothing that the note lacks, and is replaced by it.
    fn give_way(&mut self, id: NoteId, found: &Found) {
        let Some(heads) = self.core.index.note(id).map(|note| note.version.heads.clone()) else { return };
        if self.reader.keep_bytes(self.core, found) {
            self.core.set_record(id, Some(found.record_as_outdated(heads)));
            self.core.note_wanted_blob(id);
        }
    }

    /// Records that the file at `path` once held `base`. The next scan takes in whatever became of it.
    fn assume(&mut self, id: NoteId, path: &NotePath, base: Content) {
        let Some(heads) = self.core.index.note(id).map(|note| note.version.heads.clone()) else { return };
        let (hash, text) = match base {
            Content::Text(text) => (Hash::of(text.as_bytes()), Some(text)),
            Content::Blob(blob) => (blob.hash, None),
        };
        let caveats = Caveats { text, behind: true, ..Caveats::default() };
        // No file has these dates, so the scan reads it. The size only says that it was not empty.
        let stat = Stat { size: 1, ..Stat::default() };
        self.core
            .set_record(id, Some(Record { path: path.clone(), heads, hash, stat, trusted: false, saved: 0, caveats }));
    }
}

/// Whether the file may come from a later version than `base`: it shares none of it, or has a line that would stand
/// beside a similar one of the note's.
fn is_doubtful(base: &str, current: &str, file: &str) -> bool {
    let unshared = |text: &str, other: &str| -> Vec<Bag> {
        let elsewhere: HashSet<&str> = plain_lines(base).chain(plain_lines(other)).collect();
        plain_lines(text).filter(|line| !elsewhere.contains(line)).map(Bag::of).collect()
    };
    let (own, theirs) = (unshared(file, current), unshared(current, file));
    // Two edits of a line that the base has merge as any others do.
    let replaced: Vec<Bag> = diff::differing_lines(base, file)[0].iter().map(|line| Bag::of(line)).collect();
    let resembles_any = |line: &Bag, others: &[Bag]| others.iter().any(|other| line.resembles(other));
    base.is_empty()
        || own.len() * (theirs.len() + replaced.len()) > MAX_PAIRS
        || own.iter().any(|line| resembles_any(line, &theirs) && !resembles_any(line, &replaced))
}

/// Git's copy of a text may have other line ends than the working copy, which is no edit.
fn in_style_of(base: &str, file: &str) -> String {
    let plain = base.replace("\r\n", "\n");
    if file.contains("\r\n") { plain.replace('\n', "\r\n") } else { plain }
}
