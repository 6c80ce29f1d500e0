//! What set-up does for any agent: its choices, its report, the rules, and the vault's own side.

use std::path::PathBuf;

use anyhow::Result;
use serde::Serialize;

use crate::choices::Question;

mod diagnose;
pub(super) mod documents;
pub(super) mod hook_lists;
mod install;
pub(super) mod json_places;
mod questions;
pub(super) mod receipt;
mod replace;
pub(super) mod rules;
pub(super) mod sessions;
mod sharing;
mod starter;
pub(super) mod vault_side;
pub(super) mod wiring;

pub use diagnose::diagnose;
pub use install::{install, uninstall};
pub use starter::Language;

/// `None` leaves a matter as it is, or to a question.
#[derive(Default)]
pub struct Choices {
    pub git_sync: GitSync,
    /// The sessions under these become this vault's.
    pub folders: Vec<PathBuf>,
    pub rules: Option<bool>,
    pub recall: Option<bool>,
    pub capture: Option<bool>,
    pub starter: Option<Language>,
    pub routing_note: Option<String>,
    pub profile: Option<String>,
    pub share: Option<bool>,
    /// `Some(None)` turns it off.
    pub auto_memory: Option<Option<String>>,
    /// `Some(None)` stands for the vault's git remote.
    pub mailbox: Option<Option<String>>,
    /// What the caller could do after set-up, each in words that follow "also".
    pub offers: Vec<(Question, String)>,
    /// Those of the offers that were accepted. `None` leaves the asking to the caller.
    pub accepted: Option<Vec<Question>>,
}

/// What to do if git already syncs the vault.
#[derive(Clone, Copy, Default, PartialEq)]
pub enum GitSync {
    #[default]
    Stop,
    Replace,
    Keep,
}

/// Puts a question to the user, and returns one of the answers. The first is the default.
pub type Ask<'a> = &'a mut dyn FnMut(&str, &[&'static str]) -> Result<&'static str>;

#[derive(Serialize)]
pub struct Report {
    pub dry_run: bool,
    pub changes: Vec<Adjustment>,
    /// What the user should know or may want to do next.
    pub remarks: Vec<String>,
    /// As in [`Choices`].
    #[serde(skip)]
    pub accepted: Option<Vec<Question>>,
    /// Git no longer carries the vault to its remote.
    #[serde(skip)]
    pub has_replaced_git: bool,
}

#[derive(Serialize)]
pub struct Adjustment {
    pub path: String,
    pub what: String,
}
