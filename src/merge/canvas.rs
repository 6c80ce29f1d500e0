//! Merges two edits of a JSON Canvas by node and edge.

use std::collections::HashSet;

use serde_json::Value;

use super::{Three, json};

/// `None` if one of them is no canvas, if both changed one thing, or if an edge would lead to a deleted node.
pub fn merge(Three { base, earlier, later }: Three<&str>) -> Option<String> {
    let (before, one, other) = (parse(base)?, parse(earlier)?, parse(later)?);
    let merged = json::merge(Some(&before), &one, &other)?;
    let were_loose: HashSet<_> = loose_ends(&one).chain(loose_ends(&other)).collect();
    let is_sound = loose_ends(&merged).all(|end| were_loose.contains(end));
    let text = render(&merged)? + &later[later.trim_end().len()..];
    (is_sound && json::invents_nothing(&text, [earlier, later])).then_some(text)
}

/// The cards, and then the edges. `None` if this is no canvas.
pub fn items(text: &str) -> Option<Vec<Value>> {
    let canvas = parse(text)?;
    Some(["nodes", "edges"].iter().flat_map(|name| canvas[name].as_array().cloned().unwrap_or_default()).collect())
}

/// For each of two canvases, what it has that the other has not, as a person would name it: a card by its text.
pub fn differing_cards(one: &str, other: &str) -> [String; 2] {
    let [one, other] = [one, other].map(|text| items(text).unwrap_or_default());
    let describe = |item: &Value| {
        let content = ["text", "file", "url", "label"].iter().find_map(|field| item[field].as_str());
        content.map_or_else(|| item.to_string(), str::to_owned)
    };
    [(&one, &other), (&other, &one)].map(|(own, others)| {
        let others: HashSet<String> = others.iter().map(Value::to_string).collect();
        Vec::from_iter(own.iter().filter(|item| !others.contains(&item.to_string())).map(describe)).join("\n")
    })
}

/// Obsidian makes a new canvas as an empty file, or as `{}`.
fn parse(text: &str) -> Option<Value> {
    let text = text.trim_start_matches('\u{feff}').trim();
    let canvas: Value = serde_json::from_str(if text.is_empty() { "{}" } else { text }).ok()?;
    let has_ids = |list: &Value| list.as_array().is_some_and(|items| items.iter().all(|item| item["id"].is_string()));
    let lists = ["nodes", "edges"].map(|name| canvas.get(name));
    (canvas.is_object() && lists.into_iter().flatten().all(has_ids)).then_some(canvas)
}

/// The ids that edges name and no node has.
fn loose_ends(canvas: &Value) -> impl Iterator<Item = &str> {
    let items = |name: &str| canvas[name].as_array().into_iter().flatten();
    let nodes: HashSet<&str> = items("nodes").filter_map(|node| node["id"].as_str()).collect();
    let ends = items("edges").flat_map(|edge| [&edge["fromNode"], &edge["toNode"]]).filter_map(Value::as_str);
    ends.filter(move |end| !nodes.contains(end))
}

/// As Obsidian writes it: a node or an edge a line.
fn render(canvas: &Value) -> Option<String> {
    let field = |(name, value): (&String, &Value)| {
        let value = match value.as_array().filter(|items| !items.is_empty()) {
            Some(items) => {
                format!("[\n\t\t{}\n\t]", Vec::from_iter(items.iter().map(Value::to_string)).join(",\n\t\t"))
            }
            None => value.to_string(),
        };
        format!("\t{}:{value}", Value::from(name.as_str()))
    };
    Some(format!("{{\n{}\n}}", Vec::from_iter(canvas.as_object()?.iter().map(field)).join(",\n")))
}
