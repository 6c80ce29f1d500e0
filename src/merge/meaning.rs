//! Edits that merge as text, and whose result says what neither side meant: labels, ids and footnotes.

use std::collections::BTreeMap;

use super::body::{Body, Line};
use super::three::{Side, Three};
use crate::conflict::{Conflict, ConflictKind};
use crate::text::line_end::without_marks;

/// For each footnote, link label and id, the lines that define it.
type Definitions<'b, 'a> = BTreeMap<&'a str, Vec<&'b Line<'a>>>;

pub fn conflicts(bodies: &Three<Body>, merged: &Body) -> Vec<Conflict<Side>> {
    let (defined, in_merge) = (bodies.as_ref().map(definitions), definitions(merged));
    let mut conflicts = one_label_for_two_things(&defined, &in_merge);
    for side in Side::BOTH {
        for (label, lines) in defined[side].iter().filter(|(label, _)| label.starts_with('[')) {
            let source = text_of(lines[0]);
            if in_merge.get(label).is_some_and(|lines| lines.iter().any(|line| text_of(line) == source)) {
                continue;
            }
            let new_label = in_merge.iter().find(|(_, lines)| text_of(lines[0]) == source).map(|(label, _)| *label);
            if new_label.is_none() && in_merge.contains_key(label) && !is_renumbered(&defined.base, &in_merge, label) {
                continue;
            }
            for line in new_references(bodies, side, merged, label) {
                let shown = without_marks(line.text);
                let mended = new_label.map_or_else(
                    || format!("{shown}\n\n{}", without_marks(lines[0].text)),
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

/// Whether a label now stands for what the ancestor had under another.
fn is_renumbered(base: &Definitions, merged: &Definitions, label: &str) -> bool {
    base.iter().any(|(other, lines)| *other != label && text_of(lines[0]) == text_of(merged[label][0]))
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

/// Where a line uses a label. `[[name]]` is a wiki link, and in `[name](address)` and `[name][other]` it is a link's text.
fn references<'a>(line: &'a str, label: &'a str) -> impl DoubleEndedIterator<Item = usize> + 'a {
    let is_footnote = label.starts_with("[^");
    let places = Vec::from_iter(line.match_indices(label).map(|(at, _)| at));
    places.into_iter().filter(move |at| {
        let after = &line[at + label.len()..];
        is_footnote || after.starts_with("[]") || !after.starts_with([']', '(', '['])
    })
}

fn relabelled(line: &str, old: &str, new: &str) -> String {
    let mut relabelled = line.to_owned();
    references(line, old).rev().for_each(|at| relabelled.replace_range(at..at + old.len(), new));
    relabelled
}

/// The lines of the merge with a reference that only this side has. A reference is known by the word before it.
fn new_references<'b, 'a>(bodies: &Three<Body>, side: Side, merged: &'b Body<'a>, label: &str) -> Vec<&'b Line<'a>> {
    let leads = |line: &Line| {
        let before =
            references(line.content(), label).filter(|at| !line.is_code && (*at > 0 || label_of(line).is_none()));
        Vec::from_iter(before.map(|at| line.content()[..at].rsplit(' ').next().unwrap_or_default().to_owned()))
    };
    let all = bodies.as_ref().map(|body| Vec::from_iter(body.lines.iter().flat_map(leads)));
    let is_new =
        |lead: &String| all[side].contains(lead) && !all.base.contains(lead) && !all[side.other()].contains(lead);
    merged.lines.iter().filter(|line| leads(line).iter().any(is_new)).collect()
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
