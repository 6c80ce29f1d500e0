//! The repository that an export commits to.

use std::collections::BTreeSet;
use std::fs;
use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::{Context, Result, bail, ensure};
use unicode_normalization::UnicodeNormalization;

use crate::git::{self, Git, ObjectFormat, Tree, TreeEntry};
use crate::note::NotePath;
use crate::paths::real_path;

pub const WHOLE_VAULT_DEADLINE: Duration = Duration::from_secs(3600);
pub const ATTRIBUTES_FILE: &str = ".gitattributes";
/// Exists while the folder shows an older commit than its branch, and names that commit.
const SHOWN: &str = "refs/brain/shown";
const UNFINISHED: [&str; 5] = ["MERGE_HEAD", "CHERRY_PICK_HEAD", "REVERT_HEAD", "rebase-merge", "rebase-apply"];

pub struct Repository {
    dir: PathBuf,
    /// Where the vault lies in the working tree, if it does: empty, or with a final `/`.
    vault_prefix: Option<String>,
}

impl Repository {
    /// Makes the repository if it is absent.
    pub fn open(dir: &Path, vault: &Path) -> Result<Self> {
        let (dir, vault) = (real_path(dir)?, real_path(vault)?);
        let shown = dir.display();
        ensure!(dir == vault || !dir.starts_with(&vault), "{shown} is inside the vault; export to a folder outside it");
        let vault_prefix = vault.strip_prefix(&dir).ok().map(|inside| {
            inside.iter().map(|name| format!("{}/", name.to_string_lossy().nfc().collect::<String>())).collect()
        });
        if !dir.join(".git").exists() {
            ensure!(
                !dir.is_dir() || !git::is_url(&dir.to_string_lossy()),
                "{shown} is a bare repository; export to a plain folder, and give this one as --remote"
            );
            ensure!(dir == vault || vault_prefix.is_none(), "{shown} contains the vault; export to another folder");
            if dir == vault && Git::at(&dir).args(["ls-files"]).text().is_ok_and(|tracked| !tracked.is_empty()) {
                let top = Git::at(&dir).args(["rev-parse", "--show-toplevel"]).text()?;
                bail!("the vault is part of the repository at {top}; export to that folder, or to a new one");
            }
            fs::create_dir_all(&dir).with_context(|| format!("cannot create the folder {shown}"))?;
            Git::at(&dir)
                .args(["init", "--quiet", "--initial-branch=main", &ObjectFormat::USUAL.init_option()])
                .run()?;
        }
        let repository = Self { dir, vault_prefix };
        repository.check().with_context(|| format!("cannot export to {}", repository.dir.display()))?;
        Ok(repository)
    }

    fn check(&self) -> Result<()> {
        // Git looks further up when `.git` is damaged.
        let way_up = self.git().args(["rev-parse", "--show-cdup"]).text()?;
        ensure!(way_up.is_empty(), "its .git folder is damaged; export to a new folder");
        let git_dir = self.dir.join(self.git().args(["rev-parse", "--git-dir"]).text()?);
        ensure!(
            !UNFINISHED.iter().any(|name| git_dir.join(name).exists()),
            "a merge or rebase is under way there; finish or abort it (`git status` says how)"
        );
        self.branch().map(drop)
    }

    pub fn dir(&self) -> &Path {
        &self.dir
    }

    pub fn git(&self) -> Git {
        Git::at(&self.dir)
    }

    pub fn branch(&self) -> Result<String> {
        let name = self.git().args(["symbolic-ref", "--quiet", "HEAD"]).optional()?;
        let branch = name.as_deref().and_then(|name| name.strip_prefix("refs/heads/"));
        Ok(branch.context("no branch is checked out there; run `git switch BRANCH`")?.to_owned())
    }

    pub fn head(&self) -> Result<Option<String>> {
        self.commit_at("HEAD")
    }

    pub fn commit_at(&self, name: &str) -> Result<Option<String>> {
        self.git().args(["rev-parse", "--quiet", "--verify", name]).optional()
    }

    pub fn tree(&self, commit: Option<&str>) -> Result<Tree> {
        commit.map_or_else(|| Ok(Tree::new()), |commit| git::tree(self.git(), commit))
    }

    /// A vault path as the repository spells it.
    pub fn git_path_of(&self, path: &str) -> Vec<u8> {
        format!("{}{path}", self.vault_prefix.as_deref().unwrap_or_default()).into_bytes()
    }

    pub fn note_at(&self, git_path: &[u8]) -> Option<NotePath> {
        NotePath::new(str::from_utf8(git_path).ok()?.strip_prefix(self.vault_prefix.as_deref().unwrap_or_default())?)
            .ok()
    }

    /// Moves the branch, then brings the folder in line. Trouble with the folder is only a warning, which is returned:
    /// a name that this disk cannot hold must not stop the backup.
    pub fn advance(&self, from: Option<&str>, to: &str) -> Result<Option<String>> {
        let lagging = self.commit_at(SHOWN)?;
        if from == Some(to) && lagging.is_none() {
            return Ok(None);
        }
        let nothing = self.git().args(["mktree"]).text()?;
        let previous = from.unwrap_or(&nothing);
        let shown = lagging.as_deref().unwrap_or(previous);
        self.git().args(["update-ref", SHOWN, shown]).run()?;
        let update = self.git().args(["update-ref", "-m", "brain export", "HEAD", to, from.unwrap_or_default()]);
        update.run().with_context(|| format!("cannot move the branch in {}; try again", self.dir.display()))?;

        let outcome = if self.vault_prefix.is_some() {
            self.stage(shown, to, from.is_none())
        } else {
            // The user may have caught up by hand since the last warning.
            self.check_out(shown, to, &nothing).or_else(|error| self.check_out(previous, to, &nothing).or(Err(error)))
        };
        match outcome {
            Ok(()) => self.git().args(["update-ref", "-d", SHOWN]).run().map(|()| None),
            Err(error) if self.vault_prefix.is_some() => {
                Ok(Some(format!("The commits are complete, but git's index was not updated ({error:#}).")))
            }
            Err(error) => Ok(Some(format!(
                "The commits are complete, but the files in {} were not updated ({error:#}). \
                 Save what you changed there, then run `git reset --hard` in that folder.",
                self.dir.display()
            ))),
        }
    }

    /// Refuses to overwrite a file that somebody changed in the folder.
    fn check_out(&self, from: &str, to: &str, no_attributes: &str) -> Result<()> {
        let verbatim = || {
            let git = self.git().config("core.autocrlf", "false").config("core.attributesFile", "");
            git.env("GIT_ATTR_SOURCE", no_attributes).deadline(WHOLE_VAULT_DEADLINE)
        };
        verbatim().args(["update-index", "-q", "--refresh"]).optional()?;
        verbatim().args(["read-tree", "-m", "-u", "--no-recurse-submodules", from, to]).run()
    }

    /// In the vault, only the index follows the branch: an export never pulls.
    fn stage(&self, from: &str, to: &str, is_first: bool) -> Result<()> {
        let (old, new) = (self.tree(Some(from))?, self.tree(Some(to))?);
        update_index(self.git(), differences(&old, &new), to)?;
        let is_ours = new.get(ATTRIBUTES_FILE.as_bytes()).is_some_and(|entry| entry.size == attributes().len() as u64);
        if is_first && is_ours && self.lacks_attributes() {
            self.git().args(["checkout-index", "--", ATTRIBUTES_FILE]).run()?;
        }
        Ok(())
    }

    pub fn lacks_attributes(&self) -> bool {
        fs::symlink_metadata(self.dir.join(ATTRIBUTES_FILE)).is_err()
    }

    /// Packs loose objects now and then, as `git commit` would. The backup is whole without it.
    pub fn tidy(&self) {
        let _ = self.git().args(["gc", "--auto", "--quiet"]).deadline(WHOLE_VAULT_DEADLINE).run();
    }
}

/// `None` removes a file. Git wants an id for that too, and any of the repository's will do.
pub fn update_index(git: Git, mut files: Vec<(&[u8], Option<&TreeEntry>)>, any_id: &str) -> Result<()> {
    files.sort_by_key(|(_, entry)| entry.is_some());
    let update = git.config("core.ignoreCase", "false").args(["update-index", "-z", "--index-info"]);
    let updated = update.feed(|input| {
        for (git_path, entry) in files {
            let (mode, id) = entry.map_or(("0", any_id), |entry| (&entry.mode, &entry.id));
            input.write_all(&[format!("{mode} {id}\t").as_bytes(), git_path, b"\0"].concat())?;
        }
        Ok(())
    });
    updated.map(drop)
}

/// What a new repository gets, so that a clone has the same bytes on every system.
pub fn attributes() -> String {
    format!("# Keeps git from changing line ends.\n{}\n", git::VERBATIM)
}

/// Each place where `new` differs from `old`, with what `new` has there.
pub fn differences<'a>(old: &'a Tree, new: &'a Tree) -> Vec<(&'a [u8], Option<&'a TreeEntry>)> {
    let git_paths: BTreeSet<_> = old.keys().chain(new.keys()).collect();
    let changed = git_paths.into_iter().filter(|git_path| old.get(*git_path) != new.get(*git_path));
    changed.map(|git_path| (git_path.as_slice(), new.get(git_path))).collect()
}
