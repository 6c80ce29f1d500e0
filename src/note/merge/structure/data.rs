//! Keeps JSON in a fenced block valid, since a plugin reads it.

use std::ops::Range;

use serde::Serialize;
use serde_json::Value;
use serde_json::ser::{PrettyFormatter, Serializer};

use super::Merge;
use crate::note::doubt::{DisputeKind, Doubt};
use crate::note::line_end::without_marks;
use crate::note::merge::json;
use crate::note::merge::markdown::{Fences, indent};

impl Merge {
    pub(super) fn merge_data(&mut self) {
        let mut merged = Vec::new();
        for places in self.blocks_changed_twice(json_blocks) {
            let [base, one, other] = self.block_lines(&places).map(|lines| without_marks(&lines.join("\n")));
            let (Some(ours), Some(theirs)) = (parse(&one), parse(&other)) else { continue };
            // A key that stands twice is lost in parsing, and its colon with it.
            let is_sound = |text: &String| {
                parse(text).is_some_and(|it| it.to_string().matches(':').count() == text.matches(':').count())
            };
            let by_key = || {
                let text = render(&json::merge(Some(&parse(&base)?), &ours, &theirs, self.by_line)?, &other)?;
                json::invents_nothing(&text, [&one, &other]).then_some(text)
            };
            let text = (self.by_line)(&base, &one, &other).filter(is_sound).or_else(by_key).unwrap_or_else(|| {
                self.doubts.push(Doubt::new(DisputeKind::Block, &other, [(1, other.clone()), (0, one.clone())]));
                other.clone()
            });
            merged.push((places, text.split('\n').map(str::to_owned).collect()));
        }
        self.replace_blocks(&merged);
    }
}

fn parse(text: &str) -> Option<Value> {
    serde_json::from_str(text).ok()
}

/// The lines inside each fenced block that starts as JSON does.
fn json_blocks(lines: &[String]) -> Vec<Range<usize>> {
    let (mut fences, mut start, mut blocks) = (Fences::default(), 0, Vec::new());
    for (at, line) in lines.iter().enumerate() {
        let was_open = fences.is_open();
        fences.advance(line);
        match (was_open, fences.is_open()) {
            (false, true) => start = at + 1,
            (true, false) if start < at && lines[start].trim_start().starts_with(['{', '[']) => blocks.push(start..at),
            _ => {}
        }
    }
    blocks
}

/// On one line or indented, as `like` is.
fn render(value: &Value, like: &str) -> Option<String> {
    let margin = &like[..indent(like)];
    let Some((_, second)) = like.trim().split_once('\n') else { return Some(format!("{margin}{value}")) };
    let (step, mut bytes) = (second.get(margin.len()..indent(second)).unwrap_or_default(), Vec::new());
    value.serialize(&mut Serializer::with_formatter(&mut bytes, PrettyFormatter::with_indent(step.as_bytes()))).ok()?;
    Some(format!("{margin}{}", String::from_utf8(bytes).ok()?.replace('\n', &format!("\n{margin}"))))
}
