//! Where Claude Code keeps its configuration, and the shape of the hooks in it.

use std::env;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};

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
