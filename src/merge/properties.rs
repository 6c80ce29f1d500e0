//! Merges frontmatter by key.

use std::borrow::Cow;

use super::order::line_up;
use super::pairing::Pairing;
use super::rewrite::{both_versions, later_shows};
use super::three::{Side, Sides, Three};
use super::{check, list_items, merge_cleanly, stamps};
use crate::conflict::{Conflict, ConflictKind};
use crate::text::frontmatter;
use crate::text::property::{self, PropertyMerge};

const HOW: PropertyMerge = PropertyMerge {
    by_line: merge_cleanly,
    items: list_items::merge_in_order,
    moment: |value| crate::text::stamps::moment(value).or_else(|| stamps::spelled_moment(value)),
};

/// Each property has all of its lines.
pub fn merge(properties: Three<&[Cow<str>]>) -> (Vec<String>, Vec<Conflict<Side>>) {
    let key = |property: &'_ Cow<str>| frontmatter::key(property).to_owned();
    let pairings = Sides::new(|side| {
        let mut pairing = Pairing::new(properties.base.len(), properties[side].len());
        pairing.by_key(|at| Some(key(&properties.base[at])), |at| Some(key(&properties[side][at])));
        pairing
    });
    let (mut merged, mut conflicts) = (Vec::new(), Vec::new());
    for places in line_up(&pairings, |side, at| key(&properties[side][at])).items {
        let (property, conflict) = merge_one(properties.zip(places).map(|(all, at)| at.map(|at| all[at].as_ref())));
        merged.extend(property);
        conflicts.extend(conflict);
    }
    // Comments above the first key, and frontmatter that is only valid whole, have no key.
    merged.sort_by_key(|property| !frontmatter::key(property).is_empty());
    (merged, conflicts)
}

/// The last resort: all properties as one value, of which the later side's shows.
pub fn later_whole(properties: Three<&[Cow<str>]>) -> (Vec<String>, Vec<Conflict<Side>>) {
    let texts = properties.map(|all| all.join("\n"));
    let merged = texts.as_strs().one_sided();
    let conflict =
        merged.is_none().then(|| later_shows(ConflictKind::Property, Sides::new(|side| texts[side].as_str())));
    let shown = merged.unwrap_or(&texts.later);
    (Vec::from_iter((!shown.is_empty()).then(|| shown.to_owned())), Vec::from_iter(conflict))
}

fn merge_one(texts: Three<Option<&str>>) -> (Option<String>, Option<Conflict<Side>>) {
    if let Some(property) = texts.one_sided() {
        return (property.map(str::to_owned), None);
    }
    let or_empty = texts.map(Option::unwrap_or_default);
    let Some((earlier, later)) = texts.earlier.zip(texts.later) else {
        let (shown, conflict) = both_versions(or_empty, false);
        return (Some(shown), Some(conflict));
    };
    match property::merge(texts.base, earlier, later, HOW).filter(|merged| check::property_holds(or_empty, merged)) {
        Some(merged) => (Some(merged), None),
        None => (Some(later.to_owned()), Some(later_shows(ConflictKind::Property, Sides { earlier, later }))),
    }
}

#[cfg(test)]
mod tests {
    use crate::merge::examples::{lists, merges};

    fn note(properties: &str) -> String {
        format!("---\n{properties}\n---\nBody\n")
    }

    fn merge_to(properties: [&str; 3], expected: &str) {
        merges(properties.map(note).each_ref().map(String::as_str), &note(expected));
    }

    #[test]
    fn keys_and_the_items_of_lists_merge() {
        merge_to(["a: 1\nb: 2", "b: 2\na: 1", "a: 5\nb: 2"], "b: 2\na: 5");
        merge_to(["tags: [x]", "tags:\n  - x\n  - y", "tags: [x, z]"], "tags:\n  - x\n  - y\n  - z");
        merge_to(["scenes: [a, b, c]", "scenes: [a, c, b]", "scenes: [new, a, b, c]"], "scenes: [new, a, c, b]");
    }

    #[test]
    fn the_later_stamp_wins() {
        merge_to(["updated: 2026-01-01", "updated: 2026-03-01", "updated: 2026-02-01"], "updated: 2026-03-01");
        let [base, evening, morning] =
            ["2nd 2026, 9:05 am", "4th 2026, 8:00 pm", "4th 2026, 11:00 am"].map(|it| format!("modified: March {it}"));
        merge_to([&base, &evening, &morning], &evening);
    }

    #[test]
    fn of_two_values_the_later_shows_and_either_can_be_chosen() {
        let [draft, open, shut] = ["status: draft", "status: open", "status: shut"].map(note);
        lists([&draft, &open, &shut], &shut, &[&shut, &open]);
    }
}
