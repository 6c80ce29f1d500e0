//! What `brain doctor` says of the hooks and the daemon.

use std::path::Path;

use anyhow::Result;

use super::files::{ClaudeFiles, handlers};
use super::remarks::HOOKS_DISABLED;
use super::wiring::{EVENTS, Wiring};
use crate::agents::routing;
use crate::home::Home;
use crate::json_file::JsonFile;
use crate::json_file::items;
use crate::memory::MemorySettings;
use crate::service;
use crate::vault::Folder;

/// Whether each finding is fine, and what it says.
pub fn diagnose(home: &Home) -> Vec<(bool, String)> {
    let or_failure = |findings: Result<_>| findings.unwrap_or_else(|error| vec![(false, format!("{error:#}"))]);
    // The hooks cannot be judged without these settings.
    let hooks = home.settings::<MemorySettings>().and_then(|_| hooks(home));
    [or_failure(hooks), or_failure(service::diagnose(home))].concat()
}

fn hooks(home: &Home) -> Result<Vec<(bool, String)>> {
    let (files, wiring) = (ClaudeFiles::locate()?, Wiring::new(home)?);
    let settings = JsonFile::read(&files.settings())?.value;
    let own: Vec<_> = handlers(&settings).filter(|(_, handler)| wiring.owns(handler)).collect();
    if own.is_empty() {
        return Ok(vec![(true, "Claude Code is not wired to this vault; `brain setup claude` does that.".into())]);
    }
    let folder = Folder::open(home)?;
    let mut faults = Vec::new();
    let missing = EVENTS.iter().map(|(event, _)| *event).filter(|event| own.iter().all(|(wired, _)| wired != event));
    let missing = missing.collect::<Vec<_>>().join(", ");
    if !missing.is_empty() {
        faults.push(format!("Claude Code has no brain hook for {missing}"));
    }
    let real = |program: &str| dunce::canonicalize(program).ok();
    let mut programs = own.iter().map(|(_, handler)| handler["command"].as_str().unwrap_or_default());
    if let Some(other) = programs.find(|program| real(program) != real(&wiring.program)) {
        let why = if real(other).is_some() { "is another copy of brain" } else { "does not exist" };
        faults.push(format!("Claude Code's hooks run {other}, which {why}"));
    }
    let mut allowed = items(&settings["permissions"]["additionalDirectories"]).filter_map(|dir| dir.as_str());
    if !allowed.any(|dir| folder.root().starts_with(Path::new(dir))) {
        faults.push("Claude Code has no access to the vault".into());
    }
    if wiring.server_in(&JsonFile::read(&files.servers)?.value).is_none() {
        faults.push("The MCP server is not registered".into());
    }
    let mut findings: Vec<_> =
        faults.iter().map(|fault| (false, format!("{fault}; run `brain setup claude`."))).collect();
    if settings["disableAllHooks"] == true {
        findings.push((false, HOOKS_DISABLED.into()));
    }
    if findings.is_empty() {
        findings.push((true, format!("Claude Code's hooks are in {}.", files.settings().display())));
    }
    findings.extend(routing::read(home, &folder).err().map(|error| (false, format!("{error:#}"))));
    Ok(findings)
}
