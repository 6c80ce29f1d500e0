//! The work that a hook hands to a detached process, so that it can return at once.

use std::env;
use std::time::Duration;

use anyhow::Result;

use super::trouble;
use crate::deadline::within;
use crate::home::Home;
use crate::link::{Client, Patience};
use crate::{daemon, memory, platform, service};

const PUSH_DEADLINE: Duration = Duration::from_secs(30 * 60);
/// With these, a `claude -p` that distills would take itself for part of the session that has ended.
const SESSION_VARIABLES: [&str; 6] = [
    "CLAUDECODE",
    "CLAUDE_CODE_ENTRYPOINT",
    "CLAUDE_CODE_SESSION_ID",
    "CLAUDE_ENV_FILE",
    "CLAUDE_PID",
    "CLAUDE_PROJECT_DIR",
];

#[derive(Clone, Copy, clap::ValueEnum)]
pub enum Job {
    Push,
    Chores,
}

pub fn start(home: &Home, job: Job) -> Result<()> {
    match job {
        Job::Push => service::run_detached(home, &["hook", "--job", "push"], platform::scrubbed_environment()),
        Job::Chores => {
            // The user's model command needs the user's keys.
            let kept = env::vars_os().filter(|(name, _)| !SESSION_VARIABLES.iter().any(|dropped| name == dropped));
            service::run_detached(home, &["hook", "--job", "chores"], kept.collect())
        }
    }
}

pub fn run_job(home: &Home, job: Job) -> Result<()> {
    match job {
        Job::Push => {
            let home = home.clone();
            within(PUSH_DEADLINE, move || push(&home))
        }
        Job::Chores => memory::run_chores(home).and_then(|()| run_job(home, Job::Push)),
    }
}

/// One push runs and one waits. A third has nothing to add to the one that waits.
fn push(home: &Home) -> Result<()> {
    let queue = home.lock_file("push-next.lock")?;
    if queue.try_lock().is_err() {
        return Ok(());
    }
    let turn = home.lock_file("push.lock")?;
    turn.lock()?;
    drop(queue);
    let round = Client::connect(home).and_then(|mut client| client.sync_once(Patience::default()));
    daemon::start_export_if_due(home);
    trouble::record(home, &round)?;
    service::start_if_needed(home, &round?.status)
}
