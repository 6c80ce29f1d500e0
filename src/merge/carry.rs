//! Takes an edit along to the note that the other side moved its text to. The replica finds that note.

use std::collections::HashSet;

use super::body::{Body, Hiding};
use super::{Merged, Side, Three, merge};
use crate::conflict::{Conflict, Finder};
use crate::text::likeness::Bag;
use crate::text::line_end::without_marks;
use crate::text::script::is_han;
use crate::text::{plain_lines, plain_text};

/// A text as its words alone, so that a passage is found in it however it was wrapped or marked there.
pub struct Wording(String);

impl Wording {
    pub fn of(text: &str) -> Self {
        let lines = plain_text(text);
        let body = Body::parse(&lines);
        let words = (0..body.tokens.len()).filter(|&token| body.tokens[token].is_word).map(|token| body.said(token));
        Self(words.fold(" ".to_owned(), |all, word| all + word + " "))
    }

    /// The passage of `was` that an edit is looked for by: the longest that it changed, or else the last, which it added to.
    /// `was` as a whole may stand nowhere, since it has the headings above an edited paragraph and not what lay between.
    pub fn of_edited(was: &str, edited: &str) -> Self {
        let passages = || was.split("\n\n").filter(|passage| !passage.trim().is_empty());
        let changed = passages().filter(|passage| !edited.split("\n\n").any(|it| it == *passage));
        Self::of(changed.max_by_key(|passage| passage.len()).or_else(|| passages().last()).unwrap_or(was))
    }

    /// Two Han characters make about one word.
    pub fn word_count(&self) -> usize {
        let halves = self.0.split_whitespace().map(|word| if word.starts_with(is_han) { 1 } else { 2 });
        halves.sum::<usize>() / 2
    }

    /// How often the passage stands here. One without words stands nowhere.
    pub fn count_of(&self, passage: &Self) -> usize {
        let words = passage.0.trim_end();
        let is_whole = |(at, _): &(usize, &str)| self.0[at + words.len()..].starts_with(' ');
        if words.is_empty() { 0 } else { self.0.match_indices(words).filter(is_whole).count() }
    }

    /// Each word with the next. An empty word stands before the first and after the last.
    fn pairs(&self) -> HashSet<(&str, &str)> {
        self.0.split(' ').zip(self.0.split(' ').skip(1)).collect()
    }
}

/// Which of two versions is an edit of `was`, if the other has removed that text or put something unlike it in its place.
pub fn edited_against_removal(was: &str, versions: [&str; 2]) -> Option<usize> {
    let words = Bag::of(was);
    let edited = match versions.map(|version| words.count() > 0 && words.survives_in(&Bag::of(version))) {
        [true, false] => Some(0),
        [false, true] => Some(1),
        _ => None,
    };
    edited.filter(|_| !have_gained_alike(was, versions))
}

/// Whether both versions have a phrase that `was` lacks, as when a third device joined the paragraph above to theirs. That is
/// no part of the edit. It stays in this note with the removal, and would go to the other note as well.
fn have_gained_alike(was: &str, [one, other]: [&str; 2]) -> bool {
    let wordings = [was, one, other].map(Wording::of);
    let [was, one, other] = wordings.each_ref().map(Wording::pairs);
    one.intersection(&other).any(|pair| !was.contains(pair))
}

/// As [`carried`], but where the edit does not merge, both versions show.
pub fn carried_anyhow(was: &str, edited: &str, target: &str) -> String {
    merged_into(target, was, edited).favouring(Side::Later, |conflict| conflict.kind.withholds())
}

/// `target` with the edit that turned `was` into `edited`. `None` unless that merges with nothing to list.
pub fn carried(was: &str, edited: &str, target: &str) -> Option<String> {
    let merged = merged_into(target, was, edited);
    merged.conflicts.is_empty().then_some(merged.text)
}

fn merged_into(target: &str, was: &str, edited: &str) -> Merged {
    merge(Three::new(&format!("{was}\n"), target, &format!("{edited}\n")))
}

/// Whether an edit only changes or adds lines that say something. It does not if it fills in a form's empty field, which
/// any note may have, or if it deletes a line, which its author may have filed in the same note.
pub fn is_plain_edit(was: &str, edited: &str) -> bool {
    let [was, edited] = [was, edited].map(|text| format!("{text}\n"));
    let (old, new) = (Body::parse(&was), Body::parse(&edited));
    let trace = super::trace::Trace::new(&old, &new);
    let is_kept = |line: usize| trace.group_of(line).is_some();
    let is_filled_in =
        |line: usize| old.lines[line].awaits_value() && !new.lines.iter().any(|it| it.key == old.lines[line].key);
    (0..old.lines.len()).all(|line| is_kept(line) && !is_filled_in(line))
}

/// Whether the edit holds a new form of one of the `dropped` lines, which its author no longer has as they were. A line that
/// was both moved and changed can pass for a new one, and carrying that would set it beside its old form.
pub fn rewrites_any<'a>(was: &str, edited: &str, dropped: impl IntoIterator<Item = &'a str>) -> bool {
    let own = HashSet::<&str>::from_iter(plain_lines(was));
    let written = Vec::from_iter(plain_lines(edited).filter(|line| !own.contains(line)).map(Bag::of));
    let mut others = dropped.into_iter().filter(|line| !own.contains(line)).map(Bag::of).filter(|it| it.count() > 0);
    others.any(|old| written.iter().any(|new| old.survives_in(new) || (new.count() > 0 && new.survives_in(&old))))
}

/// Whether a line links to or embeds the note of this name, as Obsidian leaves it where text was extracted.
pub fn links_to(line: &str, file_name: &str) -> bool {
    let targets = line.split("[[").skip(1).filter_map(|link| link.split_once("]]")?.0.split(['|', '#']).next());
    let mut names = targets.filter_map(|target| target.rsplit('/').next());
    names.any(|name| name == file_name || file_name.strip_suffix(".md") == Some(name))
}

/// Whether any word of a conflict is private or in a comment. In another note it would be in plain sight.
pub fn is_hidden<By>(note: &str, conflict: &Conflict<By>) -> bool {
    let text = plain_text(&without_marks(note));
    let Some(rows) = Finder::new(&text).find(conflict) else { return true };
    let starts = Vec::from_iter([0].into_iter().chain(text.match_indices('\n').map(|(at, _)| at + 1)));
    let body = Body::parse(&text);
    let spans = [Hiding::Private, Hiding::Comment].map(|hiding| body.hidden_spans(hiding)).concat();
    rows.iter().any(|&row| spans.iter().any(|span| span.start < starts[row + 1] && starts[row] < span.end))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_edit_is_made_where_the_text_was_filed_and_rewrapped() {
        let target = "# Дача\r\n\r\nКлюч лежит под\r\nсиним горшком у крыльца.\r\n";
        let was = "Ключ лежит под синим горшком у крыльца.";
        assert_eq!(Wording::of(target).count_of(&Wording::of(was)), 1);
        assert_eq!(carried(was, &was.replace("горшком", "ведром"), target), Some(target.replace("горшком", "ведром")));
    }

    #[test]
    fn an_edit_has_nothing_in_it_that_the_removal_has_gained_too() {
        let (was, edited) = ("The key is under the pot.", "The spare key is under the pot, see?");
        for (other, edit) in [("", Some(0)), ("For a spare, see [[Keys]].", Some(0)), (was, None)] {
            assert_eq!(edited_against_removal(was, [edited, other]), edit, "{other}");
        }
        for joined in ["The gate sticks. {}", "Todo: {}", "{} Ask Tom.", "{} #house", "门卡住了。{}"] {
            let versions = [edited, "Buy milk."].map(|it| joined.replace("{}", it));
            assert_eq!(edited_against_removal(was, [&versions[0], &versions[1]]), None, "{joined}");
        }
    }

    #[test]
    fn a_row_that_was_moved_and_changed_is_a_new_form_of_the_old_row() {
        let (was, edited) = ("| Tool | Use |", "| Tool | Use |\n| Saw | cuts the long boards today |");
        assert!(rewrites_any(was, edited, ["| Saw   | cuts the long boards |"]));
        assert!(rewrites_any(was, "| Tool | Use |\n| Saw | lost |", ["| Saw   | cuts the long boards |"]));
        assert!(!rewrites_any(was, edited, ["| Axe   | splits firewood |", was]));
    }

    #[test]
    fn a_later_paragraph_is_found_without_the_heading_that_its_conflict_shows() {
        let target = Wording::of("## Garden\n\nWater the roses.\n\nMend the gate.\n");
        let edited = Wording::of_edited("## Garden\n\nMend the gate.", "## Garden\n\nMend the old gate.");
        assert_eq!(target.count_of(&edited), 1);
    }

    #[test]
    fn a_link_names_its_note_with_or_without_folder_heading_and_alias() {
        assert!(["See [[Дача]].", "![[Дом/Дача#Ключ|там]]", "[[Дача.md]]"].iter().all(|it| links_to(it, "Дача.md")));
        assert!(!["Дача", "[[Дача 2]]", "[[Дом|Дача]]", "[[Дача"].iter().any(|it| links_to(it, "Дача.md")));
    }

    #[test]
    fn filling_in_a_field_or_deleting_a_line_is_no_plain_edit() {
        assert!(is_plain_edit("- Bring the permit", "- Bring the permit\n\t- and a copy"));
        assert!(!is_plain_edit("- Phone number:", "- Phone number: 555"));
        assert!(!is_plain_edit("Paint the gate.\n\nMend the roof.", "Mend the old roof."));
    }
}
