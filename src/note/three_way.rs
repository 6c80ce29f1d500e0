//! Merges of plain texts, for the places where no shared document exists.

use super::merge::words;
use super::{Document, Rules};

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
    let choices: Vec<_> = disputes
        .iter()
        .map(|dispute| (dispute, dispute.versions.iter().position(|(change, _)| change.id == favoured).unwrap_or(0)))
        .collect();
    Merged { text: document.text(), favouring_first: document.text_choosing(&choices), disputed: !disputes.is_empty() }
}
