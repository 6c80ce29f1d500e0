//! Where Claude Code keeps its configuration, and the shape of the hooks in it.

use std::env;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use serde_json::Value;

use crate::json_file::items;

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

/// Each hook of a settings file, with its event.
pub fn handlers(settings: &Value) -> impl Iterator<Item = (&str, &Value)> {
    settings["hooks"].as_object().into_iter().flatten().flat_map(|(event, groups)| {
        items(groups).flat_map(|group| items(&group["hooks"])).map(move |handler| (event.as_str(), handler))
    })
}

/// A hook's program and arguments, or its one line for a shell.
pub fn command_words(handler: &Value) -> Vec<&str> {
    [&handler["command"]].into_iter().chain(items(&handler["args"])).filter_map(Value::as_str).collect()
}

/// For matching and for messages.
pub fn command_line(handler: &Value) -> String {
    command_words(handler).join(" ")
}
