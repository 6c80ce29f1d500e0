//! What the vault's `.gitignore` files keep out of the backup.

use std::collections::HashMap;
use std::path::Path;
use std::{fs, io};

use anyhow::{Context, Result, ensure};
use ignore::gitignore::{Gitignore, GitignoreBuilder};
use unicode_normalization::UnicodeNormalization;

use super::repository::Repository;
use crate::git::{Blobs, Tree};
use crate::note::NotePath;

pub struct Gitignores<'a> {
    vault: &'a Path,
    repository: &'a Repository,
    tree: &'a Tree,
    by_folder: HashMap<String, Gitignore>,
}

impl<'a> Gitignores<'a> {
    pub fn new(vault: &'a Path, repository: &'a Repository, tree: &'a Tree) -> Self {
        Self { vault, repository, tree, by_folder: HashMap::new() }
    }

    /// As in git: the nearest file's rule wins, and nothing comes back from inside an ignored folder.
    pub fn ignores(&mut self, path: &NotePath) -> Result<bool> {
        let mut above = vec![""];
        for level in path.folders().chain([path.as_str()]) {
            let is_folder = level != path.as_str();
            for folder in above.iter().rev() {
                let inside = level[folder.len()..].trim_start_matches('/').to_lowercase();
                let verdict = self.rules_in(folder)?.matched(inside, is_folder);
                if verdict.is_ignore() {
                    return Ok(true);
                } else if verdict.is_whitelist() {
                    break;
                }
            }
            above.push(level);
        }
        Ok(false)
    }

    fn rules_in(&mut self, folder: &str) -> Result<&Gitignore> {
        if !self.by_folder.contains_key(folder) {
            let file = NotePath::join(folder, ".gitignore")?;
            // A guess would push what the user meant to keep back.
            let rules = self.read(&file).and_then(|text| parse(&text));
            let rules = rules.with_context(|| format!("cannot read the vault's {file}; save it as UTF-8"))?;
            self.by_folder.insert(folder.to_owned(), rules);
        }
        Ok(&self.by_folder[folder])
    }

    /// Dot-files do not sync, so a device that lacks the file goes by the repository's.
    fn read(&self, file: &NotePath) -> Result<String> {
        match fs::read_to_string(self.vault.join(file.as_str())) {
            Err(error) if error.kind() == io::ErrorKind::NotFound => {}
            text => return Ok(text?),
        }
        let Some(entry) = self.tree.get(&self.repository.git_path_of(file.as_str())) else { return Ok(String::new()) };
        Ok(String::from_utf8(Blobs::open(self.repository.git())?.read(&entry.id)?)?)
    }
}

/// Letter case is ignored, so that every device leaves out the same files.
fn parse(text: &str) -> Result<Gitignore> {
    ensure!(!text.contains('\0'), "it holds a NUL");
    let mut builder = GitignoreBuilder::new("");
    for line in text.trim_start_matches('\u{feff}').split(['\n', '\r']) {
        // Braces are plain characters to git. A pattern that is not valid matches nothing there either.
        let line = line.nfc().collect::<String>().to_lowercase().replace('{', "\\{").replace('}', "\\}");
        let _ = builder.add_line(None, &line);
    }
    Ok(builder.build()?)
}
