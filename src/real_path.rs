//! Where a folder is, or would be once it is made.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};

/// Absolute, and through no link.
pub fn real_path(path: &Path) -> Result<PathBuf> {
    let path = std::path::absolute(path).context("the folder's name is empty")?;
    let found = path.ancestors().find_map(|above| Some((dunce::canonicalize(above).ok()?, above)));
    let (real, existing) = found.with_context(|| format!("cannot find the disk of {}", path.display()))?;
    let rest = path.strip_prefix(existing)?;
    ensure!(!rest.iter().any(|name| name == ".."), "{} leads through a folder that does not exist", path.display());
    Ok(real.iter().chain(rest).collect())
}
