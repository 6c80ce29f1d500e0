//! What a note says of its own, apart from the template that it was made from. Renames are told by that.

use std::collections::{HashMap, HashSet};

use crate::text::likeness::Bag;
use crate::text::markdown::{heading_level, is_table_row, says_something, split_marker};
use crate::text::{Text, plain_lines};

/// Whatever is longer before a colon is a sentence, and no field's label.
const MAX_LABEL_WORDS: usize = 4;
/// A note that changes its subject must keep this many lines for each that it loses, or it is another note.
const KEPT_FOR_EACH_LOST: usize = 20;
/// Past this many comparisons of lines, those that changed count as lost.
const MAX_PAIRS: usize = 10_000;

/// The lines that several notes share.
#[derive(Default)]
pub struct Boilerplate<'a>(HashSet<&'a str>);

impl<'a> Boilerplate<'a> {
    pub fn among(notes: impl IntoIterator<Item = &'a str>) -> Self {
        let (mut seen, mut shared) = (HashSet::new(), HashSet::new());
        for note in notes {
            let lines: HashSet<&str> = plain_lines(note).map(str::trim).collect();
            shared.extend(lines.into_iter().filter(|line| !seen.insert(*line)));
        }
        Self(shared)
    }
}

pub struct Gist {
    title: Option<String>,
    /// Properties, and lines such as `Phone: 123`.
    fields: HashMap<String, String>,
    /// The body without headings, labels, table headers and boilerplate.
    lines: HashSet<String>,
    words: Bag,
}

impl Gist {
    pub fn of(text: &str, boilerplate: &Boilerplate) -> Self {
        let all: Vec<&str> = plain_lines(text).map(str::trim).collect();
        let body_start = all.len().saturating_sub(Text::parse(text).lines.len());
        let (mut title, mut fields, mut lines, mut said) = (None, HashMap::new(), HashSet::new(), Vec::new());
        for (at, &line) in all.iter().enumerate().filter(|(_, line)| !boilerplate.0.contains(*line)) {
            let is_rule = |next: &&str| is_table_row(next) && next.contains('-') && !says_something(next);
            if heading_level(line).is_some() {
                title.get_or_insert_with(|| line.to_owned());
                continue;
            }
            let (label, value) = split_label(split_marker(line).1);
            if says_something(value) && !all.get(at + 1).is_some_and(is_rule) {
                fields.extend(label.map(|label| (label.to_owned(), value.to_owned())));
                lines.extend((at >= body_start).then(|| value.to_owned()));
                said.push(value);
            }
        }
        Self { title, fields, lines, words: Bag::of(&said.join("\n")) }
    }

    /// From 0 to 100, how much `new` reads as this note after an edit. Anything below `least` is `None`.
    pub fn likeness(&self, new: &Self, least: usize) -> Option<usize> {
        // A note that is all form has only its title to be known by.
        let is_same_form = self.words.count() == 0 && self.title.is_some() && self.title == new.title;
        let likeness = if is_same_form { least } else { self.words.likeness(&new.words) };
        (likeness >= least && (!self.has_other_subject(new) || self.lives_on_in(new))).then_some(likeness)
    }

    /// One field with another value is an ordinary edit, or a stamp.
    fn has_other_subject(&self, new: &Self) -> bool {
        let differs = |(label, value): &(&String, &String)| new.fields.get(*label).is_some_and(|other| other != *value);
        (self.title.is_some() && self.title != new.title) || self.fields.iter().filter(differs).count() > 1
    }

    fn lives_on_in(&self, new: &Self) -> bool {
        let gone: Vec<Bag> = self.lines.difference(&new.lines).map(|line| Bag::of(line)).collect();
        let mut came: Vec<Bag> = new.lines.difference(&self.lines).map(|line| Bag::of(line)).collect();
        came.truncate(MAX_PAIRS / gone.len().max(1));
        let is_edited = |old: &Bag| came.iter().any(|new| old.missing_from(new) == 0 || old.nearly_equals(new));
        let lost = gone.iter().filter(|old| !is_edited(old)).count();
        self.lines.len() > gone.len() && lost * KEPT_FOR_EACH_LOST <= self.lines.len() - lost
    }
}

/// Splits `Phone: 123`, `**Phone:** 123`, `Phone:: 123` and `| Phone | 123 |`.
fn split_label(line: &str) -> (Option<&str>, &str) {
    let cells = line.strip_prefix('|').and_then(|row| row.split_once('|'));
    let field = cells.or_else(|| {
        let is_label_end = |(label, rest): &(&str, &str)| !rest.starts_with("//") && !label.ends_with(char::is_numeric);
        line.split_once([':', '：']).filter(is_label_end)
    });
    match field.filter(|(label, _)| label.split_whitespace().count() <= MAX_LABEL_WORDS) {
        Some((label, value)) => (Some(label), value.trim_matches([' ', ':', '*', '|'])),
        None => (None, line),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn is_renamed(old: &str, new: &str, others: &[&str]) -> bool {
        let boilerplate = Boilerplate::among(others.iter().copied().chain([old]));
        Gist::of(old, &boilerplate).likeness(&Gist::of(new, &boilerplate), 60).is_some()
    }

    #[test]
    fn two_notes_from_one_template_are_not_one_note() {
        const STEPS: &str =
            "- [ ] Send a card for the birthday\n- [ ] Ask how the family is doing\n- [ ] Add to the list\n";
        for template in [
            "---\ntype: person\n---\n# NAME\n\n## Contact\nphone:\nemail:\n\n## Notes\nFACT\n".to_owned(),
            "**Full name:** NAME\n**Home address:**\n**Work phone:**\n**Known allergies:** FACT\n".to_owned(),
            "| Field | Value |\n|---|---|\n| Full name | NAME |\n| Home address | |\n| Allergies | FACT |\n".to_owned(),
            "---\ntype: person\ntags: [people, friends]\n---\n# NAME\n\n电话：\n".to_owned(),
            format!("# NAME\n\n{STEPS}\nAllergic to FACT\n"),
            format!("Name: NAME\nAllergy: FACT\n\n{STEPS}"),
        ] {
            let [ida, tom] = [["Ida", "nuts"], ["Tom", "cats"]]
                .map(|[name, fact]| template.replace("NAME", name).replace("FACT", fact));
            assert!(!is_renamed(&ida, &tom, &[]), "{template}");
        }
        assert!(!is_renamed(&format!("{STEPS}Nuts.\n"), &format!("{STEPS}Cats.\n"), &[STEPS]));
    }

    #[test]
    fn an_edited_or_retitled_note_is_still_itself() {
        let old = "# Ida\n\nphone: 123\nMet at the fair in the spring.\nPlays the cello.\nLives by the river.\n";
        let retitled = old.replace("# Ida", "# Ida Berg");
        for new in [
            old.replace("Plays the cello.", "Sings."),
            old.replace("123", "456").replace('\n', "\r\n"),
            retitled.replace("spring", "autumn") + "Has a dog.\n",
            retitled.replace("cello", "cello and the flute"),
        ] {
            assert!(is_renamed(old, &new, &["# Tom\n\nphone:\n"]), "{new}");
        }
    }
}
