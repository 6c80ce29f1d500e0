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

#[test]
fn a_conflict_whose_lines_a_later_step_changes_can_still_be_found() {
    let (begin, end, run) =
        ("-----BEGIN PGP MS??GEEOV", "ONYwuBxiEEOR8\n-----END PGP ```\notwo\n```", |n| "?".repeat(n));
    let items = "?w ee fou```Todo\nnk\n-  ] beta-\t? Don";
    let base = format!("{begin}4\nN\u{b}w{}{end}\n{items}{}w", run(7), run(13));
    let later = format!("{begin}N\u{b}w{}w \n{items}{}{end}4\n??#{}w", run(8), run(20), run(6));
    let texts = Three::new(base, format!("-? Don{}w", run(13)), later).map(|text| text.replace('?', "\u{fffd}"));
    check(texts.as_strs());
}

#[test]
fn two_words_that_a_move_brings_together_do_not_become_one() {
    let note = |rest: &str| format!("ost | Rgate\n\n\n## Done\n\n**Complete**]????JZf@/*){rest}");
    let texts = Three::new(
        format!("| H{}", note("kanban:uHost | Rgate\n\n\n## Dqne\n\n*p |\nRrt\t?")),
        format!("| H{}", note("kanban:\n\n*p |\nRrt\t?uHost | Rgate\n\n\n## Dqne")),
        format!("| H|\nRrt\t?{}", note("res?st | Rgate\n\n\n## Dqne\n\n*p \n- item\n'")),
    );
    check(texts.map(|text| text.replace('?', "\u{fffd}")).as_strs());
}

#[test]
fn a_callout_that_one_side_took_apart_stays_so_where_the_other_has_moved_it() {
    let (tea, cups) =
        ("We order the tea in May. It comes by ship. Ann pays for it.", "Cups come from Leeds. Bob picks them up.");
    let section = |title: &str, text: &str| format!("## {title}\n\n{text}\n\n");
    let callout = |text: &str| format!("> [!note]\n> {text}");
    let (hours, plain) = (
        section("Hours", "- Opens at nine\n- Closes at five\n- Shut on Sundays"),
        "We order the tea in May.\n\nIt always comes by ship.",
    );
    let listed = "1. Cups come from Leeds.\n2. Bob picks them up.";
    let base = [section("Tea", &callout(tea)), hours.clone(), section("Cups", &callout(cups))].concat();
    let taken_apart =
        [section("Tea", plain), hours.clone(), section("Cups", &callout(&cups.replace("Leeds", "York")))].concat();
    let moved = [hours.clone(), section("Tea", &callout(tea)), section("Cups", listed)].concat();
    let expected = [hours, section("Tea", plain), section("Cups", &listed.replace("Leeds", "York"))].concat();
    merges([&base, &taken_apart, &moved], &expected);
    merges([&base, &moved, &taken_apart], &expected);
}

#[test]
fn a_line_that_was_moved_into_a_paragraph_and_rewrapped_keeps_its_place_there() {
    let note = |first: &str, second: &str| format!("{first}\n\n{second}\n\n## End\n");
    let (ferry, notes) = (
        "## Ferry\n\nIt leaves the pier\nat nine.\nDogs travel free\non the deck.",
        "## Notes\n\nBring some cash.\n\nTickets are sold on board.\n\nIt may rain.",
    );
    let moved = note(
        &ferry.replace("nine.", "nine.\nTickets are sold\non board."),
        &notes.replace("Tickets are sold on board.\n\n", ""),
    );
    let swapped = note(notes, "## Ferry\n\nIt always leaves\nthe pier at nine. Dogs\ntravel free on the deck.");
    let merged = super::examples::merged([&note(ferry, notes), &moved, &swapped]);
    let words = Vec::from_iter(merged.text.split_whitespace()).join(" ");
    assert!(
        words.contains("always leaves the pier at nine. Tickets are sold on board. Dogs")
            && words.matches("Tickets").count() == 1,
        "{words}"
    );
}

#[test]
fn a_task_that_both_added_is_one_beside_an_edit_of_a_like_task() {
    let list = |items: &[&str]| items.iter().map(|item| format!("- {item}\n")).collect::<String>();
    let [ann, bob, eve] = ["Ann", "Bob", "Eve"].map(|name| format!("{name} buys milk for the shop"));
    let (sweep, dust, edited) = ("sweep all floors", "dust every shelf", bob.replace("shop", "office"));
    let expected = list(&[&ann, dust, &edited, &eve, sweep]);
    let base = list(&[sweep, &ann, dust, &bob]);
    merges([&base, &expected, &list(&[sweep, &ann, dust, &bob, &eve])], &expected);
}
