//! Knowing what was saved: from the watcher where there is one, and else by a scan.

use std::cell::{Cell, RefCell};
use std::collections::BTreeSet;
use std::sync::{Arc, Mutex, PoisonError};
use std::time::Duration;

use anyhow::Result;
use tokio::sync::Notify;

use super::{Node, choosing};
use crate::note::NotePath;
use crate::replica::{Scope, Timer};
use crate::vault::{GITIGNORE, Hint, SharedFolder, Watch};

/// Past this many hints a scan is cheaper.
const MAX_HINTS: usize = 2000;
const COOKIE_TAKES: Duration = Duration::from_millis(500);
/// How often a command waits for files that keep changing before it reports them as pending.
const MAX_SETTLES: usize = 4;

#[derive(Default)]
struct Hints {
    paths: BTreeSet<NotePath>,
    everything: bool,
    rewatch: bool,
    cookie: u64,
}

#[derive(Default)]
struct Shared {
    hints: Mutex<Hints>,
    saved: Notify,
    cookie_seen: Notify,
}

#[derive(Default)]
pub struct Watching {
    watch: RefCell<Option<Watch>>,
    shared: Arc<Shared>,
    cookies: Cell<u64>,
}

impl Shared {
    fn hints(&self) -> std::sync::MutexGuard<'_, Hints> {
        self.hints.lock().unwrap_or_else(PoisonError::into_inner)
    }

    fn deliver(&self, hint: Hint) {
        let mut hints = self.hints();
        match hint {
            Hint::Cookie(number) => {
                hints.cookie = hints.cookie.max(number);
                return self.cookie_seen.notify_waiters();
            }
            Hint::Rewatch => hints.rewatch = true,
            Hint::Path(path) if hints.paths.len() < MAX_HINTS => drop(hints.paths.insert(path)),
            Hint::Path(_) | Hint::Everything => hints.everything = true,
        }
        self.saved.notify_one();
    }
}

impl Node {
    /// Starts the watcher, or starts it anew. What happened before is found by a scan.
    pub fn watch(&self) {
        let shared = self.watching.shared.clone();
        let watch = Watch::start(&self.vault, self.shared_folders(), move |hint| shared.deliver(hint));
        self.watching.watch.replace(watch.inspect_err(|error| tracing::debug!("cannot watch the vault: {error}")).ok());
        self.scan_next();
    }

    /// The scan reports a list that cannot be read.
    fn shared_folders(&self) -> Vec<SharedFolder> {
        SharedFolder::all(&self.home).unwrap_or_default()
    }

    /// Acts on what set-up or the user has changed in brain's home.
    pub fn follow_settings(&self) {
        if self.watching.watch.borrow().as_ref().is_some_and(|watch| watch.shared != self.shared_folders()) {
            self.watching.shared.deliver(Hint::Rewatch);
        }
        let followed = self.change(|replica| {
            replica
                .erase_outdated_snapshots()
                .and_then(|()| choosing::follow_settings(replica, &self.home, &self.vault))
        });
        followed.unwrap_or_else(|error| tracing::debug!("{error:#}"));
    }

    pub fn is_watching(&self) -> bool {
        self.watching.watch.borrow().as_ref().is_some_and(|watch| watch.sees_all)
    }

    pub fn scan_next(&self) {
        self.watching.shared.deliver(Hint::Everything);
    }

    /// Completes when there may be something for [`Self::refresh`] to take in.
    pub async fn saved(&self) {
        self.watching.shared.saved.notified().await;
    }

    pub fn refresh(&self) -> Result<()> {
        if std::mem::take(&mut self.watching.shared.hints().rewatch) {
            self.watch();
        }
        let (paths, everything) = {
            let mut hints = self.watching.shared.hints();
            (Vec::from_iter(std::mem::take(&mut hints.paths)), std::mem::take(&mut hints.everything))
        };
        if everything || paths.iter().any(|path| path.name() == GITIGNORE) {
            self.git_rules.check_all_next();
        }
        self.change(|replica| replica.refresh(if everything { Scope::Everything } else { Scope::Paths(&paths) }))
    }

    /// Takes in every save made before this call, and waits out those that may be half done.
    pub async fn catch_up(&self) -> Result<()> {
        self.follow_settings();
        self.read_reports(None)?;
        if !self.is_watching() || !crate::platform::WATCHER_KEEPS_ORDER {
            self.scan_next();
        } else if !self.flush_watcher().await {
            self.watch();
        }
        self.refresh()?;
        for _ in 0..MAX_SETTLES {
            let wait = self.replica().timers().get(Timer::Settle).map(|at| at - self.replica().now());
            let Some(wait) = wait else { break };
            tokio::time::sleep(Duration::from_millis(wait.clamp(0, 1000).unsigned_abs() + 1)).await;
            if !self.is_watching() {
                self.scan_next();
            }
            self.refresh()?;
        }
        Ok(())
    }

    async fn flush_watcher(&self) -> bool {
        let (shared, number) = (&self.watching.shared, self.watching.cookies.get() + 1);
        self.watching.cookies.set(number);
        if self.watching.watch.borrow().as_ref().is_none_or(|watch| watch.drop_cookie(number).is_err()) {
            return false;
        }
        let returned = async {
            loop {
                let seen = shared.cookie_seen.notified();
                if shared.hints().cookie >= number {
                    break;
                }
                seen.await;
            }
        };
        tokio::time::timeout(COOKIE_TAKES, returned).await.is_ok()
    }
}
