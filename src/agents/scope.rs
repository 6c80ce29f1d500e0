//! Which vault a session belongs to, and whether that vault keeps it.
//!
//! An agent runs the hooks of every vault for every session. Each works out the same owner from the same files.

use std::fs;
use std::path::{Path, PathBuf};
use unicode_normalization::UnicodeNormalization;

use anyhow::{Context, Result};
use serde::{Deserialize, Serialize};

use crate::home::{Home, Settings};
use crate::memory::MemorySettings;
use crate::paths::{real_path, with_home};
use crate::vault::VaultSettings;
use crate::{choices, git, state_file};

/// Sessions are spread over 256 files, so about the last 8,000 are known and no file grows.
const STARTS_IN_A_FILE: usize = 32;

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct SessionSettings {
    /// The sessions that start in or under these are this vault's, as are those in its own folder.
    pub folders: Vec<String>,
    /// It was wired beside another vault, and does not take over that one's sessions when it goes.
    pub only_these: bool,
}

impl Settings for SessionSettings {
    const SECTION: &'static str = "sessions";
}

#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct SessionScope {
    /// It gets this vault's briefing, recall and tools.
    pub served: bool,
    /// It is served, and its project is not in `no_capture`.
    pub kept: bool,
    /// Its turns are written to this vault.
    pub captured: bool,
}

/// The homes that may claim one agent's session.
pub struct Wired {
    /// Those that the agent is wired to, the first one first.
    pub own: Vec<Home>,
    /// Those that only other agents are. A session in a work folder is not the private vault's, whichever agent runs it.
    pub others: Vec<Home>,
}

/// What `home` does for a session that started in `start` and now works in `cwd`.
pub fn scope(home: &Home, wired: &Wired, start: &Path, cwd: &Path) -> Result<SessionScope> {
    let started_in = places(start);
    let served = owner(home, wired, &started_in)?.is_some_and(|owner| is_same(&owner, home));
    // Settings that cannot be read capture nothing, and the hooks say so.
    let settings = served.then(|| choices::in_force::<MemorySettings>(home).ok()).flatten();
    let settings = settings.filter(|settings| {
        settings.no_capture.is_empty() || !is_excluded(&[started_in, places(cwd)].concat(), &settings.no_capture)
    });
    Ok(SessionScope { served, kept: settings.is_some(), captured: settings.is_some_and(|settings| settings.capture) })
}

/// The folder in which this home first saw the session. `folder` is where it is taken to have started if it is new.
pub fn start_of(home: &Home, session: &str, folder: &Path) -> Result<PathBuf> {
    if session.is_empty() || folder.as_os_str().is_empty() || !home.dir().is_dir() {
        return Ok(folder.to_owned());
    }
    state_file::update(&starts_file(home, session), |starts: &mut Vec<(String, PathBuf)>| {
        if let Some((_, start)) = starts.iter().find(|(known, _)| known == session) {
            return Ok(start.clone());
        }
        starts.push((session.to_owned(), folder.to_owned()));
        starts.drain(..starts.len().saturating_sub(STARTS_IN_A_FILE));
        Ok(folder.to_owned())
    })
}

pub fn known_start(home: &Home, session: &str) -> Option<PathBuf> {
    let starts: Vec<(String, PathBuf)> = state_file::read(&starts_file(home, session)).ok()??;
    starts.into_iter().find(|(known, _)| known == session).map(|(_, start)| start)
}

fn starts_file(home: &Home, session: &str) -> PathBuf {
    home.file(&format!("session-starts/{:.2}.json", blake3::hash(session.as_bytes()).to_hex().as_str()))
}

/// Which home a session belongs to. `stand_in` counts if its agent is wired to none.
pub fn owner_of(wired: &Wired, stand_in: &Home, start: &Path) -> Result<Option<Home>> {
    owner(wired.own.first().unwrap_or(stand_in), wired, &places(start))
}

/// The sessions that one vault asks for.
pub struct VaultClaim {
    pub home: Home,
    pub vault: PathBuf,
    pub settings: SessionSettings,
}

impl VaultClaim {
    /// `None` if the home has no vault, as when it was deleted and its hooks were left.
    pub fn of(home: &Home) -> Result<Option<Self>> {
        let context = "cannot tell which vault a session belongs to";
        let vault = home.settings::<VaultSettings>().context(context)?.path;
        let settings = home.settings().context(context)?;
        Ok(vault.map(|vault| Self { home: home.clone(), vault, settings }))
    }

    pub fn folders(&self) -> impl Iterator<Item = PathBuf> {
        let assigned = self.settings.folders.iter().map(|folder| PathBuf::from(with_home(folder.trim())));
        assigned.chain([self.vault.clone()]).map(|folder| resolved(&folder))
    }
}

/// The vault with the deepest folder over the session, or else the first.
fn owner(home: &Home, wired: &Wired, places: &[PathBuf]) -> Result<Option<Home>> {
    // A hook that was written by hand is not among those that set-up wired.
    let unlisted = Some(home).filter(|home| !wired.own.iter().any(|listed| is_same(listed, home)));
    let own: Vec<&Home> = wired.own.iter().chain(unlisted).collect();
    let others = Vec::from_iter(wired.others.iter().filter(|other| !is_same(other, home)));
    if own.len() + others.len() == 1 && !home.settings::<SessionSettings>().is_ok_and(|settings| settings.only_these) {
        return Ok(Some(home.clone()));
    }
    let claims_of = |homes: Vec<&Home>| -> Result<Vec<VaultClaim>> {
        homes.into_iter().filter_map(|home| VaultClaim::of(home).transpose()).collect()
    };
    let (claims, of_others) = (claims_of(own)?, claims_of(others)?);
    let depth = |claim: &VaultClaim| {
        let above = claim.folders().filter(|folder| places.iter().any(|place| place.starts_with(folder)));
        above.map(|folder| folder.components().count()).max()
    };
    // Of equals `max_by_key` gives the last, and the first is wanted.
    let deepest =
        claims.iter().chain(&of_others).rev().filter(|claim| depth(claim).is_some()).max_by_key(|claim| depth(claim));
    Ok(deepest.or_else(|| claims.iter().find(|claim| !claim.settings.only_these)).map(|claim| claim.home.clone()))
}

pub fn is_same(one: &Home, other: &Home) -> bool {
    resolved(one.dir()) == resolved(other.dir())
}

fn resolved(path: &Path) -> PathBuf {
    real_path(path).unwrap_or_else(|_| path.to_owned())
}

/// Everywhere that a folder can be said to be: as it is spelled, where it leads, and in the repository that it or a
/// folder above it is a worktree of.
fn places(folder: &Path) -> Vec<PathBuf> {
    let real = resolved(folder);
    let repositories = real.ancestors().filter_map(|above| {
        let pointer = fs::read_to_string(above.join(".git")).ok()?;
        Some(resolved(&above.join(pointer.strip_prefix("gitdir:")?.trim())))
    });
    repositories.chain([folder.to_owned(), real.clone()]).collect()
}

/// A clone may have another name on each computer, so the name of its repository counts too.
fn is_excluded(places: &[PathBuf], projects: &[String]) -> bool {
    let above = places.iter().flat_map(|place| place.ancestors());
    let repositories = above.flat_map(git::repository_names).map(PathBuf::from);
    places
        .iter()
        .cloned()
        .chain(repositories)
        .any(|place| projects.iter().any(|project| is_in_project(&place, project)))
}

/// `project` is a folder's path, or its name. Letter case counts for neither, since a miss would be a leak.
fn is_in_project(place: &Path, project: &str) -> bool {
    let folded = |path: &Path| PathBuf::from(path.to_string_lossy().nfc().collect::<String>().to_lowercase());
    // A space that was typed around it must not turn it off.
    let project = PathBuf::from(with_home(project.trim().trim_matches(['\u{feff}', '\u{200b}'])));
    if project.has_root() {
        return folded(place).starts_with(folded(&resolved(&project)));
    }
    // The account's name is no project's.
    let below_home = std::env::home_dir().and_then(|home| place.strip_prefix(resolved(&home)).ok());
    let (name, bare) = (folded(&project), folded(&project).with_added_extension("git"));
    let mut above = below_home.unwrap_or(place).ancestors().map(folded);
    !name.as_os_str().is_empty() && above.any(|above| above.ends_with(&name) || above.ends_with(&bare))
}
