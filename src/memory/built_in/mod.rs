//! Keeps an agent's built-in memory of a project level with a folder of the vault.
//!
//! The agent's own folder stays where it is. The vault gets its notes as it gets captured text, redacted and inert, so
//! the two copies need not be equal, and an edit passes from one to the other as a merge.

mod folders;
mod texts;

use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use serde::{Deserialize, Serialize};

use self::folders::VaultFolder;
use self::texts::{Copies, Level};
use super::quoting::frame::Quotation;
use super::{LARGEST_NOTE, Memory, is_note, state};
use crate::config_file::read_optional;
use crate::note::{Hash, NotePath};
use crate::store::Catalog;
use crate::vault::Disk;
use crate::{platform, state_file};

/// How one of the agent's folders and the vault stood when they were last level.
#[derive(Default, Serialize, Deserialize)]
#[serde(default)]
struct LastExchange {
    vault_folder: String,
    notes: BTreeMap<String, Level>,
}

struct Exchange<'a> {
    memory: &'a Memory,
    agents_folder: &'a Path,
    vault_folder: VaultFolder,
    /// Holds the text from which both copies of each note have gone on. It lies with the caches, which a purge empties.
    ancestors: PathBuf,
    /// What the user must be told.
    notices: Vec<String>,
}

/// `agents_folder` holds the memory of the project at `cwd`. Returns what the user must be told.
///
/// Which project that is, git is asked only `afresh` and at the first exchange.
pub fn exchange(memory: &Memory, cwd: &Path, agents_folder: &Path, afresh: bool) -> Result<Vec<String>> {
    let Some(top) = &memory.settings.auto_memory else { return Ok(Vec::new()) };
    let tag = format!("{:.16}", Hash::of(agents_folder.as_os_str().as_encoded_bytes()));
    state_file::update(&state::dir(&memory.home).join(format!("built-in/{tag}.json")), |last: &mut LastExchange| {
        let known = VaultFolder::marked(memory, &last.vault_folder).filter(|_| !afresh);
        let vault_folder = known.map_or_else(|| VaultFolder::of_project(memory, top, cwd), Ok)?;
        let ancestors = memory.home.cache_dir().join("built-in").join(&tag);
        let mut exchange = Exchange { memory, agents_folder, vault_folder, ancestors, notices: Vec::new() };
        exchange.run(last).map(|()| exchange.notices)
    })
}

/// The index of the one folder in which release 0.2 had all projects share their memory.
pub fn pooled_index(memory: &Memory) -> Option<Quotation> {
    let path = NotePath::join(memory.settings.auto_memory.as_ref()?, "MEMORY.md").ok()?;
    let source = format!("Built-in memory of all projects, {path}. The notes that it lists lie beside it");
    Some(Quotation { source, text: memory.shown_text(&path)?, caveats: Vec::new() })
}

impl Exchange<'_> {
    fn run(&mut self, last: &mut LastExchange) -> Result<()> {
        if !self.agents_folder.is_dir() {
            // It was wiped, or is not there yet. What it lacks was not deleted.
            last.notes.clear();
        }
        let earlier = (last.vault_folder != self.vault_folder.path).then(|| std::mem::take(last));
        last.vault_folder.clone_from(&self.vault_folder.path);
        let mut names = notes_below(self.agents_folder);
        names.extend(self.vault_folder.notes(self.memory)?.into_iter().chain(last.notes.keys().cloned()));
        for name in names {
            let path = NotePath::join(&self.vault_folder.path, &name)?;
            if self.memory.hidden.covers(&path) || !self.memory.folder.admits(&path) {
                continue;
            }
            match self.level(&name, &path, last.notes.get(&name)) {
                Ok(Some(level)) => drop(last.notes.insert(name, level)),
                Ok(None) => drop(last.notes.remove(&name)),
                Err(error) => self.notices.push(format!("the built-in memory's {name} does not sync: {error:#}")),
            }
        }
        let is_all_copied = self.notices.is_empty();
        earlier.filter(|_| is_all_copied).map_or(Ok(()), |earlier| self.empty_twin(&earlier))
    }

    /// Brings the two copies of one note level. `None` if it is in neither place afterwards.
    fn level(&mut self, name: &str, path: &NotePath, last: Option<&Level>) -> Result<Option<Level>> {
        let (file, stat) = (self.agents_folder.join(name), self.memory.folder.stat(path)?);
        let in_vault = stat.map(|_| self.memory.text(path)).transpose()?;
        let before = Copies { agents: read_optional(&file)?, vaults: in_vault };
        if last == Some(&before.level()) {
            return Ok(last.cloned());
        }
        let last = last.filter(|_| before.vaults.is_some() || self.was_deleted(path));
        let ancestor_file = self.ancestors.join(format!("{:.16}", Hash::of(name.as_bytes())));
        let (after, unmerged) = before.reconciled(last, fs::read_to_string(&ancestor_file).ok());
        if let Some(text) = before.agents.as_ref().filter(|_| unmerged) {
            self.set_aside(&file, text)?;
        }
        match (&after.vaults, stat) {
            _ if after.vaults == before.vaults => {}
            (Some(text), _) => self.write_to_vault(path, before.vaults.as_deref(), text)?,
            (None, Some(stat)) => self.memory.folder.clone().remove(path, stat)?,
            (None, None) => {}
        }
        if after.agents != before.agents {
            anyhow::ensure!(
                read_optional(&file)? == before.agents,
                "it was saved meanwhile; the next turn tries again"
            );
            put(&file, after.agents.as_deref())?;
        }
        put(&ancestor_file, after.ancestor().as_deref())?;
        Ok(after.agents.is_some().then(|| after.level()))
    }

    /// A note whose whole folder is absent may only have been moved.
    fn was_deleted(&self, path: &NotePath) -> bool {
        let entry = || Catalog::open(&self.memory.home).ok()?.file(path.as_str()).ok()?;
        VaultFolder::marked(self.memory, &self.vault_folder.path).is_some() || entry().is_some_and(|it| it.deleted)
    }

    fn write_to_vault(&self, path: &NotePath, expected: Option<&str>, text: &str) -> Result<()> {
        self.vault_folder.mark(self.memory)?;
        self.memory.edit_in_turn(path, |now| {
            let is_as_read = now.map(super::with_line_feeds).as_deref() == expected;
            is_as_read.then(|| text.to_owned()).context("it was saved meanwhile; the next turn tries again")
        })
    }

    /// Beside the agent's folder, where it does not sync: it may hold what a purge has removed.
    fn set_aside(&mut self, file: &Path, text: &str) -> Result<()> {
        let name = format!("{:.8} {}", Hash::of(text.as_bytes()), file.file_name().unwrap_or_default().display());
        let aside = self.agents_folder.with_file_name("memory-unmerged").join(name);
        put(&aside, Some(text))?;
        self.notices.push(format!(
            "a note of the built-in memory was changed here and in the vault, in ways that do not merge. \
             The vault's wording holds, and this computer's is kept as {}",
            aside.display()
        ));
        Ok(())
    }

    /// Two devices may each have made a folder for one project. The notes that have now been copied leave the other.
    fn empty_twin(&self, earlier: &LastExchange) -> Result<()> {
        if !self.vault_folder.twins.contains(&earlier.vault_folder) {
            return Ok(());
        }
        for (name, level) in &earlier.notes {
            let path = NotePath::join(&earlier.vault_folder, name)?;
            let is_copied = self.memory.text(&path).is_ok_and(|text| level.is_vaults(&text));
            if let Some(stat) = self.memory.folder.stat(&path)?.filter(|_| is_copied) {
                self.memory.folder.clone().remove(&path, stat)?;
            }
        }
        Ok(())
    }
}

fn notes_below(folder: &Path) -> BTreeSet<String> {
    let files = ignore::WalkBuilder::new(folder).standard_filters(false).max_filesize(Some(LARGEST_NOTE)).build();
    let files = files.flatten().filter(|entry| entry.file_type().is_some_and(|kind| kind.is_file()));
    let name = |file: &Path| NotePath::new(&file.strip_prefix(folder).ok()?.to_str()?.replace('\\', "/")).ok();
    files.filter_map(|file| name(file.path())).filter(is_note).map(String::from).collect()
}

/// With no text the file is removed.
fn put(file: &Path, text: Option<&str>) -> Result<()> {
    let done = match text {
        Some(text) => fs::create_dir_all(file.parent().unwrap_or(file))
            .and_then(|()| platform::replace_file(file, text.as_bytes())),
        None if file.exists() => fs::remove_file(file),
        None => Ok(()),
    };
    done.with_context(|| format!("cannot write {}", file.display()))
}
