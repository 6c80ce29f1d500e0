//! Follows what git must not get: keeps conversations ignored, and tells the other devices the user's own rules.
//!
//! `.gitignore` files do not sync. Each clone has its own, and one that replaced another would lift that one's rules.

use std::cell::Cell;
use std::collections::{BTreeMap, HashSet};
use std::time::Duration;

use anyhow::Result;

use crate::note::NotePath;
use crate::replica::{News, Replica};
use crate::store::IgnoreRules;
use crate::vault::Folder;

/// An editor empties or removes a file on its way to saving it, and a rule that is lifted meanwhile lets notes out.
const SAVE_TAKES: Duration = Duration::from_millis(600);

pub struct GitRules {
    folder: Folder,
    all_due: Cell<bool>,
}

impl GitRules {
    pub fn new(folder: Folder) -> Self {
        Self { folder, all_due: Cell::new(false) }
    }

    /// Any `.gitignore` may have changed.
    pub fn check_all_next(&self) {
        self.all_due.set(true);
    }

    /// Must run before `news` is told to a peer, so that no note arrives ahead of the rule that covers it. `passed` are
    /// the `.gitignore` files that scans have come across.
    pub fn follow(&self, replica: &mut Replica, news: &[News], passed: &[NotePath]) -> Result<()> {
        let own = replica.ledger().device;
        let is_idle = news.is_empty() && passed.is_empty() && !self.all_due.get();
        // A vault that is not all there has not lost its rules.
        if is_idle || replica.held().is_some() || !self.folder.root().is_dir() {
            return Ok(());
        }
        let is_all = self.all_due.take();
        let paths = if is_all {
            replica.live_paths()
        } else {
            let changed = news.iter().filter_map(|(id, _)| replica.note(*id));
            changed.filter(|note| note.state.is_alive()).map(|note| &note.path).collect()
        };
        let guarded = self.folder.keep_off_git(paths.into_iter().filter(|path| path.is_in_vault()));

        let told = replica.roster().ignore_rules.get(&own).cloned().unwrap_or_default();
        // A note may be taken in before a scan has passed the rules above it.
        let changed = news.iter().filter_map(|(id, _)| replica.note(*id)).filter(|note| note.path.is_in_vault());
        let changed = changed.flat_map(|note| note.path.folders());
        let mut folders: HashSet<&str> = changed.chain(passed.iter().map(NotePath::folder)).chain([""]).collect();
        folders.extend(told.files.keys().map(String::as_str).filter(|_| is_all));
        let mut files = self.read(&folders, &told);
        let is_kept = |(folder, old): (&String, &Option<String>)| {
            files
                .get(folder)
                .is_some_and(|new| new.as_ref().zip(old.as_ref()).is_none_or(|(new, old)| new.starts_with(old)))
        };
        if !told.files.iter().all(is_kept) {
            std::thread::sleep(SAVE_TAKES);
            files = self.read(&folders, &told);
        }
        if files != told.files {
            let stamp = replica.now().max(told.stamp + 1);
            replica.edit_roster(|roster| drop(roster.ignore_rules.insert(own, IgnoreRules { stamp, files })))?;
        }
        Ok(guarded?)
    }

    /// What was told, with the files of these folders as they are now.
    fn read(&self, folders: &HashSet<&str>, told: &IgnoreRules) -> BTreeMap<String, Option<String>> {
        let mut files = told.files.clone();
        for &folder in folders {
            match self.folder.users_gitignore(folder) {
                Ok(Some(rules)) => drop(files.insert(folder.to_owned(), Some(rules))),
                Ok(None) => drop(files.remove(folder)),
                Err(_) => drop(files.insert(folder.to_owned(), None)),
            }
        }
        files
    }
}
