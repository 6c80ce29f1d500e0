//! What else in the user's settings bears on brain's hooks.

use std::collections::BTreeSet;
use std::sync::LazyLock;

use regex::Regex;
use serde_json::Value;

use super::files::home_of;
use crate::agents::setup::hook_lists::{command_line, handlers};

static MEMORY_TOOL: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(r"(?i)everos|evermem|memor(y|ies)|mem0|memsearch|[\W_]mem\b|remember|hindsight").unwrap()
});
static BRAIN_BY_HAND: LazyLock<Regex> = LazyLock::new(|| Regex::new(r#"\bbrain(\.exe)?["']? (hook|sync)\b"#).unwrap());

pub fn on_settings(settings: &Value) -> Vec<String> {
    let mut remarks = Vec::new();
    let others = handlers(settings).filter(|(_, handler)| home_of(handler).is_none());
    let commands: BTreeSet<String> = others.map(|(_, handler)| command_line(handler)).collect();
    let also_remembers = |what: String| {
        format!(
            "{what} seems to keep a memory too. Turn it off, or pass --no-recall --no-capture, or both will inject."
        )
    };
    for command in commands {
        if BRAIN_BY_HAND.is_match(&command) {
            remarks.push(format!("Your own hook `{command}` repeats what brain's hooks do; you can remove it."));
        } else if MEMORY_TOOL.is_match(&command) {
            remarks.push(also_remembers(format!("The hook `{command}`")));
        }
    }
    let plugins = settings["enabledPlugins"].as_object().into_iter().flatten();
    let plugins = plugins.filter(|(name, enabled)| **enabled == true && MEMORY_TOOL.is_match(name));
    remarks.extend(plugins.map(|(name, _)| also_remembers(format!("The plugin {name}"))));
    remarks
}
