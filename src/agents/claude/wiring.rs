//! brain's entries in Claude Code's JSON files: hooks, permissions and the MCP server.

use std::path::Path;

use anyhow::{Context, Result};
use serde_json::{Map, Value, json};

use super::files::{ClaudeFiles, handlers};
use super::receipt::{AutoMemory, Receipt};
use crate::agents::hook::CLIENT_TIMEOUT_SECONDS;
use crate::agents::setup::documents::Document;
use crate::home::Home;
use crate::json_file::{JsonFile, items};
use crate::platform::{self, plain_path};

/// Each event, and the tools that it is limited to. `{}` stands for the MCP server's name.
pub const EVENTS: [(&str, Option<&str>); 7] = [
    ("SessionStart", None),
    ("UserPromptSubmit", None),
    ("PreToolUse", Some("Edit|Write|mcp__{}__remember|mcp__{}__forget")),
    ("PostToolUse", Some("Read|Edit|Write")),
    ("Stop", None),
    ("StopFailure", None),
    ("SessionEnd", None),
];
const AUTO_MEMORY: &str = "autoMemoryDirectory";

pub struct Wiring {
    pub program: String,
    /// Named in every entry, since Claude Code may be started where `BRAIN_HOME` is not set.
    home: String,
}

impl Wiring {
    pub fn new(home: &Home) -> Result<Self> {
        Ok(Self { program: plain_path(&platform::own_program()?)?, home: plain_path(home.dir())? })
    }

    /// By its arguments alone, so that it is found after the program has moved.
    pub fn owns(&self, handler: &Value) -> bool {
        home_of(handler) == Some(&self.home)
    }

    pub fn serves_another_vault(&self, settings: &Value) -> bool {
        handlers(settings).any(|(_, handler)| home_of(handler).is_some_and(|home| home != self.home))
    }

    pub fn server_in<'a>(&self, servers: &'a Value) -> Option<&'a String> {
        let is_ours = |server: &Value| server["args"] == json!(["mcp"]) && server["env"]["BRAIN_HOME"] == self.home;
        servers["mcpServers"].as_object()?.iter().find(|(_, server)| is_ours(server)).map(|(name, _)| name)
    }

    /// Returns the server's name.
    pub fn add_server(&self, servers: &mut Document, receipt: &mut Receipt) -> Result<String> {
        let name = match self.server_in(&servers.file.value) {
            Some(name) => name.clone(),
            None if servers.file.value["mcpServers"].get("brain").is_none() => "brain".into(),
            None => format!("brain-{}", platform::home_tag(&self.home)),
        };
        let new = json!({"type": "stdio", "command": "", "args": ["mcp"], "env": {"BRAIN_HOME": self.home}});
        let server = reach(servers, receipt, &["mcpServers"], json!({}))?.as_object_mut().context("no table")?;
        let command = &mut server.entry(&name).or_insert(new)["command"];
        if *command != self.program {
            *command = self.program.as_str().into();
            servers.done.push(format!("register the MCP server `{name}`"));
        }
        Ok(name)
    }

    pub fn remove_server(&self, servers: &mut Document, receipt: &Receipt) -> Option<String> {
        let name = self.server_in(&servers.file.value)?.clone();
        servers.file.value["mcpServers"].as_object_mut()?.shift_remove(&name);
        prune(&mut servers.file.value, receipt, &["mcpServers"]);
        servers.done.push(format!("remove the MCP server `{name}`"));
        Some(name)
    }

    pub fn add_to_settings(
        &self,
        settings: &mut Document,
        receipt: &mut Receipt,
        vault: &Path,
        server: &str,
    ) -> Result<()> {
        let mut added = Vec::new();
        for (event, tools) in EVENTS {
            let groups = reach_list(settings, receipt, &["hooks", event])?;
            let group = self.group(event, tools.map(|tools| tools.replace("{}", server)));
            let own = groups.iter().flat_map(|group| items(&group["hooks"])).filter(|handler| self.owns(handler));
            if own.count() != 1 || !groups.contains(&group) {
                self.remove_from_groups(groups);
                groups.push(group);
                added.push(event);
            }
        }
        if !added.is_empty() {
            settings.done.push(format!("run `brain hook` at {}", added.join(", ")));
        }

        let vault = plain_path(vault)?;
        let wanted = [
            ("additionalDirectories", vault.clone()),
            ("allow", edit_rule(&vault)),
            ("allow", format!("mcp__{server}")),
        ]
        .map(|(list, entry)| (list.to_owned(), entry));
        // The vault may have moved since the last set-up.
        for outdated in receipt.permissions.extract_if(.., |granted| !wanted.contains(granted)) {
            revoke(settings, &outdated);
        }
        for (list, entry) in wanted {
            let entries = reach_list(settings, receipt, &["permissions", &list])?;
            if !entries.iter().any(|listed| *listed == entry) {
                entries.push(entry.as_str().into());
                settings.done.push(format!("add `{entry}` to permissions.{list}"));
                receipt.permissions.insert((list, entry));
            }
        }
        Ok(())
    }

    pub fn remove_from_settings(&self, settings: &mut Document, receipt: &Receipt, server: Option<&str>) {
        let own = handlers(&settings.file.value).filter(|(_, handler)| self.owns(handler));
        let events: Vec<String> = own.map(|(event, _)| event.to_owned()).collect();
        for event in &events {
            if let Some(Value::Array(groups)) = settings.file.value.pointer_mut(&format!("/hooks/{event}")) {
                self.remove_from_groups(groups);
            }
            prune(&mut settings.file.value, receipt, &["hooks", event]);
        }
        settings.done.extend((!events.is_empty()).then(|| "remove brain's hooks".into()));

        let tools = server.map(|server| ("allow".to_owned(), format!("mcp__{server}")));
        for granted in receipt.permissions.iter().chain(&tools) {
            if revoke(settings, granted) {
                prune(&mut settings.file.value, receipt, &["permissions", &granted.0]);
            }
        }

        if let (Some(memory), Some(table)) = (&receipt.auto_memory, settings.file.value.as_object_mut())
            && table.get(AUTO_MEMORY).is_some_and(|folder| *folder == memory.set)
        {
            match &memory.before {
                Some(before) => table.insert(AUTO_MEMORY.into(), before.clone()),
                None => table.shift_remove(AUTO_MEMORY),
            };
            settings.done.push("point the built-in memory back where it was".into());
        }
    }

    /// In exec form, so that no shell is needed and no character of a path is special.
    fn group(&self, event: &str, tools: Option<String>) -> Value {
        let mut handler = json!({
            "type": "command",
            "command": self.program,
            "args": ["hook", "--home", self.home],
            "timeout": CLIENT_TIMEOUT_SECONDS,
        });
        if event == "SessionStart" {
            handler["statusMessage"] = "Syncing the vault".into();
        }
        match tools {
            Some(tools) => json!({"matcher": tools, "hooks": [handler]}),
            None => json!({"hooks": [handler]}),
        }
    }

    fn remove_from_groups(&self, groups: &mut Vec<Value>) {
        groups.retain_mut(|group| match group.get_mut("hooks") {
            Some(Value::Array(handlers)) if !handlers.is_empty() => {
                handlers.retain(|handler| !self.owns(handler));
                !handlers.is_empty()
            }
            _ => true,
        });
    }
}

/// The home that a hook written by set-up serves.
pub fn home_of(handler: &Value) -> Option<&str> {
    let args = &handler["args"];
    args[2].as_str().filter(|_| args[0] == "hook" && args[1] == "--home")
}

/// The homes whose hooks are in the user's settings, the one that was wired first before the others.
pub fn wired_homes() -> Vec<Home> {
    let settings = ClaudeFiles::locate().and_then(|files| JsonFile::read(&files.settings()));
    let settings = settings.map(|file| file.value).unwrap_or_default();
    let mut homes: Vec<&str> = Vec::new();
    // Hooks change places when set-up renews them, but only the first vault's server has the plain name.
    let names_plain_server =
        |group: &&Value| group["matcher"].as_str().is_some_and(|tools| tools.contains("__brain__"));
    let first =
        items(&settings["hooks"]["PreToolUse"]).filter(names_plain_server).flat_map(|group| items(&group["hooks"]));
    for home in first.chain(handlers(&settings).map(|(_, handler)| handler)).filter_map(home_of) {
        homes.extend(Some(home).filter(|home| !homes.contains(home)));
    }
    homes.into_iter().map(|dir| Home::at(dir.into())).collect()
}

pub fn point_auto_memory(settings: &mut Document, receipt: &mut Receipt, folder: &Path) -> Result<()> {
    let set = plain_path(folder)?;
    let table = settings.file.value.as_object_mut().context("the settings are not a table")?;
    let old = table.insert(AUTO_MEMORY.into(), set.as_str().into());
    if old.as_ref().is_none_or(|old| *old != set) {
        settings.done.push(format!("keep the built-in memory in {set}"));
        let earlier = receipt.auto_memory.take().filter(|earlier| old.as_ref().is_some_and(|old| *old == earlier.set));
        receipt.auto_memory = Some(AutoMemory { set, before: earlier.map_or(old, |earlier| earlier.before) });
    }
    Ok(())
}

/// Rules take gitignore patterns, and spell `C:\Notes` as `//c/Notes`. This one covers Write too.
pub fn edit_rule(vault: &str) -> String {
    let path = match vault.as_bytes() {
        [drive, b':', b'\\', ..] => {
            format!("/{}{}", char::from(drive.to_ascii_lowercase()), vault[2..].replace('\\', "/"))
        }
        [b'\\', b'\\', ..] => vault.replace('\\', "/"),
        _ => vault.to_owned(),
    };
    let escape = |letter: char| if r"\[]*?()".contains(letter) { format!("\\{letter}") } else { letter.into() };
    format!("Edit(/{}/**)", path.trim_end_matches('/').chars().map(escape).collect::<String>())
}

fn revoke(settings: &mut Document, (list, entry): &(String, String)) -> bool {
    let Some(Value::Array(entries)) = settings.file.value.pointer_mut(&format!("/permissions/{list}")) else {
        return false;
    };
    let found = entries.iter().position(|listed| listed == entry).map(|at| entries.remove(at)).is_some();
    settings.done.extend(found.then(|| format!("remove `{entry}` from permissions.{list}")));
    found
}

pub(super) fn reach_list<'a>(
    document: &'a mut Document,
    receipt: &mut Receipt,
    keys: &[&str],
) -> Result<&'a mut Vec<Value>> {
    reach(document, receipt, keys, json!([]))?.as_array_mut().context("no list")
}

/// The list or table at `keys`, made as `empty` if it is absent. Anything else there is the user's, and is refused.
fn reach<'a>(document: &'a mut Document, receipt: &mut Receipt, keys: &[&str], empty: Value) -> Result<&'a mut Value> {
    let path = &document.file.path;
    let misshapen = |depth: usize| {
        let place = if depth == 0 { "the top level".into() } else { format!("`{}`", keys[..depth].join(".")) };
        let kind = if depth == keys.len() && empty.is_array() { "a list" } else { "an object" };
        format!("{place} in {} should be {kind}; mend it and try again", path.display())
    };
    let mut value = &mut document.file.value;
    for (depth, key) in keys.iter().enumerate() {
        let table = value.as_object_mut().with_context(|| misshapen(depth))?;
        if table.get(*key).is_some_and(is_empty) {
            receipt.were_empty.insert(pointer(&keys[..=depth]));
        }
        value = table.entry(*key).or_insert_with(|| if depth + 1 == keys.len() { empty.clone() } else { json!({}) });
    }
    let is_right = value.is_array() && empty.is_array() || value.is_object() && empty.is_object();
    is_right.then_some(value).with_context(|| misshapen(keys.len()))
}

/// Removes the lists and tables on the way to `keys` that set-up made and that are empty again.
fn prune(root: &mut Value, receipt: &Receipt, keys: &[&str]) {
    for depth in (0..keys.len()).rev() {
        if let Some(Value::Object(table)) = root.pointer_mut(&pointer(&keys[..depth]))
            && table.get(keys[depth]).is_some_and(is_empty)
            && !receipt.were_empty.contains(&pointer(&keys[..=depth]))
        {
            table.shift_remove(keys[depth]);
        }
    }
}

fn is_empty(value: &Value) -> bool {
    value.as_array().is_some_and(Vec::is_empty) || value.as_object().is_some_and(Map::is_empty)
}

fn pointer(keys: &[&str]) -> String {
    keys.iter().map(|key| format!("/{key}")).collect()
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
