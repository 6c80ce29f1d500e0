//! Turns off the git channels that brain replaces, in a way that can be undone.

use anyhow::Result;
use serde_json::{Value, json};

use super::hook_lists::command_line;
use super::json_places::reach_list;
use super::receipt::{Disabled, Receipt};
use crate::agents::setup::documents::{ConfigDocument, Documents};
use crate::config_file::items;
use crate::other_sync::{OBSIDIAN_GIT, OtherSync};

const RESTART_OBSIDIAN: &str = "If Obsidian is open, restart it: it reads its list of plugins only at start.";

/// Returns remarks for the user.
pub fn disable(channels: &[OtherSync], documents: &mut Documents, receipt: &mut Receipt) -> Result<Vec<String>> {
    let mut remarks = Vec::new();
    for channel in channels {
        let disabled = match channel {
            OtherSync::GitHook { settings, event, handler, .. } => {
                disable_hook(documents.json(settings)?, event, handler)
            }
            OtherSync::ObsidianGit { list } => {
                remarks.push(RESTART_OBSIDIAN.into());
                disable_plugin(documents.json(list)?)
            }
            _ => None,
        };
        receipt.disabled.extend(disabled);
    }
    Ok(remarks)
}

fn disable_hook(settings: &mut ConfigDocument, event: &str, handler: &Value) -> Option<Disabled> {
    let groups = settings.file.value.get_mut("hooks")?.get_mut(event)?.as_array_mut()?;
    let place = |(at, group): (usize, &Value)| Some((at, items(&group["hooks"]).position(|listed| listed == handler)?));
    let (at, within) = groups.iter().enumerate().find_map(place)?;
    let handlers = groups[at]["hooks"].as_array_mut()?;
    let handler = handlers.remove(within);
    let group = if handlers.is_empty() { groups.remove(at) } else { groups[at].clone() };
    settings.done.push(format!("turn off the {event} hook `{}`", command_line(&handler)));
    Some(Disabled::Hook { settings: settings.file.path.clone(), event: event.into(), handler, group, at, within })
}

fn disable_plugin(list: &mut ConfigDocument) -> Option<Disabled> {
    let enabled = list.file.value.as_array_mut()?;
    let at = enabled.iter().position(|id| id == OBSIDIAN_GIT)?;
    enabled.remove(at);
    list.done.push("turn off the Obsidian Git plugin".into());
    Some(Disabled::Plugin { list: list.file.path.clone(), at })
}

/// Puts each back where it was, unless the user already has.
pub fn restore(receipt: &Receipt, documents: &mut Documents) -> Result<Vec<String>> {
    let mut remarks = Vec::new();
    for disabled in receipt.disabled.iter().rev() {
        match disabled {
            Disabled::Hook { settings, .. } if !settings.exists() => {}
            Disabled::Hook { settings, event, handler, group, at, within } => {
                let settings = documents.json(settings)?;
                let groups = reach_list(settings, &mut Receipt::default(), &["hooks", event])?;
                let is_back = |other: &Value| {
                    other["matcher"] == group["matcher"] && items(&other["hooks"]).any(|listed| listed == handler)
                };
                if groups.iter().any(is_back) {
                    continue;
                }
                let at = groups.iter().position(|other| other == group).unwrap_or_else(|| {
                    let (at, mut own) = (groups.len().min(*at), group.clone());
                    own["hooks"] = json!([]);
                    groups.insert(at, own);
                    at
                });
                if let Some(handlers) = groups[at]["hooks"].as_array_mut() {
                    handlers.insert(handlers.len().min(*within), handler.clone());
                }
                settings.done.push(format!("turn the {event} hook `{}` back on", command_line(handler)));
            }
            Disabled::Plugin { list, at } => {
                let list = documents.json(list)?;
                if let Some(enabled) = list.file.value.as_array_mut()
                    && !enabled.iter().any(|id| id == OBSIDIAN_GIT)
                {
                    enabled.insert(enabled.len().min(*at), OBSIDIAN_GIT.into());
                    list.done.push("turn the Obsidian Git plugin back on".into());
                    remarks.push(RESTART_OBSIDIAN.into());
                }
            }
        }
    }
    if !receipt.disabled.is_empty() {
        remarks
            .push("Git syncs this vault again. Run `brain service uninstall`, so that only one channel does.".into());
    }
    Ok(remarks)
}
