//! Finds the repository of a worktree that has been removed since, from where it lay.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use crate::memory::{PastSession, is_trunk};

/// What tools call the folder in which they make worktrees.
const CONTAINERS: [&str; 2] = ["worktrees", "workspaces"];

/// The folders of the sessions that ran on a branch, and in no worktree's container.
pub struct Repositories(BTreeSet<PathBuf>);

impl Repositories {
    pub fn of<'a>(sessions: impl Iterator<Item = &'a PastSession>) -> Self {
        let on_branch = sessions.filter(|session| session.branch.is_some() && by_container(&session.cwd).is_none());
        Self(on_branch.map(|session| session.cwd.clone()).collect())
    }

    /// The folder that the session's project is known by. Git tells that of one which still exists.
    pub fn folder_of(&self, session: &PastSession) -> PathBuf {
        let cwd = &session.cwd;
        let Some(branch) = session.branch.as_deref().filter(|_| !cwd.exists()) else { return cwd.clone() };
        if let Some(folder) = by_container(cwd) {
            let namesakes = Vec::from_iter(self.0.iter().filter(|known| known.file_name() == folder.file_name()));
            return if let (false, [only]) = (self.0.contains(&folder), &namesakes[..]) {
                (*only).clone()
            } else {
                folder
            };
        }
        // A worktree is not on the trunk, since the repository itself is.
        let is_beside = |known: &&PathBuf| {
            let rest = cwd.to_str().zip(known.to_str()).and_then(|(cwd, known)| cwd.strip_prefix(known));
            !is_trunk(branch) && rest.is_some_and(|rest| rest.starts_with(['-', '.', '_']))
        };
        self.0.iter().find(is_beside).unwrap_or(cwd).clone()
    }
}

/// `shop/.worktrees/X`, `shop/.claude/worktrees/X` and `shop.worktrees/X` are of `shop`, and `workspaces/shop/X` of
/// `workspaces/shop`.
fn by_container(cwd: &Path) -> Option<PathBuf> {
    cwd.ancestors().skip(1).find_map(|folder| {
        let name = folder.file_name()?.to_str()?;
        let prefix = CONTAINERS.iter().find_map(|container| name.strip_suffix(container))?;
        let mut below = cwd.strip_prefix(folder).ok()?.components();
        match (prefix.trim_end_matches(['.', '-', '_']), folder.parent()?) {
            ("", above) if prefix == "." => Some(above.to_owned()),
            ("", above) if above.ends_with(".claude") => above.parent().map(Path::to_owned),
            ("", _) => Some(folder.join(below.next()?)).filter(|_| below.next().is_some()),
            (repository, above) => Some(above.join(repository)),
        }
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_removed_worktree_is_of_the_repository_that_its_place_names() {
        let on = |cwd: &str, branch: &str| PastSession {
            cwd: cwd.into(),
            branch: Some(branch.into()),
            ..PastSession::default()
        };
        let known = Repositories::of([on("/gone/code/shop", "main")].iter());
        for (cwd, branch, folder) in [
            ("/gone/code/shop/.claude/worktrees/till/src", "till", "/gone/code/shop"),
            ("/gone/code/shop/.worktrees/till", "till", "/gone/code/shop"),
            ("/gone/code/shop.worktrees/till", "till", "/gone/code/shop"),
            ("/gone/tool/workspaces/shop/oslo", "till", "/gone/code/shop"),
            ("/gone/tool/workspaces/blog/oslo", "till", "/gone/tool/workspaces/blog"),
            ("/gone/code/shop-till", "till", "/gone/code/shop"),
            ("/gone/code/shop-admin", "main", "/gone/code/shop-admin"),
            ("/gone/workspaces/blog", "till", "/gone/workspaces/blog"),
        ] {
            assert_eq!(known.folder_of(&on(cwd, branch)), Path::new(folder), "{cwd}");
        }
    }
}
