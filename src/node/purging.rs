//! Takes a purge beyond the replica, to the other files in brain's home, and finds out what it could not reach.

use std::fs::{self, File};
use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::{Result, ensure};
use serde_json::Value;

use super::reports::REPORTS;
use super::{Node, SET_ASIDE, purge_orders};
use crate::home::Home;
use crate::note::{Needle, NotePath};
use crate::pulse::Beating;
use crate::replica::TextPurged;
use crate::report::Skipped;
use crate::store::{DATABASE_FILE, Store};
use crate::{platform, state_file};

/// The files and folders in a home that may quote a note, a note's name or a conversation.
const QUOTING: [&str; 6] = ["memory", REPORTS, "hooks.json", "troubles.json", "daemon.log", "daemon.old.log"];
/// A backup program or a database viewer gets about three seconds to let go of the store.
const SCRUB_TRIES: usize = 15;
const SCRUB_PAUSE: Duration = Duration::from_millis(100);
const STORE_IN_USE: &str = "another program is reading brain's store, which keeps the erased text in its file; close \
                            that program and run `brain status`, which finishes the purge";

impl Node {
    /// Returns how many versions were erased.
    pub(super) async fn purge(&self, path: &NotePath) -> Result<usize> {
        let erased = self.change(|replica| replica.purge(path))?;
        ensure!(self.scrub().await?, "the purge is not finished: {STORE_IN_USE}");
        self.home.drop_caches().map(|()| erased)
    }

    pub(super) async fn purge_text(&self, needle: &Needle, dry_run: bool) -> Result<TextPurged> {
        let mut purged = self.change(|replica| {
            // A peer's purge of the same text may wait in the ledger for the rest of its transfer.
            replica.transfer_ended();
            replica.purge_text(needle, dry_run)
        })?;
        if !dry_run {
            self.change(|replica| purge_orders::leave_for_peers(replica, needle))?;
            purged.left.extend(erase_from_home(&self.home, needle));
            if !self.scrub().await? {
                purged.left.push(left(&self.home.file(DATABASE_FILE), STORE_IN_USE));
            }
        }
        Ok(purged)
    }

    async fn scrub(&self) -> Result<bool> {
        for _ in 0..SCRUB_TRIES {
            if self.change(|replica| replica.scrub())? {
                return Ok(true);
            }
            tokio::time::sleep(SCRUB_PAUSE).await;
        }
        Ok(false)
    }
}

/// Returns the files that may still hold the text.
pub fn erase_from_home(home: &Home, needle: &Needle) -> Vec<Skipped> {
    let mut outcomes = vec![(home.cache_dir(), home.drop_caches())];
    for file in QUOTING.iter().flat_map(|name| files_within(&home.file(name))) {
        let outcome = erase_from_file(&file, needle);
        outcomes.push((file, outcome));
    }
    for store in files_within(&home.file(SET_ASIDE)).into_iter().filter(|file| file.ends_with(DATABASE_FILE)) {
        let outcome = Store::erase_from_set_aside(&store, needle)
            .and_then(|()| ensure_absent(&store, needle))
            .map_err(|error| error.context("this replaced store cannot be cleaned, so delete its folder"));
        outcomes.push((store, outcome));
    }
    outcomes.into_iter().filter_map(|(path, outcome)| Some(left(&path, &format!("{:#}", outcome.err()?)))).collect()
}

fn erase_from_file(file: &Path, needle: &Needle) -> Result<()> {
    let Some(bytes) = fs::read(file).ok().filter(|bytes| needle.is_in(bytes)) else { return Ok(()) };
    if serde_json::from_slice::<Value>(&bytes).is_ok() {
        state_file::update(file, |value: &mut Value| Ok(needle.remove_from_json(value)))?;
    } else {
        platform::replace_file(file, needle.removed_from(&String::from_utf8_lossy(&bytes)).as_bytes())?;
    }
    ensure_absent(file, needle)
}

fn ensure_absent(file: &Path, needle: &Needle) -> Result<()> {
    ensure!(!needle.is_in_stream(Beating(File::open(file)?))?, "the text is still in it");
    Ok(())
}

fn files_within(path: &Path) -> Vec<PathBuf> {
    let entries = ignore::WalkBuilder::new(path).standard_filters(false).build().flatten();
    entries.filter(|entry| entry.path().is_file()).map(|entry| entry.into_path()).collect()
}

fn left(path: &Path, reason: &str) -> Skipped {
    Skipped { path: path.display().to_string(), reason: reason.to_owned() }
}
