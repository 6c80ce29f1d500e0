//! What commands can ask about recall by meaning.

use std::path::PathBuf;

use anyhow::Result;
use serde::Serialize;

use super::Memory;
use super::search::index;
use super::search::meaning::{Coverage, Urgency};
use crate::{embedder, platform};

#[derive(Serialize)]
#[serde(tag = "state", rename_all = "lowercase")]
pub enum EmbedderStatus {
    /// The user has asked for no model.
    Absent,
    Damaged {
        problem: String,
    },
    Ready {
        folder: PathBuf,
        id: String,
        #[serde(flatten)]
        coverage: Coverage,
    },
}

impl Memory {
    /// Reads the whole model and every vector.
    pub fn embedder_status(&self) -> Result<EmbedderStatus> {
        Ok(match embedder::prepare(&self.home) {
            Ok(None) => EmbedderStatus::Absent,
            Err(problem) => EmbedderStatus::Damaged { problem: format!("{problem:#}") },
            Ok(Some(model)) => {
                EmbedderStatus::Ready { coverage: self.coverage(&model)?, folder: model.folder, id: model.id }
            }
        })
    }

    /// The work of the process that a search leaves behind.
    pub fn catch_up(&self) -> Result<()> {
        // Prompts wait for the index, so that part keeps its priority.
        index::snapshot(self, &[], None)?;
        platform::lower_priority();
        self.make_vectors(Urgency::Background, &mut |_| {}).map(drop)
    }
}
