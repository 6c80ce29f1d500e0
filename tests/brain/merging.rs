//! Concurrent edits from the case files, played on two real devices.

use std::collections::BTreeMap;
use std::fs;

use serde_json::Value;

use crate::rig::{Device, SHOP, meet, paired};

fn as_files(value: &Value) -> BTreeMap<String, String> {
    match value {
        Value::String(text) => [("note.md".to_owned(), text.clone())].into(),
        Value::Null => BTreeMap::new(),
        table => serde_json::from_value(table.clone()).unwrap(),
    }
}

fn act(device: &Device, folder: usize, steps: &Value) {
    let steps: Vec<Vec<String>> = match steps {
        Value::String(text) => vec![vec!["write".into(), "note.md".into(), text.clone()]],
        steps => serde_json::from_value(steps.clone()).unwrap_or_default(),
    };
    let at = |path: &str| device.vault.join(format!("{folder}/{path}"));
    for step in &steps {
        match step.iter().map(String::as_str).collect::<Vec<_>>()[..] {
            ["write", path, text] => device.write(&format!("{folder}/{path}"), text),
            ["move", from, to] => device.rename(&format!("{folder}/{from}"), &format!("{folder}/{to}")),
            ["delete", path] => fs::remove_file(at(path)).unwrap(),
            ["record"] => drop(device.record()),
            _ => panic!("unknown step {step:?}"),
        }
    }
}

fn play(cases: &str) {
    let cases: Value = toml_edit::de::from_str(cases).unwrap();
    let cases = cases["case"].as_array().unwrap();
    let (desktop, laptop) = (Device::new("desktop"), Device::new("laptop"));
    for (folder, case) in cases.iter().enumerate() {
        as_files(&case["base"]).iter().for_each(|(path, text)| desktop.write(&format!("{folder}/{path}"), text));
    }
    desktop.init();
    desktop.invite(&laptop);
    for (device, side) in [(&desktop, "a"), (&laptop, "b")] {
        cases.iter().enumerate().for_each(|(folder, case)| act(device, folder, &case[side]));
        device.record();
    }
    meet(&desktop, &laptop);
    let (tree, conflicts) = (desktop.files(), desktop.json(&["conflicts"]));
    assert_eq!((&tree, &conflicts), (&laptop.files(), &laptop.json(&["conflicts"])));
    let mut failures = Vec::new();
    for (folder, case) in cases.iter().enumerate() {
        let prefix = format!("{folder}/");
        let own = tree.iter().filter_map(|(path, bytes)| {
            Some((path.strip_prefix(&prefix)?.to_owned(), String::from_utf8(bytes.clone()).ok()?))
        });
        let files: BTreeMap<String, String> = own.collect();
        let text = files.values().cloned().collect::<Vec<_>>().join("\n");
        let counts = |key: &str, count: usize| {
            case[key]
                .as_array()
                .into_iter()
                .flatten()
                .all(|piece| text.matches(piece.as_str().unwrap()).count() == count)
        };
        let listed = conflicts
            .as_array()
            .unwrap()
            .iter()
            .any(|conflict| conflict["path"].as_str().unwrap().starts_with(&prefix));
        let is_expected = match &case["result"] {
            Value::Null => files.len() as u64 == case["files"].as_u64().unwrap_or(1),
            Value::Array(allowed) => allowed.iter().any(|result| as_files(result) == files),
            result => as_files(result) == files,
        };
        if !(is_expected
            && counts("once", 1)
            && counts("absent", 0)
            && case["conflict"].as_bool().is_none_or(|conflict| conflict == listed))
        {
            failures.push(format!("{}: {files:?}, listed: {listed}", case["name"]));
        }
    }
    assert!(failures.is_empty(), "{}", failures.join("\n"));
}

#[test]
fn everyday_edits_merge() {
    play(include_str!("../data/everyday_merges.toml"));
}

#[test]
fn hard_edits_merge() {
    play(include_str!("../data/hard_merges.toml"));
}

#[test]
fn edits_follow_their_words() {
    play(include_str!("../data/reshaped_merges.toml"));
}

#[test]
fn notes_with_structure_merge_by_it() {
    play(include_str!("../data/structured_merges.toml"));
}

/// Both devices change one figure, one property and one attachment.
fn in_conflict() -> (Device, Device) {
    let (desktop, laptop) = paired();
    for (device, hour) in [(&desktop, "ten"), (&laptop, "eight")] {
        device.write("Shop.md", format!("---\nowner: {}\n---\n{}", device.name, SHOP.replace("nine", hour)));
        device.write("scan.png", &device.name);
        device.record();
    }
    meet(&desktop, &laptop);
    (desktop, laptop)
}

#[test]
fn conflicts_name_both_versions_and_resolve_picks_one() {
    let (desktop, laptop) = in_conflict();
    let shown = desktop.run(&["conflicts"]);
    assert!(
        shown.contains("1. desktop, 20")
            && shown.contains("Opens at [-ten-].")
            && shown.contains("Opens at {+eight+}."),
        "{shown}"
    );
    let conflicts = desktop.json(&["conflicts"]);
    assert_eq!(conflicts.as_array().unwrap().len(), 3);
    assert!(
        desktop
            .fail(&["conflicts", "resolve", conflicts[0]["id"].as_str().unwrap(), "--keep", "3"])
            .contains("from 1 to 2")
    );
    for conflict in conflicts.as_array().unwrap() {
        let own =
            conflict["versions"].as_array().unwrap().iter().position(|version| version["device"] == "desktop").unwrap();
        desktop.run(&["conflicts", "resolve", conflict["id"].as_str().unwrap(), "--keep", &(own + 1).to_string()]);
    }
    meet(&desktop, &laptop);
    let note = format!("---\nowner: desktop\n---\n{}", SHOP.replace("nine", "ten"));
    assert_eq!(
        laptop.files(),
        [("Shop.md".into(), note.into_bytes()), ("scan.png".into(), b"desktop".to_vec())].into()
    );
    assert_eq!(laptop.json(&["conflicts"]), serde_json::json!([]));
}

#[test]
fn editing_the_place_resolves_it_and_editing_elsewhere_does_not() {
    let (desktop, laptop) = in_conflict();
    laptop.write("Shop.md", laptop.text("Shop.md").replace("tea", "coffee"));
    assert_eq!(laptop.json(&["status"])["conflicts"], 3);
    laptop.write("Shop.md", laptop.text("Shop.md").replace("Opens at ten.\n", "").replace("owner: ", "owner: the "));
    fs::remove_file(laptop.vault.join(laptop.files().keys().find(|path| path.starts_with("scan (")).unwrap())).unwrap();
    meet(&desktop, &laptop);
    assert_eq!(desktop.json(&["conflicts"]), serde_json::json!([]));
    assert!(desktop.text("Shop.md").ends_with("Sells coffee.\n\nOpens at eight.\n"));
}
