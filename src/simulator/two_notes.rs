//! Single histories in which a merge has to do with more than the text of one note.

use super::device::Device;
use super::stories::{SHOP, path, with_shop};
use super::{meet_two_of, pair};
use crate::conflict::ConflictKind;
use crate::replica::{Decision, Moment, Past};
use crate::report::Action;

const ROOF: &str = "The shed roof leaks above the workbench whenever a storm comes in from the west.\n";

/// Both devices have these files, and then each saves its own list of files, one after another.
fn after(shared: &[(&str, &str)], saves: [&[(&str, &str)]; 2]) -> Device {
    let mut both = with_shop::<2>();
    shared.iter().for_each(|(name, text)| both[0].save(name, text));
    let [desktop, laptop] = &mut both;
    desktop.meet(laptop);
    for (device, saves) in both.iter_mut().zip(saves) {
        for (name, text) in saves {
            device.save(name, text);
            device.refresh();
        }
    }
    let [mut desktop, mut laptop] = both;
    (0..3).for_each(|_| desktop.meet(&mut laptop));
    assert_eq!(desktop.files(), laptop.files());
    desktop
}

fn kinds(device: &mut Device) -> Vec<ConflictKind> {
    device.replica().conflicts().unwrap().iter().map(|conflict| conflict.kind).collect()
}

#[test]
fn an_edit_of_a_dozen_words_goes_along_unless_a_third_note_has_them_too() {
    let (inbox, edited) = (format!("# Inbox\n\n{ROOF}"), ROOF.replace("west", "north"));
    let saves: [&[_]; 2] =
        [&[("Inbox.md", "# Inbox\n"), ("Shed.md", ROOF)], &[("Inbox.md", &inbox.replace("west", "north"))]];
    let mut device = after(&[("Inbox.md", &inbox)], saves);
    assert_eq!((device.text("Shed.md"), kinds(&mut device)), (edited.clone(), vec![]));

    let mut device = after(&[("Inbox.md", &inbox), ("Templates/Repair.md", ROOF)], saves);
    let conflict = device.replica().conflicts().unwrap().remove(0);
    assert_eq!((device.text("Shed.md"), conflict.versions[2].carries_to.as_deref()), (ROOF.into(), Some("Shed.md")));
    device.replica().resolve(&conflict.id, &Decision::Keep(3)).unwrap();
    assert_eq!((device.text("Shed.md"), device.text("Inbox.md")), (edited, "# Inbox\n".into()));
}

#[test]
fn an_edit_goes_along_to_the_place_of_text_that_left_with_an_edit_of_its_own() {
    const GATE: &str = "Our garden gate needs two new hinges and some green paint before next winter.\n";
    let note = |text: &str| format!("# Jobs\n\nFor the weekend.\n\n{text}").trim_end().to_owned() + "\n";
    let [roof, gate, empty] = [ROOF, GATE, ""].map(note);
    let [mended_roof, mended_gate] = [roof.replace("west", "north"), gate.replace("green", "blue")];
    // Notes are looked at in the order of their ids, so one of these has the edit that must wait come first.
    for [first, second] in [["A.md", "B.md"], ["B.md", "A.md"]] {
        let filed = [(first, &*empty), (second, &roof), ("C.md", &gate)];
        let mut device =
            after(&[(first, &roof), (second, &gate)], [&filed, &[(first, &mended_roof), (second, &mended_gate)]]);
        assert_eq!(device.replica().conflicts().unwrap(), []);
        assert_eq!([first, second, "C.md"].map(|name| device.text(name)), [&*empty, &mended_roof, &mended_gate]);
    }
}

#[test]
fn a_note_that_was_merged_into_two_others_stands_once() {
    let days = ["Walked the dog.\n", "Paid the rent.\n", "Called the bank.\n"];
    // Which note takes in which follows from their ids, so each device gets each part.
    for [renamer, third, second] in [[0, 1, 2], [0, 2, 1], [1, 0, 2], [1, 2, 0], [2, 0, 1], [2, 1, 0]] {
        let mut devices = with_shop::<5>();
        (0..3).for_each(|device| devices[device].save("Daily.md", days[device]));
        meet_two_of(&mut devices, renamer, 3);
        meet_two_of(&mut devices, third, 4);
        let file = devices[renamer].disk.contents().files.remove(&path("Daily.md")).unwrap();
        devices[renamer].disk.contents().files.insert(path("Walks.md"), file);
        devices[renamer].refresh();
        meet_two_of(&mut devices, third, 3);
        meet_two_of(&mut devices, second, 4);
        meet_two_of(&mut devices, renamer, 3);
        (0..10).for_each(|turn| meet_two_of(&mut devices, turn % 5, (turn + 1) % 5));
        let all: String = devices[0].files().into_values().collect();
        assert_eq!(days.map(|day| all.matches(day).count()), [1; 3], "{all}");
    }
}

#[test]
fn a_renamed_note_does_not_stand_beside_the_namesake_that_arrives_with_its_text() {
    // Which note takes in which follows from their ids, so each device gets each part.
    for [renamer, writer] in [[0, 1], [1, 0]] {
        let mut devices = with_shop::<3>();
        devices[renamer].save("Daily.md", "Walked the dog.\n");
        devices[writer].save("Daily.md", "Paid the rent.\n");
        for other in [renamer, writer] {
            let [other, merger] = pair(&mut devices, other, 2);
            other.meet(merger);
        }
        let [renamer, merger] = pair(&mut devices, renamer, 2);
        let file = renamer.disk.contents().files.remove(&path("Daily.md")).unwrap();
        renamer.disk.contents().files.insert(path("Walks.md"), file);
        renamer.refresh();
        let living = merger.replica().notes().filter(|(_, note)| note.state.is_alive()).map(|(id, _)| id);
        let updates =
            Vec::from_iter(living).into_iter().filter_map(|id| merger.replica().update_for(id, None).unwrap());
        renamer.replica().receive(&Vec::from_iter(updates)).unwrap();
        renamer.refresh();
        let all: String = renamer.files().into_values().collect();
        assert_eq!(["dog", "rent"].map(|word| all.matches(word).count()), [1, 1], "{all}");
    }
}

#[test]
fn a_restored_file_is_the_note_that_has_had_to_give_up_its_name_since() {
    // Which note keeps the name may follow from their ids, so each has been in the backup.
    for restorer in 0..2 {
        let mut devices = with_shop::<2>();
        devices[0].save("Untitled.md", "Walked the dog.\n");
        devices[1].save("Untitled.md", "Paid the rent.\n");
        devices.iter_mut().for_each(|device| assert!(device.refresh()));
        let backup = devices[restorer].disk.back_up();
        let [device, other] = pair(&mut devices, restorer, 1 - restorer);
        device.save("Untitled.md", &(device.text("Untitled.md") + "And then it rained.\n"));
        device.meet(other);
        let files = device.files();
        device.disk.restore(backup);
        device.meet(other);
        assert_eq!(device.files(), files);
    }
}

#[test]
fn a_line_that_was_cleared_out_of_every_note_has_not_moved_to_a_new_one() {
    let note = |title: &str, line: &str| format!("# {title}\n\n{line}");
    let saves: [&[_]; 2] = [
        &[("Ida.md", "# Ida\n"), ("Tom.md", "# Tom\n"), ("Li.md", &note("Li", ROOF))],
        &[("Ida.md", &note("Ida", &ROOF.replace("west", "north")))],
    ];
    let device = after(&[("Ida.md", &note("Ida", ROOF)), ("Tom.md", &note("Tom", ROOF))], saves);
    assert!(device.text("Ida.md").contains("north") && device.text("Li.md") == note("Li", ROOF));
}

#[test]
fn an_edit_is_not_carried_out_of_a_private_span_or_into_a_conversation() {
    let private = |text: &str| format!("# Inbox\n\n<private>\nKeys.\n{text}</private>\n");
    let quoted = format!("---\ntype: captured-session\n---\n{ROOF}");
    for [before, removed, target] in
        [[&private(ROOF), &private(""), ROOF], [&format!("# Inbox\n\n{ROOF}"), "# Inbox\n", &quoted]]
    {
        let saves: [&[_]; 2] =
            [&[("Inbox.md", removed), ("Shed.md", target)], &[("Inbox.md", &before.replace("west", "north"))]];
        let mut device = after(&[("Inbox.md", before)], saves);
        assert_eq!(
            (device.text("Shed.md").as_str(), device.replica().conflicts().unwrap()[0].versions.len()),
            (target, 2)
        );
    }
}

#[test]
fn a_passage_that_both_devices_filed_in_one_note_and_left_unlike_is_listed_there() {
    let wrapped = ROOF.replace(" whenever", "\nwhenever");
    for [was, one, other] in [
        [ROOF, ROOF, &format!("Call Tom. {ROOF}")],
        [&wrapped, &wrapped.replace("west", "north"), &ROOF.replace("shed", "barn")],
        ["## Полить розы\n", "## Полить красные розы\n", "## Полить **розы**\n"],
    ] {
        let shed = |passage: &str| format!("# Shed\n\n{passage}");
        let inbox = format!("# Inbox\n\n{was}");
        let saves: [&[_]; 2] = [
            &[("Inbox.md", "# Inbox\n"), ("Shed.md", &shed(one))],
            &[("Inbox.md", "# Inbox\n"), ("Shed.md", &shed(other))],
        ];
        for (keep, kept) in [(1, one), (2, other)] {
            let mut device = after(&[("Inbox.md", &inbox), ("Shed.md", "# Shed\n")], saves);
            let [conflict] = &device.replica().conflicts().unwrap()[..] else { panic!("{:?}", device.files()) };
            device.replica().resolve(&conflict.id, &Decision::Keep(keep)).unwrap();
            assert_eq!((device.text("Shed.md"), kinds(&mut device)), (shed(kept), vec![]));
        }
    }
}

#[test]
fn a_step_that_both_devices_filed_and_left_unlike_is_listed_though_the_merge_gave_it_another_number() {
    let note = |title: &str, steps: &str| format!("# {title}\n\n1. Fetch the ladder.\n{steps}");
    let [was, edited] = [ROOF, &ROOF.replace("west", "north")].map(|step| note("Shed", &format!("2. {step}")));
    let (inbox, empty) = (format!("# Inbox\n\n1. {ROOF}"), ("Inbox.md", "# Inbox\n"));
    for (keep, kept) in [(1, &was), (2, &edited)] {
        let saves: [&[_]; 2] = [&[empty, ("Shed.md", &was)], &[empty, ("Shed.md", &edited)]];
        let mut device = after(&[("Inbox.md", &inbox), ("Shed.md", &note("Shed", ""))], saves);
        let [conflict] = &device.replica().conflicts().unwrap()[..] else { panic!("{:?}", device.files()) };
        device.replica().resolve(&conflict.id, &Decision::Keep(keep)).unwrap();
        assert_eq!((&device.text("Shed.md"), kinds(&mut device)), (kept, vec![]));
    }
}

#[test]
fn a_table_that_both_devices_filed_in_one_note_and_left_unlike_is_listed_whole() {
    let table = |rows: &[&str]| format!("| Job | Who |\n|---|---|\n| {} |\n", rows.join(" |\n| "));
    let (was, older) = (table(&["dust | Ida", "mop | Tom", "rake | Ann"]), table(&["cook | Leo"]));
    let (inbox, shed) = (format!("# Inbox\n\n{was}"), |new: &str| format!("# Shed\n\n{older}\n## New\n{new}"));
    for other in [table(&["mop | Tom", "dust | Ida", "rake | Ann"]), was.replace("Tom", "Tom too")] {
        let saves: [&[_]; 2] = [
            &[("Inbox.md", "# Inbox\n"), ("Shed.md", &shed(&format!("\n{was}")))],
            &[("Inbox.md", "# Inbox\n"), ("Shed.md", &shed(&format!("\n{other}")))],
        ];
        for (keep, kept) in [(1, &was), (2, &other)] {
            let mut device = after(&[("Inbox.md", &inbox), ("Shed.md", &shed(""))], saves);
            let [conflict] = &device.replica().conflicts().unwrap()[..] else { panic!("{:?}", device.files()) };
            device.replica().resolve(&conflict.id, &Decision::Keep(keep)).unwrap();
            assert_eq!((device.text("Shed.md"), kinds(&mut device)), (shed(&format!("\n{kept}")), vec![]));
        }
    }
}

#[test]
fn a_short_line_that_both_devices_filed_in_two_places_of_one_note_is_listed() {
    let shed = |tools: &str, seeds: &str| format!("# Shed\n\nTools.\n\n{tools}Seeds.\n\n{seeds}End.\n");
    let (line, empty) = ("Ask Tom first.\n\n", ("Inbox.md", "# Inbox\n"));
    let saves: [&[_]; 2] = [&[empty, ("Shed.md", &shed(line, ""))], &[empty, ("Shed.md", &shed("", line))]];
    let mut device = after(&[("Inbox.md", "# Inbox\n\nAsk Tom first.\n"), ("Shed.md", &shed("", ""))], saves);
    let [conflict] = &device.replica().conflicts().unwrap()[..] else { panic!("{:?}", device.files()) };
    device.replica().resolve(&conflict.id, &Decision::Keep(1)).unwrap();
    assert_eq!(device.text("Shed.md"), shed(line, ""));
}

#[test]
fn a_heading_that_both_devices_filed_is_listed_though_an_edited_paragraph_has_its_words() {
    let inbox = |text: &str, heading: &str| format!("# Inbox\n\n{text} core plugins are off at first.\n{heading}");
    let shed = |heading: &str| format!("# Shed\n\n## {heading}\n");
    let saves: [&[_]; 2] = [
        &[("Inbox.md", &*inbox("Most", "")), ("Shed.md", &shed("All plugins"))],
        &[("Inbox.md", &inbox("Some", "")), ("Shed.md", &shed("All core plugins"))],
    ];
    let mut device = after(&[("Inbox.md", &inbox("Some", "\n## All core plugins\n")), ("Shed.md", "# Shed\n")], saves);
    assert_eq!(kinds(&mut device), [ConflictKind::Line]);
}

#[test]
fn like_tasks_beside_one_that_both_devices_rolled_over_are_no_conflict() {
    let today = |own: &str| format!("# Today\n- Call Anna today\n- Call {own} today\n");
    let saves: [&[_]; 2] = [
        &[("Monday.md", "# Monday\n"), ("Today.md", &today("Tom"))],
        &[("Monday.md", "# Monday\n"), ("Today.md", &today("Ida"))],
    ];
    let mut device = after(&[("Monday.md", "# Monday\n- Call Anna today\n"), ("Today.md", "# Today\n")], saves);
    assert_eq!((device.text("Today.md"), kinds(&mut device)), (today("Tom today\n- Call Ida"), vec![]));
}

#[test]
fn a_rescue_stays_listed_while_a_line_shows_in_both_its_forms() {
    let [mut desktop, mut laptop] = with_shop();
    laptop.save("Shop.md", &format!("{}\nShut on Mondays.\n", SHOP.replace("nine", "ten")));
    laptop.meet(&mut desktop);
    desktop.disk.save(&path("Shop.md"), SHOP.replace("nine", "six").into());
    for (old, new, listed) in [("", "", 1), ("Mondays", "Sundays", 1), ("Opens at six.\n", "", 0)] {
        desktop.refresh();
        desktop.save("Shop.md", &desktop.text("Shop.md").replace(old, new));
        desktop.refresh();
        assert_eq!(kinds(&mut desktop).len(), listed, "{}", desktop.text("Shop.md"));
    }
}

/// Both devices show a line that arrived and the one that an old buffer had in its place. Each then edits the note.
fn after_a_rescue([arrived, typed]: [&str; 2], edits: [(&str, &str); 2]) -> Device {
    let [mut desktop, mut laptop] = with_shop();
    let shop = |line: &str| SHOP.replace("Opens at nine.\n", line);
    laptop.save("Shop.md", &format!("{}\nShut on Mondays.\n", shop(arrived)));
    laptop.meet(&mut desktop);
    desktop.disk.save(&path("Shop.md"), shop(typed).into());
    desktop.meet(&mut laptop);
    let both = desktop.text("Shop.md");
    assert!(both.contains(arrived) && both.contains(typed), "{both}");
    for (device, (old, new)) in [&mut desktop, &mut laptop].into_iter().zip(edits) {
        device.save("Shop.md", &both.replace(old, new));
    }
    desktop.meet(&mut laptop);
    desktop
}

#[test]
fn two_devices_that_each_delete_another_form_of_a_rescued_line_lose_neither() {
    for forms in [["Opens at six.\n", "Opens at ten.\n"], ["Opens at six or ten.\n", "Opens at ten.\n"]] {
        let mut device = after_a_rescue(forms, forms.map(|form| (form, "")));
        let [conflict] = &device.replica().conflicts().unwrap()[..] else { panic!("{:?}", device.files()) };
        let mut versions = Vec::from_iter(conflict.versions.iter().map(|version| version.text.clone() + "\n"));
        versions.sort();
        assert_eq!(versions, forms);
    }
}

#[test]
fn an_edit_of_one_form_of_a_rescued_line_is_no_deletion_of_it() {
    let device =
        after_a_rescue(["Opens at six.\n", "Opens at ten.\n"], [("Opens at six.\n", ""), ("ten", "ten sharp")]);
    assert_eq!(device.text("Shop.md"), format!("{}\nShut on Mondays.\n", SHOP.replace("nine", "ten sharp")));
}

#[test]
fn two_documents_that_only_share_a_name_stay_two() {
    let clipping = |site: &str| format!("---\nsource: https://{site}.example\n---\n## Install\n\nGet {site}.\n");
    let clippings = ("Start.md", [clipping("kiln"), clipping("loom")]);
    let fresh =
        ["Untitled.md", "Без названия 1.md", "未命名.md"].map(|name| (name, ["Tea.\n".into(), "Bikes.\n".into()]));
    for (name, [one, other]) in fresh.into_iter().chain([clippings]) {
        let mut device = after(&[], [&[(name, &one)], &[(name, &other)]]);
        assert!([&one, &other].iter().all(|text| device.files().values().any(|file| file == *text)), "{name}");
        assert_eq!(kinds(&mut device), [ConflictKind::Name]);
    }
}

#[test]
fn each_embed_shows_the_picture_that_its_device_pasted() {
    let pasted = |caption: &str| format!("{SHOP}\n{caption}\n![[image.png]]\n");
    let device = after(
        &[],
        [
            &[("image.png", "\0Boiler"), ("Shop.md", &pasted("Boiler"))],
            &[("image.png", "\0Car"), ("Shop.md", &pasted("Car"))],
        ],
    );
    for caption in ["Boiler", "Car"] {
        let text = device.text("Shop.md");
        let (name, _) = text.split_once(&format!("{caption}\n![[")).unwrap().1.split_once("]]").unwrap();
        assert_eq!(device.text(name), format!("\0{caption}"), "{text}");
    }
}

#[test]
fn each_link_leads_to_the_untitled_note_that_its_device_made() {
    let linked = format!("{SHOP}\nSee [[Untitled]] for more.\n");
    let device = after(
        &[],
        [&[("Untitled.md", "Tea.\n"), ("Shop.md", &linked)], &[("Untitled.md", "Bikes.\n"), ("Shop.md", &linked)]],
    );
    let text = device.text("Shop.md");
    let names = text.split("[[").skip(1).filter_map(|link| Some(link.split_once("]]")?.0));
    let mut linked_texts = Vec::from_iter(names.map(|name| device.text(&format!("{name}.md"))));
    linked_texts.sort_unstable();
    assert_eq!(linked_texts, ["Bikes.\n", "Tea.\n"], "{text}");
}

#[test]
fn an_unused_daily_note_is_not_renamed_to_the_next_days() {
    const DAY: &str = "## Habits\n\n- [ ] Run in the park\n- [ ] Read ten pages\n";
    let [mut desktop, mut laptop] = with_shop();
    desktop.save("2026-03-02.md", DAY);
    desktop.meet(&mut laptop);
    laptop.save("2026-03-02.md", &DAY.replace("[ ] Run", "[x] Run"));
    desktop.disk.contents().files.remove("2026-03-02.md");
    desktop.save("2026-03-03.md", DAY);
    (0..2).for_each(|_| desktop.meet(&mut laptop));
    assert!(desktop.text("2026-03-02.md").contains("[x] Run") && desktop.text("2026-03-03.md") == DAY);
}

#[test]
fn a_merge_is_one_small_version_and_each_save_is_compared_with_its_own_parent() {
    let [tea, hour] = [SHOP.replace("tea", "coffee"), SHOP.replace("nine", "ten")];
    let mut device = after(&[], [&[("Shop.md", &tea)], &[("Shop.md", &hour)]]);
    let log = device.replica().history().log(Some(&path("Shop.md")), 9).unwrap();
    assert_eq!(
        Vec::from_iter(log.iter().map(|it| it.action)),
        [Action::Merged, Action::Edited, Action::Edited, Action::Created]
    );
    let mut text = |moment| match device.replica().history().show(&path("Shop.md"), &moment).unwrap() {
        Past::Text(text) => text,
        Past::Blob(_) => unreachable!(),
    };
    assert_eq!(text(Moment::Change(log[0].id.clone())), tea.replace("nine", "ten"));
    assert_eq!([0, 1].map(|at| text(Moment::Before(log[at].id.clone()))), [SHOP; 2]);
}

#[test]
fn keeping_both_lines_leaves_each_its_author() {
    let mut device =
        after(&[], [&[("Shop.md", &SHOP.replace("nine", "ten"))], &[("Shop.md", &SHOP.replace("nine", "six"))]]);
    let conflict = device.replica().conflicts().unwrap().remove(0);
    device.replica().resolve(&conflict.id, &Decision::Accept).unwrap();
    let lines = device.replica().history().blame(&path("Shop.md")).unwrap();
    assert_eq!(Vec::from_iter(lines[4..].iter().map(|line| &*line.writers[0].device)), ["device0", "device1"]);
}

#[test]
fn an_edit_goes_along_though_another_was_carried_into_the_line_that_took_its_place() {
    const GATE: &str = "Our garden gate needs fresh green paint on both sides before any frost sets in.\n";
    let note = |title: &str, line: &str| format!("# {title}\n\n{line}");
    let [mut desktop, mut laptop, mut server] = with_shop();
    desktop.save("Inbox.md", &note("Inbox", ROOF));
    desktop.save("Yard.md", &note("Yard", GATE));
    [&mut laptop, &mut server].into_iter().for_each(|other| desktop.meet(other));
    desktop.clock.advance(3_600_000);
    for (name, line) in [("Yard", ""), ("Inbox", GATE), ("Shed", ROOF)] {
        desktop.save(&format!("{name}.md"), &note(name, line));
    }
    let [gate, roof] = [GATE.replace("green", "blue"), ROOF.replace("west", "north")];
    laptop.save("Yard.md", &note("Yard", &gate));
    server.save("Inbox.md", &note("Inbox", &roof));
    [&mut laptop, &mut server].into_iter().for_each(|other| desktop.meet(other));
    assert_eq!([desktop.text("Inbox.md"), desktop.text("Shed.md")], [note("Inbox", &gate), note("Shed", &roof)]);
}

#[test]
fn a_paragraph_that_a_third_device_joined_to_a_moved_one_does_not_go_along() {
    let inbox = format!("# Inbox\n\nTom called.\n\n{ROOF}");
    let [filed, edited, joined] =
        [inbox.replace(ROOF, "Buy more milk.\n"), inbox.replace("west", "north"), inbox.replace(".\n\n", ". ")];
    let saves: [&[_]; 3] =
        [&[("Inbox.md", &*filed), ("Shed.md", ROOF)], &[("Inbox.md", &edited)], &[("Inbox.md", &joined)]];
    for order in [[0, 1, 2], [0, 2, 1], [1, 0, 2], [1, 2, 0], [2, 0, 1], [2, 1, 0]] {
        let mut devices = with_shop::<3>();
        devices[0].save("Inbox.md", &inbox);
        (1..3).for_each(|other| meet_two_of(&mut devices, 0, other));
        for (turn, (device, files)) in (1..).zip(devices.iter_mut().zip(order.map(|at| saves[at]))) {
            device.clock.advance(turn * 3_600_000);
            files.iter().for_each(|(name, text)| device.save(name, text));
            device.refresh();
        }
        // The device that filed the text is heard of last, so all three saves are merged before any edit is carried.
        let [filer, editor, joiner] = [0, 1, 2].map(|save| order.iter().position(|it| *it == save).unwrap());
        for (one, other) in [(editor, joiner), (joiner, filer), (filer, editor)] {
            meet_two_of(&mut devices, one, other);
        }
        let [inbox, shed] = ["Inbox.md", "Shed.md"].map(|name| devices[0].text(name));
        assert!(inbox.contains("Tom called.") && !shed.contains("Tom"), "{order:?}\n{inbox}\n{shed}");
        assert!(shed.contains("north") || (inbox.contains("north") && !kinds(&mut devices[0]).is_empty()));
    }
}
