//! Single histories in which a note is purged while something else is unsent or undecided.

use fastrand::Rng;

use super::device::Device;
use super::meet_two_of;
use super::network::meet;
use super::old_texts::board;
use super::stories::{SHOP, path, with_shop};
use crate::conflict::ConflictKind;
use crate::note::{Document, Needle};
use crate::replica::Event;

fn secret() -> Needle {
    "hunter2".to_owned().try_into().unwrap()
}

fn holds_secret(device: &mut Device) -> bool {
    let notes = Vec::from_iter(device.replica().notes().map(|(id, _)| id));
    notes.into_iter().any(|id| secret().is_in_history(&Document::load(&device.store.document(id).unwrap()).unwrap()))
}

/// The laptop adds `lines`, and hours later an editor on the desktop saves a text without them.
fn with_dropped(lines: &str) -> [Device; 2] {
    let [mut desktop, mut laptop] = with_shop();
    laptop.save("Shop.md", &format!("{SHOP}{lines}"));
    laptop.meet(&mut desktop);
    desktop.clock.advance(4 * 3_600_000);
    desktop.save("Shop.md", &SHOP.replace("tea", "coffee"));
    desktop.meet(&mut laptop);
    assert_eq!(laptop.listed(), [ConflictKind::Dropped]);
    [desktop, laptop]
}

/// Each device gives `status` a value of its own.
fn with_disputed_status<const N: usize>(values: [&str; N]) -> [Device; N] {
    let mut devices = with_shop::<N>();
    for (device, value) in devices.iter_mut().zip(values) {
        device.save("Shop.md", &format!("---\nstatus: {value}\n---\n{SHOP}"));
        device.refresh();
    }
    let (first, others) = devices.split_first_mut().unwrap();
    others.iter_mut().for_each(|other| first.meet(other));
    devices
}

#[test]
fn a_note_is_not_purged_while_a_conflict_alone_holds_some_of_it() {
    for mut devices in [with_dropped("\nCloses at six.\n"), with_disputed_status(["open", "shut"])] {
        let desktop = &mut devices[0];
        let listed = desktop.replica().conflicts().unwrap();
        let refusal = desktop.replica().purge(&path("Shop.md")).unwrap_err().to_string();
        assert!(refusal.contains("Shop.md has an open conflict"), "{refusal}");
        assert_eq!(desktop.replica().conflicts().unwrap(), listed);
        desktop.keep(1);
        desktop.replica().purge(&path("Shop.md")).unwrap();
    }
}

#[test]
fn a_conflict_whose_versions_all_show_does_not_stop_a_purge() {
    let [mut desktop, mut laptop] = with_shop();
    desktop.save("Shop.md", &SHOP.replace("nine", "ten"));
    laptop.save("Shop.md", &SHOP.replace("nine", "noon"));
    desktop.meet(&mut laptop);
    let text = desktop.text("Shop.md");
    desktop.replica().purge(&path("Shop.md")).unwrap();
    assert_eq!((desktop.text("Shop.md"), desktop.listed()), (text, vec![]));
}

#[test]
fn dropped_lines_can_be_brought_back_after_a_text_among_them_is_purged() {
    for both_purge in [false, true] {
        let [mut desktop, mut laptop] = with_dropped("\nThe key is hunter2.\n\nCloses at six.\n");
        for device in [&mut desktop, &mut laptop].into_iter().take(1 + usize::from(both_purge)) {
            device.replica().purge_text(&secret(), false).unwrap();
        }
        (0..2).for_each(|_| desktop.meet(&mut laptop));
        assert!(!holds_secret(&mut desktop) && !holds_secret(&mut laptop));
        laptop.keep(1);
        assert_eq!(laptop.text("Shop.md"), SHOP.replace("tea", "coffee") + "\nThe key is .\n\nCloses at six.\n");
    }
}

#[test]
fn every_value_of_a_disputed_property_stays_listed_when_a_text_is_purged() {
    let [mut desktop, ..] = with_disputed_status(["open hunter2", "shut hunter2", "sold"]);
    desktop.replica().purge_text(&secret(), false).unwrap();
    let listed = format!("{:?}", desktop.replica().conflicts().unwrap());
    assert!(["open", "shut", "sold"].iter().all(|value| listed.contains(value)), "{listed}");
    assert!(!holds_secret(&mut desktop));
}

#[test]
fn dropped_cards_can_be_brought_back_after_a_text_is_purged_from_their_canvas() {
    let [mut desktop, mut laptop] = with_shop();
    for cards in [&["tea hunter2"][..], &["tea hunter2", "loan"]] {
        laptop.save("Board.canvas", &board(cards));
        laptop.refresh();
        assert!(meet([&mut laptop, &mut desktop]));
    }
    desktop.save("Board.canvas", &board(&["tea hunter2", "jam"]));
    desktop.refresh();
    assert!(desktop.replica().purge(&path("Board.canvas")).is_err());
    desktop.replica().purge_text(&secret(), false).unwrap();
    desktop.keep(1);
    let text = desktop.text("Board.canvas");
    assert!(text.contains("loan") && text.contains("jam") && !text.contains("hunter2"), "{text}");
    assert!(!holds_secret(&mut desktop));
}

#[test]
fn a_purge_keeps_the_edit_that_a_peer_had_not_sent() {
    let [mut desktop, mut laptop] = with_shop();
    desktop.save("Shop.md", &format!("{SHOP}Password: hunter2\n"));
    desktop.meet(&mut laptop);
    laptop.save("Shop.md", &format!("{}Password: hunter2\n", SHOP.replace("tea", "coffee")));
    desktop.save("Shop.md", SHOP);
    desktop.refresh();
    desktop.replica().purge(&path("Shop.md")).unwrap();
    desktop.meet(&mut laptop);
    for device in [&mut desktop, &mut laptop] {
        assert_eq!(device.text("Shop.md"), SHOP.replace("tea", "coffee"));
        let id = device.replica().notes().next().unwrap().0;
        let history = Document::load(&device.store.document(id).unwrap()).unwrap();
        assert!(!history.changes().iter().flat_map(|change| change.lines()).any(|line| line.contains("hunter2")));
    }
}

#[test]
fn a_text_that_a_peer_purged_goes_although_the_process_ends_before_the_transfer_does() {
    let [mut desktop, mut laptop] = with_shop();
    desktop.save("Shop.md", &format!("{SHOP}Password: hunter2\n"));
    desktop.meet(&mut laptop);
    laptop.save("Unsent.md", "It is hunter2 for now.\n");
    laptop.refresh();
    desktop.replica().purge_text(&"hunter2".to_owned().try_into().unwrap(), false).unwrap();
    let id = desktop.replica().notes().next().unwrap().0;
    laptop.replica().receive(&[desktop.replica().update_for(id, None).unwrap().unwrap()]).unwrap();
    laptop.stop();
    laptop.refresh();
    assert!(laptop.files().values().all(|text| !text.contains("hunter2")), "{:?}", laptop.files());

    // The text stays in the store until the event has been handled, and no longer.
    let events = std::iter::from_fn(|| laptop.replica().poll());
    assert_eq!(events.filter(|event| matches!(event, Event::TextPurged(_))).count(), 1);
    assert_eq!(laptop.store.ledger().unwrap().texts_to_purge, []);
}

#[test]
fn a_purge_does_not_decide_a_property_conflict_that_it_never_saw() {
    let [mut desktop, mut laptop, mut server] = with_shop();
    desktop.save("Shop.md", &format!("---\nstatus: open\n---\n{SHOP}"));
    desktop.meet(&mut server);
    laptop.save("Shop.md", &format!("---\nstatus: shut\n---\n{SHOP}"));
    laptop.meet(&mut server);
    desktop.replica().purge(&path("Shop.md")).unwrap();
    desktop.meet(&mut server);
    let versions = desktop.replica().conflicts().unwrap().remove(0).versions;
    assert_eq!([&*versions[0].text, &*versions[1].text], ["status: open", "status: shut"]);
}

#[test]
fn a_listed_property_value_outlives_a_second_purge_that_never_saw_it() {
    for [first, second] in [["open", "shut"], ["shut", "open"]] {
        let [mut desktop, mut laptop, mut server] = with_shop();
        desktop.save("Shop.md", &format!("---\nstatus: {first}\n---\n{SHOP}"));
        desktop.meet(&mut server);
        laptop.save("Shop.md", &format!("---\nstatus: {second}\n---\n{SHOP}"));
        laptop.refresh();
        desktop.replica().purge(&path("Shop.md")).unwrap();
        desktop.meet(&mut server);
        laptop.meet(&mut server);
        desktop.replica().purge(&path("Shop.md")).unwrap();
        desktop.meet(&mut laptop);
        let versions = desktop.replica().conflicts().unwrap().remove(0).versions;
        let listed = std::collections::BTreeSet::from_iter(versions.iter().map(|version| &*version.text));
        assert_eq!(listed, ["status: open", "status: shut"].into());
    }
}

#[test]
fn a_purged_note_leaves_no_history_and_no_copy_in_a_namesake_that_took_it_in_meanwhile() {
    // Which of two namesakes takes in the other follows from their ids, so each device gets each part.
    for [purger, writer, merger] in [[0, 1, 2], [1, 0, 2], [0, 2, 1], [2, 0, 1], [1, 2, 0], [2, 1, 0]] {
        let mut devices = with_shop::<3>();
        devices[purger].save("Daily.md", "# Today\n- walked the dog\n- the key is hunter2\n");
        meet_two_of(&mut devices, purger, merger);
        devices[purger].save("Daily.md", "# Today\n- walked the dog\n");
        devices[purger].refresh();
        devices[purger].replica().purge(&path("Daily.md")).unwrap();
        devices[writer].save("Daily.md", "# Today\n- paid the rent\n");
        meet_two_of(&mut devices, writer, merger);
        (0..6).for_each(|turn| meet_two_of(&mut devices, turn % 3, (turn + 1) % 3));
        let all: String = devices[0].files().into_values().collect();
        assert_eq!(["dog", "rent", "hunter2"].map(|word| all.matches(word).count()), [1, 1, 0], "{all}");
        assert!(!devices.iter_mut().any(holds_secret));
    }
}

#[test]
fn two_purges_at_once_merge_as_two_edits_do() {
    let [mut desktop, mut laptop] = with_shop();
    desktop.save("Shop.md", &format!("{SHOP}Password: hunter2\n"));
    desktop.meet(&mut laptop);
    desktop.save("Shop.md", &SHOP.replace("nine", "ten"));
    laptop.save("Shop.md", &format!("{}Password: hunter2\n", SHOP.replace("tea", "coffee")));
    for device in [&mut desktop, &mut laptop] {
        device.refresh();
        device.replica().purge(&path("Shop.md")).unwrap();
    }
    (0..2).for_each(|_| desktop.meet(&mut laptop));
    for device in [&mut desktop, &mut laptop] {
        assert_eq!(device.text("Shop.md"), SHOP.replace("nine", "ten").replace("tea", "coffee"));
    }
}

#[test]
fn a_history_of_many_parts_is_read_whole_and_leaves_none_behind_when_purged() {
    let [mut desktop, mut laptop] = with_shop();
    let mut rng = Rng::with_seed(1);
    let noise: String = (0..10_000).map(|_| format!("{:x}\n", rng.u128(..))).collect();
    for text in [&noise, SHOP] {
        desktop.save("Shop.md", text);
        desktop.refresh();
        desktop.stop();
        desktop.meet(&mut laptop);
        assert_eq!(laptop.text("Shop.md"), text);
    }
    let parts = |device: &Device| device.store.0.query_row("SELECT count(*) FROM documents", [], |row| row.get(0));
    assert!(parts(&desktop).is_ok_and(|parts: u32| parts > 2));
    desktop.replica().purge(&path("Shop.md")).unwrap();
    assert_eq!(parts(&desktop), Ok(1));
}
