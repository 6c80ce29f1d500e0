//! brain's entries in Codex's files: hooks, rules, the MCP server and the right to write in the vault.

use std::path::PathBuf;

use anyhow::{Context, Result};
use serde_json::{Value, json};
use toml_edit::{Array, DocumentMut, InlineTable, Item, Table, TableLike, value};

use super::trust;
use crate::agents::setup::documents::ConfigDocument;
use crate::agents::setup::hook_lists;
use crate::agents::setup::receipt::Receipt;
use crate::agents::setup::wiring::{HOOK_TIMEOUT_SECONDS, Own, Server, Wiring, folder_from, homes_of};
use crate::config_file::{TomlFile, read_optional};
use crate::home::Home;
use crate::memory::NESTED;

/// Each event, and the tools that it is limited to.
const EVENTS: [(&str, Option<&str>); 6] = [
    ("SessionStart", None),
    ("UserPromptSubmit", None),
    ("PreToolUse", Some("^(apply_patch|mcp__brain.*__(remember|forget))$")),
    ("PostToolUse", Some("^apply_patch$")),
    ("Stop", None),
    ("SessionEnd", None),
];
const LONGEST_END_SECONDS: u64 = 3;
/// In tokens of four bytes. By default the middle of anything past 10,000 bytes is cut, which is 3,300 Chinese letters.
const CONTEXT_LIMIT: u64 = 10_000;
const SERVERS: &str = "mcp_servers";
const SANDBOX: &str = "sandbox_workspace_write";
const ROOTS: &str = "writable_roots";
/// The first hides the second.
const RULES: [&str; 2] = ["AGENTS.override.md", "AGENTS.md"];

pub fn folder() -> Result<PathBuf> {
    folder_from("CODEX_HOME", ".codex")
}

pub fn wired_homes() -> Vec<Home> {
    let config = folder().and_then(|folder| TomlFile::read(&folder.join("config.toml")));
    homes_of(config.map(|config| servers(&config.document)).unwrap_or_default())
}

fn servers(config: &DocumentMut) -> Vec<Server> {
    let home = |server: &Item| Some(server.get("env")?.get("BRAIN_HOME")?.as_str()?.to_owned());
    let servers = config.get(SERVERS).and_then(Item::as_table_like).into_iter().flat_map(TableLike::iter);
    servers.map(|(name, server)| (name.to_owned(), home(server))).collect()
}

pub fn wire(wiring: &mut Wiring) -> Result<()> {
    let (own, vault, path) = (wiring.own.clone(), wiring.vault.clone(), wiring.folder.join("hooks.json"));
    let (hooks, owns) = (wiring.documents.json(&path)?, |handler: &Value| own.owns_shell_line(handler));
    let groups = EVENTS.map(|(event, tools)| (event, hook_lists::group(tools.map(Into::into), handler(&own, event))));
    let changed = hook_lists::add(hooks, &mut wiring.receipt, groups, owns)?;
    let places = trust::places(&path, &hooks.file.value, owns);

    let wanted = wiring.folder_grant(&vault);
    let outdated = wiring.outdated_grants(ROOTS, wanted.as_slice());
    let (config, receipt) = (wiring.documents.toml(&wiring.folder.join("config.toml"))?, &mut wiring.receipt);
    wanted.map_or(Ok(()), |vault| allow_writing(config, receipt, vault))?;
    outdated.iter().for_each(|root| forbid_writing(config, receipt, root));
    add_server(config, receipt, &own)?;

    let document = &config.file.document;
    for place in places.iter().filter(|place| changed.contains(&place.event.as_str())) {
        receipt.lapsed_trust.extend(trust::given(document, place).map(|hash| (place.key.clone(), hash.to_owned())));
    }
    let is_trusted = |place: &&trust::HookPlace| {
        trust::given(document, place)
            .is_some_and(|hash| receipt.lapsed_trust.get(&place.key).is_none_or(|old| old != hash))
    };
    let untrusted: Vec<&str> = places.iter().filter(|place| !is_trusted(place)).map(|place| &*place.event).collect();
    wiring.obstacles.extend((!untrusted.is_empty()).then(|| {
        format!(
            "Codex skips a hook until you trust it: start Codex, type /hooks, and trust brain's {}.",
            untrusted.join(", ")
        )
    }));
    if document.get("features").and_then(|features| features.get("hooks")?.as_bool()) == Some(false) {
        wiring.obstacles.push("`hooks = false` under [features] in Codex's config.toml turns off every hook.".into());
    }
    if document.get("sandbox_mode").and_then(Item::as_str).is_none_or(|mode| mode == "read-only") {
        wiring
            .remarks
            .push("In its read-only sandbox Codex asks before it edits a note. Its mode was left as it is.".into());
    }

    let is_shared = own.shares_agent(&servers(document));
    let [hiding, usual] = RULES.map(|name| wiring.folder.join(name));
    let is_hidden = read_optional(&hiding)?.is_some_and(|text| !text.trim().is_empty());
    wiring.offer_rules(if is_hidden { &hiding } else { &usual }, is_shared)
}

pub fn unwire(wiring: &mut Wiring) -> Result<()> {
    let (own, receipt, path) = (&wiring.own, &wiring.receipt, wiring.folder.join("hooks.json"));
    let hooks = wiring.documents.json(&path)?;
    let others = |hooks: &Value| {
        Vec::from_iter(
            trust::places(&path, hooks, |handler| !own.owns_shell_line(handler)).into_iter().map(|it| it.key),
        )
    };
    let before = others(&hooks.file.value);
    hook_lists::remove(hooks, receipt, |handler| own.owns_shell_line(handler));
    if others(&hooks.file.value) != before {
        wiring.remarks.push("Other hooks have moved up in hooks.json. Trust them again with /hooks in Codex.".into());
    }

    let config = wiring.documents.toml(&wiring.folder.join("config.toml"))?;
    let servers = servers(&config.file.document);
    if let Some(name) = own.server_among(&servers) {
        config.file.document[SERVERS].as_table_like_mut().and_then(|servers| servers.remove(&name));
        config.done.push(format!("remove the MCP server `{name}`"));
        prune(&mut config.file.document, receipt, SERVERS);
    }
    receipt.permissions.iter().for_each(|(_, root)| forbid_writing(config, receipt, root));
    let is_shared = own.shares_agent(&servers);
    RULES.iter().for_each(|name| wiring.remove_rules(&wiring.folder.join(name), is_shared));
    Ok(())
}

fn handler(own: &Own, event: &str) -> Value {
    let timeout = if event == "SessionEnd" { LONGEST_END_SECONDS } else { HOOK_TIMEOUT_SECONDS };
    let mut handler = json!({"type": "command", "command": own.shell_line(), "timeout": timeout});
    if ["SessionStart", "UserPromptSubmit"].contains(&event) {
        handler["additionalContextLimit"] = CONTEXT_LIMIT.into();
    }
    handler
}

fn table<'c>(config: &'c mut TomlFile, receipt: &mut Receipt, name: &str) -> Result<&'c mut dyn TableLike> {
    if config.document.get(name).and_then(Item::as_table_like).is_some_and(TableLike::is_empty) {
        receipt.were_empty.insert(name.to_owned());
    }
    let mut new = Table::new();
    new.set_implicit(true);
    let table = config.document.entry(name).or_insert(Item::Table(new)).as_table_like_mut();
    table.with_context(|| format!("`{name}` in {} should be a table; mend it and try again", config.path.display()))
}

fn prune(config: &mut DocumentMut, receipt: &Receipt, name: &str) {
    if config.get(name).and_then(Item::as_table_like).is_some_and(TableLike::is_empty)
        && !receipt.were_empty.contains(name)
    {
        config.remove(name);
    }
}

/// brain's tools reach only the vault, so they need no approval. Without this `codex exec` refuses `remember`.
fn add_server(config: &mut ConfigDocument<TomlFile>, receipt: &mut Receipt, own: &Own) -> Result<()> {
    let name = own.server_name(&servers(&config.file.document));
    let mut new = Table::new();
    new["command"] = value("");
    new["args"] = value(Array::from_iter(own.server_arguments()));
    new["env"] = value(InlineTable::from_iter([("BRAIN_HOME", own.home.as_str())]));
    new["env_vars"] = value(Array::from_iter([NESTED, "BRAIN_NETWORK"]));
    new["default_tools_approval_mode"] = value("approve");
    let servers = table(&mut config.file, receipt, SERVERS)?;
    if !servers.contains_key(&name) {
        servers.insert(&name, Item::Table(new));
    }
    let command = &mut config.file.document[SERVERS][&name]["command"];
    if command.as_str() != Some(&own.program) {
        *command = value(&own.program);
        config.done.push(format!("register the MCP server `{name}`"));
    }
    Ok(())
}

/// It counts only under the sandbox mode that the user has chosen.
fn allow_writing(config: &mut ConfigDocument<TomlFile>, receipt: &mut Receipt, vault: &str) -> Result<()> {
    let misshapen =
        format!("`{SANDBOX}.{ROOTS}` in {} should be a list; mend it and try again", config.file.path.display());
    let sandbox = table(&mut config.file, receipt, SANDBOX)?;
    match sandbox.get(ROOTS) {
        None => _ = sandbox.insert(ROOTS, value(Array::new())),
        Some(roots) => receipt.were_empty.extend(roots.as_array().filter(|it| it.is_empty()).map(|_| ROOTS.to_owned())),
    }
    let roots = sandbox.get_mut(ROOTS).and_then(Item::as_array_mut).context(misshapen)?;
    if roots.iter().all(|root| root.as_str() != Some(vault)) {
        roots.push(vault);
        config.done.push(format!("add `{vault}` to {SANDBOX}.{ROOTS}"));
        receipt.permissions.insert((ROOTS.into(), vault.into()));
    }
    Ok(())
}

fn forbid_writing(config: &mut ConfigDocument<TomlFile>, receipt: &Receipt, root: &str) {
    let Some(sandbox) = config.file.document.as_table_mut().get_mut(SANDBOX).and_then(Item::as_table_like_mut) else {
        return;
    };
    let Some(roots) = sandbox.get_mut(ROOTS).and_then(Item::as_array_mut) else { return };
    let Some(at) = roots.iter().position(|listed| listed.as_str() == Some(root)) else { return };
    roots.remove(at);
    if roots.is_empty() && !receipt.were_empty.contains(ROOTS) {
        sandbox.remove(ROOTS);
    }
    prune(&mut config.file.document, receipt, SANDBOX);
    config.done.push(format!("remove `{root}` from {SANDBOX}.{ROOTS}"));
}
