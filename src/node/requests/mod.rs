//! What a command can ask of the process that owns the replica.
//!
//! A new request is a struct with its [`Request`] impl, and its name in the list below. A command sends it with
//! `Client::ask`.

mod devices;
mod notes;
mod seal;
mod syncing;

use std::rc::Rc;

use anyhow::{Result, ensure};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use serde_json::Value;

pub use self::devices::*;
pub use self::notes::*;
pub use self::seal::{Condition, Seal, Sight};
pub use self::syncing::*;
use super::Node;

pub trait Request: Into<AnyRequest> + Clone {
    type Reply: Serialize + DeserializeOwned;
    const ACCESS: Access;

    async fn answer(self, node: &Rc<Node>) -> Result<Self::Reply>;
}

/// What a request does, which decides what is done before it.
#[derive(Clone, Copy, PartialEq)]
pub enum Access {
    /// Every save is taken in first, so the reply covers it.
    Reads,
    /// The same, and it is refused while the store does not hold all that the folder does.
    WritesNotes,
    /// It changes devices, mailboxes, the brake or the store. Every save is taken in first.
    WritesState,
    /// It takes in what it needs by itself, or must not wait for a scan.
    Direct,
}

macro_rules! requests {
    ($($name:ident),* $(,)?) => {
        /// A request as it crosses the local socket.
        #[derive(Serialize, Deserialize)]
        #[serde(rename_all = "snake_case")]
        pub enum AnyRequest {
            $($name($name)),*
        }

        $(impl From<$name> for AnyRequest {
            fn from(request: $name) -> Self {
                Self::$name(request)
            }
        })*

        impl Envelope {
            pub async fn answer(self, node: &Rc<Node>) -> Result<Value> {
                Ok(match self.request {
                    $(AnyRequest::$name(request) => serde_json::to_value(answer(node, request, self.condition).await?)?),*
                })
            }
        }
    };
}

requests! {
    // `syncing`
    GetStatus, Rescan, Sync, Nudge, Stop, RunCheckup, HeldLosses, AnswerBrake,
    // `notes`
    Conflicts, Surround, Resolve, Log, SessionLog, Blame, Show, Restore, PurgeNote, PurgeText, Undo, AgentDid, Reported, PutSnapshots,
    // `devices`
    Admit, RenameDevice, RemoveDevice, AddMailbox, RemoveMailbox, SetRecoveryKey, Choose,
    Seal,
}

#[derive(Serialize, Deserialize)]
pub struct Envelope {
    #[serde(flatten)]
    pub request: AnyRequest,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub condition: Option<Condition>,
}

/// Nothing is awaited between the checks and the start of the request, so what was checked still holds for it.
pub(super) async fn answer<R: Request>(node: &Rc<Node>, request: R, condition: Option<Condition>) -> Result<R::Reply> {
    if R::ACCESS != Access::Direct {
        node.replica().read_index()?;
        node.catch_up().await?;
    }
    ensure!(condition.is_none_or(|it| it.holds(node)), "it has changed since you saw it, so nothing was done");
    if R::ACCESS == Access::WritesNotes {
        ensure!(node.replica().held().is_none(), "the brake is on; answer it first, with `brain resume`");
        ensure!(
            node.replica().is_complete(),
            "the files here are not matched with a peer's notes yet; run `brain sync --once` first"
        );
    }
    request.answer(node).await
}
