//! Capturing turns, and distilling them.

use std::io::Write;
use std::process::Stdio;

use serde_json::json;

use crate::recall::{Chat, configure, vault_of};
use crate::rig::{Device, Running, SHOP, files_holding, succeeded, wait_until};

fn notes_in(device: &Device, folder: &str) -> Vec<String> {
    let paths = device.files().into_keys().filter(|path| path.starts_with(folder));
    paths.map(|path| device.text(&path)).collect()
}

fn sessions(device: &Device) -> Vec<String> {
    notes_in(device, "Memory/Sessions/")
}

#[test]
fn a_session_is_one_note_with_its_turns_and_files() {
    let device = vault_of(&[("Shop.md", SHOP)]);
    let cwd = device.home.join("till");
    let chat = Chat { cwd: &cwd, ..Chat::new(&device, "../one") };
    chat.ask("Fix the till: <system-reminder>injected</system-reminder>see [[Shop]] and [[Nowhere]]?");
    for file in [cwd.join("till.rs"), device.vault.join("Shop.md")] {
        let input = json!({"file_path": file, "content": SHOP});
        chat.event(
            "PostToolUse",
            json!({"tool_name": "Write", "tool_input": input, "tool_response": {"content": "tool output"}}),
        );
    }
    let receipt = chat.answer("## Done\n```\nnever closed");
    assert!(receipt.contains("Memory/Sessions/till/20") && receipt.lines().count() == 1, "{receipt}");
    assert_eq!(chat.answer("## Done\n```\nnever closed"), "");
    chat.turn("Теперь округли сумму", "Округлил до [[копеек]].");
    chat.answer("И проверил.");
    chat.turn("<scheduled-task>look</scheduled-task>", "The background build has finished without any errors.");
    chat.turn("thanks", "You're welcome!");

    let [note] = sessions(&device).try_into().unwrap();
    for expected in [
        "\nowner: me\ndevice: desktop\nproject: till\n",
        "\ndate: 20",
        "\n# Fix the till: see Shop and Nowhere?\n",
        "> Fix the till: see [[Shop]] and \\[\\[Nowhere]]?\n",
        "**Files:** `till.rs`, [[Shop]]\n",
        "> Округлил до \\[\\[копеек]].\n",
        " -->\n\n**Answered**\n\n> И проверил.\n",
    ] {
        assert!(note.contains(expected), "{expected} in {note}");
    }
    assert_eq!(note.matches("\n## ").count(), 2);
    assert!(
        ["injected", "tool output", "background", "welcome"].iter().all(|left_out| !note.contains(left_out)),
        "{note}"
    );
}

#[test]
fn no_credential_or_private_text_reaches_any_file() {
    let device = vault_of(&[]);
    let token = format!("ghp_{}", "aB3dE6gH9jK2mN5pQ8sT1vW4yZ7bC0eF3hJ6");
    let chat = Chat::new(&device, "one");
    chat.ask(&format!("{token} is for the zephyr deploy <private>diagnosis</private>"));
    assert_eq!(files_holding(&device.home, &token), [""; 0]);
    chat.answer(&format!("Exported {token}."));
    device.run(&["remember", &format!("The zephyr token is {token}")]);
    assert!(device.run(&["recall", "zephyr"]).contains("Exported [redacted]."));
    for secret in [&token[4..], "diagnosis"] {
        assert_eq!(files_holding(&device.home, secret), [""; 0]);
        assert!(device.files().keys().all(|path| !path.contains(&secret[..8])));
    }
}

#[test]
fn capture_and_its_receipt_can_be_turned_off() {
    for (settings, kept) in
        [("capture = false", 0), ("no_capture = ['Client']", 0), ("no_capture = ['other']\nreceipt = false", 1)]
    {
        let device = vault_of(&[]);
        configure(&device, settings);
        let cwd = device.home.join("client/src");
        assert_eq!(Chat { cwd: &cwd, ..Chat::new(&device, "one") }.turn("Rename the zephyr queue", "Renamed."), "");
        assert_eq!(sessions(&device).len(), kept, "{settings}");
        assert!(kept == 1 || files_holding(&device.home, "zephyr").is_empty());
    }
}

#[test]
fn a_misspelt_setting_is_named_and_nothing_is_captured() {
    let device = vault_of(&[]);
    configure(&device, "no-capture = ['client']");
    let chat = Chat::new(&device, "one");
    assert!(chat.event("SessionStart", json!({}))["systemMessage"].to_string().contains("no-capture"));
    chat.turn("Rename the zephyr queue", "Renamed.");
    assert_eq!(files_holding(&device.home, "zephyr"), [""; 0]);
    assert!(device.run(&["doctor"]).contains("no-capture"));
}

#[test]
fn what_a_session_captured_and_remembered_is_its_own_to_undo() {
    let device = vault_of(&[("Profile.md", "\u{feff}# Я\r\n")]);
    let by_hand = "\u{feff}# Я\r\n\r\nПишу на Rust.\r\n";
    Chat::new(&device, "other").turn("Pick a colour for the logo", "Teal.");
    let chat = Chat::new(&device, "one");
    chat.turn("Rename the zephyr queue", "Renamed.");
    chat.turn("Now drain the zephyr queue", "Drained.");
    device.type_in("Profile.md", by_hand);
    for _ in 0..2 {
        succeeded(device.command(&["remember", "用中文回答。"]).env("CLAUDE_CODE_SESSION_ID", "one").output().unwrap());
    }
    let log = device.json(&["log"]);
    let mut sessions_in_log: Vec<_> = log.as_array().unwrap().iter().map(|entry| entry["session"].as_str()).collect();
    // On a busy machine the save by hand can be two versions. The undo below shows that neither holds the session's line.
    sessions_in_log.dedup_by(|one, next| one.is_none() && next.is_none());
    assert_eq!(sessions_in_log, [Some("one"), None, Some("one"), Some("one"), Some("other"), None], "{log}");

    device.run(&["undo", "--session", "one"]);
    assert_eq!(device.text("Profile.md"), by_hand);
    let [left] = sessions(&device).try_into().unwrap();
    assert!(left.contains("Teal."));
}

#[cfg(unix)]
#[test]
fn turns_that_end_beside_a_frozen_daemon_are_written_once_it_thaws_and_can_be_undone() {
    let device = vault_of(&[]);
    let daemon = device.online();
    let signal = |name| {
        succeeded(device.program("sh").args(["-c", &format!("kill -{name} {}", daemon.0.id())]).output().unwrap())
    };
    signal("STOP");
    std::thread::scope(|scope| {
        for id in ["one", "two", "three"] {
            let chat = Chat::new(&device, id);
            scope.spawn(move || {
                assert!(chat.turn("Rename the zephyr queue", &format!("Renamed by {id}.")).contains("kept this turn"));
            });
        }
    });
    signal("CONT");
    wait_until("all are written", || sessions(&device).len() == 3);
    device.run(&["undo", "--session", "two"]);
    let left = sessions(&device).concat();
    assert_eq!(["by one", "by two", "by three"].map(|answer| left.matches(answer).count()), [1, 0, 1]);
}

#[test]
fn a_turn_is_its_sessions_though_the_hook_ends_as_soon_as_the_note_is_there() {
    let device = vault_of(&[]);
    let chat = Chat::new(&device, "one");
    chat.ask("Rename the zephyr queue");
    let stop = json!({"hook_event_name": "Stop", "session_id": "one", "cwd": device.home, "prompt_id": "p",
        "last_assistant_message": "Renamed."});
    let mut hook = Running(device.command(&["hook"]).stdin(Stdio::piped()).stdout(Stdio::null()).spawn().unwrap());
    hook.0.stdin.take().unwrap().write_all(stop.to_string().as_bytes()).unwrap();
    // With no pause between looks, since the credit follows within milliseconds.
    while sessions(&device).is_empty() && hook.0.try_wait().unwrap().is_none() {}
    drop(hook);

    chat.turn("Now drain the zephyr queue", "Drained.");
    wait_until("both turns are written", || sessions(&device).concat().contains("Drained."));
    assert_eq!(sessions(&device).concat().matches("Renamed.").count(), 1);
    device.run(&["undo", "--session", "one"]);
    assert_eq!(sessions(&device), [""; 0]);
}

#[test]
fn a_turn_waits_for_a_note_that_cannot_be_written() {
    let device = vault_of(&[("Memory", "A file, where the folder should be.")]);
    let chat = Chat::new(&device, "one");
    assert!(chat.turn("Rename the zephyr queue", "Renamed.").contains("cannot save it yet"));
    std::fs::remove_file(device.vault.join("Memory")).unwrap();
    Chat::new(&device, "two").start("startup");
    wait_until("it is written", || sessions(&device).concat().matches("> Renamed.").count() == 1);
}

#[test]
fn a_prompt_is_kept_however_its_turn_ends() {
    let device = vault_of(&[]);
    let chat = Chat::new(&device, "one");
    let ask = |turn: &str, prompt: &str| chat.event("UserPromptSubmit", json!({"prompt_id": turn, "prompt": prompt}));
    ask("1", "Interrupted kiln");
    ask("2", "Profile the importer");
    ask("2", "And the exporter");
    chat.event("Stop", json!({"prompt_id": "2", "last_assistant_message": "Started.", "background_tasks": [{}]}));
    ask("3", "<task-notification>done</task-notification>");
    chat.event("Stop", json!({"prompt_id": "3", "last_assistant_message": "An index is missing."}));
    ask("4", "Failed glaze");
    chat.event("StopFailure", json!({"prompt_id": "4", "last_assistant_message": "API Error: 401"}));
    ask("5", "Closed window");
    chat.event("SessionEnd", json!({}));
    let quoted = || -> Vec<String> {
        sessions(&device).concat().lines().filter_map(|line| line.strip_prefix("> ")).map(Into::into).collect()
    };
    wait_until("all is written", || quoted().len() >= 7);
    assert_eq!(
        quoted().join("|"),
        "Interrupted kiln|Profile the importer|And the exporter|Started.|An index is missing.|Failed glaze|Closed window"
    );
    assert_eq!(sessions(&device)[0].matches("\n## ").count(), 4);
}

#[test]
fn a_turn_comes_back_as_an_excerpt_and_after_a_curated_note() {
    let device = vault_of(&[]);
    let evening = Chat::new(&device, "evening");
    let musing = "There is more to weigh here.\n\n".repeat(40);
    evening.turn("What shall we do with the zephyr pipeline?", &format!("{musing}So: retire it."));
    evening.turn("Pick a colour for the logo", "Teal.");
    assert_eq!(evening.ask("And the zephyr pipeline?"), "", "the session still has its own turns");

    let given = Chat::new(&device, "morning").ask("What about the zephyr pipeline?");
    assert!(
        given.contains("What shall we do") && given.contains("So: retire it.") && !given.contains("Teal"),
        "{given}"
    );
    assert!(given.contains("[…]") && given.len() < 1200, "{given}");

    device.write("Infra.md", "The zephyr pipeline was replaced by a cron job.\n");
    assert_eq!(device.json(&["recall", "What shall we do with the zephyr pipeline?"])[0]["path"], "Infra.md");

    evening.turn("Plan the quasar rollout", &format!("{}So: start in May.", musing.repeat(10)));
    let given = Chat::new(&device, "noon").ask("When is the quasar rollout?");
    assert!(given.contains("[…]") && given.contains("So: start in May.") && given.encode_utf16().count() <= 4000);
}

#[cfg(unix)]
mod distill {
    use std::fs;

    use super::*;
    use crate::rig::BRAIN;

    /// A model that logs each request, fires a hook as `claude -p` would, and prints a set reply.
    fn model(device: &Device, reply: &str) -> String {
        let event = json!({"hook_event_name": "UserPromptSubmit", "session_id": "inner", "cwd": "/", "prompt": "nested quasar"});
        let script = format!("cat >> ~/requests; echo '{event}' | '{BRAIN}' hook; cat ~/reply");
        fs::write(device.home.join("model.sh"), script).unwrap();
        fs::write(device.home.join("reply"), reply).unwrap();
        format!("sh '{}/model.sh'", device.home.display())
    }

    fn requests(device: &Device) -> String {
        fs::read_to_string(device.home.join("requests")).unwrap_or_default()
    }

    fn reply() -> String {
        let task = json!({"name": "../Ship It", "description": "When releasing: always", "steps": "1. Tag.\n2. Push."});
        json!({"subject": "Release", "summary": "Shipped.", "content": "See [[Nowhere]].", "facts": ["Prefers short tags."], "task": task}).to_string()
    }

    #[test]
    fn sessions_become_summaries_facts_and_a_draft_and_none_is_sent_twice() {
        let device = vault_of(&[]);
        assert!(device.fail(&["distill"]).contains("--command"));
        let command = model(&device, &format!("```json\n{}\n```", reply()));
        let distill = |more: &[&str]| device.json(&[&["distill", "--command", &command], more].concat());
        Chat::new(&device, "one").turn("Release the alpha", "Released.");
        let planned = distill(&["--dry-run"]);
        assert_eq!((&planned["sessions"], requests(&device).as_str()), (&json!(1), ""));
        let sent = distill(&[])["characters"].as_u64().unwrap();
        assert!(sent == requests(&device).chars().count() as u64 && sent <= planned["characters"].as_u64().unwrap());

        let [summary] = notes_in(&device, "Memory/Summaries/").try_into().unwrap();
        assert!(
            summary
                .ends_with("## Subject\n\nRelease\n\n## Summary\n\nShipped.\n\n## Content\n\nSee \\[\\[Nowhere]].\n"),
            "{summary}"
        );
        assert!(device.text("Profile.md").contains(": Prefers short tags. ([[Memory/Sessions/20"));
        assert_eq!(distill(&[])["sessions"], 0);
        assert!(device.run(&["distill", "--command", &command]).starts_with("No captured session"));

        Chat::new(&device, "one").turn("Announce the gamma", "Announced.");
        assert_eq!(distill(&[])["skills"], json!([]), "one session is no recurrence");
        Chat::new(&device, "two").turn("Release the beta", "Released.");
        assert_eq!(distill(&[])["skills"], json!(["Memory/Skill drafts/ship-it/SKILL.md"]));
        assert!(
            device
                .text("Memory/Skill drafts/ship-it/SKILL.md")
                .starts_with("---\nname: ship-it\ndescription: \"When releasing: always\"\n---\n")
        );
        assert_eq!(requests(&device).matches("> Release the alpha").count(), 1);
        assert_eq!(device.text("Profile.md").matches("short tags").count(), 1);
        assert_eq!(files_holding(&device.state, "nested quasar"), [""; 0]);
        assert!(!device.home.join(".claude").exists());
        assert_eq!(device.json(&["audit"]), json!([]));
    }

    #[test]
    fn a_malformed_reply_writes_nothing_and_the_cap_holds() {
        let device = vault_of(&[]);
        for session in ["one", "two"] {
            Chat::new(&device, session).turn("Explain the ledger", &"Long words. ".repeat(900));
        }
        let before = device.files();
        for bad in [
            "Sorry.",
            &reply()[..60],
            &reply().replace("Shipped.", ""),
            &reply().replace("[\"Prefers short tags.\"]", "[1]"),
        ] {
            assert!(device.fail(&["distill", "--command", &model(&device, bad)]).contains("nothing was written"));
        }
        assert!(device.fail(&["distill", "--command", "no-such-model"]).contains("cannot run"));
        assert_eq!(device.files(), before);

        fs::remove_file(device.home.join("requests")).unwrap();
        let report = device.json(&["distill", "--command", &model(&device, &reply()), "--cap", "5000"]);
        assert_eq!((&report["sessions"], &report["waiting"]), (&json!(1), &json!(1)));
        assert!(requests(&device).chars().count() <= 5000);
    }

    #[test]
    fn once_enabled_it_runs_after_a_session_and_says_so_once() {
        let device = vault_of(&[]);
        device.run(&["distill", "--enable", "--command", &model(&device, &reply())]);
        let chat = Chat::new(&device, "one");
        chat.turn("Release the alpha", "Released.");
        assert_eq!(requests(&device), "");
        chat.event("SessionEnd", json!({"reason": "other"}));
        let told =
            || chat.event("UserPromptSubmit", json!({"prompt": "ok"})).to_string().contains("Distilled 1 session");
        wait_until("the user is told", told);
        assert!(!told());
    }
}

#[test]
fn in_a_large_vault_with_no_daemon_turns_are_credited_apart_from_a_persons_save() {
    let device = Device::new("desktop");
    (0..1000).for_each(|number| device.write(&format!("Notes/{number}.md"), format!("Note {number}\n")));
    device.init();
    let chat = Chat::new(&device, "one");
    chat.turn("Rename the zephyr queue", "Renamed.");
    let path = device.files().into_keys().find(|path| path.starts_with("Memory/Sessions/")).unwrap();
    device.run(&["status"]);
    device.type_in(&path, device.text(&path) + "\nМоя заметка.\n");
    chat.turn("Now drain the zephyr queue", "Drained.");
    chat.turn("And delete the zephyr queue", "Deleted.");
    assert_eq!(sessions(&device)[0].matches("**Answered**").count(), 3);

    device.run(&["undo", "--session", "one"]);
    assert_eq!(sessions(&device)[0].trim(), "Моя заметка.");
}
