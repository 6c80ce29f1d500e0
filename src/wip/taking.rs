//! Takes a snapshot of each clone whose work has changed.

use std::path::Path;

use anyhow::{Context, Result};

use super::entry::raw_differences;
use super::guard::{self, Outgoing};
use super::records::{self, CloneRecord};
use super::repository::Repository;
use super::snapshot::{self, Header};
use super::work::Status;
use crate::git::Failure;
use crate::home::Home;
use crate::memory::spelled;
use crate::memory::travelling::{self, Consent};
use crate::node::{Client, requests};
use crate::note::{Hash, NotePath, WORK_ROOT};
use crate::store::Catalog;

/// `cwd` is a folder in which the user works, whose clone may be new to us. Tells whether there is anything to send.
pub fn take_due(home: &Home, cwd: Option<&Path>) -> Result<bool> {
    if !travelling::is_any_on(home) {
        return Ok(false);
    }
    let (mut has_news, mut failure) = (false, None);
    records::change(home, |records| {
        let new = cwd.and_then(|cwd| Repository::top_of(cwd).ok()).filter(|top| !records.contains_key(top));
        for top in Vec::from_iter(records.keys().cloned().chain(new)) {
            let Ok(project) = super::project_of(home, &top) else { continue };
            let Some(consent) = travelling::of_project(home, &project)?.into_iter().next() else { continue };
            let record = records.entry(top.clone()).or_default();
            match take(home, &top, &consent, record)
                .with_context(|| format!("cannot pack the work in {}", top.display()))
            {
                Ok(is_new) => has_news |= is_new,
                Err(error) => failure = Some(error),
            }
        }
        Ok(())
    })?;
    failure.map_or(Ok(has_news), Err)
}

/// The commits that no remote has, the newest first, and the pushed ones that they build on.
fn unpushed(repository: &Repository) -> Result<(Vec<String>, Vec<String>)> {
    let Some(head) = repository.commit("HEAD")? else { return Ok(Default::default()) };
    let listed = repository.git().args(["rev-list", "--boundary", &head, "--not", "--remotes", "--"]).text()?;
    let bases = Vec::from_iter(listed.lines().filter_map(|line| line.strip_prefix('-')).map(str::to_owned));
    let commits = Vec::from_iter(listed.lines().filter(|line| !line.starts_with('-')).map(str::to_owned));
    Ok(if commits.is_empty() { (commits, vec![head]) } else { (commits, bases) })
}

fn take(home: &Home, top: &Path, consent: &Consent, record: &mut CloneRecord) -> Result<bool> {
    let repository = Repository::at(home, top)?;
    let (status, (commits, bases)) = match Status::of(&repository) {
        Err(error) if error.is::<Failure>() => return Err(error),
        status => (status, unpushed(&repository)?),
    };
    let state = status.as_ref().map_or_else(ToString::to_string, |status| status.stamp.to_string());
    let stamp = Hash::of(format!("{} {state} {bases:?}", consent.since).as_bytes());
    if stamp == record.stamp {
        return Ok(false);
    }
    let header = Header { folder: spelled(top), commits: commits.len(), bases, ..Header::default() };
    let header = match status {
        Ok(status) => describe(&repository, status, header, record)?,
        Err(obstacle) => Some(Header { obstacle: Some(obstacle.to_string()), ..header }),
    };
    let pack = header
        .as_ref()
        .filter(|it| it.obstacle.is_none())
        .map(|it| it.work.pack(&repository, &it.bases))
        .transpose()?;

    let name = format!("{}-{:.8}", Catalog::open(home)?.own_tag(), Hash::of(top.as_os_str().as_encoded_bytes()));
    let path = NotePath::new(&format!("{WORK_ROOT}/{}/{name}", consent.key()))?;
    let done = header.as_ref().filter(|it| it.is_all_pushed()).map_or(&[][..], |it| &it.lineage);
    let others = snapshot::of(home, std::slice::from_ref(consent))?.into_iter().filter(|other| other.path != path);
    let is_done = |other: &Header| !other.is_all_pushed() && done.contains(&other.work.fingerprint());
    let mut changes =
        Vec::from_iter(others.filter(|it| it.header.as_ref().is_some_and(is_done)).map(|it| (it.path, None)));

    // Connected first, so that no replica opens meanwhile and sweeps the blob away as unused.
    let mut client = Client::connect(home)?;
    changes.push((path, header.map(|header| header.store(home, &pack.unwrap_or_default())).transpose()?));
    client.ask(requests::PutSnapshots(changes))?;
    record.stamp = stamp;
    Ok(true)
}

/// `None` if the clone has nothing that another could want.
fn describe(
    repository: &Repository,
    status: Status,
    mut header: Header,
    record: &CloneRecord,
) -> Result<Option<Header>> {
    (header.work, header.left) = status.into_work(repository)?;
    if let Some(delivery) = &record.delivery {
        // The device that it came from still offers it.
        if delivery.after.fingerprint() == header.work.fingerprint() && !header.is_all_pushed() {
            return Ok(None);
        }
        header.lineage = if delivery.goes_on_in(&header.work) { delivery.lineage.clone() } else { Vec::new() };
    }
    if header.commits > 0 && has_file_that_must_stay(repository, &header.work.head)? {
        match header.bases.first().cloned() {
            Some(base) => {
                header.left.extend(header.work.flatten(repository, &base)?);
                header.is_flattened = true;
            }
            // With nothing pushed, the other clone must have the history already.
            None => header.bases = vec![header.work.head.clone()],
        }
        header.commits = 0;
    }
    Ok((!header.is_all_pushed() || !header.lineage.is_empty()).then_some(header))
}

fn has_file_that_must_stay(repository: &Repository, head: &str) -> Result<bool> {
    let raw = ["log", "--raw", "-z", "-m", "--root", "--no-renames", "--no-abbrev", "--no-show-signature", "--format="];
    let output = repository.git().args(raw).args([head, "--not", "--remotes", "--"]).bytes()?;
    let versions =
        raw_differences(&output)?.into_iter().filter_map(|(path, old, new)| Some(Outgoing { path, old, new: new? }));
    Ok(!guard::versions(repository, versions.collect())?.is_empty())
}
