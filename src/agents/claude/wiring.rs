//! brain's entries in Claude Code's files: hooks, permissions, rules and the MCP server.

use std::path::Path;

use anyhow::Result;
use serde_json::{Value, json};

use super::files::{ClaudeFiles, home_of};
use super::{built_in, remarks};
use crate::agents::scope::is_same;
use crate::agents::setup::documents::ConfigDocument;
use crate::agents::setup::hook_lists::{self, handlers};
use crate::agents::setup::json_places::{grant, register, revoke};
use crate::agents::setup::wiring::{HOOK_TIMEOUT_SECONDS, Own, Wiring, servers_in};
use crate::config_file::{JsonFile, items};
use crate::home::Home;
use crate::paths::posix_form;

/// Each event, and the tools that it is limited to. `{}` stands for the MCP server's name.
const EVENTS: [(&str, Option<&str>); 7] = [
    ("SessionStart", None),
    ("UserPromptSubmit", None),
    ("PreToolUse", Some("Edit|Write|mcp__{}__remember|mcp__{}__forget")),
    ("PostToolUse", Some("Read|Edit|Write")),
    ("Stop", None),
    ("StopFailure", None),
    ("SessionEnd", None),
];
/// Added to the tools of `PreToolUse` where the hook grants access.
const READING: &str = "|Read|Grep|Glob";
const LISTS: [&str; 2] = ["additionalDirectories", "allow"];

pub fn wire(wiring: &mut Wiring) -> Result<()> {
    let (files, own, vault) = (ClaudeFiles::locate()?, wiring.own.clone(), wiring.vault.clone());
    let servers = wiring.documents.json(&files.servers)?;
    let server = own.server_name(&servers_in(&servers.file.value["mcpServers"], "env"));
    let entry = json!({"type": "stdio", "command": own.program, "args": ["mcp"], "env": {"BRAIN_HOME": own.home}});
    register(servers, &mut wiring.receipt, "mcpServers", &server, entry)?;

    let (edits, tools) = (edit_rule(&vault), format!("mcp__{server}"));
    let wanted = match wiring.is_for_all_sessions {
        true => [&[vault.as_str()][..], &[&edits, &tools]],
        false => [&[][..], &[tools.as_str()]],
    };
    let grants_by_hook = !wiring.is_for_all_sessions;
    let outdated = [0, 1].map(|at| wiring.outdated_grants(LISTS[at], wanted[at]));
    let (settings, receipt) = (wiring.documents.json(&files.settings())?, &mut wiring.receipt);
    let groups = EVENTS.map(|(event, tools)| {
        let reading = if grants_by_hook && event == "PreToolUse" { READING } else { "" };
        (event, group(&own, event, tools.map(|tools| tools.replace("{}", &server) + reading)))
    });
    hook_lists::add(settings, receipt, groups, |handler| {
        home_of(handler) == Some(&own.home) || is_of_another_computer(handler)
    })?;
    if grants_by_hook {
        hook_for_reading(settings);
    }
    // The rule for edits comes back in front of that for the tools, where it was before another vault came and went.
    let lacks_edits = !items(&settings.file.value["permissions"]["allow"]).any(|rule| *rule == edits);
    if !grants_by_hook && lacks_edits && receipt.permissions.contains(&("allow".into(), tools.clone())) {
        revoke(settings, receipt, &["permissions", "allow"], &tools);
    }
    for ((list, wanted), outdated) in LISTS.into_iter().zip(wanted).zip(outdated) {
        for entry in wanted {
            if grant(settings, receipt, &["permissions", list], entry)? {
                receipt.permissions.insert((list.into(), (*entry).into()));
            }
        }
        outdated.iter().for_each(|entry| revoke(settings, receipt, &["permissions", list], entry));
    }
    wiring.remarks.extend(remarks::on_settings(&settings.file.value));
    if settings.file.value["disableAllHooks"] == true {
        wiring
            .obstacles
            .push("`disableAllHooks` is set in Claude Code's settings, so no hook runs until you remove it.".into());
    }
    let is_shared = serves_another_vault(&own, &settings.file.value);
    wiring.offer_rules(&files.rules(), is_shared)
}

pub fn unwire(wiring: &mut Wiring) -> Result<()> {
    let (files, own, receipt) = (ClaudeFiles::locate()?, &wiring.own, &wiring.receipt);
    let servers = wiring.documents.json(&files.servers)?;
    let server = own.server_among(&servers_in(&servers.file.value["mcpServers"], "env"));
    server.iter().for_each(|server| revoke(servers, receipt, &["mcpServers"], server));

    let settings = wiring.documents.json(&files.settings())?;
    hook_lists::remove(settings, receipt, |handler| home_of(handler) == Some(&own.home));
    let tools = server.map(|server| ("allow".to_owned(), format!("mcp__{server}")));
    for (list, entry) in receipt.permissions.iter().chain(&tools) {
        revoke(settings, receipt, &["permissions", list], entry);
    }
    if let Some(pool) = &receipt.auto_memory {
        built_in::point_back(settings, pool);
    }
    let is_shared = serves_another_vault(own, &settings.file.value);
    wiring.remove_rules(&files.rules(), is_shared);
    Ok(())
}

/// It came with the dotfiles, and would fail at every event here.
fn is_of_another_computer(handler: &Value) -> bool {
    let is_absent = |path: &str| !Path::new(path).exists();
    home_of(handler).is_some_and(is_absent) && handler["command"].as_str().is_some_and(is_absent)
}

/// The first vault was wired when it had every session. Its hook must now be asked before a read too.
fn hook_for_reading(settings: &mut ConfigDocument) {
    let groups = settings.file.value["hooks"]["PreToolUse"].as_array_mut().into_iter().flatten();
    for group in groups.filter(|group| items(&group["hooks"]).all(|handler| home_of(handler).is_some())) {
        if let Some(tools) = group["matcher"].as_str().filter(|it| it.ends_with("__forget")).map(str::to_owned) {
            group["matcher"] = (tools + READING).into();
            settings.done.push("let the first vault's hook give access, to its own sessions alone".into());
        }
    }
}

pub fn grants_by_hook(home: &Home) -> bool {
    let settings = user_settings();
    let is_own = |handler: &Value| home_of(handler).is_some_and(|dir| is_same(&Home::at(dir.into()), home));
    let mut own = items(&settings["hooks"]["PreToolUse"]).filter(|group| items(&group["hooks"]).any(is_own));
    own.any(|group| group["matcher"].as_str().is_some_and(|tools| tools.ends_with(READING)))
}

fn user_settings() -> Value {
    let settings = ClaudeFiles::locate().and_then(|files| JsonFile::read(&files.settings()));
    settings.map(|file| file.value).unwrap_or_default()
}

fn serves_another_vault(own: &Own, settings: &Value) -> bool {
    handlers(settings).any(|(_, handler)| home_of(handler).is_some_and(|home| home != own.home))
}

/// In exec form, so that no shell is needed and no character of a path is special.
fn group(own: &Own, event: &str, tools: Option<String>) -> Value {
    let mut handler = json!({
        "type": "command",
        "command": own.program,
        "args": ["hook", "--home", own.home],
        "timeout": HOOK_TIMEOUT_SECONDS,
    });
    if event == "SessionStart" {
        handler["statusMessage"] = "Syncing the vault".into();
    }
    hook_lists::group(tools, handler)
}

/// The homes whose hooks are in the user's settings, the one that was wired first before the others.
pub fn wired_homes() -> Vec<Home> {
    let settings = user_settings();
    let mut homes: Vec<&str> = Vec::new();
    // Hooks change places when set-up renews them, but only the first vault's server has the plain name.
    let names_plain_server =
        |group: &&Value| group["matcher"].as_str().is_some_and(|tools| tools.contains("__brain__"));
    let first =
        items(&settings["hooks"]["PreToolUse"]).filter(names_plain_server).flat_map(|group| items(&group["hooks"]));
    for home in first
        .chain(handlers(&settings).map(|(_, handler)| handler))
        .filter(|it| !is_of_another_computer(it))
        .filter_map(home_of)
    {
        homes.extend(Some(home).filter(|home| !homes.contains(home)));
    }
    homes.into_iter().map(|dir| Home::at(dir.into())).collect()
}

/// Rules take gitignore patterns, and spell `C:\Notes` as `//c/Notes`. This one covers Write too.
pub fn edit_rule(vault: &str) -> String {
    let path = posix_form(vault);
    let escape = |letter: char| if r"\[]*?()".contains(letter) { format!("\\{letter}") } else { letter.into() };
    format!("Edit(/{}/**)", path.trim_end_matches('/').chars().map(escape).collect::<String>())
}

#[cfg(test)]
mod tests {
    use super::edit_rule;

    #[test]
    fn the_rule_names_exactly_the_vault() {
        assert_eq!(edit_rule("/home/u/Мой vault"), "Edit(//home/u/Мой vault/**)");
        assert_eq!(edit_rule(r"D:\Заметки\brain"), "Edit(//d/Заметки/brain/**)");
        assert_eq!(edit_rule("/notes [old]*"), r"Edit(//notes \[old\]\*/**)");
    }
}
