//! Writes one version of a conflict in the place of its lines.

use foldhash::HashSet;

use super::counting::counted_anew;
use super::{Answer, Conflict, ConflictKind, Finder};
use crate::text::markdown::{Fences, belongs_under, is_blank, number, without_number};
use crate::text::{Text, diff, frontmatter, is_fence};

/// What becomes of one line of the text.
#[derive(Clone, Default)]
struct Fate {
    is_removed: bool,
    /// New lines to go before it.
    preceded_by: Vec<String>,
}

impl Finder<'_> {
    /// The text with each of these conflicts decided for its answer. Lines that the answer keeps stay as they are, but for
    /// their numbers in a list that grows or shrinks.
    pub fn choosing<'c, By: 'c>(
        &self,
        choices: impl IntoIterator<Item = (&'c Conflict<By>, &'c Answer<By>)>,
    ) -> String {
        // One more than there are lines, for what is added at the end.
        let mut fates = vec![Fate::default(); self.lines.len() + 1];
        let (mut homeless_properties, mut disputed) = (Vec::new(), HashSet::default());
        for (conflict, answer) in choices {
            let rows = self.find(conflict).unwrap_or_default();
            disputed.extend(&rows);
            let destination = answer.under.as_deref().and_then(|parent| self.end_of_lines_under(parent));
            if rows.is_empty() && conflict.kind == ConflictKind::Property {
                homeless_properties.push(answer.text.as_str());
            } else if rows.is_empty() || destination.is_some() {
                rows.iter().for_each(|&row| fates[row].is_removed = true);
                let row = destination.unwrap_or_else(|| self.row_below(conflict.above.as_deref()));
                fates[row].preceded_by.extend(answer.text.lines().map(str::to_owned));
            } else {
                self.replace(&rows, &answer.text, &mut fates);
            }
        }
        self.remove_emptied_fences(&mut fates);
        self.close_gaps(&mut fates);
        let text = counted_anew(&self.lines, &disputed, self.rendered(&fates), origins(&fates));
        homeless_properties.into_iter().fold(text, |text, property| with_property(&text, property))
    }

    fn replace(&self, rows: &[usize], text: &str, fates: &mut [Fate]) {
        let new = Vec::from_iter(text.lines());
        let old_keys = Vec::from_iter(rows.iter().map(|&row| without_number(self.lines[row])));
        let new_keys = Vec::from_iter(new.iter().map(|line| without_number(line)));
        // A version that the note shows whole stays where it stands, whatever lines it shares with the other.
        let places = (0..rows.len()).filter(|&start| !new.is_empty() && old_keys[start..].starts_with(&new_keys));
        let whole = places.min_by_key(|&start| self.lines[rows[start]] != new[0]);
        if let Some(start) = whole {
            let others = rows[..start].iter().chain(&rows[start + new.len()..]);
            return others.for_each(|&row| fates[row].is_removed = true);
        }
        for hunk in diff::hunks(&old_keys, &new_keys) {
            rows[hunk.old.clone()].iter().for_each(|&row| fates[row].is_removed = true);
            let row = rows.get(hunk.old.start).copied().unwrap_or(rows[rows.len() - 1] + 1);
            let replaced = if hunk.old.len() == hunk.new.len() { &rows[hunk.old.clone()] } else { &[] };
            for (at, line) in new[hunk.new].iter().enumerate() {
                let numbered = replaced.get(at).and_then(|&row| with_number_of(self.lines[row], line));
                fates[row].preceded_by.push(numbered.unwrap_or_else(|| (*line).to_owned()));
            }
        }
    }

    /// A block of code goes with the last of its lines.
    fn remove_emptied_fences(&self, fates: &mut [Fate]) {
        let (mut fences, mut opener) = (Fences::default(), 0);
        for (row, line) in self.lines.iter().enumerate() {
            let was_open = fences.is_open();
            fences.advance(line);
            if !was_open {
                opener = row;
            } else if !fences.is_open() && row > opener + 1 {
                let is_emptied = fates[opener + 1..row].iter().all(|it| it.is_removed)
                    && fates[opener + 1..=row].iter().all(|it| it.preceded_by.is_empty());
                [opener, row].into_iter().for_each(|fence| fates[fence].is_removed |= is_emptied);
            }
        }
    }

    /// A paragraph that goes takes one of the blank lines around it along.
    fn close_gaps(&self, fates: &mut [Fate]) {
        let is_gone = |fate: &Fate| fate.is_removed && fate.preceded_by.is_empty();
        let is_gap = |row: usize| self.lines.get(row).is_none_or(|line| is_blank(line));
        let mut start = 0;
        while start < self.lines.len() {
            let end = start + fates[start..].iter().take_while(|fate| is_gone(fate)).count();
            let stood_alone = end > start && (start == 0 || is_gap(start - 1)) && is_gap(end);
            if stood_alone && fates[end].preceded_by.is_empty() {
                let blank = if end < self.lines.len() { end } else { start.saturating_sub(1) };
                fates[blank].is_removed = true;
            }
            start = end + 1;
        }
    }

    /// The row after the last line that belongs to a heading or a bullet.
    fn end_of_lines_under(&self, parent: &str) -> Option<usize> {
        let start = *self.rows_of(parent).first()?;
        let filled = (start + 1..self.lines.len()).filter(|&row| !is_blank(self.lines[row]));
        Some(filled.take_while(|&row| belongs_under(parent, self.lines[row])).last().unwrap_or(start) + 1)
    }

    fn row_below(&self, line: Option<&str>) -> usize {
        line.and_then(|line| self.rows_of(line).first()).map_or(self.lines.len(), |row| row + 1)
    }

    /// With the BOM and the line ends that the text has.
    fn rendered(&self, fates: &[Fate]) -> String {
        let body = self.text.trim_start_matches('\u{feff}');
        let line_end = if body.contains("\r\n") { "\r\n" } else { "\n" };
        let is_unended = !body.is_empty() && !body.ends_with('\n');
        let ended = [body, if is_unended { line_end } else { "" }].concat();
        let mut text = self.text[..self.text.len() - body.len()].to_owned();
        for (fate, line) in fates.iter().zip(ended.split_inclusive('\n').chain([""])) {
            text.extend(fate.preceded_by.iter().flat_map(|new| [new, line_end]));
            text.extend((!fate.is_removed).then_some(line));
        }
        if is_unended && text.ends_with('\n') {
            text.truncate(text.len() - if text.ends_with("\r\n") { 2 } else { 1 });
        }
        text
    }
}

/// For each line of the decided text, the row that it had before. A new line has none.
fn origins(fates: &[Fate]) -> impl Iterator<Item = Option<usize>> {
    let rows = fates.iter().enumerate();
    rows.flat_map(|(row, fate)| fate.preceded_by.iter().map(|_| None).chain((!fate.is_removed).then_some(Some(row))))
}

/// `new` with the number of the item that it replaces, since the list may have been counted anew.
fn with_number_of(old: &str, new: &str) -> Option<String> {
    let (old_digits, new_digits) = number(old).zip(number(new))?;
    Some([&new[..new_digits.start], &old[old_digits], &new[new_digits.end..]].concat())
}

/// For a disputed property that has since been deleted or changed.
fn with_property(text: &str, property: &str) -> String {
    let mut parts = Text::parse(text);
    let place = parts.properties.iter().position(|other| frontmatter::key(other) == frontmatter::key(property));
    let range = place.map_or(parts.properties.len()..parts.properties.len(), |at| at..at + 1);
    let is_property = !property.is_empty() && !is_fence(property);
    parts.properties.splice(range, is_property.then(|| property.into()));
    parts.render()
}

#[cfg(test)]
mod tests {
    use super::*;

    fn chosen(text: &str, conflict: &Conflict<()>, version: usize) -> String {
        Finder::new(text).choosing([(conflict, &conflict.versions[version])])
    }

    fn conflict(kind: ConflictKind, shown: &str, versions: [&str; 2]) -> Conflict<()> {
        Conflict::new(kind, shown, versions.map(|text| ((), text.to_owned())))
    }

    #[test]
    fn a_version_stays_and_the_other_goes_whatever_the_line_ends() {
        let both = conflict(ConflictKind::Line, "Ten.\nEight.", ["Ten.", "Eight."]);
        assert_eq!(chosen("\u{feff}Top\r\nTen.\r\nEight.", &both, 0), "\u{feff}Top\r\nTen.");
        assert_eq!(chosen("Ten.\nTyped between.\nEight.\n", &both, 1), "Typed between.\nEight.\n");
    }

    #[test]
    fn a_line_typed_among_a_conflicts_lines_doubles_no_blank_one() {
        let both = conflict(ConflictKind::Line, "One\n\nTwo\n\nSix\n\nTen", ["One\n\nTwo", "Six\n\nTen"]);
        assert_eq!(chosen("One\n\nTwo\nTyped\n\nSix\n\nTen\n", &both, 0), "One\n\nTwo\nTyped\n");
    }

    #[test]
    fn of_two_equal_lines_the_disputed_one_goes() {
        let text = "Mon\n- [x] Run\n\nMon\n- [x] Run\n";
        let mut second = conflict(ConflictKind::Deleted, "", ["- [x] Run", ""]);
        Finder::new(text).anchor(&mut second, &[4]);
        assert_eq!(chosen(text, &second, 1), "Mon\n- [x] Run\n\nMon\n");
    }

    #[test]
    fn a_paragraph_takes_its_blank_line_along() {
        let edited = conflict(ConflictKind::Deleted, "Edited.", ["Edited.", ""]);
        assert_eq!(chosen("One.\n\nEdited.\n\nTwo.\n", &edited, 1), "One.\n\nTwo.\n");
        assert_eq!(chosen("One.\n\nEdited.\n", &edited, 1), "One.\n");
    }

    #[test]
    fn a_value_can_be_chosen_after_its_property_has_gone() {
        let status = conflict(ConflictKind::Property, "", ["status: open", "status: shut"]);
        assert_eq!(chosen("Body\n", &status, 1), "---\nstatus: shut\n---\nBody\n");
    }
}
