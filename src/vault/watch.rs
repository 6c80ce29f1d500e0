//! Hints from the system's file watcher. They only say where to look; a scan decides.

use std::fs;
use std::path::{Path, PathBuf};

use notify::event::{AccessKind, AccessMode, EventKind, ModifyKind};
use notify::{Event, RecommendedWatcher, RecursiveMode, Watcher};

use super::OWN_FOLDER;
use super::folder::relative;
use super::shared::SharedFolder;
use crate::note::NotePath;

const COOKIE: &str = "cookie-";

#[derive(Debug)]
pub enum Hint {
    Path(NotePath),
    /// Events were lost.
    Everything,
    /// A folder that needs a watch of its own has come or gone.
    Rewatch,
    /// Every event from before this cookie was dropped has been delivered.
    Cookie(u64),
}

pub struct Watch {
    /// False on a network disk, whose other users' saves raise no event here.
    pub sees_all: bool,
    pub shared: Vec<SharedFolder>,
    own_folder: PathBuf,
    _watcher: RecommendedWatcher,
}

impl Watch {
    pub fn start(
        root: &Path,
        shared: Vec<SharedFolder>,
        deliver: impl Fn(Hint) + Send + 'static,
    ) -> notify::Result<Self> {
        let root = dunce::canonicalize(root)?;
        let real = |shared: &SharedFolder| {
            Some(SharedFolder { folder: dunce::canonicalize(&shared.folder).ok()?, ..shared.clone() })
        };
        let present = Vec::from_iter(shared.iter().filter_map(real));
        let (vault, watched) = (root.clone(), present.clone());
        let handle = move |event: notify::Result<Event>| match event {
            Ok(event) if !event.need_rescan() => {
                // Our own reads would otherwise wake us for ever.
                if !event.kind.is_access() || event.kind == EventKind::Access(AccessKind::Close(AccessMode::Write)) {
                    let hint_for = |path: &PathBuf| match watched
                        .iter()
                        .find(|it| path.starts_with(&it.folder) && !path.starts_with(&vault))
                    {
                        Some(shared) => shared_hint(shared, path, event.kind),
                        None => hint(&vault, path),
                    };
                    event.paths.iter().filter_map(hint_for).for_each(&deliver);
                }
            }
            _ => deliver(Hint::Everything),
        };
        let mut watcher = RecommendedWatcher::new(handle, notify::Config::default().with_follow_symlinks(false))?;
        watcher.watch(&root, RecursiveMode::Recursive)?;
        // An agent's folder also holds its transcripts and caches, which change all the time.
        for SharedFolder { folder, portable, .. } in &present {
            watcher.watch(folder, RecursiveMode::NonRecursive)?;
            for below in portable.iter().map(|name| folder.join(name)).filter(|it| it.is_dir() && !it.is_symlink()) {
                watcher.watch(&below, RecursiveMode::Recursive)?;
            }
        }
        Ok(Self {
            shared,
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

fn shared_hint(shared: &SharedFolder, absolute: &Path, kind: EventKind) -> Option<Hint> {
    let Some(path) = relative(&shared.folder, absolute) else { return Some(Hint::Everything) };
    let top = path.folders().next().unwrap_or(path.as_str());
    let is_portable = shared.portable.iter().any(|name| name.eq_ignore_ascii_case(top));
    let has_come_or_gone =
        matches!(kind, EventKind::Create(_) | EventKind::Remove(_) | EventKind::Modify(ModifyKind::Name(_)));
    if path.folder().is_empty() && has_come_or_gone && (top == OWN_FOLDER || is_portable && absolute.is_dir()) {
        return Some(Hint::Rewatch);
    }
    NotePath::join(&shared.root(), path.as_str()).ok().filter(|_| is_portable).map(Hint::Path)
}
