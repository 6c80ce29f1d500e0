//! A git remote as a mailbox: a local folder with a subfolder for each device, mirrored to a ref for each device.
//!
//! Git cannot resume a transfer, so a large backlog overflows into further refs of a few megabytes each, and a round
//! that runs out of time keeps those that it finished. No commit has a parent. The refs are not branches, so a clone
//! does not download them and they start no CI run.

use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};

use super::sealed::LARGEST_LETTER;
use crate::git::{self, Blobs, Entry, Failure, Git, ObjectFormat, Remote};
use crate::platform;
use crate::state_file;

/// Below this are `DEVICE`, with its smallest files, and `DEVICE.COMMIT` for each batch of the rest.
const REFS: &str = "refs/brain/mail/";
/// A device's own ref is sent whole whenever it changes.
const FRONT_BYTES: u64 = 512 << 10;
const BATCH_BYTES: u64 = 4 << 20;
/// Keeps a command line short enough for Windows.
const MOST_REFS_AT_ONCE: usize = 32;
/// Our refs as the remote last had them.
const POSTED: &str = "posted.json";
/// The place learns no name or time zone, and the same files always make the same commit.
const SIGNATURE: [(&str, &str); 3] = [("NAME", "brain"), ("EMAIL", "mail@brain.invalid"), ("DATE", "1000000000 +0000")];

/// Commits by the part of their ref after [`REFS`].
type Refs = BTreeMap<String, String>;

/// Sealed mail does not compress, and loose objects can be pruned one by one.
const CONFIG: [(&str, &str); 9] = [
    ("core.compression", "0"),
    ("pack.window", "0"),
    ("fetch.unpackLimit", "1000000"),
    ("gc.auto", "0"),
    ("core.logAllRefUpdates", "false"),
    ("core.hooksPath", "no-hooks"),
    ("core.excludesFile", ""),
    ("core.splitIndex", "false"),
    ("i18n.commitEncoding", "UTF-8"),
];

pub struct GitMirror {
    remote: Remote,
    own: String,
    mail: PathBuf,
    /// Disposable.
    repository: PathBuf,
}

impl GitMirror {
    /// Runs no git, so a missing one shows as a failed exchange.
    pub fn open(cache: &Path, url: &str, own: &str) -> Result<Self> {
        ensure!(is_plain_name(own) && !is_batch(own), "{own:?} cannot name a mailbox folder");
        let (remote, cache) = (Remote::new(url)?, std::path::absolute(cache)?);
        let mirror = Self { remote, own: own.into(), mail: cache.join("mail"), repository: cache.join("repository") };
        fs::create_dir_all(mirror.mail.join(own)).with_context(|| format!("cannot create {}", cache.display()))?;
        Ok(mirror)
    }

    pub fn dir(&self) -> &Path {
        &self.mail
    }

    /// Makes the other devices' subfolders equal to their refs. Of a backlog that takes too long, it brings a part.
    pub fn fetch(&self, deadline: Duration) -> Result<()> {
        let end = Instant::now() + deadline;
        self.repairing(|| self.download(end))
            .with_context(|| format!("cannot collect mail from {0} (try `git ls-remote {0}`)", self.remote))
    }

    /// Makes our ref equal to our subfolder. Pushes nothing if the remote had just that when we last spoke.
    pub fn publish(&self, deadline: Duration) -> Result<()> {
        let end = Instant::now() + deadline;
        self.repairing(|| self.upload(end))
            .with_context(|| format!("cannot leave mail at {} (check that you may push to it)", self.remote))
    }

    /// Shows that mail can be left and taken back, with a ref that holds none.
    pub fn try_pushing(&self, deadline: Duration) -> Result<()> {
        let (end, trial) = (Instant::now() + deadline, format!("{REFS}{}.trial", self.own));
        let push_and_delete = || {
            self.push([format!("+{}:{trial}", self.commit(&[])?)], end)?;
            self.push([format!(":{trial}")], end)
        };
        self.repairing(push_and_delete).context("it can be read, but not written (check that you may push to it)")
    }

    fn push(&self, refspecs: impl IntoIterator<Item = String>, end: Instant) -> Result<()> {
        let push = self.git().args(["push", "--quiet", "--no-signed", "--recurse-submodules=no", "--"]);
        push.args([self.remote.as_str()]).args(refspecs).deadline(time_until(end)).run()
    }

    fn download(&self, end: Instant) -> Result<()> {
        let list = self.git().args(["ls-remote", "--refs", "--", self.remote.as_str(), &format!("{REFS}*")]);
        let listed = parse_refs(&list.deadline(time_until(end)).text()?);
        let (posted, theirs): (Refs, Refs) = listed.into_iter().partition(|(name, _)| device_of(name) == self.own);
        self.write_record(POSTED, &posted)?;
        let held = self.refs()?;
        let gone: Vec<_> =
            held.keys().filter(|name| device_of(name) != self.own && !theirs.contains_key(*name)).collect();
        let lacking = theirs.keys().filter(|name| held.get(*name) != theirs.get(*name));
        let (batches, fronts): (Vec<_>, Vec<_>) = lacking.partition(|name| is_batch(name));

        let fetch = |names: &[&String], end| {
            // As a pattern, a ref that has just been withdrawn is no error.
            let pattern = |name: &&String| match is_batch(name) {
                true => format!("+{REFS}{name}*:{REFS}{name}*"),
                false => format!("+{REFS}*{name}:{REFS}*{name}"),
            };
            let git = self.git().args(["fetch", "--quiet", "--no-tags", "--no-recurse-submodules", "--"]);
            git.args([self.remote.as_str()]).args(names.iter().map(pattern)).deadline(time_until(end)).run()
        };
        fronts.chunks(MOST_REFS_AT_ONCE).try_for_each(|names| fetch(names, end))?;
        // Time is left for writing the files, so that notes do not wait for the last attachment.
        let end = end - time_until(end) / 5;
        for names in growing(&batches) {
            match fetch(names, end) {
                Err(error) if matches!(error.downcast_ref(), Some(Failure::TimedOut(_))) => break,
                outcome => outcome?,
            }
        }
        self.set_refs(gone.iter().map(|name| (*name, None)))?;

        let refs = self.refs()?;
        let devices: BTreeSet<_> = refs.keys().map(|name| device_of(name)).chain([self.own.as_str()]).collect();
        for device in devices.iter().filter(|device| **device != self.own) {
            self.mirror(device, &refs)?;
        }
        remove_others(&self.mail, |name| devices.contains(name))?;
        if refs == held { Ok(()) } else { self.prune() }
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

        let record = format!("mirrored-{device}.json");
        let written = self.read_record(&record);
        let is_current = |name: &str, entry: &Entry| {
            written.get(name) == Some(&entry.id) && fs::metadata(folder.join(name)).is_ok_and(|f| f.len() == entry.size)
        };
        let stale: Vec<_> = files.iter().filter(|(name, entry)| !is_current(name, entry)).collect();
        if stale.is_empty() {
            return Ok(());
        }
        let mut blobs = Blobs::open(self.git())?;
        let mut paths = Vec::new();
        for (name, entry) in stale {
            fs::write(folder.join(name), blobs.read(&entry.id)?)?;
            paths.push(folder.join(name));
        }
        platform::sync_files(&paths)?;
        self.write_record(&record, &files.into_iter().map(|(name, entry)| (name, entry.id)).collect())
    }

    fn upload(&self, end: Instant) -> Result<()> {
        let (wanted, mut posted) = (self.pack()?, self.read_record(POSTED));
        let names: BTreeSet<_> = wanted.keys().chain(posted.keys()).cloned().collect();
        let differing = names.iter().filter(|name| wanted.get(*name) != posted.get(*name));
        let (batches, first): (Vec<_>, Vec<_>) =
            differing.partition(|name| is_batch(name) && wanted.contains_key(*name));
        for names in first.chunks(MOST_REFS_AT_ONCE).chain(growing(&batches)) {
            let refspec = |name: &&String| match wanted.get(*name) {
                Some(commit) => format!("+{commit}:{REFS}{name}"),
                None => format!(":{REFS}{name}"),
            };
            self.push(names.iter().map(refspec), end)?;
            for &name in names {
                posted.remove(name);
                posted.extend(wanted.get(name).map(|commit| (name.clone(), commit.clone())));
            }
            self.write_record(POSTED, &posted)?;
        }
        Ok(())
    }

    /// Commits our subfolder, and returns the refs that hold it. A batch stays for as long as all its files do.
    fn pack(&self) -> Result<Refs> {
        let folder = self.mail.join(&self.own);
        fs::create_dir_all(&folder)?;
        self.git_in(&folder).env("GIT_WORK_TREE", ".").args(["add", "--all"]).run()?;
        let mut loose = self.files(&self.git().args(["write-tree"]).text()?)?;
        let (mut before, mut refs) = (self.refs()?, Refs::new());
        before.retain(|name, _| device_of(name) == self.own);
        for (name, commit) in before.iter().filter(|(name, _)| is_batch(name)) {
            let batch = self.files(commit)?;
            if batch.iter().all(|(name, entry)| loose.get(name) == Some(entry)) {
                loose.retain(|name, _| !batch.contains_key(name));
                refs.insert(name.clone(), commit.clone());
            }
        }

        let mut loose: Vec<_> = loose.into_iter().collect();
        loose.sort_by_key(|(_, entry)| entry.size);
        let (front, mut rest) = loose.split_at(fitting(&loose, FRONT_BYTES));
        refs.insert(self.own.clone(), self.commit(front)?);
        while !rest.is_empty() {
            let (batch, later) = rest.split_at(fitting(rest, BATCH_BYTES).max(1));
            let commit = self.commit(batch)?;
            refs.insert(format!("{}.{commit}", self.own), commit);
            rest = later;
        }
        if refs != before {
            let names: BTreeSet<_> = refs.keys().chain(before.keys()).collect();
            self.set_refs(names.into_iter().map(|name| (name, refs.get(name))))?;
            self.prune()?;
        }
        Ok(refs)
    }

    fn commit(&self, files: &[(String, Entry)]) -> Result<String> {
        let tree = self.git().args(["mktree"]).feed(|input| {
            files.iter().try_for_each(|(name, entry)| Ok(writeln!(input, "{} blob {}\t{name}", entry.mode, entry.id)?))
        })?;
        let mut commit = self.git().args(["commit-tree", "--no-gpg-sign", "-m", "mail", str::from_utf8(&tree)?.trim()]);
        for (field, value) in SIGNATURE {
            commit = commit.env(&format!("GIT_AUTHOR_{field}"), value).env(&format!("GIT_COMMITTER_{field}"), value);
        }
        commit.text()
    }

    fn files(&self, commit: &str) -> Result<BTreeMap<String, Entry>> {
        let files = git::tree(self.git(), commit)?.into_iter();
        let named = files.filter_map(|(name, entry)| Some((String::from_utf8(name).ok()?, entry)));
        Ok(named.filter(|(name, entry)| is_plain_name(name) && entry.is_file()).collect())
    }

    fn refs(&self) -> Result<Refs> {
        let format = "--format=%(if:equals=commit)%(objecttype)%(then)%(objectname)%09%(refname)%(end)";
        Ok(parse_refs(&self.git().args(["for-each-ref", format, REFS]).text()?))
    }

    /// `None` deletes a ref.
    fn set_refs<'a>(&self, refs: impl Iterator<Item = (&'a String, Option<&'a String>)>) -> Result<()> {
        let lines = refs.map(|(name, commit)| match commit {
            Some(commit) => format!("update {REFS}{name} {commit}\n"),
            None => format!("delete {REFS}{name}\n"),
        });
        let lines: String = lines.collect();
        if !lines.is_empty() {
            self.git().args(["update-ref", "--stdin"]).feed(|input| Ok(input.write_all(lines.as_bytes())?))?;
        }
        Ok(())
    }

    /// A record that is lost only costs doing its work again.
    fn read_record(&self, record: &str) -> BTreeMap<String, String> {
        state_file::read_if_sound(&self.repository.join(record)).unwrap_or_default()
    }

    fn write_record(&self, record: &str, ids: &BTreeMap<String, String>) -> Result<()> {
        state_file::write(&self.repository.join(record), ids)
    }

    fn prune(&self) -> Result<()> {
        self.git().args(["prune", "--expire=now"]).run()
    }

    /// Runs `work`, and once more on a new repository if this one is damaged, or of another format than the remote.
    fn repairing(&self, work: impl Fn() -> Result<()>) -> Result<()> {
        // A caller that has stopped waiting may have left a call running.
        let alone = fs::File::create(self.mail.with_file_name("lock"))?;
        alone.lock()?;
        self.prepare(ObjectFormat::USUAL)?;
        let Err(error) = work() else { return Ok(()) };
        let may_be_local = !matches!(error.downcast_ref(), Some(Failure::Missing | Failure::TimedOut(_)));
        let format = if ObjectFormat::caused(&error) {
            ObjectFormat::of_repository(self.git())?.other()
        } else if may_be_local && self.git().args(["fsck", "--no-dangling"]).run().is_err() {
            ObjectFormat::of_repository(self.git()).unwrap_or(ObjectFormat::USUAL)
        } else {
            return Err(error);
        };
        fs::remove_dir_all(&self.repository)?;
        self.prepare(format)?;
        work()
    }

    fn prepare(&self, format: ObjectFormat) -> Result<()> {
        let info = self.repository.join("info");
        if fs::metadata(info.join("attributes")).is_ok_and(|file| file.len() > 0) {
            // No other git works here, so these are from one that was killed.
            for folder in [self.repository.clone(), self.repository.join(REFS)] {
                remove_others(&folder, |name| !name.ends_with(".lock"))?;
            }
            return Ok(());
        }
        let _ = fs::remove_dir_all(&self.repository);
        fs::create_dir_all(&info)?;
        Git::at(&self.repository).args(["init", "--quiet", "--bare", "--template=", &format.init_option()]).run()?;
        fs::write(info.join("exclude"), ".*\n")?;
        Ok(fs::write(info.join("attributes"), format!("{}\n", git::VERBATIM))?)
    }

    fn git(&self) -> Git {
        self.git_in(&self.repository)
    }

    fn git_in(&self, dir: &Path) -> Git {
        let git = Git::at(dir).env("GIT_DIR", dunce::simplified(&self.repository));
        CONFIG.into_iter().fold(git, |git, (key, value)| git.config(key, value))
    }
}

fn time_until(end: Instant) -> Duration {
    end.saturating_duration_since(Instant::now())
}

/// Lines of a commit, a tab and a ref.
fn parse_refs(listing: &str) -> Refs {
    let refs = listing.lines().filter_map(|line| {
        let (commit, name) = line.split_once('\t')?;
        Some((name.strip_prefix(REFS).filter(|name| is_plain_name(name))?.to_owned(), commit.to_owned()))
    });
    refs.collect()
}

fn device_of(name: &str) -> &str {
    name.split_once('.').map_or(name, |(device, _)| device)
}

fn is_batch(name: &str) -> bool {
    name.contains('.')
}

/// How many of the first files fit in `bytes`.
fn fitting(files: &[(String, Entry)], bytes: u64) -> usize {
    let left = files.iter().scan(bytes, |left, (_, entry)| left.checked_sub(entry.size).inspect(|rest| *left = *rest));
    left.count()
}

/// One item, then two, then four: a slow line finishes something, and a fast one needs few connections.
fn growing<T>(mut items: &[T]) -> impl Iterator<Item = &[T]> {
    let sizes = std::iter::successors(Some(1), |size| Some(MOST_REFS_AT_ONCE.min(size * 2)));
    sizes.map_while(move |size| items.split_off(..size.min(items.len())).filter(|part| !part.is_empty()))
}

fn is_plain_name(name: &str) -> bool {
    let is_plain = |byte: u8| byte.is_ascii_alphanumeric() || b"-_.".contains(&byte);
    (1..=200).contains(&name.len()) && !name.starts_with('.') && name.bytes().all(is_plain)
}

fn remove_others(folder: &Path, keep: impl Fn(&str) -> bool) -> Result<()> {
    for entry in fs::read_dir(folder).into_iter().flatten() {
        let entry = entry?;
        if !keep(&entry.file_name().to_string_lossy()) {
            let path = entry.path();
            let removed = if entry.file_type()?.is_dir() { fs::remove_dir_all(&path) } else { fs::remove_file(&path) };
            removed.with_context(|| format!("cannot remove {}", path.display()))?;
        }
    }
    Ok(())
}

#[cfg(test)]
mod tests;
