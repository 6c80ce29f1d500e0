//! The work that a hook hands to a detached process, so that it can return at once.

use std::env;
use std::ffi::OsStr;
use std::path::Path;
use std::time::Duration;

use anyhow::Result;

use super::trouble;
use crate::agents::agent::Agent;
use crate::agents::caller::denials;
use crate::deadline::within;
use crate::home::Home;
use crate::net::{NetworkMode, NetworkSettings};
use crate::node::{Client, Patience, requests};
use crate::report::SyncReport;
use crate::{daemon, memory, platform, service, wip};

const PUSH_DEADLINE: Duration = Duration::from_secs(30 * 60);

#[derive(Clone, Copy, clap::ValueEnum)]
pub enum Job {
    Push,
    Turns,
    Chores,
    Snapshots,
}

pub fn start_push(home: &Home) -> Result<()> {
    service::run_detached(home, &["hook", "--job", "push"], platform::scrubbed_environment())
}

pub fn start_writing_turns(home: &Home) -> Result<()> {
    service::run_detached(home, &["hook", "--job", "turns"], platform::scrubbed_environment())
}

pub fn start_snapshots(home: &Home, cwd: &Path) -> Result<()> {
    let folder = format!("--folder={}", cwd.display());
    service::run_detached(home, &["hook", "--job", "snapshots", &folder], platform::scrubbed_environment())
}

/// The user's model command needs the user's keys, but must not take itself for a part of the session that has ended.
pub fn start_chores(home: &Home, agent: &Agent) -> Result<()> {
    let marks_session =
        |name: &OsStr| agent.session_variable.iter().chain(agent.other_session_variables).any(|mark| name == *mark);
    let kept = env::vars_os().filter(|(name, _)| !marks_session(name));
    service::run_detached(home, &["hook", "--job", "chores"], kept.collect())
}

/// `folder` is where the session that has asked for it works.
pub fn run_job(home: &Home, job: Job, folder: Option<&Path>) -> Result<()> {
    match job {
        Job::Push => {
            let home = home.clone();
            within(PUSH_DEADLINE, move || one_at_a_time(&home, "push", push))
        }
        Job::Turns => {
            let owned = home.clone();
            let written = within(PUSH_DEADLINE, move || one_at_a_time(&owned, "turns", memory::write_waiting_turns));
            written.and_then(|()| run_job(home, Job::Push, None))
        }
        Job::Snapshots if wip::take_due(home, folder)? => run_job(home, Job::Push, None),
        Job::Snapshots => Ok(()),
        Job::Chores => memory::run_chores(home, &denials(&[])).and_then(|()| run_job(home, Job::Push, None)),
    }
}

/// One process does the job and one waits. A third has nothing to add to the one that waits.
fn one_at_a_time(home: &Home, name: &str, job: fn(&Home) -> Result<()>) -> Result<()> {
    let queue = home.lock_file(&format!("{name}-next.lock"))?;
    if queue.try_lock().is_err() {
        return Ok(());
    }
    let turn = home.lock_file(&format!("{name}.lock"))?;
    turn.lock()?;
    drop(queue);
    job(home)
}

/// Whether a round with more patience may reach a peer that this one missed. The daemon keeps dialling by itself.
pub fn may_reach_more(home: &Home, SyncReport { reached, status, .. }: &SyncReport) -> bool {
    let has_missed = reached.len() < status.peers.len() && status.held.is_none() && !status.daemon;
    has_missed && NetworkSettings::load(home).is_ok_and(|network| network.mode == NetworkMode::Internet)
}

fn push(home: &Home) -> Result<()> {
    let round = Client::connect(home).and_then(|mut client| {
        // The mail goes first, since the lid may close at any moment.
        let round = client.ask(requests::Sync(Patience::default()))?;
        if may_reach_more(home, &round) {
            client.ask(requests::Sync(Patience::up_to(Patience::UNWATCHED_DIAL)))
        } else {
            Ok(round)
        }
    });
    daemon::start_export_if_due(home);
    trouble::record(home, &round)?;
    service::start_if_needed(home, &round?.status)
}
