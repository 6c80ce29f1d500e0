//! Paths as people type them, and where they lead.

mod suggest;

use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};

pub use suggest::{did_you_mean, without_suggestion};

/// Reads a leading `~` as the user's home. Windows' shells leave it as it is, and so do quotes and settings files.
pub fn with_home(typed: &str) -> String {
    let rest = typed.strip_prefix('~').filter(|rest| rest.is_empty() || rest.starts_with(std::path::is_separator));
    rest.zip(std::env::home_dir()).map_or(typed.to_owned(), |(rest, home)| format!("{}{rest}", home.display()))
}

/// Absolute, and through no link. The folder need not exist yet.
pub fn real_path(path: &Path) -> Result<PathBuf> {
    let path = std::path::absolute(path).context("the folder's name is empty")?;
    let found = path.ancestors().find_map(|above| Some((dunce::canonicalize(above).ok()?, above)));
    let (real, existing) = found.with_context(|| format!("cannot find the disk of {}", path.display()))?;
    let rest = path.strip_prefix(existing)?;
    ensure!(!rest.iter().any(|name| name == ".."), "{} leads through a folder that does not exist", path.display());
    Ok(real.iter().chain(rest).collect())
}

/// As permission rules spell a path: `C:\Notes` is `/c/Notes`.
pub fn posix_form(path: &str) -> String {
    match path.as_bytes() {
        [drive, b':', b'\\' | b'/', ..] => {
            format!("/{}{}", char::from(drive.to_ascii_lowercase()), path[2..].replace('\\', "/"))
        }
        [b'\\', ..] => path.replace('\\', "/"),
        _ if cfg!(windows) => path.replace('\\', "/"),
        _ => path.to_owned(),
    }
}
