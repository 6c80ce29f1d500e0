//! Hints from the system's file watcher. They only say where to look; a scan decides.

use std::fs;
use std::path::{Path, PathBuf};

use notify::event::{AccessKind, AccessMode, EventKind};
use notify::{Event, RecommendedWatcher, RecursiveMode, Watcher};

use super::OWN_FOLDER;
use super::folder::relative;
use crate::note::NotePath;

const COOKIE: &str = "cookie-";

#[derive(Debug)]
pub enum Hint {
    Path(NotePath),
    /// Events were lost.
    Everything,
    /// Every event from before this cookie was dropped has been delivered.
    Cookie(u64),
}

pub struct Watch {
    /// False on a network disk, whose other users' saves raise no event here.
    pub sees_all: bool,
    own_folder: PathBuf,
    _watcher: RecommendedWatcher,
}

impl Watch {
    pub fn start(root: &Path, deliver: impl Fn(Hint) + Send + 'static) -> notify::Result<Self> {
        let root = dunce::canonicalize(root)?;
        let watched = root.clone();
        let handle = move |event: notify::Result<Event>| match event {
            Ok(event) if !event.need_rescan() => {
                // Our own reads would otherwise wake us for ever.
                if !event.kind.is_access() || event.kind == EventKind::Access(AccessKind::Close(AccessMode::Write)) {
                    event.paths.iter().filter_map(|path| hint(&watched, path)).for_each(&deliver);
                }
            }
            _ => deliver(Hint::Everything),
        };
        let mut watcher = RecommendedWatcher::new(handle, notify::Config::default().with_follow_symlinks(false))?;
        watcher.watch(&root, RecursiveMode::Recursive)?;
        Ok(Self {
            sees_all: !crate::platform::is_shared_disk(&root),
            own_folder: root.join(OWN_FOLDER),
            _watcher: watcher,
        })
    }

    /// Causes an event that comes back as [`Hint::Cookie`].
    pub fn drop_cookie(&self, number: u64) -> std::io::Result<()> {
        let cookie = self.own_folder.join(format!("{COOKIE}{number}"));
        fs::write(&cookie, "")?;
        fs::remove_file(cookie)
    }
}

fn hint(root: &Path, absolute: &Path) -> Option<Hint> {
    let Some(path) = relative(root, absolute) else { return Some(Hint::Everything) };
    match path.folder() {
        OWN_FOLDER => path.name().strip_prefix(COOKIE)?.parse().ok().map(Hint::Cookie),
        _ if path.is_within(".git") || path.as_str() == OWN_FOLDER => None,
        _ => Some(Hint::Path(path)),
    }
}
