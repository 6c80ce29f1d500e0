//! Puts a model into the home, or takes it out. A model is in place only once it is whole and has been tried.

use std::path::{Path, PathBuf};
use std::{env, fs, io};

use anyhow::{Context, Result, ensure};
use brain_encoder::{POOLING, WEIGHTS};

use super::published::GRANITE;
use super::{FILES, cache_dir, checksums, download, installed_folder, try_out};
use crate::home::Home;
use crate::platform;

const HUB: &str = "https://huggingface.co";

pub enum Source {
    /// Hugging Face, or the mirror that `HF_ENDPOINT` names.
    Hub {
        proxy: Option<reqwest::Url>,
    },
    Folder(PathBuf),
}

/// `progress` is told how many of [`GRANITE`]'s bytes a download has. False if the model was there already.
pub fn install(home: &Home, source: &Source, progress: &mut dyn FnMut(u64)) -> Result<bool> {
    let _turn = take_turn(home)?;
    let (installed, staging) = (installed_folder(home), staging_folder(home));
    match source {
        Source::Hub { .. } if is_published(&installed) => return Ok(false),
        Source::Hub { proxy } => {
            create_with_subfolder(&staging)?;
            let hub = env::var("HF_ENDPOINT").ok().filter(|hub| !hub.is_empty());
            download::fetch(&GRANITE, hub.as_deref().unwrap_or(HUB), proxy.clone(), &staging, progress).map_err(|error| {
                anyhow::anyhow!(
                    "{error:#}. `brain embedder install` goes on from here; HF_ENDPOINT names a mirror, and --from a copy"
                )
            })?;
        }
        Source::Folder(folder) => copy(folder, &staging)?,
    }
    checksums::keep(&staging, &checksums::verified(&staging)?)?;
    remove_folder(&installed)?;
    platform::when_free(|| fs::rename(&staging, &installed))
        .with_context(|| format!("cannot create {}", installed.display()))?;
    Ok(true)
}

/// Removes the model, what was downloaded of one, and the vectors. False if there was none of these.
pub fn remove(home: &Home) -> Result<bool> {
    let _turn = take_turn(home)?;
    let folders = [installed_folder(home), staging_folder(home), cache_dir(home)];
    let any = folders.iter().any(|folder| folder.exists());
    folders.iter().try_for_each(|folder| remove_folder(folder))?;
    Ok(any)
}

fn take_turn(home: &Home) -> Result<fs::File> {
    home.create()?;
    let turn = home.lock_file("embedder.lock")?;
    ensure!(turn.try_lock().is_ok(), "another `brain embedder` is at work; wait for it to end");
    Ok(turn)
}

fn staging_folder(home: &Home) -> PathBuf {
    home.file("embedder.part")
}

fn is_published(folder: &Path) -> bool {
    let sums = checksums::verified(folder).unwrap_or_default();
    GRANITE.files.iter().all(|file| sums.get(file.name).is_some_and(|sum| sum == file.sha256))
}

/// Any model that works will do. But weights of just the published size are taken for a copy, and must be an exact one.
fn copy(from: &Path, staging: &Path) -> Result<()> {
    try_out(from)?;
    let weights = from.join(WEIGHTS);
    if let Some(published) = GRANITE.file(WEIGHTS)
        && fs::metadata(&weights)?.len() == published.bytes
    {
        let is_exact = checksums::of_file(&weights)? == published.sha256;
        ensure!(is_exact, "{} is damaged: its SHA-256 is not the published one; copy it again", weights.display());
    }
    remove_folder(staging)?;
    create_with_subfolder(staging)?;
    for name in FILES.into_iter().filter(|name| from.join(name).exists()) {
        // Not `fs::copy`, which would keep a read-only file so.
        let copied = fs::File::create(staging.join(name)).and_then(|mut out| {
            io::copy(&mut fs::File::open(from.join(name))?, &mut out)?;
            crate::platform::sync_file(&out)
        });
        copied.with_context(|| format!("cannot copy {name} to {}", staging.display()))?;
    }
    Ok(())
}

fn create_with_subfolder(folder: &Path) -> Result<()> {
    fs::create_dir_all(folder.join(POOLING).with_file_name(""))
        .with_context(|| format!("cannot create {}", folder.display()))
}

fn remove_folder(folder: &Path) -> Result<()> {
    match platform::when_free(|| fs::remove_dir_all(folder)) {
        Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(()),
        removed => removed.with_context(|| format!("cannot remove {}", folder.display())),
    }
}
