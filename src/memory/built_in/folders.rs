//! Which folder of the vault holds a project's built-in memory. A small file in each says whose it is.

use std::path::Path;

use anyhow::Result;

use crate::memory::past_sessions::layout;
use crate::memory::repositories::{self, Project};
use crate::memory::{LARGEST_NOTE, Memory, is_note};
use crate::note::NotePath;
use crate::store::Catalog;
use crate::vault::{Disk, built_in_memory_folder, is_built_in_memory};

const MARKER: &str = "brain-project.json";

pub struct VaultFolder {
    pub path: String,
    /// Other folders of the same project.
    pub twins: Vec<String>,
    project: Project,
}

impl VaultFolder {
    pub fn marked(memory: &Memory, path: &str) -> Option<Self> {
        let marker = NotePath::join(path, MARKER).ok().filter(is_built_in_memory)?;
        let project = serde_json::from_slice(&memory.folder.read_file(&marker).ok()?).ok()?;
        Some(Self { path: path.to_owned(), twins: Vec::new(), project })
    }

    /// The one that any device has made, or else a new one below `top`.
    pub fn of_project(memory: &Memory, top: &str, cwd: &Path) -> Result<Self> {
        let found = repositories::project_at(memory, cwd)?.unwrap_or_else(|| Project::of_plain_folder(cwd));
        let project = found.on_any_device();
        let name = built_in_memory_folder(&layout::folder_name(&project), project.identity());
        let new = NotePath::join(top.trim_matches('/'), &name)?.to_string();

        let markers = Catalog::open(&memory.home)?.paths_named(MARKER)?;
        let places = markers.iter().map(NotePath::folder).chain([new.as_str()]);
        let mut same = Vec::from_iter(places.filter_map(|path| Self::marked(memory, path)));
        same.retain(|folder| folder.project.is_surely(&project));
        // Every device takes the same one of several.
        let mut paths = Vec::from_iter(same.into_iter().map(|folder| folder.path));
        paths.sort();
        paths.dedup();
        let path = if paths.is_empty() { new } else { paths.remove(0) };
        Ok(Self { path, twins: paths, project })
    }

    pub fn mark(&self, memory: &Memory) -> Result<()> {
        let text = serde_json::to_string_pretty(&self.project)? + "\n";
        memory.folder.edit(&NotePath::join(&self.path, MARKER)?, |old| Ok(old.unwrap_or(&text).to_owned()))
    }

    /// By their paths from its top.
    pub fn notes(&self, memory: &Memory) -> Result<Vec<String>> {
        let files = memory.folder.list(Some(&NotePath::new(&self.path)?))?.files.into_iter();
        let notes = files.filter(|(path, stat)| is_note(path) && stat.size <= LARGEST_NOTE);
        Ok(notes.filter_map(|(path, _)| Some(path.as_str().get(self.path.len() + 1..)?.to_owned())).collect())
    }
}
