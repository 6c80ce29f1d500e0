//! What the vault's `.gitignore` files keep out of the backup: a file that those of any device name.

use std::collections::HashMap;

use anyhow::{Context, Result, ensure};
use ignore::gitignore::{Gitignore, GitignoreBuilder};
use unicode_normalization::UnicodeNormalization;

use super::repository::Repository;
use crate::git::{ObjectReader, Tree};
use crate::note::{DeviceId, NotePath};
use crate::store::Roster;
use crate::vault::{Folder, GITIGNORE, without_own_rules};

pub struct Gitignores<'a> {
    sources: Sources<'a>,
    /// For this device and each other that has rules, those of each folder so far.
    by_device: Vec<(DeviceId, HashMap<String, Gitignore>)>,
}

/// Where rules are found.
pub struct Sources<'a> {
    pub vault: &'a Folder,
    pub repository: &'a Repository,
    pub tree: &'a Tree,
    pub roster: Roster,
    pub own: DeviceId,
}

impl<'a> Gitignores<'a> {
    pub fn new(sources: Sources<'a>) -> Self {
        let others = sources.roster.ignore_rules.keys().filter(|device| **device != sources.own);
        let by_device = [&sources.own].into_iter().chain(others).map(|device| (*device, HashMap::new())).collect();
        Self { sources, by_device }
    }

    pub fn ignores(&mut self, path: &NotePath) -> Result<bool> {
        for (device, by_folder) in &mut self.by_device {
            for folder in path.folders().chain([""]) {
                if !by_folder.contains_key(folder) {
                    by_folder.insert(folder.to_owned(), self.sources.rules(*device, folder)?);
                }
            }
            if is_ignored(path, by_folder) {
                return Ok(true);
            }
        }
        Ok(false)
    }
}

/// As in git: the nearest file's rule wins, and nothing comes back from inside an ignored folder.
fn is_ignored(path: &NotePath, by_folder: &HashMap<String, Gitignore>) -> bool {
    let mut above = vec![""];
    path.folders().chain([path.as_str()]).any(|level| {
        let verdict = |folder: &&str| {
            let inside = level[folder.len()..].trim_start_matches('/').to_lowercase();
            by_folder[*folder].matched(inside, level != path.as_str())
        };
        let nearest = above.iter().rev().map(verdict).find(|verdict| !verdict.is_none());
        above.push(level);
        nearest.is_some_and(|verdict| verdict.is_ignore())
    })
}

impl Sources<'_> {
    /// A file that cannot be read is an error: a guess would push what the user meant to keep back.
    fn rules(&self, device: DeviceId, folder: &str) -> Result<Gitignore> {
        let file = NotePath::join(folder, GITIGNORE)?;
        let unreadable =
            || format!("cannot read the vault's {file} on {}; save it as UTF-8", self.roster.name(device.tag()));
        let text = if device == self.own {
            self.own_text(&file).with_context(unreadable)?
        } else if self.roster.admits(device) {
            self.told(device, folder).with_context(unreadable)?.to_owned()
        } else {
            self.left_behind(device, folder)
        };
        parse(&text)
    }

    /// A device that lacks the file goes by the repository's.
    fn own_text(&self, file: &NotePath) -> Result<String> {
        if let Some(text) = self.vault.users_gitignore(file.folder())? {
            return Ok(text);
        }
        let Some(entry) = self.tree.get(&self.repository.git_path_of(file.as_str())) else { return Ok(String::new()) };
        let text = String::from_utf8(ObjectReader::open(self.repository.git())?.read(&entry.id)?)?;
        ensure!(!text.contains('\0'), "it holds a NUL");
        Ok(without_own_rules(&text))
    }

    /// `None` if that device could not read its file.
    fn told(&self, device: DeviceId, folder: &str) -> Option<&str> {
        let file = self.roster.ignore_rules.get(&device).and_then(|rules| rules.files.get(folder));
        file.map_or(Some(""), Option::as_deref)
    }

    /// Losing a device must not publish what only its rules covered. Each holds until a present device negates it.
    fn left_behind(&self, device: DeviceId, folder: &str) -> String {
        let present = self.roster.active().filter_map(|(present, _)| self.told(present, folder));
        let lifted: Vec<&str> = present.flat_map(str::lines).filter_map(|line| line.strip_prefix('!')).collect();
        let lines = self.told(device, folder).unwrap_or_default().lines().filter(|line| !lifted.contains(line));
        lines.collect::<Vec<_>>().join("\n")
    }
}

/// Letter case is ignored, so that every device leaves out the same files.
fn parse(text: &str) -> Result<Gitignore> {
    let mut builder = GitignoreBuilder::new("");
    for line in text.split(['\n', '\r']) {
        // Braces are plain characters to git. A pattern that is not valid matches nothing there either.
        let line = line.nfc().collect::<String>().to_lowercase().replace('{', "\\{").replace('}', "\\}");
        let _ = builder.add_line(None, &line);
    }
    Ok(builder.build()?)
}
