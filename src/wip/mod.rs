//! A clone's unpushed work, carried to the user's other computers.
//!
//! `work` describes it, and `guard` says what may not leave. `taking` stores it as a `snapshot`, which syncs as a blob with
//! no file. `bringing` chooses where it goes on another computer, and `checkout` puts it there.

mod bringing;
mod checkout;
mod entry;
mod guard;
mod records;
mod repository;
mod snapshot;
mod taking;
mod work;

use std::path::Path;

use anyhow::{Context, Result, ensure};

pub use self::bringing::{Brought, Place, bring, go_back};
pub use self::guard::Left;
pub use self::snapshot::{Listed, Snapshot, list};
pub use self::taking::take_due;
use crate::home::Home;
use crate::memory::continuing::Earlier;
use crate::memory::travelling::{self, Consent};
use crate::memory::{self, Memory, Project};
use crate::node::{Client, requests};

/// Only a repository that every device can know for the same one.
fn project_of(home: &Home, cwd: &Path) -> Result<Project> {
    let project = memory::repository_root(cwd).map(|_| memory::project_at(&Memory::open(home)?, cwd)).transpose()?;
    let project = project.flatten().with_context(|| format!("{} is not in a git clone of a project", cwd.display()))?;
    ensure!(
        project.remote.is_some() || project.first_commit.is_some(),
        "this repository has no remote and no commit yet"
    );
    Ok(project)
}

/// Returns the project's name.
pub fn turn_on(home: &Home, cwd: &Path) -> Result<String> {
    let (project, mut client) = (project_of(home, cwd)?, Client::connect(home)?);
    if travelling::of_project(home, &project)?.is_empty() {
        client.ask(requests::Choose(vec![Consent::now(project.clone()).given()?]))?;
    }
    drop(client);
    take_due(home, Some(cwd)).map(|_| project.name)
}

pub fn turn_off(home: &Home, cwd: &Path) -> Result<String> {
    let project = project_of(home, cwd)?;
    // Also a consent that another device has given and this one has not heard of yet.
    let consents = travelling::of_project(home, &project)?.into_iter().chain([Consent::now(project.clone())]);
    Client::connect(home)?.ask(requests::Choose(consents.map(|consent| consent.withdrawn()).collect()))?;
    Ok(project.name)
}

/// The other devices' snapshots of the project at `cwd`, the newest first. `None` if its work does not travel.
pub fn on_offer(home: &Home, cwd: &Path) -> Result<Option<Vec<Snapshot>>> {
    let Ok(project) = project_of(home, cwd) else { return Ok(None) };
    let consents = travelling::of_project(home, &project)?;
    let mut snapshots = snapshot::of(home, &consents)?;
    snapshots.retain(|snapshot| !snapshot.is_own);
    Ok((!consents.is_empty()).then_some(snapshots))
}

/// That of the clone that the session ran in. If it changed nothing there, the one that it had itself gone on from.
pub fn of_session<'a>(offered: &'a [Snapshot], session: Option<&Earlier>) -> Option<&'a Snapshot> {
    let Some(session) = session else { return offered.first() };
    let is_of_clone = |snapshot: &&Snapshot| {
        let is_of_folder = |header: &snapshot::Header| Some(header.folder.as_str()) == session.folder();
        snapshot.device == session.listed.device && snapshot.header.as_ref().is_none_or(is_of_folder)
    };
    let clone = session.conversation.clone.as_ref();
    let is_same_work = |snapshot: &&Snapshot| {
        snapshot.header.as_ref().zip(clone).is_some_and(|(header, clone)| {
            let is_at_commit = clone.commit.as_ref().is_some_and(|commit| header.work.head.starts_with(commit));
            is_at_commit && header.work.branch == clone.branch && clone.uncommitted == Some(header.work.changes.len())
        })
    };
    offered.iter().find(is_of_clone).or_else(|| offered.iter().find(is_same_work))
}
