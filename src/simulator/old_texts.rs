//! Single histories in which an old text meets a newer note: idle editors, rebuilt stores and restored folders.

use super::device::Device;
use super::network::meet;
use super::stories::{SHOP, path, with_shop};
use crate::conflict::ConflictKind;
use crate::note::Needle;
use crate::replica::{Decision, Scope};

impl Device {
    /// Saves at once, where [`Self::save`] first lets the time for a stale save pass.
    fn type_in(&mut self, text: &str) {
        self.clock.advance(300);
        self.disk.save(&path("Shop.md"), text.into());
        self.refresh();
    }

    pub fn keep(&mut self, version: usize) {
        let [conflict] = &self.replica().conflicts().unwrap()[..] else { panic!("{:?}", self.listed()) };
        self.replica().resolve(&conflict.id, &Decision::Keep(version)).unwrap();
    }

    /// Takes in what was saved, and answers nothing.
    fn look(&mut self) {
        self.clock.advance(20_000);
        self.replica().refresh(Scope::Everything).unwrap();
    }

    pub fn listed(&mut self) -> Vec<ConflictKind> {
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
    let expected = [("Ida Berg.md", format!("{text}Allergic to nuts.\n")), ("Shop.md", SHOP.into())];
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
}

#[test]
fn a_buffer_that_is_saved_hours_after_the_arrivals_stands_and_they_can_be_brought_back() {
    let [mut desktop, mut laptop] = with_shop();
    for count in 1..=20 {
        laptop.save("Shop.md", &tasks(count));
        laptop.meet(&mut desktop);
    }
    desktop.clock.advance(4 * 3_600_000);
    desktop.type_in(&SHOP.replace("tea", "coffee"));
    desktop.save("Shop.md", &SHOP.replace("tea", "cocoa"));
    desktop.meet(&mut laptop);
    assert_eq!((laptop.text("Shop.md"), laptop.listed()), (SHOP.replace("tea", "cocoa"), vec![ConflictKind::Dropped]));
    laptop.keep(1);
    assert_eq!((laptop.text("Shop.md"), laptop.listed()), (tasks(20).replace("tea", "cocoa"), vec![]));
}

#[test]
fn bringing_back_what_a_late_save_dropped_doubles_no_line_that_both_changed() {
    let [mut desktop, mut laptop] = with_shop();
    let note = |hour: &str, more: &str| format!("{SHOP}\nCloses at {hour} on every day.\n\n## Notes\n{more}");
    laptop.save("Shop.md", &note("five", ""));
    laptop.meet(&mut desktop);
    desktop.save("Shop.md", &note("six", ""));
    desktop.meet(&mut laptop);
    laptop.save("Shop.md", &note("ten", "Takes cards.\n"));
    laptop.meet(&mut desktop);
    desktop.save("Shop.md", &note("noon", ""));
    desktop.meet(&mut laptop);
    assert_eq!(laptop.listed(), [ConflictKind::Dropped]);
    laptop.keep(1);
    assert_eq!(laptop.text("Shop.md"), note("ten", "Takes cards.\n"));
}

#[test]
fn a_second_stale_save_does_not_decide_what_the_first_has_listed() {
    let [mut desktop, mut laptop] = with_shop();
    let note = |owner: &str, more: &str| format!("---\nowner: {owner}\n---\n{SHOP}{more}");
    laptop.save("Shop.md", &note("Ida", "Closes at six.\n"));
    laptop.refresh();
    assert!(meet([&mut laptop, &mut desktop]));
    desktop.type_in(&note("Tom", ""));
    desktop.meet(&mut laptop);
    laptop.save("Shop.md", &(laptop.text("Shop.md") + "Takes cards.\n"));
    laptop.meet(&mut desktop);
    desktop.save("Shop.md", &note("Tom", "").replace("tea", "coffee"));
    desktop.meet(&mut laptop);
    let listed = format!("{:?}", laptop.replica().conflicts().unwrap());
    assert!(["Ida", "Closes", "cards"].iter().all(|word| listed.contains(word)), "{listed}");
}

#[test]
fn typing_on_in_a_line_whose_conflict_has_yet_to_be_written_leaves_it_listed() {
    let [mut desktop, mut laptop, mut server] = with_shop();
    let note = |line: &str| format!("{SHOP}- call {line}\n");
    desktop.save("Shop.md", &note("the bank about loans today"));
    [&mut laptop, &mut server].into_iter().for_each(|other| desktop.meet(other));
    laptop.save("Shop.md", &note("the about loans today"));
    server.save("Shop.md", &note("the bank on loans today"));
    laptop.meet(&mut server);
    desktop.clock.advance(20_000);
    assert!(meet([&mut laptop, &mut desktop]));
    desktop.type_in(&(note("the bank about loans today") + "- buy stamps\n"));
    for line in ["the bank about loans", "the bank about debts"] {
        desktop.type_in(&(note(line) + "- buy stamps\n"));
    }
    desktop.meet(&mut laptop);
    let (text, listed) = (laptop.text("Shop.md"), format!("{:?}", laptop.replica().conflicts().unwrap()));
    assert!(text.matches("- call").count() == 2 && listed.contains("bank on loans"), "{text}{listed}");
}

#[test]
fn a_value_that_the_editor_had_only_loaded_gives_way_to_the_one_that_arrived() {
    let [mut desktop, mut laptop] = with_shop();
    let note = |status: &str, days: usize| {
        format!("{status}{SHOP}{}", String::from_iter((0..days).map(|day| format!("- Day {day} was busy.\n"))))
    };
    let [open, done] = ["open", "done"].map(|status| format!("---\nstatus: {status}\n---\n"));
    // So many versions arrive that the one which the editor has loaded is forgotten.
    for days in 1..20 {
        let status = match days {
            ..3 => "",
            3 => &open,
            _ => &done,
        };
        laptop.save("Shop.md", &note(status, days));
        assert!(meet([&mut laptop, &mut desktop]));
    }
    desktop.type_in(&note(&open, 3).replace("nine", "ten"));
    desktop.meet(&mut laptop);
    assert_eq!(laptop.text("Shop.md"), note(&done, 19).replace("nine", "ten"));
}

#[test]
fn taking_only_the_arrival_away_is_a_deletion_unless_nobody_could_have_read_it() {
    for (pause, text, listed) in
        [(0, tasks(1), vec![ConflictKind::Rescue]), (2500, tasks(0), vec![]), (60_000, tasks(0), vec![])]
    {
        let [mut desktop, mut laptop] = with_shop();
        laptop.save("Shop.md", &tasks(1));
        laptop.refresh();
        assert!(meet([&mut laptop, &mut desktop]));
        desktop.clock.advance(pause);
        desktop.type_in(SHOP);
        desktop.meet(&mut laptop);
        assert_eq!((laptop.text("Shop.md"), laptop.listed()), (text, listed), "after {pause} ms");
    }
}

#[test]
fn a_late_edit_of_what_arrived_is_an_ordinary_one() {
    let arrived = tasks(1).replace("nine", "ten");
    for saved in [arrived.replace("ten", "eleven"), arrived.replace("[ ]", "[x]").replace("tea", "coffee")] {
        let [mut desktop, mut laptop] = with_shop();
        laptop.save("Shop.md", &arrived);
        laptop.meet(&mut desktop);
        desktop.save("Shop.md", &saved);
        desktop.meet(&mut laptop);
        assert_eq!((laptop.text("Shop.md"), laptop.listed()), (saved, vec![]));
    }
}

pub fn board(cards: &[&str]) -> String {
    let nodes = Vec::from_iter(cards.iter().map(|card| serde_json::json!({"id": card, "text": card})));
    serde_json::json!({"nodes": nodes}).to_string()
}

#[test]
fn a_canvas_that_is_saved_twice_from_one_old_buffer_keeps_what_arrived() {
    for pause in [1000, 4500] {
        let [mut desktop, mut laptop] = with_shop();
        for cards in [&["tea"][..], &["tea", "loan"]] {
            laptop.save("Board.canvas", &board(cards));
            laptop.refresh();
            assert!(meet([&mut laptop, &mut desktop]));
        }
        for cards in [&["tea", "jam"][..], &["tea", "jam", "figs"]] {
            desktop.clock.advance(300);
            desktop.disk.save(&path("Board.canvas"), board(cards).into());
            desktop.refresh();
            desktop.clock.advance(pause);
            desktop.refresh();
        }
        desktop.meet(&mut laptop);
        let text = laptop.text("Board.canvas");
        assert!(["loan", "jam", "figs"].iter().all(|card| text.contains(card)), "{pause}: {text}");
    }
}

#[test]
fn a_canvas_from_an_old_buffer_is_judged_as_a_note_is() {
    for (pause, kind, [shown, other]) in
        [(3000, ConflictKind::Rescue, [true, false]), (60_000, ConflictKind::Dropped, [false, true])]
    {
        let [mut desktop, mut laptop] = with_shop();
        for cards in [&["tea"][..], &["tea", "loan"]] {
            laptop.save("Board.canvas", &board(cards));
            laptop.refresh();
            assert!(meet([&mut laptop, &mut desktop]));
        }
        desktop.clock.advance(pause);
        desktop.disk.save(&path("Board.canvas"), board(&["tea", "jam"]).into());
        desktop.refresh();
        desktop.meet(&mut laptop);
        let cards = |device: &Device| ["loan", "jam"].map(|card| device.text("Board.canvas").contains(card));
        assert_eq!((cards(&laptop), cards(&desktop), laptop.listed()), ([shown, true], [shown, true], vec![kind]));
        laptop.keep(if other { 1 } else { 2 });
        assert_eq!((cards(&laptop), laptop.listed()), ([other, true], vec![]));
    }
}

#[test]
fn a_rename_that_no_peer_has_seen_survives_a_rebuild() {
    for text in [SHOP.to_owned(), tasks(1)] {
        let [mut desktop, mut laptop] = with_shop();
        desktop.disk.contents().files.clear();
        desktop.save("Store.md", &text);
        desktop.rebuild();
        desktop.meet(&mut laptop);
        assert_eq!(laptop.files(), [(path("Store.md"), text)].into());
    }
}

#[test]
fn what_only_a_backup_from_before_a_purge_holds_waits_for_the_users_word() {
    let [mut desktop, mut laptop] = with_shop();
    desktop.save("Shop.md", &format!("{SHOP}The safe opens with walrus.\n"));
    desktop.save("Deleted.md", "So does the door: walrus.\n");
    desktop.save("Map.canvas", r#"{"nodes":[{"id":"1","text":"walrus"}]}"#);
    desktop.save("walrus.md", "Named for it, and gone since.\n");
    desktop.meet(&mut laptop);
    let backup = laptop.disk.back_up();
    desktop.disk.contents().files.retain(|path, _| !["Deleted.md", "walrus.md"].contains(&path.as_str()));
    desktop.meet(&mut laptop);
    desktop.replica().purge_text(&Needle::try_from("walrus".to_owned()).unwrap(), false).unwrap();
    desktop.meet(&mut laptop);

    let (clean, digest) = (laptop.files(), laptop.replica().digest());
    laptop.disk.restore(backup);
    laptop.look();
    assert_eq!((laptop.files(), laptop.replica().digest()), (clean, digest));
    assert_eq!(laptop.listed(), [ConflictKind::Withheld; 4]);
    for conflict in laptop.replica().conflicts().unwrap() {
        assert!(laptop.replica().resolve(&conflict.id, &Decision::Accept).is_err());
        let decision = if conflict.path == "Deleted.md" { Decision::Keep(2) } else { Decision::Keep(1) };
        laptop.replica().resolve(&conflict.id, &decision).unwrap();
    }
    laptop.meet(&mut desktop);
    let holders = desktop.files().into_iter().filter(|(path, text)| format!("{path}{text}").contains("walrus"));
    assert_eq!(Vec::from_iter(holders.map(|(path, _)| path)), [path("Deleted.md")]);
}

#[test]
fn one_file_that_is_put_back_from_before_its_purge_waits_too() {
    let [mut desktop, _] = with_shop();
    desktop.save("Shop.md", &format!("{SHOP}The safe opens with walrus.\n"));
    desktop.look();
    let backed_up = desktop.disk.contents().files[&path("Shop.md")].clone();
    desktop.replica().purge_text(&Needle::try_from("walrus".to_owned()).unwrap(), false).unwrap();
    desktop.disk.contents().files.insert(path("Shop.md"), backed_up);
    desktop.look();
    assert!(!desktop.text("Shop.md").contains("walrus"));
    assert_eq!(desktop.listed(), [ConflictKind::Withheld]);
}

#[test]
fn so_does_a_file_that_was_deleted_before_its_purge() {
    let [mut desktop, _] = with_shop();
    desktop.save("Safe.md", "It opens with walrus.\n");
    desktop.look();
    let backed_up = desktop.disk.contents().files.remove("Safe.md").unwrap();
    (0..2).for_each(|_| desktop.look());
    desktop.replica().purge(&path("Safe.md")).unwrap();
    desktop.disk.contents().files.insert(path("Safe.md"), backed_up);
    desktop.look();
    assert_eq!((desktop.files().len(), desktop.listed()), (1, vec![ConflictKind::Withheld]));
}

#[test]
fn a_purge_of_another_note_withholds_nothing_after_a_rebuild() {
    let [mut desktop, mut laptop] = with_shop();
    laptop.save("Novel.md", "Chapter one, written on the train.\n");
    desktop.save("Shop.md", &tasks(1));
    desktop.look();
    desktop.replica().purge(&path("Shop.md")).unwrap();
    laptop.rebuild();
    (0..2).for_each(|_| desktop.meet(&mut laptop));
    assert_eq!(desktop.text("Novel.md"), "Chapter one, written on the train.\n");
}
