//! What the audit finds, and what it leaves alone.

use std::fs;

use serde_json::json;

use crate::recall::{Chat, vault_of};
use crate::rig::{Device, meet, paired, wait_until};

/// Each finding of these kinds as `path:line`.
fn places(device: &Device, kind: &str) -> Vec<String> {
    let findings = device.json(&["audit"]);
    let of_kind = findings.as_array().unwrap().iter().filter(|finding| finding["kind"] == kind);
    of_kind.map(|finding| format!("{}:{}", finding["path"].as_str().unwrap(), finding["line"])).collect()
}

#[test]
fn a_lesson_a_form_and_an_ornament_are_no_findings() {
    let lesson = "The risk depends on what happened yesterday.\n".repeat(40) + "- [ ] Ask the tutor tomorrow\n";
    let device = vault_of(&[
        ("Lesson.md", &lesson),
        ("Chat.md", "[11/9/2025] Ann: Let us talk next week.\n"),
        ("Tariff.md", "- changed the tariff last month\n- 📅 2026-06-20: version 2 came out\n"),
        ("Profile.md", "Name: Sora\nPronouns: _(optional)_\n"),
        ("Agent.md", "Name: Kay\nPronouns: _(unknown)_\n"),
    ]);
    assert_eq!(places(&device, "relative-date"), ["Lesson.md:41", "Tariff.md:1"]);
    assert_eq!([places(&device, "stale"), places(&device, "contradiction")].concat(), [""; 0]);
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
        "---\nreview: 2020-01-01\n---\nMoved house last\u{a0}week.\nПереехал три дня назад.\n上个月搬到了杭州。\n\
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

#[test]
fn one_label_with_two_values_for_one_subject_is_listed_once() {
    let device = vault_of(&[
        (
            "A.md",
            "The staging server listens on port 8080.\nThe latch opens at zero[^1].\nThe shop is small.\n1:12:05 Shelf\n",
        ),
        (
            "B.md",
            "Staging server listens on port 9090.\nThe latch opens at zero[^7].\nThe shop is cheap.\n4:40:31 Shelf\n",
        ),
        ("Профиль.md", "- Зарплата: 200 000 ₽\n- Город: Берлин\n- Телефон: 111\n- 编辑器：Emacs\n"),
        ("Письмо.md", "- **Зарплата:** 260\u{a0}000 ₽\n- Город: Берлин, Германия\n- 编辑器：Helix\n"),
        ("Люди/Ида.md", "- Телефон: 222\n"),
        ("Router.md", "Address: 10.0.0.1\n"),
        ("Wiring.md", "Router address: 10.0.0.2\n~~The staging server listens on port 7070.~~\n"),
        ("Projects/One.md", "Database port: 5432\n"),
        ("Projects/Two.md", "Database port: 5433\n"),
        ("Projects/Two/Deploy.md", "Database port: 5434\n"),
        ("Keys.md", "## Windows\nPaste key: F5\n## macOS\nPaste key: F6\n"),
        ("Journal/2026-01-01.md", "The staging server listens on port 6060.\n"),
    ]);
    let expected = ["A.md:1", "Projects/Two.md:1", "Router.md:1", "Письмо.md:1", "Письмо.md:3"];
    assert_eq!(places(&device, "contradiction"), expected);
}

#[test]
fn a_date_that_has_passed_is_stale_and_a_stamp_on_every_note_is_not() {
    let plans = "The visa is valid until 14.03.2025.\n- [ ] Сдать отчёт до 1 марта 2025\n证书2025年6月1日到期。\n\
        He was president until 2025-01-20.\n- [x] Pay by 2025-01-01\nThe lease runs until 2099-01-01.\n";
    let device = vault_of(&[
        ("Plans.md", plans),
        ("Weeks/2025-W12.md", plans),
        ("Q1 2025.md", "Цель на следующую неделю: забор.\n"),
    ]);
    (0..30)
        .for_each(|number| device.write(&format!("Projects/{number}.md"), "---\nupdated: 2024-02-01\n---\nA proof.\n"));
    assert_eq!(places(&device, "stale"), ["Plans.md:1", "Plans.md:2", "Plans.md:3"]);
    assert_eq!(places(&device, "relative-date"), [""; 0]);
}

#[cfg(unix)]
#[test]
fn a_models_finding_counts_only_while_both_quotations_stand() {
    let device = vault_of(&[
        ("Home.md", "I live in Kazan.\n<private>Flat 9</private>\n"),
        ("Move.md", "We have moved to Berlin for good.\n"),
    ]);
    let finding = |quote| json!({"kind": "stale", "path": "Home.md", "quote": quote, "other_path": "Move.md", "other_quote": "moved to Berlin", "reason": "moved"});
    let (reply, request) = (device.home.join("reply.json"), device.home.join("request.txt"));
    fs::write(
        &reply,
        json!({"findings": [finding("live in Kazan"), finding("I live in Paris"), finding("Flat 9")]}).to_string(),
    )
    .unwrap();
    let command = format!("sh -c 'cat >> {}; cat {}'", request.display(), reply.display());
    [(); 2].iter().for_each(|()| drop(device.run(&["audit", "--judge", "--command", &command])));
    let sent = fs::read_to_string(request).unwrap();
    assert_eq!(["Kazan", "Berlin", "Flat"].map(|word| sent.matches(word).count()), [1, 1, 0]);
    assert_eq!(places(&device, "stale"), ["Home.md:1"]);
    device.write("Home.md", "I live in Berlin.\n");
    assert_eq!(places(&device, "stale"), [""; 0]);
    assert!(device.fail(&["audit", "--judge"]).contains("no model"));
}

#[test]
fn a_dismissed_finding_stays_away_on_every_device() {
    let (desktop, laptop) = paired();
    desktop.write("Shop.md", "[[Nowhere]]\n[[Elsewhere]]\n");
    let findings = desktop.json(&["audit"]);
    let id = findings[0]["id"].as_str().unwrap();
    desktop.run(&["audit", "--dismiss", id]);
    desktop.write("Shop.md", "A new first line.\n[[Nowhere]]\n[[Elsewhere]]\n");
    meet(&desktop, &laptop);
    assert_eq!(
        (places(&laptop, "broken-link"), &laptop.json(&["audit", "--dismissed"])[0]["id"]),
        (vec!["Shop.md:3".into()], &json!(id))
    );
    laptop.run(&["audit", "--undismiss", id]);
    assert_eq!(places(&laptop, "broken-link").len(), 2);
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
