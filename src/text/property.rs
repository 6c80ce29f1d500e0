//! Merges two versions of one frontmatter key. Valid YAML in gives valid YAML out, or no merge.

use std::collections::HashSet;

use yaml_rust2::{Yaml, YamlLoader};

use super::frontmatter;
use super::line_end::without_marks;
use super::markdown::{indent, is_blank};
use super::stamps;
use super::words::one_sided;

/// The YAML parser recurses, and aliases multiply; no real property comes near either bound.
const MAX_BYTES: usize = 64 * 1024;
const MAX_NESTING: usize = 200;

/// Merges two edits of a text, or declines.
pub type MergeLines = fn(base: &str, one: &str, other: &str) -> Option<String>;
/// Merges the ancestor's list and the two sides'. It is given a way to merge one item that both sides changed.
pub type MergeItems = fn([&[Item]; 3], &dyn Fn([&Item; 3]) -> Option<Item>) -> Option<Vec<Item>>;

/// The steps in which the weave, which is frozen, and `merge`, which is not, differ.
#[derive(Clone, Copy)]
pub struct PropertyMerge {
    pub by_line: MergeLines,
    pub items: MergeItems,
    /// The numbers of a stamp, most significant first.
    pub moment: fn(&Yaml) -> Option<Vec<i64>>,
}

/// An item of a list: what it means, and how it is written.
#[derive(Clone)]
pub struct Item {
    pub value: Yaml,
    pub source: String,
}

fn holds(items: &[Item], item: &Item) -> bool {
    items.iter().any(|held| held.value == item.value)
}

/// What either side added stays, and what either side removed goes.
pub fn merge_as_sets([before, ours, theirs]: [&[Item]; 3]) -> Vec<Item> {
    let kept = ours.iter().filter(|item| holds(theirs, item) || !holds(before, item));
    let added = theirs.iter().filter(|item| !holds(ours, item) && !holds(before, item));
    kept.chain(added).cloned().collect()
}

fn parse(property: &str) -> Option<Yaml> {
    let has_alias = property.contains(": &") && property.contains('*');
    let depth = property.matches(['[', '{']).count().saturating_sub(property.matches("]]").count() * 2);
    if property.len() > MAX_BYTES || depth > MAX_NESTING || has_alias {
        return None;
    }
    YamlLoader::load_from_str(&format!("{property}\n")).ok()?.pop().filter(Yaml::is_hash)
}

pub fn value(property: &str) -> Option<Yaml> {
    let mut entries = parse(property)?.into_hash()?.into_iter();
    entries.next().filter(|_| entries.next().is_none()).map(|(_, value)| value)
}

/// `other` is the later version. With no `base`, both sides added the key.
pub fn merge(base: Option<&str>, one: &str, other: &str, how: PropertyMerge) -> Option<String> {
    if let Some(changed) = one_sided(base, Some(one), Some(other)) {
        return changed.map(str::to_owned);
    }
    let (base, one, other) = (base.map(without_marks), without_marks(one), without_marks(other));
    let (Some(_), Some(_)) = (value(&one), value(&other)) else {
        let both_valid = parse(&one).is_some() && parse(&other).is_some();
        return (how.by_line)(base.as_deref()?, &one, &other).filter(|merged| !both_valid || parse(merged).is_some());
    };
    let (base, one, other) = (base.as_deref().map(split_comments), split_comments(&one), split_comments(&other));
    let comments =
        one_sided(base.map_or("", |base| base.1), one.1, other.1).map_or([one.1, other.1].concat(), Into::into);
    let merged = merge_values(base.map(|base| base.0), one.0, other.0, how)? + &comments;
    value(&merged).map(|_| merged)
}

/// Splits off the comments and blank lines that follow a value.
fn split_comments(property: &str) -> (&str, &str) {
    let mut core = property;
    while let Some((rest, last)) = core.rsplit_once('\n')
        && (last.starts_with('#') || is_blank(last))
    {
        core = rest;
    }
    property.split_at(core.len())
}

fn merge_values(base: Option<&str>, one: &str, other: &str, how: PropertyMerge) -> Option<String> {
    let (before, ours, theirs) = (base.and_then(value), value(one)?, value(other)?);
    let key = plain_key(one);
    if stamps::is_stamp(&key)
        && let (Some(first), Some(second)) = ((how.moment)(&ours), (how.moment)(&theirs))
    {
        return Some(if first > second { one } else { other }.to_owned());
    }
    let is_list = |value: &Yaml| value.is_array() || is_set(&key);
    let merged = if let Some(changed) = one_sided(before.as_ref(), Some(&ours), Some(&theirs)) {
        // One side only restyled it or changed a comment.
        let linewise =
            base.and_then(|base| (how.by_line)(base, one, other)).filter(|merged| value(merged).as_ref() == changed);
        let relisted = || (ours.is_array() && theirs.is_array()).then(|| merge_lists(base, one, other, how)).flatten();
        let relisted = || relisted().filter(|merged| value(merged).as_ref() == changed);
        linewise.or_else(relisted).unwrap_or_else(|| if changed == Some(&theirs) { other } else { one }.to_owned())
    } else if ours.is_null() || theirs.is_null() {
        // A template's empty key gives way, but a value that was cleared is a disagreement.
        before.is_none_or(|before| before.is_null()).then(|| if ours.is_null() { other } else { one })?.to_owned()
    } else if is_list(&ours) || is_list(&theirs) {
        merge_lists(base, one, other, how)?
    } else if ours.is_hash() && theirs.is_hash() {
        merge_maps(base, one, other, how)?
    } else {
        (how.by_line)(base?, one, other).filter(|_| one.contains('\n') && other.contains('\n'))?
    };
    keeps_added_words(base.unwrap_or_default(), [one, other], &merged, ours.is_hash()).then_some(merged)
}

/// A property's key in lower case, without spaces, dashes and underscores.
pub fn plain_key(property: &str) -> String {
    frontmatter::key(property).to_lowercase().replace([' ', '-', '_'], "")
}

/// Obsidian's own lists, which may be written as one value, and whose order means nothing.
fn is_set(key: &str) -> bool {
    matches!(key, "tags" | "aliases" | "cssclasses")
}

fn keeps_added_words(base: &str, sides: [&str; 2], merged: &str, checked_by_key: bool) -> bool {
    let words =
        |text: &str| -> HashSet<String> { text.split(|c: char| !c.is_alphanumeric()).map(str::to_owned).collect() };
    let (before, after) = (words(base), words(merged));
    checked_by_key
        || sides
            .iter()
            .flat_map(|side| words(side))
            .all(|word| word.is_empty() || before.contains(&word) || after.contains(&word))
}

/// A list's first line up to the colon, its items as they are written, and the dash of its block style if it has one.
fn read_list(property: &str) -> Option<(&str, Vec<Item>, Option<&str>)> {
    let values = match value(property)? {
        Yaml::Array(values) => values,
        Yaml::Null => Vec::new(),
        single => vec![single],
    };
    let key_end = property.find(frontmatter::key(property))? + frontmatter::key(property).len();
    let (head, rest) = property.split_at(key_end + property[key_end..].find(':')? + 1);
    let first_item = rest.split('\n').skip(1).find(|line| line.trim_start().starts_with('-'));
    let dash = first_item.filter(|_| !rest.trim_start().starts_with('[')).map(|line| &line[..=indent(line)]);
    let sources: Vec<&str> = match (dash, rest.trim().strip_prefix('[')) {
        (Some(dash), _) => rest.split(&format!("\n{dash}")).skip(1).collect(),
        (None, Some(flow)) => split_flow(flow),
        (None, None) => vec![rest],
    };
    let sources: Vec<&str> = sources.into_iter().map(str::trim).filter(|source| !source.is_empty()).collect();
    let values: Vec<Yaml> = values.into_iter().filter(|value| !value.is_null()).collect();
    let whole = sources.len() == values.len();
    let items = values.into_iter().zip(sources).map(|(value, source)| Item { value, source: source.to_owned() });
    whole.then(|| (head, items.collect(), dash))
}

/// The items of a flow list, given what follows its opening bracket.
fn split_flow(flow: &str) -> Vec<&str> {
    let (mut items, mut start, mut depth, mut quote, mut escaped) = (Vec::new(), 0, 0, None, false);
    for (at, c) in flow.char_indices() {
        match (quote, c) {
            _ if std::mem::take(&mut escaped) => {}
            (Some('"'), '\\') => escaped = true,
            (Some(open), _) => quote = Some(open).filter(|&open| open != c),
            (None, '"' | '\'') if flow[start..at].trim().is_empty() || flow[..at].ends_with(c) => quote = Some(c),
            (None, '[' | '{') => depth += 1,
            (None, ']' | '}') if depth > 0 => depth -= 1,
            (None, ',' | ']') if depth == 0 => {
                items.push(&flow[start..at]);
                start = at + 1;
            }
            _ => {}
        }
    }
    items
}

fn merge_lists(base: Option<&str>, one: &str, other: &str, how: PropertyMerge) -> Option<String> {
    let (_, before, old_dash) = base.map_or(Some(("", Vec::new(), None)), read_list)?;
    let ((head, ours, our_dash), (_, theirs, their_dash)) = (read_list(one)?, read_list(other)?);
    // Numbers are positions, such as coordinates: two that were replaced two ways are no set.
    let is_number = |item: &Item| matches!(item.value, Yaml::Integer(_) | Yaml::Real(_));
    let replaces =
        |side: &[Item]| !side.iter().all(|item| holds(&before, item)) && !before.iter().all(|item| holds(side, item));
    if ours.iter().chain(&theirs).all(is_number) && (base.is_none() || (replaces(&ours) && replaces(&theirs))) {
        return None;
    }
    // An item merges as the value of a key would, at the indent that its dash gives it.
    let inside = |items: [&Item; 3]| {
        let margins = [old_dash, our_dash, their_dash].map(|dash| " ".repeat(dash.map_or(1, str::len) + 1));
        let [base, one, other] = [0, 1, 2].map(|at| format!("item:\n{}{}", margins[at], items[at].source));
        let merged = merge(Some(&base), &one, &other, how)?;
        Some(Item { value: value(&merged)?, source: merged.strip_prefix("item:")?.trim().to_owned() })
    };
    let lists = [&before[..], &ours, &theirs];
    let as_sets = || is_set(&frontmatter::key(one).to_lowercase()).then(|| merge_as_sets(lists));
    let items = (how.items)(lists, &inside).or_else(as_sets)?;
    let sources = || items.iter().map(|item| item.source.as_str());
    let block = |dash: &str| sources().fold(head.to_owned(), |list, source| format!("{list}\n{dash} {source}"));
    let flow = format!("{head} [{}]", sources().collect::<Vec<_>>().join(", "));
    let restyled = one_sided(old_dash, our_dash, their_dash).unwrap_or(our_dash);
    let expected = Yaml::Array(items.iter().map(|item| item.value.clone()).collect());
    [restyled.map(block), Some(flow), Some(block("  -"))]
        .into_iter()
        .flatten()
        .find(|list| value(list).as_ref() == Some(&expected))
}

/// Key by key, one level down.
fn merge_maps(base: Option<&str>, one: &str, other: &str, how: PropertyMerge) -> Option<String> {
    fn read(property: &str) -> Option<(&str, &str, Vec<String>)> {
        let (head, rest) = property.split_once('\n').filter(|(head, _)| head.trim_end().ends_with(':'))?;
        let margin = &rest[..indent(rest)];
        let lines: Option<Vec<&str>> =
            rest.split('\n').map(|line| line.strip_prefix(margin).or(is_blank(line).then_some(""))).collect();
        Some((head, margin, frontmatter::split(&lines?)))
    }
    fn find<'a>(children: &'a [String], like: &str) -> Option<&'a str> {
        children.iter().map(String::as_str).find(|child| frontmatter::key(child) == frontmatter::key(like))
    }
    let before = base.and_then(read).map(|(_, _, children)| children).unwrap_or_default();
    let ((head, margin, ours), (_, _, theirs)) = (read(one)?, read(other)?);
    let mut merged = head.to_owned();
    for child in ours.iter().chain(theirs.iter().filter(|child| find(&ours, child).is_none())) {
        let child = match (find(&before, child), find(&ours, child), find(&theirs, child)) {
            (before, Some(ours), Some(theirs)) => Some(merge(before, ours, theirs, how)?),
            (before, ours, theirs) => one_sided(before, ours, theirs)?.map(str::to_owned),
        };
        merged.extend(child.iter().flat_map(|child| child.split('\n')).flat_map(|line| ["\n", margin, line]));
    }
    Some(merged)
}
