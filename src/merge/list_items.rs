//! Merges the items of a list in frontmatter, in the order that each side gave them.

use yaml_rust2::Yaml;

use super::order::line_up;
use super::pairing::Pairing;
use super::three::{Sides, Three};
use crate::text::property::Item;

/// `inside` merges an item that both changed. `None` if that fails, or if they moved one item to two places.
pub fn merge_in_order(
    [base, earlier, later]: [&[Item]; 3],
    inside: &dyn Fn([&Item; 3]) -> Option<Item>,
) -> Option<Vec<Item>> {
    let lists = Three::new(base, earlier, later);
    let pairings = Sides::new(|side| {
        let (own, mut pairing) = (lists[side], Pairing::new(base.len(), lists[side].len()));
        pairing.by_key(|at| Some(&base[at].value), |at| Some(&own[at].value));
        pairing.by_unique_key(|at| first_field(&base[at].value), |at| first_field(&own[at].value));
        pairing.in_place(|old, new| is_edit(&base[old].value, &own[new].value));
        pairing
    });
    let (order, mut merged) = (line_up(&pairings, |side, at| &lists[side][at].value), Vec::new());
    for places in order.items {
        let items = lists.zip(places).map(|(list, at)| at.map(|at| &list[at]));
        match items.transpose() {
            Some(items) => merged.push(match items.map(|item| &item.value).one_sided() {
                Some(changed) => if *changed == items.earlier.value { items.earlier } else { items.later }.clone(),
                None => inside(items.into_array())?,
            }),
            // An edit outlives a deletion.
            None => {
                let is_new = |item: &&Item| items.base.is_none_or(|old| old.value != item.value);
                merged.extend(items.earlier.or(items.later).filter(is_new).cloned());
            }
        }
    }
    (!order.is_contested).then_some(merged)
}

/// A record is named by its first field.
fn first_field(value: &Yaml) -> Option<(&Yaml, &Yaml)> {
    value.as_hash()?.front()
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
