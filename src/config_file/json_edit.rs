//! Changes a JSON text to another value, one splice at a time. Removing an item undoes inserting it exactly.
//!
//! The parser's own editing API spreads a list that stood on one line over several, and never puts it back.

use std::ops::Range;

use anyhow::{Result, bail};
use jsonc_parser::ast::Value as Node;
use jsonc_parser::common::Ranged;
use jsonc_parser::tokens::Token;
use jsonc_parser::{CollectOptions, ParseOptions, ParseResult, parse_to_ast};
use serde::Serialize;
use serde_json::ser::{PrettyFormatter, Serializer};
use serde_json::{Value, json};

use crate::loose_json::without_lone_surrogates;
use crate::newline::usual_line_end;

/// Set-up makes a few dozen.
const MOST_STEPS: usize = 1000;

#[derive(Clone, Copy, PartialEq)]
pub enum Commas {
    Between,
    AlsoLast,
}

/// From the end of the text to its start.
type Splices = Vec<(Range<usize>, String)>;

fn parse(text: &str, commas: Commas) -> Result<ParseResult<'_>> {
    let options = ParseOptions {
        allow_comments: true,
        allow_trailing_commas: commas == Commas::AlsoLast,
        allow_loose_object_property_names: false,
        allow_missing_commas: false,
        allow_single_quoted_strings: false,
        allow_hexadecimal_numbers: false,
        allow_unary_plus_numbers: false,
        allow_bare_decimal_point_numbers: false,
        allow_non_finite_numbers: false,
        allow_extended_string_escapes: false,
    };
    Ok(parse_to_ast(text, &CollectOptions { tokens: true, ..CollectOptions::default() }, &options)?)
}

pub fn value_of(text: &str, commas: Commas) -> Result<Value> {
    Ok(parse(&without_lone_surrogates(text), commas)?.value.map_or(json!({}), Value::from))
}

pub fn changed_to(text: &str, new: &Value, commas: Commas) -> Result<String> {
    let (mut text, line_end) = (text.to_owned(), usual_line_end(text));
    for _ in 0..MOST_STEPS {
        // It has the same length, so its places are those of the text.
        let mended = without_lone_surrogates(&text).into_owned();
        let parsed = parse(&mended, commas)?;
        let Some(root) = parsed.value else {
            if *new == json!({}) {
                return Ok(text);
            }
            let start = if text.trim().is_empty() || text.ends_with('\n') { "" } else { line_end };
            text += &format!("{start}{{}}{line_end}");
            continue;
        };
        let commas = parsed.tokens.iter().flatten().filter(|it| it.token == Token::Comma).map(Ranged::start).collect();
        let step = text[root.start()..].lines().skip(1).map(margin).find(|margin| !margin.is_empty());
        let layout = Layout { text: &text, commas, line_end, step: step.unwrap_or("  ") };
        let Some(splices) = layout.first_change(&root, new) else { return Ok(text) };
        splices.into_iter().for_each(|(range, new)| text.replace_range(range, &new));
    }
    bail!("the change does not come to an end")
}

fn margin(line: &str) -> &str {
    &line[..line.len() - line.trim_start_matches([' ', '\t']).len()]
}

fn span(node: &impl Ranged) -> Range<usize> {
    node.start()..node.end()
}

struct Layout<'t> {
    text: &'t str,
    commas: Vec<usize>,
    line_end: &'static str,
    /// One level of indentation.
    step: &'t str,
}

/// An object or a list: what is between its brackets, and its items.
struct Container {
    inside: Range<usize>,
    items: Vec<Range<usize>>,
}

impl Layout<'_> {
    fn first_change(&self, old: &Node, new: &Value) -> Option<Splices> {
        let container = |items| Container { inside: old.start() + 1..old.end() - 1, items };
        match (old, new) {
            (Node::Object(object), Value::Object(new)) => {
                let (old, container) = (&object.properties, container(object.properties.iter().map(span).collect()));
                if let Some(gone) = old.iter().position(|property| !new.contains_key(property.name.as_str())) {
                    return Some(self.remove(&container, gone));
                }
                // Of a key that stands twice the last counts.
                let by_key: std::collections::HashMap<_, _> = old.iter().map(|it| (it.name.as_str(), it)).collect();
                new.iter().find_map(|(key, value)| match by_key.get(key.as_str()) {
                    Some(property) => self.first_change(&property.value, value),
                    None => Some(self.insert(&container, old.len(), Some(key), value)),
                })
            }
            (Node::Array(list), Value::Array(new)) => {
                let container = container(list.elements.iter().map(span).collect());
                let old: Vec<Value> = list.elements.iter().cloned().map(Value::from).collect();
                let at = (0..old.len().max(new.len())).find(|&at| old.get(at) != new.get(at))?;
                let is_gone = old.get(at).is_some_and(|item| !new[at.min(new.len())..].contains(item));
                let is_new = new.get(at).is_some_and(|item| !old[at.min(old.len())..].contains(item));
                match (is_gone, is_new) {
                    (true, true) if old.len() == new.len() => self.first_change(&list.elements[at], &new[at]),
                    (true, _) => Some(self.remove(&container, at)),
                    (false, _) => Some(self.insert(&container, at, None, &new[at])),
                }
            }
            _ if Value::from(old.clone()) == *new => None,
            _ => Some(vec![(span(old), self.spelled(new, Some(self.margin_at(old.start()))))]),
        }
    }

    fn margin_at(&self, place: usize) -> &str {
        margin(&self.text[self.text[..place].rfind('\n').map_or(0, |end| end + 1)..])
    }

    /// On one line if there is no margin.
    fn spelled(&self, value: &Value, margin: Option<&str>) -> String {
        let Some(margin) = margin else { return value.to_string() };
        let mut bytes = Vec::new();
        let formatter = PrettyFormatter::with_indent(self.step.as_bytes());
        value.serialize(&mut Serializer::with_formatter(&mut bytes, formatter)).expect("memory takes any JSON value");
        String::from_utf8_lossy(&bytes).replace('\n', &format!("{}{margin}", self.line_end))
    }

    fn comma_after(&self, Container { inside, items }: &Container, at: usize) -> Option<usize> {
        let comma = *self.commas.get(self.commas.partition_point(|comma| *comma < items[at].end))?;
        (comma < items.get(at + 1).map_or(inside.end, |next| next.start)).then_some(comma)
    }

    fn end_of_text_before(&self, place: usize) -> usize {
        self.text[..place].trim_end().len()
    }

    fn insert(&self, container: &Container, at: usize, key: Option<&str>, value: &Value) -> Splices {
        let Container { inside, items } = container;
        let outer = self.margin_at(inside.start);
        let margin = match items.first() {
            None => Some(format!("{outer}{}", self.step)),
            Some(first) => {
                self.text[inside.start..first.start].contains('\n').then(|| self.margin_at(first.start).into())
            }
        };
        let item =
            key.map_or(String::new(), |key| format!("{}: ", json!(key))) + &self.spelled(value, margin.as_deref());
        let gap = margin.map_or(" ".into(), |margin| format!("{}{margin}", self.line_end));
        if let Some(next) = items.get(at) {
            return vec![(next.start..next.start, format!("{item},{gap}"))];
        }
        // After any comment, which belongs to what stands before it.
        let end = self.end_of_text_before(inside.end);
        match items.last() {
            None if end == inside.start => vec![(end..end, format!("{gap}{item}{}{outer}", self.line_end))],
            None => vec![(end..end, format!("{gap}{item}"))],
            Some(_) if self.comma_after(container, at - 1).is_some() => vec![(end..end, format!("{gap}{item},"))],
            Some(last) => vec![(end..end, format!("{gap}{item}")), (last.end..last.end, ",".into())],
        }
    }

    fn remove(&self, container: &Container, at: usize) -> Splices {
        let Container { inside, items } = container;
        let (item, comma) = (&items[at], self.comma_after(container, at));
        let cut = |range: Range<usize>| (range, String::new());
        let mut splices = Vec::new();
        if let Some(comma) = comma {
            let is_last = at + 1 == items.len();
            let after = if is_last { comma + 1 } else { self.text.len() - self.text[comma + 1..].trim_start().len() };
            splices.push(cut(comma..after));
            if !is_last {
                return [splices, vec![cut(item.clone())]].concat();
            }
        }
        let start = self.end_of_text_before(item.start);
        let closing = format!("{}{}", self.line_end, self.margin_at(inside.start));
        let is_alone =
            start == inside.start && comma.is_none() && self.text[item.end..inside.end].starts_with(&closing);
        let only_space_follows = self.text[item.end..inside.end].trim().is_empty();
        splices.push(cut(start..item.end + if is_alone && only_space_follows { closing.len() } else { 0 }));
        let before = at.checked_sub(1).and_then(|before| self.comma_after(container, before));
        splices.extend(before.filter(|_| comma.is_none()).map(|comma| cut(comma..comma + 1)));
        splices
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const TEXTS: [&str; 11] = [
        "{}",
        "{ }\n",
        "{\n}\n",
        "{\n  // only a comment\n}\n",
        r#"{"list":[1,2],"n":1.50,"text":"\ud83d \u0416"}"#,
        "// above\r\n{\r\n\t\"list\": [],\r\n\t\"b\": 1 // last\r\n}\r\n// below",
        "{\n    \"list\": [\n        1, // one\n        /* two */ 2,\n    ],\n}",
        "{\n  \"list\": [ 1 ],\n\n  \"hooks\": { \"Stop\": [] }\n}\n",
        "{\n  \"list\": [\n  ]\n}\n",
        "{\"list\": [0], \"list\": [1]}",
        "{ \"url\": \"http://a,b\" /* , */ }",
    ];

    fn changed(text: &str, change: impl FnOnce(&mut Value)) -> String {
        let mut value = value_of(text, Commas::AlsoLast).unwrap();
        change(&mut value);
        let changed = changed_to(text, &value, Commas::AlsoLast).unwrap();
        assert_eq!(value_of(&changed, Commas::AlsoLast).unwrap(), value, "{changed}");
        changed
    }

    #[test]
    fn adding_only_inserts_and_removing_gives_the_same_bytes() {
        for text in TEXTS {
            let added = changed(text, |value| {
                value["hooks"]["Start"] = json!([{"command": "Мой brain"}]);
                value["list"].as_array_mut().into_iter().for_each(|list| list.extend([json!("x"), json!({"y": []})]));
                value["list"].as_array_mut().into_iter().for_each(|list| list.insert(0, json!("first")));
                value.as_object_mut().unwrap().retain(|_, value| !value.is_null());
            });
            let mut rest = added.chars();
            assert!(text.chars().all(|letter| rest.any(|it| it == letter)), "{text:?} became {added:?}");
            assert_eq!(added.contains("\r\n"), text.contains("\r\n"));
            assert_eq!(changed(&added, |value| *value = value_of(text, Commas::AlsoLast).unwrap()), text, "{added}");
        }
    }

    #[test]
    fn a_value_changes_in_its_place_and_new_ones_follow_the_layout() {
        let text = "{\n\t\"list\": [{\"a\": 1 /* mine */}, 2]\n}";
        let new = changed(text, |value| (value["list"][0]["a"], value["new"]) = (json!(3), json!([4])));
        assert_eq!(new, "{\n\t\"list\": [{\"a\": 3 /* mine */}, 2],\n\t\"new\": [\n\t\t4\n\t]\n}");
    }

    #[test]
    fn what_the_program_would_not_read_is_refused() {
        for text in ["{a: 1}", "{'a': 1}", "{\"a\": 1,}", "{\"a\": 1 \"b\": 2}", "{", "{} {}"] {
            assert!(value_of(text, Commas::Between).is_err(), "{text}");
        }
    }
}
