//! What runs for long. It only wires the rest together.

mod log;
mod mail;
mod peers;
mod signals;

use std::rc::Rc;
use std::time::{Duration, Instant, SystemTime};

use anyhow::Result;
use tokio::time::sleep;

pub use log::BoundedLog;
pub use signals::termination;

use crate::home::Home;
use crate::memory::travelling;
use crate::node::{DAEMON_LOCK, Node, Owner, try_lock};
use crate::vault::{Denied, Disk, Folder};
use crate::{backup, platform};

const TICK: Duration = Duration::from_secs(10);
/// A watcher can lose events without saying so.
const SCAN_EVERY: Duration = Duration::from_secs(300);
/// For the work that the user does with no agent. A turn's end takes one at once.
const SNAPSHOTS_EVERY: Duration = Duration::from_secs(120);
/// An in-place save is several events; this lets most of them arrive together. The runtime has no timer so short.
const SAVE_SETTLES: Duration = Duration::from_micros(500);

#[derive(PartialEq, Eq)]
pub enum Ended {
    Asked,
    AlreadyRunning,
    /// The program's file was replaced.
    Upgraded,
}

pub fn run(home: &Home, give_way: bool) -> Result<Ended> {
    if Folder::unfiltered(home)?.marker().is_err_and(|error| error.kind() == std::io::ErrorKind::PermissionDenied) {
        return Err(Denied.into());
    }
    // A command that asks whether a daemon runs holds this lock for an instant.
    let mut alone = None;
    for _ in 0..20 {
        alone = try_lock(home, DAEMON_LOCK)?;
        if alone.is_some() {
            break;
        }
        std::thread::sleep(Duration::from_millis(10));
    }
    let Some(_alone) = alone else { return Ok(Ended::AlreadyRunning) };
    let owner = Owner::wait_for(home, Duration::MAX)?;
    // So that the first edit does not wait for it.
    owner.node.replica().read_index()?;
    let node = &owner.node;
    owner.run(async {
        let termination = signals::termination()?;
        node.watch();
        node.is_daemon.set(true);
        node.mdns.slow_down();
        // Whoever sees that the daemon runs can also reach it.
        if !node.replica().peers().is_empty() {
            node.endpoint().await?;
        }
        tracing::info!("keeping {} in sync", node.vault.display());
        Ok(tokio::select! {
            () = termination => Ended::Asked,
            () = node.stop.notified() => Ended::Asked,
            () = tick(node, give_way) => Ended::Upgraded,
            denied = follow_folder(node) => return Err(denied),
            never = peers::stay_linked(node) => never,
            never = mail::keep_mailing(node) => never,
        })
    })
}

/// Holds the replica and follows the folder while no daemon does, so that many requests in a row are quick. It syncs nothing
/// by itself.
pub fn stand_in(home: &Home, is_over: impl Fn() -> bool) {
    const LOOKS_EVERY: Duration = Duration::from_millis(200);
    let is_wanted = || !is_over() && !crate::node::daemon_runs(home);
    while !is_over() {
        let owner = is_wanted().then(|| Owner::wait_for(home, LOOKS_EVERY));
        if let Some(Ok(owner)) = owner {
            owner.run(async {
                owner.node.watch();
                let relieved = async {
                    while is_wanted() {
                        sleep(LOOKS_EVERY).await;
                    }
                };
                tokio::select! { () = relieved => {}, _ = follow_folder(&owner.node) => {} }
            });
        }
        std::thread::sleep(if is_wanted() { LOOKS_EVERY / 10 } else { LOOKS_EVERY });
    }
}

/// Returns if the system shuts this process out of the vault. It must then give up the lock.
async fn follow_folder(node: &Node) -> anyhow::Error {
    let mut reported = None;
    loop {
        // Arrivals set and move the replica's timer, so it is read again whenever anything has happened.
        let progress = node.progress.notified();
        let wait = node.replica().timers().next().map(|at| (at - node.replica().now()).max(2).unsigned_abs());
        tokio::select! {
            biased;
            () = node.saved() => std::thread::sleep(SAVE_SETTLES),
            () = sleep(Duration::from_millis(wait.unwrap_or(0))), if wait.is_some() => {}
            () = progress => continue,
        }
        let trouble = match node.refresh() {
            Err(error) if error.is::<Denied>() => return error,
            outcome => outcome.err().map(|error| format!("{error:#}")),
        };
        let trouble =
            trouble.or(node.replica().held().map(|reason| format!("the brake is on: {reason}; see `brain status`")));
        if let Some(trouble) = trouble.as_ref().filter(|_| trouble != reported) {
            tracing::warn!("{trouble}");
        }
        if trouble.is_some() {
            sleep(Duration::from_secs(1)).await;
        }
        reported = trouble;
    }
}

/// Returns when the program has been replaced.
async fn tick(node: &Rc<Node>, give_way: bool) {
    let program = platform::own_program().ok().filter(|_| give_way);
    let stamp = || {
        program.as_ref().and_then(|path| std::fs::metadata(path).ok()).map(|file| (file.len(), file.modified().ok()))
    };
    let (started_from, mut scanned, mut sequence) = (stamp(), Instant::now(), None);
    let mut snapshots_taken = Instant::now();
    loop {
        let before = SystemTime::now();
        sleep(TICK).await;
        // The timer stands still while the computer sleeps, and the wall clock does not.
        if before.elapsed().is_ok_and(|elapsed| elapsed > 3 * TICK) {
            node.watch();
            peers::wake(node).await;
        } else if !node.is_watching() || node.replica().folder_is_back() {
            node.watch();
        } else if scanned.elapsed() > SCAN_EVERY || !node.replica().is_scanned() {
            scanned = Instant::now();
            node.scan_next();
        }
        node.follow_settings();
        if snapshots_taken.elapsed() > SNAPSHOTS_EVERY {
            snapshots_taken = Instant::now();
            start_snapshots(&node.home);
        }
        if stamp().is_some() && stamp() != started_from {
            return;
        }
        if sequence.replace(node.replica().ledger().sequence) != sequence {
            platform::release_memory();
        }
        start_export_if_due(&node.home);
    }
}

fn start_snapshots(home: &Home) {
    if travelling::is_any_on(home) {
        let started =
            platform::own_program().and_then(|it| platform::spawn_detached(&it, &["hook", "--job", "snapshots"]));
        started.unwrap_or_else(|error| tracing::warn!("cannot take the snapshots of unpushed work: {error}"));
    }
}

/// In a process of its own, so that a slow git server holds up nothing.
pub fn start_export_if_due(home: &Home) {
    if !backup::export_due(home) {
        return;
    }
    let started =
        std::env::current_exe().and_then(|program| platform::spawn_detached(&program, &["export", "--if-due"]));
    started.unwrap_or_else(|error| tracing::warn!("cannot start the git export: {error}"));
}
