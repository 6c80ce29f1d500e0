//! Which project a session is in. Git is asked once a session.

use std::path::{Path, PathBuf};

use anyhow::Result;
use serde::{Deserialize, Serialize};

use crate::memory::repository::{Project, repository_root};
use crate::memory::search::index;
use crate::memory::{Memory, project};
use crate::note::NotePath;

#[derive(Clone, Serialize, Deserialize)]
pub struct Place {
    root: PathBuf,
    pub project: Option<Project>,
    /// The project's own note.
    pub note: Option<NotePath>,
}

impl Place {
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

impl Memory {
    pub(super) fn place_at(&self, cwd: &Path) -> Result<Place> {
        let project = self.project_at(cwd)?;
        // A turn is worth writing without its link.
        let note = project.as_ref().and_then(|project| {
            let snapshot = self.hurried_snapshot(&project::claim_terms(project, cwd), index::brief_deadline()).ok()?;
            Some(project::notes_of(self, &snapshot, project, cwd).first()?.path.clone())
        });
        Ok(Place::new(cwd, project, note))
    }
}
