//! What commands can ask about recall by meaning.

use std::path::PathBuf;

use anyhow::Result;
use serde::Serialize;

use super::index;
use super::meaning::{Coverage, Urgency, making};
use crate::memory::Memory;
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

/// Reads the whole model and every vector.
pub fn embedder_status(memory: &Memory) -> Result<EmbedderStatus> {
    Ok(match embedder::prepare(&memory.home) {
        Ok(None) => EmbedderStatus::Absent,
        Err(problem) => EmbedderStatus::Damaged { problem: format!("{problem:#}") },
        Ok(Some(model)) => {
            EmbedderStatus::Ready { coverage: making::coverage(memory, &model)?, folder: model.folder, id: model.id }
        }
    })
}

/// The work of the process that a search leaves behind.
pub fn catch_up(memory: &Memory) -> Result<()> {
    // Prompts wait for the index, so that part keeps its priority.
    index::snapshot(memory, &[], None)?;
    platform::lower_priority();
    making::make_vectors(memory, Urgency::Background, &mut |_| {}).map(drop)
}
