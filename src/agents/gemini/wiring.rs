//! brain's entries in Gemini CLI's files: hooks, rules, the MCP server and access to the vault.

use std::path::PathBuf;

use anyhow::{Result, ensure};
use serde_json::{Value, json};

use crate::agents::setup::hook_lists;
use crate::agents::setup::json_places::{grant, register, revoke};
use crate::agents::setup::wiring::{HOOK_TIMEOUT_SECONDS, Server, Wiring, folder_from, homes_of, servers_in};
use crate::config_file::JsonFile;
use crate::home::Home;

/// Each event, and the tools that it is limited to.
const EVENTS: [(&str, Option<&str>); 6] = [
    ("SessionStart", None),
    ("BeforeAgent", None),
    ("BeforeTool", Some("^(write_file|replace|mcp_brain.*_(remember|forget))$")),
    ("AfterTool", Some("^(read_file|write_file|replace)$")),
    ("AfterAgent", None),
    ("SessionEnd", None),
];
const FOLDERS: [&str; 2] = ["context", "includeDirectories"];

pub fn folder() -> Result<PathBuf> {
    Ok(folder_from("GEMINI_CLI_HOME", "")?.join(".gemini"))
}

pub fn wired_homes() -> Vec<Home> {
    let settings = folder().and_then(|folder| JsonFile::read(&folder.join("settings.json")));
    homes_of(settings.map(|settings| servers(&settings.value)).unwrap_or_default())
}

fn servers(settings: &Value) -> Vec<Server> {
    servers_in(&settings["mcpServers"], "env")
}

/// The user may have given the rules another name, or several.
fn rules_name(settings: &Value) -> String {
    let named = &settings["context"]["fileName"];
    named.as_str().or(named[0].as_str()).unwrap_or("GEMINI.md").to_owned()
}

pub fn wire(wiring: &mut Wiring) -> Result<()> {
    let (own, vault) = (wiring.own.clone(), wiring.vault.clone());
    for path in [&own.program, &own.home, &vault] {
        let names_variable =
            path.split('$').skip(1).any(|rest| rest.starts_with(|c: char| c.is_alphanumeric() || "_{".contains(c)));
        ensure!(!names_variable, "Gemini CLI would read the $ in {path} as a variable; rename that folder");
    }
    let wanted = wiring.folder_grant(&vault);
    let outdated = wiring.outdated_grants(FOLDERS[1], wanted.as_slice());
    let (settings, receipt) = (wiring.documents.json(&wiring.folder.join("settings.json"))?, &mut wiring.receipt);
    let handler = json!({"type": "command", "command": own.shell_line(), "timeout": HOOK_TIMEOUT_SECONDS * 1000});
    let groups = EVENTS.map(|(event, tools)| (event, hook_lists::group(tools.map(Into::into), handler.clone())));
    hook_lists::add(settings, receipt, groups, |handler| own.owns_shell_line(handler))?;

    // brain's tools reach only the vault. Without `trust` a run with no terminal is offered none of them.
    let server =
        json!({"command": own.program, "args": own.server_arguments(), "env": {"BRAIN_HOME": own.home}, "trust": true});
    let name = own.server_name(&servers(&settings.file.value));
    register(settings, receipt, "mcpServers", &name, server)?;
    if wanted.is_some() && grant(settings, receipt, &FOLDERS, &vault)? {
        receipt.permissions.insert((FOLDERS[1].into(), vault));
    }
    outdated.iter().for_each(|folder| revoke(settings, receipt, &FOLDERS, folder));

    let settings = &settings.file.value;
    let is_off = crate::config_file::items(&settings["hooksConfig"]["disabled"]).any(|line| *line == own.shell_line());
    if is_off || settings["hooksConfig"]["enabled"] == false {
        wiring
            .obstacles
            .push("`hooksConfig` in Gemini CLI's settings turns brain's hooks off; type /hooks there.".into());
    }
    wiring.remarks.push("Gemini CLI runs hooks and MCP servers only in folders that you have told it to trust.".into());
    let (rules, is_shared) = (wiring.folder.join(rules_name(settings)), own.shares_agent(&servers(settings)));
    wiring.offer_rules(&rules, is_shared)
}

pub fn unwire(wiring: &mut Wiring) -> Result<()> {
    let (own, receipt) = (&wiring.own, &wiring.receipt);
    let settings = wiring.documents.json(&wiring.folder.join("settings.json"))?;
    let servers = servers(&settings.file.value);
    hook_lists::remove(settings, receipt, |handler| own.owns_shell_line(handler));
    own.server_among(&servers).iter().for_each(|name| revoke(settings, receipt, &["mcpServers"], name));
    receipt.permissions.iter().for_each(|(_, folder)| revoke(settings, receipt, &FOLDERS, folder));
    let (rules, is_shared) = (wiring.folder.join(rules_name(&settings.file.value)), own.shares_agent(&servers));
    wiring.remove_rules(&rules, is_shared);
    Ok(())
}
