//! The git export: a one-way backup in plain files that needs no brain to read.
//!
//! Commits are built from the vault's bytes and never from a working tree, so no git setting can change them.

mod changes;
mod commits;
mod exposure;
mod gitignore;
mod import;
mod oversize;
mod rehash;
mod repository;
mod schedule;
mod slim;
mod upstream;
mod vault_files;

use std::fs::File;
use std::path::PathBuf;
use std::time::Duration;

use anyhow::{Context, Result, bail};
use jiff::Timestamp;
use serde::{Deserialize, Serialize};

pub use schedule::{
    export_due, export_if_due, export_problem, interval, saved_job, schedule, start_schedule, stop_schedule,
};

use self::changes::Comparison;
use self::repository::Repository;
use self::slim::Slimmed;
use self::upstream::Upstream;
use self::vault_files::{Selection, VaultFiles};
use crate::git::ObjectFormat;
use crate::home::Home;
use crate::node::{Client, requests};
use crate::report::{PeerStatus, Skipped};
use crate::store::Catalog;
use crate::vault::Folder;

/// For one transfer. A first push of a large vault over a slow line needs it.
pub const DEFAULT_TIMEOUT: Duration = Duration::from_secs(600);
/// How often to try when other devices keep pushing first.
const ATTEMPTS: usize = 3;
/// Below this stay the commits that were pushed without their largest files.
const UNPUSHED: &str = "refs/brain/unpushed";

/// Whether to offer the remote a file of a size that it has refused before. That costs an upload of it.
#[derive(Clone, Copy, PartialEq)]
enum LargeFiles {
    TryAgain,
    Skip,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct Job {
    pub dir: PathBuf,
    pub remote: Option<String>,
    pub with_captures: bool,
    pub allow_secrets: bool,
    pub allow_public: bool,
}

/// Its JSON form is promised.
#[derive(Debug, Default, Serialize)]
pub struct Exported {
    pub dir: PathBuf,
    pub branch: String,
    /// The branch's newest commit, if it has one.
    pub head: Option<String>,
    pub commits: usize,
    /// Files added, changed or deleted.
    pub changed: usize,
    pub remote: Option<String>,
    pub pushed: bool,
    /// Files that `.gitignore` names, and captured conversations.
    pub left_out: usize,
    /// Where the backup is not equal to this vault, and why.
    pub skipped: Vec<Skipped>,
    /// Those of the skipped files that the remote refuses for their size.
    pub too_large: Vec<String>,
    pub warnings: Vec<String>,
}

impl Exported {
    fn skip_as_too_large(&mut self, path: String) {
        if !self.too_large.contains(&path) {
            // First, since only the first few are printed.
            self.skipped.insert(self.too_large.len(), Skipped { path: path.clone(), reason: oversize::REASON.into() });
            self.too_large.push(path);
        }
    }
}

pub fn export(home: &Home, job: &Job, timeout: Duration) -> Result<Exported> {
    let lock = lock_file(home)?;
    lock.lock()?;
    let exported = run(home, job, timeout, LargeFiles::TryAgain)?;
    schedule::note_success(home, job)?;
    Ok(exported)
}

fn lock_file(home: &Home) -> Result<File> {
    // Without a vault there may be no home folder either, and that is the better message.
    Folder::open(home)?;
    home.lock_file("export.lock")
}

fn run(home: &Home, job: &Job, timeout: Duration, large_files: LargeFiles) -> Result<Exported> {
    let folder = Folder::open(home)?;
    let remote = job.remote.as_deref();
    remote.map(crate::git::Remote::new).transpose()?;
    take_in(home)?;
    let repository = Repository::open(&job.dir, folder.root())?;
    let upstream = remote.map(|remote| Upstream::new(&repository, remote, timeout)).transpose()?;
    let mut report = Exported {
        dir: repository.dir().to_owned(),
        remote: upstream.as_ref().map(ToString::to_string),
        ..Exported::default()
    };
    let limit = upstream.as_ref().and_then(|upstream| oversize::known_limit(home, upstream));
    let selection = Selection { captures: job.with_captures, limit: limit.filter(|_| large_files == LargeFiles::Skip) };
    let exporter = Exporter { home, job, selection, folder: &folder, repository: &repository };
    match &upstream {
        None => exporter.commit(None, &mut report)?,
        Some(upstream) => exporter.commit_and_push(upstream, &mut report).or_else(|error| {
            if !ObjectFormat::caused(&error) {
                return Err(error);
            }
            rehash::to_other_format(&repository)?;
            exporter.commit_and_push(upstream, &mut report)
        })?,
    }
    if report.commits > 0 {
        repository.tidy();
    }
    Ok(report)
}

/// Takes in local edits, so that each has its device and time, and tells how the peers stand.
fn take_in(home: &Home) -> Result<Vec<PeerStatus>> {
    let status = Client::connect(home)?.ask(requests::GetStatus)?;
    if let Some(reason) = status.held {
        bail!("nothing was exported, because the brake is on: {reason}; answer it with `brain resume`");
    }
    Ok(status.peers)
}

struct Exporter<'a> {
    home: &'a Home,
    job: &'a Job,
    selection: Selection,
    folder: &'a Folder,
    repository: &'a Repository,
}

impl Exporter<'_> {
    fn commit_and_push(&self, upstream: &Upstream, report: &mut Exported) -> Result<()> {
        let unpushed = || {
            let dir = self.repository.dir().display();
            format!("the backup in {dir} is up to date, but it was not pushed to {upstream}")
        };
        let (before, mut fetched) = (self.repository.head()?, upstream.fetch());
        // A new repository is to continue the remote's history, so it gets the remote's format before its first commit.
        if before.is_none() && fetched.as_ref().is_err_and(ObjectFormat::caused) {
            return fetched;
        }
        for attempt in 1.. {
            // A dead remote does not stop the local backup.
            self.commit(Some(upstream), report)?;
            fetched.with_context(unpushed)?;
            let theirs = upstream.tip()?;
            let Some(head) = report.head.as_ref().filter(|head| Some(*head) != theirs.as_ref()) else { break };
            if !self.job.allow_public {
                upstream.refuse_if_public().with_context(unpushed)?;
            }
            let Err(refusal) = upstream.push(head) else {
                report.pushed = true;
                return oversize::note_limit(self.home, upstream, self.selection.limit);
            };
            fetched = upstream.fetch();
            if fetched.is_ok() && upstream.tip()? == theirs {
                let slimmed = oversize::push_smaller(self.home, self.repository, upstream, head, refusal);
                let slimmed = slimmed.with_context(unpushed)?;
                report.pushed = Some(&slimmed.head) != theirs.as_ref();
                return self.follow(slimmed, before.as_deref(), report);
            }
            if attempt == ATTEMPTS || fetched.is_err() {
                return Err(refusal.context(unpushed()));
            }
        }
        Ok(())
    }

    /// Moves the branch to what the remote took in its place. `before` is where it stood when this export began.
    fn follow(&self, slimmed: Slimmed, before: Option<&str>, report: &mut Exported) -> Result<()> {
        let (repository, refused) = (self.repository, report.head.take());
        let (old, new) = (repository.tree(before)?, repository.tree(refused.as_deref())?);
        // An earlier commit may be the last place that has the file.
        let kept = before.filter(|before| slimmed.replaced.contains_key(*before));
        let kept = kept.map(|before| (format!("{UNPUSHED}/{before:.12}"), before));
        kept.iter().try_for_each(|(name, commit)| repository.git().args(["update-ref", name, commit]).run())?;
        report.warnings = repository.advance(refused.as_deref(), &slimmed.head)?.into_iter().collect();
        report.warnings.extend(kept.map(|(name, _)| {
            format!("Earlier commits were pushed without what is too large. They are kept whole as {name}.")
        }));
        for git_path in &slimmed.paths {
            report.changed = report.changed.saturating_sub((old.get(git_path) != new.get(git_path)).into());
            let in_vault = repository.note_at(git_path).map(String::from);
            report.skip_as_too_large(in_vault.unwrap_or_else(|| String::from_utf8_lossy(git_path).into_owned()));
        }
        report.commits = if report.changed == 0 { 0 } else { report.commits };
        report.head = Some(slimmed.head);
        Ok(())
    }

    /// Moves the branch to a commit that has the vault's files, and all that the remote is known to have behind it.
    fn commit(&self, upstream: Option<&Upstream>, report: &mut Exported) -> Result<()> {
        let repository = self.repository;
        // Again, since a fetch can take minutes.
        let peers = take_in(self.home)?;
        let catalog = Catalog::open(self.home)?;
        let (ours, theirs) = (repository.head()?, upstream.map(Upstream::tip).transpose()?.flatten());
        let base = commits::merge_histories(repository, ours.as_deref(), theirs.as_deref(), catalog.device())?;
        let tree = repository.tree(base.as_deref())?;
        exposure::refuse_if_encrypted(repository, &tree)?;

        let vault_files = VaultFiles::gather(self.home, self.folder, repository, &tree, self.selection)?;
        let comparison = Comparison { repository, folder: self.folder, catalog: &catalog, peers: &peers };
        let (changes, skipped) = comparison.changes(&vault_files, base.as_deref(), &tree)?;
        let (head, commits) = commits::record(repository, base, &changes, catalog.device(), Timestamp::now())?;

        if let Some(head) = head.as_deref().filter(|_| upstream.is_some() && !self.job.allow_secrets) {
            // Before the branch moves: a commit that holds a credential would stand in the way of every later push.
            exposure::refuse_credentials(repository, head, theirs.as_deref())?;
        }
        vault_files.save(self.home)?;
        if let Some(head) = &head {
            report.warnings = repository.advance(ours.as_deref(), head)?.into_iter().collect();
        }
        report.commits += commits;
        report.changed += changes.len();
        report.skipped = [vault_files.unknown, skipped].concat();
        report.too_large.clear();
        vault_files.too_large.iter().for_each(|path| report.skip_as_too_large(path.to_string()));
        (report.branch, report.head, report.left_out) = (repository.branch()?, head, vault_files.left_out.len());
        Ok(())
    }
}
