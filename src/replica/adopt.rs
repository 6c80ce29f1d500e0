//! Matches a folder that the store does not describe with the notes: an older copy, or a restored backup.
//!
//! Each file gets a record that names the text it is an edit of. The ordinary take-in then does the merging.

use std::collections::{BTreeMap, BTreeSet, HashMap, HashSet};

use anyhow::{Context, Result};
use serde::{Deserialize, Serialize};

use super::renames::{self, Before};
use super::scan::{Content, Found};
use super::{Replica, Scope};
use crate::conflict::ConflictKind;
use crate::git::Snapshot;
use crate::merge::{Side, Three, merge};
use crate::note::{BlobRef, Document, Edit, Hash, Meta, NoteId, NotePath, Notice, State, is_prose};
use crate::store::{Caveats, Joining, Record};
use crate::text::words::Bag;
use crate::text::{diff, plain_lines, same_lines};
use crate::vault::Stat;

/// The likeness from which two new lines may be forms of one.
const RESEMBLES: usize = 50;
/// More pairs of new lines than this are not compared, and count as a doubt.
const MAX_PAIRS: usize = 100_000;

/// What became of the files that a joining device already had.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Adopted {
    pub only_here: Vec<NotePath>,
    pub merged: Vec<NotePath>,
    /// Older versions, old names and deleted notes, which gave way.
    pub outdated: Vec<NotePath>,
}

/// Whether the note ever held what this file does.
pub fn was_once(document: &Document, found: &Found) -> bool {
    match found.text() {
        Some(text) => document.once_held(text),
        None => document.changes().iter().any(|change| change.state() == Some(found.state())),
    }
}

impl Replica {
    /// A peer has sent all it has, so whatever waited for that can go ahead.
    pub fn caught_up(&mut self) -> Result<()> {
        self.write_parts();
        self.follow_purges();
        self.transient.late_merges = Default::default();
        let orphans: Vec<NoteId> = self.index.orphans.iter().copied().collect();
        if self.ledger.joining.is_none() && orphans.is_empty() {
            return Ok(());
        }
        self.step(|replica| {
            orphans.into_iter().for_each(|id| replica.set_record(id, None));
            if replica.marker_objection().is_ok() { replica.adopt_after_joining() } else { Ok(()) }
        })?;
        self.refresh(Scope::Everything)
    }

    pub fn take_adopted(&mut self) -> Adopted {
        self.transient.joined.take().unwrap_or_default()
    }

    pub(super) fn adopt_after_joining(&mut self) -> Result<()> {
        match self.ledger.joining.take() {
            Some(Joining::Copy { commit }) => self.adopt(commit.and_then(|commit| self.disk.committed(&commit)), false),
            Some(Joining::Rewound) => self.adopt(None, true),
            None => Ok(()),
        }
    }

    pub(super) fn adopt_restored(&mut self) -> Result<()> {
        self.adopt(None, true)
    }

    /// `restored` files are known to descend from these notes, so one of their past versions is the ancestor.
    fn adopt(&mut self, ancestor: Option<Snapshot>, restored: bool) -> Result<()> {
        self.disk.reload_filter()?;
        let listing = self.disk.list(None).context("cannot list the vault's folder")?;
        let mut files: BTreeMap<NotePath, Stat> = listing.files.into_iter().collect();
        self.index.files_within(None).into_iter().for_each(|id| self.set_record(id, None));
        let mut report = Adopted::default();
        let mut homeless: BTreeMap<NotePath, NoteId> =
            self.index.notes().filter_map(|(id, _)| Some((self.index.shown_path(id)?, id))).collect();
        if let Some(snapshot) = ancestor {
            self.adopt_from_commit(snapshot, &mut files, &mut homeless, &mut report)?;
        }
        let mut strays = Vec::new();
        for (path, stat) in files {
            match (self.read(&path, stat), homeless.get(&path).copied()) {
                (Some(found), Some(id)) if self.is_version_of(id, &found)? => {
                    self.adopt_version(id, &found, &mut report)?
                }
                (Some(found), _) => strays.push(found),
                (None, _) => _ = homeless.remove(&path),
            }
            self.cache.trim();
        }
        homeless.retain(|_, id| self.index.record(*id).is_none());
        if !strays.is_empty() {
            self.adopt_strays(strays, &homeless, restored, &mut report)?;
        }
        self.unsaved.intents = Some(Vec::new());
        self.count_afresh();
        (self.transient.joined, self.transient.scanned) = (Some(report), false);
        self.discard_staged()
    }

    /// Gives one file a new record, after its note came back with another history than the record knew.
    pub(super) fn adopt_file(&mut self, id: NoteId) -> Result<()> {
        let Some(path) = self.index.record(id).map(|record| record.path.clone()) else { return Ok(()) };
        self.set_record(id, None);
        self.transient.scanned = false;
        let found = self.disk.stat(&path).ok().flatten().and_then(|stat| self.read(&path, stat));
        match found {
            Some(found) if self.is_version_of(id, &found)? => self.adopt_version(id, &found, &mut Adopted::default()),
            Some(found) => self.adopt_edited(id, &found, true, &mut Adopted::default()),
            None => Ok(()),
        }
    }

    fn is_current_version(&mut self, id: NoteId, found: &Found) -> Result<bool> {
        let (Some(document), Some(note)) = (self.document(id)?, self.index.note(id)) else { return Ok(false) };
        Ok(note.state == found.state() && found.text().is_none_or(|text| same_lines(text, &document.text())))
    }

    pub(super) fn is_version_of(&mut self, id: NoteId, found: &Found) -> Result<bool> {
        Ok(self.is_current_version(id, found)? || self.document(id)?.is_some_and(|document| was_once(&document, found)))
    }

    pub(super) fn adopt_version(&mut self, id: NoteId, found: &Found, report: &mut Adopted) -> Result<()> {
        if !self.is_current_version(id, found)? || self.index.shown_path(id).as_ref() != Some(&found.path) {
            report.outdated.push(found.path.clone());
        }
        self.give_way(id, found);
        Ok(())
    }

    pub(super) fn adopt_edited(
        &mut self,
        id: NoteId,
        found: &Found,
        restored: bool,
        report: &mut Adopted,
    ) -> Result<()> {
        let (Some(document), Some(state)) = (self.document(id)?, self.index.note(id).map(|note| note.state)) else {
            return Ok(());
        };
        let current = document.text();
        // Other bytes stay without a record: they become a note of their own, and both versions are kept.
        let Some(text) = found.text().filter(|_| !matches!(state, State::Blob(_))) else {
            report.merged.push(found.path.clone());
            return Ok(());
        };
        let [only_in_file, only_in_note] = diff::differing_lines(text, &current);
        // With no version left to compare it to, a restored file is no more than any other copy.
        let is_placed = restored && !document.may_have_erased(text);
        if !is_placed && state == State::Text && only_in_file.is_empty() {
            return self.adopt_version(id, found, report);
        }
        report.merged.push(found.path.clone());
        let base =
            if is_placed { in_style_of(&document.ancestor_of(text), text) } else { diff::common_text(&current, text) };
        if only_in_note.is_empty() && !restored {
            self.assume(id, &found.path, Content::Text(in_style_of(&current, text)));
        } else if is_placed && !is_doubtful(&base, &current, text) {
            self.assume(id, &found.path, Content::Text(base));
        } else {
            let union = merge(Three::new(&base, &current, text));
            // Where only one of two values can show, that of a restored file is the older.
            let union = union.favouring(Side::Earlier, |conflict| restored && conflict.kind.withholds());
            let notice = Some(Notice { kind: ConflictKind::Join, text: text.to_owned() });
            let meta = Meta { notice, grafts: true, ..Meta::default() };
            self.amend(id, Edit { text: Some(&union), state: Some(State::Text), meta, ..Edit::default() })?;
            self.give_way(id, found);
        }
        Ok(())
    }

    /// The file holds nothing that the note lacks, and is replaced by it.
    fn give_way(&mut self, id: NoteId, found: &Found) {
        let Some(note) = self.index.note(id) else { return };
        let caveats = Caveats { text: found.text().map(str::to_owned), behind: true, ..Caveats::default() };
        let record = Record { saved: 0, ..found.record(note.version.heads.clone(), caveats) };
        if self.keep_bytes(found) {
            self.set_record(id, Some(record));
            self.note_wanted_blob(id);
        }
    }

    /// Records that the file at `path` once held `base`. The next scan takes in whatever became of it.
    fn assume(&mut self, id: NoteId, path: &NotePath, base: Content) {
        let Some(note) = self.index.note(id) else { return };
        let (hash, text) = match base {
            Content::Text(text) => (Hash::of(text.as_bytes()), Some(text)),
            Content::Blob(blob) => (blob.hash, None),
        };
        let (heads, caveats) = (note.version.heads.clone(), Caveats { text, behind: true, ..Caveats::default() });
        let stat = Stat { size: 1, ..Stat::default() };
        self.set_record(id, Some(Record { path: path.clone(), heads, hash, stat, trusted: false, saved: 0, caveats }));
    }

    /// Both folders are clones, so each file of their last shared commit is an ancestor.
    fn adopt_from_commit(
        &mut self,
        mut snapshot: Snapshot,
        files: &mut BTreeMap<NotePath, Stat>,
        homeless: &mut BTreeMap<NotePath, NoteId>,
        report: &mut Adopted,
    ) -> Result<()> {
        let mut left = Vec::new();
        for spelled in snapshot.paths() {
            let Some(path) = NotePath::new(&spelled).ok().filter(|path| self.disk.admits(path)) else { continue };
            let Some(base) = snapshot.read(&spelled).map(|bytes| found_in(path.clone(), bytes)) else { continue };
            match homeless.remove(&path) {
                Some(id) => self.adopt_descendant(id, base, files, report)?,
                None => left.push(base),
            }
            self.cache.trim();
        }
        // What the inviter no longer has under that name, it renamed or deleted.
        let mut newer = Vec::new();
        for (path, &id) in homeless.iter().filter(|(path, _)| !left.is_empty() && !files.contains_key(*path)) {
            let Some(document) = self.document(id)? else { continue };
            newer.push(match document.identity()?.state {
                State::Blob(blob) => {
                    Found { hash: blob.hash, content: Content::Blob(blob), ..found_in(path.clone(), Vec::new()) }
                }
                _ => found_in(path.clone(), document.text().into_bytes()),
            });
        }
        let as_before = |base: &Found| Before {
            path: base.path.clone(),
            hash: base.hash,
            stat: base.stat,
            text: base.text().map(str::to_owned),
            successor: None,
        };
        let renamed = renames::follow(&left.iter().map(as_before).collect::<Vec<_>>(), &newer, &[]);
        for (base, renamed) in left.into_iter().zip(renamed) {
            if let Some(id) = renamed.and_then(|at| homeless.remove(&newer[at].path)) {
                self.adopt_descendant(id, base, files, report)?;
            } else if let Some(found) = files.get(&base.path).and_then(|stat| self.read(&base.path, *stat))
                && is_unchanged(&base, &found)
                && self.keep_bytes(&found)
            {
                // Taken in and deleted at once, so that `brain restore` can bring it back.
                for id in self.take_in_creations(std::slice::from_ref(&found))? {
                    self.amend(id, Edit { state: Some(State::Gone), ..Edit::default() })?;
                    self.give_way(id, &found);
                }
                files.remove(&found.path);
                report.outdated.push(found.path);
            }
        }
        Ok(())
    }

    fn adopt_descendant(
        &mut self,
        id: NoteId,
        base: Found,
        files: &mut BTreeMap<NotePath, Stat>,
        report: &mut Adopted,
    ) -> Result<()> {
        let (Some(document), Some(state)) = (self.document(id)?, self.index.note(id).map(|note| note.state)) else {
            return Ok(());
        };
        let stat = files.remove(&base.path);
        let found = stat.and_then(|stat| self.read(&base.path, stat));
        let is_current =
            |file: &Found| state == file.state() && file.text().is_none_or(|text| same_lines(text, &document.text()));
        match (found, base.text().filter(|_| state == State::Text)) {
            (Some(found), _) if is_current(&found) || is_unchanged(&base, &found) => {
                if !is_current(&found) {
                    report.outdated.push(base.path.clone());
                }
                self.give_way(id, &found);
            }
            (found, Some(text)) => {
                let styled = in_style_of(text, found.as_ref().and_then(Found::text).unwrap_or(text));
                report.merged.extend(found.map(|found| found.path));
                self.assume(id, &base.path, Content::Text(styled));
            }
            (found, None) => {
                report.merged.extend(found.map(|found| found.path));
                if is_current(&base) {
                    self.assume(id, &base.path, base.content);
                }
            }
        }
        Ok(())
    }

    /// Every path that a renamed or deleted note ever had.
    pub(super) fn former_paths(&mut self) -> Result<HashMap<NotePath, BTreeSet<NoteId>>> {
        let departed = self.index.notes().filter(|(_, note)| note.born.is_some() || note.state == State::Gone);
        let mut paths: HashMap<NotePath, BTreeSet<NoteId>> = HashMap::new();
        for id in departed.map(|(id, _)| id).collect::<Vec<_>>() {
            for change in self.document(id)?.iter().flat_map(|document| document.changes()) {
                change.path().into_iter().for_each(|(path, _)| paths.entry(path).or_default().extend([id]));
            }
            self.cache.trim();
        }
        Ok(paths)
    }
}

fn found_in(path: NotePath, bytes: Vec<u8>) -> Found {
    let blob = BlobRef { hash: Hash::of(&bytes), size: bytes.len() as u64 };
    let content =
        String::from_utf8(bytes).ok().filter(|text| is_prose(&path, text)).map_or(Content::Blob(blob), Content::Text);
    Found { path, stat: Stat { size: blob.size, ..Stat::default() }, hash: blob.hash, content, read_at: 0 }
}

fn is_unchanged(base: &Found, found: &Found) -> bool {
    base.hash == found.hash || base.text().zip(found.text()).is_some_and(|(base, text)| same_lines(base, text))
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
    let resembles_any = |line: &Bag, others: &[Bag]| others.iter().any(|other| line.likeness(other) >= RESEMBLES);
    base.is_empty()
        || own.len() * (theirs.len() + replaced.len()) > MAX_PAIRS
        || own.iter().any(|line| resembles_any(line, &theirs) && !resembles_any(line, &replaced))
}

/// Git's copy of a text may have other line ends than the working copy, which is no edit.
fn in_style_of(base: &str, file: &str) -> String {
    let plain = base.replace("\r\n", "\n");
    if file.contains("\r\n") { plain.replace('\n', "\r\n") } else { plain }
}
