//! What the audit finds, and what it leaves alone.

use std::fs;

use serde_json::json;

use crate::recall::{Chat, vault_of};
use crate::rig::{Device, wait_until};

/// Each finding of these kinds as `path:line`.
fn places(device: &Device, kind: &str) -> Vec<String> {
    let findings = device.json(&["audit"]);
    let of_kind = findings.as_array().unwrap().iter().filter(|finding| finding["kind"] == kind);
    of_kind.map(|finding| format!("{}:{}", finding["path"].as_str().unwrap(), finding["line"])).collect()
}

#[test]
fn links_and_routes() {
    let device = vault_of(&[
        ("START HERE.md", "[[plan]], `Guides/` and [site](https://example.org)\n"),
        (
            "Plan.md",
            "---\naliases: [Roadmap]\n---\n# Goals: 2027\nShip. ^b1\n[[Guides/One#Intro]] [[#Goals 2027]] [[Plan#^b1]] `[[code]]`\n",
        ),
        ("Guides/One.md", "# Intro\n[[Roadmap]]\n[[Plan#Risks]]\n![[gone.png]]\n[[Plan#^b2]]\n"),
        ("Island.md", "[[Lagoon]]\n"),
        ("Lagoon.md", "Water.\n"),
        ("Templates/Day.md", "[[{{date}}]] yesterday\n"),
        ("Journal/2026-03-14.md", "Yesterday it rained.\n"),
    ]);
    assert_eq!(
        places(&device, "broken-link"),
        ["Guides/One.md:2", "Guides/One.md:3", "Guides/One.md:4", "Guides/One.md:5"]
    );
    assert_eq!(places(&device, "orphan"), ["Island.md:1"]);
    assert_eq!(places(&device, "unrouted"), ["Island.md:1", "Lagoon.md:1"]);
    assert_eq!(places(&device, "relative-date"), [""; 0]);
}

#[test]
fn dates_paths_secrets_and_markers_in_a_note_saved_either_way() {
    let token = format!("ghp_{}", "aB3dE6gH9jK2mN5pQ8sT1vW4yZ7bC0eF3hJ6");
    let note = format!(
        "---\nupdated: 2020-01-01\n---\nMoved last\u{a0}week.\nПереехал три дня назад.\n上个月搬家了。\n\
         The last day of it, `today`, \"tomorrow\", завтрак, 2020年前, 以上周期.\nOn 2026-03-14: fixed it today.\n\
         Code is in Q:\\work\\shop.\nOn Windows it is in Q:\\work\\shop.\n{token} since yesterday\n\
         <<<<<<< HEAD\na\n=======\nb\n>>>>>>> main\n\n```\n<<<<<<< example\n```\n"
    );
    for note in [note.clone(), format!("\u{feff}{}", note.replace('\n', "\r\n"))] {
        let device = vault_of(&[("A.md", &note), ("Fresh.md", "---\nreview: 2999-01-01\nupdated: 2020-01-01\n---\n")]);
        Chat::new(&device, "one").turn("What broke yesterday in Q:\\work\\shop?", "The till broke last week.");
        assert_eq!(places(&device, "relative-date"), ["A.md:4", "A.md:5", "A.md:6"]);
        assert_eq!(places(&device, "foreign-path"), ["A.md:9"]);
        assert_eq!(places(&device, "secret"), ["A.md:11"]);
        assert_eq!(places(&device, "conflict-marker"), ["A.md:12"]);
        assert_eq!(places(&device, "stale"), ["A.md:1"]);
        assert!(
            !device.run(&["audit", "--report"]).contains(&token) && !device.text("Memory/Audit.md").contains(&token)
        );
    }
}

#[test]
fn fix_links_real_notes_and_changes_no_other_byte() {
    let note = "\u{feff}See `Projects/Shop.md`, `Projects\\Shop`, `README.md` and `src/main.rs`.\r\n```\r\n`Projects/Shop.md`\r\n```";
    let device = vault_of(&[("A.md", note), ("Projects/Shop.md", "Tea.\n"), ("README.md", "Hello.\n")]);
    assert_eq!(places(&device, "code-path-link"), ["A.md:1", "A.md:1"]);
    device.run(&["audit", "--fix"]);
    assert_eq!(
        device.text("A.md"),
        note.replace("`Projects/Shop.md`, `Projects\\Shop`", "[[Projects/Shop]], [[Projects/Shop]]")
    );
}

#[test]
fn the_report_is_a_note_that_changes_no_later_audit_or_search() {
    let device = vault_of(&[("A.md", "[[Nowhere]]\n")]);
    let before = device.json(&["audit", "--report"]);
    assert!(device.text("Memory/Audit.md").contains("## broken-link\n\n- [[A]], line 1: "));
    assert_eq!(device.json(&["audit", "--report"]), before);
    assert_eq!(device.json(&["recall", "nowhere"]).as_array().unwrap().len(), 1);
    device.write("Memory/Audit.md", "My own.\n");
    assert!(device.fail(&["audit", "--report"]).contains("a note of yours"));
}

const CLAIMS: [(&str, &str); 8] = [
    (
        "A.md",
        "The staging server listens on port 8080.\nОсновная база данных — Postgres.\n备份时间是3点。\nThe shop is small.\n",
    ),
    (
        "B.md",
        "Staging server listens on port 9090.\nОсновная база данных — MySQL.\n备份时间是5点。\nThe shop is cheap.\n",
    ),
    ("Router.md", "Address: 10.0.0.1\n"),
    ("Wiring.md", "The router address is 10.0.0.2.\n~~The staging server listens on port 7070.~~\n"),
    ("Projects/One.md", "Database port: 5432\n"),
    ("Projects/Two.md", "Database port: 5433\n"),
    ("Keys.md", "## Windows\nThe paste key is F5.\n## macOS\nThe paste key is F6.\n"),
    ("Journal/2026-01-01.md", "The staging server listens on port 6060.\n"),
];

#[test]
fn one_subject_with_two_values_is_a_contradiction() {
    let expected = ["A.md:1", "A.md:2", "A.md:3", "B.md:1", "B.md:2", "B.md:3", "Router.md:1", "Wiring.md:1"];
    assert_eq!(places(&vault_of(&CLAIMS), "contradiction"), expected);
}

#[cfg(unix)]
#[test]
fn the_users_model_rules_on_the_pairs() {
    let device = vault_of(&CLAIMS);
    let upheld = device.run(&["audit", "--judge", "--command", "echo '{\"contradictions\": [1]}'"]);
    assert_eq!(upheld.matches(": contradiction: ").count(), 2, "{upheld}");
    assert!(device.fail(&["audit", "--judge", "--command", "echo '{\"contradictions\": [9]}'"]).contains("not shown"));
    assert!(device.fail(&["audit", "--judge"]).contains("no model"));
}

#[test]
fn after_a_month_it_runs_by_itself_and_tells_the_user_once() {
    let device = vault_of(&[("A.md", "[[Nowhere]]\n")]);
    let chat = Chat::new(&device, "one");
    let told =
        |event: &str| chat.event(event, json!({"prompt": "ok"})).to_string().contains("monthly audit found 2 findings");
    assert!(!told("SessionStart"));
    fs::write(device.state.join("memory/chores.json"), r#"{"last_audit": "2020-01-01T00:00:00Z"}"#).unwrap();
    let at_once = told("SessionStart");
    wait_until("the user is told", || at_once || told("UserPromptSubmit"));
    assert!(!told("SessionStart") && !told("UserPromptSubmit"));
    assert_eq!(device.files().len(), 1);
}
