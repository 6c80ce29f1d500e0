//! The projects whose unpushed work may travel. That is a choice about the vault, so it holds on every device.

use anyhow::Result;
use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::Project;
use crate::choices::{self, Chosen};
use crate::home::Home;
use crate::note::Hash;

#[derive(Clone, Serialize, Deserialize)]
pub struct Consent {
    pub project: Project,
    pub since: Timestamp,
}

impl Consent {
    pub fn now(project: Project) -> Self {
        Self { project: project.on_any_device(), since: Timestamp::now() }
    }

    /// Names the choice, and the folder of the project's snapshots.
    pub fn key(&self) -> String {
        format!("{:.12}", Hash::of(self.project.identity().as_bytes()))
    }

    pub fn given(&self) -> Result<(String, String)> {
        Ok((choices::wip_of(&self.key()), serde_json::to_string(self)?))
    }

    pub fn withdrawn(&self) -> (String, String) {
        (choices::wip_of(&self.key()), String::new())
    }
}

pub fn all(home: &Home) -> Result<Vec<Consent>> {
    let given = Chosen::read(home)?.values.into_iter().filter(|(name, _)| name.starts_with(&choices::wip_of("")));
    Ok(given.filter_map(|(_, value)| serde_json::from_str(&value).ok()).collect())
}

/// There are several if two devices know the repository under two addresses.
pub fn of_project(home: &Home, project: &Project) -> Result<Vec<Consent>> {
    Ok(all(home)?.into_iter().filter(|consent| consent.project.is_surely(project)).collect())
}

pub fn is_any_on(home: &Home) -> bool {
    all(home).is_ok_and(|all| !all.is_empty())
}
