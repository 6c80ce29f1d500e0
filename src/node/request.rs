//! What a command can ask of the process that owns the replica.

use std::rc::Rc;
use std::time::Duration;

use anyhow::{Result, ensure};
use serde::{Deserialize, Serialize};
use serde_json::{Value, to_value};

use super::peers::copies::Proof;
use super::{LastMail, Node, Patience};
use crate::mailbox::copy::Care;
use crate::net::Mode;
use crate::note::{DeviceId, Hash, Needle, NotePath, VaultId};
use crate::replica::{AgentEvent, Decision, Moment, Resume};
use crate::report::{Skipped, SyncReport};
use crate::store::{Member, Roster};

#[derive(Debug, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Request {
    Status,
    Sync(Patience),
    Nudge,
    Stop,
    Conflicts,
    Resolve {
        id: String,
        decision: Decision,
    },
    Log {
        within: Option<NotePath>,
        limit: usize,
    },
    SessionLog(String),
    Blame(NotePath),
    /// A hash of how something stands.
    Seal(Sight),
    /// Fails if the hash is no longer this one.
    IfStill(Sight, Hash, Box<Request>),
    Show {
        path: NotePath,
        at: Moment,
    },
    Restore {
        within: Option<NotePath>,
        at: Option<Moment>,
    },
    Purge(NotePath),
    PurgeText {
        needle: Needle,
        dry_run: bool,
    },
    Undo {
        session: String,
        dry_run: bool,
    },
    HeldLosses,
    Resume(Resume),
    Agent(AgentEvent),
    /// An agent's write waits in the file of this name.
    Reported(String),
    Admit {
        device: DeviceId,
        name: String,
        replaces: Option<DeviceId>,
    },
    Rename(String),
    RemoveDevice {
        name: String,
        last_mail: LastMail,
    },
    AddMailbox(String),
    RemoveMailbox(Option<String>),
    SetRecoveryKey(DeviceId),
    Checkup,
}

/// What a user has looked at before deciding on an action.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Sight {
    Note(NotePath),
    /// What undoing this session would do.
    Undo(String),
    Brake,
}

/// What a device that has just been admitted needs to know.
#[derive(Serialize, Deserialize)]
pub struct Admitted {
    pub vault: VaultId,
    pub roster: Roster,
    pub files: usize,
}

#[derive(Serialize, Deserialize)]
pub struct Checkup {
    /// What was damaged and has been set aside, and what SQLite finds wrong with its own file.
    pub mended: Vec<String>,
    pub broken: Vec<String>,
    pub unportable: Vec<Skipped>,
    pub round: SyncReport,
    pub proofs: Vec<Proof>,
    pub port: u16,
    pub mode: Mode,
}

impl Node {
    pub async fn answer(self: &Rc<Self>, request: Request) -> Result<Value> {
        let reads_folder = !matches!(
            request,
            Request::Sync(_) | Request::Nudge | Request::Stop | Request::Agent(_) | Request::Reported(_)
        );
        if reads_folder {
            self.catch_up().await?;
        }
        let request = match request {
            Request::IfStill(sight, seen, request) => {
                ensure!(
                    self.seal(&sight).is_ok_and(|now| now == seen),
                    "it has changed since you saw it, so nothing was done"
                );
                *request
            }
            request => request,
        };
        let writes = matches!(
            request,
            Request::Resolve { .. }
                | Request::Restore { .. }
                | Request::Purge(_)
                | Request::PurgeText { .. }
                | Request::Undo { .. }
        );
        if writes {
            let replica = self.replica();
            ensure!(replica.held().is_none(), "the brake is on; answer it first, with `brain resume`");
            ensure!(
                replica.is_complete(),
                "the files here are not matched with a peer's notes yet; run `brain sync --once` first"
            );
        }
        Ok(match request {
            Request::Status => to_value(self.status()?),
            Request::Sync(patience) => to_value(self.sync_round(patience).await?),
            Request::Nudge | Request::Stop => {
                if matches!(request, Request::Stop) { &self.stop } else { &self.nudged }.notify_one();
                to_value(self.is_daemon.get())
            }
            Request::Conflicts => to_value(self.replica().conflicts()?),
            Request::Resolve { id, decision } => to_value(self.change(|replica| replica.resolve(&id, &decision))?),
            Request::Log { within, limit } => to_value(self.change(|replica| replica.log(within.as_ref(), limit))?),
            Request::SessionLog(session) => to_value(self.change(|replica| replica.session_log(&session))?),
            Request::Blame(path) => to_value(self.change(|replica| replica.blame(&path))?),
            Request::Seal(sight) => to_value(self.seal(&sight)?),
            Request::IfStill(..) => anyhow::bail!("a request takes one condition"),
            Request::Show { path, at } => to_value(self.change(|replica| replica.show(&path, &at))?),
            Request::Restore { within, at } => {
                to_value(self.change(|replica| replica.restore(within.as_ref(), at.as_ref()))?)
            }
            Request::Purge(path) => to_value(self.purge(&path).await?),
            Request::PurgeText { needle, dry_run } => to_value(self.purge_text(&needle, dry_run).await?),
            Request::Undo { session, dry_run } => to_value(self.change(|replica| replica.undo(&session, dry_run))?),
            Request::HeldLosses => to_value(self.replica().held_losses()?),
            Request::Resume(answer) => to_value(self.change(|replica| replica.resume(answer))?),
            Request::Agent(event) => {
                self.read_reports(None)?;
                to_value(self.change(|replica| replica.agent(event, replica.now()))?)
            }
            Request::Reported(name) => to_value(self.read_reports(Some(&name))?),
            Request::Admit { device, name, replaces } => to_value(self.admit(device, &name, replaces).await?),
            Request::Rename(name) => to_value(self.rename(&name)?),
            Request::RemoveDevice { name, last_mail } => to_value(self.remove_device(&name, last_mail).await?),
            Request::AddMailbox(place) => to_value(self.add_mailbox(&place).await?),
            Request::RemoveMailbox(place) => to_value(self.remove_mailbox(place.as_deref())?),
            Request::SetRecoveryKey(key) => to_value(self.set_recovery_key(key)?),
            Request::Checkup => {
                let (mended, broken) = self.change(|replica| replica.verify())?;
                let mut proofs = Vec::new();
                if self.replica().roster().recovery_key().is_some() {
                    proofs = self.exchange_mail(Patience::default(), Care::ReadBack, async {}).await?.proofs;
                }
                let mut round =
                    self.sync_round(Patience { peer: Duration::from_secs(3), ..Patience::default() }).await?;
                if round.relay.is_some() {
                    round.relay = self.network.try_relay(&self.endpoint().await?).await;
                }
                let (unportable, port) = (self.replica().unportable(), self.identity.borrow().port);
                to_value(Checkup { mended, broken, unportable, round, proofs, port, mode: self.network.mode })
            }
        }?)
    }

    fn seal(&self, sight: &Sight) -> Result<Hash> {
        let state = match sight {
            Sight::Note(path) => to_value(self.change(|replica| replica.versions_at(path))?),
            Sight::Undo(session) => to_value(self.change(|replica| replica.undo(session, true))?),
            Sight::Brake => to_value(self.replica().held_losses()?),
        };
        Ok(Hash::of(state?.to_string().as_bytes()))
    }

    async fn admit(self: &Rc<Self>, device: DeviceId, name: &str, replaces: Option<DeviceId>) -> Result<Admitted> {
        self.endpoint().await?;
        self.change(|replica| {
            let own = replica.ledger().device;
            replica.edit_roster(|roster| {
                roster.removed.extend(replaces.filter(|former| *former != own && roster.members.contains_key(former)));
                let name = roster.free_name(name, device);
                roster.members.entry(device).or_insert(Member { name, ..Member::default() });
            })?;
            Ok(Admitted {
                vault: replica.ledger().vault,
                roster: replica.roster().clone(),
                files: replica.live_count(),
            })
        })
    }

    fn rename(&self, name: &str) -> Result<()> {
        self.change(|replica| {
            let own = replica.ledger().device;
            ensure!(replica.roster().free_name(name, own) == name, "another device is named {name}");
            replica.edit_roster(|roster| {
                if let Some(member) = roster.members.get_mut(&own).filter(|member| member.name != name) {
                    (member.name, member.stamp) = (name.to_owned(), member.stamp + 1);
                }
            })
        })
    }
}
