//! The MCP server, spoken to as Claude Code speaks to it.

use std::io::{BufRead, BufReader, Write};
use std::process::{ChildStdout, Stdio};

use serde_json::{Value, json};

use crate::recall::{Chat, configure, vault_of};
use crate::rig::{Device, Running, SHOP, meet, paired, utf8};

struct Connection {
    server: Running,
    replies: BufReader<ChildStdout>,
}

impl Connection {
    fn to(device: &Device) -> Self {
        let mut server =
            Running(device.command(&["mcp"]).stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().unwrap());
        let mut connection = Self { replies: BufReader::new(server.0.stdout.take().unwrap()), server };
        connection.request("server/discover", json!({}));
        let hello = json!({"protocolVersion": "2025-11-25", "capabilities": {}, "clientInfo": {"name": "test", "version": "1"}});
        assert_eq!(connection.request("initialize", hello)["serverInfo"]["name"], "brain");
        connection.send(json!({"jsonrpc": "2.0", "method": "notifications/initialized"}));
        connection
    }

    fn send(&mut self, message: Value) {
        writeln!(self.server.0.stdin.as_mut().unwrap(), "{message}").unwrap();
    }

    fn request(&mut self, method: &str, params: Value) -> Value {
        self.send(json!({"jsonrpc": "2.0", "id": fastrand::u32(..), "method": method, "params": params}));
        let mut line = String::new();
        self.replies.read_line(&mut line).unwrap();
        serde_json::from_str::<Value>(&line).unwrap()["result"].take()
    }

    fn call(&mut self, tool: &str, arguments: Value) -> Result<String, String> {
        let result = self.request("tools/call", json!({"name": tool, "arguments": arguments}));
        let text = result["content"][0]["text"].as_str().unwrap().to_owned();
        if result["isError"] == true { Err(text) } else { Ok(text) }
    }
}

#[test]
fn the_agent_reads_each_group_once_and_only_a_quoted_finding_counts() {
    let device = vault_of(&[("Home.md", "I live in Kazan.\n"), ("Move.md", "We live in Berlin.\n")]);
    let mut mcp = Connection::to(&device);
    assert!(mcp.call("audit", json!({})).unwrap().contains("> We live in Berlin."));
    assert!(!mcp.call("audit", json!({})).unwrap().contains("Berlin"));
    let finding = |quote| json!({"kind": "contradiction", "path": "Home.md", "quote": quote, "other_path": "Move.md", "other_quote": "in Berlin", "reason": "two homes"});
    assert!(mcp.call("report_finding", finding("in Paris")).unwrap_err().contains("no line of Home.md says"));
    mcp.call("report_finding", finding("in Kazan")).unwrap();
    assert_eq!(device.run(&["audit"]).matches(": contradiction: ").count(), 1);
}

#[test]
fn every_tool_answers() {
    let long = format!("{}end", "字".repeat(20_000));
    let device = vault_of(&[("Shop.md", SHOP), ("Town.md", "\nHas a [[shop]].\n"), ("Long.md", &long)]);
    let mut mcp = Connection::to(&device);
    let listed = mcp.request("tools/list", json!({}));
    let names: Vec<_> = listed["tools"].as_array().unwrap().iter().map(|tool| tool["name"].as_str().unwrap()).collect();
    assert_eq!(
        names,
        [
            "recall",
            "remember",
            "read",
            "forget",
            "sessions",
            "backlinks",
            "history",
            "audit",
            "report_finding",
            "conflicts"
        ]
    );

    crate::recall::Chat::new(&device, "one").turn("Always answer in Welsh", "Iawn.");
    assert!(mcp.call("sessions", json!({})).unwrap().contains("Always answer in Welsh"));
    assert!(mcp.call("forget", json!({"text": "in Welsh"})).unwrap().contains("Forgot the standing instruction"));
    assert!(!mcp.call("sessions", json!({})).unwrap().contains("Welsh"));
    assert!(mcp.call("recall", json!({"query": "selling tea"})).unwrap().contains("> Sells tea."));
    assert_eq!(mcp.call("read", json!({"path": "[[Shop]]"})).unwrap(), SHOP);
    assert!(mcp.call("read", json!({"path": "Long.md"})).unwrap().ends_with("offset 20000.]"));
    assert_eq!(mcp.call("read", json!({"path": "Long.md", "offset": 20_000})).unwrap(), "end");
    assert_eq!(
        mcp.call("backlinks", json!({"path": "Shop.md"})).unwrap(),
        r#"[{"path":"Town.md","line":2,"text":"Has a [[shop]]."}]"#
    );
    mcp.call("remember", json!({"text": "No coffee.", "project": "cafe"})).unwrap();
    assert!(device.text("Projects/cafe.md").ends_with(": No coffee.\n"));
    assert!(mcp.call("history", json!({"path": "Shop.md"})).unwrap().contains(r#""device":"desktop""#));
    assert_eq!(mcp.call("conflicts", json!({})).unwrap(), "[]");
    assert!(mcp.call("recall", json!({"words": "tea"})).unwrap_err().contains("query"));

    drop(mcp.server.0.stdin.take());
    assert!(mcp.server.0.wait().unwrap().success());
}

#[test]
fn a_fact_is_credited_to_the_session_that_called_for_it() {
    let device = vault_of(&[]);
    device.run(&["setup", "claude"]);
    let settings = std::fs::read_to_string(device.home.join(".claude/settings.json")).unwrap();
    assert!(settings.contains("Edit|Write|mcp__brain__remember"), "{settings}");
    let mut mcp = Connection::to(&device);
    for (session, fact) in [("before", "Likes tea."), ("after-clear", "Likes coffee.")] {
        let call = json!({"tool_name": "mcp__brain__remember", "tool_input": {"text": fact}});
        Chat::new(&device, session).event("PreToolUse", call);
        mcp.call("remember", json!({"text": fact})).unwrap();
        assert_eq!(device.json(&["log", "Profile.md"])[0]["session"], session);
    }
    mcp.call("remember", json!({"text": "Likes kvass."})).unwrap();
    device.run(&["undo", "--session", "after-clear"]);
    let profile = device.text("Profile.md");
    assert!(profile.contains("tea") && !profile.contains("coffee") && profile.contains("kvass"), "{profile}");
}

#[test]
fn no_tool_reaches_outside_the_vault() {
    let device = vault_of(&[(".obsidian/keys.md", "zephyr")]);
    let outside = device.home.join("outside.md");
    std::fs::write(&outside, "zephyr").unwrap();
    let mut paths = vec!["../outside.md", "..\\outside.md", utf8(&outside), ".obsidian/keys.md", "a/../../outside.md"];
    #[cfg(unix)]
    {
        std::os::unix::fs::symlink(&outside, device.vault.join("link.md")).unwrap();
        std::os::unix::fs::symlink(&device.home, device.vault.join("door")).unwrap();
    }
    paths.extend(["link.md", "door/outside.md"].into_iter().filter(|_| cfg!(unix)));
    let mut mcp = Connection::to(&device);
    for path in paths {
        mcp.call("read", json!({"path": path})).unwrap_err();
        mcp.call("remember", json!({"text": "Written.", "path": path})).unwrap_err();
    }
    mcp.call("remember", json!({"text": "Written.", "project": "../../outside"})).unwrap_err();
    assert_eq!(mcp.call("recall", json!({"query": "zephyr"})).unwrap(), "No note has these words.");
    assert_eq!(std::fs::read_to_string(outside).unwrap(), "zephyr");
}

#[test]
fn no_piece_of_a_private_span_is_given_out() {
    let note = "# Bank\n\nThe branch opens at nine.\n\n<private>\nThe safe takes walrus.\n\nThe spare safe is at [[Shop]].\n</private>\n";
    let (desktop, laptop) = paired();
    desktop.write("Bank.md", note);
    meet(&desktop, &laptop);
    for (device, word, hour) in [(&desktop, "narwhal", "ten"), (&laptop, "dugong", "noon")] {
        device.write("Bank.md", note.replace("walrus", word).replace("nine", hour));
        device.record();
    }
    meet(&desktop, &laptop);
    let mut mcp = Connection::to(&desktop);
    let conflicts = mcp.call("conflicts", json!({})).unwrap();
    assert!(conflicts.contains("opens at noon") && conflicts.contains("[private]"), "{conflicts}");
    let said = [
        conflicts,
        mcp.call("recall", json!({"query": "bank branch"})).unwrap(),
        mcp.call("read", json!({"path": "Bank.md", "offset": 60})).unwrap(),
        mcp.call("backlinks", json!({"path": "Shop.md"})).unwrap(),
        mcp.call("remember", json!({"text": "Moved.", "path": "Bank.md", "supersedes": "takes"})).unwrap_err(),
        mcp.call("remember", json!({"text": "Moved.", "path": "Bank.md", "supersedes": "is at"})).unwrap(),
        Chat::new(&desktop, "one").ask("When does the bank branch open?"),
    ];
    assert!(!said.concat().contains("safe"), "{said:#?}");
}

#[test]
fn a_flaw_in_one_argument_does_not_cost_the_call() {
    let device = vault_of(&[("Shop.md", SHOP)]);
    let mut mcp = Connection::to(&device);
    let result =
        mcp.request("tools/call", json!({"name": "recall", "arguments": {"query": ["tea"], "limit": "3", "sort": 1}}));
    assert!(
        result["content"][0].to_string().contains("Sells tea.") && result["content"][1].to_string().contains("sort")
    );
    let call = json!({"name": "remember", "arguments": {"text": "Likes kvass @", "project": ""}});
    let call = json!({"jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": call}).to_string();
    writeln!(mcp.server.0.stdin.as_mut().unwrap(), "{}", call.replace('@', "\\ud83c")).unwrap();
    crate::rig::wait_until("it is remembered", || device.text("Profile.md").contains("Likes kvass"));
}

#[test]
fn a_note_that_is_kept_from_models_reaches_none_by_any_way() {
    let notes =
        [("Diary/Biopsy.md", "The Lindqvist clinic found nothing malignant. See [[Shop]].\n"), ("Shop.md", "Tea.\n")];
    for way in ["no_recall", "user", "project"] {
        let device = vault_of(&notes);
        let project = device.home.join("shop");
        let deny = |folder: &std::path::Path| {
            let rules = json!({"permissions": {"deny": [format!("Read(/{}/Diary/**)", device.vault.display())]}});
            std::fs::create_dir_all(folder.join(".claude")).unwrap();
            std::fs::write(folder.join(".claude/settings.json"), format!("\u{feff}{rules}")).unwrap();
        };
        std::fs::create_dir(&project).unwrap();
        device.write("Inbox/Scan.md", "The scan shows nothing malignant either.\n");
        device.record();
        device.rename("Inbox/Scan.md", "Diary/Scan.md");
        device.record();
        let question = "What did the Lindqvist clinic find in the biopsy?";
        assert!(Chat::new(&device, "before").ask(question).contains("malignant"));
        Chat::new(&device, "before").start("startup");
        match way {
            "no_recall" => configure(&device, "no_recall = ['diary ']"),
            "user" => deny(&device.home),
            _ => deny(&project),
        }
        device.write(notes[0].0, format!("{}Again in May.\n", notes[0].1));

        let chat = Chat { cwd: &project, ..Chat::new(&device, "after") };
        let mut given = vec![chat.start("startup"), chat.ask(question)];
        for args in [
            &["recall", "Lindqvist"][..],
            &["show", "Diary/Biopsy.md"],
            &["log"],
            &["audit"],
            &["show", "Inbox/Scan.md"],
            &["blame", "Inbox/Scan.md"],
            &["log", "Diary/Biopsi.md"],
        ] {
            let mut command = device.command(args);
            given.push(format!("{:?}", command.current_dir(&project).env("CLAUDE_CODE_SESSION_ID", "after").output()));
        }
        if way != "project" {
            let mut connection = Connection::to(&device);
            let calls = [
                ("recall", json!({"query": "Lindqvist"})),
                ("read", json!({"path": "Diary/Biopsy.md"})),
                ("read", json!({"path": "Biopsi"})),
                ("backlinks", json!({"path": "Shop"})),
                ("history", json!({})),
            ];
            given.extend(calls.map(|(tool, arguments)| format!("{:?}", connection.call(tool, arguments))));
        }
        assert!(given.iter().all(|it| !it.contains("malignant") && !it.contains("Biopsy")), "{way}: {given:#?}");
        assert!(device.run(&["show", "Diary/Biopsy.md"]).contains("malignant"));
    }
}
