//! Brings another device's work into this clone if that costs nothing here, and else into a worktree beside it.

use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::{Context, Result, bail, ensure};
use serde::Serialize;

use super::checkout::{self, Checkout, REPLACED};
use super::records::{self, CloneRecord, Delivery, Records};
use super::repository::Repository;
use super::snapshot::{Header, Snapshot};
use super::work::{Status, Work};
use crate::git::Remote;
use crate::home::Home;
use crate::memory::main_folder;
use crate::net::{NetworkMode, NetworkSettings};
use crate::note::Hash;

const FETCH_DEADLINE: Duration = Duration::from_secs(60);
/// How many trips back a clone may have stayed as it was, and still be brought up to date in place.
const LONGEST_LINEAGE: usize = 20;

#[derive(Clone, Copy, PartialEq, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Place {
    None,
    Applied,
    Worktree,
}

pub struct Brought {
    pub place: Place,
    /// The top of the clone that has the work.
    pub folder: PathBuf,
    pub branch: Option<String>,
    /// The files that were written or removed. `None` if it was here already.
    pub paths: Option<Vec<String>>,
    /// Why it went into a worktree.
    pub cause: Option<String>,
}

struct Bringing<'a> {
    home: &'a Home,
    snapshot: &'a Snapshot,
    header: &'a Header,
    /// The snapshot's own fingerprint, after those that it has gone on from.
    lineage: Vec<Hash>,
}

pub fn bring(home: &Home, cwd: &Path, snapshot: &Snapshot) -> Result<Brought> {
    let header = snapshot.checked_header()?;
    let mut lineage = [header.lineage.as_slice(), &[header.work.fingerprint()]].concat();
    lineage.drain(..lineage.len().saturating_sub(LONGEST_LINEAGE));
    let (bringing, clone) = (Bringing { home, snapshot, header, lineage }, Repository::at(home, cwd)?);
    records::change(home, |records| {
        let is_beside = |top: &&PathBuf| **top != clone.top && main_folder(top) == main_folder(&clone.top);
        let worktrees = Vec::from_iter(records.keys().filter(is_beside).cloned());
        let place = |top: &Path| if top == clone.top { Place::Applied } else { Place::Worktree };
        for top in [&clone.top].into_iter().chain(&worktrees) {
            let delivery = records.get(top).and_then(|it| it.delivery.as_ref()).filter(|it| bringing.is_in(it));
            if let Some(delivery) = delivery
                && current(&Repository::at(home, top)?).is_ok_and(|(now, _)| delivery.goes_on_in(&now))
            {
                let branch = delivery.after.branch.clone();
                return Ok(Brought { place: place(top), folder: top.clone(), branch, paths: None, cause: None });
            }
        }
        bringing.import(&clone)?;
        let cause = match bringing.in_place(&clone, records)? {
            Ok(brought) => return Ok(brought),
            Err(cause) => cause,
        };
        // One that was made for an earlier snapshot, or in which this work began.
        for top in &worktrees {
            let worktree = Repository::at(home, top)?;
            if current(&worktree).is_ok_and(|(now, _)| bringing.may_replace(&now, records.get(top)))
                && let Ok(brought) = bringing.in_place(&worktree, records)?
            {
                return Ok(Brought { place: Place::Worktree, cause: Some(cause), ..brought });
            }
        }
        bringing.in_new_worktree(&clone, records).map(|brought| Brought { cause: Some(cause), ..brought })
    })
}

/// Also whether the clone has changes that would not travel.
fn current(repository: &Repository) -> Result<(Work, bool)> {
    Status::of(repository)?.into_work(repository).map(|(work, left)| (work, !left.is_empty()))
}

impl Bringing<'_> {
    fn is_in(&self, delivery: &Delivery) -> bool {
        delivery.lineage.contains(&self.header.work.fingerprint())
    }

    /// Whether the snapshot has gone on from just this work, or this is an earlier one that nobody has touched here.
    fn may_replace(&self, now: &Work, record: Option<&CloneRecord>) -> bool {
        let delivery = record.and_then(|record| record.delivery.as_ref());
        let is_untouched = |delivery: &Delivery| {
            delivery.after.fingerprint() == now.fingerprint() && delivery.after.branch == now.branch
        };
        self.lineage.contains(&now.fingerprint()) || delivery.is_some_and(is_untouched)
    }

    fn import(&self, clone: &Repository) -> Result<()> {
        let (device, Header { bases, work, .. }) = (&self.snapshot.device, self.header);
        let missing = || bases.iter().find(|base| clone.commit(base).is_ok_and(|found| found.is_none()));
        let failure = missing().and_then(|_| fetch(self.home, clone).err());
        if let Some(base) = missing() {
            let failure = failure.map_or(String::new(), |error| format!(" ({error:#})"));
            let is_shallow = clone.git().args(["rev-parse", "--is-shallow-repository"]).text()? == "true";
            let advice = if is_shallow { "git fetch --unshallow" } else { "git fetch" };
            bail!(
                "the work from {device} builds on commit {base:.12}, which this clone lacks{failure}. Run `{advice}`"
            );
        }
        checkout::import(clone, &self.snapshot.pack(self.home)?)?;
        let whole = clone
            .git()
            .args(["rev-list", "--objects", "--quiet", &work.head, "--not"])
            .args(bases)
            .args(["--all", "--"]);
        whole
            .run()
            .with_context(|| format!("this clone lacks history that the work from {device} builds on. Run `git fetch`"))
    }

    /// The inner error says why the clone is left alone.
    fn in_place(&self, clone: &Repository, records: &mut Records) -> Result<Result<Brought, String>> {
        let (now, has_other_changes) = match current(clone) {
            Ok(found) => found,
            Err(obstacle) => return Ok(Err(format!("{obstacle:#} in this clone"))),
        };
        let (record, new) = (records.get(&clone.top), &self.header.work);
        let may_replace = self.may_replace(&now, record);
        let own_commits =
            || clone.git().args(["rev-list", "--max-count=1", &now.head, "--not", "--remotes", &new.head, "--"]).text();
        if !may_replace && (has_other_changes || !now.changes.is_empty()) {
            return Ok(Err("this clone has changes of its own".into()));
        }
        if !may_replace && !own_commits()?.is_empty() {
            return Ok(Err("this clone has commits of its own".into()));
        }
        let was_made_for_it =
            record.and_then(|it| it.delivery.as_ref()).is_some_and(|delivery| delivery.before.is_none());
        let branch = match &new.branch {
            branch if may_replace && (*branch == now.branch || was_made_for_it) => now.branch.clone(),
            Some(branch) if !self.is_free(clone, branch, now.branch.as_ref())? => {
                return Ok(Err(format!("`{branch}` has other commits here, or is checked out elsewhere")));
            }
            branch => branch.clone(),
        };
        if now.fingerprint() == new.fingerprint() && now.branch == branch {
            return Ok(Ok(Brought {
                place: Place::Applied,
                folder: clone.top.clone(),
                branch,
                paths: None,
                cause: None,
            }));
        }
        let wanted = Work { branch, ..new.clone() };
        let checkout = match Checkout::plan(clone, &now, &wanted) {
            Ok(checkout) => checkout,
            Err(error) => return Ok(Err(format!("{error:#}"))),
        };
        self.carry_out(clone, checkout, (!was_made_for_it).then(|| now.clone()), records).map(Ok)
    }

    /// Whether a branch can be moved to the snapshot's commit, and checked out in a clone that has `current` now.
    fn is_free(&self, clone: &Repository, branch: &str, current: Option<&String>) -> Result<bool> {
        let reference = format!("refs/heads/{branch}");
        ensure!(
            clone.git().args(["check-ref-format", &reference]).optional()?.is_some(),
            "{branch:?} is no name for a branch"
        );
        let Some(tip) = clone.commit(&reference)? else { return Ok(true) };
        let worktrees = clone.git().args(["worktree", "list", "--porcelain"]).text()?;
        let is_taken = current.is_none_or(|current| current != branch)
            && worktrees.lines().any(|line| line == format!("branch {reference}"));
        Ok(!is_taken && clone.is_ancestor(&tip, &self.header.work.head)?)
    }

    fn in_new_worktree(&self, clone: &Repository, records: &mut Records) -> Result<Brought> {
        let device: String = self.snapshot.device.chars().map(|c| if c.is_alphanumeric() { c } else { '-' }).collect();
        let numbered = |name: String| {
            (1..1000).map(move |number| if number == 1 { name.clone() } else { format!("{name}-{number}") })
        };
        let main = main_folder(&clone.top);
        let mut folders = numbered(format!("{}-{device}", main.file_name().unwrap_or_default().display()))
            .map(|name| main.with_file_name(name));
        let folder =
            folders.find(|folder| folder.symlink_metadata().is_err()).context("no name is free for a worktree")?;
        let branch = match &self.header.work.branch {
            Some(own) if !self.is_free(clone, own, None)? => numbered(format!("{own}-from-{device}"))
                .find(|name| clone.commit(&format!("refs/heads/{name}")).is_ok_and(|it| it.is_none())),
            own => own.clone(),
        };
        let wanted = Work { branch, ..self.header.work.clone() };
        clone.git().args(["worktree", "add", "--quiet", "--detach"]).args([&folder]).args([&wanted.head]).run()?;
        let (worktree, empty) = (Repository::at(self.home, &folder)?, Work::clean(None, wanted.head.clone()));
        let brought =
            Checkout::plan(&worktree, &empty, &wanted).and_then(|it| self.carry_out(&worktree, it, None, records));
        if brought.is_err() {
            clone.git().args(["worktree", "remove", "--force"]).args([&folder]).run().ok();
        }
        brought.map(|brought| Brought { place: Place::Worktree, ..brought })
    }

    fn carry_out(
        &self,
        clone: &Repository,
        checkout: Checkout,
        before: Option<Work>,
        records: &mut Records,
    ) -> Result<Brought> {
        checkout.carry_out()?;
        let after = current(clone)?.0;
        let (branch, lineage) = (after.branch.clone(), self.lineage.clone());
        records.insert(
            clone.top.clone(),
            CloneRecord { stamp: Hash::default(), delivery: Some(Delivery { lineage, after, before }) },
        );
        Ok(Brought {
            place: Place::Applied,
            folder: clone.top.clone(),
            branch,
            paths: Some(checkout.paths),
            cause: None,
        })
    }
}

/// It moves no branch of the clone's own.
fn fetch(home: &Home, clone: &Repository) -> Result<()> {
    let is_loopback = NetworkSettings::load(home)?.mode == NetworkMode::Loopback;
    for name in clone.git().args(["remote"]).text()?.lines() {
        let remote = Remote::seen_from(&clone.top, &clone.git().args(["remote", "get-url", "--", name]).text()?)?;
        ensure!(
            !is_loopback || Path::new(remote.as_str()).is_absolute(),
            "brain keeps to loopback, so it does not fetch"
        );
        let git = clone.git().reaching(&remote).deadline(FETCH_DEADLINE);
        git.args(["fetch", "--quiet", "--no-recurse-submodules", "--", name]).run()?;
    }
    Ok(())
}

/// Puts the clone back as it was before the last work was brought.
pub fn go_back(home: &Home, cwd: &Path) -> Result<()> {
    let clone = Repository::at(home, cwd)?;
    records::change(home, |records| {
        let delivery = records.get(&clone.top).and_then(|record| record.delivery.clone());
        let Delivery { after, before, .. } = delivery.context("no work was brought into this clone")?;
        let before = before.context("this worktree was made for the work; `git worktree remove` removes it")?;
        let now = current(&clone)?.0;
        ensure!(
            now.fingerprint() == after.fingerprint() && now.branch == after.branch,
            "the clone has changed since, and going back would lose that. `git stash show -p {REPLACED}` shows what it held before"
        );
        Checkout::plan(&clone, &now, &before)?.carry_out()?;
        records.insert(clone.top.clone(), CloneRecord::default());
        Ok(())
    })
}
