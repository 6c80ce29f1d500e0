//! Histories that random ones seldom reach, each cut down to one note and the steps that matter.

use self::Step::{BackUp, Meet, Purge, Restore, Save, SaveAtOnce};
use super::meet_two_of;
use super::stories::{path, with_shop};

const NOTE: &str = "List.md";
const START: &str = "buy some fresh milk; call the old bank; mend our garden gate";

/// Devices are numbered, and a text is given as its items.
enum Step {
    Save(usize, &'static str),
    /// Just after an arrival, from an editor that may not have loaded it.
    SaveAtOnce(usize, &'static str),
    Meet(usize, usize),
    Purge(usize),
    BackUp(usize),
    Restore(usize),
}

fn text(items: &str) -> String {
    let line = |item: &str| if item.starts_with('#') { format!("\n{item}\n") } else { format!("- {item}\n") };
    format!("# List\n{}", items.split("; ").map(line).collect::<String>())
}

#[track_caller]
fn ends_as(steps: &[Step], expected: &str) {
    let (mut devices, mut backup) = (with_shop::<3>(), None);
    for step in [Save(0, START), Meet(0, 1), Meet(0, 2)].iter().chain(steps) {
        match *step {
            Save(device, items) => devices[device].save(NOTE, &text(items)),
            SaveAtOnce(device, items) => devices[device].disk.save(&path(NOTE), text(items).into()),
            Meet(one, other) => meet_two_of(&mut devices, one, other),
            Purge(device) => drop(devices[device].replica().purge(&path(NOTE)).unwrap()),
            BackUp(device) => backup = Some(devices[device].disk.back_up()),
            Restore(device) => devices[device].disk.restore(backup.take().unwrap()),
        }
        devices.iter_mut().for_each(|device| assert!(device.refresh()));
    }
    (0..6).for_each(|turn| meet_two_of(&mut devices, turn % 3, (turn + 1) % 3));
    assert_eq!(devices.map(|device| device.text(NOTE)), [(); 3].map(|()| text(expected)));
}

const ADDED: &str = "buy some fresh milk; call the old bank; mend our garden gate; post two long letters";

#[test]
fn a_line_that_two_devices_added_is_edited_by_one() {
    const EDITED: &str = "buy some fresh milk; call the old bank; mend our garden gate; post two short letters";
    ends_as(&[Save(0, ADDED), Save(1, ADDED), Save(1, EDITED)], EDITED);
}

#[test]
fn a_line_that_two_devices_added_is_edited_by_a_third_that_met_one() {
    const EDITED: &str = "buy some fresh milk; call the old bank; mend our garden gate; post two short letters";
    ends_as(&[Save(0, ADDED), Save(1, ADDED), Meet(1, 2), Save(2, EDITED)], EDITED);
}

#[test]
fn a_line_that_two_devices_added_is_moved_by_one() {
    const MOVED: &str = "post two long letters; buy some fresh milk; call the old bank; mend our garden gate";
    ends_as(&[Save(0, ADDED), Save(1, ADDED), Save(0, MOVED)], MOVED);
}

#[test]
fn a_line_that_two_devices_added_comes_back_edited_from_an_old_buffer() {
    const OTHER: &str = "feed that grey cat; buy some fresh milk; call the old bank; mend our garden gate";
    const EDITED: &str = "buy some fresh milk; call the old bank; mend our garden gate; post two short letters";
    let steps = [
        Save(0, ADDED),
        Save(1, ADDED),
        Meet(0, 2),
        Save(2, START),
        Meet(0, 2),
        Save(2, OTHER),
        Meet(0, 2),
        Save(0, EDITED),
    ];
    ends_as(&steps, EDITED);
}

#[test]
fn a_line_that_two_devices_added_outlives_its_deletion_by_one() {
    ends_as(&[Save(0, ADDED), Save(1, ADDED), Save(0, START)], ADDED);
}

#[test]
fn a_line_that_two_devices_added_outlives_its_deletion_by_one_that_then_adds_a_like_line() {
    const LIKE: &str = "buy some fresh milk; call the old bank; mend our garden gate; post six long letters";
    ends_as(
        &[Save(0, ADDED), Save(1, ADDED), Save(1, START), Save(1, LIKE)],
        &format!("{ADDED}; post six long letters"),
    );
}

#[test]
fn a_section_that_two_devices_added_is_edited_by_each() {
    const SECTION: &str = "buy some fresh milk; ## Later; paint that shed door; post two long letters";
    let steps = [
        Save(0, SECTION),
        Save(1, SECTION),
        Save(0, "buy some fresh milk; ## Later; paint that barn door; post two long letters"),
        Save(1, "buy some fresh milk; ## Later; post two long letters; paint that shed door"),
    ];
    ends_as(&steps, "buy some fresh milk; ## Later; post two long letters; paint that barn door");
}

#[test]
fn a_line_that_two_devices_moved_alike_is_edited_by_one() {
    const MOVED: &str = "buy some fresh milk; mend our garden gate; call the old bank";
    const EDITED: &str = "buy some fresh milk; mend our big garden gate; call the old bank";
    ends_as(&[Save(0, MOVED), Save(1, MOVED), Save(0, EDITED)], EDITED);
}

#[test]
fn a_word_that_two_devices_changed_alike_is_changed_again_by_one() {
    const NEW: &str = "buy some fresh milk; call the new bank; mend our garden gate";
    const BIG: &str = "buy some fresh milk; call the big bank; mend our garden gate";
    ends_as(&[Save(0, NEW), Save(1, NEW), Save(1, BIG)], BIG);
}

#[test]
fn a_word_that_two_devices_changed_alike_outlives_its_undoing_by_one() {
    const NEW: &str = "buy some fresh milk; call the new bank; mend our garden gate";
    ends_as(&[Save(0, NEW), Save(1, NEW), Save(1, START)], NEW);
}

#[test]
fn one_line_is_moved_two_ways_and_its_neighbour_is_edited() {
    let steps = [
        Save(0, "mend our garden gate; buy some fresh milk; call the old bank"),
        Save(1, "buy some fresh milk; mend our garden gate; call the old bank"),
        Save(2, "buy some fresh milk; call the new bank; mend our garden gate"),
    ];
    ends_as(&steps, "mend our garden gate; buy some fresh milk; call the new bank");
}

#[test]
fn what_two_devices_added_in_one_place_keeps_its_order_while_they_type_on() {
    let steps = [
        Save(0, ADDED),
        Save(1, "buy some fresh milk; call the old bank; mend our garden gate; feed that grey cat"),
        Save(0, "buy some cold milk; call the old bank; mend our garden gate; post two long letters"),
    ];
    ends_as(
        &steps,
        "buy some cold milk; call the old bank; mend our garden gate; post two long letters; feed that grey cat",
    );
}

#[test]
fn an_old_buffer_repeats_one_arrival_and_lacks_another() {
    let steps = [
        Save(0, "buy some fresh milk; call the bank; mend our garden gate; post two long letters"),
        Meet(0, 1),
        SaveAtOnce(1, "feed that grey cat; buy some fresh milk; call the bank; mend our garden gate"),
    ];
    ends_as(
        &steps,
        "feed that grey cat; buy some fresh milk; call the bank; mend our garden gate; post two long letters",
    );
}

#[test]
fn an_old_buffer_edits_a_line_that_has_moved_since() {
    let steps = [
        Save(0, "mend our garden gate; buy some fresh milk; call the old bank; post two long letters"),
        Meet(0, 1),
        SaveAtOnce(1, "buy some fresh milk; call the old bank; mend our iron gate"),
    ];
    ends_as(&steps, "mend our iron gate; buy some fresh milk; call the old bank; post two long letters");
}

#[test]
fn an_old_buffer_is_saved_twice_across_two_arrivals() {
    let steps = [
        Save(0, ADDED),
        Meet(0, 1),
        SaveAtOnce(1, "feed that grey cat; buy some fresh milk; call the old bank; mend our garden gate"),
        Meet(0, 1),
        SaveAtOnce(1, "feed that grey cat; buy some cold milk; call the old bank; mend our garden gate"),
    ];
    ends_as(
        &steps,
        "feed that grey cat; buy some cold milk; call the old bank; mend our garden gate; post two long letters",
    );
}

#[test]
fn a_folder_is_restored_after_two_purges_at_once() {
    ends_as(&[BackUp(2), Save(0, ADDED), Purge(0), Purge(1), Meet(0, 1), Meet(0, 2), Restore(2)], ADDED);
}

#[test]
fn a_folder_is_restored_on_the_device_that_purged_a_line_which_two_had_added() {
    ends_as(&[Save(0, ADDED), Save(2, ADDED), Meet(0, 2), BackUp(2), Purge(2), Restore(2)], ADDED);
}

#[test]
fn a_restored_folder_is_edited_in_a_line_that_has_not_changed_since() {
    let steps = [
        BackUp(1),
        Save(0, ADDED),
        Meet(0, 1),
        Restore(1),
        Save(1, "buy some cold milk; call the old bank; mend our garden gate; post two long letters"),
    ];
    ends_as(&steps, "buy some cold milk; call the old bank; mend our garden gate; post two long letters");
}
