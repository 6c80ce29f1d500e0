//! Requests about notes: their conflicts, their history, and what agents do in them.

use std::rc::Rc;

use anyhow::Result;
use serde::{Deserialize, Serialize};

use super::{Access, Request};
use crate::node::Node;
use crate::note::{BlobRef, Needle, NotePath};
use crate::replica::{AgentEvent, Decision, Moment, Past, Surroundings, TextPurged, Undone};
use crate::report::{BlamedLine, ListedConflict, LogEntry};

#[derive(Clone, Serialize, Deserialize)]
pub struct Conflicts;

impl Request for Conflicts {
    type Reply = Vec<ListedConflict>;
    const ACCESS: Access = Access::Reads;

    async fn answer(self, node: &Rc<Node>) -> Result<Self::Reply> {
        node.replica().conflicts()
    }
}

/// The reply is the conflict as it was listed.
#[derive(Clone, Serialize, Deserialize)]
pub struct Resolve {
    pub id: String,
    pub decision: Decision,
}

impl Request for Resolve {
    type Reply = ListedConflict;
    const ACCESS: Access = Access::WritesNotes;

    async fn answer(self, node: &Rc<Node>) -> Result<Self::Reply> {
        node.change(|replica| replica.resolve(&self.id, &self.decision))
    }
}

#[derive(Clone, Serialize, Deserialize)]
pub struct Log {
    /// A file or a folder. With none it is the whole vault.
    pub within: Option<NotePath>,
    pub limit: usize,
}

impl Request for Log {
    type Reply = Vec<LogEntry>;
    const ACCESS: Access = Access::Reads;

    async fn answer(self, node: &Rc<Node>) -> Result<Self::Reply> {
        node.change(|replica| replica.history().log(self.within.as_ref(), self.limit))
    }
}

/// The changes that are credited to the session with this id.
#[derive(Clone, Serialize, Deserialize)]
pub struct SessionLog(pub String);

impl Request for SessionLog {
    type Reply = Vec<LogEntry>;
    const ACCESS: Access = Access::Reads;

    async fn answer(self, node: &Rc<Node>) -> Result<Self::Reply> {
        node.change(|replica| replica.history().session_log(&self.0))
    }
}

#[derive(Clone, Serialize, Deserialize)]
pub struct Blame(pub NotePath);

impl Request for Blame {
    type Reply = Vec<BlamedLine>;
    const ACCESS: Access = Access::Reads;

    async fn answer(self, node: &Rc<Node>) -> Result<Self::Reply> {
        node.change(|replica| replica.history().blame(&self.0))
    }
}

/// Where the conflicts of these ids stand.
#[derive(Clone, Serialize, Deserialize)]
pub struct Surround(pub Vec<String>);

impl Request for Surround {
    type Reply = Vec<Surroundings>;
    const ACCESS: Access = Access::Reads;

    async fn answer(self, node: &Rc<Node>) -> Result<Self::Reply> {
        node.change(|replica| replica.surroundings(&self.0))
    }
}

#[derive(Clone, Serialize, Deserialize)]
pub struct Show {
    pub path: NotePath,
    pub at: Moment,
}

impl Request for Show {
    type Reply = Past;
    const ACCESS: Access = Access::Reads;

    async fn answer(self, node: &Rc<Node>) -> Result<Self::Reply> {
        node.change(|replica| replica.history().show(&self.path, &self.at))
    }
}

/// The reply is the files that came back.
#[derive(Clone, Serialize, Deserialize)]
pub struct Restore {
    /// A file or a folder. With none it is the whole vault.
    pub within: Option<NotePath>,
    pub at: Option<Moment>,
}

impl Request for Restore {
    type Reply = Vec<NotePath>;
    const ACCESS: Access = Access::WritesNotes;

    async fn answer(self, node: &Rc<Node>) -> Result<Self::Reply> {
        node.change(|replica| replica.restore(self.within.as_ref(), self.at.as_ref()))
    }
}

/// The reply is how many versions were erased.
#[derive(Clone, Serialize, Deserialize)]
pub struct PurgeNote(pub NotePath);

impl Request for PurgeNote {
    type Reply = usize;
    const ACCESS: Access = Access::WritesNotes;

    async fn answer(self, node: &Rc<Node>) -> Result<Self::Reply> {
        node.purge(&self.0).await
    }
}

#[derive(Clone, Serialize, Deserialize)]
pub struct PurgeText {
    pub needle: Needle,
    pub dry_run: bool,
}

impl Request for PurgeText {
    type Reply = TextPurged;
    const ACCESS: Access = Access::WritesNotes;

    async fn answer(self, node: &Rc<Node>) -> Result<Self::Reply> {
        node.purge_text(&self.needle, self.dry_run).await
    }
}

#[derive(Clone, Serialize, Deserialize)]
pub struct Undo {
    pub session: String,
    pub dry_run: bool,
}

impl Request for Undo {
    type Reply = Undone;
    const ACCESS: Access = Access::WritesNotes;

    async fn answer(self, node: &Rc<Node>) -> Result<Self::Reply> {
        node.change(|replica| replica.undo(&self.session, self.dry_run))
    }
}

/// An agent has read a file, or is about to write one. `Client::tell_agent_event` sends this or [`Reported`].
#[derive(Clone, Serialize, Deserialize)]
pub struct AgentDid(pub AgentEvent);

impl Request for AgentDid {
    type Reply = Option<String>;
    const ACCESS: Access = Access::Direct;

    async fn answer(self, node: &Rc<Node>) -> Result<Self::Reply> {
        node.read_reports(None)?;
        node.change(|replica| replica.agent(self.0, replica.now()))
    }
}

/// An agent's write waits in the file of this name. The reply is a note for the model, if text that it never saw was kept.
#[derive(Clone, Serialize, Deserialize)]
pub struct Reported(pub String);

impl Request for Reported {
    type Reply = Option<String>;
    const ACCESS: Access = Access::Direct;

    async fn answer(self, node: &Rc<Node>) -> Result<Self::Reply> {
        node.read_reports(Some(&self.0))
    }
}

/// Replaces snapshots of unpushed work with blobs that are in the store already, or with nothing.
#[derive(Clone, Serialize, Deserialize)]
pub struct PutSnapshots(pub Vec<(NotePath, Option<BlobRef>)>);

impl Request for PutSnapshots {
    type Reply = ();
    const ACCESS: Access = Access::Direct;

    async fn answer(self, node: &Rc<Node>) -> Result<Self::Reply> {
        node.change(|replica| self.0.iter().try_for_each(|(path, blob)| replica.put_snapshot(path, *blob)))
    }
}
