//! Merges of whole histories, where three texts do not tell the case.

use std::collections::HashMap;

use serde::Deserialize;

use super::record_merge;
use crate::conflict::Finder;
use crate::note::{Author, ChangeId, DeviceTag, Document, Edit, Meta, NotePath, blame, conflict_id};

fn commit(document: &mut Document, base: &[ChangeId], text: &str, meta: Meta) -> ChangeId {
    let number = document.changes().len() as u64 + 1;
    let author = Author { device: DeviceTag::default(), time: number.cast_signed(), actor: number };
    document.commit(base, author, Edit { text: Some(text), meta, ..Edit::default() }).unwrap()
}

pub fn save(document: &mut Document, base: &[ChangeId], text: &str) -> ChangeId {
    commit(document, base, text, Meta::default())
}

/// A device that has only these saves merges them, and edits the result.
fn save_on_merge(document: &mut Document, saves: &[ChangeId], edit: impl Fn(&str) -> String) {
    let mut device = Document::new();
    device.add(document.at(saves).changes().to_vec()).unwrap();
    record_merge(&mut device).unwrap();
    document.add(device.changes().to_vec()).unwrap();
    save(document, &device.heads().to_vec(), &edit(&device.text()));
}

/// Each side is the texts that one device saved in turn.
fn merged(base: &str, sides: &[&[&str]]) -> Document {
    let mut document = Document::new();
    let root = save(&mut document, &[], base);
    for texts in sides {
        texts.iter().fold(root, |head, text| save(&mut document, &[head], text));
    }
    record_merge(&mut document).unwrap();
    document
}

/// For each conflict, the note as each of its versions leaves it.
fn choices(document: &Document) -> Vec<Vec<String>> {
    let text = document.text();
    let of = |conflict: &crate::conflict::Conflict<_>| {
        conflict.versions.iter().map(|it| Finder::new(&text).choosing([(conflict, it)])).collect()
    };
    document.conflicts().iter().map(of).collect()
}

#[test]
fn a_place_that_three_devices_changed_is_one_conflict_with_three_versions() {
    for form in ["Top\nOpens at {}.\nEnd\n", "---\nopens: {}\n---\nEnd\n", "```json\n{\"opens\": \"{}\"}\n```\n"] {
        let [nine, six, seven, ten] =
            ["nine sharp", "six or so", "seven at night", "ten past"].map(|hour| form.replace("{}", hour));
        let mut choices = choices(&merged(&nine, &[&[&six], &[&seven], &[&ten]]));
        choices[0].sort();
        assert_eq!(choices, [[seven, six, ten]]);
    }
}

#[test]
fn a_line_that_two_devices_edited_and_a_third_deleted_is_one_conflict() {
    let [nine, six, ten, none] =
        ["Opens at nine.\n", "Opens at six.\n", "Opens at ten.\n", ""].map(|it| format!("Top\n{it}End\n"));
    for sides in [[&six, &ten, &none], [&none, &six, &ten]] {
        let mut choices = choices(&merged(&nine, &[&[sides[0]], &[sides[1]], &[sides[2]]]));
        choices[0].sort();
        assert_eq!(choices, [[none.as_str(), &six, &ten]]);
    }
}

#[test]
fn a_new_row_reaches_both_versions_of_a_disputed_table() {
    let base = "| Who | Job | Day |\n|---|---|---|\n| Ida | dust | Mon |\n| Tom | mop | Tue |\n";
    let swapped = "| Job | Who | Day |\n|---|---|---|\n| dust | Ida | Mon |\n| mop | Tom | Fri |\n";
    let (renamed, grown) = (base.replace("Tom | mop", "Leo | cook"), format!("{base}| Ann | rake | Sun |\n"));
    let choices = choices(&merged(base, &[&[swapped], &[&renamed], &[&grown]]));
    let with_tom = format!("{swapped}| rake | Ann | Sun |\n");
    assert_eq!(choices, [[with_tom.clone(), with_tom.replace("mop | Tom | Fri", "cook | Leo | Tue")]]);
}

#[test]
fn a_conflict_of_one_side_inside_a_conflict_of_the_other_becomes_one_with_it() {
    let note = |text: &str, item: &str| format!("# Day\n\n## Trip\n\n{text}\n\n## Notes\n\n- Bring some cash.\n{item}");
    let wrapped = "The ferry leaves at nine. Tickets\nare sold on board.";
    let mut document = Document::new();
    let root = save(&mut document, &[], &note(wrapped, "- Dogs travel for free.\n"));
    let [moved, deleted, moved_otherwise] = [
        "The ferry leaves at nine.\n\nTickets are sold on board.\n\nDogs travel for free.",
        wrapped,
        "The ferry leaves at nine. Dogs travel\nfor free. Tickets are sold\non board.",
    ]
    .map(|text| save(&mut document, &[root], &note(text, "")));
    for own in [deleted, moved_otherwise] {
        save_on_merge(&mut document, &[moved, own], |text| text.replace("Day", "Monday"));
    }
    record_merge(&mut document).unwrap();
    let [choices] = &choices(&document)[..] else { panic!("{:?}", document.conflicts()) };
    assert!(choices.iter().all(|text| text.matches("Dogs").count() <= 1), "{choices:?}");
}

#[test]
fn a_line_that_three_devices_filed_and_two_of_them_edited_is_one_conflict() {
    let lanes = |todo: &str, top: &str, end: &str| format!("## Todo\n- Mop\n{todo}## Done\n{top}- Dust\n- Rake\n{end}");
    let [task, sooner, later] = ["", " today", " soon"].map(|when| format!("- Ask the bank about our loan{when}\n"));
    let [base, one, other] = [lanes(&task, "", ""), lanes("", &sooner, ""), lanes("", "", &task)];
    let document = merged(&base, &[&[&lanes("", &task, ""), &one], &[&lanes(&later, "", "")], &[&other]]);
    let [choices] = &choices(&document)[..] else { panic!("{:?}", document.conflicts()) };
    assert!(choices.iter().all(|text| text.matches("bank").count() == 1), "{choices:?}");
}

#[test]
fn a_dispute_that_both_sides_have_listed_with_their_own_saves_is_one_conflict() {
    let note = |title: &str, hour: &str| format!("# {title}\n\nWe sell tea.\nOpens at {hour}.\n");
    let mut document = Document::new();
    let root = save(&mut document, &[], &note("Shop", "nine"));
    let [six, ten] = ["six", "ten"].map(|hour| save(&mut document, &[root], &note("Shop", hour)));
    let ten_again = ["noon", "ten"].iter().fold(ten, |head, hour| save(&mut document, &[head], &note("Shop", hour)));
    for heads in [[six, ten], [six, ten_again]] {
        save_on_merge(&mut document, &heads, |text| text.replace("Shop", "Store"));
    }
    record_merge(&mut document).unwrap();
    assert_eq!(choices(&document), [["six", "ten"].map(|hour| note("Store", hour))]);
}

#[test]
fn an_edit_of_one_version_is_no_choice_of_the_other() {
    let [base, replaced, edited] =
        ["- call the old bank\n", "- buy some milk\n", "- call the bank\n"].map(|line| format!("Top\n{line}End\n"));
    let mut document = merged(&base, &[&[&replaced], &[&edited]]);
    let (heads, both) = (document.heads().to_vec(), document.text());
    assert_eq!(document.conflicts().len(), 1);
    save(&mut document, &heads, &edited);
    save(&mut document, &heads, &both.replace("bank", "bank now"));
    record_merge(&mut document).unwrap();
    assert_eq!((document.text(), document.conflicts()), (edited.replace("bank", "bank now"), vec![]));
}

#[test]
fn an_edit_above_a_conflict_keeps_the_order_of_the_list() {
    let note = |top: &str, hour: &str| format!("{top}\nOpens at {hour}.\n\nAnd later\n\nShuts by {hour}.\n");
    let mut document = merged(&note("Shop", "nine"), &[&[&note("Shop", "six")], &[&note("Shop", "ten")]]);
    let ids = |document: &Document| Vec::from_iter(document.conflicts().iter().map(conflict_id));
    let listed = ids(&document);
    for title in ["Shop", "Shop hours"] {
        let (heads, text) = (document.heads().to_vec(), document.text().replace(title, &format!("{title} hours")));
        save(&mut document, &heads, &text);
    }
    assert_eq!((listed.len(), &ids(&document)), (2, &listed));
}

#[test]
fn two_edits_that_merge_are_one_version_against_a_deletion() {
    for (form, rest) in
        [("---\ntags: [{}]\nday: 1\n---\n", "---\nday: 1\n---\n"), ("Top\nBuy {} today.\nEnd\n", "Top\nEnd\n")]
    {
        let [base, first, last, both] =
            ["tea, jam, figs", "oats, tea, jam, figs", "tea, jam, figs, rye", "oats, tea, jam, figs, rye"]
                .map(|items| form.replace("{}", items));
        for sides in [[&*first, &last, rest], [&first, rest, &last], [rest, &first, &last]] {
            let document = merged(&base, &[&[sides[0]], &[sides[1]], &[sides[2]]]);
            assert_eq!((document.text(), choices(&document)), (both.clone(), vec![vec![both.clone(), rest.into()]]));
        }
    }
}

#[test]
fn a_list_that_was_edited_against_its_deletion_shows_with_what_a_third_device_added() {
    let note = |tags: &str| format!("---\n{tags}day: 1\n---\n");
    let mut document = Document::new();
    let root = save(&mut document, &[], &note(""));
    let tagged = save(&mut document, &[root], &note("tags: [tea]\n"));
    for (parent, tags) in [(tagged, "tags: [tea, jam]\n"), (tagged, ""), (root, "tags: [rye]\n")] {
        save(&mut document, &[parent], &note(tags));
    }
    record_merge(&mut document).unwrap();
    assert_eq!((document.text(), document.conflicts().len()), (note("tags: [tea, jam, rye]\n"), 1));
}

#[test]
fn a_new_child_of_the_last_line_of_a_listed_deletion_is_not_left_without_it() {
    let note = |lead: &str, list: &str| format!("{lead}Jobs:\n\n{list}## Later\n");
    let [gate, paths, roof, child] =
        ["- mend our gate\n", "- sweep both paths\n", "- paint the roof\n", "\t- ask Tom\n"];
    let mut document = Document::new();
    let root = save(&mut document, &[], &note("", &[gate, roof].concat()));
    let rivals =
        [note("- ", ""), note("", &[gate, paths, roof].concat())].map(|text| save(&mut document, &[root], &text));
    save_on_merge(&mut document, &rivals, |text| format!("{text}Rest.\n"));
    save(&mut document, &[root], &note("", &[gate, roof, child].concat()));
    record_merge(&mut document).unwrap();
    let choices = choices(&document).concat();
    assert!(document.text().contains(&[roof, child].concat()), "{}", document.text());
    assert!(choices.len() > 1 && choices.iter().all(|it| it.contains(child) == it.contains(roof)), "{choices:?}");
}

#[test]
fn two_devices_that_choose_different_versions_lose_neither() {
    for form in ["Top\nOpens at {}.\nEnd\n", "---\nopens: {}\n---\nEnd\n"] {
        let [nine, six, ten] = ["nine", "six", "ten"].map(|hour| form.replace("{}", hour));
        let mut document = merged(&nine, &[&[&six], &[&ten]]);
        let (heads, closes) = (document.heads().clone(), vec![conflict_id(&document.conflicts()[0])]);
        for text in [&six, &ten] {
            commit(&mut document, &heads, text, Meta::with(|meta| meta.merging.closes = closes.clone()));
        }
        record_merge(&mut document).unwrap();
        let mut choices = choices(&document);
        choices[0].sort();
        assert_eq!(choices, [[six, ten]]);
    }
}

#[test]
fn two_devices_that_save_one_text_and_then_choose_different_versions_lose_neither() {
    let [nine, six, ten] = ["nine", "six", "ten"].map(|hour| format!("Top\n\nOpens at {hour}.\n\nEnd\n"));
    let mut document = merged(&nine, &[&[&six], &[&ten]]);
    let (heads, with_task) = (document.heads().clone(), |text: &str| format!("{text}- buy green tea\n"));
    let undecided = with_task(&document.text());
    for chosen in [&six, &ten] {
        let twin = save(&mut document, &heads, &undecided);
        save(&mut document, &[twin], &with_task(chosen));
    }
    record_merge(&mut document).unwrap();
    assert_eq!(choices(&document), [[with_task(&six), with_task(&ten)]]);
}

#[test]
fn a_version_that_two_conflicts_share_outlives_a_further_edit_of_their_line() {
    let note = |line: &str| format!("# Log\n- call the bank\n- {line}\n- rest\n");
    let mut document = Document::new();
    let root = save(&mut document, &[], &note("buy some green tea today"));
    let [more, black, much] = ["buy some more green tea today", "buy some black tea today", "buy much green tea today"]
        .map(|line| save(&mut document, &[root], &note(line)));
    for (pair, top) in [([more, black], "# My log"), ([black, much], "# Log\n\nIntro")] {
        let mut met = document.at(&pair).into_owned();
        record_merge(&mut met).unwrap();
        let (heads, text) = (met.heads().clone(), met.text());
        document.add(met.changes().to_vec()).unwrap();
        save(&mut document, &heads, &text.replace("# Log", top));
    }
    save(&mut document, &[root], &note("buy some green jam today"));
    record_merge(&mut document).unwrap();
    let text = document.text();
    assert!(["more", "black", "much", "jam"].iter().all(|word| text.contains(word)), "{text}");
}

#[test]
fn a_disputed_row_stays_listed_when_another_conflict_has_its_table_padded_anew() {
    let table = |rows: &[&str]| rows.iter().map(|row| format!("| {} |\n", row.replace(',', " | "))).collect::<String>();
    let (head, last) = (["Who,Due", "---,---"], "Leo Sand,some more");
    let note = |rows: &[&str]| table(&[&head, rows, &[last]].concat());
    let with_column = table(&[
        "Who,Town,Due",
        "---,---,---",
        "Ida Berg,Lund,fifty",
        "Tom Lind,Umeå,all of it",
        "Leo Sand,Kalmar,some more",
    ]);
    let padded = table(&["Who     ,Due      ", "--------,---------", "Ida Berg,fifty    ", "Tom Lind,all of it", last]);
    let [base, edited] = ["Ida Berg,fifty", "Ida Berg,forty"].map(|ida| note(&[ida, "Tom Lind,all of it"]));
    let document = merged(&base, &[&[&note(&[])], &[&edited], &[&with_column], &[&padded]]);
    let is_listed = |name: &str| document.conflicts().iter().any(|it| it.versions[0].text.contains(name));
    assert!(is_listed("Ida") && is_listed("Tom"), "{}", document.text());
}

#[test]
fn two_additions_keep_the_order_in_which_a_third_device_has_saved_them() {
    let mut document = merged("Top\n", &[&["Top\n- buy green tea\n"], &["Top\n- call the bank\n"]]);
    let (tea, bank, heads) = (document.last_saves()[0].id, document.last_saves()[1].id, document.heads().clone());
    save(&mut document, &[bank], "---\ntags: [bank]\n---\nTop\n- call the bank\n");
    save(&mut document, &[tea], "Top\n- buy black tea\n");
    save(&mut document, &heads, "The top\n- buy green tea\n- call the bank\n");
    record_merge(&mut document).unwrap();
    assert_eq!(document.text(), "---\ntags: [bank]\n---\nThe top\n- buy black tea\n- call the bank\n");
}

#[test]
fn two_additions_keep_their_saved_order_though_one_device_has_heard_of_an_older_edit() {
    let note = |top: &str, middle: &str, items: &[&str]| format!("{top}\n\n{middle}\n\n{}", items.concat());
    let [tea, bank] = ["- buy green tea\n", "- call the bank\n"];
    let mut document = Document::new();
    let root = save(&mut document, &[], &note("Top", "Jobs", &[]));
    let [older, first, second] =
        [note("The top", "Jobs", &[]), note("Top", "Jobs", &[tea]), note("Top", "Jobs", &[bank])]
            .map(|text| save(&mut document, &[root], &text));
    save(&mut document, &[first], &note("Top", "Our jobs", &[tea]));
    save(&mut document, &[older, second], &note("The very top", "Jobs", &[bank]));
    save(&mut document, &[older, first, second], &note("The top", "Jobs", &[tea, bank, "- rest\n"]));
    record_merge(&mut document).unwrap();
    assert_eq!(document.text(), note("The very top", "Our jobs", &[tea, bank, "- rest\n"]));
}

#[test]
fn a_conflict_keeps_its_id_while_both_devices_type_elsewhere() {
    let note = |top: &str, hour: &str, end: &str| format!("{top}\n\nOpens at {hour}.\n\n{end}\n");
    let mut document =
        merged(&note("Top", "nine", "End"), &[&[&note("Top", "six", "End")], &[&note("Top", "ten", "End")]]);
    let (id, unaware) = (conflict_id(&document.conflicts()[0]), document.last_saves()[0].id);
    save(&mut document, &[unaware], &note("The top", "six", "End"));
    record_merge(&mut document).unwrap();
    let (heads, text) = (document.heads().clone(), document.text());
    save(&mut document, &heads, &text.replace("End", "The end"));
    save(&mut document, &heads, &text.replace("top", "very top"));
    record_merge(&mut document).unwrap();
    assert_eq!(Vec::from_iter(document.conflicts().iter().map(conflict_id)), [id]);
}

#[test]
fn a_line_that_both_devices_added_and_one_then_edited_stands_once() {
    for form in ["# Shop\n- call the {}\n", "# Shop\n![[Shops#Call the {}]]\n"] {
        let [added, edited] = ["dairy", "baker"].map(|shop| form.replace("{}", shop));
        assert_eq!(merged("# Shop\n", &[&[&added], &[&added, &edited]]).text(), edited);
    }
}

#[test]
fn a_line_that_both_devices_added_is_edited_after_both_have_heard_of_a_like_one() {
    let list =
        |names: &[&str]| names.iter().fold("# Shop\n".to_owned(), |all, it| format!("{all}- {it} buys the milk\n"));
    let mut document = Document::new();
    let root = save(&mut document, &[], &list(&[]));
    let like = save(&mut document, &[root], &list(&["Ida"]));
    let twins = [(); 2].map(|()| save(&mut document, &[root], &list(&["Tom"])));
    let (both, edited) = (list(&["Ida", "Tom"]), list(&["Ida", "Tom still"]));
    save(&mut document, &[like, twins[0]], &edited);
    save(&mut document, &[like, twins[1]], &both.replace("Shop", "Shops"));
    record_merge(&mut document).unwrap();
    assert_eq!(document.text(), edited.replace("Shop", "Shops"));
}

#[test]
fn a_line_that_both_devices_added_stands_once_when_one_puts_a_heading_above_it() {
    for line in ["- call the dairy\n", "Call the dairy.\n"] {
        let [added, titled] = ["", "## Calls\n"].map(|heading| format!("# Shop\n{heading}{line}"));
        assert_eq!(merged("# Shop\n", &[&[&added], &[&added, &titled]]).text(), titled);
    }
}

#[test]
fn the_last_of_many_lines_that_both_devices_added_is_edited_by_one() {
    let names = ["Ida", "Tom", "Leo", "Mia", "Sam", "Ada"];
    let list = |count: usize| names[..count].iter().map(|name| format!("- ask {name} now\n")).collect::<String>();
    for count in 2..=names.len() {
        let (lists, edited) = (Vec::from_iter((1..=count).map(list)), list(count).trim_end().to_owned() + " please\n");
        let alike = Vec::from_iter(lists.iter().map(String::as_str));
        assert_eq!(merged("", &[&alike, &[&alike[..], &[&edited]].concat()]).text(), edited);
    }
}

#[test]
fn a_line_that_both_devices_added_is_followed_through_edits_that_leave_little_of_it() {
    let lines =
        ["call the old bank today", "call the new bank today", "call our new bank today", "call our new baker soon"];
    let texts = lines.map(|line| format!("# Shop\n- {line}\n"));
    let saves = texts.each_ref().map(String::as_str);
    assert_eq!(merged("# Shop\n", &[&saves[..1], &saves]).text(), saves[3]);
}

#[test]
fn two_lines_that_each_reached_both_sides_by_another_device_stand_once() {
    let note = |top: &str, end: &str| format!("# Shop\n{top}\n## Later\n{end}");
    let [milk, oat, bank] = ["- buy some milk\n", "- buy some oat milk\n", "- call the bank\n"];
    let mut document = Document::new();
    let root = save(&mut document, &[], &note("", ""));
    let [first, second] =
        [note(milk, ""), note("", bank)].map(|text| [(); 2].map(|()| save(&mut document, &[root], &text)));
    save(&mut document, &[first[0], second[0]], &note(oat, bank));
    save(&mut document, &[first[1], second[1]], &note(milk, bank).replace("Later", "Soon"));
    record_merge(&mut document).unwrap();
    assert_eq!(document.text(), note(oat, bank).replace("Later", "Soon"));
}

#[test]
fn two_new_blocks_with_lines_in_common_stay_whole_however_they_were_saved() {
    for blocks in [
        ["2026-03-02 Bread\n    Food  3 EUR\n    Assets:Cash", "2026-03-02 Bus\n    Travel  2 EUR\n    Assets:Cash"],
        ["START\nBasic\nPeru\nBack: Lima\nEND", "START\nBasic\nLaos\nBack: Vientiane\nEND"],
        ["> [!todo]\n> Oak\n> Due soon", "> [!todo]\n> Elm\n> Due soon"],
        ["<details>\n\nOak failed.\n\n</details>", "<details>\n\nBuy elm.\n\n</details>"],
        ["```sh\nset -e\nmake build\n```", "```sh\nset -e\nmake deploy\n```"],
        ["## Meeting\nWith: Ann\nRoom: 3", "## Meeting\nWith: Bob\nRoom: 3"],
        [
            "| Flag | Use |\n|---|---|\n| path | a vault |\n| all | more |",
            "| Flag | Use |\n|---|---|\n| path | a vault |\n| yes | no |",
        ],
    ] {
        let note = |block: &str| format!("# Log\n\n{block}\n");
        let both = note(&blocks.join("\n\n"));
        let [mine, yours] = blocks.map(note);
        let retitled = |text: &str| text.replace("Log", "My log");
        assert_eq!(merged("# Log\n", &[&[&mine, &retitled(&mine)], &[&yours]]).text(), retitled(&both));

        let saved_word_by_word = [&mine, &yours].map(|text| {
            let ends = text.match_indices([' ', '\n']).skip(3);
            Vec::from_iter(ends.map(|(end, _)| format!("{}\n", &text[..end])))
        });
        let saves = saved_word_by_word.each_ref().map(|texts| Vec::from_iter(texts.iter().map(String::as_str)));
        assert_eq!(merged("# Log\n", &[&saves[0], &saves[1]]).text(), both);
    }
}

#[test]
fn a_form_that_both_devices_inserted_and_then_filled_in_stands_twice() {
    let form = |with: &str, room: &str| format!("\n## Meeting\nWith:{with}\nRoom:{room}\n");
    let [empty, ann, bob] = [("", ""), (" Ann", " 3"), (" Bob", "")].map(|(with, room)| form(with, room));
    let [empty, mine, yours] = [&empty, &ann, &bob].map(|form| format!("# Log\n{form}"));
    assert_eq!(merged("# Log\n", &[&[&empty, &mine], &[&empty, &yours]]).text(), format!("# Log\n{ann}{bob}"));
}

#[test]
fn a_line_that_two_entries_had_in_common_is_edited_in_one() {
    let [bread, bus] = ["Bread\n    Food  3 EUR", "Bus\n    Travel  2 EUR"]
        .map(|start| format!("\n2026-03-02 {start}\n    Assets:Cash\n"));
    let by_card = bread.replace("Cash", "Card");
    let note = |entries: &str| format!("# Log\n{entries}");
    let document = merged(&note(""), &[&[&note(&bread), &note(&by_card)], &[&note(&bus)]]);
    assert_eq!(document.text(), note(&(by_card + &bus)));
}

#[test]
fn a_merged_line_is_its_editors_and_not_the_next_savers() {
    let base = "We order the tea from the shop on the corner every Monday.\n";
    let mut document = merged(base, &[&[&base.replace(" on the", "\non the")], &[&base.replace("Monday", "Friday")]]);
    let (heads, text, editor) = (document.heads().clone(), document.text(), document.last_saves()[1].id);
    let saver = save(&mut document, &heads, &format!("Top\n\n{text}"));
    let writers =
        Vec::from_iter(blame(&document).into_iter().map(|(_, writers)| Vec::from_iter(writers.iter().map(|it| it.id))));
    assert!(writers[0] == [saver] && writers[3].contains(&editor) && !writers[2..].concat().contains(&saver));
}

#[test]
fn a_rename_beside_a_save_moves_none_of_its_lines() {
    let [tea, jam, oat] = ["Buy green tea", "Get plum jam", "Cook some oats"];
    let list = |items: [&str; 3]| items.map(|item| format!("- {item}\n")).concat();
    let prose = |last: &str| format!("{tea}. {jam}. {last}.\n");
    let mut misplaced = 0;
    for sides in [
        [&[&*list([tea, jam, oat]), &list([tea, oat, jam])][..], &[&prose("Cook some more oats")]],
        [&[&list([tea, jam, oat])], &[&list([tea, jam, oat]), &list([jam, tea, oat])]],
    ] {
        for order in [[oat, tea, jam], [jam, tea, oat], [tea, jam, oat], [jam, oat, tea]] {
            let mut document = merged(&prose(oat), &sides);
            let heads = document.heads().clone();
            let shared = save(&mut document, &heads, &list([tea, oat, jam]));
            let (path, author) =
                (NotePath::new("New.md").unwrap(), Author { device: DeviceTag::default(), time: 50, actor: 50 });
            document.commit(&[shared], author, Edit { path: Some(&path), ..Edit::default() }).unwrap();
            let edited = save(&mut document, &[shared], &list([tea, oat, jam]).replace("green", "black"));
            let moved = list(order).replace("green", "black");
            save(&mut document, &[edited], &moved);
            misplaced += usize::from(document.woven() != moved);
            assert_eq!(document.text(), moved);
        }
    }
    assert!(misplaced > 0, "the weave alone gets these right, so they test nothing");
}

#[test]
fn rare_reshapings_merge_as_the_simulator_judged_right() {
    #[derive(Deserialize)]
    struct Case {
        name: String,
        base: String,
        saves: Vec<(usize, String)>,
        result: String,
        conflicts: usize,
    }
    let file: HashMap<String, Vec<Case>> =
        toml_edit::de::from_str(include_str!("../../../tests/data/rare_reshapings.toml")).unwrap();
    for Case { name, base, saves, result, conflicts } in &file["case"] {
        let (mut document, mut heads) = (Document::new(), HashMap::new());
        let root = save(&mut document, &[], base);
        for (device, text) in saves {
            let head = heads.entry(device).or_insert(root);
            *head = save(&mut document, &[*head], text);
        }
        record_merge(&mut document).unwrap();
        assert_eq!((&document.text(), &document.conflicts().len()), (result, conflicts), "{name}");
    }
}

#[test]
fn a_list_counts_on_where_an_item_was_edited_deleted_and_moved_into_a_paragraph() {
    let note =
        |text: &str, list: &str| format!("## Trip\n\nThe ferry leaves at nine.{text}\n\n## Pack\n\n{list}\n## End\n");
    let [dogs, edited] = ["Dogs travel for free on deck.", "Dogs travel for free on the deck."];
    let with = |item: &str| note("", &format!("1. Bring some cash.\n2. {item}\n3. Take a warm coat.\n"));
    let short = "1. Bring some cash.\n2. Take a warm coat.\n";
    let (edited, deleted, moved) = (with(edited), note("", short), note(&format!(" {dogs}"), short));
    for [one, two, three] in [[&edited, &deleted, &moved], [&deleted, &moved, &edited], [&moved, &edited, &deleted]] {
        let document = merged(&with(dogs), &[&[one], &[two], &[three]]);
        let decided = choices(&document).concat();
        assert!(!decided.is_empty());
        for text in decided.into_iter().chain([document.text()]).filter(|text| !text.contains("2. Dogs")) {
            assert!(text.contains(short), "{text}");
        }
    }
}
