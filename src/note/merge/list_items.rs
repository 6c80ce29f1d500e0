//! Merges the items of a list in frontmatter.

use yaml_rust2::Yaml;

use super::order::{Pairing, line_up};
use super::words::one_sided;

#[derive(Clone)]
pub struct Item {
    pub value: Yaml,
    pub source: String,
}

pub fn holds(items: &[Item], item: &Item) -> bool {
    items.iter().any(|held| held.value == item.value)
}

/// What either side added stays, and what either side removed goes.
pub fn merge_as_sets([before, ours, theirs]: [&[Item]; 3]) -> Vec<Item> {
    let kept = ours.iter().filter(|item| holds(theirs, item) || !holds(before, item));
    let added = theirs.iter().filter(|item| !holds(ours, item) && !holds(before, item));
    kept.chain(added).cloned().collect()
}

/// Keeps the order that each side gave, and merges an item that both changed with `inside`.
pub fn merge_in_order(lists: [&[Item]; 3], inside: impl Fn([&Item; 3]) -> Option<Item>) -> Option<Vec<Item>> {
    let [before, ours, theirs] = lists;
    let names = [ours, theirs].map(|side| {
        let mut pairing = Pairing::new(before.len(), side.len());
        pairing.by_key(|at| &before[at].value, |at| &side[at].value, false);
        pairing.by_key(|at| first_entry(&before[at].value), |at| first_entry(&side[at].value), true);
        pairing.in_place(|old, new| is_edit(&before[old].value, &side[new].value));
        pairing.names(|at| &side[at].value)
    });
    let (order, mut merged) = (line_up(before.len(), names), Vec::new());
    for places in order.items {
        match [0, 1, 2].map(|list| places[list].map(|at| &lists[list][at])) {
            [Some(old), Some(one), Some(other)] => merged.push(match one_sided(&old.value, &one.value, &other.value) {
                Some(changed) => if *changed == one.value { one } else { other }.clone(),
                None => inside([old, one, other])?,
            }),
            // An edit outlives a deletion.
            [old, one, other] => {
                merged.extend(one.or(other).filter(|it| old.is_none_or(|old| old.value != it.value)).cloned())
            }
        }
    }
    (!order.contested).then_some(merged)
}

/// A record is named by its first field, and anything else by all that it says.
fn first_entry(value: &Yaml) -> (Option<&Yaml>, &Yaml) {
    value.as_hash().and_then(|fields| fields.front()).map_or((None, value), |(key, value)| (Some(key), value))
}

fn is_edit(old: &Yaml, new: &Yaml) -> bool {
    match (old, new) {
        (Yaml::Hash(old), Yaml::Hash(new)) => {
            old.iter().filter(|(key, it)| new.get(key) == Some(it)).count() * 2 > old.len()
        }
        (Yaml::Array(old), Yaml::Array(new)) => old.iter().filter(|item| new.contains(item)).count() * 2 >= old.len(),
        _ => false,
    }
}
