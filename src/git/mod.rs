//! The user's own `git`, so that their credentials work. It never prompts, and every call has a deadline.

mod object_format;
mod remote;
mod run;
mod snapshot;
mod work_tree;

use std::collections::HashSet;
use std::path::Path;

use anyhow::Result;

pub use object_format::ObjectFormat;
pub use remote::{Remote, is_url, without_credentials};
pub use run::{Failure, Git};
pub use snapshot::{Checkout, CommitFiles, ObjectReader, Tree, TreeEntry, files_at, forward_checkout, tree};
pub use work_tree::WorkTree;

/// The line of an attributes file that stops git from changing any file's bytes.
pub const VERBATIM: &str = "* -text -filter -ident -working-tree-encoding";

/// Two clones that parted longer ago than this many commits count as unrelated.
const HISTORY_LIMIT: usize = 5000;

/// The URL of the repository's origin, if `dir` is in a clone.
fn remote_of(dir: &Path) -> Option<String> {
    Git::at(dir).args(["config", "--get", "remote.origin.url"]).text().ok().filter(|url| !url.is_empty())
}

/// What the remotes call the repository whose top is `dir`. It is read without running git, since every hook asks.
pub fn repository_names(dir: &Path) -> Vec<String> {
    let config = std::fs::read_to_string(dir.join(".git/config")).unwrap_or_default();
    let urls = config.lines().filter_map(|line| line.split_once('=')).filter(|(key, _)| key.trim() == "url");
    let name = |url: &str| {
        Some(
            url.trim()
                .trim_end_matches(['"', '/'])
                .rsplit(['/', ':', '\\'])
                .next()?
                .trim_end_matches(".git")
                .to_owned(),
        )
    };
    urls.filter_map(|(_, url)| name(url)).collect()
}

/// The remote that the git-hook script was told of.
pub fn inherited_remote() -> Option<String> {
    std::env::var("SECOND_BRAIN_REPO").ok().filter(|url| !url.is_empty())
}

/// The remote to offer as a vault's mailbox.
pub fn usual_remote(vault: &Path) -> Option<String> {
    remote_of(vault).or_else(inherited_remote)
}

/// The commits that lead to `HEAD`, each before its parents. Empty if `dir` is in no repository.
///
/// A repository that git will not read is an error: taken for none, the notes that were deleted in it would return.
pub fn history(dir: &Path) -> Result<Vec<String>> {
    let real = dunce::canonicalize(dir).unwrap_or_else(|_| dir.to_owned());
    let Some(top) = real.ancestors().find(|folder| folder.join(".git").exists()) else { return Ok(Vec::new()) };
    let list = || {
        let Some(head) = Git::at(dir).args(["rev-parse", "--quiet", "--verify", "HEAD"]).optional()? else {
            return Ok(String::new());
        };
        Git::at(dir).args(["rev-list", "--date-order", &format!("--max-count={HISTORY_LIMIT}"), &head, "--"]).text()
    };
    // Git does not look for a repository beyond the disk that it starts on.
    let is_outside = |error: &anyhow::Error| top != real && error.to_string().contains("not a git repository");
    match list() {
        Ok(commits) => Ok(commits.lines().map(str::to_owned).collect()),
        Err(error) if is_outside(&error) => Ok(Vec::new()),
        Err(error) => Err(error.context(format!("cannot read the git repository at {}", top.display()))),
    }
}

/// The newest commit of our history that is also in another clone's.
pub fn last_shared_commit(ours: Vec<String>, theirs: &[String]) -> Option<String> {
    let theirs: HashSet<_> = theirs.iter().collect();
    ours.into_iter().find(|commit| theirs.contains(commit))
}

#[cfg(test)]
pub mod tests {
    use std::fs;

    use super::*;

    /// Runs git with none of the machine's configuration.
    #[track_caller]
    pub fn git(dir: &Path, args: &[&str]) -> String {
        let git = Git::at(dir).env("GIT_CONFIG_NOSYSTEM", "1").env("GIT_CONFIG_GLOBAL", dir.join("absent"));
        git.config("user.name", "test").config("user.email", "test@example.invalid").args(args).text().unwrap()
    }

    fn commit(dir: &Path, path: &str, text: &str) -> String {
        fs::create_dir_all(dir.join(path).parent().unwrap()).unwrap();
        fs::write(dir.join(path), text).unwrap();
        git(dir, &["add", "--all"]);
        git(dir, &["commit", "--message", path]);
        git(dir, &["rev-parse", "HEAD"])
    }

    #[test]
    fn two_clones_find_where_they_parted() {
        let root = tempfile::tempdir().unwrap();
        let (first, second) = (root.path().join("first"), root.path().join("second"));
        git(root.path(), &["init", "first"]);
        assert!(history(&first).unwrap().is_empty());
        commit(&first, "a.md", "one");
        let shared = commit(&first, "a.md", "two");
        git(root.path(), &["clone", "first", "second"]);
        commit(&first, "a.md", "three");
        commit(&second, "b.md", "four");

        assert_eq!(last_shared_commit(history(&first).unwrap(), &history(&second).unwrap()), Some(shared));
        assert_eq!(last_shared_commit(history(&first).unwrap(), &["--all".into()]), None);
        assert!(remote_of(&second).unwrap().ends_with("first"));
        assert_eq!(remote_of(&first), None);
    }

    #[test]
    fn a_snapshot_of_a_subfolder_has_its_old_bytes() {
        let root = tempfile::tempdir().unwrap();
        git(root.path(), &["init"]);
        commit(root.path(), "outside.md", "no");
        commit(root.path(), "vault/empty.md", "");
        let old = commit(root.path(), "vault/项目/Мой план.md", "old\r\n");
        commit(root.path(), "vault/项目/Мой план.md", "new\n");

        let mut snapshot = files_at(&root.path().join("vault"), &old).unwrap();
        assert_eq!(snapshot.paths(), ["empty.md", "项目/Мой план.md"]);
        assert_eq!(snapshot.read("empty.md").unwrap(), b"");
        assert_eq!(snapshot.read("../outside.md"), None);
        assert_eq!(snapshot.read("项目/Мой план.md").unwrap(), b"old\r\n");
        assert!(files_at(root.path(), "--help").is_err());
    }
}
