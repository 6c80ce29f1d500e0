//! Merges two edits of a JSON value: objects by key, and lists by the ids of their items.

use std::collections::HashSet;

use serde_json::{Map, Value};

use super::order::{Pairing, line_up};
use super::weave::MergeLines;
use super::words::one_sided;

/// With no `base`, both sides added the value. `None` if they changed one thing in two ways.
pub fn merge(base: Option<&Value>, one: &Value, other: &Value, by_line: MergeLines) -> Option<Value> {
    if let Some(changed) = one_sided(base, Some(one), Some(other)) {
        return changed.cloned();
    }
    match (one, other) {
        (Value::Object(ours), Value::Object(theirs)) => {
            let mut merged = Map::new();
            for key in ours.keys().chain(theirs.keys().filter(|key| !ours.contains_key(*key))) {
                let value =
                    merge_present([base.and_then(|base| base.get(key)), ours.get(key), theirs.get(key)], by_line)?;
                merged.extend(value.map(|value| (key.clone(), value)));
            }
            Some(merged.into())
        }
        (Value::Array(ours), Value::Array(theirs)) => {
            let before = base.map_or(Some(&[][..]), |base| base.as_array().map(Vec::as_slice))?;
            merge_lists([before, ours, theirs], by_line).map(Value::Array)
        }
        (Value::String(ours), Value::String(theirs)) => by_line(base?.as_str()?, ours, theirs).map(Value::String),
        _ => None,
    }
}

/// The same for a value that a side may have deleted. That holds only against a side which left it as it was.
fn merge_present([base, one, other]: [Option<&Value>; 3], by_line: MergeLines) -> Option<Option<Value>> {
    match one.zip(other) {
        Some((one, other)) => merge(base, one, other, by_line).map(Some),
        None => one_sided(base, one, other).map(Option::<&Value>::cloned),
    }
}

fn merge_lists(lists: [&[Value]; 3], by_line: MergeLines) -> Option<Vec<Value>> {
    fn name(item: &Value) -> Option<String> {
        item.get("id").or(item.is_string().then_some(item)).map(Value::to_string)
    }
    let [before, ours, theirs] = lists;
    if lists.iter().all(|list| list.len() == before.len() && list.iter().all(Value::is_boolean)) {
        return (0..before.len()).map(|at| one_sided(&before[at], &ours[at], &theirs[at]).cloned()).collect();
    }
    // Other items are known only by their places, which an insertion shifts.
    if !lists.iter().all(|list| list.iter().filter_map(name).collect::<HashSet<_>>().len() == list.len()) {
        return None;
    }
    let names = [ours, theirs].map(|side| {
        let mut pairing = Pairing::new(before.len(), side.len());
        pairing.by_key(|at| name(&before[at]), |at| name(&side[at]), true);
        pairing.names(|at| name(&side[at]))
    });
    let places = line_up(before.len(), names).items;
    let item =
        |places: &[Option<usize>; 3]| merge_present([0, 1, 2].map(|it| places[it].map(|at| &lists[it][at])), by_line);
    places.iter().filter_map(|places| item(places).map_or(Some(None), |item| item.map(Some))).collect()
}

/// Writing a value anew may round a number.
pub fn invents_nothing(merged: &str, sides: [&str; 2]) -> bool {
    fn numbers(text: &str) -> impl Iterator<Item = &str> {
        text.split(|c: char| !c.is_ascii_digit())
    }
    let written: HashSet<&str> = sides.into_iter().flat_map(numbers).collect();
    numbers(merged).all(|number| written.contains(number))
}
