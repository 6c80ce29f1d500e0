//! The lists and tables of a JSON file that set-up makes on its way, and takes away again.

use anyhow::{Context, Result};
use serde_json::{Map, Value, json};

use super::documents::ConfigDocument;
use super::receipt::Receipt;

pub fn reach_list<'a>(
    document: &'a mut ConfigDocument,
    receipt: &mut Receipt,
    keys: &[&str],
) -> Result<&'a mut Vec<Value>> {
    reach(document, receipt, keys, json!([]))?.as_array_mut().context("no list")
}

/// The list or table at `keys`, made as `empty` if it is absent. Anything else there is the user's, and is refused.
pub fn reach<'a>(
    document: &'a mut ConfigDocument,
    receipt: &mut Receipt,
    keys: &[&str],
    empty: Value,
) -> Result<&'a mut Value> {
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
pub fn prune(root: &mut Value, receipt: &Receipt, keys: &[&str]) {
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

/// Adds an entry to a list unless it is there, and tells whether it did.
pub fn grant(document: &mut ConfigDocument, receipt: &mut Receipt, keys: &[&str], entry: &str) -> Result<bool> {
    let entries = reach_list(document, receipt, keys)?;
    let is_new = !entries.iter().any(|listed| *listed == entry);
    entries.extend(is_new.then(|| entry.into()));
    document.done.extend(is_new.then(|| format!("add `{entry}` to {}", keys.join("."))));
    Ok(is_new)
}

/// Takes an entry out of a list, or a key out of a table.
pub fn revoke(document: &mut ConfigDocument, receipt: &Receipt, keys: &[&str], entry: &str) {
    let was_there = match document.file.value.pointer_mut(&pointer(keys)) {
        Some(Value::Array(entries)) => {
            entries.iter().position(|it| *it == entry).map(|at| entries.remove(at)).is_some()
        }
        Some(Value::Object(table)) => table.shift_remove(entry).is_some(),
        _ => false,
    };
    if was_there {
        document.done.push(format!("remove `{entry}` from {}", keys.join(".")));
        prune(&mut document.file.value, receipt, keys);
    }
}

/// Adds an entry to a table, or gives it these fields and leaves it any others that the user has added.
pub fn register(
    document: &mut ConfigDocument,
    receipt: &mut Receipt,
    table: &str,
    name: &str,
    fields: Value,
) -> Result<()> {
    let entry = reach(document, receipt, &[table, name], json!({}))?;
    let before = entry.clone();
    overlay(entry, fields);
    let has_changed = *entry != before;
    document.done.extend(has_changed.then(|| format!("register the MCP server `{name}`")));
    Ok(())
}

pub fn overlay(target: &mut Value, fields: Value) {
    match (target, fields) {
        (Value::Object(target), Value::Object(fields)) => {
            fields.into_iter().for_each(|(key, value)| overlay(target.entry(key).or_insert(Value::Null), value));
        }
        (target, value) => *target = value,
    }
}
