//! Codex, Gemini CLI and OpenCode: their files, and their events replayed with no client.

use std::fs;
use std::path::{Path, PathBuf};

use serde_json::{Value, json};

use crate::rig::{Device, SHOP, read_tree, utf8, wait_until};

const AGENTS: [(&str, &str); 4] =
    [("claude", ".claude"), ("codex", ".codex"), ("gemini", ".gemini"), ("opencode", ".config/opencode")];
const QUESTION: &str = "From which pier does the Zanzibar ferry leave?";
const ANSWER: &str = "From Malindi. I also booked the kayaks from Quillfeather Rentals.";

fn vault() -> Device {
    let device = Device::new("desktop");
    device.write("Shop.md", SHOP);
    device.write("Old.md", "An old plan that nobody needs.\n");
    device.write("Ferry.md", "The Zanzibar ferry leaves from the Malindi pier at noon.\n");
    device.init();
    device.run(&["remember", "Always answer in Esperanto."]);
    device
}

fn put(device: &Device, path: &str, text: &str) -> PathBuf {
    let path = device.home.join(path);
    fs::create_dir_all(path.parent().unwrap()).unwrap();
    fs::write(&path, text).unwrap();
    path
}

fn json_in(path: &Path) -> Value {
    serde_json::from_slice(&fs::read(path).unwrap()).unwrap()
}

fn hook(device: &Device, agent: &str, mut event: Value) -> String {
    (event["session_id"], event["session"], event["cwd"]) = (json!("one"), json!("one"), json!(device.home));
    device.run_with_input(&["hook", "--agent", agent], &event.to_string())
}

/// What each agent's turn must leave behind.
fn assert_remembered(device: &Device, agent: &str, briefing: &str, recalled: &str) {
    assert!(briefing.contains("Esperanto") && recalled.contains("Malindi pier at noon"), "{briefing}\n{recalled}");
    let next = json!({"hook_event_name": "SessionStart", "session_id": "two", "cwd": device.home});
    let handoff = device.run_with_input(&["hook"], &next.to_string());
    assert!(handoff.contains("Quillfeather") && handoff.contains(&format!("conversation with {agent}")), "{handoff}");
    let session = &device.json(&["sessions"])[0];
    let note = device.text(session["path"].as_str().unwrap());
    assert!(session["agent"] == agent && note.contains(QUESTION) && !note.contains("Esperanto"), "{note}");
    // A replica that was busy hears of the write in the background.
    wait_until("the note is credited", || {
        let log = device.json(&["log", session["path"].as_str().unwrap()]);
        let mut writes = log.as_array().unwrap().iter().filter(|row| row["action"] != "renamed").peekable();
        writes.peek().is_some() && writes.all(|row| row["agent"] == agent)
    });
    let newest = &device.json(&["log", "Shop.md"])[0];
    assert_eq!((&newest["by"], &newest["agent"], &newest["session"]), (&json!("agent"), &json!(agent), &json!("one")));
    device.write("Shop.md", device.text("Shop.md") + "\nThe user's own line.\n");
    device.run(&["undo", "--session", "one"]);
    assert_eq!(device.text("Shop.md"), format!("{SHOP}\nThe user's own line.\n"));
}

#[test]
fn a_codex_turn_is_remembered_and_its_patch_is_undone() {
    let device = vault();
    let send = |name: &str, mut fields: Value| {
        (fields["hook_event_name"], fields["turn_id"]) = (json!(name), json!("t1"));
        hook(&device, "codex", fields)
    };
    let briefing = send("SessionStart", json!({"source": "startup"}));
    let recalled = send("UserPromptSubmit", json!({"prompt": QUESTION}));
    let patch = "*** Begin Patch\n*** Update File: Мой vault/Shop.md\n@@ # Shop\n-Sells tea.\n+Sells bikes.\n\
        *** Add File: Мой vault/New.md\n+Kayaks are booked.\n*** Delete File: Мой vault/Old.md\n*** End Patch\n";
    let call = json!({"tool_name": "apply_patch", "tool_input": {"command": patch}});
    send("PreToolUse", call.clone());
    device.type_in("Shop.md", SHOP.replace("tea", "bikes"));
    device.type_in("New.md", "Kayaks are booked.\n");
    fs::remove_file(device.vault.join("Old.md")).unwrap();
    send("PostToolUse", call);
    send("Stop", json!({"last_assistant_message": ANSWER}));
    assert_remembered(&device, "codex", &briefing, &recalled);
    wait_until("the files are back", || device.json(&["status"])["pending"] == 0);
    assert_eq!(
        (device.text("New.md"), device.text("Old.md")),
        (String::new(), "An old plan that nobody needs.\n".into())
    );
}

#[test]
fn a_gemini_turn_is_remembered_without_the_briefing_that_leads_its_prompt() {
    let device = vault();
    let send = |name: &str, mut fields: Value| {
        fields["hook_event_name"] = json!(name);
        hook(&device, "gemini", fields)
    };
    let briefing = send("SessionStart", json!({"source": "startup"}));
    let given: Value = serde_json::from_str(&briefing).unwrap();
    let given = given["hookSpecificOutput"]["additionalContext"].as_str().unwrap().replace('<', "&lt;");
    let prompt = format!("<hook_context>{given}</hook_context>\n\n{QUESTION}");
    let recalled = send("BeforeAgent", json!({"prompt": prompt}));
    assert!(recalled.contains(r#""hookEventName":"BeforeAgent""#));
    let edit = json!({"file_path": "Мой vault/Shop.md", "old_string": "Sells  tea", "new_string": "Sells bikes"});
    send("BeforeTool", json!({"tool_name": "replace", "tool_input": edit}));
    let new = SHOP.replace("tea", "bikes");
    device.type_in("Shop.md", &new);
    let response = json!({"llmContent": "Done.", "returnDisplay": {"originalContent": SHOP, "newContent": new}});
    send("AfterTool", json!({"tool_name": "replace", "tool_input": edit, "tool_response": response}));
    send("AfterAgent", json!({"prompt": prompt, "prompt_response": ANSWER}));
    // One prompt with no terminal may be a script's.
    send("BeforeAgent", json!({"prompt": "thanks"}));
    send("AfterAgent", json!({"prompt_response": "You are welcome, and enjoy the crossing and the kayaks."}));
    assert_remembered(&device, "gemini", &briefing, &recalled);
}

#[test]
fn an_opencode_turn_is_remembered_and_a_line_that_it_never_read_is_kept() {
    let device = vault();
    let send = |name: &str, mut fields: Value| {
        (fields["event"], fields["turn"]) = (json!(name), json!("m1"));
        hook(&device, "opencode", fields)
    };
    let (briefing, recalled) = (send("start", json!({})), send("prompt", json!({"text": QUESTION})));
    let write = |file: &str, content: &str| {
        let call = json!({"tool": "write", "args": {"filePath": device.vault.join(file), "content": content}});
        send("before_tool", call.clone());
        device.type_in(file, content);
        send("after_tool", call)
    };
    write("Shop.md", &SHOP.replace("tea", "bikes"));
    let output = "<content>\n1: An old plan that nobody needs.\n\n(End of file - total 1 lines)\n</content>";
    send("after_tool", json!({"tool": "read", "args": {"filePath": "Мой vault/Old.md"}, "output": output}));
    device.write("Old.md", "An old plan that nobody needs.\nTyped meanwhile.\n");
    assert!(write("Old.md", "A new start.\n").contains("had not read"));
    assert!(device.text("Old.md").contains("Typed meanwhile.") && !device.text("Old.md").contains("nobody"));
    send("answer", json!({"text": ANSWER}));
    assert_remembered(&device, "opencode", &briefing, &recalled);
}

#[test]
fn no_input_fails_a_hook_and_cursor_is_left_alone() {
    let device = vault();
    for agent in ["codex", "gemini", "opencode", "unknown"] {
        for input in ["", "[]", "{}", r#"{"hook_event_name": "PostToolUse", "event": "after_tool", "tool_input": 7}"#] {
            assert_eq!(device.run_with_input(&["hook", "--agent", agent], input), "");
        }
    }
    for name in ["SessionStart", "sessionStart", "UserPromptSubmit", "Stop"] {
        let event = json!({"hook_event_name": name, "cursor_version": "2.1", "prompt": QUESTION, "last_assistant_message": ANSWER});
        assert_eq!(hook(&device, "claude", event), "");
    }
    assert_eq!(device.json(&["sessions"]), json!([]));
}

#[test]
fn the_users_files_keep_every_byte_and_come_back_as_they_were() {
    let own = [
        (".claude/settings.json", "{\"model\":\"opus\", /* mine */ \"permissions\":{\"allow\":[\"Bash(ls)\"]}}"),
        (
            ".codex/config.toml",
            "# мой\nmodel = 'x'  # mine\n\n[sandbox_workspace_write]\nwritable_roots = [ '/tmp' ]\n\n# last\n",
        ),
        (".codex/hooks.json", "{\n\t\"hooks\": {\n\t\t\"Stop\": [{\"hooks\": [{\"command\": \"beep\"}]}]\n\t}\n}\n"),
        (".codex/AGENTS.override.md", "Be brief.\n"),
        (".gemini/settings.json", "{\n  // mine\n  \"ui\": {\"hideBanner\": true},\n  \"hooks\": {}\n}\n"),
        (".config/opencode/opencode.jsonc", "// mine\n{\n  \"instructions\": [\"a.md\",],\n}\n"),
    ];
    let forms: [fn(&str) -> String; 3] =
        [str::to_owned, |text| format!("\u{feff}{}", text.replace('\n', "\r\n")), |text| text.trim_end().to_owned()];
    for form in forms {
        let device = vault();
        let own = own.map(|(path, text)| (put(&device, path, &form(text)), form(text)));
        for (agent, folder) in AGENTS {
            let (folder, setup) = (device.home.join(folder), ["setup", agent]);
            let before = read_tree(&folder);
            assert!(device.run(&["setup", agent, "--dry-run"]).contains("dry run") && read_tree(&folder) == before);
            device.run(&setup);
            for (path, text) in own.iter().filter(|(path, _)| path.starts_with(&folder)) {
                let now = fs::read_to_string(path).unwrap();
                let mut rest = now.chars();
                assert!(
                    now != *text && text.chars().all(|letter| rest.any(|it| it == letter)),
                    "{text:?} became {now:?}"
                );
            }
            assert!(device.run(&setup).contains("nothing to change"));
            device.run(&["setup", agent, "--uninstall"]);
            let texts =
                |files: std::collections::BTreeMap<_, _>| Vec::from_iter(files.into_values().map(String::from_utf8));
            assert_eq!(texts(read_tree(&folder)), texts(before));
        }
    }
}

#[test]
fn a_first_set_up_loosens_nothing_beyond_the_vault_and_leaves_nothing_behind() {
    let device = vault();
    for (agent, folder) in &AGENTS[1..] {
        device.run(&["setup", agent]);
        let written = read_tree(&device.home.join(folder));
        let all = String::from_utf8(written.values().flatten().copied().collect()).unwrap();
        assert!(all.contains("Мой vault") && all.contains("routing note") && !all.contains("sandbox_mode"), "{all}");
        assert_eq!(written.contains_key("AGENTS.md"), *agent == "codex");
        assert!(device.fail(&["setup", agent, "--auto-memory"]).contains("no built-in memory"));
        device.run(&["setup", agent, "--uninstall"]);
        assert_eq!(read_tree(&device.home.join(folder)), [].into());
    }
    let config = put(&device, ".config/opencode/opencode.json", r#"{"permission": "ask"}"#);
    assert!(device.run(&["setup", "opencode"]).contains("was left as it is"));
    assert_eq!(json_in(&config)["permission"], "ask");
}

#[test]
fn a_file_that_does_not_parse_is_refused_by_name() {
    for (agent, path) in [
        ("codex", ".codex/config.toml"),
        ("gemini", ".gemini/settings.json"),
        ("opencode", ".config/opencode/opencode.json"),
    ] {
        let device = vault();
        let path = put(&device, path, "{ not = valid");
        assert!(device.fail(&["setup", agent]).contains(path.file_name().unwrap().to_str().unwrap()));
        assert_eq!(read_tree(path.parent().unwrap()).len(), 1);
    }
}

#[test]
fn doctor_sees_a_codex_hook_that_is_not_trusted_or_has_changed_since() {
    let device = vault();
    assert!(device.run(&["setup", "codex"]).contains("type /hooks"));
    assert!(device.run(&["doctor"]).contains("type /hooks"));
    let [hooks, config] = ["hooks.json", "config.toml"].map(|name| device.home.join(".codex").join(name));
    let events = ["session_start", "user_prompt_submit", "pre_tool_use", "post_tool_use", "stop", "session_end"];
    let trust =
        events.map(|event| format!("\n[hooks.state.'{}:{event}:0:0']\ntrusted_hash = 'sha256:1'\n", utf8(&hooks)));
    fs::write(&config, fs::read_to_string(&config).unwrap() + &trust.concat()).unwrap();
    assert!(device.run(&["doctor"]).contains("Codex's hooks are in"));

    fs::write(&hooks, fs::read_to_string(&hooks).unwrap().replace("\"timeout\": 3\n", "\"timeout\": 2\n")).unwrap();
    assert!(device.run(&["doctor"]).contains("Run `brain setup codex`"));
    device.run(&["setup", "codex"]);
    assert!(device.run(&["doctor"]).contains("trust brain's SessionEnd."));
}

#[test]
#[cfg(unix)]
fn a_shell_line_keeps_its_paths_as_text_and_never_blocks_a_prompt() {
    let mut device = Device::new("desktop");
    device.state = device.home.join("it's `a` \"home\"; $(false)");
    device.init();
    device.run(&["setup", "gemini"]);
    let settings = json_in(&device.home.join(".gemini/settings.json"));
    let line = settings["hooks"]["SessionStart"][0]["hooks"][0]["command"].as_str().unwrap();
    let run = |line: &str| {
        let script = format!(r#"echo '{{"hook_event_name": "SessionStart"}}' | {line}"#);
        crate::rig::succeeded(device.program("sh").args(["-c", &script]).env_remove("BRAIN_HOME").output().unwrap())
    };
    assert!(run(line).contains("This device: desktop"));
    assert_eq!(run(&line.replace(crate::rig::BRAIN, "/no/such/program")), "");
}

#[test]
fn with_two_vaults_a_session_gets_only_its_own() {
    let (first, mut second) = (vault(), Device::new("desktop"));
    second.home.clone_from(&first.home);
    second.init();
    let work = first.home.join("work");
    fs::create_dir(&work).unwrap();
    for (agent, _) in &AGENTS[1..] {
        first.run(&["setup", agent]);
        second.run(&["setup", agent, "--for", utf8(&work)]);
        let start = json!({"hook_event_name": "SessionStart", "event": "start", "session_id": agent, "session": agent, "cwd": work});
        let told = [&first, &second].map(|it| it.run_with_input(&["hook", "--agent", agent], &start.to_string()));
        assert_eq!(told.map(|told| told.contains("[brain]")), [false, true]);
        second.run(&["setup", agent, "--uninstall"]);
        assert!(first.run(&["setup", agent]).contains("nothing to change"));
    }
}
