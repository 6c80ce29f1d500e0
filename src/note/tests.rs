use std::collections::BTreeSet;

use automerge::{Automerge, ReadDoc};
use proptest::prelude::*;
use serde_json::json;

use super::*;
use crate::conflict::{Conflict, Finder};
use crate::text::samples::{awkward_text, edit, edited};
use crate::text::words;

fn author(actor: u64) -> Author {
    Author { device: DeviceTag::default(), time: actor.cast_signed(), actor }
}

fn save(document: &mut Document, base: &[ChangeId], text: &str) -> ChangeId {
    let actor = document.changes().len() as u64 + 1;
    document.commit(base, author(actor), Edit { text: Some(text), ..Edit::default() }).unwrap()
}

fn choosing(document: &Document, conflict: &Conflict<ChangeId>, keep: usize) -> String {
    Finder::new(&document.text()).choosing([(conflict, &conflict.versions[keep])])
}

fn code_line() -> impl Strategy<Value = &'static str> {
    let lines = ["```\n", "```\n", "```sh\n", "````\n", "\n", "make\n", "make all\n", "ls\n", "ls -l\n", "# Build\n"];
    prop::sample::select(lines.to_vec())
}

/// Each value that no operation has replaced, with the id of the operation that wrote it.
fn live_in_automerge(loaded: &Automerge) -> BTreeSet<(String, String)> {
    let mut values: Vec<_> =
        loaded.keys(automerge::ROOT).flat_map(|key| loaded.get_all(automerge::ROOT, key).unwrap()).collect();
    for name in ["properties", "lines"] {
        let (_, list) = loaded.get(automerge::ROOT, name).unwrap().unwrap();
        values.extend((0..loaded.length(&list)).flat_map(|index| loaded.get_all(&list, index).unwrap()));
    }
    values.into_iter().filter_map(|(value, op)| Some((op.to_string(), value.into_string().ok()?))).collect()
}

fn live_in_weave(document: &Document) -> BTreeSet<(String, String)> {
    let weave = document.weave();
    let live = weave.lines.iter().flat_map(|line| &line.live).map(|&value| &weave.values[value]);
    live.map(|value| (format!("{}@{:016x}", value.op.counter, value.op.actor), value.text.to_string())).collect()
}

proptest! {
    #![proptest_config(crate::seeded_cases(256))]

    #[test]
    fn automerge_loads_any_history_and_holds_the_same_live_values(
        base in awkward_text(),
        saves in prop::collection::vec((prop::collection::vec(any::<prop::sample::Index>(), 1..3), edit(), any::<bool>()), 1..10),
    ) {
        let mut document = Document::new();
        let mut versions = vec![save(&mut document, &[], &base)];
        for (parents, edit, moves_a_line) in saves {
            let heads: Vec<ChangeId> = parents.iter().map(|parent| *parent.get(&versions)).collect();
            let before = document.at(&heads).text();
            let text = match before.split_once('\n').filter(|_| moves_a_line) {
                Some((first, rest)) => format!("{rest}{first}\n"),
                None => edited(&before, &edit),
            };
            versions.push(save(&mut document, &heads, &text));
        }
        let loaded = Automerge::load(&document.save()).unwrap();
        prop_assert_eq!(live_in_automerge(&loaded), live_in_weave(&document));
        prop_assert_eq!(&loaded.get_heads().iter().map(|head| ChangeId(head.0)).collect::<Vec<_>>(), document.heads());
    }

    #[test]
    fn any_text_round_trips(text in prop_oneof![awkward_text(), "[^\0]*"]) {
        let mut document = Document::new();
        save(&mut document, &[], &text);
        prop_assert_eq!(Document::load(&document.save()).unwrap().text(), text);
    }

    #[test]
    fn a_save_reads_back_exactly_whatever_merged_before(base in awkward_text(), edits in prop::collection::vec(edit(), 4)) {
        let mut document = Document::new();
        let root = save(&mut document, &[], &base);
        for edit in &edits[..3] {
            save(&mut document, &[root], &edited(&base, edit));
        }
        document.conflicts();
        let (text, heads) = (edited(&document.text(), &edits[3]), document.heads().clone());
        save(&mut document, &heads, &text);
        prop_assert_eq!(&document.text(), &text);
        prop_assert_eq!(Document::load(&document.save()).unwrap().text(), text);
    }

    #[test]
    fn a_save_reads_back_exactly_among_code_blocks(
        base in prop::collection::vec(code_line(), 0..14),
        rounds in prop::collection::vec(prop::collection::vec((0..14usize, 0..6usize, prop::collection::vec(code_line(), 0..2)), 1..4), 1..4),
    ) {
        let mut document = Document::new();
        save(&mut document, &[], &base.concat());
        for round in rounds {
            let (before, heads) = (document.text(), document.heads().clone());
            for (at, cut, added) in round {
                let mut lines: Vec<&str> = before.split_inclusive('\n').collect();
                lines.splice(at.min(lines.len())..(at + cut).min(lines.len()), added);
                let saved = save(&mut document, &heads, &lines.concat());
                prop_assert_eq!(document.at(&[saved]).text(), lines.concat());
            }
            document.conflicts();
        }
    }

    #[test]
    fn the_same_edit_on_both_sides_counts_once(base in awkward_text(), edit in edit()) {
        let (mut document, text) = (Document::new(), edited(&base, &edit));
        let root = save(&mut document, &[], &base);
        save(&mut document, &[root], &text);
        save(&mut document, &[root], &text);
        prop_assert_eq!(document.text(), text);
        prop_assert!(document.conflicts().is_empty());
    }

    #[test]
    fn the_order_of_arrival_does_not_matter(base in awkward_text(), edits in prop::collection::vec(edit(), 3)) {
        let mut document = Document::new();
        let root = save(&mut document, &[], &base);
        edits.iter().for_each(|edit| _ = save(&mut document, &[root], &edited(&base, edit)));
        let mut other = Document::new();
        for at in [0, 3, 1, 2] {
            other.add(vec![document.changes()[at].clone()]).unwrap();
        }
        prop_assert_eq!(other.text(), document.text());
    }

    #[test]
    fn a_path_is_always_in_nfc(name in "[ -\\-0-\u{500}\u{4e00}-\u{4e10}\u{f900}]{1,4}") {
        prop_assert!(unicode_normalization::is_nfc(NotePath::new(&name).unwrap().as_str()));
    }

    #[test]
    fn tokens_make_up_their_line(text in awkward_text()) {
        prop_assert_eq!(words::tokens(&text).concat(), text);
    }

    #[test]
    fn damaged_bytes_are_refused_or_harmless(text in awkward_text(), at in 0..1000usize, flip in 1..=255u8) {
        let mut document = Document::new();
        save(&mut document, &[], &text);
        let mut bytes = document.save();
        let at = at % bytes.len();
        bytes[at] ^= flip;
        prop_assert!(Document::load(&bytes).map_or(true, |loaded| loaded.text() == text));
    }
}

#[test]
fn automerge_itself_loads_what_is_stored() {
    let mut document = Document::new();
    let root = save(&mut document, &[], "---\ntags: [tea]\n---\nBudget: 100\ngone\nlast\n");
    save(&mut document, &[root], "---\ntags: [tea]\n---\nBudget: 150\nlast\n");
    save(&mut document, &[root], "---\ntags: [tea]\n---\nBudget: 120\ngone\nlast\nnew\n");
    let loaded = Automerge::load(&document.save()).unwrap();
    let values = |list: &str| -> Vec<Vec<String>> {
        let (_, list) = loaded.get(automerge::ROOT, list).unwrap().unwrap();
        let at = |index| loaded.get_all(&list, index).unwrap().iter().map(|(value, _)| value.to_string()).collect();
        (0..loaded.length(&list)).map(at).collect()
    };
    assert_eq!(values("properties"), [["\"tags: [tea]\""]]);
    assert_eq!(values("lines"), [vec!["\"Budget: 150\"", "\"Budget: 120\""], vec!["\"last\""], vec!["\"new\""]]);
    assert_eq!(loaded.get_heads().iter().map(|head| ChangeId(head.0)).collect::<Vec<_>>(), *document.heads());
}

/// The file was written by the last commit that had only the first format. Never rewrite it.
#[test]
fn histories_from_the_first_format_read_as_they_did() {
    let digest = |text: String| format!("{:.12}", Hash::of(text.as_bytes()));
    for line in include_str!("../../tests/fixtures/rules-1/histories.jsonl").lines() {
        let mut frozen: serde_json::Value = serde_json::from_str(&line.replace("Stranded", "Deleted")).unwrap();
        // What a choice makes of the text is a new save, and no part of how the history reads.
        for conflict in frozen["reads"]["disputes"].as_array_mut().unwrap() {
            conflict.as_object_mut().unwrap().remove("chosen");
        }
        let bytes = data_encoding::BASE64.decode(frozen["history"].as_str().unwrap().as_bytes()).unwrap();
        let mut document = Document::load(&bytes).unwrap();
        let describe = |conflict: &Conflict<ChangeId>| {
            let versions = Vec::from_iter(conflict.versions.iter().map(|answer| (answer.by.short(), &answer.text)));
            assert!(Finder::new(&document.text()).find(conflict).is_some_and(|rows| !rows.is_empty()));
            json!({"kind": format!("{:?}", conflict.kind), "versions": versions})
        };
        let before = document.changes().iter().map(|change| digest(document.at(&change.parents).text()));
        let reads = json!({
            "text": document.text(),
            "disputes": Vec::from_iter(document.conflicts().iter().map(describe)),
            "before_each_change": Vec::from_iter(before),
        });
        assert_eq!(reads, frozen["reads"], "{}", frozen["name"]);

        // Nor does what is done to the note afterwards change how the old merge reads.
        let (text, open) = (document.text(), document.conflicts().len());
        document.edit(author(1000), Edit { state: Some(State::Text), ..Edit::default() }).unwrap();
        assert_eq!(document.text(), text, "{}", frozen["name"]);
        document.edit(author(1001), Edit { text: Some(&text), ..Edit::default() }).unwrap();
        assert_eq!((document.text(), document.conflicts().len()), (text, open), "{}", frozen["name"]);
    }
}

#[test]
fn a_change_records_its_format_and_an_unreadable_field_costs_only_itself() {
    let mut document = Document::new();
    save(&mut document, &[], "Tea\n");
    assert_eq!(Document::load(&document.save()).unwrap().changes()[0].meta.format, Format::RECORDED);
    let meta = Meta::read(r#"{"d":"0102030405060708","r":3,"credit":7,"brain":true,"later":[]}"#);
    assert_eq!(
        (meta.device.0[7], meta.format, meta.brain, meta.agent.credit.is_none()),
        (8, Format::RECORDED, true, true)
    );
    for message in ["", "{}", "[", r#"{"r":"two"}"#] {
        assert_eq!(Meta::read(message).format, Format::FIRST, "{message}");
    }
}

#[test]
fn the_first_change_never_changes() {
    assert_eq!(Document::new().heads()[0].short(), "f63b60446ae45dec");
}

#[test]
fn a_line_deleted_after_a_merge_stays_deleted_when_its_twin_arrives_again() {
    let mut document = Document::new();
    let root = save(&mut document, &[], "# Log\n");
    let twins = [
        save(&mut document, &[root], "# Log\n- same\n- left\n"),
        save(&mut document, &[root], "# Log\n- same\n- right\n"),
    ];
    save(&mut document, &twins, "# Log\n- left\n- right\n");
    document.add(document.changes().to_vec()).unwrap();
    assert_eq!(document.text(), "# Log\n- left\n- right\n");
}

#[test]
fn the_fences_of_a_deleted_block_last_as_long_as_the_line_that_was_edited_in_it() {
    let mut document = Document::new();
    let root = save(&mut document, &[], "Top\n```sh\nmake all\nls\n```\nEnd\n");
    let both = [
        save(&mut document, &[root], "Top\nEnd\n"),
        save(&mut document, &[root], "Top\n```sh\nmake all now\nls\n```\nEnd\n"),
    ];
    assert_eq!(document.text(), "Top\n```sh\nmake all now\n```\nEnd\n");
    assert_eq!(choosing(&document, &document.conflicts()[0], 1), "Top\nEnd\n");
    save(&mut document, &both, "Top\nEnd\n");
    save(&mut document, &both, "Top\n```sh\nmake all now\n```\nEnd of it\n");
    assert_eq!(document.text(), "Top\nEnd of it\n");
    Automerge::load(&document.save()).unwrap();
}

#[test]
fn a_path_cannot_leave_the_vault() {
    for path in ["", "/etc/passwd", "../up.md", "a/../../up.md", "a//b", "a/./b", "a\0b", &"x".repeat(4001)] {
        assert!(NotePath::new(path).is_err(), "{path:?}");
    }
    assert_eq!(NotePath::new("и\u{306}.md").unwrap().as_str(), "й.md");
}

#[test]
fn a_suffix_fits_in_a_long_name_and_keeps_the_extension() {
    let long = NotePath::new(&format!("Дом/{}.md", "я".repeat(126))).unwrap().with_suffix("abc123");
    assert!(long.name().len() <= 255 && long.as_str().ends_with("я (abc123).md") && long.folder() == "Дом");
    assert_eq!(NotePath::new("a.excalidraw.md").unwrap().with_suffix("1").as_str(), "a (1).excalidraw.md");
}

/// A note with two concurrent saves, and their ids.
fn forked() -> (Document, [ChangeId; 2]) {
    let mut document = Document::new();
    let root = save(&mut document, &[], "One\n");
    let saves = ["One\nTwo\n", "Zero\nOne\n"].map(|text| save(&mut document, &[root], text));
    (document, saves)
}

#[test]
fn of_several_records_the_highest_version_shows_and_equal_inputs_give_one() {
    let (mut document, saves) = forked();
    for (version, text) in [(3, "Third\n"), (4, "Fourth\n"), (2, "Second\n"), (4, "Fourth\n")] {
        document.record_merge(&saves, version, text, Vec::new()).unwrap();
    }
    assert_eq!((document.text(), document.records().count()), ("Fourth\n".into(), 3));
    Automerge::load(&document.save()).unwrap();
}

#[test]
fn a_save_ends_the_reach_of_a_record_even_if_it_only_takes_the_correction_back() {
    let (mut document, saves) = forked();
    let (mut late, woven) = (document.clone(), document.text());
    document.record_merge(&saves, 3, "Zero\nOne\nTwo\nExtra\n", Vec::new()).unwrap();
    document.edit(author(50), Edit { text: Some(&woven), ..Edit::default() }).unwrap();
    late.record_merge(&saves, 9, "Extra\n", Vec::new()).unwrap();
    document.add(late.changes().to_vec()).unwrap();
    assert_eq!(document.text(), woven);
}
