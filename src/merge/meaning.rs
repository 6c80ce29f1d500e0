//! Edits that merge as text, and whose result says what neither side meant: labels, ids and footnotes.

use std::collections::{BTreeMap, BTreeSet};

use super::body::{Body, Line};
use super::three::{Side, Three};
use crate::conflict::{Conflict, ConflictKind};
use crate::text::line_end::without_marks;

/// For each footnote, link label and id, the lines that define it.
type Definitions<'b, 'a> = BTreeMap<&'a str, Vec<&'b Line<'a>>>;

/// A reference is known from one version to the next by its label and the word before it.
type LabelWithLead<'a> = (&'a str, &'a str);

pub fn conflicts(bodies: &Three<Body>, merged: &Body) -> Vec<Conflict<Side>> {
    let (defined, in_merge) = (bodies.as_ref().map(definitions), definitions(merged));
    let mut conflicts = one_label_for_two_things(&defined, &in_merge);
    let (old_labels, merged_labels) = (labels_by_text(&defined.base), labels_by_text(&in_merge));
    let is_renumbered = |label: &str| {
        let old = old_labels.get(text_of(in_merge[label][0]));
        old.is_some_and(|old| old.iter().any(|other| *other != label))
    };
    let uses = bodies.as_ref().map(|body| BTreeSet::from_iter(body.lines.iter().flat_map(labels_with_leads)));
    for side in Side::BOTH {
        for (label, referring_lines) in new_references(&uses, side, merged) {
            let Some(definition) = defined[side].get(label).map(|lines| lines[0]) else { continue };
            let source = text_of(definition);
            if in_merge.get(label).is_some_and(|lines| lines.iter().any(|line| text_of(line) == source)) {
                continue;
            }
            let new_label = merged_labels.get(source).map(|labels| labels[0]);
            if new_label.is_none() && in_merge.contains_key(label) && !is_renumbered(label) {
                continue;
            }
            for line in referring_lines {
                let shown = without_marks(line.text);
                let mended = new_label.map_or_else(
                    || format!("{shown}\n\n{}", without_marks(definition.text)),
                    |new| relabelled(&shown, label, new),
                );
                conflicts.push(Conflict::new(
                    ConflictKind::Meaning,
                    &shown,
                    [(side.other(), shown.clone()), (side, mended)],
                ));
            }
        }
    }
    conflicts
}

fn definitions<'b, 'a>(body: &'b Body<'a>) -> Definitions<'b, 'a> {
    let mut found = Definitions::new();
    for line in body.lines.iter().filter(|line| !line.is_code) {
        let task_id = line.content().split_once("🆔").and_then(|(_, rest)| rest.split_whitespace().next());
        for name in [label_of(line), line.block_id(), task_id].into_iter().flatten() {
            found.entry(name).or_default().push(line);
        }
    }
    found
}

fn label_of<'a>(line: &Line<'a>) -> Option<&'a str> {
    let content = Some(line.content()).filter(|content| content.starts_with('['))?;
    Some(&content[..=content.find("]:")?]).filter(|label| !label[1..].contains('['))
}

fn text_of<'a>(definition: &Line<'a>) -> &'a str {
    &definition.content()[label_of(definition).map_or(0, str::len)..]
}

/// For each text that is defined, the labels that stand for it.
fn labels_by_text<'a>(defined: &Definitions<'_, 'a>) -> BTreeMap<&'a str, Vec<&'a str>> {
    let mut labels: BTreeMap<_, Vec<_>> = BTreeMap::new();
    defined.iter().for_each(|(label, lines)| labels.entry(text_of(lines[0])).or_default().push(*label));
    labels
}

fn one_label_for_two_things(defined: &Three<Definitions>, merged: &Definitions) -> Vec<Conflict<Side>> {
    let count = |side: Side, name: &str| defined[side].get(name).map_or(1, Vec::len);
    let doubled = merged.iter().filter(|(name, lines)| Side::BOTH.iter().all(|&side| lines.len() > count(side, name)));
    let conflict = |(name, lines): (&&str, &Vec<&Line>)| {
        let is_earlier =
            |line: &Line| defined.earlier.get(name).is_some_and(|own| own.iter().any(|it| it.key == line.key));
        let author = |line: &Line| if is_earlier(line) { Side::Earlier } else { Side::Later };
        let texts = Vec::from_iter(lines.iter().map(|line| without_marks(line.text)));
        // An id ends a line that says something else too, and choosing must not take that away.
        let without_name = |at: usize| match label_of(lines[at]) == Some(name) {
            true => None,
            false => Some(texts[at].replace(&format!(" 🆔 {name}"), "").replace(&format!(" {name}"), "")),
        };
        let keeping = |kept: usize| {
            let rows =
                (0..lines.len()).filter_map(|at| if at == kept { Some(texts[at].clone()) } else { without_name(at) });
            (author(lines[kept]), Vec::from_iter(rows).join("\n"))
        };
        Conflict::new(ConflictKind::Meaning, &texts.join("\n"), (0..lines.len()).map(keeping))
    };
    doubled.map(conflict).collect()
}

/// The labels that a line uses, each with its place. `[[name]]` is a wiki link, and in `[name](address)` and
/// `[name][other]` it is a link's text.
fn references(line: &str) -> impl DoubleEndedIterator<Item = (usize, &str)> {
    line.match_indices('[').filter_map(|(at, _)| {
        let next_bracket = at + 1 + line[at + 1..].find(['[', ']'])?;
        let (label, after) = line[at..].split_at(next_bracket + 1 - at);
        let is_reference = label.starts_with("[^") || after.starts_with("[]") || !after.starts_with([']', '(', '[']);
        (label.ends_with(']') && is_reference).then_some((at, label))
    })
}

fn relabelled(line: &str, old: &str, new: &str) -> String {
    let mut relabelled = line.to_owned();
    for (at, _) in references(line).rev().filter(|(_, label)| *label == old) {
        relabelled.replace_range(at..at + old.len(), new);
    }
    relabelled
}

fn labels_with_leads<'a>(line: &Line<'a>) -> impl Iterator<Item = LabelWithLead<'a>> + use<'a> {
    let prose = if line.is_code { "" } else { line.content() };
    let defines_a_label = label_of(line).is_some();
    let used = references(prose).filter(move |(at, _)| *at > 0 || !defines_a_label);
    used.map(move |(at, label)| (label, prose[..at].rsplit(' ').next().unwrap_or_default()))
}

/// For each label, the lines of the merge with a reference to it that only this side has.
fn new_references<'b, 'a>(
    uses: &Three<BTreeSet<LabelWithLead>>,
    side: Side,
    merged: &'b Body<'a>,
) -> BTreeMap<&'a str, Vec<&'b Line<'a>>> {
    let is_new =
        |it: &LabelWithLead| uses[side].contains(it) && !uses.base.contains(it) && !uses[side.other()].contains(it);
    let mut found: BTreeMap<_, Vec<_>> = BTreeMap::new();
    for line in &merged.lines {
        let new_labels = BTreeSet::from_iter(labels_with_leads(line).filter(is_new).map(|(label, _)| label));
        new_labels.into_iter().for_each(|label| found.entry(label).or_default().push(line));
    }
    found
}

#[cfg(test)]
mod tests {
    use crate::merge::examples::{lists, merges};

    #[test]
    fn one_label_for_two_sources_is_listed() {
        let note = |definitions: &str| format!("Text\n\n{definitions}");
        let [diary, report] = ["[^2]: Diary.\n", "[^2]: Report.\n"].map(note);
        lists(["Text\n", &diary, &report], &note("[^2]: Diary.\n\n[^2]: Report.\n"), &[&diary, &report]);
    }

    #[test]
    fn choosing_which_line_keeps_an_id_keeps_both_lines() {
        let (tea, cake) = ("- tea ^a1\n- cake\n", "- tea\n- cake ^a1\n");
        lists(["- tea\n- cake\n", tea, cake], "- tea ^a1\n- cake ^a1\n", &[tea, cake]);
    }

    #[test]
    fn a_new_reference_to_a_footnote_that_was_renumbered_is_listed() {
        let base = "Tea.[^1]\n\nCocoa.\n\n[^1]: Ledger.\n";
        let renumbered = "Salt.[^1]\n\nTea.[^2]\n\nCocoa.\n\n[^1]: Diary.\n[^2]: Ledger.\n";
        let [wrong, right] = ["Cocoa.[^1]", "Cocoa.[^2]"].map(|line| renumbered.replace("Cocoa.", line));
        lists([base, renumbered, &base.replace("Cocoa.", "Cocoa.[^1]")], &wrong, &[&wrong, &right]);
    }

    #[test]
    fn so_is_one_to_a_link_label_but_not_a_link_that_only_reads_like_it() {
        let base = "[Tea][1]\n\nCocoa\n\n[1]: tea.html\n";
        let renumbered = "[Salt][1]\n\n[Tea][2]\n\nCocoa\n\n[1]: salt.html\n[2]: tea.html\n";
        let with = |text: &str, link: &str| text.replace("Cocoa", &format!("Cocoa or {link}"));
        let [wrong, right] = ["[tea][1]", "[tea][2]"].map(|link| with(renumbered, link));
        lists([base, renumbered, &with(base, "[tea][1]")], &wrong, &[&wrong, &right]);
        for link in ["[[1]]", "[1](one.html)"] {
            merges([base, renumbered, &with(base, link)], &with(renumbered, link));
        }
    }
}
