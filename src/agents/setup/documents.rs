//! The other programs' files that set-up edits: changed in memory first, then written each whole or not at all.

use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};

use super::Adjustment;
use crate::config_file::{JsonFile, TomlFile, read_optional};
use crate::platform;

#[derive(Default)]
pub struct Documents {
    json: Vec<ConfigDocument>,
    toml: Vec<ConfigDocument<TomlFile>>,
    text: Vec<Write>,
}

pub struct ConfigDocument<File = JsonFile> {
    pub file: File,
    /// What was done to it, for the report.
    pub done: Vec<String>,
}

struct Write {
    path: PathBuf,
    before: Option<String>,
    after: Option<String>,
    done: Vec<String>,
}

pub struct Writes(Vec<Write>);

impl Documents {
    pub fn json(&mut self, path: &Path) -> Result<&mut ConfigDocument> {
        self.json_by(path, JsonFile::read)
    }

    pub fn toml(&mut self, path: &Path) -> Result<&mut ConfigDocument<TomlFile>> {
        let at = self.toml.iter().position(|document| document.file.path == path).unwrap_or(self.toml.len());
        if at == self.toml.len() {
            self.toml.push(ConfigDocument { file: TomlFile::read(path)?, done: Vec::new() });
        }
        Ok(&mut self.toml[at])
    }

    pub fn json_by(&mut self, path: &Path, read: fn(&Path) -> Result<JsonFile>) -> Result<&mut ConfigDocument> {
        let at = self.json.iter().position(|document| document.file.path == path).unwrap_or(self.json.len());
        if at == self.json.len() {
            self.json.push(ConfigDocument { file: read(path)?, done: Vec::new() });
        }
        Ok(&mut self.json[at])
    }

    pub fn edit_text(&mut self, path: &Path, what: &str, change: impl FnOnce(&str) -> Result<String>) -> Result<()> {
        let before = read_optional(path)?;
        let after = change(before.as_deref().unwrap_or_default()).with_context(|| path.display().to_string())?;
        let after = (before.is_some() || !after.is_empty()).then_some(after);
        self.text.push(Write { path: path.to_owned(), before, after, done: vec![what.into()] });
        Ok(())
    }

    /// For a file that is all brain's. With no text it is removed.
    pub fn own_file(&mut self, path: &Path, what: &str, text: Option<String>) -> Result<()> {
        self.text.push(Write {
            path: path.to_owned(),
            before: read_optional(path)?,
            after: text,
            done: vec![what.into()],
        });
        Ok(())
    }

    /// What would be written.
    pub fn pending(self) -> Result<Writes> {
        let mut writes = self.text;
        for ConfigDocument { file, done } in self.json {
            writes.push(Write { after: file.render()?, before: file.text, path: file.path, done });
        }
        for ConfigDocument { file, done } in self.toml {
            writes.push(Write { after: file.render(), before: file.text, path: file.path, done });
        }
        writes.retain(|write| write.before != write.after);
        Ok(Writes(writes))
    }

    /// The same, if it can be. A file among `disposable` is removed if nothing is left in it.
    pub fn finish(self, disposable: &[PathBuf]) -> Result<Writes> {
        let Writes(mut writes) = self.pending()?;
        for write in writes.iter_mut().filter(|write| disposable.contains(&write.path)) {
            write.after.take_if(|text| ["", "{}"].contains(&text.trim()));
        }
        writes.retain(|write| write.before != write.after);
        for write in &writes {
            let is_locked = fs::metadata(&write.path).is_ok_and(|file| file.permissions().readonly());
            ensure!(!is_locked, "{} is read-only; make it writable and try again", write.path.display());
        }
        Ok(Writes(writes))
    }
}

impl Writes {
    pub fn changes(&self) -> impl Iterator<Item = Adjustment> {
        self.0.iter().flat_map(|write| {
            write.done.iter().map(|what| Adjustment { path: write.path.display().to_string(), what: what.clone() })
        })
    }

    pub fn new_files(&self) -> impl Iterator<Item = PathBuf> {
        self.0.iter().filter(|write| write.before.is_none()).map(|write| write.path.clone())
    }

    pub fn apply(&self) -> Result<()> {
        self.0
            .iter()
            .try_for_each(|write| write.apply().with_context(|| format!("cannot write {}", write.path.display())))
    }
}

impl Write {
    fn apply(&self) -> Result<()> {
        ensure!(read_optional(&self.path)? == self.before, "another program has just changed it; try again");
        let Some(text) = &self.after else { return Ok(fs::remove_file(&self.path)?) };
        // A link into a repository of dotfiles must stay a link.
        let path = match self.path.is_symlink() {
            true => fs::canonicalize(&self.path).context("it is a link to a file that does not exist")?,
            false => self.path.clone(),
        };
        let old = fs::metadata(&path);
        fs::create_dir_all(path.parent().unwrap_or(&path))?;
        platform::replace_file(&path, text.as_bytes())?;
        Ok(old.map_or(Ok(()), |old| platform::inherit(&path, &old))?)
    }
}
