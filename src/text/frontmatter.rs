//! Finds the top-level keys of a frontmatter block without parsing it, so that half-typed YAML splits too.

use std::collections::HashSet;

use super::line_end::split_end;

/// The key that a property starts with. Empty for leading comments and for a block that has no keys.
pub fn key(property: &str) -> &str {
    let line = split_end(property.split('\n').next().unwrap_or_default()).0;
    if line.starts_with([' ', '\t', '#', '-', '[', ']', '{', '}', '?', ':']) {
        return "";
    }
    let is_end =
        |rest: &str| rest.strip_prefix(':').is_some_and(|rest| rest.is_empty() || rest.starts_with([' ', '\t']));
    if let Some(quote) = line.chars().next().filter(|first| matches!(first, '"' | '\'')) {
        return line[1..].split_once(quote).filter(|(_, rest)| is_end(rest.trim_start())).map_or("", |(key, _)| key);
    }
    line.match_indices(':').find(|(at, _)| is_end(&line[*at..])).map_or("", |(at, _)| line[..at].trim_end())
}

/// One string a key, with the comments and blank lines that follow it. No key starts two.
pub fn split(lines: &[impl AsRef<str>]) -> Vec<String> {
    let lines = lines.iter().map(AsRef::as_ref);
    // JSON, and YAML with anchors, is only valid whole.
    let is_anchor =
        |line: &str| line.split_once(": &").is_some_and(|(_, name)| name.starts_with(char::is_alphanumeric));
    let whole = lines.clone().next().is_some_and(|line| line.starts_with('{')) || lines.clone().any(is_anchor);
    let mut keys = HashSet::new();
    let mut properties: Vec<String> = Vec::new();
    for line in lines {
        let starts_property = !whole && !key(line).is_empty() && keys.insert(key(line));
        match properties.last_mut() {
            Some(last) if !starts_property => last.extend(["\n", line]),
            _ => properties.push(line.to_owned()),
        }
    }
    properties
}
