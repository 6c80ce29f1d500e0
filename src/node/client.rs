//! How a command reaches the replica, whether or not another process owns it.

use std::time::{Duration, Instant};

use anyhow::{Result, anyhow, bail, ensure};
use tokio::task::{JoinError, JoinHandle};

use super::identity::DeviceIdentity;
use super::ipc::{self, Heard};
use super::lock::{DAEMON_LOCK, try_lock};
use super::requests::{self, Access, AgentDid, Condition, Envelope, Nudge, Reported, Request, Sight, Stop};
use super::{Owner, reports};
use crate::home::Home;
use crate::note::Hash;
use crate::replica::AgentEvent;
use crate::store::Catalog;

/// An owner that is starting or leaving holds the lock for a moment without listening.
const HANDOVER_TAKES: Duration = Duration::from_secs(10);
const ASKS_AGAIN_AFTER: Duration = Duration::from_millis(4);

/// Drop it soon: it may hold the lock. It blocks, so it cannot be used from inside a runtime.
pub struct Client {
    home: Home,
    owner: Option<Owner>,
}

impl Client {
    pub fn connect(home: &Home) -> Result<Self> {
        DeviceIdentity::read(home)?;
        Ok(Self { home: home.clone(), owner: None })
    }

    pub fn ask<R: Request>(&mut self, request: R) -> Result<R::Reply> {
        self.ask_on(None, request)
    }

    /// Fails unless what the user saw still has this seal.
    pub fn ask_if_still<R: Request>(&mut self, sight: Sight, seal: Hash, request: R) -> Result<R::Reply> {
        self.ask_on(Some(Condition { sight, seal }), request)
    }

    fn ask_on<R: Request>(&mut self, condition: Option<Condition>, request: R) -> Result<R::Reply> {
        let mut waited = Duration::ZERO;
        loop {
            let tried = Instant::now();
            if let Some(owner) = self.own_if_free()? {
                return owner.run(requests::answer(&owner.node, request, condition));
            }
            waited += tried.elapsed();
            if let Some(reply) = ask_owner(&self.home, request.clone(), condition.clone())? {
                return Ok(reply);
            }
            ensure!(waited < HANDOVER_TAKES, "another brain process holds this vault and does not answer; end it");
            std::thread::sleep(ASKS_AGAIN_AFTER);
            waited += ASKS_AGAIN_AFTER;
        }
    }

    fn own_if_free(&mut self) -> Result<Option<&Owner>> {
        if self.owner.is_none() {
            self.owner = Owner::if_free(&self.home)?;
        }
        Ok(self.owner.as_ref())
    }

    /// Sees to it that this device listens for peers until `task` ends, taking over if the present owner leaves.
    pub fn serve_until<T>(&mut self, task: JoinHandle<T>) -> Result<Result<T, JoinError>> {
        while !task.is_finished() && self.own_if_free()?.is_none() {
            std::thread::sleep(Duration::from_millis(2));
        }
        match &self.owner {
            Some(owner) => owner.run(async {
                owner.node.endpoint().await?;
                Ok(task.await)
            }),
            None => Ok(tokio::runtime::Builder::new_current_thread().build()?.block_on(task)),
        }
    }

    /// Returns a note for the model if text that it never saw was kept. A write is credited even if the caller does
    /// not wait for this to return.
    pub fn tell_agent_event(&mut self, event: AgentEvent) -> Result<Option<String>> {
        match event {
            AgentEvent::Wrote { .. } => self.ask(Reported(reports::leave(&self.home, event)?)),
            event => self.ask(AgentDid(event)),
        }
    }
}

/// `None` if no owner listens, or if it left before it answered.
fn ask_owner<R: Request>(home: &Home, request: R, condition: Option<Condition>) -> Result<Option<R::Reply>> {
    let envelope = serde_json::to_string(&Envelope { request: request.into(), condition })?;
    match ipc::ask(home, &envelope)? {
        Heard::Nobody => Ok(None),
        Heard::Reply(reply) => {
            serde_json::from_str::<Result<R::Reply, String>>(&reply)?.map(Some).map_err(|error| anyhow!(error))
        }
        Heard::Silence => bail!("the brain process that holds this vault does not answer; end it"),
        Heard::Stuck => bail!(
            "the brain process that holds this vault has been stuck for {} s, perhaps on a disk that does not answer; \
             end it if that lasts{}",
            ipc::STUCK_AFTER.as_secs(),
            if R::ACCESS == Access::Reads { "" } else { ". If it goes on instead, it may still do what was asked" }
        ),
    }
}

pub fn daemon_runs(home: &Home) -> bool {
    matches!(try_lock(home, DAEMON_LOCK), Ok(None))
}

/// Whether a request would first have to load and scan so many files that a hook would take twice its time.
pub fn is_slow_to_ask(home: &Home) -> bool {
    const FELT_FROM: u32 = 100;
    !daemon_runs(home)
        && Catalog::open(home).and_then(|catalog| catalog.file_count()).is_ok_and(|files| files >= FELT_FROM)
}

/// Has the daemon sync and mail now, without waiting for that. False if no daemon runs.
pub fn nudge_daemon(home: &Home) -> bool {
    daemon_runs(home) && matches!(ask_owner(home, Nudge, None), Ok(Some(true)))
}

/// Waits until the daemon has gone, and tells whether there was one.
pub fn stop_daemon(home: &Home) -> Result<bool> {
    let (started, ran) = (Instant::now(), daemon_runs(home));
    while daemon_runs(home) {
        ensure!(started.elapsed() < HANDOVER_TAKES, "the daemon does not stop; end its process");
        ask_owner(home, Stop, None)?;
        std::thread::sleep(Duration::from_millis(10));
    }
    Ok(ran)
}
