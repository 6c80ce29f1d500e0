//! Where Claude Code keeps its configuration, and the shape of the hooks in it.

use std::env;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use unicode_normalization::UnicodeNormalization;

/// Holds the folder that the session started in.
pub const FOLDER_VARIABLE: &str = "CLAUDE_PROJECT_DIR";

pub struct ClaudeFiles {
    pub dir: PathBuf,
    /// `.claude.json`, which lists the MCP servers.
    pub servers: PathBuf,
}

impl ClaudeFiles {
    pub fn locate() -> Result<Self> {
        if let Some(dir) = env::var_os("CLAUDE_CONFIG_DIR").filter(|dir| !dir.is_empty()) {
            let dir = std::path::absolute(dir)?;
            return Ok(Self { servers: dir.join(".claude.json"), dir });
        }
        let user = env::home_dir().context("this account has no home folder; set CLAUDE_CONFIG_DIR")?;
        Ok(Self { dir: user.join(".claude"), servers: user.join(".claude.json") })
    }

    pub fn settings(&self) -> PathBuf {
        self.dir.join("settings.json")
    }

    pub fn rules(&self) -> PathBuf {
        self.dir.join("CLAUDE.md")
    }

    /// Holds the transcripts and the memory of the sessions that start in `cwd`.
    pub fn project_folder(&self, cwd: &Path) -> PathBuf {
        let real = dunce::canonicalize(cwd).unwrap_or_else(|_| cwd.to_owned());
        self.dir.join("projects").join(slug(&real.to_string_lossy().nfc().collect::<String>()))
    }
}

pub fn folder() -> Result<PathBuf> {
    Ok(ClaudeFiles::locate()?.dir)
}

/// A dash for each UTF-16 unit that is no Latin letter or digit. A long one is cut, and ends in the path's hash as Java
/// computes it, in base 36.
fn slug(path: &str) -> String {
    const LONGEST: usize = 200;
    let letter = |unit: u16| char::from_u32(unit.into()).filter(char::is_ascii_alphanumeric).unwrap_or('-');
    let whole: String = path.encode_utf16().map(letter).collect();
    if whole.len() <= LONGEST {
        return whole;
    }
    let hash = path.encode_utf16().fold(0, |hash: i32, unit| hash.wrapping_mul(31).wrapping_add(unit.into()));
    let rests = std::iter::successors(Some(hash.unsigned_abs()), |rest| Some(rest / 36).filter(|rest| *rest > 0));
    let digits = Vec::from_iter(rests.filter_map(|rest| char::from_digit(rest % 36, 36)));
    format!("{}-{}", &whole[..LONGEST], String::from_iter(digits.into_iter().rev()))
}

/// The settings that apply to sessions started in a folder.
pub fn project_settings(project: &Path) -> [PathBuf; 2] {
    ["settings.json", "settings.local.json"].map(|name| project.join(".claude").join(name))
}

/// The home that a hook written by set-up serves.
pub fn home_of(handler: &serde_json::Value) -> Option<&str> {
    let args = &handler["args"];
    args[2].as_str().filter(|_| args[0] == "hook" && args[1] == "--home")
}
