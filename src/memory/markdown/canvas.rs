//! An Obsidian canvas as the markdown that it shows.

use anyhow::{Context, Result};
use serde::Deserialize;

use crate::note::NotePath;

#[derive(Default, Deserialize)]
#[serde(default)]
struct Canvas {
    nodes: Vec<Item>,
    edges: Vec<Item>,
}

/// A card, a group or an arrow.
#[derive(Default, Deserialize)]
#[serde(default)]
struct Item {
    text: Option<String>,
    label: Option<String>,
    file: Option<String>,
    url: Option<String>,
    x: f64,
    y: f64,
}

pub fn is_canvas(path: &NotePath) -> bool {
    path.as_str().rsplit_once('.').is_some_and(|(_, ending)| ending.eq_ignore_ascii_case("canvas"))
}

/// A paragraph for each card from top to bottom, then one for each arrow's label.
pub fn as_markdown(json: &str) -> Result<String> {
    let json = json.trim_start_matches('\u{feff}').trim();
    // Obsidian leaves a new canvas empty.
    let json = if json.is_empty() { "{}" } else { json };
    let Canvas { mut nodes, edges } = serde_json::from_str(json).context("it is not a canvas that can be read")?;
    nodes.sort_by(|a, b| a.y.total_cmp(&b.y).then(a.x.total_cmp(&b.x)));
    let shown = |item: Item| item.text.or(item.label).or(item.url).or(item.file.map(|file| format!("[[{file}]]")));
    // The line end before each keeps a first card from being read as the frontmatter.
    Ok(nodes.into_iter().chain(edges).filter_map(shown).map(|text| format!("\n{}\n", text.trim())).collect())
}
