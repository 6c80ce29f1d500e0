//! Merges of plain texts, for the places where no shared document exists.

use super::merge::words;
use super::text::plain_lines;
use super::{ChangeId, Dispute, Document, Rules};

pub struct Merged {
    /// As two devices would see it: where they disagree on a line, both versions.
    pub text: String,
    /// Where they disagree, the first side's version alone.
    pub favouring_first: String,
    pub disputed: bool,
}

pub fn merge_texts(base: &str, first: &str, second: &str) -> Merged {
    if let Some(text) = words::one_sided(base, first, second) {
        return Merged { text: text.to_owned(), favouring_first: text.to_owned(), disputed: false };
    }
    let (document, favoured) = Document::of_two_edits(Rules::default(), base, first, second);
    let disputes = document.contradictions();
    let choices = choices_for(favoured, &disputes);
    Merged { text: document.text(), favouring_first: document.text_choosing(&choices), disputed: !disputes.is_empty() }
}

/// As [`merge_texts`], but where only one of two values can show, that of `newer` does.
pub fn merge_into(base: &str, newer: &str, older: &str) -> String {
    let (document, favoured) = Document::of_two_edits(Rules::default(), base, newer, older);
    let mut disputes = document.disputes();
    disputes.retain(|dispute| dispute.kind.withholds());
    document.text_choosing(&choices_for(favoured, &disputes))
}

fn choices_for(favoured: ChangeId, disputes: &[Dispute]) -> Vec<(&Dispute, usize)> {
    let version = |dispute: &Dispute| dispute.versions.iter().position(|(change, _)| change.id == favoured);
    disputes.iter().map(|dispute| (dispute, version(dispute).unwrap_or(0))).collect()
}

/// `chosen` is a note with a conflict decided for `version`, and `otherwise` the same decided another way. This puts `own`
/// in that version's place. `None` if the version does not stand in one piece.
pub fn reworded_choice(chosen: &str, otherwise: &str, version: &str, own: &str) -> Option<String> {
    let (lines, version) = (Vec::from_iter(plain_lines(chosen)), Vec::from_iter(plain_lines(version)));
    let differs = lines.iter().zip(plain_lines(otherwise)).take_while(|(one, other)| *one == other).count();
    let places = (0..lines.len()).filter(|&at| !version.is_empty() && lines[at..].starts_with(&version));
    let at = places.min_by_key(|at: &usize| at.abs_diff(differs))?;
    let own = Vec::from_iter(plain_lines(own));
    let edited: String =
        [&lines[..at], &own, &lines[at + version.len()..]].concat().iter().flat_map(|it| [it, "\n"]).collect();
    // A merge, so that the note keeps its line ends and its BOM.
    Some(merge_texts(&lines.iter().flat_map(|line| [line, "\n"]).collect::<String>(), chosen, &edited).text)
}
