//! A git remote as a mailbox: a local folder with a subfolder for each device, mirrored to a ref for each device.
//!
//! The refs are not branches, so a clone does not download them and they start no CI run.

use std::collections::BTreeMap;
use std::fs;
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};

use crate::git::{self, Blobs, Failure, Git, Remote, Tree};
use crate::platform;

const REFS: &str = "refs/brain/mail/";
/// Far above any letter. A larger file is not ours.
const LARGEST_FILE: u64 = 64 << 20;
/// Below this, sending the whole backlog again costs less than keeping a parent commit.
const WORTH_A_PARENT: u64 = 1 << 20;
/// What a commit and its tree are taken to weigh.
const COMMIT_WEIGHT: u64 = 4096;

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

/// Only the process that owns the replica may use one.
pub struct GitPlace {
    remote: Remote,
    own: String,
    mail: PathBuf,
    /// Disposable. Its refs are what the remote last had.
    repository: PathBuf,
}

impl GitPlace {
    /// Runs no git, so a missing one shows as a failed exchange.
    pub fn open(cache: &Path, url: &str, own: &str) -> Result<Self> {
        ensure!(is_plain_name(own), "{own:?} cannot name a mailbox folder");
        let (remote, cache) = (Remote::new(url)?, std::path::absolute(cache)?);
        let place = Self { remote, own: own.into(), mail: cache.join("mail"), repository: cache.join("repository") };
        fs::create_dir_all(place.mail.join(own)).with_context(|| format!("cannot create {}", cache.display()))?;
        Ok(place)
    }

    pub fn dir(&self) -> &Path {
        &self.mail
    }

    /// Makes the other devices' subfolders equal to their refs.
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

    fn download(&self, end: Instant) -> Result<()> {
        let before = self.tips()?;
        let fetch = self.git().args(["fetch", "--quiet", "--prune", "--no-tags", "--no-recurse-submodules", "--"]);
        let fetch = fetch.args([self.remote.as_str(), &format!("+{REFS}*:{REFS}*")]);
        fetch.deadline(end.saturating_duration_since(Instant::now())).run()?;
        let tips = self.tips()?;
        for (device, tip) in tips.iter().filter(|(device, _)| **device != self.own) {
            self.mirror(device, tip)?;
        }
        remove_others(&self.mail, |name| name == self.own || tips.contains_key(name))?;
        if tips != before {
            self.prune()?;
        }
        Ok(())
    }

    /// Anyone who can push may have written the commit, so only flat, plainly named files are taken from it.
    fn mirror(&self, device: &str, tip: &str) -> Result<()> {
        let files = git::tree(self.git(), tip)?.into_iter();
        let files: BTreeMap<_, _> = files
            .filter_map(|(name, entry)| Some((String::from_utf8(name).ok()?, entry)))
            .filter(|(name, entry)| is_plain_name(name) && entry.is_file() && entry.size <= LARGEST_FILE)
            .collect();
        let folder = self.mail.join(device);
        fs::create_dir_all(&folder)?;
        remove_others(&folder, |name| files.contains_key(name))?;

        let record = self.repository.join(format!("mirrored-{device}"));
        let written: BTreeMap<String, String> =
            fs::read(&record).ok().and_then(|json| serde_json::from_slice(&json).ok()).unwrap_or_default();
        let is_current = |name: &str, entry: &git::Entry| {
            written.get(name) == Some(&entry.id) && fs::metadata(folder.join(name)).is_ok_and(|f| f.len() == entry.size)
        };
        let stale: Vec<_> = files.iter().filter(|(name, entry)| !is_current(name, entry)).collect();
        if stale.is_empty() {
            return Ok(());
        }
        let mut blobs = Blobs::open(self.git())?;
        for (name, entry) in stale {
            platform::replace_file(&folder.join(name), &blobs.read(&entry.id)?)?;
        }
        let ids: BTreeMap<_, _> = files.iter().map(|(name, entry)| (name, &entry.id)).collect();
        Ok(fs::write(record, serde_json::to_vec(&ids)?)?)
    }

    fn upload(&self, end: Instant) -> Result<()> {
        let folder = self.mail.join(&self.own);
        fs::create_dir_all(&folder)?;
        self.git_in(&folder).env("GIT_WORK_TREE", ".").args(["add", "--all"]).run()?;
        let tree = self.git().args(["write-tree"]).text()?;
        let files = git::tree(self.git(), &tree)?;

        let mut commit = self.git().args(["commit-tree", "--no-gpg-sign", &tree]);
        let mut dead_weight = 0;
        if let Some(tip) = self.tips()?.get(&self.own) {
            let posted = git::tree(self.git(), tip)?;
            if posted == files {
                return Ok(());
            }
            let message = self.git().args(["cat-file", "commit", tip]).text()?;
            let so_far = message.rsplit(' ').next().and_then(|weight| weight.parse().ok());
            if let Some(weight) = so_far.and_then(|so_far| weight_with_parent(&posted, &files, so_far)) {
                (commit, dead_weight) = (commit.args(["-p", tip]), weight);
            }
        }
        // The place is not to learn the user's name or time zone.
        let now = format!("{} +0000", jiff::Timestamp::now().as_second());
        for role in ["AUTHOR", "COMMITTER"] {
            for (field, value) in [("NAME", "brain"), ("EMAIL", "mail@brain.invalid"), ("DATE", &now)] {
                commit = commit.env(&format!("GIT_{role}_{field}"), value);
            }
        }
        let commit = commit.args(["-m", &format!("mail {dead_weight}")]).text()?;

        let own_ref = format!("{REFS}{}", self.own);
        let push = self.git().args(["push", "--quiet", "--no-signed", "--recurse-submodules=no", "--"]);
        let push = push.args([self.remote.as_str(), &format!("+{commit}:{own_ref}")]);
        push.deadline(end.saturating_duration_since(Instant::now())).run()?;
        self.git().args(["update-ref", &own_ref, &commit]).run()?;
        self.prune()
    }

    /// Each device's commit.
    fn tips(&self) -> Result<BTreeMap<String, String>> {
        let refs = self.git().args(["for-each-ref", "--format=%(objecttype) %(objectname) %(refname)", REFS]).text()?;
        let tips = refs.lines().filter_map(|line| {
            let (commit, name) = line.strip_prefix("commit ")?.split_once(' ')?;
            let device = name.strip_prefix(REFS).filter(|device| is_plain_name(device))?;
            Some((device.to_owned(), commit.to_owned()))
        });
        Ok(tips.collect())
    }

    fn prune(&self) -> Result<()> {
        self.git().args(["prune", "--expire=now"]).run()
    }

    /// Runs `work`, and once more on a new repository if a crash has damaged this one.
    fn repairing(&self, work: impl Fn() -> Result<()>) -> Result<()> {
        self.prepare()?;
        let Err(error) = work() else { return Ok(()) };
        let may_be_local = !matches!(error.downcast_ref(), Some(Failure::Missing | Failure::TimedOut(_)));
        if may_be_local && self.git().args(["fsck", "--no-dangling"]).run().is_err() {
            fs::remove_dir_all(&self.repository)?;
            self.prepare()?;
            return work();
        }
        Err(error)
    }

    fn prepare(&self) -> Result<()> {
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
        Git::at(&self.repository).args(["init", "--quiet", "--bare", "--template="]).run()?;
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

/// Git sends a commit without a parent whole, so a large backlog would travel again with each new letter.
/// Such a backlog keeps its parent, until the mail that only history holds would pass a quarter of it.
/// Returns the weight of that mail, or `None` to start afresh.
fn weight_with_parent(posted: &Tree, files: &Tree, so_far: u64) -> Option<u64> {
    let weigh = |stays: bool| -> u64 {
        let chosen = posted.iter().filter(|(name, entry)| (files.get(*name) == Some(entry)) == stays);
        chosen.map(|(_, entry)| entry.size).sum()
    };
    let (kept, dead) = (weigh(true), so_far.saturating_add(weigh(false) + COMMIT_WEIGHT));
    (kept >= WORTH_A_PARENT && dead <= kept / 4).then_some(dead)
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
mod tests {
    use super::*;
    use crate::git::tests::git;

    const AMPLE: Duration = Duration::from_secs(90);

    struct Pair {
        remote: PathBuf,
        sender: GitPlace,
        reader: GitPlace,
        _root: tempfile::TempDir,
    }

    impl Pair {
        fn new() -> Self {
            let root = tempfile::tempdir().unwrap();
            git(root.path(), &["init", "--bare", "remote.git"]);
            let remote = root.path().join("remote.git");
            let open = |own| GitPlace::open(&root.path().join(own), remote.to_str().unwrap(), own).unwrap();
            Self { sender: open("aa"), reader: open("bb"), remote, _root: root }
        }

        fn post(&self, name: &str, bytes: &[u8]) {
            fs::write(self.sender.dir().join("aa").join(name), bytes).unwrap();
            self.sender.publish(AMPLE).unwrap();
        }

        fn withdraw(&self, name: &str) {
            fs::remove_file(self.sender.dir().join("aa").join(name)).unwrap();
            self.sender.publish(AMPLE).unwrap();
        }

        fn collect(&self) -> BTreeMap<String, Vec<u8>> {
            self.reader.fetch(AMPLE).unwrap();
            let files = fs::read_dir(self.reader.dir().join("aa")).into_iter().flatten().flatten();
            files.map(|file| (file.file_name().into_string().unwrap(), fs::read(file.path()).unwrap())).collect()
        }

        fn commits(&self) -> usize {
            git(&self.remote, &["--git-dir=.", "rev-list", "--all"]).lines().count()
        }
    }

    fn only(name: &str, bytes: &[u8]) -> BTreeMap<String, Vec<u8>> {
        [(name.to_owned(), bytes.to_vec())].into()
    }

    #[test]
    fn the_reader_sees_what_the_sender_holds_and_no_history_stays() {
        let pair = Pair::new();
        assert!(pair.collect().is_empty());
        pair.post("one", b"a\r\nb\n");
        assert_eq!(pair.collect(), only("one", b"a\r\nb\n"));
        pair.post("one", b"c\r\nd\n");
        assert_eq!(pair.collect(), only("one", b"c\r\nd\n"));
        pair.withdraw("one");
        assert!(pair.collect().is_empty());
        assert_eq!(pair.commits(), 1);
    }

    #[test]
    fn an_unchanged_folder_is_pushed_only_if_the_remote_lost_it() {
        let pair = Pair::new();
        pair.post("one", b"1");
        git(&pair.remote, &["--git-dir=.", "update-ref", "-d", "refs/brain/mail/aa"]);
        pair.sender.publish(AMPLE).unwrap();
        assert_eq!(pair.commits(), 0);
        pair.sender.fetch(AMPLE).unwrap();
        pair.sender.publish(AMPLE).unwrap();
        assert_eq!(pair.collect(), only("one", b"1"));
    }

    #[test]
    fn a_large_backlog_keeps_its_parent_until_it_is_withdrawn() {
        let pair = Pair::new();
        pair.post("large", &vec![7; 2 << 20]);
        pair.post("small", b"1");
        assert_eq!((pair.commits(), pair.collect().len()), (2, 2));
        pair.withdraw("large");
        assert_eq!((pair.commits(), pair.collect()), (1, only("small", b"1")));
    }

    #[test]
    fn what_a_crash_leaves_behind_is_repaired() {
        let pair = Pair::new();
        pair.post("one", b"1");
        pair.collect();
        fs::write(pair.sender.repository.join("index.lock"), "").unwrap();
        pair.post("one", b"22");
        fs::write(pair.sender.repository.join("index"), "torn").unwrap();
        fs::write(pair.reader.repository.join("HEAD"), "").unwrap();
        pair.post("one", b"333");
        assert_eq!(pair.collect(), only("one", b"333"));
        fs::write(pair.reader.dir().join("aa/one"), "").unwrap();
        assert_eq!(pair.collect(), only("one", b"333"));
    }

    #[test]
    fn only_flat_plain_files_are_taken() {
        let pair = Pair::new();
        fs::create_dir(pair.sender.dir().join("aa/deep")).unwrap();
        pair.post("deep/file", b"no");
        pair.post("odd name", b"no");
        pair.post("one", b"1");
        assert_eq!(pair.collect(), only("one", b"1"));
    }
}
