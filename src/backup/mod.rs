//! The git export: a one-way backup in plain files that needs no brain to read.
//!
//! Commits are built from the vault's bytes and never from a working tree, so no git setting can change them.

mod changes;
mod commits;
mod exposure;
mod gitignore;
mod import;
mod repository;
mod schedule;
mod upstream;
mod vault_files;

use std::fs::File;
use std::path::PathBuf;
use std::time::Duration;

use anyhow::{Context, Result, bail};
use jiff::Timestamp;
use serde::{Deserialize, Serialize};

pub use schedule::{export_due, export_if_due, export_problem, interval, saved_job, start_schedule, stop_schedule};

use self::changes::Comparison;
use self::repository::Repository;
use self::upstream::Upstream;
use self::vault_files::VaultFiles;
use crate::home::Home;
use crate::node::Client;
use crate::report::{PeerStatus, Skipped};
use crate::store::Catalog;
use crate::vault::Folder;

/// For one transfer. A first push of a large vault over a slow line needs it.
pub const DEFAULT_TIMEOUT: Duration = Duration::from_secs(600);
/// How often to try when other devices keep pushing first.
const ATTEMPTS: usize = 3;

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
    pub warnings: Vec<String>,
}

pub fn export(home: &Home, job: &Job, timeout: Duration) -> Result<Exported> {
    let lock = lock_file(home)?;
    lock.lock()?;
    let exported = run(home, job, timeout)?;
    schedule::note_success(home, job)?;
    Ok(exported)
}

fn lock_file(home: &Home) -> Result<File> {
    // Without a vault there may be no home folder either, and that is the better message.
    Folder::open(home)?;
    home.lock_file("export.lock")
}

fn run(home: &Home, job: &Job, timeout: Duration) -> Result<Exported> {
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
    let exporter = Exporter { home, job, folder: &folder, repository: &repository };
    match &upstream {
        None => exporter.commit(None, &mut report)?,
        Some(upstream) => exporter.commit_and_push(upstream, &mut report)?,
    }
    if report.commits > 0 {
        repository.tidy();
    }
    Ok(report)
}

/// Takes in local edits, so that each has its device and time, and tells how the peers stand.
fn take_in(home: &Home) -> Result<Vec<PeerStatus>> {
    let status = Client::connect(home)?.status()?;
    if let Some(reason) = status.held {
        bail!("nothing was exported, because the brake is on: {reason}; answer it with `brain resume`");
    }
    Ok(status.peers)
}

struct Exporter<'a> {
    home: &'a Home,
    job: &'a Job,
    folder: &'a Folder,
    repository: &'a Repository,
}

impl Exporter<'_> {
    fn commit_and_push(&self, upstream: &Upstream, report: &mut Exported) -> Result<()> {
        let unpushed = || {
            let dir = self.repository.dir().display();
            format!("the backup in {dir} is up to date, but it was not pushed to {upstream}")
        };
        let mut fetched = upstream.fetch();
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
                break;
            };
            fetched = upstream.fetch();
            if attempt == ATTEMPTS || fetched.is_err() || upstream.tip()? == theirs {
                return Err(refusal.context(unpushed()));
            }
        }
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

        let vault_files = VaultFiles::gather(self.home, self.folder, repository, &tree, self.job.with_captures)?;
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
        (report.branch, report.head, report.left_out) = (repository.branch()?, head, vault_files.left_out.len());
        Ok(())
    }
}
