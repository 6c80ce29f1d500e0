//! Search, and what the hooks put before the model.

use std::fs;
use std::path::Path;

use serde_json::{Value, json};

use crate::rig::{Device, SHOP, meet, paired};

/// One Claude Code session on a device.
pub struct Chat<'a> {
    pub device: &'a Device,
    pub id: &'a str,
    pub cwd: &'a Path,
}

impl<'a> Chat<'a> {
    pub fn new(device: &'a Device, id: &'a str) -> Self {
        Self { device, id, cwd: &device.home }
    }

    /// The hook's whole output.
    pub fn event(&self, name: &str, mut fields: Value) -> Value {
        fields["hook_event_name"] = name.into();
        fields["session_id"] = self.id.into();
        fields["cwd"] = json!(self.cwd);
        serde_json::from_str(&self.device.run_with_input(&["hook"], &fields.to_string())).unwrap_or_default()
    }

    fn context(&self, name: &str, fields: Value) -> String {
        self.event(name, fields)["hookSpecificOutput"]["additionalContext"].as_str().unwrap_or("").to_owned()
    }

    pub fn start(&self, source: &str) -> String {
        self.context("SessionStart", json!({"source": source}))
    }

    pub fn ask(&self, prompt: &str) -> String {
        self.context("UserPromptSubmit", json!({"prompt_id": "p", "prompt": prompt}))
    }

    /// What the user is shown.
    pub fn answer(&self, answer: &str) -> String {
        let output = self.event("Stop", json!({"prompt_id": "p", "last_assistant_message": answer}));
        output["systemMessage"].as_str().unwrap_or("").to_owned()
    }

    pub fn turn(&self, prompt: &str, answer: &str) -> String {
        self.ask(prompt);
        self.answer(answer)
    }
}

pub fn vault_of(notes: &[(&str, &str)]) -> Device {
    let device = Device::new("desktop");
    notes.iter().for_each(|(path, text)| device.write(path, text));
    device.init();
    device
}

/// Adds lines to the `[memory]` table, which must not be there yet.
pub fn configure(device: &Device, lines: &str) {
    let path = device.state.join("config.toml");
    fs::write(&path, format!("{}\n[memory]\n{lines}\n", fs::read_to_string(&path).unwrap())).unwrap();
}

pub fn found(device: &Device, query: &str) -> Vec<String> {
    let rows = device.json(&["recall", query]);
    rows.as_array().unwrap().iter().map(|row| row["path"].as_str().unwrap().to_owned()).collect()
}

const NOTES: [(&str, &str); 7] = [
    ("Staging.md", "---\naliases: [preprod]\n---\nThe box listens on port 8443.\n"),
    ("Аквариум.md", "Покупаем корм марки Барсук.\n"),
    ("备份.md", "生产数据库每天凌晨三点备份到对象存储。\n"),
    ("Code.md", "## Throttling\n\nSee `maxRetryCount` in the client.\n"),
    ("Ledger.md", "Numbers restart each January.\n"),
    ("START HERE.md", "| Need | Read |\n|---|---|\n| Invoices and taxes | [[Ledger]] |\n"),
    ("Shop.md", SHOP),
];

#[test]
fn words_titles_aliases_headings_and_routing_rows_all_find_a_note() {
    let device = vault_of(&NOTES);
    for (query, path) in [
        ("which ports are listening?", "Staging.md"),
        ("preprod", "Staging.md"),
        ("Какую марку корма покупать?", "Аквариум.md"),
        ("数据库几点备份", "备份.md"),
        ("max_retry_count", "Code.md"),
        ("throttle", "Code.md"),
        ("invoice taxes", "Ledger.md"),
        ("-\"tea\" AND (NEAR* OR ') --", "Shop.md"),
    ] {
        assert_eq!(found(&device, query).first().map(String::as_str), Some(path), "{query}");
    }
    assert!(device.run(&["recall", "aliases of staging"]).contains("> aliases: [preprod]"));
    assert_eq!(found(&device, "xylophone"), [""; 0]);
    assert!(device.fail(&["recall", " "]).contains("empty"));
}

#[test]
fn a_canvas_is_searched_by_what_it_shows() {
    let canvas = json!({
        "nodes": [
            {"id": "b", "type": "text", "text": "Wrenfield sweeps the flue.\npassword: tulip2024", "x": 0, "y": 90},
            {"id": "a", "type": "text", "text": "---\nThe stove burns birch.\n---", "x": 0, "y": -4.5},
            {"id": "g", "type": "group", "label": "Heating", "x": -9, "y": -9},
            {"id": "f", "type": "file", "file": "Papers/Warranty.pdf", "x": 0, "y": 200},
        ],
        "edges": [{"id": "e", "fromNode": "a", "toNode": "b", "label": "every autumn"}],
    });
    let device =
        vault_of(&[("House.canvas", &format!("\u{feff}{canvas:#}")), ("New.canvas", ""), ("Cut.canvas", "{\"no")]);
    for query in ["Wrenfield", "birch", "heating", "warranty", "autumn"] {
        assert_eq!(found(&device, query), ["House.canvas"], "{query}");
    }
    assert_eq!(found(&device, "fromNode tulip2024"), [""; 0]);
    let given = Chat::new(&device, "one").ask("Who sweeps the flue?");
    assert!(given.contains("birch.\n> ---\n>\n> Wrenfield sweeps the flue.\n> password: [redacted]"), "{given}");
    let skipped = &device.json(&["reindex"])["skipped"];
    assert!(skipped[0]["path"] == "Cut.canvas" && skipped[1].is_null(), "{skipped}");
}

#[test]
fn a_note_saved_on_windows_is_recalled_the_same() {
    let (path, text) = NOTES[0];
    let saved = format!("\u{feff}{}", text.replace('\n', "\r\n"));
    let rows = [text, &saved].map(|text| vault_of(&[(path, text)]).json(&["recall", "preprod port"]));
    assert_eq!(rows[0], rows[1]);
    assert_eq!(rows[0][0]["text"], "The box listens on port 8443.");
}

#[test]
fn edits_renames_and_deletions_count_at_once() {
    let device = vault_of(&NOTES);
    for word in ["mango", "lemon", "melon", "peach", "grape", "guava", "olive", "apple", "berry", "onion", "pecan"] {
        let before = device.text("Fruit.md");
        device.type_in("Fruit.md", word);
        assert_eq!(found(&device, &format!("{word} qqq")), ["Fruit.md"]);
        assert_eq!(found(&device, &format!("{before} qqq")), [""; 0]);
    }
    fs::rename(device.vault.join("Fruit.md"), device.vault.join("Nut.md")).unwrap();
    assert_eq!(found(&device, "pecan"), ["Nut.md"]);
    fs::remove_file(device.vault.join("Nut.md")).unwrap();
    assert_eq!(found(&device, "pecan"), [""; 0]);
}

#[test]
fn a_deleted_or_damaged_index_rebuilds_itself() {
    let device = vault_of(&NOTES);
    device.write("Legacy.md", b"\xcf\xf0\xe8\xe2\xe5\xf2");
    let report = device.json(&["reindex"]);
    assert!(report["skipped"][0]["reason"].as_str().unwrap().contains("UTF-8"), "{report}");
    let index = device.state.join("cache/search.db");
    let sound = fs::read(&index).unwrap();
    let mut scribbled = sound.clone();
    scribbled[sound.len() - 600..].fill(7);
    for damaged in [b"not a database".repeat(99), sound[..sound.len() / 2].to_vec(), scribbled, Vec::new()] {
        fs::write(&index, damaged).unwrap();
        assert_eq!(found(&device, "port 8443"), ["Staging.md"]);
    }
    fs::remove_file(&index).unwrap();
    assert!(Chat::new(&device, "one").ask("Which port does staging listen on?").contains("8443"));
}

#[test]
fn a_passage_is_given_once_a_session_and_again_after_compaction() {
    let device = vault_of(&NOTES);
    let (chat, question) = (Chat::new(&device, "one"), "Which port does staging listen on?");
    let given = chat.ask(question);
    assert!(
        given.contains("Staging.md (20") && given.contains(", desktop)\n> The box listens on port 8443."),
        "{given}"
    );
    for prompt in [question, "ok, continue", "давай дальше", "继续", "Refactor the parser and run the tests."]
    {
        assert_eq!(chat.ask(prompt), "", "{prompt}");
    }
    chat.start("compact");
    assert_eq!(chat.ask(question), given);
    device.write("Staging.md", "The box listens on port 9443.\n");
    assert!(chat.ask(question).contains("9443"));
}

#[test]
fn in_a_large_vault_an_order_needs_more_than_chance_words() {
    let manual = "Pick a colour from the sidebar, then save the drawing under another name.\n\n".repeat(70);
    let device = vault_of(&[
        ("Grid.md", "Click a column header to resize the table.\n"),
        ("Сетка.md", "Ширину столбца в таблице меняют мышью.\n"),
        ("Api.md", "We decided against GraphQL for the public endpoint.\n"),
    ]);
    let orders = ["Make the table sortable by its column header", "Отсортируй таблицу по ширине столбца"];
    let ask = |session: &str, prompt: &str| Chat::new(&device, &format!("{session} {prompt}")).ask(prompt);
    assert!(orders.iter().all(|order| !ask("small", order).is_empty()));

    (0..110).for_each(|page| device.write(&format!("Manual/{page}.md"), &manual));
    for (page, word) in ["table", "column", "header", "таблица", "столбца"].repeat(5).into_iter().enumerate()
    {
        device.write(&format!("Terms/{page}.md"), word);
    }
    device.run(&["reindex"]);
    for order in orders.into_iter().chain(["Can you make the table sortable by its column header?"]) {
        assert_eq!(ask("large", order), "", "{order}");
    }
    for (prompt, answer) in [
        ("how would a reader resize a table column", "Click"),
        ("Resize the table column", "Click"),
        ("Напомни, чем пользователи меняют ширину столбца", "мышью"),
        ("Add a GraphQL endpoint for invoices", "against"),
    ] {
        assert!(ask("large", prompt).contains(answer), "{prompt}");
    }
}

#[test]
fn a_long_note_gives_its_passage_within_the_budget_and_without_secrets() {
    let filler = "Nothing of note happened 😀.\n\n".repeat(300);
    let text = format!(
        "{filler}## Kiln\n\nThe kiln fires at 1240 degrees. <private>Hidden.</private>\npassword: tulip2024\n\n## End\n\n{filler}"
    );
    let device = vault_of(&[("Diary.md", &text)]);
    configure(&device, "budget = 500");
    let given = Chat::new(&device, "one").ask("At how many degrees does the kiln fire?");
    assert!(
        given.contains("> ## Kiln\n>\n> The kiln fires at 1240 degrees. [private]\n> password: [redacted]\n"),
        "{given}"
    );
    assert!(given.encode_utf16().count() <= 500 && !given.contains("happened"));
}

#[test]
fn every_session_starts_with_the_profile_and_its_projects_decisions() {
    let project =
        "---\naliases: [лавка]\n---\n## History\n\nBegan as a stall.\n\n## Constraints\n\n- Never deploy on Fridays.\n";
    let device = vault_of(&[("Projects/Tea Shop.md", project)]);
    device.run(&["remember", "Always answer in Chinese."]);
    device.run(&["remember", "Prices are in euros.", "--project", "tea-shop"]);
    let cwd = device.home.join("tea_shop/src");
    let started = Chat { cwd: &cwd, ..Chat::new(&device, "inside") }.start("startup");
    assert!(
        ["in Chinese", "Fridays", "euros"].iter().all(|fact| started.contains(fact)) && !started.contains("stall"),
        "{started}"
    );

    let elsewhere = Chat::new(&device, "elsewhere");
    let started = elsewhere.start("startup");
    assert!(started.contains("in Chinese") && !started.contains("Fridays"));
    assert!(elsewhere.ask("Добавь кнопку оплаты в лавку").contains("Fridays"));
    assert!(!elsewhere.ask("Now add a footer to the tea shop").contains("Fridays"));

    device.run(&["remember", "No new dependencies.", "--in", "Work/Kiosk.md"]);
    assert!(
        elsewhere.ask("Write a migration for the kiosk that splits customers' names").contains("No new dependencies.")
    );
}

#[test]
fn a_superseded_fact_is_not_offered_as_current() {
    let device =
        vault_of(&[("Old plan.md", "---\nsuperseded_by: \"[[Shop]]\"\n---\nOrders are stored in a spreadsheet.\n")]);
    Chat::new(&device, "past").turn("Where do we keep orders?", "Orders are stored in MongoDB, as we agreed.");
    device.run(&["remember", "Orders are stored in MongoDB.", "--in", "Shop"]);
    let report =
        device.json(&["remember", "Orders are stored in Postgres.", "--in", "shop.md", "--supersedes", "mongodb"]);
    assert_eq!(report["path"], "Shop.md");
    assert!(device.text("Shop.md").contains("MongoDB.~~ (superseded 20"));

    let given = Chat::new(&device, "now").ask("Where are orders stored?");
    let (curated, captured) = given.split_once("captured conversation").unwrap();
    assert!(curated.contains("Postgres") && !curated.contains("MongoDB") && !given.contains("spreadsheet"), "{given}");
    assert!(captured.contains("has since been superseded"), "{given}");
    assert!(device.run(&["recall", "spreadsheet"]).contains("superseded by [[Shop]]"));
}

#[test]
fn remember_stays_inside_the_vault_and_loses_nothing_when_run_side_by_side() {
    let device = vault_of(&[]);
    let outside = device.home.join("outside.md");
    for path in ["../outside.md", ".obsidian/app", crate::rig::utf8(&outside)] {
        assert!(device.fail(&["remember", "A fact.", "--in", path]).contains("outside the vault"), "{path}");
    }
    assert!(device.fail(&["remember", "<private>all of it</private>"]).contains("nothing to remember"));
    assert!(!outside.exists() && device.files().is_empty());
    std::thread::scope(|scope| {
        let device = &device;
        (0..6).for_each(|number| drop(scope.spawn(move || device.run(&["remember", &format!("Fact {number}.")]))));
    });
    assert_eq!(device.text("Profile.md").matches(": Fact ").count(), 6);
}

#[test]
fn a_synced_note_names_its_device_its_foreign_paths_and_its_disputes() {
    let (desktop, laptop) = paired();
    laptop.write("Build.md", "The firmware sources are in `Q:\\Users\\ira\\firmware`.\n");
    laptop.write("Shop.md", SHOP.replace("nine", "ten"));
    desktop.write("Shop.md", SHOP.replace("nine", "eight"));
    meet(&desktop, &laptop);
    let chat = Chat::new(&desktop, "one");
    let given = chat.ask("Where are the firmware sources?");
    assert!(
        given.contains(", laptop)") && given.contains("another device, probably laptop: Q:\\Users\\ira\\firmware"),
        "{given}"
    );
    let given = chat.ask("When does the shop open?");
    assert!(given.contains("disputed") && given.contains("laptop wrote \"Opens at ten.\""), "{given}");
}

#[test]
fn an_everos_folder_serves_as_it_is() {
    let profile = "---\ntype: user_profile\nexplicit_info:\n- description: Drinks oolong\n  category: food\n---\nA backend developer.\n";
    let episode = "---\ntype: episode_daily\ndate: '2026-06-01'\n---\n<!-- entry:ep_1 -->\nMoved the zephyr queue to Kafka yesterday.\n<!-- /entry:ep_1 -->\n";
    let device =
        vault_of(&[("EverOS/users/li/user.md", profile), ("EverOS/users/li/episodes/episode-2026-06-01.md", episode)]);
    let chat = Chat::new(&device, "one");
    let started = chat.start("startup");
    assert!(started.contains("A backend developer.") && started.contains("- Drinks oolong"), "{started}");
    let given = chat.ask("Where is the zephyr queue now?");
    assert!(given.contains("Kafka") && given.contains("(2026-06-01") && !given.contains("entry:"), "{given}");
    assert_eq!(device.json(&["audit"]), json!([]));
}

#[test]
fn a_note_reads_the_same_whatever_ends_its_lines() {
    let note = "---\ntype: project\naliases: [茶店]\n---\n# Чайная\n\n## Решения\n\n- ~~Открываемся в девять.~~\n- Открываемся в десять.\n\n## Журнал\n";
    let readings = ["\n", "\r\n", "\r"].map(|end| {
        let device = vault_of(&[("Чайная.md", &note.replace('\n', end))]);
        let found = device.json(&["recall", "когда открываемся"])[0]["text"].clone();
        let given = Chat::new(&device, "one").ask("茶店的决定是什么");
        let date = device.json(&["remember", "Кофе нет.", "--project", "茶店"])["date"].take();
        let expected = note.replace("десять.\n", &format!("десять.\n- {}: Кофе нет.\n", date.as_str().unwrap()));
        assert_eq!(device.text("Чайная.md"), expected.replace('\n', end));
        assert!(given.contains("> - Открываемся в десять.\n") && !given.contains("девять"), "{end:?}: {given}");
        found
    });
    assert_eq!(readings, [0; 3].map(|_| json!("# Чайная\n\n## Решения\n\n- Открываемся в десять.\n\n## Журнал")));
}

#[test]
fn a_note_in_a_legacy_encoding_is_not_passed_over_in_silence() {
    let device = vault_of(&[("Shop.md", SHOP)]);
    device.write("Профиль.md", b"\xcf\xf0\xe8\xe2\xe5\xf2\r\n");
    let warning = String::from_utf8(device.command(&["recall", "привет"]).output().unwrap().stderr).unwrap();
    assert!(warning.contains("1 note could not be searched"), "{warning}");
    assert_eq!(
        device.run(&["reindex"]),
        "Indexed 1 note.\nNot searched: Профиль.md: it is not UTF-8 text; save it as UTF-8\n"
    );
    assert!(Chat::new(&device, "one").start("startup").contains("Not loaded: Профиль.md is not UTF-8"));
}
