//! How a command reaches the replica, whether or not another process owns it.

use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use anyhow::{Context, Result, anyhow, ensure};
use serde::de::DeserializeOwned;
use serde_json::Value;
use tokio::task::{JoinError, JoinHandle};

use super::identity::Identity;
use super::lock::{DAEMON_LOCK, try_lock};
use super::request::{Admitted, Checkup, Request, Sight};
use super::{LastMail, Owner, Patience, Removal, ipc, reports};
use crate::git;
use crate::home::Home;
use crate::note::{DeviceId, Hash, Needle, NotePath};
use crate::paths::real_path;
use crate::replica::{AgentEvent, Decision, Held, Moment, Past, Resume, Resumed, TextPurged, Undone};
use crate::report::{BlamedLine, ListedConflict, LogEntry, Status, SyncReport};
use crate::store::Catalog;

/// An owner that is starting or leaving holds the lock for a moment without listening.
const HANDOVER_TAKES: Duration = Duration::from_secs(10);

/// Drop it soon: it may hold the lock. It blocks, so it cannot be used from inside a runtime.
pub struct Client {
    home: Home,
    owner: Option<Owner>,
    condition: Option<(Sight, Hash)>,
}

impl Client {
    pub fn connect(home: &Home) -> Result<Self> {
        Identity::read(home)?;
        Ok(Self { home: home.clone(), owner: None, condition: None })
    }

    fn ask<T: DeserializeOwned>(&mut self, request: Request) -> Result<T> {
        let request = match self.condition.take() {
            Some((sight, seen)) => Request::IfStill(sight, seen, Box::new(request)),
            None => request,
        };
        let mut waiting_since = Instant::now();
        loop {
            if let Some(owner) = self.own_if_free()? {
                return Ok(serde_json::from_value(owner.run(owner.node.answer(request))?)?);
            }
            let asked = Instant::now();
            if let Some(answer) = ask_owner(&self.home, &request)? {
                return Ok(serde_json::from_value(answer)?);
            }
            waiting_since += asked.elapsed();
            ensure!(
                waiting_since.elapsed() < HANDOVER_TAKES,
                "another brain process holds this vault and does not answer; end it"
            );
            std::thread::sleep(Duration::from_millis(4));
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

    /// Returns when what arrived is on disk.
    pub fn sync_once(&mut self, patience: Patience) -> Result<SyncReport> {
        self.ask(Request::Sync(patience))
    }

    pub fn status(&mut self) -> Result<Status> {
        self.ask(Request::Status)
    }

    pub fn conflicts(&mut self) -> Result<Vec<ListedConflict>> {
        self.ask(Request::Conflicts)
    }

    pub fn log(&mut self, within: Option<&NotePath>, limit: usize) -> Result<Vec<LogEntry>> {
        self.ask(Request::Log { within: within.cloned(), limit })
    }

    pub fn resolve(&mut self, id: String, decision: Decision) -> Result<ListedConflict> {
        self.ask(Request::Resolve { id, decision })
    }

    /// Ask for it before what the user is shown.
    pub fn seal(&mut self, sight: Sight) -> Result<Hash> {
        self.ask(Request::Seal(sight))
    }

    /// The next request fails unless the seal is still `seen`.
    pub fn if_still(&mut self, sight: Sight, seen: Hash) -> &mut Self {
        self.condition = Some((sight, seen));
        self
    }

    pub fn session_log(&mut self, session: &str) -> Result<Vec<LogEntry>> {
        self.ask(Request::SessionLog(session.to_owned()))
    }

    pub fn blame(&mut self, path: &NotePath) -> Result<Vec<BlamedLine>> {
        self.ask(Request::Blame(path.clone()))
    }

    pub fn show(&mut self, path: &NotePath, at: Moment) -> Result<Past> {
        self.ask(Request::Show { path: path.clone(), at })
    }

    /// Returns the files that came back. With no path it is the whole vault.
    pub fn restore(&mut self, within: Option<NotePath>, at: Option<Moment>) -> Result<Vec<NotePath>> {
        self.ask(Request::Restore { within, at })
    }

    /// Returns how many versions were erased.
    pub fn purge(&mut self, path: &NotePath) -> Result<usize> {
        self.ask(Request::Purge(path.clone()))
    }

    pub fn purge_text(&mut self, needle: &Needle, dry_run: bool) -> Result<TextPurged> {
        self.ask(Request::PurgeText { needle: needle.clone(), dry_run })
    }

    pub fn undo(&mut self, session: String, dry_run: bool) -> Result<Undone> {
        self.ask(Request::Undo { session, dry_run })
    }

    /// Fails if the brake is not on.
    pub fn held_losses(&mut self) -> Result<Held> {
        self.ask(Request::HeldLosses)
    }

    pub fn resume(&mut self, answer: Resume) -> Result<Resumed> {
        self.ask(Request::Resume(answer))
    }

    pub fn checkup(&mut self) -> Result<Checkup> {
        self.ask(Request::Checkup)
    }

    /// `replaces` is the key that the same computer had before.
    pub fn admit(&mut self, device: DeviceId, name: &str, replaces: Option<DeviceId>) -> Result<Admitted> {
        self.ask(Request::Admit { device, name: name.to_owned(), replaces })
    }

    pub fn rename_device(&mut self, name: &str) -> Result<()> {
        self.ask(Request::Rename(name.to_owned()))
    }

    pub fn remove_device(&mut self, name: String, last_mail: LastMail) -> Result<Removal> {
        self.ask(Request::RemoveDevice { name, last_mail })
    }

    /// Returns a note for the model if text that it never saw was kept. A write is credited even if the caller does
    /// not wait for this to return.
    pub fn agent(&mut self, event: AgentEvent) -> Result<Option<String>> {
        self.ask(match event {
            AgentEvent::Wrote { .. } => Request::Reported(reports::leave(&self.home, event)?),
            event => Request::Agent(event),
        })
    }

    pub fn add_mailbox(&mut self, place: &str) -> Result<()> {
        self.ask(Request::AddMailbox(absolute_place(place)?))
    }

    /// Takes the key's public half.
    pub fn set_recovery_key(&mut self, key: DeviceId) -> Result<()> {
        self.ask(Request::SetRecoveryKey(key))
    }

    pub fn remove_mailbox(&mut self, place: Option<&str>) -> Result<String> {
        self.ask(Request::RemoveMailbox(place.map(absolute_place).transpose()?))
    }
}

/// The owner may have another working directory.
pub(super) fn absolute_place(place: &str) -> Result<String> {
    if git::is_url(place) && !Path::new(place).exists() {
        return Ok(place.to_owned());
    }
    let path: PathBuf = std::path::absolute(place).context("name a folder or a git URL")?.components().collect();
    // A way through `..` would last only as long as the folder that it starts from.
    let path = if path.iter().any(|name| name == "..") { real_path(&path)? } else { path };
    path.into_os_string()
        .into_string()
        .map_err(|path| anyhow!("{} is not Unicode; choose another folder", path.display()))
}

fn ask_owner(home: &Home, request: &Request) -> Result<Option<Value>> {
    let Some(answer) = ipc::ask(home, &serde_json::to_string(request)?)? else { return Ok(None) };
    serde_json::from_str::<Result<Value, String>>(&answer)?.map(Some).map_err(|error| anyhow!(error))
}

pub fn daemon_runs(home: &Home) -> bool {
    matches!(try_lock(home, DAEMON_LOCK), Ok(None))
}

/// Whether a request would first have to load and scan so many files that a person would feel it.
pub fn is_slow_to_ask(home: &Home) -> bool {
    const FELT_FROM: u32 = 1000;
    !daemon_runs(home)
        && Catalog::open(home).and_then(|catalog| catalog.file_count()).is_ok_and(|files| files >= FELT_FROM)
}

/// Has the daemon sync and mail now, without waiting for that. False if no daemon runs.
pub fn nudge_daemon(home: &Home) -> bool {
    daemon_runs(home) && matches!(ask_owner(home, &Request::Nudge), Ok(Some(Value::Bool(true))))
}

/// Waits until the daemon has gone, and tells whether there was one.
pub fn stop_daemon(home: &Home) -> Result<bool> {
    let (started, ran) = (Instant::now(), daemon_runs(home));
    while daemon_runs(home) {
        ensure!(started.elapsed() < HANDOVER_TAKES, "the daemon does not stop; end its process");
        ask_owner(home, &Request::Stop)?;
        std::thread::sleep(Duration::from_millis(10));
    }
    Ok(ran)
}
