//! Single histories in which an old text meets a newer note: idle editors, rebuilt stores and restored folders.

use super::device::Device;
use super::network::meet;
use super::stories::{SHOP, path, with_shop};
use crate::conflict::ConflictKind;

impl Device {
    /// Saves at once, where [`Self::save`] first lets the time for a stale save pass.
    fn type_in(&mut self, text: &str) {
        self.clock.advance(300);
        self.disk.save(&path("Shop.md"), text.into());
        self.refresh();
    }

    fn listed(&mut self) -> Vec<ConflictKind> {
        self.replica().conflicts().unwrap().iter().map(|conflict| conflict.kind).collect()
    }
}

fn tasks(count: usize) -> String {
    (0..count).fold(SHOP.to_owned(), |text, number| format!("{text}- [ ] Task {number}\n"))
}

#[test]
fn two_editors_that_never_reload_lose_and_double_no_task() {
    for pause in [0, 1500, 4500] {
        let (mut both, mut buffers, mut expected) = (with_shop::<2>(), [SHOP; 2].map(str::to_owned), Vec::new());
        for turn in 0..40 {
            let task = format!("- [ ] Task {} of list {}", turn / 2, turn % 2);
            buffers[turn % 2] += &format!("{task}\n");
            expected.push(task);
            both[turn % 2].type_in(&buffers[turn % 2]);
            both[0].clock.advance(pause);
            assert!(meet(both.each_mut()));
        }
        let [desktop, laptop] = &mut both;
        desktop.meet(laptop);
        let text = desktop.text("Shop.md");
        let mut kept: Vec<&str> = text.strip_prefix(SHOP).unwrap().lines().collect();
        kept.sort_unstable();
        expected.sort_unstable();
        assert_eq!(kept, expected, "with {pause} ms between saves");
        assert_eq!(laptop.text("Shop.md"), text);
    }
}

#[test]
fn a_buffer_from_any_point_of_a_long_stream_of_arrivals_reverts_none() {
    for loaded in [0, 3, 60] {
        let [mut desktop, mut laptop] = with_shop();
        for count in 1..=70 {
            laptop.type_in(&tasks(count));
            assert!(meet([&mut laptop, &mut desktop]));
        }
        desktop.type_in(&tasks(loaded).replace("tea", "coffee"));
        desktop.meet(&mut laptop);
        assert_eq!(laptop.text("Shop.md"), tasks(70).replace("tea", "coffee"));
        assert_eq!(laptop.listed(), [ConflictKind::Rescue]);
    }
}

#[test]
fn a_second_editor_is_known_to_be_stale_after_the_first_has_saved() {
    let [mut desktop, mut laptop] = with_shop();
    laptop.save("Shop.md", &tasks(1));
    laptop.meet(&mut desktop);
    desktop.type_in(&tasks(1).replace("nine", "ten"));
    desktop.type_in(&tasks(1).replace("nine", "eleven"));
    assert_eq!(desktop.listed(), []);
    desktop.type_in(&SHOP.replace("tea", "coffee"));
    desktop.meet(&mut laptop);
    assert_eq!(laptop.text("Shop.md"), tasks(1).replace("nine", "eleven").replace("tea", "coffee"));
}

#[test]
fn a_line_that_came_with_a_purge_outlives_a_stale_save() {
    let [mut desktop, mut laptop] = with_shop();
    laptop.save("Shop.md", &tasks(1));
    laptop.refresh();
    laptop.replica().purge(&path("Shop.md")).unwrap();
    laptop.meet(&mut desktop);
    desktop.type_in(&SHOP.replace("tea", "coffee"));
    desktop.meet(&mut laptop);
    assert_eq!(laptop.text("Shop.md"), tasks(1).replace("tea", "coffee"));
}

#[test]
fn a_file_far_behind_deletes_only_what_its_user_deleted() {
    for is_rebuilt in [true, false] {
        let [mut desktop, mut laptop] = with_shop();
        let backup = laptop.disk.back_up();
        let log = |count| (0..count).fold(format!("{SHOP}Log:"), |text, number| format!("{text} w{number}")) + "\n";
        (1..=320).for_each(|count| desktop.type_in(&log(count)));
        if is_rebuilt {
            laptop.rebuild();
        } else {
            desktop.meet(&mut laptop);
            laptop.disk.restore(backup);
        }
        laptop.save("Shop.md", &SHOP.replace("Sells tea.\n", ""));
        (0..2).for_each(|_| desktop.meet(&mut laptop));
        assert_eq!(desktop.text("Shop.md"), log(320).replace("Sells tea.\n", ""));
        assert_eq!(desktop.listed(), []);
    }
}

#[test]
fn a_folder_that_is_restored_after_a_rebuild_is_known_for_a_backup() {
    for saves in 0..4 {
        let [mut desktop, mut laptop] = with_shop();
        (0..=saves).for_each(|count| laptop.type_in(&tasks(count)));
        let backup = laptop.disk.back_up();
        laptop.meet(&mut desktop);
        desktop.save("Shop.md", &tasks(9));
        laptop.rebuild();
        (0..2).for_each(|_| desktop.meet(&mut laptop));
        laptop.disk.restore(backup);
        (0..2).for_each(|_| desktop.meet(&mut laptop));
        assert_eq!(desktop.text("Shop.md"), tasks(9));
    }
}

#[test]
fn a_restored_line_that_may_be_an_edit_of_a_newer_one_is_kept_beside_it_and_listed() {
    let [mut desktop, mut laptop] = with_shop();
    desktop.save("Shop.md", &format!("{SHOP}- Buy fresh milk\n"));
    desktop.meet(&mut laptop);
    laptop.rebuild();
    laptop.save("Shop.md", &format!("{SHOP}- Buy fresh eggs\n"));
    (0..2).for_each(|_| desktop.meet(&mut laptop));
    assert_eq!(desktop.text("Shop.md"), format!("{SHOP}- Buy fresh milk\n- Buy fresh eggs\n"));
    assert_eq!(desktop.listed(), [ConflictKind::Join]);
}

#[test]
fn a_restored_file_returns_to_its_own_note_when_another_has_taken_its_name() {
    let [mut desktop, mut laptop] = with_shop();
    let backup = laptop.disk.back_up();
    let file = desktop.disk.contents().files.remove("Shop.md").unwrap();
    desktop.disk.contents().files.insert(path("Old shop.md"), file);
    desktop.save("Shop.md", "A bakery by the bridge.\n");
    desktop.meet(&mut laptop);
    laptop.disk.restore(backup);
    laptop.save("Shop.md", &SHOP.replace("nine", "ten"));
    (0..2).for_each(|_| desktop.meet(&mut laptop));
    let expected = [("Old shop.md", SHOP.replace("nine", "ten")), ("Shop.md", "A bakery by the bridge.\n".into())];
    assert_eq!(desktop.files(), expected.map(|(name, text)| (path(name), text)).into());
}

#[test]
fn an_edit_follows_a_rewritten_note_and_not_its_twin_from_the_template() {
    const TEMPLATE: &str = "- [ ] Send a card for the birthday\n- [ ] Ask how the family is doing\n\n";
    let ida = format!("{TEMPLATE}Met at the fair.\nPlays the cello.\n");
    for (new, is_ida) in [(format!("{TEMPLATE}Lives abroad.\n"), false), (ida.replace("fair", "market"), true)] {
        let [mut desktop, mut laptop] = with_shop();
        desktop.save("Templates/Person.md", TEMPLATE);
        desktop.save("People/Ida.md", &ida);
        desktop.meet(&mut laptop);
        laptop.save("People/Ida.md", &format!("{ida}Allergic to nuts.\n"));
        desktop.disk.contents().files.remove("People/Ida.md");
        desktop.save("People/New.md", &new);
        (0..2).for_each(|_| desktop.meet(&mut laptop));
        let has_allergy = ["People/New.md", "People/Ida.md"].map(|name| desktop.text(name).contains("nuts"));
        assert_eq!(has_allergy, [is_ida, !is_ida]);
    }
}

#[test]
fn a_note_that_was_renamed_and_edited_just_before_a_rebuild_stays_one_note() {
    let [mut desktop, mut laptop] = with_shop();
    let text = "Met at the fair in spring.\nPlays the cello on Sundays.\nWorks at the harbour office.\n";
    desktop.save("Ida.md", text);
    desktop.meet(&mut laptop);
    laptop.disk.contents().files.remove("Ida.md");
    laptop.rebuild();
    laptop.save("Ida Berg.md", &format!("{text}Allergic to nuts.\n"));
    (0..2).for_each(|_| desktop.meet(&mut laptop));
    let expected = [("Ida.md", format!("{text}Allergic to nuts.\n")), ("Shop.md", SHOP.into())];
    assert_eq!(desktop.files(), expected.map(|(name, text)| (path(name), text)).into());
}

#[test]
fn a_backup_from_before_a_purge_reverts_no_edit() {
    let [mut desktop, mut laptop] = with_shop();
    let backup = laptop.disk.back_up();
    desktop.save("Shop.md", &tasks(1).replace("nine", "ten"));
    desktop.refresh();
    desktop.replica().purge(&path("Shop.md")).unwrap();
    desktop.meet(&mut laptop);
    laptop.disk.restore(backup);
    (0..2).for_each(|_| desktop.meet(&mut laptop));
    let text = desktop.text("Shop.md");
    assert!(text.contains("ten") && text.contains("Task 0"), "{text}");
    assert_eq!(desktop.listed(), [ConflictKind::Join]);
}
