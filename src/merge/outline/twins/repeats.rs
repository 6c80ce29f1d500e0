//! Finds the lines that each entry of a kind has: `## Question`, `- City: …`, or the terms below every invoice.

use foldhash::HashMap;

use crate::merge::body::{Body, Kind, Line, fingerprint};

/// What a line of a template keeps when it is filled in. A tick is no part of a line's key.
pub fn stem(line: &Line) -> u64 {
    line.field().map_or(line.key, |(label, _)| fingerprint(label.bytes().map(u64::from)))
}

/// For each line, whether it is a part of a form that a sibling has too.
pub fn lines_of_forms(body: &Body) -> Vec<bool> {
    let stems = Vec::from_iter(body.lines.iter().map(stem));
    let part_of_form = |at: usize| {
        let line = &body.lines[at];
        let is_field = |it: usize| body.lines.get(it).is_some_and(|own| own.key != stems[it]);
        let is_other_field = |it: usize| is_field(it) && body.lines[it].parent == line.parent && stems[it] != stems[at];
        if is_field(at) && [at.wrapping_sub(1), at + 1].into_iter().any(is_other_field) {
            return Some((line.parent, line.kind, stems[at]));
        }
        // A chore that comes up again is a whole entry, and both devices may note the same turn of it.
        let is_parent = body.lines.get(at + 1).is_some_and(|next| next.parent == Some(at));
        (is_parent || !matches!(line.kind, Kind::Item | Kind::Row)).then_some((line.parent, line.kind, line.key))
    };
    let parts = Vec::from_iter((0..body.lines.len()).map(part_of_form));
    let mut counts = HashMap::<_, usize>::default();
    parts.iter().flatten().for_each(|part| *counts.entry(part).or_default() += 1);
    parts.iter().map(|part| part.as_ref().is_some_and(|part| counts[part] > 1)).collect()
}

#[cfg(test)]
mod tests {
    use crate::merge::examples::merges;

    #[test]
    fn two_new_entries_of_a_form_that_the_note_has_stay_whole() {
        for form in [
            "## Question\n{}\n## Answer\nyes",
            "## Meeting\n\n- {}\n- tea",
            "- Question\n\t- {}\n- Answer\n\t- yes",
            "Question:\n\n{}\n\nAnswer:\n\nyes",
            "- Type: person\n- Name: {}\n- City: Riga",
            "Invoice {}\n\nPayment is due within thirty days of the date above.",
            "发票 {}\n\n请在收到本发票后三十天内付款。",
        ] {
            let note =
                |names: &str| String::from_iter(names.split(' ').map(|it| format!("\n{}\n", form.replace("{}", it))));
            for texts in [
                ["Peru", "Peru Laos", "Peru Mali", "Peru Laos Mali"],
                ["Peru", "Laos Peru", "Peru Mali", "Laos Peru Mali"],
                ["Peru", "Peru Laos", "Peru Laos Mali", "Peru Laos Mali"],
                ["Peru", "Peru Laos Chad", "Peru Laos Mali", "Peru Laos Chad Mali"],
                ["Peru", "Peru Chad Laos", "Peru Mali Laos", "Peru Chad Mali Laos"],
            ] {
                let [base, earlier, later, both] = texts.map(|names| format!("# Log\n{}", note(names)));
                merges([&base, &earlier, &later], &both);
            }
        }
    }

    #[test]
    fn a_chore_that_both_note_again_stands_once() {
        let list = |more: &str| format!("- [x] water\n- [ ] water\n{more}");
        merges(["- [x] water\n", &list("- [ ] sow\n"), &list("- [ ] dig\n")], &list("- [ ] sow\n- [ ] dig\n"));
    }
}
