//! Another program's JSON file, edited so that it keeps its order, indentation and line ends.

use std::path::{Path, PathBuf};
use std::{fs, io};

use anyhow::{Context, Result};
use serde::Serialize;
use serde_json::Value;
use serde_json::ser::{PrettyFormatter, Serializer};

use crate::loose_json::without_lone_surrogates;
use crate::newline::usual_line_end;

const BOM: &str = "\u{feff}";

pub struct JsonFile {
    pub path: PathBuf,
    /// An absent or blank file reads as an empty object.
    pub value: Value,
    /// The file as it was read.
    pub text: Option<String>,
    original: Value,
}

impl JsonFile {
    pub fn read(path: &Path) -> Result<Self> {
        let text = read_optional(path)?;
        let value = match text.as_deref().unwrap_or_default().trim_start_matches(BOM) {
            blank if blank.trim().is_empty() => Value::Object(Default::default()),
            json => serde_json::from_str(&without_lone_surrogates(json))
                .with_context(|| format!("{} is not valid JSON; mend it and try again", path.display()))?,
        };
        Ok(Self { path: path.to_owned(), original: value.clone(), value, text })
    }

    /// What the file should hold now: its old bytes, unless the value has changed.
    pub fn render(&self) -> Result<Option<String>> {
        if self.value == self.original {
            return Ok(self.text.clone());
        }
        let old = self.text.as_deref().unwrap_or("\n");
        let indent = old.lines().skip(1).find_map(|line| {
            let blanks = &line[..line.len() - line.trim_start_matches([' ', '\t']).len()];
            (!blanks.is_empty()).then_some(blanks)
        });
        let mut bytes = Vec::new();
        let formatter = PrettyFormatter::with_indent(indent.unwrap_or("  ").as_bytes());
        self.value.serialize(&mut Serializer::with_formatter(&mut bytes, formatter))?;
        let body = String::from_utf8(bytes)?.replace('\n', usual_line_end(old));
        let start = if old.starts_with(BOM) { BOM } else { "" };
        Ok(Some(format!("{start}{body}{}", &old[old.trim_end().len()..])))
    }
}

/// A text file, or `None` if it is absent.
pub fn read_optional(path: &Path) -> Result<Option<String>> {
    match fs::read_to_string(path) {
        Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(None),
        text => text.map(Some).with_context(|| format!("cannot read {} as UTF-8 text", path.display())),
    }
}

/// The items of what should be a list.
pub fn items(list: &Value) -> impl Iterator<Item = &Value> {
    list.as_array().into_iter().flatten()
}
