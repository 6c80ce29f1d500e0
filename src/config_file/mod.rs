//! Other programs' configuration, edited so that all else in it stays byte for byte.

mod json;
mod json_edit;
mod toml;

use std::path::Path;
use std::{fs, io};

use anyhow::{Context, Result};

pub use json::{JsonFile, items};
pub use toml::TomlFile;

const BOM: &str = "\u{feff}";

/// A text file, or `None` if it is absent.
pub fn read_optional(path: &Path) -> Result<Option<String>> {
    match fs::read_to_string(path) {
        Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(None),
        text => text.map(Some).with_context(|| format!("cannot read {} as UTF-8 text", path.display())),
    }
}

fn split_bom(text: &str) -> (&str, &str) {
    text.split_at(if text.starts_with(BOM) { BOM.len() } else { 0 })
}
