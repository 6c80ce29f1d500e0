//! Turns a SHA-1 backup into a SHA-256 one, or back, when its first remote has the other kind.

use std::{fs, io};

use anyhow::{Result, ensure};

use super::import::EMAIL;
use super::repository::{Repository, WHOLE_VAULT_DEADLINE};
use crate::git::{Git, ObjectFormat};

/// Every commit gets a new id, so this is done only to a repository that holds nothing but unpushed exports.
pub fn to_other_format(repository: &Repository) -> Result<()> {
    let (format, branch) = (ObjectFormat::of_repository(repository.git())?, repository.branch()?);
    let (git_dir, tip) = (repository.dir().join(".git"), format!("refs/heads/{branch}"));
    let refs = repository.git().args(["for-each-ref", "--format=%(refname)"]).text()?;
    let committers = repository.git().args(["rev-list", "--all", "--format=%ce"]).text()?;
    let is_ours = committers.lines().skip(1).step_by(2).all(|email| email == EMAIL);
    ensure!(
        git_dir.is_dir() && is_ours && refs.lines().all(|name| name == tip),
        "the repository in {} uses {} and the remote uses {}, so git cannot push; export to a new folder",
        repository.dir().display(),
        format.name(),
        format.other().name()
    );

    let scratch = tempfile::Builder::new().prefix(".brain-").tempdir_in(repository.dir())?;
    let new = || Git::at(scratch.path()).config("core.ignoreCase", "false").deadline(WHOLE_VAULT_DEADLINE);
    new().args(["init", "--quiet", "--template=", "--initial-branch", &branch, &format.other().init_option()]).run()?;
    if !refs.is_empty() {
        let mut history = repository.git().args(["fast-export", &tip]).deadline(WHOLE_VAULT_DEADLINE).file()?;
        new().args(["fast-import", "--quiet"]).feed(|input| Ok(io::copy(&mut history, input).map(drop)?))?;
        new().args(["read-tree", "HEAD"]).run()?;
    }
    let settings = repository.git().args(["config", "--local", "--list", "-z"]).text()?;
    for (key, value) in settings.split('\0').filter_map(|setting| setting.split_once('\n')) {
        if key != "core.repositoryformatversion" && !key.starts_with("extensions.") {
            new().args(["config", "--add", "--", key, value]).run()?;
        }
    }

    let (made, former) = (scratch.path().join(".git"), scratch.path().join("former"));
    fs::rename(&git_dir, &former)?;
    fs::rename(made, &git_dir).or_else(|error| fs::rename(&former, &git_dir).and(Err(error)))?;
    for name in ["hooks", "info"].into_iter().filter(|name| former.join(name).exists()) {
        fs::rename(former.join(name), git_dir.join(name))?;
    }
    Ok(())
}
