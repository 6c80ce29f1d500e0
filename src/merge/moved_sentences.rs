//! An edit goes along with its sentence when the other side has moved that out of its paragraph.

use std::ops::Range;

use super::rewrite::Rewrite;
use super::three::{Side, Sides, Three};
use super::trace::Versions;
use super::words::{Excerpt, merge_hunks};
use crate::text::diff::Hunk;

/// Bytes of a text, and what takes their place.
type Replacement = (Range<usize>, String);

/// Makes the edit where the sentence now stands, and in the ancestor. What is left is a plain move of the edited sentence.
pub fn follow(versions: &Versions, rewrite: &mut Rewrite) {
    for mover in Side::BOTH {
        let is_whole =
            |it: &&Hunk| [it.old.start, it.old.end].iter().all(|&at| versions.bodies.base.starts_sentence(at));
        for sentence in versions.traces[mover].moved_words.iter().filter(is_whole) {
            rewrite.put(edited_in_its_new_place(versions, mover, sentence).unwrap_or_default());
        }
    }
}

fn edited_in_its_new_place(versions: &Versions, mover: Side, moved: &Hunk) -> Option<Three<Option<Replacement>>> {
    let (Versions { bodies, traces }, editor) = (versions, mover.other());
    let edited = edited_sentence(versions, editor, moved.old.clone())?;
    let tokens = Sides::new(|side| if side == mover { moved.new.clone() } else { edited.clone() });
    let excerpts =
        bodies.as_ref().zip(tokens.with_base(moved.old.clone())).map(|(body, it)| Excerpt::of_tokens(body, it));
    let mut hunks = Sides::<Vec<Hunk>>::default();
    hunks[editor] = traces[editor].edits(Hunk { old: moved.old.clone(), new: edited });
    if hunks[editor].is_empty() {
        return None;
    }
    let edited = merge_hunks(&excerpts, hunks.clone())?;
    // The editor's line breaks fit the old place. In a list item or a quotation their lines would lack its marks.
    let has_marks = bodies[mover].lines[bodies[mover].tokens[moved.new.start].line].marker.len() > 0;
    if has_marks && edited.lines().count() > excerpts[mover].text().lines().count() {
        return None;
    }
    let mut places = Three::default();
    places[mover] = Some((excerpts[mover].bytes.clone(), edited));
    // The ancestor keeps its own line breaks, so it is merged as a side that changed nothing.
    let mut with_ancestor = excerpts.clone();
    with_ancestor[mover] = excerpts.base.clone();
    places.base = Some((excerpts.base.bytes.clone(), merge_hunks(&with_ancestor, hunks)?));
    Some(places)
}

/// The one sentence that a sentence of the ancestor became in a side.
fn edited_sentence(Versions { bodies, traces }: &Versions, side: Side, old: Range<usize>) -> Option<Range<usize>> {
    let (body, tokens) = (&bodies[side], &traces[side].tokens);
    let heirs = Vec::from_iter(old.clone().filter_map(|token| tokens.heirs[token]));
    let new = body.sentence(body.tokens[*heirs.first()?].sentence);
    let holds_no_other = new.clone().filter_map(|token| tokens.origins[token]).all(|origin| old.contains(&origin));
    (holds_no_other && heirs.iter().all(|heir| new.contains(heir))).then_some(new)
}

#[cfg(test)]
mod tests {
    use crate::merge::examples::{merged, merges};

    #[test]
    fn an_edit_follows_its_sentence_to_another_paragraph() {
        let base = "The ferry leaves at nine. Dogs travel for free.\n\n## Tickets\n\nThey are sold on board.\n";
        let moved = "The ferry leaves at nine.\n\n## Tickets\n\nThey are sold on board. Dogs travel for free.\n";
        merges([base, moved, &base.replace("Dogs", "Cats")], &moved.replace("Dogs", "Cats"));
    }

    #[test]
    fn an_edit_follows_its_sentence_within_a_paragraph() {
        let base = "One is the first. Two is the second. Three is the last.\n";
        let moved = "Three is the last. One is the first. Two is the second.\n";
        merges([base, moved, &base.replace("the last", "the very last")], &moved.replace("the last", "the very last"));
    }

    #[test]
    fn a_rewrap_does_not_follow_its_sentence_into_a_list() {
        let note = |text: &str, item: &str| format!("The ferry leaves at nine.{text}\n\n1. Buy a ticket.\n{item}");
        let base = note(" Dogs travel for free on it.", "2. Go on board.\n");
        let moved = note("", "2. Dogs travel for free on it.\n3. Go on board.\n");
        let text = merged([&base, &moved, &base.replace("travel for", "always travel\nfor")]).text;
        assert!(text.contains("always") && text.ends_with("on it.\n3. Go on board.\n"), "{text}");
    }
}
