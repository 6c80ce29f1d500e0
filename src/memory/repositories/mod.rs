//! Which project a folder belongs to, and how its clone stands. A failure of git costs only what git would have told.

pub mod travelling;

use std::fs;
use std::path::{Path, PathBuf};
use std::time::Duration;

use serde::{Deserialize, Serialize};

use crate::git::{Failure, Git};
use crate::memory::Memory;
use crate::memory::markdown::links::file_name;
use crate::memory::markdown::names::is_one_of;
use crate::report::counted;
use crate::secrets;
use crate::store::Catalog;

const MOST_NAMED: usize = 6;
const GIT_PATIENCE: Duration = Duration::from_millis(700);
/// Folders of the user's home in which people start an agent when they have no project in mind.
const NO_PROJECTS: [&str; 7] = ["desktop", "documents", "downloads", "рабочий стол", "документы", "桌面", "文档"];

/// A repository, or a folder that is in none.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Project {
    /// Only a label, except in notes from release 0.1, which have nothing else.
    pub name: String,
    /// As [`normal_remote`] spells it.
    pub remote: Option<String>,
    pub first_commit: Option<String>,
    /// With `/`, and `~` for the user's home.
    pub folder: Option<String>,
    /// The device that `folder` is on.
    pub device: String,
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct CloneState {
    pub branch: Option<String>,
    pub commit: Option<String>,
    pub uncommitted: Option<usize>,
    /// The names of the first few of those.
    pub uncommitted_files: Option<String>,
}

/// Which of a repository's working folders this is, and what it has checked out. It is read without running git.
pub struct Checkout {
    pub branch: Option<String>,
    /// `None` in the repository's own folder. Spelled as a project's folder is.
    pub worktree: Option<String>,
}

impl Checkout {
    pub fn at(cwd: &Path) -> Option<Self> {
        let root = repository_root(cwd)?;
        let pointer = fs::read_to_string(root.join(".git")).unwrap_or_default();
        let git_folder = root.join(pointer.strip_prefix("gitdir:").map_or(".git", str::trim));
        let head = fs::read_to_string(git_folder.join("HEAD")).unwrap_or_default();
        let branch = head.trim().strip_prefix("ref: refs/heads/").map(secrets::redact);
        Some(Self { branch, worktree: (main_worktree(root) != root).then(|| spelled(root)) })
    }

    /// Whether the branch stands for one piece of work.
    pub fn is_on_own_branch(&self) -> bool {
        self.branch.as_deref().is_some_and(|branch| !is_trunk(branch))
    }
}

pub fn is_trunk(branch: &str) -> bool {
    ["main", "master", "trunk", "develop"].contains(&branch)
}

/// With `/`, and `~` for the user's home.
pub fn spelled(folder: &Path) -> String {
    let below_home = std::env::home_dir().and_then(|home| Some(Path::new("~").join(folder.strip_prefix(home).ok()?)));
    secrets::redact(&below_home.as_deref().unwrap_or(folder).to_string_lossy().replace('\\', "/"))
}

/// The top of the repository that holds `cwd`. A home folder that is kept in git makes no project of all below it.
pub fn repository_root(cwd: &Path) -> Option<&Path> {
    let home = std::env::home_dir();
    cwd.ancestors().take_while(|&dir| Some(dir) != home.as_deref()).find(|dir| dir.join(".git").exists())
}

/// The top of the repository that `cwd` is in, or that its worktree is of. Outside any, `cwd` itself.
pub fn main_folder(cwd: &Path) -> PathBuf {
    repository_root(cwd).map_or(cwd.to_owned(), main_worktree)
}

fn git(dir: &Path) -> Git {
    Git::at(dir).env("GIT_OPTIONAL_LOCKS", "0").env("GIT_NO_LAZY_FETCH", "1").deadline(GIT_PATIENCE)
}

pub fn project_at(memory: &Memory, cwd: &Path) -> anyhow::Result<Option<Project>> {
    Ok(Project::at(cwd, memory.folder.root(), Catalog::open(&memory.home)?.device()))
}

impl Project {
    /// None in the user's home, the vault and other places that are no project.
    fn at(cwd: &Path, vault: &Path, device: &str) -> Option<Self> {
        let repository = repository_root(cwd);
        let root = main_folder(cwd);
        let home = std::env::home_dir().unwrap_or_default();
        let own_name = root.file_name()?.to_string_lossy().into_owned();
        let is_common = root.parent() == Some(&home) && is_one_of(&own_name, &NO_PROJECTS);
        if home.starts_with(&root)
            || root == vault
            || repository.is_none() && (is_common || root == std::env::temp_dir())
        {
            return None;
        }
        let (remote, first_commit) = repository.map_or((None, None), |dir| {
            std::thread::scope(|scope| {
                let first_commit = scope.spawn(|| first_commit(dir));
                (remote(dir), first_commit.join().ok().flatten())
            })
        });
        Some(Self {
            name: secrets::redact(remote.as_deref().map_or(&own_name, file_name)),
            remote,
            first_commit,
            folder: Some(spelled(&root)),
            device: device.to_owned(),
        })
    }

    /// For a place that is no project, such as the user's home.
    pub fn of_plain_folder(cwd: &Path) -> Self {
        let folder = spelled(cwd).trim_end_matches('/').to_owned();
        let name = if folder == "~" { "home" } else { file_name(&folder) }.to_owned();
        Self { name, folder: Some(folder), ..Self::default() }
    }

    /// Without what holds on one device only. A folder counts where nothing else tells which project it is.
    pub fn on_any_device(self) -> Self {
        let is_repository = self.remote.is_some() || self.first_commit.is_some();
        Self { folder: self.folder.filter(|_| !is_repository), device: String::new(), ..self }
    }

    pub fn identity(&self) -> &str {
        [&self.remote, &self.first_commit, &self.folder].into_iter().find_map(Option::as_deref).unwrap_or(&self.name)
    }

    /// For what must not pass to another project. A fork shares a name and a history with its origin, so where both
    /// have an address, that decides.
    pub fn is_surely(&self, other: &Self) -> bool {
        let history = self.first_commit.as_ref().zip(other.first_commit.as_ref()).map(|(one, other)| one == other);
        match self.remote.as_ref().zip(other.remote.as_ref()) {
            Some((one, other)) => one == other || history != Some(false) && is_one_by_alias(one, other),
            None => history.unwrap_or(self.identity() == other.identity()),
        }
    }

    /// For a folder that is gone, of which git can tell nothing.
    pub fn take_address_if_none(&mut self, address: &str) {
        if self.remote.is_none() {
            let remote = secrets::redact(&normal_remote(address));
            (self.name, self.remote) = (file_name(&remote).to_owned(), Some(remote));
        }
    }

    /// By the best evidence that both have: a repository may have got its remote or its first commit since.
    pub fn is_same(&self, other: &Self) -> bool {
        let agree = |one: &Option<String>, other: &Option<String>| Some(one.as_ref()? == other.as_ref()?);
        let (remote, history) = (agree(&self.remote, &other.remote), agree(&self.first_commit, &other.first_commit));
        let folder = agree(&self.folder, &other.folder).filter(|_| self.device == other.device);
        // A repository that was transferred keeps its history and its name. So does a fork, which lies beside its origin.
        let is_namesake = self.name == other.name && self.device != other.device;
        let is_by_alias = history != Some(false)
            && self.remote.as_ref().zip(other.remote.as_ref()).is_some_and(|(one, other)| is_one_by_alias(one, other));
        let has_moved = history == Some(true) && (folder == Some(true) || is_namesake) || is_by_alias;
        let by_name = || self.names().any(|name| other.names().any(|own| own.to_lowercase() == name.to_lowercase()));
        has_moved || remote.or(history).or(folder).unwrap_or_else(by_name)
    }

    /// What a person may call it: by its repository, or by its folder.
    pub fn names(&self) -> impl Iterator<Item = &str> {
        [self.name.as_str()].into_iter().chain(self.folder.as_deref().map(file_name))
    }

    /// Enough to tell it from another of its name.
    pub fn label(&self) -> &str {
        self.remote.as_deref().or(self.folder.as_deref()).unwrap_or(&self.name)
    }
}

/// Whether two addresses differ only in a host that is an alias in ssh's config, as `work` or `github.com-work` is.
fn is_one_by_alias(one: &str, other: &str) -> bool {
    let Some(((host, path), (other_host, other_path))) = one.split_once('/').zip(other.split_once('/')) else {
        return false;
    };
    let is_alias =
        |host: &str| host.len() > 1 && host.rsplit_once('.').is_none_or(|(_, last)| last.contains(['-', '_']));
    path == other_path && path.contains('/') && (is_alias(host) || is_alias(other_host))
}

/// Being in no project is one place too.
pub fn is_same_place(one: Option<&Project>, other: Option<&Project>) -> bool {
    one.zip(other).map_or(one.is_none() && other.is_none(), |(one, other)| one.is_same(other))
}

/// A worktree's `.git` is a file that points into the repository that it came from.
fn main_worktree(root: &Path) -> PathBuf {
    let pointer = fs::read_to_string(root.join(".git")).unwrap_or_default();
    let origin = pointer.strip_prefix("gitdir: ").and_then(|target| target.split_once("/.git/worktrees/"));
    origin.map(|(repository, _)| root.join(repository)).filter(|main| main.file_name().is_some()).unwrap_or(root.into())
}

/// `origin`, or else the first.
fn remote(dir: &Path) -> Option<String> {
    // Without it the project may go unrecognised for the whole session, so it gets longer than the rest.
    let remotes = git(dir)
        .deadline(GIT_PATIENCE * 2)
        .args(["config", "--local", "--get-regexp", r"^remote\..*\.url$"])
        .text()
        .ok()?;
    let remotes = remotes.lines().filter_map(|line| line.split_once(' '));
    let (_, url) = remotes.min_by_key(|(key, _)| *key != "remote.origin.url")?;
    Some(secrets::redact(&normal_remote(url))).filter(|remote| !remote.is_empty())
}

fn first_commit(dir: &Path) -> Option<String> {
    let roots = git(dir).args(["rev-list", "--max-parents=0", "--first-parent", "HEAD", "--"]).text().ok()?;
    // A shallow clone begins where it was cut.
    roots.get(..12).filter(|_| !dir.join(".git/shallow").exists()).map(str::to_owned)
}

/// `host/owner/name`, whichever transport, account and port reach it.
pub fn normal_remote(url: &str) -> String {
    let url = url.trim().replace('\\', "/").to_lowercase();
    let (has_scheme, address) = url.split_once("://").map_or((false, url.as_str()), |(_, address)| (true, address));
    let address = address.rsplit_once('@').map_or(address, |(_, after_account)| after_account);
    let address = address.split(['?', '#']).next().unwrap_or_default();
    let (host, path) = address.split_once(if has_scheme { &['/'][..] } else { &['/', ':'] }).unwrap_or((address, ""));
    let joined = format!("{}/{}", host.split(':').next().unwrap_or_default(), path.trim_matches('/'));
    joined.trim_end_matches("/.").trim_end_matches(".git").trim_end_matches('/').to_owned()
}

impl CloneState {
    pub fn at(cwd: &Path) -> Option<Self> {
        let status = git(repository_root(cwd)?).config("core.quotePath", "false");
        let status = status
            .args(["status", "--porcelain=v2", "--branch", "--untracked-files=all", "--no-renames"])
            .text()
            .ok()?;
        let changed = Vec::from_iter(status.lines().filter(|line| !line.starts_with('#')));
        let fields = |line: &str| match line.as_bytes()[0] {
            b'1' => 9,
            b'u' => 11,
            _ => 2,
        };
        let named = changed.iter().take(MOST_NAMED).filter_map(|line| line.splitn(fields(line), ' ').last());
        let named = Vec::from_iter(named.chain((changed.len() > MOST_NAMED).then_some("…"))).join(", ");
        // A branch with no commit is `(initial)`, and a commit on no branch `(detached)`.
        let header =
            |name| status.lines().find_map(|line| line.strip_prefix(name)).filter(|text| !text.starts_with('('));
        Some(Self {
            branch: header("# branch.head ").map(secrets::redact),
            commit: header("# branch.oid ").and_then(|commit| commit.get(..12)).map(str::to_owned),
            uncommitted: Some(changed.len()),
            uncommitted_files: Some(secrets::redact(&named.replace(['[', ']'], ""))).filter(|named| !named.is_empty()),
        })
    }

    /// How `device` left its clone, and how the one at `cwd` differs. With no `cwd`, only the first.
    pub fn compared(&self, device: &str, cwd: Option<&Path>) -> String {
        let here = cwd.and_then(Self::at);
        let commit = self.commit.as_ref().filter(|commit| commit.bytes().all(|digit| digit.is_ascii_hexdigit()));
        let relation = commit.zip(cwd).zip(here.as_ref()).and_then(|((commit, cwd), here)| {
            if here.commit.as_ref() == Some(commit) {
                return Some("which this clone is at too");
            }
            let asked = git(cwd).args(["merge-base", "--is-ancestor", commit, "HEAD"]).run();
            match asked.as_ref().map_err(|error| error.downcast_ref()) {
                Ok(()) => Some("which this clone has moved on from"),
                Err(Some(Failure::Refused { code: Some(1), .. })) => {
                    Some("which this clone has, but has not checked out")
                }
                Err(Some(Failure::Refused { .. })) => Some("which this clone lacks"),
                Err(_) => None,
            }
        });
        let commit =
            commit.map(|commit| format!("at commit {commit}{}", relation.map_or(String::new(), |r| format!(", {r}"))));
        let there = format!("{device} was {}.", self.described(commit));
        here.map_or(there.clone(), |here| format!("{there} This clone is {}.", here.described(None)))
    }

    fn described(&self, commit: Option<String>) -> String {
        let branch = self.branch.as_ref().map_or("on no branch".into(), |branch| format!("on `{branch}`"));
        let uncommitted = self.uncommitted.map(|count| match count {
            0 => "with nothing uncommitted".into(),
            count => format!("with {} uncommitted", counted(count, "file")),
        });
        [branch].into_iter().chain(commit).chain(uncommitted).collect::<Vec<_>>().join(", ")
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_address_of_a_repository_is_one() {
        for url in [
            "https://Example.org/Me/Shop.git",
            "https://me:p@ss@example.org:8443/me/shop/",
            "git@example.org:me/shop.git",
            "ssh://git@example.org:22/me/shop",
            "example.org/me/shop",
        ] {
            assert_eq!(normal_remote(url), "example.org/me/shop", "{url}");
        }
    }

    #[test]
    fn an_alias_of_ssh_is_no_other_host() {
        let is_one = |host: &str| is_one_by_alias("example.org/me/shop", &format!("{host}/me/shop"));
        assert_eq!(["work", "example.org-work", "example.net"].map(is_one), [true, true, false]);
    }

    #[test]
    fn a_worktree_belongs_to_its_repository() {
        let root = tempfile::tempdir().unwrap();
        let cwd = root.path().join("fix-login/src");
        fs::create_dir_all(&cwd).unwrap();
        fs::write(root.path().join("fix-login/.git"), "gitdir: /code/shop/.git/worktrees/fix-login\n").unwrap();
        assert_eq!(Project::at(&cwd, Path::new("vault"), "desktop").unwrap().name, "shop");
    }

    #[test]
    fn names_decide_only_where_nothing_else_can() {
        let project = |remote: &str, commit: &str, folder: &str, device: &str| {
            let given = |text: &str| Some(text.to_owned()).filter(|text| !text.is_empty());
            let (remote, first_commit, folder) = (given(remote), given(commit), given(folder));
            Project { name: "app".into(), remote, first_commit, folder, device: device.into() }
        };
        let work = project("firm/app", "a", "~/work/app", "desktop");
        for (other, is_same) in [
            (project("firm/app", "", "d:/app", "laptop"), true),
            (project("me/app", "a", "~/fork/app", "desktop"), false),
            (project("firm/renamed", "a", "~/work/app", "desktop"), true),
            (project("new-owner/app", "a", "~/app", "laptop"), true),
            (project("", "a", "~/app", "laptop"), true),
            (project("", "b", "~/work/app", "laptop"), false),
            (project("", "", "~/personal/app", "desktop"), false),
            (project("", "", "", "desktop"), true),
        ] {
            assert_eq!(work.is_same(&other), is_same, "{other:?}");
        }
    }
}
