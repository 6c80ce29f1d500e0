//! From the remote's refs to the local folder.

use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::time::{Duration, Instant};

use anyhow::{Context, Result};

use super::{
    GitMirror, MOST_REFS_AT_ONCE, POSTED, Refs, RemoteRefs, SENT, device_of, growing, is_batch, remove_others,
    time_until,
};
use crate::git::{Failure, ObjectReader, TreeEntry};
use crate::mailbox::sealed::LARGEST_LETTER;
use crate::platform;

impl GitMirror {
    /// Makes the other devices' subfolders equal to their refs. Of a backlog that takes too long, it brings a part.
    pub fn fetch(&self, deadline: Duration) -> Result<RemoteRefs> {
        let end = Instant::now() + deadline;
        let fetch = || {
            let listed = self.list(end)?;
            self.download(&listed, |_| true, end).map(|_| listed)
        };
        self.repairing(fetch)
            .with_context(|| format!("cannot collect mail from {0} (try `git ls-remote {0}`)", self.remote))
    }

    /// For the keeper of a recovery copy. Of these `others` it brings only the smallest files.
    pub fn follow(&self, listed: &RemoteRefs, others: &[String], deadline: Duration) -> Result<()> {
        let end = Instant::now() + deadline;
        self.repairing(|| {
            self.download_own_if_unknown(listed, end)?;
            self.download(listed, |name| others.iter().any(|other| other == name), end).map(drop)
        })
    }

    /// Brings all of the wanted subfolders, for as long as each `patience` brings a part.
    pub fn fetch_whole(&self, is_wanted: impl Fn(&str) -> bool, patience: Duration) -> Result<()> {
        let fetch = || {
            let mut held = self.refs()?;
            loop {
                let end = Instant::now() + patience;
                if self.download(&self.list(end)?, |name| is_wanted(device_of(name)), end)? {
                    return Ok(());
                }
                let now_held = self.refs()?;
                if now_held == held {
                    return Err(Failure::TimedOut(patience).into());
                }
                held = now_held;
            }
        };
        self.repairing(fetch).with_context(|| format!("cannot fetch from it (try `git ls-remote {}`)", self.remote))
    }

    fn list(&self, end: Instant) -> Result<RemoteRefs> {
        let list =
            self.git().reaching(&self.remote).args(["ls-remote", "--refs", "--", self.remote.as_str(), "refs/brain/*"]);
        list.deadline(time_until(end)).text().map(RemoteRefs)
    }

    fn fetch_refs(&self, names: &[&String], end: Instant) -> Result<()> {
        let namespace = self.namespace;
        // As a pattern, a ref that has just been withdrawn is no error.
        let pattern = |name: &&String| match is_batch(name) {
            true => format!("+{namespace}{name}*:{namespace}{name}*"),
            false => format!("+{namespace}*{name}:{namespace}*{name}"),
        };
        let git =
            self.git().reaching(&self.remote).args(["fetch", "--quiet", "--no-tags", "--no-recurse-submodules", "--"]);
        git.args([self.remote.as_str()]).args(names.iter().map(pattern)).deadline(time_until(end)).run()
    }

    /// After this home was restored from a backup, its own copy on the remote holds more than the one here.
    fn download_own_if_unknown(&self, listed: &RemoteRefs, end: Instant) -> Result<()> {
        let mut posted = self.parse_refs(&listed.0);
        posted.retain(|name, _| device_of(name) == self.own);
        let is_ours =
            |front| [POSTED, SENT].iter().any(|record| self.read_record(record).get(&self.own) == Some(front));
        if posted.get(&self.own).is_none_or(is_ours) {
            return Ok(());
        }
        let held = self.refs()?;
        let lacking: Vec<_> = posted.keys().filter(|name| held.get(*name) != posted.get(*name)).collect();
        growing(&lacking).try_for_each(|names| self.fetch_refs(names, end))?;
        self.write_record(&mirrored(&self.own), &Refs::new())?;
        self.mirror(&self.own, &posted)
    }

    /// Tells whether all the wanted refs came in time.
    fn download(&self, listed: &RemoteRefs, is_wanted: impl Fn(&str) -> bool, end: Instant) -> Result<bool> {
        let listed = self.parse_refs(&listed.0).into_iter();
        let (posted, mut theirs): (Refs, Refs) = listed.partition(|(name, _)| device_of(name) == self.own);
        self.write_record(POSTED, &posted)?;
        theirs.retain(|name, _| is_wanted(name));
        let held = self.refs()?;
        let gone: Vec<_> =
            held.keys().filter(|name| device_of(name) != self.own && !theirs.contains_key(*name)).collect();
        let lacking = theirs.keys().filter(|name| held.get(*name) != theirs.get(*name));
        let (batches, fronts): (Vec<_>, Vec<_>) = lacking.partition(|name| is_batch(name));
        fronts.chunks(MOST_REFS_AT_ONCE).try_for_each(|names| self.fetch_refs(names, end))?;
        // Time is left for writing the files, so that notes do not wait for the last attachment.
        let end = end - time_until(end) / 5;
        let has_all = match growing(&batches).try_for_each(|names| self.fetch_refs(names, end)) {
            Err(error) if matches!(error.downcast_ref(), Some(Failure::TimedOut(_))) => false,
            outcome => outcome.map(|()| true)?,
        };
        self.set_refs(gone.iter().map(|name| (*name, None)))?;
        let is_unchanged = gone.is_empty() && fronts.is_empty() && batches.is_empty();
        let refs = if is_unchanged { held.clone() } else { self.refs()? };
        let devices: BTreeSet<_> = refs.keys().map(|name| device_of(name)).chain([self.own.as_str()]).collect();
        for device in devices.iter().filter(|device| **device != self.own) {
            self.mirror(device, &refs)?;
        }
        remove_others(&self.mail, |name| devices.contains(name))?;
        if refs == held { Ok(has_all) } else { self.prune(None).map(|()| has_all) }
    }

    /// Anyone who can push may have written the commits, so only flat, plainly named files are taken from them.
    fn mirror(&self, device: &str, refs: &Refs) -> Result<()> {
        let mut files = BTreeMap::new();
        // The device's own ref sorts first, and has the last word.
        for (_, commit) in refs.iter().rev().filter(|(name, _)| device_of(name) == device) {
            let named = self.files(commit)?.into_iter();
            files.extend(named.filter(|(_, entry)| entry.size <= LARGEST_LETTER));
        }
        let folder = self.mail.join(device);
        fs::create_dir_all(&folder)?;
        remove_others(&folder, |name| files.contains_key(name))?;

        let record = mirrored(device);
        let written = self.read_record(&record);
        let is_current = |name: &str, entry: &TreeEntry| {
            written.get(name) == Some(&entry.id) && fs::metadata(folder.join(name)).is_ok_and(|f| f.len() == entry.size)
        };
        let stale: Vec<_> = files.iter().filter(|(name, entry)| !is_current(name, entry)).collect();
        if stale.is_empty() {
            return Ok(());
        }
        let mut blobs = ObjectReader::open(self.git())?;
        let mut paths = Vec::new();
        for (name, entry) in stale {
            fs::write(folder.join(name), blobs.read(&entry.id)?)?;
            paths.push(folder.join(name));
        }
        platform::sync_files(&paths)?;
        self.write_record(&record, &files.into_iter().map(|(name, entry)| (name, entry.id)).collect())
    }
}

/// The record of which blob each of a subfolder's files was written from.
fn mirrored(device: &str) -> String {
    format!("mirrored-{device}.json")
}
