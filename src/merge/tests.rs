//! What holds of every merge.

use proptest::prelude::*;

use super::examples::merges;
use super::promises::check;
use super::{Three, merge_unguarded};
use crate::text::samples::{awkward_text, edit, edited};

proptest! {
    #![proptest_config(crate::seeded_cases(1000))]

    #[test]
    fn any_two_edits_keep_the_promises(base in awkward_text(), edits in prop::collection::vec(edit(), 4)) {
        let [earlier, later] = [&edits[..2], &edits[2..]].map(|edits| edits.iter().fold(base.clone(), |text, edit| edited(&text, edit)));
        check(Three::new(&base, &earlier, &later));
    }

    #[test]
    fn the_same_edit_on_both_sides_counts_once(base in awkward_text(), edit in edit()) {
        let text = edited(&base, &edit);
        let merged = merge_unguarded(Three::new(&base, &text, &text));
        prop_assert_eq!((merged.text, merged.conflicts.len()), (text, 0));
    }
}

#[test]
fn a_phrase_that_the_note_always_repeated_is_no_conflict_when_its_line_is_rewrapped_and_edited() {
    let base = "First we order the tea from the same shop as always.\n\nThen we order the cups from the same shop as always.\n";
    let rewrapped = base.replace(" from", "\nfrom");
    merges([base, &rewrapped, &base.replacen("always", "ever", 1)], &rewrapped.replacen("always", "ever", 1));
}

#[test]
fn an_item_that_was_renumbered_two_ways_is_no_conflict() {
    let list =
        |items: &str| items.split(' ').zip(1..).map(|(item, number)| format!("{number}. {item}\n")).collect::<String>();
    merges(
        [&list("wash dry fold"), &list("sort soak wash dry fold"), &list("wash rinse dry fold")],
        &list("sort soak wash rinse dry fold"),
    );
}
