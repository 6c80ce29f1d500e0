//! Ties an action to what the user was shown, so that it is refused if that has changed since.

use std::rc::Rc;

use anyhow::Result;
use serde::{Deserialize, Serialize};
use serde_json::to_value;

use super::{Access, Request};
use crate::node::Node;
use crate::note::{Hash, NotePath};

/// What a user has looked at before deciding on an action.
#[derive(Clone, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Sight {
    Note(NotePath),
    /// What undoing this session would do.
    Undo(String),
    Brake,
}

impl Sight {
    fn seal(&self, node: &Node) -> Result<Hash> {
        let state = match self {
            Self::Note(path) => to_value(node.change(|replica| replica.history().versions_at(path))?),
            Self::Undo(session) => to_value(node.change(|replica| replica.undo(session, true))?),
            Self::Brake => to_value(node.replica().held_losses()?),
        };
        Ok(Hash::of(state?.to_string().as_bytes()))
    }
}

/// A hash of how something stands. Ask for it before what the user is shown.
#[derive(Clone, Serialize, Deserialize)]
pub struct Seal(pub Sight);

impl Request for Seal {
    type Reply = Hash;
    const ACCESS: Access = Access::Reads;

    async fn answer(self, node: &Rc<Node>) -> Result<Self::Reply> {
        self.0.seal(node)
    }
}

#[derive(Clone, Serialize, Deserialize)]
pub struct Condition {
    pub sight: Sight,
    pub seal: Hash,
}

impl Condition {
    pub(super) fn holds(&self, node: &Node) -> bool {
        self.sight.seal(node).is_ok_and(|now| now == self.seal)
    }
}
