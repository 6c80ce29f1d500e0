//! Reads files, and remembers those that could not be read or not be trusted yet.

mod found;
mod git_merges;

use std::collections::{BTreeMap, BTreeSet};
use std::io::{self, Read};
use std::mem::take;

pub use self::found::{Content, FolderChanges, Found};
pub use self::git_merges::git_problem;
use super::core::Core;
use super::timers::Timer;
use crate::note::{BlobRef, Hash, Millis, NotePath, is_prose, may_be_prose};
use crate::pulse;
use crate::report::Skipped;
use crate::store::Blobs;
use crate::vault::{HeldBack, Raced, Stat};

/// Larger text files travel whole, like attachments.
pub const MAX_NOTE_BYTES: u64 = 8 << 20;

/// The larger a file, the longer it must have stood still: half a second for each megabyte, up to two seconds.
const BYTES_PER_STILL_MILLI: u64 = 2000;
const STILL_AT_MOST: u64 = 2000;
/// When a file that changed while it was read is read again.
const REREAD_AFTER: Millis = 20;

const ZEROED: &str = "it holds only zero bytes, as after a crash; `brain restore` brings it back";
const MARKED: &str = "git has put conflict markers in it, and it syncs again once you have taken them out";

/// All that it knows, a scan would find out again.
#[derive(Default)]
pub struct Reader {
    /// The whole folder has been scanned, so from now on the watcher's hints are enough.
    pub has_scanned: bool,
    /// Files that may be half saved or half moved. The next scan looks at them again.
    waiting: BTreeSet<NotePath>,
    /// What is not synced, with the reason. The keys are not all valid paths of notes.
    unread: BTreeMap<String, String>,
    /// Files whose reading failed. The next scan tries them again too.
    failed: BTreeMap<NotePath, Outlook>,
    /// The files that git has put conflict markers in, with the bytes that git was asked about.
    marked_by_git: BTreeMap<NotePath, Hash>,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Outlook {
    /// A lock, or a disk that did not answer.
    MayPass,
    NeedsUser,
}

impl Outlook {
    /// What the system reports may pass. What brain itself objects to does not.
    pub fn of(error: &io::Error) -> Self {
        if error.raw_os_error().is_some() { Self::MayPass } else { Self::NeedsUser }
    }
}

impl Reader {
    /// `None` if the file is unreadable, which is reported, or changed meanwhile, which leaves it waiting.
    pub fn read(&mut self, core: &mut Core, path: &NotePath, stat: Stat) -> Option<Found> {
        // Each version of an attachment is kept, so one that is still being downloaded must not be read yet.
        let still_at = stat.modified_millis() + (stat.size / BYTES_PER_STILL_MILLI).min(STILL_AT_MOST).cast_signed();
        let is_as_recorded = core.index.record_at(path).is_some_and(|record| record.stat == stat);
        if !may_be_prose(path) && !is_as_recorded && (stat.modified_millis()..still_at).contains(&core.now()) {
            self.wait_for(core, path, still_at);
            return None;
        }
        let found = read_unchanged(core, path, stat).map_err(|error| self.set_aside(core, path, &error)).ok()?;
        (!self.holds_back_markers(core, &found)).then_some(found)
    }

    /// As [`Self::read`], for a file that no listing has named. `None` also if it is not there.
    pub fn read_if_there(&mut self, core: &mut Core, path: &NotePath) -> Option<Found> {
        let stat = core.disk.stat(path).ok()??;
        self.read(core, path, stat)
    }

    /// Copies a file that is not prose into the blob store. False if it must be tried again.
    pub fn keep_bytes(&mut self, core: &mut Core, found: &Found) -> bool {
        if found.text().is_some() || core.blobs.has(found.hash) {
            return true;
        }
        let imported = core.disk.open(&found.path).and_then(|mut file| core.blobs.import(found.hash, &mut file));
        let kept = imported.and_then(|is_sound| if is_sound { Ok(()) } else { Err(Raced::error()) });
        kept.map_err(|error| self.set_aside(core, &found.path, &error)).is_ok()
    }

    fn set_aside(&mut self, core: &mut Core, path: &NotePath, error: &io::Error) {
        if Raced::caused(error) || error.kind() == io::ErrorKind::NotFound {
            self.wait_for(core, path, core.now() + REREAD_AFTER);
        } else {
            let is_held_back = error.get_ref().is_some_and(|cause| cause.is::<HeldBack>());
            self.skip(
                path.to_string(),
                if is_held_back { error.to_string() } else { format!("it cannot be read: {error}") },
            );
            self.failed.insert(path.clone(), Outlook::of(error));
        }
    }

    /// A file with git's conflict markers counts as one that cannot be read: it is neither taken in nor written over.
    fn holds_back_markers(&mut self, core: &mut Core, found: &Found) -> bool {
        let (path, Some(text)) = (&found.path, found.text()) else { return false };
        let before = self.marked_by_git.remove(path);
        let is_held = before == Some(found.hash) || git_merges::has_markers(core, found, text, before.is_some());
        if is_held {
            self.marked_by_git.insert(path.clone(), found.hash);
            self.skip(path.to_string(), MARKED.into());
            self.failed.insert(path.clone(), Outlook::NeedsUser);
        } else if before.is_some() {
            // What has arrived for the note meanwhile can now be written.
            let claimants = core.index.claimants(path);
            core.index.due.extend(claimants);
        }
        is_held
    }

    /// The state of a file that a crash has filled with zero bytes, which from now on is no longer reported.
    pub fn take_if_zeroed(&mut self, core: &mut Core, path: &NotePath) -> io::Result<Option<Stat>> {
        let is_zeroed = |reader: &Self| reader.why_unread(path).is_some_and(|reason| reason.contains(ZEROED));
        let Some(stat) = is_zeroed(self).then(|| core.disk.stat(path)).transpose()?.flatten() else { return Ok(None) };
        // It is read again, since it may have been saved after the scan.
        self.unread.remove(path.as_str());
        if self.read(core, path, stat).is_some() || !is_zeroed(self) {
            return Ok(None);
        }
        self.unread.remove(path.as_str());
        self.failed.remove(path);
        Ok(Some(stat))
    }

    pub fn wait_for(&mut self, core: &mut Core, path: &NotePath, until: Millis) {
        self.waiting.insert(path.clone());
        core.timers.set_no_sooner_than(Timer::Settle, until);
    }

    /// With no timer: they wait for a file that cannot be read.
    pub fn leave_for_next_scan(&mut self, paths: BTreeSet<NotePath>) {
        self.waiting.extend(paths);
    }

    /// The files that a scan must look at, whatever its scope.
    pub fn take_left_over(&mut self) -> BTreeSet<NotePath> {
        take(&mut self.waiting).into_iter().chain(take(&mut self.failed).into_keys()).collect()
    }

    pub fn waiting(&self) -> &BTreeSet<NotePath> {
        &self.waiting
    }

    pub fn failure(&self, path: &NotePath) -> Option<Outlook> {
        self.failed.get(path).copied()
    }

    pub fn any_failure_may_pass(&self) -> bool {
        self.failed.values().any(|failure| *failure == Outlook::MayPass)
    }

    /// Reports a file as not synced, until a scan of its place finds otherwise.
    pub fn skip(&mut self, path: String, reason: String) {
        self.unread.insert(path, reason);
    }

    /// With no `place`, anywhere.
    pub fn forget_skipped_within(&mut self, place: Option<&str>) {
        let is_inside = |path: &str, place| NotePath::new(path).is_ok_and(|path| path.is_within(place));
        self.unread.retain(|path, _| place.is_some_and(|place| !is_inside(path, place)));
    }

    pub fn why_unread(&self, path: &NotePath) -> Option<&String> {
        self.unread.get(path.as_str())
    }

    pub fn skipped(&self) -> impl Iterator<Item = Skipped> {
        self.unread.iter().map(|(path, reason)| Skipped { path: path.clone(), reason: reason.clone() })
    }
}

/// Fails with [`Raced`] unless the file is still as `stat` says after the reading.
fn read_unchanged(core: &Core, path: &NotePath, stat: Stat) -> io::Result<Found> {
    let read_at = core.now();
    pulse::beat();
    let file = core.disk.open(path)?;
    let (blob, text) = if may_be_prose(path) && stat.size <= MAX_NOTE_BYTES {
        let mut bytes = Vec::with_capacity(stat.size as usize + 1);
        file.take(MAX_NOTE_BYTES + 1).read_to_end(&mut bytes)?;
        if !bytes.is_empty() && bytes.iter().all(|&byte| byte == 0) {
            return Err(io::Error::other(ZEROED));
        }
        let blob = BlobRef { hash: Hash::of(&bytes), size: bytes.len() as u64 };
        (blob, String::from_utf8(bytes).ok().filter(|text| is_prose(path, text)))
    } else {
        (Blobs::measure(file)?, None)
    };
    if blob.size != stat.size || core.disk.stat(path)? != Some(stat) {
        return Err(Raced::error());
    }
    let content = text.map_or(Content::Blob(blob), Content::Text);
    Ok(Found { path: path.clone(), stat, hash: blob.hash, content, read_at })
}
