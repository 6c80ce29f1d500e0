//! Blocks that a program reads, and that two versions of a line would break: JSON or CSV in a fence, a table in
//! HTML, and armoured ciphertext.

use std::ops::Range;

use serde::Serialize;
use serde_json::Value;
use serde_json::ser::{PrettyFormatter, Serializer};

use super::body::{Body, Enclosure, Kind};
use super::rewrite::{Rewrite, later_shows};
use super::three::{Side, Sides, Three};
use super::trace::Versions;
use super::{blocks, json, merge_cleanly};
use crate::conflict::ConflictKind;
use crate::text::markdown::indent;

pub fn merge_blocks(versions: &Versions, rewrite: &mut Rewrite) {
    for lines in blocks::changed_twice(versions, armoured_block) {
        rewrite.show_both(&versions.bodies, &lines);
    }
    for lines in blocks::changed_twice(versions, csv_block) {
        if has_other_columns(&versions.bodies, &lines) {
            rewrite.show_both(&versions.bodies, &lines);
        }
    }
    for lines in blocks::changed_twice(versions, html_table) {
        let [earlier, later] = Side::BOTH.map(|side| header_cells(&versions.bodies[side], lines[side].clone()));
        if earlier != later {
            rewrite.show_both(&versions.bodies, &lines);
        }
    }
    for lines in blocks::changed_twice(versions, json_block) {
        let inside = lines.map(|lines| lines.start + 1..lines.end - 1);
        let texts = versions.bodies.as_ref().zip(inside.clone()).map(|(body, lines)| body.quoted(lines));
        let Some(sides) = parse(&texts.earlier).zip(parse(&texts.later)) else { continue };
        let merged = merge_json(texts.as_strs(), sides).unwrap_or_else(|| {
            let conflict = later_shows(ConflictKind::Block, Sides::new(|side| texts[side].as_str()));
            rewrite.conflicts.push(conflict);
            texts.later.clone()
        });
        rewrite.settle(&versions.bodies, &inside, &merged);
    }
}

/// Whether a line opens a block that no merge may cut.
pub fn opens_data(body: &Body, line: usize) -> bool {
    armoured_block(body, line).or_else(|| json_block(body, line)).is_some()
}

/// The lines of each block of JSON, and whether it is valid.
pub fn json_blocks(body: &Body) -> Vec<(Range<usize>, bool)> {
    let blocks = (0..body.lines.len()).filter_map(|line| json_block(body, line));
    blocks.map(|lines| (lines.clone(), parse(&body.quoted(lines.start + 1..lines.end - 1)).is_some())).collect()
}

fn armoured_block(body: &Body, line: usize) -> Option<Range<usize>> {
    let own = &body.lines[line];
    if own.kind == Kind::Opener(Enclosure::Armour) {
        return Some(body.enclosed_by(line));
    }
    // Inside a fence no line opens anything, but a key or a message is often pasted there.
    (own.is_code && own.content().starts_with("-----BEGIN ")).then_some(())?;
    let mut rest = (line + 1..body.lines.len()).take_while(|&it| body.lines[it].is_code);
    let next_mark = rest.find(|&it| body.lines[it].content().starts_with("-----"))?;
    body.lines[next_mark].content().starts_with("-----END ").then_some(line..next_mark + 1)
}

/// With both its fences, and some line between them.
fn fenced_block(body: &Body, line: usize) -> Option<Range<usize>> {
    let lines = (body.lines[line].kind == Kind::Opener(Enclosure::Fence)).then(|| body.enclosed_by(line))?;
    (lines.len() > 2 && body.lines[lines.end - 1].kind == Kind::Closer).then_some(lines)
}

fn json_block(body: &Body, line: usize) -> Option<Range<usize>> {
    fenced_block(body, line).filter(|_| body.lines[line + 1].content().starts_with(['{', '[']))
}

fn csv_block(body: &Body, line: usize) -> Option<Range<usize>> {
    let language = || body.lines[line].content().trim_matches(['`', '~', ' ']);
    fenced_block(body, line).filter(|_| ["csv", "tsv"].iter().any(|name| language().eq_ignore_ascii_case(name)))
}

/// Whether the sides' first rows differ, and one no longer has the ancestor's. A figure could then pass to another column.
fn has_other_columns(bodies: &Three<Body>, lines: &Three<Range<usize>>) -> bool {
    let rows = bodies.as_ref().zip(lines.clone()).map(|(body, lines)| &body.lines[lines.start + 1..lines.end - 1]);
    let has_lost_header = |side: Side| rows[side].iter().all(|row| row.text != rows.base[0].text);
    rows.earlier[0].text != rows.later[0].text && Side::BOTH.into_iter().any(has_lost_header)
}

fn html_table(body: &Body, line: usize) -> Option<Range<usize>> {
    (body.lines[line].kind == Kind::Opener(Enclosure::Element("table"))).then(|| body.enclosed_by(line))
}

fn header_cells<'a>(body: &Body<'a>, table: Range<usize>) -> Vec<&'a str> {
    let cells = body.text_of(table).split("<th").skip(1).filter(|cell| cell.starts_with(['>', ' ']));
    cells.map(|cell| cell.split_once("</th").map_or(cell, |(inner, _)| inner)).collect()
}

fn parse(text: &str) -> Option<Value> {
    serde_json::from_str(text).ok()
}

/// By lines if that leaves it valid, since that keeps its layout, and else by key.
fn merge_json(texts: Three<&str>, (earlier, later): (Value, Value)) -> Option<String> {
    // With no ancestor to compare keys with, both sides may have mended it alike.
    let Some(base) = parse(texts.base) else {
        return merge_cleanly(texts.base, texts.earlier, texts.later).filter(|text| parse(text).is_some());
    };
    let by_key = json::merge(Some(&base), &earlier, &later)?;
    // A key that stands twice is lost in parsing, and its colon with it.
    let is_same = |text: &String| {
        parse(text).as_ref() == Some(&by_key) && by_key.to_string().matches(':').count() == text.matches(':').count()
    };
    let by_lines = merge_cleanly(texts.base, texts.earlier, texts.later).filter(is_same);
    by_lines.or_else(|| {
        render(&by_key, texts.later).filter(|text| json::invents_nothing(text, [texts.earlier, texts.later]))
    })
}

/// On one line or indented, as `like` is.
fn render(value: &Value, like: &str) -> Option<String> {
    let margin = &like[..indent(like)];
    let Some((_, second_line)) = like.trim().split_once('\n') else { return Some(format!("{margin}{value}")) };
    let (step, mut bytes) = (second_line.get(margin.len()..indent(second_line)).unwrap_or_default(), Vec::new());
    value.serialize(&mut Serializer::with_formatter(&mut bytes, PrettyFormatter::with_indent(step.as_bytes()))).ok()?;
    Some(format!("{margin}{}", String::from_utf8(bytes).ok()?.replace('\n', &format!("\n{margin}"))))
}

#[cfg(test)]
mod tests {
    use crate::merge::examples::{lists, merges, shows_both};

    fn fenced(json: &str) -> String {
        format!("```\n{json}\n```\n")
    }

    #[test]
    fn json_merges_by_key() {
        let [base, wide, dark] = [r#"{"a":1}"#, r#"{"a":1,"wide":true}"#, r#"{"a":1,"dark":false}"#].map(fenced);
        merges([&base, &wide, &dark], &fenced(r#"{"a":1,"wide":true,"dark":false}"#));
    }

    #[test]
    fn of_two_values_for_one_key_the_later_shows() {
        let [base, blue, red] = [r#"{"theme":"plain"}"#, r#"{"theme":"blue"}"#, r#"{"theme":"red"}"#].map(fenced);
        lists([&base, &blue, &red], &red, &[&red, &blue]);
    }

    #[test]
    fn a_figure_does_not_pass_to_another_column_of_csv() {
        let csv = |header: &str, ida: &str, tom: &str| format!("```csv\nwho,{header}\nIda,{ida}\nTom,{tom}\n```\n");
        let [base, filled] = [",", "400,"].map(|ida| csv("Jan,Feb", ida, ","));
        shows_both([&base, &csv("Feb,Mar", ",", ","), &filled]);
        merges([&base, &csv("Jan,Feb", ",", ",70"), &filled], &csv("Jan,Feb", "400,", ",70"));
    }

    #[test]
    fn nor_to_another_column_of_a_table_in_html() {
        let table =
            |month: &str, rows: &str| format!("<table>\n<tr><th>Who</th><th>{month}</th></tr>\n{rows}</table>\n");
        let [ida, tom] = ["<tr><td>Ida</td><td>3</td></tr>\n", "<tr><td>Tom</td><td>400</td></tr>\n"];
        let [base, grown] = [ida, &[ida, tom].concat()].map(|rows| table("Jan", rows));
        shows_both([&base, &table("Mar", ida), &grown]);
        merges([&base, &base.replace('3', "5"), &grown], &grown.replace('3', "5"));
    }

    #[test]
    fn ciphertext_is_one_value_even_where_its_lines_would_merge() {
        let block = |lines: &str| format!("-----BEGIN PGP MESSAGE-----\n\n{lines}\n-----END PGP MESSAGE-----\n");
        let [base, earlier, later] = ["aaaa\nbbbb\ncccc", "xxxx\nbbbb\ncccc", "aaaa\nbbbb\nyyyy"].map(block);
        lists([&base, &earlier, &later], &format!("{earlier}\n{later}"), &[&earlier, &later]);
        let [both, base, earlier, later] =
            [format!("{earlier}{later}"), base, earlier, later].map(|it| fenced(it.trim_end()));
        lists([&base, &earlier, &later], &both, &[&earlier, &later]);
    }
}
