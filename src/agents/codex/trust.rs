//! Codex skips, silently, each hook that the user has not trusted as it now reads and stands.

use std::path::Path;

use serde_json::Value;
use toml_edit::DocumentMut;

use crate::config_file::items;

/// One hook in `hooks.json`.
pub struct HookPlace {
    pub event: String,
    /// What Codex files its trust under.
    pub key: String,
}

pub fn places(file: &Path, hooks: &Value, is_meant: impl Fn(&Value) -> bool) -> Vec<HookPlace> {
    let mut places = Vec::new();
    for (event, groups) in hooks["hooks"].as_object().into_iter().flatten() {
        let parted = event.chars().flat_map(|letter| letter.is_uppercase().then_some('_').into_iter().chain([letter]));
        let snake = parted.skip(1).collect::<String>().to_lowercase();
        for (at, group) in items(groups).enumerate() {
            let meant = items(&group["hooks"]).enumerate().filter(|(_, handler)| is_meant(handler));
            let key = |within| format!("{}:{snake}:{at}:{within}", file.display());
            places.extend(meant.map(|(within, _)| HookPlace { event: event.clone(), key: key(within) }));
        }
    }
    places
}

/// The hash of the hook as it was when the user trusted it. How Codex makes that is not documented.
pub fn given<'c>(config: &'c DocumentMut, place: &HookPlace) -> Option<&'c str> {
    let state = config.get("hooks")?.get("state")?.get(&place.key)?;
    state.get("trusted_hash")?.as_str().filter(|_| state.get("enabled").and_then(|it| it.as_bool()) != Some(false))
}
