//! Compares the folder with the records, and reads what differs.

use std::collections::{BTreeMap, BTreeSet, HashSet};
use std::io::{self, Read};

use anyhow::{Context, Result};

use super::{Replica, Scope, documents};
use crate::note::{BlobRef, Hash, Millis, NoteId, NotePath, State, is_prose, may_be_prose};
use crate::parallel;
use crate::store::{Blobs, Caveats, Record};
use crate::vault::{Raced, Stat};

/// Larger text files travel whole, like attachments.
pub const MAX_NOTE_BYTES: u64 = 8 << 20;
/// Within this time a second save can leave a file's dates unchanged; FAT counts in steps of two seconds.
const TOO_RECENT: Millis = 2500;

/// The larger a file, the longer it must have stood still: half a second for each megabyte, up to two seconds.
const BYTES_PER_STILL_MILLI: u64 = 2000;
const STILL_AT_MOST: u64 = 2000;

/// From this many files on, they are compared with their records on every core.
const WORTH_THREADS: usize = 2000;

pub const ZEROED: &str = "it holds only zero bytes, as after a crash; `brain restore` brings it back";

pub enum Content {
    Text(String),
    Blob(BlobRef),
}

/// A file as it is on disk now.
pub struct Found {
    pub path: NotePath,
    pub stat: Stat,
    pub hash: Hash,
    pub content: Content,
    pub read_at: Millis,
}

impl Found {
    pub fn text(&self) -> Option<&str> {
        if let Content::Text(text) = &self.content { Some(text) } else { None }
    }

    pub fn state(&self) -> State {
        if let Content::Blob(blob) = self.content { State::Blob(blob) } else { State::Text }
    }

    pub fn record(&self, heads: Vec<crate::note::ChangeId>, caveats: Caveats) -> Record {
        let (trusted, saved) = (is_trusted(self.stat, self.read_at), self.stat.modified_millis().min(self.read_at));
        Record { path: self.path.clone(), heads, hash: self.hash, stat: self.stat, trusted, saved, caveats }
    }
}

pub fn is_trusted(stat: Stat, now: Millis) -> bool {
    now.abs_diff(stat.modified_millis()) > TOO_RECENT.unsigned_abs()
}

#[derive(Default)]
pub struct Survey {
    /// Files that hold other bytes than their records say.
    pub changed: Vec<(NoteId, Found)>,
    /// Files with no record, not read yet.
    pub fresh: Vec<(NotePath, Stat)>,
    pub absent: Vec<NoteId>,
    /// Files that could not be read, any of which may be an absent one under a new name.
    pub unreadable: Vec<(NotePath, Stat)>,
}

impl Replica {
    /// In a mass edit, the saves that are surely harmless are taken in on the way.
    pub(super) fn survey(&mut self, scope: Scope) -> Result<Survey> {
        let mut hinted = std::mem::take(&mut self.transient.waiting);
        hinted.extend(std::mem::take(&mut self.transient.retry).into_keys());
        let filter_changed = self.disk.reload_filter()?;
        let places: Vec<Option<NotePath>> = match scope {
            Scope::Paths(places) if self.transient.scanned && !filter_changed => {
                hinted.extend(places.iter().cloned());
                hinted.iter().cloned().map(Some).collect()
            }
            _ => {
                // A filter may have lifted.
                self.index.due.extend(self.transient.unwritten.keys());
                vec![None]
            }
        };
        let (mut files, mut unknown, mut expected) = (BTreeMap::new(), HashSet::new(), BTreeSet::new());
        for place in &places {
            let listing = self.disk.list(place.as_ref()).context("cannot list the vault's folder")?;
            let place = place.as_ref().map(NotePath::as_str);
            let is_inside =
                |path: &str| place.is_none_or(|place| NotePath::new(path).is_ok_and(|path| path.is_within(place)));
            self.transient.unread.retain(|path, _| !is_inside(path));
            unknown.extend(listing.skipped.iter().map(|skipped| skipped.path.clone()));
            self.transient.unread.extend(listing.skipped.into_iter().map(|skipped| (skipped.path, skipped.reason)));
            self.transient.gitignores.extend(listing.gitignores);
            let index = &self.index;
            let untouched = parallel::map(&listing.files, WORTH_THREADS, |(path, stat)| {
                let is_untouched =
                    |record: &Record| record.stat == *stat && record.trusted && !record.caveats.unwatched;
                index
                    .file_at(path.as_str())
                    .filter(|id| index.record(*id).is_some_and(is_untouched) && !hinted.contains(path))
            });
            files
                .extend(listing.files.into_iter().zip(&untouched).filter(|(_, id)| id.is_none()).map(|(file, _)| file));
            let untouched: foldhash::HashSet<NoteId> = untouched.into_iter().flatten().collect();
            expected.extend(index.files_within(place).into_iter().filter(|id| !untouched.contains(id)));
        }
        self.transient.scanned = true;

        let (mut survey, mut held) = (Survey::default(), Vec::new());
        let mut mass = self.mass_edit(files.iter(), expected.iter().copied());
        for (path, stat) in files {
            if let Some(mass) = mass.as_mut().filter(|_| survey.changed.len() == documents::BATCH) {
                held.extend(self.take_in_harmless(mass, std::mem::take(&mut survey.changed))?);
            }
            let Some((id, record)) =
                self.index.file_at(path.as_str()).and_then(|id| Some((id, self.index.record(id)?)))
            else {
                survey.fresh.push((path, stat));
                continue;
            };
            expected.remove(&id);
            let known = (record.hash, record.stat, record.trusted, record.caveats.unwatched);
            match self.read(&path, stat) {
                Some(found) if found.hash != known.0 => survey.changed.push((id, found)),
                Some(found) if (found.hash, stat, is_trusted(stat, found.read_at), false) != known => {
                    if stat != known.1 {
                        self.take_in_mode(id, &path, self.sighting(id, stat))?;
                    }
                    let trusted = is_trusted(stat, found.read_at);
                    self.edit_record(id, |record| {
                        (record.stat, record.trusted, record.caveats.unwatched) = (stat, trusted, false)
                    });
                }
                Some(_) => {}
                None => survey.unreadable.push((path, stat)),
            }
        }
        survey.changed.splice(..0, held);
        for id in expected {
            let Some(Record { path, caveats, .. }) = self.index.record(id) else { continue };
            let is_unknown = unknown.contains(path.as_str()) || path.folders().any(|folder| unknown.contains(folder));
            match (self.disk.admits(path), caveats.unwatched) {
                (false, false) => self.edit_record(id, |record| record.caveats.unwatched = true),
                (true, _) if is_unknown => {}
                (true, false) if self.index.note(id).is_some() => survey.absent.push(id),
                (true, _) => self.set_record(id, None),
                (false, true) => {}
            }
        }
        Ok(survey)
    }

    /// `None` if the file is unreadable, which is reported, or changed meanwhile, which leaves it waiting.
    pub(super) fn read(&mut self, path: &NotePath, stat: Stat) -> Option<Found> {
        // Each version of an attachment is kept, so one that is still being downloaded must not be read yet.
        let still_at = stat.modified_millis() + (stat.size / BYTES_PER_STILL_MILLI).min(STILL_AT_MOST).cast_signed();
        let is_own = self
            .index
            .file_at(path.as_str())
            .and_then(|id| self.index.record(id))
            .is_some_and(|record| record.stat == stat);
        if !may_be_prose(path) && !is_own && (stat.modified_millis()..still_at).contains(&self.now()) {
            self.wait_for(path, still_at);
            return None;
        }
        let found = self.read_stable(path, stat);
        let found = found.map_err(|error| self.set_aside(path, &error)).ok();
        found.filter(|found| !found.text().is_some_and(|text| self.holds_back(path, found.hash, text)))
    }

    pub(super) fn set_aside(&mut self, path: &NotePath, error: &io::Error) {
        if Raced::caused(error) || error.kind() == io::ErrorKind::NotFound {
            self.wait_for(path, self.now() + 20);
        } else {
            self.transient.unread.insert(path.to_string(), format!("it cannot be read: {error}"));
            self.transient.retry.insert(path.clone(), error.raw_os_error().is_some());
        }
    }

    pub(super) fn wait_for(&mut self, path: &NotePath, until: Millis) {
        self.transient.waiting.insert(path.clone());
        self.transient.settles_at = self.transient.settles_at.max(Some(until));
    }

    fn read_stable(&self, path: &NotePath, stat: Stat) -> io::Result<Found> {
        let read_at = self.now();
        let mut file = self.disk.open(path)?;
        let (blob, text) = if may_be_prose(path) && stat.size <= MAX_NOTE_BYTES {
            let mut bytes = Vec::with_capacity(stat.size as usize + 1);
            file.by_ref().take(MAX_NOTE_BYTES + 1).read_to_end(&mut bytes)?;
            if !bytes.is_empty() && bytes.iter().all(|&byte| byte == 0) {
                return Err(io::Error::other(ZEROED));
            }
            let blob = BlobRef { hash: Hash::of(&bytes), size: bytes.len() as u64 };
            (blob, String::from_utf8(bytes).ok().filter(|text| is_prose(path, text)))
        } else {
            (Blobs::measure(file)?, None)
        };
        if blob.size != stat.size || self.disk.stat(path)? != Some(stat) {
            return Err(Raced::error());
        }
        Ok(Found {
            path: path.clone(),
            stat,
            hash: blob.hash,
            content: text.map_or(Content::Blob(blob), Content::Text),
            read_at,
        })
    }

    /// Copies a file that is not prose into the blob store. False if it must be tried again.
    pub(super) fn keep_bytes(&mut self, found: &Found) -> bool {
        if found.text().is_some() || self.blobs.has(found.hash) {
            return true;
        }
        let imported = self.disk.open(&found.path).and_then(|mut file| self.blobs.import(found.hash, &mut file));
        let kept = imported.and_then(|sound| if sound { Ok(()) } else { Err(Raced::error()) });
        kept.map_err(|error| self.set_aside(&found.path, &error)).is_ok()
    }
}
