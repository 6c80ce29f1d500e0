//! The shape in which several agents list their hooks: for each event, groups of handlers under a matcher.

use anyhow::Result;
use serde_json::{Value, json};

use super::documents::ConfigDocument;
use super::json_places::{prune, reach_list};
use super::receipt::Receipt;
use crate::config_file::items;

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

pub fn group(tools: Option<String>, handler: Value) -> Value {
    match tools {
        Some(tools) => json!({"matcher": tools, "hooks": [handler]}),
        None => json!({"hooks": [handler]}),
    }
}

/// Gives each event its one group of brain's, in the place of an earlier one. Returns the events that changed.
pub fn add<'e>(
    document: &mut ConfigDocument,
    receipt: &mut Receipt,
    wanted: impl IntoIterator<Item = (&'e str, Value)>,
    owns: impl Fn(&Value) -> bool,
) -> Result<Vec<&'e str>> {
    let mut changed = Vec::new();
    for (event, group) in wanted {
        let groups = reach_list(document, receipt, &["hooks", event])?;
        let own = groups.iter().flat_map(|group| items(&group["hooks"])).filter(|handler| owns(handler));
        if own.count() != 1 || !groups.contains(&group) {
            let is_ours = |group: &Value| items(&group["hooks"]).next().is_some() && items(&group["hooks"]).all(&owns);
            let place = groups.iter().position(is_ours);
            remove_from_groups(groups, &owns);
            groups.insert(place.unwrap_or(groups.len()), group);
            changed.push(event);
        }
    }
    document.done.extend((!changed.is_empty()).then(|| format!("run `brain hook` at {}", changed.join(", "))));
    Ok(changed)
}

pub fn remove(document: &mut ConfigDocument, receipt: &Receipt, owns: impl Fn(&Value) -> bool) {
    let own = handlers(&document.file.value).filter(|(_, handler)| owns(handler));
    let events: Vec<String> = own.map(|(event, _)| event.to_owned()).collect();
    for event in &events {
        if let Some(groups) = document.file.value["hooks"][event].as_array_mut() {
            remove_from_groups(groups, &owns);
        }
    }
    events.iter().for_each(|event| prune(&mut document.file.value, receipt, &["hooks", event]));
    document.done.extend((!events.is_empty()).then(|| "remove brain's hooks".into()));
}

fn remove_from_groups(groups: &mut Vec<Value>, owns: impl Fn(&Value) -> bool) {
    groups.retain_mut(|group| match group.get_mut("hooks") {
        Some(Value::Array(handlers)) if !handlers.is_empty() => {
            handlers.retain(|handler| !owns(handler));
            !handlers.is_empty()
        }
        _ => true,
    });
}
