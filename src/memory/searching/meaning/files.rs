//! Where a model's vectors are kept, and whether they are up to date.

use std::fs;
use std::path::PathBuf;

use anyhow::Result;
use serde::{Deserialize, Serialize};

use super::chunks;
use super::vector_file::EmbeddedVersion;
use crate::embedder::{self, Model};
use crate::home::Home;
use crate::memory::searching::index::IndexedNote;
use crate::memory::settings::Kind;
use crate::state_file;

const VECTORS: &str = "vectors";
const CAUGHT_UP: &str = "caught-up.json";

/// The vectors of the notes' chunks.
pub fn of_chunks(home: &Home, model: &Model) -> PathBuf {
    embedder::cache_dir(home).join(format!("chunks-{}.{VECTORS}", model.id))
}

pub fn remove_those_of_other_models(home: &Home, model: &Model) -> Result<()> {
    for entry in fs::read_dir(embedder::cache_dir(home))? {
        let path = entry?.path();
        let is_ours = path == of_chunks(home, model);
        if path.extension().is_some_and(|ending| ending == VECTORS) && !is_ours {
            fs::remove_file(path)?;
        }
    }
    Ok(())
}

pub fn version_of(note: &IndexedNote) -> EmbeddedVersion {
    EmbeddedVersion { path: chunks::key(note.path.as_str()), content: note.content.cast_unsigned() }
}

/// False for a report, and for a note that the index has not read yet.
pub fn needs_vectors(note: &IndexedNote) -> bool {
    note.length > 0 && note.kind != Kind::Report
}

/// The state of things when every note last had its vectors. A prompt compares it, and so need not read them.
#[derive(PartialEq, Serialize, Deserialize)]
struct CaughtUp {
    notes: u64,
    model: String,
    file_bytes: Option<u64>,
}

impl CaughtUp {
    fn now(home: &Home, model: &Model, notes: &[IndexedNote]) -> Self {
        // The index gives a note a new id whenever its path or its text changes.
        let mark = |note: &IndexedNote| note.content.cast_unsigned().wrapping_mul(2 * u64::from(note.id) + 1);
        let file_bytes = fs::metadata(of_chunks(home, model)).ok().map(|file| file.len());
        Self { notes: notes.iter().map(mark).fold(0, u64::wrapping_add), model: model.id.clone(), file_bytes }
    }
}

pub fn record_caught_up(home: &Home, model: &Model, notes: &[IndexedNote]) -> Result<()> {
    state_file::write(&embedder::cache_dir(home).join(CAUGHT_UP), &CaughtUp::now(home, model, notes))
}

pub fn is_caught_up(home: &Home, model: &Model, notes: &[IndexedNote]) -> bool {
    state_file::read_if_sound(&embedder::cache_dir(home).join(CAUGHT_UP)) == Some(CaughtUp::now(home, model, notes))
}
