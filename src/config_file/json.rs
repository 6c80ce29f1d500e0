//! A JSON file, which may have comments. Change its value, and only the text of what changed is written anew.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use serde_json::Value;

use super::json_edit::{self, Commas};
use super::{read_optional, split_bom};

pub struct JsonFile {
    pub path: PathBuf,
    /// An absent or blank file reads as an empty object.
    pub value: Value,
    /// The file as it was read.
    pub text: Option<String>,
    commas: Commas,
}

impl JsonFile {
    pub fn read(path: &Path) -> Result<Self> {
        Self::read_with(path, Commas::Between)
    }

    /// For a program that also accepts a comma after the last item.
    pub fn read_lenient(path: &Path) -> Result<Self> {
        Self::read_with(path, Commas::AlsoLast)
    }

    fn read_with(path: &Path, commas: Commas) -> Result<Self> {
        let text = read_optional(path)?;
        let value = json_edit::value_of(split_bom(text.as_deref().unwrap_or_default()).1, commas)
            .with_context(|| format!("{} is not valid JSON; mend it and try again", path.display()))?;
        Ok(Self { path: path.to_owned(), value, text, commas })
    }

    /// What the file should hold now.
    pub fn render(&self) -> Result<Option<String>> {
        let (bom, old) = split_bom(self.text.as_deref().unwrap_or_default());
        let new = json_edit::changed_to(old, &self.value, self.commas)
            .with_context(|| format!("cannot edit {} and keep its layout", self.path.display()))?;
        Ok(if new == old { self.text.clone() } else { Some(format!("{bom}{new}")) })
    }
}

/// The items of what should be a list.
pub fn items(list: &Value) -> impl Iterator<Item = &Value> {
    list.as_array().into_iter().flatten()
}
