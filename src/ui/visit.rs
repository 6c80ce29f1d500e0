//! One request for a screen, and what all requests share.

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::sync::{Arc, Mutex, PoisonError};
use std::time::Instant;

use anyhow::{Context, Result};
use percent_encoding::{NON_ALPHANUMERIC, utf8_percent_encode};
use serde::Deserialize;

use super::auditor::Auditor;
use crate::home::Home;
use crate::memory::Memory;
use crate::node::Client;
use crate::note::{Hash, NotePath};
use crate::vault::Folder;

/// The query's field that names the outcome of the last action.
const DONE: &str = "done";
/// The field of a form that says which card it was on, and of the query that the form leads to.
pub const FOCUS: &str = "focus";

pub struct Shared {
    pub home: Home,
    pub vault: PathBuf,
    pub auditor: Auditor,
    /// Kept here, so that no link can make the page say anything.
    outcomes: Mutex<Vec<Outcome>>,
    /// Actions take turns at this.
    pub last_action: Mutex<Option<LastAction>>,
}

/// What an action has done.
#[derive(Clone, Default)]
pub struct Outcome {
    pub text: String,
    /// It is no success, though nothing was refused.
    pub is_trouble: bool,
    pub undo: Option<Undo>,
    /// The id of a conflict whose draft is no longer needed.
    pub ends_draft: Option<String>,
}

/// The one field that, posted to a screen, takes an action back.
#[derive(Clone)]
pub struct Undo {
    pub screen: &'static str,
    pub field: &'static str,
    pub value: String,
}

impl From<String> for Outcome {
    fn from(text: String) -> Self {
        Self { text, ..Self::default() }
    }
}

pub struct LastAction {
    /// Its screen, query and form.
    pub request: (String, Fields, Fields),
    pub time: Instant,
    /// Where it led.
    pub next: String,
}

/// A query or a form.
#[derive(Clone, Default, PartialEq, Deserialize)]
#[serde(transparent)]
pub struct Fields(BTreeMap<String, String>);

pub struct PageVisit {
    pub shared: Arc<Shared>,
    /// The screen's.
    pub name: String,
    pub query: Fields,
    /// If the screen is shown with a form, that was refused.
    pub form: Option<Fields>,
}

impl Shared {
    pub fn new(home: &Home) -> Result<Self> {
        let vault = Folder::unfiltered(home)?.root().to_owned();
        Ok(Self {
            home: home.clone(),
            vault,
            auditor: Auditor::default(),
            outcomes: Mutex::default(),
            last_action: Mutex::default(),
        })
    }
}

impl Fields {
    pub fn get(&self, name: &str) -> Option<&str> {
        self.0.get(name).map(String::as_str)
    }

    pub fn need(&self, name: &str) -> Result<&str> {
        self.get(name).with_context(|| format!("the request has no `{name}`"))
    }

    pub fn path(&self) -> Result<NotePath> {
        Ok(NotePath::new(self.need("path")?)?)
    }

    /// The seal of what the form's page showed.
    pub fn seen(&self) -> Result<Hash> {
        self.need("seen")?.to_owned().try_into()
    }
}

pub fn encoded(text: &str) -> String {
    utf8_percent_encode(text, NON_ALPHANUMERIC).to_string()
}

/// Relative, so that it keeps the secret.
pub fn link<'a>(screen: &str, query: impl IntoIterator<Item = (&'a str, &'a str)>) -> String {
    let pairs = query.into_iter().map(|(name, value)| format!("{}={}", encoded(name), encoded(value)));
    format!("./{screen}?{}", pairs.collect::<Vec<_>>().join("&")).trim_end_matches('?').to_owned()
}

impl PageVisit {
    pub fn home(&self) -> &Home {
        &self.shared.home
    }

    pub fn client(&self) -> Result<Client> {
        Client::connect(self.home())
    }

    pub fn memory(&self) -> Result<Memory> {
        Ok(Memory::open(self.home())?.followed())
    }

    /// This screen with some fields changed. An empty value drops its field.
    pub fn with(&self, changes: &[(&str, &str)]) -> String {
        let is_kept =
            |name: &str| ![DONE, FOCUS].contains(&name) && changes.iter().all(|(changed, _)| *changed != name);
        let kept =
            self.query.0.iter().map(|(name, value)| (name.as_str(), value.as_str())).filter(|(name, _)| is_kept(name));
        link(&self.name, kept.chain(changes.iter().copied()).filter(|(_, value)| !value.is_empty()))
    }

    /// Returns where to go next.
    pub fn tell(&self, outcome: Outcome) -> String {
        let mut outcomes = self.shared.outcomes.lock().unwrap_or_else(PoisonError::into_inner);
        outcomes.push(outcome);
        self.with(&[
            ("at", ""),
            ("undo", ""),
            (FOCUS, self.form.as_ref().and_then(|form| form.get(FOCUS)).unwrap_or_default()),
            (DONE, &(outcomes.len() - 1).to_string()),
        ])
    }

    pub fn refused(&self, field: &str) -> Option<&str> {
        self.form.as_ref()?.get(field)
    }

    pub fn told(&self) -> Option<Outcome> {
        self.shared.outcomes.lock().ok()?.get(self.query.get(DONE)?.parse::<usize>().ok()?).cloned()
    }
}
