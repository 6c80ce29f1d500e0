//! Merges two edits of a JSON value: objects by key, and lists by the ids of their items.

use std::collections::HashSet;

use serde_json::{Map, Value};

use super::merge_cleanly;
use super::order::line_up;
use super::pairing::Pairing;
use super::three::{Side, Sides, Three};

/// With no `base`, both sides added the value. `None` if they changed one thing in two ways.
pub fn merge(base: Option<&Value>, earlier: &Value, later: &Value) -> Option<Value> {
    if let Some(changed) = Three::new(base, Some(earlier), Some(later)).one_sided() {
        return changed.cloned();
    }
    match (earlier, later) {
        (Value::Object(earlier), Value::Object(later)) => {
            let mut merged = Map::new();
            for key in earlier.keys().chain(later.keys().filter(|key| !earlier.contains_key(*key))) {
                let value =
                    merge_present(Three::new(base.and_then(|base| base.get(key)), earlier.get(key), later.get(key)))?;
                merged.extend(value.map(|value| (key.clone(), value)));
            }
            Some(merged.into())
        }
        (Value::Array(earlier), Value::Array(later)) => {
            let base = base.map_or(Some(&[][..]), |base| base.as_array().map(Vec::as_slice))?;
            merge_lists(Three::new(base, earlier, later)).map(Value::Array)
        }
        (Value::String(earlier), Value::String(later)) => {
            merge_cleanly(base?.as_str()?, earlier, later).map(Value::String)
        }
        _ => None,
    }
}

/// The same for a value that a side may have deleted. That holds only against a side which left it as it was.
fn merge_present(values: Three<Option<&Value>>) -> Option<Option<Value>> {
    match values.earlier.zip(values.later) {
        Some((earlier, later)) => merge(values.base, earlier, later).map(Some),
        None => values.one_sided().map(Option::<&Value>::cloned),
    }
}

fn merge_lists(lists: Three<&[Value]>) -> Option<Vec<Value>> {
    fn name(item: &Value) -> Option<String> {
        item.get("id").or(item.is_string().then_some(item)).map(Value::to_string)
    }
    if lists.into_array().iter().all(|list| list.len() == lists.base.len() && list.iter().all(Value::is_boolean)) {
        return (0..lists.base.len()).map(|at| lists.map(|list| &list[at]).one_sided().cloned()).collect();
    }
    // Other items are known only by their places, which an insertion shifts.
    let is_named = |list: &[Value]| list.iter().filter_map(name).collect::<HashSet<_>>().len() == list.len();
    lists.into_array().into_iter().all(is_named).then_some(())?;
    let pairings = Sides::new(|side| {
        let mut pairing = Pairing::new(lists.base.len(), lists[side].len());
        pairing.by_key(|at| name(&lists.base[at]), |at| name(&lists[side][at]));
        pairing
    });
    let mut merged = Vec::new();
    for places in line_up(&pairings, |side: Side, at| name(&lists[side][at])).items {
        merged.extend(merge_present(lists.zip(places).map(|(list, at)| at.map(|at| &list[at])))?);
    }
    Some(merged)
}

/// Writing a value anew may round a number.
pub fn invents_nothing(merged: &str, sides: [&str; 2]) -> bool {
    fn numbers(text: &str) -> impl Iterator<Item = &str> {
        text.split(|c: char| !c.is_ascii_digit())
    }
    let written: HashSet<&str> = sides.into_iter().flat_map(numbers).collect();
    numbers(merged).all(|number| written.contains(number))
}
