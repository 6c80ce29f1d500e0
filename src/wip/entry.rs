//! One version of a file, as git names it.

use anyhow::{Context, Result};
use serde::{Deserialize, Serialize};

pub const SUBMODULE_MODE: &str = "160000";

/// A file as git stores it, so with the line ends that a commit would have.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Entry {
    pub mode: String,
    pub object: String,
}

impl Entry {
    /// `None` for the mode of an absent file.
    pub fn new(mode: &str, object: &str) -> Option<Self> {
        (mode != "000000").then(|| Self { mode: mode.into(), object: object.into() })
    }
}

/// A path, and its entry before and after.
pub type Difference = (String, Option<Entry>, Option<Entry>);

/// Reads git's raw diff format.
pub fn raw_differences(output: &[u8]) -> Result<Vec<Difference>> {
    let mut records = str::from_utf8(output).ok().context("a file's name is not UTF-8")?.split('\0');
    let mut differences = Vec::new();
    while let Some(record) = records.next() {
        let Some(fields) = record.trim_start().strip_prefix(':') else { continue };
        if let ([old_mode, new_mode, old, new, _], Some(path)) =
            (&Vec::from_iter(fields.split(' '))[..], records.next())
        {
            differences.push((path.to_owned(), Entry::new(old_mode, old), Entry::new(new_mode, new)));
        }
    }
    Ok(differences)
}
