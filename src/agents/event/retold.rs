//! What the agents share that can be handed a conversation as a transcript.

use std::fs;
use std::path::Path;

use anyhow::{Context, Result};
use serde_json::Value;

use crate::note::Hash;
use crate::platform;

/// It has the form of a random UUID, and is the same for the same text.
pub fn uuid_of(text: &str) -> String {
    let hex = Hash::of(text.as_bytes()).to_string();
    format!("{}-{}-4{}-8{}-{}", &hex[..8], &hex[8..12], &hex[13..16], &hex[17..20], &hex[20..32])
}

pub fn write_rows(file: &Path, rows: impl Iterator<Item = Value>) -> Result<()> {
    let text: String = rows.map(|row| format!("{row}\n")).collect();
    let written =
        fs::create_dir_all(file.parent().unwrap_or(file)).and_then(|()| platform::replace_file(file, text.as_bytes()));
    written.with_context(|| format!("cannot write {}", file.display()))
}
