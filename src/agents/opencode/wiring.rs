//! brain's entries in OpenCode's files: the plugin, rules, the MCP server and access to the vault.

use std::path::{Path, PathBuf};

use anyhow::Result;
use serde_json::{Value, json};

use crate::agents::setup::documents::ConfigDocument;
use crate::agents::setup::json_places::{grant, overlay, reach, revoke};
use crate::agents::setup::receipt::Receipt;
use crate::agents::setup::wiring::{Own, Server, Wiring, folder_from, homes_of, servers_in};
use crate::config_file::{JsonFile, items};
use crate::home::Home;
use crate::platform::{home_tag, plain_path};

/// OpenCode merges the two.
const CONFIGS: [&str; 2] = ["opencode.jsonc", "opencode.json"];
/// An `AGENTS.md` here would hide the rules that OpenCode reads from elsewhere.
const RULES: &str = "brain-rules.md";
const OUTSIDE: [&str; 2] = ["permission", "external_directory"];
/// Where MCP servers are listed. OpenCode 2 writes to the second, and both versions read the first.
const SERVER_TABLES: [&[&str]; 2] = [&["mcp"], &["mcp", "servers"]];
const SCHEMA: &str = "$schema";

pub fn folder() -> Result<PathBuf> {
    Ok(folder_from("XDG_CONFIG_HOME", ".config")?.join("opencode"))
}

fn servers_at(config: &Value, table: &[&str]) -> Vec<Server> {
    servers_in(table.iter().fold(config, |value, key| &value[*key]), "environment")
}

fn servers_of(config: &Value) -> Vec<Server> {
    SERVER_TABLES.into_iter().flat_map(|table| servers_at(config, table)).collect()
}

fn servers(folder: &Path) -> Result<Vec<Server>> {
    let each = CONFIGS.iter().map(|name| Ok(servers_of(&JsonFile::read_lenient(&folder.join(name))?.value)));
    Ok(each.collect::<Result<Vec<_>>>()?.concat())
}

pub fn wired_homes() -> Vec<Home> {
    homes_of(folder().and_then(|folder| servers(&folder)).unwrap_or_default())
}

fn plugin_path(wiring: &Wiring) -> PathBuf {
    wiring.folder.join("plugins").join(format!("brain-{}.js", home_tag(&wiring.own.home)))
}

fn plugin(own: &Own) -> String {
    let command = json!([own.program, "hook", "--agent", own.agent, "--home", own.home]);
    include_str!("plugin.js").replacen(r#"["brain", "hook"]"#, &command.to_string(), 1)
}

/// Brain's entry stays in the table to which the user has moved it.
fn register(config: &mut ConfigDocument, receipt: &mut Receipt, own: &Own, name: &str) -> Result<()> {
    let holds_own = |table: &&[&str]| own.server_among(&servers_at(&config.file.value, table)).is_some();
    let mut keys: Vec<&str> = SERVER_TABLES.into_iter().rfind(holds_own).unwrap_or(SERVER_TABLES[0]).to_vec();
    keys.push(name);
    let command = [&[own.program.as_str()][..], &own.server_arguments()].concat();
    let entry = reach(config, receipt, &keys, json!({}))?;
    let before = entry.clone();
    overlay(entry, json!({"type": "local", "command": command, "environment": {"BRAIN_HOME": own.home}}));
    let has_changed = *entry != before;
    config.done.extend(has_changed.then(|| format!("register the MCP server `{name}`")));
    Ok(())
}

/// OpenCode 2 puts its own list, `permissions`, after the rules of `permission`, and the last rule that fits wins.
fn overrules_grant(config: &Value, pattern: &str) -> bool {
    let fits = |rule: &&Value| {
        (rule["action"] == "*" || rule["action"] == OUTSIDE[1])
            && (rule["resource"] == "*" || rule["resource"] == pattern)
    };
    items(&config["permissions"]).filter(fits).last().is_some_and(|rule| rule["effect"] != "allow")
}

pub fn wire(wiring: &mut Wiring) -> Result<()> {
    let (own, servers, rules) = (wiring.own.clone(), servers(&wiring.folder)?, wiring.folder.join(RULES));
    wiring.documents.own_file(&plugin_path(wiring), "write the plugin that runs `brain hook`", Some(plugin(&own)))?;
    wiring.offer_rules(&rules, own.shares_agent(&servers))?;

    let pattern = format!("{}/*", wiring.vault.replace('\\', "/"));
    let wanted = wiring.folder_grant(&pattern);
    let outdated = wiring.outdated_grants(OUTSIDE[1], wanted.as_slice());
    let paths = CONFIGS.map(|name| wiring.folder.join(name));
    let is_wired = |path: &&PathBuf| {
        JsonFile::read_lenient(path).is_ok_and(|config| own.server_among(&servers_of(&config.value)).is_some())
    };
    let path = paths.iter().find(is_wired).or(paths.iter().find(|path| path.exists())).unwrap_or(&paths[1]);
    let (config, receipt) = (wiring.documents.json_by(path, JsonFile::read_lenient)?, &mut wiring.receipt);
    register(config, receipt, &own, &own.server_name(&servers))?;
    if !receipt.without_rules {
        grant(config, receipt, &["instructions"], &plain_path(&rules)?)?;
    } else if !own.shares_agent(&servers) {
        revoke(config, receipt, &["instructions"], &plain_path(&rules)?);
    }

    if wanted.is_some() && overrules_grant(&config.file.value, &pattern) {
        wiring.remarks.push(format!(
            "`permissions` in {} was left as it is, so OpenCode 2 may ask before it opens a note.",
            path.display()
        ));
    }
    // One word in place of a table is the user's rule for every folder.
    let permissions = &config.file.value[OUTSIDE[0]];
    let own_rule = [permissions, &permissions[OUTSIDE[1]], &permissions[OUTSIDE[1]][&pattern]];
    let own_rule = own_rule.into_iter().find_map(Value::as_str).map(str::to_owned);
    match own_rule.as_deref() {
        _ if wanted.is_none() => {}
        Some("allow") => {}
        None if !wiring.vault.contains(['*', '?']) => {
            reach(config, receipt, &OUTSIDE, json!({}))?[&pattern] = "allow".into();
            config.done.push(format!("allow `{pattern}` in {}", OUTSIDE.join(".")));
            receipt.permissions.insert((OUTSIDE[1].into(), pattern));
        }
        _ => wiring.remarks.push(format!(
            "`permission` in {} was left as it is, so OpenCode may ask before it opens a note.",
            path.display()
        )),
    }
    outdated.iter().for_each(|pattern| revoke(config, receipt, &OUTSIDE, pattern));
    Ok(())
}

pub fn unwire(wiring: &mut Wiring) -> Result<()> {
    let (is_shared, rules) = (wiring.own.shares_agent(&servers(&wiring.folder)?), wiring.folder.join(RULES));
    wiring.documents.own_file(&plugin_path(wiring), "remove brain's plugin", None)?;
    if !is_shared {
        wiring.documents.own_file(&rules, "remove brain's rules", None)?;
    }
    for path in CONFIGS.map(|name| wiring.folder.join(name)) {
        let (config, receipt) = (wiring.documents.json_by(&path, JsonFile::read_lenient)?, &wiring.receipt);
        for table in SERVER_TABLES {
            let server = wiring.own.server_among(&servers_at(&config.file.value, table));
            server.iter().for_each(|name| revoke(config, receipt, table, name));
        }
        receipt.permissions.iter().for_each(|(_, pattern)| revoke(config, receipt, &OUTSIDE, pattern));
        if !is_shared {
            revoke(config, receipt, &["instructions"], &plain_path(&rules)?);
        }
        // OpenCode adds this to any file that it finds.
        let table =
            config.file.value.as_object_mut().filter(|table| table.len() == 1 && receipt.created.contains(&path));
        table.and_then(|table| table.shift_remove(SCHEMA));
    }
    Ok(())
}
