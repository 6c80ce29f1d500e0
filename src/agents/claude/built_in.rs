//! Where Claude Code keeps its built-in memory.

use std::path::{Path, PathBuf};

use anyhow::Result;

use super::files::ClaudeFiles;
use crate::agents::agent::BuiltInMemory;
use crate::agents::setup::documents::{ConfigDocument, Documents};
use crate::agents::setup::receipt::{AutoMemory, Receipt};
use crate::config_file::JsonFile;
use crate::home::Home;
use crate::memory::{MemorySettings, main_folder};
use crate::vault::Folder;

/// The setting that gives all projects one folder.
const POOL: &str = "autoMemoryDirectory";

pub const MEMORY: BuiltInMemory = BuiltInMemory { folder_of, projects, leave_pool };

fn folder_of(cwd: &Path) -> Result<Option<PathBuf>> {
    let files = ClaudeFiles::locate()?;
    let is_pooled = JsonFile::read(&files.settings())?.value[POOL].is_string();
    Ok((!is_pooled).then(|| files.project_folder(&main_folder(cwd)).join("memory")))
}

fn projects() -> Result<Vec<PathBuf>> {
    let listed = JsonFile::read(&ClaudeFiles::locate()?.servers)?.value["projects"].take();
    Ok(listed.as_object().into_iter().flatten().map(|(folder, _)| folder.into()).collect())
}

/// In release 0.2 `--auto-memory` pointed every session, of whichever vault, at one folder of this one. Its notes stay there.
fn leave_pool(home: &Home) -> Result<bool> {
    let files = ClaudeFiles::locate()?;
    let receipt_path = Receipt::path(home, super::NAME, &files.dir);
    let Some(mut receipt) = Receipt::load(&receipt_path)? else { return Ok(false) };
    let Some(pool) = receipt.auto_memory.take() else { return Ok(false) };
    let mut documents = Documents::default();
    let was_pooled = point_back(documents.json(&files.settings())?, &pool);
    if was_pooled {
        let index = Folder::open(home)?.locate(&Path::new(&pool.set).join("MEMORY.md"));
        let folder = index.as_ref().map_or(MemorySettings::AUTO_MEMORY, |index| index.folder());
        home.save_settings(&MemorySettings { auto_memory: Some(folder.into()), ..home.settings()? })?;
        documents.finish(&[])?.apply()?;
    }
    receipt.save(&receipt_path).map(|()| was_pooled)
}

/// False if the user has pointed it elsewhere since.
pub fn point_back(settings: &mut ConfigDocument, pool: &AutoMemory) -> bool {
    let table = settings.file.value.as_object_mut();
    let Some(table) = table.filter(|table| table.get(POOL).is_some_and(|folder| *folder == pool.set)) else {
        return false;
    };
    match &pool.before {
        Some(before) => table.insert(POOL.into(), before.clone()),
        None => table.shift_remove(POOL),
    };
    settings.done.push("point the built-in memory back where it was".into());
    true
}
