//! A git remote as a mailbox: a local folder with a subfolder for each device, mirrored to a ref for each device.
//!
//! Git cannot resume a transfer, so a large backlog overflows into further refs of a few megabytes each, and a round
//! that runs out of time keeps those that it finished. No commit has a parent. The refs are not branches, so a clone
//! does not download them and they start no CI run.

mod download;
mod upload;

use std::collections::BTreeMap;
use std::fs;
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};

use super::copy::{CopyName, RefDigests};
use crate::git::{self, Failure, Git, ObjectFormat, Remote, TreeEntry};
use crate::note::Hash;
use crate::state_file;

/// Below each are `FOLDER`, with its smallest files, and `FOLDER.COMMIT` for each batch of the rest.
const MAIL_REFS: &str = "refs/brain/mail/";
const COPY_REFS: &str = "refs/brain/copy/";
/// Keeps a command line short enough for Windows.
const MOST_REFS_AT_ONCE: usize = 32;
/// Our refs as the remote last had them.
const POSTED: &str = "posted.json";
/// Our front ref as it was last sent, whether or not it arrived.
const SENT: &str = "sent.json";

/// Commits by the last part of their ref.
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

/// What `git ls-remote` said. One serves for the mail and the recovery copy.
#[derive(Clone)]
pub struct RemoteRefs(String);

pub struct GitMirror {
    namespace: &'static str,
    /// For a recovery copy, the files that make the others count. They arrive last, and together.
    heads: Vec<String>,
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
        let (mail, repository) = (cache.join("mail"), cache.join("repository"));
        let mirror = Self { namespace: MAIL_REFS, heads: Vec::new(), remote, own: own.into(), mail, repository };
        fs::create_dir_all(mirror.mail.join(own)).with_context(|| format!("cannot create {}", cache.display()))?;
        Ok(mirror)
    }

    pub fn open_copy(cache: &Path, url: &str, own: CopyName) -> Result<Self> {
        Ok(Self { namespace: COPY_REFS, heads: own.heads().into(), ..Self::open(cache, url, &own.folder())? })
    }

    /// For one who only reads.
    pub fn open_copies(cache: &Path, url: &str) -> Result<Self> {
        Ok(Self { namespace: COPY_REFS, ..Self::open(cache, url, "reader")? })
    }

    pub fn dir(&self) -> &Path {
        &self.mail
    }

    /// Of the subfolders as the remote has them.
    pub fn listed_digests(&self, listed: &RemoteRefs) -> RefDigests {
        digests(&self.parse_refs(&listed.0))
    }

    /// Of the subfolders as they were fetched.
    pub fn fetched_digests(&self) -> Result<RefDigests> {
        Ok(digests(&self.refs()?))
    }

    fn files(&self, commit: &str) -> Result<BTreeMap<String, TreeEntry>> {
        let files = git::tree(self.git(), commit)?.into_iter();
        let named = files.filter_map(|(name, entry)| Some((String::from_utf8(name).ok()?, entry)));
        Ok(named.filter(|(name, entry)| is_plain_name(name) && entry.is_file()).collect())
    }

    fn refs(&self) -> Result<Refs> {
        let format = "--format=%(if:equals=commit)%(objecttype)%(then)%(objectname)%09%(refname)%(end)";
        Ok(self.parse_refs(&self.git().args(["for-each-ref", format, self.namespace]).text()?))
    }

    /// Lines of a commit, a tab and a ref.
    fn parse_refs(&self, listing: &str) -> Refs {
        let refs = listing.lines().filter_map(|line| {
            let (commit, name) = line.split_once('\t')?;
            Some((name.strip_prefix(self.namespace).filter(|name| is_plain_name(name))?.to_owned(), commit.to_owned()))
        });
        refs.collect()
    }

    /// `None` deletes a ref.
    fn set_refs<'a>(&self, refs: impl Iterator<Item = (&'a String, Option<&'a String>)>) -> Result<()> {
        let namespace = self.namespace;
        let lines = refs.map(|(name, commit)| match commit {
            Some(commit) => format!("update {namespace}{name} {commit}\n"),
            None => format!("delete {namespace}{name}\n"),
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

    fn prune(&self, spared: Option<&String>) -> Result<()> {
        self.git().args(["prune", "--expire=now"]).args(spared).run()
    }

    /// Runs `work`, and once more on a new repository if this one is damaged, or of another format than the remote.
    fn repairing<T>(&self, work: impl Fn() -> Result<T>) -> Result<T> {
        self.alone(|| work().or_else(|error| self.renew_for(error).and_then(|()| work())))
    }

    fn alone<T>(&self, work: impl FnOnce() -> Result<T>) -> Result<T> {
        // A caller that has stopped waiting may have left a call running.
        let alone = fs::File::create(self.mail.with_file_name("lock"))?;
        alone.lock()?;
        self.prepare(ObjectFormat::USUAL)?;
        work()
    }

    /// Gives the error back if a new repository would not help.
    fn renew_for(&self, error: anyhow::Error) -> Result<()> {
        let may_be_local = !matches!(error.downcast_ref(), Some(Failure::Missing | Failure::TimedOut(_)));
        let format = if ObjectFormat::caused(&error) {
            ObjectFormat::of_repository(self.git())?.other()
        } else if may_be_local && self.git().args(["fsck", "--no-dangling"]).run().is_err() {
            ObjectFormat::of_repository(self.git()).unwrap_or(ObjectFormat::USUAL)
        } else {
            return Err(error);
        };
        fs::remove_dir_all(&self.repository)?;
        self.prepare(format)
    }

    fn prepare(&self, format: ObjectFormat) -> Result<()> {
        let info = self.repository.join("info");
        if fs::metadata(info.join("attributes")).is_ok_and(|file| file.len() > 0) {
            // No other git works here, so these are from one that was killed.
            for folder in [self.repository.clone(), self.repository.join(self.namespace)] {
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

fn digests(refs: &Refs) -> RefDigests {
    let mut digests = RefDigests::new();
    for (name, commit) in refs {
        let of_ref = u64::from_le_bytes(Hash::of(format!("{name} {commit}").as_bytes()).start());
        *digests.entry(device_of(name).to_owned()).or_default() ^= of_ref;
    }
    digests
}

fn time_until(end: Instant) -> Duration {
    end.saturating_duration_since(Instant::now())
}

fn device_of(name: &str) -> &str {
    name.split_once('.').map_or(name, |(device, _)| device)
}

fn is_batch(name: &str) -> bool {
    name.contains('.')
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
