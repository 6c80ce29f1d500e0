//! A TOML file. The library keeps its comments and layout, and this keeps its BOM and line ends.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use toml_edit::DocumentMut;

use super::{read_optional, split_bom};
use crate::newline::usual_line_end;

pub struct TomlFile {
    pub path: PathBuf,
    pub document: DocumentMut,
    /// The file as it was read.
    pub text: Option<String>,
    unchanged: String,
}

impl TomlFile {
    pub fn read(path: &Path) -> Result<Self> {
        let text = read_optional(path)?;
        let document: DocumentMut = (split_bom(text.as_deref().unwrap_or_default()).1.replace("\r\n", "\n").parse())
            .with_context(|| format!("{} is not valid TOML; mend it and try again", path.display()))?;
        Ok(Self { path: path.to_owned(), unchanged: document.to_string(), document, text })
    }

    /// What the file should hold now.
    pub fn render(&self) -> Option<String> {
        let ((bom, old), new) = (split_bom(self.text.as_deref().unwrap_or_default()), self.document.to_string());
        if new == self.unchanged {
            return self.text.clone();
        }
        let new = if old.is_empty() || old.ends_with('\n') { &new } else { new.strip_suffix('\n').unwrap_or(&new) };
        Some(format!("{bom}{}", new.replace('\n', usual_line_end(old))))
    }
}
