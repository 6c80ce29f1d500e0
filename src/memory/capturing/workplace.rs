//! Which project a session is in. Git is asked once a session.

use std::path::{Path, PathBuf};

use anyhow::Result;
use serde::{Deserialize, Serialize};

use crate::memory::Memory;
use crate::memory::projects::notes;
use crate::memory::repositories::{self, Project, repository_root};
use crate::memory::searching::{background, index};
use crate::note::NotePath;

#[derive(Clone, Serialize, Deserialize)]
pub struct Workplace {
    root: PathBuf,
    pub project: Option<Project>,
    /// The project's own note.
    pub note: Option<NotePath>,
}

impl Workplace {
    /// An agent moves about in its project, and may leave it for another.
    pub fn holds(&self, cwd: &Path) -> bool {
        match repository_root(cwd) {
            Some(root) => root == self.root,
            None => cwd == self.root || self.project.is_some() && cwd.starts_with(&self.root),
        }
    }

    pub fn new(cwd: &Path, project: Option<Project>, note: Option<NotePath>) -> Self {
        Self { root: repository_root(cwd).unwrap_or(cwd).to_owned(), project, note }
    }
}

pub fn place_at(memory: &Memory, cwd: &Path) -> Result<Workplace> {
    let project = repositories::project_at(memory, cwd)?;
    // A turn is worth writing without its link.
    let note = project.as_ref().and_then(|project| {
        let snapshot =
            background::hurried_snapshot(memory, &notes::claim_terms(project, cwd), index::brief_deadline()).ok()?;
        Some(notes::notes_of(memory, &snapshot, project, cwd).first()?.path.clone())
    });
    Ok(Workplace::new(cwd, project, note))
}
